# %% [markdown] tags=["slide"]
# # Lesson 12: From NumPy to a GPU
#
# Your translator learned a toy language while you watched. The paper's model has 300 times as many
# parameters, and took 250 times as many steps, on far larger batches. A laptop would need many
# months.
#
# A graphics card, or **GPU**, has thousands of small cores where a laptop has a few large ones. Yet
# a small model, moved to one carelessly, may run hardly faster than before. **Where does the time
# of a step go, and what does a GPU need from us before it can help?**
#
# **You need:** ops (lesson 2), linear layers and ReLU (lesson 3), layer norm and dropout
# (lesson 7), and batches (lesson 10). You need no earlier code, no C, and **no GPU**. With one, a
# few cells show more: on Colab, choose *Runtime*, *Change runtime type* before you start.
# `docs/where-it-runs.md` says how far the GPU code has been tried.
#
# **You will learn:** to profile a step; to count its arithmetic and its bytes; to fuse ops; how one
# program runs on both NumPy and CuPy; to read a CUDA kernel; and to share a batch among workers.
#
# **Time:** about 75 minutes. If time runs short, leave *When threads must talk*.

# %% tags=["setup"]
import time
from collections import Counter

import numpy as np

import minitransformer as mt
from minitransformer import course, cuda, data, plots
from minitransformer.autograd import Watcher, watch
from minitransformer.backend import choose_device, to_device, to_host
from minitransformer.data.batches import Batch, encode_pairs
from minitransformer.nn import functional as F
from minitransformer.training import PRESETS

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Nothing in the picture changes today, and neither do the numbers that come out of it. We only
# change how they are computed.

# %% tags=["slide"]
plots.model_diagram(lit=["feed_forward", "add_norm", "backward"])

# %% [markdown] tags=["slide"]
# ## 1. Measure first
#
# Guesses about what is slow are usually wrong, so we measure. Here is lesson 10's model, untrained,
# with one batch of 64 sentences. `step` is the forward and the backward pass.

# %%
pairs = data.load_corpus("phrasebook").train[:1000]
vocabulary = data.Vocabulary.learn([text for pair in pairs for text in pair], 1000)
examples = encode_pairs(pairs, vocabulary, max_length=100)
batch = Batch.of(examples[:64])
config = PRESETS["toy"].config.with_settings({"vocab_size": len(vocabulary)})


def new_model(config):
    with mt.seeded(SEED):
        return mt.Transformer(config)


def step(model, batch):
    """Return the average loss of a token, and its gradient for each parameter."""
    loss = model.loss(batch.source, batch.target) / batch.tokens
    return loss, mt.grad(loss, model.parameters())


model = new_model(config)
loss, gradients = step(model, batch)  # a first run is often slow, so never time that one
print(f"{batch.tokens} target tokens, loss {loss.item():.3f}")

# %% [markdown] tags=["slide"]
# A **profile** says how the time is shared out. Ours is easy to make, since all the work goes
# through ops, and the engine will tell a `Watcher` each time that one has run. We charge each op
# with the time since the last report.
#
# Before you run it, guess: what share goes to attention, the op that the paper is named after?


# %% tags=["slide"]
class Stopwatch(Watcher):
    def __init__(self):
        self.seconds, self.calls, self.last = Counter(), Counter(), time.perf_counter()

    def charge(self, op, *details):
        now, name = time.perf_counter(), type(op).__name__
        self.seconds[name] += now - self.last
        self.calls[name] += 1
        self.last = now

    after_forward = after_backward = charge


stopwatch = Stopwatch()
with watch(stopwatch):
    for _ in range(5):
        step(model, batch)

total = stopwatch.seconds.total()
print(f"One step: {stopwatch.calls.total() // 5} calls of ops, in {1000 * total / 5:.0f} ms")
shares = {name: 100 * seconds / total for name, seconds in stopwatch.seconds.most_common(7)}
plots.bars(shares, ylabel="% of the time of a step")

# %% [markdown]
# The bars are your machine's own, and they will differ a little at each run. They set a limit on
# any cleverness: if an op takes a fifth of the time, then making it *infinitely* fast leaves four
# fifths. (`LinearCrossEntropy` is the output layer and the loss in one op. Section 3 says why.)
#
# Compare `LayerNorm` with `Linear`. One does a handful of sums and products for each number, and
# the other does over a hundred. Do their bars differ by that much? To see why they might not, we
# must count something other than arithmetic.

