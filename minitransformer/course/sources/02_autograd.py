# %% [markdown] tags=["slide"]
# # Lesson 2: An autograd engine
#
# In lesson 1 we chained two ops, and called their backward passes by hand. A Transformer has
# hundreds of ops, with results that fork and join again. Yet those who train one write only the
# forward computation, and then one more line:
#
# ```python
# loss.backward()
# ```
#
# **How can a number know how it was computed, and find its own gradient?** The program behind that
# line is an *autograd engine*. Its core is some twenty lines, and today you write them.
#
# **You need:** ops and the chain rule (lesson 1), both restated here, and recursion in Python. You
# need no earlier code.
#
# **You will learn:** how a computation is recorded as a graph; why the obvious way back through it
# is wrong, and the right way; what broadcasting does to gradients; and how to use `mt.Tensor`.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
from collections import defaultdict

import numpy as np

import minitransformer as mt
from minitransformer import course, plots

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Each box will know its own backward pass. Today you write the arrows between them.

# %% tags=["slide"]
plots.model_diagram(lit=["backward"])

# %% [markdown] tags=["slide"]
# ## 1. Numbers that remember
#
# From lesson 1: $dx$ is the slope of the loss with respect to $x$. An **op** has a forward pass,
# and a backward pass that turns the gradient of its output into the gradients of its inputs. An op
# with two inputs returns two gradients.
#
# - In $y = a + b$, both slopes are 1. So a sum **passes $dy$ on** to both inputs.
# - In $y = a \cdot b$, the slope along each factor is the other factor. So a product **multiplies
#   $dy$ by the other input**.


# %%
class Add(mt.Op):
    def forward(self, a, b):
        return a + b

    def backward(self, dy):
        return dy, dy


class Multiply(mt.Op):
    def forward(self, a, b):
        self.a, self.b = a, b
        return a * b

    def backward(self, dy):
        return dy * self.b, dy * self.a


# %% [markdown] tags=["slide"]
# When Python works out `2 * 3`, it keeps the 6 and forgets where that came from. So we wrap each
# number in a `Value`, which also keeps the op that made it, and the op's inputs, its **parents**.
# Python turns `a + b` into `a.__add__(b)`, and that is our chance to take notes.


# %%
class Value:
    def __init__(self, data, op=None, parents=()):
        self.data = np.array(data, dtype=float)
        self.op = op  # None for a leaf: a value that no op made
        self.parents = parents

    def __add__(self, other):
        return record(Add(), self, other)

    def __mul__(self, other):
        return record(Multiply(), self, other)

    def shares(self, dy):
        """Run the op's backward pass. Return (parent, its share of the gradient) pairs."""
        if self.op is None:
            return []
        result = self.op.backward(dy)
        return list(zip(self.parents, result if len(self.parents) > 1 else [result], strict=True))


def record(op, *parents):
    """Run an op forward, and return a value that remembers it."""
    return Value(op.forward(*[parent.data for parent in parents]), op, parents)


def draw(gradients=None, **named):
    """Draw the named values, with an arrow from each parent."""
    values, boxes = list(named.values()), []
    for name, value in named.items():
        label = f"{name} = {type(value.op).__name__}" if value.op else name
        detail = f"{value.data:g}" + (f"\nd{name} = {gradients[value]:g}" if gradients else "")
        boxes.append(plots.GraphNode(label, detail, "op" if value.op else "leaf"))
    arrows = [(values.index(each), i) for i, value in enumerate(values) for each in value.parents]
    return plots.graph(boxes, arrows)


# %% [markdown] tags=["slide"]
# Three lines of ordinary arithmetic, $c = a \cdot b$, $e = c + a$ and $L = e \cdot c$, leave a
# record behind: a **computation graph**. The orange boxes are its **leaves**. In a model, the
# parameters are leaves.

# %% tags=["slide"]
a, b = Value(2), Value(3)
c = a * b
e = c + a
L = e * c
draw(a=a, b=b, c=c, e=e, L=L)

