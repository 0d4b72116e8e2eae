"""The accepted editions are kept, apart from the run records, and come back as they were checked."""

import json
import subprocess
import sys
import uuid
from dataclasses import replace
from itertools import count
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

from spatial_health import ConfigError, CouldNotCheck, check, checks
from spatial_health.editions import measure
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.kept_editions import KeptEditions
from tests.support.ledger import Gate
from tests.support.lots import load, lots, save, shifted, wrecked

LAYER = lots()
ANYTHING_GOES = dict.fromkeys(checks.BUILT_IN, "warn")
STORE = Path("runs.db-editions")


@pytest.fixture
def local(cli):
    return Gate("runs.db", cli)


def kept(gate, layer, batch_id, name="lots.parquet", **options):
    own = {"dataset": "lots", "diagnose": False, "load": "snapshot"}
    return check(save(layer, name), ledger=gate.url, batch_id=batch_id, **own | options)


def exported(gate, *arguments, dataset="lots"):
    outcome = gate.cli("export", "--dataset", dataset, "--output", "out.parquet", *arguments)
    return None if outcome.code else geopandas.read_parquet("out.parquet")


def assert_same(one, other):
    one, other = (own.to_wkb().reset_index(drop=True) for own in (one, other))
    pd.testing.assert_frame_equal(one, other, check_like=True, check_exact=True)


EDITS = {
    "nothing": lambda layer, chance: layer,
    "rows go": lambda layer, chance: layer.drop(chance.choice(layer.index, 3)),
    "rows come": lambda layer, chance: pd.concat(
        [lots(chance.integers(10**6), 4, chance.integers(200, 10**6)), layer], ignore_index=True
    ),
    "rows are doubled": lambda layer, chance: pd.concat([layer, layer[:3]], ignore_index=True),
    "another order": lambda layer, chance: layer.sample(frac=1, random_state=chance),
    "values": lambda layer, chance: layer.assign(
        price=np.where(chance.random(len(layer)) < 0.1, chance.choice([np.nan, 1e-9]), layer.price)
    ),
    "the last digit": lambda layer, chance: layer.assign(price=np.nextafter(layer.price, 99)),
    "shapes": lambda layer, chance: pd.concat([shifted(layer[:5], 1e-6), layer[5:]]),
    "a stamp": lambda layer, chance: layer.assign(stamp=int(chance.integers(9))),
    "another type": lambda layer, chance: layer.assign(stamp="text"),
    "a column goes": lambda layer, chance: layer.drop(columns="stamp", errors="ignore"),
    "other rows": lambda layer, chance: lots(chance.integers(10**6), first=chance.integers(10**6)),
}


def test_export_gives_back_every_accepted_edition(gate):
    datasets = count()
    steps = st.tuples(st.sampled_from(list(EDITS)), st.integers(1, 9))

    @settings(max_examples=8, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=4, max_size=7), st.sampled_from([2, 4, 60]), st.booleans())
    def holds(steps, keep, keyed):
        dataset, layer, layers = f"d{next(datasets)}", LAYER, {}
        options = {"dataset": dataset, "keep_editions": keep, "on_breach": ANYTHING_GOES}
        for number, (edit, day) in enumerate(steps):  # with reloads and backfills
            layer = EDITS[edit](layer, np.random.default_rng(number))
            batch_id = f"2026-03-0{day}"
            report = kept(gate, layer, batch_id, id_column="pin" if keyed else None, **options)
            layers[batch_id, report.run_id] = layer
        for age, (key, layer) in enumerate(sorted(layers.items(), reverse=True)):
            found = exported(gate, "--run", key[1], dataset=dataset)
            assert (found is None) == (age >= keep)
            if age < keep:
                assert_same(found, layer)

    holds()


def test_editions_are_pruned_after_a_write_too_large_for_sqlites_cache(gate):
    """Such a write locks out every other connection, also one from another thread of the run."""
    chance = np.random.default_rng(0)
    for number in range(3):
        layer = LAYER.assign(photo=[chance.bytes(30_000).hex() for _ in range(len(LAYER))])
        kept(gate, layer, number, keep_editions=2, on_breach=ANYTHING_GOES)
    assert exported(gate)["photo"].tolist() == layer["photo"].tolist()


