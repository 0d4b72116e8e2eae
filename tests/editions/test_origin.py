"""An edition that shares rows with an earlier one reads like one that has them all."""

import numpy as np
import pandas as pd
import pytest

from spatial_health import check
from spatial_health.editions import stored
from spatial_health.editions.arrays import COLUMN
from spatial_health.editions.joins import joined
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.kept_editions import KeptEditions
from tests.support.lots import lots, save, shifted


def kept(layers, ledger):
    for number, layer in enumerate(layers):
        options = {"dataset": "lots", "id_column": "pin", "load": "snapshot", "batch_id": number}
        assert check(save(layer, "lots.parquet"), ledger=ledger, **options).why == ""
    editions = KeptEditions(Ledger.at(ledger), "lots")
    return editions.stored(editions.listed()[0])


def edited(layer, number):
    layer = pd.concat([layer[1:], lots(number, 1, 1000 + number)], ignore_index=True)
    layer.loc[5 * number, "price"] = None
    layer.loc[[7 * number], "geometry"] = shifted(layer.loc[[7 * number]], 1).geometry
    return layer.sample(frac=1, random_state=number, ignore_index=True)


@pytest.fixture
def history():
    layers = [lots()]
    for number in range(1, 4):
        layers.append(edited(layers[-1], number))
    return layers


def test_any_rows_of_a_chain_of_deltas_are_those_of_a_whole_edition(history):
    delta, whole = kept(history, "chain.db").edition, kept(history[-1:], "whole.db").edition
    assert (len(delta.origin.own) < 12, whole.origin) == (True, None)
    for rows in (np.array([3, 3, 119, 0]), delta.origin.own, np.zeros(0, int), np.arange(120)):
        for name in ("size", "vertices", "id", COLUMN + "price", COLUMN + "zone"):
            assert delta.array(name, rows).equals(whole.array(name, rows)), name
        assert delta.shapes(rows).equals(whole.shapes(rows))
        np.testing.assert_array_equal(delta.points(rows), whole.points(rows))
    np.testing.assert_array_equal(delta.place_keys, whole.place_keys)


def test_only_the_pieces_with_the_wanted_shapes_are_fetched(history, monkeypatch):
    monkeypatch.setattr(stored, "SHAPES_IN_A_PIECE", 50)
    own, fetched = kept(history[:1], "runs.db"), []
    own.piece = lambda name, piece=own.piece: fetched.append(name) or piece(name)
    wkb = own.edition.shapes(np.array([119, 3])).to_pylist()
    assert wkb == [*history[0].geometry[[119, 3]].to_wkb()]
    assert sorted(fetched) == ["shapes 0", "shapes 2", "unproved"]


def test_a_scan_of_the_shapes_keeps_no_piece_in_memory(history, monkeypatch):
    monkeypatch.setattr(stored, "SHAPES_IN_A_PIECE", 50)
    own, fetched = kept(history[:1], "runs.db"), []
    own.piece = lambda name, piece=own.piece: fetched.append(name) or piece(name)
    for rows in (np.arange(50), np.arange(50), np.array([60]), np.array([70])):
        assert own.edition.shapes(rows).to_pylist() == [*history[0].geometry[rows].to_wkb()]
    assert fetched == ["unproved", "shapes 0", "shapes 0", "shapes 1"]


@pytest.mark.parametrize(
    ("then", "now", "pairs"),
    [
        ([1, 2], [2, 2, 1], [(1, 0), (0, 2)]),
        ([2, 2, 1], [1, 2], [(2, 0), (0, 1)]),
        ([2, 2], [2, 2, 2], [(0, 0), (1, 1)]),
    ],
)
def test_a_join_pairs_each_row_once_and_duplicates_in_order(then, now, pairs):
    assert [*zip(*joined([(then, now)]), strict=True)] == pairs
