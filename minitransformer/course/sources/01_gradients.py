# %% [markdown] tags=["slide"]
# # Lesson 1: Gradients and how to check them
#
# The smaller translator in the paper is a formula with 65 million adjustable numbers in it. They
# start out random, and it writes nonsense. Nobody sets them by hand, and nobody knows what any one
# of them should be.
#
# Picture a machine with 65 million knobs and one dial, which shows how bad its work is. **Which way
# should you turn each knob? And once you have worked that out, how do you know that you are
# right?**
#
# **You need:** Python, NumPy, and the derivatives of first-year calculus with the chain rule.
# Nothing about machine learning.
#
# **You will learn:** what a loss and its gradient are; how to measure a gradient by nudging; what a
# Jacobian is, and why we never build one; and how to write a backward pass and test it.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, plots

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# This is the machine that you will build. Its boxes can wait. Today is about the dial, called the
# loss, and the arrows that run backward from it to tell every knob which way to turn.

# %% tags=["slide"]
plots.model_diagram(lit=["loss", "backward"])

# %% [markdown] tags=["slide"]
# ## 1. A machine with two knobs
#
# You take three taxi rides in a strange town. For 1, 2 and 3 km you pay 3, 5 and 7 coins. What is
# the rule? Suppose that there is a price $w$ for each kilometre, and a charge $b$ for getting in:
#
# $$ \text{fare} = w \cdot \text{km} + b $$
#
# A formula with knobs is a **model**, and the knobs $w$ and $b$ are its **parameters**. For a dial,
# take each ride's error, square it so that errors cannot cancel, and add them up:
#
# $$ e_n = w \cdot \text{km}_n + b - \text{paid}_n \qquad\qquad L = \sum_n e_n^2 $$
#
# This one number is the **loss**. **Training** means turning the knobs until the loss is small.

# %% [markdown] tags=["slide"]
# You can see that $w = 2$ and $b = 1$. Pretend that you cannot, because we want a method that still
# works with 65 million knobs. Start from a guess, $w = 1$ and $b = 1$:
#
# | km | paid | the model's fare | error | squared |
# |---|---|---|---|---|
# | 1 | 3 | 2 | −1 | 1 |
# | 2 | 5 | 3 | −2 | 4 |
# | 3 | 7 | 4 | −3 | 9 |
#
# The loss is 14. Now do what you would do with any unknown machine: nudge one knob a little, leave
# the other alone, and watch the dial.

# %% tags=["slide"]
km = np.array([1.0, 2.0, 3.0])
paid = np.array([3.0, 5.0, 7.0])


def fare_loss(w, b):
    return ((w * km + b - paid) ** 2).sum()


slope_w = (fare_loss(1.001, 1) - fare_loss(1, 1)) / 0.001
slope_b = (fare_loss(1, 1.001) - fare_loss(1, 1)) / 0.001
print(f"loss {fare_loss(1, 1)}, slope along w {slope_w:.1f}, slope along b {slope_b:.1f}")

# %% tags=["claim"]
assert fare_loss(1, 1) == 14 and np.allclose([slope_w, slope_b], [-28, -12], atol=0.05)

# %% [markdown] tags=["slide"]
# ### Partial derivatives
#
# The slope along one knob, **with all the others held still**, is a **partial derivative**. It is
# written with a curly d, as $\partial L / \partial w$. There is nothing new to learn in order to
# work one out: treat every other letter as a constant, and differentiate as usual.
#
# All the partial derivatives together are the **gradient**. Here it is $(-28, -12)$. Both are
# negative, so turning either knob up lowers the loss, and $w$ does so more than twice as fast.
#
# We need these slopes so often that we give them short names, in formulas and in code alike:
#
# $$ dw = \frac{\partial L}{\partial w} \qquad\qquad db = \frac{\partial L}{\partial b} $$
#
# Throughout the course, **$dx$ means the slope of the loss with respect to $x$**. It is an ordinary
# number, not an infinitesimal. If $x$ is an array, $dx$ is an array of the same shape.

