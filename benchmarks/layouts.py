"""How the docs show each stored table. `benchmarks.cells` explains the templates."""

from typing import NamedTuple


class Layout(NamedTuple):
    first: str  # the heading above the rows' names
    columns: dict[str, str]  # each further heading, and the template of its cells
    label: str = "`{}`"  # how a row's name is shown, unless LABELS has it


PARAMETERS = {"Parameters": "{parameters:millions .3g}"}
REVERSE = {"Exact match on `reverse`": "{reverse_exact:spread .1%}"}
MULTI30K = {"BLEU on Multi30k": "{multi30k_bleu:.1f}"}
COST = {"Seconds": "{seconds:.1f}", "Peak memory": "{peak_mb:,.0f} MB"}
AGAINST_PYTORCH = {
    "Tokens per step": "{batch_tokens:,}",
    "Rounds": "{rounds}",
    "Ours, tokens/s": "{ours:,.0f}",
    "PyTorch, tokens/s": "{pytorch:,.0f}",
    "Speed ratio": "{ratio:range .2f}",
}

LAYOUTS = {
    "multi30k": Layout(
        "Preset",
        PARAMETERS
        | {
            "Validation BLEU": "{valid_bleu:each .2f}",
            "Test BLEU": "{test_bleu:each .2f}",
            "Mean test BLEU": "**{test_bleu:.2f}**",
            "Test chrF": "{test_chrf:each .2f}",
        },
    ),
    "multi30k-tok": Layout(
        "Model",
        PARAMETERS
        | {
            "Steps": "{steps:,.0f}",
            "Validation BLEU": "{valid_bleu:each .2f}",
            "Test BLEU": "{test_bleu:each .2f}",
            "Mean test BLEU": "**{test_bleu:.4g}**",
        },
    ),
    "chinese": Layout(
        "Direction",
        {
            "Steps": "{steps:,.0f}",
            "Training time": "{seconds:.0f} s",
            "BLEU": "{valid_bleu:.2f}",
            "chrF": "{valid_chrf:.2f}",
        },
        "{}",
    ),
    "project": Layout(
        "Corpus",
        {
            "`train.py`": "{training_seconds:.0f} s",
            "`translate.py`": "{translating_seconds:.0f} s for {sentences:,} sentences",
            "Exact match": "{exact:.1%}",
            "BLEU": "{bleu:.2f}",
        },
    ),
    "shakespeare": Layout(
        "Model",
        {
            "Parameters": "{parameters:,.0f}",
            "Training tokens": "{tokens:,.0f}",
            "Loss": "{valid_loss:each .3f}",
            "Mean loss": "**{valid_loss:.4g}**",
            "Perplexity": "{valid_perplexity:.2f}",
            "Bits per byte": "{valid_bits_per_byte:.3f}",
        },
    ),
    "gpt-recipes": Layout("Recipe", {"Loss on the tuning split": "{valid_loss:.3f}"}),
    "tokenisers": Layout("Text and tokens", {"Bits per byte": "{valid_bits_per_byte:.2f}"}, "{}"),
    "t5-wmt14": Layout(
        "Library",
        {
            "BLEU, one reference": "{bleu:.2f}",
            "BLEU, all references": "{bleu_all_references:.2f}",
            "Sentences/s": "{rate:.1f}",
            "Speed ratio": "{ratio:range .2f}",
        },
    ),
    "gpt2-generate": Layout(
        "Library", {"Tokens/s": "{rate:.1f}", "Speed ratio": "{ratio:range .2f}"}
    ),
    "lora": Layout(
        "Multi30k's pairs",
        {
            "BLEU before": "{before:.2f}",
            "BLEU after": "**{after:.2f}**",
            "Training": "{steps:,} steps in {seconds:.0f} s",
        },
        "{}",
    ),
    "loading": Layout("Model", {"Peak memory / size of the weights": "{peak_ratio:.2f}"}),
    "training-default": Layout(
        "Preset",
        AGAINST_PYTORCH | {"Memory, ours / PyTorch's": "{our_mb:,.0f} / {pytorch_mb:,.0f} MB"},
    ),
    "training-tuned": Layout("Preset", AGAINST_PYTORCH),
    "cores": Layout(
        "Preset",
        {
            "Tokens/s on one core": "{one_core:,.0f}",
            "Speed-up with threads": "{threads:.2f}×",
            "Speed-up with processes": "**{processes:.2f}×**",
            "Speed-up of plain products": "{products:.2f}×",
            "Processes, as a fraction of the limit": "{of_the_limit:.0%}",
        },
    ),
    "search": Layout(
        "Engine",
        {
            "Sentences/s": "{rate:.0f}",
            "BLEU": "{bleu:.2f}",
            "Same translation as ours": "{same:.1%}",
            "Our speed / its speed": "{ratio:range .2f}",
        },
        "{}",
    ),
    "first-step": Layout("Text", {"File size": "{file_mb:.0f} MB"} | COST, "{}"),
    "first-step-language": Layout("Tokens and size of the text", COST, "{}"),
    "bpe": Layout("Text", COST, "{}"),
    "times": Layout("What", {"Time": "{seconds:time}", "CPU time": "{cpu_seconds:time}"}),
    "ranks": Layout(
        "Ranks",
        {
            "One rank alone": "{one_ms:.0f} ms",
            "All the ranks": "{all_ms:.0f} ms",
            "The messages alone": "{messages_ms:.0f} ms, for two of {message_mb:.1f} MB",
        },
        "{}",
    ),
    "gpu-counts": Layout(
        "Preset and path",
        {
            "Array calls": "{calls:,}",
            "Launches of our kernels": "{launches:,}",
            "Waits": "{waits}",
            "Views and empty arrays": "{views:,}",
        },
        "{}",
    ),
    "answers": Layout(
        "Set",
        {
            "Answers": "{answers}",
            "Found the line": "{line}",
            "Found only the cause": "{cause}",
            "Gave no clue": "{no_clue}",
            "Misled": "{misled}",
        },
    ),
    "architectures": Layout(
        "`architecture`", {"Parameters": "{reverse_parameters:,.0f}"} | REVERSE
    ),
    "cost": Layout(
        "Model",
        {f"Time at {n} tokens": f"{{time_{n}:.1f}}" for n in (8, 32, 128, 512)}
        | {"Memory at 512 tokens": "{mb_512:,.0f} MB"},
        "{}",
    ),
    "scaling": Layout(
        "Heads × K",
        {f"`{x}`": f"{{{x}:spread .1%}}" for x in ("scaled_dot", "dot", "additive")},
        "{}",
    ),
    "attention": Layout("`attention`", MULTI30K),
    "positions": Layout(
        "`positions`",
        REVERSE | {f"On {n} letters": f"{{exact_{n}:spread .0%}}" for n in (10, 11, 12)} | MULTI30K,
    ),
    "heads": Layout(
        "Heads",
        REVERSE
        | MULTI30K
        | {"Loss on Multi30k": "{multi30k_loss:.3f}", "BLEU in the paper": "{paper_bleu:.1f}"},
        "{}",
    ),
    "norm": Layout("`norm`", REVERSE),
    "distractors": Layout(
        "`attention`",
        {
            "Exact match": "{exact:spread .0%}",
            "Weight on distractors": "{distractors:spread .0%}",
            "Weight on answers": "{answers:spread .0%}",
            "Weight that is negative": "{negative:spread .0%}",
        },
    ),
    "modernising": Layout("Change", {"Validation BLEU": "{valid_bleu:.2f}"}),
    "head-pruning": Layout(
        "Heads left",
        {
            "Parameters": "{parameters:millions .2f}",
            "BLEU, removing the least important": "{scored:.1f}",
            "BLEU, removing at random": "{random:.1f}",
        },
        "{}",
    ),
    "lottery": Layout(
        "Weights kept",
        {
            "Not retrained": "{pruned:spread .1%}",
            "Rewound and retrained": "{rewound:spread .1%}",
            "Reinitialised and retrained": "{fresh:spread .1%}",
        },
        "{}",
    ),
}

