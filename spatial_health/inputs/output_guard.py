"""Stops an output from overwriting an input or an unrelated file, or landing in the next batch."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from spatial_health.config import datasets
from spatial_health.config.file import sqlite_path
from spatial_health.config.options import Options, as_list
from spatial_health.config.output_files import OUTPUT_FILES, OutputKind
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.sources.formats import is_document, is_file
from spatial_health.sources.urls import is_url

Outputs = Mapping[str, tuple[str | Path, OutputKind]]
"""Files to be written, by the option or the flag that names each."""
_LOCAL_URL = re.compile(r"^(file|local)://", re.IGNORECASE)


def outputs_of(options: Options) -> Outputs:
    named = ((option, getattr(options, option), kind) for option, kind in OUTPUT_FILES.items())
    return {option: (path, kind) for option, path, kind in named if path}


def data_of(options: Options) -> list[str]:
    """The files, folders, globs and URLs of the batch, the reference, and what rules name."""
    found = as_list(options.path or ())
    for own in (options, *options.layer_options.values()):
        found += [*as_list(own.reference or ()), *as_list(own.expectations.within or ())]
        others = (link.other for link in own.expectations.links)
        found += [other.partition("#")[0] for other in others if is_file(other)]
    return found


def require_harmless(outputs: Outputs, options: Options) -> None:
    """Raise if writing `outputs` would destroy or pollute data. `options` name the inputs."""
    ledger = options.ledger and sqlite_path(options.ledger)
    taken = {_identity(datasets.file_of(options)): "the config file"}
    taken |= {_identity(ledger): "the ledger"} if ledger else {}
    for option, (name, kind) in outputs.items():
        path = Path(name).expanduser()
        if kind.suffixes and path.suffix.lower() not in kind.suffixes:
            raise ConfigError(f"the name of {option} must end in {' or '.join(kind.suffixes)}")
        if (other := taken.setdefault(_identity(path), option)) != option:
            raise ConfigError(f"{option} needs a file of its own: {name} is also {other}")
        for pattern in data_of(options):
            if is_among(path, pattern):
                raise among_the_data(option, pattern)
        require_own_kind(option, path, kind)


def among_the_data(option: str, pattern: str) -> ConfigError:
    return ConfigError(f"{option} would be written over or among the data in {pattern}")


def require_own_kind(option: str, path: Path, kind: OutputKind) -> None:
    try:
        replaceable = kind.may_replace(path)
    except OSError as error:
        raise CouldNotCheck(f"cannot write {path}: {error.strerror}") from None
    if not replaceable:
        raise ConfigError(
            f"{option} would replace {path.name}, which is not {kind.name}: name another file"
        )


def is_among(output: Path, pattern: str) -> bool:
    """Whether a file, folder or glob includes `output`, now or once it is written."""
    if is_url(pattern := _LOCAL_URL.sub("", pattern)):
        return False
    named = Path(pattern).expanduser()
    if _identity(named) == _identity(output):
        return True
    if is_document(output):  # documents are not read as data
        return False
    places = {_identity(output)}
    if not output.name.startswith("."):
        places.add(folder := _identity(output.parent))
        fits = not named.exists() and fnmatch(output.name, named.name)
        if fits and folder in map(_identity, _matches(named.parent)):
            return True
    return any(_identity(path) in places for match in _matches(named) for path in _tree(match))


def _matches(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    # With the slash, `a/**` also gives `a` itself.
    whole = f"{pattern}/" if pattern.name == "**" else str(pattern)
    return [*map(Path, glob.glob(whole, recursive=True))]  # noqa: PTH207


def _tree(path: Path) -> Iterator[Path]:
    """Walk `path` as the batch reader does: follow symlinks and skip hidden files."""
    yield path
    yield from map(Path, glob.iglob(f"{glob.escape(str(path))}/**", recursive=True))  # noqa: PTH207


def _identity(path: Path) -> object:
    """Device and inode, so that links and case variants of a path compare equal."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
