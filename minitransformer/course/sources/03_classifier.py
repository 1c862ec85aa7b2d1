# %% [markdown] tags=["slide"]
# # Lesson 3: A first classifier
#
# *The dog* is *der Hund*, but *the road* is *die Straße*, and *the house* is *das Haus*. A
# translator does one thing over and over: it **chooses** the next word from a list.
#
# But gradient descent needs slopes, and a choice has none. Nudge a parameter, and *der* either
# stays *der* or jumps to *die*. **How can a machine learn to choose?**
#
# **You need:** ops and the chain rule (lesson 1), and tensors (lesson 2). You need no earlier code.
#
# **You will learn:** the linear layer, ReLU, softmax and cross-entropy, each with its backward
# pass; how to keep exponentials from overflowing; and the loop that trains every model in this
# course. In lesson 10, your translator will train on your linear layer, ReLU and cross-entropy.
#
# **Time:** about 75 minutes, with pencil and paper. It is a full lesson, so there is a place to
# stop after section 4: about 40 minutes before it, and 35 after.

# %% tags=["setup"]
import numpy as np
from IPython.display import display

import minitransformer as mt
from minitransformer import course, nn, optim, plots
from minitransformer.nn import functional as F
from minitransformer.plots import style

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# A model that chooses from a list is a **classifier**. The Transformer ends in one, and its
# feed-forward boxes are made of the same parts.

# %% tags=["slide"]
plots.model_diagram(lit=["feed_forward", "output", "loss", "optimizer"])

# %% [markdown] tags=["slide"]
# ## 1. The task
#
# Words must wait until lesson 4, so we take a choice that we can see. Each example is a point with
# two coordinates, on one of three arms of a spiral. The number of its arm, 0, 1 or 2, is its
# **class**. The right class of an example is called its **target**.
#
# We make 300 points to learn from, and 300 more for a **test** that the model never trains on.
# Getting those right shows that it has learnt the spiral, and not just the points.


# %% tags=["slide"]
def spiral(rng, count):
    """Return points (count, 2) and their targets (count,)."""
    targets, radius = rng.integers(3, size=count), rng.uniform(0.2, 2, size=count)
    angle = 2 * np.pi * targets / 3 + 2.5 * radius + rng.normal(0, 0.2, size=count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), targets


def draw(panels):
    """Draw the test points on the colours that each {title: points -> probabilities} gives."""
    figure = style.new_figure(3.3 * len(panels), 3.5, constrained=True)
    colours = np.array([[0, 0.45, 0.7], [0.84, 0.37, 0], [0, 0.62, 0.45]])
    grid = np.stack(np.meshgrid(*[np.linspace(-2.2, 2.2, 120)] * 2), axis=-1)  # (120, 120, 2)
    for place, (title, probabilities) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place, xticks=[], yticks=[])
        axes.set_title(title, size=10)
        p = probabilities(grid)
        sureness = 0.5 * np.sqrt(abs(p.max(axis=-1) - 1 / 3))
        axes.imshow(np.dstack([colours[p.argmax(-1)], sureness]), extent=[-2.2, 2.2, 2.2, -2.2])
        for target, marker in enumerate("os^"):
            arm = test_points[test_targets == target]
            axes.scatter(*arm.T, s=9, color=colours[target], marker=marker)
        axes.invert_yaxis()
    return figure


rng = np.random.default_rng(SEED)
points, targets = spiral(rng, 300)
test_points, test_targets = spiral(rng, 300)
draw({"Which arm is a point on?": lambda grid: np.full(grid.shape, 1 / 3)})

# %% [markdown] tags=["slide"]
# The trick is **not to choose** until training is over. The model gives each class a score, the
# scores become probabilities, and the loss asks how much probability went to the target. All of
# that has slopes.
#
# $$
# \text{point} \xrightarrow{\text{ linear, ReLU, linear }} \text{scores}
# \xrightarrow{\text{ softmax }} \text{probabilities}
# \xrightarrow{\text{ cross-entropy }} \text{loss}
# $$
#
# So there are four ops to write. For each, `backward` is given $dy$, the loss's gradient with
# respect to the output, and owes the gradient of each input. Lesson 1's rule finds it: ask **where
# an entry was used**, multiply along each path, and add up the paths.

