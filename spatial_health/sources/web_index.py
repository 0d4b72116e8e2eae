"""Lists a web folder from the links on its index page."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.sources.globs import Entry
from spatial_health.sources.urls import encoded, last_name, public_name
from spatial_health.sources.web_client import Reply

MAX_DEPTH = 64


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.targets.append(target.strip())


def is_index(reply: Reply, *, listed: bool) -> bool:
    """Whether the reply is a directory index. A service's URL may end in a slash too."""
    path = urlsplit(reply.url).path
    if listed and path.endswith("/"):
        return True
    # Servers redirect a folder's URL to add the trailing slash.
    to_folder = path.endswith("/") or urlsplit(reply.final_url).path == f"{path}/"
    has_links = reply.media_type == "text/html" and b"<a href" in reply.start()
    return to_folder and "?" not in reply.url and (reply.is_web_page or has_links)


def entries(page: Reply, *, listed: bool) -> list[Entry]:
    """The entries that an index page links to below its folder. `listed` is true for a subfolder."""
    name = public_name(page.url)
    folder = page.final_url.partition("?")[0]
    folder = re.sub(r"/index\.\w+$", "/", folder)
    if name.count("/") > MAX_DEPTH:
        raise ConfigError(f"{name} is over {MAX_DEPTH} folders deep, past the limit")
    if not folder.endswith("/") or (listed and last_name(folder) != last_name(name)):
        raise CouldNotCheck(f"cannot list {name}: it redirects to {public_name(folder)}")
    links = _Links()
    links.feed(page.file.read_text("utf-8", errors="surrogateescape"))
    queries_by_path: dict[str, set[str]] = {}
    for path, query in _below(folder, links.targets):
        queries_by_path.setdefault(path, set()).add("" if path.endswith("/") else query)
    # The page of an empty folder still links to its parent, or has its path as the title.
    is_listing = "../" in links.targets or f"/{last_name(folder)}" in page.title
    if not (queries_by_path or is_listing):
        raise CouldNotCheck(f"cannot list {name}: the reply links to no file{page.title_note}")
    base = _with_login_of(page.url, folder)
    return [
        Entry(unquote(path).rstrip("/"), base + path + (query and f"?{query}"), path.endswith("/"))
        for path, queries in sorted(queries_by_path.items())
        # If a file has a plain link, ignore its links with a query, which are other views.
        for query in ([""] if "" in queries else sorted(queries))
    ]


def _below(folder: str, targets: list[str]) -> Iterator[tuple[str, str]]:
    """Yield (relative path, query) for each link that points into `folder`."""
    here = urlsplit(public_name(folder))
    names = unquote(here.path).split("/")[:-1]
    for target in targets:
        link = urlsplit(urljoin(here.geturl(), encoded(target)))
        *above, path = link.path.split("/", len(names))
        if link.hostname == here.hostname and [*map(unquote, above)] == names and path:
            yield path, link.query


def _with_login_of(url: str, folder: str) -> str:
    """Restore the credentials that a redirect dropped, but only for the same origin."""
    asked = urlsplit(url)
    reached = urlsplit(public_name(folder))
    same_server = urlsplit(public_name(url))[:2] == reached[:2]
    return reached._replace(netloc=asked.netloc).geturl() if same_server else reached.geturl()