# %% [markdown] tags=["slide"]
# ### On paper
#
# Walk back from $L$. Each op hands a **share** of the gradient to each of its parents, and a value
# that was used twice **adds up** its two shares. That is lesson 1's rule: multiply along each path,
# and add up the paths.
#
# | value | its gradient | hands on |
# |---|---|---|
# | $L = e \cdot c$ | 1 (its slope along itself) | $1 \cdot 6$ to $e$, and $1 \cdot 8$ to $c$ |
# | $e = c + a$ | 6 | 6 to $c$, and 6 to $a$ |
# | $c = a \cdot b$ | $8 + 6 = 14$ | ? to $a$, and ? to $b$ |
#
# **Your turn.** Finish the last row, and find $da$ and $db$. To check them, differentiate
# $L = a^2 b^2 + a^2 b$ directly. Your engine will draw the answer in section 3.

# %% tags=["claim"]
assert [value.data for value in (c, e, L)] == [6, 8, 48]

# %% [markdown] tags=["slide"]
# ## 2. The obvious way back
#
# This looks like a job for recursion. Keep a running total of each value's gradient. Add each share
# to its parent's total, and then carry on from that parent. In the code, `value.shares(dy)` runs
# the op's backward pass, and pairs each parent with its share.


# %% tags=["slide"]
def naive_backward(root):
    totals = defaultdict(float)  # a dictionary in which every total starts at 0

    def arrive(value, dy):
        totals[value] += dy
        for parent, share in value.shares(totals[value]):
            arrive(parent, share)

    arrive(root, 1.0)
    return totals


# %% [markdown] tags=["predict", "slide"]
# We will try it on three tiny graphs, with $x = 3$ and $h = x \cdot x$.
#
# | graph | as a formula | true slope |
# |---|---|---|
# | `h` | $x^2$ | 6 |
# | `h * x` | $x^3$ | 27 |
# | `h + h` | $2 x^2$ | 12 |
#
# **Predict, then run.** It gets exactly one of them wrong. Which one, and what does it give?

# %% tags=["slide"]
x = Value(3)
h = x * x
for name, y in {"h": h, "h * x": h * x, "h + h": h + h}.items():
    found = naive_backward(y)
    print(f"{name:6} gives dx = {found[x]:g}")

draw(found, x=x, h=h, y=y)

# %% tags=["claim"]
assert [naive_backward(y)[x] for y in (h, h * x, h + h)] == [6, 27, 18]
assert found[h] == 2

# %% [markdown] tags=["answer"]
# For `h + h` it gives 18 and not 12, with no error message. Follow it step by step:
#
# | step | total of $h$ | $h$ hands to $x$ | total of $x$ |
# |---|---|---|---|
# | the first share reaches $h$ | 1 | $1 \cdot 3 + 1 \cdot 3$ | 6 |
# | the second share reaches $h$ | 2 | $2 \cdot 3 + 2 \cdot 3$ | 18 |
#
# The value $h$ spoke too soon, before its total was complete. Then it spoke again, and the first
# share was **counted twice**.
#
# No smaller graph shows this. A leaf may be used twice without harm, as it hands nothing on. It
# takes one op to make a value, and a second op to use that value twice.

# %% [markdown] tags=["slide"]
# ### A repair that is right, and useless
#
# The trouble came from handing on the *total*. So hand on only the share that has just arrived.
# Then every path from the loss to a leaf is followed once, just as the chain rule says.


# %%
def follow_every_path(value, dy, totals):
    """Add dy to the value's total, and hand it on. Return how many backward passes that took."""
    totals[value] += dy
    calls = sum(follow_every_path(parent, share, totals) for parent, share in value.shares(dy))
    return calls + (value.op is not None)


def doubled(x, times):
    for _ in range(times):
        x = x + x
    return x


# %% [markdown] tags=["predict", "slide"]
# We will try that repair on a chain of additions, each of which uses the one before it twice.
#
# **Predict, then run.** A chain of 14 additions has 14 ops. How many backward passes will it take:
# about 14, about 200, or about 16,000?

