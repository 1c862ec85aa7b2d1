# %% [markdown] tags=["slide"]
# # Lesson 11: Search and BLEU
#
# A trained model does not give you a translation. It gives you the odds of the *next token*. With
# 600 tokens to choose from, there are $600^{10}$ sentences of ten tokens, and you have time to look
# at a few dozen. **Which few? And when you have picked one, how do you tell whether it is good?**
#
# **You need:** attention (lesson 5), the causal mask (lesson 6), greedy decoding (lesson 9) and
# tokens (lesson 10). You need no earlier code, and no trained model.
#
# **You will learn:** beam search, and why it must allow for length; the key-value cache; how BLEU
# is computed and what it misses; and how to tell a fault of the search from a fault of the model.
#
# **Time:** about 75 minutes, with pencil and paper. If time runs short, leave section 6.

# %% tags=["setup"]
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from timeit import repeat

import numpy as np
import sacrebleu

import minitransformer as mt
from minitransformer import course, data, plots
from minitransformer.data.datasets.gloss import glossed
from minitransformer.symbols import END, START

SEED = 0
np.set_printoptions(precision=3, suppress=True)
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# There are no gradients today. Everything happens after training, mostly at the picture's
# right-hand end.

# %% tags=["slide"]
plots.model_diagram(lit=["search", "output", "masked_attention"])

# %% [markdown]
# A model that is always right would teach us nothing about errors. So we train lesson 10's model on
# the synthetic `phrasebook`, and give it only 150 steps. Start the cell, and read on while it runs.
#
# Its first line switches the lesson to real text, which takes many minutes. The text describes what
# happens on `phrasebook`, whose German we print with a word-for-word gloss, as in lesson 10.

# %% tags=["long"]
DATA = "phrasebook"  # or "multi30k", or a file of your own such as "pairs.tsv"

corpus = data.load_corpus(DATA, seed=SEED)
steps = 150 if corpus.synthetic else None  # for real text, the library chooses
translator = mt.train(
    DATA, out="runs/lesson11", steps=steps, seed=SEED, device="cpu", overwrite=True
)
model, vocabulary = translator.model, translator.vocabulary
sources, references = map(list, zip(*corpus.valid[:500], strict=True))  # never trained on


def show(label, text):
    """Print a translation. The phrasebook's German gets its English, word for word."""
    lines = glossed(text) if DATA == "phrasebook" else text
    print(f"{label:12}" + lines.replace("\n", "\n" + 12 * " "))


# %% [markdown] tags=["slide"]
# ## 1. The best next token is not the best sentence
#
# The probability of a sentence is the product of its tokens' probabilities, each given those
# before. Here is a made-up model that is small enough to see whole.
#
# | first token | second token | the sentence |
# |---|---|---|
# | **der** (the) 0.5 | **Hund** (dog) 0.4 | 0.5 × 0.4 = 0.2 |
# | | Mann (man) 0.35 | 0.175 |
# | | Ball (ball) 0.25 | 0.125 |
# | die (the) 0.4 | Katze (cat) 0.9 | 0.4 × 0.9 = **0.36** |
# | | Frau (woman) 0.1 | 0.04 |
# | das (the) 0.1 | Kind (child) 1.0 | 0.1 |
#
# Greedy decoding takes *der*, then *Hund*, and ends with 0.2. It never finds *die Katze*, which is
# nearly twice as likely. It had to choose the article before it had thought about the noun.

# %% [markdown] tags=["slide"]
# **Beam search** puts the choice off. It keeps the $N$ likeliest beginnings, which are called
# **hypotheses**. At each step it extends every one of them by every token, and of those
# $N \times V$ candidates it keeps the best $N$. A hypothesis that chooses END is finished, and is
# set aside. $N$ is the beam's **width**, and with $N = 1$ this is greedy decoding.
#
# A product of many small numbers soon rounds to 0, so we add logarithms instead:
#
# $$ \log p(y_1, \dots, y_T) = \sum_{t=1}^{T} \log p(y_t \mid y_1, \dots, y_{t-1}) $$
#
# Every term is negative, and the total that is nearest to 0 is the best.

