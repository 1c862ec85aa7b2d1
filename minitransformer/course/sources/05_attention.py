# %% [markdown] tags=["slide"]
# # Lesson 5: Attention
#
# *The dog left the kitchen because **it** was tired.*
#
# To translate *it* into German you must know what *it* is: *er* for the dog, *sie* for the
# kitchen. But the embedding of *it* is the same row of the table in every sentence. **How can one
# word fetch what it needs from the others, when we do not know beforehand where to look?**
#
# **You need:** the backward passes of a matrix product and of softmax (lesson 3), and embeddings
# and positions (lesson 4). Both backward passes are restated here. You need no earlier code.
#
# **You will learn:** what queries, keys and values are, and where they come from; attention's
# forward and backward pass; why the paper divides by $\sqrt K$; and why a falling loss does not
# show that a gradient is right.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, nn, optim, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# The three coloured boxes are all the same operation, and today you write it.

# %% tags=["slide"]
plots.model_diagram(lit=["self_attention", "masked_attention", "cross_attention"])

# %% [markdown] tags=["slide"]
# ## 1. A lookup that has a gradient
#
# You know one way to fetch things already. A Python dictionary compares your **query** with its
# **keys**, and hands back the **value** of the key that matches:
#
# ```python
# {"dog": "er", "kitchen": "sie"}["dog"]
# ```
#
# A network cannot learn to use that. Nudge the query a little, and the answer either stays the same
# or jumps, so there is no slope to follow. Attention is the same idea with the jump smoothed out:
#
# 1. Queries and keys are vectors, and their dot product **scores** how well they match.
# 2. Softmax turns the scores into **weights**, which are positive and add up to 1.
# 3. The answer is the **weighted average** of all the values.

# %% [markdown] tags=["slide"]
# ### On paper
#
# Here are the keys and values of three words that *it* might look at. We made the numbers up.
# Read a key's four columns as *alive, can be tired, a place, a verb*, and a value's as *masculine,
# feminine*. A real model finds meanings for its own columns as it trains.
#
# | word | key | value |
# |---|---|---|
# | dog | (1, 1, 0, 0) | (1, 0) |
# | left | (0, 0, 0, 1) | (0, 0) |
# | kitchen | (0, 0, 1, 0) | (0, 1) |

# %% [markdown] tags=["slide"]
# The query of *it* is $(2, 2, 0, 0)$: "I am looking for something alive that can be tired."
#
# 1. Its dot products with the keys are $4, 0, 0$. We divide them by the square root of the keys'
#    width, $\sqrt 4 = 2$, for a reason that you will find in section 2. The scores are $2, 0, 0$.
# 2. Their exponentials are $7.39, 1, 1$, which add up to $9.39$. So the weights are
#    $0.79, 0.11, 0.11$.
# 3. The answer is $0.79 \cdot (1, 0) + 0.11 \cdot (0, 0) + 0.11 \cdot (0, 1) = (0.79, 0.11)$.
#
# Mostly masculine, so *it* is *er*.
#
# **Your turn.** The verb *left* is looking for a place, and asks $(0, 0, 2, 0)$. Work out its
# weights and its answer before you go on. You will need $e \approx 2.72$.

# %% [markdown] tags=["slide"]
# ### Every query at once
#
# Stack $T$ queries as the rows of $q$, and $S$ keys and values as the rows of $k$ and $v$. Queries
# and keys have width $K$. Then one matrix product holds every dot product, and another every
# average:
#
# $$
# s = \frac{q \, k^\top}{\sqrt K} \qquad w = \mathrm{softmax}(s) \qquad y = w \, v
# $$
#
# The scores $s$ and the weights $w$ have shape $(T, S)$: **a row for each query, a column for each
# key**. Softmax works along each row. This is equation 1 of the paper.

# %% [markdown]
# Here is lesson 3's softmax, with one addition. Wherever `mask` is False the score becomes
# $-\infty$, so its weight is exactly 0. Lesson 6 shows what that is good for.


