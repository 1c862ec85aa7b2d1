# %% [markdown] tags=["slide"]
# # Lesson 13: Why attention?
#
# You have built the Transformer as the paper describes it, and taken each choice on trust. But in
# 2017 every one of them had a rival that worked: recurrence or convolution in place of
# self-attention, a small network in place of the dot product, a learned table in place of the
# sinusoids. **Which of the paper's choices matter, and how would we know?**
#
# **You need:** ops (lesson 2), sinusoids (lesson 4), attention (lesson 5), the encoder (lesson 8)
# and Adam (lesson 9). You need no earlier code.
#
# **You will learn:** what recurrence and convolution cost; why a gradient fades along a
# recurrence; when $\sqrt K$ matters; how three kinds of position cope with longer inputs; and how
# to tell a real difference from luck.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, models, nn, optim, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Today we take the coloured parts out, and put their rivals in.

# %% tags=["slide"]
plots.model_diagram(lit=["positions", "self_attention", "masked_attention"])

# %% [markdown] tags=["slide"]
# ## 1. Three ways to read a sentence
#
# A layer gets $S$ tokens of width $D$, and must let them hear of each other.
#
# - **Recurrence** reads them one by one, and keeps a state. A gated recurrent unit, or **GRU**,
#   multiplies each token by three $D \times D$ matrices, and the state before it by three more.
# - **Convolution** lays a window of $m$ neighbours side by side, with the token in the middle. One
#   linear layer turns these $mD$ numbers into $2D$. Half of those are **gates**: squashed to lie
#   between 0 and 1, they multiply the other half.
# - **Self-attention** lets each token look at all the others.
#
# Both rivals had attention already, from the decoder to the source. Bahdanau, Cho and Bengio added
# it to a GRU in 2014. The paper's step was to use it for *reading* too.

# %% [markdown] tags=["slide"]
# ### On paper
#
# The paper asks three things of a layer. Take a GRU, with $S = 9$ and $D = 4$.
#
# 1. **Work:** how many multiplications? Count only matrix products. A vector times a $4 \times 4$
#    matrix takes 16, and each token needs six of those: $9 \cdot 6 \cdot 16 = 864$.
# 2. **Sequential steps:** with as many processors as you like, how many rounds of that work must
#    wait for one another? Each token needs the state from the token before: 9.
# 3. **Path length:** how many hops take news from the first token to the last? The state is handed
#    on 8 times.
#
# **Your turn.** A convolution with $m = 3$ moves news by one place, so a hop is a whole layer. Find
# its three numbers. Then find self-attention's. Count its four projections, and both of its
# products, $q \, k^\top$ and $w \, v$. A layer that works on all tokens at once takes 1 step.

# %% [markdown]
# ### Exercise 1 (core): the paper's table 1
#
# Now do it for any size. The check takes `work`, `steps` and `path` in turn, so return `None` for
# those that you have not reached.


