"""Small random models of each family, in float64: the logits, and the gradient of every weight."""

import shutil

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.pretrained.loading import outline
from minitransformer.pretrained.weights import stored_name
from tests.pretrained.helpers import CHECKPOINTS

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

T5 = dict(d_model=12, d_kv=5, d_ff=14, num_layers=2, num_heads=3, decoder_start_token_id=0)
GPT2 = dict(n_embd=12, n_layer=2, n_head=3, n_positions=30, bos_token_id=0, eos_token_id=0)
LLAMA = dict(hidden_size=24, intermediate_size=14, num_hidden_layers=2, num_attention_heads=6)
MEMBERS = [
    ("t5", T5),
    ("t5", T5 | dict(feed_forward_proj="gated-gelu", tie_word_embeddings=False)),
    ("t5", T5 | dict(feed_forward_proj="gated-silu", num_decoder_layers=3)),
    ("t5", T5 | dict(relative_attention_num_buckets=10, relative_attention_max_distance=9)),
    ("t5", T5 | dict(dense_act_fn="gelu", is_gated_act=True)),
    ("gpt2", GPT2),
    ("gpt2", GPT2 | dict(activation_function="gelu", n_inner=7, layer_norm_epsilon=0.1)),
    ("gpt2", GPT2 | dict(activation_function="relu", tie_word_embeddings=False)),
    ("llama", LLAMA),
    ("llama", LLAMA | dict(num_key_value_heads=2, rope_theta=50.0, tie_word_embeddings=True)),
    ("llama", LLAMA | dict(num_key_value_heads=1, head_dim=6, rms_norm_eps=0.1, hidden_act="gelu")),
]


def saved(family, settings, folder, dtype=torch.float32, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=40, **settings)
    kind = "AutoModelForSeq2SeqLM" if family == "t5" else "AutoModelForCausalLM"
    model = getattr(transformers, kind).from_config(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_gain = weight.ndim == 1 and "bias" not in name
            weight.copy_(0.2 * torch.randn_like(weight) + is_gain)
    model.to(dtype).save_pretrained(folder, **options)
    shutil.copy(CHECKPOINTS / family / "tokenizer.json", folder)
    return type(model).from_pretrained(folder, dtype=torch.float64).eval()


def both_logits(ours, theirs, family):
    source, target = np.random.default_rng(0).integers(1, 40, (2, 3, 14))
    if family != "t5":
        return ours(target), theirs(torch.tensor(target)).logits
    source[1, 9:], target[:, 0] = 0, 0
    given = (torch.tensor(x) for x in (source, source != 0, target))
    return ours(source, target), theirs(*given, use_cache=False).logits


@pytest.mark.parametrize(("family", "settings"), MEMBERS)
def test_logits_and_every_gradient(family, settings, tmp_path):
    theirs = saved(family, settings, tmp_path)
    ours = mt.load(f"hf:{tmp_path}", "cpu").model.double()
    logits, wanted = both_logits(ours, theirs, family)
    np.testing.assert_allclose(logits.data, wanted.detach(), rtol=0, atol=1e-6)

    dy = np.random.default_rng(1).standard_normal(logits.shape) / 100
    logits.backward(dy)
    wanted.backward(torch.tensor(dy))
    prefix = {"t5": "", "gpt2": "transformer.", "llama": "model."}[family]
    gradients = {n.removeprefix(prefix): x.grad.numpy() for n, x in theirs.named_parameters()}
    assert {stored_name(ours, name) for name, _ in ours.named_parameters()} == set(gradients)
    for name, parameter in ours.named_parameters():
        gradient = ours.arranged(name, gradients[stored_name(ours, name)])
        assert np.abs(gradient).max() > 1e-4 or name.endswith("key.bias"), name
        np.testing.assert_allclose(parameter.grad, gradient, rtol=0, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_types_in_shards(dtype, tmp_path):
    theirs = saved(*MEMBERS[-2], tmp_path, getattr(torch, dtype), max_shard_size="4KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    logits, wanted = both_logits(mt.load(f"hf:{tmp_path}", "cpu").model, theirs, "llama")
    assert logits.dtype == np.float32
    np.testing.assert_allclose(logits.data, wanted.detach(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
def test_t5_has_the_same_bucket_for_every_distance(stack):
    bias = getattr(outline({"model_type": "t5", "vocab_size": 9, **T5}), f"{stack}_bias")
    bias.table.weight.data = np.arange(32.0)[:, None]
    ahead = torch.arange(300) - torch.arange(300)[:, None]
    bucket = transformers.models.t5.modeling_t5.T5Attention._relative_position_bucket
    assert np.array_equal(bias(300, 300).data[0], bucket(ahead, stack == "encoder"))
