"""The report as one page that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files

import jinja2
from markupsafe import Markup

from spatial_health.geo.geodesy import place_name
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import printable
from spatial_health.model.report import CheckResult, Measurement, Report
from spatial_health.model.scene import Listed, Scene
from spatial_health.outputs import text, trends
from spatial_health.outputs.trends import metric_value

TREND_RUNS = 20
_LEGEND = {
    "batch": "batch",
    "reference": "reference",
    "region": "region",
    "gone": "gone",
    "new": "new",
    "moved": "moved",
    "between": "overlap, gap or undershoot",
}


def render(report: Report, scene: Scene, past: Sequence[Run] = ()) -> str:
    """`past` is the dataset's recorded runs, oldest first."""
    own = next((run for run in past if run.id == report.run_id), None)
    styles = {drawing.style for each in scene.maps for drawing in each.drawings}
    return filled(
        "report.html.jinja",
        report=report,
        scene=scene,
        own=own,
        checked=own.recorded_at if own else datetime.now(UTC),
        subject=text.subject(report),
        load_taken=report.load_reason and text.load_taken(report),
        settings=text.settings(report),
        meaning=f"was {own.state}" if own and own.decision else text.MEANINGS[report.verdict],
        legend={style: name for style, name in _LEGEND.items() if style in styles},
        pinned={pin.number for each in scene.maps[:1] for pin in each.pins},
        offenders=[
            (check, listed) for check in report.worst_first if (listed := _listed(check, scene))
        ],
        maps=[
            {**each.model_dump(), "views": list(each.views.items())}
            for each in [*scene.maps, *scene.close_ups]
        ],
        past=past,
        charts=list(trends.charts(past)),
    )


def without_verdict(problem: str) -> str:
    return filled("no_verdict.html.jinja", problem=problem, checked=datetime.now(UTC))


def filled(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spatial_health.outputs", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = (
        (files(__package__) / "page" / name).read_text("utf-8")
        for name in ("report.css", "report.js")
    )
    helpers = {
        "name_of": trends.metric_name,
        "shown": metric_value,
        "limits": _limits,
        "place_name": place_name,
    }
    page = environment.get_template(template).render(
        style=Markup(style),
        script=Markup(script),
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **helpers,
        **values,
    )
    return page.encode(errors="replace").decode()  # a file's name may not be valid text


def _listed(check: CheckResult, scene: Scene) -> list[tuple[int, Listed]]:
    """With their numbers. Where the scene has none of the check's, those that the report names."""
    own = [
        (number, listed)
        for number, listed in enumerate(scene.offenders)
        if listed.check == check.name
    ]
    return own or [(-1, Listed(check=check.name, offender=row)) for row in check.offenders]


def _limits(measured: Measurement) -> str:
    low, high = (
        None if v is None else metric_value(measured.metric, v)
        for v in (measured.minimum, measured.maximum)
    )
    if low and high:
        return f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "no limit"
