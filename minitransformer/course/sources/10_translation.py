# %% [markdown] tags=["slide"]
# # Lesson 10: Translation
#
# *I know that the girl can **find** my book.*
#
# *Ich weiß, dass das Mädchen mein Buch **finden** kann.*
#
# Word for word, that is *I know, that the girl my book **find** can.*
#
# The verb has moved and gained an ending, and *the* has become *das* because of a word that comes
# after it. None of the code that you have written knows any of that. It multiplies matrices and
# sends gradients back. **Can it learn German grammar, from nothing but examples?**
#
# **You need:** the encoder-decoder (lesson 8) and the training loop (lesson 9). Bring your work
# folder. Wherever it lacks a part, ours fills in.
#
# **You will learn:** how byte-pair encoding cuts any text into tokens; how to batch sentences of
# different lengths; how to train a translator on your own ops, layers and optimiser; and how to
# read its attention.
#
# **Time:** about 75 minutes.

# %% tags=["setup"]
from collections import Counter
from itertools import pairwise

import numpy as np

import minitransformer as mt
from minitransformer import course, data, plots
from minitransformer.data.datasets.gloss import glossed
from minitransformer.plots.charts import padded_batches

SEED = 0
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# The model is finished. Two things are missing, and both are at the far left of the picture: a
# way to turn text into tokens, and a way to pack them into batches. Then everything lights up.

# %% tags=["slide"]
plots.model_diagram(lit=["tokens"])

# %% [markdown] tags=["slide"]
# ## 1. The examples
#
# A **corpus** is a list of sentences, each with its translation. Ours is `phrasebook`, and it is
# **synthetic**: a small program makes the sentences from a few dozen words and some real rules of
# German. That is why a laptop can learn it while you watch. It is also why a score on it says
# nothing about real text. Under each German word we will print its English.

# %% [markdown]
# The first line below is the switch for the whole lesson. Leave it for now, as the text describes
# what happens on `phrasebook`. Section 6 comes back to it.
#
# The English under each German word is called a **gloss**. The model never sees it.
# Other corpora come with no word list, and so get no gloss.

# %% tags=["slide"]
DATA = "phrasebook"  # or "multi30k", or a file of your own such as "pairs.tsv"


def show(label, text):
    """Print a translation. The phrasebook's German gets its English, word for word."""
    lines = glossed(text) if DATA == "phrasebook" else text
    print(f"{label:12}" + lines.replace("\n", "\n" + 12 * " "))


corpus = data.load_corpus(DATA, seed=SEED)
print(f"{len(corpus.train):,} pairs to train on, and {len(corpus.valid):,} for validation")
for source, target in corpus.train[:4]:
    print(f"\n{source}")
    show("reference", target)

# %% tags=["claim"]
assert corpus.synthetic
assert not dict(corpus.train).keys() & dict(corpus.valid).keys()

# %% [markdown] tags=["slide"]
# The **validation** pairs are never trained on. A model could learn the training pairs by heart,
# so only these can tell us whether it has learned the rules. The translation that a corpus gives
# for a sentence is called its **reference**.

# %% [markdown] tags=["slide"]
# You need no German today, beyond three of its rules. The model will be told none of them.
#
# 1. The article depends on the noun. *The dog, the cat, the child* are ***der** Hund, **die**
#    Katze, **das** Kind*.
# 2. It also depends on the verb. *I see the dog* is *Ich sehe **den** Hund*, but *I help the dog*
#    is *Ich helfe **dem** Hund*.
# 3. After *that* or *because*, the verb goes last: *dass der Hund eine Katze **sieht*** is
#    *that the dog a cat **sees***.

# %% [markdown] tags=["slide"]
# ## 2. What should a token be?
#
# **A word?** Then the table of embeddings needs a row for every word that there is. German makes
# new ones by gluing old ones together, so tomorrow's text will hold a word that has no row. And
# *Kind* (child), *Kinder* and *Kindern* (both children) would be three strangers.
#
# **A letter?** Then nothing is unknown, but sentences are about five times as long. Attention
# compares every token with every other, so that part costs 25 times as much.
#
# **Byte-pair encoding** (BPE) lets the text decide. Start with letters, and repeat:
#
# 1. Count every pair of neighbouring tokens.
# 2. **Merge** the most frequent pair into one new token.
#
# Common words end up as single tokens. Rare words stay in pieces.