# %% [markdown]
# Let us find $db$ by calculus. One ride adds $e_n^2$ to the loss, which changes $2 e_n$ times as
# fast as $e_n$ does. And $e_n$ changes exactly as fast as $b$. By the chain rule,
#
# $$ db = \sum_n 2 e_n \cdot 1 = 2 \cdot (-1 - 2 - 3) = -12 $$
#
# just as the nudge said.
#
# ### Exercise 1 (core): both slopes
#
# Find $dw$ on paper in the same way, and see that you get $-28$. Then write both slopes as code,
# for any rides and any setting of the knobs.
#
# Replace the line that says `raise NotImplementedError`, run your cell, and then run the check
# below it. If you are stuck, `course.hint("fare_gradient")` gives one hint at a time.


# %% tags=["exercise"]
def fare_gradient(w, b, km, paid):
    """w and b are numbers; km and paid have an entry for each ride. Return dw and db."""
    # BEGIN SOLUTION
    errors = w * km + b - paid
    return (2 * errors * km).sum(), (2 * errors).sum()
    # END SOLUTION


# %% tags=["check"]
course.check("fare_gradient", fare_gradient)

# %% [markdown] tags=["slide"]
# ### Downhill
#
# The gradient points uphill, so take a small step the other way. Then work out the gradient at the
# new place, and step again. This is **gradient descent**, and it is how every model in this course
# learns:
#
# $$ w \leftarrow w - 0.02 \, dw \qquad\qquad b \leftarrow b - 0.02 \, db $$
#
# The step must be small, since a slope describes only the ground under your feet.

# %% [markdown]
# The first line below picks your function if it has passed, and ours if not, so an exercise never
# holds you up.

# %% tags=["slide"]
gradient_of_fares = course.yours_or_ours("fare_gradient")

w, b = 1.0, 1.0
path = [(w, b)]
for _ in range(300):
    dw, db = gradient_of_fares(w, b, km, paid)
    w, b = w - 0.02 * dw, b - 0.02 * db
    path.append((w, b))
print(f"after 300 steps: w = {w:.2f}, b = {b:.2f}")


def draw_valley(path):
    figure = plots.lines({"gradient descent": tuple(np.transpose(path))}, "w", "b")
    axes = figure.axes[0]
    ws, bs = np.meshgrid(np.linspace(0.7, 2.7, 90), np.linspace(0.6, 1.8, 90))
    heights = np.vectorize(fare_loss)(ws, bs)
    rings = axes.contour(ws, bs, heights, [0.02, 0.2, 1, 3, 7, 14], colors="0.6")
    axes.clabel(rings, fmt="%g", manual=[(w, 0.75) for w in (1.1, 1.4, 1.64, 1.84, 2)])
    axes.lines[0].set(marker="o", markersize=3)
    axes.set_title("Lines of equal loss. The walk starts at (1, 1)", loc="left")
    axes.set_aspect("equal")
    axes.grid(False)
    return figure


draw_valley(path)

# %% tags=["claim"]
assert np.allclose([w, b], [2, 1], atol=0.01)
lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
assert lengths[0] > 100 * lengths[20] and fare_loss(*path[5]) < 0.1

# %% [markdown]
# Read it like a map of a valley. Each dot is a step, and each step sets off at right angles to the
# line of equal loss, the steepest way down. A few long strides reach the floor of the valley. There
# the ground is almost level, so the steps are tiny, and they creep along it to $(2, 1)$.
#
# The machine has learnt the rule from three examples. All that it needed was the gradient.

