import json
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minitransformer.data import Vocabulary, normalise
from minitransformer.data.merges import learn_merges
from minitransformer.errors import InputError
from minitransformer.symbols import END, PAD, START

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("ab \u0301\ufeff▁茶1."))
TEXTS = ["The dog sees the dog.", "Der Hund sieht den Hund, größer 2021!", "我今天想喝茶。"] * 2
VOCABULARY = Vocabulary.learn(TEXTS, 1000)


def pieces(text, vocabulary=VOCABULARY):
    return vocabulary.pieces(vocabulary.encode(text))


def test_normalise():
    assert normalise("\ufeff e\ufeff\u0301te\u0301\xa0\u2028\tx\r\n") == "été x"


@seeded
@given(any_text)
def test_any_text_comes_back(text):
    ids = VOCABULARY.encode(text)
    assert VOCABULARY.decode(ids) == normalise(text) == normalise(normalise(text))
    assert not {PAD, START, END} & set(ids)


@seeded
@given(st.lists(any_text, max_size=5), st.integers(259, 300))
def test_any_corpus_gives_a_vocabulary_that_saves_and_restores_it(texts, size):
    learned = Vocabulary.learn(texts * 2, size)
    loaded = Vocabulary.from_json(learned.to_json())
    assert len(loaded) == len(learned) <= size
    for text in texts:
        assert loaded.decode(learned.encode(text)) == normalise(text)
        assert loaded.encode(text) == learned.encode(text)


@seeded
@given(st.lists(st.tuples(st.lists(st.integers(0, 2), max_size=9), st.integers(1, 3)), max_size=8))
def test_the_kept_counts_give_the_merges_of_counting_afresh(corpus):
    words, counts = [word for word, _ in corpus], [count for _, count in corpus]
    learned = learn_merges(words, counts, range(3, 20))
    expected = []
    for new_id in range(3, 20):
        frequency = Counter()
        for word, count in zip(words, counts, strict=True):
            frequency.update(list(pairwise(word)) * count)
        if max(frequency.values(), default=0) < 2:
            break
        expected.append(min((-count, pair) for pair, count in frequency.items())[1])
        words = [merge(word, expected[-1], new_id) for word in words]
    assert learned == expected


def merge(word, pair, new_id):
    """As in lesson 10: plain, and slow."""
    merged = []
    for token in word:
        if (*merged[-1:], token) == pair:
            merged[-1] = new_id
        else:
            merged.append(token)
    return merged


@given(
    st.lists(st.text("abü", min_size=1, max_size=12), min_size=1),
    st.text("abcü", min_size=1, max_size=30),
)
def test_encoding_replays_the_merges_in_order_and_from_the_left(corpus, word):
    vocabulary = Vocabulary.learn(corpus * 2, 290)
    stored = json.loads(vocabulary.to_json())
    letters = Vocabulary(stored["characters"])
    expected = letters.encode(word)
    for new_id, pair in enumerate(stored["merges"], len(letters)):
        expected = merge(expected, tuple(pair), new_id)
    assert vocabulary.encode(word) == expected


def test_a_large_corpus_is_learned_from_a_seeded_sample_of_all_its_parts(monkeypatch):
    texts = [f"{stem} {chr(0x4E00 + i)}" for stem in ("first", "last") for i in range(200)]
    whole = Vocabulary.learn(texts, 800).to_json()
    monkeypatch.setattr("minitransformer.data.bpe.SAMPLE_CHARS", 209)  # all the distinct words
    assert Vocabulary.learn(texts, 800).to_json() == whole
    monkeypatch.setattr("minitransformer.data.bpe.SAMPLE_CHARS", 50)
    sampled = Vocabulary.learn(texts, 800)
    assert whole != sampled.to_json() == Vocabulary.learn(texts, 800).to_json()
    assert len(sampled.encode("first last")) == 2
    assert json.loads(sampled.to_json())["characters"] == json.loads(whole)["characters"]


@pytest.mark.parametrize("text", ["a </s> <s> <pad> b", "Hund@@ e @@", "▁a ▁ ▁▁", "😀" * 99])
def test_markers_of_other_tools_are_just_text(text):
    for vocabulary in (VOCABULARY, Vocabulary.learn([text] * 2, 400)):
        assert vocabulary.decode(vocabulary.encode(text)) == text