# %% [markdown] tags=["slide"]
# ## 2. The linear layer
#
# Lesson 1's taxi fare was a weight times an input, plus a constant. A **linear layer** is the same
# with many inputs and many outputs. Each output $o$ has its own row of **weights** $W$, and its own
# constant, the **bias** $b_o$:
#
# $$ y_{no} = \sum_i x_{ni} \, W_{oi} + b_o \qquad\qquad y = x \, W^\top + b $$
#
# The letter $n$ counts examples. We stack $N$ of them as the rows of $x$, a **batch**, and one
# matrix product serves them all. So $x$ is (N, in), $W$ is (out, in), and $y$ is (N, out).

# %% [markdown]
# ### On paper
#
# Here are two examples, three inputs and two outputs. The first output is
# $1 \cdot 1 + 2 \cdot 0 + 0 \cdot 2 + 1 = 2$. Say that the rest of the model sends back this $dy$.
#
# $$
# x = \begin{bmatrix} 1 & 2 & 0 \\ 0 & 1 & 3 \end{bmatrix} \quad
# W = \begin{bmatrix} 1 & 0 & 2 \\ -1 & 1 & 0 \end{bmatrix} \quad
# b = \begin{bmatrix} 1 & 2 \end{bmatrix} \quad
# y = \begin{bmatrix} 2 & 3 \\ 7 & 3 \end{bmatrix} \quad
# dy = \begin{bmatrix} 1 & 2 \\ 3 & -1 \end{bmatrix}
# $$
#
# - The input $x_{00}$ was used in *both outputs* of its example, with slopes $1$ and $-1$. So
#   $dx_{00} = 1 \cdot 1 + 2 \cdot (-1) = -1$.
# - The weight $W_{01}$ was used in output 0 of *both examples*, with slopes $2$ and $1$. So
#   $dW_{01} = 1 \cdot 2 + 3 \cdot 1 = 5$.
# - The bias $b_0$ was used in those same two places, with slope 1. So $db_0 = 1 + 3 = 4$.
#
# **Your turn.** Find $dx_{12}$ and $dW_{12}$.

# %% [markdown] tags=["slide"]
# ### Backward
#
# Ask where each entry was used, and add up what comes back from each use:
#
# $$
# dx_{ni} = \sum_o dy_{no} \, W_{oi} \qquad dW_{oi} = \sum_n dy_{no} \, x_{ni} \qquad
# db_o = \sum_n dy_{no} \qquad (1)
# $$
#
# An input answers for every output that it fed. A parameter answers for every example.

# %% [markdown]
# ### Exercise 1 (core): the linear layer
#
# The first two sums in (1) are matrix products. Let the shapes tell you where a transpose goes: a
# gradient has the shape of the thing that it belongs to. You can check as you go, with
# `return dx, None, None`. The last two stages ask for things that the Transformer will need:
#
# - **No bias.** If `bias` is `None`, add nothing, and return `None` as its gradient.
# - **More axes.** `x` may be (B, T, in), for $B$ sentences of $T$ words. Every word is just another
#   example, and `a.reshape(-1, a.shape[-1])` lays any array out as rows.
#
# Your translator will spend much of its time in this op. `@` on two matrices is the fast way to
# multiply. A loop or `np.einsum` will pass the check too, but is several times slower, or worse.


