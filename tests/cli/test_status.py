from pathlib import Path

import pytest

from spatial_health import CouldNotCheck, check
from tests.support.archive import USUAL, configure, write
from tests.support.geometries import BOWTIE, parcels

GOOD, HELD, EMPTY = parcels(3), [BOWTIE, *parcels(2)], []
DAY = 86_400


def standings(gate):
    return {
        each["dataset"]: each for each in gate.cli("status", "--format", "json").json["datasets"]
    }


def state(gate):
    return standings(gate)["parcels"]["state"]


def cannot_check(gate, path="gone.csv", **options):
    with pytest.raises(CouldNotCheck):
        check(path, ledger=gate.url, **{"dataset": "parcels"} | options)


def test_every_dataset_has_a_line_and_the_worst_comes_first(gate):
    names = ["a_good", "b_let_in", "c_late", "d_new", "e_held", "f_gone", "g_empty"]
    configure(
        **{name: {"path": "batch.csv"} for name in names} | {"c_late": {"expected_interval": "26h"}}
    )
    gate.check(EMPTY, dataset="g_empty")
    cannot_check(gate, dataset="f_gone")
    gate.check(HELD, "earlier", dataset="e_held")
    gate.check(HELD, "let in", dataset="b_let_in")
    gate.release("let in")
    for name in ("a_good", "c_late", "e_held"):
        gate.check(GOOD, dataset=name)
    gate.execute(f"UPDATE datasets SET last_run_at = last_run_at - {2 * DAY}")

    found = standings(gate)
    assert [(name, each["state"], each["overdue"]) for name, each in found.items()] == [
        ("g_empty", "failed", False),
        ("f_gone", "could_not_check", False),
        ("e_held", "quarantined", False),
        ("d_new", "never_run", False),
        ("c_late", "passed", True),
        ("b_let_in", "released", False),
        ("a_good", "passed", False),
    ]
    assert (found["e_held"]["batch_id"], found["e_held"]["why"][:9]) == ("earlier", "validity:")
    text = gate.cli("status")
    assert (text.code, text.out.splitlines()[0]) == (1, "5 of 7 datasets need attention")
    assert "overdue: no verdict for 48 hours (limit 26 hours)" in text.out
    assert "gone.csv does not exist" in text.out
    assert [gate.cli("status", "--dataset", name).code for name in names[:4]] == [0, 0, 1, 1]


def test_a_failure_stands_until_a_later_batch_passes_and_no_backfill_hides_it(gate):
    gate.check(GOOD, "2026-03-01")
    gate.check(EMPTY, "2026-03-09")
    gate.check(GOOD, "2026-02-01")
    gate.check(GOOD, "2026-03-01")
    assert state(gate) == "failed"
    gate.check(GOOD, "2026-03-10")
    since = standings(gate)["parcels"]["since"]
    gate.check(GOOD, "2026-04-20")
    assert (state(gate), standings(gate)["parcels"]["since"]) == ("passed", since)
    gate.check(EMPTY, "2026-03-01")
    assert state(gate) == "failed"


def test_an_error_stands_until_a_verdict_and_another_item_does_not_hide_it(gate):
    gate.check(GOOD, "monday")
    cannot_check(gate, "north.csv", batch_id="tuesday")
    gate.check(GOOD, "tuesday", "south.csv")
    assert state(gate) == "could_not_check"
    gate.check(GOOD, "tuesday", "north.csv")
    assert state(gate) == "passed"

    cannot_check(gate, record=False)
    cannot_check(gate, "mistyped.csv", dataset=None)
    assert [each["state"] for each in standings(gate).values()] == ["passed"]
    cannot_check(gate, dataset="parcles")
    assert list(standings(gate)) == ["parcles", "parcels"]
    gate.execute(f"UPDATE errors SET first_at = first_at - {8 * DAY}")
    assert gate.cli("status").code == 1
    gate.cli("retire", "--dataset", "parcles")
    assert list(standings(gate)) == ["parcels"]


def test_no_backfill_hides_an_error_unless_its_date_is_mistyped(gate):
    cannot_check(gate, batch_id="2026-03-09")
    cannot_check(gate, batch_id="2099-03-09")
    gate.check(GOOD, "2026-03-08")
    assert [error["batch_id"] for error in gate.history()["could_not_check"]] == ["2026-03-09"]
    gate.check(GOOD, "2026-03-10")
    assert state(gate) == "passed"


def test_the_next_batch_of_a_feed_does_not_make_up_for_one_that_failed(gate):
    gate.feed(EMPTY, "monday")
    gate.feed(GOOD, "tuesday")
    outcome = gate.cli("status")
    assert (outcome.code, "failed, and not passed since: monday" in outcome.out) == (1, True)
    assert [run["batch_id"] for run in gate.history()["failed"]] == ["monday"]
    gate.execute(f"UPDATE runs SET judged_at = judged_at - {8 * DAY}")
    assert gate.cli("status").code == 0


