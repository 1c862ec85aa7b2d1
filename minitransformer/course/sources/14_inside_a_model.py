# %% [markdown] tags=["slide"]
# # Lesson 14: Inside a trained model
#
# You have written every part of a Transformer. But you did not write what it *knows*: training put
# that into thousands of numbers, and left no comments. The paper's model has 144 attention heads,
# and nobody told any of them what to do. **Which parts of a trained model do the work, and how much
# of it could we throw away?**
#
# **You need:** ops (lesson 2), attention and heads (lessons 5 and 6), the encoder-decoder
# (lesson 8) and training (lesson 9). You need no earlier code.
#
# **You will learn:** to test what a head does; to score all heads with one backward pass, and cut
# the idle ones out; to prune weights; what a lottery ticket is; and what negative attention is for.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import copy

import numpy as np

import minitransformer as mt
from minitransformer import course, data, experiments, nn, optim, plots
from minitransformer.data.batches import Batch, encode_pairs

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# The coloured boxes hold the matrices that we will cut.

# %% tags=["slide"]
plots.model_diagram(lit=["self_attention", "masked_attention", "cross_attention", "feed_forward"])

# %% [markdown] tags=["slide"]
# ## 1. What do the heads do?
#
# We want a model whose job we understand completely, so ours writes six letters backwards. It has
# one encoder layer and one decoder layer. That makes three attentions, of four heads each.

# %% [markdown]
# `train` is the loop of lesson 9, with strong **weight decay**: each step shrinks the weights a
# little, so those that the loss does not need waste away. Its `masks` are for section 4.


# %%
def new_translator(pairs, seed=SEED, **settings):
    vocabulary = data.Vocabulary.learn([text for pair in pairs for text in pair], 1000)
    sizes = {"width": 32, "heads": 4, "feed_forward": 64, "encoder_layers": 1, "decoder_layers": 1}
    config = mt.Config(vocab_size=len(vocabulary), dropout=0.0, **sizes, **settings)
    with mt.seeded(seed):
        return mt.Translator(mt.Transformer(config), vocabulary)


def train(translator, pairs, steps=200, peak=0.02, weight_decay=1.0, masks=None):
    """Return the loss at each step. `masks` has, by name, the weights that may differ from 0."""
    model, rng = translator.model, np.random.default_rng(SEED)
    examples = encode_pairs(pairs, translator.vocabulary, max_length=20)
    parameters, losses = dict(model.named_parameters()), []
    optimizer = optim.Adam(model.parameters(), betas=(0.9, 0.98), weight_decay=weight_decay)

    def apply_masks():
        for name, mask in (masks or {}).items():
            parameters[name].data = parameters[name].data * mask

    apply_masks()
    for step in range(1, steps + 1):
        batch = Batch.of([examples[i] for i in rng.integers(len(examples), size=24)])
        loss = model.loss(batch.source, batch.target) / batch.tokens
        optimizer.lr = optim.linear_schedule(step, steps, warmup=20, peak=peak)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        apply_masks()
        losses.append(loss.item())
    return losses


def exact(translator):
    return translator.score(unseen, beam=1).exact


numbers = np.random.default_rng(SEED).choice(10**6, size=1100, replace=False)
words = [["abcdefghij"[int(digit)] for digit in f"{number:06}"] for number in numbers]
pairs = [(" ".join(letters), " ".join(letters[::-1])) for letters in words]
seen, unseen = pairs[:1000], pairs[1000:]

# %% tags=["long", "slide"]
translator = new_translator(seen)
whole_losses = train(translator, seen)
print(f"Exactly right: {exact(translator):.0%} of {len(unseen)} new words")

maps = translator.attention("a b c d e f", beam=1)
plots.attention(maps, kind="cross")

# %% tags=["long", "claim"]
assert exact(translator) > 0.95
mirrored = maps.weights["cross"][0][:, :6].argmax(axis=-1) == np.arange(6)[::-1]  # (H, 6)
assert mirrored.mean() > 0.7 and mirrored.sum(axis=1).min() >= 3

