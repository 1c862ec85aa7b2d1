"""Bytes to lines: gzip, encodings, line ends and the limits on size."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from minitransformer.data.text import normalise
from minitransformer.errors import InputError

CHUNK_BYTES = 1 << 16
GZIP = b"\x1f\x8b"
BYTE_ORDER_MARKS = {  # UTF-32's first: one of them begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNPACK = "an archive. Unpack it, and give the text file inside"
_SAVE_SHEET = "save the sheet as 'CSV UTF-8'"
NOT_TEXT = {
    b"PK\x03\x04": f"a workbook or a zip archive. For a workbook, {_SAVE_SHEET}; unpack an "
    "archive; export an Anki deck as plain text",
    b"\xd0\xcf\x11\xe0": f"an Office file. Open it, and {_SAVE_SHEET}",
    b"PAR1\x15": "a Parquet file. Export it as JSON Lines or CSV",
    b"%PDF-": "a PDF. Copy the sentences into a text file",
    b"{\\rtf": "rich text. Save it as plain text",
    **{b"BZh%d1AY" % level: _UNPACK for level in range(1, 10)},
    **dict.fromkeys([b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"(\xb5/\xfd"], _UNPACK),
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a user's files. Each field is also an option of the command line."""

    encoding: str | None = None  # UTF-8 if None; a byte-order mark in the file wins
    columns: str | None = None  # source and target: "2,1" or "German,English"
    max_line_chars: int = 100_000
    max_corpus_mb: int = 200  # of each file, after unpacking

    def __post_init__(self) -> None:
        for name in ("max_line_chars", "max_corpus_mb"):
            value = getattr(self, name)
            if type(value) is not int or value < 1:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} must be a whole number above 0, not {value!r}.")
        if self.columns is not None:
            names = self.columns.split(",") if isinstance(self.columns, str) else []
            if len(names) != 2 or not all(name.strip() for name in names):
                raise InputError(
                    f"--columns takes two numbers or names, source first, such as 2,1 or "
                    f"German,English. It cannot be {self.columns!r}."
                )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError, TypeError):
                raise InputError(
                    f"--encoding {self.encoding!r} is not a text encoding. Common ones are utf-8, "
                    "cp1252, utf-16-le, gbk and shift_jis."
                ) from None


DEFAULT_OPTIONS = ReadOptions()


def read_lines(
    stream: BinaryIO, name: str, options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[str]:
    """Each line of `stream`, normalised, as soon as it has arrived. Blank lines are kept."""
    return map(normalise, split_lines(unpacked(stream, name), name, options))


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were already taken from it put back in front."""

    def __init__(self, head: bytes, stream: BinaryIO) -> None:
        self._head, self._stream = io.BytesIO(head), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _chunks(stream: Any) -> Iterator[bytes]:
    """What has arrived so far. The first chunk is long enough to tell the kind of file."""
    read = getattr(stream, "read1", stream.read)  # `read` waits for a full chunk on a pipe
    signatures = [GZIP, *BYTE_ORDER_MARKS, *NOT_TEXT]
    head = b""
    while any(s != head and s.startswith(head) for s in signatures):
        if not (more := read(CHUNK_BYTES)):
            yield head
            return
        head += more
    yield head
    yield from iter(lambda: read(CHUNK_BYTES), b"")


def unpacked(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """The bytes of a text file, gzipped or not, in chunks."""
    try:
        chunks = _chunks(stream)
        head = next(chunks)
        if head.startswith(GZIP):
            chunks = _chunks(gzip.GzipFile(fileobj=io.BufferedReader(_Rejoined(head, stream))))
            head = next(chunks)
        for signature, kind in NOT_TEXT.items():
            if head.startswith(signature):
                raise InputError(f"{name} is not plain text but {kind}.")
        if head.startswith(GZIP) or head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head:
            raise InputError(f"{name} is not plain text but {_UNPACK}.")
        yield head
        yield from chunks
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Fetch it again.") from None


def encoding_of(head: bytes, options: ReadOptions) -> str:
    marked = (name for mark, name in BYTE_ORDER_MARKS.items() if head.startswith(mark))
    return next(marked, options.encoding or "utf-8")


def _decoded(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[str]:
    """The text up to the first byte that is wrong, and then a UnicodeError that says so."""
    chunk = next(chunks)
    encoding = encoding_of(chunk, options)
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while chunk:
            yield decoder.decode(chunk)
            chunk = next(chunks, b"")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            yield error.object[: error.start].decode(encoding, errors="ignore")
        raise UnicodeError(encoding.upper()) from None


def split_lines(chunks: Iterator[bytes], name: str, options: ReadOptions) -> Iterator[str]:
    """Lines as they stand in the file. LF ends a line; CR does so only in a file with no LF.

    `str.splitlines` would also break at U+2028, U+0085 and a stray CR, and so shift one side of
    a corpus against the other.
    """
    limit = options.max_line_chars
    count, pending, line_end = 0, "", ""  # the line end is not known at first

    def too_long(number: int) -> InputError:
        return InputError(
            f"{name}, line {number}: longer than {limit:,} characters. Put one sentence or pair "
            "on each line, or raise --max-line-chars."
        )

    def checked(line: str) -> str:
        nonlocal count
        count += 1
        line = line.rstrip("\r").lstrip("\ufeff")
        if "\0" in line:
            raise InputError(
                f"{name}, line {count}: has a NUL character, so this is not text, or it is UTF-16 "
                "without a byte-order mark. Save it as UTF-8, or give --encoding utf-16-le."
            )
        if len(line) > limit:
            raise too_long(count)
        return line

    try:
        for text in _decoded(chunks, options):
            pending += text
            if "\n" in text:
                if line_end == "\r":
                    raise too_long(1)
                line_end = "\n"
            elif not line_end and len(pending) > limit + 2:  # so that a file of CRs streams too
                line_end = "\r"
            if line_end:
                *lines, pending = pending.split(line_end)
                yield from map(checked, lines)
            if len(pending) > limit + 2:  # room for a byte-order mark and a CR
                raise too_long(count + 1)
    except UnicodeError as encoding:
        number = count + 1 + (pending.count("\r") if not line_end else 0)
        raise InputError(
            f"{name}, line {number}: not {encoding}. Save the file as UTF-8, or name its encoding, "
            "such as --encoding cp1252 (Western Windows), gbk (Chinese) or shift_jis (Japanese)."
        ) from None
    *lines, last = [pending] if line_end else pending.split("\r")
    yield from map(checked, lines)
    if last.lstrip("\ufeff"):
        yield checked(last)
