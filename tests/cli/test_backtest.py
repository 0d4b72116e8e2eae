from pathlib import Path

import pytest

from tests.support import editions, files
from tests.support.archive import EMPTY, GROWN, HALVED, USUAL, configure, monthly, write
from tests.support.geometries import BOWTIE, parcels
from tests.support.otlp import otlp_receiver

FEW = USUAL[:20]


def replayed(cli, *arguments, keys=("verdict", "released")):
    listed = cli("backtest", *arguments, "--format", "json").json["editions"]
    return [tuple(edition[key] for key in keys) for edition in listed]


def test_a_change_that_the_next_edition_keeps_is_released_and_one_that_it_undoes_is_not(cli):
    names = monthly("past/wells_{}.parquet", USUAL, HALVED, USUAL, GROWN, GROWN, EMPTY, HALVED)
    before = sorted(Path().rglob("*"))
    assert replayed(cli, *reversed(names), keys=("batch_id", "verdict", "released")) == [
        (names[0], "pass", False),
        (names[1], "skip", False),
        (names[2], "pass", False),
        (names[3], "skip", True),
        (names[4], "pass", False),
        (names[5], "fail", False),
        (names[6], "skip", False),
    ]
    assert sorted(Path().rglob("*")) == before


def test_two_different_faults_in_a_row_release_neither(cli):
    shifted = [editions.moved(USUAL, slice(None), (metres, 0)) for metres in (900, 9000)]
    monthly("past/wells_{}.parquet", USUAL, *shifted, USUAL)
    assert replayed(cli, "past") == [("pass", False), *[("skip", False)] * 2, ("pass", False)]


def test_a_loss_that_is_mostly_made_good_is_not_released(cli):
    mended = USUAL.drop(USUAL.index[editions.block(180)[-60:]])
    monthly("past/wells_{}.parquet", USUAL, HALVED, mended)
    assert replayed(cli, "past") == [("pass", False), *[("skip", False)] * 2]


def test_a_broken_file_that_is_sent_twice_is_not_released(cli):
    for day in (1, 2):
        files.write_csv(Path(f"a_2026-01-0{day}.csv"), [BOWTIE, *parcels(3)])
    assert replayed(cli, "a_*.csv") == [("skip", False)] * 2


@pytest.mark.parametrize(
    ("pattern", "edition"),
    [
        ("past/{name}_{{}}.parquet", "past/roads_2026-01-01.parquet"),
        ("past/{name}/{{}}.shp", "past/roads/2026-01-01.shp"),
        ("past/{{}}/{name}.gpkg", "past/2026-01-01/roads.gpkg"),
        ("past/{name}/{{}}/part.parquet", "past/roads/2026-01-01"),
    ],
)
def test_editions_find_their_datasets_by_name(cli, pattern, edition):
    configure(gis_roads={"table": "gis.roads"}, wells={"table": "w", "srid": 4326})
    for name in ("roads", "wells", "other"):
        monthly(pattern.format(name=name), FEW, FEW)
    outcome = cli("backtest", "past", "--format", "json").json
    assert [(e["dataset"], e["verdict"]) for e in outcome["editions"]] == [
        *[("gis_roads", "pass")] * 2,
        *[("wells", "fail")] * 2,
    ]
    assert outcome["editions"][0]["batch_id"] == edition
    assert ["other" in name for name in outcome["left_out"]] == [True, True]
    assert replayed(cli, "past", "--dataset", "wells", keys=["dataset"]) == [("wells",)] * 2


def test_the_files_of_a_dated_folder_are_one_edition(cli):
    monthly("past/{}/north.parquet", FEW, FEW)
    monthly("past/{}/south.parquet", USUAL[20:50], USUAL[20:50])
    assert replayed(cli, "past", keys=("batch_id", "features")) == [
        ("past/2026-01-01", 50),
        ("past/2026-02-01", 50),
    ]


def test_names_without_dates_go_by_their_number_and_no_order_is_guessed(cli):
    names = [write(f"past/v{n}.parquet", FEW) for n in (2, 9, 10)]
    assert replayed(cli, "past", keys=["batch_id"]) == [(name,) for name in names]
    names = [write(f"{day}.parquet", FEW) for day in ("01-02-2026", "02-01-2026")]
    outcome = cli("backtest", *names)
    assert (outcome.code, "cannot tell the order" in outcome.err) == (2, True)


def test_it_goes_on_after_an_edition_that_cannot_be_read(cli):
    names = monthly("past/wells_{}.gpkg", FEW, FEW, FEW)
    Path(names[1]).write_text("not a GeoPackage")
    outcome = cli("backtest", "past")
    assert [line.split()[0] for line in outcome.out.splitlines()[1:4]] == ["PASS", "ERROR", "PASS"]
    assert (outcome.code, "1 could not be checked" in outcome.out) == (2, True)


def test_a_dataset_s_ledger_reference_outputs_and_telemetry_are_left_alone(cli, monkeypatch):
    own = {"reference": write("today.parquet", GROWN), "report": "r.html", "ledger": "runs.db"}
    configure(wells={"path": "new/wells_*.parquet", **own})
    monthly("past/wells_{}.parquet", USUAL, USUAL)
    with otlp_receiver() as collector:
        for name, value in collector.variables("grpc").items():
            monkeypatch.setenv(name, value)
        assert replayed(cli, "past") == [("pass", False)] * 2
        assert not collector.spans
    assert {path.name for path in Path().iterdir()} == {
        "past",
        "today.parquet",
        "spatial-health.toml",
    }


@pytest.mark.parametrize("gate", ["postgres"], indirect=True)
def test_record_starts_the_ledger_from_the_accepted_editions_once(gate):
    monthly("past/wells_{}.parquet", USUAL, HALVED, USUAL, GROWN, GROWN)
    assert gate.cli("backtest", "past", "--record").code == 0
    first = gate.listed("runs")
    assert gate.cli("backtest", "past", "--record").code == 0
    assert (gate.listed("runs"), gate.listed("quarantine")) == (first, [])
    assert not any("2026-02" in batch_id for batch_id, _ in first)

    assert gate.cli("check", write("wells_2026-06-01.parquet", USUAL)).code == 99
    assert gate.cli("check", write("wells_2026-07-01.parquet", GROWN)).code == 0
    before, refused = gate.dump(), gate.cli("backtest", "past", "--record")
    assert (refused.code, "already has batch" in refused.err, gate.dump()) == (2, True, before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a folder"),
        (["past", "--record"], "no ledger given"),
        (["past", "--report", "past/wells_2026-01-01.parquet"], "over or among the data"),
        (["s3://bucket/past"], "files on disk"),
    ],
)
def test_bad_requests_are_refused(cli, arguments, cause):
    monthly("past/wells_{}.parquet", FEW, FEW)
    outcome = cli("backtest", *arguments)
    assert (outcome.code, outcome.out, cause in outcome.err) == (2, "", True)
