"""One file from the network, through pooch, which tries again and brings its own certificates."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from minitransformer.progress import is_quiet
from minitransformer.progress.bar import Bar

RETRIES = 2  # pooch waits for 1 s, and then for 2 s
TIMEOUT_SECONDS = 30


def download(base_url: str, file: str, sha256: str, most_bytes: int) -> bytes:
    """The file's checked bytes. Raises OSError, whose text is the cause."""

    def attempt(url: str, path: str, _: object) -> None:
        with _Bar(f"Downloading {file}", Path(path), most_bytes) as bar:
            unzipped = {"Accept-Encoding": "identity"}  # else the bar has the wrong total
            get = pooch.HTTPDownloader(bar, 2**16, timeout=TIMEOUT_SECONDS, headers=unzipped)
            get(url, path, None)

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)  # it would tell of the scratch folder
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            source = pooch.Pooch(scratch, f"{base_url}/", {file: sha256}, retry_if_failed=RETRIES)
            return Path(source.fetch(file, downloader=attempt)).read_bytes()
    except OSError as error:
        cause: BaseException = error
        while cause.__context__:  # "Connection refused" comes in three wrappers
            cause = cause.__context__
        raise OSError(str(cause)) from error
    except ValueError as error:
        raise OSError("what arrived has the wrong SHA-256 hash") from error
    finally:
        logger.setLevel(level)


class _Bar(Bar):
    """Follows the size of the file at `path`, and keeps that within bounds."""

    def __init__(self, label: str, path: Path, most_bytes: int) -> None:
        # Any delay keeps the bar hidden until the first update.
        shown: dict = {"disable": is_quiet(), "delay": 1e-6, "mininterval": 0}
        super().__init__(desc=label, unit="B", unit_scale=True, **shown)
        self.path, self.most_bytes = path, most_bytes

    def __bool__(self) -> bool:  # pooch asks, and tqdm's answer depends on knowing the total
        return True

    def update(self, n: float | None = 1) -> None:
        size = self.path.stat().st_size  # pooch's n is only an estimate
        super().update(size - self.n)
        if size > self.most_bytes:
            raise OSError("what arrives is larger than the file")

    def reset(self, total: float | None = None) -> None:
        """pooch does this at the end, to correct its estimates."""
