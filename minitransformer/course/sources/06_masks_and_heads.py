# %% [markdown] tags=["slide"]
# # Lesson 6: Masks and heads
#
# *the dog sleeps* → *der Hund schläft*
#
# A translator writes one word at a time. But training it one word at a time would be slow, so we
# want to hand it the whole right answer, and have it guess every word at once. Attention lets each
# word look at all the others. **How do you set an exam whose answers are printed on the paper?**
#
# **You need:** cross-entropy (lesson 3), token ids and modules (lesson 4), and what attention
# computes (lesson 5). You need no earlier code.
#
# **You will learn:** how one sentence makes many training examples; the two masks, and why they
# hide keys and not queries; why attention has several heads; and how a reshape can be wrong when
# every shape and every gradient is right.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, nn, optim, plots
from minitransformer.nn import functional as F

SEED = 0
PAD, START, END = 0, 1, 2  # the ids of the three tokens that are not text
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown] tags=["slide"]
# The upper row, the **encoder**, reads the **source** sentence. The lower one, the **decoder**,
# writes the **target** sentence. Today you finish the three attention boxes.

# %% tags=["slide"]
plots.model_diagram(lit=["tokens", "self_attention", "masked_attention", "cross_attention"])

# %% [markdown] tags=["slide"]
# ## 1. One sentence, many questions
#
# The decoder is a classifier whose classes are the tokens. It is always asked the same thing: given
# the source sentence, and the translation so far, **what comes next?** So one target sentence holds
# four questions.
#
# | position | so far | next |
# |---|---|---|
# | 0 | **START** | der |
# | 1 | START **der** | Hund |
# | 2 | START der **Hund** | schläft |
# | 3 | START der Hund **schläft** | END |
#
# `START` gives the first question something to read, and `END` lets the model say that it is done.

# %% [markdown] tags=["slide"]
# Suppose that the model answers *die* at position 0. When it translates, it has to live with that.
# But in training we mark the answer wrong, and show it the true *der* in the next question anyway,
# as a teacher would who corrects you after every word. This is called **teacher forcing**.
#
# It has a happy result: no question waits for the answer to another, so **all of them can be asked
# at once**. Read the table's bold words downward, and you have the decoder's input. Read the last
# column downward, and you have the wanted output. They are the same sentence, shifted by one place.

# %% [markdown]
# ### On paper
#
# Here is a batch of two targets. The shorter is filled up with `PAD`.
#
# ```text
# START  der  Hund     schläft  END
# START  er   schläft  END      PAD
# ```
#
# Write out the input and the wanted output of the second. One of its four questions is not worth
# asking, and must be left out of the loss. Which, and how would a program tell?

# %% [markdown]
# ### Exercise 1 (core): shift the targets
#
# Do that for a whole batch, with no loop.


# %% tags=["exercise"]
def shift_targets(target):
    """target holds ids, (B, T + 1). Return inputs, wanted and counted, each (B, T).

    counted is True for the questions that belong in the loss.
    """
    # BEGIN SOLUTION
    inputs, wanted = target[:, :-1], target[:, 1:]
    return inputs, wanted, wanted != PAD
    # END SOLUTION


# %% tags=["check"]
course.check("shift_targets", shift_targets)

# %% [markdown]
# As before, `yours_or_ours` picks your function if it has passed, and ours if not.

# %%
shift = course.yours_or_ours("shift_targets")

vocabulary = np.array(["PAD", "START", "END", "der", "Hund", "schläft", "er"])
inputs, wanted, counted = shift(np.array([[1, 3, 4, 5, 2], [1, 6, 5, 2, 0]]))
for b in range(2):
    print("reads  ", *(f"{word:8}" for word in vocabulary[inputs[b]]))
    print("wanted ", *(f"{word:8}" for word in np.where(counted[b], vocabulary[wanted[b]], "-")))
    print()

# %% tags=["claim"]
assert np.array_equal(inputs[:, 1:], wanted[:, :-1]) and counted.sum(axis=1).tolist() == [4, 3]

