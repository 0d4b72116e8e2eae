"""The input of every check: the batch, and everything that it is compared with."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from statistics import median_low
from typing import TYPE_CHECKING, Any, NamedTuple

from spatial_health.checks import history, limits
from spatial_health.common.caching import cached
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.condition import Condition
from spatial_health.model.expectations import Expect, Rule
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import Crs
from spatial_health.model.profile import Load, Profile

if TYPE_CHECKING:
    from spatial_health.compare.area import Area
    from spatial_health.compare.changes import Changes
    from spatial_health.editions.edition import Edition
    from spatial_health.geo.arrays import Indices
    from spatial_health.geo.boundary import Boundary
    from spatial_health.topology.study import Study


class BatchName(NamedTuple):
    """Identifies a batch. Batches without an id use their path, so only `number` is unique."""

    number: int
    id: str


@dataclass(frozen=True, kw_only=True)
class AcceptedBatch:
    """An accepted batch of the same dataset."""

    run_id: int
    batch: BatchName
    steps: int
    """How many batches before the current one it came."""
    released: bool
    profile: Profile


@dataclass(frozen=True, kw_only=True)
class Record:
    """The numbers of an accepted batch, from which limits are learned."""

    numbers: Mapping[str, float]
    unusual: Collection[str] = ()
    """The keys of the numbers that breached their limits."""
    day: date | None = None


@dataclass(frozen=True, kw_only=True)
class Links:
    """The results of testing the links between this layer and others."""

    learned: Collection[str] = ()
    """The names of the link conditions that were learned rather than declared."""
    still_holding: int = 0
    """The number of other learned links, which held before and still hold."""
    untested: Sequence[str] = ()
    """A message for each link that could not be tested."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Values for the ledger: 1 for a link that holds, and 0 for one that has stopped holding."""


