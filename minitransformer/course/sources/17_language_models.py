# %% [markdown] tags=["slide"]
# # Lesson 17: From the translator to GPT
#
# *The dog left the kitchen because it was ...*
#
# You can guess the next word, and nobody gave you a sentence to translate. The models behind
# today's chatbots do just that, one token after another. You might expect them to have parts that
# your translator lacks, but they have fewer. **What can we take away from a translator, and still
# have a model that writes?**
#
# **You need:** the causal mask (lesson 6), the encoder layer (lesson 8) and the training loop
# (lesson 9). Bring your work folder. Wherever it lacks a part, ours fills in.
#
# **You will learn:** what a language model is; how to build a decoder-only model such as GPT, and
# measure it by perplexity; how to sample with temperature, top-k and top-p; and where BERT fits in.
#
# **Time:** about 75 minutes. The optional section on FlashAttention takes 40 more.

# %% tags=["setup"]
import tracemalloc
from collections import Counter
from functools import partial
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

import minitransformer as mt
from minitransformer import course, data, models, nn, ops, optim, plots
from minitransformer.nn import functional as F

SEED = 0
np.set_printoptions(precision=3, suppress=True)
threadpool_limits(1, "blas")  # today's matrices are too small to be worth sharing between cores
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# The coloured boxes are the kinds of part that we keep, and we need them only in the lower row. The
# whole encoder goes. So does the cross-attention that reads it, with the add & norm that follows.

# %% tags=["slide"]
kept = ["tokens", "embedding", "positions", "masked_attention", "add_norm", "feed_forward"]
plots.model_diagram(lit=[*kept, "output"])

# %% [markdown] tags=["slide"]
# ## 1. Take away the source
#
# A translator gives the probability of the next token from two things: the source, and the tokens
# so far. Without the source it is a **language model**. One such step is enough to give a whole
# text $x_1, \dots, x_N$ a probability, which is that of the first token, times that of the second
# after the first, and so on:
#
# $$ P(x_1, \dots, x_N) = \prod_n P(x_n \mid x_1, \dots, x_{n-1}) \qquad (1) $$
#
# The bar is read as "given". To write, the model draws a token, adds it to the text, and asks
# again. A model that feeds on its own output like this is called **autoregressive**.
#
# Nobody has to translate or label anything. **Any text is its own answer sheet**, and that is why
# language models can train on so much of it.

# %% [markdown] tags=["slide"]
# Our text is this course: the plain sentences of its lessons.
#
# The last tenth is held out for validation. A token is one character, so that you can watch the
# model learn to spell. Large models use the byte-pair encoding of lesson 10.

# %% [markdown]
# The first line below is the switch for the whole lesson. Leave it for now, as we describe what
# happens on this text.

# %%
DATA = course.prose()  # or "shakespeare", or a file of your own such as "novel.txt"

text = data.load_text(DATA)
assert len(text.valid) >= 100, "The text is too short. It needs 1,000 characters or more."
characters = sorted(set(text.train + text.valid))
id_of = {character: i for i, character in enumerate(characters)}
V = len(characters)


def encode(string):
    return np.array([id_of[character] for character in string])


def decode(ids):
    return "".join(characters[i] for i in ids)


train_ids, valid_ids = encode(text.train), encode(text.valid)
print(f"{len(train_ids):,} tokens to train on, {len(valid_ids):,} for validation, and V = {V}\n")
print(text.train[:300])

# %% [markdown] tags=["slide"]
# ### Windows
#
# The text is one long row, and the model can read only $T$ tokens of it at once. That is its
# **context length**. So we cut out a window of $T + 1$ tokens, and shift it as in lesson 6. Here is
# one from *the dog*, with $T = 4$ and a dot for the space:
#
# | position | 0 | 1 | 2 | 3 |
# |---|---|---|---|---|
# | the model reads | h | e | · | d |
# | and should say | e | · | d | o |
#
# That is four examples in one: what follows *h*, *he*, *he·* and *he·d*. All windows are equally
# long, so we can take away the padding and its mask too.
#
# **Your turn.** *the dog* has 7 characters, at places 0 to 6. Where can such a window start?

