"""Copies files from object storage or the web to local disk, through fsspec."""

import glob
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, first_line
from spatial_health.sources import Progress
from spatial_health.sources.archive import require_free_space
from spatial_health.sources.discovery import TABLE_MARKERS, inside_table
from spatial_health.sources.formats import FORMATS, SIDECARS_READ, data_suffix
from spatial_health.sources.reading import missing_extra
from spatial_health.sources.urls import OpenStore, is_url, is_web, public_name

_STORES = ("s3", "s3a", "gs", "gcs", "abfs", "abfss", "az")
_QUERY = re.compile(r"\?[^\s'\"]*=\S*")
_REFUSED = (401, 403)
# For the replies of services, whose URLs have no extension.
_SUFFIX_BY_MEDIA_TYPE = {
    "json": ".json",
    "csv": ".csv",
    "kmz": ".kmz",
    "kml": ".kml",
    "gpx": ".gpx",
    "spreadsheetml": ".xlsx",
    "xml": ".gml",
    "geopackage": ".gpkg",
    "flatgeobuf": ".fgb",
    "parquet": ".parquet",
    "tiff": ".tif",
    "/zip": ".zip",
}


def _without_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = _QUERY.sub("", record.getMessage()), ()
    record.exc_info = None  # it names the URL too
    return True


logging.getLogger("fsspec.http").addFilter(_without_queries)  # it logs each URL that it opens


def fetch(
    patterns: Sequence[str], folder: Path, open_store: OpenStore | None, progress: Progress
) -> list[str]:
    """Local paths for `patterns`. Those that are URLs are copied into `folder`, with sidecars."""
    paths: list[str] = []
    for url in dict.fromkeys(patterns):
        if not is_url(url):
            paths.append(url)
            continue
        download = _Download(url, folder, lambda name: progress(name, 0, None))
        with _explaining_errors(public_name(url)):
            found = download.from_web() if is_web(url) else download.from_store(open_store or _open)
            if not found:
                raise FileNotFoundError
        paths += map(str, found)
    return paths


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except SpatialHealthError:
        raise
    except ImportError as error:
        raise missing_extra(name, error, "remote") from None
    except FileNotFoundError:
        raise CouldNotCheck(f"{name} does not exist, and matches no file") from None
    except Exception as error:  # each storage client has its own
        refused = isinstance(error, PermissionError) or _status(error) in _REFUSED
        cause = _QUERY.sub("", first_line(error))
        raise (ConfigError if refused else CouldNotCheck)(f"cannot fetch {name}: {cause}") from None


def _status(error: Exception) -> object:
    codes = (getattr(error, name, None) for name in ("status", "status_code"))
    return next(filter(None, codes), None)


def _open(url: str) -> tuple[Any, str]:
    """A store that finds its own credentials, as its cloud's other tools do."""
    if urlsplit(url).scheme not in _STORES:
        raise ConfigError(
            f"{public_name(url)} is not a local path, nor an s3, gs, abfs or http URL; "
            "for a database, use --dsn"
        )
    import fsspec

    store, key = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    return store, key


def _web() -> Any:
    import aiohttp
    import fsspec

    # No limit on the whole, so that a large file may take its time.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
    return fsspec.filesystem(
        "http",
        encoded=True,  # encoding a signed URL anew would break its signature
        use_listings_cache=False,
        client_kwargs={"timeout": timeout, "trust_env": True},
    )


def _sidecars(name: str) -> list[str]:
    suffix = PurePosixPath(name).suffix
    endings = [ending.format(suffix) for ending in SIDECARS_READ.get(suffix.lower(), ())]
    spellings = dict.fromkeys([*endings, *(e.upper() for e in endings)])
    return [name.removesuffix(suffix) + ending for ending in spellings]


