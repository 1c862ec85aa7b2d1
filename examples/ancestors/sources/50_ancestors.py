# %% [markdown] tags=["slide"]
# # Lesson 50: The Transformer's ancestors
#
# The Transformer did not invent attention. Its introduction sums up the story so far in two
# sentences, which cite three papers. Each of the three made a choice that the Transformer did not.
# **Must a score be a dot product? Must the weights come from a softmax? And how far can attention
# get with nothing else to help it?**
#
# **You need:** ops (lesson 2), softmax's backward pass (lesson 3), positions (lesson 4), attention
# (lesson 5) and Adam (lesson 9). You need no earlier code.
#
# **You will learn:** how attention began; how it can choose a whole span, by adding up $2^S$ paths
# in $S$ steps; the backward pass of that sum; and what a model that ignores order can never learn.
#
# **Time:** about two hours, with pencil and paper.

# %% tags=["setup"]
import itertools
import re

import numpy as np

import minitransformer as mt
from minitransformer import course, nn, ops, optim, plots
from minitransformer.data import load_corpus
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# We will meet the attention between two sentences, and end by seeing why it needs positions.

# %% tags=["slide"]
plots.model_diagram(lit=["cross_attention", "positions"])

# %% [markdown] tags=["slide"]
# ## 1. Additive attention
#
# In 2014 a neural translator read a sentence into **one vector**, and wrote the translation from
# that. Bahdanau, Cho and Bengio saw a bottleneck there. They kept a vector for every source word,
# and let the decoder look them up before each word that it wrote.
#
# Their three steps are still ours: **score** the keys, turn the scores into **weights**, and
# **average** the values. Only the score differs. It is a small network, with a learned vector $u$:
#
# $$ s_{tj} = \sum_c u_c \, \tanh(q_{tc} + k_{jc}) \qquad (1) $$
#
# Here $t$ counts queries, $j$ counts keys, and $c$ counts columns.

# %% [markdown]
# ### On paper
#
# Read the columns as *alive* and *a place*, and take $u = (1, 1)$. The keys are $(2, 0)$ for *dog*,
# $(0, 0)$ for *left* and $(0, 2)$ for *kitchen*. The query of *it* is $(-1, 3)$.
#
# 1. *Dog* scores $\tanh 1 + \tanh 3 = 0.76 + 1.00$.
# 2. *Left* scores $\tanh(-1) + \tanh 3 = -0.76 + 1.00$.
# 3. *Kitchen* scores $\tanh(-1) + \tanh 5 = -0.76 + 1.00$.
#
# The weights are $0.70, 0.15, 0.15$. The query's 3 has pushed the second column to where tanh is
# flat, and so says "I do not care whether it is a place". The verb *left* asks $(3, -1)$.

# %% [markdown] tags=["predict", "slide"]
# ### Why the tanh?
#
# The pronoun *it* looks for something alive, and the verb *left* for a place. We score the keys
# for both with (1), and again with the tanh left out.
#
# **Predict, then run.** Without the tanh, do the two queries still look at different words?

# %% tags=["slide"]
q, k, u = np.array([[-1.0, 3], [3, -1]]), np.array([[2.0, 0], [0, 0], [0, 2]]), np.ones(2)
maps = {
    "with tanh": F.softmax(mt.apply(ops.AdditiveScores, q, k, u)).data,
    "without": F.softmax(mt.Tensor((q[:, None] + k) @ u)).data,
}
plots.heatmaps(maps, ["it", "left"], ["dog", "left", "kitchen"], shared_scale=True)

# %% tags=["claim"]
assert np.allclose(maps["with tanh"], [[0.7, 0.15, 0.15], [0.15, 0.15, 0.7]], atol=0.005)
assert np.allclose(maps["without"], F.softmax(mt.Tensor(k @ u)).data)

# %% [markdown] tags=["answer"]
# No, and no two queries ever could. The score falls apart into $u \cdot q_t + u \cdot k_j$. The
# first term is the same for every key, so softmax ignores it. A score must let the query and the
# key **act on each other**. The Transformer multiplies them, which one matrix product does for all
# pairs. Lesson 13 sets the two scores against each other.

# %% [markdown] tags=["slide"]
# ## 2. Structured attention
#
# Softmax's weights are the chances of a choice: *pick one token*. But a name or a phrase is a
# **span**, several tokens in a row. Kim, Denton, Hoang and Rush (2017) changed the choice.
#
# Give each of the $S$ tokens a **state** $z_j$, which is 1 for *on* or 0 for *off*. A row of
# states, such as $0110$, is a **path**. It earns the score $s_j$ of each token that is on. And
# wherever state $a$ is followed by state $b$, it earns a learned **transition score** $A_{ab}$:
#
# $$ \mathrm{score}(z) = \sum_j z_j \, s_j + \sum_j A_{z_j z_{j+1}} \qquad (2) $$
#
# A softmax over all the *paths* gives each a chance $p(z)$. A token's weight is the chance that it
# is on:
#
# $$ w_j = \sum_z p(z) \, z_j \qquad (3) $$

