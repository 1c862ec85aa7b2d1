"""What a user may state about a file. It wins over whatever the reader would work out."""

from dataclasses import dataclass

from minitransformer.errors import InputError

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ","}
CHOICES = {"separator": tuple(SEPARATORS), "quotes": ("csv", "text"), "header": ("yes", "no")}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a user's files. Each field is also an option of the command line."""

    encoding: str | None = None  # UTF-8 if None; a byte-order mark in the file wins
    columns: str | None = None  # source and target: "2,1" or "German,English"
    max_line_chars: int = 100_000
    max_corpus_mb: int = 200  # of each file, after unpacking
    separator: str | None = None  # these three take one of their CHOICES
    quotes: str | None = None
    header: str | None = None

    def __post_init__(self) -> None:
        for name in ("max_line_chars", "max_corpus_mb"):
            value = getattr(self, name)
            if type(value) is not int or value < 1:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} must be a whole number above 0, not {value!r}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"--{name} must be {' or '.join(choices)}, not {value!r}.")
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