# %% [markdown]
# ### Exercise 1 (core): a batch of windows
#
# Draw $B$ starts at random, each on its own. Every window that fits in the text must have a chance.
# `rng.integers(n, size=B)` gives $B$ numbers from 0 to $n - 1$.


# %% tags=["exercise"]
def next_token_batch(ids, B, T, rng):
    """ids is (N,), and N > T. Return two arrays of ids: read is (B, T), and to_say is (B, T)."""
    # BEGIN SOLUTION
    starts = rng.integers(len(ids) - T, size=B)
    places = starts[:, None] + np.arange(T)  # (B, T)
    return ids[places], ids[places + 1]
    # END SOLUTION


# %% tags=["check"]
course.check("next_token_batch", next_token_batch)

# %%
batch_of = course.yours_or_ours("next_token_batch")
T = 32
for read, to_say in zip(*batch_of(train_ids, 3, T, np.random.default_rng(SEED)), strict=True):
    print(f"\nreads {decode(read)!r}\nsays  {decode(to_say)!r}")

# %% [markdown] tags=["slide"]
# ## 2. Take away the encoder
#
# With no source there is no encoder, and no memory for cross-attention to look things up in. What
# is left is called a **decoder-only** model. The best known is **GPT**, the generative pre-trained
# Transformer.
#
# | Layer | Self-attention | Cross-attention | Feed-forward |
# |---|---|---|---|
# | the translator's encoder | sees every token | | yes |
# | the translator's decoder | sees no later token | yes | yes |
# | GPT | sees no later token | | yes |
#
# Compare the first row with the last. **GPT's layer is your encoder layer, with a causal mask.**
# You have no new layer to write.

# %% [markdown]
# ### Exercise 2 (core): the model
#
# We use lesson 7's pre-norm, as GPT-2 does, so the stack ends with one more layer norm. Lay out
# three parts, under these names:
#
# | Name | The part |
# |---|---|
# | `embedding` | `nn.Embedding(config.vocab_size, config.width)` |
# | `decoder` | a list of `config.decoder_layers` layers, each a `models.EncoderLayer(config)` |
# | `decoder_norm` | `nn.LayerNorm(config.width)` |
#
# Then `forward` has four steps.
#
# 1. Embed the ids. `F.positional_encoding(x)` multiplies by $\sqrt D$ and adds the positions.
# 2. Call each layer in turn, as `layer(x, mask)`. The mask is `models.causal_mask(length)`.
# 3. Apply the last norm.
# 4. Score against the embedding's own table, as in lesson 8. `F.linear(x, weight)` is
#    `x @ weight.T`.


# %% tags=["exercise"]
class MyGPT(nn.Module):
    def __init__(self, config):
        # BEGIN SOLUTION
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.decoder = [models.EncoderLayer(config) for _ in range(config.decoder_layers)]
        self.decoder_norm = nn.LayerNorm(config.width)
        # END SOLUTION

    def forward(self, ids):
        """ids is (B, T). Return logits (B, T, V), of which row t scores the token after t."""
        # BEGIN SOLUTION
        x = F.positional_encoding(self.embedding(ids))  # (B, T, D)
        mask = models.causal_mask(ids.shape[1])  # (T, T)
        for layer in self.decoder:
            x = layer(x, mask)
        return F.linear(self.decoder_norm(x), self.embedding.weight)
        # END SOLUTION


# %% tags=["check"]
course.check("gpt", MyGPT)

# %% [markdown]
# Inside `with parts:`, as in lesson 10, the ops, layers and Adam are yours wherever you have
# written them. So this GPT is built from the very code that translated.

# %%
GPT = course.yours_or_ours("gpt")
parts = course.your_parts()

sizes = {"vocab_size": V, "width": 64, "heads": 4, "feed_forward": 256, "decoder_layers": 2}
config = mt.Config(architecture="decoder_only", norm="pre", dropout=0.0, **sizes)


def new_model():
    with parts, mt.seeded(SEED):
        return GPT(config)


print(f"\n{sum(weight.data.size for weight in new_model().parameters()):,} parameters")

# %% [markdown] tags=["slide"]
# | | width D | heads H | layers | context T | parameters |
# |---|---|---|---|---|---|
# | yours | 64 | 4 | 2 | 32 characters | 0.1 million |
# | the smallest GPT-2 | 768 | 12 | 12 | 1,024 tokens | 124 million |
#
# Apart from its size, GPT-2 differs in small ways. It learns a table of positions, and has a smooth
# ReLU called GELU.