# %% [markdown]
# This $p$ is called a **linear-chain conditional random field**, or CRF, and the weights are its
# **marginals**. We will call it *the chain*. Its weights need not add up to 1. We follow one query,
# so $s$ is one row of scores.
#
# ### On paper
#
# Softmax takes exponentials, which turn the sums of (2) into products. Call $e^{\mathrm{score}}$ a
# path's **mass**. Take three tokens with $e^s = (3, 1, 2)$. Staying in a state multiplies the mass
# by 3, and switching by 1. So the path $110$ has the tokens' $3 \cdot 1$, one stay and one switch:
# $3 \cdot 1 \cdot 3 \cdot 1 = 9$.
#
# | path | 000 | 001 | 010 | 011 | 100 | 101 | 110 | 111 |
# |---|---|---|---|---|---|---|---|---|
# | mass | 9 | 6 | 1 | 6 | 9 | 6 | 9 | 54 |
#
# The masses add up to 100. The middle token is on in $010$, $011$, $110$ and $111$, so
# $w_2 = (1 + 6 + 9 + 54) / 100 = 0.70$. Its own score is 0, which says nothing either way. **Its
# neighbours have pulled it up** from a half.
#
# **Your turn.** Find $w_1$ and $w_3$. Then run the cell, which does as you did, for a batch.


# %%
def by_every_path(s, A):
    """The weights (B, S), for tensors s (B, S) and A (2, 2)."""
    z = np.array(list(itertools.product([0, 1], repeat=s.shape[-1])))  # (N, S): a row for each path
    scores = s @ z.T + A[z[:, :-1], z[:, 1:]].sum(axis=-1)  # (2) (B, N)
    return F.softmax(scores) @ z  # (3)


paper_s, paper_A = np.log([[3.0, 1, 2]]), np.log([[3.0, 1], [1, 3]])
print(by_every_path(mt.Tensor(paper_s), mt.Tensor(paper_A)).data)

# %% tags=["claim"]
assert np.allclose(by_every_path(mt.Tensor(paper_s), mt.Tensor(paper_A)).data, [0.78, 0.7, 0.72])

# %% [markdown] tags=["predict", "slide"]
# ### What the transitions do
#
# Here are 12 scores. A run of high ones has a dip in it, and one high score stands alone:
#
# −2, 2, 2, **−1**, 2, 2, −2, −2, −2, **2**, −2, −2
#
# A switch of state earns 0. We raise what a stay earns from 0 to 2.
#
# **Predict, then run.** At 2, which has the larger weight: the dip, or the lone high score?

# %% tags=["slide"]
row = [-2, 2, 2, -1, 2, 2, -2, -2, -2, 2, -2, -2]
s = mt.Tensor(np.array([row], dtype=float))
sticky = np.vstack([by_every_path(s, mt.Tensor(stay * np.eye(2))).data for stay in range(3)])
plots.heatmap(sticky, [f"a stay earns {stay}" for stay in range(3)], row, "Weights, by score")

# %% tags=["claim"]
assert np.allclose(sticky[0], F.sigmoid(s).data) and sticky[2, 3] > 0.75 > 0.25 > sticky[2, 9]

# %% [markdown] tags=["answer"]
# The dip. To leave it out, a path must switch twice, and so must a path that takes in the lone
# token. So gaps are filled, strays are dropped, and a span is left.
#
# In the top row $A$ is all zeros, and each token decides alone. Its weight is then
# $e^s / (1 + e^s)$, the **sigmoid** of its score.

# %% [markdown] tags=["slide"]
# ### All the paths, without listing them
#
# A sentence of 40 tokens has $2^{40}$ paths, a million million. But what a path can still earn
# depends only on the state that it is in now. So we can pool all the *beginnings* that reach token
# $j$ in state $b$. Let $\alpha_j(b)$ be the logarithm of their total **mass**, the sum of their
# $e^{\mathrm{score}}$. Each came from one of two states $a$:
#
# $$ \alpha_j(b) = b \, s_j + \log \sum_a e^{\alpha_{j-1}(a) + A_{ab}} \qquad (4) $$
#
# The first token has nothing before it, so $\alpha_1(b) = b \, s_1$.
#
# We keep logarithms because a mass is a product of $S$ factors, and would soon overflow.

# %% [markdown]
# ### On paper
#
# With small numbers we can work with the masses themselves. Each pair is (off, on).
#
# 1. Token 1 has $(1, 3)$.
# 2. Token 2 is off by a stay or by a switch: $1 \cdot 3 + 3 \cdot 1 = 6$. It is on with
#    $1 \cdot 1 + 3 \cdot 3 = 10$, times its own $e^s$, which is 1. So it has $(6, 10)$.
# 3. **Your turn.** Show that token 3 has $(28, 72)$. That adds up to the table's 100.
#
# In code, $\log \sum e^x$ is one step, called **logsumexp**, which never forms a large $e^x$.

# %%
STATES = np.array([0.0, 1.0])  # off and on. So s[..., None] * STATES is b * s, for both b


def logsumexp(x, axis):
    return np.logaddexp.reduce(x, axis=axis)


def softmax(x, axis):
    """`axis` may be a tuple, for one softmax over several axes."""
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


