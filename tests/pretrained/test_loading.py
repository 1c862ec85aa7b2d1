import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import minitransformer as mt
from minitransformer.pretrained.hub import UnavailableError
from tests.helpers import run_program
from tests.pretrained.helpers import CHECKPOINTS, COMMIT, FAMILIES, copy_of, edit, http_error, tiny

EXPECTED = json.loads((CHECKPOINTS / "expected.json").read_bytes())  # from transformers
IDS = np.arange(3, 23)[None]


def last_logits(name):
    model = mt.load(name, "cpu").model
    return model(*[IDS] * (2 if model.config.task == "translation" else 1)).data[0, -1, :6]


def change_weights(folder, change):
    weights = {k: x.copy() for k, x in load_file(folder / "model.safetensors").items()}
    change(weights)
    save_file(weights, folder / "changed")
    os.replace(folder / "changed", folder / "model.safetensors")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_folder_and_the_hub_give_the_stored_logits(family, hub):
    _, asked = hub
    assert last_logits(tiny(family)) == pytest.approx(EXPECTED[family]["logits"], abs=1e-4)
    assert not asked
    assert np.array_equal(last_logits(f"hf:tiny/{family}"), last_logits(tiny(family)))
    assert {revision for _, revision in asked[1:]} == {COMMIT}


@pytest.mark.parametrize(
    ("family", "settings", "words"),
    [
        ("gpt2", {"model_type": "bert"}, "bert.*t5, gpt2, llama"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "inverse_layer_idx=True is not impl"),
        ("gpt2", {"activation_function": "mish"}, "activation_function='mish'"),
        ("gpt2", {"n_layer": 10**9}, "n_layer must be"),
        ("gpt2", {"n_embd": "8"}, "n_embd must be"),
        ("gpt2", {"auto_map": {"AutoModel": "mine.Model"}}, "auto_map"),
        ("llama", {"rope_scaling": {"rope_type": "llama3", "factor": 8}}, "rope_type='llama3'"),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2}}, "type='linear'"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
        ("llama", {"attention_bias": True}, "attention_bias=True"),
        ("llama", {"num_key_value_heads": 3}, "4 heads cannot share 3"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"hidden_size": 2**16, "intermediate_size": 2**24}, "GB of memory"),
        ("t5", {"decoder_start_token_id": 2}, "decoder_start_token_id=2"),
        ("t5", {"feed_forward_proj": "gated-relu"}, "gated-relu"),
    ],
)
def test_what_cannot_be_run_is_refused_before_the_weights_are_fetched(family, settings, words, hub):
    places, asked = hub
    edit(places[f"tiny/{family}"] / "config.json", **settings)
    with pytest.raises(mt.InputError, match=f"Cannot load hf:tiny/{family}.*{words}"):
        mt.load(f"hf:tiny/{family}", "cpu")
    assert {file for file, _ in asked} == {"config.json"}


def test_a_run_and_a_checkpoint_are_told_apart(trained):
    for name, words in [
        (f"hf:{trained.path}", "without hf:"),
        (CHECKPOINTS / "t5", "write hf:"),
        (f"hf:{CHECKPOINTS / 't5' / 'model.safetensors'}", "whole folder"),
    ]:
        with pytest.raises(mt.InputError, match=words):
            mt.load(name, "cpu")


def test_a_pickle_is_never_fetched(hub):
    places, asked = hub
    (places["tiny/gpt2"] / "model.safetensors").rename(places["tiny/gpt2"] / "pytorch_model.bin")
    with pytest.raises(mt.InputError, match="no model.safetensors.*pickle"):
        mt.load("hf:tiny/gpt2", "cpu")
    assert not [file for file, _ in asked if file.endswith(".bin")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda w: w.pop("transformer.h.1.ln_2.bias"), "lack h.1.ln_2.bias"),
        (lambda w: w.update({"score.weight": np.ones(2)}), "no place for: score.weight"),
        (lambda w: w.update({"transformer.wpe.weight": np.ones((8, 48))}), r"wpe.*\(8, 48\)"),
        (lambda w: w.update({"transformer.h.0.attn.c_attn.bias": np.ones(7)}), r"c_attn.*\(7,\)"),
        (lambda w: w.update({"transformer.ln_f.bias": np.ones(8, np.int8)}), "of type I8"),
        (lambda w: w["transformer.ln_f.bias"].fill(np.nan), "ln_f.bias is not an array of finite"),
    ],
)
def test_weights_that_do_not_fit_are_named(change, words, tmp_path):
    name = copy_of("gpt2", tmp_path / "copy")
    change_weights(tmp_path / "copy", change)
    with pytest.raises(mt.InputError, match=words):
        mt.load(name, "cpu")