# %% tags=["exercise"]
class MyLinear(mt.Op):
    def forward(self, x, weight, bias=None):
        """x is (..., in), weight is (out, in), and bias is (out,) or None. Return y (..., out)."""
        # BEGIN SOLUTION
        self.x_shape, self.weight, self.has_bias = x.shape, weight, bias is not None
        self.rows = x.reshape(-1, x.shape[-1])  # (N, in)
        y = self.rows @ weight.T  # (N, out)
        if self.has_bias:
            y = y + bias
        return y.reshape(*x.shape[:-1], len(weight))
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., out). Return dx, dweight and dbias."""
        # BEGIN SOLUTION
        dy = dy.reshape(-1, dy.shape[-1])  # (N, out)
        dx = dy @ self.weight  # (N, out) @ (out, in)
        dweight = dy.T @ self.rows  # (out, N) @ (N, in)
        dbias = dy.sum(axis=0) if self.has_bias else None
        return dx.reshape(self.x_shape), dweight, dbias
        # END SOLUTION


# %% tags=["check"]
course.check("linear", MyLinear)

# %% [markdown]
# Compare with your paper. The first line picks your op if it has passed, and ours if not.

# %%
Linear = course.yours_or_ours("linear")

x = np.array([[1.0, 2, 0], [0, 1, 3]])
W, b = np.array([[1.0, 0, 2], [-1, 1, 0]]), np.array([1.0, 2])
op = Linear()
y = op.forward(x, W, b)
dx, dW, db = op.backward(np.array([[1.0, 2], [3, -1]]))
plots.heatmaps({"dx": dx, "dW": dW, "db": db}, shared_scale=True)

# %% tags=["claim"]
assert y.tolist() == [[2, 3], [7, 3]] and (dx[0, 0], dW[0, 1], db[0]) == (-1, 5, 4)

# %% [markdown] tags=["slide"]
# ## 3. A bend: ReLU
#
# Between two linear layers we put the simplest bend there is, the **rectified linear unit**. It
# keeps each positive entry, and turns each negative one into 0:
#
# $$ y = \max(x, 0) $$
#
# Its slope is 1 on the right and 0 on the left. So going backward it is a gate: **the gradient
# passes where the input passed**. At the corner there is no slope, and we agree to use 0.
#
# One bend is not much. But shift a few of them, scale them, and add them up, which is just what the
# two linear layers do, and you can follow any curve.

# %% tags=["slide"]
x = np.linspace(-1, 3, 81)
bends = np.maximum(x[:, None] - [0, 1, 2], 0)  # (81, 3): ReLU of x, x - 1 and x - 2
curves = {"ReLU(x)": bends[:, 0], "−2 ReLU(x − 1)": -2 * bends[:, 1], "ReLU(x − 2)": bends[:, 2]}
curves["their sum"] = sum(curves.values())
figure = plots.lines({name: (x, y) for name, y in curves.items()}, "x", title="Three bends, a bump")
figure.axes[0].lines[-1].set(linewidth=6, alpha=0.6)
figure.axes[0].set(ylim=(-2, 2))
display(figure)

# %% [markdown]
# ### Exercise 2 (core): ReLU
#
# For $x = (2, -1, 3)$ and $dy = (5, 6, -7)$, you should get $y = (2, 0, 3)$ and $dx = (5, 0, -7)$.


# %% tags=["exercise"]
class MyReLU(mt.Op):
    def forward(self, x):
        """x has any shape. Return y."""
        # BEGIN SOLUTION
        self.passed = x > 0
        return np.maximum(x, 0)
        # END SOLUTION

    def backward(self, dy):
        """Return dx."""
        # BEGIN SOLUTION
        return dy * self.passed
        # END SOLUTION


# %% tags=["check"]
course.check("relu", MyReLU)

# %% [markdown] tags=["slide"]
# ## 4. From scores to probabilities: softmax
#
# The last linear layer gives a score for each class, and a score can be any number. Probabilities
# must be positive and add up to 1. So take exponentials, and then each one's share of the total:
#
# $$ y_i = \frac{e^{x_i}}{Z} \qquad \text{where} \qquad Z = \sum_c e^{x_c} $$
#
# The scores $(2, 1, 0)$ have exponentials $(7.39, 2.72, 1)$, which add up to $11.11$. So the
# probabilities are $(0.67, 0.24, 0.09)$. The largest score gets the most, but not everything. It is
# a soft way to pick the maximum, and so it is called **softmax**.

# %% [markdown] tags=["predict", "slide"]
# Models compute in `float32`, to save time and memory. We will type the formula in just as it
# stands, and then add 100 to every score, and take 200 from every score.
#
# **Predict, then run.** On paper, what is the softmax of $(102, 101, 100)$? What will the computer
# say?

# %%
scores = np.array([[2, 1, 0], [102, 101, 100], [-198, -199, -200]], dtype=np.float32)
with np.errstate(all="ignore"):  # or NumPy would warn us, and spoil the surprise
    e = np.exp(scores)
    as_it_stands = e / e.sum(axis=-1, keepdims=True)
print("exponentials:", e, "softmax:", as_it_stands, sep="\n")

# %% tags=["claim"]
assert np.allclose(as_it_stands[0], [0.67, 0.24, 0.09], atol=0.005)
assert np.isinf(e[1]).all() and not e[2].any() and np.isnan(as_it_stands[1:]).all()
assert 88 < np.log(np.finfo(np.float32).max) < 89

# %% [markdown] tags=["answer"]
# On paper nothing changes. Adding 100 multiplies every exponential by $e^{100}$, above and below
# the line, and that cancels. **Only the differences between scores matter.**
#
# But `float32` ends just short of $e^{89}$. Beyond that a number **overflows** to `inf`, and
# `inf / inf` is `nan`, "not a number". The last row rounds to `0 / 0`, which is `nan` too. Anything
# that touches a `nan` becomes one, so a single such row can ruin a whole model.

# %% [markdown] tags=["slide"]
# Since we may shift a row as we like, **subtract its largest score** first. Then the largest
# exponential is exactly 1. Nothing overflows, and the total cannot be 0.

# %% [markdown] tags=["slide"]
# ### Backward
#
# Where was the score $x_j$ used? Above the line in its own output, and below the line in *all* of
# them, through $Z$. An exponential is its own derivative, so the two kinds of path have slopes
#
# $$
# \text{above, to } y_j: \quad \frac{e^{x_j}}{Z} = y_j \qquad\qquad
# \text{below, to each } y_i: \quad -\frac{e^{x_i}}{Z^2} \, e^{x_j} = -y_i \, y_j
# $$
#
# Multiply each by the gradient of the output that it reaches, and add:
#
# $$
# dx_j = dy_j \, y_j - \sum_i dy_i \, y_i \, y_j
# = y_j \left( dy_j - \sum_i y_i \, dy_i \right) \qquad (2)
# $$
#
# Think of $dy_j$ as what class $j$ costs. The sum is then the average cost. One class can gain only
# what the others lose, so what counts is whether it costs **more than the average**.

# %% [markdown]
# On paper: if $y = (0.1, 0.4, 0.5)$ and $dy = (3, 1, -1)$, the average is $0.3 + 0.4 - 0.5 = 0.2$,
# and $dx = (0.28, 0.32, -0.6)$. That adds up to 0, as it must, since raising all the scores
# together changes nothing.
#
# ### Exercise 3 (core): softmax
#
# Each row is an example of its own. So take every maximum and every sum with
# `axis=-1, keepdims=True`.


# %% tags=["exercise"]
class MySoftmax(mt.Op):
    def forward(self, x):
        """x is (..., V), with V scores in a row. Return the probabilities y."""
        # BEGIN SOLUTION
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        self.y = e / e.sum(axis=-1, keepdims=True)
        return self.y
        # END SOLUTION

    def backward(self, dy):
        """Return dx."""
        # BEGIN SOLUTION
        average = (self.y * dy).sum(axis=-1, keepdims=True)  # (..., 1)
        return self.y * (dy - average)  # (2)
        # END SOLUTION


# %% tags=["check"]
course.check("softmax", MySoftmax)

# %% tags=["claim"]
op = MySoftmax()
assert np.allclose(op.forward(scores), as_it_stands[0])
op.forward(np.log([0.1, 0.4, 0.5]))
assert np.allclose(op.backward(np.array([3, 1, -1])), [0.28, 0.32, -0.6])

# %% [markdown]
# ### A good place to stop
#
# You have written the three ops that turn a point into probabilities. The second half adds the
# loss, and trains. If you take a break here, save the notebook. Each exercise that has passed is in
# your work folder already.
#
# **When you come back**, Python will have forgotten everything. Run again:
#
# 1. the code cells at the top, down to the one with `import numpy`;
# 2. the cell with `def spiral`, in section 1.
#
# Then go on from here. You need not run exercises 1 to 3 again, as section 6 finds them in your
# work folder. To warm up, say what softmax does to the scores $(2, 1, 0)$, and why we subtract the
# largest first.

# %% [markdown] tags=["slide"]
# ## 5. The loss: cross-entropy
#
# From here on, call the scores $z$, or **logits**, and their softmax $p$. If the target is class
# $t$, the loss is how *surprised* the model is by the right answer:
#
# $$ \ell = -\ln p_t $$
#
# | probability of the target | 1 | 0.9 | 1/3 | 0.1 | 0.001 |
# |---|---|---|---|---|---|
# | loss | 0 | 0.11 | 1.10 | 2.30 | 6.91 |
#
# Being unsure costs a little, and being sure and wrong costs without limit. Blind guessing among
# $V$ classes costs $\ln V$, so a fresh model's loss should be near that.

# %% [markdown] tags=["slide"]
# It helps to write the target as the probabilities that we **wanted**: 1 for class $t$, and 0 for
# the others. The same loss is then known as the **cross-entropy**:
#
# $$ \ell = -\sum_i \text{wanted}_i \, \ln p_i $$
#
# There is a trap again. A tiny $p_i$ rounds to 0, whose logarithm is $-\infty$. So take the
# logarithm on paper, where it undoes the exponential. With $m$ the largest logit,
#
# $$ \ln p_i = (z_i - m) - \ln Z \qquad \text{where} \qquad Z = \sum_c e^{z_c - m} \qquad (3) $$
#
# That is why this op starts from the logits, and has its softmax built in.

# %% [markdown] tags=["slide"]
# ### Backward
#
# The wanted probabilities add up to 1, so (3) makes the loss
# $\ell = \ln Z - \sum_i \text{wanted}_i \, (z_i - m)$. Any $m$ gives the same loss, so hold it
# still. Along $z_j$, the slope of $\ln Z$ is $e^{z_j - m} / Z$, which is $p_j$. The slope of the
# sum is $\text{wanted}_j$. So
#
# $$ \frac{\partial \ell}{\partial z_j} = p_j - \text{wanted}_j \qquad (4) $$
#
# The gradient is **what the model said, minus what it should have said**.

# %% [markdown]
# On paper: the logits $(2, 1, 0)$ give $p = (0.67, 0.24, 0.09)$. If the target is class 1, the loss
# is $-\ln 0.245 = 1.41$, and the gradient is $(0.67, -0.76, 0.09)$. A step against it raises the
# target's logit, and lowers the others, the chief rival most of all.

# %% [markdown]
# ### Why a whole row for one target?
#
# Because a translator will sometimes want something else, and then only that row has to change.
#
# | The case | wanted, for class 1 | Its option |
# |---|---|---|
# | Today: one answer is right | $(0, 1, 0)$ | |
# | Another word might do too, so ask for less certainty | $(0.1, 0.8, 0.1)$ | `label_smoothing` |
# | The row only fills up a short sentence, so do not mark it | $(0, 0, 0)$ | `ignore_index` |
#
# Lessons 6 and 9 come back to these, and **neither is your job today**. The next cell makes the
# rows for you. Run it; you need not read it.


# %%
def wanted_probabilities(logits, targets, ignore_index=None, label_smoothing=0.0):
    """Return wanted (N, V), and whether each row counts (N, 1). If not, it is all zeros."""
    counts = targets != (-1 if ignore_index is None else ignore_index)
    wanted = np.full_like(logits, label_smoothing / logits.shape[-1])
    wanted[np.arange(len(wanted)), np.where(counts, targets, 0)] += 1 - label_smoothing
    return wanted * counts[:, None], counts[:, None]


# %% tags=["claim"]
rows = [
    wanted_probabilities(np.zeros((1, 3)), np.array([1]), **options)[0][0]
    for options in [{}, {"label_smoothing": 0.3}, {"ignore_index": 1}]
]
assert np.allclose(rows, [[0, 1, 0], [0.1, 0.8, 0.1], [0, 0, 0]])

# %% [markdown]
# ### Exercise 4 (core): cross-entropy
#
# Going forward, find $\ln p$ by (3), multiply it by `self.wanted`, and return minus the **sum** of
# all the entries. Going backward, write (4). Leave the given lines as they are, and all three cases
# will just work. What follows the `*` in `forward` is given by name, and gets no gradient.
#
# Do not forget `dy`. The model may go on to divide this loss by $N$, and then `dy` is not 1.


# %% tags=["exercise"]
class MyCrossEntropy(mt.Op):
    def forward(self, logits, *, targets, ignore_index=None, label_smoothing=0.0):
        """logits is (N, V), and targets is (N,). Return one number."""
        self.wanted, self.counts = wanted_probabilities(
            logits, targets, ignore_index, label_smoothing
        )
        # BEGIN SOLUTION
        shifted = logits - logits.max(axis=-1, keepdims=True)
        log_p = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))  # (3)
        self.p = np.exp(log_p)
        return -(self.wanted * log_p).sum()
        # END SOLUTION

    def backward(self, dy):
        """dy is one number. Return dlogits, which is (N, V)."""
        dy = dy * self.counts  # (N, 1): the same for every row, but 0 if the row does not count
        # BEGIN SOLUTION
        return dy * (self.p - self.wanted)  # (4)
        # END SOLUTION


# %% tags=["check"]
course.check("cross_entropy", MyCrossEntropy)

# %% tags=["claim"]
op = MyCrossEntropy()
assert abs(op.forward(np.array([[2.0, 1, 0]]), targets=np.array([1])) - 1.41) < 0.005
assert np.allclose(op.backward(1.0), [[0.67, -0.76, 0.09]], atol=0.005)

# %% [markdown] tags=["slide"]
# ## 6. Training
#
# Now put your ops together. The first layer makes 32 **hidden** numbers from a point, ReLU bends
# them, and the second layer makes 3 logits. This is a **neural network**.
#
# The weights start out random. If the hidden units were all alike, they would all get the same
# gradient, and stay alike for ever. Dividing by the square root of the number of inputs keeps a sum
# of many random terms near 1 in size.

# %% [markdown]
# `mt.apply` runs an op on tensors, and records it in the graph, as `record` did in lesson 2.

# %% tags=["slide"]
Linear = course.yours_or_ours("linear")
ReLU = course.yours_or_ours("relu")
Softmax = course.yours_or_ours("softmax")
CrossEntropy = course.yours_or_ours("cross_entropy")


def new_parameters():
    rng = np.random.default_rng(SEED)
    W1, b1 = rng.normal(size=(32, 2)) / np.sqrt(2), rng.normal(size=32) / 2
    W2, b2 = rng.normal(size=(3, 32)) / np.sqrt(32), np.zeros(3)
    return [mt.Tensor(array, requires_grad=True) for array in (W1, b1, W2, b2)]


def network(parameters, x, bend=True):
    W1, b1, W2, b2 = parameters
    hidden = mt.apply(Linear, x, W1, b1)  # (N, 32)
    if bend:
        hidden = mt.apply(ReLU, hidden)
    return mt.apply(Linear, hidden, W2, b2)  # (N, 3)


def cross_entropy(logits, targets):
    return mt.apply(CrossEntropy, logits, targets=targets) / len(targets)  # the mean of the rows


W1, b1, W2, b2 = parameters = new_parameters()
logits = network(parameters, points)
loss = cross_entropy(logits, targets)
print(f"The fresh model's loss is {loss.item():.2f}. Blind guessing gives {np.log(3):.2f}.")
course.draw_graph(loss, W1=W1, b1=b1, W2=W2, b2=b2, logits=logits, loss=loss)

# %% tags=["claim"]
assert abs(loss.item() - np.log(3)) < 0.4

# %% [markdown]
# ### Exercise 5 (core): one step
#
# A step of gradient descent has three parts.
#
# 1. Set each parameter's `.grad` to `None`, since `backward` *adds* to what is there.
# 2. Send the gradient back from the loss.
# 3. Move each parameter's `.data` against its `.grad`. Both are plain arrays. The size of the step
#    is the **learning rate**, `lr`: $\; W \leftarrow W - \text{lr} \cdot dW$.


# %% tags=["exercise"]
def descend(loss, parameters, lr):
    """loss is a tensor that was computed from the list of parameters. Change them by one step."""
    # BEGIN SOLUTION
    for parameter in parameters:
        parameter.grad = None
    loss.backward()
    for parameter in parameters:
        parameter.data = parameter.data - lr * parameter.grad
    # END SOLUTION


# %% tags=["check"]
course.check("descend", descend)

# %% [markdown] tags=["slide"]
# ### The loop
#
# We need not look at all the examples before each step. A random batch of 32 gives a noisy gradient
# that is right on average, for a fraction of the work. This is **stochastic gradient descent**, or
# **SGD**. Take a batch, run forward, run backward, step, and repeat.

# %%
step = course.yours_or_ours("descend")


def train(parameters, lr=0.5, bend=True, loss_of=cross_entropy):
    """Train for 600 steps. Return the loss of each step's batch."""
    rng, losses = np.random.default_rng(SEED), []
    for _ in range(600):
        batch = rng.choice(len(points), size=32, replace=False)
        loss = loss_of(network(parameters, points[batch], bend), targets[batch])
        step(loss, parameters, lr)
        losses.append(loss.item())
    return losses


