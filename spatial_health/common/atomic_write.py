"""Output files that appear whole, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spatial_health.model.errors import CouldNotCheck, first_line


@contextmanager
def atomic_write(path: Path, *errors: type[Exception]) -> Iterator[Path]:
    """A temporary file to write, which takes the place of `path` if the block succeeds."""
    partial = path.with_name(f".{path.name}.partial")
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        # Under a plain name elsewhere, since pyogrio would misread a `!` in the path.
        with TemporaryDirectory(prefix="spatial-health-") as folder:
            yield (draft := Path(folder, f"draft{path.suffix.lower()}"))
            shutil.move(draft, partial)
        partial.replace(path)
    except caught as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise CouldNotCheck(f"cannot write {path}: {cause}") from None
    finally:
        partial.unlink(missing_ok=True)