# %% [markdown] tags=["slide"]
# ## 2. Arithmetic and bytes
#
# A processor can only compute with numbers that it has fetched from memory. So an op has two costs:
#
# - **flops**, or floating-point operations: its additions and multiplications;
# - **bytes**: at the least, it reads each input once and writes its output once. A `float32` is 4.
#
# Add two vectors of 1,000 numbers. That is 1,000 flops, for 12,000 bytes.
#
# Now multiply a $(2, 3)$ matrix by a $(3, 4)$ matrix. Each of the 8 results takes 3 multiplications
# and, by the usual count, 3 additions. That is 48 flops, for $4 \cdot (6 + 12 + 8) = 104$ bytes.
#
# The ratio, flops for each byte, is an op's **intensity**: how much use it gets from what it
# fetches.

# %% [markdown]
# ### Exercise 1 (core): the cost of a linear layer
#
# A linear layer multiplies $N$ rows of width $D$ by a matrix of weights, and gives $N$ rows of
# width $M$. Count its costs as above, leaving out the bias. Then look at your formulas: if $N$, $D$
# and $M$ all double, what happens to the intensity?


# %% tags=["exercise"]
def linear_cost(rows, width_in, width_out):
    """Return the flops and the bytes of the forward pass, in float32."""
    # BEGIN SOLUTION
    flops = 2 * rows * width_in * width_out
    numbers = rows * width_in + width_in * width_out + rows * width_out  # x, the weights, and y
    return flops, 4 * numbers
    # END SOLUTION


# %% tags=["check"]
course.check("linear_cost", linear_cost)

# %% [markdown] tags=["predict", "slide"]
# There is a third cost. Each call has a fixed price, however little it does, because Python must
# prepare it and hand it over. So here is a rough model of an op's time:
#
# $$
# \mathrm{time} = \max\left( \frac{\mathrm{flops}}{\mathrm{flops\ per\ second}}, \;
# \frac{\mathrm{bytes}}{\mathrm{bytes\ per\ second}}, \; \mathrm{time\ for\ a\ call} \right)
# $$
#
# It is a maximum because the three go on at the same time, and the slowest holds up the others.
# Take an **imaginary** GPU with round numbers: $10^{13}$ flops and $3 \cdot 10^{11}$ bytes a
# second, and 10 microseconds for a call.
#
# **Predict, then run.** On 1,000 rows, which of the three limits a linear layer of your model, from
# width 64 to 128? And one of the paper's, from 512 to 2048? And the ReLU that follows each?

# %%
cost_of_linear = course.yours_or_ours("linear_cost")
costs = {
    "your linear": cost_of_linear(1000, 64, 128),
    "your ReLU": (1000 * 128, 8 * 1000 * 128),  # for each number: one flop, one read, one write
    "the paper's linear": cost_of_linear(1000, 512, 2048),
    "the paper's ReLU": (1000 * 2048, 8 * 1000 * 2048),
}
limits = {}
print(f"{'microseconds for':20}arithmetic    memory    a call   intensity   limited by")
for name, (flops, moved) in costs.items():
    times = {"arithmetic": 1e6 * flops / 1e13, "memory": 1e6 * moved / 3e11, "the call": 10}
    limits[name] = max(times, key=times.get)
    columns = "".join(f"{microseconds:10.2f}" for microseconds in times.values())
    print(f"{name:20}{columns}{flops / moved:12.1f}   {limits[name]}")

# %% tags=["claim"]
assert list(limits.values()) == ["the call", "the call", "arithmetic", "memory"]
(linear_flops, _), (relu_flops, relu_bytes) = list(costs.values())[2:]
assert round(linear_flops / relu_flops, -3) == 1000
assert 0.2 < (relu_bytes / 3e11) / (linear_flops / 1e13) < 0.3

# %% [markdown] tags=["answer"]
# Only the paper's linear layer is limited by **arithmetic**, which is the one thing that we bought
# the GPU for. Its ReLU has a thousandth of the flops, and yet takes a quarter as long, waiting for
# **memory**. And both of your model's ops are over before Python can make the next **call**, so the
# GPU would mostly stand idle.
#
# Large matrix products are as fast as they can be. For everything else, the way to speed is not
# less arithmetic. It is fewer bytes and fewer calls.