def accuracy(parameters, bend=True):
    """The share of the test points whose highest logit is the target's."""
    return np.mean(network(parameters, test_points, bend).data.argmax(axis=-1) == test_targets)


def panel(name, parameters, bend=True):
    title = f"{name}: {accuracy(parameters, bend):.0%} right"
    return {title: lambda x: Softmax().forward(network(parameters, x, bend).data)}


# %% [markdown] tags=["predict", "slide"]
# We will train the network twice, with the ReLU and without it. Both have the same 195 parameters.
# Then we colour every place in the plane by the class that the model would choose there, more
# strongly where it is surer. These are its **decision regions**.
#
# **Predict, then run.** What shape are the borders between the regions without the ReLU? Can that
# network learn the spiral?

# %% tags=["slide"]
straight, bent = new_parameters(), new_parameters()
train(straight, bend=False)
losses = train(bent)
draw(panel("untrained", parameters) | panel("no ReLU", straight, False) | panel("ReLU", bent))

# %% tags=["claim"]
assert accuracy(bent) > 0.95 and 0.35 < accuracy(straight, bend=False) < 0.65
assert sum(parameter.data.size for parameter in bent) == 195
W1, b1, W2, b2 = (parameter.data for parameter in straight)
assert np.allclose(network(straight, points, False).data, points @ (W2 @ W1).T + W2 @ b1 + b2)

