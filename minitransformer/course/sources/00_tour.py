# %% [markdown] tags=["slide"]
# # Lesson 0: A tour
#
# *I know that the girl can find my book.*
#
# *Ich weiß, dass das Mädchen mein Buch finden kann.*
#
# Word for word, the German says "I know that the girl my book find can". A dictionary is not enough
# to get there. **Can a program work out such rules from examples alone?** In the next few minutes
# you will watch one do it. In the lessons that follow you will build it yourself.
#
# **You need:** Python and some NumPy. From lesson 1 on, first-year calculus too. You need no German
# and no machine learning.
#
# **You will learn:** what training a translator looks like; what attention is for; why it replaced
# reading one word at a time; and how the course works.
#
# **Time:** about 20 minutes. Run each cell with Shift+Enter. If a word is new to you,
# `docs/glossary.md` gives the course's terms in English and Chinese.

# %% tags=["setup"]
import numpy as np

import minitransformer as mt
from minitransformer import course, data, plots

SEED = 0
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% [markdown]
# ## 1. Examples in, translator out
#
# Our examples come from a small made-up phrasebook. A program wrote them, from a few dozen words
# and some real German grammar. That is far easier than a real language, which is why a laptop can
# learn it while you wait.

# %%
phrasebook = data.load_corpus("phrasebook")
print(f"{len(phrasebook.train):,} pairs to learn from, such as:\n")
for english, german in phrasebook.train[:4]:
    print(f"{english}\n{german}\n")

# %% [markdown] tags=["slide"]
# The translator is a **model**: a long formula with many adjustable numbers in it, called
# **parameters**. They start out random. **Training** repeats one step:
#
# 1. Show the model some English sentences, each with the start of its translation, and let it guess
#    the next word.
# 2. Measure how bad the guesses were, as a single number: the **loss**.
# 3. For every parameter, work out whether turning it up would raise or lower the loss, and how
#    fast. Together these slopes are the **gradient**.
# 4. Move every parameter a little way downhill.
#
# That is all. Nobody tells it what a verb is.

# %% [markdown]
# Run the next cell, and watch its attempts at one sentence change.

# %% tags=["long"]
translator = mt.train("phrasebook", steps=300, seed=SEED, out="runs/tour", overwrite=True)

# %% tags=["long", "slide"]
rows = [row for row in translator.log if "loss" in row]
curve = [row["step"] for row in rows], [row["loss"] for row in rows]
plots.lines({"loss": curve}, "step", "loss", title="The guesses get better")

# %% [markdown]
# The loss levels off above 0 on purpose, for a reason that lesson 9 gives. But has the model
# learned the rules, or only memorised the examples? The way to tell is to test it on sentences that
# it has never seen.

# %% tags=["long"]
scores = translator.score(phrasebook.valid[:200], beam=1)
print(f"Exactly right: {scores.exact:.0%} of {scores.sentences} new sentences")

# %% tags=["long", "claim"]
assert scores.exact > 0.9
assert 0.3 < curve[1][-1] < curve[1][0] / 3

# %% [markdown] tags=["predict"]
# ## 2. Try it out
#
# German has several words for *the*, and the choice depends on the noun that comes **after** it:
# *der Hund*, *die Katze*, *das Kind*. The model writes from left to right, so it has to commit to
# the article first.
#
# **Predict, then run.** Will it get all three articles right? And the phrasebook has no elephants.
# What will it do with one: say that it does not know, copy the word, or something else?

# %% tags=["long"]
sentences = [
    "The dog can see a ball.",
    "The cat can see a ball.",
    "The child can see a ball.",
    "The elephant can see a ball.",
]
translations = translator.translate(sentences)
for english, german in zip(sentences, translations, strict=True):
    print(f"{english:32}{german}")

# %% tags=["long", "claim"]
assert [t.split()[:2] for t in translations[:3]] == [
    ["Der", "Hund"],
    ["Die", "Katze"],
    ["Das", "Kind"],
]
known = {word for _, german in phrasebook.train for word in german.rstrip(".").split()}
assert set(translations[3].rstrip(".").split()) <= known

# %% [markdown] tags=["answer"]
# All three articles are right, so the model must be looking ahead in the English. The elephant is
# gone: the model writes words that it knows, and gives no sign that anything is wrong. It has only
# ever been asked for the likeliest next word, and some word is always the likeliest.

