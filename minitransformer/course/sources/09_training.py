# %% [markdown] tags=["slide"]
# # Lesson 9: Training
#
# *b a d g e* → *e g d a b*
#
# Lesson 8's Transformer is complete, its gradient is right, and it knows nothing. Today it learns
# to write words backwards, from examples alone. A gradient says which way each weight should move,
# but not how far. **How do we turn gradients into a model that works, and how do we know that it
# does?**
#
# **You need:** cross-entropy and SGD (lesson 3), teacher forcing and the causal mask (lesson 6),
# and the model of lesson 8. You need no earlier code.
#
# **You will learn:** Adam, warm-up and label smoothing, which are the paper's recipe; the whole
# training loop; greedy decoding; and how a model can have an excellent loss and be useless.
#
# **Time:** about 75 minutes, with pencil and paper. If time runs short, leave the experiments of
# sections 4 and 5, and be sure to reach section 7.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, models, nn, optim, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# The model stays as it is. Today we build what goes around it.

# %% tags=["slide"]
plots.model_diagram(lit=["loss", "backward", "optimizer", "search"])

# %% [markdown] tags=["slide"]
# ## 1. A task that we can mark
#
# Reversal is translation in miniature. The output has an order of its own, and the model must find
# out when to stop. But it takes seconds to learn, there is just one right answer, and we can make
# as many examples as we like. Our words have 4 to 7 letters, from *a* to *j*. With `_` for padding,
# `<` for the start and `>` for the end, that makes 13 tokens.

# %%
PAD, START, END = 0, 1, 2
tokens = ["_", "<", ">", *"abcdefghij"]  # padding, start, end, and ten letters


def random_words(rng, count, shortest=4, longest=7):
    lengths = rng.integers(shortest, longest + 1, size=count)
    return ["".join(rng.choice(tokens[3:], size=length)) for length in lengths]


def to_ids(texts):
    longest = max(map(len, texts))
    return np.array([[tokens.index(c) for c in text.ljust(longest, "_")] for text in texts])


def to_text(ids):
    return "".join(tokens[i] for i in ids)


def make_batch(words):
    """The sources (B, S), and the targets (B, T + 1)."""
    return to_ids([f"{word}>" for word in words]), to_ids([f"<{word[::-1]}>" for word in words])


for one_source, one_target in zip(*make_batch(["badge", "cafe", "jagged"]), strict=True):
    read, to_say = to_text(one_target[:-1]), to_text(one_target[1:])
    print(f"source {to_text(one_source)}    the decoder reads {read}    and should say {to_say}")

# %% [markdown]
# The model is small: one layer in each stack, and a width of 32. It will seldom meet a word twice,
# so learning by heart will not help it, and we leave dropout out. Before we take any step, let us
# look at the gradient of one batch.


# %%
def new_model(layers=1):
    sizes = {"vocab_size": len(tokens), "width": 32, "heads": 2, "feed_forward": 64}
    with mt.seeded(SEED):
        config = mt.Config(**sizes, encoder_layers=layers, decoder_layers=layers, dropout=0.0)
        return mt.Transformer(config)


model = new_model()
source, target = make_batch(random_words(np.random.default_rng(SEED), 32))
(model.loss(source, target) / np.count_nonzero(target[:, 1:])).backward()

cross = model.decoder[0].cross_attention
matrices = {
    "the table": model.embedding.weight,
    "feed-forward": model.decoder[0].feed_forward.expand.weight,
    "cross: values": cross.value.weight,
    "cross: keys": cross.key.weight,
    "cross: queries": cross.query.weight,
}
typical = {name: np.sqrt(np.mean(weight.grad**2)) for name, weight in matrices.items()}
plots.bars(typical, ylabel="typical size of a gradient's entry")

# %% tags=["claim"]
assert typical["the table"] > 10 * max(typical["cross: keys"], typical["cross: queries"])

