"""Are a column's values damaged? Damage holds a batch, and values that only drift warn at most."""

from dataclasses import replace
from typing import TYPE_CHECKING

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import finding_from, judge, measurements, worst_first
from spatial_health.checks.signals import learned
from spatial_health.common.wording import plural
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.counts import COUNTS
from spatial_health.model.report import Measurement

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_MOST_TOLD = 5


class Limits(Thresholds):
    max_damaged_values_ratio: float | None = learned(
        "share of a column's values that may show damage", "gis.spatial.damaged_column_count"
    )
    max_scale_factor: float | None = learned(
        "how many times larger or smaller a column may get", "gis.spatial.damaged_column_count"
    )
    max_rewritten_ratio: float | None = learned(
        "snapshot: share of the rows in which a column may be rewritten"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if evidence.batch.tiles:
        return Finding.not_evaluated("not for this kind of data")
    if not (evidence.reference or evidence.has_ledger):
        return Finding.not_evaluated("no reference given")
    if not edition_of(evidence.batch):
        return Finding.not_evaluated("the batch has no values")
    from spatial_health.checks import values_in_feed, values_in_snapshot, values_shown

    earlier: dict[str, tuple[Edition, str]] = {}
    if changes := evidence.changes:
        earlier = {n: (changes.before, own.earlier_name) for n, own in changes.pairs_of.items()}
        judged = judge(evidence, values_in_snapshot.numbers)
    elif evidence.has_ledger and (evidence.load == "incremental" or evidence.is_first_load):
        earlier = {name: own[0] for name, own in values_in_feed.compared(evidence).items() if own}
        judged = judge(evidence, values_in_feed.numbers)
    else:
        judged = []
    if not earlier:
        nothing = Finding.not_evaluated("there are no earlier values to compare with")
        return replace(nothing, numbers=finding_from(judged, [], "").numbers)
    # The first breach of a column is the most telling.
    worst = {each.number.about: each for each in reversed(judged) if each.breached}
    explained = [(each, each.number.explain(each.typical)) for each in worst_first(worst.values())]
    count = Measurement(
        metric="gis.spatial.damaged_column_count", value=len(explained), maximum=0, additive=True
    )
    shown = [
        values_shown.before_and_after(
            name, values_shown.sample(*earlier[name]), values_shown.sample(evidence.edition, name)
        )
        for name in [each.number.about for each, _ in explained[:_MOST_TOLD]]
        if name in earlier
    ]
    return finding_from(
        judged,
        explained,
        f"{plural(len(earlier), 'column')} compared, and none shows damage",
        most=_MOST_TOLD,
        measurements=[count, *measurements(judged)],
        columns=shown,
    )


CHECK = Check("values", [COUNTS, EDITION], Limits, evaluate, needs_geometry=False)