# %% [markdown]
# ### Exercise 1 (core): the sweep
#
# Write (4), with one loop over the tokens. `A[a, b]` is for going *from* `a` *to* `b`, and need not
# equal `A[b, a]`. The check compares you with every path, and then tries a long input.


# %% tags=["exercise"]
def sweep(s, A):
    """s is (B, S), and A is (2, 2). Return alpha (B, S, 2)."""
    # BEGIN SOLUTION
    alpha = s[..., None] * STATES
    for j in range(1, s.shape[1]):
        alpha[:, j] += logsumexp(alpha[:, j - 1, :, None] + A, axis=1)  # (B, a, b), over a
    return alpha
    # END SOLUTION


# %% tags=["check"]
course.check("chain_sweep", sweep)

# %%
paper_alpha = course.yours_or_ours("chain_sweep")(paper_s, paper_A)
np.exp(paper_alpha)

# %% tags=["claim"]
assert np.allclose(np.exp(paper_alpha), [[1, 3], [6, 10], [28, 72]])

# %% [markdown] tags=["slide"]
# ### From both ends
#
# The same sweep from the right pools the *endings* that leave token $j$ in state $a$:
#
# $$ \beta_j(a) = a \, s_j + \log \sum_b e^{A_{ab} + \beta_{j+1}(b)} \qquad (5) $$
#
# Any beginning fits any ending in the same state, so their masses multiply. Both have counted token
# $j$, so we take it off once. With a softmax over the two states $a$,
#
# $$ p(z_j = a) = \mathrm{softmax} \left( \alpha_j(a) + \beta_j(a) - a \, s_j \right) \qquad (6) $$
#
# and $w_j$ is the entry for $a = 1$. This is the **forward-backward algorithm**. Despite its name,
# all of it is our *forward* pass.

# %% [markdown]
# On paper, the endings have masses $(1, 2)$ at token 3, and $(5, 7)$ at token 2. So token 2 has
# $(6 \cdot 5, \; 10 \cdot 7) = (30, 70)$, and $w_2 = 0.70$ again. (It is usual to leave token $j$
# out of $\beta_j$. We keep it in, so that the two sweeps are mirror images.)

# %% [markdown] tags=["slide"]
# ## 3. The backward pass
#
# We are given $dw$, and we owe $ds$ and $dA$. Pretend at first that we did list the paths. By (3),
# $p(z)$ was used in the weight of each token that is on, so $dp(z) = \sum_j dw_j \, z_j$. Call that
# the path's cost.
#
# Softmax's backward pass takes the average cost off, and multiplies by the chance. The average of
# $z_j$ is $w_j$. So the gradient of a path's score is $p(z) \, C(z)$, where
#
# $$ C(z) = \sum_j c_j(z_j) \qquad c_j(a) = dw_j \, (a - w_j) \qquad (7) $$
#
# $C$ is the path's **extra cost**: how much dearer it is than the average. Where was $s_j$ used? In
# the score of every path on which token $j$ is on. So
#
# $$ ds_j = \sum_z z_j \, p(z) \, C(z) \qquad (8) $$

# %% [markdown]
# ### On paper
#
# Take $dw = (1, 0, 0)$: the loss would fall if token 1 had less weight. Since $w_1 = 0.78$, a path
# has $C = 0.22$ if token 1 is on, and $C = -0.78$ if it is off. Token 2 is on in $010$ and $011$,
# with mass 7, and in $110$ and $111$, with mass 63. By (8),
#
# $$ ds_2 = 0.07 \cdot (-0.78) + 0.63 \cdot 0.22 = 0.084 $$
#
# It is positive, so to lower a token's weight we lower its neighbour's score too. Under a softmax
# over tokens we would *raise* it. There tokens compete, and here neighbours pull together.

# %% [markdown] tags=["slide"]
# ### The costs, without listing the paths
#
# Equation (8) is $w_j$ times the *average* extra cost of the paths on which token $j$ is on. A cost
# is a sum along the path, so we can sweep again. Let $f_j(b)$ be the average extra cost of tokens 1
# to $j$, among the paths that are in state $b$ at token $j$.
#
# Which state $a$ did those paths come from? The two terms of the sum in (4) are the masses of the
# two answers. So their softmax, over $a$, gives the shares:
#
# $$ r_j(a, b) = \mathrm{softmax} \left( \alpha_{j-1}(a) + A_{ab} \right) $$
#
# $$ f_j(b) = c_j(b) + \sum_a r_j(a, b) \, f_{j-1}(a) \qquad (9) $$
#
# We start from $f_1 = c_1$. Each step only averages and adds, so nothing can overflow.

# %% [markdown]
# ### On paper
#
# We have $f_1 = (-0.78, 0.22)$, and the other tokens cost nothing. Of the mass 10 that reached
# token 2 *on*, 1 came from *off* and 9 from *on*. So
# $f_2(1) = 0.1 \cdot (-0.78) + 0.9 \cdot 0.22 = 0.12$. Times $w_2 = 0.70$, that is $0.084$ again.
#
# **Your turn.** Show that $f_2(0) = -0.28$.
#
# ### Exercise 2 (core): carrying the costs
#
# Write (9). It has the same loop as exercise 1. The first stage has only two tokens.