# %% [markdown]
# **Your turn.** Run the search on paper with $N = 2$. Which two hypotheses are left after the
# second token? Do they have to come from different first tokens?
#
# ### Exercise 1 (core): one step of the beam
#
# Make the table of all $N \times V$ totals, and pick the largest entries **of the whole table**.
# For each, say which hypothesis it extends (its row, or *parent*) and by which token (its column).


# %% tags=["exercise"]
def extend_beam(so_far, log_probs, beam):
    """so_far (N,) is each hypothesis's total. log_probs (N, V) is for the token after each.

    Return the totals, parents and tokens of the `beam` best candidates: three arrays, best first.
    """
    # BEGIN SOLUTION
    totals = so_far[:, None] + log_probs  # (N, V)
    best = np.argsort(-totals.ravel())[:beam]
    parents, tokens = np.divmod(best, totals.shape[1])
    return totals[parents, tokens], parents, tokens
    # END SOLUTION


# %% tags=["check"]
course.check("extend_beam", extend_beam)

# %% [markdown]
# The rest of the search is a loop around your step. It knows the model only as a function
# `next_log_probs`, from $N$ hypotheses to a $(N, V)$ table. It also notes what it does, so that we
# can draw it.

# %%
extend = course.yours_or_ours("extend_beam")


def beam_search(next_log_probs, names, beam, limit=40):
    """Return the finished hypotheses, as (tokens, total), and the tree of the search."""
    hypotheses, so_far, places = [[]], [0.0], [0]  # places: where each one is in the tree
    finished, tree = [], []
    while hypotheses:
        # We ask for two more than we keep, only to draw the runners-up.
        candidates = extend(np.array(so_far), next_log_probs(hypotheses), beam + 2)
        nodes, going_on = [], []
        for rank, (total, parent, token) in enumerate(zip(*candidates, strict=True)):
            if total == -np.inf:  # the model rules out this one, and all that follow
                break
            longer = [*hypotheses[parent], int(token)]
            kept = rank < beam
            done = kept and (token == END or len(longer) == limit)
            if done:
                finished.append((longer, total))
            elif kept:
                going_on.append((longer, total, rank))
            nodes.append(plots.BeamNode(places[parent], names[token], total, kept, done))
        tree.append(nodes)
        hypotheses, so_far, places = ([entry[i] for entry in going_on] for i in range(3))
    return finished, tree


# %% tags=["slide"]
names = ["<pad>", "<s>", "</s>", "der", "die", "das"]
names += ["Hund", "Mann", "Ball", "Katze", "Frau", "Kind"]
odds = {
    "": {"der": 0.5, "die": 0.4, "das": 0.1},
    "der": {"Hund": 0.4, "Mann": 0.35, "Ball": 0.25},
    "die": {"Katze": 0.9, "Frau": 0.1},
    "das": {"Kind": 1.0},
}


def made_up_model(hypotheses):
    table = np.full((len(hypotheses), len(names)), -np.inf)
    for row, tokens in zip(table, hypotheses, strict=True):
        for name, chance in odds.get(" ".join(names[t] for t in tokens), {"</s>": 1.0}).items():
            row[names.index(name)] = np.log(chance)
    return table


for beam in (1, 2):
    finished, tree = beam_search(made_up_model, names, beam)
    tokens, total = max(finished, key=lambda hypothesis: hypothesis[1])
    print(f"beam {beam}:", *(names[t] for t in tokens), f"with probability {np.exp(total):.2f}")
plots.beam_tree(tree)

# %% tags=["claim"]
assert np.isclose(np.exp(total), 0.36)
assert [node.token for node in tree[1] if node.kept] == ["Katze", "Hund"]
assert np.isclose(np.exp(beam_search(made_up_model, names, 1)[0][0][1]), 0.2)