# %% [markdown] tags=["answer"]
# Without the ReLU the borders are straight lines, and about half of the points are wrong. Two
# linear layers in a row are only one linear layer in disguise, because
# $(x \, W_1^\top) \, W_2^\top = x \, (W_2 W_1)^\top$. A hundred of them would do no better.
#
# With the ReLU, each hidden unit folds the plane along one line, and 32 folds are enough to follow
# the arms. Over 95% of the test points are right. Nobody told the network about spirals: it had
# only your backward passes.

# %% [markdown] tags=["slide"]
# ### How large a step?
#
# The size of the step, the **learning rate** `lr`, is the setting that you will most often get
# wrong. Here is ours, beside one that is far smaller and one that is far larger. Each point is the
# mean of 25 steps.

# %% tags=["slide"]
runs = {"lr = 0.005": train(new_parameters(), 0.005), "lr = 0.5": losses}
runs["lr = 10"] = train(new_parameters(), 10)
means = {name: np.reshape(run, (24, 25)).mean(axis=1) for name, run in runs.items()}
curves = {name: (25 * np.arange(1, 25), mean) for name, mean in means.items()}
plots.lines(curves, "step", "loss", log_y=True)

# %% tags=["claim"]
assert means["lr = 0.5"][-1] < 0.15 and 0.6 < means["lr = 0.005"][-1] < means["lr = 0.005"][0]
assert means["lr = 10"].min() > np.log(3)

