"""Measures a batch and its reference, and has the checks judge them."""

from spatial_health import checks
from spatial_health.inputs import Inputs
from spatial_health.profile import Profile
from spatial_health.report import Report, timed
from spatial_health.sources import Extras


def measure(
    inputs: Inputs, *, baseline: Profile | None = None, checksum: bool = False
) -> checks.Evidence:
    """Read the batch. A `baseline` stands in for the reference, which is then not read."""
    timings = inputs.caller.timings
    with timed("inspect", timings):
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


def judge(inputs: Inputs, evidence: checks.Evidence) -> Report:
    options = inputs.options
    return Report(
        source=inputs.batch_label,
        dataset=options.dataset,
        batch_id=options.batch,
        reference=inputs.reference_label,
        checks=checks.evaluate(
            evidence, options.thresholds, options.on_breach, inputs.caller.timings
        ),
        profile=evidence.batch,
    )