# %% [markdown] tags=["slide"]
# ## 2. Short sentences have an unfair start
#
# Each token lowers the total, even a good token. So the search is tempted to stop early.
#
# | finished hypothesis | tokens, with END | total | total ÷ tokens |
# |---|---|---|---|
# | *Er* (he) | 2 | **−1.0** | −0.5 |
# | *Er schläft jetzt* (he sleeps now) | 4 | −1.2 | **−0.3** |
#
# The model was surer of the second, token for token, but the first has the better total. So we
# compare finished hypotheses by
#
# $$ \mathrm{score} = \frac{\log p}{T^{\alpha}} $$
#
# where $T$ counts the tokens. With $\alpha = 0$ that is the plain total. With $\alpha = 1$, which
# the library uses, it is the average for a token.

# %% [markdown]
# ### Exercise 2 (optional): choose the winner
#
# First on paper: at which $\alpha$ do the two hypotheses above tie? Then write the rule.


# %% tags=["exercise"]
def best_finished(finished, alpha):
    """`finished` is a list of (tokens, total), END included. Return the winner's tokens."""
    # BEGIN SOLUTION
    scores = [total / len(tokens) ** alpha for tokens, total in finished]
    return finished[np.argmax(scores)][0]
    # END SOLUTION


# %% tags=["check"]
course.check("best_finished", best_finished)

# %% [markdown] tags=["slide"]
# Now for a real model: lesson 10's, after only 150 steps on `phrasebook`. We encode the source
# once. Then each call runs the decoder on all the hypotheses as one batch, and keeps only its last
# position. Follow the orange path through the tree: did it have the best total at every step, so
# that greedy decoding would have found it too?
#
# The model is half trained, so its winner may be wrong. The right answer is *Die Katze hilft dem
# Hund.* Is that in the tree? German has several words for *the*, so a sentence can be right word
# for word, and still have the wrong article.

# %% tags=["long", "slide"]
choose = course.yours_or_ours("best_finished")
labels = vocabulary.pieces(range(len(vocabulary)))


def real_model(sentence):
    with mt.no_grad():
        memory, mask = model.encode(np.array([[*vocabulary.encode(sentence), END]]))

    def next_log_probs(hypotheses):
        target, copies = np.array([[START, *h] for h in hypotheses]), [0] * len(hypotheses)
        with mt.no_grad():
            logits = model.logits(model.decode(target, memory[copies], mask)[:, -1]).data  # (N, V)
        return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)  # log of the softmax

    return next_log_probs


sentence = "The cat helps the dog."
finished, tree = beam_search(real_model(sentence), labels, beam=3)
winner = choose(finished, alpha=1.0)
show("this search", vocabulary.decode(winner))
show("the library", *translator.translate([sentence], beam=3))
plots.beam_tree(tree[: len(winner)])

# %% tags=["claim", "long"]
assert [vocabulary.decode(winner)] == translator.translate([sentence], beam=3)

# %% [markdown] tags=["slide"]
# ## 3. Do not compute it twice
#
# That search wastes most of its work. To choose token 10 it runs the decoder on 10 positions, and
# throws away 9 of the answers. A sentence of $T$ tokens costs
#
# $$ 1 + 2 + \dots + T = \frac{T \, (T + 1)}{2} $$
#
# positions: 465 for 30 tokens, where 30 would do.
#
# The causal mask is the way out. A position never sees later ones, so **a new token changes nothing
# that came before it**. And all that the new position needs from the old ones is their keys and
# values. So each layer keeps those, in a **key-value cache**, and adds one row at each step.

# %% [markdown]
# ### Exercise 3 (core): attention with a cache
#
# You are given the query, key and value of the newest position only. Add the key and the value to
# the cache, and then attend to the cache, as in lesson 5:
#
# $$ y = \mathrm{softmax}(q \; \mathrm{keys}^\top / \sqrt K) \; \mathrm{values} $$
#
# Two questions to settle first. May the new position attend to itself? Do you need a mask?


