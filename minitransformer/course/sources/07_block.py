# %% [markdown] tags=["slide"]
# # Lesson 7: The rest of a block
#
# Whisper a sentence down a line of thirty people, and little of it reaches the far end.
#
# The paper's model has thirty sublayers. A sentence has to get up through them, and a gradient has
# to get all the way back down. If each passes on 60% of what it is given, thirty pass on two parts
# in ten million. **How do you stack many sublayers, and still hear the bottom one?**
#
# **You need:** linear layers and ReLU (lesson 3), modules (lesson 4), and the habit of asking where
# each entry was used (lesson 5). You need no earlier code.
#
# **You will learn:** the feed-forward network; residual connections; layer norm, which has the
# hardest backward pass of the course; dropout; and why it matters where the norm goes.
#
# **Time:** about 75 minutes, with pencil and paper. Section 4 deserves a third of it. If time runs
# short, leave the last experiment of section 6.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, nn, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown] tags=["slide"]
# A **sublayer** is an attention or a feed-forward network. With the "add & norm" that follows it,
# it makes a **block**, and that is all that *block* means in this course. In lesson 8, two or three
# blocks make a layer of the encoder or the decoder. Today you write the coloured boxes.

# %% tags=["slide"]
plots.model_diagram(lit=["feed_forward", "add_norm"])

# %% [markdown] tags=["slide"]
# ## 1. Feed-forward: time to think
#
# Attention fetches. What it hands back is an average of values, and a word still has to make
# something of that. So each word's vector goes, alone, through a small network like lesson 3's:
#
# $$ y = \mathrm{relu}(x W_1^\top + b_1) \, W_2^\top + b_2 $$
#
# The first layer **expands** from $D$ columns to many more, in the paper from 512 to 2048. The
# second **contracts** to $D$ again. Every position uses the same weights, and none sees another.

# %% [markdown]
# ### On paper
#
# Say that attention has fetched two facts into a word's vector: $a$ is 1 if the subject is plural,
# and $b$ is 1 if the verb is. Do they disagree? No linear layer can say, since raising $a$ must
# raise the answer when $b = 0$, and lower it when $b = 1$. But two hidden units can:
#
# $$ \mathrm{relu}(a - b) + \mathrm{relu}(b - a) $$
#
# Try all four cases. Each hidden unit watches for one pattern, and is silent otherwise. The second
# layer says what to write when it fires. Without the ReLU, the sum would always be 0.
#
# ### Exercise 1 (core): the feed-forward network
#
# Write it as a module, from `nn.Linear(inputs, outputs)` and `F.relu`. Name the two layers `expand`
# and `contract`, so that saved weights fit. A linear layer acts on the last axis only, so you need
# no loop over the positions. Here `x` is a tensor, so NumPy's `maximum` will not do.


# %% tags=["exercise"]
class MyFeedForward(nn.Module):
    def __init__(self, width, hidden):
        """width is D, and hidden is the number of columns between the two layers."""
        # BEGIN SOLUTION
        self.expand = nn.Linear(width, hidden)
        self.contract = nn.Linear(hidden, width)
        # END SOLUTION

    def forward(self, x):
        """x is a tensor, (..., D). Return one of the same shape."""
        # BEGIN SOLUTION
        return self.contract(F.relu(self.expand(x)))
        # END SOLUTION


# %% tags=["check"]
course.check("feed_forward", MyFeedForward)

# %% [markdown] tags=["slide"]
# ## 2. Residuals: a way round
#
# A sublayer's output has the shape of its input, so we can stack as many as we like. There are two
# ways to join them. A sublayer $f$ can *replace* the vector, or it can *add a correction* to it:
#
# $$ y = f(x) \qquad \text{or} \qquad y = x + f(x) $$
#
# The second is a **residual connection**. There $x$ is used twice, so two gradients come back:
#
# $$ dx = dy + (\text{what comes back through } f) $$
#
# However little gets through $f$, the first term is $dy$ itself, untouched.

# %% [markdown] tags=["predict"]
# We will stack 24 fresh feed-forward networks in each way, send a gradient of size 1 in at the top,
# and measure it at each level. By *size* we mean the standard deviation of the entries, which
# is their typical distance from their mean. Its square is the variance.
#
# **Predict, then run.** For each way, will the gradient at the bottom be nearest to a millionth,
# a thousandth, 1, or 30?

