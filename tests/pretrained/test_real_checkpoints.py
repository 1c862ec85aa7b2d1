"""The three real models against transformers. They download 1.1 GB once, or else skip."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.pretrained.hub import UnavailableError

pytestmark = pytest.mark.slow
T5, GPT2 = "google-t5/t5-small", "openai-community/gpt2"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 8
PROMPTS = [
    "The house is wonderful.",
    "Hello",
    "What is the capital of France?",
    "In 2014, prices rose by 3.75%",
    "She said: “It's naïve, isn't it?”",
    "def fibonacci(n):\n    if n",
    "Attention is all you need",
    "The cat sat on the",
    "Two men are playing football.",
    "Why is the sky blue?",
    "Zürich and São Paulo are cities",
    "I like tea 🍵 and",
    "Please close the door!",
    "One,  two,  three,",
    "The committee will meet on Monday",
    "Write a poem about rain.",
    "NASA launched a new satellite",
    "Water boils at 100 °C",
    "Once upon a time",
    "Thank you very much",
]


@pytest.mark.parametrize("name", [T5, GPT2, CHAT])
def test_logits_and_greedy_text(name):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    try:
        ours = mt.load(f"hf:{name}", "cpu", threads=1)
    except UnavailableError as error:
        pytest.skip(str(error))
    torch.set_num_threads(1)
    kind = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    theirs = kind.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    ids = tokenizer(" ".join(PROMPTS), return_tensors="pt").input_ids  # past T5's last bucket
    with mt.no_grad(), torch.no_grad():
        found = ours.model(*[ids.numpy()] * (1 + (name == T5)))
        wanted = theirs(ids, **{"decoder_input_ids": ids} if name == T5 else {}).logits
    np.testing.assert_allclose(found.data, wanted, rtol=0, atol=1e-3)

    def written(ids, tokens):
        ids = theirs.generate(ids, max_new_tokens=tokens, do_sample=False)[
            0, len(ids[0]) * (name != T5) :
        ]
        return tokenizer.decode(ids, skip_special_tokens=True)

    prefix, tokens = ("translate English to German: ", 60) if name == T5 else ("", TOKENS)
    wanted = [
        written(tokenizer(prefix + x, return_tensors="pt").input_ids, tokens) for x in PROMPTS
    ]
    for cache in (True, False):
        if name == T5:
            assert ours.translate(PROMPTS, beam=1, cache=cache) == wanted
        else:
            assert [ours.generate(x, TOKENS, temperature=0, cache=cache) for x in PROMPTS] == wanted
    if name == CHAT:
        messages = [{"role": "user", "content": PROMPTS[2]}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert ours.generate(PROMPTS[2], 30, 0, chat=True) == written(torch.tensor([ids]), 30)
