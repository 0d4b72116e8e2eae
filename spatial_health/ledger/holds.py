"""Gathers what the rules need to know of a run: its options, and the ledger's record of its data."""

import hashlib
import inspect
import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from spatial_health import checks
from spatial_health.config.options import Options, as_list
from spatial_health.config.scopes import Scope
from spatial_health.ledger import rules
from spatial_health.ledger.identity import Portable, RunKey
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.rules import OF_GEOMETRIES, EarlierRun, Settings, Standing
from spatial_health.ledger.runs import RunState, decision_of
from spatial_health.ledger.transaction import Transaction
from spatial_health.model import secrets
from spatial_health.model.profile import StatedLoad
from spatial_health.model.report import CheckResult, Report, Verdict
from spatial_health.sources.formats import is_file
from spatial_health.sources.urls import public_name


def settings_of(options: Options, compared_with: str, load: StatedLoad | None) -> Settings:
    """The options that affect a verdict, without those that are unset or at their default."""
    settings = {"reference": compared_with, **_stated(options, load or options.load)}
    for name, own in options.layer_options.items():
        reference = [*map(public_name, as_list(own.reference or ()))] or own.reference_table
        stated = {"reference": reference, **_stated(own, own.load)}
        settings |= {f"layers.{name}.{option}": value for option, value in stated.items()}
        settings[f"layers.{name}"] = "named"
    return {name: _storable(value) for name, value in settings.items() if value is not None}


def _stated(options: Options, load: StatedLoad | None) -> dict[str, Any]:
    defaults = {name: field.default for name, field in checks.thresholds().items()}
    expect = options.expectations.with_files(public_name, is_file)
    return {
        "load": None if load == "snapshot" else load,
        "deleted": {n: [*map(str, own)] for n, own in options.deletes.items() if load == "changes"}
        or None,
        **{name: _comparable(getattr(options, name)) for name in Options.named(Scope.VERDICT)},
        **{
            f"thresholds.{n}": value
            for n, value in options.thresholds.items()
            if value != defaults[n]
        },
        **{f"on_breach.{name}": verdict for name, verdict in options.on_breach.items()},
        **{f"expect.{name}": value for name, value in expect.stated.items()},
        **{f"rules.{rule.name}": rule.sql or _digest(rule.function) for rule in options.row_rules},
    }


def _comparable(value: Any) -> Any:
    return sorted({*value}) or None if isinstance(value, list | tuple) else value


def _storable(value: Any) -> Any:
    """Hash a value that contains a secret, so that changes can still be detected."""
    text = str(value)
    return hashlib.sha256(text.encode()).hexdigest() if secrets.masked(text) != text else value


def _digest(function: Any) -> str:
    """A hash of the function's source code, if that is available."""
    try:
        return f"function {zlib.crc32(inspect.getsource(function).encode()):08x}"
    except (OSError, TypeError):
        return "a function"


def ruling(
    sql: Transaction, kept: KeptEditions, key: RunKey, report: Report, settings: Settings
) -> rules.Ruling:
    """Apply the earlier holds and decisions on this data to `report`."""
    keys = [*_twins(sql, kept.within(sql), key), key]
    return rules.decide(report, settings, _earlier_runs(sql, key, keys), _decisions(sql, key, keys))


def _twins(sql: Transaction, kept: KeptEditions, key: RunKey) -> list[RunKey]:
    """The keys under which the same data was held in another format or delivery."""
    return [
        replace(key, fingerprint=row.fingerprint, content=row.content, portable=own)
        for row in sql("run_portable", dataset=key.dataset)
        if row.content != key.content and key.portable.is_twin_of(own := _portable(row, kept))
    ]


def _portable(run: Any, kept: KeptEditions) -> Portable:
    """The hashes are slow to compute, so a run that passed has none. Its kept editions give them."""
    if run.portable:
        return Portable.of_json(run.portable)
    from spatial_health.editions.fingerprint import of_edition

    editions = [kept.load(row) for row in kept.listed() if row.run_id == run.id]
    hashes = [partial(of_edition, own) for own in editions if own.description.has_shapes]
    return Portable.of(Report.model_validate_json(run.report).profile, hashes)


def _earlier_runs(sql: Transaction, key: RunKey, keys: Sequence[RunKey]) -> list[EarlierRun]:
    found = []
    # All empty batches hash the same, so a hold on one must not carry over to others.
    for data in keys if key.features else ():
        other_layers = {}
        if data.portable.is_delivery != key.portable.is_delivery:
            other_layers["layers"] = "all" if data.portable.is_delivery else "one"
        for row in sql("run_of_data", **vars(data)):
            same_values = data.has_values_of(row)
            is_exact = same_values and data is key
            if row.state == RunState.RELEASED and not is_exact:  # a person has ended that hold
                continue
            held_under = json.loads(row.held_under)
            found.append(
                EarlierRun(
                    own=is_exact and key.has_item_of(row),
                    same_values=same_values,
                    state=RunState(row.state),
                    passed=row.verdict == Verdict.PASS,
                    breaches=_breaches(row),
                    held_under={name: then | other_layers for name, then in held_under.items()},
                )
            )
    return found


def _decisions(sql: Transaction, key: RunKey, keys: Sequence[RunKey]) -> list[Standing]:
    def reaches_other_batches(row: Any) -> bool:
        """False for empty batches, and for a release of attribute checks with no content hash."""
        if key.features and (row.kind == RunState.REJECTED or row.content is not None):
            return True
        return key.features > 0 and all(c.name in OF_GEOMETRIES for c in _breaches(row))

    found = {
        row.id: Standing(
            id=row.id,
            kind=RunState(row.kind),
            decision=decision_of(row),
            batch_id=row.batch_id,
            own=data is key and key.has_item_of(row),
            breaches=_breaches(row),
            read_otherwise=_read_otherwise(row.read_with, key.read_with) if data is key else (),
        )
        for data in keys
        for row in sql("decision_of_data", **vars(data))
        if key.has_item_of(row) or reaches_other_batches(row)
        if data is key or row.kind == RunState.REJECTED  # a release covers only what a person saw
    }
    return [found[number] for number in sorted(found)]


def _breaches(run: Any) -> list[CheckResult]:
    results = Report.model_validate_json(run.report).checks
    held_under = json.loads(run.held_under)
    return [check for check in results if check.holds or check.name in held_under]


def _read_otherwise(then: str | None, now: str) -> list[str]:
    return sorted({*json.loads(then), *json.loads(now)}) if then and then != now else []
