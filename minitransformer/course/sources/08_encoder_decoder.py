# %% [markdown] tags=["slide"]
# # Lesson 8: The encoder-decoder
#
# *the dog sleeps* → *der Hund ...* (word for word, *the dog ...*)
#
# To write the next word you need two things: the English sentence, and the German that you have
# written so far. They are in different languages, and have different lengths. You may read all of
# the first, but only the past of the second. **How do we wire our parts together, so that the
# English gets into the German?**
#
# **You need:** embeddings and positions (lesson 4), multi-head attention, the two masks and teacher
# forcing (lesson 6), and the feed-forward network and the residual block (lesson 7). Each is
# restated here. You need no earlier code.
#
# **You will learn:** the encoder layer and the decoder layer; cross-attention; how one table serves
# three purposes, and what its gradient is; and what a gradient check of a whole Transformer can and
# cannot tell you.
#
# **Time:** about 75 minutes, with pencil and paper.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, models, nn, ops, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# You have built every box on the way from the tokens to the output. Today is about the arrows.

# %% tags=["slide"]
attentions = ["self_attention", "masked_attention", "cross_attention"]
plots.model_diagram(lit=["embedding", *attentions, "add_norm", "feed_forward", "output"])

# %% [markdown] tags=["slide"]
# ## 1. The encoder reads
#
# The work is split between a reader and a writer. The reader, or **encoder**, is the top row of the
# diagram. It takes a vector for each of the $S$ source tokens, and gives back a better vector for
# each. The one that goes in for *it* says only "it". The one that comes out can say "it, the dog".
#
# One layer does that in two moves:
#
# 1. **Gather.** In self-attention, each word fetches what it needs from the others.
# 2. **Think.** In the feed-forward network, each word works alone on what it has fetched.
#
# The shape is $(B, S, D)$ before and after, so layers stack. The paper stacks six, each with its
# own weights. What comes out of the last is called the **memory**.

# %% [markdown]
# ### The parts on the bench
#
# | Part | How it is called | What it does |
# |---|---|---|
# | `nn.MultiHeadAttention` | `attention(x, context, mask)` | `x` asks, and `context` answers |
# | `nn.FeedForward` | `feed_forward(x)` | linear, ReLU, linear, at each position |
# | `nn.Residual` | `around(x, f)` | `norm(x + dropout(f(x)))` |
#
# Look at the last row: `around` is handed the *function* `f`, and not its result. That lets it
# decide what `f` gets to see. With the paper's post-norm, that is `x`. With pre-norm it is
# `norm(x)`, and the result is `x + dropout(f(norm(x)))`.
#
# So `f` must take one argument. If a part takes more, wrap it in a `lambda`. Here is a residual
# block around a function that needs a second argument, once with each kind of norm.


# %%
def scaled(h, factor):
    print("the sublayer sees", h.data)
    return h * factor


x = mt.Tensor(np.array([10.0, 20, 30]))
for norm in ["post", "pre"]:
    print(f"{norm:>4}-norm:", end=" ")
    nn.Residual(3, norm=norm)(x, lambda h: scaled(h, 0.5))

# %% [markdown]
# ### Exercise 1 (core): an encoder layer
#
# Write `forward`: gather and then think, each inside its own residual block. The mask hides the
# source's padding.
#
# The parts are laid out for you, with sizes from `config`, an `mt.Config`. Your layer should also
# fit a model that has had some heads cut out, as in lesson 14, so that its attentions differ. That
# is why each attention asks for its own $D$, $H$ and $K$, with `config.attention_shape`.
#
# There is no `backward` to write. A module is made of ops, and lesson 2's engine chains theirs.


# %% tags=["exercise"]
class MyEncoderLayer(nn.Module):
    def __init__(self, config, index=0):
        """`index` is this layer's place in the stack."""
        self.self_attention = nn.MultiHeadAttention(*config.attention_shape(index))
        self.around_self = nn.Residual(config.width, config.dropout, config.norm)
        self.feed_forward = nn.FeedForward(config.width, config.feed_forward)
        self.around_feed_forward = nn.Residual(config.width, config.dropout, config.norm)

    def forward(self, x, mask=None):
        """x is (B, S, D), and mask is (B, 1, 1, S). Return (B, S, D)."""
        # BEGIN SOLUTION
        x = self.around_self(x, lambda h: self.self_attention(h, h, mask))
        return self.around_feed_forward(x, self.feed_forward)
        # END SOLUTION


