"""Held data stays held: until it passes under the options that held it, or a person releases it.

Rejected data stays held for good.
"""

import inspect
import json
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from spatial_health import checks
from spatial_health.config.options import Options
from spatial_health.ledger import runs
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import RunKey
from spatial_health.model.profile import Load
from spatial_health.model.report import CheckResult, Report, Verdict
from spatial_health.sources.urls import public_name

Settings = Mapping[str, Any]
_STILL_HELD = "held earlier, under other options: "
_REJECTED = "rejected for this earlier: "


def settings_of(options: Options, compared_with: str, load: Load | None) -> Settings:
    """The options that bear on a verdict. Those that are unset or at their default are left out."""
    defaults = {name: field.default for name, field in checks.thresholds().items()}
    settings = {
        "reference": compared_with,
        "load": load if load == "incremental" else None,
        "srid": options.srid,
        "id_column": options.id_column,
        "ignore_columns": sorted(options.ignore_columns) or None,
        **{
            f"thresholds.{n}": value
            for n, value in options.thresholds.items()
            if value != defaults[n]
        },
        **{f"on_breach.{name}": verdict for name, verdict in options.on_breach.items()},
        **{f"expect.{name}": value for name, value in options.expectations.stated.items()},
        "expect.within": (within := options.expectations.within) and public_name(str(within)),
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
    installed = set(results)
    held_under: dict[str, Settings] = {
        name: settings for name, check in results.items() if check.holds
    }
    # Empty batches are all alike, and the index check is not about the data.
    earlier = sql("run_of_data", **asdict(key)) if report.features else ()
    for run in earlier:
        for name, then in json.loads(run.held_under).items():
            before = Report.model_validate_json(run.report).check(name)
            differences = _differences(then, settings, before)
            if name == "index" or (name in installed and not differences):
                continue
            held_under[name] = then
            if not (name in results and results[name].holds):
                listed = "; ".join(differences) or "the checks that are installed"
                step = "Check it with the options that held it, or release it. They differ in"
                results[name] = _held_again(before, _STILL_HELD, f"{step} {listed}.")
    return report.model_copy(update={"checks": tuple(results.values())}), held_under


def _held_again(before: CheckResult, prefix: str, next_step: str) -> CheckResult:
    """A skip also where it failed, so that a person can release it."""
    message = prefix + before.message.removeprefix(_STILL_HELD).removeprefix(_REJECTED)
    changes = {"verdict": Verdict.SKIP, "message": message, "next_step": next_step}
    return before.model_copy(update=changes)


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


def apply_rejection(sql: Transaction, key: RunKey, report: Report) -> tuple[Report, int | None]:
    """The report of rejected data, held for what it was rejected for, and the run that was rejected."""
    if not (row := sql.one("rejection_find", **asdict(key))):
        return report, None
    step = f"Load corrected data. This data was rejected as batch {row.batch_id}."
    if row.read_with not in (key.read_with, None):
        options = ", ".join(sorted({*json.loads(row.read_with), *json.loads(key.read_with)}))
        step += f" If it has been corrected, check it once with {options} as they were then."
    results = {check.name: check for check in report.checks}
    for before in Report.model_validate_json(row.report).checks:
        now = results.get(before.name)
        if before.holds and not (now and now.holds and not now.message.startswith(_STILL_HELD)):
            results[before.name] = _held_again(before, _REJECTED, step)
    changes = {"checks": tuple(results.values()), "rejection": runs.rejection_of(row)}
    return report.model_copy(update=changes), row.id


def grounds(report: Report) -> dict[str, Mapping[str, float]]:
    """By the checks that hold the batch."""
    return {check.name: check.grounds for check in report.checks if check.holds}


def _covers(released: Report, report: Report) -> bool:
    """A run of format 1 has no grounds, so its release covers the whole check."""
    seen = grounds(released)
    return all(
        name in seen and (not seen[name] or Counter(now) <= Counter(seen[name]))
        for name, now in grounds(report).items()
    )


def apply_release(sql: Transaction, key: RunKey, report: Report) -> Report:
    """A release covers what this very data was held for when it was given, and nothing more."""
    releasable = report.verdict == Verdict.SKIP and not report.rejection
    for row in sql("release_find", **asdict(key)) if releasable else ():
        if _covers(Report.model_validate_json(row.report), report):
            waived = {"verdict": Verdict.WARN, "next_step": None, "waived": True}
            results = tuple(c.model_copy(update=waived) if c.holds else c for c in report.checks)
            return report.model_copy(
                update={"checks": results, "causes": (), "release": runs.release_of(row)}
            )
    return report
