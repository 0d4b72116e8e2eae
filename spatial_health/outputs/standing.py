"""The current state of a run, after any decision or later run, and which advice still applies."""

from dataclasses import dataclass

from spatial_health.ledger.runs import Run
from spatial_health.model.report import Cause, Report, Verdict

_MEANINGS = {
    Verdict.PASS: "may go on",
    Verdict.SKIP: "is quarantined",
    Verdict.FAIL: "is stopped, and a person must act",
}
_EARLIER = {Verdict.PASS: "passed", Verdict.SKIP: "was held", Verdict.FAIL: "was stopped"}


@dataclass(frozen=True)
class Standing:
    report: Report
    """The report without its obsolete advice."""
    label: str
    """The verdict, or the state that supersedes it."""
    meaning: str
    """A phrase that completes "The batch ..."."""

    @classmethod
    def of(cls, report: Report, run: Run | None = None) -> "Standing":
        """`run` is the report's record in the ledger, if it has one."""
        verdict = report.verdict
        if run is None or (run.latest and not run.decision):
            meaning = "was rejected" if report.rejection else _MEANINGS[verdict]
            if report.first_load and not verdict.holds:
                meaning += ", as a first load: nothing was compared"
            return cls(report, verdict, meaning)
        meaning = f"was {run.state}" if run.decision else _EARLIER[verdict]
        meaning += "" if run.latest else ", and has been checked again since"
        # Only rejected data still needs fixing: released data is accepted, replaced data is gone.
        to_mend = run.latest and run.state == "rejected"
        label = run.state if verdict == Verdict.SKIP or run.state == "rejected" else verdict
        return cls(report if to_mend else _without_advice(report), label, meaning)


def _without_advice(report: Report) -> Report:
    return report.model_copy(
        update={
            "causes": tuple(map(_without_fix, report.causes)),
            "checks": tuple(c.model_copy(update={"next_step": None}) for c in report.checks),
            "layers": {name: _without_advice(own) for name, own in report.layers.items()},
        }
    )


def _without_fix(cause: Cause) -> Cause:
    """Remove the fix, and the last sentence of the message, which describes it."""
    message = cause.message.partition(" The fix ")[0] if cause.fix else cause.message
    return cause.model_copy(update={"fix": None, "message": message})