# %% tags=["exercise"]
def carry(c, alpha, A):
    """c and alpha are (B, S, 2), and A is (2, 2). Return f (B, S, 2)."""
    # BEGIN SOLUTION
    f = c.copy()
    for j in range(1, c.shape[1]):
        r = softmax(alpha[:, j - 1, :, None] + A, axis=1)  # (B, a, b), over a
        f[:, j] += (r * f[:, j - 1, :, None]).sum(axis=1)
    return f
    # END SOLUTION


# %% tags=["check"]
course.check("chain_carry", carry)

# %% tags=["claim"]
paper_c = np.array([[[-0.78, 0.22], [0, 0], [0, 0]]])
paper_f = course.yours_or_ours("chain_carry")(paper_c, paper_alpha, paper_A)
assert np.allclose(paper_f[0, 1], [-0.28, 0.12])

# %% [markdown] tags=["slide"]
# ### The gradient of the scores
#
# The mirror image of $f$ is $g_j(a)$, the average extra cost of tokens $j$ to $S$. It starts from
# $g_S = c_S$, and this time the softmax is over $b$:
#
# $$
# g_j(a) = c_j(a) + \sum_b \mathrm{softmax} \left( A_{ab} + \beta_{j+1}(b) \right) \, g_{j+1}(b)
# \qquad (10)
# $$
#
# Once we know the state at token $j$, the beginning tells us nothing about the ending. So the two
# averages just add. Both have counted token $j$, and (8) becomes
#
# $$ ds_j = w_j \left( f_j(1) + g_j(1) - c_j(1) \right) \qquad (11) $$

# %% [markdown] tags=["slide"]
# ### The gradient of the transitions
#
# Where was $A_{ab}$ used? At every $j$, by the paths that go from state $a$ there to state $b$ at
# the next token. Such a path is a beginning, one transition and an ending, and nothing is counted
# twice. With one softmax over all **four** pairs $(a, b)$, their chance is
#
# $$ m_j(a, b) = \mathrm{softmax} \left( \alpha_j(a) + A_{ab} + \beta_{j+1}(b) \right) $$
#
# As before, the gradient is their chance times their average extra cost:
#
# $$ dA_{ab} = \sum_j m_j(a, b) \left( f_j(a) + g_{j+1}(b) \right) \qquad (12) $$
#
# The four entries of $dA$ add up to 0, since raising all of $A$ favours no path.

# %% [markdown]
# ### Exercise 3 (core): the whole op
#
# `forward` is (4) to (6). `backward` is $c$ from (7), and then (9) to (12). The whole batch shares
# one $A$, so `dA` adds up over the batch too. Write your two loops out again, each with its mirror
# image, since every exercise is checked on its own. You can start with `return ds, None`.


# %% tags=["exercise"]
class ChainWeights(mt.Op):
    def forward(self, s, A):
        """s is (B, S), and A is (2, 2). Return w (B, S). Save alpha, beta, A and w on self."""
        # BEGIN SOLUTION
        own = s[..., None] * STATES  # (B, S, 2)
        alpha, beta = own.copy(), own.copy()
        for j in range(1, s.shape[1]):
            alpha[:, j] += logsumexp(alpha[:, j - 1, :, None] + A, axis=1)  # (4)
        for j in reversed(range(s.shape[1] - 1)):
            beta[:, j] += logsumexp(A + beta[:, j + 1, None, :], axis=2)  # (5)
        self.alpha, self.beta, self.A = alpha, beta, A
        self.w = softmax(alpha + beta - own, axis=2)[..., 1]  # (6)
        return self.w
        # END SOLUTION

    def backward(self, dw):
        """dw is (B, S). Return ds and dA."""
        # BEGIN SOLUTION
        alpha, beta, A, w = self.alpha, self.beta, self.A, self.w
        c = dw[..., None] * (STATES - w[..., None])  # (7) (B, S, 2)
        f, g = c.copy(), c.copy()
        for j in range(1, w.shape[1]):
            r = softmax(alpha[:, j - 1, :, None] + A, axis=1)
            f[:, j] += (r * f[:, j - 1, :, None]).sum(axis=1)  # (9)
        for j in reversed(range(w.shape[1] - 1)):
            r = softmax(A + beta[:, j + 1, None, :], axis=2)
            g[:, j] += (r * g[:, j + 1, None, :]).sum(axis=2)  # (10)
        ds = w * (f + g - c)[..., 1]  # (11)
        pairs = alpha[:, :-1, :, None] + A + beta[:, 1:, None, :]  # (B, S - 1, a, b)
        m = softmax(pairs, axis=(2, 3))
        dA = (m * (f[:, :-1, :, None] + g[:, 1:, None, :])).sum(axis=(0, 1))  # (12)
        return ds, dA
        # END SOLUTION


# %% tags=["check"]
course.check("chain_weights", ChainWeights)

# %% [markdown]
# `by_every_path` is written with tensors, so the engine can find its gradients. That gives us a
# witness which shares none of our derivation. We ask it about 12 tokens, with ordinary scores and
# with some huge ones. Then we go where it cannot follow.

# %%
Chain = course.yours_or_ours("chain_weights")


def by_chain(s, A):
    return mt.apply(Chain, s, A)


