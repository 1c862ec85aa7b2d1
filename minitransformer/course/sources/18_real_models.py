# %% [markdown] tags=["slide"]
# # Lesson 18: Real models on your parts
#
# No laptop can train the paper's translator, let alone a chatbot. But other people have trained
# such models, and have published their weights. Weights are only arrays, and the code that uses
# them is much like the code that you have written. **How much must we change in the paper's layer
# before a real model will run on your parts?**
#
# **You need:** attention and its heads (lessons 5 and 6), layer norm (lesson 7), the key-value
# cache (lesson 11) and language models (lesson 17). Bring your work folder. Wherever it lacks a
# part, ours fills in.
#
# **Downloads:** T5-small (242 MB) and SmolLM2 (269 MB), once, from the Hugging Face Hub. They need
# `pip install ".[pretrained]"`, or with a hand-out, its wheel's name in place of the dot. Only
# sections 6 to 8 use them, and no exercise does.
#
# **You will learn:** RMSNorm, SwiGLU, rotary and relative positions, and grouped keys and values;
# how to read somebody else's weights, and how to tell that you have read them wrongly.
#
# **Time:** about 90 minutes. The optional exercise takes 20 more.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# **If your lab has no network,** run sections 6 to 8 once on any computer that has one. Copy its
# Hugging Face cache, the folder `.cache/huggingface` in your home folder, to the lab, but leave out
# any file of login tokens. Before you start Jupyter there, set the environment variables `HF_HOME`
# to the copy and `HF_HUB_OFFLINE` to 1. `docs/pretrained.md` has the details.
#
# The diagram has hardly changed since 2017. What has changed is inside the coloured boxes.

# %% tags=["slide"]
changed = ["positions", "self_attention", "masked_attention", "add_norm", "feed_forward"]
plots.model_diagram(lit=changed)

# %% [markdown] tags=["slide"]
# We will run two models. **T5** is an encoder-decoder that learned, among other things, to
# translate. **SmolLM2** is a small decoder-only chat model, built like the **Llama** family. We go
# down this table, and change one thing at a time.
#
# | | The paper | T5-small | SmolLM2 |
# |---|---|---|---|
# | the norm stands | after the sum | before the sublayer | before the sublayer |
# | the norm is | layer norm | RMSNorm | RMSNorm |
# | feed-forward | ReLU | ReLU | SwiGLU |
# | positions | added sinusoids | a bias on the scores | rotary |
# | keys and values | for each head | for each head | for each group of heads |

# %% [markdown] tags=["slide"]
# ## 1. Move the norm, and simplify it
#
# The first change needs no new part. Lesson 7 showed two places for the norm around a sublayer $f$:
#
# $$
# \begin{aligned}
# y &= \mathrm{norm}(x + f(x)) && \text{post-norm, as in the paper} \\
# y &= x + f(\mathrm{norm}(x)) && \text{pre-norm}
# \end{aligned}
# $$
#
# Suppose that $f$ has nothing to add, and gives 0. Post-norm still changes $x$, but pre-norm hands
# it on untouched, and its gradient too. So **pre-norm leaves a clear road through the whole
# stack**, which makes deep models easier to train. The stack then ends with one more norm.

# %% [markdown] tags=["slide"]
# ### RMSNorm
#
# The second change takes something away. Layer norm subtracts a row's mean, divides by its size,
# and applies a gain $g$ and a bias. **RMSNorm** drops the mean and the bias. It divides by the root
# mean square of the row as it is:
#
# $$
# r = \Big( \frac{1}{D} \sum_j x_j^2 + \epsilon \Big)^{-1/2} \qquad \hat x_i = x_i \, r \qquad
# y_i = g_i \, \hat x_i \qquad (1)
# $$
#
# For $x = (1, 7)$ the mean square is 25. So $r = 1/5$, and $\hat x = (0.2, 1.4)$. The tiny
# $\epsilon$ is there for a row of zeros, and we ignore it on paper.

# %% [markdown] tags=["predict", "slide"]
# We give both norms a row $x$, then ten times that row, and then the row with 4 taken off each
# entry.
#
# **Predict, then run.** Which of the three rows can layer norm tell apart? Which can RMSNorm?

# %% tags=["slide"]
row = np.array([1.0, 1, 3, 5])
rows, gain = np.array([row, 10 * row, row - 4]), np.ones(4)
normed = {
    "layer norm": F.layer_norm(rows, gain, np.zeros(4)).data,
    "RMSNorm": F.rms_norm(rows, gain).data,
}
plots.heatmaps(normed, rows=["x", "10 x", "x − 4"], shared_scale=True)

# %% tags=["claim"]
assert np.allclose(normed["layer norm"], normed["layer norm"][0], atol=1e-4)
assert np.allclose(normed["RMSNorm"][0], normed["RMSNorm"][1], atol=1e-4)
assert np.abs(normed["RMSNorm"][0] - normed["RMSNorm"][2]).max() > 1