# %% tags=["slide"]
FeedForward = course.yours_or_ours("feed_forward")


def measure(join, depth=24, last=lambda x: x):
    """Stack `join(x, f)` for fresh sublayers f. Return lists of sizes, from the bottom up."""
    rng = np.random.default_rng(SEED)
    levels = [mt.Tensor(rng.normal(size=(64, 32)), requires_grad=True)]  # 64 words, and D = 32
    with mt.seeded(SEED):
        sublayers = [FeedForward(32, 128) for _ in range(depth)]
    for f in sublayers:
        levels.append(join(levels[-1], f))
    weights = [f.contract.weight for f in sublayers]
    gradients = mt.grad(last(levels[-1]), levels + weights, rng.normal(size=(64, 32)))
    return {
        "vectors": [x.data.std() for x in levels],
        "gradients": [gradient.std() for gradient in gradients[: depth + 1]],
        "weight gradients": [gradient.std() for gradient in gradients[depth + 1 :]],
    }


stacks = {"f(x)": measure(lambda x, f: f(x)), "x + f(x)": measure(lambda x, f: x + f(x))}
for name, sizes in stacks.items():
    top, bottom = sizes["vectors"][-1], sizes["gradients"][0]
    print(f"{name:9} vectors at the top: {top:<9.2g} gradient at the bottom: {bottom:.2g}")

curves = {name: sizes["gradients"] for name, sizes in stacks.items()}
plots.lines(curves, "level (the gradient travels from right to left)", "its size", log_y=True)

# %% tags=["claim"]
for what, place in [("gradients", 0), ("vectors", -1)]:
    assert 0.53 < stacks["f(x)"][what][place] ** (1 / 24) < 0.6
    assert 1.12 < stacks["x + f(x)"][what][place] ** (1 / 24) < 1.17

# %% [markdown] tags=["answer"]
# About a millionth without residuals, and nearest to 30 with them. The lines are straight on a log
# scale, since each sublayer multiplies by much the same factor.
#
# A fresh sublayer here passes on about 0.57 of what it is given, and $0.57^{24}$ is a millionth.
# Larger starting weights would raise the factor, but anything other than 1 is ruinous in the end.
#
# With the residual nothing is lost, but each sublayer piles more on top. The variances of unrelated
# terms add, so the factor is $\sqrt{1 + 0.57^2} = 1.15$. The vectors grow in the same way going up.
# Lesson 5 showed what large vectors do to a softmax, so we need something to hold their size.

# %% [markdown] tags=["slide"]
# ## 3. Layer norm: a volume control
#
# Take one word's vector, of $D$ numbers. Subtract its mean, and divide by its standard deviation.
# Whatever came in, what goes out has mean 0 and size 1. In small steps, which we will want later:
#
# $$
# \begin{aligned}
# c_i &= x_i - \frac{1}{D} \sum_j x_j && \text{centre it} && (1) \\
# \mathrm{var} &= \frac{1}{D} \sum_j c_j^2 && \text{its variance} && (2) \\
# r &= (\mathrm{var} + \epsilon)^{-1/2} && \text{one over its size} && (3) \\
# \hat x_i &= c_i \, r && \text{rescale it} && (4) \\
# y_i &= g_i \, \hat x_i + b_i && \text{gain and bias} && (5)
# \end{aligned}
# $$

# %% [markdown] tags=["slide"]
# The tiny $\epsilon$ saves a constant row from a division by 0. The **gain** $g$ and the **bias**
# $b$ are parameters, which start as ones and zeros. They let training choose another size and
# centre for each column, the same for all words.
#
# Each row is normalised alone. So a word is not affected by the padding, by the future, or by the
# other sentences of its batch, and no mask is needed.

# %% [markdown]
# ### On paper
#
# Take $x = (1, 1, 5, 5)$ and $\epsilon = 0$. The mean is 3, so $c = (-2, -2, 2, 2)$. Then
# $\mathrm{var} = 4$, $r = 0.5$ and $\hat x = (-1, -1, 1, 1)$.
#
# **Your turn.** Do the same for $x + 10$, and for $3x$. Then run the cell, whose last row nudges
# just one entry of $x$.

