"""The part of the migration to format 4 that SQL cannot do: reading and rewriting the stored JSON."""

import json
from datetime import datetime
from typing import Any

from spatial_health.common import statements
from spatial_health.ledger.transaction import Transaction

_PREFIXES = "held earlier, under other options: ", "rejected for this earlier: "


def upgrade(sql: Transaction) -> None:
    releases: dict[int, int] = {}
    rejections: dict[int, int] = {}
    by_words: dict[tuple[str, str], list[tuple[float, int]]] = {}
    decided = sql("format_4_decided")
    for row in (row for row in decided if row.released_by is not None):
        releases[row.id] = _add(sql, row, "released", row.released_by, row.reason, row.released_at)
        same_words = by_words.setdefault((row.released_by, row.reason), [])
        same_words.append((row.released_at, releases[row.id]))
    # These come last, since a rejection used to overrule every release of its data.
    for row in (row for row in decided if row.rejection):
        old = json.loads(row.rejection)
        rejections[row.id] = _add(sql, row, "rejected", old["by"], old["reason"], _time(old))

    for row in sql.pages("format_4_runs"):
        report = json.loads(row.report)
        release = releases.get(row.id)
        if old := report["release"]:
            release = _nearest(by_words[old["by"], old["reason"]], _time(old))
        rejection = rejections.get(row.id) or rejections.get(row.rejected_run)
        state = _state(row, release, rejection)
        text = json.dumps(_without_decisions(report))
        sql("format_4_save", id=row.id, state=state, decision_id=rejection or release, report=text)
    sql.script(statements.read("ledger/format_4_drop"))


def _add(sql: Transaction, run: Any, kind: str, by: str, reason: str, at: float) -> int:
    values = {"kind": kind, "by": by, "reason": reason, "at": at}
    return int(sql.one("format_4_decision_add", run_id=run.id, dataset=run.dataset, **values).id)


def _time(decision: dict[str, str]) -> float:
    return datetime.fromisoformat(decision["at"]).timestamp()


def _nearest(releases: list[tuple[float, int]], at: float) -> int:
    return min(releases, key=lambda release: abs(release[0] - at))[1]


def _state(run: Any, release: int | None, rejection: int | None) -> str:
    if run.verdict == "fail":
        return "failed"
    if rejection or release:
        return "rejected" if rejection else "released"
    if run.verdict == "pass":
        return "passed"
    return "quarantined" if run.latest else "superseded"


def _without_decisions(report: dict[str, Any]) -> dict[str, Any]:
    for check in report["checks"]:
        for prefix in filter(check["message"].startswith, _PREFIXES):
            check["found_earlier"] = check["message"].removeprefix(prefix)
    return report | {"release": None, "rejection": None}
