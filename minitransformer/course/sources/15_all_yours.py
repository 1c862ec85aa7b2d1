# %% [markdown] tags=["slide"]
# # Lesson 15: All yours
#
# Lesson 10 trained a translator on fifteen of your classes. But the library held them together. It
# found their parameters, gave those their first values, stacked the layers and ran the loop.
#
# **Take the library away. What must you still write, before NumPy is all that you need?**
#
# The answer is four things, and under a hundred lines. Today there are no formulas to copy. You get
# a signature, a description and a check, and you leave with a project of your own.
#
# **You need:** lessons 1 to 11, and your work folder. Wherever it lacks a part, ours fills in.
#
# **You will learn:** how a module finds its parameters; how large the first weights should be; how
# to write a whole model and its training loop; and how all of it is spelled in PyTorch.
#
# **Time:** about 90 minutes.

# %% tags=["setup"]
import subprocess
import sys
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np

import minitransformer as mt
from minitransformer import course, data, models, nn, optim, plots
from minitransformer.nn import functional as F

SEED = 0
course.keep_work_in("my_work")  # exercises that pass are saved here; use one folder for all lessons

# %% tags=["slide"]
plots.model_diagram(lit="all")

# %% [markdown] tags=["slide"]
# | You have written | In lessons | Still missing |
# |---|---|---|
# | an autograd engine, and the ops | 2 to 7 | |
# | attention, feed-forward and residual modules | 6, 7 | **what a module is** |
# | | | **the first values of the parameters** |
# | the masks, and the two kinds of layer | 6, 8 | **the model that stacks them** |
# | Adam, and its learning rate | 9 | **the loop that calls it** |
# | BPE, batches, decoding and BLEU | 9 to 11 | |

# %% [markdown]
# Go on using the library's names, such as `nn.Linear` and `F.dropout`, so that each exercise can be
# checked alone. In your project, those same names will lead to your own code.

# %% [markdown] tags=["slide"]
# ## 1. A module that finds its parameters
#
# You have written `self.expand = nn.Linear(...)`, and never told the optimiser. Yet
# `model.parameters()` had that layer's weights. The trick is Python's: `vars(thing)` is the
# dictionary of an object's attributes. Here is a first attempt, which looks through it.


# %% tags=["slide"]
def first_attempt(module):
    found = []
    for value in vars(module).values():
        if isinstance(value, nn.Parameter):
            found.append(value)
        elif isinstance(value, nn.Module):
            found += first_attempt(value)
    return found


# %% [markdown] tags=["predict", "slide"]
# A Transformer keeps its table in `self.embedding`, and its layers in two lists, `self.encoder` and
# `self.decoder`.
#
# **Predict, then run.** We give an optimiser what `first_attempt` finds, and train. Does that raise
# an error? Does the loss fall?

# %% tags=["slide"]
small = mt.Config(
    vocab_size=12, width=16, heads=2, feed_forward=32, encoder_layers=1, decoder_layers=1, dropout=0
)
source = np.random.default_rng(SEED).integers(3, 12, size=(16, 4))
target = np.insert(source[:, ::-1], 0, 1, axis=1)  # START, and then the source backwards

curves = {}
for name, find in [("first_attempt", first_attempt), ("all of them", nn.Module.parameters)]:
    with mt.seeded(SEED):
        model = mt.Transformer(small)
    adam, curve = optim.Adam(find(model), lr=0.01), []
    for _ in range(80):
        loss = model.loss(source, target) / source.size
        model.zero_grad()
        loss.backward()
        adam.step()
        curve.append(loss.item())
    curves[f"{name}: {len(find(model))} found"] = (range(1, 81), curve)
plots.lines(curves, "step", "loss")

# %% tags=["claim"]
(_, some), (_, every) = curves.values()
assert len(first_attempt(model)) == 1 and every[-1] + 0.3 < some[-1] < some[0] - 0.3

# %% [markdown] tags=["answer"]
# There is no error, and the loss falls. But a list is neither a parameter nor a module, so only the
# table was found. Every layer stayed random, and the table made the best of them. This is the worst
# kind of fault: it looks like a model that is merely not very good.