# %% tags=["check"]
course.check("encoder_layer", MyEncoderLayer)

# %% [markdown] tags=["slide"]
# ## 2. The decoder writes
#
# The writer, or **decoder**, has a vector for each of the $T$ target tokens so far. Its job is to
# turn each into a guess at the *next* token. Its layer has three moves:
#
# | Move | Queries from | Keys and values from | Mask |
# |---|---|---|---|
# | 1. What have I written? | the target | the target | causal: no later token |
# | 2. What does the source say? | the target | **the memory** | the source's padding |
# | 3. Think: feed-forward | | | |
#
# The second move is **cross-attention**. It is the same attention as ever, with the memory for its
# context. It is the only bridge from one language to the other.

# %% [markdown] tags=["slide"]
# ### On paper
#
# The memory has $S = 3$ rows, and we have made up a key and a value for each. Read a value's two
# columns as *dog-like, sleep-like*.
#
# | source | key | value |
# |---|---|---|
# | the | (0, 0, 1, 0) | (0, 0) |
# | dog | (1, 0, 0, 0) | (1, 0) |
# | sleeps | (0, 1, 0, 0) | (0, 1) |

# %% [markdown] tags=["slide"]
# The decoder has $T = 2$ positions. The one that holds *der* knows that a noun comes next, and asks
# $(6, 0, 0, 0)$: "where is the noun?"
#
# 1. Its dot products with the keys are $0, 6, 0$. Divided by $\sqrt 4$, the scores are $0, 3, 0$.
# 2. Since $e^3 \approx 20$, the weights are $0.05, 0.91, 0.05$.
# 3. It fetches $(0.91, 0.05)$, which is nearly pure dog. Now it has what it needs to say *Hund*.
#
# **Your turn.** The position that holds *Hund* asks $(0, 6, 0, 0)$. What does it fetch? And what
# shapes do the weights and the answers have? Would either change if the source had 30 words?

# %% tags=["slide"]
q = np.array([[6.0, 0, 0, 0], [0, 6, 0, 0]])  # from the decoder
k = np.array([[0.0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0]])  # from the memory
v = np.array([[0.0, 0], [1, 0], [0, 1]])  # from the memory

weights = F.softmax(q @ k.T / 2).data
tables = {"weights (T, S)": weights, "answers: dog-like, sleep-like": weights @ v}
plots.heatmaps(tables, ["der", "Hund"], ["the", "dog", "sleeps"], shared_scale=True)

# %% tags=["claim"]
assert np.allclose(weights[0], [0.05, 0.91, 0.05], atol=0.005)
assert np.allclose(weights @ v, [[0.91, 0.05], [0.05, 0.91]], atol=0.005)

# %% [markdown]
# With 30 source words the weights would have 30 columns, but the answers would keep their shape.
# **There is one answer for each query**, because the average sums $S$ away. That is how sentences
# of different lengths meet.
#
# The paper's figure shows an arrow from the encoder into the decoder, and many readers take it to
# mean that the memory is glued onto the decoder's input. It is not: nothing is concatenated. The
# decoder has $T$ rows from start to finish, and *looks things up* in the memory.
#
# ### Exercise 2 (core): a decoder layer
#
# This time lay out the parts yourself, as exercise 1 did. Saved weights go by their names, so use
# these six:
#
# | Move | The part | Its residual block |
# |---|---|---|
# | 1 | `self_attention` | `around_self` |
# | 2 | `cross_attention` | `around_cross` |
# | 3 | `feed_forward` | `around_feed_forward` |
#
# As before, each attention has its own $D$, $H$ and $K$. The two lines that are given look them up.
# Pass them on with a star, as in `nn.MultiHeadAttention(*self_shape)`.
#
# The first stage of the check looks only at `__init__`, so you can try that before you go on.