# %% [markdown]
# Change the sentences and run the cell again. Try *Today my old teacher gives the children a book.*
# Can you make it fail using only words that it knows?

# %% [markdown] tags=["slide"]
# ## 3. Where is it looking?
#
# Before it writes each German word, the model looks over the whole English sentence, and decides
# how much each word matters just now. That is **attention**, and we can draw it. Each row below is
# a word being written. The darker a square, the more the model drew on the English word of that
# column. A dot, `·`, marks the start of a word, and `</s>` the end of a sentence.

# %% tags=["long", "slide"]
maps = translator.attention("I know that the girl can find my book.")
plots.attention(maps, kind="cross", head="mean")

# %% tags=["long", "claim"]
assert (
    "mein Buch finden kann" in translator.translate(["I know that the girl can find my book."])[0]
)

# %% [markdown]
# The model looks twice, once in each of its two **layers**, so there are two pictures. A word for
# word translation would be a straight diagonal. Follow the rows *mein*, *Buch*, *finden* and
# *kann*, and see where the model leaves the diagonal. Not every row has a tidy story: nobody asked
# for these pictures to make sense, only for the loss to fall.

# %% [markdown] tags=["slide"]
# ## 4. Why not read one word at a time?
#
# Before 2017 the best neural translators were **recurrent**. Such a model keeps a list of numbers
# as its memory, and stirs in one word after another:
#
# $$ \text{memory}_t = f(\text{memory}_{t-1}, \; \text{word}_t) $$
#
# That is like reading through a keyhole, and it has two costs.
#
# - **It cannot be hurried.** Step 50 needs the result of step 49. A thousand processors cannot
#   take the 50 steps side by side.
# - **The past is far away.** To reach word 50, news of word 1 must survive 49 rewritings of the
#   memory, as in a game of whispers.

# %% [markdown] tags=["predict"]
# We can measure the second cost. Here are two untrained readers, for whom a word is 32 random
# numbers. One is recurrent. The other takes the average of all the words, which is the simplest
# attention there is: the same weight for each. We change the **first** word of a sentence, and see
# how far each reader's result moves.
#
# **Predict, then run.** With 10 times as many words, the first word has a tenth of the say in the
# average. Going from 5 words to 50, how much of its say does it keep in the recurrent memory?

# %% tags=["slide"]
rng = np.random.default_rng(SEED)
stir = rng.normal(size=(32, 32)) / np.sqrt(32)


def recurrent(words):
    memory = np.zeros(32)
    for word in words:  # each turn has to wait for the last
        memory = np.tanh(stir @ memory + word)
    return memory


def average(words):
    return words.mean(axis=0)  # all at once


def say_of_first_word(reader, length):
    words = rng.normal(size=(length, 32))
    changed = words.copy()
    changed[0] = rng.normal(size=32)
    return np.linalg.norm(reader(words) - reader(changed))


lengths = [1, 5, 10, 20, 30, 40, 50]
say = {
    reader.__name__: (lengths, [say_of_first_word(reader, length) for length in lengths])
    for reader in (average, recurrent)
}
plots.lines(say, "words in the sentence", "how far the result moves", log_y=True)

# %% tags=["claim"]
assert say["recurrent"][1][-1] < say["recurrent"][1][1] / 1e6
assert say["average"][1][-1] > say["average"][1][1] / 20

# %% [markdown] tags=["answer"]
# Less than a millionth. Each rewriting keeps only a share of the old memory, and a share of a share
# of a share soon comes to nothing. And what has no effect has no gradient, so training can hardly
# find out that the first word mattered.
#
# Real recurrent translators used cleverer memories that fade more slowly, and from 2014 they added
# attention to look back at the source. But they still read one word at a time. The 2017 paper threw
# the recurrence out and kept the attention, hence its title: *Attention Is All You Need*. In its
# model, the **Transformer**, every word is one step from every other, and the words of a training
# sentence are all worked on at once.

# %% [markdown] tags=["slide"]
# ## 5. The map of the course
#
# This is the model that you have just trained. The top row, the **encoder**, reads the English. The
# bottom row, the **decoder**, writes the German. The picture opens every lesson, with that day's
# part in colour. None of it needs to make sense yet.

