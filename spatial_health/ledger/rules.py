"""Decides a run's state from the earlier runs of its data and the decisions on them.

These are pure functions. `docs/ledger.md` has the rules as a table.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spatial_health.ledger.runs import RunState
from spatial_health.model.report import CheckResult, Decision, Report, Verdict

Settings = Mapping[str, Any]
LOAD_IS_UNCLEAR = "load is unclear"
"""A settings key, set when a run could not tell whether its batch is a snapshot."""
DECISION = "decision"
"""The name of the pseudo-check that is added when only a rejection holds the data."""
OF_GEOMETRIES = ("validity", "crs", "extent", "volume", "topology", "region")
"""Checks on geometry alone. Changing the attributes cannot fix their breaches."""
_STATES = {
    Verdict.PASS: RunState.PASSED,
    Verdict.SKIP: RunState.QUARANTINED,
    Verdict.FAIL: RunState.FAILED,
}


@dataclass(frozen=True, kw_only=True)
class EarlierRun:
    """A run of the same geometries."""

    own: bool
    """Whether it judged this very data, in this item of this batch."""
    same_values: bool
    """Whether it had the same attributes too."""
    state: RunState
    passed: bool
    breaches: Sequence[CheckResult]
    """The checks that held it, or would have without a release."""
    held_under: Mapping[str, Settings]
    """By check, the options under which it first held the data."""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A decision on the same data that has not been undone."""

    id: int
    kind: RunState
    decision: Decision
    batch_id: str
    own: bool
    """Whether it is about this item of this batch."""
    breaches: Sequence[CheckResult]
    """The breaches that the person decided on."""
    read_otherwise: Sequence[str] = ()
    """The read options that differed. If there are any, only the coordinates were matched."""


@dataclass(frozen=True)
class Ruling:
    report: Report
    state: RunState
    decision_id: int | None
    held_under: Mapping[str, Settings]


def decide(
    report: Report,
    settings: Settings,
    earlier: Sequence[EarlierRun],
    decisions: Sequence[Standing],
) -> Ruling:
    """`report` has the checks' own verdicts. The earlier runs and the decisions are oldest first."""
    last = next((run for run in reversed(earlier) if run.own), None)
    own = [decided for decided in decisions if decided.own]
    # A batch that was accepted or decided on is not touched by the rejection of another.
    settled = bool(own or (last and last.passed))
    if settled:
        earlier = [run for run in earlier if run.own or run.state != RunState.REJECTED]
    report, held_under = _with_earlier_holds(report, settings, earlier, bool(last and last.passed))

    rejections = [d for d in (own[-1:] if settled else decisions) if d.kind == RunState.REJECTED]
    if rejections:
        rejection = min(rejections, key=lambda decided: bool(decided.read_otherwise))
        report = _with_rejected_breaches(report, rejection)
        if not own and last and last.state == RunState.QUARANTINED:  # it waits for its own decision
            return Ruling(_noting(report, rejection), _STATES[report.verdict], None, held_under)
        state = RunState.FAILED if report.verdict == Verdict.FAIL else RunState.REJECTED
        return Ruling(report.decided(rejection=rejection.decision), state, rejection.id, held_under)

    if report.verdict == Verdict.SKIP:
        for decided in sorted(decisions, key=lambda d: (d.own, d.id), reverse=True):
            if decided.kind == RunState.RELEASED and _covers(decided.breaches, report):
                released = _waived(report).decided(release=decided.decision)
                return Ruling(released, RunState.RELEASED, decided.id, held_under)
    return Ruling(report, _STATES[report.verdict], None, held_under)


def grounds(report: Report) -> dict[str, Mapping[str, float]]:
    """For each check that holds the batch, what it breached and by how much."""
    return {check.name: check.grounds for check in report.checks if check.holds}


