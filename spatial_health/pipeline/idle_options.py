"""Warnings of options that had no effect on a run, in any of its layers."""

from collections.abc import Collection, Iterator

from spatial_health import checks
from spatial_health.common.names import same_columns
from spatial_health.config.options import Options, as_list
from spatial_health.measures.columns import COLUMNS
from spatial_health.pipeline.layer_run import LayerRun


def idle_options(options: Options, layers: Collection[LayerRun]) -> Iterator[str]:
    limited = {metric for run in layers for own in run.report.checks for metric in own.limited}
    idle = [name for name in options.thresholds if _metric_of(name) not in (None, *limited)]
    if idle:
        yield f"not applied, since this batch gave nothing to measure for it: {', '.join(idle)}"
    sides = [side for run in layers for side in (run.evidence.batch, run.reference) if side]
    known = [name for side in sides if COLUMNS in side for name in side[COLUMNS].names]
    known += [name for run in layers if run.change_load for name in run.change_load.columns]
    for option in ("ignore_columns", "private_columns", "label_column") if known else ():
        for name in as_list(getattr(options, option) or ()):
            if name != "*" and not same_columns([name], known)[name]:
                yield f"{option} names {name!r}, which is no column"


def _metric_of(threshold: str) -> str | None:
    """The metric of a learned threshold, or None for a threshold with a fixed default."""
    if not isinstance(extra := checks.thresholds()[threshold].json_schema_extra, dict):
        return None
    return str(extra["metric"])
