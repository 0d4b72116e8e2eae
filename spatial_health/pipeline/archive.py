"""Finds the past editions in some files and folders, and the dataset that each belongs to."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spatial_health.common.dates import date_in, without_dates
from spatial_health.config.matching import datasets_for
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError
from spatial_health.pipeline import editions
from spatial_health.pipeline.editions import Edition
from spatial_health.pipeline.inputs import dataset_name
from spatial_health.sources.discovery import list_files
from spatial_health.sources.formats import format_of, is_document, is_named_as_document
from spatial_health.sources.urls import is_url, public_name


@dataclass
class Archive:
    editions: dict[str, list[Edition]]
    """By dataset, oldest first."""
    left_out: list[str] = field(default_factory=list)
    """Files that have no date, are of no known type, or belong to no dataset that was asked for."""


def find(patterns: Sequence[str], datasets: Mapping[str, Options], wanted: str | None) -> Archive:
    """`datasets` are the configured ones. With `wanted`, only that dataset's editions are found."""
    for url in filter(is_url, patterns):
        raise ConfigError(f"backtest reads files on disk: download {public_name(url)} first")
    listing = list_files(patterns)
    files = [file for file in listing.files.values() if not _is_about_the_data(file)]
    if not files:
        raise ConfigError(f"{', '.join(patterns)} has no file of a known type")
    root = Path(os.path.commonpath([file.parent for file in files]))
    dated = {file: holder for file in files if (holder := _holder_of_date(file, root))}
    if dated:
        owned = _by_dataset(dated, datasets, wanted)
        sizes = Counter(dated.values())
        found = {name: _dated_editions(own, dated, sizes) for name, own in owned.items()}
    else:
        entries = sorted({root / file.relative_to(root).parts[0] for file in files})
        owners = _configured_owners(entries[0], root, datasets)
        name = wanted or next(iter(owners), None) or _name_of(root)
        owned, found = {name: files}, {name: editions.by_number([*map(_shown, entries)])}
    used = {file for own in owned.values() for file in own}
    unused = [_shown(file) for file in files if file not in used]
    return Archive(dict(sorted(found.items())), [*unused, *listing.unknown, *listing.orphans])


def _is_about_the_data(file: Path) -> bool:
    return is_document(file) or (is_named_as_document(file) and not date_in(file.name))


def _holder_of_date(file: Path, root: Path) -> Path | None:
    """The file, or the folder above it whose name gives it its date."""
    if date_in(file.name):
        return file
    if (date := date_in(str(file))) in (None, date_in(str(root))):
        return None
    return [folder for folder in file.parents if date_in(str(folder)) == date][-1]


def _by_dataset(
    dated: Mapping[Path, Path], datasets: Mapping[str, Options], wanted: str | None
) -> dict[str, list[Path]]:
    configured: dict[str, list[Path]] = defaultdict(list)
    others: dict[str, list[Path]] = defaultdict(list)
    owners: dict[str, list[str]] = {}
    for file, holder in dated.items():
        if (series := without_dates(str(file))) not in owners:
            owners[series] = _configured_owners(file, holder, datasets)
        for name in owners[series]:
            configured[name].append(file)
        if not owners[series]:
            others[_name_of(holder)].append(file)
    if not wanted:
        return configured or others
    own = configured.get(wanted) or others.get(wanted) or [f for o in others.values() for f in o]
    if not own:
        raise ConfigError(f"these are editions of {', '.join(configured)}, and none of {wanted}")
    return {wanted: own}


def _configured_owners(file: Path, holder: Path, datasets: Mapping[str, Options]) -> list[str]:
    """Those that `check` would take for the file, or else those that go by its name."""
    if found := datasets_for(Options(path=file), datasets, None):
        return found
    for name in map(_name_of, (file, holder, holder.parent)):
        if name in datasets:
            return [name]
        if found := [own for own, dataset in datasets.items() if name in _names(own, dataset)]:
            return found
    return []


def _names(name: str, dataset: Options) -> set[str]:
    """What the files of a dataset's editions may be called."""
    table = dataset.table or name
    spellings = name, table, table.rpartition(".")[2]
    names = {dataset_name(Options(table=spelling)) for spelling in spellings}
    return names | ({dataset_name(Options(path=dataset.path))} if dataset.path else set())


def _name_of(path: Path) -> str:
    return dataset_name(Options(path=path))


def _dated_editions(
    files: list[Path], dated: Mapping[Path, Path], sizes: Mapping[Path, int]
) -> list[Edition]:
    """A dated folder whose files are all the dataset's is read as a whole, as `check` would."""
    own = Counter(dated[file] for file in files)
    whole = {
        holder for holder, count in own.items() if count == sizes[holder] and not format_of(holder)
    }
    return editions.by_date({_shown(dated[f] if dated[f] in whole else f) for f in files})


def _shown(path: Path) -> str:
    """From the working folder, unless that would lose its date."""
    near = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return str(near if date_in(str(near)) == date_in(str(path)) else path)
