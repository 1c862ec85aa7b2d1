# %% [markdown] tags=["slide"]
# # Lesson 19: Fine-tuning
#
# *Can you find my car?*
#
# T5 translates this as *Können **Sie** mein Auto finden?* That is how you ask a stranger. A friend
# would say *Kannst **du** mein Auto finden?* Suppose that you want the friendly form. The model
# knows German already, and it would be absurd to train its 60 million weights again for one habit.
# **How little can we change in a trained model, and still teach it something new?**
#
# **You need:** the backward pass of a linear layer (lesson 3), and Adam (lesson 9). Both are
# restated here. Lesson 18 introduces T5. You need no German.
#
# **You will learn:** what fine-tuning costs; what a low-rank change is; LoRA's forward and backward
# pass; how to start, count and merge adapters; and what a real model learns and forgets.
#
# **Time:** about 75 minutes, with pencil and paper.
#
# **It downloads:** T5-small, 242 MB, once, in section 6. That needs `pip install ".[pretrained]"`
# in the checkout. The exercises need neither. For a lab with no network, run section 6 once on any
# computer that has one, and copy its folder `~/.cache/huggingface` to the lab, but leave out any
# file of login tokens. There, set `HF_HOME` to the copy and `HF_HUB_OFFLINE=1`, before you start
# Jupyter. See `docs/pretrained.md`.

# %% tags=["setup"]
import re
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import minitransformer as mt
from minitransformer import course, nn, optim, plots
from minitransformer.nn.lora import LoRALinear

SEED = 0
np.set_printoptions(precision=3, suppress=True)
threadpool_limits(1, "blas")  # today's batches are too small to be worth sharing between cores
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Each attention holds four linear layers, and each feed-forward layer holds two. Today every one of
# those gets a small helper, and nothing but the helpers will learn.

# %% tags=["slide"]
plots.model_diagram(lit=["self_attention", "masked_attention", "cross_attention", "feed_forward"])

# %% [markdown] tags=["slide"]
# ## 1. What it costs to change everything
#
# To **fine-tune** a model is to go on training it, on your own data. The loop is lesson 9's, and
# only the starting weights differ. In **full** fine-tuning every weight learns, and so the loop
# keeps four numbers for each:
#
# 1. the weight itself,
# 2. its gradient,
# 3. Adam's running average of the gradient, and
# 4. Adam's running average of the gradient's square.
#
# A number in float32 takes 4 bytes. So a weight takes **4 bytes to use, and 16 to train**. What the
# forward pass saves for the backward pass comes on top of that.

# %% tags=["slide"]
T5_WEIGHTS = 60_506_624

print(f"{'weights':>14}{'to use':>12}{'to train':>12}")
for count in (T5_WEIGHTS, 1_000_000_000, 7_000_000_000):
    print(f"{count:14,}{4 * count / 1e9:9.2f} GB{16 * count / 1e9:9.2f} GB")

# %% [markdown] tags=["slide"]
# The first row is T5-small, and the last is a modest chat model. There is a second cost, too. Every
# weight ends up a little different, so each new task leaves you with a whole new copy to store.
#
# A weight that does not learn is called **frozen**. It needs no gradient and no averages, and all
# tasks can share it. So we would like to freeze every weight, and still change what the model does.

# %% [markdown] tags=["slide"]
# ## 2. A large change from a few numbers
#
# A linear layer computes $y = x \, W^\top + b$, where $W$ has shape (out, in). Fine-tuning adds
# some change to $W$. Let us freeze $W$, and learn the change as a product of two thin matrices:
#
# $$ W' = W + s \, B A \qquad (1) $$
#
# $A$ has shape ($r$, in), and we call it `down`, since it takes a vector down to only $r$ numbers.
# $B$ has shape (out, $r$), and we call it `up`. (Today $B$ is not the size of a batch.) The
# **scale** $s$ is a fixed number, which the library sets to $16 / r$.
#
# The pair is an **adapter**, $r$ is its **rank**, and the method is **LoRA**, for low-rank
# adaptation.

