"""Beam search against PyTorch and CTranslate2: python -m benchmarks.search RUN

All three translate the run's test split with the same weights, in float32, with a beam of 5.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import minitransformer as mt
from benchmarks.contest import Contestant, compete
from benchmarks.store import parse
from minitransformer.backend.cores import thread_count
from minitransformer.data import ReadOptions
from minitransformer.nn.functional import sinusoidal_positions
from minitransformer.symbols import END, PAD
from minitransformer.tasks.translation import Translator, score

BEAM = 5


def ours(run: Translator, sentences: list[str]) -> Iterator[list[str]]:
    while True:
        yield run.translate(sentences, BEAM)


def pytorch(run: Translator, sentences: list[str]) -> Iterator[list[str]]:
    """Our batches, threads and search around nn.Transformer, which has no cache.

    Finished sentences leave the batch, and only the last position gets logits.
    """
    import torch

    from benchmarks.pytorch_model import TorchTransformer

    torch.set_num_threads(1)  # the threads each take a batch
    model = TorchTransformer(run.model.config).eval()
    model.load_ours(run.model.state_dict())
    model.body.encoder.use_nested_tensor = False  # batches have next to no padding

    class Decoder:
        @torch.inference_mode()
        def __init__(self, _: object, source: np.ndarray, cache: bool) -> None:
            ids = torch.from_numpy(source)
            self.memory, self.padding = model.encode(ids), ids == PAD
            self.prefixes, self.owners = np.zeros((len(ids), 1, 0), int), np.arange(len(ids))

        @torch.inference_mode()
        def step(self, tokens: np.ndarray) -> np.ndarray:
            self.prefixes = np.concatenate([self.prefixes, tokens[..., None]], axis=-1)
            rows = torch.from_numpy(np.repeat(self.owners, tokens.shape[1]))
            target = torch.from_numpy(self.prefixes).flatten(0, 1)
            states = model.decode(target, self.memory[rows], self.padding[rows])[:, -1]
            return (states @ model.embedding.weight.T).numpy().reshape(*tokens.shape, -1)

        def select(self, sentences: np.ndarray, parents: np.ndarray) -> None:
            self.prefixes = self.prefixes[sentences[:, None], parents]
            self.owners = self.owners[sentences]

    with patch("minitransformer.tasks.translation.translator.Decoding", Decoder):
        yield from ours(run, sentences)


def ctranslate(run: Translator, sentences: list[str]) -> Iterator[list[str]]:
    import ctranslate2

    names = ["<blank>", "<s>", "</s>", *map(str, range(END + 1, len(run.vocabulary)))]
    with TemporaryDirectory() as folder:
        _save_for_ctranslate(run.model, names, folder)
        engine = ctranslate2.Translator(
            folder, compute_type="float32", inter_threads=run.threads, intra_threads=1
        )
    while True:
        sources = [[*map(str, run.vocabulary.encode(text)), "</s>"] for text in sentences]
        results = engine.translate_batch(
            sources, beam_size=BEAM, max_batch_size=64, max_decoding_length=100
        )
        found = ([int(t) for t in result.hypotheses[0] if t.isdigit()] for result in results)
        yield [run.vocabulary.decode(ids) for ids in found]


def _save_for_ctranslate(model: mt.Transformer, names: list[str], folder: str) -> None:
    from ctranslate2.specs import TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec

    config, table = model.config, model.embedding.weight.data
    rotary = config.positions == "rotary"
    design = {"pre_norm": config.norm == "pre", "rotary_dim": 0 if rotary else None}  # 0 is all
    spec = TransformerSpec(
        TransformerEncoderSpec(config.encoder_layers, config.heads, **design),
        TransformerDecoderSpec(config.decoder_layers, config.heads, **design),
    )

    def norm(theirs, ours) -> None:
        theirs.gamma, theirs.beta = ours.gain.data, ours.bias.data

    def linear(theirs, *ours) -> None:
        theirs.weight = np.concatenate([x.weight.data for x in ours])
        biases = [0 * x.weight.data[:, 0] if x.bias is None else x.bias.data for x in ours]
        theirs.bias = np.concatenate(biases)

    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = table
    for stack in ("encoder", "decoder"):
        side = getattr(spec, stack)
        if not rotary:
            side.position_encodings.encodings = sinusoidal_positions(512, config.width).astype("f")
        if config.norm == "pre":
            norm(side.layer_norm, getattr(model, f"{stack}_norm"))
        for theirs, layer in zip(side.layer, getattr(model, stack), strict=True):
            own = layer.self_attention
            linear(theirs.self_attention.linear[0], own.query, own.key, own.value)
            linear(theirs.self_attention.linear[1], own.output)
            norm(theirs.self_attention.layer_norm, layer.around_self.norm)
            linear(theirs.ffn.linear_0, layer.feed_forward.expand)
            linear(theirs.ffn.linear_1, layer.feed_forward.contract)
            norm(theirs.ffn.layer_norm, layer.around_feed_forward.norm)
            if stack == "decoder":
                cross = layer.cross_attention
                linear(theirs.attention.linear[0], cross.query)
                linear(theirs.attention.linear[1], cross.key, cross.value)
                linear(theirs.attention.linear[2], cross.output)
                norm(theirs.attention.layer_norm, layer.around_cross.norm)
    spec.config.unk_token = "<blank>"  # we have no unknown token
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    spec.validate()
    spec.save(folder)


ENGINES = {"ours": ours, "PyTorch, no cache": pytorch, "CTranslate2": ctranslate}


def rounds_of(
    name: str, path: str, threads: int, sentences: list[str], out: Path
) -> Iterator[float]:
    for translations in ENGINES[name](mt.load(path, "cpu", threads), sentences):
        (out / name).write_text("\n".join(translations), encoding="utf-8")
        yield len(sentences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--split", choices=("valid", "test"))
    parser.add_argument("--sentences", type=int, help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int)
    args, record = parse(parser)
    run, threads = mt.load(args.run, "cpu"), thread_count(args.threads)
    pairs = run.held_out(None, args.split, ReadOptions())[0][: args.sentences]
    sentences, references = map(list, zip(*pairs, strict=True))
    engines = list(ENGINES)
    if run.model.config.positions != "sinusoidal":
        engines.remove("PyTorch, no cache")  # nn.Transformer has no rotary positions
    with TemporaryDirectory() as folder:
        rounds = partial(
            rounds_of, path=args.run, threads=threads, sentences=sentences, out=Path(folder)
        )
        contestants = {name: Contestant(partial(rounds, name), tuned=True) for name in engines}
        results = compete(contestants, args.rounds)
        texts = {name: Path(folder, name).read_text("utf-8").split("\n") for name in engines}

    for name, result in results.items():
        bleu = score(texts[name], references, run.tokenized).bleu
        same, ratio = score(texts[name], texts["ours"]).exact, results["ours"].ratio_to(result)
        compared = {} if name == "ours" else {"same": same, "ratio": ratio}
        record("search", name, rate=result.rate, bleu=bleu, **compared)


if __name__ == "__main__":
    main()