# %% [markdown] tags=["slide"]
# ## 3. Fusing ops
#
# Here are three cheap steps that often follow a matrix product: add a bias, apply ReLU, and drop
# out. As in lesson 7, `keep` holds 0 for a dropped entry and $1 / (1 - \mathrm{rate})$ for the
# others.
#
# $$ y = \max(x + b, \; 0) \cdot \mathrm{keep} $$
#
# As three ops, each writes a whole array to memory, only for the next to read it back. To **fuse**
# them is to do all three to each number while we have it in hand.

# %%
rng = np.random.default_rng(SEED)
x = mt.Tensor(rng.normal(size=(1000, 128)), requires_grad=True)
bias = mt.Tensor(rng.normal(size=128), requires_grad=True)
keep = (rng.random(x.shape) > 0.2) / 0.8

separate = F.relu(x + bias) * keep
course.draw_graph(separate, x=x, bias=bias)

# %% [markdown] tags=["slide"]
# ### On paper
#
# Count the trips to memory, as whole arrays read or written. The bias is too small to matter.
#
# | | reads | writes | trips | calls |
# |---|---|---|---|---|
# | add | `x` | the sum | 2 | 1 |
# | ReLU | the sum | its result | 2 | 1 |
# | dropout | that result, `keep` | `y` | 3 | 1 |
# | **all three, fused** | `x`, `keep` | `y` | **3**, not 7 | **1**, not 3 |
#
# There is a price. Autograd cannot see inside a fused op, so somebody must derive its backward pass
# by hand. That is why fast libraries are full of the derivations that you have been doing.

# %% [markdown]
# ### Exercise 2 (core): a fused op
#
# Write both passes, and derive the backward one unaided. To save memory, **keep just one array** on
# `self`. Try it on $x + b = (2, -1, 3)$ with `keep` $= (2, 2, 0)$: what is the least that you must
# remember in order to turn any $dy$ into $dx$?


# %% tags=["exercise"]
class BiasReluDropout(mt.Op):
    def forward(self, x, bias, *, keep):
        """x and keep are (N, D), and bias is (D,). Return y."""
        # BEGIN SOLUTION
        z = x + bias
        self.gate = (z > 0) * keep  # the slope of y
        return z * self.gate
        # END SOLUTION

    def backward(self, dy):
        """Return dx and dbias."""
        # BEGIN SOLUTION
        dx = dy * self.gate
        return dx, dx.sum(axis=0)
        # END SOLUTION


# %% tags=["check"]
course.check("bias_relu_dropout", BiasReluDropout)

# %%
Fused = course.yours_or_ours("bias_relu_dropout")
fused = mt.apply(Fused, x, bias, keep=keep)
print("The same numbers:", np.allclose(fused.data, separate.data))
course.draw_graph(fused, x=x, bias=bias)

# %% tags=["claim"]
assert np.allclose(fused.data, separate.data)
both = [mt.grad(y.sum(), [x, bias]) for y in (fused, separate)]
assert all(np.allclose(a, b) for a, b in zip(*both, strict=True))

# %% [markdown]
# The graph has one op for three, and the backward pass has shrunk to one product and a sum. Your
# attention and your layer norm were fused ops too. So is `LinearCrossEntropy`: the $(N, V)$ logits
# are a translator's largest array, and it does all their work in one visit.
#
# But we are only half way. Inside your `forward`, each `+` and `*` is still a call of NumPy, and
# writes an array of its own. To get down to three trips we must write the loop over the numbers
# ourselves, and section 5 does.

# %% [markdown] tags=["slide"]
# ## 4. The same code on a GPU
#
# **CuPy** is a library with NumPy's functions and operators, whose arrays live in a GPU's memory.
# So `x @ w` needs no change at all. Where an op needs a function, it asks the array which library
# it belongs to, and by habit calls the answer `xp`.

# %%
device = choose_device("auto")
has_gpu = device.name == "cuda"
print("Device:", device.description)


def softmax(scores):
    xp = mt.array_module(scores)  # numpy or cupy
    e = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


weights = softmax(to_device(np.array([2.0, 0.0, 0.0]), device.name))
print(mt.array_module(weights).__name__, "gives", to_host(weights))

# %% [markdown]
# Every op in the library is written so, and `model.to("cuda")` moves the parameters. After a change
# like that, the first question is never "is it faster?" but **"is it the same?"**. Without a GPU,
# this cell can only compare the CPU with itself.