# %% [markdown] tags=["slide"]
# ### On paper
#
# Take a layer with 4 inputs and 3 outputs, and let $r = 1$ and $s = 1$. Then $B$ is one column, $A$
# is one row, and their product is a multiplication table:
#
# $$
# B A = \begin{bmatrix} 2 \\ 1 \\ -1 \end{bmatrix} \begin{bmatrix} 1 & 0 & -1 & 2 \end{bmatrix}
# = \begin{bmatrix} 2 & 0 & -2 & 4 \\ 1 & 0 & -1 & 2 \\ -1 & 0 & 1 & -2 \end{bmatrix}
# $$
#
# Seven numbers have made twelve. The price is that every row is a multiple of the same row. Read it
# as one rule: $A$ says **what to look for** in the input, and $B$ says **what to add** to the
# output when it is found. The input $x = (1, 2, 0, 1)$ has a dot product of 3 with $A$, so the
# output changes by $3 \cdot (2, 1, -1) = (6, 3, -3)$.
#
# **Your turn.** How does the output change for $x = (1, 5, 1, 0)$?

# %% [markdown] tags=["slide"]
# An adapter of rank $r$ is the sum of $r$ such rules. Here is one of rank 2, for a larger layer.
# Its 96 numbers change all 576 entries of $W$, and you can see the stripes that the rules leave.

# %% tags=["slide"]
rng = np.random.default_rng(SEED)
B, A = rng.normal(size=(24, 2)), rng.normal(size=(2, 24))
rules = {"column 0 of B × row 0 of A": B[:, :1] @ A[:1], "column 1 × row 1": B[:, 1:] @ A[1:]}
plots.heatmaps(rules | {"their sum, B A": B @ A}, shared_scale=True)

# %% tags=["claim"]
assert np.allclose(sum(rules.values()), B @ A) and np.linalg.matrix_rank(B @ A) == 2
assert A.size + B.size == 96 and np.count_nonzero(B @ A) == 576

# %% [markdown]
# For a layer of width 512, the full change has $512 \cdot 512 = 262144$ entries. At rank 8, $A$ and
# $B$ have $8 \cdot 512$ each, which makes 8,192. Most changes cannot be written with so few
# numbers. LoRA is a bet that the change which *we* need is a simple one.

# %% [markdown] tags=["slide"]
# ## 3. The op
#
# We never work out $B A$, which would be as large as $W$. We do as we did on paper: first look, and
# then add. With $N$ tokens as the rows of $x$,
#
# $$ h = s \, x \, A^\top \qquad (2) $$
#
# $$ y = x \, W^\top + h \, B^\top + b \qquad (3) $$
#
# So $x$ takes two paths. One is the frozen layer, as it always was. The other squeezes through $h$,
# which has only $r$ numbers for each token.

# %% tags=["slide"]
boxes = [
    plots.GraphNode("x (N, in)", "the input", "leaf"),
    plots.GraphNode("x Wᵀ + b (N, out)", "W and b are frozen"),
    plots.GraphNode("h = s x Aᵀ (N, r)", "down: A learns"),
    plots.GraphNode("h Bᵀ (N, out)", "up: B learns"),
    plots.GraphNode("y (N, out)", "the sum of the two"),
]
plots.graph(boxes, [(0, 1), (0, 2), (2, 3), (1, 4), (3, 4)])

# %% [markdown] tags=["slide"]
# ### The backward pass
#
# We are given $dy$, and we owe $dx$, $dA$ and $dB$. Lesson 3 found that a linear layer
# $y = x \, W^\top$ has $dW = dy^\top x$ and $dx = dy \, W$. The adapter is two such layers in a
# row, so we use that rule twice, **last first**. The layer `up` had the input $h$:
#
# $$ dB = dy^\top h \qquad (4) $$
#
# $$ dh = dy \, B \qquad (5) $$
#
# The layer `down` had the input $x$, and its result was multiplied by $s$:
#
# $$ dA = s \, dh^\top x \qquad (6) $$
#
# There is no $s$ in (4), because $h$ holds it already.