# %% [markdown]
# ### Exercise 1 (core): the module
#
# Write the class that all your layers will inherit from. Its subclasses define `forward`. They keep
# parameters (`nn.Parameter`) and other modules (`MyModule`) as attributes, or in lists or tuples.
# Anything else that they keep is none of its business. (Here alone, `nn.Module` is the wrong name:
# you are writing its replacement.)
#
# - A parameter's name is the path to it, with dots: `"encoder.0.feed_forward.expand.weight"`.
# - A parameter that can be reached twice is listed once, under the first name. Otherwise a tied
#   table would take two steps at a time.
# - Your earlier layers do not call `super().__init__()`, so do without an `__init__`.
#
# Add any method of your own that helps.


# %% tags=["exercise"]
class MyModule:
    training = True  # dropout acts only while this is set

    def __call__(self, *inputs, **options):
        """Calling a module calls its `forward`."""
        # BEGIN SOLUTION
        return self.forward(*inputs, **options)
        # END SOLUTION

    def named_parameters(self):
        """Return a list of (name, parameter), for this module and all the modules inside it."""
        # BEGIN SOLUTION
        names = {}
        for name, value in self.contents(self, ""):
            if isinstance(value, nn.Parameter):
                names.setdefault(value, name[1:])
        return [(name, parameter) for parameter, name in names.items()]

    def contents(self, value, name):
        """Yield `value` and all that it holds, each with its path."""
        yield name, value
        if isinstance(value, MyModule | list | tuple):
            parts = vars(value).items() if isinstance(value, MyModule) else enumerate(value)
            for key, part in parts:
                yield from self.contents(part, f"{name}.{key}")
        # END SOLUTION

    def parameters(self):
        """Return a list of the parameters, without their names."""
        # BEGIN SOLUTION
        return [parameter for _, parameter in self.named_parameters()]
        # END SOLUTION

    def train(self, mode=True):
        """Set `training` to `mode`, here and in every module inside. Return this module."""
        # BEGIN SOLUTION
        for _, value in list(self.contents(self, "")):
            if isinstance(value, MyModule):
                value.training = mode
        return self
        # END SOLUTION


# %% tags=["check"]
course.check("module", MyModule)

# %% [markdown] tags=["slide"]
# ## 2. The first values
#
# Weights cannot all start equal. The units of a hidden layer would then get the same gradient, and
# stay alike for ever. So they start at random. But how large should they be?
#
# One output of a linear layer is a sum of `n_in` products, $y = \sum_i W_i x_i$. Draw the weights
# independently, with mean 0 and variance $\sigma^2$. As in lesson 5, the variances of the terms
# add up:
#
# $$ \text{mean}(y^2) \approx n_\text{in} \, \sigma^2 \cdot \text{mean}(x^2) $$
#
# So each layer multiplies the size of its input by $\sigma \sqrt{n_\text{in}}$.

# %% [markdown] tags=["predict", "slide"]
# We send numbers of size 1 through 12 linear layers of width 256.
#
# **Predict, then run.** About how large is the output if $\sigma = 1$? And if $\sigma = 0.01$?


# %% tags=["slide"]
def sizes_through(draw):
    """The size of a signal after each of 12 layers, whose weights are draw(shape, rng)."""
    rng = np.random.default_rng(SEED)
    signal = [rng.normal(size=(32, 256))]
    for _ in range(12):
        signal.append(signal[-1] @ draw((256, 256), rng).T)
    return range(13), [np.sqrt(np.mean(x**2)) for x in signal]


sizes = {
    "σ = 1": sizes_through(lambda shape, rng: rng.normal(0, 1, shape)),
    "σ = 0.01": sizes_through(lambda shape, rng: rng.normal(0, 0.01, shape)),
}
plots.lines(sizes, "layers", "size of the signal", log_y=True)

# %% tags=["claim"]
assert 1e14 < sizes["σ = 1"][1][-1] < 1e15 and 1e-10 < sizes["σ = 0.01"][1][-1] < 1e-9

# %% [markdown] tags=["answer"]
# The factor is 16 in one case and 0.16 in the other, twelve times over. That makes about
# $3 \cdot 10^{14}$ and $3 \cdot 10^{-10}$. Neither choice looked unreasonable.

