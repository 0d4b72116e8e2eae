"""The last step of a layer's run and of a delivery's."""

from collections.abc import Mapping
from dataclasses import replace

from spatial_health.ledger.entry import Entry, Kept
from spatial_health.model.report import Report, Timing, timed
from spatial_health.pipeline.inputs import Inputs
from spatial_health.pipeline.layer_run import LayerRun


def record(
    entry: Entry,
    report: Report,
    kept: Kept,
    layers: Mapping[str, LayerRun],
    inputs: Inputs,
    timings: list[Timing],
) -> Report:
    """`layers` are by the names that they are stored under."""
    if entry.options.record:
        from spatial_health.pipeline.keeping import Keeping  # loads Polars

        keeping = Keeping(entry, layers)
        with timed("keep", timings):
            report = keeping.prepare(report)
        inputs.require_unchanged()
        kept = replace(kept, store_editions=keeping.store)
    with timed("record", timings):
        return entry.record(report, kept)
