"""The run of a batch that is one layer."""

from contextlib import suppress
from typing import TYPE_CHECKING

from spatial_health.common.atomic_write import Draft
from spatial_health.ledger.entry import Entry, Kept, Overtaken
from spatial_health.ledger.series import Series
from spatial_health.model.report import Report, Timing, timed
from spatial_health.model.scene import Scene
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.inputs import Inputs
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.pipeline.recording import record

if TYPE_CHECKING:
    from spatial_health.pipeline.links import Layer

_NAME = "the batch"


def judge(
    inputs: Inputs, dataset: str, entry: Entry | None, timings: list[Timing], draft: Draft | None
) -> tuple[Report, Scene | None, bool]:
    """Gives the report as the ledger leaves it, its maps, and whether the clean rows may go on."""
    options, series = inputs.options, Series(dataset)
    history = entry.history(series, options, uses_baseline=not entry.reference) if entry else None
    layer = LayerRun(inputs, dataset, timings, entry, history)
    side = _measured(layer)
    while True:
        with suppress(Overtaken):
            return _judged(layer, side, draft)
        if layer.change_load:  # the rows that it was applied to have changed too
            side = _measured(layer)


def _measured(layer: LayerRun) -> "Layer | None":
    if not (stated := layer.options.expectations.links):
        layer.measure()
        return None
    from spatial_health.pipeline import links

    return links.Layer.of(_NAME, layer, links.to_keep({_NAME: stated})[_NAME])


def _judged(
    layer: LayerRun, side: "Layer | None", draft: Draft | None
) -> tuple[Report, Scene | None, bool]:
    inputs, entry, timings = layer.inputs, layer.entry, layer.timings
    layer.compare(layer.evidence.batch)
    if side:
        from spatial_health.pipeline import links

        with timed("between layers", timings):
            linker = links.Linker(inputs, {_NAME: side})
            layer.evidence = linker.tested(_NAME, layer.evidence, (), ())
    layer.judge()

    clean = None
    if draft:
        from spatial_health.pipeline.clean_rows import CleanRows

        held = layer.report.verdict.holds
        clean = inputs.enter_context(
            CleanRows(draft, layer.evidence, layer.request, layer.excused, held=held)
        )
    layer.explain(clean)
    if clean:
        with timed("clean rows", timings):
            clean.draft(layer.report, layer.findings, entry)
    layer.list_changes()
    inputs.require_unchanged()
    report = layer.report.with_notes(*idle_options(layer.options, [layer]))
    if not report.profile.has_geometry:
        report = report.with_notes("it has no geometry, so it was checked as a plain table")
    if entry:
        kept = Kept(
            layers={Series(layer.dataset): layer.learned()},
            own_scans=layer.own_scans(),
            scene=layer.kept_map,
            offenders=layer.offending,
        )
        report = record(entry, report, kept, {"": layer}, inputs, timings)
    if not clean:
        return report, layer.page, False
    return clean.remarked_on(report), layer.page, clean.may_go_on(report)