LABELS = {
    "multi30k-tok": {"published": "Wu et al. (2021), as published"},
    "shakespeare": {"published": "nanoGPT's CPU recipe (0.8M parameters), as published"},
    "gpt-recipes": {
        "start": "4 layers, feed-forward width 512, 768 tokens per step, learning rate 0.006, "
        "weight decay 0.1",
        "decay": "weight decay 0.3",
        "deeper": "6 layers, feed-forward width 284, weight decay 0.25",
        "gpt": "1,024 tokens per step, learning rate 0.014, Muon momentum 0.85, "
        "weight decay 0.14: this is `gpt`",
    },
    "times": {
        "demo": "`minitransformer demo`",
        "modern": "`train multi30k --preset modern`",
        "quick-98dd103": "`train multi30k --preset quick`, with the code of commit 98dd103",
        "modern-long": "`train multi30k-tok --preset modern-long`",
        "shakespeare": "`train shakespeare`, roughly",
        "import": "`import minitransformer`, after NumPy is imported",
        "gradcheck": "a gradient check of the `tiny` model",
        "lesson-10": "lesson 10, running entirely on a student's own parts",
        "nbgrader-3-30": "grading 30 submissions of lesson 3 with nbgrader",
    },
    "modernising": {
        "paper": "the paper's design, at `quick`'s size and learning rate",
        "quick": "pre-norm, a linear schedule, weight decay and gradient clipping: this is `quick`",
        "rotary": "[rotary positions](derivations/rotary.md)",
        "muon": "the [Muon](../minitransformer/optim/muon.py) optimiser for the hidden matrices, "
        "at `quick`'s learning rate",
        "retuned": "four times the learning rate, larger batches, a vocabulary of 8,000, and less "
        "dropout, warm-up and weight decay (6 epochs)",
        "modern": "the same in `quick`'s training time (5 epochs): this is `modern`",
    },
}

