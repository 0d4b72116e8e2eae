"""Downloads the files that URLs name to local disk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, first_line
from spatial_health.sources import Progress, stores
from spatial_health.sources.reading import missing_extra
from spatial_health.sources.urls import (
    UNESCAPED_LOGIN,
    OpenStore,
    is_url,
    is_web,
    public_name,
    without_secrets,
)
from spatial_health.sources.vector.service_errors import is_temporary
from spatial_health.sources.web import WebCopier


@dataclass
class Fetched:
    paths: list[str] = field(default_factory=list)
    replies: set[Path] = field(default_factory=set)
    """Those of the files that are a service's response to a query."""


def fetch(
    patterns: Sequence[str], folder: Path, open_store: OpenStore | None, progress: Progress
) -> Fetched:
    """Local paths for `patterns`. Those that are URLs are copied into `folder`, with sidecars."""

    def on_file(name: str) -> None:
        progress(name, 0, None)

    web = WebCopier(folder, on_file)
    fetched = Fetched(replies=web.replies)
    for url in dict.fromkeys(patterns):
        if not is_url(url):
            fetched.paths.append(url)
            continue
        if is_web(url) and UNESCAPED_LOGIN.search(url):
            raise ConfigError(f"percent-encode /, ? and # in the password of {public_name(url)}")
        with _explaining_errors(url):
            found = web.copy(url) if is_web(url) else stores.copy(url, folder, open_store, on_file)
            if not found:
                raise FileNotFoundError
        fetched.paths += map(str, found)
    with _explaining_errors(next(filter(is_web, patterns), "")):
        web.copy_sidecars()
    return fetched


@contextmanager
def _explaining_errors(url: str) -> Iterator[None]:
    name = public_name(url)
    try:
        yield
    except SpatialHealthError:
        raise
    except ImportError as error:
        raise missing_extra(name, error, "remote") from None
    except FileNotFoundError:
        raise CouldNotCheck(f"{name} does not exist, and matches no file") from None
    except Exception as error:  # each storage client has its own exception types
        refused = isinstance(error, PermissionError) or not is_temporary(_status(error))
        cause = without_secrets(first_line(error), url if is_web(url) else "")
        raise (ConfigError if refused else CouldNotCheck)(f"cannot fetch {name}: {cause}") from None


def _status(error: Exception) -> int:
    """The HTTP status behind the error of a storage client, or 0."""
    codes = [getattr(error, name, None) for name in ("status", "status_code", "code")]
    if isinstance(from_s3 := getattr(error.__cause__, "response", None), dict):
        codes.append(from_s3.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return next((code for code in codes if isinstance(code, int)), 0)
