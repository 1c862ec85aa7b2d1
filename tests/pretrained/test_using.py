"""A pretrained model is an ordinary translator or language model."""

import json

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.cli.main import main
from minitransformer.course.publishing.running import fill_with_solutions
from minitransformer.models.continuing import try_the_cache
from minitransformer.models.decoding import can_use_cache
from minitransformer.nn import functional as F
from tests.helpers import VERSE, run_program
from tests.pretrained.helpers import CHECKPOINTS, FAMILIES, copy_of, edit, tiny

EXPECTED = json.loads((CHECKPOINTS / "expected.json").read_bytes())  # from transformers
IDS = np.array([[0, 5, 9, 7, 1]])


def load(family, **options):
    return mt.load(tiny(family), "cpu", **options)


def greedy(trained, **options):
    if isinstance(trained, mt.Translator):
        return trained.translate(["one two"], beam=1, **options)[0]
    return trained.generate("tea and rain", 20, temperature=0, **options)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("cache", [True, False])
def test_greedy_text(family, cache):
    trained = load(family)
    assert can_use_cache(trained.model, None if family == "t5" else try_the_cache)
    assert greedy(trained, cache=cache) == EXPECTED[family]["text"]


def test_a_beam_over_a_padded_batch_is_that_of_each_sentence_without_the_cache():
    t5, sentences = load("t5"), ["one", "", "five ten twelve two one"]
    alone = [t5.translate([text], beam=3, cache=False)[0] for text in sentences]
    assert t5.translate(sentences, beam=3) == alone and [*map(bool, alone)] == [True, False, True]


def test_the_prefix_is_part_of_the_source():
    t5 = load("t5")
    assert "".join(t5.attention("one").source) == "▁translate▁English▁to▁German:▁one</s>"
    whole = load("t5", prefix="").translate(["French: one"])
    assert whole == t5.translate(["one"], prefix="French: ") != t5.translate(["one"])
    assert whole == load("t5", prefix="French:").translate(["one"])
    with pytest.raises(mt.InputError, match="for translators"):
        load("gpt2", prefix="French:")


def test_pairs_of_other_languages_get_a_warning(tmp_path):
    (path := tmp_path / "pairs.tsv").write_text("English\tFrench\none two\tun deux\n")
    with pytest.warns(UserWarning, match="English to French.*--prefix"):
        load("t5").evaluate(path, beam=1)


def test_text_that_the_model_cannot_read_gets_one_warning(recwarn):
    load("t5").translate(["one <unk>", "one Жж two", "ten Я"], beam=1)
    assert [str(x.message)[:32] for x in recwarn] == ["The model has no token for 'Жж'."]


@pytest.mark.slow
def test_on_the_solutions_parts(tmp_path, capsys):
    fill_with_solutions(tmp_path)
    ran = {
        "t5": "MyLinear, MyReLU, MyEmbedding, MyAttention, MyRMSNorm",
        "gpt2": "MyLinear, MyEmbedding, MyAttention, MyMultiHeadAttention, MyLayerNorm",
        "llama": "MyLinear, MyEmbedding, MyAttention, MyRMSNorm, MySwiGLU, MyRepeatHeads",
    }
    (source := tmp_path / "source.txt").write_text("one two\n")
    for family, names in ran.items():
        words = ["generate", tiny(family), "tea and rain", "--temperature=0", "--max-tokens=20"]
        if family == "t5":
            words = ["translate", tiny(family), "--beam=1", f"--input={source}"]
        assert main([*words, f"--work={tmp_path}"]) == 0
        out, err = capsys.readouterr()
        assert out.endswith(EXPECTED[family]["text"] + "\n")
        assert f"Your parts that ran: {names}.\n" in err


def test_t5_has_no_token_for_a_spare_space(tmp_path):
    name, path = copy_of("t5", tmp_path / "copy"), tmp_path / "copy" / "tokenizer.json"
    edit(path, pre_tokenizer=json.loads(path.read_bytes())["pre_tokenizer"]["pretokenizers"][1])
    text = "one </s> two "
    assert mt.load(name, "cpu").vocabulary.encode(text) == load("t5").vocabulary.encode(text)


def test_chat_uses_the_template():
    llama, message = load("llama"), {"role": "user", "content": "tea"}
    for prompt in ("tea", [message]):
        assert llama.generate(prompt, 20, temperature=0, chat=True) == EXPECTED["llama"]["reply"]
    with pytest.raises(mt.InputError, match="A chat is one string, or a list"):
        llama.generate(["tea"], chat=True)
    with pytest.raises(mt.InputError, match="no chat template"):
        load("gpt2").generate("tea", chat=True)


