"""Names a download so that its extension reflects its format."""

import re
from pathlib import Path

from spatial_health.sources import formats
from spatial_health.sources.urls import last_name
from spatial_health.sources.vector.service_errors import first_tag
from spatial_health.sources.web_client import Reply

_SUFFIX_BY_START = {
    b"{": ".json",
    b"[": ".json",
    b"\x1e": ".json",
    b"PK\x03\x04": ".zip",
    b"SQLite format 3\0": ".gpkg",
    b"fgb\x03": ".fgb",
    b"PAR1": ".parquet",
    b"LASF": ".las",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), ".tif"),
}
_ZIPPED = {"kmz": ".kmz", "spreadsheetml": ".xlsx"}
# Fallback by media type substring, for CSV and for replies too broken to sniff.
_SUFFIX_BY_MEDIA_TYPE = {
    "json": ".json",
    "kml": ".kml",
    "gpx": ".gpx",
    "gml": ".gml",
    "xml": ".gml",
    "csv": ".csv",
    "text/": ".csv",
}


def stated(reply: Reply, *, listed: bool) -> tuple[str, str | None]:
    """(file name, the URL that supplied it), from the URL, `Content-Disposition` or a redirect.

    The name is empty if none shows the format. `listed` is whether an index page linked to it.
    """
    own = Path(last_name(reply.url))
    has_query = "?" in reply.url
    # A script may be called `export.html` or `roads.map`, and answer its query with data.
    script = has_query and re.search("json|csv|[xgk]ml|zip", reply.media_type)
    if formats.data_suffix(own.name) in formats.FORMATS or (formats.is_known(own) and not script):
        return own.name, reply.url
    if listed and own.suffix and not has_query:
        return own.name, reply.url  # such as `a.json.bak`, which is not to be read as data
    offered = re.split(r"[/\\\0]", reply.file_name)[-1].lstrip(".")
    for name, url in ((offered, None), (last_name(reply.final_url), reply.final_url)):
        useful = formats.is_known(Path(name)) and formats.data_suffix(name) != ".xml"
        if useful and (listed or not formats.is_document(Path(name))):
            return name, url
    return "", None


def suffix_by_content(reply: Reply) -> str:
    """The extension that the content suggests, or "" for an unknown format."""

    def by_media_type(suffixes: dict[str, str]) -> str:
        return next((suffix for part, suffix in suffixes.items() if part in reply.media_type), "")

    if tag := first_tag(reply.file):
        return {"kml": ".kml", "gpx": ".gpx"}.get(tag, ".gml")
    start = reply.start().removeprefix(b"\xef\xbb\xbf").lstrip()
    by_start = next((s for mark, s in _SUFFIX_BY_START.items() if start.startswith(mark)), "")
    if by_start == ".zip":
        return by_media_type(_ZIPPED) or by_start
    if start.startswith(b"[") and "csv" in reply.media_type:
        return ".csv"  # its first column may be called `[id]`
    return by_start or by_media_type(_SUFFIX_BY_MEDIA_TYPE)