# %% [markdown] tags=["slide"]
# These are the four heads of cross-attention. To write the first letter they look at the last, and
# so on, mostly along the same rising diagonal. They seem to be four copies of one idea.
#
# But a map shows only where a head looks, and not whether anyone listens. To learn that, we must
# interfere.

# %% [markdown] tags=["slide"]
# ### A gate on each head
#
# An attention lays its heads' answers $x_h$ side by side, and multiplies by its output matrix. Cut
# that matrix into a slice $W_h$ of $K$ columns for each head, and the product is a **sum over
# heads**. Give each term a volume knob, or **gate**, $g_h$:
#
# $$ \mathrm{output} = \mathrm{bias} + \sum_h g_h \, x_h \, W_h^\top \qquad (1) $$
#
# With every gate at 1, this is our model. A gate at 0 silences its head.
#
# A sum like this looks like an **ensemble**: several models that each solve the whole task, and
# whose answers are averaged. If so, any one head should manage alone, with its gate at $H$.

# %% [markdown] tags=["predict", "slide"]
# **Predict, then run.** The task is to write six letters backwards. We silence one whole attention
# at a time: the encoder's self-attention, the decoder's, or cross-attention. Can any be spared?
# Then we leave only one of the four cross-attention heads, with its gate at 4. Does each manage
# alone?

# %% tags=["long", "slide"]
attentions = ["encoder.0.self_attention", "decoder.0.self_attention", "decoder.0.cross_attention"]
rows = ["encoder", "decoder", "cross"]


def with_gates(name, gates):
    """A copy of the translator. By (1), to scale a head is to scale its 8 columns of the matrix."""
    model = copy.deepcopy(translator.model)
    dict(model.named_modules())[name].output.weight.data *= np.repeat(gates, 8)
    return mt.Translator(model, translator.vocabulary)


silenced = [exact(with_gates(name, np.zeros(4))) for name in attentions]
alone = [exact(with_gates(attentions[2], gates)) for gates in 4 * np.eye(4)]
labels = [f"{row} off" for row in rows] + [f"{head} alone" for head in range(4)]
right = dict(zip(labels, silenced + alone, strict=True))
plots.bars(right, "a whole attention, or a head of cross-attention", "share exactly right")

# %% tags=["long", "claim"]
assert silenced[0] > 0.9 and max(silenced[1:]) < 0.5
assert np.mean(alone) < 0.5

# %% [markdown] tags=["answer"]
# The encoder's self-attention can be spared: each letter already knows what and where it is.
# Cross-attention cannot, since it is the only way from the source to the target. The decoder's
# self-attention is the surprise. The task does not call for it, yet this model has come to rely on
# it. What a model *uses* is not the same as what its task *needs*.
#
# And these heads are no ensemble. They look at the same places, but on average a head that is left
# alone gets most words wrong. Each carries only 8 of the 32 columns, and was trained to be added to
# the others.

# %% [markdown] tags=["slide"]
# ## 2. Scoring every head at once
#
# To silence 144 heads in turn would take 144 runs over the data. But "how much does the loss change
# when I change this number?" is what a gradient answers, for all the numbers in one pass. Turning
# a gate from 1 to 0 changes the loss by about $-dg$.
#
# Give each sentence $b$ its own gates, so that $y_{bthc} = g_{bh} \, x_{bthc}$. Where was $g_{bh}$
# used? At every position $t$, in every column $c$ of its head. So
#
# $$ dg_{bh} = \sum_t \sum_c dy_{bthc} \, x_{bthc} \qquad (2) $$
#
# A head's **score** is the mean of $|dg_{bh}|$ over the sentences (Michel, Levy and Neubig, 2019).

