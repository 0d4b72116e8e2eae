"""One HTTP GET, which saves the response to a file or raises a retryable or permanent error."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources import archive
from spatial_health.sources.urls import public_name, without_secrets
from spatial_health.sources.vector.service_errors import (
    as_one_line,
    error_in,
    first_tag,
    is_temporary,
)

_BLOCK = 1 << 20
_START = 8192
_HTML_TAGS = "head body title meta link script style div center h1 h2 p pre ul table a b br"
_TITLE = re.compile(rb"<title[^<>]*>([^<]*)", re.IGNORECASE)


class NotFound(CouldNotCheck):
    """The server has no such file, or not yet."""


class Refused(ConfigError):
    """A permanent HTTP error: a retry cannot help."""


@dataclass(frozen=True)
class Reply:
    url: str
    final_url: str
    """The URL after redirects."""
    file: Path
    media_type: str
    file_name: str
    """The name from `Content-Disposition`."""

    def start(self) -> bytes:
        with self.file.open("rb") as file:
            return file.read(_START)

    @property
    def is_web_page(self) -> bool:
        """Sniffs the content, since scripts also send data as `text/html`."""
        tag = first_tag(self.file).lower()
        start = self.start().lstrip().lower()
        is_fragment = tag in _HTML_TAGS.split() and b"<?xml" not in start
        return tag == "html" or start.startswith(b"<!doctype html") or is_fragment

    @property
    def title(self) -> str:
        found = _TITLE.search(self.start())
        return html.unescape(found[1].decode(errors="replace")) if found else ""

    @property
    def title_note(self) -> str:
        return f" (its title is: {self.quoted(self.title)})" if self.title else ""

    def quoted(self, words: str) -> str:
        """Text from the server as one line without secrets, safe for a message."""
        return as_one_line(without_secrets(words[:_START], self.url, self.final_url))


class WebClient:
    """Uses fsspec's aiohttp session, so that its configuration applies. fsspec's API hides headers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _store(self) -> Any:
        import aiohttp
        import fsspec

        return fsspec.filesystem(
            "http",
            encoded=True,  # re-encoding would break a signed URL
            client_kwargs={
                # No total timeout, since large files take long.
                "timeout": aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120),
                "trust_env": True,
                # We decompress it ourselves, with the zip bomb limits.
                "auto_decompress": False,
                "headers": {"Accept-Encoding": "gzip"},
            },
        )

    def get(self, url: str) -> Reply:
        name = public_name(url)
        file = self._folder / uuid4().hex
        with self._response(url) as response, file.open("wb") as copy:
            archive.require_free_space(name, response.content_length or 0)
            while block := self._wait(response.content.read, _BLOCK):
                copy.write(block)
        if "gzip" in (packing := response.headers.get("Content-Encoding", "").lower()):
            archive.gunzip_in_place(file, name)
        disposition = response.content_disposition
        reply = Reply(
            url=url,
            final_url=str(response.url) if response.history else url,
            file=file,
            media_type=response.headers.get("Content-Type", "").partition(";")[0].strip().lower(),
            file_name=(disposition and disposition.filename) or "",
        )
        _require_success(reply, response.status, response.reason or "")
        if packing in ("br", "deflate", "zstd"):
            raise ConfigError(f"{name} has Content-Encoding: {packing}, but only gzip is supported")
        return reply

    def _wait(self, function: Any, *arguments: object) -> Any:
        from fsspec.asyn import sync

        return sync(self._store.loop, function, *arguments)

    @contextmanager
    def _response(self, url: str) -> Iterator[Any]:
        import aiohttp

        async def request() -> Any:
            session = await self._store.set_session()
            return await session.get(self._store.encode_url(url), **self._store.kwargs)

        try:
            response = self._wait(request)
            try:
                yield response
            finally:
                self._store.loop.call_soon_threadsafe(response.release)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # aiohttp's text includes the URL, whose secrets we cannot mask after a redirect.
            bad_reply = isinstance(error, aiohttp.ClientResponseError)
            cause = getattr(error, "message", "") if bad_reply else first_line(error)
            cause = as_one_line(without_secrets(cause or type(error).__name__, url))
            kind = ConfigError if isinstance(error, aiohttp.InvalidURL) else CouldNotCheck
            raise kind(f"cannot fetch {public_name(url)}: {cause}") from None


def _require_success(reply: Reply, status: int, phrase: str) -> None:
    name = public_name(reply.url)
    error = error_in(reply.file)
    succeeded = status in (200, 203)  # other 2xx mean partial or no content
    if succeeded and not error:
        return
    if error:
        reason = error.reason
    elif first_tag(reply.file):
        reason = reply.title
    else:
        reason = reply.start().decode(errors="replace")
    said = f": {reply.quoted(reason)}" if reason.strip() else ""
    answer = "an error" if succeeded else f"HTTP {status} {reply.quoted(phrase)}".strip()
    if error and succeeded:
        status = error.status
    if status == 404:
        raise NotFound(f"{name} does not exist{said}")
    kind = CouldNotCheck if is_temporary(status) else Refused
    raise kind(f"cannot fetch {name}: the server answers with {answer}{said}")
