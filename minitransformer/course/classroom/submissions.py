"""Filing an LMS's download as submitted/STUDENT/NAME/NAME.ipynb.

A file's name says who sent it, and its text says which assignment it is. No name from a download
ever becomes part of a path.
"""

import hashlib
import io
import json
import re
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any, NamedTuple

from minitransformer.course.classroom import pickup
from minitransformer.course.classroom.roster import Roster, Student
from minitransformer.course.publishing.notebooks import write_new
from minitransformer.errors import InputError
from minitransformer.files import move, write_whole

# What each site puts in front of the name that a student gave their file.
MOODLE = re.compile(r"(?P<who>.+?)_(?P<account>\d+)_assignsubmission_")
CANVAS = re.compile(
    r"(?P<who>.+?)([_-]late)?_(?P<account>\d+)_((?P<order>[1-9]\d*)_|text\.|link\.)"
)
BLACKBOARD = re.compile(r"(?P<who>.+?)_attempt_(?P<order>\d{4}(-\d\d){2,5})")  # who: TITLE_USERNAME
CLUTTER = re.compile(
    r"(^|/)(__MACOSX/|\.ipynb_checkpoints/|__pycache__/|\._|\.DS_Store$|Thumbs\.db$)"
    r"|\.lesson(\.txt)?$|_attempt_[\d-]+\.txt$"
)
MADE_FOR = re.compile(r'^MADE_FOR = "(.+?)"', re.MULTILINE)
NO_ZIP = (zipfile.BadZipFile, NotImplementedError, ValueError, IndexError)  # from a damaged one
MOST_MB = 100  # in one file
DEEPEST = 3  # zips within zips
SHORTEST_NUMBER = 5  # digits; a shorter id is as likely to be a version, a lesson or a year
LEAST_SHARE = 1 / 3  # of an assignment's own lines, for a notebook to be known as that assignment
RESULTS, TIMESTAMP = "results.json", "timestamp.txt"


class Sender(NamedTuple):
    students: set[str]  # everyone whom the file's name fits
    account: str = ""  # the site's own number for the sender
    order: int = 0  # higher in a later attempt; 0 if the site does not say


class Upload(NamedTuple):
    path: str
    sender: Sender
    content: bytes
    assignment: str | None  # None if its text does not say


class Collection(NamedTuple):
    assignment: str
    filed: dict[str, str]  # what was done, by student
    left: list[tuple[str, str]]  # each file that was not filed, and why
    missing: list[Student]


def assignments_in(course: Path) -> dict[str, Path]:
    """The instructor's notebook of each assignment, for Otter or for nbgrader."""
    sources = [path for path in course.glob("source/*/*.ipynb") if path.stem == path.parent.name]
    return {path.stem: path for path in sorted([*course.glob("masters/*.ipynb"), *sources])}


def place_of(course: Path, student: str, name: str) -> Path:
    return course / "submitted" / student / name / f"{name}.ipynb"


def cells_of(content: bytes) -> list[dict[str, Any]]:
    """A notebook's cells, each with its source as one string. Empty for any other file."""
    try:
        cells = json.loads(content.decode("utf-8-sig"))["cells"]
        return [c | {"source": "".join(c["source"])} for c in cells if c["cell_type"]]
    except (ValueError, TypeError, LookupError, RecursionError):
        return []


def made_for_another(content: bytes, student: str) -> str | None:
    code = "\n".join(cell["source"] for cell in cells_of(content) if cell["cell_type"] == "code")
    return next((id for id in MADE_FOR.findall(code) if id.casefold() != student.casefold()), None)


def collect(course: Path, download: Path, roster: Roster, name: str | None = None) -> Collection:
    """File one assignment's notebooks from a zip, a folder or a single file."""
    known = assignments_in(course)
    if not known:
        raise InputError(f"{course} has no assignments in source/ or masters/.")
    if name is not None and name not in known:
        raise InputError(f"{course} has no assignment {name}. It has {', '.join(sorted(known))}.")
    if course.resolve().is_relative_to(download.resolve()):
        raise InputError(f"{download} holds the course itself. Give only the site's download.")
    uploads, left = _uploads(download, Senders(roster), _telltale_lines(course))
    name = name or _usual_assignment(uploads, left, download)
    by_student = defaultdict(list)
    for upload in uploads:
        if upload.assignment not in (name, None):
            left.append((upload.path, f"this is {upload.assignment}, not {name}"))
        elif len(upload.sender.students) == 1:
            by_student[min(upload.sender.students)].append(upload)
        else:
            fits = " and ".join(sorted(upload.sender.students)) or "nobody on the roster"
            left.append((upload.path, f"its name fits {fits}"))
    filed = {}
    for student, sent in by_student.items():
        if doubt := _doubt(sent, place_of(course, student, name)):
            left += [(upload.path, f"{student}: {doubt}") for upload in sent]
            continue
        last = max(sent, key=_rank)
        filed[student] = _file(course, student, name, last)
        for upload in (upload for upload in sent if upload.content != last.content):
            copy, _ = write_new(_copy_of(course, student, name, upload.content), upload.content)
            left.append((upload.path, f"{student} has a later or better one. This is in {copy}"))
    missing = [each for each in roster.students if not place_of(course, each.id, name).exists()]
    return Collection(name, filed, sorted(left), missing)