# %% [markdown]
# The table's gradient is more than ten times that of the queries and keys. SGD moves each weight by
# the learning rate times its gradient. So a rate that is safe for the table leaves the queries and
# keys crawling, and they are the very weights that must learn where to look.

# %% [markdown] tags=["slide"]
# ## 2. Adam
#
# Some weights get far larger gradients than others, so give every weight its own yardstick. Keep
# two running averages for each entry: $m_1$ of its gradient $g$, and $m_2$ of that gradient's
# square.
#
# $$
# m_1 \leftarrow \beta_1 m_1 + (1 - \beta_1) \, g \qquad
# m_2 \leftarrow \beta_2 m_2 + (1 - \beta_2) \, g^2 \qquad (1)
# $$
#
# With $\beta_1 = 0.9$, each step keeps nine tenths of the old $m_1$, so it remembers about the last
# ten gradients. The paper's $\beta_2 = 0.98$ remembers about fifty. Then step by
# $m_1 / \sqrt{m_2}$: **the average gradient, measured against its usual size**.
#
# | After many steps of | $m_1$ | $\sqrt{m_2}$ | $m_1 / \sqrt{m_2}$ |
# |---|---|---|---|
# | 100, 100, 100, ... | 100 | 100 | 1 |
# | 0.01, 0.01, 0.01, ... | 0.01 | 0.01 | 1 |
# | 100, −100, 100, ... | ±5 | 100 | ±0.05 |
#
# Size no longer counts. What counts is whether the batches *agree*.

# %% [markdown] tags=["slide"]
# ### A slow start, and its correction
#
# Both averages start at 0, which drags them down at first. Say that the gradient is always $g$.
# Then by (1), $m_1$ is $0.1 \, g$ after one step, $0.19 \, g$ after two, and $0.271 \, g$ after
# three. Each step closes a tenth of the gap to $g$, so after $t$ steps the gap is $\beta_1^t g$,
# and $m_1 = (1 - \beta_1^t) \, g$. We know just how much too small it is, so we divide that out,
# and do the same for $m_2$:
#
# $$
# \hat m_1 = \frac{m_1}{1 - \beta_1^t} \qquad \hat m_2 = \frac{m_2}{1 - \beta_2^t} \qquad (2)
# $$
#
# This is called **bias correction**. The weight $w$ then takes its step, at the learning rate
# $\eta$. A tiny $\epsilon$ saves us from dividing by 0.
#
# $$ w \leftarrow w - \eta \, \frac{\hat m_1}{\sqrt{\hat m_2} + \epsilon} \qquad (3) $$

# %% [markdown]
# The two averages are called the first and the second **moment**. Adam's authors write $m$ and $v$
# for them, but we keep $v$ for attention's values.
#
# ### On paper
#
# A weight's first gradient is 10, and its second is −10.
#
# | $t$ | $g$ | $m_1$ | $m_2$ | $\hat m_1$ | $\hat m_2$ | $\hat m_1 / \sqrt{\hat m_2}$ |
# |---|---|---|---|---|---|---|
# | 1 | 10 | 1 | 2 | 1 / 0.1 = 10 | 2 / 0.02 = 100 | 1 |
# | 2 | −10 | −0.1 | 3.96 | −0.1 / 0.19 = −0.53 | 3.96 / 0.0396 = 100 | −0.053 |
#
# The second gradient contradicts the first, so the weight all but stops. **Your turn.** Work out
# the first row for a gradient of 0.001. How far does the weight move? Remember your answer for
# section 3.

# %% tags=["claim"]
weight = nn.Parameter(np.zeros(2))
optimizer, places = optim.Adam([weight], lr=1.0, betas=(0.9, 0.98), eps=1e-9), []
for gradient in [[10.0, 0.001], [-10.0, 0.001]]:
    weight.grad = np.array(gradient)
    optimizer.step()
    places.append(weight.data)
assert np.allclose(places[0], -1) and np.isclose(places[1][0] - places[0][0], 0.053, atol=5e-4)

