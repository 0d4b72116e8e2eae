"""A run's report or error, for commands that continue with the next run either way."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from spatial_health.common.wording import plural
from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.model.errors import SpatialHealthError, problem_in
from spatial_health.model.report import Report, Verdict
from spatial_health.pipeline.run import run

# A quarantine is routine, an outage may be transient, and the last two need a person now.
_EXIT_CODES_WORST_LAST = (0, 99, 3, 2, 1)


@dataclass(frozen=True)
class Outcome:
    dataset: str
    batch_id: str | None
    result: Report | SpatialHealthError

    @property
    def report(self) -> Report | None:
        return self.result if isinstance(self.result, Report) else None

    @property
    def verdict(self) -> str | None:
        return self.report.verdict.value if self.report else None

    @property
    def why(self) -> str:
        return self.report.why if self.report else str(self.result)

    @property
    def in_brief(self) -> str:
        """Why the batch was held or failed, or else its row count and what changed."""
        if not (report := self.report) or report.verdict.holds:
            return self.why
        changes = f": {report.changes}" if report.changes else ""
        if report.first_load:
            changes += ", as a first load: nothing was compared"
        warned = ", ".join(check.name for check in report.checks if check.verdict == Verdict.WARN)
        return plural(report.features, "row") + changes + (warned and f"; warnings of {warned}")

    @property
    def exit_code(self) -> int:
        result = self.result
        return result.verdict.exit_code if isinstance(result, Report) else result.exit_code

    def to_dict(self) -> dict[str, Any]:
        """What `check --format json` prints, with the dataset and the batch."""
        own = self.report.to_dict() if self.report else {"verdict": None, "error": self.why}
        return own | {"dataset": self.dataset, "batch_id": self.batch_id}


def attempt(options: Options, caller: Caller, batch_id: str | None) -> Outcome:
    try:
        return Outcome(options.dataset or "", batch_id, run(options, caller))
    except Exception as error:
        return Outcome(options.dataset or "", batch_id, problem_in(error))


def worst_of(outcomes: Iterable[Outcome]) -> Outcome:
    return max(outcomes, key=lambda outcome: _EXIT_CODES_WORST_LAST.index(outcome.exit_code))
