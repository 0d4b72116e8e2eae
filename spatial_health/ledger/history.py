"""What the ledger knows of one layer before it is judged: its baseline, and its exceptions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from spatial_health.checks import loads
from spatial_health.checks.evidence import Doubt, Evidence, Past
from spatial_health.checks.extent import Limits
from spatial_health.common.dates import day_in
from spatial_health.config.options import Options
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo import geodesy
from spatial_health.ledger import baselines, index_usage
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.relatives import doubt_of_first_load
from spatial_health.ledger.series import Series
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile

_SAME_METERS = 0.5
_NO_BASELINE = Doubt(
    "the dataset has had accepted batches, but none is left in its baseline to compare this with",
    "If this batch is right, release it: the baseline then starts from it.",
)
_NO_EDITION = Doubt(
    "the ledger has lost its copy of the accepted edition, so the rows could not be compared",
    "Restore the kept editions from the ledger's backup. Or, if this batch is right, release it: "
    "it is then the kept edition.",
)
_NEW_FILE = Doubt(
    "no accepted file of the dataset has this one's name or its rows, so it was compared with none",
    "If it is a new part of the dataset, release it. If each batch has other files, set load to "
    "incremental, or check them together.",
)


@dataclass
class History:
    series: Series
    options: Options
    editions: KeptEditions
    uses_baseline: bool
    frame: Crs | None
    """The CRS in which the layer will be compared, if the baseline decides that."""
    exceptions: Mapping[str, Counter[str]]
    is_named_by_its_file: bool
    """Whether the dataset name comes from the file name, so that a rename starts a new dataset."""
    baseline_label: str | None = None
    may_be_new: bool = False
    """Whether having no history is fine, as for a new layer in a delivery."""
    applied_after: list[int] | None = None
    """For a load of changes, the ids of the accepted runs that it was applied on top of."""
    _basis: tuple[bool, set[int], str | None] | None = None
    """What the verdict depends on: `any_item`, the baseline's run ids, and any duplicate batch."""
    _profiles: dict[int, Profile] = field(default_factory=dict)

    def expected(self, sql: Transaction, view: Viewpoint) -> list[Profile]:
        """The accepted batches that a snapshot will most likely be compared with."""
        baseline = Baseline(sql, self.series, view, self.editions, self._profiles)
        found = [*filter(None, [*baseline.history()[: self.uses_baseline], baseline.anchor()])]
        for past in found:
            baseline.fetch(past)
        return [past.profile for past in found]

    def added_to(
        self, evidence: Evidence, sql: Transaction, key: RunKey, position: Position
    ) -> Evidence:
        """`key` and `position` are those of the whole run."""
        dataset = self.series.dataset
        indexes = (index_usage.since_last_run(sql, dataset, table) for table in evidence.indexes)
        is_backfill = position.batch_date < sql.one("run_numbers", **vars(key)).last_date
        evidence = replace(evidence, indexes=tuple(indexes), is_backfill=is_backfill)
        return self._with_baseline(sql, evidence, key, position)

    def is_outdated(self, sql: Transaction, key: RunKey, position: Position) -> bool:
        """Whether another run has changed the baseline since `added_to` read it."""
        if self._basis is None:
            return False
        baseline = Baseline(sql, self.series, Viewpoint.of(key, position))
        if self.applied_after is not None and self.applied_after != [
            r.id for r in baseline.before()
        ]:
            return True
        any_item, runs, twin = self._basis
        return (runs, twin) != (baseline.basis(any_item=any_item), _twin(sql, key, position))

    def _with_baseline(
        self, sql: Transaction, evidence: Evidence, key: RunKey, position: Position
    ) -> Evidence:
        baseline = Baseline(
            sql, self.series, Viewpoint.of(key, position), self.editions, self._profiles
        )
        which = vars(key) | {"batch_number": position.batch_number}
        has_history = bool(sql.one("baseline_past", **which).has_history)
        if has_history and evidence.reference and not evidence.reference.features:
            self.uses_baseline = True  # an emptied reference must not make this a first load
        evidence = self._with_earlier_batches(baseline, evidence, has_history)
        # Compare with every item for a feed of tiles, or of files whose names keep changing.
        is_known = baseline.history() or baseline.is_rerun or evidence.in_first_batch
        any_item = evidence.load == "incremental" and bool(evidence.batch.tiles or not is_known)
        twin = _twin(sql, key, position)
        if self.uses_baseline or evidence.load == "incremental":
            self._basis = any_item, baseline.basis(any_item=any_item), twin
        if evidence.load == "snapshot":
            evidence = self._with_anchor(baseline, evidence)
        else:
            evidence = self._as_feed(baseline, replace(evidence, identical_to=twin), any_item)
        if baseline.is_rerun:
            return evidence
        if not evidence.is_first_load:
            return (
                replace(evidence, doubt=_NO_EDITION) if self._lacks_edition(evidence) else evidence
            )
        return replace(evidence, doubt=self._doubt(baseline, evidence, key, has_history))

    def _lacks_edition(self, evidence: Evidence) -> bool:
        """Whether the edition to compare with was stored once, and is now missing."""
        earlier = evidence.reference if self.uses_baseline else None
        if evidence.load == "incremental":
            earlier = evidence.history[0].profile if evidence.history else evidence.seed
        return bool(earlier and earlier.rows and EDITION in earlier and not edition_of(earlier))

    def _with_earlier_batches(
        self, baseline: Baseline, evidence: Evidence, has_history: bool
    ) -> Evidence:
        """Add the history and the load type. A snapshot is also compared with the latest batch."""
        history, batch_id = (lineage := baseline.history()), baseline.view.batch_id
        load = self.options.judged_as or loads.decided(baseline.records(any_item=True))
        is_known_feed = load == "incremental" and has_history
        if self.uses_baseline and not (lineage or baseline.seed or is_known_feed):
            history = _stand_in(baseline, evidence)
        if evidence.batch.features:  # compare a refilled layer with its last non-empty edition
            history = [*dropwhile(lambda past: not past.profile.features, history)] or history
        evidence = replace(
            evidence,
            has_ledger=True,
            in_first_batch=not (has_history or history or baseline.seed),
            history=history,
            records=baseline.records(),
            day=day_in(batch_id),
        )
        if evidence.load == "incremental" or not self.uses_baseline:
            return evidence
        evidence = self._as_snapshot(baseline, evidence)
        if self.options.load or baseline.seed:
            return evidence
        # A reloaded batch overlaps its earlier self, which says nothing about the load type.
        is_reload = not lineage and any(own.batch_id == batch_id for own in history)
        return loads.inferred(evidence, load, may_decide=not is_reload)

    def _doubt(
        self, baseline: Baseline, evidence: Evidence, key: RunKey, has_history: bool
    ) -> Doubt | None:
        """Why a batch with nothing to compare with is suspect. None for a true first load."""
        if not baseline.is_empty:  # a delivery's layer may have been empty all along
            return _NEW_FILE if has_history and not evidence.history else None
        if self.may_be_new:
            return None
        if has_history:
            return _NO_BASELINE
        if self.is_named_by_its_file:
            return doubt_of_first_load(
                baseline.sql, self.editions.ledger, key, self.series, evidence
            )
        return None

    def _as_feed(self, baseline: Baseline, evidence: Evidence, any_item: bool) -> Evidence:
        if any_item:
            history, records = baseline.history(any_item=True), baseline.records(any_item=True)
            evidence = replace(evidence, history=history, records=records)
        evidence = replace(evidence, oldest=baseline.anchor())
        if not self.uses_baseline:
            return evidence
        area = baseline.area(Limits.model_validate(self.options.thresholds))
        self.baseline_label = baselines.AREA_LABEL
        return replace(evidence, reference=area.profile, seed=baseline.seed_with_rows(), area=area)

    def _as_snapshot(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        reference, self.baseline_label = baseline.snapshot(evidence.history)
        if not evidence.history:
            return evidence.against(reference)
        latest = evidence.history[0]
        return evidence.against(reference, latest.batch_id, latest.steps)

    def _with_anchor(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        if not (evidence.history and (reference := evidence.reference) and evidence.steps == 1):
            return evidence
        # If the reference differs from the last accepted batch, it was edited outside the gate.
        latest = evidence.history[0].profile
        boxes = geodesy.compare(latest, reference)
        if latest.features != reference.features or not boxes or boxes.drift() > _SAME_METERS:
            return evidence
        if (older := baseline.anchor()) is None or not older.profile.features:
            return evidence
        anchor = evidence.against(older.profile, older.batch_id, older.steps)
        return (
            evidence
            if evidence.changes and not anchor.changes
            else replace(evidence, anchor=anchor)
        )


def _twin(sql: Transaction, key: RunKey, position: Position) -> str | None:
    """The id of an accepted batch with identical data."""
    row = sql.one("baseline_identical", **vars(key), batch_number=position.batch_number)
    return row.batch_id if row else None


def _stand_in(baseline: Baseline, evidence: Evidence) -> list[Past]:
    """Find a predecessor for a file with no lineage: by name, or else by the most shared rows."""
    best, most = [], loads.NEXT_TO_NONE
    for past, has_its_name in baseline.stand_ins():
        if has_its_name:
            return [past]
        if (share := loads.shared_rows(evidence.against(past.profile))) >= most:
            best, most = [past], share
    return best