# %% [markdown]
# With too small a step, the loss falls, but slowly. With too large a step, it leaps across the
# valley and up the other side, and does worse than blind guessing.

# %% [markdown] tags=["predict", "slide"]
# ### Why not the squared error?
#
# Lesson 1's loss would work here too: take your softmax, and add up $(p_i - \text{wanted}_i)^2$. We
# will give both losses a hard case. The model starts with a bias of 20 for class 0, so it is quite
# sure that every point is blue, and two times out of three it is wrong. For comparison, the squared
# error also gets the fair start that we used above.
#
# **Predict, then run.** Which loss gets the model out of its mistake: both, one, or neither? Look
# at (2) and (4), and ask what they give when $p$ is almost $(1, 0, 0)$.


# %% tags=["slide"]
def squared_error(logits, targets):
    return ((mt.apply(Softmax, logits) - np.eye(3)[targets]) ** 2).sum(axis=-1).mean()


fair, stuck, freed = new_parameters(), new_parameters(), new_parameters()
stuck[-1].data[0] = freed[-1].data[0] = 20
train(fair, loss_of=squared_error)
train(stuck, loss_of=squared_error)
train(freed, loss_of=cross_entropy)
squared = panel("squared, fair start", fair) | panel("squared, bad start", stuck)
draw(squared | panel("cross-entropy, bad start", freed))