# %% [markdown] tags=["slide"]
# ### On paper
#
# Here is a corpus of four words (*to see*, *to go*, *you see* and *the*), with the number of times
# that each occurs. The pair `e n` occurs $5 + 2 + 4 = 11$ times, and `e h` occurs $5 + 2 + 3 = 10$
# times. So the first merge is `en`. Then we count again, because a merge destroys some pairs and
# makes others.
#
# | times | at first | after merge 1 | after merge 2 |
# |---|---|---|---|
# | 5 | `s e h e n` | `s e h en` | `s eh en` |
# | 2 | `g e h e n` | `g e h en` | `g eh en` |
# | 3 | `s e h t` | `s e h t` | `s eh t` |
# | 4 | `d e n` | `d en` | `d en` |
#
# **Your turn.** Find merges 3 and 4 before you go on.

# %% [markdown]
# ### Exercise 1 (core): count the pairs
#
# A word is a tuple of tokens, such as `("s", "eh", "en")`. Two tools from Python's own library
# help. `pairwise(word)` gives each token together with the next. A `Counter` is a dictionary in
# which a missing key counts as 0.


# %% tags=["exercise"]
def count_pairs(words):
    """`words` is {word: how often it occurs}. Return {(left, right): how often it occurs}."""
    # BEGIN SOLUTION
    counts = Counter()
    for word, times in words.items():
        for pair in pairwise(word):
            counts[pair] += times
    return counts
    # END SOLUTION


# %% tags=["check"]
course.check("count_pairs", count_pairs)

# %% [markdown]
# ### Exercise 2 (core): merge a pair
#
# Go through the word from the left, and join the two tokens wherever they stand side by side. A
# token can be used only once: merging `("a", "a")` in `a a a` gives `aa a`.


# %% tags=["exercise"]
def merge_pair(word, pair):
    """Return the tuple `word` with each occurrence of `pair` joined into one token."""
    # BEGIN SOLUTION
    merged, i = [], 0
    while i < len(word):
        if word[i : i + 2] == pair:
            merged.append(word[i] + word[i + 1])
            i += 2
        else:
            merged.append(word[i])
            i += 1
    return tuple(merged)
    # END SOLUTION


# %% tags=["check"]
course.check("merge_pair", merge_pair)

# %% [markdown]
# BPE is those two functions in a loop. Compare its merges with yours.

# %%
count, merge = course.yours_or_ours("count_pairs"), course.yours_or_ours("merge_pair")

words = {tuple("sehen"): 5, tuple("gehen"): 2, tuple("seht"): 3, tuple("den"): 4}
merges = []
for _ in range(4):
    counts = count(words)
    best = max(counts, key=counts.get)
    words = {merge(word, best): times for word, times in words.items()}
    merges.append(best)
    print(f"{' + '.join(best):>8} ({counts[best]:2} times):", " | ".join(map(" ".join, words)))

# %% tags=["claim"]
assert merges == [("e", "n"), ("e", "h"), ("s", "eh"), ("seh", "en")]

# %% [markdown]
# On the way it found `seh`, the stem of the verb *to see*, and `en`, a common ending. Nobody told
# it about stems. They are simply what repeats.
#
# ### Exercise 3 (optional): cut a new word
#
# The list of merges is all that BPE learns. To cut a word that it has never met, spell the word out
# and replay the merges **in the order in which they were learned**. Try *stehen* (to stand) on
# paper first. Would always taking the longest token that fits come to the same, whatever the
# merges?


# %% tags=["exercise"]
def cut_word(text, merges, merge):
    """Return the tokens of the string `text`, as a tuple. `merge(word, pair)` is exercise 2."""
    # BEGIN SOLUTION
    word = tuple(text)
    for pair in merges:
        word = merge(word, pair)
    return word
    # END SOLUTION


# %% tags=["check"]
course.check("cut_word", cut_word)

# %%
cut = course.yours_or_ours("cut_word")
for text in ["sehen", "geht", "stehen"]:
    print(text, "->", *cut(text, merges, merge))

# %% [markdown] tags=["predict", "slide"]
# ### At full size
#
# The library's `Vocabulary` does the same, with three additions. It starts from the 256 bytes, in
# which any text can be spelled. It keeps the space before a word as part of the word, shown as `▁`
# in print and as a dot in figures. And it learns from both languages at once, since our model has
# one table of embeddings for both.
#
# **Predict, then run.** We allow it more and more tokens. Do the sentences keep getting shorter?
# And what becomes of *zebra*, which is nowhere in the corpus?

