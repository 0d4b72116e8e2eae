"""The `values` check: are a column's values damaged? Values that merely drift warn at most."""

from dataclasses import replace

from spatial_health.checks import values_in_feed, values_in_snapshot, values_shown
from spatial_health.checks.base import Check, Finding, count_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import MOST_TOLD, breaches, finding_of
from spatial_health.checks.numbers import judge
from spatial_health.common.wording import plural
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.counts import COUNTS


def evaluate(evidence: Evidence, _: Limits) -> Finding:
    if evidence.batch.tiles:
        return Finding.not_evaluated("not for this kind of data")
    if not (evidence.reference or evidence.has_ledger):
        return Finding.not_evaluated("no reference given")
    if not edition_of(evidence.batch):
        return Finding.not_evaluated("the batch has no values")
    earlier, judged = {}, []
    if changes := evidence.changes:
        earlier = {n: (changes.before, own.earlier_name) for n, own in changes.pairs_of.items()}
        judged = judge(evidence, values_in_snapshot.numbers)
    elif evidence.has_ledger and (evidence.load == "incremental" or evidence.is_first_load):
        earlier = {name: own[0] for name, own in values_in_feed.compared(evidence).items() if own}
        judged = judge(evidence, values_in_feed.numbers)
    found = finding_of(judged, f"{plural(len(earlier), 'column')} compared, and none shows damage")
    damaged = [each.number.column for each in breaches(judged)]
    if not (earlier or values_in_feed.SIZE in damaged):
        return Finding.not_evaluated(
            "there are no earlier values to compare with", numbers=found.numbers
        )
    shown = [
        values_shown.before_and_after(name, earlier[name], (evidence.edition, name))
        for name in damaged[:MOST_TOLD]
        if name in earlier
    ]
    measurements = [count_of("damaged_column", len(damaged)), *found.measurements]
    return replace(found, measurements=measurements, columns=shown)


CHECK = Check("values", [COUNTS, EDITION], Limits, evaluate, needs_geometry=False)