# %%
moved_model = new_model(config).to(device.name)
moved_loss, moved_gradients = step(moved_model, batch)
gap = max(np.abs(to_host(a) - b).max() for a, b in zip(moved_gradients, gradients, strict=True))
print(f"loss on the cpu: {loss.item():.5f}, and on {device.name}: {moved_loss.item():.5f}")
print(f"largest difference in any gradient: {gap:.1e}")

# %% tags=["claim"]
assert abs(loss.item() - moved_loss.item()) < 1e-3 and gap < 1e-3

# %% [markdown]
# On a GPU, expect the last digits to differ. It adds the numbers in another order, and each
# addition rounds.
#
# ### Do not wait
#
# A call of CuPy only puts a job in the GPU's queue, and returns at once. Python runs ahead and
# queues the next. But whenever Python needs an actual *number*, as in `loss.item()`, `print(x)` or
# `if x > 0:`, it must wait until the queue is empty. Two rules follow.
#
# - In a training loop, ask for numbers rarely. The GPU is idle while Python fills the queue again.
# - In a timing, ask for one **before you stop the clock**. Otherwise you time only the queueing.
#
# Let us time a step on batches of different sizes. A GPU gets two curves: one on plain CuPy, and
# one with the library's own fused kernels, which you will meet in section 5.


# %% tags=["long"]
def tokens_per_second(model, batch, repeats=3):
    def run_and_wait(times):
        for _ in range(times):
            _, gradients = step(model, batch)
        to_host(gradients[0])  # this waits for everything in the queue

    run_and_wait(1)  # on a GPU, the first step also compiles code
    started = time.perf_counter()
    run_and_wait(repeats)
    return repeats * batch.tokens / (time.perf_counter() - started)


sizes = [1, 4, 16, 64, 256]
batches = [Batch.of(examples[:size]) for size in sizes]
speeds = {"NumPy": (sizes, [tokens_per_second(model, b) for b in batches])}
if has_gpu:
    with cuda.plain():  # the very code that the CPU runs
        speeds["plain CuPy"] = (sizes, [tokens_per_second(moved_model, b) for b in batches])
    speeds["fused kernels"] = (sizes, [tokens_per_second(moved_model, b) for b in batches])
plots.lines(speeds, "sentences in the batch", "target tokens a second", log_x=True, log_y=True)

# %% [markdown]
# Read your curves with section 2 in mind. A step makes about as many calls for 1 sentence as for
# 256. So where a curve climbs, the calls were the limit, and the extra sentences came nearly free.
# Where it is flat or falls, arithmetic or memory is the limit. Where does each of yours bend?

# %% tags=["claim"]
calls = []
for size in (1, 256):
    counter = Stopwatch()
    with watch(counter):
        step(model, Batch.of(examples[:size]))
    calls.append(counter.calls.total())
assert calls[0] <= calls[1] < 1.05 * calls[0]

# %% [markdown]
# ### Train on real text
#
# With a GPU, this cell downloads Multi30k, 29,000 descriptions of photographs in English and
# German, and trains a translator on it. Without one, or without a network, the same call takes a
# few steps on `phrasebook`, far too few to learn anything. To train on Multi30k on your CPU
# instead, which takes many minutes, set `REAL_TEXT = True`.
#
# On real text it ends by translating two sentences. Good answers are *Ein Hund läuft am Strand*
# (word for word, *a dog runs on-the beach*) and *Zwei Männer kochen* (*two men cook*).

# %% tags=["long"]
REAL_TEXT = has_gpu

if REAL_TEXT:
    try:
        data.load_corpus("multi30k")  # downloads it, unless it is here already
    except mt.InputError as error:
        print(f"{error}\nSo we use phrasebook.")
        REAL_TEXT = False

corpus, steps = ("multi30k", None) if REAL_TEXT else ("phrasebook", 20)
translator = mt.train(
    corpus, out="runs/lesson12", steps=steps, seed=SEED, device=device.name, overwrite=True
)
if REAL_TEXT:
    print(*translator.translate(["A dog runs on the beach.", "Two men are cooking."]), sep="\n")
    print(translator.evaluate())  # on the test set

# %% [markdown] tags=["slide"]
# ## 5. Inside a kernel
#
# A program for a GPU is called a **kernel**. It is the *body* of a loop, without the loop. The GPU
# starts it in thousands of **threads** at once, and each is told only its own number. This one is
# the library's, in CUDA C. It fuses dropout with the residual connection.
#
# ```c
# extern "C" __global__ void residual_dropout(
#     const float* x, const float* branch, const float* keep, float* y, long long n) {
#     long long i = thread_number();
#     if (i < n) y[i] = x[i] + branch[i] * keep[i];
# }
# ```