# %% tags=["slide"]
sample = [sentence for pair in corpus.train[:1000] for sentence in pair]
allowed, tokens_per_sentence = [259, 280, 320, 400, 500, 600, 800, 1000], []
for size in allowed:  # the smallest is the 256 bytes, and PAD, START and END
    vocabulary = data.Vocabulary.learn(sample, size)
    tokens_per_sentence.append(np.mean([len(vocabulary.encode(text)) for text in sample]))
    pieces = vocabulary.pieces(vocabulary.encode("The children see a zebra."))
    print(f"{size:4} allowed, {len(vocabulary):4} made:", *pieces)

plots.lines({"BPE": (allowed, tokens_per_sentence)}, "tokens allowed", "tokens in a sentence")

# %% tags=["claim"]
assert tokens_per_sentence[-1] == tokens_per_sentence[-2] < tokens_per_sentence[0] / 4
assert tokens_per_sentence[3] < tokens_per_sentence[0] / 2 and len(vocabulary) < 800
assert "▁children" in pieces and len(vocabulary.encode("zebra")) > 2
assert vocabulary.decode(vocabulary.encode("zebra")) == "zebra"

# %% [markdown] tags=["answer"]
# The first merges save the most, because they are the most frequent pairs. Then the curve goes
# flat: each common word of `phrasebook` has become one token, and nothing is left to merge. Real
# text has far more words, and the paper stops at about 37,000 tokens.
#
# *zebra* stays in small pieces. So the model can read and write any word at all. Whether it knows
# what the word means is another matter, as you will see.

# %% [markdown] tags=["slide"]
# ## 3. Batches
#
# A batch is a rectangle of token ids, so short sentences are padded to the length of the longest.
# Lesson 6's masks hide the padding, but the model still does all the arithmetic for it.
#
# Take six sentences, of lengths 2, 9, 3, 8, 2 and 3. That is 27 tokens.
#
# | Batches | Rectangles | Cells | Padding |
# |---|---|---|---|
# | as they come: (2, 9, 3) and (8, 2, 3) | 3 × 9 and 3 × 8 | 51 | 24 |
# | sorted: (2, 2, 3, 3) and (8, 9) | 4 × 3 and 2 × 9 | 30 | 3 |
#
# So we **put sentences of like length together**. And we limit the *cells* in a batch, not the
# sentences, since the cells are what take time and memory. The second row has a limit of 18. The
# 8 could not join the first batch, which would then have had 5 × 8 cells.

# %% [markdown]
# ### Exercise 4 (core): batches by length
#
# Take the sentences from the shortest to the longest. Add each to the current batch, unless the
# rectangle would then have more than `limit` cells: in that case it starts a new batch. A sentence
# that is longer than `limit` gets a batch to itself, so that nothing is lost.


# %% tags=["exercise"]
def batch_by_length(lengths, limit):
    """Return a list of batches. Each is a list of places in `lengths`.

    For [2, 9, 3, 8, 2, 3] and a limit of 18, that is [[0, 4, 2, 5], [3, 1]].
    """
    # BEGIN SOLUTION
    batches = []
    for i in np.argsort(lengths, kind="stable").tolist():
        if batches and (len(batches[-1]) + 1) * lengths[i] <= limit:  # i is the longest so far
            batches[-1].append(i)
        else:
            batches.append([i])
    return batches
    # END SOLUTION


# %% tags=["check"]
course.check("batch_by_length", batch_by_length)

# %% [markdown]
# Here is what that saves, beside batches of the same sizes that are filled at random. We count on
# 2,000 German sentences, and draw the batches of just 40, with a row for each sentence.

# %% tags=["slide"]
batch_up = course.yours_or_ours("batch_by_length")
lengths = np.array([len(vocabulary.encode(target)) for _, target in corpus.train[:2000]])


def both_ways(lengths, limit):
    """For each way of filling the batches, the lengths of the sentences in each batch."""
    batches = batch_up(lengths.tolist(), limit)
    shuffled = np.random.default_rng(SEED).permutation(lengths)
    return {"at random": [shuffled[b] for b in batches], "by length": [lengths[b] for b in batches]}


padding = {}
for name, batches in both_ways(lengths, 128).items():
    padding[name] = 1 - lengths.sum() / sum(len(batch) * batch.max() for batch in batches)
    print(f"2,000 sentences, {name}: {padding[name]:.1%} padding")
padded_batches(both_ways(lengths[:40], 80))