# %% tags=["exercise"]
class MyDecoderLayer(nn.Module):
    def __init__(self, config, index=0):
        before = config.encoder_layers + 2 * index  # how many attentions come before this layer
        self_shape, cross_shape = map(config.attention_shape, [before, before + 1])  # D, H and K
        # BEGIN SOLUTION
        self.self_attention = nn.MultiHeadAttention(*self_shape)
        self.around_self = nn.Residual(config.width, config.dropout, config.norm)
        self.cross_attention = nn.MultiHeadAttention(*cross_shape)
        self.around_cross = nn.Residual(config.width, config.dropout, config.norm)
        self.feed_forward = nn.FeedForward(config.width, config.feed_forward)
        self.around_feed_forward = nn.Residual(config.width, config.dropout, config.norm)
        # END SOLUTION

    def forward(self, x, memory, mask=None, memory_mask=None):
        """x is (B, T, D), and memory is (B, S, D). Return (B, T, D).

        mask is the causal one, (T, T). memory_mask is (B, 1, 1, S), and hides the source's padding.
        """
        # BEGIN SOLUTION
        x = self.around_self(x, lambda h: self.self_attention(h, h, mask))
        x = self.around_cross(x, lambda h: self.cross_attention(h, memory, memory_mask))
        return self.around_feed_forward(x, self.feed_forward)
        # END SOLUTION


# %% tags=["check"]
course.check("decoder_layer", MyDecoderLayer)

# %% [markdown] tags=["slide"]
# ## 3. Who can hear whom?
#
# Here is a tiny language to try the layers on. Both languages share one list of tokens. It begins
# with the three that are not words: `<pad>` for padding, `<s>` for the start and `</s>` for the
# end. The German words are *der* (the), *Hund* (dog), *Katze* (cat) and *schläft* (sleeps).

# %%
tokens = ["<pad>", "<s>", "</s>", "the", "dog", "cat", "sleeps", "der", "Hund", "Katze", "schläft"]
english = ["the", "dog", "sleeps", "</s>", "<pad>"]  # padded, as if beside a longer sentence
german = ["<s>", "der", "Hund", "schläft", "</s>"]

source = np.array([[tokens.index(token) for token in english]])  # (1, 5)
target = np.array([[tokens.index(token) for token in german]])  # (1, 5)
read, to_say = target[:, :-1], target[:, 1:]  # teacher forcing: read one token, predict the next

config = mt.Config(
    vocab_size=len(tokens), width=8, heads=2, feed_forward=16, encoder_layers=1, decoder_layers=2
)
print("source:", source, "  the decoder reads:", read, "  and should say:", to_say)

# %% [markdown] tags=["predict", "slide"]
# A gradient can test wiring. If an output does not depend on an input, the gradient between them is
# exactly 0. So we will run one encoder layer and one decoder layer, send a gradient back from **one
# position** of the output, and see which input positions it reaches.
#
# **Predict, then run.** Take the position that reads *der*. Which of *the dog sleeps* `</s>`
# `<pad>` can affect it? Which of `<s>` *der Hund schläft* can?

# %% tags=["slide"]
EncoderLayer = course.yours_or_ours("encoder_layer")
DecoderLayer = course.yours_or_ours("decoder_layer")
with mt.seeded(SEED):
    encoder_layer, decoder_layer = EncoderLayer(config).eval(), DecoderLayer(config).eval()

rng = np.random.default_rng(SEED)
x_source = mt.Tensor(rng.normal(size=(1, 5, 8)), requires_grad=True)  # stand-ins for embeddings
x_target = mt.Tensor(rng.normal(size=(1, 4, 8)), requires_grad=True)
padding, causal = models.padding_mask(source), models.causal_mask(4)
y = decoder_layer(x_target, encoder_layer(x_source, padding), causal, padding)  # (1, 4, 8)

reach = []
for t in range(4):
    gradients = mt.grad(y[0, t], [x_source, x_target], rng.normal(size=8), retain_graph=True)
    reach.append(np.concatenate([np.linalg.norm(g[0], axis=-1) for g in gradients]))
rows = [f"output at {token}" for token in german[:-1]]
plots.heatmap(np.array(reach), rows, english + german[:-1], "Length of each input's gradient")

# %% tags=["claim"]
reached = np.array(reach) > 0
assert reached[:, :4].all() and not reached[:, 4].any()
assert np.array_equal(reached[:, 5:], np.tri(4, dtype=bool))

# %% [markdown] tags=["answer"]
# It hears the whole source except the padding, and of the target only `<s>` and *der*. The left of
# the picture is a full rectangle, and the right is a triangle.
#
# The rectangle is why cross-attention has no causal mask. The source is given, so reading ahead in
# it is no cheat, and translation needs it: the first German word is *der* or *die*, depending on
# the *second* English word. The triangle keeps each position from seeing the token that it must
# predict. Keep this test. It finds a lost mask in a moment, with no training.