# %%
def softmax(scores, mask=None):
    """Softmax along the last axis, over the entries where `mask` is True."""
    if mask is not None:
        scores = np.where(mask, scores, -np.inf)
    largest = scores.max(axis=-1, keepdims=True)
    e = np.exp(scores - np.where(np.isfinite(largest), largest, 0))
    return e / np.maximum(e.sum(axis=-1, keepdims=True), 1)  # a row that is all masked gives zeros


# %% [markdown]
# ### Exercise 1 (core): the forward pass
#
# Turn the three formulas into code, with no loop. Return the weights too, so that we can look at
# them. Run your cell, and then the check below it.


# %% tags=["exercise"]
def attend(q, k, v):
    """q is (T, K), k is (S, K), and v has S rows. Return y, and the weights w (T, S)."""
    # BEGIN SOLUTION
    scores = q @ k.T / np.sqrt(q.shape[-1])  # (T, S)
    w = softmax(scores)  # (T, S)
    return w @ v, w
    # END SOLUTION


# %% tags=["check"]
course.check("attend", attend)

# %% [markdown]
# Now compare the computer's numbers with yours. The first line picks your function if it has
# passed, and ours if not, so an exercise never holds up the rest of a lesson.

# %% tags=["slide"]
lookup = course.yours_or_ours("attend")

queries = np.array([[2.0, 2, 0, 0], [0, 0, 2, 0]])
keys = np.array([[1.0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]])
values = np.array([[1.0, 0], [0, 0], [0, 1]])

answers, weights = lookup(queries, keys, values)
print("answers:", *answers)
plots.heatmap(weights, ["it", "left"], ["dog", "left", "kitchen"], title="Who looks at whom")

# %% tags=["claim"]
assert np.allclose(weights[0], [0.79, 0.11, 0.11], atol=0.005)
assert np.allclose(answers[0], [0.79, 0.11], atol=0.005)

# %% [markdown]
# This picture is an **attention map**. Read it a row at a time: each row says how one word shares
# out its attention.

# %% [markdown] tags=["slide"]
# ### Where queries, keys and values come from
#
# We made ours up. A model has only **one** vector for each word, a row of $x$, of width $D$. It
# makes all three from that, with three linear layers called **projections**:
#
# $$ q = x \, W_q^\top \qquad k = x \, W_k^\top \qquad v = x \, W_v^\top $$
#
# So **every word plays all three parts**. Its query says what it is looking for, its key says what
# it can be found by, and its value is what it hands over when it is found. This is
# **self-attention**: a sentence looks at itself.
#
# The three matrices $W$ are the same for every word, and they are all that training changes here.
# The weights $w$ are not parameters. They are worked out afresh for each sentence.


# %% tags=["slide"]
def draw_attention(sentences, length):
    """The first sentence makes the queries. The last, of this length, makes the keys and values."""
    boxes = [
        plots.GraphNode("attention", "no parameters"),
        plots.GraphNode("queries q (T, K)", "made by the learned W_q"),
        plots.GraphNode(f"keys k ({length}, K)", "made by the learned W_k"),
        plots.GraphNode(f"values v ({length}, K)", "made by the learned W_v"),
        plots.GraphNode("answers y (T, K)", "one for each query"),
        *(plots.GraphNode(name, words, "leaf") for name, words in sentences.items()),
    ]
    last = len(boxes) - 1
    return plots.graph(boxes, [(5, 1), (last, 2), (last, 3), (1, 0), (2, 0), (3, 0), (0, 4)])


draw_attention({"x (T, D)": "dog left kitchen it"}, "T")

# %% [markdown] tags=["slide"]
# In **cross-attention**, one sentence looks at another. The queries come from $x$, the German that
# is being written. The keys and the values both come from $u$, the English. Nothing else changes.
# The two lengths may now differ, and there is still one answer for each row of $x$.

# %% tags=["slide"]
draw_attention({"x (T, D)": "der Hund", "u (S, D)": "dog left kitchen it"}, "S")

