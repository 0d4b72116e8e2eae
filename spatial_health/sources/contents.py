"""Lists the layers in a delivery's files or schema, and locates each."""

import gzip
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from spatial_health.common.names import find_layer, plain_name, undated
from spatial_health.common.wording import first_few
from spatial_health.model.errors import SpatialHealthError
from spatial_health.model.profile import Profile
from spatial_health.sources import formats, no_progress
from spatial_health.sources.archive import is_gzip, unpacked
from spatial_health.sources.discovery import list_files, root_of
from spatial_health.sources.reading import GEOMETRY_OPTIONS, NotSpatial, ReadOptions, find_name
from spatial_health.sources.walk import Walk, listed

_DATABASES = (".gpkg", ".gdb")
_WITH_LAYERS = {*formats.WITH_LAYERS} - {".kml"}  # its folders are read as one layer
_JSON = {suffix for suffix, reader in formats.FORMATS.items() if reader == "vector.geojson"}
_TOPOJSON = re.compile(rb'"(Topology|objects|arcs)"')


@dataclass(frozen=True, kw_only=True)
class Member:
    """Where one layer is: in files, or in a table."""

    paths: tuple[str, ...] = ()
    layer: str | None = None
    """Its name in those files."""
    table: str | None = None
    unpacked: bool = False
    """Whether the paths point to temporary copies."""
    root: Path | None = None
    """The folder of the whole delivery."""

    def under(self, options: ReadOptions) -> ReadOptions:
        return replace(options, layer=self.layer, root=self.root)


@dataclass(frozen=True, kw_only=True)
class LayerLocation:
    """A layer's location according to the options."""

    paths: Sequence[str] = ()
    layer: str | None = None


@dataclass
class Contents:
    members: dict[str, Member] = field(default_factory=dict)
    remarks: Profile = field(default_factory=Profile)
    most_in_one_file: int = 0

    @property
    def are_several(self) -> bool:
        """Whether one file has several layers, or archives hold several distinct layers."""
        packed = [member for member in self.members.values() if member.unpacked]
        return self.most_in_one_file > 1 or len(packed) > 1


def is_database(paths: Sequence[str]) -> bool:
    """Whether the paths are one GeoPackage or File Geodatabase, zipped or not. Those list quickly."""
    files = list(list_files(paths).files.values())
    if len(files) != 1:
        return False
    return any(formats.data_suffix(name) in _DATABASES for name in _names_in(files[0]))


def has_several_layers(paths: Sequence[str], options: ReadOptions) -> bool:
    """Whether a file or archive has several layers with geometry. Most formats need no opening."""
    options = replace(options, id_column=None, lists_layers=True)
    for file in list_files(paths).files.values():
        suffixes = [formats.data_suffix(name) for name in _names_in(file) if name[:1] != "."]
        if shapefiles := suffixes.count(".shp") + suffixes.count(".tab"):
            suffixes = [own for own in suffixes if own != ".xml"]  # their metadata
        if not {*_WITH_LAYERS, *_JSON}.isdisjoint(suffixes):
            with suppress(SpatialHealthError, OSError, EOFError, zlib.error):  # the read reports it
                for name, path, _ in _files([str(file)], "", Contents(), options):
                    if _may_have_layers(path) and sum(_layers_in(path, name, options).values()) > 1:
                        return True
        if shapefiles > 1 and {*formats.WITH_LAYERS}.isdisjoint(suffixes):
            return True
    return False


def _names_in(file: Path) -> set[str]:
    """The file's name or, for a zip, its stem and the names of the files and folders in it."""
    if file.suffix.lower() != ".zip":
        return {file.name}
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as zipped:
        return {file.stem, *(part for name in zipped.namelist() for part in name.split("/"))}
    return {file.stem}


def _may_have_layers(file: Path) -> bool:
    """TopoJSON may have any extension of JSON. Its first few keys tell it from GeoJSON."""
    if (suffix := formats.data_suffix(file.name)) not in _JSON - _WITH_LAYERS:
        return suffix in _WITH_LAYERS
    with gzip.open(file) if is_gzip(file) else file.open("rb") as opened:
        return bool(_TOPOJSON.search(opened.read(4096)))