# %% [markdown] tags=["slide"]
# ## 2. Measuring a gradient
#
# There are two ways to find a slope. Calculus is exact, but it is easy to drop a 2. Nudging needs
# no thought at all. That makes nudging the perfect **test** of the calculus, so let us do it well.
# A slope measured over a small step $h$ is called a **finite difference**:
#
# $$
# \text{one-sided:} \quad \frac{f(x + h) - f(x)}{h} \qquad\qquad
# \text{central:} \quad \frac{f(x + h) - f(x - h)}{2h}
# $$
#
# Try both on $f(x) = x^2$ at $x = 3$, where the slope is 6. With $h = 0.1$, the first gives
# $(9.61 - 9) / 0.1 = 6.1$. The second gives $(9.61 - 8.41) / 0.2 = 6$. The bend of the curve adds
# the same amount on both sides, and the subtraction cancels it.

# %% [markdown] tags=["predict", "slide"]
# In calculus, $h$ tends to 0. We will measure the slope of $e^x$ at $x = 1$, with steps from
# $10^{-1}$ down to $10^{-16}$, and compare it with the true slope, $e$.
#
# **Predict, then run.** Which step gives the most accurate slope: $10^{-1}$, $10^{-5}$ or
# $10^{-15}$?

# %% tags=["slide"]
steps = 10.0 ** -np.arange(1, 17)
one_sided = abs((np.exp(1 + steps) - np.exp(1)) / steps - np.e)
central = abs((np.exp(1 + steps) - np.exp(1 - steps)) / (2 * steps) - np.e)

errors = {"one-sided": (steps, one_sided), "central": (steps, central)}
plots.lines(errors, "step h", "error of the slope", log_x=True, log_y=True)

# %% tags=["claim"]
assert central[4] < 1e-9 and min(central[0], central[14]) > 1e-3 and 1 + 1e-16 == 1
assert np.allclose([one_sided[1] / one_sided[2], central[1] / central[2]], [10, 100], rtol=0.01)

# %% [markdown] tags=["answer"]
# The middle one. Read the chart from right to left. At first a smaller step helps, because less of
# the curve's bend gets in. A step 10 times smaller makes the one-sided error 10 times smaller, and
# the central error 100 times.
#
# Then the computer's own limit takes over. It keeps about 16 digits. When $f(x + h)$ and $f(x - h)$
# agree in the first 15, their difference is mostly rounding, and we divide that by a tiny number.
# At $h = 10^{-16}$, the computer finds that $1 + h$ is just 1.
#
# So use central differences, with $h$ near $10^{-5}$ or $10^{-6}$, and use NumPy's usual `float64`.
# Models train in `float32`, which keeps only 7 digits and is too coarse for this.

# %% [markdown]
# ### Exercise 2 (core): nudge every entry
#
# Write the measuring instrument. The function `f` takes an array of any shape, and returns one
# number. Nudge each entry in turn, and leave the caller's `x` as you found it.
#
# To visit the entries of any array, write `for index in np.ndindex(x.shape)` and then `x[index]`.


# %% tags=["exercise"]
def finite_differences(f, x, h=1e-5):
    """Return the gradient of f at the float array x, by central differences. It has x's shape."""
    # BEGIN SOLUTION
    dx = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = h
        dx[index] = (f(x + nudge) - f(x - nudge)) / (2 * h)
    return dx
    # END SOLUTION


# %% tags=["check"]
course.check("finite_differences", finite_differences)

# %%
measure = course.yours_or_ours("finite_differences")

print("measured:", measure(lambda knobs: fare_loss(*knobs), np.array([1.0, 1.0])))
print("derived: ", np.array(gradient_of_fares(1.0, 1.0, km, paid)))

# %% tags=["claim"]
assert np.allclose(measure(lambda knobs: fare_loss(*knobs), np.ones(2)), [-28, -12])

# %% [markdown]
# Why not train with this, and forget calculus? Count the cost: two runs of the model **for each
# knob**. At a tenth of a second a run, one step of descent with 65 million knobs would take five
# months. The rest of this lesson gets all the slopes for the price of about three runs.

