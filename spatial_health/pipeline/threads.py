"""The work of a layer's run that goes to other threads. None of it changes a result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from spatial_health import checks
from spatial_health.checks.evidence import Evidence
from spatial_health.common.threads import ahead, side_by_side
from spatial_health.editions.measure import edition_of
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report

if TYPE_CHECKING:
    from spatial_health.editions.cache import Cache

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ROWS_FOR_THREADS = 10_000


def mapped(
    work: Callable[[_Item], _Result], items: Sequence[_Item], evidence: Evidence
) -> list[_Result]:
    """Only the comparison of many rows is slow enough to gain from threads."""
    compares = evidence.pairs_rows or evidence.recorded.batches
    is_slow = compares and evidence.batch.rows > _ROWS_FOR_THREADS
    return side_by_side(work, items) if is_slow else [*map(work, items)]


def warming_cache(earlier: Sequence[Profile | None], *, is_scanned_with: bool) -> "Cache | None":
    """A cache of the first of these editions. Threads prepare them all during the scan."""
    if not (editions := [*filter(None, map(edition_of, earlier))]):
        return None
    ahead(*(edition.preload for edition in editions))
    from spatial_health.editions.cache import Cache

    cache = Cache(editions[0])
    works = [edition.prepare for edition in editions]
    ahead(*[cache.prepare, *works] if is_scanned_with else works, checks.installed)
    return cache


@contextmanager
def prefetching(report: Report, *, shapes: bool) -> Iterator[None]:
    """While a held batch is explained, load its shapes and compute its portable hashes."""

    def load_shapes() -> None:
        from spatial_health.common.samples import sample_rows

        if shapes and (edition := edition_of(report.profile)):
            edition.shapes(sample_rows(len(edition)))

    is_needed = report.verdict.holds and CHECKSUM in report.profile
    thread = ahead(load_shapes, *report.profile[CHECKSUM].portable) if is_needed else None
    yield
    if thread:  # it reads from the ledger, so it must end before the run is recorded
        thread.join()
