"""A wheel of the code that is running, made with no build tool, checkout or network.

A wheel is a zip of the package, beside a folder of metadata that lists each file's hash.
"""

import csv
import io
from base64 import urlsafe_b64encode
from configparser import ConfigParser
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from minitransformer.errors import InputError
from minitransformer.files import write_whole, writing
from minitransformer.version import __version__

PACKAGE = Path(__file__).parents[2]
WHEEL_NAME = f"minitransformer-{__version__}-py3-none-any.whl"
INFO = f"minitransformer-{__version__}.dist-info"
WHEEL = "Wheel-Version: 1.0\nGenerator: minitransformer\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# This wheel goes to students, and these pages have the answers to what a class is asked.
FOR_INSTRUCTORS = (
    "course-site.md",
    "grading.md",
    "handout.md",
    "own-lessons.md",
    "quiz.md",
    "teaching.md",
    "wiring.md",
    "writing-lessons.md",
)


def write_wheel(folder: Path) -> Path:
    """Write the wheel into `folder`, over one of the same name."""
    content = wheel_bytes()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / WHEEL_NAME, content)
    return folder / WHEEL_NAME


def wheel_bytes() -> bytes:
    """The wheel. It holds no dates, so the same code gives the same bytes."""
    setup = checkouts_setup()
    metadata = _installed_metadata() if setup is None else _metadata_from(setup)
    metadata["WHEEL"] = WHEEL.encode()
    files = {name: path.read_bytes() for name, path in package_files().items()}
    files |= {f"{INFO}/{name}": metadata[name] for name in sorted(metadata)}
    files[f"{INFO}/RECORD"] = _record(files)
    result = io.BytesIO()
    with ZipFile(result, "w") as archive:
        for name, content in files.items():
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # a plain, readable file
            archive.writestr(entry, content, ZIP_DEFLATED)
    return result.getvalue()


def package_files(for_students: bool = True) -> dict[str, Path]:
    """Each file of the package, by its name in a wheel. A checkout has docs/ outside it."""
    folders, patterns = {"minitransformer": PACKAGE}, ["*"]
    if (setup := checkouts_setup()) is not None:
        folders["minitransformer/docs"] = PACKAGE.parent / "docs"
        patterns = ["*.py", *setup["options.package_data"]["*"].replace(",", " ").split()]
    files = {}
    for prefix, folder in folders.items():
        for path in (path for pattern in patterns for path in folder.rglob(pattern)):
            parts = path.relative_to(folder).parts
            if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in parts):
                files["/".join([prefix, *parts])] = path
    left_out = [f"minitransformer/docs/{name}" for name in FOR_INSTRUCTORS if for_students]
    return {name: files[name] for name in sorted(files) if name not in left_out}


def checkouts_setup() -> ConfigParser | None:
    """setup.cfg, if this is a checkout. An editable install's own metadata may be out of date."""
    setup = ConfigParser()
    setup.read(PACKAGE.parent / "setup.cfg", "utf-8")
    return setup if setup.get("metadata", "name", fallback="") == "minitransformer" else None


def _installed_metadata() -> dict[str, bytes]:
    info = PACKAGE.parent / INFO
    if not (info / "METADATA").is_file():
        raise InputError(
            f"Cannot make a wheel, because {PACKAGE} has neither {INFO} nor setup.cfg beside it. "
            "Install the package with pip, and try again."
        )
    paths = [info / "METADATA", info / "entry_points.txt", *info.rglob("LICENSE")]
    return {path.relative_to(info).as_posix(): path.read_bytes() for path in paths}


def _metadata_from(setup: ConfigParser) -> dict[str, bytes]:
    about, options = setup["metadata"], setup["options"]
    lines = [
        "Metadata-Version: 2.4",
        "Name: minitransformer",
        f"Version: {__version__}",
        f"Summary: {about['description']}",
        f"License: {about['license']}",
        "License-File: LICENSE",
        *(f"Classifier: {line}" for line in _lines(about["classifiers"])),
        f"Description-Content-Type: {about['long_description_content_type']}",
        f"Requires-Python: {options['python_requires']}",
        *(f"Requires-Dist: {line}" for line in _lines(options["install_requires"])),
    ]
    for extra, requirements in setup["options.extras_require"].items():
        lines.append(f"Provides-Extra: {extra}")
        for name, _, marker in (line.partition(";") for line in _lines(requirements)):
            condition = f"({marker.strip()}) and " if marker else ""
            lines.append(f'Requires-Dist: {name}; {condition}extra == "{extra}"')
    lines += ["", (PACKAGE.parent / "README.md").read_text("utf-8")]
    scripts = ["[console_scripts]", *_lines(setup["options.entry_points"]["console_scripts"]), ""]
    return {
        "METADATA": "\n".join(lines).encode(),
        "entry_points.txt": "\n".join(scripts).encode(),
        "licenses/LICENSE": (PACKAGE.parent / "LICENSE").read_bytes(),
    }


def _lines(value: str) -> list[str]:
    return value.strip().splitlines()


def _record(files: dict[str, bytes]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, content in files.items():
        digest = urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()
        writer.writerow([name, f"sha256={digest}", len(content)])
    writer.writerow([f"{INFO}/RECORD", "", ""])
    return text.getvalue().encode()
