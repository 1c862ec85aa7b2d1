# %% [markdown] tags=["slide"]
# # Lesson 4: Tokens, embeddings and positions
#
# *dog bites man*
#
# Your classifier took in numbers. A translator must take in words. We could number them in
# alphabetical order. But then *dog* is almost *dogma* and nowhere near *puppy*, and half of *zebra*
# is about *lion*. **How do we turn words into numbers that mean something, and how do we keep
# their order?**
#
# **You need:** ops and `mt.gradcheck` (lessons 1 and 2); linear layers, cross-entropy and SGD
# (lesson 3); and the sine and cosine. You need no earlier code.
#
# **You will learn:** what tokens and embeddings are; why the backward pass of a lookup must add;
# how the paper writes a position as a row of waves; and why that makes "one word back" easy to say.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np
from IPython.display import display
from matplotlib.patches import Circle

import minitransformer as mt
from minitransformer import course, nn, optim, plots
from minitransformer.nn import functional as F
from minitransformer.plots import style

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# Today you build the way in. Every sentence passes through the coloured boxes first.

# %% tags=["slide"]
plots.model_diagram(lit=["tokens", "embedding", "positions"])

# %% [markdown] tags=["slide"]
# ## 1. From text to vectors
#
# First we cut the text into pieces, called **tokens**. Today a token is a word; lesson 10 cuts rare
# words smaller. The list of all $V$ tokens is the **vocabulary**, and a token's place in that list
# is its **id**.
#
# Three tokens are not text. `START` and `END` mark where a sentence begins and ends. `PAD` fills up
# the short sentences of a batch, so that $B$ sentences fit in one array of shape $(B, T)$.

# %%
vocabulary = ["PAD", "START", "END", "dog", "bites", "man", "sleeps"]
batch = ["dog bites man END", "man sleeps END PAD"]
ids = np.array([[vocabulary.index(token) for token in line.split()] for line in batch])
print(ids)

# %% [markdown] tags=["slide"]
# An id is a name, like the number on a football shirt. Arithmetic on it means nothing. So we give
# each token $D$ numbers of its own, called its **embedding**, and let training choose them. They
# are the rows of a table $E$, shaped $(V, D)$. If word $n$ of the text has the id $w_n$, then
#
# $$ y_{nc} = E_{w_n, c} \qquad (1) $$
#
# for each column $c$. In words: **row $n$ of the output is a copy of row $w_n$ of the table.**

# %% [markdown] tags=["slide"]
# NumPy does this when you index one array with another. Here are three words of width 2, and a text
# that uses word 2, word 0 and word 2 again.

# %% tags=["slide"]
table = np.array([[1.0, 0], [0, 2], [1, 1]])
ids = np.array([2, 0, 2])
one_hot = np.eye(3)[ids]  # a row for each token, with a 1 at its id

plots.heatmaps(
    {
        "one_hot": one_hot,
        "table": table,
        "one_hot @ table": one_hot @ table,
        "table[ids]": table[ids],
    },
    shared_scale=True,
)

# %% tags=["claim"]
assert np.array_equal(one_hot @ table, table[ids])

# %% [markdown] tags=["slide"]
# The last two pictures are the same. Multiplying by a row of zeros with a single 1, a **one-hot**
# row, picks out one row of the table. So an embedding is a linear layer in disguise. We index
# because it is cheaper: with the paper's 37,000 tokens, the product would spend all but one part in
# 37,000 of its time multiplying by zero.

# %% [markdown] tags=["slide"]
# ## 2. The backward pass of a lookup
#
# We are given $dy$, the gradient of the loss with respect to $y$, and we owe $dE$. The ids get no
# gradient: you cannot nudge word 2 a little toward word 3.
#
# Ask **where an entry of the table was used**. Row $w$ was copied to every place where word $w$
# occurs, and a copy has slope 1. The chain rule adds up what comes back from each use:
#
# $$ dE_{wc} = \sum_{n \,:\, w_n = w} dy_{nc} \qquad (2) $$
#
# The forward pass *gathers* rows. The backward pass sends them home and adds up those that meet,
# which is called a **scatter-add**.

