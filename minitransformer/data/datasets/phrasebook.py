"""A synthetic English-to-German task: a small grammar that builds both sentences side by side.

German makes a model look around. An article depends on the noun that follows it (gender, number)
and on the verb (case), and the verb moves:

    The dog can see a cat.               Der Hund kann eine Katze sehen.
    Today the dog sees a cat.            Heute sieht der Hund eine Katze.
    I know that the dog can see a cat.   Ich weiß, dass der Hund eine Katze sehen kann.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minitransformer.data.datasets.stable_random import StableRandom
from minitransformer.data.text import Pair

NOMINATIVE, ACCUSATIVE, DATIVE = range(3)
MASCULINE, FEMININE, NEUTER, PLURAL = range(4)
FIRST_PERSON, THIRD_PERSON, SEVERAL = range(3)  # which form of the verb a subject takes

# Rows are cases; columns are masculine, feminine, neuter and plural.
DEFINITE = [
    ("der", "die", "das", "die"),
    ("den", "die", "das", "die"),
    ("dem", "der", "dem", "den"),
]
EIN_ENDINGS = [("", "e", "", "e"), ("en", "e", "", "e"), ("em", "er", "em", "en")]
WEAK_ENDINGS = [("e", "e", "e", "en"), ("en", "e", "e", "en"), ("en", "en", "en", "en")]
MIXED_ENDINGS = [("er", "e", "es", "en"), ("en", "e", "es", "en"), ("en", "en", "en", "en")]

BEINGS = {  # English: its plural, the gender, German, its plural
    "man": ("men", MASCULINE, "Mann", "Männer"),
    "dog": ("dogs", MASCULINE, "Hund", "Hunde"),
    "teacher": ("teachers", MASCULINE, "Lehrer", "Lehrer"),
    "woman": ("women", FEMININE, "Frau", "Frauen"),
    "cat": ("cats", FEMININE, "Katze", "Katzen"),
    "child": ("children", NEUTER, "Kind", "Kinder"),
    "girl": ("girls", NEUTER, "Mädchen", "Mädchen"),
}
THINGS = {
    "apple": ("apples", MASCULINE, "Apfel", "Äpfel"),
    "ball": ("balls", MASCULINE, "Ball", "Bälle"),
    "flower": ("flowers", FEMININE, "Blume", "Blumen"),
    "lamp": ("lamps", FEMININE, "Lampe", "Lampen"),
    "book": ("books", NEUTER, "Buch", "Bücher"),
    "picture": ("pictures", NEUTER, "Bild", "Bilder"),
}
NOUNS = BEINGS | THINGS
ADJECTIVES = {"small": "klein", "big": "groß", "old": "alt", "beautiful": "schön"}
PRONOUNS = {
    "I": ("ich", FIRST_PERSON),
    "he": ("er", THIRD_PERSON),
    "she": ("sie", THIRD_PERSON),
    "we": ("wir", SEVERAL),
}
PLACES = {"in the garden": "im Garten", "in the kitchen": "in der Küche", "in the park": "im Park"}
ADVERBS = {"today": "heute", "now": "jetzt", "sometimes": "manchmal"}

_BEING, _THING = tuple(BEINGS), tuple(THINGS)
VERBS = {  # English: the forms for ich, er and wir (also the infinitive); the objects
    "sleep": (("schlafe", "schläft", "schlafen"), []),
    "play": (("spiele", "spielt", "spielen"), []),
    "wait": (("warte", "wartet", "warten"), []),
    "see": (("sehe", "sieht", "sehen"), [(ACCUSATIVE, _BEING + _THING)]),
    "find": (("finde", "findet", "finden"), [(ACCUSATIVE, _BEING + _THING)]),
    "buy": (("kaufe", "kauft", "kaufen"), [(ACCUSATIVE, _THING)]),
    "help": (("helfe", "hilft", "helfen"), [(DATIVE, _BEING)]),
    "follow": (("folge", "folgt", "folgen"), [(DATIVE, _BEING)]),
    "give": (("gebe", "gibt", "geben"), [(DATIVE, _BEING), (ACCUSATIVE, _THING)]),
    "show": (("zeige", "zeigt", "zeigen"), [(DATIVE, _BEING), (ACCUSATIVE, _THING)]),
}
MODALS = {"can": ("kann", "kann", "können"), "must": ("muss", "muss", "müssen")}
OPENINGS = {"I know": "ich weiß", "we hope": "wir hoffen", "she says": "sie sagt"}
MAX_WORDS = 14  # in English

# In the grammar, and kept out of every split.
EXAMPLES = (
    "The small dog sees a cat.",
    "Today the woman gives the child an apple.",
    "My teacher must help the old men.",
    "I know that the girl can find my book.",
    "We wait because the children play in the garden.",
)


class Phrase(NamedTuple):
    english: str
    german: str
    person: int = THIRD_PERSON


class Clause(NamedTuple):
    """The English in its one order, and the parts that German moves about."""

    english: str
    subject: str
    finite_verb: str
    rest: list[str]  # objects and place, then the infinitive that a modal verb takes

    def main(self) -> list[str]:
        return [self.subject, self.finite_verb, *self.rest]

    def inverted(self) -> list[str]:
        """After an opening word, so that the verb is still second."""
        return [self.finite_verb, self.subject, *self.rest]

    def subordinate(self) -> list[str]:
        return [self.subject, *self.rest, self.finite_verb]


def noun_phrase(determiner: str, adjective: str, noun: str, plural: bool, case: int) -> Phrase:
    """`determiner` is "the", "a" or "my", and `adjective` may be empty."""
    english_plural, gender, german, german_plural = NOUNS[noun]
    if plural:
        noun, german, gender = english_plural, german_plural, PLURAL
        if case == DATIVE and not german.endswith("n"):
            german += "n"
    if determiner == "the":
        article, endings = DEFINITE[case][gender], WEAK_ENDINGS
    else:
        article = ("ein" if determiner == "a" else "mein") + EIN_ENDINGS[case][gender]
        endings = MIXED_ENDINGS
    if adjective:
        noun = f"{adjective} {noun}"
        german = f"{ADJECTIVES[adjective]}{endings[case][gender]} {german}"
    if determiner == "a" and noun[0] in "aeiou":
        determiner = "an"
    person = SEVERAL if plural else THIRD_PERSON
    return Phrase(f"{determiner} {noun}", f"{article} {german}", person)


def clause(subject: Phrase, modal: str, verb: str, complements: list[Phrase]) -> Clause:
    """`modal` may be empty."""
    forms, _ = VERBS[verb]
    rest = [phrase.german for phrase in complements]
    if modal:
        verb, finite_verb = f"{modal} {verb}", MODALS[modal][subject.person]
        rest.append(forms[SEVERAL])
    else:
        verb, finite_verb = verb + "s" * (subject.person == THIRD_PERSON), forms[subject.person]
    english = " ".join([subject.english, verb, *(phrase.english for phrase in complements)])
    return Clause(english, subject.german, finite_verb, rest)


def _draw_noun_phrase(rng: StableRandom, nouns: Sequence[str], case: int) -> Phrase:
    determiner = rng.pick(("the", "the", "a", "my"))
    adjective = rng.pick(tuple(ADJECTIVES)) if rng.chance(0.35) else ""
    plural = determiner != "a" and rng.chance(0.35)
    return noun_phrase(determiner, adjective, rng.pick(nouns), plural, case)


def _draw_subject(rng: StableRandom) -> Phrase:
    if rng.chance(0.25):
        pronoun = rng.pick(tuple(PRONOUNS))
        return Phrase(pronoun, *PRONOUNS[pronoun])
    return _draw_noun_phrase(rng, _BEING, NOMINATIVE)


def _draw_clause(rng: StableRandom) -> Clause:
    verb = rng.pick(tuple(VERBS))
    complements = [_draw_noun_phrase(rng, nouns, case) for case, nouns in VERBS[verb][1]]
    if rng.chance((0.7, 0.2, 0.0)[len(complements)]):
        complements.append(Phrase(*rng.pick(tuple(PLACES.items()))))
    modal = rng.pick(tuple(MODALS)) if rng.chance(0.3) else ""
    return clause(_draw_subject(rng), modal, verb, complements)


def _sentence(words: list[str]) -> str:
    text = " ".join(words)
    return f"{text[0].upper()}{text[1:]}."


def draw(rng: StableRandom) -> Pair:
    """A random English sentence and its one translation."""
    while True:
        core = _draw_clause(rng)
        shape = rng.pick(("plain", "plain", "plain", "adverb", "adverb", "that", "that", "because"))
        if shape == "plain":
            english, german = [core.english], core.main()
        elif shape == "adverb":
            adverb = rng.pick(tuple(ADVERBS))
            english, german = [adverb, core.english], [ADVERBS[adverb], *core.inverted()]
        elif shape == "that":
            opening = rng.pick(tuple(OPENINGS))
            english = [opening, "that", core.english]
            german = [OPENINGS[opening] + ", dass", *core.subordinate()]
        else:
            pronoun = rng.pick(tuple(PRONOUNS))
            subject = Phrase(pronoun, *PRONOUNS[pronoun])
            first = clause(subject, "", rng.pick(("sleep", "play", "wait")), [])
            english = [first.english, "because", core.english]
            german = [" ".join(first.main()) + ", weil", *core.subordinate()]
        source = _sentence(english)
        if source.count(" ") < MAX_WORDS:
            return source, _sentence(german)
