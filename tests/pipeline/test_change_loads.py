"""`load = "changes"`: a batch is applied to the rows before it, and judged as their next snapshot."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from spatial_health import ConfigError, check, verify
from tests.support.change_loads import CHANGES, FLAGS, OWN, apply, changes, exported
from tests.support.lots import ROWS, load, lots, save, shifted


@pytest.fixture
def loaded():
    assert check(save(lots(), "full.parquet"), batch_id="0", **CHANGES | OWN).first_load


@settings(max_examples=12, phases=[Phase.generate])
@given(
    seed=st.integers(0, 99),
    counts=st.tuples(*[st.sampled_from([0, 1, 4, 40])] * 3),
    edit=st.sampled_from(["price", "times 100", "shift", "bowtie"]),
    against=st.sampled_from(["ledger", "reference"]),
)
def test_the_same_changes_are_judged_alike_as_a_snapshot(seed, counts, edit, against):
    edited, gone = np.split(
        np.random.default_rng(seed).permutation(ROWS)[: sum(counts[:2])], counts[:1]
    )
    rows, added = lots().iloc[np.sort(edited)], lots(seed + 1, counts[2], ROWS)
    bowties = [shapely.Polygon(np.array(s.exterior.coords)[[0, 2, 1, 3]]) for s in rows.geometry]
    rows = {
        "price": rows.assign(price=rows.price + 1.5),
        "times 100": rows.assign(price=rows.price * 100),
        "shift": shifted(rows, 300),
        "bowtie": rows.set_geometry(bowties, crs=rows.crs),
    }[edit]
    snapshot = pd.concat([pd.concat([lots().drop([*edited, *gone]), rows]).sort_index(), added])
    found = []
    for batch, how in (
        (snapshot, {"load": "snapshot", "id_column": "pin"}),
        (changes(pd.concat([rows, added]), gone), CHANGES),
    ):
        with tempfile.TemporaryDirectory() as folder:
            first = save(lots(), Path(folder, "first.parquet"))
            how = how | {"diagnose": False, "reference": first}
            if against == "ledger":
                how |= {"reference": None, "ledger": Path(folder, "runs.db"), "dataset": "lots"}
                check(first, **how)
            report = check(save(batch, Path(folder, "next.parquet")), **how)
        found.append([report.verdict, report.changes, report.features, report.metrics])
        found[-1].append({own.name: (own.verdict, own.counts) for own in report.checks})
    assert found[0] == found[1]


@pytest.mark.usefixtures("loaded")
@pytest.mark.parametrize("suffix", [".parquet", ".gpkg", ".csv"])
def test_rows_are_replaced_added_and_deleted_and_a_second_time_changes_nothing(cli, suffix):
    batch = changes(pd.concat([lots()[3:4].assign(price=61.5), lots(1, 2, ROWS)]), [7, 999])
    if suffix == ".csv":  # its writer has no text for a missing shape
        batch = batch.set_geometry(batch.geometry.fillna(shapely.Point(0, 0)))
    report = apply(batch, "1", suffix)
    assert (report.verdict, report.load, report.features) == ("pass", "changes", ROWS + 1)
    assert str(report.changes) == "2 added, 1 removed, 0 moved, 1 edited, 118 unchanged"
    assert "1 delete named an id that the dataset does not have: P00999" in report.warnings
    assert verify(f"changes 1{suffix}", **OWN).fingerprint == report.fingerprint

    assert apply(batch, "1", suffix).run_id == report.run_id
    assert apply(batch, "2", suffix).changes.unchanged == ROWS + 1
    now = exported(cli)
    assert (now.price["P00003"], "P00007" in now.index, list(now)) == (
        61.5,
        False,
        ["price", "zone", "geometry"],
    )


@pytest.mark.usefixtures("loaded")
def test_deleting_nearly_all_rows_is_held_and_names_them():
    report = apply(changes(deletes=range(110)), "1", report="page.html")
    assert (report.verdict, report.check("validity").verdict) == ("skip", "pass")
    assert report.check("volume").counts == {"gone": 110}


@pytest.mark.usefixtures("loaded")
def test_a_released_batch_takes_its_place_in_the_order(cli):
    held = changes(lots()[100:102].assign(price=70.5), range(40))
    assert apply(held, "1").verdict == "skip"
    later = apply(second := changes(lots()[100:101].assign(price=80.5)), "2")
    assert (later.verdict, later.features) == ("pass", ROWS)
    assert "the changes were applied to batch 0, without batch 1, which is held" in later.warnings

    cli("release", "--batch-id", "1", "--reason", "demolished", *FLAGS)
    assert apply(held, "1").verdict == apply(second, "2").verdict == "pass"
    now = exported(cli)
    assert (len(now), now.price["P00100"], now.price["P00101"]) == (ROWS - 40, 80.5, 70.5)
    last = apply(changes(deletes=[50]), "3")
    assert (last.verdict, last.changes.removed, last.features) == ("pass", 1, ROWS - 41)

    cli("reject", "--batch-id", "2", "--reason", "wrong", *FLAGS)
    assert apply(changes(deletes=[50]), "3").verdict == "pass"
    assert (len(now := exported(cli)), now.price["P00100"]) == (ROWS - 41, 70.5)
    assert apply(changes(lots()[100:101].assign(price=80.5)), "4").rejection


@pytest.mark.usefixtures("loaded")
def test_the_last_change_of_an_id_counts(cli):
    first, second = (lots()[3:4].assign(price=price) for price in (60.5, 70.5))
    report = apply(pd.concat([changes(first), changes(deletes=[3]), changes(second)]), "1")
    assert "2 changes gave way to a later one of the same id" in report.warnings
    assert exported(cli).price["P00003"] == 70.5


@pytest.mark.usefixtures("loaded")
def test_rules_and_columns_are_judged_on_the_result():
    copy = lots(1, 1, ROWS).assign(price=lots().price[0])
    assert "is not unique" in apply(changes(copy), "1", expect={"unique": ["price"]}).why
    assert "'zone' is gone" in apply(changes(lots()[:9]).drop(columns="zone"), "2").why


def test_private_columns_stay_out_and_the_marks_still_count():
    apply(lots().assign(op="I"), "0", private_columns="*")
    report = apply(changes(lots()[3:4], [7]), "1", private_columns="*")
    assert (report.verdict, report.features) == ("pass", ROWS - 1)
    assert b"price" not in Path("runs.db-editions").read_bytes()


def test_changes_in_a_table_are_applied_to_a_table(db):
    load(db, "published", lots())
    load(db, "staged", lots()[3:5].assign(op=["U", "D"], price=61.5))
    report = check(dsn=db.dsn, table="staged", reference_table="published", **CHANGES)
    assert (report.verdict, report.changes.edited, report.changes.removed) == ("pass", 1, 1)


@pytest.mark.usefixtures("loaded")
def test_the_command_takes_the_marks(cli):
    path = save(changes(deletes=[7]), "changes.parquet")
    flags = "--load", "changes", "--id-column", "pin", "--format", "json", *FLAGS
    assert cli("check", path, "--deleted", "op=d", *flags).json["changes"]["removed"] == 1
    assert "did you mean 'op'" in cli("check", path, "--deleted", "opp=D", *flags).err


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"id_column": None}, "needs id_column"),
        ({"ledger": None}, "needs a reference or a ledger"),
        ({"load": None}, "only if load is set to changes"),
        ({"clean_rows": "clean.gpkg"}, "clean_rows is not for"),
    ],
)
def test_what_it_needs_is_named(options, says):
    with pytest.raises(ConfigError, match=says):
        apply(changes(), "1", **options)