def test_a_held_or_rejected_batch_is_no_edition_and_a_released_one_is(gate):
    first = kept(gate, LAYER, 1)
    assert ["a copy of each accepted edition is kept" in said for said in first.warnings].count(
        True
    ) == 1
    kept(gate, wrecked(LAYER), 2)
    assert len(exported(gate)) == 120
    gate.release(2)
    assert kept(gate, wrecked(LAYER), 2).warnings == []
    assert len(exported(gate)) == 20
    gate.reject(2)
    assert len(exported(gate)) == 120


@pytest.mark.parametrize("form", ["csv", "gpkg", "shp", "geojson", "table", "frame", "stream"])
@pytest.mark.parametrize("output", ["out.gpkg", "out.parquet"])
def test_the_export_of_any_source_passes_as_unchanged(local, shared_db, form, output):
    layer = LAYER.assign(seen=pd.Timestamp("2026-03-01 10:00", tz="UTC")).drop(
        columns=["seen"] * (form == "shp")
    )
    sources = {
        "table": lambda: {"table": load(shared_db, "kept", layer), "dsn": shared_db.dsn},
        "frame": lambda: {"source": layer},
        "stream": lambda: {"source": pa.table(layer.to_arrow()).to_reader()},
    }
    source = sources.get(form, lambda: {"source": save(layer, f"lots.{form}")})()
    check(source.pop("source", None), **source, ledger="runs.db", dataset="lots")
    assert local.cli("export", "--dataset", "lots", "--output", output).code == 0
    report = check(output, ledger="runs.db", dataset="lots")
    assert (report.why, report.changes.unchanged) == ("", 120)


def test_nested_values_and_odd_types_come_back(local):
    def stored(day):
        table = pq.read_table(save(LAYER, "lots.parquet"))
        own = {
            "tags": pa.array([[n, day * (n == 3)] for n in range(120)]),
            "owner": pa.array([{"name": str(n), "share": -0.0} for n in range(120)]),
            "zero": pa.array([-0.0 if n == day else 0.0 for n in range(120)]),
            "none": pa.nulls(120, pa.string()),
            "large": pa.array([2**63 + n for n in range(120)], pa.uint64()),
        }
        for name, column in own.items():
            table = table.append_column(name, column)
        pq.write_table(table, "lots.parquet")
        check("lots.parquet", ledger="runs.db", keep_editions=2)
        return table

    _, table = stored(1), stored(2)
    exported(local)
    assert repr(pq.read_table("out.parquet").select(table.column_names).to_pylist()) == repr(
        table.to_pylist()
    )


def test_each_layer_of_a_delivery_is_kept(local):
    save(LAYER, "county.gpkg")
    pyogrio.write_dataframe(pd.DataFrame(LAYER[["pin"]]), "county.gpkg", layer="Owners")
    check("county.gpkg", ledger="runs.db", dataset="lots", keep_editions=2)
    refused = local.cli("export", "--dataset", "lots", "--output", "out.parquet")
    assert (refused.code, "--layer: county, owners" in refused.err) == (2, True)
    assert list(exported(local, "--layer", "county").pin) == list(LAYER.pin)
    local.cli("export", "--dataset", "lots", "--layer", "Owners", "--output", "out.parquet")
    assert pq.read_table("out.parquet")["pin"].to_pylist() == list(LAYER.pin)


def test_diff_has_the_old_values_and_shapes_of_kept_editions(gate):
    edited = LAYER.copy()
    edited.loc[[7], "geometry"] = shifted(edited.loc[[7]], 3).geometry
    edited.loc[8, "zone"] = "z"
    runs = [
        kept(gate, layer, f"2026-03-0{day}").run_id
        for day, layer in ((1, LAYER), (3, edited), (5, edited[1:]))
    ]

    def diff(*arguments):
        return gate.cli("diff", "--dataset", "lots", *arguments, "--format", "json").json

    assert diff("--from-run", runs[0], "--to-run", runs[1])["changes"]["removed"] == 0
    assert diff("--since", "2026-03-04")["from_run"] == runs[1]
    assert "no kept edition from 2026-02-01" in diff("--since", "2026-02-01")["error"]
    assert diff("--since", "2026-03-02", "--output", "changes.gpkg")["key"] == "pin"
    rows = pyogrio.read_dataframe("changes.gpkg", layer="changes").set_index("id")
    assert rows.change.to_dict() == {"P00007": "moved", "P00008": "edited", "P00000": "removed"}
    assert [json.loads(rows[side]["P00008"]) for side in ("before", "after")] == [
        {"zone": LAYER.zone[8]},
        {"zone": "z"},
    ]
    assert json.loads(rows.before["P00000"])["price"] == str(LAYER.price[0])
    assert rows.geometry["P00000"].equals(LAYER.geometry[0])
    old_shapes = pyogrio.read_dataframe("changes.gpkg", layer="old_shapes")
    assert old_shapes.geometry[0].equals(LAYER.geometry[7])
    assert diff("--from-run", runs[2], "--output", "changes.gpkg")["changes"]["unchanged"] == 119