# %% [markdown] tags=["slide"]
# ## 2. No looking ahead
#
# Now look at what we have done. Position 1 must guess *Hund*, and *Hund* is the input at position
# 2. Self-attention can simply fetch it. The model would score full marks in training, and be
# helpless when it translates, because then the next word is not there yet.
#
# So we forbid it. Recall that attention scores each query $t$ against each key $j$, takes a softmax
# along each row, and averages the values. A **mask** is True where a query may look. Everywhere
# else, we put $-\infty$ in place of the score:
#
# $$
# s_{tj} = \begin{cases} q_t \cdot k_j / \sqrt K & \text{if } j \le t \cr
# -\infty & \text{if } j \gt t \end{cases}
# $$
#
# Since $e^{-\infty} = 0$, the future gets no weight. This is the **causal mask**.

# %% [markdown]
# ### On paper
#
# Take three positions, and let every score be 0. The middle query may see keys 0 and 1. Its scores
# become $0, 0, -\infty$, their exponentials are $1, 1, 0$, and its weights are $0.5, 0.5, 0$. Work
# out the other two rows.
#
# Two simpler ideas do not work.
#
# - *Set the score to 0.* But 0 is an ordinary score, and $e^0 = 1$. Here it would change nothing.
# - *Set the weight to 0, after the softmax.* That gives $1/3, 1/3, 0$. The 3 is a sum over all the
#   keys, so the hidden one still has a say.
#
# A query may see its own position, $j = t$. Thanks to the shift, the word there is the last one
# written, and not the one to be guessed.

# %% [markdown] tags=["predict", "slide"]
# ## 3. Hiding the padding
#
# The second thing to hide is `PAD`, the token that fills up the short sentences of a batch. How
# much of it a sentence gets depends on its neighbours in the batch, and those must not change its
# translation.
#
# In self-attention a `PAD` is both a query and a key, so it has a row and a column in the map. We
# will run a sentence of three words alone, and then with two `PAD`s after it.
#
# **Predict, then run.** To give the three words exactly the answers that they had alone, must we
# mask the rows of the padding, its columns, or both?

# %% tags=["slide"]
tokens = ["er", "schläft", "END", "PAD", "PAD"]
x = np.random.default_rng(SEED).normal(0, 0.7, size=(5, 4))  # a vector for each token
real = np.array([True, True, True, False, False])
alone = F.attention(x[:3], x[:3], x[:3]).data

masks = {"no mask": None, "rows masked": real[:, None], "columns masked": real[None, :]}
maps, changes = {}, {}
for name, mask in masks.items():
    with F.record_attention() as recorded:  # collects the weights of each attention inside it
        y = F.attention(x, x, x, mask).data
    maps[name], changes[name] = recorded[0].data, np.abs(y[:3] - alone).max()
    print(f"{name:15} the real words' answers change by up to {changes[name]:.3f}")
plots.heatmaps(maps, tokens, tokens, shared_scale=True)

# %% tags=["claim"]
assert changes["columns masked"] < 1e-12 and changes["no mask"] > 0.05
assert np.isclose(changes["rows masked"], changes["no mask"])
assert not maps["rows masked"][3:].any()

# %% [markdown] tags=["answer"]
# The columns, and only the columns. **A row is who looks, and a column is who is looked at.**
# Masking the rows stops the padding from looking, but the real words still look at the padding. It
# helps them not at all.
#
# It also makes trouble. A row with nothing left in it asks softmax for $0 / 0$. Our softmax takes
# care to answer 0, but a plain one gives NaN, which then spreads to every weight in the model.

# %% [markdown]
# So with the **padding mask**, the `PAD` positions still ask questions and get answers. Is that
# nonsense not harmful? Only if someone reads it. The next layer masks those columns again, and the
# loss counts only the real positions. Gradients agree: here is what comes back from a loss that
# leaves out the padding.

# %%
padded = mt.Tensor(x, requires_grad=True)
y = F.attention(padded, padded, padded, masks["columns masked"])
(y[:3] ** 2).sum().backward()
plots.heatmap(padded.grad, tokens, title="The gradient of each token's vector")

# %% tags=["claim"]
assert not padded.grad[3:].any() and padded.grad[:3].all()

