"""Downloads files, folders and service responses over HTTP."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.sources import archive, formats, globs, web_index, web_names
from spatial_health.sources.urls import encoded, last_name, local_copy, public_name
from spatial_health.sources.web_client import NotFound, Refused, Reply, WebClient


class WebCopier:
    def __init__(self, folder: Path, on_file: Callable[[str], None]) -> None:
        self.replies: set[Path] = set()
        """The downloads whose name is not in their URL. These must be data."""
        self._folder, self._on_file = folder, on_file
        self._client = WebClient(folder)
        self._copies: dict[str, list[Path]] = {}
        self._named_by: dict[Path, str] = {}
        """For each download, the URL from which its sidecars' URLs are derived."""

    def copy(self, url: str) -> list[Path]:
        """Download what a URL matches, without sidecars, and return the local paths."""
        address, mark, query = encoded(url).partition("#")[0].partition("?")
        origin = "/".join(address.split("/")[:3])
        path = address.removeprefix(origin) or "/"
        if "*" not in path:
            return self._copy(origin + path + mark + query, listed=False)
        folder, pattern = globs.split(path, lambda name: "*" in name)

        def list_folder(inner: str) -> list[globs.Entry]:
            return web_index.entries(self._client.get(inner), listed=inner != origin + folder)

        found = list(globs.expand(origin + folder, unquote(pattern), list_folder))
        signed = (e.address + ("" if "?" in e.address else mark + query) for e in found)
        return [copy for address in signed for copy in self._copy(address, listed=True)]

    def _copy(self, url: str, *, listed: bool) -> list[Path]:
        if url not in self._copies:
            self._on_file(last_name(url))
            reply = self._client.get(url)
            if web_index.is_index(reply, listed=listed):
                self._copies[url] = self._copy_folder(reply, listed=listed)
            else:
                self._copies[url] = [self._keep(reply, listed=listed)]
        return self._copies[url]

    def _copy_folder(self, page: Reply, *, listed: bool) -> list[Path]:
        """Download a folder and return it whole, so it is read like a local one: it may be a Delta table."""
        folder = self._folder_of(page.final_url)
        entries = web_index.entries(page, listed=listed)
        copies = [copy for entry in entries for copy in self._copy(entry.address, listed=True)]
        # A redirected subfolder is saved outside this folder.
        outside = [copy for copy in copies if not copy.is_relative_to(folder)]
        return [folder, *outside] if len(outside) < len(copies) else outside

    def _folder_of(self, url: str) -> Path:
        return local_copy(self._folder, url, unquote(urlsplit(url).path.rpartition("/")[0]))

    def _keep(self, reply: Reply, *, listed: bool) -> Path:
        name, named_by = web_names.stated(reply, listed=listed)
        expected = formats.is_document(Path(name)) and (listed or "?" not in reply.url)
        if reply.is_web_page and not expected:
            # A web page in place of a file may be a soft 404, which a retry can fix.
            raise (CouldNotCheck if name else ConfigError)(_no_data(reply))
        shown = public_name(reply.url)
        kept = archive.match_compression_to_name(reply.file, name or last_name(reply.url), shown)
        kept = kept if name else (kept or "index") + web_names.suffix_by_content(reply)
        (folder := self._folder_of(reply.url)).mkdir(parents=True, exist_ok=True)
        target = folder / kept
        number = 1
        while target.exists():  # the pages of one query differ only after the `?`
            target = folder / f"{(number := number + 1)}-{kept}"
        if named_by:
            self._named_by[target] = named_by
        if named_by != reply.url:
            self.replies.add(target)
        return reply.file.rename(target)

    def copy_sidecars(self) -> None:
        """Download the sidecars that are still missing, with the query string of their main file."""
        for main, url in self._named_by.items():
            address, mark, query = url.partition("?")
            sources = formats.sidecars_read(address)
            targets = formats.sidecars_read(str(main))
            wanted = {Path(t): s for s, t in zip(sources, targets, strict=False)}
            asked = {
                t: self._optional(s + mark + query) for t, s in wanted.items() if not t.exists()
            }
            if not (found := {target: reply for target, reply in asked.items() if reply}):
                continue
            # Some hosts answer 200 to any path. Request a made-up one to recognize their soft 404.
            absent = self._optional(f"{address.rpartition('.')[0]}.no-such-file{mark}{query}")
            for target, reply in found.items():
                if absent and _alike(reply, absent):
                    continue
                if reply.is_web_page:
                    raise CouldNotCheck(_no_data(reply))
                archive.match_compression_to_name(reply.file, target.name, public_name(reply.url))
                reply.file.rename(target)

    def _optional(self, url: str) -> Reply | None:
        try:
            return self._client.get(url)
        except (NotFound, Refused):
            # A signed URL covers one file only, so treat a refusal as not found.
            return None


def _no_data(page: Reply) -> str:
    return f"{public_name(page.url)} gives a web page, and no data{page.title_note}"


def _alike(one: Reply, other: Reply) -> bool:
    """Whether two replies are the same, apart from echoing the requested name."""

    def text(reply: Reply) -> bytes:
        start = reply.start()
        for name in (urlsplit(reply.url).path.rpartition("/")[2], last_name(reply.url)):
            start = start.replace(name.encode(), b"")
        return start[:4096]

    return (one.is_web_page and other.is_web_page) or text(one) == text(other)
