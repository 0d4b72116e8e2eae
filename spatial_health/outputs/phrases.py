"""Wording that the terminal output and the HTML report share."""

from collections.abc import Mapping, Sequence

from spatial_health.common.wording import aligned, distance, first_few
from spatial_health.geo.faults import in_words
from spatial_health.model.report import CheckResult, Report, RowChanges, Verdict, worst
from spatial_health.model.rows import Offender, label_key
from spatial_health.model.scene import Change, ChangedRow

_LONGEST_ID = 120


def table(rows: Sequence[Mapping[str, str]], total: int = 0) -> list[str]:
    """Aligned lines, headed by the rows' keys. Empty columns are left out."""
    used = [name for name in rows[0] if any(row[name] for row in rows)]
    more = [f"  and {total - len(rows):,} more"] if total > len(rows) else []
    return aligned([used, *([row[name] for name in used] for row in rows)]) + more


def load_taken(report: Report) -> str:
    kind = "a snapshot" if report.load == "snapshot" else "a batch of a feed"
    return f"taken as {kind}, since {report.load_reason}; set load to say otherwise"


def settings(report: Report) -> str:
    if report.config:
        return f"with the settings of dataset {report.dataset} in {report.config}"
    return "with no dataset from a config file"


def reason(text: str) -> str:
    """The reason in plain words, keeping a delivery's `layer: ` prefix."""
    layer, colon, own = text.rpartition(": ")
    return layer + colon + in_words(own)


def _ids(row: Offender | ChangedRow) -> list[str]:
    return [row.id or "?", *filter(None, [row.other_id if isinstance(row, Offender) else None])]


def row_ids(row: Offender | ChangedRow) -> str:
    return " and ".join(own[:_LONGEST_ID] for own in _ids(row))


def row_name(row: Offender | ChangedRow) -> str:
    return f"{row.file}: {row_ids(row)}" if row.file else row_ids(row)


def row_label(row: Offender | ChangedRow, report: Report) -> str:
    """The row's display name, if known. In a delivery's own offenders, `file` holds the layer name."""
    layer = report.layers.get(row.file or "")
    labels, file = (layer.labels, None) if layer else (report.labels, row.file)
    return " and ".join(filter(None, (labels.get(label_key(file, own)) for own in _ids(row))))


def changed_counts(changes: RowChanges | None) -> dict[Change, int]:
    """The non-zero counts by kind of change."""
    if changes is None:
        return {}
    counts: dict[Change, int] = {
        "gone": changes.removed,
        "new": changes.added,
        "moved": changes.moved,
        "edited": changes.edited,
    }
    return {change: count for change, count in counts.items() if count}


def changes_in_brief(changes: RowChanges | None) -> str:
    if changes is None:
        return "not compared"
    counts = ", ".join(f"{n:,} {change}" for change, n in changed_counts(changes).items())
    if changes.estimated:
        return f"about {counts}" if counts else "no change in a sample"
    return counts or "unchanged"


def how_changed(row: ChangedRow) -> str:
    what: str = row.change
    if row.change == "moved":
        what = f"moved {distance(row.metres)}" if row.metres else "moved or reshaped"
    if not row.columns:
        return what
    return f"{what}{'' if row.change == 'edited' else '; edited'}: {first_few(row.columns)}"


def notable(report: Report) -> list[CheckResult]:
    """The checks that hold or warn, worst first."""
    return [check for check in report.worst_first if check.verdict not in (Verdict.PASS, None)]


def has_something_to_show(layer: Report) -> bool:
    return bool(notable(layer) or layer.warnings or changed_counts(layer.changes))


def tone(layer: Report) -> Verdict:
    """The layer's worst verdict, which unlike `Report.verdict` can be `warn`."""
    return worst(check.verdict for check in layer.checks)


def layers_worst_first(delivery: Report) -> dict[str, Report]:
    """The layers by falling severity. Among equals, those with something to show come first."""

    def rank(name: str) -> tuple[int, bool]:
        layer = delivery.layers[name]
        return -list(Verdict).index(tone(layer)), not has_something_to_show(layer)

    return {name: delivery.layers[name] for name in sorted(delivery.layers, key=rank)}


def why(layer: Report) -> str:
    """Why the layer is held, or else its warnings."""
    return layer.why or "; ".join(
        f"{check.name}: {said}"
        for check in notable(layer)
        for said in ((check.message,) if check.breached else check.warnings)
    )


def own_warnings(delivery: Report) -> list[str]:
    """The delivery's warnings that are not already shown under a layer."""
    of_layers = {
        said
        for name, layer in delivery.layers.items()
        for warning in layer.warnings
        for said in (warning, f"{name}: {warning}")
    }
    return [warning for warning in delivery.warnings if warning not in of_layers]


def checks_in_brief(report: Report) -> list[CheckResult]:
    return [_in_brief(check, report) for check in report.worst_first]


def _in_brief(check: CheckResult, delivery: Report) -> CheckResult:
    """Shorten a check's message to the layer names if several have it, since each shows its own."""
    names = [
        name
        for name, layer in delivery.layers.items()
        if any((own.name, own.verdict) == (check.name, check.verdict) for own in layer.checks)
    ]
    if not (names and check.verdict):
        return check
    message = f"in {first_few(names)}" if len(names) > 1 else check.message
    return check.model_copy(update={"message": message, "measurements": ()})
