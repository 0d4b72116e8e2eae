"""`show`, from the ledger alone."""

import re
from pathlib import Path

from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points

HERE, FAR = parcels(20), parcels(20, x=600_000)
BAD = [BOWTIE, *HERE]


def test_it_prints_what_the_check_printed_once_the_data_is_gone(gate):
    gate.check(HERE, load="snapshot")
    path = files.write_csv(Path("a.csv"), [*FAR, BOWTIE])
    check = ["check", path, "--dataset", "parcels", "--batch-id", "b", "--load", "snapshot"]
    printed, as_json = gate.cli(*check).out, gate.cli(*check, "--format", "json").json
    path.unlink()
    shown = gate.cli("show", "--batch-id", "b")
    heading, _, rest = shown.out.partition("\n")
    changed_rows = re.compile(r"\n(New|Moved): \d+ rows?\n(  .*\n)+")
    assert (shown.code, changed_rows.subn("", rest)) == (0, (printed, 2))
    assert heading.startswith("Run 2, recorded 20")
    assert heading.endswith("UTC: quarantined")
    assert gate.show("--batch-id", "b").items() >= as_json.items()


def test_it_says_who_decided_and_why(gate):
    gate.check(BAD, "yes")
    gate.check([BOWTIE], "no")
    gate.release("yes", "--by", "the surveyor")
    gate.reject("no", "--by", "the \x1b[2Jclerk")
    released, rejected = (gate.cli("show", "--batch-id", name).out for name in ("yes", "no"))
    assert ": released on 20" in released
    assert "by the surveyor: an annexation" in released
    assert "It passes at its next check" in released
    assert r"by the \x1b[2Jclerk: a wrong export" in rejected
    assert "--reason" not in released + rejected

    gate.check(BAD, "yes")
    gate.check(HERE, "no")
    shown = [gate.show("--batch-id", "yes"), gate.show("--batch-id", "no"), gate.show("--run", "2")]
    assert [(run["verdict"], run["state"]) for run in shown] == [
        ("pass", "released"),
        ("pass", "passed"),
        ("skip", "rejected"),
    ]


def test_without_a_batch_id_it_finds_what_the_alert_is_about(gate):
    def after(rows, batch_id, **options):
        gate.check(rows, batch_id, **options)
        return gate.show("--dataset", "parcels")["batch_id"]

    assert [after(HERE, "1"), after(FAR, "2")] == ["1", "2"]
    assert [after(BAD, "held"), after(HERE, "good")] == ["held", "held"]
    assert after([BOWTIE], "warned", on_breach={"validity": "warn"}) == "warned"
    assert after(HERE + points((4, 45)), "failed") == "failed"
    assert [after(HERE, "1"), after([BOWTIE], "other", dataset="roads")] == ["failed", "failed"]
    assert "held" in gate.cli("show", "--dataset", "parcels").out.partition("Also in quarantine")[2]
    assert gate.show()["batch_id"] == "failed"


def test_of_many_items_the_held_ones_come_first(gate):
    for number in range(24):
        gate.check(
            [BOWTIE] if number in (7, 9) else HERE,
            "survey",
            f"{number}.csv",
            range(number, number + (1 if number in (7, 9) else 20)),
        )
    shown = gate.show("--batch-id", "survey")
    assert [run["source"] for run in [shown, *shown["other_items"]][:3]] == [
        "7.csv",
        "9.csv",
        "0.csv",
    ]
    text = gate.cli("show", "--batch-id", "survey").out
    assert (text.count("SKIP"), text.count("PASS"), "and 2 more" in text) == (2, 0, True)
    assert gate.show("--batch-id", "survey", "--item", "3.csv")["other_items"] == []


def test_what_it_cannot_find_is_an_error_that_says_what_there_is(gate):
    gate.check(HERE, "b")
    for arguments, message in (
        (["--batch-id", "x"], "no batch 'x'; the latest batches: b"),
        (["--dataset", "parcles"], "no run of dataset 'parcles'; its datasets: parcels"),
        (["--batch-id", "b", "--item", "x.csv"], "no item 'x.csv'"),
        (["--run", "9"], "no run 9"),
    ):
        outcome = gate.cli("show", *arguments)
        assert (outcome.code, message in outcome.err) == (2, True)


def test_a_run_of_format_1_is_shown_with_commands_that_work(gate):
    gate.load_format(1)
    assert "--run 3" in gate.show()["release_command"]
    assert gate.show("--batch-id", "bowtie")["release_command"] is None