# %% tags=["slide"]
depths, calls = list(range(1, 15)), []
for depth in depths:
    x, found = Value(1), defaultdict(float)
    calls.append(follow_every_path(doubled(x, depth), 1.0, found))
print(f"14 additions: dx = {found[x]:g}, after {calls[-1]} backward passes")

curves = {"following every path": (depths, calls), "each op once": (depths, depths)}
plots.lines(curves, "additions in the chain", "backward passes", log_y=True)

# %% tags=["claim"]
assert calls == [2**depth - 1 for depth in depths] and found[x] == 2**14

# %% [markdown] tags=["answer"]
# It runs 16,383. The gradient, $2^{14}$, is right. But every fork doubles the number of paths, and
# 40 additions would take a trillion backward passes. This is no freak case: a Transformer forks and
# joins like this several times in every layer.
#
# On paper you did better than either program. You **waited** until $c$ had both of its shares, and
# then went back through it **once**.

# %% [markdown] tags=["slide"]
# ## 3. The right way back
#
# A value's gradient is complete when **everything that uses it** has had its turn. So we need a
# queue in which each value comes after all of its users.
#
# It is easier to build that queue in reverse. List the values so that **each comes after its
# parents**, and appears only once. Such a list is called a **topological order**. It is an order in
# which you could have computed them, and a graph may have several. Ours has two:
#
# $$ a, \; b, \; c, \; e, \; L \qquad\qquad b, \; a, \; c, \; e, \; L $$
#
# Read either from right to left, and you have the rows of the table that you made on paper.

# %% [markdown]
# ### Exercise 1 (core): parents first
#
# Think of getting dressed. To put on a shoe, first make sure that its sock is on, by the same
# method. And if a thing is on already, do nothing. Recursion is the right tool this time, because
# it will not go through any value twice.
#
# The **root** is the value that we start from, such as the loss. Use only `value.parents`, which is
# empty for a leaf. Values can be kept in a `set`, or be the keys of a `dict`. Two of them count as
# equal only if they are the very same object.


# %% tags=["exercise"]
def parents_first(root):
    """Return a list of root and all that it was made from: each value once, after its parents."""
    # BEGIN SOLUTION
    order, seen = [], set()

    def visit(value):
        if value not in seen:
            seen.add(value)
            for parent in value.parents:
                visit(parent)
            order.append(value)  # only now, when all its parents are in the list

    visit(root)
    return order
    # END SOLUTION


# %% tags=["check"]
course.check("parents_first", parents_first)

# %% [markdown]
# ### Exercise 2 (core): the backward walk
#
# You are given the order, with the root last, and the root's gradient `dy`. Give each value one
# turn, from last to first. On its turn it hands out its shares, with `value.shares(...)`, and each
# share is added to that parent's total.
#
# There is one trap. The gradients will be arrays, and `Add` hands **the very same array** to both
# of its parents. Run this, and think what it means for your totals.

# %%
for_a, for_b = Add().backward(np.array([1.0, 1.0]))
for_a += 10
print("for_b is now", for_b)

# %% tags=["claim"]
assert for_b.tolist() == [11, 11]


# %% tags=["exercise"]
def backward_walk(order, dy):
    """`order` has parents first, and dy is the gradient of order[-1]. Return {value: gradient}."""
    # BEGIN SOLUTION
    gradients = {order[-1]: dy}
    for value in reversed(order):
        for parent, share in value.shares(gradients[value]):
            gradients[parent] = gradients.get(parent, 0) + share  # a new array, unlike +=
    return gradients
    # END SOLUTION


# %% tags=["check"]
course.check("backward_walk", backward_walk)

# %% [markdown]
# In the next experiment, as always, ours stands in for any part of yours that has not passed yet.

# %% [markdown] tags=["slide"]
# Put the values in topological order. Then walk that order backward, and give each value one turn
# to hand on its shares. Those two steps are a whole autograd engine. Here it is on the graphs that
# beat the other two programs, and on the one that you did on paper.