# %% [markdown] tags=["predict"]
# ### On paper
#
# Keep the ids $2, 0, 2$, and say that the three rows of $dy$ are $(1, 2)$, $(3, 4)$ and $(5, 6)$.
# Work out the three rows of $dE$ by (2).
#
# Then consider four ways to write it, each starting from zeros: `dE[ids] = dy`, `dE[ids] += dy`, a
# loop that adds one row at a time, and `one_hot.T @ dy`. The last is lesson 3's rule for a matrix
# product, applied to `one_hot @ table`.
#
# **Predict, then run.** Which of the four agree with your answer?

# %% tags=["slide"]
dy = np.array([[1.0, 2], [3, 4], [5, 6]])
assigned, added, looped = np.zeros((3, 3, 2))

assigned[ids] = dy
added[ids] += dy
for n, word in enumerate(ids):
    looped[word] += dy[n]
product = one_hot.T @ dy

ways = {"[ids] = dy": assigned, "[ids] += dy": added, "a loop": looped, "one_hot.T @ dy": product}
plots.heatmaps(ways, rows=["word 0", "word 1", "word 2"], shared_scale=True)

# %% tags=["claim"]
assert looped.tolist() == product.tolist() == [[3, 4], [0, 0], [6, 8]]
assert assigned.tolist() == added.tolist() == [[3, 4], [0, 0], [5, 6]]

# %% [markdown] tags=["answer"]
# Word 0 gets $(3, 4)$, word 1 gets nothing, and word 2 gets $(1, 2) + (5, 6) = (6, 8)$. Only the
# loop and the product say so.
#
# That `=` overwrites is no surprise. But `+=` fails too! NumPy first *reads* rows 2, 0 and 2, all
# zeros. Then it adds `dy`. Then it *writes* the three results back, and the second write to row 2
# wipes out the first. No error is raised, and a test with no repeated word would pass.

# %% [markdown]
# NumPy has a function that does what the loop does, without the slowness of a Python loop. Here it
# counts votes for three candidates:

# %%
votes = np.zeros(3)
np.add.at(votes, [2, 0, 2, 2], 1)  # changes `votes` in place, and returns nothing
print(votes)

# %% [markdown]
# ### Exercise 1 (core): the embedding op
#
# Write (1) and (2). Your translator will run on this class in lesson 10, where `ids` has the shape
# $(B, T)$, so let it have any shape. `ids` stands after the `*` because it gets no gradient, and
# `backward` returns only the table's.