@pytest.mark.parametrize(("family", "table"), [("t5", "shared"), ("gpt2", "transformer.wte")])
@pytest.mark.parametrize("factor", [1, 2])
def test_a_stored_output_table_counts_even_if_it_is_said_to_be_tied(
    family, table, factor, tmp_path
):
    name = copy_of(family, tmp_path / "copy")
    output = factor * load_file(CHECKPOINTS / family / "model.safetensors")[f"{table}.weight"]
    change_weights(tmp_path / "copy", lambda w: w.update({"lm_head.weight": output}))
    assert last_logits(name) == pytest.approx(factor * last_logits(tiny(family)))
    model = mt.load(name, "cpu").model
    assert (model.embedding is model.input_embedding) == (factor == 1)


@pytest.mark.parametrize("file", [path.name for path in sorted((CHECKPOINTS / "llama").iterdir())])
def test_a_file_that_was_cut_short_is_named(file, tmp_path):
    name, path = copy_of("llama", tmp_path / "copy"), tmp_path / "copy" / file
    path.write_bytes(path.read_bytes()[:50])
    words = {"tokenizer.json": "tokenizer of", "chat_template.jinja": "chat template"}
    with pytest.raises(mt.InputError, match=words.get(file, file)):
        mt.load(name, "cpu").generate("tea", 1, chat=True)


def test_an_index_names_only_files_beside_it(tmp_path):
    name = copy_of("llama", tmp_path / "copy")
    edit(tmp_path / "copy/model.safetensors.index.json", weight_map={"a": "../other.safetensors"})
    with pytest.raises(mt.InputError, match="beside it"):
        mt.load(name, "cpu")


def test_files_as_windows_saves_them(tmp_path):
    name = copy_of("llama", tmp_path / "张 三")
    for path in (tmp_path / "张 三").glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert np.array_equal(last_logits(name), last_logits(tiny("llama")))


def test_without_a_network(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = run_program("generate", "hf:tiny/gpt2", env=offline)
    assert done.returncode == 2 and b"cannot be reached" in done.stderr, done.stderr

    cached = tmp_path / "models--tiny--gpt2"
    copy_of("gpt2", cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(COMMIT)
    done = run_program("generate", "hf:tiny/gpt2", "tea", "--max-tokens=1", env=offline)
    assert done.returncode == 0 and done.stdout.startswith(b"tea"), done.stderr


def test_a_small_file_that_fails_to_come_is_not_taken_for_missing(hub, monkeypatch):
    download = sys.modules["huggingface_hub"].hf_hub_download

    def failing(name, file, **options):
        if file == "generation_config.json":
            raise http_error(500)
        return download(name, file, **options)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", failing)
    with pytest.raises(UnavailableError, match="Cannot download generation_config.json"):
        mt.load("hf:tiny/gpt2")


def test_a_name_that_is_not_there(monkeypatch):
    def download(*_, **__):
        raise http_error(401)

    for function in ("hf_hub_download", "get_hf_file_metadata"):
        monkeypatch.setattr(f"huggingface_hub.{function}", download)
    with pytest.raises(UnavailableError, match="The Hub has no tiny/none"):
        mt.load("hf:tiny/none")
    for name in ("hf:", "hf:./missing", "hf:a/b/c"):
        with pytest.raises(mt.InputError, match="no folder"):
            mt.load(name)


@pytest.mark.parametrize("module", ["tokenizers", "psutil"])
def test_without_the_extra(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UnavailableError, match=rf"need {module}.*\[pretrained\]"):
        mt.load(tiny("gpt2"))