# %% tags=["claim"]
assert round(sum(weight.data.size for weight in new_model().parameters()), -5) == 100_000

# %% [markdown] tags=["slide"]
# ## 3. How surprised is it?
#
# A text can go on in many good ways, so there is no reference to compare with. We ask instead what
# probability $p_n$ the model gave to each token that really came. Their product (1) shrinks as the
# text grows, so we take its logarithm, and divide by $N$. That is the loss that you know:
#
# $$ L = -\frac{1}{N} \sum_n \ln p_n \qquad \mathrm{perplexity} = e^L \qquad (2) $$
#
# An even guess among 6 tokens has $L = \ln 6$, and so a **perplexity** of 6. A model with a
# perplexity of 6 is as unsure as if it threw a die for each token. The best possible is 1.

# %% [markdown] tags=["slide"]
# Perplexity depends on what a token is, since a word is harder to guess than a letter. To compare
# models whose tokens differ, divide the whole surprise by something that they share: the size of
# the text in bytes. With logarithms to base 2 the surprise is in bits, and we get **bits per
# byte**:
#
# $$ \mathrm{bits\ per\ byte} = -\frac{1}{\mathrm{bytes}} \sum_n \log_2 p_n \qquad (3) $$
#
# A plain file spends 8 bits on each byte. With the model's help, a compressor would need only this
# many.

# %% [markdown]
# ### On paper
#
# The German word *für* (for) has three characters. It takes four bytes, because *ü* takes two. Say
# that the model gave them the probabilities $1/8$, $1/4$ and $1/2$.
#
# - The surprises are 3, 2 and 1 bits. That is 6 bits in all, or 1.5 bits per byte.
# - The loss is $(\ln 8 + \ln 4 + \ln 2) / 3 = \ln 4$, so the perplexity is 4. Notice that this is
#   not the mean of 8, 4 and 2.
#
# **Your turn.** Another model has *für* as one token, and gives it $1/64$. Find its perplexity and
# its bits per byte. Is it a worse model?
#
# ### Exercise 3 (core): perplexity and bits per byte
#
# Write (2) and (3). All the tokens of the batch count as one text.


# %% tags=["exercise"]
def surprise(p, byte_count):
    """p is (B, T): the probability that each true token got. Return perplexity, bits_per_byte."""
    # BEGIN SOLUTION
    loss = -np.log(p).mean()
    bits = -np.log2(p).sum()
    return np.exp(loss), bits / byte_count
    # END SOLUTION


# %% tags=["check"]
course.check("surprise", surprise)

# %% [markdown] tags=["slide"]
# A score means little until you know what is easy to get. So here are three language models that
# need no training. The first guesses evenly. The second knows how common each character is. The
# third, a **bigram** model, counts what follows each character. Every count gets a little extra, so
# that what has never been seen is still possible.

# %% tags=["slide"]
scores_of = course.yours_or_ours("surprise")
valid_read, valid_to_say = batch_of(valid_ids, 128, T, np.random.default_rng(SEED))
byte_count = len(decode(valid_to_say.ravel()).encode("utf-8"))

singles, pairs, extra = Counter(train_ids.tolist()), Counter(pairwise(train_ids.tolist())), 1 / V
guessers = {
    "even guess": lambda last, token: 1 / V,
    "frequencies": lambda last, token: (singles[token] + extra) / (len(train_ids) + 1),
    "bigram": lambda last, token: (pairs[last, token] + extra) / (singles[last] + 1),
}
easy = {}
for name, guess in guessers.items():
    easy[name], bits = scores_of(np.vectorize(guess)(valid_read, valid_to_say), byte_count)
    print(f"{name:12} perplexity {easy[name]:6.1f}   bits per byte {bits:.2f}")

# %% tags=["claim"]
assert np.allclose(scores_of(np.array([[1 / 8, 1 / 4, 1 / 2]]), 4), [4, 1.5])
assert np.isclose(easy["even guess"], V) and V > easy["frequencies"] > easy["bigram"]