# %% [markdown]
# Exactly zero. As a query, a `PAD` gets nothing back because its $dy$ is 0. As a key and a value,
# it gets nothing because its weights are 0.
#
# ### Exercise 2 (core): both masks
#
# The scores of a batch are shaped $(B, T, S)$: sentence, query, key. A mask need only *broadcast*
# to that. Padding differs from sentence to sentence, but is the same for every query. The causal
# mask differs from query to query, but is the same for every sentence.


# %% tags=["exercise"]
def make_masks(source, T):
    """source holds ids, (B, S). Return the padding mask (B, 1, S) and the causal mask (T, T).

    Both are boolean, and True where a query may look.
    """
    # BEGIN SOLUTION
    padding = (source != PAD)[:, None, :]
    positions = np.arange(T)
    causal = positions[None, :] <= positions[:, None]  # the key is no later than the query
    return padding, causal
    # END SOLUTION


# %% tags=["check"]
course.check("make_masks", make_masks)

# %% [markdown] tags=["slide"]
# Here is where each mask goes. The source is *he sleeps*, padded to five tokens, and the target
# has four positions, which are numbered.

# %% tags=["slide"]
english = ["he", "sleeps", "END", "PAD", "PAD"]
padding, causal = course.yours_or_ours("make_masks")(np.array([[7, 8, END, PAD, PAD]]), 4)
in_the_model = {
    "source looks at source": np.broadcast_to(padding[0], (5, 5)),
    "target looks at target": causal,
    "target looks at source": np.broadcast_to(padding[0], (4, 5)),
}
plots.heatmaps(in_the_model, rows=english, columns=english)

# %% [markdown]
# The source is all there from the start, so nothing in it counts as the future. And the target
# needs no padding mask: its `PAD`s come last, so the causal mask already hides them from every real
# word.

# %% [markdown] tags=["slide"]
# ## 4. One question is not enough
#
# To translate the verb in *the dog has slept*, you need to know both who did it and when. But a
# query has only one row of weights. It can give half to *dog* and half to *has*, and then it gets
# their average, from which the two cannot always be told apart.
#
# The cure is to run $H$ attentions side by side. Each is called a **head**, and has its own
# queries, keys and values, of width $K$. The heads' answers are *laid side by side*, not averaged,
# and one more linear layer mixes them.
#
# The paper has $D = 512$ and $H = 8$, and takes $K = D / H = 64$. Eight narrow heads then have as
# many weights as one wide head.

# %% [markdown] tags=["predict"]
# Let us test that on the smallest job that needs two looks. Each position holds four random
# numbers, and a one-hot code for where it stands. It must report the numbers from **one place
# back**, and also those from **two places back**. The loss is the mean squared error, so always
# answering 0 would score about 1.
#
# We use the library's multi-head attention, which you will write in a moment, with a width of 16.
#
# **Predict, then run.** One head of width 16 has as many weights as two heads of width 8. Where
# will its loss end up: near 0, near 0.5, or near 1?