# %% tags=["slide"]
sort = course.yours_or_ours("parents_first")
walk = course.yours_or_ours("backward_walk")


def gradients_of(loss):
    return walk(sort(loss), np.array(1.0))


x = Value(3)
h = x * x
print("h + h:        dx =", gradients_of(h + h)[x])
print("40 additions: dx =", gradients_of(doubled(x, 40))[x], "and 2 ** 40 =", 2**40)

a, b = Value(2), Value(3)
c = a * b
e = c + a
L = e * c
draw(gradients_of(L), a=a, b=b, c=c, e=e, L=L)

# %% tags=["claim"]
assert gradients_of(h + h)[x] == 12 and gradients_of(doubled(x, 40))[x] == 2**40
assert [gradients_of(L)[value] for value in (a, b, c, e)] == [48, 28, 14, 6]

# %% [markdown]
# Notice what your engine does *not* contain: any calculus. It does not even know which ops exist.
# Each op knows one small derivative, and the engine only delivers the shares and adds them up. So
# every op that you write from now on will fit in with no change to it.

# %% [markdown] tags=["slide"]
# ## 4. Broadcasting, backward
#
# Real models work on whole arrays, and NumPy lets arrays of different shapes meet. It acts as if it
# had first **copied** the smaller one. This is **broadcasting**:
#
# $$
# \begin{bmatrix} 1 & 2 & 3 \\ 4 & 5 & 6 \end{bmatrix} +
# \begin{bmatrix} 10 & 20 & 30 \end{bmatrix} =
# \begin{bmatrix} 1 & 2 & 3 \\ 4 & 5 & 6 \end{bmatrix} +
# \begin{bmatrix} 10 & 20 & 30 \\ 10 & 20 & 30 \end{bmatrix}
# $$
#
# A sum that just passed $dy$ on would hand that row of 3 numbers a gradient of 6 numbers, which
# cannot be right. Ask the usual question: where was the 10 used? In both rows. It has two shares,
# and shares add up.
#
# **A copy going forward is a sum going backward.**

# %% [markdown]
# Here is a gradient $dy$ of shape $(2, 3)$, and what it becomes for three smaller inputs: a row
# that was copied downward, a column that was copied across, and one number that was copied
# everywhere. Check each sum by eye.

# %% tags=["slide"]
dy = np.array([[1.0, 0, 2], [3, 1, 1]])
sums = {"for a row, (3,)": [4, 1, 3], "for a column, (2, 1)": [[3], [5]], "for a number, ()": [8]}
plots.heatmaps({"dy, (2, 3)": dy} | sums, shared_scale=True)

# %% tags=["claim"]
for shape, drawn in zip([(3,), (2, 1), ()], sums.values(), strict=True):
    small = mt.Tensor(np.zeros(shape), requires_grad=True)
    (small + np.zeros((2, 3))).backward(dy)
    assert np.allclose(small.grad, drawn)

# %% [markdown]
# NumPy lines two shapes up **from the right**, and then makes two kinds of copy. Say that an array
# of shape $(3, 1)$ is broadcast to $(2, 3, 4)$:
#
# | | axis 0 | axis 1 | axis 2 |
# |---|---|---|---|
# | the array | none | 3 | 1 |
# | broadcast | 2 | 3 | 4 |
# | going forward | **added** on the left | left alone | **stretched** from 1 |
# | going backward | sum, and drop the axis | leave alone | sum, and keep the axis |
#
# `x.sum(axis=2)` drops the axis, and `x.sum(axis=2, keepdims=True)` keeps it, with length 1.
#
# **Your turn.** If that gradient of shape $(2, 3, 4)$ is all ones, what comes back? Check it by
# counting: the three entries were copied into 24 places.
#
# ### Exercise 3 (core): un-broadcast
#
# Write the last row of the table, for any shapes. The stages are added axes, stretched axes, and
# both at once.