# %% tags=["slide"]
x = np.array([1.0, 1, 5, 5])
rows = np.array([x, x + 10, 3 * x, x + np.array([1, 0, 0, 0])])
x_hat = F.layer_norm(rows, np.ones(4), np.zeros(4), eps=0).data
plots.heatmaps({"in": rows, "out": x_hat}, ["x", "x + 10", "3x", "x, nudged"], shared_scale=True)

# %% tags=["claim"]
assert np.allclose(x_hat[:3], [-1, -1, 1, 1]) and (np.abs(x_hat[3] - x_hat[0]) > 0.01).all()

# %% [markdown] tags=["slide"]
# Layer norm is blind to a shift and to a stretch. And one nudged input has moved **all four**
# outputs, because it moved the mean and the variance. That is what makes the backward pass hard.

# %% [markdown] tags=["slide"]
# ## 4. The backward pass of layer norm
#
# Do not try to differentiate it all at once. We have five easy steps, so undo them last first, and
# ask at each where the entry was used. Here is the map. Wherever two arrows leave a box going
# forward, two gradients add going back.

# %% tags=["slide"]
boxes = ["x", "mean", "c", "var", "r", "x_hat", "y"]
arrows = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (2, 5), (4, 5), (5, 6)]
plots.graph([plots.GraphNode(box) for box in boxes], arrows)

# %% [markdown] tags=["slide"]
# **Back through (5).** Every row $n$ of the batch uses the same gain and bias, so their gradients
# add up over the rows. Within a row, $\hat x_i$ is used once, with slope $g_i$:
#
# $$
# db_i = \sum_n dy_{ni} \qquad dg_i = \sum_n dy_{ni} \, \hat x_{ni} \qquad
# d\hat x_i = dy_i \, g_i \qquad (6)
# $$
#
# **Back through (4) and (3), to the variance.** The one number $r$ is used in every entry of the
# row, with slope $c_i$. And by the power rule, the slope of (3) is
# $-\frac{1}{2} (\mathrm{var} + \epsilon)^{-3/2}$, which is $-\frac{1}{2} r^3$. So
#
# $$ dr = \sum_i d\hat x_i \, c_i \qquad d\mathrm{var} = -\frac{1}{2} r^3 \, dr \qquad (7) $$

# %% [markdown] tags=["slide"]
# **Back to the centred row.** The entry $c_j$ is used twice: in (4) with slope $r$, and in (2) with
# slope $2 c_j / D$.
#
# $$ dc_j = d\hat x_j \, r + d\mathrm{var} \, \frac{2 c_j}{D} \qquad (8) $$
#
# **Back through (1).** The entry $x_j$ is used in $c_j$ with slope 1. Through the mean, it is also
# used in *every* $c_i$, with slope $-1 / D$.
#
# $$ dx_j = dc_j - \frac{1}{D} \sum_i dc_i \qquad (9) $$
#
# Centring a row going forward centres its gradient going back.

# %% [markdown]
# ### On paper
#
# Keep $c = (-2, -2, 2, 2)$ and $r = 0.5$, and say that $d\hat x = (4, 0, 0, 0)$.
#
# - By (7), $dr = -8$, and $d\mathrm{var} = -0.5 \cdot 0.125 \cdot (-8) = 0.5$.
# - By (8), $dc = (2, 0, 0, 0) + 0.25 \, c = (1.5, -0.5, 0.5, 0.5)$.
# - Its mean is $0.5$. So by (9), $dx = (1, -1, 0, 0)$.
#
# The loss cared only for the first output, and yet the second input gets a gradient just as large.

# %% tags=["claim"]
row = mt.Tensor(x, requires_grad=True)
F.layer_norm(row, np.ones(4), np.zeros(4), eps=0).backward(np.array([4.0, 0, 0, 0]))
assert np.allclose(row.grad, [1, -1, 0, 0])

# %% [markdown]
# ### Exercise 2 (core): step by step
#
# Write (7), (8) and (9) for $N$ rows at once. Every sum runs along a row, and `keepdims=True` keeps
# it as a column that broadcasts. The check goes in the order `dvar`, `dc`, `dx`, so return `None`
# for those that you have not reached. (It shortens `dvar` to `dv`, which here has nothing to do
# with attention's values.)


