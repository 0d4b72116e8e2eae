"""Finds the past editions in some files and folders, and the dataset that each belongs to."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from spatial_health.common.dates import date_in, without_dates
from spatial_health.config.matching import datasets_for
from spatial_health.config.options import Options, as_list
from spatial_health.inputs import edition_files
from spatial_health.inputs.dataset_names import dataset_name
from spatial_health.inputs.edition_files import EditionFiles
from spatial_health.model.errors import ConfigError, SpatialHealthError
from spatial_health.sources import contents
from spatial_health.sources.discovery import list_files
from spatial_health.sources.formats import document_words, format_of, is_document
from spatial_health.sources.reading import FirstPasses, ReadOptions
from spatial_health.sources.urls import is_url, public_name

_Files = dict[Path, str | None]
"""A dataset's files, each with its layer name, or None to take that from the options."""
_WILDCARDS = re.compile(r"\[.*?\]|[*?]")


@dataclass
class Archive:
    editions: dict[str, list[EditionFiles]]
    """By dataset, oldest first."""
    left_out: list[str] = field(default_factory=list)
    """Files with no date, an unknown format, or no requested dataset."""


def find(patterns: Sequence[str], datasets: Mapping[str, Options], wanted: str | None) -> Archive:
    """`datasets` are the configured ones. With `wanted`, only that dataset's editions are found."""
    for url in filter(is_url, patterns):
        raise ConfigError(f"backtest reads files on disk: download {public_name(url)} first")
    listing = list_files(patterns)
    files = [file for file in listing.files.values() if not _is_documentation(file)]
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
        owners = _owners([entries[0], root], datasets, _names_of_editions(datasets))
        name = wanted or next(iter(owners), None) or _name_of(root)
        owned = {name: dict.fromkeys(files)}
        found = {name: edition_files.by_number([*map(_shown, entries)])}
    used = {file for own in owned.values() for file in own}
    unused = [_shown(file) for file in files if file not in used]
    return Archive(dict(sorted(found.items())), [*unused, *listing.unknown, *listing.orphans])


def _is_documentation(file: Path) -> bool:
    return is_document(file) or (bool(document_words(file)) and not date_in(file.name))


def _holder_of_date(file: Path, root: Path) -> Path | None:
    """The file or ancestor folder whose name supplies the file's date."""
    if date_in(file.name):
        return file
    if (date := date_in(str(file))) in (None, date_in(str(root))):
        return None
    return [folder for folder in file.parents if date_in(str(folder)) == date][-1]


def _by_dataset(
    dated: Mapping[Path, Path], datasets: Mapping[str, Options], wanted: str | None
) -> dict[str, _Files]:
    configured: dict[str, _Files] = defaultdict(dict)
    others: dict[str, _Files] = defaultdict(dict)
    series_in = defaultdict(set)
    for holder in dated.values():
        series_in[holder.parent].add(without_dates(holder.name))
    names = _names_of_editions(datasets)
    owners = dict[str, list[str]]()
    for file, holder in dated.items():
        if (series := without_dates(str(file))) not in owners:
            # Match by the folder's name too, unless it holds several series of files.
            folder = [holder.parent] if len(series_in[holder.parent]) == 1 else []
            owners[series] = _owners([file, holder, *folder], datasets, names)
        layers = dict.fromkeys(owners[series]) or _owners_of_layers(file, names)
        for name, layer in layers.items():
            configured[name][file] = layer
        if not layers:
            others[_name_of(holder)][file] = None
    if not wanted:
        return configured or others
    unclaimed = dict.fromkeys(file for own in others.values() for file in own)
    if not (own := configured.get(wanted) or others.get(wanted) or unclaimed):
        raise ConfigError(f"these are editions of {', '.join(configured)}, and none of {wanted}")
    return {wanted: own}


def _owners(
    places: Sequence[Path], datasets: Mapping[str, Options], names: Mapping[str, list[str]]
) -> list[str]:
    """The datasets that `check` would pick for `places[0]`, or else those named like any of `places`."""
    by_name = (names.get(_name_of(place)) for place in places)
    return datasets_for(Options(path=places[0]), datasets, None) or next(filter(None, by_name), [])


def _owners_of_layers(file: Path, names: Mapping[str, list[str]]) -> dict[str, str | None]:
    """For a file that is a dump of a whole schema, the layer of each dataset."""
    if not (names and contents.is_database([str(file)])):
        return {}
    with suppress(SpatialHealthError), FirstPasses() as copies:
        members = contents.of_files([str(file)], ReadOptions(first_passes=copies), {}).members
        return {
            owner: member.layer
            for layer, member in members.items()
            for owner in names.get(dataset_name(Options(table=layer)), ())
        }
    return {}


def _names_of_editions(datasets: Mapping[str, Options]) -> dict[str, list[str]]:
    """Map each possible file or layer name to its datasets. An exact dataset name takes precedence."""
    names = defaultdict(list)
    for name, dataset in datasets.items():
        table = dataset.table or dataset.schema or name
        own = {
            dataset_name(Options(table=each)) for each in (name, table, table.rpartition(".")[2])
        }
        own |= {_name_of(Path(_WILDCARDS.sub("", path))) for path in as_list(dataset.path or ())}
        for spelling in own:
            names[spelling].append(name)
    return names | {name: [name] for name in datasets}


def _name_of(path: Path) -> str:
    return dataset_name(Options(path=path))


def _dated_editions(
    files: _Files, dated: Mapping[Path, Path], sizes: Mapping[Path, int]
) -> list[EditionFiles]:
    """Group files into editions. A dated folder with only this dataset's files is read as a whole."""
    own = Counter(dated[file] for file in files)
    whole = {
        holder for holder, count in own.items() if count == sizes[holder] and not format_of(holder)
    }
    layers = {_shown(dated[f] if dated[f] in whole else f): layer for f, layer in files.items()}
    return [replace(each, layer=layers[each.paths[0]]) for each in edition_files.by_date(layers)]


def _shown(path: Path) -> str:
    """The path relative to the working directory, unless that would drop its date."""
    near = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return str(near if date_in(str(near)) == date_in(str(path)) else path)
