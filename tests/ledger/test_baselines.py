"""Baselines learn only from good data."""

import sqlite3
from contextlib import closing
from itertools import compress
from pathlib import Path

import numpy as np
import pytest

from tests.support.geometries import parcels, points
from tests.support.ledger import Gate

HERE, FAR = parcels(20), parcels(20, x=600_000)


@pytest.fixture
def gate(cli):
    """On SQLite alone: these run many batches, and the state machine covers both databases."""
    return Gate("runs.db", cli)


def scattered(count, seed, centre=(-73.95, 40.7), size=0.1):
    return points(*(np.random.default_rng(seed).uniform(-size, size, (count, 2)) + centre).tolist())


def in_metres(count, seed=0, east=0, size=1000):
    places = np.random.default_rng(seed).uniform(0, size, (count, 2)) + np.array(
        [500_000 + east, 5_700_000]
    )
    return points(*places.tolist(), srid=25832)


def test_a_stray_is_held_while_the_baseline_grows_and_its_release_adds_only_its_place(gate):
    for day in range(4):
        assert gate.feed(scattered(100, day)).verdict == "pass"
    alone = gate.check(scattered(100, 4) + points((-20, 0.1)), load="incremental", record=False)
    assert (alone.why, "1 row lies apart" in alone.warnings[0]) == ("", True)
    rows = scattered(100, 4) + points((-20, 0.1), (-20.1, 0.1), (-20.2, 0.1))
    held = gate.check(rows, "fifth", load="incremental")
    assert (held.verdict, "3 rows lie apart" in held.why, "° W" in held.why) == (
        "skip",
        True,
        True,
    )
    gate.release("fifth")
    assert gate.check(rows, "fifth", load="incremental").verdict == "pass"
    assert gate.baseline("incremental")["bounds"][1] > 40
    there, between = (
        gate.feed(scattered(100, 5 + n) + points((x, y), (x, y + 0.01), (x, y + 0.02)))
        for n, (x, y) in enumerate([(-20, 0.1), (-45, 20)])
    )
    assert (there.verdict, between.verdict) == ("pass", "skip")


def test_growth_and_a_country_with_overseas_parts_pass(gate):
    mainland, island = {"centre": (2, 47), "size": 4}, {"centre": (-61.5, 16.2), "size": 0.2}
    batches = [
        scattered(200, 0, **mainland),
        scattered(200, 1, **mainland) + scattered(20, 1, **island),
    ]
    batches += [
        scattered(200, 2, **mainland) + scattered(1, 2, **island),
        scattered(200, 3, centre=(8, 47), size=4),
    ]
    assert [gate.feed(rows).verdict for rows in batches] == ["pass"] * 4


def test_a_released_reload_of_the_first_batch_takes_its_place_in_the_baseline(gate):
    gate.check(FAR, "b1", load="snapshot")
    assert gate.check(HERE, "b1", load="snapshot").verdict == "skip"
    gate.release("b1")
    assert gate.check(HERE, "b1", load="snapshot").verdict == "pass"
    assert gate.baseline("incremental")["regions"] == [[500_000, 5_700_000, 500_190, 5_700_030]]


def test_each_file_of_a_snapshot_is_compared_with_its_own_earlier_edition(gate):
    def day(date, north, south):
        parts = {"north": north, "south": south}
        return [
            gate.check(rows, date, f"{name}_{date}.csv", load="snapshot").verdict
            for name, rows in parts.items()
        ]

    assert day("2026-03-01", HERE, FAR) == day("2026-03-02", HERE, FAR) == ["pass", "pass"]
    assert day("2026-03-03", HERE, FAR[:10]) == ["pass", "skip"]
    assert day("2026-03-04", HERE, FAR) == ["pass", "pass"]


def test_a_released_backfill_does_not_become_the_latest_snapshot(gate):
    gate.check(parcels(100), "2026-03-10", load="snapshot")
    assert gate.check(parcels(50), "2025-01-01", load="snapshot").verdict == "skip"
    gate.release("2025-01-01")
    assert gate.check(parcels(50), "2025-01-01", load="snapshot").verdict == "pass"
    assert gate.check(parcels(51), "2026-03-11", load="snapshot").verdict == "skip"
    assert gate.check(parcels(101), "by hand", load="snapshot").verdict == "pass"
    assert (
        gate.check(parcels(52), "2025-01-02", load="snapshot").reference
        == "the baseline (batch 2025-01-01)"
    )