# %% [markdown]
# ### On paper
#
# A head answers $x = (2, 1)$ in a sentence of one token, and $dy = (1, -3)$ comes back. By (2),
# $dg = 2 - 3 = -1$. Silencing the head should raise this sentence's loss by about 1.
#
# **Your turn.** In a second sentence, $x = (1, 1)$ and $dy = (2, -1)$. Find $dg$. What is the
# head's score? What would it be without the absolute value?
#
# That cancelling is no accident. Training could have scaled $W_h$, and it settles where scaling no
# longer helps *on average*. So the plain mean is driven toward 0, even for a vital head.
#
# ### Exercise 1 (core): the gate
#
# Write the op. The stages are the forward pass, `dx` and `dg`. The gates will be 1 when we use
# them, but your op must be right for any.


# %% tags=["exercise"]
class HeadGate(mt.Op):
    def forward(self, x, g):
        """x is (B, T, H, K), and g is (B, H). Return y, shaped as x."""
        # BEGIN SOLUTION
        self.x, self.g = x, g[:, None, :, None]  # (B, 1, H, 1)
        return self.x * self.g
        # END SOLUTION

    def backward(self, dy):
        """Return dx and dg."""
        # BEGIN SOLUTION
        return dy * self.g, (dy * self.x).sum(axis=(1, 3))  # (2)
        # END SOLUTION


# %% tags=["check"]
course.check("head_gate", HeadGate)

# %% [markdown]
# We slip your op in before each attention's output matrix, in a copy of the model, and run one
# backward pass over 100 training words.

# %% tags=["long", "slide"]
Gate = course.yours_or_ours("head_gate")


class Gated(nn.Module):
    def __init__(self, output, sentences):
        self.output, self.gates = output, nn.Parameter(np.ones((sentences, 4), np.float32))

    def forward(self, x):  # (B, T, H K)
        by_head = x.reshape(*x.shape[:2], 4, -1)
        return self.output(mt.apply(Gate, by_head, self.gates).reshape(*x.shape))


model = copy.deepcopy(translator.model)
modules = dict(model.named_modules())
for name in attentions:
    modules[name].output = Gated(modules[name].output, sentences=100)
batch = Batch.of(encode_pairs(seen[:100], translator.vocabulary, max_length=20))
model.loss(batch.source, batch.target).backward()

scores = np.array([np.abs(modules[name].output.gates.grad).mean(axis=0) for name in attentions])
plots.heatmap(scores, rows, [f"head {head}" for head in range(4)], title="Mean of |dg|")

# %% tags=["long", "claim"]
assert scores.mean(axis=1).argmin() == 0
assert np.allclose(scores, [*experiments.head_scores(translator, seen[:100]).values()], rtol=0.01)

# %% [markdown]
# The encoder's row is the palest, which agrees with what silencing showed. But a gradient is the
# slope at $g = 1$, and $g = 0$ is a long way from there. A score is a guess, to be tested.
#
# ### Cutting a head out
#
# A head whose gate is 0 is still computed. To save anything, we must take it out of the four
# matrices. A linear layer's weight is (out, in), and head $h$ owns the $K$ numbers from $hK$ on,
# among the $HK$ that run between the projections.
#
# ### Exercise 2 (core): remove a head
#
# Decide for each matrix whether the head is rows or columns of it. We leave the biases aside.


# %% tags=["exercise"]
def cut_head(query, key, value, output, head, K):
    """query, key and value are (H K, D), and output is (D, H K). Return the four without `head`."""
    # BEGIN SOLUTION
    kept = np.arange(len(query)) // K != head  # (H K,)
    return query[kept], key[kept], value[kept], output[:, kept]
    # END SOLUTION


# %% tags=["check"]
course.check("cut_head", cut_head)

# %% [markdown] tags=["slide"]
# The library's `remove_heads` cuts heads out of a whole translator. `head_curve` removes the head
# with the lowest score, scores the rest again, and goes on until each attention has one left. To
# see whether the scores are worth anything, it also removes heads at random.