# %%
def softmax(scores):
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


# %% tags=["exercise"]
def cached_attention(q, k, v, keys, values):
    """q, k and v are (K,). The cache, keys and values, is (t, K), and t is 0 at first.

    Return y (K,), and the new keys and values, which are (t + 1, K).
    """
    # BEGIN SOLUTION
    keys, values = np.vstack([keys, k]), np.vstack([values, v])
    w = softmax(keys @ q / np.sqrt(len(q)))  # (t + 1,)
    return w @ values, keys, values
    # END SOLUTION


# %% tags=["check"]
course.check("cached_attention", cached_attention)

# %% [markdown]
# Here are five positions done all at once under a causal mask, as in training, and then one at a
# time with the cache.

# %%
attend_once = course.yours_or_ours("cached_attention")
q, k, v = np.random.default_rng(SEED).normal(size=(3, 5, 4))
at_once = mt.ops.Attention().forward(q, k, v, mask=np.tri(5, dtype=bool))

keys, values, one_by_one = np.empty((0, 4)), np.empty((0, 4)), []
for t in range(5):
    y, keys, values = attend_once(q[t], k[t], v[t], keys, values)
    one_by_one.append(y)
plots.heatmaps({"all at once": at_once, "with the cache": np.array(one_by_one)}, shared_scale=True)

# %% tags=["claim"]
assert np.allclose(at_once, one_by_one)

# %% tags=["claim", "long"]
assert translator.translate(sources[:20]) == translator.translate(sources[:20], cache=False)

# %% [markdown] tags=["predict"]
# The cache is no approximation: it gives the same numbers. What does it save? We time the attention
# for **one** new token, at position $T$. One way works from the cache. Without a cache, attention
# does all $T$ positions again, and we keep the last.
#
# **Predict, then run.** How many scores does each way compute? So when $T$ doubles, what should
# happen to each time?


# %% tags=["slide"]
def recomputed(q, k, v):
    return mt.ops.Attention().forward(q, k, v, mask=np.tri(len(q), dtype=bool))[-1]


def from_the_cache(q, k, v):
    return attend_once(q[-1], k[-1], v[-1], k[:-1], v[:-1])[0]


def microseconds(way, T):
    """The best of five tries, since other programs can only slow one down."""
    return 1e6 * min(repeat(lambda: way(q[:T], k[:T], v[:T]), number=1, repeat=5))


q, k, v = np.random.default_rng(SEED).normal(size=(3, 1024, 64))
positions = [4, 16, 64, 128, 256, 512, 1024]
ways = {"recomputed": recomputed, "with the cache": from_the_cache}
times = {name: (positions, [microseconds(way, T) for T in positions]) for name, way in ways.items()}
plots.lines(times, "position T", "microseconds for one token", log_x=True, log_y=True)

# %% tags=["claim"]
for T in positions:
    assert np.allclose(recomputed(q[:T], k[:T], v[:T]), from_the_cache(q[:T], k[:T], v[:T]))

# %% [markdown] tags=["answer"]
# Recomputing scores $T$ queries against $T$ keys, and the cache scores one query against them. So
# twice the length is four times the arithmetic without the cache, and twice the arithmetic with it.
#
# The times are your machine's own. Expect the lines to start close together, where most of the time
# is the fixed price of calling NumPy, and to part as $T$ grows. In a whole decoder the cache also
# spares the old positions their projections and their feed-forward networks.

# %% [markdown]
# The library's search uses a cache, with two
# more savings. The keys and values for cross-attention come from the source, so they are computed
# only once. And when the beam picks its `parents`, each child takes over its parent's cache.
#
# What the cache cannot do is let token 10 be chosen before token 9. **Training is parallel, because
# the target is known. Decoding is still one step after another.**