# %% tags=["exercise"]
def back_through_norm(c, r, dx_hat):
    """c and dx_hat are (N, D), and r is (N, 1). Return dvar (N, 1), dc (N, D) and dx (N, D)."""
    # BEGIN SOLUTION
    dr = (dx_hat * c).sum(axis=-1, keepdims=True)  # (7)
    dvar = -0.5 * r**3 * dr  # (7)
    dc = dx_hat * r + dvar * 2 * c / c.shape[-1]  # (8)
    dx = dc - dc.mean(axis=-1, keepdims=True)  # (9)
    return dvar, dc, dx
    # END SOLUTION


# %% tags=["check"]
course.check("back_through_norm", back_through_norm)

# %% [markdown] tags=["slide"]
# ### Tidying up
#
# That is a correct backward pass, but a little algebra shows what it means. Put (7) into (8). Of
# the three factors $r$, two pair up with a $c$ to make an $\hat x$:
#
# $$
# dc_j = r \, d\hat x_j - \frac{r^3 c_j}{D} \sum_i d\hat x_i \, c_i
# = r \left( d\hat x_j - \hat x_j \cdot \frac{1}{D} \sum_i d\hat x_i \, \hat x_i \right)
# $$
#
# Then (9) subtracts the mean of this. The second term has mean 0 already, because $\hat x$ has. So
# only the first term changes.

# %% [markdown] tags=["slide"]
# Multiply entry by entry, and take each mean along the row. Then the backward pass is one line:
#
# $$
# dx = r \, \Big( d\hat x - \mathrm{mean}(d\hat x)
# - \hat x \; \mathrm{mean}(d\hat x \; \hat x) \Big) \qquad (10)
# $$
#
# Start from what the loss asks for, $d\hat x$. **Take away the part that asks for a shift, and the
# part that asks for a stretch**, since layer norm would undo both. Then scale by $r$, as the
# forward pass did.

# %% [markdown]
# On paper: both sums are easy, $4$ and $-4$, so the means are $1$ and $-1$. The first entry is
# $0.5 \cdot (4 - 1 - 1) = 1$, as before. Check the other three.
#
# ### Exercise 3 (core): the whole op
#
# Write (1) to (5) going forward, and (6) and (10) going back. Your translator will run on this in
# lesson 10, where `x` is $(B, T, D)$. The sums in (6) must then run over *all* the axes in front,
# however many there are, and `a.reshape(-1, D)` turns those into one.
#
# The stages are the forward pass, `dbias`, `dgain` and `dx`, so you can start with
# `return None, None, dbias`.


