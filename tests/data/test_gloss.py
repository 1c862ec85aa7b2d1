import re
from collections import Counter

from minitransformer.data import load_corpus
from minitransformer.data.datasets.gloss import gloss, glossed


def words(english):
    """Without order, and without the s that a German verb or noun may not show."""
    found = re.findall(r"[\w?]+", english.lower().replace("(s)", ""))
    return Counter("a" if word == "an" else word.removesuffix("s") for word in found)


def test_the_gloss_of_every_translation_has_the_words_of_its_source():
    corpus = load_corpus("phrasebook")
    for english, german in corpus.train + corpus.valid + corpus.test:
        assert words(gloss(german)) == words(english), german


def test_the_gloss_keeps_the_german_order_and_shows_number():
    german = "Ich weiß, dass der Lehrer den Hunden im Park einen Ball gibt."
    assert gloss(german) == "I know, that the teacher(s) the dogs in-the park a ball gives."
    assert gloss("die Katze sieht, die Katzen sehen") == "the cat sees, the cats see"


def test_a_word_that_the_phrasebook_lacks_is_marked():
    assert gloss("Der Hundchen [sieht → Zebra]") == "the ??? [sees → ???]"


def test_each_gloss_stands_under_its_word():
    assert glossed("Die Frau schläft jetzt.").splitlines() == [
        "Die Frau  schläft jetzt.",
        "the woman sleeps  now.",
    ]
    assert not glossed("").strip()