# %% [markdown] tags=["slide"]
# ## 3. Many numbers in, many numbers out
#
# A large model is a chain of small steps, each from an array to an array. Here is one such step. It
# takes a rectangle's sides $x$, and gives its area, its perimeter, and the square of its diagonal:
#
# $$ y_0 = x_0 \, x_1 \qquad\quad y_1 = 2 x_0 + 2 x_1 \qquad\quad y_2 = x_0^2 + x_1^2 $$
#
# Three outputs and two inputs make six slopes. Their table is the **Jacobian**, with **a row for
# each output and a column for each input**:
#
# $$
# J_{ij} = \frac{\partial y_i}{\partial x_j} \qquad\qquad
# J = \begin{bmatrix} x_1 & x_0 \\ 2 & 2 \\ 2 x_0 & 2 x_1 \end{bmatrix}
# $$

# %% [markdown]
# A row is the gradient of one output, so your instrument can measure a Jacobian row by row. Work
# out $J$ for a rectangle of 3 by 5 before you look.


# %% tags=["slide"]
def rectangle(x):
    return np.array([x[0] * x[1], 2 * x[0] + 2 * x[1], x[0] ** 2 + x[1] ** 2])


def measure_jacobian(f, x):
    return np.array([measure(lambda x, i=i: f(x)[i], x) for i in range(len(f(x)))])


sides = np.array([3.0, 5.0])
J = measure_jacobian(rectangle, sides)
outputs = ["area", "perimeter", "diagonal²"]
plots.heatmap(J.round(6), outputs, ["x₀", "x₁"], title="The Jacobian for sides of 3 and 5")

# %% tags=["claim"]
assert np.allclose(J, [[5, 3], [2, 2], [6, 10]])

# %% [markdown]
# A column says what one knob does. Lengthen $x_0$ by 0.01, and the area grows by about 0.05, the
# perimeter by 0.02, and the last output by about 0.06.
#
# The inputs and outputs need not be vectors. Just count their entries: from a $(4, 5)$ matrix to a
# $(2, 3)$ matrix, the Jacobian has 6 rows and 20 columns.
#
# ### Exercise 3 (core): a Jacobian on paper
#
# A step turns three numbers into two:
#
# $$ y_0 = x_0 \, x_1^2 \qquad\qquad y_1 = x_1 + \frac{x_0}{x_2} $$
#
# Decide first what shape its Jacobian has. Then work out every entry, and type them in as formulas.


# %% tags=["exercise"]
def jacobian(x):
    """x has three entries. Return the Jacobian at x, as an array."""
    # BEGIN SOLUTION
    of_y0 = [x[1] ** 2, 2 * x[0] * x[1], 0]
    of_y1 = [1 / x[2], 1, -x[0] / x[2] ** 2]
    return np.array([of_y0, of_y1])
    # END SOLUTION


# %% tags=["check"]
course.check("jacobian", jacobian)

# %% [markdown] tags=["slide"]
# ## 4. The chain rule, with many paths
#
# Our rectangle is a garden of 3 by 5 metres, and the loss is its cost: turf at 2 coins a square
# metre, and fence at 3 coins a metre. The diagonal is free. So $L = 2 y_0 + 3 y_1$, and
# $dy = (2, 3, 0)$.
#
# What is $dx_0$, the cost of making the first side longer? The side reaches the cost by two paths.
# Each extra metre needs 5 more square metres of turf, at 2 coins each. It also needs 2 more metres
# of fence, at 3 coins each. You pay both bills: $dx_0 = 2 \cdot 5 + 3 \cdot 2 = 16$.
#
# $$ dx_j = \sum_i dy_i \, \frac{\partial y_i}{\partial x_j} \qquad (1) $$
#
# **Multiply along each path, and add up the paths.** Every derivation in this course is this rule.

# %% tags=["slide"]
boxes = [
    plots.GraphNode("side x₀ = 3", "dx₀ = 2·5 + 3·2 = 16", "leaf"),
    plots.GraphNode("area y₀ = 15", "slope 5 from x₀\ndy₀ = 2"),
    plots.GraphNode("perimeter y₁ = 16", "slope 2 from x₀\ndy₁ = 3"),
    plots.GraphNode("cost L = 78", "2 y₀ + 3 y₁"),
]
plots.graph(boxes, [(0, 1), (0, 2), (1, 3), (2, 3)])