# %% [markdown]
# ### Exercise 1 (core): Adam
#
# This is the optimiser that will train your translator in lesson 10. Its base class does the
# bookkeeping: `step()` adds 1 to `self.steps`, which is our $t$, and then calls your `update` once
# for each parameter.
#
# `state` is a dictionary that belongs to that parameter. It is empty at first, and what you put in
# it is there at the next step. Keep $m_1$ under `"mean"` and $m_2$ under `"square"`. The rate
# $\eta$ is `self.lr`. Write `** 0.5` for the square root, and your class will run on a GPU's arrays
# too.


# %% tags=["exercise"]
class MyAdam(optim.Optimizer):
    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0):
        super().__init__(params, lr)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def update(self, weight, grad, state):
        """weight and grad are arrays of one shape. Return the next weight, as a new array."""
        if self.weight_decay and weight.ndim >= 2:  # an extra, not in the paper: shrink matrices
            weight = weight * (1 - self.lr * self.weight_decay)
        beta1, beta2 = self.betas
        # BEGIN SOLUTION
        state["mean"] = beta1 * state.get("mean", 0) + (1 - beta1) * grad  # (1)
        state["square"] = beta2 * state.get("square", 0) + (1 - beta2) * grad**2  # (1)
        mean = state["mean"] / (1 - beta1**self.steps)  # (2)
        square = state["square"] / (1 - beta2**self.steps)  # (2)
        return weight - self.lr * mean / (square**0.5 + self.eps)  # (3)
        # END SOLUTION


# %% tags=["check"]
course.check("adam", MyAdam)

# %% [markdown] tags=["predict", "slide"]
# Try it in a narrow valley, with the loss $L = (a^2 + 100 \, b^2) / 2$. The gradient is
# $(a, 100 \, b)$, and the bottom is at $(0, 0)$. We start at $(-1, 1)$ and take 30 steps. SGD's
# rate is 0.018, since above 0.02 each step would overshoot in $b$ by more than the last.
#
# **Predict, then run.** Sketch SGD's path and Adam's. In which direction does each set off?

# %% tags=["slide"]
Adam = course.yours_or_ours("adam")


def descend(kind, lr):
    point = nn.Parameter(np.array([-1.0, 1.0]))
    optimizer, path = kind([point], lr=lr), [point.data]
    for _ in range(30):
        point.grad = point.data * [1, 100]
        optimizer.step()
        path.append(point.data)
    return tuple(np.transpose(path))


paths = {"SGD": descend(optim.SGD, 0.018), "Adam": descend(Adam, 0.04)}
plots.lines(paths, "a, the gentle direction", "b, the steep direction")

# %% tags=["claim"]
assert np.allclose(paths["Adam"][0], -paths["Adam"][1], atol=1e-6)
assert abs(paths["Adam"][0][-1]) < 0.1 and paths["SGD"][0][-1] < -0.5
assert (paths["SGD"][1][1:] * paths["SGD"][1][:-1] < 0).all()

# %% [markdown] tags=["answer"]
# SGD leaps across the valley, bounces from wall to wall, and after 30 steps is not halfway along
# it. Adam walks straight down the diagonal. The factor of 100 is in both $\hat m_1$ and
# $\sqrt{\hat m_2}$, so it cancels, and $a$ and $b$ move at the same pace.
#
# Our valley lies along an axis, which is the best case: Adam scales each weight apart, and could
# not straighten a valley that ran slantwise.

# %% [markdown] tags=["slide"]
# ## 3. Warm-up
#
# By (2) and (3), Adam's first step is $\eta$, whether the gradient is 10 or 0.001. With one batch
# to go on, it cannot tell a steady slope from noise. So **every weight of the model takes a full
# step at once**, some of them on no evidence.
#
# The remedy is to start gently. The paper's rate rises in a straight line until step
# $t_{\mathrm{warm}}$, while the averages fill. Then it falls like $1 / \sqrt t$, since fine work
# needs small steps.
#
# $$
# \eta_t = \eta_{\mathrm{peak}} \cdot \min \left( \frac{t}{t_{\mathrm{warm}}}, \;
# \sqrt{\frac{t_{\mathrm{warm}}}{t}} \right) \qquad (4)
# $$
#
# With a warm-up of 100 steps, the rate is half its peak at step 50, and half its peak again at step
# 400. The paper takes 4,000 steps and a peak of $1 / \sqrt{4000 \, D}$, which for $D = 512$ is
# 0.0007.

