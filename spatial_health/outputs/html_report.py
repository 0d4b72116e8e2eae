"""The report as a self-contained HTML page."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from spatial_health.common.wording import plural
from spatial_health.geo.geodesy import place_name
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import printable
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.outputs import phrases, text, trends
from spatial_health.outputs.sections import Section
from spatial_health.outputs.standing import Standing

TREND_RUNS = 20
_SCRIPTS = ("shapes.js", "map.js", "lists.js", "report.js")


def render(
    report: Report, scene: Scene, past: Sequence[Run] = (), *, is_replay: bool = False
) -> str:
    """`past` is the dataset's recorded runs, oldest first."""
    own = next((run for run in past if run.id == report.run_id), None)
    standing = Standing.of(report, own)
    if is_replay:
        kept = ", and the next edition kept its change" if (own and own.decision) else ""
        standing = replace(standing, label=report.verdict, meaning=f"would have been held{kept}")
    report = standing.report
    layers = [
        Section(
            layer,
            scene.layers.get(name, Scene()),
            [chart for chart in trends.charts(report, past, name) if chart.notable],
            name,
            anchor=f"layer{number}-",
        )
        for number, (name, layer) in enumerate(phrases.layers_worst_first(report).items())
    ]
    return filled(
        "delivery.html.jinja" if layers else "report.html.jinja",
        report=report,
        standing=standing,
        own=own,
        replacement=own and _replacement(own, past),
        checked=own.recorded_at if own else datetime.now(UTC),
        subject=text.subject(report),
        sections=layers or [Section(report, scene, list(trends.charts(report, past)))],
        past=past,
        batch_name=trends.batch_name,
    )


def _replacement(run: Run, past: Sequence[Run]) -> Run | None:
    """The later run in `past` that supersedes this one for the same batch and item, if any."""
    same = (other for other in past if (other.batch_id, other.item) == (run.batch_id, run.item))
    return next((other for other in same if other.latest and other is not run), None)


def without_verdict(problem: str) -> str:
    return filled("no_verdict.html.jinja", problem=problem, checked=datetime.now(UTC))


@cache
def _environment() -> jinja2.Environment:
    """Cached, so that a process that writes many pages compiles the templates once."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spatial_health.outputs", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"with_code": _with_code, "thousands": "{:,}".format}
    return environment


def filled(template: str, scripts: Sequence[str] = _SCRIPTS, **values: object) -> str:
    folder = files(__package__) / "page"
    script = "\n".join((folder / name).read_text("utf-8") for name in scripts)
    helpers = {
        "name_of": trends.metric_name,
        "shown": trends.metric_value,
        "limits": trends.limits_in_words,
        "place_name": place_name,
        "plural": plural,
        "phrases": phrases,
    }
    page = (
        _environment()
        .get_template(template)
        .render(
            style=Markup((folder / "report.css").read_text("utf-8")),
            script=Markup(script),
            # The Content Security Policy allows only the script with this hash.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **helpers | values,
        )
    )
    return page.encode(errors="replace").decode()  # file names may contain surrogates


def _with_code(advice: str) -> Markup:
    """Escape the text, and turn backticks into `<code>` elements."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(advice)))))