# %% tags=["claim"]
from minitransformer.cuda import launcher

assert """extern "C" __global__ void residual_dropout(
    const float* x, const float* branch, const float* keep, float* y, long long n) {
    long long i = thread_number();
    if (i < n) y[i] = x[i] + branch[i] * keep[i];
}""" in launcher.source("dropout")
assert launcher.THREADS == 512

# %% [markdown]
# - `extern "C" __global__ void` means "a kernel, which returns nothing". It writes into `y`.
# - `float* x` is where an array starts in memory, and `const` promises only to read it. A kernel
#   knows no shapes. It sees the rows laid end to end, so entry $(r, c)$ is at place $r \, D + c$.
# - `long long` is an integer. `n` is the number of entries, and thread `i` looks after entry `i`.
# - Threads start in groups called **thread blocks**, here of 512. So 1,000 entries get 1,024
#   threads, and `if (i < n)` keeps the last 24 from writing over whatever lies beyond `y`. Nothing
#   else would stop them.
#
# The product `branch[i] * keep[i]` never goes to memory. That is fusion, all the way.
#
# ### Exercise 3 (core): think like a thread
#
# Write the kernel for exercise 2's $y$, in Python. It has no loop and no slices, and works on
# single numbers. The only puzzle is which entry of `bias` belongs to entry `i`.


# %% tags=["exercise"]
def one_thread(i, x, bias, keep, y, n, width):
    """Do the work of thread i. x, keep and y are flat, with n entries; bias has `width` entries."""
    # BEGIN SOLUTION
    if i < n:
        y[i] = max(x[i] + bias[i % width], 0) * keep[i]
    # END SOLUTION


# %% tags=["check"]
course.check("one_thread", one_thread)

# %% [markdown] tags=["slide"]
# Now we play the GPU, with a kernel for section 3's fused $y$. A GPU makes no promise about which
# thread runs first, so we shuffle them. Here is `y` when half of the threads have run, and when all
# have. Grey is not written yet.

# %% tags=["slide"]
kernel = course.yours_or_ours("one_thread")
few_x, few_keep, few_bias = x.data[:4, :6], keep[:4, :6], bias.data[:6]
y, pictures = np.full(24, np.nan), {}
for done, i in enumerate(np.random.default_rng(SEED).permutation(32), start=1):
    kernel(i, few_x.ravel(), few_bias, few_keep.ravel(), y, 24, 6)
    if done % 16 == 0:
        pictures[f"after {done} threads"] = y.reshape(4, 6).copy()
plots.heatmaps(pictures | {"NumPy": separate.data[:4, :6]}, shared_scale=True, annotate=False)

# %% tags=["claim"]
assert np.allclose(y.reshape(4, 6), separate.data[:4, :6])

# %% [markdown]
# ### When threads must talk
#
# That was easy because no entry needed another. Layer norm is harder: every entry needs the mean
# of its row. Threads run in teams of 32, called **warps**, which move in step and can hand each
# other numbers directly. The library gives each row to one warp, and adds up with this:
#
# ```c
# for (int apart = 16; apart > 0; apart /= 2) x += __shfl_xor_sync(0xffffffff, x, apart);
# ```
#
# Each thread has an `x` of its own. The long name means "my partner's `x`", and the partner of
# thread `i` is thread `i ^ apart`: the number `i` with one binary digit flipped. With four threads:
#
# | | thread 0 | thread 1 | thread 2 | thread 3 |
# |---|---|---|---|---|
# | at first | 1 | 2 | 3 | 4 |
# | partners 2 apart | 1 + 3 | 2 + 4 | 3 + 1 | 4 + 2 |
# | partners 1 apart | 4 + 6 | 6 + 4 | 4 + 6 | 6 + 4 |
#
# *Every* thread ends up with the total, and 32 threads need only five rounds.
#
# ### Exercise 4 (optional): the sum of a warp
#
# Do the same in NumPy, where `^` works on arrays too. With this in hand, you can read all of
# `layer_norm_forward` in `minitransformer/cuda/layer_norm.cu`.