# %% [markdown]
# **Your turn.** Find $dx_1$ in the same way.
#
# Look at (1) again: it runs down column $j$ of the Jacobian, and multiplies by the entries of $dy$.
# That is a vector times a matrix, `dx = dy @ J`, and so it is called a **vector-Jacobian product**.

# %%
dy = np.array([2.0, 3.0, 0.0])
print("dy @ J:  ", dy @ J)  # (3,) @ (3, 2) gives (2,), the shape of x
print("measured:", measure(lambda x: dy @ rectangle(x), sides))

# %% tags=["claim"]
assert np.allclose(dy @ J, [16, 12]) and dy @ rectangle(sides) == 78

# %% [markdown] tags=["slide"]
# ### Why backward?
#
# Rule (1) does not ask where $dy$ came from. There may be a hundred more steps between $y$ and the
# loss, and all that we need to know of them is $dy$. So for a chain of steps with Jacobians $J_1$,
# $J_2$ and $J_3$, start at the loss and hand the gradient back, one step at a time:
#
# $$ dx = \big( (dy \, J_3) \, J_2 \big) \, J_1 $$
#
# This is **backpropagation**. We could multiply in the other order, starting with $J_2 J_1$. But if
# each array has 1,000 entries, a matrix times a matrix takes a billion multiplications, and a
# vector times a matrix only a million. The loss is *one* number, so from that end it is vectors all
# the way.

# %% [markdown] tags=["slide"]
# ### Never build the Jacobian
#
# Even one Jacobian is too much. An array inside a Transformer may hold a million numbers, and the
# Jacobian between two of those has $10^{12}$ entries: 8 terabytes. Luckily, real Jacobians are full
# of pattern. Here are three.

# %% tags=["slide"]
x = np.arange(1.0, 6.0)
examples = {"square: x ** 2": np.square, "reverse: x[::-1]": np.flip, "running total": np.cumsum}
jacobians = {name: measure_jacobian(f, x).round(6) for name, f in examples.items()}
outputs, inputs = ["y₀", "y₁", "y₂", "y₃", "y₄"], ["x₀", "x₁", "x₂", "x₃", "x₄"]
plots.heatmaps(jacobians, outputs, inputs, shared_scale=True)

# %% tags=["claim"]
dy = np.random.default_rng(SEED).normal(size=5)
shortcuts = [dy * 2 * x, dy[::-1], np.cumsum(dy[::-1])[::-1]]
assert np.allclose([dy @ matrix for matrix in jacobians.values()], shortcuts)

# %% [markdown] tags=["slide"]
# To find $dx_j$, read down column $j$. That is, ask **where $x_j$ was used**.
#
# | step | where $x_j$ was used | so (1) becomes | in code |
# |---|---|---|---|
# | square | in $y_j$ only, with slope $2 x_j$ | $dx_j = dy_j \cdot 2 x_j$ | `dy * 2 * x` |
# | reverse | in $y_{4-j}$ only, with slope 1 | $dx_j = dy_{4-j}$ | `dy[::-1]` |
# | total | from $y_j$ on, with slope 1 | $dx_j = dy_j + \dots + dy_4$ | `dy[::-1].cumsum()[::-1]` |
#
# No matrix is left. A piece of code that turns $dy$ into $dx$ is a **backward pass**, and it costs
# once or twice as much as the step itself, the **forward pass**. The two together are an **op**,
# short for operation.

# %% [markdown]
# This is how we write an op:


# %%
class Square(mt.Op):
    def forward(self, x):
        self.x = x  # saved, because backward will need it
        return x**2

    def backward(self, dy):
        return dy * 2 * self.x


class RunningTotal(mt.Op):
    def forward(self, x):
        return np.cumsum(x)  # the slopes are all 1, so there is nothing to save

    def backward(self, dy):
        return np.cumsum(dy[::-1])[::-1]  # a running total from the other end