# %% tags=["slide"]
def train(heads, steps=200):
    """Return the attention, its loss at each step, and its last batch."""
    rng = np.random.default_rng(SEED)
    with mt.seeded(SEED):
        attention = nn.MultiHeadAttention(16, heads)
    optimizer, losses = optim.SGD(attention.parameters(), lr=1.0), []
    places = np.broadcast_to(2 * np.eye(6, 12), (32, 6, 12))
    for _ in range(steps):
        numbers = rng.normal(size=(32, 6, 4))
        x = np.concatenate([numbers, places], axis=-1)  # (B, T, 16)
        wanted = np.concatenate([numbers[:, 1:-1], numbers[:, :-2]], axis=-1)  # for t = 2 to 5
        y = attention(x, x)[:, 2:, :8]
        loss = ((y - wanted) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return attention, losses, x


one_head, one_losses, _ = train(heads=1)
two_heads, two_losses, x = train(heads=2)
plots.lines({"one head": one_losses, "two heads": two_losses}, "step", "loss")

# %% tags=["claim"]
assert sum(each.data.size for each in one_head.parameters()) == sum(
    each.data.size for each in two_heads.parameters()
)
assert 0.45 < np.mean(one_losses[-20:]) < 0.55 and np.mean(two_losses[-20:]) < 0.02

# %% [markdown] tags=["answer"]
# One head sticks near 0.5. It can fetch one of the two things, or a blend of both, and either way
# half of what was wanted is lost. Two heads, with not one weight more, bring the loss close to 0.

# %% [markdown] tags=["slide"]
# Here is where the two heads look, averaged over the batch. One has learned to look one place
# back, and the other two. Nobody told them how to share the work.

# %% tags=["slide"]
with F.record_attention() as recorded:
    two_heads(x, x)
weights = recorded[0].data.mean(axis=0)[:, 2:]  # (H, the four queries that count, S)
plots.heatmaps(
    {f"head {h}": weights[h].round(2) for h in range(2)},
    rows=[f"query {t}" for t in range(2, 6)],
    columns=range(6),
    shared_scale=True,
)

# %% tags=["claim"]
steps_back = np.arange(2, 6) - weights.argmax(axis=-1)
assert sorted(steps_back.tolist()) == [[1] * 4, [2] * 4]

# %% [markdown] tags=["slide"]
# ## 5. Splitting into heads
#
# We do not loop over the heads. One linear layer makes all their queries at once, $HK$ columns
# wide, and head $h$ takes the $K$ columns that begin at $hK$:
#
# $$ y_{htc} = x_{t, \, hK + c} \qquad (1) $$
#
# So $(T, HK)$ becomes $(H, T, K)$. Your attention op repeats itself over any axes in front, and
# will take the heads for just another batch.

# %% [markdown] tags=["slide"]
# ### On paper
#
# Take $T = 4$ tokens, $H = 2$ and $K = 2$. So that we can follow each entry, its tens digit is its
# token and its last digit is its column:
#
# $$
# x = \begin{bmatrix} 10 & 11 & 12 & 13 \\ 20 & 21 & 22 & 23 \\
# 30 & 31 & 32 & 33 \\ 40 & 41 & 42 & 43 \end{bmatrix}
# $$
#
# Write down the 4 × 2 matrix that head 0 should get. Then compare it with what the obvious line of
# code gives, `x.reshape(H, T, K)`.

# %% tags=["slide"]
x = 10 * np.arange(1, 5)[:, None] + np.arange(4)
reshaped = x.reshape(2, 4, 2)
plots.heatmaps(
    {
        "head 0, by (1)": x[:, :2],
        "head 1, by (1)": x[:, 2:],
        "head 0, reshaped": reshaped[0],
        "head 1, reshaped": reshaped[1],
    },
    shared_scale=True,
)

# %% tags=["claim"]
assert (reshaped[:, :, 0] // 10).tolist() == [[1, 1, 2, 2], [3, 3, 4, 4]]

# %% [markdown] tags=["slide"]
# Each head should get *part of every token*. The reshape gave head 0 *all of the first two tokens*,
# chopped up to look like four.
#
# `reshape` never changes the order of the numbers. It reads them off row by row, and only changes
# where the lines break. So it can cut one axis in two, or join two that are neighbours. To make one
# axis *pass* another you need `swapaxes`, and here $H$ has to get past $T$.

# %% [markdown]
# ### Exercise 3 (core): split, and merge
#
# Write (1) as an op. For the backward pass, note that each entry of $x$ is copied to exactly one
# place, so its gradient just travels back from there. That is, **the backward pass of a split is a
# merge**: it lays the heads side by side again.


# %% tags=["exercise"]
class SplitHeads(mt.Op):
    def forward(self, x, *, heads):
        """x is (B, T, H K). Return y (B, H, T, K)."""
        # BEGIN SOLUTION
        B, T, _ = x.shape
        return x.reshape(B, T, heads, -1).swapaxes(1, 2)
        # END SOLUTION

    def backward(self, dy):
        """dy is (B, H, T, K). Return dx (B, T, H K)."""
        # BEGIN SOLUTION
        B, H, T, K = dy.shape
        return dy.swapaxes(1, 2).reshape(B, T, H * K)
        # END SOLUTION


# %% tags=["check"]
course.check("split_heads", SplitHeads)

# %% [markdown] tags=["predict", "slide"]
# What would the wrong reshape do to a model? We break the library's attention in two ways: in its
# split alone, and in both its split and its merge. Then we give each a causal mask, and ask the
# gradients who can see whom. If output $t$ has any gradient with respect to input $j$, then it
# depends on it. (`mt.grad(y, [x])` returns the gradient that `y.backward()` would put in `x.grad`.)
#
# **Predict, then run.** Will the broken ones raise an error? Will they fail the gradient check?
# Will the mask still hide the future?


# %% tags=["slide"]
class WrongSplit(nn.MultiHeadAttention):
    def split_heads(self, x):
        return x.reshape(len(x), self.heads, x.shape[1], -1)


class WrongSplitAndMerge(WrongSplit):
    def merge_heads(self, x):
        return x.reshape(len(x), x.shape[2], -1)


rng = np.random.default_rng(SEED)
x = mt.Tensor(rng.normal(size=(1, 6, 4)), requires_grad=True)
_, causal = course.yours_or_ours("make_masks")(np.array([[END]]), 6)


def who_sees_whom(attention):
    """(T, T): True where output t depends on input j."""
    gradients = [mt.grad(attention(x, x, causal)[0, t].sum(), [x])[0] for t in range(6)]
    return np.abs(np.concatenate(gradients)).sum(axis=-1) > 0


sees, outcomes = {}, {}
for kind in [nn.MultiHeadAttention, WrongSplit, WrongSplitAndMerge]:
    with mt.seeded(SEED):
        attention, name = kind(4, heads=2), kind.__name__
    sees[name] = who_sees_whom(attention)
    outcomes[name] = mt.gradcheck(attention, x, x, causal).outcome
    print(f"{name:20} gradient check: {outcomes[name]}")
plots.heatmaps(sees, [f"output {t}" for t in range(6)], [f"input {j}" for j in range(6)])

# %% tags=["claim"]
assert set(outcomes.values()) == {"pass"}
assert np.array_equal(sees["MultiHeadAttention"], causal)
assert sees["WrongSplit"][0, 3]
both = sees["WrongSplitAndMerge"]
assert not both[~causal].any() and not both[3:, :3].any()

# %% [markdown] tags=["answer"]
# No error, and every gradient check passes. Yet only the first picture is the mask's triangle.
#
# With the wrong split, output 0 sees input 3. The mask did its job, but a head's positions were no
# longer tokens, so the future leaks in. With both mistakes nothing leaks, but the sentence has
# fallen in two: its second half cannot see its first.
#
# **A gradient check shows that backward fits forward. It cannot know whether forward is what you
# meant.** For that, test a property that you care about, as we just did.

# %% [markdown] tags=["slide"]
# ## 6. Multi-head attention
#
# Now we have all the parts. As in lesson 5, the queries come from $x$. The keys and values come
# from a **context** $u$, which is $x$ itself in self-attention, and the source in cross-attention.
#
# | step | what happens | shape |
# |---|---|---|
# | project | a linear layer makes $q$ from $x$ | $(B, T, HK)$ |
# | | two more make $k$ and $v$ from $u$ | $(B, S, HK)$ |
# | split | each of the three, by (1) | $(B, H, T, K)$ or $(B, H, S, K)$ |
# | attend | all heads at once, with one mask | $(B, H, T, K)$ |
# | merge | the heads, side by side | $(B, T, HK)$ |
# | mix | a fourth linear layer | $(B, T, D)$ |

# %% [markdown]
# Two details are worth a moment.
#
# **The padding mask gains an axis.** The scores are now $(B, H, T, S)$, so it must be
# $(B, 1, 1, S)$. Broadcasting lines shapes up from the right. A mask left as $(B, 1, S)$ would put
# its sentences against the *heads*, and if $B = H$ nothing would complain.
#
# **The keys need no bias.** A bias $b$ on every key adds the same number, $q_t \cdot b$, to every
# score in row $t$. Softmax ignores that, so the bias could never learn anything.
#
# ### Exercise 4 (core): the whole module
#
# This is a module, as in lesson 4: it keeps its linear layers on `self`, and its `forward` works on
# tensors. Tensors have `reshape` and `swapaxes` just as arrays do, and the engine supplies the
# backward pass. Use `F.attention(q, k, v, mask)`, which in lesson 10 will run your own op.
#
# Name the four layers `query`, `key`, `value` and `output`, so that saved weights fit. Make them
# with `nn.Linear(inputs, outputs)`, and give the key's `bias=False`. The mask arrives in the right
# shape. Write the split and the merge out again, without your op.


# %% tags=["exercise"]
class MyMultiHeadAttention(nn.Module):
    def __init__(self, width, heads, head_width=None):
        """width is D, heads is H, and head_width is K, which is D / H unless it is given."""
        self.heads = heads
        self.head_width = head_width or width // heads
        # BEGIN SOLUTION
        inner = heads * self.head_width
        self.query = nn.Linear(width, inner)
        self.key = nn.Linear(width, inner, bias=False)
        self.value = nn.Linear(width, inner)
        self.output = nn.Linear(inner, width)
        # END SOLUTION

    def forward(self, x, context, mask=None):
        """x is (B, T, D), and context is (B, S, D). Return (B, T, D)."""
        # BEGIN SOLUTION
        B, T, _ = x.shape
        H, K = self.heads, self.head_width
        projected = self.query(x), self.key(context), self.value(context)
        q, k, v = (each.reshape(B, -1, H, K).swapaxes(1, 2) for each in projected)
        answers = F.attention(q, k, v, mask)  # (B, H, T, K)
        return self.output(answers.swapaxes(1, 2).reshape(B, T, H * K))
        # END SOLUTION


# %% tags=["check"]
course.check("multi_head_attention", MyMultiHeadAttention)

# %% [markdown]
# One last test, of the property that teacher forcing rests on. Asking all the questions at once,
# under the mask, must give the same answers as asking them one by one with the future cut off.

# %%
with mt.seeded(SEED):
    attention = course.yours_or_ours("multi_head_attention")(4, 2)

at_once = attention(x, x, causal).data[0]
one_by_one = np.array([attention(x[:, t : t + 1], x[:, : t + 1]).data[0, 0] for t in range(6)])
panels = {"all at once": at_once, "one by one": one_by_one}
plots.heatmaps(panels, [f"t = {t}" for t in range(6)], shared_scale=True)

# %% tags=["claim"]
assert np.allclose(at_once, one_by_one)

# %% [markdown]
# ## 7. On your own
#
# ### Exercise 5 (optional): heads that share their keys
#
# To save memory, many later models make keys and values for only $G$ groups, and let several heads
# use each group's. With 2 groups and 3 `copies`, heads 0, 1 and 2 use group 0, and heads 3, 4 and 5
# use group 1. The forward pass is written for you. Derive the backward pass, and write it with no
# loop. Beware: there are two ways to cut an axis of 6 in two, and both give the right shape.


# %% tags=["exercise"]
class ShareKeys(mt.Op):
    def forward(self, k, *, copies):
        """k is (B, G, S, K). Return (B, H, S, K), where H is G times copies."""
        self.copies = copies
        return np.repeat(k, copies, axis=1)

    def backward(self, dy):
        """dy is (B, H, S, K). Return dk."""
        # BEGIN SOLUTION
        B, _, S, K = dy.shape
        return dy.reshape(B, -1, self.copies, S, K).sum(axis=2)
        # END SOLUTION


# %% tags=["check"]
course.check("share_keys", ShareKeys)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - The decoder reads the target, and must produce the same target shifted by one place.
# - The causal mask lets it be trained on all positions at once. It still translates word by word.
# - Masks hide keys, which are columns. The loss ignores the rows of the padding.
# - Each head asks its own question. To split into heads, reshape *and* swap.
# - A gradient check cannot tell you that the forward pass is the one you meant.
#
# **In the paper:** sections 3.2.2 and 3.2.3 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). The shift is the "shifted right" of
# its figure 1. It writes $h$ for our $H$, and leaves the biases out of its formulas.
#
# **In the library:** `minitransformer/nn/attention.py` is today's module, and
# `docs/derivations/multi-head.md` does its backward pass by hand. The masks are in
# `minitransformer/models/masks.py`, and the shift is in
# `minitransformer/models/encoder_decoder.py`.
#
# **Next:** one attention is not much of a model. Lesson 7 adds what it takes to stack dozens of
# sublayers, and still get a gradient to the bottom.
