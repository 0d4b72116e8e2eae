"""The reads that follow the profile: for expectations and rules, and for topology.

They come second because they depend on what the first read found: the columns, and the CRSs.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from spatial_health import checks
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.common.names import find_column
from spatial_health.editions.measure import edition_of
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.coverage import COVERAGE, Coverage
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.model.places import NO_CRS
from spatial_health.model.profile import Profile
from spatial_health.sources import Source

if TYPE_CHECKING:
    from spatial_health.topology.faults import Kind, Search


def with_conditions(inputs: Inputs, evidence: Evidence) -> Evidence:
    batch = evidence.batch
    by_check = {
        check.name: list(
            check.conditions(evidence, check.thresholds.model_validate(evidence.thresholds))
        )
        for check in checks.installed()
        if check.conditions and batch.rows and (batch.has_geometry or not check.needs_geometry)
    }
    # Two checks may ask for the same condition, which is then evaluated once.
    by_name = {condition.name: condition for some in by_check.values() for condition in some}
    by_check = {
        check: [by_name[condition.name] for condition in some] for check, some in by_check.items()
    }
    if by_name:
        found = inputs.batch.evaluate(list(by_name.values()))
        if COUNTS in found and found.features != batch.rows:
            raise CouldNotCheck("the batch changed while it was being checked")
        batch = batch.merge(found.only(*by_name))
    return replace(evidence, batch=batch, conditions=by_check)


def for_baseline(inputs: Inputs, profile: Profile) -> Profile:
    """Add a reference's coverage to its profile, so that checks need not read it again."""
    assert inputs.reference is not None
    if not has_polygons(profile):
        return profile
    from spatial_health.topology import study

    edition = study.LayerToSearch(inputs.reference, profile.rows, search_in(profile, inputs))
    found = study.of_snapshot(edition, None, expected=(), watched=["overlap", "gap"], remember=True)
    return _with_coverage(profile, found.coverage)


def _with_coverage(profile: Profile, coverage: Coverage | None) -> Profile:
    return profile.merge(Profile(states={COVERAGE.name: coverage})) if coverage else profile


def with_topology(
    inputs: Inputs, reference: Source | None, evidence: Evidence, *, remember: bool
) -> Evidence:
    """Search for topology faults. `reference` may be None; `remember` saves the coverage."""
    batch, earlier, expect = evidence.batch, evidence.reference, evidence.declared.expect
    stated: dict[Kind, bool | None] = {
        "overlap": expect.no_overlaps,
        "gap": expect.no_gaps,
        "undershoot": expect.no_undershoots,
    }
    expected = [kind for kind, value in stated.items() if value]
    watched = [kind for kind, value in stated.items() if value is None]
    if expected and not inputs.batch.repeatable:
        raise ConfigError(
            "topology needs all rows in one place, which Spark does not allow: check the written files"
        )
    compares = remember or (
        has_polygons(earlier) and bool(reference or (earlier and COVERAGE in earlier))
    )
    if not (
        compares and evidence.load == "snapshot" and has_polygons(batch) and inputs.batch.repeatable
    ):
        watched, remember = [], False
    if not (batch.rows and batch.has_geometry and (expected or watched)):
        return evidence

    from spatial_health.topology import study

    search = search_in(batch, inputs)
    if evidence.load == "incremental" and inputs.reference and not reference:
        # The baseline has no rows to test the batch against, so read the reference itself.
        reference = inputs.reference
        earlier = inputs.measure_reference(Request((COUNTS, PLACES, COLUMNS)))
    if evidence.load == "incremental" and reference and earlier and earlier.rows:
        search = search_in(earlier, inputs)
        _require_id(earlier, evidence.declared.id_column)
        found = study.of_increment(
            inputs.batch, reference, evidence.declared.id_column, expected, search
        )
    else:
        before: study.Earlier = earlier[COVERAGE] if earlier and COVERAGE in earlier else None
        if reference and earlier and has_polygons(earlier):
            before = study.LayerToSearch(reference, earlier.rows, search_in(earlier, inputs))
        edition = study.LayerToSearch(inputs.batch, batch.rows, search)
        found = study.of_snapshot(
            edition,
            before,
            expected=expected,
            watched=watched,
            remember=remember,
            earlier_frame=earlier.frame if earlier else None,
            were_invalid=_boxes_of_invalid_rows(earlier),
        )
    return replace(evidence, batch=_with_coverage(batch, found.coverage), topology=found)


def _boxes_of_invalid_rows(profile: Profile | None) -> set[tuple[float, ...]]:
    if not (edition := edition_of(profile)):
        return set()
    from spatial_health.editions.facts import BOX

    rows = edition["invalid"].nonzero()[0]
    return set(zip(*(edition[side, rows].tolist() for side in BOX), strict=True))


def has_polygons(profile: Profile | None) -> bool:
    """Whether the layer has a known CRS and most of its rows are polygons."""
    if not (profile and profile.frame):
        return False
    polygons = (
        count for name, count in profile.types.items() if name.endswith(("Polygon", "MultiSurface"))
    )
    return 2 * sum(polygons) > profile.features


def search_in(profile: Profile, inputs: Inputs) -> "Search":
    from spatial_health.topology.faults import Search

    limits = Limits.model_validate(inputs.options.thresholds).model_dump(
        include={"sliver_meters", "sliver_square_meters", "undershoot_meters"}
    )
    frame = profile.frame or next((group.crs for group in profile.groups), NO_CRS)
    return Search(frame=frame, progress=inputs.caller.progress, **limits)


def _require_id(reference: Profile, id_column: str | None) -> None:
    if id_column and not (
        COLUMNS in reference and find_column(id_column, reference[COLUMNS].names)
    ):
        raise ConfigError(
            f"the reference has no column {id_column!r}, to tell which of its rows the batch replaces"
        )