def results(method, length, size):
    """w, ds and dA, for random scores. Every third one has about this size."""
    rng = np.random.default_rng(SEED)
    s = mt.Tensor(rng.normal(0, np.resize([size, 1, 1], (3, length))), requires_grad=True)
    A = mt.Tensor(rng.normal(size=(2, 2)), requires_grad=True)
    w = method(s, A)
    return w.data, *mt.grad(w, [s, A], rng.normal(size=w.shape))


print("Largest difference from all 4,096 paths:")
for size in [1, 1000]:
    both = zip(results(by_chain, 12, size), results(by_every_path, 12, size), strict=True)
    w, ds, dA = (np.abs(ours - theirs).max() for ours, theirs in both)
    print(f"  scores of size {size:4}:  w {w:.0e}   ds {ds:.0e}   dA {dA:.0e}")
finite = all(np.isfinite(x).all() for x in results(by_chain, 2000, 1000))
print("2,000 tokens, with scores of size 1000. All finite:", finite)

# %% tags=["claim"]
assert finite
for size in [1, 1000]:
    for pair in zip(results(by_chain, 12, size), results(by_every_path, 12, size), strict=True):
        assert np.allclose(*pair, rtol=0, atol=1e-9)
op = Chain()
op.forward(paper_s, paper_A)
ds, dA = op.backward(np.array([[1.0, 0, 0]]))
assert np.isclose(ds[0, 1], 0.084) and np.isclose(dA.sum(), 0)

# %% [markdown] tags=["slide"]
# ## 4. Finding a span
#
# Each of 20 tokens has a **clue**, which is one number, and a **value**, which is a random vector.
# A span of 4 to 8 tokens is hidden among them. Clues are about 1.5 inside it and 0 outside, but
# with noise of size 1, so any one clue may mislead.
#
# The job is to report **the mean of the span's values**. The loss is the squared error, and nobody
# says where the span was.
#
# A small network turns each clue into a score. Three models differ only in how they make weights of
# the scores: by a **softmax**, by a **sigmoid** for each token, or by section 2's paths. That last
# model is the **chain**, and its $A$ starts at zero. All three divide their weights by their sum,
# and average the values.


# %%
def hidden_spans(rng, B, scattered=False):
    """clues (B, S), values (B, S, 8), and the ideal weights (B, S)."""
    length = rng.integers(4, 9, size=(B, 1))
    place = np.arange(20) - rng.integers(0, 21 - length)  # counted from the span's start
    inside = (place >= 0) & (place < length)
    if scattered:
        inside = rng.permuted(inside, axis=1)
    return 1.5 * inside + rng.normal(size=(B, 20)), rng.normal(size=(B, 20, 8)), inside / length


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, outputs))