@dataclass
class _Download:
    url: str
    folder: Path
    on_file: Callable[[str], None]

    def from_store(self, open_store: OpenStore) -> list[Path]:
        if _QUERY.search(self.url):
            raise ConfigError(
                f"{public_name(self.url)} has a query, which only an http URL may have"
            )
        store, key = open_store(self.url)
        key = key.rstrip("/")
        # A name may have brackets in it, and then is no glob.
        literal = not glob.has_magic(key) or ("*" not in key and store.exists(key))
        matches = {key: store.info(key)} if literal else store.glob(key, detail=True)
        if not literal or matches[key]["type"] != "file":
            self._require_outside_tables(store, key)
        files = {name: facts for name, facts in matches.items() if facts["type"] == "file"}
        for name in [sidecar for main in files for sidecar in _sidecars(main)]:
            if name not in files:
                # Without the right to list, S3 refuses a key that does not exist.
                with suppress(FileNotFoundError, PermissionError):
                    files[name] = store.info(name)
        for prefix in matches.keys() - files.keys():
            files |= store.find(prefix, detail=True)
        files = {n: f for n, f in files.items() if f["type"] == "file" and not n.endswith("/")}
        require_free_space(public_name(self.url), sum(f["size"] or 0 for f in files.values()))
        for name, facts in files.items():
            self._copy(store, name, self._target(name), facts["size"])
        return [path for path in map(self._target, matches) if path.exists()]

    def _require_outside_tables(self, store: Any, key: str) -> None:
        for parent in PurePosixPath(key).parents[:-1]:
            for kind, marker in TABLE_MARKERS.items() if not glob.has_magic(str(parent)) else ():
                with suppress(PermissionError):
                    if store.glob(f"{parent}/{marker}"):
                        raise inside_table(public_name(self.url), kind)

    def from_web(self) -> list[Path]:
        store = _web()
        address, mark, query = quote(self.url, safe="%/:?#[]@!$&'()*+,;=~").partition("?")
        addresses = [address]
        # The web has no listing but an index page's links.
        if "*" in address:
            addresses = [found for found in store.glob(address) if "?" not in found]
        elif address.endswith("/") and not query:
            addresses = [found for found in store.find(address) if "?" not in found]
        return [self._web_file(store, found, mark + query) for found in addresses]

    def _web_file(self, store: Any, address: str, query: str) -> Path:
        facts: dict[str, Any] = {}
        with suppress(FileNotFoundError):  # fsspec's word for any failure; the copy names the cause
            facts = store.info(address + query)
        name = unquote(urlsplit(address).path)
        if data_suffix(name) not in FORMATS:
            media_type = facts.get("mimetype", "") if query or not data_suffix(name) else ""
            name += next((s for part, s in _SUFFIX_BY_MEDIA_TYPE.items() if part in media_type), "")
        target = first = self._target(name)
        number = 1
        while query and target.exists():  # the pages of one query differ only after the `?`
            target = first.with_name(f"{(number := number + 1)}-{first.name}")
        require_free_space(public_name(self.url), facts.get("size") or 0)
        self._copy(store, address + query, target, facts.get("size"))

        for sidecar, copy in zip(_sidecars(address), _sidecars(str(target)), strict=False):
            try:
                self._copy(store, sidecar + query, Path(copy), None)
            except Exception as error:
                # A signature is good for one file only, so a refusal is no more than an absence.
                if not (isinstance(error, FileNotFoundError) or _status(error) in (400, *_REFUSED)):
                    raise
        return target

    def _target(self, key: str) -> Path:
        # A key may contain "..", and must still land inside the folder.
        parts = [part for part in key.split("/") if part not in ("", ".", "..")]
        address = urlsplit(public_name(self.url))
        return self.folder.joinpath(f"{address.scheme}-{address.netloc}", *parts or ["index"])

    def _copy(self, store: Any, source: str, target: Path, size: int | None) -> None:
        self.on_file(target.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        store.get_file(source, str(target))
        if (arrived := target.stat().st_size) < (size or 0):
            raise OSError(f"{arrived:,} of the {size:,} bytes of {target.name} arrived")
