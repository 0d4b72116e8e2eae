"""Distinguishes URLs from paths, and strips their secrets."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, unquote_plus, urlsplit

OpenStore = Callable[[str], tuple[Any, str]]
"""Returns the fsspec filesystem and the key for an object storage URL."""
STORES = {
    **dict.fromkeys(("s3", "s3a"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **dict.fromkeys(("abfss", "abfs", "az"), "abfss"),
}
"""Maps each object storage scheme to its canonical name."""
STORE_QUERY = re.compile(r"\?[^/]*=.*")
"""A query string. Any other `?` in an object URL is a glob, as in `year=202?/month=01`."""
# WFS and ArcGIS parameters that are never secret, and that errors such as "unknown layer" need.
_PUBLIC_PARAMETERS = "service request version typename typenames outputformat srsname f outfields"
UNESCAPED_LOGIN = re.compile(r"(?<=://)[^/?#@:\[]*:(?!\d*[/?#])[^@]*[/?#].*@")
"""A user and a password that has /, ? or # in it. What follows the colon is then not a port."""
_QUERY_IN_TEXT = re.compile(r"\?[^\s'\"]*=\S*")


def is_url(path: str) -> bool:
    return "://" in path


def is_web(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """The URL without its query and password, which may change on every run. A path is unchanged."""
    if is_web(path):
        path = UNESCAPED_LOGIN.sub("", path)
        return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", path)[0], count=1)
    if is_url(path):  # `name@` is a connection or a container here
        return re.sub(r"(://[^/:@]*):[^@]*@", r"\1@", STORE_QUERY.sub("", path), count=1)
    return path


def without_secrets(text: str, *urls: str) -> str:
    """Mask the query values and passwords of `urls` in a message from a server or library."""
    secrets = set()
    for url in urls:
        login = re.match(r"\w+://[^/:]*:([^/]*)@", url)
        pairs = (pair.split("=", 1) for pair in url.partition("?")[2].split("&"))
        values = [pair[-1] for pair in pairs if pair[0].lower() not in _PUBLIC_PARAMETERS.split()]
        # Masking shorter values, as in `where=1=1`, would garble the whole message.
        for secret in [*(login.groups() if login else ()), *(v for v in values if len(v) > 3)]:
            plain = unquote(secret)
            secrets |= {secret, plain, unquote_plus(secret), quote(plain, safe=""), quote(plain)}
    text = _QUERY_IN_TEXT.sub("", text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def encoded(url: str) -> str:
    """Percent-encode the URL. Existing escapes are kept, or a signature would break."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=~", errors="surrogateescape")


def last_name(url: str) -> str:
    """The last path segment of a web URL, decoded."""
    return PurePosixPath(unquote(urlsplit(url).path).replace("\0", "")).name.removeprefix("..")


def local_copy(folder: Path, url: str, key: str) -> Path:
    """The local path in `folder` for `key`, an object on the same host as `url`."""
    # Prevent path traversal: a key may contain "..".
    parts = [part for part in key.split("/") if part not in ("", ".", "..")]
    address = urlsplit(public_name(url))
    return folder.joinpath(f"{address.scheme}-{address.netloc}", *parts)