# %% [markdown]
# ### Exercise 2 (core): the schedule
#
# Write (4). Which of the two terms is the smaller during the warm-up, and which after it?


# %% tags=["exercise"]
def warmup_rate(step, warmup, peak):
    """The learning rate of a step. Steps count from 1, and warmup is at least 1."""
    # BEGIN SOLUTION
    return peak * min(step / warmup, (warmup / step) ** 0.5)
    # END SOLUTION


# %% tags=["check"]
course.check("warmup_rate", warmup_rate)

# %% tags=["slide"]
rate = course.yours_or_ours("warmup_rate")

steps = range(1, 401)
rates = {f"warmup = {n}": (steps, [rate(t, n, 0.01) for t in steps]) for n in [50, 100, 200]}
plots.lines(rates, "step", "learning rate")

# %% tags=["claim"]
assert np.allclose([rate(50, 100, 1), rate(400, 100, 1)], 0.5)
assert round(optim.paper_schedule(4000, 512, 4000), 4) == 0.0007

# %% [markdown] tags=["slide"]
# ## 4. Label smoothing
#
# Lesson 3's loss is $-\ln p$ of the right token, and it is never satisfied. At $p = 0.99$ it wants
# 0.999, and softmax only reaches 1 when the logits are infinitely far apart. The gradient does grow
# tiny, but Adam takes no notice of size, and pushes on. Besides, in real translation the "right"
# token is often just one of several good ones.
#
# So ask for less. Take a share $s = 0.1$ of the probability away from the right token, and spread
# it evenly over all $V$ tokens, the right one included. That is the **wanted** distribution:
#
# $$
# \mathrm{wanted}_j = \frac{s}{V} + \begin{cases} 1 - s & \text{if } j \text{ is right} \cr
# 0 & \text{if not} \end{cases} \qquad L = -\sum_j \mathrm{wanted}_j \ln p_j \qquad (5)
# $$
#
# With $s = 0$, only the right token's term is left, and this is the old loss. The option
# `label_smoothing`, which you met in lesson 3, is $s$.

# %% [markdown]
# ### Its gradient
#
# For logits $z$, the logarithm of softmax is $\ln p_j = z_j - \ln \sum_i e^{z_i}$. Put that into
# (5). The second part is the same for every $j$, and the wanted probabilities add up to 1, so
#
# $$ L = \ln \sum_i e^{z_i} - \sum_j \mathrm{wanted}_j \, z_j $$
#
# The slope of the first term in $z_j$ is $e^{z_j} / \sum_i e^{z_i}$, which is $p_j$. So
#
# $$ dz_j = p_j - \mathrm{wanted}_j \qquad (6) $$
#
# It is still *what the model said, minus what it should have said*. But now it can reach 0.
#
# ### On paper
#
# There are 4 tokens, and the third is right. So $\mathrm{wanted} = (0.025, 0.025, 0.925, 0.025)$.
# The model says $p = (0.1, 0.2, 0.6, 0.1)$, whose logarithms are $-2.30, -1.61, -0.51, -2.30$.
#
# - By (5), $L = 0.925 \cdot 0.51 + 0.025 \cdot (2.30 + 1.61 + 2.30) = 0.63$.
# - By (6), $dz = (0.075, 0.175, -0.325, 0.075)$. A step against it raises the right logit.
#
# **Your turn.** Find $dz$ for $p = (0.01, 0.01, 0.97, 0.01)$. Which way does the right logit move?