# %% tags=["claim"]
assert padding["at random"] > 0.25 and padding["by length"] < 0.02

# %% [markdown]
# At random, more than a quarter of the work is spent on padding, and by length almost none. The
# more sentences there are to sort, the more of them find partners of just their own length.
#
# One danger is left. In sorted order, the model would see only short sentences for a long while,
# and then only long ones. So the library's batches, which are made like yours, are shuffled before
# each pass through the corpus. Such a pass is called an **epoch**.

# %% [markdown] tags=["slide"]
# ## 4. Your translator
#
# Each exercise that passed its check has gone into your work folder. Fifteen of them are classes
# that can stand in for the library's: the ops and layers of lessons 3 to 8, and Adam.
# `parts = course.your_parts()` loads those files, checks each once more, and tells you whose code
# is about to run.

# %% [markdown]
# If it says *ours* for a part that you have written, see that `keep_work_in` at the top names the
# folder that you used then. Any part that you write later will be picked up when you come back.

# %%
parts = course.your_parts()

# %% tags=["slide"]
plots.model_diagram(lit="all")

# %% [markdown] tags=["slide"]
# `mt.train` learns a vocabulary, makes the batches, and then runs the loop of lesson 9: the loss
# with label smoothing, the backward pass, and a step of Adam with a warm-up. Inside `with parts:`,
# whenever it asks for one of those 15 classes, it is given yours if you have written it.
#
# **Your other files do not run here.** The autograd engine, the target's shift, the masks, the
# schedule, greedy decoding, BPE and the batches are the library's. Lesson 15 puts yours in their
# place, in a project that needs only NumPy.
#
# | | width D | heads H | layers | parameters | steps |
# |---|---|---|---|---|---|
# | the paper's base model | 512 | 8 | 6 + 6 | 65 million | 100,000 |
# | yours | 64 | 4 | 2 + 2 | 0.2 million | 400 |

# %% [markdown]
# Run the cell, and watch it. Every 50 steps it translates the same validation sentence, which it is
# never trained on.

# %% tags=["long"]
steps = 400 if corpus.synthetic else None  # for real text, the library chooses
with parts:  # on the CPU, because your ops are written in NumPy
    translator = mt.train(
        DATA, out="runs/lesson10", steps=steps, seed=SEED, device="cpu", overwrite=True
    )

# %% [markdown]
# Here are its first three tries again, and its last, with their glosses. How soon does nonsense
# turn into German? In a gloss, `???` stands for something that is no word of the phrasebook.

# %% tags=["long"]
tries = [(row["step"], row["samples"][0]) for row in translator.log if "samples" in row]
print(tries[0][1]["source"])
for step, attempt in tries[:-1][:3] + tries[-1:]:
    show(f"step {step}", attempt["translation"])
show("reference", attempt["reference"])

# %% tags=["long", "slide"]
plots.curves(translator.log)

# %% tags=["claim", "long"]
config = translator.model.config
assert (config.width, config.heads, config.encoder_layers, config.decoder_layers) == (64, 4, 2, 2)
assert round(sum(weight.data.size for weight in translator.model.parameters()), -5) == 200_000
assert [row["step"] for row in translator.log if "samples" in row] == list(range(50, 401, 50))
assert translator.log[-1]["valid_accuracy"] > 0.98
assert translator.log[-1]["loss"] > 0.9 > 0.3 > translator.log[-1]["valid_loss"]

# %% [markdown] tags=["slide"]
# After its warm-up, the learning rate falls in a straight line to 0, which suits a short run. The
# gradient norm is the length of all the gradients together.
#
# The training loss levels out near 1, well above the validation loss. Nothing is wrong: the
# training loss includes label smoothing, which no model can bring to 0, and the other does not.
#
# The accuracy is that of the next token, *given the right ones so far*. Real translation is harder,
# as the model must build on its own output. So here is the real test. `beam=1` asks for greedy
# decoding, as in lesson 9, and a sentence counts only if every letter is right.

# %% tags=["long", "slide"]
sources, references = zip(*corpus.valid, strict=True)
with parts:
    translations = translator.translate(sources, beam=1)

for source, translation in zip(sources[:4], translations, strict=False):
    print(source)
    show("", translation)
exact = np.mean([ours == right for ours, right in zip(translations, references, strict=True)])
print(f"\nExactly right: {exact:.1%} of {len(sources):,} sentences that it has never seen.")

# %% tags=["long"]
print("Your parts that ran:", ", ".join(sorted(part.__name__ for part in parts.used)) or "none")

