"""The instructor's secret. Only seeds made from it leave its file, and none leads back to it."""

import hmac
import os
import secrets
from pathlib import Path

from minitransformer.errors import InputError, warn
from minitransformer.files import writing

FILE = "secret.txt"
SHORTEST = 20  # characters; a student could try every short one against their own problem


def seed_from(key: str, purpose: str) -> str:
    return hmac.new(key.encode(), purpose.encode(), "sha256").hexdigest()[:32]


def secret_of(folder: Path) -> str:
    """The folder's secret, or a new one that has not been saved yet."""
    path = folder / FILE
    if not path.exists():
        if (outer := folder.resolve().parent / FILE).is_file():
            warn(
                f"{folder} is inside the course folder {outer.parent}, and gets a new secret. If "
                "you meant that course, delete the new folder, and give the outer one's path."
            )
        return secrets.token_hex(16)
    try:
        secret = path.read_text("utf-8-sig").strip()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    if len(secret) < SHORTEST:
        raise InputError(
            f"The secret in {path} could be guessed. Give it {SHORTEST} characters or more, or "
            "remove the file to have one made."
        )
    return secret


def save_secret(folder: Path, secret: str) -> tuple[Path, bool]:
    path = folder / FILE
    if path.exists():
        return path, False
    with writing(path):
        folder.mkdir(parents=True, exist_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secret + "\n")
    return path, True
