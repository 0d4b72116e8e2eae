"""Measures a batch and its reference, and has the checks judge them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from spatial_health import checks
from spatial_health.inputs import Inputs
from spatial_health.profile import Profile
from spatial_health.report import CheckResult, Report, timed, worst
from spatial_health.sources import Extras

if TYPE_CHECKING:
    from spatial_health.inspection import Inspection


def measure(
    inputs: Inputs, *, baseline: Profile | None = None, checksum: bool = False
) -> checks.Evidence:
    """Read the batch. A `baseline` stands in for the reference, which is then not read."""
    timings = inputs.caller.timings
    with timed("catalogs", timings):
        # Before the scans, which would count as scans that bypass the index.
        indexes = inputs.indexes()
        expected_crs = inputs.crs("srid")
    reference = baseline
    if reference is None and inputs.reference_label:
        with timed("scan reference", timings):
            reference = inputs.reference()
    with timed("scan", timings):
        batch = inputs.batch(
            Extras(frame=reference.frame if reference else None, checksum=checksum)
        )
    return checks.Evidence(
        batch=batch,
        reference=reference,
        load=inputs.options.load or "snapshot",
        expected_crs=expected_crs,
        indexes=indexes,
    )


def _misplaced(results: Iterable[CheckResult]) -> bool:
    return any(result.name in ("crs", "extent") and result.breaches for result in results)


def look_closer(
    inputs: Inputs, evidence: checks.Evidence, *, reference_is_stored: bool = False
) -> "Inspection | None":
    """Read the rows themselves, if a breach is to be diagnosed or an output needs them."""
    options = inputs.options
    results = checks.evaluate(evidence, options.thresholds, options.on_breach, [])
    held = worst(result.verdict for result in results).holds
    diagnose = options.diagnose and held and _misplaced(results)
    if not (inputs.can_read_again and (diagnose or options.report or options.offenders)):
        return None
    from spatial_health.inspection import inspect  # loads shapely, which a plain check need not

    with timed("inspect rows", inputs.caller.timings):
        return inspect(
            inputs, evidence, results, diagnose=diagnose, reference_is_stored=reference_is_stored
        )


def judge(inputs: Inputs, evidence: checks.Evidence, inspection: "Inspection | None") -> Report:
    options = inputs.options
    results = checks.evaluate(
        evidence, options.thresholds, options.on_breach, inputs.caller.timings
    )
    causes = inspection.diagnosis.causes if inspection and _misplaced(results) else ()
    if causes and causes[0].fix:
        step = {"next_step": "See whether the cause above is right, then run its fix."}
        results = tuple(r.model_copy(update=step) if _misplaced([r]) else r for r in results)
    return Report(
        source=inputs.batch_label,
        dataset=options.dataset,
        batch_id=options.batch,
        reference=inputs.reference_label,
        checks=results,
        profile=evidence.batch,
        causes=causes,
    )
