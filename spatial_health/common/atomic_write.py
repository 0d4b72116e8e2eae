"""Atomic file writes: an output appears complete or not at all."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from spatial_health.model.errors import CouldNotCheck, first_line

_TOKEN_BYTES = 4


class Draft:
    """A hidden temporary file. It is deleted at the end of its `with` block unless published."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial = path.with_name(f".{path.name}.{os.urandom(_TOKEN_BYTES).hex()}.partial")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._partial.unlink()

    @contextmanager
    def writing(self, *errors: type[Exception]) -> Iterator[Path]:
        # Write under a plain name in a temporary folder: pyogrio misreads a `!` in the path.
        with _explaining(self.path, *errors), TemporaryDirectory(prefix="spatial-health-") as tmp:
            yield (file := Path(tmp, f"draft{self.path.suffix.lower()}"))
            shutil.move(file, self._partial)

    def publish(self) -> None:
        with _explaining(self.path):
            self._partial.replace(self.path)


@contextmanager
def atomic_write(path: Path, *errors: type[Exception]) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` if the block succeeds."""
    with Draft(path) as draft:
        with draft.writing(*errors) as file:
            yield file
        draft.publish()


def remove(path: Path) -> None:
    """Delete `path`, and any drafts of it left by a killed process."""
    drafts = path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 2 * _TOKEN_BYTES}.partial")
    with _explaining(path):
        for file in (path, *drafts):
            file.unlink(missing_ok=True)


@contextmanager
def _explaining(path: Path, *errors: type[Exception]) -> Iterator[None]:
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise CouldNotCheck(f"cannot write {path}: {cause}") from None
