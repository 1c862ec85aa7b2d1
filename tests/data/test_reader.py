import bz2
import gzip
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minitransformer.data import ReadOptions, normalise, read_pairs
from minitransformer.errors import InputError

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = [
    tuple(line.split("\t")) for line in (INPUTS / "expected.tsv").read_text("utf-8").splitlines()
]
ANIMALS = [("dog", "Hund"), ("cat", "Katze"), ("cow", "Kuh")]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")

    def read(content, name="pairs.txt", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_pairs(folder / name, ReadOptions(**options))

    return read


def animals(row, top=""):
    return top + "".join(row.format(*pair, i=i) + "\n" for i, pair in enumerate(ANIMALS))


@pytest.mark.parametrize(
    "path",
    [INPUTS / "expected.tsv", *sorted(p for p in INPUTS.glob("same/*") if p.stem != "aligned")],
    ids=lambda path: path.name,
)
def test_an_ordinary_file_gives_the_same_pairs_as_a_clean_one(path, read):
    assert read_pairs(path).pairs == EXPECTED
    assert read(path.read_bytes(), "no-suffix").pairs == EXPECTED
    if path.suffix != ".gz":
        assert read(gzip.compress(path.read_bytes()), path.name + ".gz").pairs == EXPECTED


def test_aligned_files():
    files = INPUTS / "same/aligned.en", INPUTS / "same/aligned.de"
    assert read_pairs(files).pairs == EXPECTED
    assert read_pairs(files, ReadOptions(columns="2,1")).pairs == [p[::-1] for p in EXPECTED]


def test_blank_lines_do_not_shift_aligned_files(tmp_path):
    (tmp_path / "en").write_bytes(b"a\rb\n\nc\n\nd\te\n\n\n")
    (tmp_path / "de").write_bytes(b"A\nB\nC\n\nD")
    reading = read_pairs((tmp_path / "en", tmp_path / "de"))
    assert reading.pairs == [("a b", "A"), ("c", "C"), ("d e", "D")]
    assert "skipped 1 row with no source (line 2)" in reading.notes[1]


@pytest.mark.parametrize(
    "names, message",
    [
        (["uneven.en", "uneven.de"], "7 lines against 5"),
        (["one-column.txt"], "no second column.*two files"),
        (["windows-1252.csv"], "line 2: not UTF-8.*--encoding"),
        (["unquoted-commas.csv"], "line 2 has 4 fields where the others have 2"),
        (["empty.tsv"], "no pairs"),
    ],
)
def test_refused_inputs(names, message):
    paths = tuple(INPUTS / "refused" / name for name in names)
    with pytest.raises(InputError, match=f"{names[0]}.*{message}"):
        read_pairs(paths if len(paths) == 2 else paths[0])


@pytest.mark.parametrize(
    "name", ["quoted.tsv", "named-columns.csv", "codes.tsv", "tab-in-cell.csv", "dialogues.json"]
)
def test_what_a_file_states_wins(name):
    path = INPUTS / "more" / name
    expected = path.with_suffix(".expected.tsv").read_text("utf-8").splitlines()
    assert read_pairs(path).pairs == [tuple(line.split("\t")) for line in expected]


@pytest.mark.parametrize("known", [True, False])
def test_three_columns_of_text_need_a_choice(read, known):
    text = (INPUTS / "more/dialect.csv").read_text("utf-8")
    text = text if known else text.replace("eng", "ingliziya")
    with pytest.raises(InputError, match=r"1 \(darija\), 2 \(darija_ar\), 3 .*--columns"):
        read(text, "dialect.csv")
    assert read(text, "dialect.csv", columns="1,3", header="yes").pairs[0] == ("salam", "hello")


@pytest.mark.parametrize(
    "pattern, message", [("talk.{}.xml", "is XML"), ("lfs.{}", "Git LFS pointer. Fetch")]
)
def test_one_file_and_two_get_the_same_checks(pattern, message):
    files = tuple(INPUTS / "more" / pattern.format(language) for language in ("en", "de"))
    for source in (files, files[0]):
        with pytest.raises(InputError, match=message):
            read_pairs(source)


def aligned(folder, first, second, suffix="txt", **options):
    paths = folder / f"a.{suffix}", folder / f"b.{suffix}"
    for path, text in zip(paths, (first, second), strict=True):
        path.write_text(text, "utf-8")
    return read_pairs(paths, ReadOptions(**options)).pairs


def test_aligned_files_may_have_a_header_and_a_spreadsheets_quotes(tmp_path):
    texts = 'English\n"Yes, ""Tom""."\nNo.\n', 'German\n"Ja, ""Tom""."\n"Nein,\nnie."\n'
    assert aligned(tmp_path, *texts, "csv") == [
        ('Yes, "Tom".', 'Ja, "Tom".'),
        ("No.", "Nein, nie."),
    ]


@pytest.mark.parametrize(
    "text, suffix", [("a\tb\nc\td\n", "txt"), ("a,b\nc,d\n", "csv"), ('{"a": "b"}\n' * 2, "txt")]
)
def test_two_tables_are_not_two_sides(tmp_path, text, suffix):
    with pytest.raises(InputError, match="columns of its own.*--valid.*--columns 1,2"):
        aligned(tmp_path, text, text, suffix)
    assert len(aligned(tmp_path, text, text, suffix, columns="1,2")) == 2


@pytest.mark.parametrize(
    "row",
    [
        "cat,Katze",
        "cat,kat",
        "to,zu",
        "he,el",
        "it,es",
        "is,es",
        "no,non",
        "sun,sol",
        "ja,si",
        "en,in",
        "de,of",
        "hi,hi",
    ],
)
def test_the_first_row_of_a_word_list_is_a_pair(read, row):
    assert read(animals("{},{}", row + "\n")).pairs == [tuple(row.split(",")), *ANIMALS]


@pytest.mark.parametrize(
    "row",
    [
        "en,swa",
        "es,pt",
        "deu,fra",
        "it,de",
        "en,id",
        "eng_Latn,zul_Latn",
        "Zulu,Xhosa",
        "英文,中文",
        "eng,darija",
    ],
)
def test_languages_head_even_a_word_list(read, row):
    assert read(animals("{},{}", row + "\n")).pairs == ANIMALS


@pytest.mark.parametrize("row", ["it\tes", "to\tzu", "swa\tkin", "en\tdarija"])
def test_codes_that_are_also_words_head_sentences(read, row):
    assert read(f"{row}\nIt is cold.\tEs ist kalt.\n").pairs == [("It is cold.", "Es ist kalt.")]


@pytest.mark.parametrize(
    "row, odd, pair",
    [
        ('"{} ""x"""\t"{} ""x"""', '5" nail\tNagel', ('5" nail', "Nagel")),
        ('"{}"\t"{}"', 'NA\t"nichts"', ("NA", "nichts")),
        ('"{}!"\tein "{}"', '"a ""b"""\tc', ('"a ""b"""', "c")),
        ("{i}\t{}\t{}", "n/a\tox\tOchse", ("ox", "Ochse")),
    ],
)
def test_one_odd_cell_does_not_change_the_other_rows(read, row, odd, pair):
    assert read(animals(row) + odd, "a.tsv").pairs == [*read(animals(row), "a.tsv").pairs, pair]


@pytest.mark.parametrize(
    "text, name, option, readings",
    [
        (
            "a;b,c\nd;e,f\n",
            "a.csv",
            "separator",
            {"comma": ("a;b", "c"), "semicolon": ("a", "b,c")},
        ),
        ('"a\tb\nc"\td\n', "a.tsv", "quotes", {"csv": ("a b c", "d"), "text": ('"a', "b")}),
    ],
)
def test_each_choice_that_a_refusal_shows_gives_its_reading(read, text, name, option, readings):
    for choice, first in readings.items():
        with pytest.raises(InputError, match=f"--{option} {choice}"):
            read(text, name)
        assert read(text, name, **{option: choice}).pairs[0] == first


def test_the_header_option_wins(read):
    assert read(animals("{},{}", "links,rechts\n"), header="yes").pairs == ANIMALS
    assert read(animals("{},{}", "en,de\n"), header="no").pairs == [("en", "de"), *ANIMALS]


@pytest.mark.parametrize("key", [None, "data"])
def test_a_long_json_array_on_one_line(read, key):
    pairs = [
        (f"This is sentence number {i}.", f"Das ist der Satz Nummer {i}.") for i in range(2000)
    ]
    records = [{"en": en, "de": de} for en, de in pairs]
    assert read(json.dumps({"name": "x", key: records} if key else records)).pairs == pairs
    with pytest.raises(InputError, match="line 11: longer than 26"):
        read(json.dumps(records), max_line_chars=26)


@pytest.mark.parametrize(
    "value", [dict(ANIMALS), {"en": ["a", "b"], "de": ["c", "d"]}], ids=["by word", "by column"]
)
def test_advice_on_json_loses_no_row(read, value):
    with pytest.raises(InputError, match="write a record for each"):
        read(json.dumps(value), "a.json")


def test_a_question_and_its_answer_are_one_record(read):
    line = (
        '{{"messages": [{{"role": "user", "content": "{}"}}, {{"role": "bot", "content": "{}"}}]}}'
    )
    assert read(animals(line)).pairs == ANIMALS


def test_the_encoding_option_settles_it():
    path = INPUTS / "refused/windows-1252.csv"
    assert read_pairs(path, ReadOptions(encoding="cp1252")).pairs == EXPECTED


LAYOUTS = {
    "pandas index": animals("{i},{},{}", ",en,de\n"),
    "unknown names over an index": animals("{i},{},{}", "Nummer,links,rechts\n"),
    "index without a header": animals("{i}\t{}\t{}"),
    "codes": animals("s00{i}\t{}\t{}"),
    "tatoeba export": animals("1{i}\t{}\t2{i}\t{}"),
    "language columns": animals("eng\t{}\tdeu\t{}"),
    "credit first": animals("CC-BY 2.0 Attribution: #{i}\t{}\t{}"),
    "empty first column": animals(";{};{};", ";;;\n;Animals;;\n"),
    "extra named columns": animals("a pet,{},{},x y", "topic,English,German,Notes\n"),
    "target first": animals("{1},{0}", "target_text,source_text\n"),
    "named languages": animals("en,{},de,{}", "src_lang,src,tgt_lang,tgt\n"),
    "locales": animals("{}\t{}", "en-US\tde_DE\n"),
    "german header": animals("{};{}", "Englisch;Deutsch\n"),
    "unlisted language": animals("{};{}", "English;Kinyarwanda\n"),
    "numbered header": animals("{},{}", "sentence1,sentence2\n"),
    "title with a comma": animals("{},{}", "Week 3, animals\nEnglish,German\n"),
    "title with two cells": animals("{};{}", "Exported:;5 May\n\nen;de\n"),
    "comment": animals("{}\t{}", "# my words, week 3\n"),
    "repeated header": animals("\ufeffen,de\n{},{}"),
    "excel setting": animals("{};{}", "sep=;\n"),
    "anki": animals("x y{i}\t{}\t{}\t", "#separator:tab\n#html:false\n#deck column:1\n"),
    "all quoted": animals('"{}"\t"{}"'),
    "padded quotes": animals(' "{}" , "{}" '),
    "space after the comma": animals("{}, {}"),
    "trailing separators": "dog,Hund,,\ncat,Katze\ncow,Kuh,\n",
    "carriage returns": animals("{}\t{}").replace("\n", "\r"),
    "optional third column": "dog\tHund\ta pet\ncat\tKatze\ncow\tKuh\ton a farm\n",
    "json with an id": animals('{{"id": {i}, "en": "{}", "de": "{}", "ok": true}}'),
    "subtitles with times": animals("0:01,0:02,{},{}", "from,to,en,de\n"),
    "json with lists of notes": animals(
        '{{"a": "{}", "b": "{}", "spans": [{{"from": 1, "to": 2}}]}}'
    ),
    "json dialogues with titles": json.dumps(
        [{"id": "d", "title": "Farm", "turns": [{"en": en, "de": de}]} for en, de in ANIMALS]
    ),
    "json lists": animals('["{}", "{}"]'),
    "json array": json.dumps([{"en": en, "de": de} for en, de in ANIMALS], indent=2),
    "json keys reordered": animals('{{"en": "{}", "de": "{}"}}').replace(
        '"en": "dog", "de": "Hund"', '"de": "Hund", "en": "dog"'
    ),
    "json key missing at first": animals('{{"en": "{}", "de": "{}"}}', '{"de": "Maus"}\n'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    assert read(LAYOUTS[layout], "pairs.csv").pairs == ANIMALS


@pytest.mark.parametrize(
    "text",
    [
        "English\tEnglisch\nGerman\tDeutsch\n",
        "it\tes\nwe\twir\n",
        "sentence 1\tSatz 1\nsentence 2\tSatz 2\n",
        "question 1\tanswer 1\nquestion 2\tanswer 2\n",
        "I\tyo\nhe\tel\n",
        "1\tone\n2\ttwo\n3\tthree\n",
        '"Hello."\t"Hallo."\nYes.\tJa.\n',
        '"Hello.\t"Hallo.\nYes.\tJa.\nBye."\tTschüss."\n',
        "Yes, I do; so?\tJa, schon; und?\nNo, not; so?\tNein, nicht; und?\n",
        "#1 fan\t<script>=1+1\n[sic]\t{x} \\n NA\n",
    ],
)
def test_text_is_not_mistaken_for_structure(read, text):
    assert read(text).pairs == [tuple(line.split("\t")) for line in text.splitlines()]


def test_typed_semicolons_with_commas_and_quotations(read):
    text = '"Wait," he said.;Warte, sagte er.\nYes, Tom.;Ja, Tom.\n'
    assert read(text).pairs == [tuple(line.split(";")) for line in text.splitlines()]


def test_commas_separate_although_most_sentences_have_a_semicolon(read):
    pairs = read('"a; b\nc",d\ne; f,"g, h"\ni; j,k\nl,m\n', "pairs.csv").pairs
    assert pairs == [("a; b c", "d"), ("e; f", "g, h"), ("i; j", "k"), ("l", "m")]


def test_every_quoted_cell_has_several_lines(read):
    pairs = read('"a\nb,","c\nd"\ne,f\ng,h\n', "pairs.csv").pairs
    assert pairs == [("a b,", "c d"), ("e", "f"), ("g", "h")]


def test_odd_line_breaks_stay_inside_their_line(read):
    assert read('a\u2028b,"c\rd"\ne\x85f,g\rh\n').pairs == [("a b", "c d"), ("e f", "g h")]


def test_the_notes_account_for_every_line(read):
    reading = read('Week 3\nen,de\ndog,Hund\n\ncat,\n,Kuh\n"a\nb",c\nen,de\nTotal\n')
    assert reading.pairs == [("dog", "Hund"), ("a b", "c")]
    assert [note.partition("pairs.txt: ")[2] for note in reading.notes] == [
        "comma-separated with CSV quoting, UTF-8, header on line 2; "
        "source is column 1 (en), target is column 2 (de).",
        "joined the lines of a cell in 1 row (line 7).",
        "skipped 1 row above the table (line 1).",
        "skipped 2 rows with no target (lines 5, 10).",
        "skipped 1 row with no source (line 6).",
        "skipped 1 row repeating the header (line 9).",
        "skipped 1 row left blank (line 4).",
    ]


@pytest.mark.parametrize(
    "text, columns",
    [
        (animals("{1}\t{0}"), "2,1"),
        (animals("{1},x,{0}", "German,French,English\n"), "english, German"),
        (animals("{1},{0}", "Title\nrechts,links\n"), "links,rechts"),
        (animals('{{"translation": {{"de": "{1}", "en": "{0}"}}}}'), "en,de"),
        ("dog\tHund\ncat\tKatze\ta pet\ncow\tKuh\n", "1,2"),
    ],
)
def test_columns_by_number_or_name(read, text, columns):
    assert read(text, columns=columns).pairs == ANIMALS


@pytest.mark.parametrize(
    "text, columns, message",
    [
        (animals("{},{},x{i} y", "en,de,fr\n"), None, r"3 \(fr\).*--columns 1,2"),
        (animals("{},{}", "en,de\n"), "en,fr", r"no column 'fr'.*1 \(en\), 2 \(de\)"),
        (animals("{},{}"), "0,1", "no column '0'"),
        (animals("{},{}"), "1,1", "twice"),
        (animals("{i},{}", "id,text\n"), None, "no second column"),
        ("a\tb\nc\td\te\nf\tg\n", None, "line 2 has 3 fields.*--columns 1,2"),
        ("a,b\nc, d,e\nf,g\n", "2,1", "line 2 has 3 fields"),
        ("a, b,c, d\ne, f,g, h\ni,j\n", None, "line 3 has 2 fields where the others have 4"),
        ("a,b\n" * 2000 + "c,d,e\n", None, "line 2001 has 3 fields"),
        ("Yes, thank you.\nNo, not now.\n", None, "no second column"),
        ('"a",b\n"c,d\ne,f\n', None, "line 2: a quoted cell is not closed"),
        ('{"en": "a", "de": "b"}\n{"en": "c",\n', None, "line 2: not a JSON Lines record"),
        ('{"text": "a"}\n', None, "no second column"),
        ('<?xml version="1.0"?>\n<tmx>', None, "XML"),
        ("en,de\n", None, "no pairs"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_file_is_refused(read, text, columns, message):
    with pytest.raises(InputError, match=f"pairs.txt.*{message}"):
        read(text, columns=columns)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_told_what_to_do(tmp_path, kind):
    archive = shutil.make_archive(str(tmp_path / "pairs"), kind, INPUTS / "same")
    with pytest.raises(InputError, match="(?i)unpack"):
        read_pairs(archive)


@pytest.mark.parametrize("level", [1, 6, 9])
def test_bzip2_is_known_at_any_level(read, level):
    with pytest.raises(InputError, match="Unpack"):
        read(bz2.compress(b"tea\tTee\n", level))


def test_the_size_limit_counts_unpacked_bytes(read):
    packed = gzip.compress((b"a" * 999 + b"\t" + b"b" * 999 + b"\n") * 600)
    with pytest.raises(InputError, match="more than 1 MB.*--max-corpus-mb"):
        read(packed, max_corpus_mb=1)
    assert len(read(packed, max_corpus_mb=2).pairs) == 600


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_the_size_limit_also_counts_lines(read, line_end):
    assert len(read(b"a\tb" + line_end * 20_000, max_corpus_mb=1).pairs) == 1
    with pytest.raises(InputError, match="more than 20,000 lines.*--max-corpus-mb"):
        read(b"a\tb" + line_end * 20_001, max_corpus_mb=1)


def test_a_raised_line_limit_holds_for_quoted_cells(read):
    assert read(f'"{"a" * 140_000}",b\n', max_line_chars=200_000).pairs == [("a" * 140_000, "b")]


def normalised(pairs):
    return [(normalise(source), normalise(target)) for source, target in pairs]


FRAGMENTS = [*'\t\n\r",; {}[]:1a\ufeff', "en", "de", "sep=;", "#deck column:1", '{"a":"b"}']


@seeded
@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_any_file_gives_clean_pairs_or_a_message(read, content):
    try:
        pairs = read(content).pairs
    except InputError as error:
        assert "pairs.txt" in str(error)
    else:
        assert pairs and pairs == normalised(pairs) and all(map(all, pairs))