# %% [markdown] tags=["predict", "slide"]
# ## 2. Why divide by √K?
#
# Before training, queries and keys are random. Say that their entries are about 1 in size, and that
# a query has 8 keys to choose from. We will widen the vectors from $K = 4$ to $K = 1024$, with the
# division and without it, and send a random gradient back through the softmax.
#
# **Predict, then run.** Without the division, as $K$ grows, does the largest of the 8 weights tend
# to $1/8$, stay as it is, or tend to 1? Does the gradient that reaches the scores grow or shrink?

# %% tags=["slide"]
rng = np.random.default_rng(SEED)
widths = [4, 16, 64, 256, 1024]
gradients = {"divided by √K": [], "not divided": []}

print("    K   largest weight: divided   not divided")
for K in widths:
    products = rng.normal(size=(500, 1, K)) @ rng.normal(size=(500, K, 8))  # 500 trials
    largest = []
    for name, divisor in [("divided by √K", np.sqrt(K)), ("not divided", 1)]:
        scores = mt.Tensor(products / divisor, requires_grad=True)
        w = F.softmax(scores)
        w.backward(rng.normal(size=w.shape))
        largest.append(np.median(w.data.max(axis=-1)))
        gradients[name].append(np.median(np.linalg.norm(scores.grad, axis=-1)))
    print(f"{K:5}{largest[0]:26.3f}{largest[1]:14.3f}")

curves = {name: (widths, sizes) for name, sizes in gradients.items()}
plots.lines(curves, "width K", "median length of the scores' gradient", log_x=True, log_y=True)

# %% tags=["claim"]
assert np.median(np.diff(np.sort(products)[..., -2:])) > 10
assert largest[1] > 0.999 and 0.25 < largest[0] < 0.4
assert gradients["not divided"][-1] < gradients["not divided"][0] / 1000
assert max(gradients["divided by √K"]) < 1.3 * min(gradients["divided by √K"])

# %% [markdown] tags=["answer"]
# Without the division the largest weight tends to 1, and the typical gradient shrinks more than a
# thousandfold. With it, the width makes no difference.
#
# A dot product adds up $K$ terms of about size 1, with random signs. They partly cancel: as after
# $K$ steps of a random walk, you end about $\sqrt K$ from where you began. (In the language of
# statistics, the sum has variance $K$.) At $K = 1024$ that is 32, and the best score typically
# leads the next by 10 or more. Since $e^{10} \approx 22000$, the winner takes all. We are back at
# the Python dictionary, with no slope to follow, and the winner was picked at random.

# %% [markdown] tags=["slide"]
# ## 3. The backward pass
#
# We are given $dy$, the gradient of the loss with respect to $y$, and we owe $dq$, $dk$ and $dv$.
# The forward pass was three steps, and you know the backward pass of each. So no new calculus is
# needed: undo the steps, **last first**.
#
# $$
# dy \quad \to \quad dv, \, dw \quad \to \quad ds \quad \to \quad dq, \, dk
# $$
#
# One habit does all the work. To find the gradient of an entry, ask **where that entry was used**,
# and add up what comes back from each use.
#
# Here is the forward pass as the engine of lesson 2 sees it, for $T = 2$, $S = 3$ and $K = 4$. We
# are about to walk it from right to left.

# %% tags=["slide"]
q, k, v = (mt.Tensor(np.ones((rows, 4)), requires_grad=True) for rows in (2, 3, 3))
s = q @ k.T / 2
w = F.softmax(s)
y = w @ v
course.draw_graph(y, q=q, k=k, v=v, s=s, w=w, y=y)

