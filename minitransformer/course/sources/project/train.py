"""Train a translator: python train.py PAIRS.tsv"""

import argparse
import json
import re
import sys

import numpy as np

import engine as mt
from data import LONGEST, Vocabulary, epoch, learn_merges, read_pairs
from models import Config, MyTransformer
from optim import MyAdam, training_loop, warmup_rate
from translate import MODEL, translate


def train(pairs, args):
    merges = learn_merges([text for pair in pairs for text in pair], args.merges)
    vocabulary = Vocabulary(merges)
    examples = [[vocabulary.encode(text) for text in pair] for pair in pairs]
    examples = [pair for pair in examples if max(map(len, pair)) <= LONGEST]
    print(f"Training on {len(examples)} pairs. {len(pairs) - len(examples)} more were too long.")
    if not examples:
        sys.exit("There is nothing to train on. Each line needs one sentence and its translation.")
    steps = args.steps or 300 + len(merges) // 2  # a larger vocabulary takes longer to learn
    batches, losses = [], []
    while len(batches) < steps:
        batches += epoch(examples, args.batch_tokens, mt.rng)

    def rate(step):  # the paper's, and in the second half a fall to 0, so that the weights settle
        cooling = min(1, 2 * (1 - (step - 1) / steps))
        return warmup_rate(step, steps // 5 + 1, args.lr) * cooling

    def report(step, loss):
        if not np.isfinite(loss):
            sys.exit(f"The loss is {loss} at step {step}. Try a lower --lr.")
        losses.append(loss)
        if step % 100 == 0 or step == steps:
            print(f"step {step} of {steps}: loss {np.mean(losses[-100:]):.3f}", flush=True)

    settings = dict(vocab_size=len(vocabulary.tokens), width=args.width, dropout=args.dropout)
    settings |= dict(heads=args.heads, encoder_layers=args.layers, decoder_layers=args.layers)
    model = MyTransformer(config := Config(**settings, feed_forward=2 * args.width))
    optimizer = MyAdam(model.parameters(), betas=(0.9, 0.98), eps=1e-9, weight_decay=0.1)
    training_loop(model, optimizer, batches[:steps], rate, report)
    if MODEL.exists():
        print("The model before this one is now", MODEL.replace(MODEL.with_stem("old_model")).name)
    weights = {name: parameter.data for name, parameter in model.named_parameters()}
    np.savez(MODEL, settings=json.dumps([vars(config), merges]), **weights)
    return model, vocabulary


from exercises.ngram_matches import ngram_matches
from exercises.corpus_bleu import corpus_bleu


def evaluate(model, vocabulary, pairs):
    said, right = [translate(model, vocabulary, text) for text, _ in pairs], [b for _, b in pairs]
    words = [[re.findall(r"\w+|\S", text) for text in side] for side in (said, right)]
    exact, bleu = np.mean(np.array(said) == right), corpus_bleu(*words, ngram_matches)
    print(f"On {len(pairs)} held-out pairs, greedily: {exact:.1%} exactly right, BLEU {bleu:.1f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=argparse.FileType("rb"), help="sentence, tab, translation")
    parser.add_argument("--steps", type=int, default=0, help="default: 0, to go by the vocabulary")
    sizes = dict(merges=4000, width=128, heads=4, layers=2, batch_tokens=1400)
    for name, value in dict(sizes, lr=0.004, dropout=0.03, seed=0).items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=type(value), default=value, help=f"default: {value}")
    args = parser.parse_args()
    if min(args.lr, *map(vars(args).get, sizes)) <= 0 or min(args.steps, args.seed) < 0:
        parser.error("The sizes and --lr must be above 0, and nothing may be negative.")
    if args.width % args.heads or not 0 <= args.dropout < 1:
        parser.error("--heads must divide --width, and --dropout must be from 0 to below 1.")
    mt.rng = np.random.default_rng(args.seed)
    pairs = mt.rng.permutation(np.array(read_pairs(args.pairs), object)).tolist()
    held_out = min(200, len(pairs) // 20)
    model, vocabulary = train(pairs[held_out:], args)
    if held_out:
        evaluate(model, vocabulary, pairs[:held_out])
