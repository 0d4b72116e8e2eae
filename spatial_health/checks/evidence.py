"""What a check is given: the batch, and all that it is compared with."""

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
    """Batches that were checked without an id share their path as one. Only the number differs."""

    number: int
    id: str


@dataclass(frozen=True, kw_only=True)
class Past:
    """An accepted batch of the same dataset."""

    run_id: int
    batch: BatchName
    steps: int
    """Its distance from this batch, in batches."""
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
    """What was found of the rules between this layer and others."""

    learned: Collection[str] = ()
    """The names of the conditions that nobody stated."""
    still_holding: int = 0
    """How many more held before, and hold now."""
    untested: Sequence[str] = ()
    """Why a link could not be tested."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """For later runs to learn from: 1 for a link that holds, and 0 for one that has ceased to."""


@dataclass(frozen=True)
class Doubt:
    """Why a batch cannot be judged against its history. It is held until a person settles that."""

    message: str
    next_step: str
    about_load: bool = False


@dataclass(frozen=True, kw_only=True)
class Declared:
    """What the user's options say about the layer."""

    id_column: str | None = None
    ignore_columns: Sequence[str] = ()
    private_columns: Sequence[str] = ()
    """The batch's private columns, which its edition lacks."""
    expected_crs: Crs | None = None
    expect: Expect = field(default_factory=Expect)
    rules: Sequence[Rule] = ()
    boundary: "Boundary | None" = None


@dataclass(frozen=True, kw_only=True)
class Recorded:
    """What the ledger has on the dataset."""

    batches: Sequence[Past] = ()
    """The latest accepted batches before this one, newest first."""
    records: Sequence[Record] = ()
    """The numbers of the accepted batches, which go further back than `batches`."""
    is_backfill: bool = False
    """Whether the ledger has a batch of a later date."""
    in_first_batch: bool = False
    """Whether all that the dataset has accepted are other files of this very batch."""
    seed: Profile | None = None
    """Of the reference that a feed's baseline was started from."""
    oldest: Past | None = None
    """Of a feed, the older accepted batch against which small steps add up."""
    area: "Area | None" = None
    """Of a feed's baseline, if that is what the batch is compared with."""
    identical_to: BatchName | None = None
    """An accepted batch, however old, that had the very same data."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    batch: Profile
    day: date | None = None
    """The date in the batch id."""
    declared: Declared = field(default_factory=Declared)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Only those that the user has set."""
    has_ledger: bool = False
    recorded: Recorded = Recorded()
    load: Load = "snapshot"
    load_reason: str | None = None
    """Why that load was taken, if the options give none."""
    doubt: Doubt | None = None

    # What the batch is compared with. `against` sets the first four.
    reference: Profile | None = None
    """The one that the options name, or else the baseline."""
    reference_batch: str | None = None
    """The accepted batch that the reference is, if it is one."""
    steps: int = 1
    """How many batches back that is."""
    pairs_rows: "Callable[[], Changes] | None" = None
    """Computes `changes` on the first call. None if the rows cannot be paired."""
    anchor: "Evidence | None" = None
    """The same snapshot against an older accepted one, in which small steps add up."""

    # What was measured apart from the profile.
    indexes: tuple[TableIndex, ...] = ()
    conditions: Mapping[str, Sequence[Condition]] = field(default_factory=dict)
    """By check, the row conditions that it asked for. The batch's profile has their states."""
    topology: "Study | None" = None
    links: Links = Links()

    def with_recorded(self, **fields: Any) -> "Evidence":
        return replace(self, recorded=replace(self.recorded, **fields))

    def against(
        self, reference: Profile, batch_id: str | None = None, steps: int = 1
    ) -> "Evidence":
        """The evidence for a snapshot that is compared with this reference."""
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
        """Whether it is measured as a feed's batch. A first load is, in case it starts a feed."""
        return self.load == "incremental" or not (self.reference and self.reference.features)

    @property
    def changes(self) -> "Changes | None":
        """The table of changes between a snapshot and its reference. All checks share it."""
        return self.pairs_rows() if self.pairs_rows else None

    def with_batch(self, batch: Profile) -> "Evidence":
        """The evidence for another batch, against the same reference and history."""
        own = replace(self, batch=batch, anchor=self.anchor and self.anchor.with_batch(batch))
        if self.pairs_rows and self.reference:
            return own.against(self.reference, self.reference_batch, self.steps)
        return own

    @property
    def is_first_load(self) -> bool:
        return bool(self.reference and not self.reference.features and not self.doubt)

    def seen(self, key: str) -> list[history.Seen]:
        """A number's history, newest first."""
        return [
            history.Seen(record.numbers[key], record.day, key in record.unusual)
            for record in self.recorded.records
            if key in record.numbers
        ]

    @cached
    def turnover(self) -> float:
        """The share of its rows that a live snapshot typically replaces, and 0 for any other."""
        recent = self.seen(limits.TURNOVER)[: history.RECENT_BATCHES]
        typical = median_low([seen.value for seen in recent] or [0])
        return typical if typical >= limits.LIVE_TURNOVER else 0

    @cached
    def edition(self) -> "Edition":
        """The batch's rows, in one CRS."""
        if self.changes:
            return self.changes.after
        own: Edition = self.batch[EDITION].edition
        return own.in_crs(own.frame)

    @cached
    def earlier(self) -> "dict[BatchName, Edition]":
        """By batch, the recent editions that are still kept."""
        return dict(self.each_earlier())

    def each_earlier(self) -> "Iterator[tuple[BatchName, Edition]]":
        for name, past in {past.batch: past for past in self.recorded.batches}.items():
            if own := edition_of(past.profile):
                yield name, own.in_crs(self.edition.frame)

    @cached
    def usual_editions(self) -> "list[Edition]":
        """The editions that show a feed's usual values. A single released batch is left out."""
        released = [past.run_id for past in self.recorded.batches if past.released]
        usual = [
            past for past in self.recorded.batches if [past.run_id] != released
        ] or self.recorded.batches
        profiles: list[Profile | None] = [past.profile for past in usual]
        return [*filter(None, map(edition_of, profiles or [self.recorded.seed]))]

    def changed(self, rows: "Indices") -> "Indices":
        """Those of `rows` that are new, moved or edited. All of them if none is."""
        if not (changes := self.changes):
            return rows
        own: Indices = rows[changes.fresh(changes.moved | changes.edited)[rows]]
        return own if len(own) else rows