# %% [markdown]
# ## 4. Watch it learn
#
# To see what the model knows, we let it write. It starts from a **prompt**, which is the beginning
# of a text. At each step it reads the last $T$ tokens, and we keep only the last row of its logits.
# A **sampler** turns those into probabilities, and we draw the next token from them. For now the
# sampler is plain softmax.


# %%
def softmax(logits):
    e = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def logits_of(model, ids):
    with parts, mt.no_grad():
        return model(ids).data.astype(float)


def write(model, samplers, length):
    """Continue the prompt by `length` tokens, once for each sampler, all in one batch."""
    rng, ids = np.random.default_rng(SEED), np.tile(prompt, (len(samplers), 1))
    for _ in range(length):
        logits = logits_of(model, ids[:, -T:])[:, -1]  # (B, V)
        drawn = [rng.choice(V, p=sampler(z)) for sampler, z in zip(samplers, logits, strict=True)]
        ids = np.column_stack([ids, drawn])
    return [decode(row[len(prompt) :]) for row in ids]


def validate(model):
    probs = softmax(logits_of(model, valid_read))  # (B, T, V)
    p = np.take_along_axis(probs, valid_to_say[..., None], axis=-1)[..., 0]  # (B, T)
    return scores_of(p, byte_count)


prompt = train_ids[:12]  # or encode("any text of yours")
print("The prompt is", repr(decode(prompt)))

# %% [markdown] tags=["predict", "slide"]
# The loop is lesson 9's, with no source, no padding and no label smoothing. We stop it now and then
# to measure the model, and to let it write.
#
# **Predict, then run.** In what order will these appear: real words, sentences that make sense, and
# spaces at about the right rate? Will 800 steps be enough to beat the bigram model?

# %% tags=["long", "slide"]
model, rng, steps = new_model(), np.random.default_rng(SEED), 800
perplexities, samples = {}, {}
with parts:
    optimizer = optim.Adam(model.parameters(), betas=(0.9, 0.98))
    for step in range(1, steps + 1):
        read, to_say = batch_of(train_ids, 16, T, rng)
        loss = F.cross_entropy(model(read), to_say)
        optimizer.zero_grad()
        loss.backward()
        optimizer.lr = optim.linear_schedule(step, steps, warmup=50, peak=0.01)
        optimizer.step()

        if step in (1, 20, 100, 300, steps):
            perplexities[step], bits = validate(model)
            (samples[step],) = write(model, [softmax], 90)
            print(f"step {step}: perplexity {perplexities[step]:.1f}, bits per byte {bits:.2f}")
            print(f"    {samples[step]!r}")

# %% tags=["long", "slide"]
trained = {f"GPT, step {step}": value for step, value in perplexities.items() if step > 1}
plots.bars(easy | trained, ylabel="perplexity on the held-out text")

# %% tags=["claim", "long"]
words = set(text.train.split())


def real_words(sample):
    return np.mean([word in words for word in sample.split()])


assert perplexities[steps] < 0.7 * easy["bigram"] < perplexities[20]
assert 0.3 < samples[20].count(" ") / 90 / (text.train.count(" ") / len(text.train)) < 2.2
assert max(0.2, real_words(samples[20])) < real_words(write(model, [softmax], 400)[0]) < 0.95

# %% [markdown] tags=["answer"]
# The spaces come first, since knowing which characters are common is the cheapest gain. Short,
# common words follow, among many that only look like English. The model ends well below the bigram
# model, so it makes use of more than the last character.
#
# Sense never comes. This model has read one thin book a few times, and sees about six words at
# once. The same loss, with a far larger model and far more text, is how every GPT begins.

# %% [markdown] tags=["slide"]
# ## 5. Three ways to sample
#
# The model is now fixed, and we change only how its logits $z$ become probabilities.
#
# ### Temperature
#
# Divide the logits by a **temperature** $\tau$ before the softmax:
#
# $$ \mathrm{probs} = \mathrm{softmax}(z / \tau) \qquad (4) $$
#
# Say that two tokens have the probabilities 0.8 and 0.2, so that their odds are 4 to 1. The odds
# are $e$ to the power of the gap between the logits. At $\tau = 1/2$ the gap doubles, and so the
# odds are 16 to 1. **Your turn.** What are they at $\tau = 2$? Can they ever turn round?

