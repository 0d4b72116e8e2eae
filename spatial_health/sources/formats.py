"""Classifies a file by its name: a data format, a sidecar or a document."""

import re
from pathlib import Path, PurePosixPath

_READERS = {
    "vector.gdal": ".gpkg .fgb .gdb",
    "vector.shapefile": ".shp",
    "vector.mapinfo": ".tab .mif",
    "vector.parquet": ".parquet .geoparquet .pq",
    "vector.geojson": ".geojson .json .geojsonl .geojsons .geojsonseq .ndjson .jsonl "
    ".esrijson .topojson",
    "vector.delimited": ".csv .tsv .txt",
    "vector.workbook": ".xlsx .xlsm",
    "vector.kml": ".kml",
    "vector.gml": ".gml .xml",
    "vector.gpx": ".gpx",
    "raster": ".tif .tiff",
    "pointcloud.las": ".las .laz",
    "archive": ".zip .kmz .gz",
}
FORMATS = {suffix: reader for reader, suffixes in _READERS.items() for suffix in suffixes.split()}
"""By extension, the module under `sources` that reads it."""
EXTRAS = {"raster": "raster", "pointcloud.las": "pointcloud", "vector.delta": "delta"}
"""By module, the pip extra that installs its dependencies."""
WITH_LAYERS = (".gpkg", ".gdb", ".xlsx", ".xlsm", ".kml", ".gml", ".xml", ".gpx", ".topojson")
MOSTLY_DOCUMENTS = (".txt", ".xml")
"""These are data if they turn out to have geometry, and otherwise documents."""

_RASTER_SIDECARS = (".tfw", ".tifw", ".wld", "{}.aux.xml", "{}.msk")
_SIDECARS_READ = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".map", ".dat", ".id", ".ind", ".dbf"),
    ".mif": (".mid",),
    ".gpkg": ("{}-wal",),
    ".tif": _RASTER_SIDECARS,
    ".tiff": _RASTER_SIDECARS,
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx", ".xlsm"), (".prj",)),
}
"""By extension, the suffixes of its sidecars. `{}` stands for the extension itself."""
MAIN_FILES = {".shx": ".shp", ".map": ".tab", ".id": ".tab", ".mid": ".mif"}
"""Sidecars that cannot stand alone, each with the extension of its main file."""
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".filepart", ".tmp")

_SIDECARS = (
    ".shx .dbf .map .dat .id .ind .mid .tfw .tifw .wld .ovr .msk .aux .rrd .rpb .imd .lax .lasx "
    ".gpkg-wal .gpkg-shm .xml"
)
_WITHOUT_DATA = (
    ".prj .cpg .cst .qix .sbn .sbx .fbn .fbx .ain .aih .atx .ixs .mxs .qpj .qmd .csvt .xsd .gfs "
    ".qml .sld .lyr .lyrx .qlr .lock .crc .md5 .sha1 .sha256 .sha512 .sig"
)
_DOCUMENTS = (
    ".md .rst .pdf .doc .docx .odt .rtf .htm .html .css .xsl .png .jpg .jpeg .gif .svg "
    ".log .yml .yaml .toml .ini .qgs .qgz .mxd .aprx"
)
_DOCUMENT_NAME = re.compile(
    r"(?<![a-z])(read_?me|licen[cs]e|copying|notice|changelog|manifest|metadata|datapackage|schema"
    r"|checksums?|(md5|sha\d+)sums?)(?![a-z])"
)
_HOUSEKEEPING = re.compile(
    r"layer_styles|qgis_projects|spatial_ref_sys|ogr_empty_table"
    r"|(gpkg|gpkgext|rtree|sqlite|st_aux|st_spindex)_.*|.*__attach(rel)?"
    r"|gdb_(item|spatialrefs|systemcatalog|dbtune|replica|tables_last|editingtemplate|locks).*"
    r"|t_\d+_(dirtyareas|pointerrors|lineerrors|polyerrors)|fras_.*",
    re.IGNORECASE,
)


def is_housekeeping(table: str) -> bool:
    """Whether it is a system table of QGIS, ArcGIS, GDAL or PostGIS, such as `layer_styles`."""
    return bool(_HOUSEKEEPING.fullmatch(table))


def format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if path.is_dir():
        if (path / "_delta_log").is_dir():
            return "vector.delta"
        return FORMATS[suffix] if suffix == ".gdb" else None
    return None if suffix == ".gdb" else FORMATS.get(suffix)


def without_suffix(name: str, suffix: str) -> str:
    """Like `str.removesuffix`, but `name` may have the lower-case `suffix` in any case."""
    return name[: -len(suffix)] if name.lower().endswith(suffix) else name


def data_suffix(name: str) -> str:
    """The extension, or that of the file inside a `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix


def is_file(name: str) -> bool:
    """Whether a link's target is a path or URL, rather than a layer or table name."""
    path = name.partition("#")[0]
    return "/" in path or "\\" in path or Path(path).suffix.lower() in FORMATS


def is_layer(name: str) -> bool:
    """Whether a link's target is a layer, rather than a file or a schema-qualified table."""
    return not is_file(name) and "." not in name


def sidecars_read(name: str) -> list[str]:
    """The possible names of this file's sidecars."""
    name = without_suffix(name, ".gz")
    suffix = PurePosixPath(name).suffix
    endings = [ending.format(suffix) for ending in _SIDECARS_READ.get(suffix.lower(), ())]
    spellings = dict.fromkeys([*endings, *(e.upper() for e in endings)])
    return [name.removesuffix(suffix) + ending for ending in spellings]


def is_known(path: Path) -> bool:
    """Whether the name alone says what the file is."""
    suffixes = (*FORMATS, *_SIDECARS.split(), *_WITHOUT_DATA.split(), *UNFINISHED)
    return data_suffix(path.name) in suffixes or is_document(path) or is_marker(path)


def is_sidecar(path: Path, stems: set[Path]) -> bool:
    """`stems` are the batch's data files, without their extensions."""
    suffix = path.suffix.lower()
    owner = path.with_suffix("")
    if suffix in _WITHOUT_DATA.split():
        return True
    # As in dem.tif.aux.xml, further extensions may follow the data file's own.
    inner = (*FORMATS, ".aux", ".vat")
    longer = (own for own in (owner, owner.with_suffix("")) if own.suffix.lower() in inner)
    owners = (owner, *(own.with_suffix("") for own in longer))
    return suffix in _SIDECARS.split() and not stems.isdisjoint(owners)


def is_marker(path: Path) -> bool:
    """Whether it is a marker file, such as Spark's `_SUCCESS`."""
    if path.name.endswith("_$folder$"):  # Hadoop's stand-in for a folder in object storage
        return True
    return (path.name.startswith("_") and not path.suffix) or path.name.lower() == "thumbs.db"


def document_words(path: Path) -> set[str]:
    """The words in a file's name that suggest a document, such as "readme"."""
    return {found[0] for found in _DOCUMENT_NAME.finditer(path.stem.lower())}


def is_document(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _DOCUMENTS.split() or bool(not suffix and document_words(path))


def omits_nulls(suffixes: str) -> bool:
    """Whether any of these formats may leave out a column that is null in every row."""
    readers = "vector.geojson", "vector.kml", "vector.gml", "vector.gpx", "archive"
    return any(FORMATS.get(suffix) in readers for suffix in suffixes.split())