def _with_earlier_holds(
    report: Report, settings: Settings, earlier: Sequence[EarlierRun], has_passed: bool
) -> tuple[Report, dict[str, Settings]]:
    """Carry over earlier holds that this run would hide. Also return each hold's options."""
    results = {check.name: check for check in report.checks}
    judged = {
        check.name: check.limited for check in report.checks if check.verdict and not check.waived
    }
    held_under: dict[str, Settings] = dict.fromkeys(grounds(report), settings)
    for run in earlier:
        for before in run.breaches:
            name = before.name
            if name == "index" or name not in run.held_under:  # an index is not about the data
                continue
            if not (run.same_values or name in OF_GEOMETRIES):
                continue
            differences = _differences(then := run.held_under[name], settings, before)
            breached = {m.metric for m in before.measurements if m.breached}
            is_judged_again = name in judged and breached <= judged[name]
            # If this batch has passed, a hold on a later copy of its data does not apply to it.
            is_excused = (has_passed and not run.own) or LOAD_IS_UNCLEAR in then
            if not differences and (is_judged_again or is_excused):
                continue
            held_under[name] = then
            if not (name in results and results[name].holds):
                results[name] = _held_again(before, *_why_still_held(differences))
    return report.model_copy(update={"checks": tuple(results.values())}), held_under


def _why_still_held(differences: Sequence[str]) -> tuple[str, str]:
    if not differences:
        return "held earlier, and not judged now", "Load corrected data, or release this."
    step = "Check it with the options that held it, or release it. They differ in"
    return "held earlier, under other options", f"{step} {'; '.join(differences)}."


def _differences(then: Settings, now: Settings, held_by: CheckResult) -> list[str]:
    names = {name for name in {*then, *now} if then.get(name) != now.get(name)}
    names.discard(LOAD_IS_UNCLEAR)
    if LOAD_IS_UNCLEAR in then:  # setting `load`, even on one layer, resolves it
        names -= {n for n in names if n.rpartition(".")[2] == "load" or now.get(n) == "named"}
    if held_by.verdict == Verdict.FAIL and "srid" in then and "srid" in now:
        names.discard("srid")  # a wrong srid was corrected
    return [
        f"{name} ({then.get(name, 'unset')} then, {now.get(name, 'unset')} now)"
        for name in sorted(names)
    ]


def _with_rejected_breaches(report: Report, rejection: Standing) -> Report:
    step = f"Load corrected data. This data was rejected as batch {rejection.batch_id}."
    if options := ", ".join(rejection.read_otherwise):
        step += f" If it has been corrected, check it once with {options} as they were then."
    results = {check.name: check for check in report.checks}
    for before in (own for own in rejection.breaches if own.name != DECISION):
        now = results.get(before.name)
        if not (now and now.holds and now.found_earlier is None):
            results[before.name] = _held_again(before, "rejected for this earlier", step)
    if not any(check.holds for check in results.values()):  # it passed, and was found wrong later
        said = f"rejected by {rejection.decision.by}: {rejection.decision.reason}"
        results[DECISION] = CheckResult(
            name=DECISION, verdict=Verdict.SKIP, message=said, next_step=step
        )
    return report.model_copy(update={"checks": tuple(results.values())})


def _noting(report: Report, rejection: Standing) -> Report:
    by, reason = rejection.decision.by, rejection.decision.reason
    return report.with_notes(f"{by} rejected the same data as batch {rejection.batch_id}: {reason}")


def _held_again(before: CheckResult, why: str, next_step: str) -> CheckResult:
    """Repeat a breach as a skip, even if it was a fail, so that a person can release it."""
    found = before.message if before.found_earlier is None else before.found_earlier
    return before.model_copy(
        update={
            "verdict": Verdict.SKIP,
            "message": f"{why}: {found}",
            "found_earlier": found,
            "next_step": next_step,
            "waived": False,
        }
    )


def _covers(released: Sequence[CheckResult], report: Report) -> bool:
    seen = {check.name: check.grounds for check in released}
    return all(
        name in seen and Counter(now) <= Counter(seen[name])
        for name, now in grounds(report).items()
    )


def _waived(report: Report) -> Report:
    waived = {"verdict": Verdict.WARN, "next_step": None, "waived": True}
    return report.model_copy(
        update={
            "checks": tuple(c.model_copy(update=waived) if c.holds else c for c in report.checks),
            "causes": (),
            "layers": {name: _waived(layer) for name, layer in report.layers.items()},
        }
    )
