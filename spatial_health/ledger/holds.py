"""Gathers what the rules need to know of a run: its options, and the ledger's record of its data."""

import inspect
import json
import zlib
from dataclasses import asdict
from typing import Any

from spatial_health import checks
from spatial_health.config.options import Options, as_list
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.identity import RunKey
from spatial_health.ledger.rules import EarlierRun, Settings, Standing
from spatial_health.ledger.runs import RunState, decision_of
from spatial_health.model.profile import Load
from spatial_health.model.report import CheckResult, Report, Verdict
from spatial_health.sources.formats import is_file
from spatial_health.sources.urls import public_name


def settings_of(options: Options, compared_with: str, load: Load | None) -> Settings:
    """The options that bear on a verdict. Those that are unset or at their default are left out."""
    settings = {"reference": compared_with, **_stated(options, load)}
    for name, own in options.layer_options.items():
        reference = [*map(public_name, as_list(own.reference or ()))] or own.reference_table
        stated = {"reference": reference, **_stated(own, own.load)}
        settings |= {f"layers.{name}.{option}": value for option, value in stated.items()}
        settings[f"layers.{name}"] = "named"
    return {name: value for name, value in settings.items() if value is not None}


def _stated(options: Options, load: Load | None) -> dict[str, Any]:
    defaults = {name: field.default for name, field in checks.thresholds().items()}
    expect = options.expectations.with_files(public_name, is_file)
    return {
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
        **{f"expect.{name}": value for name, value in expect.stated.items()},
        **{f"rules.{rule.name}": rule.sql or _digest(rule.function) for rule in options.row_rules},
    }


def _digest(function: Any) -> str:
    """Changes with the function's text, where that can be read."""
    try:
        return f"function {zlib.crc32(inspect.getsource(function).encode()):08x}"
    except (OSError, TypeError):
        return "a function"


def earlier_runs(sql: Transaction, key: RunKey, batch_number: int) -> list[EarlierRun]:
    # Empty batches are all alike, so a hold on one does not follow the data.
    rows = sql("run_of_data", **asdict(key), batch_number=batch_number) if key.features else ()
    return [
        EarlierRun(
            own=_is_own(row, key, batch_number) and row.content in (key.content, None),
            state=RunState(row.state),
            passed=row.verdict == Verdict.PASS,
            breaches=_breaches(row),
            held_under=json.loads(row.held_under),
        )
        for row in rows
    ]


def decisions_on(sql: Transaction, key: RunKey, batch_number: int) -> list[Standing]:
    def reaches_other_batches(row: Any) -> bool:
        """Not that on an empty batch, nor a release of format 1, which knows only the geometries."""
        return key.features > 0 and (row.kind == RunState.REJECTED or row.content is not None)

    return [
        Standing(
            id=row.id,
            kind=RunState(row.kind),
            decision=decision_of(row),
            batch_id=row.batch_id,
            own=_is_own(row, key, batch_number),
            breaches=_breaches(row),
            read_otherwise=_read_otherwise(row.read_with or key.read_with, key.read_with),
        )
        for row in sql("decision_of_data", **asdict(key))
        if _is_own(row, key, batch_number) or reaches_other_batches(row)
    ]


def _is_own(run: Any, key: RunKey, batch_number: int) -> bool:
    return bool(run.batch_number == batch_number and run.item == key.item)


def _breaches(run: Any) -> list[CheckResult]:
    results, held_under = Report.model_validate_json(run.report).checks, json.loads(run.held_under)
    breaches = [check for check in results if check.holds or check.name in held_under]
    # Format 1 did not say what had held a batch that passed by a release.
    return breaches or [check for check in results if check.waived]


def _read_otherwise(then: str, now: str) -> list[str]:
    return sorted({*json.loads(then), *json.loads(now)}) if then != now else []