# %% [markdown] tags=["slide"]
# ## 4. BLEU: marks for being nearly right
#
# To compare two searches we need a score. "Exactly right" is too harsh, as it gives one wrong
# ending the same mark as gibberish. **BLEU** asks how much of a translation is also found in a
# **reference** translation. It counts **n-grams**, which are runs of $n$ words.
#
# Reference: *the old dog sees the small cat*
#
# Translation: *the dog sees the small cat*
#
# | $n$ | n-grams in the translation | those not in the reference | precision |
# |---|---|---|---|
# | 1 | 6 | | 6/6 |
# | 2 | 5 | *the dog* | 4/5 |
# | 3 | 4 | *the dog sees* | 3/4 |
# | 4 | 3 | *the dog sees the* | 2/3 |
#
# Single words test the vocabulary. Longer runs test the order.

# %% [markdown] tags=["slide"]
# There are two ways to cheat at this, and BLEU has a rule against each.
#
# **Repeat a safe word.** Every word of *the the the the* is in the reference. So matches are
# **clipped**: an n-gram can match only as often as the reference has it. That makes the precision
# of single words $2/4$.
#
# **Say very little.** *the small cat* has no wrong n-gram at all. So a translation of $c$ words,
# whose reference has $r$, pays a **brevity penalty** if it is the shorter of the two. In all:
#
# $$
# \mathrm{BLEU} = 100 \cdot \min\left(1, \; e^{1 - r/c}\right) \cdot
# \left(\prod_{n=1}^{4} \mathrm{precision}_n\right)^{1/4}
# $$
#
# The last factor is a geometric mean, which is high only if all four precisions are. In our example
# their product is $0.4$, whose fourth root is $0.795$. The penalty is $e^{1 - 7/6} = 0.846$. So
# BLEU is $67.3$.

# %% [markdown]
# **Your turn.** Score *the old dog sees the big cat* against the same reference. How many n-grams
# does the one wrong word spoil?
#
# ### Exercise 4 (core): clipped matches
#
# Count the n-grams of each sentence in a `Counter`. A list cannot be a key, but a tuple can.


# %% tags=["exercise"]
def ngram_matches(translation, reference, n):
    """Both are lists of words. Return two numbers.

    They are the count of clipped matches, and the count of all the translation's n-grams.
    """

    # BEGIN SOLUTION
    def ngrams(words):
        return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))

    ours, theirs = ngrams(translation), ngrams(reference)
    return sum(min(times, theirs[gram]) for gram, times in ours.items()), sum(ours.values())
    # END SOLUTION


# %% tags=["check"]
course.check("ngram_matches", ngram_matches)

# %% [markdown]
# ### Exercise 5 (core): BLEU for a corpus
#
# One sentence often has no matching 4-gram, and then its BLEU is 0. So BLEU is meant for a whole
# corpus, and it is **not the average of the sentences' scores**. Add up the matches of all the
# sentences, and add up their totals, and only then divide. Likewise, $c$ and $r$ count the words of
# all the sentences. If some $n$ has no match at all, return 0.


# %% tags=["exercise"]
def corpus_bleu(translations, references, matches):
    """Both are lists of lists of words. `matches(translation, reference, n)` is exercise 4."""
    # BEGIN SOLUTION
    pairs, product = list(zip(translations, references, strict=True)), 1.0
    for n in (1, 2, 3, 4):
        matched, total = np.sum([matches(ours, theirs, n) for ours, theirs in pairs], axis=0)
        if matched == 0:
            return 0.0
        product *= matched / total
    c, r = sum(map(len, translations)), sum(map(len, references))
    return 100 * min(1, np.exp(1 - r / c)) * product**0.25
    # END SOLUTION


# %% tags=["check"]
course.check("corpus_bleu", corpus_bleu)

# %% [markdown] tags=["predict", "slide"]
# Published scores come from a program called **sacreBLEU**. Let us hold our formula against it, on
# our example, on *the old dog sees the big cat*, and on two more. The reference is still *the old
# dog sees the small cat*.
#
# - *the small cat sees the old dog* has the meaning backwards.
# - *the elderly dog can see the little cat* is a fair way to say the same thing.
#
# **Predict, then run.** Which of these two does BLEU prefer?