# %% [markdown] tags=["slide"]
# ### Back through the average
#
# Let $t$ count queries, $j$ count keys, and $c$ count columns. One entry of $y = w \, v$ is
#
# $$ y_{tc} = \sum_j w_{tj} \, v_{jc} $$
#
# Where was $v_{jc}$ used? In column $c$ of *every* query's answer, with slope $w_{tj}$. And
# $w_{tj}$ was used in *every* column of answer $t$, with slope $v_{jc}$. So
#
# $$
# dv_{jc} = \sum_t w_{tj} \, dy_{tc} \qquad dw_{tj} = \sum_c dy_{tc} \, v_{jc} \qquad (1)
# $$
#
# Both say something sensible. A value is blamed as much as it was attended to. And $dw_{tj}$ is
# what it would cost query $t$ to take a little more of value $j$.

# %% [markdown] tags=["slide"]
# ### Back through the softmax
#
# This is lesson 3's result, once for each row:
#
# $$ ds_{tj} = w_{tj} \left( dw_{tj} - \sum_l w_{tl} \, dw_{tl} \right) \qquad (2) $$
#
# The sum is the average cost of what the query takes now. The weights must add up to 1, so a key
# can only gain what the others lose. What counts is whether it is *cheaper than the average*.

# %% [markdown]
# ### On paper
#
# One query attends equally to two values, $w = (0.5, 0.5)$. The values are $(2, 0)$ and $(0, 4)$,
# so $y = (1, 2)$. Say that $dy = (1, 0)$: the loss would fall if the first column of $y$ were
# smaller.
#
# - By (1), $dw = (2, 0)$. The first value is the costly one.
# - The average cost is $0.5 \cdot 2 + 0.5 \cdot 0 = 1$.
# - By (2), $ds = (0.5 \cdot (2 - 1), \; 0.5 \cdot (0 - 1)) = (0.5, -0.5)$.
#
# A step against this gradient lowers the first score and raises the second, as it should. Notice
# that $ds$ adds up to 0. Every row of $ds$ does, which makes a quick test of your own code.

# %% [markdown]
# ### Exercise 2 (core): back to the scores
#
# Write (1) and (2) without loops. Each sum in (1) is a matrix product, and the shapes tell you
# where the transpose goes: a gradient always has the shape of the thing that it belongs to.
#
# The check goes in stages, in the order `dv`, `dw`, `ds`. Return `None` for those that you have not
# reached, and check as you go.


# %% tags=["exercise"]
def back_to_scores(w, v, dy):
    """w is (T, S), v is (S, K), and dy is (T, K). Return dv, dw and ds."""
    # BEGIN SOLUTION
    dv = w.T @ dy  # (S, T) @ (T, K)
    dw = dy @ v.T  # (T, K) @ (K, S)
    ds = w * (dw - (w * dw).sum(axis=-1, keepdims=True))  # (T, S)
    return dv, dw, ds
    # END SOLUTION


# %% tags=["check"]
course.check("back_to_scores", back_to_scores)

# %% [markdown] tags=["slide"]
# ### Back through the scores
#
# One step is left. A score is
#
# $$ s_{tj} = \frac{1}{\sqrt K} \sum_c q_{tc} \, k_{jc} $$
#
# Query $t$ was used once with every key, and key $j$ once with every query. So
#
# $$
# dq_{tc} = \frac{1}{\sqrt K} \sum_j ds_{tj} \, k_{jc} \qquad
# dk_{jc} = \frac{1}{\sqrt K} \sum_t ds_{tj} \, q_{tc} \qquad (3)
# $$
#
# A step against these gradients moves a query toward the keys that it should have chosen, and
# those keys toward the query.

# %% [markdown]
# ### Exercise 3 (core): the whole op
#
# Put it all together as an op. This is the class that your translator will run on in lesson 10, so
# it must cope with two more things.
#
# - **Batches.** The arrays have extra axes in front, such as $(B, T, K)$ for $B$ sentences. The `@`
#   operator repeats itself over them. But `.T` would reverse *all* the axes, so write `.mT`, which
#   swaps only the last two.
# - **A mask.** Just pass it on to `softmax`. Then look at (2) to see why `backward` needs no mask.
#
# Write the lines out again, and do not call your earlier functions: each exercise is checked on its
# own. The stages are the forward pass, `dv`, `dq` and `dk`, so you can start with
# `return None, None, dv`.