# %% tags=["exercise"]
class MyLayerNorm(mt.Op):
    def forward(self, x, gain, bias, *, eps=1e-5):
        """x is (..., D); gain and bias are (D,). Return y. Save what backward needs on self."""
        # BEGIN SOLUTION
        c = x - x.mean(axis=-1, keepdims=True)  # (1)
        var = (c * c).mean(axis=-1, keepdims=True)  # (2)
        self.r = 1 / np.sqrt(var + eps)  # (3)
        self.x_hat, self.gain = c * self.r, gain  # (4)
        return gain * self.x_hat + bias  # (5)
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., D). Return dx, dgain and dbias."""
        # BEGIN SOLUTION
        x_hat, D = self.x_hat, dy.shape[-1]
        dbias = dy.reshape(-1, D).sum(axis=0)  # (6)
        dgain = (dy * x_hat).reshape(-1, D).sum(axis=0)  # (6)
        dx_hat = dy * self.gain  # (6)
        shift = dx_hat.mean(axis=-1, keepdims=True)
        stretch = x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)
        return self.r * (dx_hat - shift - stretch), dgain, dbias  # (10)
        # END SOLUTION


# %% tags=["check"]
course.check("layer_norm", MyLayerNorm)

# %% [markdown] tags=["slide"]
# ## 5. Dropout: do not lean on any one number
#
# A large model can learn its training sentences by heart, through fragile coincidences among its
# columns. **Dropout** makes those unreliable. At each step of training it sets a random share of
# the entries to 0, so whatever matters has to be said in more than one way. That share is the
# **rate**, and the paper takes 0.1.
#
# $$
# y_i = x_i \, m_i \qquad m_i = \begin{cases} 0 & \text{with probability rate} \cr
# 1 / (1 - \text{rate}) & \text{otherwise} \end{cases} \qquad (11)
# $$
#
# The survivors are scaled up so that $m_i$ is 1 on average. At a rate of 0.5, a 3 becomes 0 or 6.
# So when training is over, we can just leave dropout out.

# %% [markdown]
# A module knows whether to drop anything from its flag `self.training`. Calling `model.eval()`
# clears the flag in a module and all its parts, and `model.train()` sets it again. Here is a row of
# numbers, three draws of dropout, and the average of many.

# %% tags=["slide"]
x = np.arange(1.0, 9)
with mt.seeded(SEED):
    draws = F.dropout(np.tile(x, (10_000, 1)), 0.5, training=True).data
evaluated = F.dropout(x, 0.5, training=False).data

labels = ["x", "a draw", "another", "a third", "mean of 10,000", "not training"]
plots.heatmap(np.array([x, *draws[:3], draws.mean(axis=0).round(1), evaluated]), labels)

# %% tags=["claim"]
assert np.allclose(draws.mean(axis=0), x, rtol=0.04) and np.array_equal(evaluated, x)
assert set((draws / x).ravel()) == {0, 2}

# %% [markdown]
# ### Exercise 4 (core): the dropout op
#
# How can a random function have a gradient? We differentiate the function that actually ran: once
# $m$ is drawn, it is a constant. So the library draws it first, and hands it to the op as `keep`,
# scaled already. Write (11), and derive its backward pass.


# %% tags=["exercise"]
class MyDropout(mt.Op):
    def forward(self, x, *, keep):
        """keep has the shape of x, and each of its entries is 0 or 1 / (1 - rate). Return y."""
        # BEGIN SOLUTION
        self.keep = keep
        return x * keep
        # END SOLUTION

    def backward(self, dy):
        """Return dx."""
        # BEGIN SOLUTION
        return dy * self.keep
        # END SOLUTION


# %% tags=["check"]
course.check("dropout", MyDropout)

# %% [markdown] tags=["slide"]
# ## 6. Add & norm
#
# Now we wrap all three around a sublayer $f$. The paper adds first and normalises after, which is
# called **post-norm**. Most later models normalise only what the sublayer reads, which is
# **pre-norm**:
#
# $$
# \begin{aligned}
# y &= \mathrm{norm}\big(x + \mathrm{dropout}(f(x))\big) && \text{post-norm} \\
# y &= x + \mathrm{dropout}\big(f(\mathrm{norm}(x))\big) && \text{pre-norm}
# \end{aligned}
# $$
#
# In both, dropout touches the correction and never $x$ itself: the way round must stay open. A
# pre-norm stack never normalises its running sum, so it ends with one more norm at the top.

# %% [markdown]
# ### Exercise 5 (core): the residual connection
#
# Write both. `nn.LayerNorm(width)` is a module that holds a gain and a bias, and runs the layer
# norm op on them. For dropout, use `F.dropout(tensor, rate, training)`, whose signature calls the
# rate `p`, as PyTorch's does. In lesson 10, both will run your own ops.


# %% tags=["exercise"]
class MyResidual(nn.Module):
    def __init__(self, width, dropout=0.0, norm="post"):
        self.norm = nn.LayerNorm(width)
        self.dropout = dropout  # the rate
        self.norm_first = norm == "pre"

    def forward(self, x, sublayer):
        """x is a tensor, (..., D), and sublayer is the function f. Return y, of the same shape."""
        # BEGIN SOLUTION
        if self.norm_first:
            return x + F.dropout(sublayer(self.norm(x)), self.dropout, self.training)
        return self.norm(x + F.dropout(sublayer(x), self.dropout, self.training))
        # END SOLUTION


# %% tags=["check"]
course.check("residual", MyResidual)

# %% [markdown]
# Back to our stack of 24. Does the gradient now arrive in good health?

# %% tags=["slide"]
Residual = course.yours_or_ours("residual")


def measure_with(norm, depth=24):
    last = nn.LayerNorm(32) if norm == "pre" else lambda x: x
    return measure(lambda x, f: Residual(32, 0.0, norm)(x, f), depth, last)


normed = {f"{norm}-norm": measure_with(norm) for norm in ["post", "pre"]}
curves = {name: sizes["gradients"] for name, sizes in normed.items()}
curves["no norm"] = stacks["x + f(x)"]["gradients"]
title = "The gradient in the stack of 24"
plots.lines(curves, "level (it travels from right to left)", "its size", title, log_y=True)

# %% tags=["claim"]
assert all(0.5 < sizes["gradients"][0] < 2 for sizes in normed.values())
assert normed["pre-norm"]["gradients"][-1] < 0.5 < normed["post-norm"]["gradients"][-1]

# %% [markdown] tags=["predict"]
# With either, the gradient reaches the bottom within a factor of 2 of the size that it was sent in
# with. That answers today's question. But the two curves differ at the top, so let us look there.
#
# A step of training changes *every* block, and all those changes add up in the output. We will
# measure the gradient of the top block's weights, in stacks of 2 to 64 blocks.
#
# **Predict, then run.** As the stack gets deeper, does that gradient grow, stay as it is, or
# shrink? Answer for post-norm and for pre-norm. (Think of the $r$ in (10), at the very last norm.)

# %%
depths = [2, 4, 8, 16, 32, 64]
at_top = {
    norm: [measure_with(norm, depth)["weight gradients"][-1] for depth in depths]
    for norm in ["post", "pre"]
}
curves = {f"{norm}-norm": (depths, sizes) for norm, sizes in at_top.items()}
plots.lines(curves, "blocks in the stack", "gradient of the top weights", log_x=True, log_y=True)

# %% tags=["claim"]
assert max(at_top["post"]) < 1.5 * min(at_top["post"])
assert at_top["pre"][-1] < at_top["pre"][0] / 2.5
running_sum = measure_with("pre", 64)["vectors"]
assert 1.6 < running_sum[64] / running_sum[16] < 2.2

# %% [markdown] tags=["answer"]
# With post-norm it stays about the same, and with pre-norm it shrinks.
#
# In post-norm, the top block adds its correction to a vector of size 1, however many blocks lie
# below. It always has a loud voice. In pre-norm it adds to the running sum of all the corrections,
# which grows like the square root of the depth. The last norm divides by that size, and by (10) it
# divides the gradient too.
#
# So a deep pre-norm stack turns its own volume down, while a deep post-norm stack has more and more
# blocks, all as loud as ever. This is one reason why post-norm is touchier early in training. The
# paper starts with very small steps, and you will meet that *warm-up* in lesson 9.

# %% [markdown]
# ## 7. On your own
#
# ### Exercise 6 (optional): a norm with no mean
#
# Many recent models skip the centring and the bias, and divide by the row's root mean square. This
# is **RMS norm**:
#
# $$ y_i = g_i \, x_i \, r \qquad r = \Big( \frac{1}{D} \sum_j x_j^2 + \epsilon \Big)^{-1/2} $$
#
# The forward pass is written for you. First guess the backward pass, from what (10) *means*: what
# is this norm still blind to? Then derive it step by step, and see whether you were right.


# %% tags=["exercise"]
class RMSNorm(mt.Op):
    def forward(self, x, gain):
        """x is (N, D), and gain is (D,)."""
        self.r = ((x**2).mean(axis=-1, keepdims=True) + 1e-5) ** -0.5  # (N, 1)
        self.x_hat, self.gain = x * self.r, gain
        return gain * self.x_hat

    def backward(self, dy):
        """Return dx and dgain."""
        # BEGIN SOLUTION
        dx_hat = dy * self.gain
        stretch = self.x_hat * (dx_hat * self.x_hat).mean(axis=-1, keepdims=True)
        return self.r * (dx_hat - stretch), (dy * self.x_hat).sum(axis=0)
        # END SOLUTION


# %% tags=["check"]
course.check("rms_norm", RMSNorm)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Attention moves things between words. Feed-forward works on each word alone.
# - A residual connection gives the gradient a way round every sublayer.
# - Layer norm holds the size steady. Its backward pass removes the shift and the stretch.
# - Dropout is a multiplication by a constant, drawn afresh at each step, and only in training.
# - Post-norm normalises the sum. Pre-norm normalises only what the sublayer reads.
#
# **In the paper:** sections 3.1 (add & norm), 3.3 (feed-forward) and 5.4 (dropout) of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762).
#
# **In the library:** `minitransformer/ops/layer_norm.py` and `minitransformer/ops/dropout.py` are
# today's ops, and `minitransformer/nn/layers.py` has the modules. `docs/derivations/layer-norm.md`
# and `docs/derivations/relu-dropout.md` derive them.
#
# **Next:** you have now met every backward pass in a Transformer. Lesson 8 puts the parts together.
