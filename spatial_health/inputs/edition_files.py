"""Groups files into editions by the date in their names, or else by a sequence number."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from spatial_health.common.dates import date_in, is_ambiguous, month_comes_first
from spatial_health.common.wording import first_few
from spatial_health.config.options import Options, as_list
from spatial_health.model.errors import ConfigError
from spatial_health.sources import discovery, formats
from spatial_health.sources.urls import is_url


@dataclass(frozen=True)
class EditionFiles:
    paths: Sequence[str]
    batch_id: str | None = None
    """If None, the paths serve as the batch id, as they do in `check`."""
    layer: str | None = None
    month_first: bool = False
    """How to read a date such as 03-04-2026."""

    @property
    def name(self) -> str:
        return self.batch_id or first_few(self.paths, 1)

    def under(self, options: Options) -> Options:
        own = {"path": list(self.paths), "batch_id": self.batch_id}
        return options.model_copy(update=own | {"layer": self.layer or options.layer})


def by_date(paths: Collection[str]) -> list[EditionFiles]:
    """Oldest first. Every path has a date."""

    def read(month_first: bool) -> list[EditionFiles]:
        dated: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths):
            dated[date_in(path, month_first=month_first) or ""].append(path)
        return [EditionFiles(dated[date], month_first=month_first) for date in sorted(dated)]

    if (month_first := month_comes_first(paths)) is not None:
        return read(month_first)
    if [own.paths for own in read(False)] != [own.paths for own in read(True)]:
        raise ConfigError(
            f"cannot tell the order of {first_few(sorted(filter(is_ambiguous, paths)), 3)}: is the "
            "day or the month first? Write the dates as 2026-03-01"
        )
    return read(False)


def by_number(paths: Sequence[str]) -> list[EditionFiles]:
    """Order undated names by the one number that varies. If two vary, the order is ambiguous."""
    parts = [re.split(r"(\d+)", os.path.splitext(path)[0]) for path in paths]  # noqa: PTH122
    alike = len({len(own) for own in parts}) == 1
    differing = [n for n, own in enumerate(zip(*parts, strict=False)) if len(set(own)) > 1]
    if len(paths) == 1:
        return [EditionFiles(paths)]
    if not (alike and len(differing) == 1 and differing[0] % 2):
        raise ConfigError(
            f"cannot tell the order of {first_few(paths, 3)}: give each edition a date "
            "such as 2026-03-01 in its name or its folder's, or a running number"
        )
    numbers = [int(own[differing[0]]) for own in parts]
    return [EditionFiles([path]) for _, path in sorted(zip(numbers, paths, strict=True))]


def matched_by(options: Options) -> list[EditionFiles]:
    """The editions on disk, if `path` is a glob with a wildcard for the date. Otherwise empty."""
    found: list[str] = []
    for pattern in as_list(options.path or ()):
        if is_url(pattern) or (path := Path(pattern).expanduser()).exists():
            return []
        try:
            matches = [str(own) for own in discovery.matching(path) if not _is_beside_data(own)]
        except OSError as error:
            raise discovery.unreadable(error, pattern) from None
        dates = {own: date_in(own) for own in matches}
        no_own_date = {None, date_in(str(path))}
        undated = [own for own, date in dates.items() if date in no_own_date]
        if undated and len({*dates.values()} - no_own_date) > 1:
            raise ConfigError(
                f"{pattern} matches several dates, and {first_few(sorted(undated))} with none: "
                "narrow the glob, or name their folder if all are parts of one batch"
            )
        if undated or not matches:
            return []
        found += matches
    return by_date(found)


def _is_beside_data(path: Path) -> bool:
    return not formats.format_of(path) and (formats.is_document(path) or formats.is_marker(path))