class Finder(nn.Module):
    def __init__(self, kind, reach):
        """A token's score is made from its own clue, and `reach` more on each side."""
        self.kind, self.reach = kind, reach
        self.score, self.A = network(2 * reach + 1, 1), nn.Parameter(np.zeros((2, 2)))

    def forward(self, clues):
        padded = np.pad(clues, [(0, 0), (self.reach, self.reach)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * self.reach + 1, axis=1)
        s = self.score(mt.Tensor(windows.astype(np.float32)))[..., 0]  # (B, S)
        rules = {"softmax": F.softmax, "sigmoid": F.sigmoid, "chain": lambda s: by_chain(s, self.A)}
        w = rules[self.kind](s)
        return w / w.sum(axis=-1, keepdims=True)

    def loss(self, clues, values, ideal):
        answer = (self(clues)[..., None] * values).sum(axis=1)
        return ((answer - (ideal[..., None] * values).sum(axis=1)) ** 2).mean()


def fit(model, loss, steps, lr):
    """`loss(rng)` draws a batch. The learning rate falls to 0."""
    rng, optimizer = np.random.default_rng(SEED), optim.Adam(model.parameters())
    for step in range(steps):
        optimizer.lr = lr * (1 - step / steps)
        optimizer.zero_grad()
        loss(rng).backward()
        optimizer.step()
    return model


def finder(kind, scattered=False, reach=0):
    with mt.seeded(SEED):
        model = Finder(kind, reach)
    return fit(model, lambda rng: model.loss(*hidden_spans(rng, 32, scattered)), 300, lr=0.03)


def error(model, scattered=False):
    """On 2,000 new examples."""
    return model.loss(*hidden_spans(np.random.default_rng([SEED, 1]), 2000, scattered)).item()


# %% [markdown] tags=["predict", "slide"]
# Softmax was made to pick one token. Sigmoids can pick many, and so can the chain.
#
# **Predict, then run.** Will the sigmoids' error be nearer to the softmax's, or to the chain's?

# %% tags=["long", "slide"]
kinds = ["softmax", "sigmoid", "chain"]
finders = {kind: finder(kind) for kind in kinds}
errors = {kind: error(model) for kind, model in finders.items()}
print("Errors:", ", ".join(f"{kind} {value:.3f}" for kind, value in errors.items()))
print("The chain's A:", *finders["chain"].A.data)

clues, _, ideal = hidden_spans(np.random.default_rng([SEED, 2]), 10)
weights = {"the hidden span": ideal} | {kind: model(clues).data for kind, model in finders.items()}
plots.heatmaps(weights, title="Weights, with a row for each new example", shared_scale=True)

# %% tags=["long", "claim"]
assert abs(errors["sigmoid"] / errors["softmax"] - 1) < 0.05
assert 0.4 < errors["chain"] / errors["softmax"] < 0.65
A = finders["chain"].A.data
assert A[0, 0] + A[1, 1] > A[0, 1] + A[1, 0] + 2
rough = {kind: np.abs(np.diff(weights[kind])).sum() for kind in kinds}
assert 2 * rough["chain"] < min(rough["softmax"], rough["sigmoid"])

# %% [markdown] tags=["answer"]
# To the softmax's. Softmax has no trouble in sharing its weight among many tokens. What both lack
# is the neighbours: they judge each clue alone, so their weights are speckled with its noise.
#
# The chain has about half their error, with only four more parameters. Its $A$ has learned that
# stays, on the diagonal, should earn more than switches. It learned that through (12).

# %% [markdown] tags=["predict", "slide"]
# ### Was that fair?
#
# We train all three again, with one change at a time.
#
# 1. **Scattered:** the wanted tokens lie anywhere, and not in a row.
# 2. **Wider view:** there is a span, but each score is made from five clues: the token's own, and
#    two on each side.
#
# **Predict, then run.** In which of the two does the chain keep most of its lead?

# %% tags=["long", "slide"]
trials = {
    kind: [errors[kind], error(finder(kind, scattered=True), True), error(finder(kind, reach=2))]
    for kind in kinds
}
plots.bars(trials, ylabel="squared error", categories=["as before", "scattered", "wider view"])

# %% tags=["long", "claim"]
before, scattered, wider = np.minimum(trials["softmax"], trials["sigmoid"]) - trials["chain"]
assert abs(scattered) < before / 10 and abs(wider) < before / 4
assert trials["softmax"][2] - trials["chain"][2] < before / 4

# %% [markdown] tags=["answer"]
# In neither. The chain's lead was one piece of knowledge, that neighbours go together. Where that
# is false, it is no help. And where the scores have heard from the neighbours already, a plain
# softmax does nearly as well.
#
# The Transformer goes the second way. It keeps the softmax, and lets earlier layers put the context
# into the keys. That needs no sweep, in which each token must wait for the one before.

# %% [markdown] tags=["slide"]
# ## 5. Decomposable attention
#
# In those years, attention was nearly always added to a recurrent network, which did the reading.
# Parikh, Täckström, Das and Uszkoreit left that network out. Their model says whether one sentence
# follows from another. It takes their word vectors, the rows of $a$ and $b$, through three steps.
#
# **Attend.** One small network makes a key of each word, and each sentence looks at the other:
#
# $$
# s_{ij} = \mathrm{key}(a_i) \cdot \mathrm{key}(b_j) \qquad
# w^a = \mathrm{softmax}(s) \qquad w^b = \mathrm{softmax}(s^\top) \qquad (13)
# $$
#
# **Compare.** A second network reads each word side by side with what that word found.
#
# **Aggregate.** The results are added up. A third network decides from $v^a$ and $v^b$.
#
# $$
# v^a = \sum_i \mathrm{compare}(a_i, (w^a b)_i) \qquad
# v^b = \sum_j \mathrm{compare}(b_j, (w^b a)_j) \qquad (14)
# $$

# %% [markdown]
# So one hard question about two sentences *decomposes* into an easy question for each word. Ours
# will be: **does this German translate this English?**
#
# ### On paper
#
# Take *dog sleeps* and *Katze schläft*. Say that a word and its translation score $\log 9$, and
# all other pairs 0. Then *sleeps* has weights $(0.1, 0.9)$, and finds mostly *schläft*. But *dog*
# has $(0.5, 0.5)$, and finds a blur that is nothing like a dog. Comparing turns that into a
# complaint, and aggregating counts the complaints.
#
# **Your turn.** Why look both ways? Try *dog sleeps* and *Hund schläft heute*, where *heute* means
# *today*. Which word complains?
#
# ### Exercise 4 (core): attend, compare and aggregate
#
# Write (13) and (14) with tensors, so that the engine does the backward pass. Use `F.softmax`,
# `x.swapaxes(1, 2)`, and `F.concatenate([x, y], axis=-1)` for "side by side". There is no
# $\sqrt K$. The stages are `w_a`, `w_b` and `v`, so return `None` for those you have not reached.


# %% tags=["exercise"]
def attend_compare_aggregate(a, b, key, compare):
    """a is (B, S, D), and b is (B, T, D). key takes rows of width D, and compare of width 2 * D.

    Return w_a (B, S, T), w_b (B, T, S), and v, which is v_a and v_b side by side.
    """
    # BEGIN SOLUTION
    s = key(a) @ key(b).swapaxes(1, 2)  # (B, S, T)
    w_a, w_b = F.softmax(s), F.softmax(s.swapaxes(1, 2))
    v_a = compare(F.concatenate([a, w_a @ b], axis=-1)).sum(axis=1)
    v_b = compare(F.concatenate([b, w_b @ a], axis=-1)).sum(axis=1)
    return w_a, w_b, F.concatenate([v_a, v_b], axis=-1)
    # END SOLUTION


# %% tags=["check"]
course.check("attend_compare_aggregate", attend_compare_aggregate)

# %% [markdown] tags=["slide"]
# ### True pairs and forgeries
#
# The model must say whether a German sentence translates an English one. From the phrasebook we
# take the short pairs that name two different people or animals. Two unrelated sentences would be
# too easy to tell apart, so we forge the English in two small ways. We **replace** one of the two
# nouns, or we **swap** them. A forgery is still good English, and only the German can give it away.
#
# Half of each batch is true, a quarter replaced and a quarter swapped. We keep 300 pairs out of
# training, and score on those.

# %% tags=["slide"]
NOUNS, LENGTH = ["man", "woman", "child", "girl", "teacher", "dog", "cat"], 8
rng, examples = np.random.default_rng(SEED), []
for pair in load_corpus("phrasebook").train:
    english, german = (re.findall(r"\w+", sentence.lower()) for sentence in pair)
    nouns = [word for word in english if word in NOUNS]
    if len(nouns) == len(set(nouns)) == 2 and max(len(english), len(german)) <= LENGTH:
        old, other = rng.permutation(nouns).tolist()
        new = rng.choice([noun for noun in NOUNS if noun not in nouns]).item()
        changes = [{}, {old: new}, {old: other, other: old}]
        examples.append([german, *([change.get(w, w) for w in english] for change in changes)])

versions = ["true", "replaced", "swapped"]
for name, words in zip(["German", *versions], examples[1], strict=True):
    print(f"{name:9}", *words)

# %% [markdown]
# We fill each sentence up to 8 words with an empty word, and do not mask it, so that a word with no
# partner has somewhere to look. Our key network is a single linear layer. Leave `positions` aside
# for now.

# %%
three_steps = course.yours_or_ours("attend_compare_aggregate")

vocabulary = ["", *sorted({word for example in examples for words in example for word in words})]
number = {word: i for i, word in enumerate(vocabulary)}
ids = np.array([[[number[w] for w in (s + [""] * LENGTH)[:LENGTH]] for s in e] for e in examples])
unseen, seen = ids[:300], ids[300:]  # (N, 4, LENGTH): the German, and three versions in English


class Judge(nn.Module):
    def __init__(self, positions):
        self.embedding = nn.Embedding(len(vocabulary), 32)
        self.key, self.compare, self.decide = nn.Linear(32, 32), network(64, 32), network(64, 2)
        self.positions = F.sinusoidal_positions(LENGTH, 32) / np.sqrt(32) if positions else 0

    def forward(self, english, german):
        """Logits (B, 2) for no and yes, and the English words' weights (B, S, T)."""
        a, b = self.embedding(english) + self.positions, self.embedding(german) + self.positions
        w_a, _, v = three_steps(a, b, self.key, self.compare)
        return self.decide(v / LENGTH), w_a

    def loss(self, rng):
        rows, version = rng.integers(len(seen), size=64), np.tile([1, 1, 2, 3], 16)
        logits, _ = self(seen[rows, version], seen[rows, 0])
        return F.cross_entropy(logits, (version == 1).astype(int))


def judge(positions):
    with mt.seeded(SEED):
        model = Judge(positions)
    return fit(model, model.loss, 1500, lr=0.003)


def beliefs(model):
    """The chance that it gives to "yes", for each version of each unseen pair: (3, N)."""
    return np.array([F.softmax(model(unseen[:, i], unseen[:, 0])[0]).data[:, 1] for i in (1, 2, 3)])


# %% [markdown] tags=["predict", "slide"]
# The model starts with random word vectors, and has no dictionary. It is only ever told *yes* or
# *no*, and it sees as many swapped forgeries as replaced ones.
#
# **Predict, then run.** Which forgeries will it learn to refuse: the replaced, the swapped, or
# both? And how sure will it be of a true pair?

# %% tags=["long", "slide"]
plain = judge(positions=False)
belief = beliefs(plain)
for name, chances in zip(versions, belief, strict=True):
    print(
        f"{name:9} accepted {np.mean(chances > 0.5):4.0%}   median belief {np.median(chances):.2f}"
    )
print(f"Largest gap between a true pair and its swap: {np.abs(belief[0] - belief[2]).max():.0e}")

# %% tags=["long", "claim"]
assert not {row.tobytes() for row in unseen[:, 0]} & {row.tobytes() for row in seen[:, 0]}
assert np.mean(belief[0] > 0.5) > 0.9 and np.mean(belief[1] > 0.5) < 0.1
assert np.abs(belief[0] - belief[2]).max() < 1e-4 and abs(np.median(belief[0]) - 2 / 3) < 0.05

# %% [markdown] tags=["answer"]
# Only the replaced. A swapped pair gets the **same** belief as the true one, up to rounding, and no
# training could change that.
#
# Reorder the English words. The rows of $s$ are reordered with them. Each English word still finds
# what it found before. Each German word averages the same words with the same weights. So (14) adds
# up the same terms, and a sum does not care about order.
#
# To the model the two are one input, which was true twice for each time that it was swapped. So its
# best belief is $2/3$, and that is about where it settles.

# %% [markdown]
# Here is where the English words of an unseen pair look.

# %% tags=["long", "slide"]
alignments = plain(unseen[:, 1], unseen[:, 0])[1].data  # (N, S, T)
german, english = ([vocabulary[i] or "(empty)" for i in words] for words in unseen[1, :2])
plots.heatmap(alignments[1], english, german, title="Where each English word looks")

# %% tags=["long", "claim"]
partners = ["mann", "frau", "kind", "mädchen", "lehrer", "hund", "katze"]
found = np.take_along_axis(unseen[:, 0], alignments.argmax(axis=-1), axis=1)
shares = [
    np.mean(found[unseen[:, 1] == number[noun]] == number[partner])
    for noun, partner in zip(NOUNS, partners, strict=True)
]
assert np.mean(shares) > 0.4  # guessing gets 1 in 8

# %% [markdown]
# Nobody gave it a dictionary, yet a noun tends to find its German. A replaced noun has none to
# find, and that is what `compare` can notice. The other rows need not make sense: we never forged
# those words, so the model had no reason to learn them. It is a judge of nouns only.

# %% [markdown] tags=["predict", "slide"]
# ### The Transformer's answer
#
# The Transformer has no recurrent network either, so it has the same blind spot. Its cure is to add
# a vector for each **position** to the words, before any attention. We add lesson 4's sinusoids,
# and change nothing else. (The paper multiplies the words by $\sqrt D$. We divide the sinusoids
# by it, which gives the same proportions.)
#
# **Predict, then run.** The last step is still a sum, which does not care about order. Can this
# model refuse the swapped pairs?

# %% tags=["long", "slide"]
placed = beliefs(judge(positions=True))
accepted = {"without positions": belief > 0.5, "with positions": placed > 0.5}
shares = {name: yes.mean(axis=1) for name, yes in accepted.items()}
plots.bars(shares, ylabel="share of unseen pairs accepted", categories=versions)

# %% tags=["long", "claim"]
assert shares["with positions"][0] > 0.9 and shares["with positions"][1:].max() < 0.1

# %% [markdown] tags=["answer"]
# Yes. The sum still ignores the order of its terms, but *dog in second place* and *dog in fifth
# place* are now different terms.

# %% [markdown]
# Our task is kind to this model, since the phrasebook's German keeps the two nouns in their English
# order. Real German may put the object first, and mark it by its article. To follow that, a noun
# must hear from the words around it, which is the job of self-attention. The 2016 paper tried that
# too, with a little knowledge of order, and it improved the results. A year later, Uszkoreit was
# one of the Transformer's authors.

# %% [markdown]
# ## 6. On your own
#
# ### Exercise 5 (optional): exactly one span
#
# The chain may switch on twice. If we know that there is one span, we can choose its two ends
# instead, each by a softmax: $p$ for the start, and $q$ for the end. Token $j$ is on if the span
# has begun and is not yet over:
#
# $$ w_j = \left( \sum_{i \le j} p_i \right) \left( \sum_{l \ge j} q_l \right) $$
#
# The forward pass is written for you. Derive the backward pass on paper, and then write it.


# %% tags=["exercise"]
class OneSpan(mt.Op):
    def forward(self, start, end):
        """start and end are scores (B, S). Return w (B, S)."""
        self.p, self.q = softmax(start, axis=1), softmax(end, axis=1)
        self.begun = self.p.cumsum(axis=1)
        self.not_over = self.q[:, ::-1].cumsum(axis=1)[:, ::-1]
        return self.begun * self.not_over

    def backward(self, dw):
        """dw is (B, S). Return dstart and dend."""
        # BEGIN SOLUTION
        p, q = self.p, self.q
        dp = (dw * self.not_over)[:, ::-1].cumsum(axis=1)[:, ::-1]
        dq = (dw * self.begun).cumsum(axis=1)
        dstart = p * (dp - (p * dp).sum(axis=1, keepdims=True))
        dend = q * (dq - (q * dq).sum(axis=1, keepdims=True))
        return dstart, dend
        # END SOLUTION


# %% tags=["check"]
course.check("one_span", OneSpan)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Score, weigh and average is Bahdanau's recipe. The Transformer uses a cheaper score.
# - A weight is the chance that a token is chosen. Choose a path, and neighbours pull together.
# - Two sweeps add up all $2^S$ paths. Two more give the gradient: chance times extra cost.
# - Check a clever sum against the plain one, and a clever model against a fair rival.
# - Attention can compare sentences with no recurrence, but is blind to order without positions.
#
# **In the paper:** section 1 of [Attention Is All You Need](https://arxiv.org/abs/1706.03762) cites
# [Bahdanau et al.](https://arxiv.org/abs/1409.0473) and
# [Kim et al.](https://arxiv.org/abs/1702.00887) for linking tokens at any distance, and
# [Parikh et al.](https://arxiv.org/abs/1606.01933) as a rare case of attention with no recurrence.
# Kim's backward pass uses logarithms with signs, where ours uses averages.
#
# **In the library:** `minitransformer/models/alternatives/recurrent.py` is a translator in
# Bahdanau's style, and `docs/derivations/additive-attention.md` derives the backward pass of (1).