@pytest.mark.parametrize("thresholds", [{}, {"count_tolerance": 0.2}])
def test_a_slow_loss_is_held_within_eight_runs(gate, thresholds):
    rows, draws = in_metres(1000), np.random.default_rng(0).random(1000)
    verdicts = [
        gate.check([*compress(rows, draws < 0.93**run)], load="snapshot", thresholds=thresholds)
        for run in range(8)
    ]
    assert "an older accepted one" in next(report.why for report in verdicts if report.why)


def test_a_slow_shift_is_held_within_eight_runs_and_a_release_starts_afresh(gate):
    def shifted(metres):
        return gate.check(in_metres(300, east=metres), str(metres), load="snapshot")

    assert [shifted(metres).verdict for metres in (0, 4, 8)] == ["pass", "pass", "skip"]
    gate.release("8")
    assert [shifted(metres).verdict for metres in (8, 9, 10)] == ["pass"] * 3


def test_steady_growth_passes(gate):
    rows = sorted(in_metres(3000))
    assert {
        gate.check(rows[: round(1000 * 1.1**run)], load="snapshot").verdict for run in range(12)
    } == {"pass"}


def test_a_settled_area_does_not_creep(gate):
    for day in range(7):
        gate.feed(in_metres(200, day))
    verdicts = [
        gate.feed(in_metres(200, 10 + run, size=1000 * 1.09**run)).check("extent").verdict
        for run in range(1, 5)
    ]
    assert (verdicts[0], verdicts[-1]) == ("pass", "skip")


def test_a_batch_can_be_forgotten(gate):
    gate.check(HERE, "good", load="snapshot")
    gate.check(FAR, "bad", load="snapshot", on_breach={"extent": "warn"})
    assert gate.cli("baseline", "--forget", "bda", "--reason", "r").code == 2
    assert gate.cli("baseline", "--forget", "bad", "--reason", "r").code == 0
    assert gate.check(HERE, load="snapshot").reference == "the baseline (batch good)"
    assert len(gate.baseline("incremental")["regions"]) == 1


def test_a_table_that_each_load_overwrites_takes_its_batch_id_as_a_label(gate, db):
    def week(label, rows):
        db.execute("DROP TABLE IF EXISTS t; CREATE TABLE t (geom geometry)")
        db.execute("INSERT INTO t SELECT unnest(%s::text[])::geometry", [rows])
        return gate.cli(
            "check",
            "--dsn",
            db.dsn,
            "--table",
            "t",
            "--whole-table",
            "--batch-id",
            label,
            "--load",
            "snapshot",
        ).code

    assert [week("w1", HERE), week("w2", FAR), week("w3", HERE)] == [0, 99, 0]
    assert gate.listed("quarantine") == [("w2", "skip")]


def test_only_recent_and_quarantined_runs_and_kept_editions_keep_their_profile(gate):
    rows = in_metres(3000)
    gate.check(rows, "first", load="snapshot")
    gate.check(rows[:100], "held", load="snapshot")
    for _ in range(14):
        gate.check(rows, load="snapshot", keep_editions=2)
    with closing(sqlite3.connect(Path("runs.db"))) as ledger:
        kept = dict(
            ledger.execute(
                "SELECT batch_id, length(profile) FROM layer_profiles JOIN runs ON id = run_id"
            )
        )
        (longest,) = ledger.execute(
            "SELECT max(length(report) + length(outline)) FROM runs JOIN accepted ON id = run_id"
        ).fetchone()
    assert (len(kept), "held" in kept, "first" in kept) == (12, True, False)
    assert (max(kept.values()) < 200_000, longest < 8000) == (True, True)


def test_a_batch_that_was_released_for_its_size_is_held_when_it_is_sent_again(gate):
    for day in range(1, 4):
        gate.feed(scattered(50, day))
    large = scattered(500, 0)
    assert gate.check(large, "large", load="incremental").check("change").holds
    gate.release("large")
    assert gate.check(large, "large", load="incremental").verdict == "pass"
    again = gate.check(large, "again", load="incremental")
    assert (again.verdict, "were in batch large already" in again.why) == ("skip", True)
