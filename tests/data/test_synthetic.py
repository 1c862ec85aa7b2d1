import datetime
import functools
import hashlib
import re

import pytest

from minitransformer.data import Vocabulary, load_corpus
from minitransformer.data.datasets import phrasebook
from minitransformer.data.datasets.phrasebook import ACCUSATIVE, DATIVE, NOMINATIVE, noun_phrase
from minitransformer.data.datasets.stable_random import StableRandom

task = functools.cache(load_corpus)


@pytest.mark.parametrize("name", ["copy", "reverse", "sort", "dates", "phrasebook", "retrieval"])
def test_no_source_occurs_twice(name):
    corpus = task(name)
    assert (len(corpus.train), len(corpus.valid), len(corpus.test)) == (20_000, 500, 500)
    assert len(dict(corpus.train + corpus.valid + corpus.test)) == 21_000
    assert corpus.synthetic and corpus.description.startswith("Synthetic")


def test_the_splits_are_the_same_for_every_seed_and_python():
    assert load_corpus("reverse", seed=7).test == task("reverse").test
    digest = hashlib.sha256(repr(task("reverse").test).encode()).hexdigest()
    assert digest.startswith("c57c590e4e1c")


@pytest.mark.parametrize("name, rule", [("copy", list), ("reverse", reversed), ("sort", sorted)])
def test_letters_follow_the_rule_and_are_one_token_each(name, rule):
    vocabulary = Vocabulary.learn((source for source, _ in task(name).train), 1000)
    for source, target in task(name).test:
        assert target.split() == list(rule(source.split()))
        assert 3 <= len(vocabulary.encode(source)) == len(source.split()) <= 10


def test_retrieval_lists_the_values_of_the_queried_key_and_always_has_distractors():
    corpus = task("retrieval")
    vocabulary = Vocabulary.learn((text for pair in corpus.train for text in pair), 1000)
    for source, target in corpus.test:
        query, mark, *pairs = source.split()
        values = [value for key, value in pairs if key == query]
        assert mark == "?" and target.split() == sorted(set(values)) == sorted(values)
        assert 1 <= len(values) <= 4 and 3 <= len(pairs) - len(values) <= 14
        assert len(vocabulary.encode(source)) == len(source.split())


def test_dates_agree_with_the_standard_library():
    formats = ["%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%b %d %Y", "the %d of %B %Y"]
    formats += ["%A, %d %B %Y", "%a, %b %d, %Y", "%d.%m.%Y", "%m/%d/%Y"]
    for source, target in task("dates").test:
        date = datetime.date.fromisoformat(target)
        plain = re.sub(r"(?<=\d)(st|nd|rd|th)|\b0", "", source)
        assert plain in {re.sub(r"\b0", "", date.strftime(form)) for form in formats}


@pytest.mark.parametrize(
    "parts, english, german",
    [
        (("the", "old", "man", False, NOMINATIVE), "the old man", "der alte Mann"),
        (("a", "old", "man", False, NOMINATIVE), "an old man", "ein alter Mann"),
        (("a", "", "apple", False, ACCUSATIVE), "an apple", "einen Apfel"),
        (("the", "big", "dog", False, ACCUSATIVE), "the big dog", "den großen Hund"),
        (("a", "small", "book", False, ACCUSATIVE), "a small book", "ein kleines Buch"),
        (("the", "small", "book", False, ACCUSATIVE), "the small book", "das kleine Buch"),
        (("my", "old", "cat", False, ACCUSATIVE), "my old cat", "meine alte Katze"),
        (("a", "old", "woman", False, DATIVE), "an old woman", "einer alten Frau"),
        (("my", "", "girl", False, DATIVE), "my girl", "meinem Mädchen"),
        (("my", "big", "ball", True, ACCUSATIVE), "my big balls", "meine großen Bälle"),
        (("the", "small", "child", True, DATIVE), "the small children", "den kleinen Kindern"),
        (("my", "", "cat", True, DATIVE), "my cats", "meinen Katzen"),
    ],
)
def test_gender_case_number_and_adjective_endings(parts, english, german):
    assert noun_phrase(*parts)[:2] == (english, german)


class Scripted:
    """Stands in for the dice: makes the choices of `script`, in order."""

    def __init__(self, *script):
        self.script = list(script)

    def pick(self, items):
        wanted = self.script.pop(0)
        (chosen,) = {item for item in items if wanted in (item, item[0])}
        return chosen

    def chance(self, probability):
        return self.script.pop(0)


# The choices: verb; each object (determiner, adjective?, plural?, noun); place?; modal?;
# pronoun? or else a noun phrase; the sentence's shape.
NO, YES = False, True
SCRIPTS = {
    "Der kleine Hund sieht eine Katze.": (
        *("see", "a", NO, "cat", NO, NO),
        *(NO, "the", YES, "small", NO, "dog", "plain"),
    ),
    "Heute gibt die Frau dem Kind einen Apfel.": (
        *("give", "the", NO, NO, "child", "a", NO, "apple", NO, NO),
        *(NO, "the", NO, NO, "woman", "adverb", "today"),
    ),
    "Mein Lehrer muss den alten Männern helfen.": (
        *("help", "the", YES, "old", YES, "man", NO, YES, "must"),
        *(NO, "my", NO, NO, "teacher", "plain"),
    ),
    "Ich weiß, dass das Mädchen mein Buch finden kann.": (
        *("find", "my", NO, NO, "book", NO, YES, "can"),
        *(NO, "the", NO, NO, "girl", "that", "I know"),
    ),
    "Wir warten, weil die Kinder im Garten spielen.": (
        *("play", YES, "in the garden", NO),
        *(NO, "the", NO, YES, "child", "because", "we", "wait"),
    ),
}


def test_the_examples_are_in_the_grammar_with_the_right_word_order_and_in_no_split():
    drawn = [phrasebook.draw(Scripted(*script)) for script in SCRIPTS.values()]
    assert drawn == list(zip(phrasebook.EXAMPLES, SCRIPTS, strict=True))
    corpus = task("phrasebook")
    assert not set(phrasebook.EXAMPLES) & set(dict(corpus.train + corpus.valid + corpus.test))


def test_each_english_sentence_has_one_translation():
    rng = StableRandom(1)
    pairs = {phrasebook.draw(rng) for _ in range(10_000)} | set(task("phrasebook").train)
    assert len(dict(pairs)) == len(pairs)


def test_every_held_out_word_was_seen_in_training():
    def words(pairs):
        return set(re.findall(r"\w+", " ".join(text for pair in pairs for text in pair)))

    corpus = task("phrasebook")
    assert words(corpus.valid + corpus.test + [phrasebook.EXAMPLES]) <= words(corpus.train)