# %% tags=["exercise"]
class MyEmbedding(mt.Op):
    def forward(self, table, *, ids):
        """table is (V, D), and ids holds integers, in any shape (...). Return y (..., D)."""
        # BEGIN SOLUTION
        self.ids, self.table_shape = ids, table.shape
        return table[ids]  # (1)
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., D). Return the gradient of the table, (V, D)."""
        # BEGIN SOLUTION
        dtable = np.zeros(self.table_shape, dy.dtype)
        np.add.at(dtable, self.ids, dy)  # (2)
        return dtable
        # END SOLUTION


# %% tags=["check"]
course.check("embedding", MyEmbedding)

# %% [markdown] tags=["slide"]
# ## 3. Where meaning comes from
#
# The table starts out random. To see what training makes of it, we give it a job: read one word,
# and guess the next. All that it will ever see is a few sentences like these.

# %% tags=["slide"]
animals, foods = ["dog", "cat", "horse"], ["bread", "rice", "soup"]
text = [f"the {a} {verb} the {f}" for a in animals for verb in ["eats", "smells"] for f in foods]
text += [f"the {f} {verb}" for f in foods for verb in ["cools", "burns"]]
words = [*animals, *foods, "the", "eats", "smells", "cools", "burns", "zebra"]

lines = [[words.index(word) for word in line.split()] for line in text]
current = np.concatenate([line[:-1] for line in lines])  # each word,
following = np.concatenate([line[1:] for line in lines])  # and the one after it
print(*text[::5], f"... {len(text)} sentences in all", sep="\n")

# %% [markdown]
# The model is a lookup followed by lesson 3's classifier. We keep its weights in a **module**. As a
# reminder:
#
# - An `nn.Parameter` is a tensor that training should change.
# - An `nn.Module` stores parameters, and other modules, on `self`. Its `parameters()` finds them
#   all, and calling it runs its `forward`.
# - `nn.Linear(inputs, outputs)` is a ready-made module, with a weight and a bias for the linear op.
#
# A module has no `backward`. It works on tensors, so the engine chains the backward passes of its
# ops. Below, `yours_or_ours` picks your op if it has passed, and ours if not.

# %%
Embedding = course.yours_or_ours("embedding")


class NextWord(nn.Module):
    def __init__(self, V, D):
        self.table = nn.Parameter(np.random.default_rng(SEED).normal(0, 0.1, size=(V, D)))
        self.classifier = nn.Linear(D, V)

    def forward(self, ids):
        return self.classifier(mt.apply(Embedding, self.table, ids=ids))  # (N,) -> (N, V)


# %% [markdown] tags=["predict", "slide"]
# We will compare two embeddings by the cosine of the angle between them: 1 if they point the same
# way, 0 at right angles, and −1 if they are opposite.
#
# **Predict, then run.** *dog* and *cat* never occur in the same sentence, while *dog* and *bread*
# do. Which pair will end up alike? And what happens to the row of *zebra*, which is in the
# vocabulary but not in the text?

# %% tags=["slide"]
with mt.seeded(SEED):  # fixes the random weights that nn.Linear starts from
    model = NextWord(len(words), 8)
before = model.table.data.copy()

optimizer = optim.SGD(model.parameters(), lr=1.0)
for _ in range(300):
    loss = F.cross_entropy(model(current), following)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
after = model.table.data


def cosines(rows):
    directions = rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    return directions @ directions.T


for word in ["dog", "zebra"]:
    print(f"{word} moved by {np.linalg.norm((after - before)[words.index(word)]):.2f}")
panels = {"before": cosines(before[:6]), "after": cosines(after[:6])}
plots.heatmaps(panels, words[:6], words[:6], shared_scale=True)

# %% tags=["claim"]
alike = cosines(after[:6])
assert min(alike[:3, :3].min(), alike[3:, 3:].min()) > 0.95 and alike[:3, 3:].max() < 0.1
assert cosines(before[:3]).min() < 0.5
assert np.array_equal(after[-1], before[-1])

# %% [markdown] tags=["answer"]
# The animals now point one way, and the foods another. Nobody told the model what an animal is.
# *dog* and *cat* are followed by the same words, so they got much the same gradients, and were
# pushed to the same place. **Words that are used alike get embeddings that are alike.**
#
# *zebra* has not moved at all. For a word that never occurs, the sum in (2) is empty. Rare words
# learn little for the same reason, which is why lesson 10 cuts them into commoner pieces.

# %% [markdown] tags=["slide"]
# ## 4. Saying where a word stands
#
# *dog bites man* and *man bites dog* look up the same three rows. The rows come in another order,
# but a Transformer treats all rows alike, and gathers from them by taking weighted sums. A sum does
# not care about order. So **each vector must itself say where it stands**. We will add to it a
# second vector, which depends only on its position $t = 0, 1, 2, \ldots$
#
# Which vector? Adding $t$ itself would drown the word by position 100. Adding $t$ divided by the
# sentence's length stays small, but then "the next word" is a different step in every sentence.
#
# A clock has the same problem, and solves it with **several hands**. The fast hand tells
# neighbouring moments apart. The slow hand tells you which lap the fast one is on. And however late
# it gets, no hand leaves the dial.

# %% [markdown] tags=["slide"]
# The paper's clock has $D / 2$ hands. Hand $i$ turns by $\omega_i$ radians from one position to the
# next, and each hand is slower than the one before:
#
# $$ \omega_i = 10000^{-2i / D} \qquad i = 0, 1, 2, \ldots \qquad (3) $$
#
# At position $t$ it has turned through the angle $t \, \omega_i$. We write down where its tip is,
# which takes two columns:
#
# $$ P_{t, \, 2i} = \sin(t \, \omega_i) \qquad P_{t, \, 2i + 1} = \cos(t \, \omega_i) \qquad (4) $$

# %% [markdown]
# ### On paper
#
# With $D = 4$ there are two hands, with the **frequencies** $\omega_0 = 1$ and
# $\omega_1 = 10000^{-1/2} = 0.01$.
#
# | position | sin t | cos t | sin 0.01t | cos 0.01t |
# |---|---|---|---|---|
# | 0 | 0 | 1 | 0 | 1 |
# | 1 | 0.84 | 0.54 | 0.01 | 1.00 |
# | 2 | 0.91 | −0.42 | 0.02 | 1.00 |
#
# **Your turn.** Work out the row for position 44, given that $44 \approx 7 \cdot 2\pi$. Which
# columns mistake it for position 0, and which tell the two apart? Then look at the clock.

# %% tags=["slide"]
P = F.sinusoidal_positions(151, 4)  # the library's table, with a row for each position
figure = style.new_figure(9, 1.9, constrained=True)
dials = figure.subplots(1, 6)
for dial, t in zip(dials, [0, 1, 2, 3, 44, 150], strict=True):
    dial.add_patch(Circle((0, 0), 1, fill=False, color="grey"))
    dial.plot([0, P[t, 2]], [0, P[t, 3]], linewidth=6, label="slow hand: columns 2 and 3")
    dial.plot([0, P[t, 0]], [0, P[t, 1]], linewidth=2, label="fast hand: columns 0 and 1")
    dial.set(title=f"position {t}", aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    dial.axis("off")
figure.legend(handles=dial.lines, loc="outside lower center", ncols=2, frameon=False)
display(figure)

# %% tags=["claim"]
assert np.allclose(P[1:3], [[0.84, 0.54, 0.01, 1], [0.91, -0.42, 0.02, 1]], atol=0.005)
assert np.allclose(P[44, :2], P[0, :2], atol=0.02) and P[44, 2] > 0.4

# %% [markdown]
# ### Exercise 2 (core): the speeds of the hands
#
# Write (3) for all the hands at once. Also return each hand's **wavelength**: the number of
# positions that it needs for one full turn. If $D$ is odd, the last hand has only its sine column,
# but it still counts as a hand.


# %% tags=["exercise"]
def clock_hands(D):
    """Return the frequencies and the wavelengths: two arrays, with an entry for each hand."""
    # BEGIN SOLUTION
    frequencies = 10000.0 ** (-np.arange(0, D, 2) / D)  # (3)
    return frequencies, 2 * np.pi / frequencies
    # END SOLUTION


# %% tags=["check"]
course.check("clock_hands", clock_hands)

# %% tags=["slide"]
hands = course.yours_or_ours("clock_hands")

_, wavelengths = hands(512)  # the paper's width
print(f"from {wavelengths[0]:.2f} positions to {wavelengths[-1]:,.0f}")
plots.lines({"D = 512": wavelengths}, "hand i", "wavelength, in positions", log_y=True)

# %% tags=["claim"]
assert np.isclose(wavelengths[0], 2 * np.pi)
assert 0.96 < wavelengths[-1] / (10000 * 2 * np.pi) < 1
assert np.allclose(wavelengths[1:] / wavelengths[:-1], 1.037, atol=0.001)

# %% [markdown] tags=["slide"]
# A hand's **wavelength** is the number of positions that it needs for one full turn. The
# wavelengths run from $2\pi$ to just under $10000 \cdot 2\pi$. The line is straight on this log
# scale, because each is the same 3.7% longer than the last. Whether two words are 3 or 3,000 places
# apart, some hand suits that distance.
#
# Here is the whole table $P$, at a width that fits the page. Each row is one position's vector.

# %% tags=["slide"]
P = F.sinusoidal_positions(50, 32)
plots.positions(P)

# %% [markdown]
# The columns on the left flicker, like a second hand, and those on the right have hardly begun to
# move. Keep the picture of the dot products in mind for section 5.

# %% [markdown] tags=["slide"]
# ### Adding the two together
#
# For a word with embedding $x$ at position $t$, the model reads
#
# $$ y_c = \sqrt D \, x_c + P_{tc} \qquad (5) $$
#
# The factor makes it a fair contest. The library's embeddings start as rows of length about 1, so
# their entries are about $1 / \sqrt D$. That is $0.04$ at the paper's width, and would be a whisper
# beside waves of height 1.
#
# Does adding not smear the word and the position together? In a few columns it would. In hundreds,
# there is room for the two to lie along different directions, and a linear layer can pick out
# either.

# %% [markdown]
# ### Exercise 3 (core): the positional encoding
#
# Write (3), (4) and (5) as an op. Write (3) out again, as each exercise is checked on its own. The
# backward pass is yours to derive: what is the slope of (5) with respect to $x_c$?
#
# - `P[:, 0::2]` is the even columns, and `P[:, 1::2]` is the odd ones. An odd $D$ has one cosine
#   fewer than it has sines.
# - `x` may have batch axes in front. Every sentence gets the same $P$, so let NumPy broadcast it.
# - The rows of `x` stand at positions `start`, `start + 1`, and so on. A translator that has
#   written five words can then ask for position 5 alone.


# %% tags=["exercise"]
class MyPositionalEncoding(mt.Op):
    def forward(self, x, *, start=0):
        """x is (..., T, D). Return y, of the same shape."""
        # BEGIN SOLUTION
        T, D = x.shape[-2:]
        frequencies = 10000.0 ** (-np.arange(0, D, 2) / D)  # (3)
        angles = np.arange(start, start + T)[:, None] * frequencies  # a column for each hand
        P = np.zeros((T, D), x.dtype)
        P[:, 0::2] = np.sin(angles)  # (4)
        P[:, 1::2] = np.cos(angles[:, : D // 2])  # (4)
        self.scale = D**0.5
        return self.scale * x + P  # (5)
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., T, D). Return dx."""
        # BEGIN SOLUTION
        return self.scale * dy
        # END SOLUTION


