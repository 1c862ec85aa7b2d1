"""Learning byte-pair encoding (Sennrich, Haddow and Birch, 2016).

Start with every word spelled out. Find the pair of neighbouring tokens that occurs most often,
make it one new token, and repeat. Counting afresh for each merge would take minutes, so the
counts are kept, and only the neighbours of each merged pair are counted again.
"""

import heapq
from collections import defaultdict
from itertools import pairwise

from minitransformer.progress import tracked

Merge = tuple[int, int]  # the ids of two neighbouring tokens


def learn_merges(words: list[list[int]], counts: list[int], new_ids: range) -> list[Merge]:
    """One merge for each of `new_ids`, or fewer if no pair occurs twice any more.

    `words[i]` occurs `counts[i]` times in the corpus.
    """
    words = [list(word) for word in words]
    frequency: dict[Merge, int] = defaultdict(int)
    holders: dict[Merge, set[int]] = defaultdict(set)  # the words that a pair has occurred in
    for i, word in enumerate(words):
        for pair in pairwise(word):
            frequency[pair] += counts[i]
            holders[pair].add(i)

    # The heap's top is the most frequent pair; ties go to the lower ids. When a frequency
    # changes a new entry is pushed, and the old one is passed over when it comes up.
    heap = [(-count, pair) for pair, count in frequency.items() if count > 1]
    heapq.heapify(heap)
    merges: list[Merge] = []
    for new_id in tracked(new_ids, "Learning the vocabulary"):
        while heap and -heap[0][0] != frequency[heap[0][1]]:
            heapq.heappop(heap)
        if not heap:
            break
        _, (left, right) = heapq.heappop(heap)
        merges.append((left, right))

        change: dict[Merge, int] = defaultdict(int)
        for i in holders.pop((left, right)):
            word = words[i]
            for at, token in enumerate(word):  # from the left, as the word gets shorter
                if token == left and word[at + 1 : at + 2] == [right]:
                    before = max(at - 1, 0)
                    for pair in pairwise(word[before : at + 3]):
                        change[pair] -= counts[i]
                    word[at : at + 2] = [new_id]
                    for pair in pairwise(word[before : at + 2]):
                        change[pair] += counts[i]
                        holders[pair].add(i)
        for pair, difference in change.items():
            frequency[pair] += difference
            if difference and frequency[pair] > 1:
                heapq.heappush(heap, (-frequency[pair], pair))
    return merges