# %% [markdown] tags=["answer"]
# Layer norm gives the same answer to all three. RMSNorm is blind to the stretch too, but it sees
# the shift. Keeping the *size* of the rows steady is the part that training needs most, and RMSNorm
# does that with less work.

# %% [markdown]
# ### The backward pass
#
# Every row $n$ of the batch uses the same gain, so its gradient adds up over the rows:
#
# $$ dg_i = \sum_n dy_{ni} \, \hat x_{ni} \qquad d\hat x_i = dy_i \, g_i \qquad (2) $$
#
# Where was $x_j$ used? In $\hat x_j$, with slope $r$. And it was used in $r$, where the power rule
# gives the slope $-r^3 x_j / D$. That one $r$ was used in every entry of the row, so
# $dr = \sum_i d\hat x_i \, x_i$. Add the two uses, and write $\hat x$ for each $x \, r$:
#
# $$
# dx_j = r \, \Big( d\hat x_j - \hat x_j \, \frac{1}{D} \sum_i d\hat x_i \, \hat x_i \Big)
# \qquad (3)
# $$
#
# The second term takes away the part of the gradient that would only stretch the row, since a
# stretch changes nothing.
#
# ### On paper
#
# Take $x = (1, 7)$ again, with $g = (1, 1)$ and $dy = (5, 0)$. The mean of $d\hat x \, \hat x$ is
# $(5 \cdot 0.2 + 0) / 2 = 0.5$. So $dx = 0.2 \cdot (5 - 0.1, \; 0 - 0.7) = (0.98, -0.14)$.
#
# **Your turn.** Work out the dot product of $dx$ and $x$. Why did it have to be that?
#
# ### Exercise 1 (core): RMSNorm
#
# Write (1) going forward, and (2) and (3) going back. If you did lesson 7's optional exercise, two
# things are new. The input may have any number of axes in front, and each model brings its own
# `eps`.


# %% tags=["exercise"]
class MyRMSNorm(mt.Op):
    def forward(self, x, gain, *, eps=1e-6):
        """x is (..., D), and gain is (D,). Return y. Save what backward needs on self."""
        # BEGIN SOLUTION
        self.r = 1 / np.sqrt((x * x).mean(axis=-1, keepdims=True) + eps)  # (..., 1)
        self.x_hat, self.gain = x * self.r, gain
        return gain * self.x_hat
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., D). Return dx and dgain."""
        # BEGIN SOLUTION
        x_hat, D = self.x_hat, dy.shape[-1]
        dgain = (dy * x_hat).reshape(-1, D).sum(axis=0)  # (2)
        dx_hat = dy * self.gain  # (2)
        stretch = x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)
        return self.r * (dx_hat - stretch), dgain  # (3)
        # END SOLUTION


# %% tags=["check"]
course.check("rms_norm_op", MyRMSNorm)

# %% tags=["claim"]
op = course.yours_or_ours("rms_norm_op")()
assert np.allclose(op.forward(np.array([1.0, 7]), np.ones(2)), [0.2, 1.4])
assert np.allclose(op.backward(np.array([5.0, 0]))[0], [0.98, -0.14])

# %% [markdown] tags=["slide"]
# ## 2. Put a gate in the feed-forward layer
#
# The paper's layer expands $x$, applies ReLU, and contracts the result. ReLU is a kind of gate: it
# lets a number through if *that same number* is positive. **SwiGLU** gives the two jobs to two
# projections. One, $a$, opens the gate, and the other, $b$, is what goes through:
#
# $$
# a = x \, W_\text{gate}^\top \qquad b = x \, W_\text{expand}^\top \qquad
# y = a \, \sigma(a) \, b \qquad (4)
# $$
#
# The products in $y$ are entry by entry, and $y$ is then contracted as before. The **sigmoid**
# $\sigma(a) = 1 / (1 + e^{-a})$ rises smoothly from 0 to 1. So $a \, \sigma(a)$, which is called
# **SiLU** or Swish, is a ReLU with a rounded corner.


# %% tags=["slide"]
def sigmoid(a):
    return 0.5 + 0.5 * np.tanh(0.5 * a)  # equal to 1 / (1 + exp(-a)), but it cannot overflow


a = np.linspace(-5, 3, 161)
curves = {"ReLU": (a, np.maximum(a, 0)), "sigmoid": (a, sigmoid(a)), "SiLU": (a, a * sigmoid(a))}
plots.lines(curves, "a")

# %% [markdown]
# There are now three matrices where there were two. To keep the count of weights the same, the
# hidden width falls from $4 D$ to $8 D / 3$. SmolLM2 has $D = 576$, and a hidden width of 1,536.
# Nobody has proved that the gate is better. It gave a lower loss in experiments, and so it stayed.
#
# ### The backward pass
#
# Each entry of $a$ and $b$ is used in one entry of $y$, so there is nothing to add up. Write $s$
# for $\sigma(a)$, whose slope is $s \, (1 - s)$. Then $b$ is used once, but $a$ is used twice: as a
# factor, and inside $s$.
#
# $$ db = dy \, a \, s \qquad da = dy \, b \, \big( s + a \, s \, (1 - s) \big) \qquad (5) $$
#
# ### On paper
#
# Let $a = 0$, $b = 4$ and $dy = 1$. Then $s = 0.5$ and $y = 0$, so the gate is shut. By (5),
# $db = 0$, since a change in $b$ would not get through. But $da = 4 \cdot 0.5 = 2$. The gate still
# learns what would happen if it opened a little.
#
# **Your turn.** What are $y$, $da$ and $db$, nearly, for $a = 10$ and the same $b$ and $dy$?
#
# ### Exercise 2 (core): SwiGLU
#
# The projections are ordinary linear layers, so the op has only the last formula of (4). Use the
# `sigmoid` above.


# %% tags=["exercise"]
class MySwiGLU(mt.Op):
    def forward(self, a, b):
        """a and b are (..., D). Return y. Save what backward needs on self."""
        # BEGIN SOLUTION
        self.a, self.b, self.s = a, b, sigmoid(a)
        return a * self.s * b
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., D). Return da and db."""
        # BEGIN SOLUTION
        a, b, s = self.a, self.b, self.s
        da = dy * b * (s + a * s * (1 - s))
        db = dy * a * s
        return da, db
        # END SOLUTION