# %% tags=["check"]
course.check("positional_encoding", MyPositionalEncoding)

# %% [markdown] tags=["predict", "slide"]
# ## 5. A shift is a rotation
#
# Why waves? Any table with different rows would tell the positions apart. But grammar cares less
# for "word 17" than for "the word before this one". It would help if **one** linear layer could
# turn every position's vector into that of its neighbour.
#
# So we look for a matrix $M$ with $P_t \, M = P_{t+1}$. We fit it by least squares to the first 100
# positions, and try it on 100 more that it has not seen. We do the same for a table of random rows.
#
# **Predict, then run.** For each table, will the error on the new positions be about as large as
# the entries themselves, a tenth of that, or zero?

# %% tags=["slide"]
tables = {
    "sinusoids": F.sinusoidal_positions(201, 6),
    "random rows": np.random.default_rng(SEED).uniform(-1, 1, size=(201, 6)),
}
matrices, errors = {}, {}
for name, rows in tables.items():
    M, *_ = np.linalg.lstsq(rows[:100], rows[1:101])  # brings rows[t] @ M nearest to rows[t + 1]
    matrices[f"M for {name}"] = M.round(3)
    errors[name] = np.abs(rows[100:200] @ M - rows[101:]).mean()
    print(f"{name:12} entries {np.abs(rows).mean():.3f}   error {errors[name]:.6f}")