# %% tags=["exercise"]
def layer_costs(S, D, m):
    """m is odd. Return work, steps and path: three lists, each [GRU, convolution, attention]."""
    # BEGIN SOLUTION
    work = [6 * S * D**2, 2 * m * S * D**2, 4 * S * D**2 + 2 * S**2 * D]
    steps = [S, 1, 1]
    path = [S - 1, int(np.ceil((S - 1) / (m // 2))), 1]
    return work, steps, path
    # END SOLUTION


# %% tags=["check"]
course.check("layer_costs", layer_costs)

# %% tags=["slide"]
costs = course.yours_or_ours("layer_costs")

lengths = 2 ** np.arange(3, 15)
work = np.array([costs(S, 512, 3)[0] for S in lengths.tolist()]) / lengths[:, None]
curves = {"GRU, or window of 3": (lengths, work[:, 0]), "self-attention": (lengths, work[:, 2])}
plots.lines(curves, "length S", "multiplications per token", "D = 512", log_x=True, log_y=True)

# %% tags=["claim"]
assert [column[0] for column in costs(9, 4, 3)] == [864, 9, 8]
assert np.array_equal(work[:, 0], work[:, 1])
assert np.array_equal(np.sign(work[:, 2] - work[:, 0]), np.sign(lengths - 512))
assert work[0, 2] > 2 / 3 * work[0, 0]

# %% [markdown] tags=["slide"]
# The lines cross at $S = D$. A sentence is far shorter than 512 tokens, so there attention does
# less work, though it never saves more than a third. On a whole book it does far more. Its real
# gains are the other two numbers. One step in place of $S$ is what a GPU wants (lesson 12). And now
# for the path.

# %% [markdown] tags=["predict", "slide"]
# ### How far does a gradient reach?
#
# We build three untrained encoders of two layers, one of each kind, and give them 40 tokens. We
# send a random gradient into the output of the **last** token, and see how much of it arrives at
# each token's embedding. The convolution's window is 3.
#
# **Predict, then run.** As the distance grows, one gradient stays level, one fades, and one becomes
# exactly 0. Which is which? How far back does the last of these reach?

# %% tags=["slide"]
sentence = np.arange(3, 43)  # all different, so each token has a row of the table to itself
dy = np.random.default_rng(SEED).normal(size=32)
sizes = {"vocab_size": 43, "width": 32, "encoder_layers": 2, "decoder_layers": 1, "dropout": 0.0}

reach = {}
for architecture in ["transformer", "recurrent", "convolutional"]:
    with mt.seeded(SEED):
        model = models.build_model(mt.Config(architecture=architecture, **sizes))
    memory, _ = model.encode(sentence[None])  # (1, S, D)
    (memory[0, -1] * dy).sum().backward()
    reach[architecture] = np.linalg.norm(model.embedding.weight.grad[sentence[::-1]], axis=-1)
plots.lines(reach, "distance from the last token", "length of the gradient", log_y=True)

# %% tags=["claim"]
assert reach["convolutional"][:3].all() and not reach["convolutional"][3:].any()
assert reach["recurrent"][-1] < reach["recurrent"][1] / 1e4
assert 1 / 3 < np.median(reach["transformer"][-10:]) / np.median(reach["transformer"][1:11]) < 3

# %% [markdown] tags=["answer"]
# The convolution reaches back two tokens, one for each layer. There its line ends, since 0 has no
# place on this axis. The GRU reaches every token, but the farthest gets less than a ten-thousandth
# of what the neighbour gets. To attention, far and near are alike.
#
# Training learns from gradients. At its start, the GRU is hardly told that a distant word mattered.

# %% [markdown] tags=["slide"]
# ## 2. Why it fades
#
# Here is the heart of a GRU. At each token it has a **candidate** $n_t$ for its new state, and a
# gate $z_t$, between 0 and 1, that says how much of the old state to keep. Entry by entry, and
# starting from a state of zeros:
#
# $$ h_t = z_t \, h_{t-1} + (1 - z_t) \, n_t \qquad (1) $$
#
# Where was $h_t$ used? It is an output, and it is in the next state, with slope $z_{t+1}$. So
#
# $$ dh_t = dy_t + z_{t+1} \, dh_{t+1} \qquad (2) $$
#
# The backward pass is a recurrence too, from the last token to the first. It is called
# **backpropagation through time**. Every hop multiplies the gradient by a gate.

# %% [markdown]
# ### On paper
#
# Take three tokens, with $n = (4, 0, 0)$ and every gate at $0.5$. By (1), $h = (2, 1, 0.5)$. Say
# that only the last output matters: $dy = (0, 0, 8)$.
#
# - By (2), from the right, $dh = (2, 4, 8)$.
# - In (1), $n_t$ has slope $1 - z_t$. So $dn = (1, 2, 4)$.
# - $z_t$ stands in (1) twice. **Your turn:** find its slope, and check that $dz = (-8, 8, 8)$.
#
# ### Exercise 2 (core): back through time
#
# A real GRU works out $z_t$ and $n_t$ from the token and the old state. Here they are inputs. This
# time you do need a loop. The stages are `dn` and then `dz`, so you can start with
# `return None, dn`.


# %% tags=["exercise"]
class GatedMemory(mt.Op):
    def forward(self, z, n):
        """z and n are (S, D). Return the state after each token, (S, D)."""
        h = np.zeros((len(z) + 1, z.shape[1]))
        for t in range(len(z)):
            h[t + 1] = z[t] * h[t] + (1 - z[t]) * n[t]  # (1)
        self.z, self.n, self.before = z, n, h[:-1]  # before[t] is the state that token t met
        return h[1:]

    def backward(self, dy):
        """dy is (S, D). Return dz and dn."""
        # BEGIN SOLUTION
        dh = dy.copy()
        for t in reversed(range(len(dy) - 1)):
            dh[t] += self.z[t + 1] * dh[t + 1]  # (2)
        return dh * (self.before - self.n), dh * (1 - self.z)
        # END SOLUTION


# %% tags=["check"]
course.check("gated_memory", GatedMemory)

# %% tags=["slide"]
Memory = course.yours_or_ours("gated_memory")

fading = {}
for gate in [0.5, 0.9, 0.99]:
    n = mt.Tensor(np.ones((40, 1)), requires_grad=True)
    mt.apply(Memory, np.full((40, 1), gate), n)[-1].sum().backward()
    fading[f"z = {gate}"] = n.grad[::-1, 0]
plots.lines(fading, "distance from the last token", "gradient of the candidate", log_y=True)

# %% tags=["claim"]
for gate in [0.5, 0.9, 0.99]:
    assert np.allclose(fading[f"z = {gate}"], (1 - gate) * gate ** np.arange(40), atol=0)
op = Memory()
assert np.allclose(op.forward(np.full((3, 1), 0.5), np.array([[4.0], [0], [0]])).T, [2, 1, 0.5])
assert np.allclose(np.hstack(op.backward(np.array([[0.0], [0], [8]]))).T, [[-8, 8, 8], [1, 2, 4]])

# %% [markdown]
# At distance $d$ the gradient is $(1 - z) \, z^d$, a straight line on this axis. An untrained GRU
# has gates around $0.5$. It can learn to hold one near 1, and that is what gates are for. But look
# at the left edge: a gate that forgets little also lets little in. A recurrence must decide what to
# keep *before* it knows what will be asked. Attention keeps everything, and decides afterwards.

# %% [markdown] tags=["slide"]
# ## 3. Why a dot product?
#
# Bahdanau's attention scores a query against a key with a small network. It has a hidden layer $K$
# wide, and a learned vector $u$. This is **additive** attention:
#
# $$ s_{tj} = \sum_c u_c \, \tanh(q_{tc} + k_{jc}) \qquad (3) $$
#
# A dot product also adds up $K$ terms for each pair. But it does so inside one matrix product, and
# keeps only the $T \cdot S$ sums. Equation (3) takes $T \cdot S \cdot K$ values of tanh, and keeps
# them all for the backward pass. With the paper's $K = 64$, that is 64 times as many numbers.

# %% [markdown]
# Does the dearer score learn better? We need a task that trains in a moment. In **echo**, a
# sentence is 12 random tokens of 10 kinds, and each position must name the token two places before
# it. Guessing gets 10% right. The model is an encoder of one layer and one head, with a linear
# layer on top. Every batch is new, so there is nothing to memorise.


# %%
class Echo(nn.Module):
    def __init__(self, **settings):
        sizes = {"vocab_size": 13, "width": 32, "heads": 1, "feed_forward": 32, "dropout": 0.0}
        config = mt.Config(encoder_layers=1, decoder_layers=1, **sizes, **settings)
        self.transformer, self.classifier = mt.Transformer(config), nn.Linear(32, 13)

    def forward(self, ids):
        """Logits (B, S - 2, V) for ids[:, :-2]. The first two positions have nothing to name."""
        memory, _ = self.transformer.encode(ids)
        return self.classifier(memory[:, 2:])


def new_model(seed=SEED, **settings):
    with mt.seeded(seed):
        return Echo(**settings)


def train(model, steps=250):
    rng = np.random.default_rng(SEED)
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    for _ in range(steps):
        ids = rng.integers(3, 13, size=(16, 12))  # 0 to 2 are padding, start and end
        loss = F.cross_entropy(model(ids).reshape(-1, 13), ids[:, :-2].reshape(-1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model


def accuracy(model, length=12):
    """The share of 200 new sentences that is right, at each position from 2 on."""
    ids = np.random.default_rng([SEED, 1]).integers(3, 13, size=(200, length))
    with mt.no_grad():
        return (model(ids).data.argmax(axis=-1) == ids[:, :-2]).mean(axis=0)


# %% [markdown] tags=["predict", "slide"]
# ### Four ways to score
#
# In *echo*, each position must name the token two places before it. We train on it with $K = 32$:
#
# 1. with the paper's score;
# 2. with the additive score;
# 3. with a dot product that is not divided by $\sqrt K$;
# 4. the same, but the queries' weights *start* $\sqrt K$ times smaller.
#
# **Predict, then run.** Recall what large scores do to a softmax. Which of the four learn the task?

# %% tags=["long", "slide"]
small_start = new_model(attention="dot")
small_start.transformer.encoder[0].self_attention.query.weight.data /= np.sqrt(32)
rivals = {
    "scaled dot": new_model(),
    "additive": new_model(attention="additive"),
    "dot": new_model(attention="dot"),
    "dot, small start": small_start,
}
scoring = {name: accuracy(train(model)).mean() for name, model in rivals.items()}
plots.bars(scoring, ylabel="share right")

# %% tags=["long", "claim"]
assert min(scoring["scaled dot"], scoring["additive"]) > 0.9
assert max(scoring["dot"], scoring["dot, small start"]) < 0.3
first, fourth = new_model(), new_model(attention="dot")
with F.record_attention() as maps:
    accuracy(first), accuracy(fourth)
soft, sharp = (np.median(w.data.max(axis=-1)) for w in maps)
assert soft < 0.5 < sharp
fourth.transformer.encoder[0].self_attention.query.weight.data /= np.sqrt(32)
assert np.allclose(first(sentence[None, :10]).data, fourth(sentence[None, :10]).data, atol=1e-4)

# %% [markdown] tags=["answer"]
# Only the first two. The additive score learns the task, but so does the cheaper one. Without the
# division the dot product stays near guessing. Its scores **start large**, so a typical query
# begins with most of its weight on one key, picked at random. Lesson 5 showed what that does.
#
# The fourth model starts as the very same function as the first, and still fails. Adam's steps do
# not shrink with the weights, so a step of its queries' weights moves the scores $\sqrt K$ times as
# far. So the division matters at the start *and* at every step. We tried one learning rate: this
# shows that the paper's score is more forgiving, not that the other can never work.

# %% [markdown] tags=["slide"]
# ## 4. Why sinusoids?
#
# The plain rival is a **learned** table, with a row for each position. The paper found the two
# about equally good. It chose sinusoids since they *may* work on longer sentences than were seen
# in training. We will test that.
#
# A later rival, **rotary** positions, adds nothing to the embeddings. It takes each pair of columns
# of a query or key as a point in the plane, and turns it as lesson 4 turned the hands of its clock.
# At position $t$, pair $i$ turns through $\theta = t \, \omega_i$:
#
# $$
# y_{2i} = x_{2i} \cos\theta - x_{2i+1} \sin\theta \qquad
# y_{2i+1} = x_{2i} \sin\theta + x_{2i+1} \cos\theta \qquad (4)
# $$

# %% [markdown]
# ### On paper
#
# Take one pair, which turns a quarter of a circle for each position, and let $q = k = (1, 0)$. A
# query at position 1 becomes $(0, 1)$, and a key at position 3 becomes $(0, -1)$. Their dot product
# is $-1$.
#
# **Your turn.** Move both on by one place, to positions 2 and 4. What is the dot product now?
#
# ### Exercise 3 (core): turn the pairs
#
# Write (4) without a loop. The stages are one pair, and then many.


# %% tags=["exercise"]
def turn_pairs(x, frequencies):
    """x is (S, K), with row t at position t, and frequencies is (K / 2,). Return y (S, K)."""
    # BEGIN SOLUTION
    angles = np.arange(len(x))[:, None] * frequencies  # (S, K / 2)
    cos, sin = np.cos(angles), np.sin(angles)
    y = np.empty(x.shape)
    y[:, 0::2] = x[:, 0::2] * cos - x[:, 1::2] * sin
    y[:, 1::2] = x[:, 0::2] * sin + x[:, 1::2] * cos
    return y
    # END SOLUTION


# %% tags=["check"]
course.check("turn_pairs", turn_pairs)

# %% [markdown]
# Put one and the same query at 16 positions, and one and the same key. Here are their scores when
# sinusoids are added to them, and when they are turned.

# %% tags=["slide"]
turn = course.yours_or_ours("turn_pairs")

q, k = np.random.default_rng(SEED).normal(size=(2, 1, 8)).repeat(16, axis=1)  # each (16, 8)
sinusoids, frequencies = F.sinusoidal_positions(16, 8), 10000 ** -(np.arange(0, 8, 2) / 8)
added = (q + sinusoids) @ (k + sinusoids).T
turned = turn(q, frequencies) @ turn(k, frequencies).T
title = "One query (rows) and one key (columns), at each position"
scores = {"sinusoids added": added, "turned": turned}
plots.heatmaps(scores, title=title, annotate=False, shared_scale=True)

# %% tags=["claim"]
assert np.allclose(turned[1:, 1:], turned[:-1, :-1])
assert np.abs(added[1:, 1:] - added[:-1, :-1]).max() > 0.5

# %% [markdown] tags=["slide"]
# On the right, each diagonal has one colour. Turning two vectors by the same angle does not change
# their dot product, so a rotary score depends only on **how far apart** two tokens are. With added
# sinusoids a model *could* learn such scores, but nothing makes it.

# %% [markdown] tags=["predict", "slide"]
# ### Longer than it has ever seen
#
# We train on echo with each kind of position, and with none, always on 12 tokens. Then we test on
# 24. The rule is the same everywhere: look two places back.
#
# **Predict, then run.** Which models learn the task? Which still get it right at positions 12 to
# 23?

# %% tags=["long", "slide"]
kinds = ["sinusoidal", "learned", "rotary", "none"]
trained = {kind: train(new_model(positions=kind)) for kind in kinds}
for kind, model in trained.items():
    print(f"{kind:11}{accuracy(model).mean():5.0%} right on 12 tokens")

longer = {kind: (range(2, 24), accuracy(model, 24)) for kind, model in trained.items()}
plots.lines(longer, "position in a sentence of 24 tokens", "share right")

# %% tags=["long", "claim"]
usual = {kind: accuracy(model).mean() for kind, model in trained.items()}
beyond = {kind: right[10:].mean() for kind, (_, right) in longer.items()}
assert min(usual[kind] for kind in kinds[:3]) > 0.95 and usual["none"] < 0.35
assert beyond["learned"] < 0.2 < beyond["sinusoidal"] < 0.65
assert 0.7 < beyond["rotary"] < 0.99 and longer["rotary"][1].min() > 0.5

# %% [markdown] tags=["answer"]
# On 12 tokens, all three kinds learn the task, as the paper would expect. Without positions it
# cannot be done. Beyond 12 they part ways.
#
# - The **learned** table falls to guessing. Its later rows never had a gradient.
# - **Sinusoids** do better than guessing, but lose over a third of the answers. The formula goes on
#   for ever, but the model has learned to read only the part that it saw.
# - **Rotary** positions still get most of them right, since "two places back" scores the same
#   everywhere. They are not perfect: a longer sentence also has distances that are new.
#
# Echo is a task about distances, so it suits rotary positions. Another task may not.

# %% [markdown] tags=["slide"]
# ## 5. Is the difference real?
#
# To change one part and train again is an **ablation**. But the score of a run also depends on its
# seed. So train each model $n$ times, and find the mean $\bar a$ of its scores, and their variance:
#
# $$ \mathrm{var}(a) = \frac{1}{n - 1} \sum_i (a_i - \bar a)^2 $$
#
# Variances of independent things add, as in lesson 5, and a mean of $n$ runs has $1 / n$ of one
# run's variance. So luck alone moves the **gap** $\bar a - \bar b$ between two models by about
#
# $$ \mathrm{noise} = \sqrt{\frac{\mathrm{var}(a)}{n_a} + \frac{\mathrm{var}(b)}{n_b}} \qquad (5) $$
#
# This is the gap's *standard error*. With few runs, ask for a gap of three times the noise or more.

# %% [markdown]
# ### On paper
#
# One model scores $27, 30, 33$, and another $24, 28, 32$. The gap is $30 - 28 = 2$, and the first
# model wins on every seed. The variances are $18 / 2 = 9$ and $32 / 2 = 16$, so the noise is
# $\sqrt{25 / 3} \approx 2.9$. We have shown nothing.
#
# Why $n - 1$? The scores lie closer to their own mean than to the true one, and this makes up for
# it. It also says that one run tells you nothing about the noise.
#
# ### Exercise 4 (core): gap and noise
#
# Write (5), and try it on the numbers above. The stages are the gap, and then the noise.


# %% tags=["exercise"]
def gap_and_noise(a, b):
    """a and b are arrays of scores, perhaps of different lengths. Return the gap, and (5)."""
    # BEGIN SOLUTION
    noise = np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))
    return a.mean() - b.mean(), noise
    # END SOLUTION


# %% tags=["check"]
course.check("gap_and_noise", gap_and_noise)

# %% [markdown] tags=["predict", "slide"]
# ### A change that changes nothing
#
# Which positions learn echo *sooner*? We stop after 70 steps, and give each model five seeds. One
# of the three entries is a decoy: it is the paper's model again, with five other seeds.
#
# **Predict, then run.** Ten runs then differ in nothing but their first weights. Do the best and
# the worst lie within 1 percentage point of each other, within 5, or further apart?

# %% tags=["long", "slide"]
compare = course.yours_or_ours("gap_and_noise")

entries = {"sinusoidal": "sinusoidal", "decoy": "sinusoidal", "learned": "learned"}
seeds = 15 * SEED + np.arange(15).reshape(3, 5)
runs = {
    name: np.array([accuracy(train(new_model(s, positions=kind), 70)).mean() for s in row])
    for (name, kind), row in zip(entries.items(), seeds.tolist(), strict=True)
}
for name in ["decoy", "learned"]:
    gap, noise = compare(runs[name], runs["sinusoidal"])
    print(f"{name:7} against sinusoidal: gap {gap:+.2f}, noise {noise:.2f}")
plots.bars(runs, "run", "share right after 70 steps", categories=range(1, 6))

# %% tags=["long", "claim"]
assert np.ptp([runs["sinusoidal"], runs["decoy"]]) > 0.1
gap, noise = compare(runs["decoy"], runs["sinusoidal"])
assert 0 < abs(gap) < 3 * noise
gap, noise = compare(runs["learned"], runs["sinusoidal"])
assert gap > 3 * noise
assert np.allclose(compare(np.array([27, 30, 33]), np.array([24, 28, 32])), [2, 2.9], atol=0.05)

# %% [markdown] tags=["answer"]
# Much further: over 10 points. With one run of each, you could have reported that the paper's model
# beats itself. The decoy's gap is not 0, but it is within three times the noise. The learned
# table's is beyond that, so it really is ahead.
#
# Ahead after 70 steps, that is. After section 4's longer training, of 250 steps, both had mastered
# the task, and on longer inputs the table was the worse. An ablation answers only the question that
# you asked.

# %% [markdown]
# The library does all this for whole translators. In a terminal, this command trains nine of them,
# and writes a table and a plot with each model's mean and spread, its parameters and its time.
# Allow many minutes.
#
# ```sh
# minitransformer ablate reverse --seeds 3 --out runs/rivals \
#     --vary architecture=transformer,recurrent,convolutional
# ```
#
# Change one thing at a time, and choose on the validation pairs, not on the test pairs. Remember
# too that settings which were tuned for one model may be unfair to its rival.
# `docs/experiments.md` has longer experiments of this kind, some of them on real text.

# %% [markdown]
# ## 6. On your own
#
# ### Exercise 5 (optional): additive scores
#
# Here is (3) as an op. Derive its backward pass on paper, and then write it. The slope of
# $g = \tanh a$ is $1 - g^2$. The stages are `du`, `dq` and `dk`.


# %% tags=["exercise"]
class MyAdditiveScores(mt.Op):
    def forward(self, q, k, u):
        """q is (T, K), k is (S, K), and u is (K,). Return the scores (T, S)."""
        self.g, self.u = np.tanh(q[:, None, :] + k[None, :, :]), u  # g is (T, S, K)
        return self.g @ u

    def backward(self, ds):
        """ds is (T, S). Return dq, dk and du."""
        # BEGIN SOLUTION
        du = (ds[:, :, None] * self.g).sum(axis=(0, 1))
        da = ds[:, :, None] * self.u * (1 - self.g**2)  # (T, S, K)
        return da.sum(axis=1), da.sum(axis=0), du
        # END SOLUTION


# %% tags=["check"]
course.check("additive_scores", MyAdditiveScores)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Self-attention takes one sequential step, and puts every token one hop from every other. It
#   pays with work that grows as $S^2$.
# - Along a recurrence, a gradient is multiplied by a gate at every hop.
# - The dot product is the cheap score, and $\sqrt K$ keeps it from growing too large.
# - A formula that goes on for ever does not make a model that does. Test it.
# - One run against one run shows only a huge difference. Set the gap beside the noise.
#
# **In the paper:** section 4 and table 1 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762), which writes $n$ for our $S$, and
# leaves attention's projections out of its count. Section 3.2.1 compares the scores, and section
# 6.2 is its ablation.
#
# **In the library:** `minitransformer/models/alternatives/recurrent.py` and
# `minitransformer/models/alternatives/convolutional.py` are the rivals, and
# `docs/derivations/gru.md` derives the whole GRU. `docs/settings.md` lists what you can vary, and
# `docs/ablate.md` says how.
#
# **Next:** today we changed a model and then trained it. Lesson 14, another elective, trains one
# first, and then takes it apart. The core track goes on in lesson 15.