class Senders:
    """Who sent a file. A site's part of its name outranks whatever the student called it."""

    def __init__(self, roster: Roster) -> None:
        self.ids: dict[str, set[str]] = defaultdict(set)
        self.names: dict[str, set[str]] = defaultdict(set)
        for student in roster.students:
            for id in student.ids:
                for spelling in (id, id.partition("@")[0], _unaccented(id)):
                    self.ids[spelling].add(student.id)
            words = student.name.replace(",", " ").split()
            for turn in range(len(words)):  # Ann Doe, or Doe Ann
                self.names[_letters("".join(words[turn:] + words[:turn]))].add(student.id)
        self.names.pop("", None)
        self.ids |= {student.id.casefold(): {student.id} for student in roster.students}
        in_canvas = roster.students if roster.from_canvas else []
        self.canvas_ids = {student.cells["ID"]: {student.id} for student in in_canvas}

    def of(self, path: str) -> Sender:
        parts = unicodedata.normalize("NFC", path).casefold().split("/")
        for part in parts:
            if readings := list(self._by_site(part)):
                best = max(readings, key=lambda sender: len(sender.students))
                return best._replace(students={s for each in readings for s in each.students})
        return Sender({student for part in parts for student in self._mentioned(part)})

    def _by_site(self, part: str) -> Iterator[Sender]:
        if label := MOODLE.match(part):
            yield Sender(self._named(label["who"]), label["account"])
        if label := BLACKBOARD.match(part):
            ends = [label["who"][mark.end() :] for mark in re.finditer("^|_", label["who"])]
            students = next((self.ids[end] for end in ends if end in self.ids), set())
            yield Sender(students, order=int(label["order"].replace("-", "")))
        if label := CANVAS.match(part):
            named = self._named(label["who"])
            numbered = (self.canvas_ids or self.ids).get(label["account"], set())
            if self.canvas_ids:  # the number decides, unless the name is someone else's
                students = numbered if numbered <= named else numbered | named
            else:  # the roster's numbers may not be Canvas's, so they only tell namesakes apart
                students = named & numbered or named
            yield Sender(students, label["account"], int(label["order"] or 0))

    def _named(self, text: str) -> set[str]:
        return self.names.get(_letters(text), set())

    def _mentioned(self, part: str) -> Iterator[str]:
        """Ids and names that stand as whole words, and not within a longer one such as ann.lee."""
        found = {}
        for first, last in combinations_with_replacement(list(re.finditer(r"[^\W_]+", part)), 2):
            text = part[first.start() : last.end()]
            if text.isdigit() and len(text) < SHORTEST_NUMBER and text != part.partition(".")[0]:
                continue
            if students := self.ids.get(text) or self._named(text):
                found[first.start(), last.end()] = students
        for (start, end), students in found.items():
            if sum(other[0] <= start and end <= other[1] for other in found) == 1:
                yield from students


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _unaccented(text).casefold()))


def _files(download: Path) -> Iterator[tuple[str, bytes | str]]:
    """Each file's path within the download, and its bytes or else why there are none."""
    if download.is_dir():
        for path in sorted(filter(Path.is_file, download.rglob("*"))):
            yield from _unpacked(path.relative_to(download).as_posix(), path.read_bytes(), 1)
    elif ".ipynb" in download.name.lower() and download.suffix.lower() != ".zip":
        yield download.name, download.read_bytes()
    else:
        try:
            with zipfile.ZipFile(download) as archive:
                yield from _members(archive, "", 1)
        except NO_ZIP:
            raise InputError(f"{download} is not a whole zip file. Download it again.") from None


def _members(archive: zipfile.ZipFile, above: str, depth: int) -> Iterator[tuple[str, bytes | str]]:
    for member in (member for member in archive.infolist() if not member.is_dir()):
        path = member.filename.replace("\\", "/")
        if not member.flag_bits & 0x800:  # many programs write UTF-8 without setting its flag
            decoded = path.encode("cp437", "replace").decode("utf-8", "replace")
            path = path if "\ufffd" in decoded or "?" in decoded else decoded
        try:
            if member.file_size > MOST_MB * 10**6:
                yield above + path, f"it has more than {MOST_MB} MB"
            else:
                yield from _unpacked(above + path, archive.read(member), depth)
        except Exception:  # each kind of compression has errors of its own
            yield above + path, "it cannot be unpacked: it is damaged, or has a password"