first, second = Square(), RunningTotal()
y = second.forward(first.forward(np.array([1.0, 2.0, 3.0])))
dx = first.backward(second.backward(np.ones(3)))  # if L = y.sum(), then dy is all ones
print("y =", y, "  dx =", dx)

# %% tags=["claim"]
assert np.allclose(y, [1, 5, 14]) and np.allclose(dx, [6, 8, 6])
assert mt.gradcheck(Square, x) and mt.gradcheck(RunningTotal, x)

# %% [markdown]
# The forward passes ran first to last, and the backward passes last to first. Check the result on
# paper: this loss is $3 x_0^2 + 2 x_1^2 + x_2^2$.
#
# ### Exercise 4 (core): your first op
#
# This op multiplies each entry by the next, so $N$ numbers become $N - 1$:
#
# $$ y_i = x_i \, x_{i+1} $$
#
# For $x = (2, 3, 5, 7)$ it gives $y = (6, 15, 35)$. On paper, ask where $x_1$ was used, and with
# what slopes. With $dy = (1, 10, 100)$ you should find that $dx = (3, 52, 730, 500)$. Then write
# the op, without building a Jacobian. A loop will do, and slices are neater.


# %% tags=["exercise"]
class Neighbours(mt.Op):
    def forward(self, x):
        """x is (N,). Return y, which is (N - 1,). Save what backward needs on self."""
        # BEGIN SOLUTION
        self.x = x
        return x[:-1] * x[1:]
        # END SOLUTION

    def backward(self, dy):
        """dy is (N - 1,). Return dx, which is (N,)."""
        # BEGIN SOLUTION
        dx = np.zeros_like(self.x)
        dx[:-1] += dy * self.x[1:]  # each entry as a left factor
        dx[1:] += dy * self.x[:-1]  # and as a right factor
        return dx
        # END SOLUTION


# %% tags=["check"]
course.check("neighbours", Neighbours)

# %% tags=["claim"]
op = Neighbours()
assert np.allclose(op.forward(np.array([2.0, 3, 5, 7])), [6, 15, 35])
assert np.allclose(op.backward(np.array([1.0, 10, 100])), [3, 52, 730, 500])

# %% [markdown] tags=["slide"]
# ## 5. Checking a backward pass
#
# How does a check know whether a backward pass is right? Finite differences need a loss, and an op
# alone has none. So make one up, as we did for the garden. Choose any $dy$, and let
#
# $$ L = \sum_i dy_i \, y_i $$
#
# The gradient of this loss with respect to $y$ is the $dy$ that we chose. So `backward(dy)` must
# agree with what we measure by nudging $x$. That is a **gradient check**.


# %%
def disagreement(op_class, x, dy):
    """The largest gap between the derived gradient and the measured one."""
    op = op_class()
    op.forward(x)
    derived = op.backward(dy)
    measured = measure(lambda x: (dy * op_class().forward(x)).sum(), x)
    return abs(derived - measured).max()


class BadReverse(mt.Op):
    def forward(self, x):
        return x[::-1]

    def backward(self, dy):
        return dy  # forgets to reverse it


class BadSquare(Square):
    def backward(self, dy):
        return 2 * self.x  # forgets dy


# %% [markdown] tags=["predict", "slide"]
# One broken op forgets to reverse $dy$, and another forgets to use $dy$ at all. The simplest loss
# to make up is `y.sum()`, for which $dy$ is all ones. We print the largest gap between the derived
# gradient and the measured one, for these two ops and for a right one.
#
# **Predict, then run.** How many of the two does the check catch with a $dy$ of all ones? And with
# a random $dy$?

# %%
x, dy = np.random.default_rng(SEED).normal(size=(2, 5))
print("op            dy all ones   dy random")
for op_class in [Square, BadReverse, BadSquare]:
    with_ones, with_random = disagreement(op_class, x, np.ones(5)), disagreement(op_class, x, dy)
    print(f"{op_class.__name__:12}{with_ones:13.0e}{with_random:12.0e}")