# %% [markdown] tags=["slide"]
# ## 4. One table, three jobs
#
# The decoder ends with a vector $h$ of width $D$ at each position. For lesson 3's cross-entropy we
# need a **logit** for each of the $V$ tokens. A linear layer would do, with a $(V, D)$ weight: one
# row for each token.
#
# But we already have a $(V, D)$ matrix with one row for each token. It is the embedding table $E$.
# So use it again:
#
# $$ z = h \, E^\top \qquad (1) $$
#
# A token's logit is the dot product of $h$ with that token's embedding. To say *Hund*, the decoder
# must produce a vector that points the way *Hund* does. The one table now embeds the source, embeds
# the target and scores the output. We say that the three are **tied**.

# %% [markdown] tags=["slide"]
# ### The gradient of a tied table
#
# Ask lesson 5's question: where was an entry of $E$ used? To keep it small, take away the layers,
# so that $h$ is just the embedding of a token. For $N$ tokens with ids $i_1, \dots, i_N$,
#
# $$ h_{nc} = E_{i_n c} \qquad z_{nj} = \sum_c h_{nc} \, E_{jc} $$
#
# The entry $E_{jc}$ was used in two ways. It **scored** token $j$ in every row $n$, with slope
# $h_{nc}$. And it was **looked up** by each row whose id is $j$, with slope 1. The uses add:
#
# $$
# dh_{nc} = \sum_j dz_{nj} \, E_{jc} \qquad
# dE_{jc} = \sum_n dz_{nj} \, h_{nc} \; + \sum_{n: \, i_n = j} dh_{nc} \qquad (2)
# $$
#
# The first sum in $dE$ is a linear layer's gradient, and the second is lesson 4's scatter-add.

# %% [markdown]
# ### On paper
#
# The table has rows $(1, 0)$, $(0, 2)$ and $(1, 1)$, and we look up the last. So $h = (1, 1)$ and
# $z = (1, 2, 2)$. Say that $dz = (1, -2, 1)$: the loss wants more of the middle token. Then
# $dh = 1 \cdot (1, 0) - 2 \cdot (0, 2) + 1 \cdot (1, 1) = (2, -3)$, and
#
# | row of the table | from scoring | from the lookup | together |
# |---|---|---|---|
# | 0 | (1, 1) | | (1, 1) |
# | 1 | (−2, −2) | | (−2, −2) |
# | 2 | (1, 1) | (2, −3) | (3, −2) |
#
# A step against this gradient does two things at once. It turns row 1 toward $h$, and it turns $h$,
# which is row 2, toward row 1.

# %% tags=["claim"]
E = mt.Tensor(np.array([[1.0, 0], [0, 2], [1, 1]]), requires_grad=True)
z = F.linear(F.embedding(E, np.array([2])), E)
z.backward(np.array([[1.0, -2, 1]]))
assert np.allclose(z.data, [1, 2, 2]) and np.allclose(E.grad, [[1, 1], [-2, -2], [3, -2]])

# %% [markdown]
# ### Exercise 3 (core): both uses
#
# Write (2) on plain arrays. An id may occur more than once, so remember `np.add.at`. The check goes
# in stages, and you can return `None` for those that you have not reached.


# %% tags=["exercise"]
def tied_gradient(table, ids, dz):
    """table is (V, D), ids is (N,), and dz is (N, V). The logits were table[ids] @ table.T.

    Return the table's gradient from scoring, that from the lookup, and the whole. Each is (V, D).
    """
    # BEGIN SOLUTION
    from_scoring = dz.T @ table[ids]  # (V, N) @ (N, D)
    dh = dz @ table  # (N, V) @ (V, D)
    from_lookup = np.zeros_like(table)
    np.add.at(from_lookup, ids, dh)
    return from_scoring, from_lookup, from_scoring + from_lookup
    # END SOLUTION


# %% tags=["check"]
course.check("tied_gradient", tied_gradient)

# %% [markdown] tags=["predict", "slide"]
# In the real model there are layers between the uses, and there are three uses. To see them apart,
# we give the library's Transformer a fresh copy of its table before each one.
#
# **Predict, then run.** The pair is *the dog sleeps* → *der Hund schläft*. Does the row of *Katze*,
# which is in neither sentence, get any gradient? Does the row of *dog* get any from the source's
# lookup, when the loss is only about German words?