# %% tags=["slide"]
plots.model_diagram(lit="all")

# %% [markdown] tags=["slide"]
# The **core track**, in blue, is lessons 1 to 11 and then lesson 15. Take those in order. The
# orange lessons are **electives**: take any that you like, once you have come as far as its arrow.

# %% tags=["slide"]
core = {
    "1 to 3": "gradients, and\na first network",
    "4 to 8": "the parts of\nthe Transformer",
    "9": "training",
    "10, 11": "a translator,\nand its score",
    "15": "all yours",
}
electives = {
    "16": "when it does not learn",
    "17 to 19": "GPT, real models,\nand fine-tuning",
    "12": "GPUs",
    "13": "why attention?",
    "14": "inside a trained model",
}
boxes = [plots.GraphNode(numbers, topic) for numbers, topic in core.items()]
boxes += [plots.GraphNode(number, topic, "leaf") for number, topic in electives.items()]
plots.graph(boxes, [(0, 1), (1, 2), (2, 3), (3, 4), (2, 5), (2, 6), (3, 7), (3, 8), (3, 9)])

# %% [markdown] tags=["slide"]
# | Core track | The question | What you write |
# |---|---|---|
# | 1, 2 | Which way is downhill? | gradients, a way to check them, and an engine that chains them |
# | 3 | How does a network learn? | a small classifier, layer by layer |
# | 4 | How do words become numbers? | embeddings and positions |
# | 5, 6 | How does one word look at another? | attention, masks and heads |
# | 7, 8 | How do the parts fit together? | layer norm, residuals, the encoder and the decoder |
# | 9 | How is it trained well? | the optimiser and its schedule |
# | 10 | Does it all work? | a translator, trained with your parts inside our library |
# | 11 | How good is it? | beam search and the BLEU score |
# | 15 | Can you do without us? | the module, initialisation, whole model and training loop |

# %% [markdown] tags=["slide"]
# In lesson 15, *All yours*, you start from a blank page. You leave with **a project of your own,
# which needs only NumPy**.
#
# | Elective | The question | What you do |
# |---|---|---|
# | 12 | How is it made fast? | write fused ops, and the steps of a GPU kernel |
# | 13 | Why this design? | write parts of the alternatives, and compare them fairly |
# | 14 | What does a trained model need? | score each head, and prune |
# | 16 | What if it does not learn? | find the faults in broken models, at any time after lesson 9 |
# | 17 | What is GPT? | build a language model from your parts, also after lesson 9 |
# | 18, 19 | How do published models work? | run T5 and a chat model on your ops, and fine-tune |

# %% [markdown]
# ### How the exercises work
#
# Try one now. It is the last step of attention: given how much each word matters, blend the words.
# With weights $0.75$ and $0.25$, the words $(4, 0)$ and $(0, 8)$ blend into
#
# $$ 0.75 \cdot (4, 0) + 0.25 \cdot (0, 8) = (3, 2) $$
#
# ### Exercise 1 (optional): a weighted average
#
# First run the next two cells as they are, to see a check fail. Then replace the `raise` line with
# your code, and run both again.


# %% tags=["exercise"]
def blend(weights, words):
    """weights is (S,), and words is (S, D): a row for each word. Return their blend, (D,)."""
    # BEGIN SOLUTION
    return weights @ words
    # END SOLUTION


# %% tags=["check"]
course.check("blend", blend)

# %% [markdown]
# When you are stuck, ask for a hint. Each hint says how to ask for the next, and the last is the
# solution.

# %%
course.hint("blend")

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - Training is one step, repeated: guess, measure the loss, find the gradient, move downhill.
# - Attention lets any word look straight at any other. Recurrence made it wait in line.
# - Work that passes its check is saved in your work folder. Lesson 10 trains a translator with the
#   model's parts from it, and lesson 15 makes a project of it. Whatever you skip, we fill in.
#
# **In the paper:** sections 1 and 4 of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762) make the case against recurrence,
# and its figure 1 is our diagram.
#
# **In the library:** `minitransformer/models/transformer.py` is the model, in under a hundred
# lines. By lesson 8 you will be able to read every one of them.
#
# **Next:** step 3 of training asks for a slope for every parameter. Lesson 1 shows how to find one,
# and how to know that it is right.