# %% tags=["claim", "long"]
assert exact > 0.9
assert parts.yours.keys() - parts.used <= {mt.ops.Softmax, mt.ops.Dropout}

# %% [markdown] tags=["slide"]
# More than nine in ten new sentences are exactly right. Stop for a moment and look at that.
#
# A few minutes ago this model was 200,000 random numbers. Each was then nudged 400 times, along a
# gradient from backward passes like those that you derived on paper. There is no grammar in the
# code, and no dictionary. **That is all there is to a Transformer, and you have now seen all of
# it.**

# %% [markdown]
# (Two parts may be missing from the list of those that ran. Your attention has a softmax of its own
# inside it. And dropout is off for this corpus, whose 20,000 clean examples do not need it.)

# %% [markdown] tags=["slide"]
# ### Has it learned the rules?
#
# A score does not say *what* was learned. For that, do as a linguist would: change one word, and
# see what else changes. Here are the three rules from section 1. Then try sentences of your own.

# %% tags=["long", "slide"]
probes = [
    "The dog sleeps in the park.",  # the noun decides the article
    "The cat sleeps in the park.",
    "The child sleeps in the park.",
    "The woman sees the dog.",  # so does the verb
    "The woman helps the dog.",
    "I know that the woman helps the dog.",  # the verb goes last
]
with parts:
    answers = translator.translate(probes, beam=1)
for probe, answer in zip(probes, answers, strict=True):
    print(probe)
    show("", answer)

# %% tags=["claim", "long"]
assert [answer.split()[0] for answer in answers[:3]] == ["Der", "Die", "Das"]
assert "den Hund" in answers[3] and "dem Hund" in answers[4] and answers[5].endswith("hilft.")

# %% [markdown] tags=["predict", "slide"]
# ## 5. Where does it look?
#
# Cross-attention is the decoder's only view of the English. To end *Ich weiß, dass die Frau dem
# Kind einen Apfel **gibt*** (*I know, that the woman the child an apple **gives***), it needs a
# word that it passed long ago.
#
# We will draw that attention, with a row for each German token as it is being written, and a column
# for each English token. The four heads of a layer are averaged.
#
# **Predict, then run.** Word-for-word translation would give a diagonal line. Sketch the map that
# you expect for *I know that the woman gives the child an apple.* Where does it leave the diagonal?

# %% [markdown]
# Your attention op keeps its weights to itself. So to look inside, we pour your trained parameters
# into the library's own model. That is a good test in itself: if your code and ours compute the
# same function, the two must translate alike.

# %% tags=["long"]
model = mt.Transformer(translator.model.config)  # outside `with parts:`, so all of it is ours
model.load_state_dict(translator.model.state_dict())
twin = mt.Translator(model, translator.vocabulary)
print("The same translations:", twin.translate(probes, beam=1) == answers)

# %% tags=["long"]
sentence = "I know that the woman gives the child an apple."
maps = twin.attention(sentence, beam=1)
show("the rows", *twin.translate([sentence], beam=1))

# %% tags=["long", "slide"]
plots.attention(maps, kind="cross", head="mean")

# %% tags=["claim", "long"]
assert twin.translate(probes, beam=1) == answers
assert "".join(maps.target).endswith("▁die▁Frau▁dem▁Kind▁einen▁Apfel▁gibt.</s>")
cross = np.array(maps.weights["cross"])  # (layers, H, T, S)


def looks(german):
    return cross[:, :, maps.target.index("▁" + german)]


def column(english):
    return maps.source.index("▁" + english)


assert column("gives") in looks("gibt").mean(axis=1).argmax(axis=-1)
assert looks("dem")[..., column("child")].max() > 0.3

# %% [markdown] tags=["answer"]
# Find the row of *gibt* (gives), near the bottom. In at least one layer, its darkest cell is far to
# the left of the diagonal, at *gives*. The model has gone back for the verb. Nobody told it which
# word translates which: looking there lowered the loss, and that was enough.
#
# The rest is probably less tidy than your sketch. Remember that a column is not just its word. The
# encoder has already mixed each word with the others, so the decoder can learn about *child* by
# looking somewhere else.

# %% [markdown]
# An average hides the division of labour. Here is each head on its own. Look for one that, when it
# writes the article *dem* (the), is already looking ahead to *child*, the noun that decides it.

# %% tags=["long"]
plots.attention(maps, kind="cross")