# %% [markdown] tags=["slide"]
# That leaves $x$. Where was it used? On both paths, so we add up what comes back along each:
#
# $$ dx = dy \, W + s \, dh \, A \qquad (7) $$
#
# Notice what is missing. We never compute $dW = dy^\top x$, which is the one gradient as large as
# the weight. But notice also that $W$ is still there in (7). **A frozen weight gets no gradient,
# yet it must pass gradients on**, because the layers before it have adapters too.

# %% [markdown]
# ### On paper
#
# Go back to the small adapter, with $x = (1, 2, 0, 1)$ and $h = 3$. Say that $dy = (0, 1, -1)$.
#
# - By (4), $dB$ is the column $3 \cdot (0, 1, -1) = (0, 3, -3)$.
# - By (5), $dh = 0 \cdot 2 + 1 \cdot 1 + (-1) \cdot (-1) = 2$. The loss would fall if the rule
#   applied less strongly to this token.
# - By (6), $dA = 2 \cdot (1, 2, 0, 1) = (2, 4, 0, 2)$. A step against it makes $A$ less like $x$,
#   and so the rule applies less strongly.
#
# **Your turn.** What does the adapter's path add to $dx$?
#
# ### Exercise 1 (core): LoRA as an op
#
# An op owes a gradient for each positional input, and none for a keyword. That is how we freeze
# `weight` and `bias`: they come after the `*`. As in lesson 3, `bias` may be `None`, and `x` may
# have more axes in front. `a.reshape(-1, a.shape[-1])` lays any array out as rows.
#
# Make no array of the weight's shape in either pass. The last stage measures your memory. The
# stages before it are the forward pass, `dup`, `ddown` and `dx`, so you can start with
# `return None, None, dup`.