plots.heatmaps(matrices, shared_scale=True)

# %% tags=["claim"]
assert errors["sinusoids"] < 1e-8 and 0.4 < errors["random rows"] < 0.6
assert not matrices["M for sinusoids"][np.kron(np.eye(3), np.ones((2, 2))) == 0].any()
assert np.allclose(matrices["M for sinusoids"][:2, :2], [[0.54, -0.84], [0.84, 0.54]], atol=0.005)

# %% [markdown] tags=["answer"]
# For random rows the error is as large as the entries: $M$ has found nothing. For the sinusoids it
# is zero. And that $M$ has a pattern: one 2 × 2 square for each hand, and zeros elsewhere. The
# first is made of $0.54$ and $0.84$, which are $\cos 1$ and $\sin 1$.

# %% [markdown] tags=["slide"]
# Think of the clock. Whatever the time is, "five minutes later" turns each hand by a fixed angle.
# For one hand, $m$ positions later, the addition formulas say
#
# $$
# \begin{aligned}
# \sin(t\omega + m\omega) &= \sin t\omega \cdot \cos m\omega + \cos t\omega \cdot \sin m\omega \\
# \cos(t\omega + m\omega) &= \cos t\omega \cdot \cos m\omega - \sin t\omega \cdot \sin m\omega
# \end{aligned} \qquad (6)
# $$
#
# The new sine and cosine are weighted sums of the old ones, and **the weights do not depend on
# $t$**. That is a rotation, and it is the same one everywhere in the sentence.

# %% [markdown]
# It also explains the stripes in the picture of the dot products. Two hands of length 1, at an
# angle $m\omega$ to each other, have the dot product $\cos m\omega$. Over all the hands,
#
# $$ P_t \cdot P_{t+m} = \sum_i \cos m\omega_i $$
#
# There is no $t$ on the right. The dot product of two positions depends only on how far apart they
# are, so each diagonal of that picture has a single colour.

# %% tags=["claim"]
for shift in range(50):
    assert np.allclose((P @ P.T).diagonal(shift), np.cos(shift * hands(32)[0]).sum())