# %% [markdown] tags=["slide"]
# ### Looking is not the same as needing
#
# A dark cell says where a head looked. It does not say that what it found was of any use. For that
# we have a better tool, which is the gradient.
#
# We give the model a translation with one mistake, *Ball* (ball) for *Apfel* (apple), so that the
# loss has something to complain of. Beside the weights is the loss's gradient with respect to them:
# the $dw$ of lesson 5. **Orange** is negative, where more attention would make this translation
# likelier. **Blue** is where more would make it less likely.

# %% tags=["long", "slide"]
wrong = twin.attention(sentence, "Ich weiß, dass die Frau dem Kind einen Ball gibt.")
plots.attention(wrong, kind="cross", head="mean", gradient=True)

# %% tags=["claim", "long"]
by_row = np.abs(np.array(wrong.gradients["cross"]).mean(axis=1)).sum(axis=(0, 2))
assert wrong.target[by_row.argmax()] == "▁Ball"

# %% [markdown] tags=["slide"]
# Every row attends to something, but the gradient is strongest in the row of the mistake. (In
# layer 0 an earlier row may be darker, since layer 1 reads it through self-attention.) This is the
# signal that shaped the maps in training, one wrong word at a time.

# %% [markdown]
# There are two more kinds of attention to explore: try `kind="encoder"` and `kind="decoder"`. Or
# open the page that the next cell writes, and point at a word to see what it attends to.

# %% tags=["long"]
page = translator.path / "attention.html"
page.write_text(plots.attention_page(maps, sentence), encoding="utf-8")
print("Open this in a browser:", page)

# %% [markdown] tags=["predict", "slide"]
# ## 6. The edge of its world
#
# Thanks to BPE, the model can read any text. But it has only ever met `phrasebook`.
#
# **Predict, then run.** What will it make of *The dog sees a zebra*? Will it copy *zebra*, write
# nonsense letters, or do something else?

# %% tags=["long"]
strange = ["The dog sees a zebra.", "Good morning!", "Attention is all you need."]
with parts:
    guesses = translator.translate(strange, beam=1)
for probe, guess in zip(strange, guesses, strict=True):
    print(probe)
    show("", guess)

# %% tags=["claim", "long"]
known = {word.strip(".,") for _, target in corpus.train for word in target.split()}
assert all(guesses) and guesses[0].startswith("Der Hund") and "zebra" not in guesses[0].lower()
assert np.mean([word.strip(".,") in known for guess in guesses for word in guess.split()]) > 0.8

# %% [markdown] tags=["answer"]
# It translates the part that it knows, and makes up the rest from scraps of `phrasebook`. It has
# never been rewarded for copying, or for saying "I do not know", so it does neither. Whatever goes
# in, something like the training data comes out. Far larger models have the same habit, and hide it
# better.

# %% [markdown]
# ### On real text
#
# The cure is a bigger world. Change `DATA` in section 1, and run the lesson again.
#
# - `"multi30k"` is 29,000 descriptions of photographs, translated into German by people. It is
#   downloaded on first use.
# - `"pairs.tsv"` is a file of your own, in any two languages: a sentence, a tab and its translation
#   on each line. It needs thousands of lines. `docs/data.md` lists the other formats.
#
# On real text `mt.train` picks a wider model and trains for longer, so allow many minutes. Expect
# few sentences to be exactly right, for a real sentence has many good translations. That calls for
# a better score, which is in the next lesson.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - BPE merges the most frequent pair, again and again. Common words become one token, and no word
#   is unknown.
# - Batch sentences of like length, and limit the tokens, not the sentences.
# - Judge a model on sentences that it was not trained on, and on its own output.
# - Attention maps show where a model looks. Gradients, and changing one word, show what matters.
# - A model answers from the world that it was trained in, whatever you ask.
#
# **In the paper:** section 5.1 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762) has the tokens and batches, and its
# appendix has attention maps. BPE for translation is from
# [Sennrich, Haddow and Birch (2016)](https://arxiv.org/abs/1508.07909).
#
# **In the library:** `minitransformer/data/merges.py` learns merges without counting afresh each
# time, `minitransformer/data/batches.py` makes the batches, and `minitransformer/training/step.py`
# is one step of training. The grammar that your model worked out is written down in
# `minitransformer/data/datasets/phrasebook.py`.
#
# **Next:** so far we have always taken the likeliest next token. Lesson 11 shows why that can miss
# the likeliest sentence, and how to score a translation that is nearly right. Then lesson 15 takes
# the library away.