def _unpacked(path: str, content: bytes, depth: int) -> Iterator[tuple[str, bytes | str]]:
    if not path.lower().endswith(".zip"):
        yield path, content
    elif depth == DEEPEST:
        yield path, "it is inside too many other zips"
    else:
        try:
            yield from _members(zipfile.ZipFile(io.BytesIO(content)), path + "/", depth + 1)
        except NO_ZIP:
            yield path, "this zip is damaged"


def _uploads(
    download: Path, senders: Senders, telltale: list[tuple[str, set[str]]]
) -> tuple[list[Upload], list[tuple[str, str]]]:
    """The notebooks, whatever their names end in, and the other files with what is wrong."""
    uploads, left = [], []
    for path, content in _files(download):
        if CLUTTER.search(path):
            continue
        if isinstance(content, str):
            left.append((path, content))
        elif not (lines := _lines(content)):
            damaged = re.search(r"\.ipynb(\.json|\.txt)?$", path.lower())
            left.append((path, "it is empty or damaged" if damaged else "it is not a notebook"))
        elif pickup.TITLE in lines:
            left.append((path, "this is the class's pick-up notebook, not the one that it fetches"))
        else:
            shares = [(len(lines & own) / len(own), name) for name, own in telltale if own]
            share, name = max(shares, default=(0, ""))
            content = content.removeprefix("\ufeff".encode())  # which nbformat cannot read
            uploads.append(
                Upload(path, senders.of(path), content, name if share >= LEAST_SHARE else None)
            )
    return uploads, left


def _lines(content: bytes) -> set[str]:
    return {line.strip() for cell in cells_of(content) for line in cell["source"].splitlines()}


def _telltale_lines(course: Path) -> list[tuple[str, set[str]]]:
    """For each notebook of the course: its assignment, and its lines that no other one has."""
    notebooks = [
        (name, _lines(path.read_bytes()))
        for name, source in assignments_in(course).items()
        for path in [source, *(course / "personal" / name).glob("*/*.ipynb")]
    ]
    owners = Counter(line for _, line in {(n, line) for n, lines in notebooks for line in lines})
    return [(name, {line for line in lines if owners[line] == 1}) for name, lines in notebooks]


def _usual_assignment(uploads: list[Upload], left: list[tuple[str, str]], download: Path) -> str:
    """A download is for one assignment. A stray must not replace what was handed in for its own."""
    counts = Counter(upload.assignment for upload in uploads if upload.assignment)
    for name in (name for name, count in counts.items() if 2 * count > counts.total()):
        return name
    if not uploads:
        reasons = "".join(f" {path!r}: {why}." for path, why in left[:3])
        raise InputError(f"{download} holds no notebook to file.{reasons}")
    found = " and ".join(sorted(counts)) or "no assignment that this course knows"
    raise InputError(f"{download} holds notebooks of {found}. Choose with --assignment NAME.")


def _rank(upload: Upload) -> tuple[bool, int]:
    return upload.assignment is not None, upload.sender.order


def _doubt(sent: list[Upload], place: Path) -> str | None:
    """Why none of a student's notebooks can be taken as the one to grade."""
    last = max(sent, key=_rank)
    if len({upload.sender.account for upload in sent} - {""}) > 1:
        return "the site has several people with this name"
    if len({upload.content for upload in sent if _rank(upload) == _rank(last)}) > 1:
        return "several notebooks differ, and their names do not say which is the last"
    if not last.assignment and place.exists() and place.read_bytes() != last.content:
        return f"it has little of the assignment's text, so {place} stays"
    return None


def _copy_of(course: Path, student: str, name: str, content: bytes) -> Path:
    """Every version is kept under its hash, which also shows whether it was collected before."""
    digest = hashlib.sha256(content).hexdigest()[:12]
    return course / "collected" / name / student / f"{digest}.ipynb"


def _file(course: Path, student: str, name: str, upload: Upload) -> str:
    place, copy = place_of(course, student, name), _copy_of(course, student, name, upload.content)
    old = place.read_bytes() if place.exists() else None
    done = f"filed {upload.path}"
    if old == upload.content:
        done = "already filed"
    elif old is not None and copy.exists():
        return f"{upload.path} was collected before, so {place} stays. To go back, remove that"
    else:
        if old is not None:
            kept, _ = write_new(_copy_of(course, student, name, old), old)
            for path in filter(Path.exists, map(place.with_name, (RESULTS, TIMESTAMP))):
                move(path, kept.with_suffix(f".{path.name}"))
            done += f" in place of {kept}. Grade it again, written answers too"
        # nbgrader grades a submission again only if its timestamp is later than before.
        place.parent.mkdir(parents=True, exist_ok=True)
        write_whole(place.with_name(TIMESTAMP), datetime.now(timezone.utc).isoformat(" "))
        write_whole(place, upload.content)
    write_new(copy, upload.content)
    if other := made_for_another(upload.content, student):
        done += f". It was made for {other}"
    return done if upload.assignment else f"{done}. Look at it: it has little of {name}'s text"
