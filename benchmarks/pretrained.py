"""Real checkpoints, side by side with transformers in float32: python -m benchmarks.pretrained

wmt14     T5-small translates the WMT14 sample with a beam of 4, a fifth in each round
generate  GPT-2 writes 100 tokens by greedy search
memory    the most that loading each model takes
lora      ten minutes of LoRA on Multi30k, with T5's scores before and after
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import minitransformer as mt
from benchmarks.contest import Contestant, compete
from benchmarks.store import Recorder, parse
from minitransformer.data import load_corpus
from minitransformer.tasks.translation.scores import all_references, score

T5, GPT2 = "google-t5/t5-small", "openai-community/gpt2"
LLAMA = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS, BEAM, TOKENS = 5, 4, 100
OURS, THEIRS = "minitransformer", "transformers"
PROMPT = "The history of machine translation begins"
MEASURE_LOADING = """
import sys, minitransformer as mt
from benchmarks.contest import peak_mb
weights = sum(x.data.nbytes for x in mt.load(sys.argv[1], "cpu").model.parameters()) / 2**20
print(peak_mb() / weights)
"""


def theirs(name: str) -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = transformers.AutoModelForSeq2SeqLM if name == T5 else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return kind.from_pretrained(name, dtype=torch.float32).eval(), tokenizer


def translate_with_transformers(model: Any, tokenizer: Any, sources: list[str]) -> list[str]:
    """In batches of 32 of about one length, with T5's own `early_stopping`, and our limit."""
    texts = [f"translate English to German: {source}" for source in sources]
    order, found = sorted(texts, key=lambda text: len(tokenizer(text).input_ids)), []
    for start in range(0, len(order), 32):
        batch = tokenizer(order[start : start + 32], return_tensors="pt", padding=True)
        limit = 2 * batch.input_ids.shape[1] + 8
        ids = model.generate(**batch, num_beams=BEAM, early_stopping=True, max_new_tokens=limit)
        found += tokenizer.batch_decode(ids, skip_special_tokens=True)
    translations = dict(zip(order, found, strict=True))
    return [translations[text] for text in texts]


def translating(name: str, record: Recorder) -> Iterator[float]:
    pairs, found, done = load_corpus("wmt14-sample").test, [], []
    if name == OURS:
        translate = partial(mt.load(f"hf:{T5}", "cpu").translate, beam=BEAM)
    else:
        translate = partial(translate_with_transformers, *theirs(T5))
    yield len(translate(["This sentence warms it up."]))
    for part in (pairs[i::ROUNDS] for i in range(ROUNDS)):
        found += translate([source for source, _ in part])
        done += part
        if len(done) == len(pairs):
            one = score(found, [reference for _, reference in done]).bleu
            every = score(found, all_references(done)).bleu  # as `evaluate` scores
            record("t5-wmt14", name, bleu=one, bleu_all_references=every)
        yield len(part)


def generating(name: str) -> Iterator[float]:
    if name == OURS:
        lm = mt.load(f"hf:{GPT2}", "cpu")
        lm.tokenizer.ends = []
        write = partial(lm.generate, PROMPT, TOKENS, temperature=0)
    else:
        model, tokenizer = theirs(GPT2)
        options = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS, "do_sample": False}
        write = partial(model.generate, **tokenizer(PROMPT, return_tensors="pt"), **options)
    while True:
        write()
        yield TOKENS


def race(table: str, rounds: Callable[[str], Iterator[float]], record: Recorder) -> None:
    contestants = {name: Contestant(partial(rounds, name), True) for name in (OURS, THEIRS)}
    ours, other = compete(contestants, ROUNDS).values()
    record(table, OURS, rate=ours.rate, ratio=ours.ratio_to(other))
    record(table, THEIRS, rate=other.rate)


def memory(record: Recorder) -> None:
    for name in (T5, GPT2, LLAMA):
        said = subprocess.check_output([sys.executable, "-c", MEASURE_LOADING, f"hf:{name}"])
        record("loading", name, peak_ratio=float(said))


def lora(record: Recorder) -> None:
    corpus = load_corpus("multi30k")
    with tempfile.TemporaryDirectory() as folder:
        options = {"lora": 8, "minutes": 10, "device": "cpu", "quiet": True}
        tuned = mt.train("multi30k", start_from=f"hf:{T5}", out=Path(folder, "run"), **options)
        training = {"steps": tuned.log[-1]["step"], "seconds": tuned.log[-1]["seconds"]}
    for name, pairs in {
        "first 300 of validation": corpus.valid[:300],
        "test 2016": corpus.test,
    }.items():
        before, after = (x.score(pairs, beam=1).bleu for x in (mt.load(f"hf:{T5}", "cpu"), tuned))
        record("lora", name, before=before, after=after, **training)


PARTS: dict[str, Callable[[Recorder], None]] = {
    "wmt14": lambda record: race("t5-wmt14", partial(translating, record=record), record),
    "generate": partial(race, "gpt2-generate", generating),
    "memory": memory,
    "lora": lora,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    args, record = parse(parser)
    PARTS[args.part](record)
