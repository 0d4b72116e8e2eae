"""A delivery in the ledger: one run, one hold and one release."""

from pathlib import Path

import numpy
import pandas
import shapely

from spatial_health import check
from tests.support.county import RULES, changed, county, held_by, shifted, write

GOOD = county()
SMALL = {name: GOOD[name] for name in ("parcels", "addresses", "owners")}


def test_no_layer_of_a_held_delivery_enters_the_baseline_until_it_is_released(engine, gate):
    def judged(batch_id, delivered):
        return engine.check(
            delivered, ledger=gate.url, batch_id=batch_id, dataset="county", id_column="pin"
        )

    assert judged("1", SMALL).verdict == "pass"
    edited = changed(SMALL, "parcels", 1, value=5)
    del edited["owners"]
    held = judged("2", edited)
    assert (held_by(held), held.run_id, held.layers["parcels"].changes.edited) == (
        {"": ["layers"]},
        2,
        1,
    )
    assert gate.listed("runs") == [("2", "skip"), ("1", "pass")]
    assert {
        (row["layer"], row["compared_with"])
        for row in gate.cli("baseline", "--format", "json").json["baselines"]
        if row["load"] == "snapshot"
    } == {(name, "the baseline (batch 1)") for name in SMALL}
    assert gate.show()["layers"]["parcels"]["features"] == 144
    assert gate.release("2").code == 0
    assert judged("2", edited).release.reason == "an annexation"
    later = judged("3", changed(edited, "parcels", 2, value=6))
    assert (later.verdict, later.release, later.layers["parcels"].changes.edited) == (
        "pass",
        None,
        1,
    )


def test_a_layer_that_was_released_empty_may_stay_so(files, gate):
    emptied = SMALL | {"owners": GOOD["owners"][:0]}
    given = {"ledger": gate.url}
    assert [
        files.check(d, batch_id=b, **given).verdict for b, d in (("1", SMALL), ("2", emptied))
    ] == ["pass", "skip"]
    gate.release("2")
    later = changed(emptied, "parcels", 1, value=5)
    assert [
        files.check(d, batch_id=b, **given).verdict
        for b, d in (("2", emptied), ("3", later), ("4", SMALL))
    ] == ["pass"] * 3


def test_the_ledger_knows_a_delivery_that_has_one_layer_left(files):
    assert files.check(SMALL, ledger="runs.db").verdict == "pass"
    report = files.check({"parcels": GOOD["parcels"]}, ledger="runs.db")
    assert report.check("layers").message.count("is missing") == 2


def test_a_dataset_of_one_layer_keeps_its_baseline_when_it_gains_more(files):
    assert not files.check({"parcels": GOOD["parcels"]}, ledger="runs.db").layers
    halved = {"addresses": GOOD["addresses"], "parcels": GOOD["parcels"][:70]}
    assert "volume" in held_by(files.check(halved, ledger="runs.db"))["parcels"]
    renamed = {"addresses": GOOD["addresses"], "plots": GOOD["parcels"]}
    assert (
        "layer 'parcels', which had 144 rows, is missing"
        in files.check(renamed, ledger="runs.db").why
    )
    for delivered in (SMALL, changed(SMALL, "parcels", 1, value=5)):
        report = files.check(delivered, ledger="runs.db")
        assert (report.verdict, report.layers["parcels"].changes.added) == ("pass", 0)


def test_a_hold_follows_the_delivery_past_looser_options_of_a_layer(files):
    bad = shifted(GOOD, "roads", 2, north=12)
    assert files.check(bad, layers=RULES, ledger="runs.db").verdict == "skip"
    again = files.check(
        bad, layers=RULES | {"roads": {"id_column": "road"}}, ledger="runs.db", batch_id="other"
    )
    assert again.why.startswith("links: held earlier, under other options: roads: enters buildings")
    assert "layers.roads.expect.disjoint_from" in again.check("links").next_step


def test_a_release_covers_no_other_layer_s_data(files, gate):
    bad = changed(GOOD, "owners", 3, pin="P999")
    given = {"layers": RULES, "ledger": gate.url, "batch_id": "1"}
    files.check(bad, **given)
    gate.release("1")
    assert files.check(changed(bad, "parcels", 1, value=5), **given).verdict == "skip"
    report = files.check(bad, **given)
    assert [report.verdict, *{own.verdict for own in report.layers.values()}] == ["pass", "pass"]


def test_a_feed_and_a_fixed_table_may_share_a_delivery():
    for day in range(1, 6):
        events = (
            GOOD["addresses"]
            .sample(60, random_state=day)
            .assign(address_id=[f"{day}-{n}" for n in range(60)])[["address_id", "geometry"]]
        )
        noise = numpy.random.default_rng(day).normal(0, 30, (60, 2))
        events.geometry = shapely.points(shapely.get_coordinates(events.geometry) + noise)
        notes = pandas.DataFrame({"note": [f"{day}/{n}" for n in range(40)]})
        path = write(
            f"day_2026-03-0{day}.gpkg", {"events": events, "notes": notes, "owners": GOOD["owners"]}
        )
        report = check(path, ledger="runs.db")
        assert report.verdict == "pass", report.why
    assert {name: own.load for name, own in report.layers.items()} == {
        "events": "incremental",
        "notes": "incremental",
        "owners": "snapshot",
    }


def test_one_breach_is_counted_for_the_whole(files):
    bad = changed(changed(GOOD, "owners", 3, pin="P999"), "addresses", 3, pin="P999")
    files.check(bad, layers=RULES, ledger="runs.db", textfile="gate.prom")
    lines = Path("gate.prom").read_text().splitlines()
    breached = [
        line for line in lines if line.startswith("gis_check_breached") and line.endswith(" 1.0")
    ]
    assert breached == [
        'gis_check_breached{check="links",dataset="county",metric="gis_spatial_broken_link_ratio"} 1.0'
    ]
    assert 'gis_gate_quarantined_batches{dataset="county"} 1.0' in lines
