"""Lists the layers in a delivery's files or schema, and locates each."""

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from spatial_health.common.names import find_layer, plain_name, undated
from spatial_health.common.wording import first_few
from spatial_health.model.profile import Profile
from spatial_health.sources import formats, no_progress
from spatial_health.sources.archive import unpacked
from spatial_health.sources.discovery import list_files
from spatial_health.sources.reading import NotSpatial, ReadOptions, SeveralLayers, find_name
from spatial_health.sources.walk import Walk, listed

_DATABASES = (".gpkg", ".gdb")


@dataclass(frozen=True, kw_only=True)
class Member:
    """Where one layer is: in files, or in a table."""

    paths: tuple[str, ...] = ()
    layer: str | None = None
    """Its name in those files."""
    table: str | None = None
    unpacked: bool = False
    """Whether the paths point to temporary copies."""


@dataclass(frozen=True, kw_only=True)
class Named:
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
    names = [files[0].name, files[0].stem]
    if files[0].suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(files[0]) as zipped:
            names += [part for name in zipped.namelist() for part in name.split("/")]
    return any(formats.data_suffix(name) in _DATABASES for name in names)


def of_files(
    paths: Sequence[str], options: ReadOptions, named: Mapping[str, Named], copies: ExitStack
) -> Contents:
    """List the layers in files, merging those of the same name. Archives unpack into `copies`."""
    contents, unread = Contents(), []
    options = replace(options, layer=None, id_column=None, lists_layers=True, named_layers=[*named])
    for name, path, is_copy in _files(paths, "", contents, copies):
        by_file = next((n for n, own in named.items() if _is_file_of(n, own, name, path)), None)
        layers: Sequence[str | None] = [named[by_file].layer if by_file else None]
        if not by_file or (not layers[0] and formats.data_suffix(name) in formats.WITH_LAYERS):
            layers = _layers_in(path, name, options) or (layers if by_file else [])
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
                layer=layer if layer == known.layer else None,
                unpacked=is_copy or known.unpacked,
            )
    if unread:
        note = f"not read, since the config names no such layer: {first_few(unread)}"
        contents.remarks = contents.remarks.merge(Profile.remarking(notes=[note]))
    return contents


def of_tables(tables: Mapping[str, str], named: Mapping[str, Named]) -> Contents:
    """`tables` maps each plain table name to its quoted SQL name."""
    members = (Member(table=table) for table in tables.values())
    return Contents(dict(zip(_names(list(tables), named), members, strict=True)))


def _files(
    paths: Sequence[str], prefix: str, contents: Contents, copies: ExitStack
) -> Iterator[tuple[str, Path, bool]]:
    listing, damage = listed(paths, prefix)
    contents.remarks = contents.remarks.merge(Profile.remarking(damage=damage))
    for name, path in listing.files.items():
        if path.suffix.lower() == ".zip" and not prefix:
            folder = copies.enter_context(unpacked(path, name))
            yield from _files([str(folder)], f"{name}/", contents, copies)
        else:
            yield prefix + name, path, bool(prefix)


def _layers_in(path: Path, name: str, options: ReadOptions) -> Sequence[str | None]:
    """The file's layer names: `[None]` for a single-layer file, and `[]` if it has no geometry."""
    if formats.format_of(path) in ("raster", "pointcloud.las"):
        return [None]
    if formats.is_named_as_document(path) and formats.data_suffix(name) in formats.MOSTLY_DOCUMENTS:
        return []
    try:
        with closing(Walk(options, no_progress).read([str(path)], name)) as parts:
            next(parts, None)
    except SeveralLayers as found:
        return found.names
    except NotSpatial:
        return []
    return [None]


def _is_file_of(layer: str, named: Named, name: str, path: Path) -> bool:
    """Whether the file matches the layer's `path` or, without one, it or a folder has the layer's name."""
    if named.paths:
        return any(own.match(pattern) for pattern in named.paths for own in (path, Path(name)))
    return find_name(layer, [undated(_stem(part)) for part in Path(name).parts]) is not None


def _stem(name: str) -> str:
    return Path(formats.without_suffix(formats.without_suffix(name, ".gz"), ".zip")).stem


def _names(layers: Sequence[str], named: Mapping[str, Named]) -> Iterable[str]:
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
