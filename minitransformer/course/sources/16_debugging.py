# %% [markdown] tags=["slide"]
# # Lesson 16: When it does not learn
#
# *No error message. Every shape fits. The loss even falls.*
#
# Until now a check has told you whether your code was right. The next model that you write will
# have no check, and most faults in a network do not crash it. It just learns worse than it should,
# or learns the wrong thing. **How do you find a fault when there is nobody to ask?**
#
# **You need:** the model of lesson 8, and the training loop of lesson 9. You need no earlier code.
#
# **You will learn:** five tests that need no right answer to compare with; what each can and cannot
# see; and how to tell a fault from overfitting.
#
# **Time:** about 75 minutes. Keep a third of that for the cases of section 7.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, optim, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Today the fault could be anywhere.

# %% tags=["slide"]
plots.model_diagram(lit="all")

# %% [markdown] tags=["slide"]
# ## 1. One healthy model, and six that are not
#
# The task is lesson 9's: write a word backwards. A word has 4 to 7 letters, from *a* to *j*.

# %%
PAD = 0
tokens = ["_", "<", ">", *"abcdefghij"]  # padding, start, end, and ten letters


def random_words(rng, count):
    return ["".join(rng.choice(tokens[3:], size=n)) for n in rng.integers(4, 8, size=count)]


def to_ids(texts):
    longest = max(map(len, texts))
    return np.array([[tokens.index(c) for c in text.ljust(longest, "_")] for text in texts])


def make_batch(words):
    """The sources (B, S), and the targets (B, T + 1)."""
    return to_ids([f"{word}>" for word in words]), to_ids([f"<{word[::-1]}>" for word in words])


batch = make_batch(random_words(np.random.default_rng(SEED), 64))

# %% [markdown] tags=["slide"]
# The healthy model is a small Transformer, with its loss and its training step. There is no label
# smoothing today, so a perfect loss is 0. `new_model()` builds it. `new_model("A")` builds it with
# one hidden fault, in the model, the loss or the step, and so do the letters up to `"F"`.