# %% [markdown]
# ### Exercise 2 (core): initialisation
#
# Work out a first value for each kind of parameter. Take all randomness from `rng`, a NumPy
# generator. Any distribution with mean 0 will do.
#
# | `kind` | `shape` | At the start |
# |---|---|---|
# | `"gain"`, `"bias"` | (n,) | they should change nothing |
# | `"weight"` | (n_out, n_in) | the layer should keep the size of what goes through it |
# | `"embedding"` | (V, D) | its entries should have variance 1, *after* lesson 4's factor of √D |
#
# The gradient goes through a weight too, backwards: $dx = dy \, W$. If the matrix is not square,
# you cannot keep the size in both directions. Choose one, or anything between the two.


# %% tags=["exercise"]
def initial_values(kind, shape, rng):
    """Return an array of this shape, for a "gain", a "bias", a "weight" or an "embedding"."""
    # BEGIN SOLUTION
    if kind == "weight":  # Glorot's compromise between 1 / n_in and 1 / n_out
        return rng.normal(0, np.sqrt(2 / sum(shape)), shape)
    if kind == "embedding":
        return rng.normal(0, 1 / np.sqrt(shape[1]), shape)
    return np.ones(shape) if kind == "gain" else np.zeros(shape)
    # END SOLUTION


# %% tags=["check"]
course.check("initial_values", initial_values)

# %%
initialise = course.yours_or_ours("initial_values")
sizes["initial_values"] = sizes_through(lambda shape, rng: initialise("weight", shape, rng))
plots.lines(sizes, "layers", "size of the signal", log_y=True)

# %% tags=["claim"]
assert 0.5 < sizes["initial_values"][1][-1] < 2

# %% [markdown] tags=["slide"]
# ## 3. The whole model
#
# In lesson 8 you were handed a model, and sent a sentence through it. Now build one. First close
# this page, and draw the Transformer from memory. Mark on your drawing:
#
# - the three places in which the one table of embeddings is used;
# - the three kinds of attention, and the mask of each;
# - every place in which there is dropout.

# %% [markdown]
# ### Exercise 3 (core): the Transformer
#
# It is the paper's model, with post-norm, so nothing follows the last layer of a stack. `config`
# has `vocab_size`, `width`, `encoder_layers`, `decoder_layers` and the rate `dropout`. The check
# puts its own weights into your model, so it needs three attributes with fixed names: `embedding`,
# and the lists `encoder` and `decoder`. Here are your parts, under the library's names.
#
# | Part | Gives |
# |---|---|
# | `nn.Embedding(V, D)` | a module that takes ids. Its table is `.weight` |
# | `models.EncoderLayer(config)` | a module that takes `x, mask` |
# | `models.DecoderLayer(config)` | a module that takes `x, memory, mask, memory_mask` |
# | `F.positional_encoding(x)` | √D x, plus the sinusoids |
# | `F.dropout(x, rate, training)` | x after dropout, or x itself if not `training` |
# | `F.linear(x, weight)` | x times the transposed weight |
# | `models.padding_mask(ids)`, `models.causal_mask(T)` | the masks, (B, 1, 1, S) and (T, T) |
#
# The work is cut into several methods because a search encodes once, decodes many times, and needs
# logits only for the last position. The check takes them in order, so try it after each one.


# %% tags=["exercise"]
class MyTransformer(nn.Module):
    def __init__(self, config):
        # BEGIN SOLUTION
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.encoder = [models.EncoderLayer(config) for _ in range(config.encoder_layers)]
        self.decoder = [models.DecoderLayer(config) for _ in range(config.decoder_layers)]
        self.dropout = config.dropout
        # END SOLUTION

    def embed(self, ids):
        """ids is (B, T). Return what the first layer of a stack reads, (B, T, D), after dropout."""
        # BEGIN SOLUTION
        return F.dropout(F.positional_encoding(self.embedding(ids)), self.dropout, self.training)
        # END SOLUTION

    def encode(self, source):
        """source is (B, S). Return the memory (B, S, D), and its padding mask."""
        # BEGIN SOLUTION
        x, padding = self.embed(source), models.padding_mask(source)
        for layer in self.encoder:
            x = layer(x, padding)
        return x, padding
        # END SOLUTION

    def decode(self, read, memory, padding):
        """read is (B, T): the ids that the decoder reads. Return its states, (B, T, D)."""
        # BEGIN SOLUTION
        x, causal = self.embed(read), models.causal_mask(read.shape[1])
        for layer in self.decoder:
            x = layer(x, memory, causal, padding)
        return x
        # END SOLUTION

    def logits(self, states):
        """states is (..., D). Return a score for each token, (..., V)."""
        # BEGIN SOLUTION
        return F.linear(states, self.embedding.weight)
        # END SOLUTION

    def forward(self, source, read):
        """Return the logits, (B, T, V)."""
        # BEGIN SOLUTION
        return self.logits(self.decode(read, *self.encode(source)))
        # END SOLUTION