# %% tags=["long", "slide"]
curve = experiments.head_curve(translator, unseen, beam=1, score_on=seen[:100], random_orders=2)
print(f"{curve.rows[0]['parameters']:,} parameters at first, {curve.rows[-1]['parameters']:,} last")
curve.plot("exact")

# %% tags=["long", "claim"]
by_order = {
    order: np.array([line["exact"] for line in curve.summary() if line["order"] == order])
    for order in ["scored", "random"]
}
assert by_order["scored"][3] > 0.9 and by_order["scored"][-1] < 0.3
assert by_order["scored"].mean() > by_order["random"].mean()
assert curve.rows[-1]["parameters"] < curve.rows[0]["parameters"]
smaller = experiments.remove_heads(translator, {attentions[2]: [1]}).model
gated = with_gates(attentions[2], [1, 0, 1, 1]).model
assert np.allclose(*(m(batch.source, batch.target).data for m in (smaller, gated)), atol=1e-3)

# %% [markdown] tags=["slide"]
# In the order of the scores, a quarter of the heads can go at little cost, and the model is really
# smaller. Random orders do worse on the whole. But by the time that each attention has one head
# left, even the scores have not saved it.

# %% [markdown] tags=["slide"]
# ## 3. Pruning single weights
#
# A head is a large piece to cut. The smallest piece is one weight, and the simplest score for it is
# its size: a weight near 0 adds little to any sum. **Magnitude pruning** keeps the largest weights
# of each matrix, and sets the others to 0. Keeping half:
#
# $$
# \begin{bmatrix} 0.9 & -0.1 & 0.3 \\ 0.2 & -1.2 & 0.0 \end{bmatrix} \quad \to \quad
# \begin{bmatrix} 0.9 & 0 & 0.3 \\ 0 & -1.2 & 0 \end{bmatrix}
# $$
#
# The zeros are still stored and multiplied. So this shows what a model could do without, but
# unlike cutting a head, it does not yet make the model smaller or faster.

# %% [markdown]
# ### Exercise 3 (core): the largest weights
#
# Return the mask of the weights to keep. It must have exactly `round(keep * weight.size)` entries
# that are True, even if some weights are equal. Among equals, choose as you like.


# %% tags=["exercise"]
def largest_weights(weight, keep):
    """weight is a matrix, and keep is a share from 0 to 1. Return a boolean mask of its shape."""
    # BEGIN SOLUTION
    largest_first = np.argsort(-np.abs(weight), axis=None)  # places in the flattened matrix
    mask = np.zeros(weight.size, dtype=bool)
    mask[largest_first[: round(keep * weight.size)]] = True
    return mask.reshape(weight.shape)
    # END SOLUTION


# %% tags=["check"]
course.check("largest_weights", largest_weights)

# %% [markdown]
# We prune the matrices of attention and of the feed-forward networks, and spare the embedding. For
# comparison, we keep as many weights again, but chosen at random.

# %% tags=["long", "slide"]
choose = course.yours_or_ours("largest_weights")

weights = translator.model.state_dict()
matrices = {name: w for name, w in weights.items() if w.ndim == 2 and "embedding" not in name}
rng = np.random.default_rng(SEED)
noise = {name: rng.normal(size=w.shape) for name, w in matrices.items()}


def pruned(keep, by=matrices):
    model = copy.deepcopy(translator.model)
    model.load_state_dict(weights | {name: weights[name] * choose(by[name], keep) for name in by})
    return mt.Translator(model, translator.vocabulary)


shares = [0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1]
kept = {
    "the largest": (shares, [exact(pruned(keep)) for keep in shares]),
    "at random": (shares, [exact(pruned(keep, by=noise)) for keep in shares]),
}
plots.lines(kept, "share of the weights kept", "share exactly right")

# %% tags=["long", "claim"]
largest, at_random = (dict(zip(*line, strict=True)) for line in kept.values())
assert largest[0.7] > 0.9 and at_random[0.7] < 0.3 and largest[0.2] < 0.3