# %% tags=["check"]
course.check("swiglu", MySwiGLU)

# %% [markdown] tags=["slide"]
# Here is what one hidden unit can say. With ReLU it depends on one projection, and is never
# negative. With a gate it can say "if $a$, then $b$", whatever the sign of $b$.

# %% tags=["slide"]
gated = course.yours_or_ours("swiglu")()

steps = np.arange(-3.0, 4, 1.5)
a, b = np.meshgrid(steps, steps[::-1])
units = {"ReLU": np.maximum(a, 0), "SwiGLU": gated.forward(a, b)}
plots.heatmaps(units, [f"b = {x:g}" for x in b[:, 0]], [f"a = {x:g}" for x in a[0]])

# %% tags=["claim"]
assert np.abs(units["SwiGLU"][:, :3]).max() < 1 and units["SwiGLU"][-1, -1] < -8
assert gated.forward(np.zeros(1), np.full(1, 4.0)) == 0
assert np.allclose(gated.backward(np.ones(1)), [[2], [0]])

# %% [markdown] tags=["slide"]
# ## 3. Move the positions into attention
#
# The paper adds "I am word 17" to each embedding. But what a word mostly needs to know is **how far
# away** another is. So our two models add nothing to the embeddings, and change the scores instead.
#
# - **T5 adds a bias.** Each head learns a number for each distance from query $t$ to key $j$, and
#   adds it to their score. Long distances share their numbers.
# - **Llama turns the queries and keys.** Read a pair of columns as a point in the plane. At
#   position $t$, pair $i$ is turned through the angle $t \, \omega_i$, like a hand of lesson 4's
#   clock. These are **rotary** positions.

# %% [markdown] tags=["predict", "slide"]
# We put one and the same query at 8 positions, and one and the same key. With no positions, all 64
# scores would be equal. A row of each picture is a query's position, and a column is a key's. The
# bias is one that we made up, which likes the token just before the query.
#
# **Predict, then run.** Move a query and a key one place to the right together, which is one step
# down a diagonal. With which of the three kinds of position does their score stay the same?

# %% tags=["slide"]
q, k = np.random.default_rng(SEED).normal(size=(2, 1, 8)).repeat(8, axis=1)  # each (8, 8)
sinusoids = F.sinusoidal_positions(8, 8)
distance = np.arange(8) - np.arange(8)[:, None]  # j - t
bias = 1 - 0.4 * np.abs(distance + 1)

scores = {
    "added sinusoids": (q + sinusoids) @ (k + sinusoids).T / np.sqrt(8),
    "a bias": q @ k.T / np.sqrt(8) + bias,
    "rotary": F.rotary(q).data @ F.rotary(k).data.T / np.sqrt(8),
}
centred = {name: s - s.mean() for name, s in scores.items()}  # softmax ignores a constant
plots.heatmaps(centred, annotate=False)

# %% tags=["claim"]
stays = [np.allclose(s[1:, 1:], s[:-1, :-1], atol=1e-5) for s in scores.values()]
assert stays == [False, True, True]

# %% [markdown] tags=["answer"]
# With a bias and with rotary positions, each diagonal has one colour. The bias was looked up by
# distance. And a dot product depends on the angle *between* two vectors, which does not change when
# both are turned alike. So a phrase gets the same scores wherever it stands in the text.

