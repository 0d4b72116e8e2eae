"""The report as one page that needs no network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import jinja2
import numpy as np
import shapely

from spatial_health.common.atomic_write import atomic_write
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.geo.arrays import Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.errors import printable
from spatial_health.model.places import Crs
from spatial_health.model.report import Measurement, Report
from spatial_health.outputs import text
from spatial_health.outputs.drawing import Canvas, Trend, finite

TREND_RUNS = 40


@dataclass(frozen=True)
class Figure:
    caption: str
    canvas: Canvas
    to_scale: bool = True


def write(
    path: Path, report: Report, inspection: Inspection, past: Sequence[tuple[datetime, Report]]
) -> None:
    """`past` is the dataset's recorded runs, oldest first."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spatial_health.outputs", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = environment.get_template("report.html.jinja").render(
        report=report,
        subject=text.subject(report),
        settings=text.settings(report),
        meaning=text.MEANINGS[report.verdict],
        maps=list(_maps(report, inspection)),
        close_ups=list(_close_ups(inspection)),
        trends=list(_trends(past)),
        written=datetime.now(UTC),
        title=_title,
        shown=_shown,
        limits=_limits,
        gauge=_gauge,
    )
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _maps(report: Report, inspection: Inspection) -> Iterator[Figure]:
    groups = [group for group in inspection.groups.values() if group.count]
    plane = inspection.plane or LocalPlane.of(report.profile)

    def figure(
        caption: str,
        readings: dict[Crs, Hypothesis],
        view: LocalPlane | None,
        *,
        zoom: bool = False,
    ) -> Figure:
        """Without a `view`, the coordinates are drawn as plain numbers."""

        def place(crs: Crs, points: Points) -> Points:
            if reading := readings.get(crs):
                crs, points = reading.crs, reading.apply(points)
            return view.place(crs, points) if view else points

        hulls = [place(g.crs, np.concatenate([g.inside.hull, g.outside.hull])) for g in groups]
        batch = np.concatenate([np.empty((0, 2)), *hulls])
        frame = view.half_size * [[-1], [1]] if view and inspection.plane else np.empty((0, 2))
        canvas = Canvas.around(frame * 1.1 if zoom else np.concatenate([batch, frame]))
        if view and len(frame):
            canvas.draw("reference", inspection.reference.shapes, partial(view.place, view.crs))
            canvas.draw("frame", [shapely.box(*frame.ravel()).exterior], lambda points: points)
            canvas.ring_if_small("reference", frame, "reference")
        for group in groups:
            shapes = np.concatenate([group.outside.shapes[:2000], group.inside.shapes])
            canvas.draw("batch", shapes, partial(place, group.crs))
        if not zoom and len(frame):
            canvas.ring_if_small("batch", batch, "batch")
        # When every row is in the wrong place, marking each would only hide the map.
        for crs, row in inspection.marked:
            if crs not in inspection.diagnosis.readings or row.reason in report.profile.faults:
                canvas.mark(
                    "offender", place(crs, np.array([row.location]))[0], f"{row.id}: {row.reason}"
                )
        return Figure(caption, canvas, to_scale=view is not None)

    if not groups:
        return
    placeable = plane and any(
        len(finite(plane.place(g.crs, g.inside.hull if g.inside.count else g.outside.hull)))
        for g in groups
    )
    if not placeable:
        yield figure(
            "The batch's coordinates, as plain numbers: they have no place on a map", {}, None
        )
    else:
        overview = figure("The batch as it is labelled", {}, plane)
        yield overview
    if plane and inspection.diagnosis.readings:
        yield figure("The batch with the likely cause undone", inspection.diagnosis.readings, plane)
    elif (
        placeable
        and inspection.plane
        and np.ptp(overview.canvas.box, axis=0).max() > 6 * inspection.plane.half_size.max() > 0
    ):
        yield figure("Around the reference", {}, plane, zoom=True)


def _close_ups(inspection: Inspection) -> Iterator[tuple[str, list[Figure]]]:
    for crs, row, geometry in inspection.close_ups:
        view = LocalPlane(crs, geometry.bounds) if crs.definition else None
        view = view if view and np.isfinite(view.half_size).all() else None

        def place(points: Points, view: LocalPlane | None = view) -> Points:
            return view.place(view.crs, points) if view else points

        vertices, spot = (
            place(shapely.get_coordinates(geometry)),
            place(np.array([row.location]))[0],
        )
        nearest = np.unique(np.hypot(*(vertices - spot).T))
        reach = min(nearest[min(5, len(nearest) - 1)], np.ptp(vertices, axis=0).max() / 5) or 1
        figures = []
        for caption, box in (
            ("whole", vertices),
            ("at the fault", spot + reach * np.array([[-1], [1]])),
        ):
            canvas = Canvas.around(box, 250, 200)
            canvas.draw("batch", [geometry], place)
            if box is not vertices:
                canvas.draw(
                    "vertices",
                    shapely.points(vertices[np.abs(vertices - spot).max(axis=1) < 3 * reach]),
                    lambda points: points,
                )
            canvas.mark("offender", spot)
            figures.append(Figure(caption, canvas, to_scale=view is not None))
        yield f"{row.id}: {row.reason}", figures


def _title(metric: str) -> str:
    return metric.rpartition(".")[2].removesuffix("_meters").replace("_", " ")


def _shown(metric: str, value: float) -> str:
    if metric.endswith("_ratio"):
        return f"{value * 100:,.0f}%" if value >= 10 else f"{value * 100:.4g}%"
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} m" if metric.endswith("_meters") else number


def _limits(measured: Measurement) -> str:
    low, high = (
        None if v is None else _shown(measured.metric, v)
        for v in (measured.minimum, measured.maximum)
    )
    return (
        f"{low} to {high}"
        if low and high
        else f"at least {low}"
        if low
        else f"at most {high}"
        if high
        else "no limit"
    )


def _gauge(measured: Measurement) -> tuple[float, float, float]:
    """Where the allowed range starts, its width, and the value, each in per cent of a bar."""
    top = (
        max(2 * (measured.maximum or measured.minimum or 0), min(measured.value * 1.1, 1e300)) or 1
    )
    start, end = (
        (measured.minimum or 0) / top,
        1 if measured.maximum is None else measured.maximum / top,
    )
    return (
        round(100 * start, 1),
        round(max(100 * (end - start), 1), 1),
        round(100 * measured.value / top, 1),
    )


def _trends(past: Sequence[tuple[datetime, Report]]) -> Iterator[Trend]:
    series: dict[str, list[tuple[Measurement, str]]] = {}
    for when, report in past:
        for measured in (m for check in report.checks for m in check.measurements):
            tip = f"{when:%Y-%m-%d %H:%M} {report.batch_id or ''}: {_shown(measured.metric, measured.value)}"
            series.setdefault(measured.metric, []).append((measured, tip))
    for metric, runs in series.items():
        last = runs[-1][0]
        limits = [(v, _shown(metric, v)) for v in (last.minimum, last.maximum) if v is not None]
        if len(runs) > 1:
            yield Trend.of(
                f"{_title(metric)}: {_shown(metric, last.value)}",
                [(m.value, m.breached, tip) for m, tip in runs],
                limits,
            )
