"""Decisions on batches that were accepted, and on several datasets at once."""

import getpass
import re
import sys

import geopandas
import pytest

from spatial_health import check
from tests.support.lots import lots, save, wrecked
from tests.support.shell import bash


def judged(gate, layer, batch_id, dataset="lots", **options):
    path = save(layer, "lots.parquet")
    return check(path, ledger=gate.url, dataset=dataset, batch_id=batch_id, **options)


def repriced(layer):
    """Wrong, in a way that no check can tell."""
    return layer.assign(price=lots(5).price)


def test_a_rejected_edition_gives_way_to_the_one_before(gate):
    assert [
        judged(gate, own, str(n)).verdict for n, own in enumerate([lots(), repriced(lots())])
    ] == ["pass"] * 2
    done = gate.reject("1")
    assert (done.code, "The baseline is now batch 0." in done.out) == (0, True)
    assert bash(re.search(r"To get it back: (.*)", done.out)[1]).returncode == 0
    restored = geopandas.read_parquet("lots_restored.parquet")
    assert restored.price.tolist() == lots().price.tolist()

    for batch_id in ("1", "sent again"):
        again = judged(gate, repriced(lots()), batch_id)
        assert (again.verdict, again.rejection.reason) == ("skip", "a wrong export")
        assert "a wrong export" in again.why
    good = judged(gate, restored, "2")
    assert (good.verdict, good.changes.unchanged) == ("pass", len(restored))


def test_a_release_undoes_the_rejection_of_a_batch_that_had_passed(gate):
    judged(gate, lots(), "0")
    judged(gate, repriced(lots()), "1")
    assert (gate.reject("1").code, gate.reject("1").code, gate.release("1").code) == (0, 2, 0)
    assert judged(gate, repriced(lots()), "1").verdict == "pass"
    assert judged(gate, repriced(lots()), "2").reference == "the baseline (batch 1)"


def test_it_says_so_if_the_edition_before_has_the_same_data(gate):
    judged(gate, lots(), "0")
    judged(gate, lots(), "1")
    assert "That has the same data" in gate.reject("1").out


@pytest.mark.parametrize("how", [["--reset"], ["--forget", "1"]])
def test_a_change_of_the_baseline_is_recorded_and_can_be_undone(gate, how):
    judged(gate, lots(), "0")
    judged(gate, repriced(lots()), "1")
    command = "baseline", "--dataset", "lots", *how
    assert gate.cli(*command).code == gate.cli(*command, "--reason", " ").code == 2
    assert gate.history()["baseline_decisions"] == []

    done = gate.cli(*command, "--reason", "a new supplier", "--by", "Ada")
    assert "batch 1" not in gate.baseline("snapshot")["compared_with"]
    (own,) = gate.history()["baseline_decisions"]
    assert (own["by"], own["login"], own["reason"]) == ("Ada", getpass.getuser(), "a new supplier")
    assert f"by Ada (login {getpass.getuser()}): a new supplier" in gate.cli("history").out

    assert bash(re.search(r"To undo that: (.*)", done.out)[1] + " --reason no").returncode == 0
    assert gate.cli("baseline", "--undo", "1", "--reason", "twice").code == 2
    later = judged(gate, repriced(lots()).drop(columns="zone"), "2")
    assert (later.reference, "'zone' is gone" in later.why) == ("the baseline (batch 1)", True)


def test_undoing_a_reset_brings_back_no_rejected_batch(gate):
    judged(gate, lots(), "0")
    judged(gate, repriced(lots()), "1")
    gate.cli("baseline", "--dataset", "lots", "--reset", "--reason", "a test")
    gate.reject("1")
    gate.cli("baseline", "--undo", "1", "--reason", "a test")
    assert gate.baseline("snapshot")["compared_with"] == "the baseline (batch 0)"


def test_a_suggested_command_makes_the_person_write_the_reason(gate, monkeypatch):
    judged(gate, lots(), "0")
    command = judged(gate, wrecked(lots()), "1").release_command
    assert ("--reason" in command, gate.cli("release", "--batch-id", "1").code) == (False, 2)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: "the town has shrunk")
    assert gate.cli("release", "--batch-id", "1").code == 0
    assert gate.history()["decisions"][0]["reason"] == "the town has shrunk"


def test_history_since_a_day_has_every_run_and_its_counts(gate):
    judged(gate, lots(), "0")
    judged(gate, lots()[1:], "1")
    gate.execute("UPDATE runs SET judged_at = 86400 WHERE id = 1")
    recent = gate.cli("history", "--since", "2000-01-01", "--format", "json").json["runs"]
    assert [(run["batch_id"], run["changes"]["removed"]) for run in recent] == [("1", 1)]
    assert "1 removed" in gate.cli("history", "--since", "1970-01-01").out


def test_several_datasets_are_decided_on_together_or_not_at_all(gate):
    for name in "abc":
        judged(gate, lots(), f"{name} 0", name)
    for name in "ab":
        judged(gate, wrecked(lots()), f"{name} 1", name)
    both = "--dataset", "a", "--dataset", "b", "--reason", "a new supplier"
    refused = gate.cli("release", *both, "--dataset", "c")
    assert (refused.code, "'c' has none in quarantine" in refused.err) == (2, True)
    assert len(gate.listed("quarantine")) == 2

    done = gate.cli("release", *both)
    assert re.findall(r"^(\w): Released .* held for", done.out, re.M) == ["a", "b"]
    assert gate.listed("quarantine") == []