# %%
matches, bleu = course.yours_or_ours("ngram_matches"), course.yours_or_ours("corpus_bleu")
reference = "the old dog sees the small cat"
candidates = [
    "the dog sees the small cat",
    "the old dog sees the big cat",
    "the small cat sees the old dog",
    "the elderly dog can see the little cat",
]
print(f"{'':40}by hand  sacreBLEU  unsmoothed   precisions")
for text in candidates:
    by_hand = bleu([text.split()], [reference.split()], matches)
    usual = sacrebleu.corpus_bleu([text], [[reference]]).score
    plain = sacrebleu.corpus_bleu([text], [[reference]], smooth_method="none").score
    counts = ["{}/{}".format(*matches(text.split(), reference.split(), n)) for n in (1, 2, 3, 4)]
    print(f"{text:40}{by_hand:7.1f}{usual:11.1f}{plain:12.1f}  ", *counts)

# %% tags=["claim"]
ours = [bleu([text.split()], [reference.split()], matches) for text in candidates]
theirs = [sacrebleu.corpus_bleu([text], [[reference]]).score for text in candidates]
assert round(ours[0], 1) == 67.3 and np.allclose(ours[:2], theirs[:2]) and ours[2:] == [0, 0]
assert theirs[2] > 4 * theirs[3] > 0

# %% [markdown] tags=["answer"]
# Neither has a matching 4-gram, so by the formula both score 0. sacreBLEU **smooths** a count of 0
# into a small fraction, which is its only difference from our formula here. And then it much
# prefers the sentence in which the wrong animal does the seeing.
#
# BLEU counts shared words, and knows nothing of meaning. It is useful for comparing similar systems
# over hundreds of sentences. It cannot tell you that one sentence is right.

# %% [markdown]
# ### What is a word?
#
# Now score the model. There is one more thing to settle: is *Hund.* one word or two? We try both
# ways, and compare with the library, which calls sacreBLEU.

# %% tags=["long"]
greedy = translator.translate(sources, beam=1)


def at_spaces(texts):
    return [text.split() for text in texts]


def punctuation_apart(texts):
    return [text.replace(",", " ,").replace(".", " .").split() for text in texts]


by_hand = [bleu(cut(greedy), cut(references), matches) for cut in (at_spaces, punctuation_apart)]
print(f"by hand, cut at spaces:          {by_hand[0]:.2f}")
print(f"by hand, with punctuation apart: {by_hand[1]:.2f}\n")
official = translator.score(corpus.valid[:500], beam=1)
print(official)

# %% tags=["claim", "long"]
assert np.isclose(by_hand[1], official.bleu) and by_hand[1] > by_hand[0] + 1
assert official.bleu > 45 and "tok:13a" in official.signature and 0.05 < official.exact < 0.7

# %% [markdown]
# With the punctuation apart, you agree with sacreBLEU to the last digit. But the very same
# translations have two scores, more than a point apart, and papers have been written about smaller
# gains. That is why sacreBLEU cuts the words itself, and prints a **signature** that says how
# (`tok:13a`). The second score, **chrF**, counts runs of characters, so it gives some credit for
# the right stem with the wrong ending.
#
# Two scores can be compared only on the same sentences, with the same signature. Ours is far above
# the paper's 28.4, and that means nothing: the paper translated newspapers.

# %% [markdown] tags=["predict", "slide"]
# ## 5. Does the beam help?
#
# A beam finds sentences that the *model* likes better. That does not make them better German. But
# now we have a score, so we can ask. We translate the 500 validation sentences greedily, and with
# the paper's beam of 4.
#
# **Predict, then run.** Does BLEU rise? And can a beam spoil a sentence that greedy decoding had
# right?