# %% [markdown]
# The smallest 30% of the weights are hardly missed, while a random 30% wreck the model. So size is
# a useful score. But by the time that only a fifth is left, most words come out wrong.

# %% [markdown] tags=["predict", "slide"]
# ## 4. The lottery ticket
#
# With a fifth of its weights, the trained model is ruined. Is that network too small for the task,
# or was it only never trained at that size? We keep its mask, which says which weights were pruned,
# and train twice more, with the pruned weights held at 0:
#
# - **Rewound:** the others start from the very values that they had before the first training.
# - **Fresh:** the others start from new random values.
#
# **Predict, then run.** Both have the same shape, the same batches, and a start that is random.
# Do they learn equally fast?

# %% tags=["long", "slide"]
masks = {name: choose(w, 0.2) for name, w in matrices.items()}
starts = {"rewound": new_translator(seen, SEED), "fresh": new_translator(seen, SEED + 100)}
losses = {"all weights": whole_losses}
for name, start in starts.items():
    losses[name] = train(start, seen, masks=masks)
    print(f"{name:8}{exact(start):5.0%} exactly right")
plots.lines(losses, "step", "loss")

# %% tags=["long", "claim"]
assert exact(starts["rewound"]) > 0.9
assert np.mean(losses["rewound"]) < 0.8 * np.mean(losses["fresh"])
assert np.mean(losses["rewound"]) < np.mean(whole_losses)

# %% [markdown] tags=["answer"]
# No. The rewound network learns faster than the fresh one, and faster even than the whole model
# did. It masters the task with a fifth of those weights. So the mask is not just a good shape: it
# suits the random numbers that it was found with. (Our training is short and its **weight decay**,
# which shrinks the weights a little at each step, is strong. Do not expect as wide a gap
# everywhere.)
#
# Frankle and Carbin (2019) called such a network a **winning ticket**. Their hypothesis is that a
# large model trains well because it holds many tickets. There is a catch: to find ours, we first
# had to train the whole model. For larger models one rewinds to an early step and not to the very
# start, as the library's `lottery_curve` does.

# %% [markdown] tags=["slide"]
# ## 5. Must attention be positive?
#
# Softmax gives every key *some* weight, even a key that only distracts. **Signed** attention takes
# two softmax maps $p$ and $r$, each scored by half of a head's columns, and subtracts one from the
# other. Each head learns its own factor $\lambda$:
#
# $$ w = p - \lambda \, r \qquad y = w \, v \qquad (3) $$
#
# The hope is that of noise-cancelling headphones. Say that the first of three keys is the right
# one, and that $\lambda = 0.5$:
#
# $$ (0.6, \; 0.2, \; 0.2) - 0.5 \cdot (0.2, \; 0.4, \; 0.4) = (0.5, \; 0, \; 0) $$
#
# The distractors are gone. So it *can* cancel them. Does training make it do so?

# %% [markdown] tags=["predict", "slide"]
# In the task `retrieval` we know which tokens are distractors. Ours is a small version: the source
# `c ? aB cA dC bA` asks for the capital that goes with `c`, which is `A`. The other three pairs
# cannot matter. We train a model with each attention, and measure what share of cross-attention's
# weight lands where. We count $|w|$, so that a negative weight cannot hide a positive one.
#
# **Predict, then run.** Does the signed model put no weight on the distractors?

# %% tags=["long", "slide"]
rng, questions = np.random.default_rng(SEED), {}
while len(questions) < 1100:
    keys, values, place = rng.permutation([*"abcd"]), rng.choice([*"ABCD"], 4), rng.integers(4)
    listed = " ".join(key + value for key, value in zip(keys, values, strict=True))
    questions[f"{keys[place]} ? {listed}"] = str(values[place])
lookups = list(questions.items())