# %%
class Reverser(mt.Transformer):
    def mean_loss(self, batch):
        source, target = batch
        read, wanted = target[:, :-1], target[:, 1:]
        return F.cross_entropy(self(source, read), wanted, ignore_index=PAD)

    def step(self, optimizer, batch):
        loss = self.mean_loss(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()


def new_model(case=None, kind=Reverser, dropout=0.1, heads=2):
    sizes = {"vocab_size": len(tokens), "width": 32, "heads": heads, "feed_forward": 64}
    config = mt.Config(**sizes, encoder_layers=1, decoder_layers=1, dropout=dropout)
    with mt.seeded(SEED):
        return course.with_fault(kind, case)(config) if case else kind(config)


# %% [markdown] tags=["predict", "slide"]
# We train the healthy model and six faulty ones, for 100 steps each, on the same batches.
#
# **Predict, then run.** Will the healthy model end with the lowest loss?


# %% tags=["long", "slide"]
def train(model):
    rng, optimizer = np.random.default_rng(SEED), optim.Adam(model.parameters(), lr=0.005)
    with mt.seeded(SEED):  # for dropout
        return [model.step(optimizer, make_batch(random_words(rng, 16))) for _ in range(100)]


curves = {case: train(new_model(case)) for case in "ABCDEF"} | {"healthy": train(new_model())}
plots.lines(curves, "step", "loss")

# %% tags=["claim", "long"]
ends = {case: np.mean(curve[-20:]) for case, curve in curves.items()}
assert ends["D"] < ends["B"] < ends["healthy"] - 0.5 and abs(ends["A"] - ends["healthy"]) < 0.4
assert np.allclose(curves["E"], curves["healthy"])

# %% [markdown] tags=["answer"]
# No. B and D do far better. A stays close to the healthy curve, and E is hidden exactly under it.
# And in real life there is no healthy curve to lay beside yours.
#
# A loss curve is slow to make, and says little about causes. What we want are quick experiments
# **whose result we know beforehand**, for any model that is wired rightly. You will now build five.
# They do not depend on this task, so keep them for your own models.

# %% [markdown] tags=["slide"]
# ## 2. Know the first loss
#
# An untrained model knows nothing, and we can work out what knowing nothing costs. An even guess
# gives each of the $V$ tokens the probability $1 / V$. A better guess still ignores the input, but
# knows that token $j$ makes up a fraction $f_j$ of the wanted tokens, and gives it that
# probability. Their mean losses are
#
# $$ L_{\mathrm{even}} = \ln V \qquad L_{\mathrm{frequency}} = -\sum_j f_j \ln f_j \qquad (1) $$
#
# | If the loss | then the model |
# |---|---|
# | starts near $\ln V$, or up to 2 above it | is guessing, as it should be |
# | starts far above $\ln V$ | is sure of wrong answers: its logits are too large |
# | starts well below both | knows the answers already, so they are leaking in |
# | stalls at $L_{\mathrm{frequency}}$ | may be making no use of its input |

# %% [markdown]
# ### On paper
#
# Say that $V = 8$, and that the wanted tokens are 3, 3, 4 and 5. Then $\ln 8 = 2.08$. The fractions
# are $1/2$, $1/4$ and $1/4$, so the second loss is $0.5 \cdot 0.69 + 2 \cdot 0.25 \cdot 1.39 =
# 1.04$. **Your turn.** What first loss do you expect of the paper's model, with $V = 37{,}000$?
#
# ### Exercise 1 (core): the cost of guessing
#
# Write (1). Padding is no part of the loss, so leave it out of the fractions. A token that never
# occurs adds nothing to the sum.


# %% tags=["exercise"]
def guessing_losses(wanted, V):
    """wanted is (B, T): ids, with PAD for padding. Return the two losses: even, by_frequency."""
    # BEGIN SOLUTION
    _, counts = np.unique(wanted[wanted != PAD], return_counts=True)
    fractions = counts / counts.sum()
    return np.log(V), -(fractions * np.log(fractions)).sum()
    # END SOLUTION


# %% tags=["check"]
course.check("guessing_losses", guessing_losses)

# %% [markdown]
# Try it on the healthy model, and on one with a common slip: an embedding table whose entries are
# about 1 in size, where they should be about $1 / \sqrt D$.

# %%
guesses = course.yours_or_ours("guessing_losses")
even, by_frequency = guesses(batch[1][:, 1:], len(tokens))


def first_loss(model):
    return model.eval().mean_loss(batch).item()


loud = new_model()
loud.embedding.weight.data *= np.sqrt(32)
print(f"even guess {even:.2f}, by frequency {by_frequency:.2f}")
print(f"healthy {first_loss(new_model()):.2f}, with the large table {first_loss(loud):.2f}")

# %% tags=["claim"]
assert np.allclose(guesses(np.array([[3, 3, 4, 5]]), 8), [2.08, 1.04], atol=0.005)
assert even < first_loss(new_model()) < even + 1.5 and first_loss(loud) > 3 * even

# %% [markdown]
# The paper's model should start near $\ln 37{,}000 = 10.5$. Our healthy one starts a little above
# $\ln V$, and the other is several times too high. One forward pass was enough to see that.
#
# Why a little above? A tied table makes an untrained model favour the token that it has just read,
# and the more so the wider it is. So a wide model with very few tokens starts higher, and is not
# broken. Make the other tests before you blame it.

# %% tags=["claim"]
with mt.seeded(SEED):
    wide = Reverser(new_model().config.with_settings({"width": 256}))
assert first_loss(wide) > max(even + 2, first_loss(new_model()))
assert np.mean(wide(batch[0], batch[1]).data.argmax(axis=-1) == batch[1]) > 0.5

# %% [markdown] tags=["slide"]
# ## 3. Run it twice
#
# After `model.eval()`, nothing in a model should be random. So the same batch must give the same
# logits twice. And a training step with a learning rate of 0 moves no weight, so it must give the
# same gradient twice.
#
# If either differs, then something is **random** that should not be, or something is **left over**
# from the first run. Make this test early. The tests that follow compare one run with another, and
# mean nothing if the runs differ anyway.

# %% [markdown]
# ### Exercise 2 (core): the same again?
#
# `run()` returns an array. Call it twice, and return the largest difference between the results,
# whatever its sign. There is a trap: `run` may write its second result into the very array that it
# gave you the first time, and an array never differs from itself.


# %% tags=["exercise"]
def rerun_difference(run):
    """run() returns an array. Return one number, which is 0 if two calls give the same."""
    # BEGIN SOLUTION
    first = run().copy()
    return np.abs(run() - first).max()
    # END SOLUTION


# %% tags=["check"]
course.check("rerun_difference", rerun_difference)

# %%
difference = course.yours_or_ours("rerun_difference")


def twice(model):
    """How much the logits differ between two runs, and how much the table's gradient does."""
    source, target = batch
    still = optim.SGD(model.eval().parameters(), lr=0.0)

    def logits():
        return model(source, target[:, :-1]).data

    def gradient():
        model.step(still, batch)
        return model.embedding.weight.grad

    with mt.seeded(SEED):  # around both runs: a seed for each would hide any randomness
        return {"logits": float(difference(logits)), "gradient": float(difference(gradient))}


twice(new_model())

# %% tags=["claim"]
assert max(twice(new_model()).values()) < 1e-6

# %% [markdown]
# Sums may be taken in another order on a GPU, or for another shape. So in all of today's tests, a
# difference of about $10^{-6}$ is only rounding.

# %% [markdown] tags=["slide"]
# ## 4. Overfit one batch
#
# Take four words, turn dropout off, and train on those same four again and again. A model with
# thousands of weights need not understand anything to get them right. It can learn them by heart,
# so **the loss must go to nearly 0**.
#
# If it does not, then more data and more hours will not help. Either the model cannot see what it
# needs, or the steps do not go downhill. This one test takes in the model, the loss and the
# optimiser, and it needs only a hundred or so small steps.

# %% [markdown]
# ### Exercise 3 (core): until it knows them
#
# `step()` takes one training step, always on the same batch, and returns the loss. Call it until
# the loss is below `goal`, but no more than `limit` times. Also stop at a loss that is infinite or
# NaN (not a number), since training does not recover from that. `np.isfinite` tells you.


# %% tags=["exercise"]
def overfit(step, goal, limit):
    """Return the list of the losses, with the one that made you stop."""
    # BEGIN SOLUTION
    losses = []
    for _ in range(limit):
        losses.append(step())
        if losses[-1] < goal or not np.isfinite(losses[-1]):
            break
    return losses
    # END SOLUTION


# %% tags=["check"]
course.check("overfit", overfit)

# %% [markdown] tags=["predict", "slide"]
# To see the test fail, we make a deaf model, whose decoder gets a memory of zeros. It can still
# read the target so far. The four words are *badge*, *cafe*, *jagged* and *chief*.
#
# **Predict, then run.** Can the deaf model learn four words by heart? If not, which of the tokens
# will it get wrong?

# %% tags=["slide"]
repeat = course.yours_or_ours("overfit")
four = make_batch(["badge", "cafe", "jagged", "chief"])


def one_batch(model):
    """The losses on the way to 0.1. This trains the model, so give it a new one."""
    optimizer = optim.Adam(model.eval().parameters(), lr=0.003)
    with mt.seeded(SEED):
        return repeat(lambda: model.step(optimizer, four), 0.1, 150)


class Deaf(Reverser):
    def encode(self, source):
        memory, mask = super().encode(source)
        return memory * 0, mask


by_heart = {"healthy": one_batch(new_model()), "deaf": one_batch(new_model(kind=Deaf))}
plots.lines(by_heart, "step", "loss on the one batch", log_y=True)

# %% tags=["claim"]
assert by_heart["healthy"][-1] < 0.1 and np.count_nonzero(four[1][:, 1:]) == 24
assert 4 * np.log(4) / 24 < min(by_heart["deaf"]) < 0.35

# %% [markdown] tags=["answer"]
# It cannot. Once it has read a letter or two of the target, it knows which word it is in, and can
# recite the rest. But it must guess how each word begins. One guess among four words costs $\ln 4$,
# and the batch has 24 tokens, so the loss can never go below $4 \ln 4 / 24 = 0.23$.
#
# That is a fall of about nine tenths, by a model that never sees its input. So do not settle
# for a loss that is *low*. On one batch it must go to nearly 0.

# %% [markdown] tags=["slide"]
# ## 5. Change a future token
#
# The logits at position $t$ may depend on the tokens that the decoder has read up to $t$, and on no
# later one. So change the token at position $j$, run the model again, and see which positions
# notice. Do that for each $j$, and make a table with a row for each $t$.
#
# It must be a full triangle. An entry **above** the diagonal is a leak from the future. A zero
# **below** it is a part of the past that the model cannot see.
#
# Lesson 8 drew this triangle with gradients. This way needs only the forward pass, so it works on
# anybody's model, even where the backward pass is wrong.

# %% [markdown]
# ### Exercise 4 (core): who notices?
#
# Change one token at a time, to the next id: `(read[j] + 1) % V`. Entry `[t, j]` of the result is
# the largest change, up or down, among the $V$ logits of position $t$. Leave `read` as it was.


# %% tags=["exercise"]
def influence(logits_of, read, V):
    """read is (T,), and logits_of(read) is an array (T, V). Return the changes (T, T)."""
    # BEGIN SOLUTION
    before = logits_of(read)  # (T, V)
    changes = np.zeros((len(read), len(read)))
    for j in range(len(read)):
        other = read.copy()
        other[j] = (read[j] + 1) % V
        changes[:, j] = np.abs(logits_of(other) - before).max(axis=-1)
    return changes
    # END SOLUTION


# %% tags=["check"]
course.check("influence", influence)

# %% tags=["slide"]
changes_in = course.yours_or_ours("influence")


def future(model):
    source, target = make_batch(["jighead"])
    model.eval()
    with mt.seeded(SEED):
        return changes_in(lambda ids: model(source, ids[None]).data[0], target[0, :-1], len(tokens))


def draw_future(model):
    rows, columns = [f"logits at {t}" for t in range(8)], [f"token {j}" for j in range(8)]
    return plots.heatmap(future(model), rows, columns, "Who notices a changed token")


draw_future(new_model())

# %% tags=["claim"]
assert np.array_equal(future(new_model()) > 1e-5, np.tri(8, dtype=bool))

# %% [markdown] tags=["slide"]
# ## 6. Look at the sizes
#
# The tests so far say *that* something is wrong. To see *where*, run one batch forward and
# backward, and measure every layer's output, or **activation**, and the gradient that comes back to
# it. The size of an array is its **root mean square**: square the entries, average them, and take
# the root.
#
# In a healthy model the activations are within a factor of ten or so of 1. The gradients are much
# smaller, since the loss is a mean over many tokens, but they are of like size from layer to layer.
# (The embedding's is $\sqrt D$ times larger, from the factor that follows it.)
# Look for a zero, a NaN, or a size that grows or shrinks with every layer.

# %% [markdown]
# `course.draw_sizes` does this for any module. It takes the model, and a function that runs it and
# returns the loss. The rows come in the order in which the modules finish, and `depth=2` leaves out
# the smallest parts. `course.layer_sizes` takes the same arguments, and returns the numbers.


# %% tags=["slide"]
def draw_sizes(model, depth=2):
    with mt.seeded(SEED):
        return course.draw_sizes(model.eval(), lambda: model.mean_loss(batch), depth)


draw_sizes(new_model())


# %% tags=["claim"]
def sizes_of(model, depth=2):
    return course.layer_sizes(model.eval(), lambda: model.mean_loss(batch), depth)


def sizes_are_usual(model):
    activations, gradients = np.array(list(sizes_of(model).values())).T
    return 0.1 < min(activations) < max(activations) < 10 and 1e-5 < min(gradients) < 0.01


assert sizes_are_usual(new_model())
gradients = [gradient for _, gradient in sizes_of(new_model()).values()]
assert max(gradients) < min(0.1, 100 * min(gradients))

# %% [markdown] tags=["predict", "slide"]
# Now for the deaf model, which multiplies the memory by 0 after the encoder has made it.
#
# **Predict, then run.** Are its encoder's activations 0? Are its encoder's gradients?

# %% tags=["slide"]
draw_sizes(new_model(kind=Deaf))

# %% tags=["claim"]
sizes = sizes_of(new_model(kind=Deaf))
assert all(x > 0.1 and dx == 0 for name, (x, dx) in sizes.items() if name.startswith("encoder"))
assert [name for name, (x, _) in sizes.items() if x == 0] == ["decoder.0.cross_attention"]

# %% [markdown] tags=["answer"]
# The encoder's activations are as healthy as ever, but its gradients are 0. And the cross-attention
# has an output of 0.
#
# A fault spoils the activations **after** it, and the gradients **before** it. So read the left
# side downwards to the first bad row, and the right side upwards. The fault lies between the two:
# here, between the encoder's output and the cross-attention. Do not expect it to show at the end of
# the model. The residual connection goes round the zero, and the very next row looks healthy.
#
# A NaN is different. It reaches the loss, and so spoils *every* gradient. Find it on the left side.

# %% [markdown]
# ### Exercise 5 (core): which weights cannot learn?
#
# The picture shows the layers' outputs. Ask the same of the weights. After a backward pass, a
# parameter is stuck if its `.grad` is `None`, or is 0 in every entry, or has an entry that is not
# finite. Some zeros are normal: the ReLU makes them. `model.named_parameters()` gives pairs of a
# name and a parameter.
#
# One matrix of zeros can stop its neighbours' gradients for just the first step. So before you
# blame a stuck weight, take a few steps and ask again.


# %% tags=["exercise"]
def stuck_parameters(model):
    """The backward pass has been run. Return a list of names, in the model's order."""
    # BEGIN SOLUTION
    names = []
    for name, weight in model.named_parameters():
        if weight.grad is None or not weight.grad.any() or not np.isfinite(weight.grad).all():
            names.append(name)
    return names
    # END SOLUTION


# %% tags=["check"]
course.check("stuck_parameters", stuck_parameters)

# %%
stuck_in = course.yours_or_ours("stuck_parameters")


def stuck(model):
    model.eval().zero_grad()
    with mt.seeded(SEED):
        model.mean_loss(batch).backward()
    return stuck_in(model)


print("healthy:", stuck(new_model()))
print("deaf:", len(stuck(new_model(kind=Deaf))), "of", len(new_model().parameters()))

# %% tags=["claim"]
assert stuck(new_model()) == []
assert "encoder.0.feed_forward.expand.weight" in stuck(new_model(kind=Deaf))

# %% [markdown]
# ## 7. Six cases
#
# Each of the models A to F has one fault. Here are your instruments.
#
# | Call | A healthy model gives |
# |---|---|
# | `first_loss(model)` | from $\ln 13 = 2.56$ to about 4 |
# | `twice(model)` | 0 and 0 |
# | `draw_future(model)` | a full triangle |
# | `draw_sizes(model)`, `stuck(model)` | no zero, no NaN, and nothing stuck |
# | `one_batch(model)[-1]` | less than 0.1 |
#
# For each case, write down **what you saw, which part is at fault, and what its line might say**.
# Try every instrument, since one fault can set off several.

# %% [markdown]
# No check will mark this. Open an answer only when you would bet on your own. Give each instrument
# a new model, and a cell of its own if it draws. The cases do not depend on one another, so if one
# will not yield, go on to the next.
#
# ### Case A

# %%
first_loss(new_model("A"))  # now try the other instruments

# %% [markdown] tags=["answer"]
# **A dead initialisation.** Only the sizes show it. Both feed-forward networks have an output of 0,
# though a gradient reaches them. `stuck` names their weights, and `draw_sizes(model, depth=3)`
# shows that no gradient gets from `contract` back to `expand`.
#
# ```python
# weight.data = np.zeros_like(weight.data)  # the fault, in each feed-forward network
# weight.data = rng.uniform(-limit, limit, weight.shape)  # the fix, for its two matrices
# ```
#
# The gradient of the second matrix is a product with the hidden values, which are 0. The gradient
# of the first comes through the second, which is 0. So both stay 0 for ever. The residual
# connections carry everything round them, and the model even learns one batch by heart. You would
# have trained it for a week, with nearly two fifths of its weights doing nothing.

# %% tags=["claim"]
sizes = sizes_of(new_model("A"), depth=3)
for stack in ["encoder", "decoder"]:
    assert sizes[f"{stack}.0.feed_forward"][0] == 0 < sizes[f"{stack}.0.feed_forward"][1]
    assert sizes[f"{stack}.0.feed_forward.expand"][1] == 0
dead = new_model("A")
names = stuck(dead)
assert len(names) == 6 and all(".feed_forward." in name for name in names)
assert one_batch(dead)[-1] < 0.1
weights = dead.state_dict()
assert not any(weights[name].any() for name in names)
assert (
    0.35 < sum(weights[name].size for name in names) / sum(x.size for x in weights.values()) < 0.4
)

# %% [markdown]
# ### Case B

# %%
first_loss(new_model("B"))

# %% [markdown] tags=["answer"]
# **A leaking mask.** Only the changed token shows it: the triangle has one diagonal too many. Each
# position sees the next token, which is the very one that it must predict.
#
# ```python
# mask = np.tri(T, k=1, dtype=bool)  # the fault: np.tri's k moves the diagonal
# mask = np.tri(T, dtype=bool)  # the fix
# ```
#
# The first loss is normal, because the model has not yet *learned* to use the leak. And a leak is
# no obstacle to learning one batch. Lesson 9 showed how such a model ends: with a fine loss, and
# unable to write a word.

# %% tags=["claim"]
assert np.array_equal(future(new_model("B")) > 1e-5, np.tri(8, k=1, dtype=bool))

# %% [markdown]
# ### Case C

# %%
first_loss(new_model("C"))

# %% [markdown] tags=["answer"]
# **The gradients are never zeroed.** The model cannot learn one batch. Running twice says why: the
# logits are the same, and the gradient is not. Print it after each step, and you will find that the
# second is exactly twice the first.
#
# ```python
# loss.backward()  # the fault: no line before this clears the last step's gradients
# optimizer.zero_grad()  # the fix: put this before it
# ```
#
# `backward` adds to `.grad`. So each step follows the sum of all the gradients so far, and keeps
# going in directions that stopped being downhill long ago. The model itself is healthy, and the
# tests that take no step find nothing.

# %% tags=["claim"]
model, seen = new_model("C").eval(), []
for _ in range(2):
    model.step(optim.SGD(model.parameters(), lr=0.0), batch)
    seen.append(model.embedding.weight.grad.copy())
assert np.allclose(seen[1], 2 * seen[0], atol=1e-6)
assert twice(new_model("C"))["logits"] < 1e-6 < 0.01 < twice(new_model("C"))["gradient"]

# %% [markdown]
# ### Case D

# %%
first_loss(new_model("D"))

# %% [markdown] tags=["answer"]
# **The shift is missing.** The first loss is below both kinds of guess, which no model can manage
# honestly before it has been trained. This was also the best curve of section 1.
#
# ```python
# read, wanted = target[:, 1:], target[:, 1:]  # the fault
# read, wanted = target[:, :-1], target[:, 1:]  # the fix
# ```
#
# Each position is asked for the token that it has just read. The residual connections carry that
# token's embedding to the output, where the tied table scores it against itself. So even the
# untrained model tends to copy. With a separate output matrix the first loss would look normal, and
# your only clue would be a loss that falls too fast.
#
# The triangle is perfect, since the model is sound and the fault is in what the loss feeds it. The
# surest test is the plainest: **print what goes in, beside what is wanted.**

# %% tags=["claim"]
assert first_loss(new_model("D")) < by_frequency - 0.2 < even


class Untied(Reverser):
    def __init__(self, config):
        super().__init__(config)
        self.logits = mt.nn.Linear(config.width, config.vocab_size)


assert first_loss(new_model("D", Untied)) > by_frequency - 0.2
assert len(one_batch(new_model("D", Untied))) < len(one_batch(new_model(kind=Untied)))

# %% [markdown]
# ### Case E

# %%
first_loss(new_model("E"))

# %% [markdown] tags=["answer"]
# **Dropout is left on.** The logits differ between two runs, even after `eval()`.
#
# ```python
# F.dropout(x, rate)  # the fault, after the embedding: `training` is True unless you pass it
# F.dropout(x, rate, self.training)  # the fix
# ```
#
# Did you say that the mask leaks? The triangle has become a full square, but the mask is sound. Any
# two runs differ everywhere, whether you change a token or not. That is why you run twice first.
#
# This model trains as it should. The harm comes afterwards, when every score and every translation
# has noise in it. Forgetting to call `eval()` does the same.

# %% tags=["claim"]
assert twice(new_model("E"))["logits"] > 0.1 and (future(new_model("E")) > 1e-5).all()

# %% [markdown]
# ### Case F

# %%
first_loss(new_model("F"))

# %% [markdown] tags=["answer"]
# **The heads are reshaped wrongly.** Only the changed token shows it. Nothing leaks, but the
# triangle has a hole: the last four positions cannot see the first four. There are two pieces, and
# the model has two heads.
#
# ```python
# x.reshape(B, H, T, K)  # the fault, with its like where the heads are merged
# x.reshape(B, T, H, K).swapaxes(1, 2)  # the fix
# ```
#
# The shape is right, so nothing complains. But `reshape` keeps the numbers in their order. So the
# first head gets the first half of the *positions*, where it should get the first half of each
# position's *columns*. Half a word is enough to tell four words apart, so the model passes the test
# on one batch. To confirm the diagnosis, count the pieces of `new_model("F", heads=4)`.

# %% tags=["claim"]
for heads in [2, 4]:
    noticed = future(new_model("F", heads=heads)) > 1e-5
    assert np.array_equal(noticed, np.kron(np.eye(heads), np.tri(8 // heads)))

# %% [markdown] tags=["predict", "slide"]
# ### Every test on every case
#
# Each of the models A to F has one fault. When you have studied them one by one, let the computer
# make all five tests on all of them. In place of a look at the sizes, it searches for *stuck*
# weights, whose gradient is missing, all zeros or not finite.
#
# **Predict, then run.** If you had time for only one test, is there one that finds all six faults?


# %% tags=["long", "slide"]
def alarms(case):
    """For each test, whether it finds something wrong."""
    return {
        "first loss": not by_frequency < first_loss(new_model(case)) < even + 2,
        "run twice": not all(change < 1e-5 for change in twice(new_model(case)).values()),
        "future token": not np.array_equal(future(new_model(case)) > 1e-5, np.tri(8)),
        "stuck weights": bool(stuck(new_model(case))),
        "one batch": not one_batch(new_model(case))[-1] < 0.1,
    }


found = {case or "healthy": alarms(case) for case in [None, *"ABCDEF"]}
table = np.array([list(row.values()) for row in found.values()])
plots.heatmap(table, list(found), list(found["healthy"]), "Which test raises the alarm")

# %% tags=["claim", "long"]
raised = {case: {test for test in row if row[test]} for case, row in found.items()}
raised["E"].discard("one batch")  # its noise sometimes keeps it from the goal
assert raised == {
    "healthy": set(),
    "A": {"stuck weights"},
    "B": {"future token"},
    "C": {"run twice", "one batch"},
    "D": {"first loss"},
    "E": {"run twice", "future token"},
    "F": {"future token"},
}
assert [case for case in "ABCDEF" if not sizes_are_usual(new_model(case))] == ["A"]

# %% [markdown] tags=["answer"]
# No. None finds more than three, and the best known test, overfitting one batch, lets at least four
# of the six through. **A test that passes rules out some faults, and never all.** The five cost
# next to nothing beside a real run, so make them all first.

# %% [markdown] tags=["predict", "slide"]
# ## 8. Nothing is broken, and it still fails
#
# So far every batch has had new words. Now the healthy model gets just 64 words, over and over. We
# measure its loss on those, and on 200 **validation** words that it never trains on. One run has no
# dropout, and the other has a rate of 0.2. Both are measured with dropout off.
#
# **Predict, then run.** Without dropout, does the validation loss keep falling, level off, or rise?
# Which run ends with the lower training loss, and which with the lower validation loss?

# %% tags=["long", "slide"]
words = list(dict.fromkeys(random_words(np.random.default_rng(SEED), 300)))  # no word twice
known, unseen = words[:64], words[64:264]


def train_on_few(model):
    """The loss on the training words and on the validation words, after every 20 steps."""
    rng, optimizer = np.random.default_rng(SEED), optim.Adam(model.parameters(), lr=0.005)
    both, losses = [make_batch(known), make_batch(unseen)], []
    with mt.seeded(SEED):
        for step in range(301):
            if step % 20 == 0:
                losses.append([model.eval().mean_loss(each).item() for each in both])
            model.train().step(optimizer, make_batch(rng.choice(known, 32, replace=False)))
    return np.transpose(losses)


plain, dropped = train_on_few(new_model(dropout=0.0)), train_on_few(new_model(dropout=0.2))
names = ["training", "validation", "training, with dropout", "validation, with dropout"]
steps = range(0, 301, 20)
lines = {name: (steps, losses) for name, losses in zip(names, [*plain, *dropped], strict=True)}
plots.lines(lines, "step", "loss")

# %% tags=["claim", "long"]
assert len(unseen) == 200 and not set(known) & set(unseen)
assert np.median(plain[0, -5:]) < 0.2 and plain[1, -1] > plain[1].min() + 0.3
assert np.median(dropped[0, -5:]) > np.median(plain[0, -5:])
assert 0.5 < dropped[1, -1] < plain[1, -1] - 0.3

# %% [markdown] tags=["answer"]
# Without dropout the two losses fall together at first, and then part. The training loss goes to
# nearly 0, while the validation loss *rises*. This is **overfitting**. The model has learned its 64
# words by heart, and grows ever surer of wrong answers for the rest.
#
# With dropout the training loss is worse, and the validation loss is better. Learning by heart
# leans on exact coincidences, and dropout keeps spoiling those. But a wide gap remains. The best
# cure is more data: lesson 9's model had new words at every step, and needed no dropout.
#
# So look at the training loss first. If it is bad, look for a fault, and do not add dropout. If it
# is good and only the validation loss is bad, suspect overfitting.

# %% [markdown]
# ## 9. On your own
#
# There is a seventh case, `new_model("G")`, and it passes all five tests. You need a new one. Two
# of today's tests came from something that **must not matter**: a second run, and a later token.
# Here is a third. A word is padded to the length of the longest in its batch, and that must not
# change its logits.
#
# ### Exercise 6 (optional): does padding matter?
#
# Return the largest change in any logit, when `extra` columns of `PAD` are added to the sources.


# %% tags=["exercise"]
def padding_difference(logits_of, source, extra):
    """source is (B, S), and logits_of(source) is an array (B, T, V). Return one number."""
    # BEGIN SOLUTION
    padding = np.full((len(source), extra), PAD)
    padded = np.concatenate([source, padding], axis=1)
    return np.abs(logits_of(padded) - logits_of(source)).max()
    # END SOLUTION


# %% tags=["check"]
course.check("padding_difference", padding_difference)

# %% [markdown]
# Two attentions read the source. Which of them is at fault in G? Find out by giving your function
# something other than the logits. `model.encode(source)` returns the memory and its mask. The
# memory has a row for each position, so compare only those that both runs have.

# %%
padding_changes = course.yours_or_ours("padding_difference")


def with_padding(model):
    source, target = four
    return padding_changes(lambda ids: model.eval()(ids, target[:, :-1]).data, source, 3)


print(f"healthy {with_padding(new_model()):.4f}, G {with_padding(new_model('G')):.4f}")

# %% [markdown] tags=["answer"]
# **The cross-attention sees the padding.** The first $S$ rows of the memory,
# `model.encode(ids)[0].data[:, :S]`, do not change when padding is added. So the encoder's own mask
# works, and the fault comes after it.
#
# ```python
# return memory, np.ones_like(mask)  # the fault, at the end of `encode`
# return memory, mask  # the fix
# ```
#
# Such a model's translation of a sentence can change with the other sentences in the batch.

# %% tags=["claim"]
assert with_padding(new_model()) < 5e-5 and with_padding(new_model("G")) > 0.01
model = new_model("G").eval()
assert padding_changes(lambda ids: model.encode(ids)[0].data[:, :7], four[0], 3) < 5e-5

# %% tags=["claim", "long"]
assert not any(alarms("G").values()) and sizes_are_usual(new_model("G"))

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A faulty model seldom crashes, and its loss may look better than a healthy one's.
# - Before a long run: know the first loss, run it twice, change a future token, look at the sizes,
#   and overfit one batch.
# - Each test misses many faults. To invent another, ask what must not matter, and change it.
# - A bad training loss suggests a fault. A good one with a bad validation loss suggests
#   overfitting, which dropout and more data help.
#
# **In the paper:** nothing on debugging, as in most papers. Section 5.4 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762) has dropout, and the rows marked (D)
# in table 3 show the model doing worse without it.
#
# **In the library:** `docs/plots.md` describes `course.draw_sizes`, which
# `minitransformer/plots/sizes.py` draws. If a NaN appears, run the step inside
# `with mt.detect_anomaly():`, which stops at the first op that makes one. If you suspect a backward
# pass, use `mt.gradcheck`, as in lesson 8.