# %% tags=["claim"]
assert disagreement(Square, x, dy) < 1e-8
for op_class in [BadReverse, BadSquare]:
    assert disagreement(op_class, x, np.ones(5)) < 1e-8 and disagreement(op_class, x, dy) > 0.1

# %% [markdown] tags=["answer"]
# With ones it catches neither. A gap below $10^{-8}$ is only rounding, and the right op has one
# too. Ones look the same when reversed, and multiplying by them changes nothing. With a random $dy$
# both mistakes stand out.
#
# Tidy numbers hide mistakes. **Test with random values, and with sizes that all differ.**

# %% [markdown] tags=["slide"]
# The library's `mt.gradcheck` is the same idea with those precautions built in. If there is a gap,
# it raises an error that says where the gap is, and what probably caused it. We try it on an op for
# $x^2$ whose backward pass has forgotten the 2. We catch the error, to draw the two Jacobians as
# well.


# %% tags=["slide"]
class HalfRight(Square):
    def backward(self, dy):
        return dy * self.x


try:
    mt.gradcheck(HalfRight, np.array([1.0, 2.0, 3.0]))
except mt.GradientError as error:
    print(error)
    report = error.report
report.plot_jacobians()

# %% tags=["claim"]
import warnings

assert "factor" in report.causes


class Absolute(Square):
    def forward(self, x):
        self.x = x
        return abs(x)

    def backward(self, dy):
        return dy * np.sign(self.x)


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    assert mt.gradcheck(Absolute, np.array([0.0, 2.0])).causes == ["kink"]

# %% [markdown]
# *Analytic* means derived, and *numeric* means measured. A check has two limits.
#
# - It shows that `backward` is the slope of `forward`. It cannot know whether `forward` is the
#   function that you meant.
# - It needs a slope to exist. At a sharp corner, such as that of $|x|$ at 0, `mt.gradcheck` says
#   that it cannot decide.
#
# ## 6. On your own
#
# ### Exercise 5 (optional): shares of a total
#
# This op turns positive numbers into shares that add up to 1, such as $(1, 3, 4)$ into
# $(\frac18, \frac38, \frac48)$:
#
# $$ y_i = \frac{x_i}{\sum_j x_j} $$
#
# Derive its backward pass. This time the Jacobian has no zeros, and still you need not build it.
# Keep your working: a close relative of this op lies at the heart of the Transformer.


# %% tags=["exercise"]
class Shares(mt.Op):
    def forward(self, x):
        """x is (N,), and positive."""
        self.total = x.sum()
        self.y = x / self.total
        return self.y

    def backward(self, dy):
        """Return dx."""
        # BEGIN SOLUTION
        return (dy - (dy * self.y).sum()) / self.total
        # END SOLUTION


# %% tags=["check"]
course.check("shares", Shares)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A model has parameters, a loss says how bad it is, and training steps against the gradient.
# - $dx$ is the slope of the loss with respect to $x$, and has the shape of $x$.
# - To find it, ask where each entry was used. Multiply along each path, and add up the paths.
# - A backward pass turns $dy$ into $dx$. It equals `dy @ J`, but never builds $J$.
# - Check every backward pass by central differences, with a random $dy$.
#
# **In the paper:** [Attention Is All You Need](https://arxiv.org/abs/1706.03762) gives only forward
# passes, and takes today's lesson for granted. Section 5 describes the training, and table 3 counts
# the parameters.
#
# **In the library:** `minitransformer/ops/op.py` says what an op is, and
# `minitransformer/ops/arithmetic.py` has ten short ones. `docs/gradcheck.md` describes the checker,
# and `docs/derivations/README.md` restates rule (1).
#
# **Next:** backward passes must be called in the right order, and a Transformer has hundreds. In
# lesson 2 you write the program that calls them for you.
