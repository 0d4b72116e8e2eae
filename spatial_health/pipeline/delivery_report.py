"""Combines the reports of a delivery's layers into one.

Each check gets one combined result, so code that reads a layer's report can read this too.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from spatial_health.common.wording import first_few
from spatial_health.ledger.identity import fingerprint
from spatial_health.measures.checksum import CHECKSUM, Checksums
from spatial_health.model.profile import Delivered, Profile, Stored, merge_profiles
from spatial_health.model.report import Cause, CheckResult, Measurement, Report, RowChanges, worst
from spatial_health.model.rows import MAX_OFFENDERS, Offender


def profile_of(layers: Mapping[str, Profile]) -> Profile:
    """The layers' combined profile, with the checksums that identify the delivery."""
    whole = merge_profiles(own.only("counts", "faults", "places") for own in layers.values())
    rows = {name: own.features for name, own in layers.items()}

    def hashed(fact: Callable[[Profile], object]) -> int:
        facts = sorted((n.casefold(), fact(p)) for n, p in layers.items() if CHECKSUM in p)
        return int(hashlib.sha256(repr(facts).encode()).hexdigest()[:15], 16)

    content = hashed(lambda own: (own[CHECKSUM].content, fingerprint(own)))
    checksum = Checksums(
        geometry=hashed(lambda own: (own.features, own[CHECKSUM].geometry)),
        content=content,
        added=content - hashed(lambda own: (own[CHECKSUM].former, fingerprint(own))),
        portable=tuple(
            h for own in layers.values() if CHECKSUM in own for h in own[CHECKSUM].portable
        ),
    )
    stored = Stored(format=" ".join(sorted({own.format or "" for own in layers.values()})))
    states = {"delivered": Delivered(rows=rows), "stored": stored, CHECKSUM.name: checksum}
    return whole.merge(Profile(states=states))


def combined(
    layers: Mapping[str, Report], first: CheckResult, *, reference: str | None, **fields: Any
) -> Report:
    """`first` is the result of the `layers` check. `fields` describe the whole delivery."""
    references = Counter(filter(None, (own.reference for own in layers.values())))
    return Report(
        **fields,
        reference=reference or max(references, key=references.__getitem__, default=None),
        checks=(first, *_checks_of(layers)),
        load_is_unclear=any(own.load_is_unclear for own in layers.values()),
        first_load=bool(layers) and all(own.first_load for own in layers.values()),
        changes=_changes_of(layers),
        causes=_causes_of(layers),
        layers=layers,
    )


def _causes_of(layers: Mapping[str, Report]) -> tuple[Cause, ...]:
    return tuple(
        cause.model_copy(update={"message": f"{name}: {cause.message}"})
        for name, own in layers.items()
        for cause in own.causes
    )


def _checks_of(layers: Mapping[str, Report]) -> list[CheckResult]:
    by_name: dict[str, dict[str, CheckResult]] = {}
    for layer, report in layers.items():
        for check in report.checks:
            by_name.setdefault(check.name, {})[layer] = check
    return [_together(name, results) for name, results in by_name.items()]


def _together(name: str, results: Mapping[str, CheckResult]) -> CheckResult:
    evaluated = {layer: result for layer, result in results.items() if result.verdict}
    if not evaluated:
        layer, first = next(iter(results.items()))
        alike = len({result.message for result in results.values()}) == 1
        return first if alike else first.model_copy(update={"message": f"{layer}: {first.message}"})
    verdict = worst(result.verdict for result in evaluated.values())
    holding = {layer: result for layer, result in evaluated.items() if result.holds}
    breached = holding or {layer: r for layer, r in evaluated.items() if r.breaches}
    breached = breached or {layer: r for layer, r in evaluated.items() if r.breached}
    told = breached or {layer: r for layer, r in evaluated.items() if r.verdict == verdict}
    by_metric: dict[str, list[Measurement]] = {}
    for layer, result in evaluated.items():
        # An accepted breach of one layer must not be taken for the breach of another.
        for measured in result.measurements if layer in breached or not result.breached else ():
            by_metric.setdefault(measured.metric, []).append(measured)
    by_turn = zip_longest(*(_named(layer, result.offenders) for layer, result in told.items()))
    lines = [f"{layer}: {result.message}" for layer, result in told.items()]
    return CheckResult(
        name=name,
        verdict=verdict,
        message="; ".join(lines) if breached or len(lines) == 1 else f"in {first_few([*told])}",
        measurements=tuple(max(some, key=lambda m: m.excess) for some in by_metric.values()),
        counts={f"{layer}: {why}": n for layer, r in told.items() for why, n in r.counts.items()},
        offenders=tuple(row for turn in by_turn for row in turn if row)[:MAX_OFFENDERS],
        examples=tuple(f"{layer}.{e}" for layer, r in told.items() for e in r.examples),
        warnings=tuple(f"{layer}: {w}" for layer, r in evaluated.items() for w in r.warnings),
        next_step=next(filter(None, (result.next_step for result in breached.values())), None),
        breached=bool(breached),
        grounds={f"{layer}: {g}": n for layer, r in breached.items() for g, n in r.grounds.items()},
        waived=bool(breached) and all(result.waived for result in breached.values()),
    )


def _named(layer: str, offenders: Sequence[Offender]) -> list[Offender]:
    return [offender.model_copy(update={"file": layer}) for offender in offenders]


def _changes_of(layers: Mapping[str, Report]) -> RowChanges | None:
    """The row changes summed over the layers that were compared, or None if none was."""
    if not (compared := {name: own.changes for name, own in layers.items() if own.changes}):
        return None
    kinds = ("added", "removed", "moved", "edited", "unchanged")
    return RowChanges(
        **{kind: sum(getattr(changes, kind) for changes in compared.values()) for kind in kinds},
        estimated=any(changes.estimated for changes in compared.values()),
        columns={
            f"{layer}.{column}": rows
            for layer, changes in compared.items()
            for column, rows in changes.columns.items()
        },
    )