# %% tags=["slide"]
def build(config):
    with mt.seeded(SEED):
        return mt.Transformer(config).eval()  # eval() turns dropout off


model = build(config)
copies = [nn.Parameter(model.embedding.weight.data) for _ in range(3)]

model.embedding.weight = copies[0]
memory, memory_mask = model.encode(source)
model.embedding.weight = copies[1]
states = model.decode(read, memory, memory_mask)
model.embedding.weight = copies[2]
F.cross_entropy(model.logits(states)[0], to_say[0], reduction="sum").backward()

model = build(config)  # the same model, with its one table
model.loss(source, target).backward()
shares = [copy.grad for copy in copies]
print("The three add up:", np.allclose(sum(shares), model.embedding.weight.grad, atol=1e-4))

uses = ["source lookup", "target lookup", "scoring"]
plots.heatmap(np.linalg.norm(shares, axis=-1), uses, tokens, "Length of each row's gradient")

# %% tags=["claim"]
assert np.allclose(sum(shares), model.embedding.weight.grad, atol=1e-4)
moved = [set(np.flatnonzero(np.abs(share).sum(axis=-1))) for share in shares]
assert moved == [set(source[0, :4]), set(read[0]), set(range(len(tokens)))]

# %% [markdown] tags=["answer"]
# Yes, and yes. A lookup sends gradient only to the rows that it took. But softmax gives every token
# some probability, so scoring sends every row something, if only "not you, this time". So even a
# rare word's row is trained a little at every step.
#
# The gradient of *dog* has come a long way: from the loss, down the decoder, across the bridge into
# the memory, and down the encoder. The encoder has no loss of its own. It learns to write whatever
# helps the decoder. And the engine needed no rule for tying: it adds up the gradients of any tensor
# that is used more than once, as it has since lesson 2.

# %% [markdown] tags=["slide"]
# ## 5. The whole model
#
# | Step | Takes | Gives |
# |---|---|---|
# | 1. embed the source, and add positions | ids (B, S) | (B, S, D) |
# | 2. each encoder layer in turn | (B, S, D) | the memory (B, S, D) |
# | 3. embed the target, and add positions | ids (B, T) | (B, T, D) |
# | 4. each decoder layer in turn | (B, T, D), and the memory | (B, T, D) |
# | 5. score against the table | (B, T, D) | logits (B, T, V) |
#
# The stacks are not joined floor by floor. The encoder runs to its end first, and **every decoder
# layer reads that same, final memory**.

# %% [markdown]
# ### Exercise 4 (core): from ids to logits
#
# Write the five steps. You are handed a post-norm model as a box of parts:
#
# - `model.embed(ids)` looks the ids up, multiplies by $\sqrt D$, and adds the positions.
# - `model.encoder` and `model.decoder` are lists of layers, called as yours are.
# - `model.embedding.weight` is the table $E$, and `F.linear(x, weight)` is `x @ weight.T`.
# - `models.padding_mask(ids)` and `models.causal_mask(length)` are lesson 6's masks, already in the
#   shapes that the layers want.
#
# The target needs no padding mask. Its padding comes last, so the causal mask already hides it from
# every real token.


# %% tags=["exercise"]
def transformer_logits(model, source, read):
    """source is (B, S), and read is (B, T): the ids that the decoder reads. Return (B, T, V)."""
    # BEGIN SOLUTION
    padding, causal = models.padding_mask(source), models.causal_mask(read.shape[1])
    memory = model.embed(source)  # (B, S, D)
    for layer in model.encoder:
        memory = layer(memory, padding)
    x = model.embed(read)  # (B, T, D)
    for layer in model.decoder:
        x = layer(x, memory, causal, padding)
    return F.linear(x, model.embedding.weight)
    # END SOLUTION


# %% tags=["check"]
course.check("transformer_logits", transformer_logits)

# %% [markdown]
# That is the whole Transformer. Let us put your layers into it, and ask it to translate. Inside
# `mt.override(A, B)`, the library builds a `B` wherever it would have built an `A`.

# %%
logits_of = course.yours_or_ours("transformer_logits")
with mt.override(models.EncoderLayer, EncoderLayer), mt.override(models.DecoderLayer, DecoderLayer):
    model = build(config)

