"""The `attributes` check: finds missing, retyped or emptied columns, and applies `expect`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from spatial_health.checks import emptied, expectations, stated
from spatial_health.checks.base import Check, Finding, count_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.emptied import is_generated_column
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import breaches, finding_of
from spatial_health.checks.history import FEWEST_BATCHES
from spatial_health.checks.numbers import judge
from spatial_health.checks.signals import advice
from spatial_health.checks.values_shown import examples, sample
from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.common.wording import first_few, plural
from spatial_health.compare.constants import FEW
from spatial_health.editions.measure import edition_of
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.meaning import TEXT
from spatial_health.model.profile import Profile
from spatial_health.model.report import Cause

_NEXT_STEP = advice("columns_changed")
_IF_PUBLISHED = " If the reference is meant to have a column of its own, name it in ignore_columns."


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    expected = expectations.evaluate(evidence, limits.max_unexpected_rows_ratio)
    return stated.together(expected, _against_earlier(evidence))


def _against_earlier(evidence: Evidence) -> Finding:
    batch = evidence.batch
    snapshot = evidence.load == "snapshot"
    if COLUMNS not in batch:
        return Finding.not_evaluated("not for this kind of data")
    # Compare a snapshot with its latest edition only, and a feed with all its recent batches.
    profiles = [past.profile for past in evidence.recorded.batches if COLUMNS in past.profile]
    reference, is_published = evidence.reference, False
    if snapshot and profiles:
        profiles = profiles[:1]
    elif snapshot and reference and reference.features and COLUMNS in reference:
        profiles = [reference]
        is_published = True

    found = finding_of(judged := judge(evidence, emptied.numbers))
    if not profiles:
        return Finding.not_evaluated(
            "there are no earlier columns to compare with", numbers=found.numbers
        )
    faults = [*_gone_or_retyped(evidence, profiles)]
    if profiles[0].has_geometry and not batch.has_geometry:
        faults = ["the geometry is gone", *faults]
    listed = "; ".join(filter(None, [first_few(faults, between="; "), found.message]))
    cause = Cause(
        kind="columns_changed", message=f"The columns have changed: {listed}. {_NEXT_STEP}"
    )
    columns = plural(len(batch[COLUMNS].by_name), "column")
    return replace(
        found,
        message=listed or f"{columns}; none is gone, retyped or emptied",
        measurements=[count_of("column_fault", len(faults) + len(breaches(judged)))],
        causes=[cause],
        examples=[*found.examples, *(_text_among_numbers(evidence, profiles[0]) if faults else ())],
        warnings=[*found.warnings, *_new_columns(evidence, profiles)],
        next_step=_NEXT_STEP + _IF_PUBLISHED * is_published,
    )


def _new_columns(evidence: Evidence, profiles: Sequence[Profile]) -> Iterator[str]:
    """Warn about new columns, which may hold personal data that nobody meant to publish."""
    batch = evidence.batch
    renamed = evidence.changes.renamed_columns if evidence.changes else {}
    names = [*batch[COLUMNS].by_name]
    known = {n for own in profiles for n in same_columns(own[COLUMNS].names, names).values()}
    known |= {*renamed, *(find_column(name, names) for name in evidence.declared.ignore_columns)}
    new = [n for n in names if n not in known and n.casefold() not in LOADER_IDS]
    if new := [repr(name) for name in new if not is_generated_column(name, batch)]:
        yield f"{plural(len(new), 'new column')}: {first_few(new)}"


def _text_among_numbers(evidence: Evidence, earlier: Profile) -> Iterator[str]:
    """Sample the text values in columns that held only numbers or times in `earlier`."""
    edition = edition_of(evidence.batch)
    for name, own in emptied.counterparts(evidence, earlier).items():
        if (
            edition
            and own in edition.attributes
            and _inferred_types(earlier, name) <= {"number", "time"}
        ):
            values = sample(edition, own)
            yield from examples(own, values[values.kinds == TEXT])


def _same_format(one: Profile, other: Profile) -> bool:
    return one.format is not None and one.format == other.format


def _gone_or_retyped(evidence: Evidence, profiles: Sequence[Profile]) -> Iterator[str]:
    batch = evidence.batch
    latest = profiles[0]
    sampled = evidence.load == "incremental"
    now = batch[COLUMNS]
    for name, own in emptied.counterparts(evidence, latest).items():
        then = [profile[COLUMNS].by_name.get(name) for profile in profiles]
        unbroken = [*takewhile(bool, then)]
        if own is None and len(unbroken) >= min(len(then), FEWEST_BATCHES):
            share = min(
                f.filled / g.features for f, g in zip(unbroken, profiles, strict=False) if f
            )
            # A sparse column may be all null by chance in a feed's batch, and JSON then omits it.
            if share == 1 or share * batch.features > FEW or (share and not sampled):
                renamed = evidence.changes.renamed_columns.items() if evidence.changes else ()
                fate = next((f"now called {n!r}" for n, was in renamed if was == name), "gone")
                yield f"column {name!r} is {fate}"
        elif own and not sampled and _fell_back(latest, name, evidence, own):
            yield f"column {name!r} was loaded, and now has only the table's default"
        elif own and own in now.by_name and (kinds := now.by_name[own].kinds):
            before = {kind for facts in then if facts for kind in facts.kinds}
            if not _same_format(batch, latest):
                before = _inferred_types(latest, name) or before
                kinds = tuple(_inferred_types(batch, own))
            pair = evidence.changes.pairs_of.get(own) if evidence.changes else None
            if before and set(kinds) - before and not (pair and pair.respell):
                yield f"column {name!r} was {' or '.join(sorted(before))}, and is now {' and '.join(kinds)}"


def _fell_back(earlier: Profile, name: str, evidence: Evidence, own: str) -> bool:
    """Whether a column that was loaded in `earlier` holds only the table's default value."""
    if own in evidence.declared.private_columns or not evidence.recorded.batches:
        return False
    batch = evidence.batch
    was_loaded = _same_format(earlier, batch) and not is_generated_column(name, earlier)
    is_default = own in batch[COLUMNS].by_name and is_generated_column(own, batch)
    return was_loaded and is_default and name != getattr(edition_of(earlier), "id_column", None)


def _inferred_types(profile: Profile, column: str) -> set[str]:
    """A column's type, inferred from its values where possible. Mixed values count as text."""
    if (edition := edition_of(profile)) and column in edition.attributes:
        names = "", "number", "time", "text"
        if found := {names[kind] for kind in {*sample(edition, column).kinds.tolist()}} - {""}:
            return found if len(found) == 1 else {"text"}
    declared = {
        kind.replace("boolean", "number") for kind in profile[COLUMNS].by_name[column].kinds
    }
    return declared if declared <= {"number", "time"} else {"text", "number", "time"}


CHECK = Check(
    "attributes",
    [COUNTS],
    Limits,
    evaluate,
    conditions=lambda evidence, _: expectations.conditions(evidence),
    needs_geometry=False,
)