# %% [markdown]
# ### Exercise 4 (core): temperature
#
# Write (4), with the `softmax` of section 4. We cannot divide by 0, so for that temperature return
# what (4) tends to: 1 for the likeliest token, and 0 for the others. Of several that tie, take one.


# %% tags=["exercise"]
def with_temperature(logits, temperature):
    """logits is (V,), and temperature is 0 or more. Return the probabilities (V,)."""
    # BEGIN SOLUTION
    if temperature == 0:
        return (np.arange(len(logits)) == logits.argmax()).astype(float)
    return softmax(logits / temperature)
    # END SOLUTION


# %% tags=["check"]
course.check("with_temperature", with_temperature)

# %% [markdown] tags=["predict", "slide"]
# We let the model write at five temperatures, and look at every run of five characters in what it
# writes. A run is *familiar* if the training text has it too, and *fresh* if this sample has not
# used it before. Good writing is both.
#
# **Predict, then run.** Temperature 0 is the greedy decoding that served our translator well. Will
# it write the best text here? What happens to each measure as the temperature rises?

# %% tags=["long", "slide"]
heated = course.yours_or_ours("with_temperature")


def compare(samplers):
    """Print the start of each sampler's text. Return the shares of familiar and fresh runs."""
    shares = {"familiar": [], "fresh": []}
    for name, sample in zip(samplers, write(model, samplers.values(), 400), strict=True):
        runs = [sample[i : i + 5] for i in range(len(sample) - 4)]
        shares["familiar"].append(np.mean([run in text.train for run in runs]))
        shares["fresh"].append(len(set(runs)) / len(runs))
        print(f"{name:>12}: {sample[:80]!r}")
    return shares


temperatures = [0, 0.5, 1, 1.5, 2]
shares = compare({f"τ = {tau}": partial(heated, temperature=tau) for tau in temperatures})
plots.lines({name: (temperatures, y) for name, y in shares.items()}, "temperature", "share of runs")

# %% tags=["claim", "long"]
familiar, fresh = shares.values()
assert fresh[0] < 0.3 and familiar[-1] < 0.35 and fresh[-1] > 0.9
assert familiar[1] > familiar[2] > familiar[-1] and fresh[2] > fresh[1] > fresh[0]

# %% [markdown] tags=["answer"]
# Greedy decoding goes round in circles. Its next token depends only on the last $T$, so once those
# repeat, they repeat for ever. A translator has a source that leads it on to the end, and this
# model has none. Large models fall into such loops too.
#
# A high temperature flattens the probabilities, so the text is always fresh and seldom English. A
# low one sharpens them. **Temperature trades mistakes against variety**, and it teaches the model
# nothing: the order of the tokens stays the same.

# %% [markdown] tags=["slide"]
# ### Cut off the tail
#
# Each unlikely token is rare, but there are many of them. Sooner or later one is drawn, and the
# model must go on from its own blunder. So set the tail to 0, and divide what is left by its sum.
#
# - **Top-k** keeps the $k$ likeliest tokens.
# - **Top-p**, or **nucleus sampling**, keeps the fewest tokens that add up to at least $p$.
#
# | | the | a | my | of |
# |---|---|---|---|---|
# | probability | 0.5 | 0.3 | 0.15 | 0.05 |
# | running total | 0.5 | 0.8 | 0.95 | 1 |
# | top-k, with k = 2 | 0.625 | 0.375 | 0 | 0 |
# | top-p, with p = 0.9 | 0.526 | 0.316 | 0.158 | 0 |
#
# Notice that *my* stays, since the total falls short of 0.9 without it.

# %% [markdown]
# ### Exercise 5 (core): top-k
#
# The tokens do not come sorted, and each probability must end up at its own token's place.
# `np.argsort(-probs)` lists the places, from the likeliest down.


# %% tags=["exercise"]
def keep_top_k(probs, k):
    """probs is (V,), and k is 1 or more, maybe more than V. Return new probabilities (V,)."""
    # BEGIN SOLUTION
    best = np.argsort(-probs)[:k]
    kept = np.zeros_like(probs)
    kept[best] = probs[best]
    return kept / kept.sum()
    # END SOLUTION


# %% tags=["check"]
course.check("keep_top_k", keep_top_k)

# %% [markdown]
# ### Exercise 6 (core): top-p
#
# `np.cumsum` gives running totals. However small $p$ is, one token must be left.