# %% tags=["check"]
course.check("transformer", MyTransformer)

# %% [markdown] tags=["slide"]
# ## 4. The training loop
#
# A loop is short, and nearly any mistake in it still runs. Before you write one, put these in
# order, and say what would go wrong without each:
#
# > step the optimiser · clip the gradients · turn dropout on · compute the loss ·
# > set the learning rate · run the backward pass · forget the old gradients

# %% [markdown] tags=["answer"]
# Dropout goes on once, before the loop. In each step the loss comes before the backward pass, that
# before the clipping, and that before the optimiser's step. Forget the old gradients before the
# backward pass, or they pile up. Set the rate at any time before the step.

# %% [markdown]
# ### Exercise 4 (core): the loop
#
# Take one step for each batch. A batch is `(source, read, wanted)`, shifted already as in lesson 6.
# The loss is the mean over the wanted tokens that are not padding, with a label smoothing of 0.1.
# The gradients are clipped to a length of 1. The model may come to you with its dropout off.
#
# | Part | Does |
# |---|---|
# | `F.cross_entropy(logits, wanted, ignore_index=..., label_smoothing=...)` | the mean loss |
# | `optim.clip_grad_norm_(parameters, max_norm)` | clips their gradients, all together |
# | `optimizer.lr`, `.zero_grad()`, `.step()` | its learning rate, and its two methods |
# | `loss.item()` | a plain number, which does not keep the graph alive |

# %%
PAD = 0


