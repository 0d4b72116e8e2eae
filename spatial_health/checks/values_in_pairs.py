"""The numbers of `values` that need each row of a snapshot paired with its earlier version."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from spatial_health.checks import usual
from spatial_health.checks.compared_columns import Compared, number_of
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Number
from spatial_health.common.wording import plural
from spatial_health.compare import undoing
from spatial_health.compare.changes import Changes


def proved(changes: Changes, paired: dict[str, undoing.PairedColumn]) -> Iterator[Number]:
    proofs = {name: own.proof() for name, own in paired.items() if len(own.changed) > 2}
    said = {name: proof.says.format(name) for name, proof in proofs.items() if proof}
    for one, other in combinations(said, 2):
        if said[one].endswith(undoing.TAKEN + other) and said[other].endswith(undoing.TAKEN + one):
            said[one] = said[other] = f"{one} and {other} have changed places"
    for name, proof in proofs.items():
        # That a few rows take another column's value is ordinary: what was planned has been built.
        if proof and not (undoing.TAKEN in said[name] and len(proof.pairs) < 0.15 * changes.paired):
            about = "about " * (not changes.exact or proof.estimated != len(proof.pairs))
            says = f"{said[name]} in {about}{plural(changes.after.in_all(proof.estimated), 'row')}"
            rows = partial(Named, changes.after, changes.new[proof.pairs], said[name])
            count = changes.paired
            yield number_of(name, "proved", says, rows, value=proof.estimated / count, rows=count)


def rewritten(
    evidence: Evidence, own: Compared, column: undoing.PairedColumn, deviations: float
) -> Number:
    changes, pairs, count = column.changes, column.rewritten, max(column.changes.paired, 1)
    says = f"{own.name} has another value in {rows_of(changes.after, len(pairs))}"
    # Without a history, a measurement or a label that is made anew may change like this every time.
    is_text = own.now.traits.get("text", 0) > 0.5 and not own.now.days
    may_always = not is_text or len(pairs) >= 0.9 * own.now.filled * count / max(own.now.rows, 1)
    is_new = len(evidence.seen(f"snapshot rewritten_ratio {own.name}")) < 2
    is_live = max(evidence.turnover, changes.turnover * is_new) >= usual.LIVE_TURNOVER
    made_anew = may_always and is_text and own.now.distinct > 0.99 and len(own.now.lengths) == 1
    made_anew &= own.now.lengths == own.earlier[0].lengths  # as a GUID is
    one_value = min(own.now.commonest, own.earlier[0].commonest) == 1  # such as the year
    return number_of(
        own.name,
        "",
        says,
        partial(Named, changes.after, changes.new[pairs], f"{own.name} has another value"),
        name="rewritten_ratio",
        value=len(pairs) / count,
        rows=count,
        chance=lambda typical: deviations * (typical * (1 - typical) / count) ** 0.5,
        may_be_usual=(is_new and may_always) or is_live or made_anew or one_value,
        kind="values_rewritten",
        advice="Look for a join on the wrong key, or ask whether the source has revised this column.",
    )