# %% tags=["exercise"]
class MyLoRA(mt.Op):
    def forward(self, x, down, up, *, weight, bias=None, scale=1.0):
        """x is (..., in), down is (r, in), up is (out, r), and weight is (out, in). Return y."""
        # BEGIN SOLUTION
        self.x_shape, self.down, self.up, self.weight, self.scale = x.shape, down, up, weight, scale
        self.rows = x.reshape(-1, x.shape[-1])  # (N, in)
        self.h = scale * (self.rows @ down.T)  # (2)
        y = self.rows @ weight.T + self.h @ up.T  # (3)
        if bias is not None:
            y = y + bias
        return y.reshape(*x.shape[:-1], len(weight))
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., out). Return dx, ddown and dup."""
        # BEGIN SOLUTION
        dy = dy.reshape(-1, dy.shape[-1])  # (N, out)
        dup = dy.T @ self.h  # (4)
        dh = dy @ self.up  # (5)
        ddown = self.scale * dh.T @ self.rows  # (6)
        dx = dy @ self.weight + self.scale * dh @ self.down  # (7)
        return dx.reshape(self.x_shape), ddown, dup
        # END SOLUTION


# %% tags=["check"]
course.check("lora", MyLoRA)

# %% [markdown]
# Here are the numbers from the paper exercise. We take $W = 0$, to see the adapter's share alone.

# %%
LoRA = course.yours_or_ours("lora")

op, x = LoRA(), np.array([[1.0, 2, 0, 1]])
down, up = np.array([[1.0, 0, -1, 2]]), np.array([[2.0], [1], [-1]])
y = op.forward(x, down, up, weight=np.zeros((3, 4)))
dx, ddown, dup = op.backward(np.array([[0.0, 1, -1]]))
for name, value in {"y": y, "dup": dup, "ddown": ddown, "dx": dx}.items():
    print(f"{name:>5} = {value.ravel()}")

# %% tags=["claim"]
assert y.tolist() == [[6, 3, -3]] and dup.tolist() == [[0], [3], [-3]]
assert ddown.tolist() == [[2, 4, 0, 2]] and dx.tolist() == [[2, 0, -2, 4]]

# %% [markdown] tags=["predict", "slide"]
# ## 4. Where to start
#
# Here is a toy task. We have a frozen layer of width 16, and we want a layer that differs from it
# by a change of rank 2. We train an adapter on your op, from three different starts.
#
# 1. Both matrices are random, as a new layer's weights would be.
# 2. Both are 0, so that the adapter changes nothing at first.
# 3. `down` is random, and `up` is 0.
#
# **Predict, then run.** Which of them start at the frozen layer's own loss? One of them never
# learns. Find it from (4), (5) and (6).

# %% tags=["slide"]
rng = np.random.default_rng(SEED)
frozen, inputs = rng.normal(size=(16, 16)) / 4, rng.normal(size=(200, 16))
wanted = inputs @ (frozen + rng.normal(size=(16, 2)) @ rng.normal(size=(2, 16)) / 40).T
random_down, random_up = rng.normal(size=(2, 16)) / 4, rng.normal(size=(16, 2)) / 2


def adapt(down, up):
    """Train an adapter from this start, and return the loss at each step."""
    down, up, losses = nn.Parameter(down.copy()), nn.Parameter(up.copy()), []
    optimizer = optim.Adam([down, up], lr=0.01)
    for _ in range(100):
        error = mt.apply(LoRA, mt.Tensor(inputs), down, up, weight=frozen) - wanted
        loss = (error * error).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(float(loss.data))
    return losses


curves = {
    "both random": adapt(random_down, random_up),
    "both 0": adapt(0 * random_down, 0 * random_up),
    "down random, up 0": adapt(random_down, 0 * random_up),
}
plots.lines(curves, "step", "loss", log_y=True)

# %% tags=["claim"]
noisy, stuck, usual = curves.values()
assert np.isclose(usual[0], np.mean((inputs @ frozen.T - wanted) ** 2), rtol=1e-4)
assert set(stuck) == {usual[0]} and noisy[0] > 3 * usual[0]
assert usual[-1] < usual[0] / 4 and usual[20] < noisy[20] and noisy[-1] < noisy[0] / 5

# %% [markdown] tags=["answer"]
# If either matrix is 0, then $B A = 0$, and we start from exactly the layer that we were given. Two
# random matrices add noise to it, and the first steps are spent on undoing the damage.
#
# But with both at 0, nothing ever moves. By (4), $dB$ needs $h$, which is 0 when $A$ is. By (5) and
# (6), $dA$ needs $B$. **Each matrix gets its gradient through the other.**
#
# So LoRA starts with `up` at 0 and `down` random. On the first step only `up` has a gradient. After
# that it is no longer 0, and `down` learns too.

# %% [markdown] tags=["slide"]
# ## 5. Count what it saves
#
# T5-small has 6 encoder layers and 6 decoder layers. Its width is $D = 512$, and its feed-forward
# layers widen that to 2,048. Every linear layer in them gets an adapter of its own.
#
# | Part | Its linear layers | In an encoder layer | In a decoder layer |
# |---|---|---|---|
# | attention | four, from 512 to 512 | 1 | 2 |
# | feed-forward | from 512 to 2,048, and back | 1 | 1 |
#
# The embedding table, the norms and the position biases get none. They are simply frozen.

# %% [markdown]
# ### Exercise 2 (core): numbers and bytes
#
# You are given the shape of each weight that gets an adapter. Count the numbers that learn. Then
# count the bytes that training needs for the whole model, at 4 bytes a number, as in section 1.
# Remember that the frozen weights must still be in memory.


# %% tags=["exercise"]
def adapter_cost(shapes, rank, frozen_count):
    """shapes is a list of (out, in). The model has frozen_count weights in all, without adapters.

    Return trained, which is how many numbers learn, and byte_count.
    """
    # BEGIN SOLUTION
    trained = sum(rank * (rows + columns) for rows, columns in shapes)
    return trained, 4 * frozen_count + 16 * trained
    # END SOLUTION


# %% tags=["check"]
course.check("adapter_cost", adapter_cost)

# %% tags=["slide"]
cost_of = course.yours_or_ours("adapter_cost")

attention, feed_forward = [(512, 512)] * 4, [(2048, 512), (512, 2048)]
t5_shapes = 6 * (attention + feed_forward) + 6 * (2 * attention + feed_forward)
megabytes = {"full fine-tuning": 16 * T5_WEIGHTS / 1e6}
for rank in (64, 8, 1):
    trained, byte_count = cost_of(t5_shapes, rank, T5_WEIGHTS)
    megabytes[f"rank {rank}"] = byte_count / 1e6
    print(f"rank {rank:2}: {trained:9,} numbers learn, {trained / T5_WEIGHTS:5.1%} of T5's weights")
plots.bars(megabytes | {"no training": 4 * T5_WEIGHTS / 1e6}, ylabel="megabytes for T5-small")

# %% tags=["claim"]
assert cost_of(t5_shapes, 8, T5_WEIGHTS)[0] == 1_081_344 and len(t5_shapes) == 96
assert round(megabytes["full fine-tuning"]) == 968 and round(megabytes["rank 8"]) == 259

# %% [markdown]
# At rank 8, fewer than 2% as many numbers learn, and 968 MB become 259 MB. A lower rank gains
# little more, since nearly all that is left is the frozen model.
#
# Do not expect training to be fifty times as fast. A linear layer needs three large products, for
# $y$, $dx$ and $dW$, and LoRA drops only the last. Our count also leaves out what the forward pass
# saves for the backward pass. That does not shrink, since (6) still needs $x$.

# %% [markdown] tags=["slide"]
# ## 6. Teach T5 to say *du*
#
# German has two words for *you*, and the verb changes with them:
#
# | | you find | your bag |
# |---|---|---|
# | formal | Sie finden | Ihre Tasche |
# | friendly | du findest | deine Tasche |
#
# We make our own data, from 8 verbs, 6 things and 5 kinds of sentence. That gives 240 pairs in the
# friendly form, and we hold out 10 of them.

# %%
verbs = [  # in English, after du, and in the infinitive
    ("see", "siehst", "sehen"),
    ("need", "brauchst", "brauchen"),
    ("buy", "kaufst", "kaufen"),
    ("find", "findest", "finden"),
    ("take", "nimmst", "nehmen"),
    ("sell", "verkaufst", "verkaufen"),
    ("paint", "malst", "malen"),
    ("bring", "bringst", "bringen"),
]
things = [
    ("the book", "das Buch"),
    ("a lamp", "eine Lampe"),
    ("the ball", "den Ball"),
    ("your picture", "dein Bild"),
    ("your bag", "deine Tasche"),
    ("my car", "mein Auto"),
]
pairs = []
for (verb, after_du, infinitive), (thing, german) in product(verbs, things):
    pairs += [
        (f"You {verb} {thing}.", f"Du {after_du} {german}."),
        (f"Do you {verb} {thing}?", f"{after_du.capitalize()} du {german}?"),
        (f"Can you {verb} {thing}?", f"Kannst du {german} {infinitive}?"),
        (f"You must {verb} {thing}.", f"Du musst {german} {infinitive}."),
        (f"I know that you {verb} {thing}.", f"Ich weiß, dass du {german} {after_du}."),
    ]
np.random.default_rng(SEED).shuffle(pairs)

DATA, VALID = Path("runs/du_train.tsv"), Path("runs/du_valid.tsv")
DATA.parent.mkdir(exist_ok=True)
for path, rows in [(DATA, pairs[10:]), (VALID, pairs[:10])]:
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), "utf-8")
print(*pairs[10:14], sep="\n")

# %% [markdown] tags=["slide"]
# Those ten are very like the training data, so they are an easy test. We add two harder ones. The
# *new* sentences say *you* with verbs and things that the data never has. The *unrelated* ones have
# no *you* at all, so their translations ought to stay as they are.

# %% [markdown]
# Always measure before you train. The next cell is the one that downloads T5.

# %% tags=["long"]
tests = {
    "held-out": [source for source, _ in pairs[:10]],
    "new": [
        "You speak very good German.",
        "Where do you live?",
        "Do you have a question?",
        "You can open the window.",
        "Why are you so tired?",
        "I hope that you come tomorrow.",
        "When do you play football?",
        "Have you lost your key?",
        "I will help you.",
        "Thank you for your letter.",
    ],
    "unrelated": [
        "The train leaves at eight.",
        "They have a small garden.",
        "We need more time.",
        "The government raised taxes last year.",
        "She reads the newspaper.",
        "They can see the sea.",
        "The children are playing in the park.",
        "It is raining again.",
        "My brother works in a hospital.",
        "The results were published on Monday.",
    ],
}


def friendly(translations):
    """How many of them say du, or one of its other forms: dich, dir, dein, deine and so on."""
    return sum(bool(re.search(r"\b(du|dich|dir|dein\w*)\b", text.lower())) for text in translations)


T5 = "hf:google-t5/t5-small"
base = mt.load(T5, device="cpu", threads=1)
before = {name: base.translate(sentences, beam=1) for name, sentences in tests.items()}
for name, texts in before.items():
    print(f"{name:>9}: {friendly(texts)} of {len(texts)} say du.  {tests[name][0]} -> {texts[0]}")

# %% [markdown] tags=["predict", "slide"]
# We train adapters of rank 8 for only 30 small steps. All 96 of them run on your op, if it has
# passed. Your other parts run wherever T5 has a use for them.
#
# **Predict, then run.** Will the model say *du* in the held-out sentences? Will it do so with verbs
# that it has not been shown? And will every unrelated sentence stay as it was?

# %% tags=["long"]
parts, RUN = course.your_parts(pretrained=True), Path("runs/lesson19")
with parts:
    tuned = mt.train(
        DATA,
        valid=VALID,
        start_from=T5,
        lora=8,
        steps=30,
        set={"lr": 0.001, "batch_tokens": 160, "schedule": "linear", "warmup": 0.05, "dropout": 0},
        seed=SEED,
        out=RUN,
        overwrite=True,
        device="cpu",
        threads=1,
    )
    after = {name: tuned.translate(sentences, beam=1) for name, sentences in tests.items()}

# %% tags=["long"]
for name, sentences in tests.items():
    rows = list(zip(sentences, before[name], after[name], strict=True))
    changed = [(source, old, new) for source, old, new in rows if old != new]
    print(f"\n{name}: {len(changed)} of {len(rows)} changed")
    for source, old, new in changed[:3] if name == "held-out" else changed:
        print(f"  {source}\n      before: {old}\n      after:  {new}")

right = sum(text == target for text, (_, target) in zip(after["held-out"], pairs[:10], strict=True))
print(f"\nOf the 10 held-out translations, {right} are now exactly the reference.")

# %% tags=["long", "slide"]
counts = {
    "before": [friendly(texts) for texts in before.values()],
    "after": [friendly(texts) for texts in after.values()],
}
plots.bars(counts, "sentences", "how many of 10 say du", categories=list(tests))

# %% tags=["claim", "long"]
assert sum(weight.data.size for weight in base.model.parameters()) == T5_WEIGHTS
assert sum(weight.data.size for weight in tuned.model.parameters()) == 1_081_344
assert base.translate(["Can you find my car?"], beam=1) == ["Können Sie mein Auto finden?"]
assert counts["before"][0] <= 3 and counts["before"][1] <= 1
assert counts["after"][0] >= 8 and counts["after"][1] >= 5 and counts["after"][2] <= 2
assert any("bist" in text or "kommst" in text for text in after["new"])
assert 5 <= sum(map(str.__eq__, before["unrelated"], after["unrelated"])) < 10

# %% [markdown] tags=["answer"]
# Thirty steps are enough. The model says *du* in the held-out sentences, and in most of the new
# ones too. Nothing in our data taught it *du bist* (you are) or *du kommst* (you come). **We have
# mostly brought out German that T5 knew already**, and that is why so small a change can do it.
#
# But counting *du* flatters the model. Irregular verbs go wrong, as a child's do: in our runs it
# wrote *du sprechst* for *du sprichst*, much like *he goed* for *he went*. And it kept the formal
# word in *I will help you*, since *you* is never an object in our data.
#
# Most of the unrelated sentences stay as they were, but not all. One of ours was only reworded.
# Another got worse: *um acht* (at eight) became *bei acht*, which is the wrong word for a time.
# Losing an old skill while learning a new one is called **forgetting**. The weights are frozen, but
# the adapters act on every sentence, and our loss never asked them to leave the others alone.

# %% [markdown]
# ### What is on the disk
#
# The run stores the adapters, and the name and revision of the model that they belong to.
# `mt.load("runs/lesson19")` puts the two together again.

# %% tags=["long"]
file_sizes = {file.name: file.stat().st_size / 1e6 for file in RUN.glob("[!.]*")}
for name in sorted(file_sizes, key=file_sizes.get, reverse=True):
    print(f"{file_sizes[name]:7.3f} MB  {name}")
print(f"{sum(file_sizes.values()):7.3f} MB  in all, where T5 takes {4 * T5_WEIGHTS / 1e6:.0f} MB")

# %% tags=["claim", "long"]
assert 4.3 < file_sizes["model.safetensors"] < 4.5 and sum(file_sizes.values()) < 25
assert round(file_sizes["checkpoint.safetensors"] / file_sizes["model.safetensors"]) == 3

# %% [markdown]
# All that the model has learned is in `model.safetensors`: 1,081,344 numbers of 4 bytes, or 4.3 MB.
# The checkpoint is only for resuming the run. It is three times as large, and section 1 says why:
# beside each number it keeps Adam's two averages.

# %% [markdown] tags=["slide"]
# ## 7. Merge it in
#
# The adapter's path costs two more products in every layer, for every token. Once training is over
# we can be rid of them. Put (2) into (3), and take $x$ out of both terms:
#
# $$ y = x \, W^\top + s \, x \, A^\top B^\top + b = x \, (W + s \, B A)^\top + b $$
#
# That is a plain linear layer, with the weight $W'$ of (1). So we work out $W'$ once, which is
# called **merging**, and the model is exactly as large as before, and does the same arithmetic.

# %% [markdown]
# ### Exercise 3 (core): merge an adapter
#
# Write (1). Return a new array, and leave `weight` as it is, since other adapters may share it.


# %% tags=["exercise"]
def merge_adapter(weight, down, up, scale):
    """weight is (out, in), down is (r, in), and up is (out, r). Return the new weight (out, in)."""
    # BEGIN SOLUTION
    return weight + scale * up @ down
    # END SOLUTION


# %% tags=["check"]
course.check("merge_adapter", merge_adapter)

# %% [markdown] tags=["slide"]
# Now we merge all 96 adapters into a plain T5. Nothing forces us to use the scale that they were
# trained with, so we multiply it by a **strength**. At 0 we should get the old model, and at 1 the
# tuned one.

# %% tags=["long", "slide"]
merge = course.yours_or_ours("merge_adapter")
plain = mt.load(T5, device="cpu", threads=1)
plain_layers = dict(plain.model.named_modules())
adapters = {name: x for name, x in tuned.model.named_modules() if isinstance(x, LoRALinear)}

merged = {}
for strength in (0, 0.25, 0.5, 0.75, 1):
    for name, layer in adapters.items():
        weight, down, up = layer.weight.data, layer.down.data, layer.up.data
        plain_layers[name].weight.data = merge(weight, down, up, strength * layer.scale)
    merged[strength] = plain.translate(tests["held-out"], beam=1)
    print(f"strength {strength:4}: {friendly(merged[strength]):2} say du.  {merged[strength][0]}")

print("\nAt 0 it writes what T5 wrote:", merged[0] == before["held-out"])
print("At 1 it writes what the adapters wrote:", merged[1] == after["held-out"])

# %% tags=["claim", "long"]
assert sorted(layer.weight.shape for layer in adapters.values()) == sorted(t5_shapes)
assert merged[0] == before["held-out"] and merged[1] == after["held-out"]

# %% [markdown]
# The merged model has no adapter left in it, and it says the same. And at strength 0 the old model
# is back, with everything that it seemed to have forgotten, because training never touched $W$. So
# there is a choice. Merge if you have one task. If you have many, keep one frozen model, and a
# small file for each task.

# %% [markdown]
# ## 8. On your own
#
# ### Exercise 4 (optional): fewer numbers still
#
# A method called **[VeRA](https://arxiv.org/abs/2310.11454)** freezes $A$ and $B$ too, at random
# values. It learns only two vectors: $c$ has a factor for each of the $r$ rules, and $v$ has one
# for each output. Let $n$ count tokens, $j$ count rules, and $o$ count outputs:
#
# $$
# h = x \, A^\top \qquad z_{no} = \sum_j h_{nj} \, c_j \, B_{oj} \qquad
# y_{no} = (x \, W^\top)_{no} + z_{no} \, v_o
# $$
#
# A layer of width 512 then trains 520 numbers at rank 8, where LoRA trains 8,192. The forward pass
# is written for you. Derive the backward pass on paper, and then write it. Could both vectors start
# at 0?


# %% tags=["exercise"]
class VectorAdapter(mt.Op):
    def forward(self, x, c, v, *, weight, down, up):
        """x is (N, in), c is (r,), and v is (out,). The keywords are frozen."""
        self.c, self.v, self.weight, self.down, self.up = c, v, weight, down, up
        self.h = x @ down.T  # (N, r)
        self.z = (self.h * c) @ up.T  # (N, out)
        return x @ weight.T + self.z * v

    def backward(self, dy):
        """Return dx, dc and dv."""
        # BEGIN SOLUTION
        dv = (dy * self.z).sum(axis=0)
        dscaled = (dy * self.v) @ self.up  # (N, r), the gradient of h * c
        dc = (dscaled * self.h).sum(axis=0)
        dx = dy @ self.weight + (dscaled * self.c) @ self.down
        return dx, dc, dv
        # END SOLUTION


# %% tags=["check"]
course.check("vector_adapter", VectorAdapter)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - With Adam, a weight that learns takes four times the memory of a frozen one.
# - LoRA freezes $W$, and learns a change $s \, B A$ of low rank. No $dW$ is computed, but $dx$
#   still flows through $W$.
# - `up` starts at 0, so that the model starts as it was. `down` does not, so that it can learn.
# - Measure before and after, and also on sentences that ought not to change.
# - An adapter is a small file. Take it off to get the old model back, or merge it to run at the old
#   speed.
#
# **In the paper:** there is no fine-tuning in
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762), which trains each model from random
# weights. Equation (1) is from [LoRA](https://arxiv.org/abs/2106.09685) (Hu et al., 2021).
#
# **In the library:** `minitransformer/ops/lora.py` is today's op, and `docs/derivations/lora.md`
# derives it with the same equation numbers. `minitransformer/nn/lora.py` adds adapters to a model,
# and merges them.
#
# **Next:** change the data in section 6. Add more verbs, and mix in sentences with no *you*, paired
# with T5's own translations. Does it then forget less? To train on a file of your own, run
# `minitransformer train pairs.tsv --from hf:google-t5/t5-small --lora 8`.