# %% tags=["long"]
by_beam = {1: greedy, 4: translator.translate(sources, beam=4)}
quality, is_right = {}, {}
for beam, translations in by_beam.items():
    quality[beam] = bleu(punctuation_apart(translations), punctuation_apart(references), matches)
    is_right[beam] = np.array(translations) == np.array(references)
    print(f"beam {beam}: BLEU {quality[beam]:.1f}")

mended, spoiled = is_right[4] & ~is_right[1], is_right[1] & ~is_right[4]
print(f"The beam fixes {mended.sum()} sentences, and spoils {spoiled.sum()}. The first it fixes:")
for i in np.flatnonzero(mended)[:3]:
    print(f"\n{sources[i]}")
    show("greedy", greedy[i])
    show("beam of 4", by_beam[4][i])

# %% tags=["claim", "long"]
assert quality[4] > quality[1] + 0.5 and mended.sum() >= 3 and spoiled.any()

# %% [markdown] tags=["answer"]
# Yes, and yes. BLEU rises, with not one weight changed. In each example the beam's sentence is the
# reference, so where only the German differs, greedy decoding has the wrong form of a word. Find
# the first word at which the two part ways. Greedy decoding took the likelier one there. The beam
# kept the other alive until its sentence had the better score, as it did *die Katze* in section 1.
#
# But a half-trained model sometimes prefers a wrong sentence that greedy decoding was lucky to
# miss. So the beam gains only on average, and it takes hundreds of sentences to be sure of the
# gain.

# %% [markdown] tags=["predict", "slide"]
# ### Whose fault is it?
#
# Our model still gets many sentences wrong, and there are two suspects. Let the model score both
# its own translation and the reference.
#
# - If it prefers the reference, a better answer was there and we missed it: a **search error**.
# - If it prefers its own wrong answer, a perfect search would fail too: a **model error**.
#
# **Predict, then run.** We widen the beam from 1 to 10, for ten times the work. Will that fix most
# of the wrong sentences, about half, or only a few?


# %% tags=["long", "slide"]
@cache  # the beams often agree, so remember each result
def model_score(source, translation):
    """The score that the search goes by: the average log-probability of a token."""
    source = [*vocabulary.encode(source), END]
    target = [START, *vocabulary.encode(translation), END]
    with mt.no_grad():
        return -model.loss(np.array([source]), np.array([target])).item() / (len(target) - 1)


by_beam[10] = translator.translate(sources, beam=10)
faults = {"search error": [], "model error": []}
for beam, translations in by_beam.items():
    errors = [
        row for row in zip(sources, translations, references, strict=True) if row[1] != row[2]
    ]
    missed = sum(model_score(s, correct) > model_score(s, ours) for s, ours, correct in errors)
    faults["search error"].append(missed)
    faults["model error"].append(len(errors) - missed)
    print(f"beam {beam:2}: {len(errors)} of {len(sources)} sentences are wrong")

plots.bars(faults, ylabel="wrong sentences", categories=[f"beam {beam}" for beam in by_beam])

# %% tags=["claim", "long"]
wrong = np.sum(list(faults.values()), axis=0)
assert wrong[-1] > 0.85 * wrong[0]
for i in np.flatnonzero(mended)[:3]:
    assert model_score(sources[i], references[i]) > model_score(sources[i], greedy[i])
assert faults["search error"][0] > 5 * faults["search error"][-1]
assert faults["model error"][-1] > faults["model error"][0]
assert faults["model error"][-1] > 20 * faults["search error"][-1]

# %% [markdown] tags=["answer"]
# Only a few. The wider beam does its job, and the search errors all but vanish. But nearly every
# error that is left is a model error: the search found what the model wanted, and the model wanted
# the wrong thing. There are even more of those than before. Where greedy decoding had made a search
# error, the beam often found a sentence that the model likes better still, and that is wrong too.
#
# This test is worth remembering, because it tells you where to spend your effort. The beam has
# given what it can. Now the cure is more training, as lesson 10 showed.