# %% [markdown]
# ### Exercise 4 (optional): build the shift
#
# Least squares found $M$ for $m = 1$. Use (6) to write it down for any $m$, with no fitting. The
# argument `k` is our $m$, and has nothing to do with the keys of lesson 5.


# %% tags=["exercise"]
def shift_matrix(frequencies, k):
    """Return M (D, D), with P[t] @ M equal to P[t + k]. D is twice len(frequencies)."""
    # BEGIN SOLUTION
    M = np.zeros((2 * len(frequencies), 2 * len(frequencies)))
    for i, frequency in enumerate(frequencies):
        sin, cos = np.sin(k * frequency), np.cos(k * frequency)
        M[2 * i : 2 * i + 2, 2 * i : 2 * i + 2] = [[cos, -sin], [sin, cos]]
    return M
    # END SOLUTION


# %% tags=["check"]
course.check("shift_matrix", shift_matrix)

# %% [markdown]
# ## 6. Do positions have gradients?
#
# The sinusoids are constants, so your op owed them nothing. But we could let training choose $P$,
# as it chooses $E$. What would its gradient be?
#
# Ask where $P_{tc}$ was used. By (5) it was added, with slope 1, at position $t$ of every sentence
# $b$ in the batch. So
#
# $$ dP_{tc} = \sum_b dy_{btc} \qquad (7) $$
#
# This is lesson 2's rule: what is broadcast going forward is summed going back. Here is the
# gradient of a learned table with 8 rows, after a batch of sentences of 5 tokens.

# %%
rng = np.random.default_rng(SEED)
learned = nn.Parameter(rng.normal(size=(8, 6)))
x, dy = rng.normal(size=(2, 3, 5, 6))  # each is (B, T, D)

F.learned_positions(x, learned).backward(dy)
plots.heatmap(learned.grad, [f"position {t}" for t in range(8)], title="dP")

# %% tags=["claim"]
assert np.allclose(learned.grad[:5], dy.sum(axis=0)) and not learned.grad[5:].any()

# %% [markdown]
# Positions 5 to 7 are zebras: never used, so never trained. And position 8 has no row at all. The
# paper tried a learned table, and it translated about as well. The authors kept the sinusoids, in
# the hope that they would carry over to sentences longer than any seen in training.
#
# ### Exercise 5 (optional): on your own, a clock that learns its speeds
#
# There is a middle way: keep the waves, and let training choose the frequencies. This op makes $P$
# from them, and its forward pass is written for you. Equation (7) has brought the gradient as far
# as $dP$. Carry it the rest of the way on paper, and then write it.
#
# When you have it, look at your formula. Which positions have the most say in a frequency's
# gradient, and which has none?


# %% tags=["exercise"]
class LearnedClock(mt.Op):
    def forward(self, frequencies, *, T):
        """frequencies is (D / 2,). Return P (T, D), with sines in its even columns as in (4)."""
        self.positions = np.arange(T).reshape(T, 1)
        self.angles = self.positions * frequencies  # (T, D / 2)
        return np.stack([np.sin(self.angles), np.cos(self.angles)], axis=-1).reshape(T, -1)

    def backward(self, dP):
        """dP is (T, D). Return dfrequencies."""
        # BEGIN SOLUTION
        dangles = dP[:, 0::2] * np.cos(self.angles) - dP[:, 1::2] * np.sin(self.angles)
        return (self.positions * dangles).sum(axis=0)
        # END SOLUTION


# %% tags=["check"]
course.check("learned_clock", LearnedClock)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A token's id is only a name. Its embedding is a row of a table, which training fills in.
# - The backward pass of a lookup is a scatter-add, and `+=` with an array of ids is not one.
# - A position is written as the hands of a clock, with wavelengths from $2\pi$ to
#   $10000 \cdot 2\pi$.
# - Moving $m$ places on is the same rotation at every position.
#
# **In the paper:** sections 3.4 and 3.5 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762), and row (E) of table 3 for
# positions that are learned instead. It writes $d_\text{model}$ for our $D$, and $pos$ for our $t$.
#
# **In the library:** `minitransformer/ops/embedding.py` and `minitransformer/ops/positions.py` are
# today's ops. `docs/derivations/embedding.md` and `docs/derivations/positions.md` derive them.
#
# **Next:** each vector now says what its word is and where it stands, but knows nothing of the
# words around it. In lesson 5 they start to look at each other.