# %% tags=["exercise"]
def keep_top_p(probs, p):
    """probs is (V,), and 0 < p <= 1. Return new probabilities (V,)."""
    # BEGIN SOLUTION
    order = np.argsort(-probs)
    before = np.cumsum(probs[order]) - probs[order]  # the total of the likelier tokens
    nucleus = order[before < p]
    kept = np.zeros_like(probs)
    kept[nucleus] = probs[nucleus]
    return kept / kept.sum()
    # END SOLUTION


# %% tags=["check"]
course.check("keep_top_p", keep_top_p)

# %% [markdown]
# Why have both? Here is how many tokens each keeps, as the model reads one held-out window. The
# label of a bar is the character that has just been read.

# %% tags=["long", "slide"]
top_k, top_p = course.yours_or_ours("keep_top_k"), course.yours_or_ours("keep_top_p")
cuts = {
    "no cut": softmax,
    "top-k, 5": lambda logits: top_k(softmax(logits), 5),
    "top-p, 0.8": lambda logits: top_p(softmax(logits), 0.8),
}
shares = compare(cuts)
print("familiar:", np.array(shares["familiar"]), "  fresh:", np.array(shares["fresh"]))

(logits,) = logits_of(model, valid_read[:1])  # (T, V)
counts = {name: [np.count_nonzero(cuts[name](z)) for z in logits] for name in list(cuts)[1:]}
labels = list(decode(valid_read[0]).replace(" ", "·").replace("\n", "¶"))
plots.bars(counts, "the character just read", "tokens kept", categories=labels)

# %% tags=["claim", "long"]
probs = np.array([0.5, 0.3, 0.15, 0.05])
assert np.allclose(top_k(probs, 2), [0.625, 0.375, 0, 0])
assert np.allclose(top_p(probs, 0.9), [0.526, 0.316, 0.158, 0], atol=0.001)
assert min(shares["familiar"][1:]) > shares["familiar"][0] and min(shares["fresh"]) > 0.6
nucleus, spaces = np.array(counts["top-p, 0.8"]), valid_read[0] == id_of[" "]
assert nucleus.min() <= 2 and nucleus.max() > 5 and nucleus[spaces].mean() > nucleus[~spaces].mean()

# %% [markdown]
# Both cuts make the text more familiar, and neither falls into a loop. But top-k keeps five tokens
# whatever the model thinks, while **the nucleus grows and shrinks with the model's doubt**. After a
# space many letters could come next, and it is large. Late in a word it may hold only one or two.
#
# The three can be combined. The library applies temperature first, then top-k, and then top-p.

# %% [markdown] tags=["slide"]
# ## 6. Three masks, three families
#
# We could have kept the other half. An **encoder-only** model, such as **BERT**, is much like your
# GPT with no causal mask. Guessing the next token would then be mere copying, so it needs another
# game. BERT picks 15% of the tokens, hides most of those behind a special token, and guesses them
# from both sides. That is called **masked language modelling**.
#
# Here is who may look at whom in each family. A row is a query, and a column is a key. The middle
# picture joins the translator's three attentions into one square.

# %% tags=["slide"]
tokens = ["the", "dog", "sleeps", "der", "Hund", "schläft"]
causal, is_source = models.causal_mask(6), np.arange(6) < 3
masks = {
    "encoder-only (BERT)": np.ones((6, 6), bool),
    "encoder-decoder": causal | is_source,
    "decoder-only (GPT)": causal,
}
plots.heatmaps(masks, tokens, tokens)

# %% [markdown] tags=["slide"]
# | Family | It learns to guess | It suits |
# |---|---|---|
# | encoder-only | hidden tokens, from both sides | classifying, labelling and searching text |
# | encoder-decoder | the next token, from a source and the past | turning one text into another |
# | decoder-only | the next token, from the past | continuing any text |
#
# The last two pictures differ only in one corner. So a decoder-only model can translate too: train
# it on each sentence followed by its translation, and give it the sentence as a **prompt**, the
# beginning of its text. A question and its answer can be laid out in the same way, and that is what
# a chat is.