# %% [markdown]
# ## 6. Read the errors
#
# A score says how much is wrong. Only reading says *what*. Below, each difference from the
# reference is shown as `[what the model wrote → what it should have]`. An empty left side is
# something that the model left out. In the gloss, `???` is no word of the phrasebook.


# %% tags=["long"]
def differences(translation, reference):
    """Pairs of stretches of words, one from each sentence. Where they agree, the two are equal."""
    ours, theirs = punctuation_apart([translation, reference])
    stretches = SequenceMatcher(None, ours, theirs).get_opcodes()
    return [(" ".join(ours[a:b]), " ".join(theirs[c:d])) for _, a, b, c, d in stretches]


for source, translation, correct in errors[:10]:
    marked = [a if a == b else f"[{a} → {b}]" for a, b in differences(translation, correct)]
    print(f"\n{source}")
    show("", " ".join(marked))

# %% [markdown]
# **Your turn.** Sort those ten into kinds. Where the gloss is the same on both sides of the arrow,
# as in `[a → a]` for `[einem → einen]`, the word is right and its form is wrong. Tell that from a
# wrong word, and from a word that is left out. Which would mislead a reader, and which would only
# annoy one? BLEU charges about the same for each.

# %% [markdown] tags=["predict"]
# Then turn an impression into a count. One thing to suspect in any translator is length.
#
# **Predict, then run.** Suppose that each token is right 9 times in 10, whatever happened before.
# How often is a sentence of 5 tokens right? And one of 15?

# %% tags=["long"]
lengths = np.array([len(vocabulary.encode(text)) for text in references])
thirds = np.array_split(np.argsort(lengths, kind="stable"), 3)
right = np.array(translations) == np.array(references)
shares = [100 * right[third].mean() for third in thirds]
kinds = ["the shortest third", "the middle third", "the longest third"]
plots.bars(dict(zip(kinds, shares, strict=True)), "sentences", "% exactly right")

# %% tags=["claim", "long"]
assert shares[0] > shares[-1]

# %% [markdown] tags=["answer"]
# $0.9^5$ is 59%, and $0.9^{15}$ is 21%. Our model's errors are not so independent, but the picture
# is of that kind: the shortest third of the sentences is right more often than the longest. So
# a next-token accuracy that sounds high can hide a translator that is usually wrong.

# %% [markdown]
# All of today's choices were tried on validation sentences. Once you have chosen by them, they
# flatter you. So a corpus has a third part, the **test** set, which you score once, at the very
# end: `translator.evaluate()`.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Beam search keeps the $N$ best beginnings, so a later token can overrule an earlier one. That
#   gains some BLEU, with no more training.
# - Every token lowers the total, so allow for length when you compare finished sentences.
# - The causal mask makes the past final, so its keys and values can be cached.
# - BLEU is clipped n-gram precision with a brevity penalty, over a whole corpus. Quote sacreBLEU's
#   **signature**, which says how the score was computed.
# - Before you widen the beam, ask whether the model prefers the right answer. Then read the errors.
#
# **In the paper:** section 6.1 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). It uses a beam of 4 and
# $\alpha = 0.6$, in a slightly different formula for length. BLEU is from
# [Papineni and others (2002)](https://aclanthology.org/P02-1040/).
#
# **In the library:** `minitransformer/generation/beam.py` searches many sentences at once, and
# stops when no open hypothesis can win. `minitransformer/models/decoding.py` runs the decoder with
# and without the cache of `minitransformer/nn/cache.py`, and
# `minitransformer/tasks/translation/scores.py` calls sacreBLEU.
#
# **Next:** lesson 15, "All yours", ends the core track. It joins today's beam search and BLEU, and
# your files from the lessons before, into a project that needs only NumPy. Lessons 12 (GPUs), 13
# (alternatives to attention), 14 (inside a trained model), 16 (debugging) and 17 to 19 (GPT and
# published models) are electives.
