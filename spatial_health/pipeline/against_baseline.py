"""Chooses the accepted batches to compare a layer with, outside any transaction."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile

from spatial_health.checks import loads
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import AcceptedBatch, Doubt, Evidence, Recorded
from spatial_health.common.dates import day_in
from spatial_health.config.options import Options
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo import geodesy
from spatial_health.ledger.baselines import AREA_LABEL, Baseline
from spatial_health.ledger.history import History
from spatial_health.ledger.index_usage import since_last_run
from spatial_health.ledger.relatives import relatives_of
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
_OF_ANOTHER = "Check it with dataset set to {}. If it is a dataset of its own, release it."


@dataclass
class AgainstBaseline:
    history: History
    options: Options
    baseline: Baseline = field(init=False)
    label: str | None = field(default=None, init=False)
    """The report's name for the baseline, if the layer was compared with it."""

    def added_to(self, evidence: Evidence, whole: Profile) -> Evidence:
        """`whole` is the profile of the delivery, or of the batch if it has one layer."""
        history, entry = self.history, self.history.entry
        with entry.baseline(history.series, whole) as baseline:
            baseline.read_all()
            indexes = tuple(
                since_last_run(baseline.sql, entry.dataset, t) for t in evidence.indexes
            )
        self.baseline = baseline
        if baseline.has_history and evidence.reference and not evidence.reference.features:
            history.uses_baseline = True  # an emptied reference must not make this a first load
        evidence = self._with_earlier_batches(replace(evidence, indexes=indexes))
        # Compare with the history of all items for a feed's tiles, or files whose names change.
        is_known = baseline.history() or baseline.is_rerun or evidence.recorded.in_first_batch
        any_item = evidence.load == "incremental" and bool(evidence.batch.tiles or not is_known)
        if history.uses_baseline or evidence.load == "incremental":
            entry.depends_on(baseline, partial(Baseline.basis, any_item=any_item))
        if evidence.load == "snapshot":
            evidence = self._with_anchor(evidence)
        else:
            evidence = self._as_feed(evidence, any_item)
        if baseline.is_rerun:
            return evidence
        if evidence.is_first_load:
            return replace(evidence, doubt=self._doubt_of_first_load(evidence))
        return replace(evidence, doubt=_NO_EDITION) if self._lacks_edition(evidence) else evidence

    def _with_earlier_batches(self, evidence: Evidence) -> Evidence:
        """Add the history and decide the load. A snapshot gets the latest batch as its reference."""
        baseline, has_history = self.baseline, self.baseline.has_history
        earlier, batch_id = (lineage := baseline.history()), baseline.key.batch_id
        load = self.options.judged_as or loads.decided(baseline.records(any_item=True))
        is_known_feed = load == "incremental" and has_history
        if self.history.uses_baseline and not (lineage or baseline.seed or is_known_feed):
            earlier = self._predecessor(evidence)
        if evidence.batch.features:  # compare a refilled layer with its last non-empty batch
            earlier = [*dropwhile(lambda past: not past.profile.features, earlier)] or earlier
        recorded = Recorded(
            batches=earlier,
            records=baseline.records(),
            is_backfill=baseline.key.is_backfill,
            identical_to=baseline.identical_to,
            in_first_batch=not (has_history or earlier or baseline.seed),
        )
        evidence = replace(evidence, has_ledger=True, recorded=recorded, day=day_in(batch_id))
        if evidence.load == "incremental" or not self.history.uses_baseline:
            return evidence
        reference, self.label = baseline.snapshot(earlier)
        latest = (earlier[0].batch.id, earlier[0].steps) if earlier else (None, 1)
        evidence = evidence.against(reference, *latest)
        if self.options.load or baseline.seed:
            return evidence
        # A reloaded batch matches its own rows, so it cannot show the load type.
        is_reload = not lineage and any(own.batch.id == batch_id for own in earlier)
        return loads.inferred(evidence, load, may_decide=not is_reload)

    def _predecessor(self, evidence: Evidence) -> list[AcceptedBatch]:
        """For a file with no history, find the batch that it replaces or shares most rows with."""
        best, most = [], loads.MIN_SNAPSHOT_OVERLAP
        for past, has_its_name in self.baseline.predecessors():
            if has_its_name:
                return [past]
            if (share := loads.shared_rows(evidence.against(past.profile))) >= most:
                best = [past]
                most = share
        return best

    def _with_anchor(self, evidence: Evidence) -> Evidence:
        reference = evidence.reference
        if not (evidence.recorded.batches and reference and evidence.steps == 1):
            return evidence
        # If the reference differs from the last accepted batch, it was changed elsewhere.
        latest = evidence.recorded.batches[0].profile
        boxes = geodesy.compare(latest, reference)
        if latest.features != reference.features or not boxes or boxes.drift() > _SAME_METERS:
            return evidence
        if (older := self.baseline.anchor()) is None or not older.profile.features:
            return evidence
        anchor = evidence.against(older.profile, older.batch.id, older.steps)
        is_comparable = anchor.pairs_rows or not evidence.pairs_rows
        return replace(evidence, anchor=anchor) if is_comparable else evidence

    def _as_feed(self, evidence: Evidence, any_item: bool) -> Evidence:
        baseline = self.baseline
        if any_item:
            history = baseline.history(any_item=True)
            records = baseline.records(any_item=True)
            evidence = evidence.with_recorded(batches=history, records=records)
        evidence = evidence.with_recorded(oldest=baseline.anchor())
        if not self.history.uses_baseline:
            return evidence
        area = baseline.area(Limits.model_validate(self.options.thresholds))
        self.label = AREA_LABEL
        evidence = evidence.with_recorded(seed=baseline.seed_with_rows(), area=area)
        return replace(evidence, reference=area.profile)

    def _lacks_edition(self, evidence: Evidence) -> bool:
        """Whether the earlier edition was stored once but is now missing from the ledger."""
        earlier = evidence.reference if self.history.uses_baseline else None
        if evidence.load == "incremental":
            batches = evidence.recorded.batches
            earlier = batches[0].profile if batches else evidence.recorded.seed
        return bool(earlier and earlier.rows and EDITION in earlier and not edition_of(earlier))

    def _doubt_of_first_load(self, evidence: Evidence) -> Doubt | None:
        """A reason to doubt that a batch with no baseline is really a first load, or None."""
        baseline, entry = self.baseline, self.history.entry
        if not baseline.is_empty:  # a delivery's layer may have been empty all along
            return _NEW_FILE if baseline.has_history and not evidence.recorded.batches else None
        if self.history.may_be_new:
            return None
        if baseline.has_history:
            return _NO_BASELINE
        # Only a dataset that was named after its file can be a renamed copy of another.
        if entry.options.dataset or not entry.options.path:
            return None
        with entry.ledger.reading() as sql:
            relatives = [*relatives_of(sql, entry.ledger, baseline.key, baseline.series.layer)]
        for own in relatives:
            share = loads.shared_rows(evidence.against(own.profile)) if own.profile else 1
            if share >= loads.MIN_SNAPSHOT_OVERLAP:
                return Doubt(own.says, _OF_ANOTHER.format(own.dataset))
        return None