p = F.softmax(logits_of(model, source, read)).data[0]  # (T, V)
rows = [f"after {token}" for token in german[:-1]]
plots.heatmap(p, rows, tokens, "Probability of the next token, before any training")

# %% tags=["claim"]
assert np.allclose(p, F.softmax(build(config)(source, read)).data[0], atol=1e-5)
assert p[np.arange(4), to_say[0]].prod() < 0.001

# %% [markdown]
# It has no idea, of course: its weights are random. But each row is a proper guess at the next
# token, and one pass has made all four.
#
# ### How big is the real one?
#
# The paper's base model has $D = 512$, a feed-forward width of $4D$, $V \approx 37{,}000$, and six
# layers in each stack. Count only the matrices, since biases and gains add little. An attention has
# four, each $D \times D$: for queries, keys, values and the output. A feed-forward network has two,
# each $D \times 4D$.
#
# **Your turn.** How many times $D^2$ is an encoder layer? A decoder layer? What would untying the
# table add?

# %%
D, V = 512, 37_000
millions = {
    "the table": V * D / 1e6,
    "6 encoder layers": 6 * (4 + 8) * D**2 / 1e6,
    "6 decoder layers": 6 * (4 + 4 + 8) * D**2 / 1e6,
}
print(
    f"{sum(millions.values()):.0f} million. Untied, {2 * millions['the table']:.0f} million more."
)
plots.bars(millions, ylabel="millions of parameters")

# %% tags=["claim"]
from minitransformer.models.size import parameter_count

assert abs(parameter_count(mt.Config()) / 1e6 - sum(millions.values())) < 0.1

# %% [markdown]
# An encoder layer has $12 D^2$ and a decoder layer $16 D^2$, of which the feed-forward network has
# $8 D^2$: as much as both attentions together. The paper reports 65 million in all.

# %% [markdown] tags=["slide"]
# ## 6. A gradient check of the whole
#
# Every op has passed a check of its own. Is the gradient of the whole model right too? Lesson 1's
# method nudges one number at a time, which for the 63 million of the paper's model would take 126
# million forward passes. So nudge them **all at once**, along a random direction $u$. Call all the
# weights together $\theta$, and the nudge's size $\epsilon$. If the gradient $d\theta$ is right,
# then
#
# $$
# \frac{L(\theta + \epsilon u) - L(\theta - \epsilon u)}{2 \epsilon}
# \; \approx \; \sum_i d\theta_i \, u_i \qquad (3)
# $$
#
# Both sides are the slope of the loss along $u$. It takes two forward passes, however large the
# model, and errors in $d\theta$ are most unlikely to cancel along a direction picked at random.

# %% [markdown]
# `model.loss(source, target)` shifts the target, finds the logits, and sums the cross-entropy.

# %%
model.double()  # float32 would round so small a nudge away
model.zero_grad()
model.loss(source, target).backward()

rng = np.random.default_rng(SEED)
theta = model.state_dict()  # a copy of every parameter, by name
u = {name: rng.normal(size=weight.shape) for name, weight in theta.items()}


def loss_at(distance):
    model.load_state_dict({name: theta[name] + distance * u[name] for name in theta})
    return model.loss(source, target).item()


by_backward = sum((weight.grad * u[name]).sum() for name, weight in model.named_parameters())
by_nudging = (loss_at(1e-7) - loss_at(-1e-7)) / 2e-7
model.load_state_dict(theta)
print(f"{sum(weight.size for weight in theta.values())} numbers in {len(theta)} parameters")
print(
    f"slope by the backward pass: {by_backward:.6f}\nslope by nudging:           {by_nudging:.6f}"
)

# %% tags=["claim"]
assert np.isclose(by_backward, by_nudging, rtol=1e-6, atol=1e-6)

# %% [markdown]
# Two quite different computations give the same number. One knows no calculus. The other went back
# through every formula of the last five lessons.
#
# `mt.gradcheck` does the same for each parameter apart, and checks each op on the way, so that it
# can say *where* a fault is. `entries=0` tells it to use only random directions.

# %%
quick = mt.CheckOptions(entries=0, directions=1, seed=SEED)
report = mt.gradcheck(model.loss, source, target, check=quick)
print(f"{report.outcome}: the largest relative error is {report.max_error:.0e}")

# %% tags=["claim"]
assert report