# %% [markdown]
# ### Must you write attention again?
#
# Not for rotary positions, which are finished before attention begins. T5's bias does go inside,
# between the dot product and the softmax, and your op of lesson 5 has no place for it. But a dot
# product can be made to add it. Give each key $S$ more columns, all 0 but for a 1 at its own
# position. Give each query its row of the bias in those columns. With two keys, the second gets
#
# $$ (q_1, q_2, \mathrm{bias}_1, \mathrm{bias}_2) \cdot (k_1, k_2, 0, 1) = q \cdot k +
# \mathrm{bias}_2 $$
#
# Your op will divide by the root of the new width, so we scale the queries to make up for that. The
# values get columns of zeros, which we cut off again. The library does just this whenever your
# attention is in use.

# %%
Attention = course.yours_or_ours("attention")

S, K = 8, 4
q, k, v = np.random.default_rng(SEED).normal(size=(3, S, K))
wide_q = np.hstack([q / np.sqrt(K), bias]) * np.sqrt(K + S)
wide_k, wide_v = np.hstack([k, np.eye(S)]), np.hstack([v, np.zeros((S, S))])
by_widening = Attention().forward(wide_q, wide_k, wide_v)[:, :K]

directly = F.softmax(q @ k.T / np.sqrt(K) + bias).data @ v
print("The same as adding the bias:", np.allclose(by_widening, directly))

# %% tags=["claim"]
assert np.allclose(by_widening, directly)

# %% [markdown] tags=["slide"]
# ## 4. Share the keys and values
#
# A model that writes keeps the keys and values of every token so far, in lesson 11's cache. It does
# so for each head of each layer, and reads them all again for each new token. Queries are used once
# and thrown away.
#
# So keep all $H$ heads of queries, but make only $G$ heads of keys and values. Each of those serves
# a group of $R = H / G$ neighbouring heads. This is **grouped-query attention**. The heads of a
# group still ask different questions, but they look them up in the same table.