# %% [markdown]
# ## 7. On your own: attention in blocks
#
# A long context is costly. Attention's weights have shape $(T, S)$, and in self-attention $S = T$.
# For 32,000 tokens that is a billion numbers, or 4 GB, for each head of each layer, and lesson 5's
# op saves them all for its backward pass. **FlashAttention** gives the same answer without
# ever holding them. It visits the keys a block at a time.
#
# ### The online softmax
#
# Follow one query, with scores $s_j = q \cdot k_j / \sqrt K$. As in lesson 3, we take off the
# largest score $m$ so that nothing overflows. The answer is then a quotient of two sums:
#
# $$
# y = \frac{u}{l} \qquad u = \sum_j e^{s_j - m} \, v_j \qquad l = \sum_j e^{s_j - m} \qquad (5)
# $$
#
# Sums can be built up block by block. The trouble is that we do not know $m$ until the last block.
# So use the largest score *so far*, and fix the sums when a larger one, $m'$, turns up. Since
# $e^{s_j - m'} = e^{m - m'} \, e^{s_j - m}$, one factor fixes every old term at once. With sums
# over the new block alone,
#
# $$
# \begin{aligned}
# m' &= \max(m, \; \max_j s_j) \\
# l' &= e^{m - m'} \, l + \sum_j e^{s_j - m'} \\
# u' &= e^{m - m'} \, u + \sum_j e^{s_j - m'} \, v_j \qquad (6)
# \end{aligned}
# $$
#
# Start from $m = -\infty$, $l = 0$ and $u = 0$, and divide only at the end. This is the **online
# softmax**.
#
# ### On paper
#
# Here is lesson 5's query *it* again, with one key in each block.
#
# | word | score | value | factor | m | l | u |
# |---|---|---|---|---|---|---|
# | kitchen | 0 | (0, 1) | 0 | 0 | 1 | (0, 1) |
# | dog | 2 | (1, 0) | 0.135 | 2 | 1.135 | (1, 0.135) |
# | left | 0 | (0, 0) | 1 | 2 | 1.271 | (1, 0.135) |
#
# So $y = (1, 0.135) / 1.271 = (0.79, 0.11)$, just as it was then.

# %% [markdown]
# ### The backward pass
#
# Lesson 5's backward pass was, with $t$ for a query and $j$ for a key,
#
# $$
# \begin{aligned}
# dv &= w^\top dy \qquad dw = dy \, v^\top \\
# ds_{tj} &= w_{tj} \, (dw_{tj} - a_t) \qquad a_t = \sum_j w_{tj} \, dw_{tj} \\
# dq &= ds \, k / \sqrt K \qquad dk = ds^\top q / \sqrt K \qquad (7)
# \end{aligned}
# $$
#
# Two things stand in the way of doing this a block at a time. The first is that we have not saved
# $w$. But we can work out a block's scores again, and the final $m$ and $l$ of each query turn them
# into weights:
#
# $$ w_{tj} = e^{s_{tj} - m_t} / \, l_t \qquad (8) $$
#
# The second is the average cost $a_t$, which is a sum over *all* the keys. Write out $dw$ in it,
# with $c$ for a column, and swap the two sums:
#
# $$
# a_t = \sum_j w_{tj} \sum_c dy_{tc} \, v_{jc} = \sum_c dy_{tc} \sum_j w_{tj} \, v_{jc}
# = \sum_c dy_{tc} \, y_{tc} \qquad (9)
# $$
#
# The keys have gone, because the forward pass has summed over them already. Now each block gives
# its own rows of $dk$ and $dv$, and adds its share to $dq$.
#
# ### Exercise 7 (optional): FlashAttention
#
# Write the op, with one loop over the blocks in each pass. The last block may be short. No array
# may be larger than the inputs or $(T, \mathrm{block})$, and the check measures your memory. To
# keep it small, there is no batch and no mask.