# %% tags=["exercise"]
def warp_rounds(x):
    """x has one number for each of 2, 4, 8, ... threads. Return a list: x after each round."""
    # BEGIN SOLUTION
    threads, apart, rounds = np.arange(len(x)), len(x) // 2, []
    while apart > 0:
        x = x + x[threads ^ apart]
        rounds.append(x)
        apart //= 2
    return rounds
    # END SOLUTION


# %% tags=["check"]
course.check("warp_rounds", warp_rounds)

# %% [markdown] tags=["slide"]
# ## 6. More than one worker
#
# The paper used eight GPUs. How do eight workers train one model? The loss is a sum over sentences,
# so its gradient is a sum too. Cut the batch into **shards**, and give one to each worker, with a
# copy of the parameters. Each runs both passes. Then combine their gradients, and take one step.
#
# This is **data parallelism**. The workers may be GPUs, machines, or the cores of your laptop.

# %% [markdown] tags=["predict", "slide"]
# Our `step` returns the gradient of the *average* loss for a token. We give the 32 shortest
# sentences of the batch to one worker, and the 32 longest to another.
#
# **Predict, then run.** Is the average of their two gradients the gradient of the whole batch?


# %%
def flat_gradient(batch):
    return np.concatenate([gradient.ravel() for gradient in step(model, batch)[1]])


def off_by(gradient):
    return np.linalg.norm(gradient - whole) / np.linalg.norm(whole)


by_length = sorted(examples[:64], key=lambda example: len(example[1]))
shards = [Batch.of(by_length[:32]), Batch.of(by_length[32:])]
whole, of_shards = flat_gradient(batch), [flat_gradient(shard) for shard in shards]
tokens = [shard.tokens for shard in shards]
print("tokens in each shard:", tokens)
print(f"the average of the two is off by {off_by(np.mean(of_shards, axis=0)):.4%}")

# %% tags=["claim"]
assert 0.01 < off_by(np.mean(of_shards, axis=0)) < 0.15

# %% [markdown] tags=["answer"]
# No: it is off by several per cent. That is the worst kind of bug, as the loss would still fall.
#
# Say that one shard has a single token, whose gradient is 4, and the other has three, with 0 each.
# The average over tokens is 1. The average of the two averages is 2. The lone token got as many
# votes as the other three together.

# %% [markdown]
# ### Exercise 5 (core): combine the shards
#
# Give every token one vote. `gradients` is a list of arrays, and `tokens` is a list of counts.


# %% tags=["exercise"]
def combine_shards(gradients, tokens):
    """gradients[i] is the average over the tokens[i] tokens of shard i. Return the batch's."""
    # BEGIN SOLUTION
    return sum(count * g for count, g in zip(tokens, gradients, strict=True)) / sum(tokens)
    # END SOLUTION


# %% tags=["check"]
course.check("combine_shards", combine_shards)

# %%
combine = course.yours_or_ours("combine_shards")
print(f"off by {off_by(combine(of_shards, tokens)):.4%}")

# %% tags=["claim"]
assert off_by(combine(of_shards, tokens)) < 1e-4

# %% [markdown]
# Only rounding is left. The library has been doing this for you since lesson 10: each shard returns
# its *summed* loss and gradient, and the total is divided once, by the tokens of the whole batch.
#
# One worker can also take the shards in turn. That is no faster, but it lets a batch be larger than
# the memory, and is called **gradient accumulation**.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Profile before you change anything, and check the numbers after.
# - An op is limited by arithmetic, by memory or by its call. Count, to find out which.
# - Fusing saves bytes and calls, and costs a backward pass by hand.
# - A kernel is the body of a loop, run by thousands of threads in no fixed order.
# - Gradients add, so a batch can be sharded. Weigh the shards by their tokens.
#
# **In the paper:** sections 4 and 5.2 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). Its case against recurrence is
# today's lesson: all positions at once make a few large products, and not many small calls.
#
# **In the library:** `minitransformer/backend/arrays.py` is the switch between NumPy and CuPy,
# `minitransformer/cuda/fused.py` launches the kernels, and `minitransformer/training/shards.py`
# shares out a batch. `docs/gpu.md` says how to set up a GPU, and how far that path has been tested.
#
# **Next:** this lesson was an elective, and so are two that ask other questions. Lesson 13, "Why
# attention?", sets the Transformer against its rivals. Lesson 14, "Inside a trained model", looks
# at what it has learned. The core track goes on in lesson 15, "All yours".