@pytest.mark.parametrize("as_delivery", [False, True])
def test_the_changes_of_a_held_batch_have_the_old_values_and_shapes(as_delivery):
    for layer in (LAYER, LAYER[1:].assign(price=LAYER.price * 100)):
        save(layer, "lots.gpkg")
        if as_delivery:
            LAYER.to_file("lots.gpkg", layer="sheds")
        report = check("lots.gpkg", ledger="runs.db", keep_editions=2, changes="changes.gpkg")
    rows = pyogrio.read_dataframe("changes.gpkg", layer="changes").set_index("id")
    assert (report.verdict, len(rows)) == ("skip", 120)
    assert json.loads(rows.before["P00001"]) == {"price": str(LAYER.price[1])}
    assert rows.geometry["P00000"].equals(LAYER.geometry[0])


def test_an_edition_costs_only_what_has_changed_also_with_a_load_date(local):
    layer, sizes = lots(rows=20_000), []
    for day in range(1, 13):
        layer.loc[layer.index % 100 == day, "price"] += 1
        kept(local, layer.assign(loaded=f"2026-03-{day:02}"), day, on_breach={"topology": "warn"})
        sizes.append(STORE.stat().st_size)
    assert sizes[0] < 2 * Path("lots.parquet").stat().st_size
    assert sizes[-1] - sizes[0] < 11 * 12 * len(layer)


def stored_columns(gate):
    with replace(Ledger.at(gate.url), with_editions=True).reading() as sql:
        sql.cursor.execute("SELECT parquet FROM spatial_health_editions.pieces")
        schemas = [pq.read_schema(pa.BufferReader(piece)) for (piece,) in sql.cursor.fetchall()]
    return {name[7:] for own in schemas for name in own.names if name.startswith("column ")}


@pytest.mark.parametrize(("private", "left"), [("Price", {"pin", "zone"}), ("*", {"pin"})])
def test_private_columns_are_neither_kept_nor_compared_and_leave_earlier_editions(
    gate, private, left
):
    first = kept(gate, LAYER, 1, id_column="pin")
    report = kept(
        gate, LAYER.assign(price=LAYER.price * 100), 2, id_column="pin", private_columns=[private]
    )
    assert (report.why, "private columns were not compared: price" in report.warnings[0]) == (
        "",
        True,
    )
    for run_id in (first.run_id, report.run_id):
        assert {*exported(gate, "--run", run_id)} == {*left, "geometry"}
    assert stored_columns(gate) == left


@pytest.mark.parametrize("pins", [np.arange(120) + 7000, [f"P{n}" for n in range(120)]])
def test_a_former_id_column_that_becomes_private_leaves_earlier_editions(local, pins):
    layer = LAYER.assign(pin=pins, lot=np.arange(120) * 3)
    runs = [kept(local, layer[n:], n, id_column="pin").run_id for n in (0, 1)]
    assert kept(local, layer[2:], 2, id_column="lot", private_columns=["pin"]).why == ""
    for n, run_id in enumerate(runs):
        assert_same(exported(local, "--run", run_id), layer[n:].drop(columns="pin"))
    editions = KeptEditions(Ledger.at("runs.db"), "lots")
    ids = [editions.load(row).array("id") for row in editions.listed()]
    assert [own.null_count for own in ids] == [0, 119, 120]


