"""The report as lines for a terminal or a log: the verdict first, and the next step last."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.text import Text

from spatial_health.checks.layers import LAYERS
from spatial_health.common.wording import about, aligned, first_few, plural
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import printable
from spatial_health.model.report import CheckResult, Report, Verdict
from spatial_health.model.scene import ChangedRow, Scene
from spatial_health.outputs import phrases
from spatial_health.outputs.standing import Standing

_STYLES = {
    Verdict.PASS: "green",
    Verdict.WARN: "yellow",
    Verdict.SKIP: "bold yellow",
    Verdict.FAIL: "bold red",
    None: "dim",
}
_SHOWN_OFFENDERS, _SHOWN_CHANGES, _SHOWN_REASONS = 5, 10, 12


def _line(*parts: str | tuple[str, str]) -> Text:
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((printable(text), style) for text, style in styled))


def render(report: Report, run: Run | None = None, scene: Scene | None = None) -> Text:
    """`run` is the report's record in the ledger, and `scene` has its changed rows."""
    return Text("\n").join(_lines(Standing.of(report, run), scene or Scene()))


def subject(report: Report) -> str:
    batch = f"batch {report.batch_id} of " if report.batch_id else ""
    return batch + report.source + (f" (dataset {report.dataset})" if report.dataset else "")


def _lines(standing: Standing, scene: Scene) -> Iterator[Text]:
    report, verdict = standing.report, standing.report.verdict
    headline = f"  {subject(report)} {standing.meaning}"
    yield _line((verdict.upper(), f"bold {_STYLES[verdict]}"), headline)
    if report.reference:
        changes = f": {report.changes}" if report.changes else ""
        yield _line((f"      compared with {report.reference}{changes}", "dim"))
    if report.load_reason:
        yield _line((f"      {phrases.load_taken(report)}", "dim"))
    yield _line((f"      {phrases.settings(report)}", "dim"))
    for done, decision in (("released", report.release), ("rejected", report.rejection)):
        if decision:
            yield _line(f"      {done} by {decision.by}: {decision.reason}")
    yield Text()
    yield from _checks(report)
    yield from _layers(report)
    for name, layer in (phrases.layers_worst_first(report) or {"": report}).items():
        yield from _causes(layer, f" in {name}" if name else "")
    for check in report.worst_first:
        yield from _offenders(check, report)
    yield from _changed_rows(report, scene)
    shown = {check.message for check in report.checks if check.verdict == Verdict.WARN}
    if warnings := [warning for warning in report.warnings if warning not in shown]:
        yield Text()
    for warning in warnings:
        yield _line(("Warning: ", "yellow"), warning)

    steps: dict[str, list[str]] = {}
    for check in report.worst_first:
        if step := check.next_step:
            steps.setdefault(step, []).append(check.name)
    if steps or report.release_command:
        yield Text()
    for step, names in steps.items():
        yield _line((f"Next step ({', '.join(names)}): ", "bold"), step)
    if report.release_command:
        yield _line(("If the batch is right as it is: ", "bold"), report.release_command)
    if report.reject_command:
        yield _line(("If it must never pass: ", "bold"), report.reject_command)


def _checks(report: Report) -> Iterator[Text]:
    """Breaches come first. Unevaluated checks share one line, as do the passed ones of a held batch."""
    folded = (Verdict.PASS, None) if report.verdict.holds else (None,)
    shown = [check for check in phrases.checks_in_brief(report) if check.verdict not in folded]
    width = max((len(check.name) for check in shown), default=0)
    for check in shown:
        mark = (f"{check.verdict:<4}", _STYLES[check.verdict])
        yield _line("  ", mark, f"  {check.name:<{width}}  ", check.message)
        for example in check.examples:
            yield _line((f"{'':{width + 10}}such as {example}", "dim"))
    if report.verdict.holds and (
        passed := [c.name for c in report.checks if c.verdict == Verdict.PASS]
    ):
        yield _line("  ", ("pass", _STYLES[Verdict.PASS]), f"  {', '.join(passed)}")
    by_reason: dict[str, list[str]] = {}
    for check in (check for check in report.checks if check.verdict is None):
        by_reason.setdefault(check.message, []).append(check.name)
    if by_reason:
        reasons = "; ".join(f"{', '.join(names)} ({why})" for why, names in by_reason.items())
        yield _line((f"  -     not evaluated: {reasons}", "dim"))


def _layers(delivery: Report) -> Iterator[Text]:
    if not (layers := phrases.layers_worst_first(delivery)):
        return
    yield Text()
    yield _line(("Layers:", "bold"))
    rows = [
        (name, plural(own.features, "row"), phrases.changes_in_brief(own.changes), phrases.why(own))
        for name, own in layers.items()
    ]
    missing = [(name, "missing", "", "") for name in delivery.missing_layers]
    tones = [delivery.check(LAYERS).verdict] * len(missing) + [*map(phrases.tone, layers.values())]
    for tone, line in zip(tones, aligned([*missing, *rows]), strict=True):
        yield _line("  ", (f"{tone:<4}", _STYLES[tone]), line)


def _causes(report: Report, where: str) -> Iterator[Text]:
    for cause in report.diagnosis:
        yield Text()
        label = f"{'Possible' if cause.tied else 'Likely'} cause{where}: "
        yield _line((label, "bold"), cause.message)
        if cause.fix:
            yield _line("  ", (cause.fix, "cyan"))


def _offenders(check: CheckResult, report: Report) -> Iterator[Text]:
    if not check.counts:
        return
    yield Text()
    counts = [f"{phrases.reason(reason)} ({count:,})" for reason, count in check.counts.items()]
    yield _line((f"Offenders of {check.name}: ", "bold"), first_few(counts, _SHOWN_REASONS, "; "))
    rows = [
        {
            "layer": (row.file or "") if report.layers else "",
            "id": phrases.row_ids(row) if report.layers else phrases.row_name(row),
            "name": phrases.row_label(row, report),
            "reason": phrases.reason(row.reason),
            "location": " ".join(f"{value:.10g}" for value in row.location or ()),
        }
        for row in check.offenders[:_SHOWN_OFFENDERS]
    ]
    yield from _table(rows, sum(check.counts.values()))


def _changed_rows(report: Report, scene: Scene) -> Iterator[Text]:
    """Tables of changed rows. A delivery's layers are interleaved, the held ones first."""
    layers = phrases.layers_worst_first(report)
    scenes = {name: scene.layers[name] for name in layers if name in scene.layers} or {"": scene}

    def cells(layer: str, row: ChangedRow) -> dict[str, str]:
        return {
            "layer": layer,
            "id": phrases.row_name(row),
            "name": phrases.row_label(row, layers.get(layer, report)),
            "change": "" if (how := phrases.how_changed(row)) == row.change else how,
            "lon lat": " ".join(f"{value:.6f}" for value in row.lon_lat or ()),
        }

    for change, count in phrases.changed_counts(report.changes).items():
        by_layer = [
            [cells(name, row) for row in own.changed if row.change == change]
            for name, own in scenes.items()
        ]
        if rows := [row for turn in zip_longest(*by_layer) for row in turn if row]:
            prefix = about(bool(report.changes and report.changes.estimated))
            yield Text()
            yield _line((f"{change.capitalize()}: ", "bold"), prefix + plural(count, "row"))
            yield from _table(rows[:_SHOWN_CHANGES], count)


def _table(rows: Sequence[Mapping[str, str]], total: int) -> Iterator[Text]:
    for number, line in enumerate(phrases.table(rows, total) if rows else ()):
        yield _line((line, "" if 0 < number <= len(rows) else "dim"))