def of_files(
    paths: Sequence[str], options: ReadOptions, named: Mapping[str, LayerLocation]
) -> Contents:
    """List the layers in files, merging those of the same name."""
    contents = Contents()
    unread = []
    root = root_of(paths)
    options = options.without(["layer", "id_column", *GEOMETRY_OPTIONS])
    options = replace(options, lists_layers=True, named_layers=[*named])
    for name, path, is_copy in _files(paths, "", contents, options):
        by_file = next((n for n, own in named.items() if _is_file_of(n, own, name, path)), None)
        layers: Sequence[str | None] = [named[by_file].layer if by_file else None]
        if not by_file or (not layers[0] and formats.data_suffix(name) in formats.WITH_LAYERS):
            layers = [*_layers_in(path, name, options)] or (layers if by_file else [])
        unread += [] if layers else [name]
        contents.most_in_one_file = max(contents.most_in_one_file, len(layers))
        names = _names([layer or _stem(name) for layer in layers], named)
        for layer, own in zip(
            layers, [by_file] if by_file and len(layers) == 1 else names, strict=True
        ):
            own = find_name(own, list(contents.members)) or own
            known = contents.members.get(own, Member(layer=layer))
            contents.members[own] = Member(
                paths=(*known.paths, str(path)),
                layer=known.layer if find_name(layer or "", [known.layer or ""]) else None,
                unpacked=is_copy or known.unpacked,
                root=None if is_copy else root,
            )
    if unread:
        note = f"not read, since the config names no such layer: {first_few(unread)}"
        contents.remarks = contents.remarks.merge(Profile.remarking(notes=[note]))
    return contents


def of_tables(tables: Mapping[str, str], named: Mapping[str, LayerLocation]) -> Contents:
    """`tables` maps each plain table name to its quoted SQL name."""
    members = (Member(table=table) for table in tables.values())
    return Contents(dict(zip(_names(list(tables), named), members, strict=True)))


def _files(
    paths: Sequence[str], prefix: str, contents: Contents, options: ReadOptions
) -> Iterator[tuple[str, Path, bool]]:
    listing, damage = listed(paths, prefix)
    contents.remarks = contents.remarks.merge(Profile.remarking(damage=damage))
    for name, path in listing.files.items():
        if path.suffix.lower() == ".zip" and not prefix:
            with options.reusing(path, partial(unpacked, path, name)) as folder:
                yield from _files([str(folder)], f"{name}/", contents, options)
        else:
            yield prefix + name, path, bool(prefix)


def _layers_in(path: Path, name: str, options: ReadOptions) -> Mapping[Any, bool]:
    """The file's layers, and whether each has geometry. A format without layers has one, None."""
    if formats.format_of(path) in ("raster", "pointcloud.las"):
        return {None: True}
    if formats.document_words(path) and formats.data_suffix(name) in formats.MOSTLY_DOCUMENTS:
        return {}
    try:
        with closing((walk := Walk(options, no_progress)).read([str(path)], name)) as parts:
            next(parts, None)
    except NotSpatial:
        return {}
    found: Mapping[Any, bool] = walk.readings[0].layers if walk.readings else {}
    return found or {None: True}


def _is_file_of(layer: str, named: LayerLocation, name: str, path: Path) -> bool:
    """Whether the file matches the layer's `path` or, without one, it or a folder has the layer's name."""
    if named.paths:
        return any(own.match(pattern) for pattern in named.paths for own in (path, Path(name)))
    return find_name(layer, [undated(_stem(part)) for part in Path(name).parts]) is not None


def _stem(name: str) -> str:
    return Path(formats.without_suffix(formats.without_suffix(name, ".gz"), ".zip")).stem


def _names(layers: Sequence[str], named: Mapping[str, LayerLocation]) -> Iterable[str]:
    """The layer names as the options spell them, without dates, so that they match across deliveries."""
    by_source = {own.layer or name: name for name, own in named.items()}
    taken = Counter(undated(layer).casefold() for layer in layers)
    alike = Counter(map(plain_name, layers))
    for layer in layers:
        plain = (
            undated(layer) if undated(layer) and taken[undated(layer).casefold()] == 1 else layer
        )
        found = find_name(layer, list(by_source))
        if not found and taken[undated(layer).casefold()] == 1:
            found = find_layer(layer, list(by_source))
        yield by_source[found] if found and alike[plain_name(layer)] == 1 else plain
