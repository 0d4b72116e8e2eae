"""The checks by themselves, on profiles that are written out by hand."""

import pytest

from spatial_health import Profile, Verdict, checks
from spatial_health.checks import crs, extent, index, validity, volume
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.evidence import Declared, Evidence
from spatial_health.geo.crs import from_srid
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.indexes import TableIndex
from spatial_health.model.places import NO_CRS, CrsGroup, Extent

UTM = from_srid(25832)


def group(features, label=UTM, x=500_000):
    box = Extent(xmin=x, ymin=5_700_000, xmax=x + 1000, ymax=5_701_000, east_min=x)
    return CrsGroup(crs=label, features=features, beyond_degree_range=features, extent=box)


def profile(*groups, bad=0, damage=()):
    states = {
        "counts": {"features": sum(g.features for g in groups)},
        "faults": {"by_reason": {"empty": bad} if bad else {}},
        "places": {"groups": groups},
        "remarks": {"damage": damage},
    }
    return Profile(states=states)


def result(module, batch=None, on_breach=None, limits=None, **evidence):
    found = checks.evaluate(
        module.CHECK, Evidence(batch=batch or Profile(), **evidence), limits or {}
    )
    return found.result(module.CHECK.name, on_breach)


@pytest.mark.parametrize(("bad", "verdict"), [(0, "pass"), (5, "pass"), (6, "skip")])
def test_validity_allows_a_share_of_bad_rows(bad, verdict):
    found = result(validity, profile(group(1000), bad=bad))
    assert (found.verdict, bool(found.next_step)) == (verdict, verdict == "skip")


@pytest.mark.parametrize(("on_breach", "verdict"), [(Verdict.WARN, "skip"), (Verdict.FAIL, "fail")])
def test_damage_is_never_only_a_warning(on_breach, verdict):
    assert result(validity, profile(group(9), damage=("cut",)), on_breach).verdict == verdict


@pytest.mark.parametrize(
    ("groups", "expected", "counts"),
    [
        ([group(9)], None, {}),
        ([group(9), group(2, from_srid(25833))], None, {"in EPSG:25833": 2}),
        ([group(9), group(2, from_srid(25833))], from_srid(25833), {"in EPSG:25832": 9}),
        ([group(3, NO_CRS)], UTM, {"with no CRS": 3}),
    ],
)
def test_crs_counts_the_rows_that_are_not_in_the_expected_one(groups, expected, counts):
    found = result(crs, profile(*groups), declared=Declared(expected_crs=expected))
    assert (found.counts, found.verdict) == (counts, "fail" if counts else "pass")


@pytest.mark.parametrize(
    ("load", "east", "verdict"),
    [
        ("snapshot", 4, "pass"),
        ("snapshot", 6, "skip"),
        ("incremental", 104, "pass"),
        ("incremental", 106, "skip"),
    ],
)
def test_extent_limits_drift_or_reach(load, east, verdict):
    batch = profile(group(9, x=500_000 + east))
    assert result(extent, batch, reference=profile(group(9)), load=load).verdict == verdict


@pytest.mark.parametrize(
    ("count", "verdict"), [(0, "fail"), (79, "skip"), (80, "pass"), (120, "pass"), (121, "skip")]
)
def test_volume_limits_the_count(count, verdict):
    assert result(volume, profile(group(count)), reference=profile(group(100))).verdict == verdict


@pytest.mark.parametrize(
    ("state", "required", "scans", "verdict"),
    [
        ("usable", True, 650, "pass"),
        ("usable", True, 649, "fail"),
        ("missing", False, 999, "warn"),
        ("not_applicable", False, 0, None),
    ],
)
def test_index_needs_one_that_is_usable_and_used(state, required, scans, verdict):
    table = TableIndex(
        table="t",
        required=required,
        state=state,
        rows=10**5,
        index_scans=10 * scans,
        sequential_scans=10 * (1000 - scans),
    )
    assert result(index, indexes=(table,)).verdict == verdict


def test_a_breach_without_a_metric_is_one_even_where_it_only_warns():
    found = Finding("wrong", breached=True).result("any", Verdict.WARN)
    assert (found.verdict, found.breaches) == ("warn", [""])


def test_a_state_that_an_older_run_lacks_makes_the_check_not_evaluated():
    compare = Check(
        "same", [CHECKSUM], Thresholds, lambda e, _: Finding(str(e.reference[CHECKSUM]))
    )
    evidence = Evidence(batch=Profile(states={"checksum": {}}), reference=profile(group(1)))
    assert checks.evaluate(compare, evidence, {}).result("same", None).verdict is None