# %% tags=["exercise"]
def training_loop(model, optimizer, batches, rate, report):
    """Steps count from 1. rate(step) is the learning rate. Call report(step, loss) after each."""
    # BEGIN SOLUTION
    model.train()
    for step, (source, read, wanted) in enumerate(batches, start=1):
        loss = F.cross_entropy(model(source, read), wanted, ignore_index=PAD, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optim.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.lr = rate(step)
        optimizer.step()
        report(step, loss.item())
    # END SOLUTION


# %% tags=["check"]
course.check("training_loop", training_loop)

# %% [markdown] tags=["slide"]
# ## 5. Your project
#
# That was the last part. `course.export` copies your code out of the work folder, as you wrote it,
# into a few plain files. We add what joins them: a tensor class like lesson 2's `Value`, the loops
# around BPE and beam search, and the reading and writing of files.
#
# A comment over each function says whether it is yours or ours. None of the files imports
# `minitransformer`.

# %% [markdown]
# An export never overwrites a file, so each run of the next cell takes a new folder. In a terminal,
# the same is `minitransformer export my_work --out my_transformer`.

# %% tags=["long"]
project = next(path for n in count(1) if not (path := Path(f"my_transformer_{n}")).exists())
course.export(project)

# %% [markdown]
# Open `engine.py` in that folder, and find your functions from lesson 2. From here on we run the
# project as anyone else would, as programs of its own. First comes its gradient test. It nudges
# every entry of every parameter of a tiny Transformer, with your `finite_differences` from lesson
# 1, and compares the slopes with what your engine and your backward passes find.


# %% tags=["long"]
def python(command, typed=""):
    """Run `python command` in the project's folder, and show what it prints."""
    words = [sys.executable, "-X", "utf8", *command.split()]
    done = subprocess.run(words, cwd=project, input=typed, capture_output=True, encoding="utf-8")
    print(done.stdout + done.stderr, end="")
    done.check_returncode()
    return done.stdout


tested = python("test_gradients.py")

# %% [markdown] tags=["slide"]
# The project's `train.py` takes a file with a sentence, a tab and its translation on each line. We
# give it lesson 10's phrasebook, and ask for a small model, so that you wait under a minute. It
# prints at the end. As in lesson 10, label smoothing keeps the loss near 1, even when every
# translation is right. Then `translate.py` tries the trained model on three sentences.

# %% tags=["long"]
corpus = data.load_corpus("phrasebook", seed=SEED)
lines = [f"{english}\t{german}\n" for english, german in corpus.train]
(project / "pairs.tsv").write_text("".join(lines), encoding="utf-8")
trained = python(f"train.py pairs.tsv --width 64 --batch-tokens 700 --seed {SEED}")

# %% tags=["long", "slide"]
english, german = zip(*corpus.valid[:100], strict=True)
print(*english[:3], sep="\n")
print()
translated = python("translate.py", typed="\n".join(english[:3]))
print("\nThe phrasebook has:", *german[:3], sep="\n")

# %% tags=["claim", "long"]
answers = python("translate.py", typed="\n".join(english)).splitlines()
assert np.mean(np.array(answers) == german) > 0.8 and "agree" in tested
assert not any("import minitransformer" in path.read_text("utf-8") for path in project.glob("*.py"))

# %% [markdown]
# That ran on NumPy and nothing else. For real text, write a corpus to a file, and train with the
# defaults. Multi30k takes ten to fifteen minutes on two cores.
#
# ```sh
# minitransformer data multi30k --dump > pairs.tsv
# python train.py pairs.tsv
# ```
#
# The project is yours to change, to publish and to show. Its `README.md` says where to start.

# %% [markdown] tags=["slide"]
# ## 6. The same model in PyTorch
#
# Most Transformers that you will meet are written in PyTorch. It has no idea that you lack. It has
# other spellings, and a few of them are traps.
#
# | Yours | PyTorch's |
# |---|---|
# | layers in a list | an `nn.ModuleList`. A plain list hides them, as in section 1 |
# | a mask is True where a query **may** look | in its layers, True where it may **not** |
# | the batch is axis 0 | in its layers, axis 1, unless `batch_first=True` |
# | three matrices: `query`, `key`, `value` | one, `in_proj_weight`, with the three stacked |
# | `F.cross_entropy` takes (B, T, V) | it takes (B, V, T) |

# %% [markdown]
# `docs/pytorch.md` has all the differences on one page. The rest of the lesson needs PyTorch
# (`pip install torch`). Without it, the cells do nothing, and you can still read them.

# %% tags=["long"]
HAVE_TORCH = find_spec("torch") is not None
if HAVE_TORCH:
    import torch

    class TorchTransformer(torch.nn.Module):
        def __init__(self, config):
            super().__init__()
            shape = config.width, config.heads, config.feed_forward, config.dropout
            encoder, decoder = torch.nn.TransformerEncoderLayer, torch.nn.TransformerDecoderLayer
            self.embedding = torch.nn.Embedding(config.vocab_size, config.width)
            self.encoder = torch.nn.ModuleList(
                encoder(*shape, batch_first=True) for _ in range(config.encoder_layers)
            )
            self.decoder = torch.nn.ModuleList(
                decoder(*shape, batch_first=True) for _ in range(config.decoder_layers)
            )
            self.dropout = torch.nn.Dropout(config.dropout)

        def embed(self, ids):  # PyTorch has no sinusoids of its own
            T, D = ids.shape[1], self.embedding.embedding_dim
            angles = torch.arange(T)[:, None] * 10000 ** (-torch.arange(0, D, 2).double() / D)
            sinusoids = torch.stack([angles.sin(), angles.cos()], dim=-1).reshape(T, D)
            return self.dropout(D**0.5 * self.embedding(ids) + sinusoids.to(self.embedding.weight))

        def forward(self, source, read):
            padding = source == PAD  # (B, S)
            future = torch.ones(read.shape[1], read.shape[1], dtype=torch.bool).triu(1)
            memory, x = self.embed(source), self.embed(read)
            for layer in self.encoder:
                memory = layer(memory, src_key_padding_mask=padding)
            for layer in self.decoder:
                x = layer(x, memory, tgt_mask=future, memory_key_padding_mask=padding)
            return x @ self.embedding.weight.T
else:
    print("PyTorch is not installed, so the rest of this section is skipped.")

# %% [markdown]
# Loading one library's weights into another is mostly renaming. The exception is attention, where
# we stack three matrices into one. PyTorch's keys have a bias and yours have none, so that is zero.


# %% tags=["long"]
def in_torch_spelling(arrays):
    """Turn {your name: array} into {PyTorch's name: array}."""
    spelled = {}
    for name, array in arrays.items():
        attention, is_query, kind = name.partition(".query.")
        if is_query:
            key = arrays.get(f"{attention}.key.{kind}", 0 * array)
            array = np.concatenate([array, key, arrays[f"{attention}.value.{kind}"]])
            name = f"{attention}.in_proj_{kind}"
        elif ".key." in name or ".value." in name:
            continue
        renamed = {
            "self_attention": "self_attn",
            "cross_attention": "multihead_attn",
            "output": "out_proj",
            "around_self.norm": "norm1",
            "around_cross.norm": "norm2",
            "around_feed_forward.norm": "norm2" if name.startswith("encoder") else "norm3",
            "feed_forward.expand": "linear1",
            "feed_forward.contract": "linear2",
            "gain": "weight",
        }
        for yours, theirs in renamed.items():
            name = name.replace(yours, theirs)
        spelled[name] = array
    return spelled


# %% [markdown] tags=["predict", "slide"]
# We load your trained weights into your model, and into the same model written in PyTorch. We run
# both in float64, on one batch. Your gradients come from the backward passes that you derived on
# paper. PyTorch's come from code that you have never seen.
#
# **Predict, then run.** To how many decimal places do they agree: 2, 6, or more than 10?

# %% tags=["long", "slide"]
if HAVE_TORCH:
    for path in project.glob("*.py"):  # forget any project that was imported before
        sys.modules.pop(path.stem, None)
    sys.path.insert(0, str(project.resolve()))
    import data as my_data
    import ops as my_ops
    import translate as my_translate

    mine, vocabulary, config = my_translate.load()
    for parameter in mine.parameters():
        parameter.data = parameter.data.astype(float)
    examples = [[vocabulary.encode(text) for text in pair] for pair in corpus.valid[:8]]
    ((source, read, wanted),) = my_data.epoch(examples, 1000, np.random.default_rng(SEED))
    logits = mine.eval()(source, read)
    my_ops.cross_entropy(logits, wanted, ignore_index=PAD, label_smoothing=0.1).backward()

    weights = in_torch_spelling({name: each.data for name, each in mine.named_parameters()})
    theirs = TorchTransformer(config).double().eval()
    theirs.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    their_logits = theirs(torch.tensor(source), torch.tensor(read))
    torch.nn.functional.cross_entropy(
        their_logits.mT, torch.tensor(wanted).long(), ignore_index=PAD, label_smoothing=0.1
    ).backward()

    gradients = in_torch_spelling({name: each.grad for name, each in mine.named_parameters()})
    gaps = [abs(gradients[name] - x.grad.numpy()).max() for name, x in theirs.named_parameters()]
    logits_gap = abs(logits.data - their_logits.detach().numpy()).max()
    print(f"The largest difference in the logits:    {logits_gap:.0e}")
    print(f"The largest difference in the gradients: {max(gaps):.0e}, over {len(gaps)} arrays")

# %% tags=["claim", "long"]
if HAVE_TORCH:
    assert logits_gap < 1e-10 and max(gaps) < 1e-10
    assert max(abs(gradient).max() for gradient in gradients.values()) > 1e-4

# %% [markdown] tags=["answer"]
# More than 10: all that is left is the rounding of float64. The two programs share no code, and
# they compute the same function and the same gradient. When you next write `loss.backward()` in
# PyTorch, you will know each thing that it does.

# %% [markdown] tags=["slide"]
# ## What to remember
#
# - A module finds its parameters by looking through its attributes. One that it misses is never
#   trained, and nothing says so.
# - Start the weights at a size that neither grows nor shrinks the signal.
# - A step is: loss, forget the old gradients, backward, clip, set the rate, update.
# - A Transformer, its engine, its tokenizer and its search fit in a thousand lines of NumPy.
# - PyTorch computes the same numbers. Watch its masks and its axes.
#
# **In the paper:** you have now written the model (section 3) and the training (section 5) of
# [Attention Is All You Need](https://arxiv.org/abs/1706.03762). It does not say how its weights
# started. The usual compromise is from
# [Glorot and Bengio (2010)](https://proceedings.mlr.press/v9/glorot10a.html).
#
# **In the library:** compare your four answers with `minitransformer/nn/module.py`,
# `minitransformer/nn/layers.py`, `minitransformer/models/transformer.py` and
# `minitransformer/training/step.py`.
#
# **Next:** this ends the core track. When you change your project and it stops learning, there will
# be no check to ask. Lesson 16 is about that. Lessons 12 to 14 ask how to make a Transformer fast,
# why it has this design, and what is inside a trained one. Lessons 17 to 19 lead on to GPT,
# published models and fine-tuning.
