import json

import geopandas
import pyarrow.parquet as pq
import pytest

from spatial_health import check
from spatial_health.geo import wkt
from tests.support import files, outside
from tests.support.town import ewkt

pytestmark = outside.required


@pytest.mark.parametrize("case", outside.cases("batches.json"), ids=lambda case: case["id"])
def test_batches_modelled_on_bug_reports(judge, case):
    report = judge(case["batch"], case["reference"], load=case["load"])
    # The labels are causes of wrong coordinates, and know none for rows that were loaded twice.
    first_cause = next((c.kind for c in report.causes if c.kind != "loaded_twice"), None)
    assert (report.verdict, first_cause) == (case["verdict"], case["cause"])


@pytest.mark.parametrize(
    "case", outside.cases("vector/manifest.json"), ids=lambda case: case["file"]
)
def test_real_layers(cli, case):
    report = cli(
        "check", outside.DATA / "vector" / case["file"], *case["args"], "--format", "json"
    ).json
    counts = report["checks"][0]["counts"]
    found = counts.pop("missing", 0), counts.pop("empty", 0), sum(counts.values())
    assert (report["features"], *found) == (
        case["features"],
        case["null"],
        case["empty"],
        case["invalid"],
    )
    assert report["verdict"] in case["verdicts"]
    assert report["bounds"] == pytest.approx(case["bounds"], abs=1e-6)


def test_real_spherical_countries_as_geography(engines):
    values = pq.read_table(outside.DATA / "vector/ne_countries_spherical.parquet")["geometry"]
    report = engines["table"]([value.hex() for value in values.to_pylist()], spherical=True)
    assert (report.features, report.profile.faults) == (177, {})


@pytest.mark.parametrize("valid", [True, False])
def test_the_validity_cases_of_jts(judge, tmp_path, valid):
    lines = (outside.DATA / "jts_validity.jsonl").read_text().splitlines()
    texts = [case["wkt"] for case in map(json.loads, lines) if case["valid"] == valid]
    empty = 6 if valid else 0  # valid to JTS, but of no use in a batch
    # As WKB, PostGIS also takes the cases whose WKT it refuses.
    as_wkb = judge([value.hex() for value in wkt.to_wkb(texts)])
    for report in (as_wkb, check(files.write_csv(tmp_path / "jts.csv", texts))):
        assert report.features == len(texts)
        assert report.profile.bad_rows == (empty if valid else len(texts))
        assert report.profile.faults.get("empty", 0) == empty
        assert "unparseable" not in report.profile.faults


@pytest.mark.parametrize(
    "case",
    [case for case in outside.cases("reported/cases.json") if case["kind"] == "change"],
    ids=lambda case: case["name"],
)
def test_reported_changes(cli, monkeypatch, case):
    monkeypatch.chdir(outside.DATA / "reported")
    assert cli("check", *case["args"], "--format", "json").json["verdict"] in case["right"]


@pytest.mark.parametrize(
    "case",
    [c for c in outside.cases("subtle/cases.json") if c["kind"] != "tiles"],
    ids=lambda case: case["name"],
)
def test_subtle_faults(cli, monkeypatch, case):
    monkeypatch.chdir(outside.DATA / "subtle")
    assert cli("check", *case["args"], "--format", "json").json["verdict"] in case["right"]


@pytest.mark.parametrize(
    "case", outside.cases("systematic/cases.json"), ids=lambda case: case["name"]
)
def test_systematic_faults_and_harmless_rewrites(cli, monkeypatch, case):
    monkeypatch.chdir(outside.DATA / "systematic")
    verdicts = {0: "pass", 99: "skip", 1: "fail"}
    assert verdicts.get(cli("check", *case["args"]).code, "none") in case["right"]


READING = [case for case in outside.cases("reported/cases.json") if case["kind"] == "reading"]


@pytest.mark.parametrize("case", READING, ids=lambda case: case["name"])
def test_reported_faults_of_reading(cli, monkeypatch, case):
    monkeypatch.chdir(outside.DATA / "reported")
    outcome = cli("check", *case["args"])
    verdict = {0: "pass", 99: "skip", 1: "fail", 2: "none", 3: "none"}[outcome.code]
    assert verdict in case["right"], outcome.out + outcome.err
    assert "unexpected" not in outcome.err


@pytest.mark.parametrize(
    ("file", "faults"),
    [
        ("vector/olinda.shp", {}),
        ("editions/cambridge_zoning/14.parquet", {}),
        ("vector/ne_countries_110m.shp", {"gap": 1}),  # the Caspian Sea
        ("vector/ny8_bna_utm18.gpkg", {"gap": 1}),  # a hole of 3.7 km²
        ("editions/emilia_romagna_municipalities/08.parquet", {"gap": 1}),  # an enclave of Tuscany
        ("editions/fr_departements/04.parquet", {"gap": 2}),  # the largest is a lagoon
    ],
)
def test_real_coverages_have_only_their_real_faults(engines, file, faults):
    path, expect = outside.DATA / file, {"no_overlaps": True, "no_gaps": True}
    frame = (geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file)(path)
    rows = ewkt(frame.geometry.to_crs(4326), 4326)
    for report in (check(path, expect=expect), engines["table"](rows, expect=expect)):
        assert report.check("topology").counts == faults