# %% [markdown] tags=["predict", "slide"]
# Now we hide a bug in the model, three times over.
#
# 1. ReLU's backward pass lets the gradient through everywhere, even where the input was negative.
# 2. The decoder reads `memory.data`: the same numbers, but cut off from the graph.
# 3. The decoder forgets its causal mask.
#
# **Predict, then run.** Which of the three will the gradient check catch?


# %%
class LeakyBackward(ops.ReLU):
    def backward(self, dy):
        return dy


class CutsTheBridge(DecoderLayer):
    def forward(self, x, memory, mask=None, memory_mask=None):
        return super().forward(x, mt.Tensor(memory.data), mask, memory_mask)


class Peeks(DecoderLayer):
    def forward(self, x, memory, mask=None, memory_mask=None):
        return super().forward(x, memory, None, memory_mask)


small = config.with_settings({"decoder_layers": 1})
bugs = {LeakyBackward: ops.ReLU, CutsTheBridge: models.DecoderLayer, Peeks: models.DecoderLayer}
reports = []
for bug, original in bugs.items():
    with mt.override(original, bug):
        try:
            reports.append(mt.gradcheck(build(small).loss, source, target, check=quick))
        except mt.GradientError as error:
            reports.append(error.report)
    print(f"{bug.__name__}: {reports[-1].outcome}")
    if not reports[-1]:
        print(str(reports[-1]).split("\n\n")[1], end="\n\n")  # the first of its findings

# %% tags=["claim"]
assert [report.outcome for report in reports] == ["fail", "fail", "pass"]
assert "LeakyBackward" in reports[0].ops and "graph-cut" in reports[1].causes
with mt.override(models.DecoderLayer, CutsTheBridge):
    cut = build(small)
cut.loss(source, target).backward()
assert all(weight.grad is None for weight in cut.encoder[0].parameters())

# %% [markdown] tags=["answer"]
# It catches the first two. It picks the faulty op out from all the others. In the second model
# every op is right, but a nudge crosses the bridge and the gradient does not come back. That model
# would have trained without complaint, with encoder layers that never learned.
#
# The third passes. A decoder that peeks is a perfectly good function, and its backward pass is that
# function's exact derivative. It is just the wrong function. **A gradient check shows that backward
# matches forward. It cannot show that forward is what you meant.** For that you need tests like the
# one in section 3.

# %% [markdown]
# ## 7. On your own
#
# ### Exercise 5 (optional): a tied feed-forward network
#
# A feed-forward network widens a vector with one matrix and narrows it with another. Tie the two,
# and leave out the biases:
#
# $$ y = \mathrm{ReLU}(x \, W^\top) \, W $$
#
# The forward pass is written for you. Derive $dx$ and $dW$ on paper, and then write them.


# %% tags=["exercise"]
class TiedFeedForward(mt.Op):
    def forward(self, x, weight):
        """x is (N, D), and weight is (hidden, D). Return y, (N, D)."""
        self.x, self.weight = x, weight
        self.h = np.maximum(x @ weight.T, 0)  # (N, hidden)
        return self.h @ weight

    def backward(self, dy):
        """Return dx and dweight."""
        # BEGIN SOLUTION
        dh = dy @ self.weight.T  # (N, hidden)
        da = dh * (self.h > 0)  # a is what went into the ReLU
        return da @ self.weight, self.h.T @ dy + da.T @ self.x
        # END SOLUTION


# %% tags=["check"]
course.check("tied_feed_forward", TiedFeedForward)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - An encoder layer gathers and thinks. A decoder layer also looks things up in the memory.
# - In cross-attention the queries come from the target, and the keys and values from the memory.
#   Nothing is concatenated, and every decoder layer reads the same memory.
# - One table embeds the source, embeds the target and scores the output. Its three gradients add.
# - One random direction checks a whole model's gradient. It does not check the wiring.
#
# **In the paper:** figure 1 and section 3.1 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). Section 3.2.3 calls cross-attention
# "encoder-decoder attention", and section 3.4 ties the table.
#
# **In the library:** `minitransformer/models/layers.py` has the two layers, and
# `minitransformer/models/transformer.py` the two stacks. With pre-norm it ends each with one more
# layer norm. The logits and the loss are in `minitransformer/models/encoder_decoder.py`.
# `docs/derivations/embedding.md` derives the tied gradient.
#
# **Next:** the model is complete, and knows nothing. In lesson 9 you train it, and find out what
# becomes of the decoder that peeks.