def test_a_retired_dataset_is_left_out_until_it_runs_again_and_keeps_its_holds(gate):
    gate.check(HELD, "monday", expected_interval="1h")
    gate.check(GOOD, dataset="roads")
    gate.execute(f"UPDATE datasets SET last_run_at = last_run_at - {DAY}")
    configure(parcels={}, roads={})
    assert "first" in gate.cli("retire", "--dataset", "parcels").err
    assert "retire --dataset" not in gate.cli("status").out
    configure(roads={})
    assert "spatial-health retire --dataset parcels" in gate.cli("status").out
    assert [gate.cli("retire", "--dataset", "parcels").code for _ in range(2)] == [0, 2]
    assert gate.cli("status").code == 0
    configure(parcels={}, roads={})
    assert gate.cli("status").code == 1
    gate.check(GOOD, "tuesday")
    assert state(gate) == "quarantined"


def test_a_missing_date_needs_a_person_for_a_week_or_until_it_comes(gate):
    for day in (2, 3, 4, 6, 7):
        gate.check(GOOD, f"2026-03-0{day}")
    outcome = gate.cli("status")
    assert (outcome.code, "no batch for 2026-03-05" in outcome.out) == (1, True)
    gate.execute(f"UPDATE runs SET recorded_at = recorded_at - {8 * DAY}")
    gate.execute(f"UPDATE datasets SET last_run_at = last_run_at - {8 * DAY}")
    assert (gate.cli("status").code, standings(gate)["parcels"]["missing_dates"]) == (
        0,
        ["2026-03-05"],
    )
    gate.check(GOOD, "2026-03-05")
    assert standings(gate)["parcels"]["missing_dates"] == []


@pytest.mark.parametrize("gate", ["sqlite"], indirect=True)
def test_a_date_is_missing_when_the_checks_go_on_and_no_new_batch_comes(gate):
    for day in (2, 3, 4, 5):
        gate.check(GOOD, f"2026-03-0{day}")
    gate.execute(f"UPDATE runs SET recorded_at = recorded_at - {2 * DAY}")
    gate.check(GOOD, "2026-03-05")
    assert (gate.cli("status").code, standings(gate)["parcels"]["missing_dates"]) == (
        1,
        ["2026-03-06"],
    )


def test_history_and_a_bare_show_hide_no_failure_behind_later_passes(gate):
    cannot_check(gate, dataset="roads")
    assert "roads could not check: gone.csv" in gate.cli("show").err
    gate.check(EMPTY, dataset="wells")
    gate.check(EMPTY, dataset="zones")
    gate.check(GOOD)
    history = gate.cli("history", "--limit", "1", "--format", "json").json
    assert [run["dataset"] for run in history["failed"]] == ["zones", "wells"]
    assert [error["dataset"] for error in history["could_not_check"]] == ["roads"]
    assert gate.show()["state"] == "failed"
    for text in gate.cli("history", "--limit", "1").out, gate.cli("show").out:
        assert all(name in text for name in ("roads", "wells", "zones"))


def test_each_dataset_is_looked_for_in_its_own_ledger(cli):
    Path("broken.db").write_text("not a ledger" * 20)
    Path("a.csv").write_text("id,lon,lat\n1,7,50\n")
    ledgers = {name: {"ledger": f"{name}.db"} for name in ("broken", "good", "new")}
    configure({"path": "a.csv"}, **ledgers, none={})
    cli("check", "--dataset", "good")
    outcome = cli("status", "--format", "json")
    assert [(each["dataset"], each["state"]) for each in outcome.json["datasets"]] == [
        ("broken", "unknown"),
        ("none", "unknown"),
        ("new", "never_run"),
        ("good", "passed"),
    ]
    assert (outcome.code, Path("new.db").exists()) == (1, False)
    assert "did you mean 'good'" in cli("status", "--dataset", "god").err
    assert cli("status", "--report", "good.db").code == 2


def test_nothing_to_look_at_is_not_all_well(cli):
    assert (cli("status").code, cli("status", "--ledger", "misspelt.db").code) == (2, 3)


def test_a_date_that_the_archive_lacks_is_listed_and_needs_nobody(gate):
    for day in (2, 3, 4, 6):
        write(f"archive/wells_2026-03-0{day}.parquet", USUAL[:9])
    gate.cli("backtest", "archive", "--record")
    outcome = gate.cli("status")
    assert (outcome.code, "no batch for 2026-03-05" in outcome.out) == (0, True)
