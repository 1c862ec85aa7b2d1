from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.training import PRESETS


def test_text_is_read_as_each_keys_own_type():
    texts = {"heads": "2", "lr": "1e-3", "norm": "pre", "block_heads": ",".join("1" * 18)}
    config = mt.Config().with_settings(texts)
    assert (config.heads, config.lr, config.norm, config.block_heads) == (2, 1e-3, "pre", (1,) * 18)


def test_numpy_numbers_become_plain_ones_that_json_can_store():
    assert type(mt.Config(heads=np.int64(2)).heads) is int


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": 2}, "Did you mean 'heads'"),
        ({"heads": "3"}, "heads=3 does not divide width=512"),
        ({"heads": "two"}, "heads must be a whole number from 1 up, not 'two'"),
        ({"heads": 2.5}, "heads must be"),
        ({"heads": True}, "heads must be"),
        ({"width": None}, "width must be"),
        ({"dropout": "1"}, "dropout must be"),
        ({"lr": "nan"}, "lr must be"),
        ({"lr": "inf"}, "lr must be"),
        ({"norm": "middle"}, "post or pre"),
        ({"block_heads": "1,2"}, "needs 18 numbers"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(mt.InputError, match=message):
        mt.Config().with_settings(settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("architecture=lstm", "architecture must be transformer or recurrent or convolutional"),
        ("architecture=recurrent heads=4", "heads=4 would have no effect with architecture=rec"),
        ("architecture=recurrent attention=signed", "attention=signed would have no effect"),
        ("architecture=recurrent positions=learned", "positions=learned would have no effect"),
        ("architecture=recurrent norm=pre", "norm=pre would have no effect"),
        ("architecture=recurrent head_width=3", "head_width=3 would have no effect"),
        ("architecture=recurrent block_heads=2", "block_heads=.* would have no effect"),
        ("architecture=recurrent width=9", "width must be even, not 9"),
        ("architecture=convolutional feed_forward=8", "feed_forward=8 would have no effect"),
        ("architecture=convolutional positions=rotary", "rotary .*convolutional has none"),
        ("architecture=convolutional block_heads=1,2", "6 numbers, 1 for each decoder layer"),
        ("attention_weights=sigmoid", "sigmoid .* not of attention=scaled_dot"),
        ("positions=rotary attention=additive", "rotary .* attention=additive"),
        ("positions=rotary head_width=3", "rotary .* even, not 3"),
        ("attention=signed width=24", "signed .* even, not 3"),
        ("attention=signed positions=rotary head_width=6", "multiple of 4, not 6"),
        # These are the defaults, but whoever names them expects them to count.
        ("architecture=recurrent attention=scaled_dot", "attention=scaled_dot would have no"),
        ("architecture=recurrent positions=sinusoidal", "positions=sinusoidal would have no"),
        ("architecture=recurrent norm=post", "norm=post would have no effect"),
    ],
)
def test_a_combination_that_makes_no_sense_is_named(settings, message):
    with pytest.raises(mt.InputError, match=message):
        mt.Config().with_settings(dict(pair.split("=") for pair in settings.split()))


def test_an_unused_key_is_refused_in_the_constructor_too():
    with pytest.raises(mt.InputError, match="heads=2 would have no effect"):
        mt.Config(architecture="recurrent", heads=2)


@pytest.mark.parametrize("architecture", ["recurrent", "convolutional"])
@pytest.mark.parametrize("preset", PRESETS)
def test_any_preset_takes_any_architecture_and_can_be_stored(preset, architecture):
    settings = {"architecture": architecture}
    if (PRESETS[preset].config.positions, architecture) == ("rotary", "convolutional"):
        with pytest.raises(mt.InputError, match="Choose positions=sinusoidal"):
            PRESETS[preset].config.with_settings(settings)
        settings["positions"] = "sinusoidal"
    config = PRESETS[preset].config.with_settings(settings)
    stored = replace(config, head_width=config.attention_shape(0)[2])  # as training does
    assert mt.Config(**asdict(stored)) == stored and stored.architecture == architecture


def test_a_recurrent_config_tells_the_truth_and_does_not_pass_it_on():
    config = mt.Config(architecture="recurrent", width=6)
    assert (config.attention, config.heads, config.positions) == ("additive", 1, "none")
    assert config.with_settings({"attention": "additive", "heads": "1"}) == config
    assert config.with_settings({"architecture": "transformer", "width": 512}) == mt.Config()


def test_every_key_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [key.name for key in fields(mt.Config) if f"`{key.name}`" not in page] == []