# %% tags=["exercise"]
def unbroadcast(gradient, shape):
    """An array of this shape was broadcast to gradient.shape. Return that array's own gradient."""
    # BEGIN SOLUTION
    while gradient.ndim > len(shape):  # axes that were added
        gradient = gradient.sum(axis=0)
    for axis, length in enumerate(shape):
        if length == 1:  # an axis that may have been stretched
            gradient = gradient.sum(axis=axis, keepdims=True)
    return gradient
    # END SOLUTION


# %% tags=["check"]
course.check("unbroadcast", unbroadcast)

# %% [markdown]
# ### Your engine learns the taxi fare
#
# Now the copying can be an op like any other. We add `Sum` too, to make a loss. The two are mirror
# images: each one's backward pass is the other's forward pass.

# %%
sum_back = course.yours_or_ours("unbroadcast")


class Copy(mt.Op):
    def __init__(self, shape):
        self.shape = shape

    def forward(self, x):
        self.x_shape = x.shape
        return np.broadcast_to(x, self.shape)

    def backward(self, dy):
        return sum_back(dy, self.x_shape)


class Sum(mt.Op):
    def forward(self, x):
        self.x_shape = x.shape
        return x.sum()

    def backward(self, dy):
        return np.broadcast_to(dy, self.x_shape)


# %% [markdown]
# In lesson 1, rides of 1, 2 and 3 km cost 3, 5 and 7 coins. We fitted
# $\text{fare} = w \cdot \text{km} + b$ by stepping against the gradient of the squared errors. You
# derived that gradient by hand: $(-28, -12)$ at $w = b = 1$. This time nobody derives anything.

# %%
km, paid = np.array([1.0, 2.0, 3.0]), np.array([3.0, 5.0, 7.0])

w, b = Value(1), Value(1)
for step in range(301):
    errors = record(Copy((3,)), w) * Value(km) + record(Copy((3,)), b) + Value(-paid)
    loss = record(Sum(), errors * errors)
    found = gradients_of(loss)
    if step % 100 == 0:
        print(f"w {w.data:.2f}  b {b.data:.2f}  dw {found[w]:7.3f}  db {found[b]:7.3f}")
    w, b = Value(w.data - 0.02 * found[w]), Value(b.data - 0.02 * found[b])

# %% tags=["claim"]
assert np.allclose([w.data, b.data], [2, 1], atol=0.01)
w, b = Value(1), Value(1)
errors = record(Copy((3,)), w) * Value(km) + record(Copy((3,)), b) + Value(-paid)
found = gradients_of(record(Sum(), errors * errors))
assert (found[w], found[b]) == (-28, -12)

# %% [markdown] tags=["slide"]
# ## 5. The library's engine
#
# From here on we use the library's engine. It is yours, with more ops and a few comforts.
#
# A **tensor** is just an array that remembers. Make one with `mt.Tensor(3, requires_grad=True)`.
# After `loss.backward()`, the gradient of a tensor `w` is in `w.grad`. Plain arrays, and tensors
# without `requires_grad`, are constants. No gradient is worked out for them, and they are left out
# of the graph.
#
# As an example, we will draw the graph of lesson 1's taxi fare, whose loss is the sum of the
# squared errors $w \cdot \text{km} + b - \text{paid}$.

# %% [markdown]
# To read the code, match your names with those of the library.
#
# | yours | the library's |
# |---|---|
# | `Value(3)` | `mt.Tensor(3, requires_grad=True)` |
# | `record(MyOp(), a, b)` | `mt.apply(MyOp, a, b)` |
# | `gradients_of(loss)[w]` | `loss.backward()`, and then `w.grad` |
# | `walk(sort(y), dy)`, for an array `y` | `y.backward(dy)` |
# | `value.data` | `tensor.data`, or `tensor.item()` for one number |
# | `Copy` | built into `+`, `-`, `*` and `/` |

# %% tags=["slide"]
w = mt.Tensor(1.0, requires_grad=True)
b = mt.Tensor(1.0, requires_grad=True)
errors = w * km + b - paid
loss = (errors**2).sum()
loss.backward()
course.draw_graph(loss, w=w, b=b, errors=errors, loss=loss)