# %% tags=["claim"]
assert accuracy(fair) > 0.9 and accuracy(freed) > 0.9
assert not network(stuck, test_points).data.argmax(axis=-1).any()

# %% [markdown] tags=["answer"]
# Only cross-entropy, on the right. From a fair start, on the left, the squared error learns the
# spiral well, through your softmax's backward pass. But from the bad start it stays stuck.
#
# Its gradient has to pass through the softmax, and (2) multiplies by the probability. The target's
# is about $e^{-20}$, so next to nothing gets through. We say that the softmax is **saturated**.
# Cross-entropy's gradient is $p - \text{wanted}$, which is at its *largest* when the model is sure
# and wrong. You will meet saturation again in lesson 5.

# %% [markdown]
# ### The same, in the library's words
#
# Later lessons have too many parameters to carry around in a list. An `nn.Module` is a piece of a
# model that finds them for you, in its attributes, and calling it runs its `forward`. An
# **optimiser** is your `descend` as an object. `F` has the library's ops as functions of tensors.
# The names are those of PyTorch, so what you learn here carries over.


# %%
class Classifier(nn.Module):
    def __init__(self):
        self.first, self.second = nn.Linear(2, 32), nn.Linear(32, 3)  # each has a weight and a bias

    def forward(self, x):
        return self.second(F.relu(self.first(x)))


