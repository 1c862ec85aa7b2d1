"""Named settings. Whatever a preset leaves out is the paper's: see `Config`."""

import math
from dataclasses import replace
from typing import NamedTuple

from minitransformer.config import Config

FEWEST_STEPS = 100


class Preset(NamedTuple):
    config: Config
    steps: int  # unless told otherwise, training lasts this many steps,
    epochs: int = 0  # or this many epochs if that is longer,
    most_epochs: float = math.inf  # but no longer than this, or than FEWEST_STEPS

    def steps_for(self, steps_per_epoch: float) -> int:
        most = max(self.most_epochs * steps_per_epoch, FEWEST_STEPS)
        return math.ceil(min(max(self.steps, self.epochs * steps_per_epoch), most))


PRESETS = {
    # For the synthetic tasks: about a minute on a laptop.
    "toy": Preset(
        Config(
            vocab_size=1000,
            width=64,
            heads=4,
            feed_forward=128,
            encoder_layers=2,
            decoder_layers=2,
            dropout=0.0,
            lr=5e-3,
            schedule="linear",
            warmup=0.1,
            clip=1.0,
            batch_tokens=512,
            accumulate=2,
        ),
        steps=1000,
    ),
    # For real text: about five minutes on a laptop for Multi30k.
    "quick": Preset(
        Config(
            vocab_size=6000,
            width=128,
            heads=4,
            feed_forward=256,
            encoder_layers=2,
            decoder_layers=2,
            norm="pre",
            lr=5e-3,
            schedule="linear",
            warmup=0.2,
            weight_decay=0.15,
            clip=1.0,
            average=0.1,
            batch_tokens=768,
            accumulate=2,
        ),
        steps=300,
        epochs=7,
    ),
    # Transformer-Tiny of Wu et al. (2021), with their recipe for Multi30k.
    "tiny": Preset(
        Config(
            vocab_size=9700,
            width=128,
            heads=4,
            feed_forward=256,
            encoder_layers=4,
            decoder_layers=4,
            dropout=0.3,
            lr=5e-3,
            warmup=2000,
            average=0.07,  # ten epochs
            batch_tokens=4096,
            accumulate=2,
        ),
        steps=8000,
    ),
    "base": Preset(Config(), steps=100_000),
}

# The model of `quick` with rotary positions, trained by Muon. docs/experiments.md weighs each step.
MODERN = replace(
    PRESETS["quick"].config,
    vocab_size=8000,
    dropout=0.05,
    positions="rotary",
    optimizer="muon",
    lr=0.02,
    warmup=0.1,
    weight_decay=0.1,
    batch_tokens=576,
    accumulate=4,
)
PRESETS["modern"] = Preset(MODERN, steps=300, epochs=5)

# The layers of `tiny`, for an hour. So many epochs over so little text need more regularisation.
MODERN_LONG = replace(
    MODERN,
    encoder_layers=4,
    decoder_layers=4,
    dropout=0.15,
    consistency=5.0,
    lr=0.016,
    warmup=0.05,
    batch_tokens=1024,
)
PRESETS["modern-long"] = Preset(MODERN_LONG, steps=300, epochs=24)

# A language model on nanoGPT's CPU budget: 1,536,000 tokens, and under 0.85M parameters for 65
# characters. docs/results.md says how it was chosen. It would learn a short text by heart.
GPT = Config(
    architecture="decoder_only",
    vocab_size=1000,
    width=128,
    heads=4,
    feed_forward=284,  # all that the budget leaves
    decoder_layers=6,
    norm="pre",
    dropout=0.0,
    positions="rotary",
    label_smoothing=0.0,
    optimizer="muon",
    muon_momentum=0.85,
    lr=0.014,
    schedule="linear",
    warmup=0.05,
    weight_decay=0.14,
    clip=1.0,
    batch_tokens=1024,
    accumulate=1,
    max_length=64,
)
PRESETS["gpt"] = Preset(GPT, steps=1500, most_epochs=4)

# For --from, which takes the model's own sizes. Adapters start at 0, and need a higher rate.
FINETUNE = Config(
    dropout=0.0,
    label_smoothing=0.0,
    lr=1e-4,
    schedule="linear",
    warmup=0.05,
    clip=1.0,
    batch_tokens=512,
    accumulate=1,
    max_length=128,
)
PRESETS["finetune"] = Preset(FINETUNE, steps=500, most_epochs=3)
PRESETS["lora"] = Preset(replace(FINETUNE, lr=1e-3), steps=500, most_epochs=3)
