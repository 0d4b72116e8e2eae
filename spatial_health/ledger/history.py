"""What the ledger knows of one layer before it is judged: its baseline, and its exceptions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from spatial_health.ledger import index_usage
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.series import Series
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile


@dataclass(frozen=True, kw_only=True)
class Known:
    """The result of one read transaction, from the viewpoint of one run."""

    key: RunKey
    baseline: Baseline
    has_history: bool
    """Whether the dataset has ever accepted another batch."""
    identical_to: str | None
    """An accepted batch that had exactly the same data."""
    is_backfill: bool
    indexes: tuple[TableIndex, ...]
    """With their scans counted from the previous run."""


@dataclass
class History:
    series: Series
    editions: KeptEditions
    uses_baseline: bool
    frame: Crs | None
    """The CRS in which the layer will be compared, if the baseline decides that."""
    exceptions: Mapping[str, Counter[str]]
    may_be_new: bool = False
    """Whether it may lack a history in a dataset that has one, as a delivery's new layer does."""
    applied_after: list[int] | None = None
    """Of a load of changes, the accepted runs whose rows it was applied to."""
    _basis: tuple[bool, set[int], str | None] | None = None
    """What the verdict depends on: whether on all items, their runs, and an identical batch."""
    _profiles: dict[int, Profile] = field(default_factory=dict)

    def expected(self, sql: Transaction, view: Viewpoint) -> list[Profile]:
        """The accepted batches that a snapshot will most likely be compared with."""
        baseline = Baseline(sql, self.series, view, self.editions, self._profiles)
        found = [*filter(None, [*baseline.history()[: self.uses_baseline], baseline.anchor()])]
        for past in found:
            baseline.fetch(past)
        return [past.profile for past in found]

    def read(
        self, sql: Transaction, key: RunKey, position: Position, indexes: tuple[TableIndex, ...]
    ) -> Known:
        """`key` and `position` are those of the whole run."""
        view, dataset = Viewpoint.of(key, position), self.series.dataset
        baseline = Baseline(sql, self.series, view, self.editions, self._profiles)
        baseline.read_all()
        past = sql.one("baseline_past", **vars(key), batch_number=position.batch_number)
        return Known(
            key=key,
            baseline=baseline,
            has_history=bool(past.has_history),
            identical_to=_identical(sql, key, position),
            is_backfill=position.batch_date < sql.one("run_numbers", **vars(key)).last_date,
            indexes=tuple(index_usage.since_last_run(sql, dataset, table) for table in indexes),
        )

    def depends_on(self, known: Known, *, any_item: bool) -> None:
        """Note which accepted runs the verdict depends on, for `is_outdated`."""
        self._basis = any_item, known.baseline.basis(any_item=any_item), known.identical_to

    def is_outdated(self, sql: Transaction, key: RunKey, position: Position) -> bool:
        """Whether another run has changed the baseline since it was read."""
        if self._basis is None:
            return False
        baseline = Baseline(sql, self.series, Viewpoint.of(key, position))
        if self.applied_after is not None and self.applied_after != [
            run.id for run in baseline.before()
        ]:
            return True
        any_item, runs, identical = self._basis
        now = baseline.basis(any_item=any_item), _identical(sql, key, position)
        return (runs, identical) != now


def _identical(sql: Transaction, key: RunKey, position: Position) -> str | None:
    row = sql.one("baseline_identical", **vars(key), batch_number=position.batch_number)
    return row.batch_id if row else None