with mt.seeded(SEED):  # so that the random weights are the same each time
    model = Classifier()
optimizer = optim.SGD(model.parameters(), lr=0.5)
rng = np.random.default_rng(SEED)
for _ in range(1000):
    batch = rng.choice(len(points), size=32, replace=False)
    loss = F.cross_entropy(model(points[batch]), targets[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

right = model(test_points).data.argmax(axis=-1) == test_targets
print(f"{right.mean():.0%} of the test points are right")

# %% tags=["claim"]
assert right.mean() > 0.9

# %% [markdown]
# ## 7. On your own
#
# ### Exercise 6 (optional): yes or no
#
# With only two classes, one logit is enough. Give *yes* the logit $z$, and fix that of *no* at 0.
# If the target $t$ is 1 for yes and 0 for no, the cross-entropy becomes
#
# $$ \ell = \ln(1 + e^z) - t \, z $$
#
# Derive the backward pass, and say in words what it means. It must not give `nan` for $z = 1000$ or
# $z = -1000$. The forward pass uses `np.logaddexp(a, b)`, which is $\ln(e^a + e^b)$ without
# overflow.


# %% tags=["exercise"]
class YesOrNo(mt.Op):
    def forward(self, z, *, targets):
        """z and targets are (N,). Return the sum of the losses."""
        self.z, self.targets = z, targets
        return (np.logaddexp(0, z) - targets * z).sum()

    def backward(self, dy):
        """dy is one number. Return dz."""
        # BEGIN SOLUTION
        p = np.exp(self.z - np.logaddexp(0, self.z))  # the probability of yes
        return dy * (p - self.targets)
        # END SOLUTION


# %% tags=["check"]
course.check("yes_or_no", YesOrNo)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - To learn a choice, learn probabilities: scores, then softmax, then cross-entropy.
# - The backward pass of a matrix product is two more matrix products. The shapes tell you which.
# - Without a bend between them, many linear layers are no better than one.
# - Subtract the largest score before taking exponentials.
# - Cross-entropy's gradient is what the model said, minus what it should have said.
# - Training is a loop: take a batch, run forward, clear the gradients, run backward, step.
#
# **In the paper:** today's network is equation 2, in section 3.3 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762), with 2,048 hidden units for our 32.
# Section 3.4 has the last linear layer and its softmax.
#
# **In the library:** your ops are `minitransformer/ops/linear.py`, `minitransformer/ops/relu.py`,
# `minitransformer/ops/softmax.py` and `minitransformer/ops/cross_entropy.py`. Their derivations are
# listed in `docs/derivations/README.md`. SGD is in `minitransformer/optim/optimizers.py`.
#
# **Next:** a point has coordinates, but a word has none. Lesson 4 gives it some.