found = {}
for attention in ["scaled_dot", "signed"]:
    reader = new_translator(lookups[:1000], attention=attention)
    train(reader, lookups[:1000], steps=300, peak=0.01, weight_decay=0)
    found[attention] = experiments.distraction(reader, lookups[1000:1050], beam=1)

measures = ["exact", "answers", "distractors", "negative"]
labels = ["exactly right", "on the answer", "on distractors", "below 0"]
bars = {attention: [result[x] for x in measures] for attention, result in found.items()}
plots.bars(bars, ylabel="share", categories=labels)

# %% tags=["long", "claim"]
assert all(result["exact"] > 0.95 for result in found.values())
assert found["signed"]["negative"] > 0.1 and found["scaled_dot"]["negative"] == 0
assert found["signed"]["distractors"] > max(0.1, found["scaled_dot"]["distractors"])

# %% [markdown] tags=["answer"]
# No. It does use negative weights, but over a tenth of its weight lands on distractors, which is
# even more than with a plain softmax. Both models master the task, so here the minus sign has
# nothing to win.
#
# The loss asks for the right letter, and never for a tidy map. Nor need that weight be wasted:
# cross-attention reads the encoder's output, in which the tokens have already heard of each other.
# Whether signs help on long inputs is a question that a task this small cannot answer.

# %% [markdown]
# ## 6. On your own
#
# ### Exercise 4 (optional): the backward pass of signed attention
#
# The op below starts from the two maps' scores, $s$ and $u$. Derive its backward pass on paper, and
# then write it. Lesson 5 has the backward pass of a softmax. But take care: is $w$ the output of
# one? The stages are `dv`, `dfactor`, `ds` and `du`.


# %% tags=["exercise"]
class SignedAverage(mt.Op):
    def forward(self, s, u, factor, v):
        """s and u are (T, S), factor is λ in an array of shape (1,), and v is (S, K)."""
        e = np.exp([s - s.max(axis=-1, keepdims=True), u - u.max(axis=-1, keepdims=True)])
        self.p, self.r = e / e.sum(axis=-1, keepdims=True)
        self.factor, self.v = factor, v
        return (self.p - factor * self.r) @ v  # (3)

    def backward(self, dy):
        """dy is (T, K). Return ds, du, dfactor and dv."""
        # BEGIN SOLUTION
        p, r = self.p, self.r
        dv = (p - self.factor * r).T @ dy
        dw = dy @ self.v.T
        dp, dr = dw, -self.factor * dw
        ds = p * (dp - (p * dp).sum(axis=-1, keepdims=True))
        du = r * (dr - (r * dr).sum(axis=-1, keepdims=True))
        return ds, du, np.array([-(dw * r).sum()]), dv
        # END SOLUTION


# %% tags=["check"]
course.check("signed_average", SignedAverage)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A map shows where a head looks. Only interfering shows whether it matters.
# - The gradient of a gate scores every head in one backward pass.
# - What a trained model can lose, and what it could have been trained without, are two questions.
# - Give every experiment a control: a random order, a random mask, a fresh start.
# - That a part *can* do something does not mean that training makes it do so.
#
# **In the paper:** section 3.2.2 of [Attention Is All You Need](https://arxiv.org/abs/1706.03762)
# argues for several heads, rows A of its table 3 vary their number, and its figures 3 to 5 show
# single heads at work. Pruning and signed attention are not in it.
#
# **In the library:** `minitransformer/experiments/heads.py` scores and removes heads, and
# `docs/derivations/signed-attention.md` derives (3). `docs/ablate.md` shows how to try each of
# today's experiments on your own translator, and `docs/experiments.md` has longer runs.
#
# **Next:** lesson 15, "All yours", ends the core track. It joins what you have written into a
# project that needs only NumPy. Or choose a part of the model that you would have built
# differently. `docs/your-own-layer.md` shows how to put yours in. Check its gradient, train it on
# three seeds, and see whether you were right.