def test_a_template_runs_in_a_sandbox(tmp_path):
    name = copy_of("llama", tmp_path / "copy")
    (tmp_path / "copy" / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(mt.InputError, match="template failed.*unsafe"):
        mt.load(name, "cpu").generate("tea", chat=True)


def test_any_end_token_stops_the_text(tmp_path):
    lm = load("gpt2")
    first = int(lm.model([lm.tokenizer.encode("tea and rain")]).data[0, -1].argmax())
    name = copy_of("gpt2", tmp_path / "copy")
    edit(tmp_path / "copy" / "generation_config.json", eos_token_id=[0, first])
    assert greedy(mt.load(name, "cpu")) == "" != greedy(lm)


def test_a_stream_holds_whole_characters():
    tokenizer = load("gpt2").tokenizer
    pieces = list(tokenizer.stream(tokenizer.encode("é" * 5 + "a"), tokenizer.encode(" 語 😀")))
    assert [piece for piece in pieces if piece] == [" ", "語", " ", "😀"]


def test_gpt2_writes_past_its_last_position():
    lm = load("gpt2")
    lm.tokenizer.ends = []
    assert len(list(lm.stream("tea", 100, seed=0))) > 50
    with pytest.raises(mt.InputError, match="48 positions"):
        lm.model(np.ones((1, 49), int))


def test_a_score_counts_every_token_after_the_start():
    lm = load("llama")
    ids = np.array([[0, *lm.tokenizer.encode("tea and rain")]])
    assert lm.score("tea and rain").loss == pytest.approx(
        lm.model.loss(ids).item() / ids[0, 1:].size
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_attention_maps(family):
    maps = load(family).attention("one two")
    assert set(maps.weights) == ({"encoder", "decoder", "cross"} if family == "t5" else {"decoder"})
    last = maps.weights["decoder"][-1]
    assert len(last) == (4 if family == "llama" else 2) and not np.triu(last, 1).any()
    assert np.allclose(last.sum(axis=-1), 1) and maps.gradients["decoder"][-1].any()


def test_recording_leaves_t5_its_bias():
    model = load("t5").model
    with F.record_attention():
        recorded = model(IDS, IDS)
    np.testing.assert_allclose(recorded.data, model(IDS, IDS).data, atol=1e-5)


class PlainAttention(mt.Op):
    """As a student may write it: for q, k and v of one width, with no broadcasting."""

    def forward(self, q, k, v, *, mask=None):
        assert q.shape[:-2] == k.shape[:-2] and k.shape == v.shape
        self.op = ops.Attention()
        return self.op.forward(q, k, v, mask=mask)

    def backward(self, dy):
        return self.op.backward(dy)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_attention_runs_on_a_users_op(family):
    trained, ran = load(family), []

    class Watcher(mt.autograd.Watcher):
        def after_forward(self, op, *_):
            ran.append(type(op))

    with mt.override(ops.Attention, PlainAttention), mt.autograd.watch(Watcher()):
        assert greedy(trained) == EXPECTED[family]["text"]
    assert PlainAttention in ran and not {ops.Attention, ops.BiasedAttention} & set(ran)


@pytest.mark.parametrize("wrong", [False, True])
def test_gradcheck_of_a_large_model_moves_each_kind_of_weight_as_one(wrong, monkeypatch):
    class MyRMSNorm(ops.RMSNorm):
        def backward(self, dy):
            dx, dgain = super().backward(dy)
            return dx, dgain * (1.001 if wrong else 1)

    monkeypatch.setattr("minitransformer.checking.check.LARGE", 100)
    with mt.override(ops.RMSNorm, MyRMSNorm):
        if wrong:
            with pytest.raises(mt.GradientError, match="MyRMSNorm.backward"):
                mt.gradcheck(load("llama").model.loss, IDS, check=mt.CheckOptions(search=False))
        else:
            report = mt.gradcheck(load("llama").model.loss, IDS)
            assert report.outcome == "pass" and "moved as one" in str(report)


def test_the_commands(tmp_path, pairs_file, capsys):
    def said(*words):
        assert main([*map(str, words)]) == 0
        return capsys.readouterr().out

    (text := tmp_path / "text.txt").write_text(VERSE[:99], "utf-8")
    cpu, t5 = ("--device", "cpu"), load("t5", prefix="French:")
    found = said("evaluate", tiny("t5"), pairs_file, "--beam=1", "--prefix=French:", "--json", *cpu)
    assert json.loads(found)["chrf"] == t5.evaluate(pairs_file, beam=1).chrf
    assert said("evaluate", tiny("gpt2"), text, *cpu) == f"{load('gpt2').evaluate(text)}\n"
    greedily = ("--temperature=0", "--max-tokens=20", *cpu)
    reply = said("generate", tiny("llama"), "tea", "--chat", *greedily)
    assert reply == EXPECTED["llama"]["reply"] + "\n"
    said("attention", tiny("llama"), "tea and rain", "--out", tmp_path / "maps.html", *cpu)
    assert "rain" in (tmp_path / "maps.html").read_text("utf-8")
    assert "1 passed" in said("gradcheck", tiny("gpt2"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["translate", "hf:tiny/gpt2"], "is a language model, not a translator"),
        (["generate", "hf:tiny/t5"], "is a translator, not a language model"),
        (["evaluate", "hf:tiny/gpt2", "--prefix", "a"], "--prefix is for translators"),
    ],
)
def test_the_wrong_command_fetches_no_weights(words, message, hub, capsys):
    assert main(words) == 2 and message in capsys.readouterr().err
    assert not [file for file, _ in hub[1] if "safetensors" in file]


def test_a_conversation_remembers():
    options = ("--chat", "--temperature=0", "--max-tokens=5", "--device=cpu")
    done = run_program("generate", tiny("llama"), *options, input=b"tea\n\nice\n")
    llama, messages = load("llama"), []
    for text in ("tea", "ice"):
        messages.append({"role": "user", "content": text})
        reply = llama.generate(messages, 5, temperature=0, chat=True)
        messages.append({"role": "assistant", "content": reply})
    wanted = "".join(f"{message['content']}\n" for message in messages[1::2])
    assert done.stdout.decode().split() == wanted.split(), done.stderr