# %%
def log_softmax(logits):
    """ln p along the last axis. As in lesson 3, the shift keeps exp from overflowing."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


print(log_softmax(np.log([0.1, 0.2, 0.6, 0.1])))

# %% [markdown]
# ### Exercise 3 (core): the smoothed loss
#
# Write (5) and (6) for $N$ rows, and add up the rows' losses. Use `log_softmax` for $\ln p$.
# You can return `None` for what you have not reached. Many books write $q$ for the wanted
# distribution, and the check's first stage goes by that name. It has nothing to do with a query.


# %% tags=["exercise"]
def smoothed_loss(logits, targets, smoothing):
    """logits is (N, V), and targets is (N,). Return wanted (N, V), the summed loss and dlogits."""
    # BEGIN SOLUTION
    N, V = logits.shape
    log_p = log_softmax(logits)  # (N, V)
    wanted = np.full((N, V), smoothing / V)
    wanted[np.arange(N), targets] += 1 - smoothing
    return wanted, -(wanted * log_p).sum(), np.exp(log_p) - wanted
    # END SOLUTION


# %% tags=["check"]
course.check("smoothed_loss", smoothed_loss)

# %% [markdown] tags=["predict", "slide"]
# Take our 13 tokens. Give twelve of them the logit 0, and let the right one lead by more and more.
#
# **Predict, then run.** Without smoothing the loss falls toward 0. What does it do with smoothing?
# What is the best loss that a perfect model could have: 0, about 0.1, or about 0.5?

# %%
smoothed = course.yours_or_ours("smoothed_loss")

leads, first = np.linspace(0, 12, 121), np.eye(1, len(tokens))
curves = {
    f"s = {s}": (leads, [smoothed(lead * first, np.array([0]), s)[1] for lead in leads])
    for s in [0.0, 0.1]
}
floor = min(curves["s = 0.1"][1])
print(f"With smoothing, the least loss is {floor:.2f}.")
plots.lines(curves, "lead of the right token's logit", "loss")

# %% tags=["claim"]
assert round(floor, 2) == 0.54 and np.isclose(leads[np.argmin(curves["s = 0.1"][1])], 4.8)
assert (np.diff(curves["s = 0.0"][1]) < 0).all() and curves["s = 0.1"][1][-1] > 2 * floor
_, loss, dz = smoothed(np.log([[0.1, 0.2, 0.6, 0.1]]), np.array([2]), 0.1)
assert round(loss, 2) == 0.63 and np.allclose(dz, [0.075, 0.175, -0.325, 0.075])

# %% [markdown] tags=["answer"]
# It falls until the lead is 4.8, where $p$ is the wanted distribution, and then it *rises*. A model
# that is too sure is pulled back.
#
# The bottom is at 0.54, and no model can get below it. Remember that when you read a loss curve:
# here **0.54 is perfect**. Losses with different smoothing cannot be compared.

# %% [markdown] tags=["slide"]
# ## 5. The loop
#
# Nothing is hidden: the paper's model was trained by these five steps, 100,000 times over.
#
# 1. Draw a **batch**.
# 2. Run the model **forward**, on every position at once.
# 3. Find the smoothed **loss**, averaged over the tokens that are not padding.
# 4. Send its gradient **backward**.
# 5. Let Adam **update** the weights, at this step's rate.


# %%
def train(model, steps, schedule, batch_size=32):
    """Return the loss at each step. schedule(step) gives the learning rate."""
    rng, losses = np.random.default_rng(SEED), []
    optimizer = Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)
    for step in range(1, steps + 1):
        # 1. Draw a batch. The decoder reads the true target, one place behind what it must say.
        source, target = make_batch(random_words(rng, batch_size))
        read, to_say = target[:, :-1], target[:, 1:]  # (B, T) and (B, T)

        # 2. Forward: every position of every word, in one pass.
        logits = model(source, read)  # (B, T, V)

        # 3. The smoothed loss, averaged over the tokens that are not padding.
        rows = logits.reshape(-1, len(tokens))  # (B T, V)
        loss = F.cross_entropy(rows, to_say.reshape(-1), ignore_index=PAD, label_smoothing=0.1)

        # 4. Backward. Gradients add up, so first clear the last step's.
        optimizer.zero_grad()
        loss.backward()

        # 5. Update, at this step's rate.
        optimizer.lr = schedule(step)
        optimizer.step()
        losses.append(loss.item())
    return losses


def with_warmup(step):
    return rate(step, 50, 0.01)


# %% [markdown] tags=["slide"]
# Our model is tiny and our run is short, so we warm up for only 50 steps, to a peak of 0.01. A
# model that guessed evenly among the 13 tokens would have a loss of $\ln 13 = 2.56$. Ours starts
# above that, since its random weights have opinions. Each step has a new batch, so expect bumps.

# %% tags=["long", "slide"]
STEPS = 500
model = new_model()
honest = train(model, STEPS, with_warmup)
marks = {"even guesses": [np.log(len(tokens))] * STEPS, "perfect": [floor] * STEPS}
plots.lines({"our model": honest} | marks, "step", "loss")

# %% tags=["claim", "long"]
assert honest[0] > np.log(13) and min(honest) > floor - 0.001
assert np.median(honest[-50:]) < floor + 0.05

# %% [markdown] tags=["predict", "slide"]
# From guessing to nearly perfect, in a few seconds. Did the warm-up matter? We will train a deeper
# model, with two layers in each stack, twice. One run warms up. The other starts at the peak rate,
# and from step 50 on the two have the same rates.
#
# **Predict, then run.** The run without warm-up takes larger steps at first, and so has a head
# start. Which run is ahead after 150 steps?


# %% tags=["long", "slide"]
def without_warmup(step):
    return with_warmup(max(step, 50))


warm = train(new_model(layers=2), 150, with_warmup, batch_size=16)
cold = train(new_model(layers=2), 150, without_warmup, batch_size=16)
plots.lines({"with warm-up": warm, "without": cold}, "step", "loss")

# %% tags=["claim", "long"]
assert np.mean(warm[-20:]) < np.mean(cold[-20:]) - 0.2

# %% [markdown] tags=["answer"]
# The run that started gently is well ahead. The first big steps did harm that a hundred later ones
# have not undone.
#
# This is a post-norm model, and lesson 7 warned that those are touchy early in training. If a
# Transformer of yours learns slowly or sits on a plateau, try a longer warm-up or a lower peak.

# %% [markdown] tags=["slide"]
# ## 6. Greedy decoding
#
# So far the model has never written a word. In training we handed it the true target, and asked
# only for each next token. For a new word there is no target to hand it. It must read **its own
# output**:
#
# | Pass | The decoder reads | Its last position says |
# |---|---|---|
# | 1 | `<` | `e` |
# | 2 | `<e` | `f` |
# | 3 | `<ef` | `a` |
# | 4 | `<efa` | `c` |
# | 5 | `<efac` | `>`, so stop |
#
# That reverses *cafe*. Taking the likeliest token each time is called **greedy** decoding. Notice
# the cost: training did all five positions in one pass, but here each pass needs the result of the
# one before. **Training is parallel. Decoding is still sequential.**

# %% [markdown]
# ### Exercise 4 (core): write, one token at a time
#
# `model(source, read)` takes two arrays of ids, $(1, S)$ and $(1, T)$, and returns a tensor of
# logits, $(1, T, V)$. Its `.data` is the array. Begin with `[START]`. A poor model may never say
# `END`, so also stop once you have written `limit` tokens.


# %% tags=["exercise"]
def greedy_decode(model, source, limit):
    """source is (1, S). Return a list of at most `limit` ids, without START and END."""
    # BEGIN SOLUTION
    written = [START]
    for _ in range(limit):
        logits = model(source, np.array([written])).data  # (1, T, V)
        token = int(logits[0, -1].argmax())
        if token == END:
            break
        written.append(token)
    return written[1:]
    # END SOLUTION


# %% tags=["check"]
course.check("greedy_decode", greedy_decode)

# %% [markdown]
# Now we can mark the model as a user would: a word is right only if all of it is. The test words
# are new ones. To be sure of that, we replay the training batches and leave their words out.

# %% tags=["long"]
decode = course.yours_or_ours("greedy_decode")


def reverse(model, word):
    with mt.no_grad():  # there will be no backward pass, so keep no graph
        return to_text(decode(model, to_ids([f"{word}>"]), limit=12))


def share_right(model, words):
    return np.mean([reverse(model, word) == word[::-1] for word in words])


rng = np.random.default_rng(SEED)
seen = {word for _ in range(STEPS) for word in random_words(rng, 32)}
unseen = [word for word in random_words(rng, 200) if word not in seen][:100]

for word in ["cafe", "badge", "jagged", "cabbage"]:
    print(f"{word:>8} → {reverse(model, word)}")
honest_share = share_right(model, unseen)
print(f"Right: {honest_share:.0%} of {len(unseen)} new words")

# %% tags=["claim", "long"]
assert len(unseen) == 100 and honest_share > 0.8

# %% [markdown] tags=["predict"]
# It gets most of them right. How? `F.record_attention` collects the weights of each attention as
# the model runs: the encoder's, the decoder's, and then the cross-attention's.
#
# **Predict, then run.** Sketch the cross-attention map for *badge*, with a row for each letter
# written and a column for each letter of the source. And will a model that reverses 7 letters
# reverse 9?


# %% tags=["long"]
def attention_of(model, word):
    """The encoder's, the decoder's and the cross-attention's map, each averaged over the heads."""
    source, target = make_batch([word])
    with F.record_attention() as weights:
        model(source, target[:, :-1])
    return [w.data[0].mean(axis=0) for w in weights]


