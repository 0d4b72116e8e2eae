"""Rows that the kept edition has are not judged again, and that changes no result."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spatial_health.editions import facts
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.sources.postgis import edition, keys
from tests.editions.test_keeping import ANYTHING_GOES, EDITS
from tests.support.ledger import Gate
from tests.support.lots import load, lots, save, shifted

LAYER = lots()


def with_shape(shape):
    def edit(layer, chance):
        shapes = np.asarray(layer.geometry).copy()
        shapes[chance.integers(len(layer))] = shape
        return layer.set_geometry(shapes, crs=layer.crs)

    return edit


BOWTIE = shapely.Polygon(
    np.array([[0, 0], [9, 9], [9, 0], [0, 9]]) + np.array([500_100, 5_700_100])
)
STEPS = EDITS | {
    "a bow tie": with_shape(BOWTIE),
    "an empty shape": with_shape(shapely.Polygon()),
    "a shape across x = 0": with_shape(shapely.box(-5, 5_700_000, 5, 5_700_010)),
    "another CRS": EDITS["nothing"],
    "values go": lambda layer, chance: layer.assign(zone=layer.zone.mask(layer.index % 9 == 0)),
}


@pytest.mark.parametrize("kind", ["parquet", "table"])
def test_a_run_with_the_cache_equals_one_without(kind, db, cli, monkeypatch):
    datasets, with_cache = count(), LayerRun._cache

    @settings(max_examples=6, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(list(STEPS)), min_size=5, max_size=5), st.booleans())
    def holds(steps, keyed):
        options = {"dataset": f"d{next(datasets)}", "on_breach": ANYTHING_GOES, "load": "snapshot"}
        options |= {"id_column": "pin" if keyed else None, "diagnose": False}
        layer = LAYER
        for number, step in enumerate(["nothing", *steps]):
            layer = STEPS[step](layer, np.random.default_rng(number))
            sent = layer.to_crs(25833) if step == "another CRS" else layer
            source = {"path": save(sent, "lots.parquet")}
            if kind == "table":
                source = {"table": load(db, "lots", sent)}
            found = []
            for ledger, cache in (("with.db", with_cache), ("without.db", lambda *_: None)):
                monkeypatch.setattr(LayerRun, "_cache", cache)
                report = db.check(**source, **options, ledger=ledger)
                Gate(ledger, cli).cli(
                    "export", "--dataset", options["dataset"], "--output", "out.parquet"
                )
                rows = pd.read_parquet("out.parquet")
                found.append(
                    (
                        report.model_dump(include={"checks", "changes", "causes"}),
                        {n: own for n, own in report.profile.states.items() if n != "remarks"},
                        sorted(map(repr, rows.to_numpy().tolist())),
                    )
                )
            assert found[0] == found[1]

    holds()


@pytest.mark.parametrize("kind", ["parquet", "table"])
def test_only_the_shapes_that_are_new_or_invalid_are_measured(kind, db, monkeypatch):
    measured, of_rows = [], facts.of_rows
    monkeypatch.setattr(
        facts, "of_rows", lambda rows, at: measured.append(len(at)) or of_rows(rows, at)
    )
    first = with_shape(BOWTIE)(lots(rows=400), np.random.default_rng(0))
    second = pd.concat([first.assign(price=first.price + 1), lots(1, 2, first=9000)])
    for layer in (first, second):
        measured.clear()
        source = (
            {"table": load(db, "t", layer)}
            if kind == "table"
            else {"path": save(layer, "a.parquet")}
        )
        report = db.check(**source, ledger="runs.db", diagnose=False)
    assert (sum(measured), report.profile.bad_rows, report.changes.edited) == (3, 1, 400)


@pytest.mark.parametrize("kind", ["float4", "float8", "int4", "int8", "numeric", "text"])
def test_a_null_that_turns_into_zero_is_a_change(db, kind):
    db.execute(
        f"CREATE TABLE t AS SELECT n AS pin, NULL::{kind} AS depth, ST_Point(n, 1, 4326) AS geom "
        "FROM generate_series(1, 9) AS n"
    )
    db.check(table="t", ledger="runs.db")
    db.execute("UPDATE t SET depth = '0' WHERE pin = 3")
    assert db.check(table="t", ledger="runs.db").changes.edited == 1


@pytest.mark.parametrize(("east", "hashes_all"), [(0, True), (0.001, False)])
def test_a_table_whose_first_shapes_are_all_new_is_not_hashed(db, monkeypatch, east, hashes_all):
    calls, read = [], keys.read
    monkeypatch.setattr(edition, "_MANY_ROWS", 50)
    monkeypatch.setattr(keys, "read", lambda *given: calls.append(1) or read(*given))
    for layer in (LAYER, shifted(LAYER, east)[::-1][1:]):
        report = db.check(table=load(db, "t", layer), ledger="runs.db", id_column="pin")
    assert (bool(calls), report.changes.removed, report.changes.unchanged) == (
        hashes_all,
        1,
        len(LAYER) - 1,
    )