@dataclass(frozen=True)
class Doubt:
    """Why a batch cannot be judged against its history. It is held until a person decides."""

    message: str
    next_step: str
    about_load: bool = False


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What the user's options say about the layer."""

    id_column: str | None = None
    ignore_columns: Sequence[str] = ()
    private_columns: Sequence[str] = ()
    """The batch's private columns, which are not stored in its edition."""
    expected_crs: Crs | None = None
    expect: Expect = field(default_factory=Expect)
    rules: Sequence[Rule] = ()
    boundary: "Boundary | None" = None


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """The dataset's history, as read from the ledger."""

    batches: Sequence[AcceptedBatch] = ()
    """The latest accepted batches before this one, newest first."""
    records: Sequence[Record] = ()
    """The numbers of the accepted batches, newest first. They go further back than `batches`."""
    is_backfill: bool = False
    """Whether the ledger has a batch of a later date."""
    in_first_batch: bool = False
    """Whether nothing has been accepted yet, apart from other files of this same batch."""
    seed: Profile | None = None
    """The profile of the reference that a feed's baseline started from."""
    oldest: AcceptedBatch | None = None
    """For a feed: an older accepted batch to compare with, to catch cumulative drift."""
    area: "Area | None" = None
    """For a feed: the area that its baseline covers. None if a reference is used instead."""
    identical_to: BatchName | None = None
    """An accepted batch, of any age, with exactly the same data."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    batch: Profile
    day: date | None = None
    """The date in the batch id."""
    declared: Declared = field(default_factory=Declared)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Only the thresholds that the user has set, without defaults."""
    has_ledger: bool = False
    recorded: Recorded = Recorded()
    load: Load = "snapshot"
    load_reason: str | None = None
    """Why `load` was inferred, if the options do not set it."""
    doubt: Doubt | None = None

    # What the batch is compared with. The method `against` sets the first four fields.
    reference: Profile | None = None
    """The profile of the configured reference, or else of the baseline."""
    reference_batch: str | None = None
    """The batch id of the reference, if the reference is an accepted batch."""
    steps: int = 1
    """How many batches before the current one the reference came."""
    pairs_rows: "Callable[[], Changes] | None" = None
    """Computes `changes` on the first call. None if the rows cannot be paired."""
    anchor: "Evidence | None" = None
    """The same snapshot compared with an older accepted edition, to catch cumulative drift."""

    # Measurements that are taken separately from the profile.
    indexes: tuple[TableIndex, ...] = ()
    conditions: Mapping[str, Sequence[Condition]] = field(default_factory=dict)
    """Maps a check's name to its row conditions. Their results are in the batch's profile."""
    topology: "Study | None" = None
    links: Links = Links()

    def with_recorded(self, **fields: Any) -> "Evidence":
        return replace(self, recorded=replace(self.recorded, **fields))

    def against(
        self, reference: Profile, batch_id: str | None = None, steps: int = 1
    ) -> "Evidence":
        """Return a copy that compares the batch, as a snapshot, with `reference`."""
        pair = None
        if (earlier := edition_of(reference)) and (later := edition_of(self.batch)):
            from spatial_health.compare.changes import Changes, can_be_paired

            if can_be_paired(earlier, later):
                pair = cache(partial(Changes, earlier, later, self.declared.ignore_columns))
        return replace(
            self, reference=reference, pairs_rows=pair, reference_batch=batch_id, steps=steps
        )

    @property
    def is_increment(self) -> bool:
        """Whether to measure the batch as a feed's. True for a first load, which may start one."""
        return self.load == "incremental" or not (self.reference and self.reference.features)

    @property
    def changes(self) -> "Changes | None":
        """The table of changes between a snapshot and its reference. All checks share it."""
        return self.pairs_rows() if self.pairs_rows else None

    def with_batch(self, batch: Profile) -> "Evidence":
        """Return a copy for another batch, with the same reference and history."""
        own = replace(self, batch=batch, anchor=self.anchor and self.anchor.with_batch(batch))
        if self.pairs_rows and self.reference:
            return own.against(self.reference, self.reference_batch, self.steps)
        return own

    @property
    def is_first_load(self) -> bool:
        return bool(self.reference and not self.reference.features and not self.doubt)

    def seen(self, key: str) -> list[history.Observed]:
        """A number's history, newest first."""
        return [
            history.Observed(record.numbers[key], record.day, key in record.unusual)
            for record in self.recorded.records
            if key in record.numbers
        ]

    @cached
    def turnover(self) -> float:
        """The median share of rows replaced per edition if the snapshot is live, or else 0."""
        recent = self.seen(limits.TURNOVER)[: history.RECENT_BATCHES]
        typical = median_low([seen.value for seen in recent] or [0])
        return typical if typical >= limits.LIVE_TURNOVER else 0

    @property
    def churn(self) -> float:
        """`turnover`, or 0 if it is mostly the expiry of old rows. The others then stay as they are."""
        expired = len(self.changes.expired) / len(self.changes.before) if self.changes else 0
        return self.turnover if self.turnover > 2 * expired else 0

    @cached
    def edition(self) -> "Edition":
        """The batch's rows, in one CRS."""
        if self.changes:
            return self.changes.after
        own: Edition = self.batch[EDITION].edition
        return own.in_crs(own.frame)

    @cached
    def earlier(self) -> "dict[BatchName, Edition]":
        """Maps each recent accepted batch to its edition, if that is still stored."""
        return dict(self.each_earlier())

    def each_earlier(self) -> "Iterator[tuple[BatchName, Edition]]":
        for name, past in {past.batch: past for past in self.recorded.batches}.items():
            if own := edition_of(past.profile):
                yield name, own.in_crs(self.edition.frame)

    @cached
    def usual_editions(self) -> "list[Edition]":
        """The editions that define a feed's usual values. A lone released batch is skipped."""
        released = [past.run_id for past in self.recorded.batches if past.released]
        usual = [
            past for past in self.recorded.batches if [past.run_id] != released
        ] or self.recorded.batches
        profiles: list[Profile | None] = [past.profile for past in usual]
        return [*filter(None, map(edition_of, profiles or [self.recorded.seed]))]

    def changed(self, rows: "Indices") -> "Indices":
        """Filter `rows` to the new, moved or edited ones. If there are none, return all `rows`."""
        if not (changes := self.changes):
            return rows
        own: Indices = rows[changes.fresh(changes.moved | changes.edited)[rows]]
        return own if len(own) else rows