longer_share = share_right(model, random_words(np.random.default_rng(SEED), 30, 9, 9))
print(f"Right: {longer_share:.0%} of words with 9 letters")
looks = attention_of(model, "badge")[2]
plots.heatmap(looks, [f"says {c}" for c in "egdab>"], list("badge>"), "Cross-attention")

# %% tags=["claim", "long"]
assert looks[:5].argmax(axis=-1).tolist() == [4, 3, 2, 1, 0]
assert longer_share < 0.2

# %% [markdown] tags=["answer"]
# The map is a diagonal that runs backwards. To say a letter, the decoder looks at that letter in
# the source. Nobody told it where to look: the loss only ever mentioned the next token.
#
# But it fails on 9 letters. It has found a rule that works at the positions that it was trained on,
# and that is not the same as the idea of reversal. A test tells you only about inputs like those
# that you tested.

# %% [markdown] tags=["predict", "slide"]
# ## 7. The cheat
#
# Lesson 8 ended with a bug that passed the gradient check: a decoder with no causal mask. Let us
# train it, with the same first weights, the same batches and the same rates.
#
# **Predict, then run.** Will its loss end far above the honest model's, or as near to perfect? What
# share of new words, which it never trained on, will it reverse?


# %% tags=["long", "slide"]
class Peeks(models.DecoderLayer):
    def forward(self, x, memory, mask=None, memory_mask=None):
        return super().forward(x, memory, None, memory_mask)