# For the README. A field is table[row][number].
HEADLINE = {
    "`train multi30k --preset modern`, English to German": (
        "{multi30k[modern][test_bleu]:.1f} BLEU on test 2016, in {times[modern][seconds]:under}"
    ),
    "`train multi30k-tok --preset modern-long`": (
        "{multi30k-tok[modern-long][test_bleu]:.1f} BLEU, in {times[modern-long][seconds]:time} on "
        "an older processor; the published score at this size is "
        "{multi30k-tok[published][test_bleu]:.2f}"
    ),
    "[your own exported project](docs/project.md): about 1,000 lines, on NumPy alone": (
        "{project[multi30k][bleu]:.1f} BLEU, after "
        "{project[multi30k][training_seconds]:minutes .0f} of training"
    ),
    "`train shakespeare`, on the budget of nanoGPT's CPU recipe": (
        "a loss of {shakespeare[gpt][valid_loss]:.2f} for each character, in "
        "{times[shakespeare][seconds]:under}; nanoGPT publishes "
        "{shakespeare[published][valid_loss]:.2f}"
    ),
    "T5-small on our ops, on a sample of the paper's test set": (
        "{t5-wmt14[minitransformer][bleu_all_references]:.1f} BLEU, at "
        "{t5-wmt14[minitransformer][ratio]:.1f} times the speed of `transformers`"
    ),
    "ten minutes of LoRA on T5-small": (
        "from {lora[test 2016][before]:.1f} to {lora[test 2016][after]:.1f} BLEU on Multi30k, "
        "with greedy search"
    ),
    "training `tiny`, against PyTorch": (
        "{training-tuned[tiny][ratio]:.1f} to {training-default[tiny][ratio]:.1f} times as fast, "
        "in {memory_ratio:.0%} of the memory"
    ),
}