def test_a_tables_private_column_is_left_out_too_and_an_id_cannot_be_one(local, db):
    options = {"table": load(db, "t", LAYER), "ledger": "runs.db", "dataset": "lots"}
    db.check(**options)
    assert db.check(**options, private_columns=["price"], batch_id=2, whole_table=True).why == ""
    assert ("price" in exported(local), "price" in stored_columns(local)) == (False, False)
    with pytest.raises(ConfigError, match="cannot be private"):
        db.check(**options, private_columns=["pin"], id_column="pin")


def test_only_the_owner_reads_the_file_and_the_run_records_have_no_value(local):
    layer = LAYER.assign(owner=["Ada Quill"] * 60 + ["Town of Elm"] * 60)
    kept(local, layer, 1)
    held = kept(local, layer.assign(owner=layer.owner.str.upper()), 2)
    assert held.check("values").examples[0] == "owner: Ada Quill → ADA QUILL"
    assert STORE.stat().st_mode & 0o777 == 0o600
    assert b"quill" not in Path("runs.db").read_bytes().lower()
    assert (
        "QUILL" not in kept(local, layer.assign(owner="ADA QUILL"), 3, show_values=False).to_json()
    )


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
def test_a_ledger_that_has_lost_its_editions_holds_the_next_batch_until_a_release(local, load):
    def batch(number):
        return LAYER[number:] if load == "snapshot" else lots(number, first=1000 * number)

    kept(local, batch(1), 1, load=load)
    STORE.unlink()
    held = kept(local, batch(2), 2, load=load)
    assert "has lost its copy of the accepted edition" in held.why
    assert "release it" in held.check("change").next_step
    local.release(2)
    assert [kept(local, batch(n), n, load=load).why for n in (2, 3)] == ["", ""]


def test_a_role_that_reads_the_runs_cannot_read_an_edition(db, cli):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    db.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'x'; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {role};"
        f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}"
    )
    try:
        kept(Gate(db.dsn, cli), LAYER, 1)
        reader = Gate(make_conninfo(db.dsn, user=role, password="x"), cli)
        assert [reader.cli(command).code for command in ("history", "show", "status")] == [0, 0, 0]
        with pytest.raises(CouldNotCheck, match="GRANT USAGE ON SCHEMA spatial_health_editions"):
            kept(reader, LAYER, 2, record=False)
        refused = reader.cli("export", "--dataset", "lots", "--output", "out.parquet")
        assert (refused.code, "GRANT SELECT ON ALL TABLES" in refused.err) == (3, True)
        db.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA spatial_health_editions TO {role}")
        assert len(exported(reader)) == 120
        assert kept(reader, LAYER, 2, record=False).verdict == "pass"
    finally:
        db.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_ledger_that_was_started_anew_has_none_of_the_old_editions(local):
    kept(local, LAYER, 1)
    Path("runs.db").unlink()
    kept(local, LAYER[:0], 1, thresholds={"min_features": 0})
    assert exported(local) is None
    kept(local, LAYER[5:], 1)
    assert_same(exported(local), LAYER[5:])


def test_a_kill_while_editions_are_replaced_loses_nothing(gate):
    for number in (0, 1):
        kept(gate, LAYER[number:], number + 1, keep_editions=2)
    save(LAYER[2:], "lots.parquet")
    script = f"""
import os, signal, spatial_health
from spatial_health.ledger.kept_editions import KeptEditions
delete = KeptEditions._delete
KeptEditions._delete = lambda *own: (delete(*own), os.kill(os.getpid(), signal.SIGKILL))
spatial_health.check("lots.parquet", ledger={gate.url!r}, dataset="lots", batch_id=3, keep_editions=2)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert_same(exported(gate), LAYER[1:])
    kept(gate, LAYER[2:], 3, keep_editions=2)
    assert_same(exported(gate), LAYER[2:])


@pytest.mark.parametrize(("limit", "most"), [("MOST_ROWS", 1000), ("MOST_BYTES", 100_000)])
def test_past_a_limit_a_sample_is_kept_and_compared(local, monkeypatch, limit, most):
    monkeypatch.setattr(measure, limit, most)
    layer = lots(rows=4000)
    assert any("only a sample of 2" in said for said in kept(local, layer, 1).warnings)
    assert (
        "price is 100 times what it was in about"
        in kept(local, layer.assign(price=layer.price * 100), 2).why
    )
    assert (
        "only a sample" in local.cli("export", "--dataset", "lots", "--output", "out.parquet").err
    )