# %% tags=["claim"]
assert (w.grad, b.grad) == (-28, -12)

# %% [markdown] tags=["predict"]
# One habit of the library's, which PyTorch shares, catches everybody once. We compute $y = x^2$ at
# $x = 3$ and call `backward`. Then we do both again, with the same `x`.
#
# **Predict, then run.** What is `x.grad` after the second time: 6 or 12?

# %%
x = mt.Tensor(3.0, requires_grad=True)
for _ in range(2):
    y = x * x
    y.backward()
    print("x.grad =", x.grad)

# %% tags=["claim"]
assert x.grad == 12
with mt.no_grad():
    assert not (x * x).requires_grad

# %% [markdown] tags=["answer"]
# It is 12. Your engine starts a new dictionary each time, but `backward` **adds** to `.grad`. That
# is useful when a loss is too large to compute at once: do it in pieces, and the gradients add up.
# The price is that you must set `x.grad = None` before each step of training.

# %% [markdown]
# Recording costs memory, since every op keeps what its backward pass needs. When you want only the
# result, compute it inside `with mt.no_grad():`, and nothing is recorded.
#
# ## 6. On your own
#
# ### Exercise 4 (optional): a very deep graph
#
# Add 1 to a value 5,000 times, and a recursive `parents_first` stops with a `RecursionError`.
# Python limits how many calls may run inside one another. Write it again with a loop, and a list of
# your own for the work that is still to do.


# %% tags=["exercise"]
def deep_parents_first(root):
    """Do what parents_first does, without recursion."""
    # BEGIN SOLUTION
    order, seen, to_do = [], set(), [(root, False)]
    while to_do:
        value, parents_done = to_do.pop()
        if parents_done:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            to_do.append((value, True))  # under its parents, so it comes up after them
            to_do.extend((parent, False) for parent in value.parents)
    return order
    # END SOLUTION


# %% tags=["check"]
course.check("deep_parents_first", deep_parents_first)

# %% tags=["claim"]
deep = Value(0)
for _ in range(5000):
    deep = deep + Value(1)
with np.testing.assert_raises(RecursionError):
    sort(deep)

# %% [markdown]
# ### Exercise 5 (optional): a mean along one axis
#
# This op averages along one axis, and drops that axis: shape $(2, 3, 4)$ with `axis=1` becomes
# $(2, 4)$. Derive its backward pass, and write it. The `*` makes `axis` an option, which is given
# by name and gets no gradient.


# %% tags=["exercise"]
class Mean(mt.Op):
    def forward(self, x, *, axis):
        self.x_shape, self.axis = x.shape, axis
        return x.mean(axis=axis)

    def backward(self, dy):
        """Return dx."""
        # BEGIN SOLUTION
        share = np.expand_dims(dy, self.axis) / self.x_shape[self.axis]
        return np.broadcast_to(share, self.x_shape)
        # END SOLUTION


# %% tags=["check"]
course.check("mean", Mean)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - The forward pass leaves a graph behind: each value remembers its op and its parents.
# - A value that is used twice gets the sum of two shares.
# - It must wait for all its shares before it hands any on. So walk a topological order backward.
# - Each op then runs backward once, however many paths there are.
# - A copy going forward is a sum going backward, and a sum going forward is a copy going backward.
#
# **In the paper:** [Attention Is All You Need](https://arxiv.org/abs/1706.03762) never states a
# gradient, because an engine like yours found them. In its figure 1, look for the arrows that fork
# and go round a box (section 3.1). Each is a value that is used twice.
#
# **In the library:** `minitransformer/autograd/graph.py` has the order and the walk,
# `minitransformer/autograd/tensor.py` has `Tensor` and `apply`, and
# `minitransformer/ops/broadcasting.py` has `unbroadcast`. You can now read all three.
#
# **Next:** an engine is only as good as its ops. In lesson 3 you write four that the Transformer
# uses, and train a neural network with them.
