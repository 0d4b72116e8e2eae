"""Prints the outcomes of many runs: one line each, and a tally."""

from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from spatial_health.model.errors import printable
from spatial_health.pipeline.outcome import Outcome

_STYLES = {"pass": "green", "skip": "bold yellow"}
_ENDINGS = {"pass": "passed", "skip": "held", "fail": "failed", None: "could not be checked"}


def line(outcome: Outcome, subject: str, remark: str = "") -> Text:
    mark = (outcome.verdict or "error").upper().ljust(5)
    style = _STYLES.get(outcome.verdict or "", "bold red")
    return Text.assemble((mark, style), printable(f"  {subject}  {remark}{outcome.in_brief}"))


def tally(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    return ", ".join(f"{counts[key]:,} {ending}" for key, ending in _ENDINGS.items() if counts[key])