with mt.override(models.DecoderLayer, Peeks):
    cheat = new_model()
cheating = train(cheat, STEPS, with_warmup)
plots.lines({"with the mask": honest, "without": cheating}, "step", "loss")


# %% tags=["long", "slide"]
def share_of_tokens_right(model, words):
    """With teacher forcing, as in training."""
    source, target = make_batch(words)
    said, to_say = model(source, target[:, :-1]).data.argmax(axis=-1), target[:, 1:]
    return np.mean((said == to_say)[to_say != PAD])


forced = [share_of_tokens_right(each, unseen) for each in [model, cheat]]
cheat_share = share_right(cheat, unseen)
print("                                  with the mask   without")
print(f"tokens right, given the target {forced[0]:16.0%}{forced[1]:10.0%}")
print(f"words right, on its own        {honest_share:16.0%}{cheat_share:10.0%}")
for word in ["cafe", "badge", "jagged", "cabbage"]:
    print(f"{word:<31}{reverse(model, word)!r:>16} {reverse(cheat, word)!r:>9}")

# %% [markdown]
# Before you open the answer, look at the decoder's self-attention in both models. Where does each
# row find the letter that it is about to say?

# %% tags=["long", "slide"]
maps = {
    "with the mask": attention_of(model, "badge")[1],
    "without": attention_of(cheat, "badge")[1],
}
plots.heatmaps(maps, [f"says {c}" for c in "egdab>"], list("<egdab"), shared_scale=True)

