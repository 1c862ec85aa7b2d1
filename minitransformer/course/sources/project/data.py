"""From a file of sentences to batches of token ids, by byte-pair encoding."""

import re
import sys
import unicodedata
from collections import Counter
from functools import cache
from itertools import zip_longest

import numpy as np

PAD, START, END = 0, 1, 2  # the ids of the three tokens that are not text
LONGEST = 200  # tokens in a sentence


def read_rows(file):
    """Yield each line of a binary file as the list of its columns, with the spaces tidied."""
    for chunk in file:
        for line in [chunk] if b"\n" in chunk else chunk.splitlines():  # old Macs end lines in \r
            text = unicodedata.normalize("NFC", line.decode(errors="surrogateescape"))
            if re.search("[\0\udc80-\udcff]", text):
                sys.exit(f"{file.name} is not UTF-8 text. Save it as that, and try again.")
            yield [" ".join(cell.split()) for cell in text.replace("\ufeff", "").split("\t")]


def read_pairs(file):
    rows = {number: row[:2] for number, row in enumerate(read_rows(file), start=1) if any(row)}
    if bad := [number for number, row in rows.items() if len(row) < 2 or "" in row]:
        sys.exit(f"Line {bad[0]} of {file.name} needs a sentence, a tab and its translation.")
    if quoted := sum(cell[0] == cell[-1] == '"' for row in rows.values() for cell in row):
        print(f"Sentences in quotes: {quoted}. The quotes count as text, even a spreadsheet's.")
    return list(rows.values())


def words_of(text):
    """Words and signs, with the space before each. They are spelled in bytes: none is unknown."""
    return [word.encode().decode("latin-1") for word in re.findall(r" ?\w+| ?\S", " " + text)]


from exercises.count_pairs import count_pairs
from exercises.merge_pair import merge_pair
from exercises.cut_word import cut_word


def learn_merges(sentences, most):
    """Merge the commonest pair again and again, and recount only the words that it touches."""
    times = Counter(word for text in sentences for word in words_of(text))
    spelled, merges = {word: tuple(word) for word in times}, []
    counts = Counter(count_pairs({spelled[word]: times[word] for word in times}))
    while len(merges) < most and counts[pair := max(counts, key=counts.get, default=None)] > 1:
        merges.append(pair)
        token = "".join(pair)
        touched = [word for word in times if token in word]
        counts.subtract(count_pairs({spelled[word]: times[word] for word in touched}))
        spelled |= {word: merge_pair(spelled[word], pair) for word in touched}
        counts.update(count_pairs({spelled[word]: times[word] for word in touched}))
    return merges


class Vocabulary:
    def __init__(self, merges):
        self.merges = [(tuple(pair), "".join(pair)) for pair in merges]
        self.tokens = ["", "", "", *map(chr, range(256)), *map("".join, merges)]
        self.ids = {token: i for i, token in enumerate(self.tokens)}
        self.cut = cache(self.cut)

    def cut(self, word):
        return cut_word(word, [pair for pair, token in self.merges if token in word], merge_pair)

    def encode(self, text):
        return [self.ids[token] for word in words_of(text) for token in self.cut(word)] + [END]

    def decode(self, ids):
        text = "".join(self.tokens[i] for i in ids).encode("latin-1").decode(errors="replace")
        return " ".join(text.split())


from exercises.batch_by_length import batch_by_length
from exercises.shift_targets import shift_targets


def padded(sentences):
    return np.array(list(zip_longest(*sentences, fillvalue=PAD))).T


def epoch(examples, limit, rng):
    """All the examples in batches of (source, read, wanted), in a new order each time."""
    examples, batches = [examples[i] for i in rng.permutation(len(examples))], []
    for places in batch_by_length([max(map(len, pair)) for pair in examples], limit):
        read, wanted, _ = shift_targets(padded([[START, *examples[i][1]] for i in places]))
        batches.append((padded([examples[i][0] for i in places]), read, wanted))
    return [batches[i] for i in rng.permutation(len(batches))]