# %% tags=["exercise"]
class MyAttention(mt.Op):
    def forward(self, q, k, v, *, mask=None):
        """q is (..., T, K); k and v are (..., S, K). Return y. Save what backward needs on self."""
        # BEGIN SOLUTION
        self.q, self.k, self.v = q, k, v
        self.scale = q.shape[-1] ** -0.5
        self.w = softmax(q @ k.mT * self.scale, mask)  # (..., T, S)
        return self.w @ v  # (..., T, K)
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., T, K). Return dq, dk and dv."""
        # BEGIN SOLUTION
        w = self.w
        dv = w.mT @ dy  # (1)
        dw = dy @ self.v.mT  # (1)
        ds = w * (dw - (w * dw).sum(axis=-1, keepdims=True))  # (2)
        dq = ds @ self.k * self.scale  # (3)
        dk = ds.mT @ self.q * self.scale  # (3)
        return dq, dk, dv
        # END SOLUTION


# %% tags=["check"]
course.check("attention", MyAttention)

# %% [markdown] tags=["slide"]
# ## 4. Training the projections
#
# With a backward pass, attention can find section 1's numbers for itself. Our sentences are *dog
# left kitchen it*, and the same with a *cat* or a *garden*. We fix each word's vector $x$ so that
# you can read it. Gender is 1 for a masculine noun in German, and −1 for a feminine one.
#
# The job is this: ***it* must report the animal's gender, and *left* the place's**, in the first
# column of their answers. The loss is the squared error. Nobody says where to look.

# %% tags=["slide"]
columns = ["animal", "place", "verb", "pronoun", "gender"]
vectors = {
    "dog": [1, 0, 0, 0, 1],
    "cat": [1, 0, 0, 0, -1],
    "garden": [0, 1, 0, 0, 1],
    "kitchen": [0, 1, 0, 0, -1],
    "left": [0, 0, 1, 0, 0],
    "it": [0, 0, 0, 1, 0],
}
text = [[who, "left", where, "it"] for who in ["dog", "cat"] for where in ["kitchen", "garden"]]
x = np.array([[vectors[word] for word in sentence] for sentence in text], dtype=float)  # (B, T, D)
wanted = x[:, [2, 0], -1]  # the genders of the place and of the animal
plots.heatmap(x[0], text[0], columns, title="x, for the first sentence")

# %%
Attention = course.yours_or_ours("attention")


def train(op, steps=300):
    """Return the loss at each step, and the three projections at the end."""
    rng, losses = np.random.default_rng(SEED), []
    W_q, W_k, W_v = (nn.Parameter(rng.normal(0, 0.15, size=(4, 5))) for _ in range(3))  # (K, D)
    optimizer = optim.SGD([W_q, W_k, W_v], lr=1.0)
    for _ in range(steps):
        q, k, v = x @ W_q.T, x @ W_k.T, x @ W_v.T  # the same x, three times
        y = mt.apply(op, q, k, v)
        loss = ((y[:, 1::2, 0] - wanted) ** 2).mean()  # the answers of "left" and "it"
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, {"W_q": W_q.data, "W_k": W_k.data, "W_v": W_v.data}


# %% [markdown] tags=["predict", "slide"]
# Each $W$ has a column for each column of $x$, and starts out small and random. Where training
# makes a column large, that projection has learned to read that fact about a word.
#
# **Predict, then run.** Which of $W_q$, $W_k$ and $W_v$ will learn to read *animal* and *place*?
# Which will read *verb* and *pronoun*, and which *gender*?

# %% tags=["slide"]
_, before = train(Attention, steps=0)
right, after = train(Attention)
times = {"before": before, "after": after}
panels = {f"{name}, {when}": W for when in times for name, W in times[when].items()}
plots.heatmaps(panels, columns=columns, shared_scale=True)

# %% tags=["claim"]
for name, read in {"W_q": [2, 3], "W_k": [0, 1], "W_v": [4]}.items():
    lengths = np.linalg.norm(after[name], axis=0)
    assert lengths[read].min() > 1.5 * np.delete(lengths, read).max()
    assert lengths[read].min() > 1.5 * np.linalg.norm(before[name], axis=0).max()
assert right[-1] < 0.001 and np.array_equal(after["W_v"][1:], before["W_v"][1:])

# %% [markdown] tags=["answer"]
# $W_q$ reads *verb* and *pronoun*, since those say what a word needs. $W_k$ reads *animal* and
# *place*, since those are what a noun is found by. Only $W_v$ reads *gender*, which is no help in
# finding the noun, but is the thing to fetch. (Only its first row moves, since the loss reads only
# the first column of the answers.)
#
# That is why there are three. **What a word asks for, what it is found by and what it hands over
# are different facts about it**, and each projection picks its own out of the same vector.

# %% [markdown]
# Here is the attention map that those projections make of the first sentence.

# %% tags=["slide"]
maps = {}
for when, W in times.items():
    _, maps[when] = lookup(x[0] @ W["W_q"].T, x[0] @ W["W_k"].T, x[0] @ W["W_v"].T)
plots.heatmaps(maps, text[0], text[0], title="Who looks at whom", shared_scale=True)

# %% tags=["claim"]
assert np.abs(maps["before"] - 0.25).max() < 0.05
assert maps["after"][3, 0] > 0.7 and maps["after"][1, 2] > 0.7 and maps["after"][0, 3] < 0.4

# %% [markdown]
# At first every word looks everywhere alike. Now *it* looks at *dog*, and *left* at *kitchen*, as
# they did on paper. But *dog* does not look back at *it*. Queries and keys have projections of
# their own, so looking need not be mutual.

# %% [markdown] tags=["predict", "slide"]
# ### Does attention know the order of the words?
#
# We will run self-attention on *dog bites man* and on *man bites dog*. The projections treat every
# position alike, so we leave them out, and take a word's embedding as its query, key and value.
#
# **Predict, then run.** Does *dog* get a different answer in the two sentences? Does it if we first
# add lesson 4's positions to the embeddings?

# %% tags=["slide"]
rng = np.random.default_rng(SEED)
embedding = {word: rng.normal(size=6) for word in ["dog", "bites", "man"]}
sentences = ["dog bites man", "man bites dog"]


def answer_for_dog(sentence, positions):
    words = sentence.split()
    x = np.array([embedding[word] for word in words]) + positions  # (3, 6)
    return Attention().forward(x, x, x)[words.index("dog")]


plain = np.array([answer_for_dog(s, 0) for s in sentences])
placed = np.array([answer_for_dog(s, F.sinusoidal_positions(3, 6)) for s in sentences])
panels = {"without positions": plain, "with positions": placed}
plots.heatmaps(panels, rows=sentences, shared_scale=True)

# %% tags=["claim"]
assert np.allclose(plain[0], plain[1])
assert np.abs(placed[0] - placed[1]).max() > 0.1

# %% [markdown] tags=["answer"]
# Without positions the two rows are the same: the dog cannot tell whether it bites or is bitten.
# An answer is a sum over the keys, and a sum does not care about order. Attention sees a *bag* of
# words. The positions that you built in lesson 4 are how the order gets into the bag.

# %% [markdown] tags=["predict", "slide"]
# ## 5. Training with a wrong gradient
#
# We train the projections again, but now we break the backward pass in three ways, each an easy
# slip to make. The forward pass stays as it is.
#
# 1. Forget the $1 / \sqrt K$ in (3).
# 2. Give the keys no gradient at all.
# 3. Return $dq$ and $dk$ in the wrong order.
#
# **Predict, then run.** Which of the three could you spot by looking at the loss?


# %% tags=["slide"]
class ForgetsScale(Attention):
    def backward(self, dy):
        dq, dk, dv = super().backward(dy)
        return dq * np.sqrt(dq.shape[-1]), dk * np.sqrt(dk.shape[-1]), dv


class ForgetsKeys(Attention):
    def backward(self, dy):
        dq, dk, dv = super().backward(dy)
        return dq, np.zeros_like(dk), dv


class Swaps(Attention):
    def backward(self, dy):
        dq, dk, dv = super().backward(dy)
        return dk, dq, dv


broken = [ForgetsScale, ForgetsKeys, Swaps]
losses = {"right": right} | {op.__name__: train(op)[0] for op in broken}
plots.lines(losses, "step", "loss", log_y=True)

# %% tags=["claim"]
assert min(losses["Swaps"]) > 0.4
assert losses["ForgetsScale"][-1] < right[-1] < losses["ForgetsKeys"][-1] < right[0] / 5

# %% [markdown] tags=["answer"]
# Only the swap gives itself away, by getting stuck. Without $dk$ the loss still falls, since the
# queries learn to suit the random keys. With no right curve beside it, you would think that all was
# well. And the op that forgets the scale does *better* than the right one: its $dq$ and $dk$ are
# twice too large, which here is just a larger learning rate.
#
# A wrong gradient lowers the loss as long as it points roughly downhill. **A falling loss does not
# show that a backward pass is right.**

# %% [markdown]
# A gradient check does show it, and needs no training. Here is what it makes of the op with the
# best curve.

# %%
q, k, v = np.random.default_rng(SEED).normal(size=(3, 5, 16))
try:
    mt.gradcheck(ForgetsScale, q, k, v, check=mt.CheckOptions(search=False))
except mt.GradientError as error:
    print(error)

# %% tags=["claim"]
for op in broken:
    with np.testing.assert_raises(mt.GradientError):
        mt.gradcheck(op, q, k, v)

# %% [markdown]
# ## 6. On your own
#
# ### Exercise 4 (optional): attention by distance
#
# A dot product favours long keys. Another way to score a match is to ask how *near* the key is:
#
# $$ s_{tj} = -\frac{1}{2} \sum_c (q_{tc} - k_{jc})^2 $$
#
# The weights and the average stay as they were. The forward pass is written for you. Derive the
# backward pass on paper, and then write it. Which of (1), (2) and (3) can you keep?


# %% tags=["exercise"]
class DistanceAttention(mt.Op):
    def forward(self, q, k, v):
        """q is (T, K); k and v are (S, K)."""
        self.gaps = q[:, None, :] - k[None, :, :]  # (T, S, K)
        self.w, self.v = softmax(-0.5 * (self.gaps**2).sum(axis=-1)), v
        return self.w @ v

    def backward(self, dy):
        """Return dq, dk and dv."""
        # BEGIN SOLUTION
        w = self.w
        dv = w.T @ dy
        dw = dy @ self.v.T
        ds = w * (dw - (w * dw).sum(axis=-1, keepdims=True))
        dgaps = -ds[:, :, None] * self.gaps  # (T, S, K)
        return dgaps.sum(axis=1), -dgaps.sum(axis=0), dv
        # END SOLUTION


# %% tags=["check"]
course.check("distance_attention", DistanceAttention)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Attention is a smooth lookup: score the keys, take the softmax, average the values.
# - Queries, keys and values are three learned projections of the words' vectors. In
#   cross-attention, the keys and values come from the other sentence.
# - Dividing by $\sqrt K$ keeps the softmax soft, so that gradients get through it.
# - The backward pass is the same three steps, last first.
# - Attention ignores order. Positions supply it.
# - Trust a gradient check, not a loss curve.
#
# **In the paper:** section 3.2.1 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). It writes $Q$, $K$ and $V$ for our
# $q$, $k$ and $v$, and $d_k$ for our $K$. The projections are in its section 3.2.2.
#
# **In the library:** `minitransformer/ops/attention.py` is today's op, and
# `docs/derivations/attention.md` derives it with lesson 6's mask.
#
# **Next:** a word can ask only one question so far, and it can see every other word, even those
# that it is meant to predict. Lesson 6 fixes both.