# %% tags=["claim", "long"]
assert np.median(cheating[-50:]) < floor + 0.05 and forced[1] > 0.98 and cheat_share <= 0.1
assert not np.triu(maps["with the mask"], 1).any()
assert max(range(-5, 6), key=maps["without"].trace) == 1  # the heaviest diagonal

# %% [markdown] tags=["answer"]
# Its loss is as near to perfect, and given the target it gets almost every token right, even on new
# words. On its own it reverses next to none.
#
# The map of the decoder's self-attention shows why. In teacher forcing, the token that a position
# must say is the *input* of the next position. With no mask, the decoder learns to look one place
# to the right and copy: that is the stripe just above the diagonal. When it has to write alone,
# there is nothing to its right.
#
# A model learns the easiest way to lower its loss, whether or not that is what you meant. Held-out
# words did not expose this one, because they leak in the same way. **Test a model in the way that
# it will be used.**

# %% [markdown]
# ## 8. On your own
#
# ### Exercise 5 (optional): clipping
#
# Now and then one odd batch gives a huge gradient. Adam limits that one step, but the gradient's
# square stays in $m_2$, and slows many steps after it. The usual guard is not in the paper, but
# the library uses it in lesson 10.
#
# Think of all the gradients as one long vector. If it is longer than `max_norm`, shorten it to that
# length **without turning it**. Otherwise leave it alone. Work out the formula, and then write it.
# Between which two steps of the loop does it belong?


# %% tags=["exercise"]
def clip_gradients(gradients, max_norm):
    """gradients is a list of arrays. Return a list of new arrays, with the same shapes."""
    # BEGIN SOLUTION
    length = np.sqrt(sum((g**2).sum() for g in gradients))
    return [g * (max_norm / max(length, max_norm)) for g in gradients]
    # END SOLUTION


# %% tags=["check"]
course.check("clip_gradients", clip_gradients)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - The loop is batch, forward, loss, backward, update.
# - Adam divides each weight's average gradient by its usual size. Its first steps are blind, so the
#   rate warms up.
# - Label smoothing gives the loss a bottom that can be reached, and that bottom is above 0.
# - Training reads the true target, all at once. Decoding reads its own output, a token at a time.
# - A low loss does not show that a model works. Make it write.
#
# **In the paper:** section 5.3 of [Attention Is All You Need](https://arxiv.org/abs/1706.03762) has
# Adam's settings. Its equation 3 is our (4), with the peak multiplied in. Section 5.4 has label
# smoothing, and writes $\epsilon_{ls}$ for our $s$.
#
# **In the library:** `minitransformer/optim/optimizers.py` has Adam, and
# `minitransformer/optim/schedules.py` the schedule. `minitransformer/training/step.py` is one turn
# of the loop, and `docs/derivations/cross-entropy.md` derives the smoothed loss.
#
# **Next:** you have now written every part of the model, and the rules that train it. In lesson 10
# the model learns German. Lesson 16, "When it does not learn", is an elective that you can take
# from here on: it has more bugs like today's cheat, and the methods that find them. So is
# lesson 17, which builds a GPT from your parts.
