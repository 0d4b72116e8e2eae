"""What the ledger knows of one layer before it is judged: its baseline, and its exceptions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from spatial_health.checks import loads
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.extent import Limits
from spatial_health.common.dates import day_in
from spatial_health.config.options import Options
from spatial_health.geo import geodesy
from spatial_health.ledger import baselines, index_usage
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import Position, RunKey
from spatial_health.ledger.series import Series
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile

_SAME_METERS = 0.5


@dataclass
class History:
    series: Series
    options: Options
    uses_baseline: bool
    frame: Crs | None
    """The CRS in which the layer will be compared, if the baseline decides that."""
    exceptions: Mapping[str, Counter[str]]
    baseline_label: str | None = None
    _profiles: dict[int, Profile] = field(default_factory=dict)

    def expected(self, sql: Transaction, view: Viewpoint) -> list[Profile]:
        """The accepted batches that a snapshot will most likely be compared with."""
        baseline = Baseline(sql, self.series, view, self._profiles)
        found = [*baseline.history()[: self.uses_baseline], baseline.anchor()]
        return [past.profile for past in found if past]

    def added_to(
        self, evidence: Evidence, sql: Transaction, key: RunKey, position: Position
    ) -> Evidence:
        """`key` and `position` are those of the whole run."""
        dataset = self.series.dataset
        indexes = (index_usage.since_last_run(sql, dataset, table) for table in evidence.indexes)
        return self._with_baseline(sql, replace(evidence, indexes=tuple(indexes)), key, position)

    def _with_baseline(
        self, sql: Transaction, evidence: Evidence, key: RunKey, position: Position
    ) -> Evidence:
        baseline = Baseline(sql, self.series, Viewpoint.of(key, position), self._profiles)
        history, records = baseline.history(), baseline.records()
        evidence = replace(
            evidence, has_ledger=True, history=history, records=records, day=day_in(key.batch_id)
        )
        if evidence.load == "snapshot":
            evidence = self._as_snapshot(baseline, evidence)
            if self.uses_baseline and not (self.options.load or baseline.seed):
                evidence = loads.inferred(evidence)
        if evidence.load == "snapshot":
            return self._with_anchor(baseline, evidence)

        if evidence.batch.tiles:  # a feed's tiles are all each other's peers, whatever their names
            history, records = baseline.history(any_item=True), baseline.records(any_item=True)
        twin = sql.one("baseline_identical", **asdict(key), batch_number=position.batch_number)
        evidence = replace(
            evidence, history=history, records=records, identical_to=twin and twin.batch_id
        )
        evidence = replace(evidence, oldest=baseline.anchor())
        if not self.uses_baseline:
            return evidence
        area = baseline.area(Limits.model_validate(self.options.thresholds))
        self.baseline_label = baselines.AREA_LABEL
        return replace(evidence, reference=area.profile, area=area)

    def _as_snapshot(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        if not self.uses_baseline:
            return evidence
        reference, self.baseline_label = baseline.snapshot(evidence.history)
        if not evidence.history:
            return evidence.against(reference)
        latest = evidence.history[0]
        return evidence.against(reference, latest.batch_id, latest.steps)

    def _with_anchor(self, baseline: Baseline, evidence: Evidence) -> Evidence:
        if not (evidence.history and (reference := evidence.reference) and evidence.steps == 1):
            return evidence
        # A reference that is not the last accepted batch has been changed by other means.
        latest = evidence.history[0].profile
        boxes = geodesy.compare(latest, reference)
        if latest.features != reference.features or not boxes or boxes.drift() > _SAME_METERS:
            return evidence
        if (older := baseline.anchor()) is None:
            return evidence
        anchor = evidence.against(older.profile, older.batch_id, older.steps)
        return replace(evidence, anchor=anchor)
