"""Decisions keep their meaning through resets, conversions, renamed layers and loads of changes."""

from pathlib import Path

import geopandas
import pandas as pd
import pytest

from spatial_health import check, verify
from tests.support.lots import lots, save, wrecked

LOTS = lots()
ADDRESSES = geopandas.GeoDataFrame(
    {"door": [f"D{n}" for n in range(240)], "pin": [*LOTS.pin] * 2},
    geometry=[*LOTS.centroid, *LOTS.centroid.translate(1, 1)],
    crs=LOTS.crs,
)
CHANGES = {"load": "changes", "id_column": "pin", "deleted": {"op": "D"}}


@pytest.fixture
def judged(gate):
    def judge(data, batch_id, name="lots.gpkg", **options):
        if isinstance(data, dict):
            Path(name).unlink(missing_ok=True)
            for layer, rows in data.items():
                rows.to_file(name, layer=layer, index=False)
        else:
            save(data, name)
        return check(name, dataset="lots", ledger=gate.url, batch_id=batch_id, **options)

    return judge


def edited(row):
    return LOTS.assign(price=LOTS.price + (LOTS.index == row))


def with_orphans(*rows):
    pins = ADDRESSES.pin.mask(ADDRESSES.index.isin(rows), "P09999")
    return {"parcels": LOTS, "addresses": ADDRESSES.assign(pin=pins)}


def exported(gate, *more):
    Path("out.gpkg").unlink(missing_ok=True)
    done = gate.cli("export", "--dataset", "lots", "--output", "out.gpkg", *more)
    assert done.code == 0, done
    return geopandas.read_file("out.gpkg")


@pytest.mark.parametrize("name", ["lots.shp", "lots.csv"])
def test_data_that_passed_and_was_rejected_is_rejected_in_another_format(gate, judged, name):
    judged(LOTS, "1")
    judged(edited(1), "2")
    gate.reject("2")
    assert judged(edited(1), "3", name).rejection
    assert judged(edited(2), "4", name).verdict == "pass"


def test_a_rejected_delivery_is_rejected_with_a_layers_name_respelt(gate, judged):
    judged({"tax_parcels": LOTS, "addresses": ADDRESSES}, "1")
    judged({"tax_parcels": edited(1), "addresses": ADDRESSES}, "2")
    gate.reject("2")
    assert judged({"Tax Parcels": edited(1), "addresses": ADDRESSES}, "3").rejection


def test_a_reset_that_drops_the_seed_lets_nothing_through_and_can_be_undone(gate, judged):
    def baseline(*words):
        assert gate.cli("baseline", "--dataset", "lots", "--reason", "a test", *words).code == 0

    baseline("--from-reference", "--reference", str(save(LOTS, "published.gpkg")))
    baseline("--reset")
    assert judged(LOTS, "1", record=False).verdict == "skip"
    baseline("--undo", "2")
    assert judged(wrecked(LOTS), "1", record=False).check("extent").verdict == "skip"
    assert judged(LOTS, "1").verdict == "pass"


@pytest.mark.parametrize(
    ("released", "flags"),
    [
        ({"parcels": LOTS, "addresses": ADDRESSES[:0]}, []),
        ({"addresses": ADDRESSES}, []),
        (with_orphans(7), ["--once"]),
    ],
    ids=["an empty layer", "a missing layer", "an orphan, once"],
)
def test_a_learned_foreign_key_outlasts_the_release_of(gate, judged, released, flags):
    judged(with_orphans(), "1")
    assert judged(released, "2").verdict == "skip"
    gate.release("2", *flags)
    assert judged(released, "2").verdict == "pass"
    assert "pin is not in parcels.pin" in judged(with_orphans(3), "3").why


def test_a_layers_private_column_leaves_the_editions_from_before_the_deliveries(gate, judged):
    judged({"parcels": LOTS}, "1")
    judged(with_orphans(), "2", layers={"parcels": {"private_columns": ["price"]}})
    gate.reject("2")
    assert [*exported(gate, "--run", "1").columns] == ["pin", "zone", "geometry"]


def test_rejected_editions_do_not_push_out_the_accepted_one(gate, judged):
    for number in (1, 2, 3):
        assert judged(edited(number), str(number), keep_editions=2).verdict == "pass"
        if number > 1:
            gate.reject(str(number))
    assert judged(edited(4), "4", keep_editions=2).verdict == "pass"


def test_changes_that_delete_every_row_are_not_forgotten(gate, judged):
    options = CHANGES | {"thresholds": {"min_features": 0}}
    for batch_id, rows in enumerate(
        [LOTS.assign(op="U"), LOTS.assign(op="D"), lots(5, rows=2, first=500).assign(op="U")]
    ):
        if judged(rows, batch_id, **options).verdict != "pass":
            gate.release(str(batch_id))
            assert judged(rows, batch_id, **options).verdict == "pass"
    assert [*exported(gate).pin] == ["P00500", "P00501"]


def test_changes_that_were_rejected_and_released_are_named_until_they_are_checked(gate, judged):
    judged(LOTS.assign(op="U"), "1", **CHANGES)
    judged(LOTS[:1].assign(op="D"), "2", "deletes.gpkg", **CHANGES)
    gate.reject("2")
    gate.release("2")
    assert (
        "check it again" in verify("deletes.gpkg", dataset="lots", ledger=gate.url, **CHANGES).why
    )
    warnings = judged(edited(5)[5:6].assign(op="U"), "3", **CHANGES).warnings
    assert any("without batch 2, which is released" in said for said in warnings)


def test_changes_that_were_applied_to_a_reference_can_be_exported(gate, judged):
    for number in (1, 2):
        reference = save(edited(number - 1), "published.gpkg")
        changes = edited(number)[number : number + 1]
        judged(changes, number, load="changes", id_column="pin", reference=reference)
    assert len(exported(gate)) == len(LOTS)


def test_no_clean_rows_are_written_if_too_few_are_left():
    layer = LOTS.assign(zone=pd.Series(["a"] * 90 + ["b"] * 30))
    options = {"reference": save(layer, "published.gpkg"), "expect": {"allowed": {"zone": ["b"]}}}
    report = check(layer, clean_rows="clean.gpkg", **options)
    assert not Path("clean.gpkg").exists()
    assert any("too few to pass the volume check" in said for said in report.warnings)
