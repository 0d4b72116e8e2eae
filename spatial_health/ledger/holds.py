"""Held data stays held: until it passes under the options that held it, or a person releases it."""

import inspect
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from spatial_health import checks
from spatial_health.config.options import Options
from spatial_health.ledger import runs
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import RunKey
from spatial_health.model.report import CheckResult, Report, Verdict

Settings = Mapping[str, Any]
_STILL_HELD = "held earlier, under other options: "


def settings_of(options: Options, compared_with: str | None) -> Settings:
    """The options that bear on a verdict. Those that are unset or at their default are left out."""
    defaults = {name: field.default for name, field in checks.thresholds().items()}
    settings = {
        "reference": compared_with,
        "load": options.load if options.load == "incremental" else None,
        "srid": options.srid,
        "id_column": options.id_column,
        **{
            f"thresholds.{n}": value
            for n, value in options.thresholds.items()
            if value != defaults[n]
        },
        **{f"on_breach.{name}": verdict for name, verdict in options.on_breach.items()},
        **{f"expect.{name}": value for name, value in options.expectations.stated.items()},
        **{f"rules.{rule.name}": rule.sql or _digest(rule.function) for rule in options.row_rules},
    }
    return {name: value for name, value in settings.items() if value is not None}


def _digest(function: Any) -> str:
    """Changes with the function's text, where that can be read."""
    try:
        return f"function {zlib.crc32(inspect.getsource(function).encode()):08x}"
    except (OSError, TypeError):
        return "a function"


def carry_over(
    sql: Transaction, key: RunKey, report: Report, settings: Settings
) -> tuple[Report, dict[str, Settings]]:
    """The report with the breaches that other options would hide, and what each hold is under."""
    results = {check.name: check for check in report.checks}
    held_under: dict[str, Settings] = {
        name: settings for name, check in results.items() if check.holds
    }
    # Empty batches are all alike, and the index check is not about the data.
    if not (report.features and (earlier := sql.one("run_of_data", **asdict(key)))):
        return report, held_under
    for name, then in json.loads(earlier.held_under).items():
        before = Report.model_validate_json(earlier.report).check(name)
        differences = _differences(then, settings, before)
        if name == "index" or (name in results and not differences):
            continue
        held_under[name] = then
        if not (name in results and results[name].holds):
            listed = "; ".join(differences) or "the checks that are installed"
            step = (
                f"Check it with the options that held it, or release it. They differ in {listed}."
            )
            message = _STILL_HELD + before.message.removeprefix(_STILL_HELD)
            # A skip also where it failed, so that a person can release it.
            changes = {"verdict": Verdict.SKIP, "message": message, "next_step": step}
            results[name] = before.model_copy(update=changes)
    return report.model_copy(update={"checks": tuple(results.values())}), held_under


def _differences(then: Settings | None, now: Settings, held_by: CheckResult) -> list[str]:
    if then is None:
        return ["not known, since an older release recorded the run"]
    names = {name for name in {*then, *now} if then.get(name) != now.get(name)}
    if held_by.verdict == Verdict.FAIL and "srid" in then and "srid" in now:
        names.discard("srid")  # a wrong one was put right
    return [
        f"{name} ({then.get(name, 'unset')} then, {now.get(name, 'unset')} now)"
        for name in sorted(names)
    ]


def apply_release(sql: Transaction, key: RunKey, report: Report) -> Report:
    """A release covers the checks that held this very data when it was given, and no others."""

    def holding(judged: Report) -> set[str]:
        return {check.name for check in judged.checks if check.holds}

    for row in sql("release_find", **asdict(key)) if report.verdict == Verdict.SKIP else ():
        if (held := holding(report)) <= holding(Report.model_validate_json(row.report)):
            waived = {"verdict": Verdict.WARN, "next_step": None, "waived": True}
            results = tuple(
                c.model_copy(update=waived) if c.name in held else c for c in report.checks
            )
            return report.model_copy(
                update={"checks": results, "causes": (), "release": runs.release_of(row)}
            )
    return report