def test_punctuation_and_digits_stand_apart_and_the_first_word_has_a_space():
    assert pieces("dog dog. 2021") == ["▁dog", "▁dog", ".", "▁2", "0", "2", "1"]


def test_combining_marks_stay_with_their_letters():
    assert pieces("हिन्दी।", Vocabulary.learn(["हिन्दी।"] * 2, 400)) == ["▁हिन्दी", "।"]


def test_a_byte_order_mark_or_a_decomposed_accent_changes_no_id():
    assert VOCABULARY.encode("\ufeffThe \ufeffdog") == VOCABULARY.encode("The dog")
    assert VOCABULARY.encode(unicodedata.normalize("NFD", "größer")) == VOCABULARY.encode("größer")


def test_chinese_merges_without_spaces():
    assert pieces("我今天想喝茶。") == ["▁我今天想喝茶", "。"]


def test_more_characters_than_tokens():
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))
    vocabulary = Vocabulary.learn([text, *["茶"] * 50], 400)
    assert len(vocabulary) <= 400
    assert pieces("茶", vocabulary) == ["▁茶"]
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_the_order_of_the_corpus_does_not_matter():
    assert Vocabulary.learn(reversed(TEXTS), 1000).to_json() == VOCABULARY.to_json()


def test_learning_stops_when_no_pair_occurs_twice():
    assert len(Vocabulary.learn(["abc"], 1000)) == 259


def test_changing_the_returned_ids_does_not_reach_the_cache():
    VOCABULARY.encode("dog").clear()
    assert pieces("dog") == ["▁dog"]


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, np.uint32])
def test_ids_of_any_integer_type(dtype):
    ids = np.array([START, *VOCABULARY.encode("été"), END, PAD], dtype)
    assert VOCABULARY.decode(ids) == "été"


@seeded
@given(st.lists(st.integers(0, len(VOCABULARY) - 1)))
def test_any_ids_give_one_line_and_a_label_each(ids):
    assert len((VOCABULARY.decode(ids) + ".").splitlines()) == 1
    labels = VOCABULARY.pieces(ids)
    assert len(labels) == len(ids)
    assert all(label and label.isprintable() for label in labels)


def test_labels():
    labels = ["<s>", "</s>", "<pad>", "\\xe8", "\\n"]
    assert VOCABULARY.pieces([START, END, PAD, 3 + 0xE8, 3 + ord("\n")]) == labels


def test_a_character_that_is_spelled_in_bytes_can_be_read_in_its_labels():
    assert pieces("猫é", Vocabulary()) == ["▁", "猫₁", "猫₂", "猫₃", "é₁", "é₂"]
    space_and_first_byte = Vocabulary("", [(3 + ord(" "), 3 + "猫".encode()[0])])
    assert pieces("猫", space_and_first_byte) == ["▁猫₁", "猫₂", "猫₃"]


@pytest.mark.parametrize(
    "ids, cause", [([-1], "id -1"), ([5000], "id 5000"), ([1.5], "integers"), ([[4]], "integers")]
)
def test_a_wrong_id_is_named(ids, cause):
    with pytest.raises(InputError, match=cause):
        VOCABULARY.decode(ids)


def test_too_small_a_size():
    with pytest.raises(InputError, match="from 259"):
        Vocabulary.learn(TEXTS, 100)


DOUBLING = [[4, 4]] + [[i, i] for i in range(259, 330)]  # would spell 2**72 bytes
BAD_MERGES = [[[4]], [[4, 259]], [[-1, 4]], [[0, 4]], [[4, 5.0]], [4], [[4, 5], [4, 5]], DOUBLING]


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "[" * 100_000, VOCABULARY.to_json()[:-9]]
    + ['{"characters": "\\ud800", "merges": []}']
    + [json.dumps({"characters": "", "merges": merges}) for merges in BAD_MERGES],
    ids=lambda text: text[-12:],
)
def test_a_damaged_vocabulary_is_refused(text):
    with pytest.raises(InputError, match="vocabulary is damaged"):
        Vocabulary.from_json(text)
