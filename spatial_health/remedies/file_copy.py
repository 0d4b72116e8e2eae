"""Shared code for the commands that write a modified copy of files."""

from collections.abc import Iterator
from contextlib import closing

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS
from spatial_health.sources.file_source import FileSource


class FileToCopy:
    """Undamaged vector data in a single CRS. `command` is the name used in error messages."""

    def __init__(self, source: FileSource, command: str) -> None:
        self._source = source
        self.profile = profile = source.measure(Request((COUNTS, FAULTS, PLACES)))
        groups = [group for group in profile.groups if group.extent] or profile.groups[:1]
        self._empty = [] if profile.features else source.without_rows()
        self.crs = next((own.crs for own in groups or self._empty), NO_CRS)
        if profile.tiles or not all(in_frame(group.crs, self.crs) for group in groups):
            raise ConfigError(f"{command} takes vector data, in one CRS")
        if profile.damage:
            raise ConfigError(f"{command} cannot recover lost rows: {profile.damage[0]}")

    def rows(self) -> Iterator[Rows]:
        with closing(self._source.chunks(attributes=True)) as chunks:
            yield from on_all_cores(assess, self._empty or chunks)


def as_sentences(remarks: list[str]) -> list[str]:
    return [f"{remark[0].upper()}{remark[1:]}." for remark in remarks]
