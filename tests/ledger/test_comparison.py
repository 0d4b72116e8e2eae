"""What a ledger compares a batch with, when nothing but the ledger is given."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from spatial_health.outputs import text
from tests.support import editions

LAYER = editions.points(0)


def judged(layer, batch_id, **options):
    return check(
        layer,
        ledger="runs.db",
        batch_id=batch_id,
        **{"id_column": "pin", "diagnose": False} | options,
    )


def replayed(batches, **options):
    """The ids of those that were held, and released."""
    held = []
    for batch_id, layer in batches:
        if judged(layer, batch_id, **options).verdict != "pass":
            held.append(batch_id)
            editions.release(batch_id)
            assert judged(layer, batch_id, **options).verdict == "pass"
    return held


@pytest.mark.parametrize("key", ["pin", None])
def test_batches_that_share_their_rows_are_snapshots(key):
    judged(LAYER, 1, id_column=key)
    report = judged(LAYER[:90], 2, id_column=key)
    assert (report.verdict, report.to_dict()["load"]) == ("skip", "snapshot")
    assert "taken as a snapshot, since it shares 100% of its rows" in text.render(report).plain
    judged(LAYER, 2, id_column=key)
    # From now on, a batch that is wholly wrong cannot pass for a feed's.
    assert judged(editions.day(1, 900), 3, id_column=key).load == "snapshot"


@pytest.mark.parametrize("key", ["pin", None])
def test_batches_that_share_next_to_none_are_a_feed_also_if_each_numbers_its_rows(key):
    days = [editions.day(n).assign(pin=range(editions.DAY)) for n in range(1, 6)]
    reports = [judged(layer, n, id_column=key) for n, layer in enumerate(days)]
    assert [(report.verdict, report.load) for report in reports[1:]] == [
        ("pass", "incremental")
    ] * 4
    assert "in batch 3 already" in judged(days[3], "again", id_column=key).why


def test_quiet_weekends_are_learned_from_the_batch_ids():
    days = [date(2026, 3, 2) + timedelta(n) for n in range(15)]
    batches = [
        (day, editions.day(n + 1, 60 if day.weekday() > 4 else 600)) for n, day in enumerate(days)
    ]
    assert replayed(batches) == days[5:7]
    assert "10.0 times fewer" in judged(editions.day(20, 60), "2026-03-17").why


def test_a_live_snapshot_is_learned_and_may_swing():
    chance, layer, batches = np.random.default_rng(0), LAYER[:0], []
    for hour, count in enumerate([400, 380, 340, 250, 160, 120, 200, 420, 700, 800, 600, 420] * 2):
        staying = layer[chance.random(len(layer)) < 0.6][:count]
        layer = editions.with_new(staying, count - len(staying), hour, 10_000 * (hour + 1))
        batches.append((hour, layer))
    assert len(replayed(batches)) <= 2
    assert "for a live dataset" in judged(layer[5:], "next", record=False).check("change").message
    assert judged(layer[:20], "cut short").verdict == "skip"


def test_a_backfill_that_is_older_than_the_recent_batches_is_still_compared():
    assert replayed([(date(2026, 3, day), LAYER) for day in range(1, 31, 2)]) == []
    for old in ("2026-02-01", "2026-03-04"):
        assert judged(LAYER, old, record=False).changes.unchanged == 900
        assert "'zone' is gone" in judged(LAYER.drop(columns="zone"), old, record=False).why
        assert "are gone" in judged(LAYER.drop(editions.block(40)), old, record=False).why


def test_small_steps_still_add_up_in_an_old_dataset():
    assert replayed([(n, LAYER) for n in range(65)]) == []
    steps = (judged(LAYER.drop(editions.block(n)), 100 + n) for n in range(1, 42))
    assert "an older accepted one" in next(report.why for report in steps if report.why)


def test_a_loss_is_not_hidden_by_new_rows_elsewhere_nor_by_a_small_move():
    polygons = editions.polygons(0)
    judged(polygons, 1, id_column=None)
    elsewhere = editions.moved(editions.polygons(1)[:225], slice(None), (3100, 0)).assign(
        pin=0, owner="new"
    )
    replaced = pd.concat([polygons.drop(editions.scattered(225)), elsewhere])
    moved = editions.moved(polygons.drop(editions.scattered(540)), slice(None), (0.1, 0))
    for layer, gone in ((replaced, 225), (moved, 540)):
        assert judged(layer, 2, id_column=None).check("change").counts == {"gone": gone}


@pytest.mark.slow
@pytest.mark.parametrize("key", ["pin", None])
def test_twelve_large_editions_stay_small_and_forty_rows_are_seen(key):
    chance, rows = np.random.default_rng(0), 150_000
    places = editions.ORIGIN + chance.uniform(0, 20_000, (rows, 2))
    layer = editions.layer_of(shapely.box(*places.T, *(places + chance.uniform(5, 9, (rows, 2))).T))
    layer = layer.assign(**{f"value_{n}": chance.random(rows) for n in range(5)})
    options = {
        "id_column": key,
        "dataset": "large",
        "expect": {"no_overlaps": False, "no_gaps": False},
    }
    for number in range(12):
        layer.loc[chance.integers(0, rows, 500), "value_0"] = chance.random(500)
        layer.to_parquet("a.parquet")
        assert judged("a.parquet", number, **options).why == ""
    assert Path("runs.db").stat().st_size < 40e6
    block = np.argsort(np.hypot(*(places - places[0]).T))[:40]
    for spoilt, counts in (
        (layer.drop(block), {"gone": 40}),
        (editions.moved(layer, block, (350, 0)), {"moved": 40}),
    ):
        spoilt.to_parquet("a.parquet")
        assert judged("a.parquet", "next", **options).check("change").counts == counts