# %% tags=["slide"]
heads = np.arange(6)
sharing = {f"G = {G}": heads[:, None] // (6 // G) == np.arange(G) for G in (6, 2, 1)}
names = [f"queries {h}" for h in heads]
plots.heatmaps(sharing, names, title="Which head of keys and values each head of queries reads")

# %% [markdown]
# On the left is the paper's attention. To run the others on your op, we copy each head of keys $R$
# times, and each head of values too. Counting from 0, head $h$ of the copy is head $h \, // \, R$
# of the original, so two heads $A$ and $B$ become $A, A, A, B, B, B$. Only the originals need to be
# kept in the cache.
#
# Where was head $g$ used? In each of its copies, with slope 1. So its gradient is their sum:
#
# $$ dx_g = dy_{g R} + dy_{g R + 1} + \dots + dy_{g R + R - 1} \qquad (6) $$
#
# **Your turn.** Let each head be a single number, with $R = 3$ and $dy = (1, 2, 3, 4, 5, 6)$. What
# is $dx$? What would it be if the copies had been laid out as $A, B, A, B, A, B$?
#
# ### Exercise 3 (core): repeat the heads
#
# The heads are the third axis from the end, and `times` is $R$. Look up `np.repeat` and `np.tile`,
# and choose with care.


# %% tags=["exercise"]
class MyRepeatHeads(mt.Op):
    def forward(self, x, *, times):
        """x is (..., G, S, K). Return y (..., H, S, K), which has `times` times as many heads."""
        # BEGIN SOLUTION
        self.times = times
        return np.repeat(x, times, axis=-3)
        # END SOLUTION

    def backward(self, dy):
        """dy is (..., H, S, K). Return dx."""
        # BEGIN SOLUTION
        *batch, H, S, K = dy.shape
        by_group = dy.reshape(*batch, H // self.times, self.times, S, K)
        return by_group.sum(axis=-3)
        # END SOLUTION


# %% tags=["check"]
course.check("repeat_heads", MyRepeatHeads)

# %% [markdown]
# Grouped attention is now one line, made of two of your ops. Here six heads of queries read two
# heads of keys and values. We draw the graph, and have its gradients checked.

# %%
RepeatHeads = course.yours_or_ours("repeat_heads")


def grouped_attention(q, k, v):
    R = q.shape[-3] // k.shape[-3]
    return mt.apply(Attention, q, *(mt.apply(RepeatHeads, x, times=R) for x in (k, v)))


rng = np.random.default_rng(SEED)
q, k, v = (mt.Tensor(rng.normal(size=(heads, 5, 4)), requires_grad=True) for heads in (6, 2, 2))
print(mt.gradcheck(grouped_attention, q, k, v))
y = grouped_attention(q, k, v)
course.draw_graph(y, q=q, k=k, v=v, y=y)

# %% [markdown]
# What does it save? A published model comes with its sizes in a file, `config.json`. These are four
# of SmolLM2's. Each head, whether of queries, keys or values, has the width $K = D / H$.

# %%
smol_config = {
    "hidden_size": 576,  # D
    "num_attention_heads": 9,  # H
    "num_key_value_heads": 3,  # G
    "num_hidden_layers": 30,
}

# %% [markdown]
# ### Exercise 4 (core): the size of the cache
#
# Count the bytes in the cache of one text. A number in float32 takes 4 bytes.


# %% tags=["exercise"]
def cache_bytes(config, tokens):
    """config has the four keys of smol_config. Return the bytes that so many tokens take."""
    # BEGIN SOLUTION
    K = config["hidden_size"] // config["num_attention_heads"]
    per_layer = 2 * config["num_key_value_heads"] * tokens * K  # keys and values
    return 4 * config["num_hidden_layers"] * per_layer
    # END SOLUTION


# %% tags=["check"]
course.check("cache_bytes", cache_bytes)

# %% [markdown] tags=["predict", "slide"]
# SmolLM2 has 135 million weights, which take 538 MB in float32. It was made for texts of up to
# 8,192 tokens, and has 30 layers of width 576. Its 9 heads form 3 groups.
#
# **Predict, then run.** If each head had keys and values of its own, which would be larger: the
# weights, or the cache of one such text?

# %% tags=["slide"]
size_of_cache = course.yours_or_ours("cache_bytes")

megabytes = {"the weights": 538}
for G in (9, 3, 1):
    config = smol_config | {"num_key_value_heads": G}
    megabytes[f"cache, G = {G}"] = round(size_of_cache(config, 8192) / 1e6)
plots.bars(megabytes, ylabel="megabytes")

# %% tags=["claim"]
assert list(megabytes.values()) == [538, 1132, 377, 126]

# %% [markdown] tags=["answer"]
# The cache would take 1,132 MB, which is twice as much as the weights. Three groups bring it down
# to 377 MB. And a server that talks to a hundred people needs one copy of the weights, but a
# hundred caches.

# %% [markdown] tags=["slide"]
# ## 5. Read somebody else's weights
#
# Those were all the changes, except that neither model has a bias in its linear layers. What is
# left is to put the published numbers in the right places.
#
# A **checkpoint** is a dictionary from names to arrays. Its authors chose their names, and we chose
# ours. If an array of the wrong shape is put in a place, we get an error. But many arrays have the
# *same* shape, and **if we mix those up, nothing complains**.

# %% [markdown]
# These are SmolLM2's names, less a `model.` in front of each. Those of layer 0 stand for all 30.
#
# | Their name | Shape | What it is for |
# |---|---|---|
# | `embed_tokens.weight` | (49152, 576) | the embedding, which also scores the output |
# | `layers.0.input_layernorm.weight` | (576,) | the gain of the layer's first norm |
# | `layers.0.self_attn.q_proj.weight` | (576, 576) | makes the queries |
# | `layers.0.self_attn.k_proj.weight` | (192, 576) | makes the keys |
# | `layers.0.self_attn.v_proj.weight` | (192, 576) | makes the values |
# | `layers.0.self_attn.o_proj.weight` | (576, 576) | mixes the heads' answers |
# | `layers.0.post_attention_layernorm.weight` | (576,) | the gain of its second norm |
# | `layers.0.mlp.gate_proj.weight` | (1536, 576) | makes the $a$ of (4) |
# | `layers.0.mlp.up_proj.weight` | (1536, 576) | makes the $b$ of (4) |
# | `layers.0.mlp.down_proj.weight` | (576, 1536) | goes back to width $D$ |
# | `norm.weight` | (576,) | the gain of the stack's last norm |
#
# Ours come from the attributes of our modules. Here they are, for a tiny model of the same family.

# %%
from minitransformer.pretrained.llama import Llama
from minitransformer.pretrained.settings import Settings

tiny = {"hidden_size": 18, "num_hidden_layers": 1, "intermediate_size": 48, "vocab_size": 100}
with mt.seeded(SEED):
    tiny_llama = Llama(Settings(smol_config | tiny | {"tie_word_embeddings": True}))
for name, weight in tiny_llama.named_parameters():
    print(f"{name:42}{weight.shape}")

# %% [markdown]
# ### Exercise 5 (core): from their names to ours
#
# Match the two lists, for any number of layers. `name.split(".")` cuts a name into its words. Think
# twice about `post_attention_layernorm`, since this is a pre-norm model.


# %% tags=["exercise"]
def our_name(name):
    """name is one of theirs, such as "layers.12.mlp.up_proj.weight". Return ours."""
    # BEGIN SOLUTION
    outside = {"embed_tokens.weight": "embedding.weight", "norm.weight": "decoder_norm.gain"}
    if name in outside:
        return outside[name]
    inside = {
        "input_layernorm": "around_self.norm.gain",
        "q_proj": "self_attention.query.weight",
        "k_proj": "self_attention.key.weight",
        "v_proj": "self_attention.value.weight",
        "o_proj": "self_attention.output.weight",
        "post_attention_layernorm": "around_feed_forward.norm.gain",
        "gate_proj": "feed_forward.gate.weight",
        "up_proj": "feed_forward.expand.weight",
        "down_proj": "feed_forward.contract.weight",
    }
    words = name.split(".")
    return f"decoder.{words[1]}.{inside[words[-2]]}"
    # END SOLUTION


# %% tags=["check"]
course.check("our_name", our_name)

# %% [markdown] tags=["slide"]
# ### The right name is not enough
#
# Rotary positions turn pairs of columns, but which columns make a pair? We take neighbours. The
# checkpoint was made for code that pairs the first half of a head with the second. For $K = 6$:
#
# | | pair 0 | pair 1 | pair 2 |
# |---|---|---|---|
# | their columns | 0 and 3 | 1 and 4 | 2 and 5 |
# | our columns | 0 and 1 | 2 and 3 | 4 and 5 |
#
# Column $c$ of the queries is made by row $c$ of $W_q$. So we put each head's rows in the order
# 0, 3, 1, 4, 2, 5, once, as we load them. We do the same to $W_k$. A dot product does not care
# about the order of its terms, so every score is then what its authors meant.

# %% [markdown]
# ### Exercise 6 (core): put the pairs side by side
#
# The weight has $K$ rows for its first head, then $K$ for its second, and so on. No row may leave
# its head.


# %% tags=["exercise"]
def pair_rows(weight, K):
    """weight is (N, D), and N is a multiple of the even number K. Return it in our order (N, D)."""
    # BEGIN SOLUTION
    halves = weight.reshape(-1, 2, K // 2, weight.shape[-1])  # head, half, pair, D
    return halves.swapaxes(1, 2).reshape(weight.shape)
    # END SOLUTION


# %% tags=["check"]
course.check("pair_rows", pair_rows)

# %% [markdown] tags=["slide"]
# Here are the scores that their code gives for one head with random weights. Beside them is how far
# ours are off, with the rows paired and without. White is 0.

# %% tags=["slide"]
paired = course.yours_or_ours("pair_rows")


def their_rotary(x):
    first, second = np.split(x, 2, axis=-1)
    angles = np.arange(len(x))[:, None] * 10000 ** -(np.arange(first.shape[1]) / first.shape[1])
    cos, sin = np.cos(angles), np.sin(angles)
    return np.hstack([first * cos - second * sin, first * sin + second * cos])


def our_scores(W_q, W_k):
    return F.rotary(x @ W_q.T).data @ F.rotary(x @ W_k.T).data.T


x, W_q, W_k = np.random.default_rng(SEED).normal(size=(3, 8, 8))
theirs = their_rotary(x @ W_q.T) @ their_rotary(x @ W_k.T).T
scores = {
    "their scores": theirs,
    "error, rows paired": our_scores(paired(W_q, 8), paired(W_k, 8)) - theirs,
    "error, not paired": our_scores(W_q, W_k) - theirs,
}
plots.heatmaps(scores, annotate=False, shared_scale=True)

# %% tags=["claim"]
_, right, wrong = map(np.abs, scores.values())
assert right.max() < 1e-4 and wrong.max() > 5 and np.diag(wrong).max() < 1e-4

# %% [markdown]
# With the rows paired there is no error. Without that, only the diagonal is right, where the query
# and the key are turned alike. So a test on a single token would never find this mistake.

# %% [markdown]
# ## 6. Load a real model, wrongly and rightly
#
# From here on we need the downloads. `mt.load` fetches a checkpoint and builds its model. We also
# open the file of weights ourselves, so that we can fill the model again with your two functions.
# It is a **safetensors** file, which holds names and numbers and no code.

# %% tags=["long"]
from minitransformer.pretrained.hub import Repository
from minitransformer.pretrained.weights import Stored

SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
smol, stored = mt.load(SMOL), Stored(Repository(SMOL).weight_files())
weights = dict(smol.model.named_parameters())
print(f"{len(weights)} arrays hold {sum(w.data.size for w in weights.values()):,} weights.")

text = (
    "The dog left the kitchen because it was tired. It lay down in the garden, under the old apple "
    "tree, and slept until the children came home from school."
)
by_the_library = smol.score(text).perplexity
print(f"Its perplexity on our text is {by_the_library:.1f}.")

# %% tags=["claim", "long"]
assert round(4 * sum(w.data.size for w in weights.values()) / 1e6) == 538
assert smol_config.items() <= Repository(SMOL).json("config.json").items()
assert weights["decoder.0.feed_forward.gate.weight"].shape == (1536, 576)

# %% [markdown] tags=["predict"]
# We fill the model four times. Three of those have a mistake, and all the shapes fit. Each time we
# measure the perplexity, which is lesson 17's measure of surprise, and let the model go on from
# *The dog left the kitchen because*.
#
# 1. Swap `gate_proj` and `up_proj`.
# 2. Swap the two norms of each layer.
# 3. Forget to pair the rows.
#
# **Predict, then run.** Will any of the three raise an error? Which could you spot by reading what
# the model writes?

# %% tags=["long"]
renamed = course.yours_or_ours("our_name")


def fill(swap=("", ""), pair=True):
    first, second = swap
    for name in stored.entries:
        array = stored[
            name.replace(first, second) if first in name else name.replace(second, first)
        ]
        if pair and name.endswith(("q_proj.weight", "k_proj.weight")):
            array = paired(array, 64)
        weights[renamed(name)].data[...] = array


ways = {
    "gate and up swapped": {"swap": ("gate_proj", "up_proj")},
    "norms swapped": {"swap": ("input_layernorm", "post_attention_layernorm")},
    "rows not paired": {"pair": False},
    "no mistake": {},  # last, so that the model is left in order
}
perplexity, written = {}, {}
for way, mistake in ways.items():
    fill(**mistake)
    perplexity[way] = smol.score(text).perplexity
    written[way] = smol.generate("The dog left the kitchen because", temperature=0, max_tokens=10)
    print(f"{way:20} perplexity {perplexity[way]:<9.3g} {written[way]!r}")

# %% tags=["claim", "long"]
assert np.isclose(perplexity["no mistake"], by_the_library, rtol=1e-4)
assert min(perplexity["gate and up swapped"], perplexity["norms swapped"]) > 49152
assert 1.8 < perplexity["rows not paired"] / by_the_library < 2.3
assert [" he was " in words for words in written.values()] == [False, False, True, True]

# %% [markdown] tags=["answer"]
# None raises an error. The two swaps give nonsense, and a perplexity that is worse than an even
# guess among the 49,152 tokens. Those are the lucky mistakes, because you notice them.
#
# With its rows not paired, the model still writes English, though its perplexity has doubled. Each
# weight is doing its own job, and only the model's sense of distance is wrong. With no right answer
# beside it, you would blame the model for being small. **Fluent text does not show that a model was
# loaded rightly.** Compare numbers with code that you trust, as the last line does: your two
# functions give the library's perplexity.

# %% [markdown]
# ## 7. Translate the news
#
# T5 learned many tasks at once, and a few words in front of the source tell it which one is wanted.
# The library adds those for you. One task was English to German, on much the same WMT data as the
# paper's. We made up these sentences, and the last is lesson 5's. First the library's parts run.

# %% tags=["long"]
t5 = mt.load("hf:google-t5/t5-small")
news = [
    "The government announced new plans for the railways on Monday.",
    "Scientists have found water on a distant planet.",
    "The police closed the bridge after the storm.",
    "The dog left the kitchen because it was tired.",
]
print(f"Each source begins with {t5.prefix!r}\n")
by_ours = t5.translate(news)
for english, german in zip(news, by_ours, strict=True):
    print(f"{english}\n    {german}")

# %% [markdown] tags=["predict"]
# Now we switch to your parts. With `pretrained=True` they include today's three ops, and the block
# ends by naming those that really ran.
#
# **Predict, then run.** These weights were trained on other people's code. Will your code give the
# same German, word for word? Which of today's three ops will T5 use?

# %% tags=["long"]
parts = course.your_parts(pretrained=True)
with parts:
    by_yours = t5.translate(news)
print(*by_yours, sep="\n")
print("The same as on the library's parts:", by_yours == by_ours)

# %% tags=["claim", "long"]
ran = {part.__name__ for part in parts.used}
assert by_yours == by_ours and "weil er müde" in by_yours[-1]
assert ran & {"RMSNorm", "SwiGLU", "RepeatHeads", "LayerNorm"} == {"RMSNorm"}
assert ran >= {part.__name__ for part in parts.yours} & {"Attention", "Linear", "ReLU", "Embedding"}

# %% [markdown] tags=["answer"]
# The translations are the same, and *it* has become *er*. What a model knows is in its weights, and
# any code that works out the same formulas gets the same from them, apart from rounding.
#
# Of today's ops T5 uses only RMSNorm. If you have kept them, your linear layer, ReLU, embedding and
# attention ran too. Your layer norm did not, as T5 has none. Nor did your modules, such as the
# encoder layer, because these models bring their own.

# %% [markdown]
# In section 3 we made up a bias. Here is the one that T5's encoder learned, with a row for each
# head. The columns say where the key stands, counted from the query.

# %% tags=["long"]
learned = t5.model.encoder_bias(13, 13).data[:, 6]  # (H, S), for the query in the middle
offsets = [f"{offset:+}" if offset else "0" for offset in range(-6, 7)]
labels = [f"head {h}" for h in range(len(learned))]
plots.heatmap(learned, labels, offsets, title="T5's bias, by distance", annotate=False)

# %% tags=["claim", "long"]
assert learned[[0, 5]].argmax(axis=1).tolist() == [5, 5]
assert learned[[1, 7]].argmax(axis=1).tolist() == [7, 7]
assert learned[4, :6].min() > 0 > learned[4, 6:].max()
assert learned[6, 7:].min() > 0 > learned[6, :7].max() and learned[2].argmin() == 6

# %% [markdown]
# The heads have shared out the work. Heads 0 and 5 favour the token just before, and heads 1 and 7
# the one just after. Head 4 looks back, and head 6 ahead. Head 2 looks anywhere but at itself.
#
# ## 8. Talk to it
#
# A chat model is a language model, and all that it can do is continue a text. It was trained
# further on conversations that were written out in one fixed way, its **chat template**. Special
# tokens mark where each turn starts and ends. This is the text that it really gets:

# %% tags=["long"]
messages = [{"role": "user", "content": "What is the capital of France?"}]
print(smol.tokenizer.conversation(messages))

# %% [markdown]
# The likeliest way to go on is with the assistant's answer, and then the token that ends a turn.
# The model has no memory of its own, so for a second question we send the whole conversation again.
#
# It now runs on the weights that you put in place, and on your ops. The library cannot know that an
# op of yours is safe to use with the key-value cache, so it reads the whole text again for each
# token. Keep the answers short.

# %% tags=["long"]
chat, parts = [], course.your_parts(pretrained=True)
with parts:
    for question in ["What is the capital of France?", "And of Italy?"]:
        chat.append({"role": "user", "content": question})
        reply = smol.generate(chat, chat=True, temperature=0, max_tokens=12)
        chat.append({"role": "assistant", "content": reply})
        print(f"{question}\n    {reply}")

# %% tags=["claim", "long"]
assert "Paris" in chat[1]["content"] and "Rome" in chat[3]["content"]
assert {part.__name__ for part in parts.used} >= {"RMSNorm", "SwiGLU", "RepeatHeads"}
assert smol.generate(chat[:3], chat=True, temperature=0, max_tokens=12) == chat[3]["content"]

# %% [markdown]
# Outside the block the cache is back, so ask whatever you like here. Do not believe it, though. The
# model is very small, and it sounds just as sure when it is wrong.

# %% tags=["long"]
reply = smol.generate("How many legs do three dogs have?", chat=True, temperature=0, max_tokens=30)
print(reply)

# %% tags=["claim", "long"]
assert "legs" in reply and "12" not in reply and "twelve" not in reply.lower()

# %% [markdown]
# ## 9. On your own
#
# ### Exercise 7 (optional): groups with no copies
#
# Copying the keys and values takes back, for a moment, the memory that the groups saved.
# Broadcasting needs no copy. Give the queries one axis for the group and another for the head
# within it, and let each group's keys spread over the second.
#
# The forward pass is written for you. Derive the backward pass on paper, and then write it. What
# has become of (6), now that there is no op to hold it?


# %% tags=["exercise"]
class SharedKeysAttention(mt.Op):
    def forward(self, q, k, v):
        """q is (G, R, T, K); k and v are (G, S, K)."""
        self.q, self.k, self.v = q, k[:, None], v[:, None]  # k and v are now (G, 1, S, K)
        self.scale = q.shape[-1] ** -0.5
        scores = q @ self.k.mT * self.scale  # (G, R, T, S)
        e = np.exp(scores - scores.max(axis=-1, keepdims=True))
        self.w = e / e.sum(axis=-1, keepdims=True)
        return self.w @ self.v

    def backward(self, dy):
        """dy is (G, R, T, K). Return dq, dk and dv."""
        # BEGIN SOLUTION
        w = self.w
        dv = (w.mT @ dy).sum(axis=1)
        dw = dy @ self.v.mT
        ds = w * (dw - (w * dw).sum(axis=-1, keepdims=True)) * self.scale
        dk = (ds.mT @ self.q).sum(axis=1)
        return ds @ self.k, dk, dv
        # END SOLUTION


# %% tags=["check"]
course.check("shared_keys_attention", SharedKeysAttention)

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Today's layer is still attention and a feed-forward network, each with a residual and a norm.
# - The norm now comes first, and RMSNorm only rescales. SwiGLU lets one projection gate another.
# - A relative bias and rotary positions both make the scores depend on distance.
# - Groups of heads share their keys and values, which shrinks the cache by $H / G$.
# - A wrongly loaded model raises no error, and may even write well. Compare numbers.
#
# **In the paper:** sections 3.1 to 3.5 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762) have the parts that we changed. The
# changes are [RMSNorm](https://arxiv.org/abs/1910.07467),
# [SwiGLU](https://arxiv.org/abs/2002.05202), [T5's bias](https://arxiv.org/abs/1910.10683),
# [rotary positions](https://arxiv.org/abs/2104.09864) and
# [grouped queries](https://arxiv.org/abs/2305.13245).
#
# **In the library:** `minitransformer/nn/variants/modern.py` has the new parts.
# `minitransformer/pretrained/t5.py` and `minitransformer/pretrained/llama.py` are the two models,
# each with its table of names. `docs/pretrained.md` shows how to load others, and how to score T5
# on real news.
#
# **Next:** running these models takes only your forward passes. In lesson 19 a real model learns
# something new through your backward passes.