# %% tags=["exercise"]
class BlockAttention(mt.Op):
    def forward(self, q, k, v, *, block):
        """q is (T, K); k and v are (S, K). Take `block` keys at a time. Return y (T, K)."""
        # BEGIN SOLUTION
        self.scale = q.shape[-1] ** -0.5
        self.blocks = [slice(start, start + block) for start in range(0, len(k), block)]
        m, total, u = np.full((len(q), 1), -np.inf), np.zeros((len(q), 1)), np.zeros_like(q)
        for j in self.blocks:
            s = q @ k[j].T * self.scale  # (T, block)
            new_m = np.maximum(m, s.max(axis=-1, keepdims=True))
            factor, e = np.exp(m - new_m), np.exp(s - new_m)
            total = factor * total + e.sum(axis=-1, keepdims=True)  # l in (6)
            u = factor * u + e @ v[j]
            m = new_m
        self.q, self.k, self.v, self.m, self.total, self.y = q, k, v, m, total, u / total
        return self.y
        # END SOLUTION

    def backward(self, dy):
        """Return dq, dk and dv."""
        # BEGIN SOLUTION
        q, k, v = self.q, self.k, self.v
        dq, dk, dv = np.zeros_like(q), np.zeros_like(k), np.zeros_like(v)
        average = (dy * self.y).sum(axis=-1, keepdims=True)  # (9)
        for j in self.blocks:
            w = np.exp(q @ k[j].T * self.scale - self.m) / self.total  # (8)
            ds = w * (dy @ v[j].T - average)
            dv[j] = w.T @ dy
            dk[j] = ds.T @ q * self.scale
            dq += ds @ k[j] * self.scale
        return dq, dk, dv
        # END SOLUTION


# %% tags=["check"]
course.check("block_attention", BlockAttention)

# %% [markdown]
# Python's `tracemalloc` reports the most memory that was in use at once. Here it is for a forward
# and a backward pass, as the context grows.

# %%
Blockwise = course.yours_or_ours("block_attention")


def megabytes(op, length, **options):
    q, k, v, dy = np.random.default_rng(SEED).normal(size=(4, length, 16))
    tracemalloc.start()
    op.forward(q, k, v, **options)
    op.backward(dy)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most / 1e6


lengths = [128, 256, 512, 1024, 2048]
whole = [megabytes(ops.Attention(), length) for length in lengths]
in_blocks = [megabytes(Blockwise(), length, block=32) for length in lengths]
curves = {"all keys at once": (lengths, whole), "blocks of 32 keys": (lengths, in_blocks)}
plots.lines(curves, "context length T", "megabytes", log_x=True, log_y=True)

# %% tags=["claim"]
assert 3.5 < whole[-1] / whole[-2] < 4.5 and 1.7 < in_blocks[-1] / in_blocks[-2] < 2.3
q, k, v = np.sqrt([[2, 0]]), np.array([[0.0, 0], [2, 0], [0, 0]]), np.eye(3)[[1, 0, 2], :2]
assert np.allclose(Blockwise().forward(q, k, v, block=1), [0.79, 0.11], atol=0.005)

# %% [markdown]
# Twice the context now takes twice the memory, where it took four times as much. The arithmetic
# still grows with $T^2$, and there is even a little more of it, as the scores are worked out twice.
# Yet on a GPU this way is faster. The real kernel cuts the queries into blocks too, so that all its
# work fits in the small, fast memory on the chip. As lesson 12 shows, moving numbers can cost more
# than multiplying them.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A language model predicts the next token, so any text can train it.
# - GPT is the translator without its encoder and cross-attention: encoder layers under a causal
#   mask. Without that mask, the same layers make an encoder-only model such as BERT.
# - Perplexity is $e$ to the mean loss. To compare different tokens, use bits per byte.
# - Temperature sharpens or flattens the probabilities. Top-k and top-p cut off their tail.
#
# **In the paper:** section 3.1 of [Attention Is All You Need](https://arxiv.org/abs/1706.03762) has
# the layers. GPT (Radford et al., 2018) and [BERT](https://arxiv.org/abs/1810.04805) came a year
# later. See also [nucleus sampling](https://arxiv.org/abs/1904.09751), the
# [online softmax](https://arxiv.org/abs/1805.02867) and
# [FlashAttention](https://arxiv.org/abs/2205.14135).
#
# **In the library:** `minitransformer/models/decoder_only.py` is your model, and
# `minitransformer/generation/sampling.py` has the three ways to sample.
#
# **Next:** choose another text in the notebook's section 1, and run it again. `"shakespeare"` is
# downloaded on first use. On a short text the held-out perplexity may turn and rise, as the model
# learns the rest by heart: take fewer steps then. `docs/language.md` shows how to train a larger
# model.
