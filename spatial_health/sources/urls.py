"""Telling URLs from paths, and naming them without their secrets."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit

OpenStore = Callable[[str], tuple[Any, str]]
"""Gives the fsspec filesystem of an object storage URL, and its key there."""
STORES = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **dict.fromkeys(("abfss", "abfs", "az"), "abfss"),
}
"""By each scheme of object storage, the one that it is an alias of."""
STORE_QUERY = re.compile(r"\?[^/]*=.*")
"""In the URL of an object, any other `?` is a glob, as in `year=202?/month=01`."""
# Of WFS and ArcGIS. A reason such as "unknown layer" needs them, and they are never secret.
_PUBLIC_PARAMETERS = "service request version typename typenames outputformat srsname f outfields"
_QUERY_IN_TEXT = re.compile(r"\?[^\s'\"]*=\S*")


def is_url(path: str) -> bool:
    return "://" in path


def is_web(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """A URL without its query and its password, which may be new on every run. A path stays."""
    if is_web(path):
        return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", path)[0], count=1)
    if is_url(path):  # `name@` is a connection or a container here
        return re.sub(r"(://[^/:@]*):[^@]*@", r"\1@", STORE_QUERY.sub("", path), count=1)
    return path


def without_secrets(text: str, *urls: str) -> str:
    """What a server or a client library says, without what it repeats of queries and passwords."""
    secrets = set()
    for url in urls:
        login = re.match(r"\w+://[^/:]*:([^/]*)@", url)
        pairs = (pair.split("=", 1) for pair in url.partition("?")[2].split("&"))
        values = [pair[-1] for pair in pairs if pair[0].lower() not in _PUBLIC_PARAMETERS.split()]
        # Shorter values, as in `where=1=1`, would blank out digits and syllables all over.
        for secret in [*(login.groups() if login else ()), *(v for v in values if len(v) > 3)]:
            plain = unquote(secret)
            secrets |= {secret, plain, unquote_plus(secret), quote(plain, safe=""), quote(plain)}
    text = _QUERY_IN_TEXT.sub("", text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def encoded(url: str) -> str:
    """With spaces and the like escaped. What is escaped already stays, as a signature needs."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=~", errors="surrogateescape")


def last_name(url: str) -> str:
    """The name of the file or the service that a web URL ends in."""
    return PurePosixPath(unquote(urlsplit(url).path).replace("\0", "")).name.removeprefix("..")


def local_copy(folder: Path, url: str, key: str) -> Path:
    """Where in `folder` the copy of `key` goes, which is on the same host as `url`."""
    # A key may contain "..", and must still land inside the folder.
    parts = [part for part in key.split("/") if part not in ("", ".", "..")]
    address = urlsplit(public_name(url))
    return folder.joinpath(f"{address.scheme}-{address.netloc}", *parts)
