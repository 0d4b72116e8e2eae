"""Known exceptions: rows that no longer count while they stay as they are."""

import getpass
from itertools import count
from unittest.mock import Mock

import pandas
import pyogrio
import pytest
import shapely

from spatial_health.inspection import offending
from spatial_health.ledger.database import Ledger
from spatial_health.model import offences
from tests.support.county import RULES, changed, county, held_by, offenders, shifted
from tests.support.ledger import Gate

GOOD = county()
SMALL = {name: GOOD[name] for name in ("parcels", "owners")}


class Weeks:
    """Each delivery has an edit of its own, so that no release covers the next."""

    def __init__(self, store, gate, reference=None, **options):
        self.store, self.gate, self.reference, self.options, self.numbers = (
            store,
            gate,
            reference,
            options,
            count(1),
        )

    def judged(self, delivered, **more):
        self.batch_id = next(self.numbers)
        delivered = changed(delivered, "parcels", 143, value=50_000 + self.batch_id)
        given = {"ledger": self.gate.url, "dataset": "county", "batch_id": self.batch_id}
        return self.store.check(delivered, self.reference, **given, **self.options, **more)

    def excepted(self, delivered):
        assert self.judged(delivered).verdict == "skip"
        done = self.gate.release(self.batch_id, "--as-exceptions", "--by", "gis-office")
        assert done.code == 0, done.err
        return done.out

    def known(self):
        return self.gate.cli("exceptions", "--format", "json").json["exceptions"]


@pytest.fixture
def sqlite_gate(cli):
    return Gate("runs.db", cli)


def widened(layers, *rows, by=1):
    for row in rows:
        west, south, east, north = layers["parcels"].geometry[row].bounds
        layers = changed(
            layers, "parcels", row, geometry=shapely.box(west, south, east + by, north)
        )
    return layers


def test_legacy_overlaps_stay_known_and_a_new_one_cannot_hide_behind_a_mended_one(engine, gate):
    legacy = [*range(0, 144, 12)]
    weeks = Weeks(engine, gate, id_column="pin", expect={"no_overlaps": True})
    assert "topology: 12 exceptions known from now on" in weeks.excepted(widened(SMALL, *legacy))
    report = weeks.judged(
        changed(widened(SMALL, *legacy), "parcels", 0, value=7), offenders="offenders.gpkg"
    )
    assert report.verdict == "pass"
    assert (
        report.layers["parcels"]
        .check("topology")
        .message.endswith("; not counting 12 known exceptions")
    )
    assert not len(pyogrio.read_dataframe("offenders.gpkg", layer="offenders"))

    swapped = weeks.judged(widened(SMALL, *legacy[1:], 5))
    assert offenders(swapped, "topology") == {("parcels", "P005", "overlaps another row")}
    grown = weeks.judged(widened(widened(SMALL, *legacy), 12, by=3))
    assert offenders(grown, "topology") == {("parcels", "P012", "overlaps another row")}

    first = next(each for each in weeks.known() if each["offender"]["id"] == "P000")
    assert (first["layer"], first["by"], first["reason"], first["offender"]["other_id"]) == (
        "parcels",
        "gis-office",
        "an annexation",
        "P001",
    )
    assert "P000 and P001" in gate.cli("exceptions").out
    assert (
        gate.cli("exceptions", "--forget", first["id"]).out == "Forgot 1 exception, and kept 11.\n"
    )
    assert gate.cli("exceptions", "--forget", first["id"]).code == 2
    assert offenders(weeks.judged(widened(SMALL, *legacy)), "topology") == {
        ("parcels", "P000", "overlaps another row")
    }


@pytest.mark.parametrize("error", [KeyError, OSError])
def test_a_user_without_a_login_name_can_forget_one(files, sqlite_gate, monkeypatch, error):
    weeks = Weeks(files, sqlite_gate, id_column="pin", expect={"no_overlaps": True})
    weeks.excepted(widened(SMALL, 0))
    monkeypatch.setattr(getpass, "getuser", Mock(side_effect=error))
    done = sqlite_gate.cli("exceptions", "--forget", weeks.known()[0]["id"])
    assert (done.code, done.out) == (0, "Forgot 1 exception, and kept 0.\n")
    with Ledger.at(sqlite_gate.url).reading() as sql:
        assert sql.cursor.execute("SELECT forgotten_by FROM exceptions").fetchall() == [
            ("unknown",)
        ]


def bowtie(layers, row):
    x, y = layers["parcels"].geometry[row].bounds[:2]
    return changed(
        layers,
        "parcels",
        row,
        geometry=shapely.Polygon([(x, y), (x + 50, y + 50), (x + 50, y), (x, y + 50)]),
    )


def with_copy(layers, row):
    return layers | {
        "owners": pandas.concat(
            [layers["owners"], GOOD["owners"][row : row + 1]], ignore_index=True
        )
    }


def of_owners(**expect):
    return {"layers": {"owners": {"id_column": "deed", "expect": expect}}}


# By name: the check, a fault in one row, and the options under which that holds.
FAULTS = {
    "invalid": ("validity", bowtie, {"id_column": "pin", "on_breach": {"topology": "warn"}}),
    "out of range": (
        "attributes",
        lambda d, n: changed(d, "owners", n, price=5),
        of_owners(between={"price": [100, 10**4]}),
    ),
    "without an id": (
        "attributes",
        lambda d, n: changed(d, "owners", n, owner=None),
        {"expect": {"not_null": "owner"}},
    ),
    "not unique": (
        "attributes",
        lambda d, n: changed(d, "owners", n, deed="D100"),
        {"expect": {"unique": "deed"}},
    ),
    "a rule": (
        "rules",
        lambda d, n: changed(d, "owners", n, price=5),
        {"layers": {"owners": {"rules": [lambda rows: rows["price"] > 5]}}},
    ),
    "an orphan": (
        "links",
        lambda d, n: changed(d, "owners", n + 144, pin="P999"),
        of_owners(references={"pin": "parcels.pin"}),
    ),
    "a copy": (
        "duplicates",
        with_copy,
        {"layers": {"owners": {"thresholds": {"max_repeated_rows_ratio": 0}}}},
    ),
    "a repeated id": (
        "duplicates",
        lambda d, n: changed(d, "owners", n, deed="D100"),
        {"id_column": "deed", "thresholds": {"max_repeated_ids_ratio": 0}},
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_rows_of_any_check_can_be_known(engine, sqlite_gate, name):
    check, fault, options = FAULTS[name]
    weeks = Weeks(engine, sqlite_gate, **options)
    weeks.excepted(known := fault(SMALL, 3))
    assert weeks.judged(known).verdict == "pass"
    for other in (fault(known, 20), fault(SMALL, 20)):
        assert [*held_by(weeks.judged(other)).values()] == [[check]]


def test_rows_that_differ_from_a_fixed_reference_can_be_known(engine, sqlite_gate):
    before = {name: GOOD[name] for name in ("parcels", "buildings")}
    weeks = Weeks(engine, sqlite_gate, before, id_column="building")
    district = [n for n in range(144) if 2 <= n % 12 < 7 and 2 <= n // 12 < 7]
    known = shifted(
        before | {"buildings": GOOD["buildings"].drop(index=district)},
        "buildings",
        100,
        north=900_000,
    )
    weeks.excepted(known)
    assert weeks.judged(known).verdict == "pass"
    assert list(held_by(weeks.judged(shifted(known, "buildings", 101, north=900_000)))) == [
        "buildings"
    ]
    assert (
        "volume"
        in held_by(weeks.judged(known | {"buildings": known["buildings"][:-30]}))["buildings"]
    )


def test_an_exception_is_for_one_fault_of_its_row(files, sqlite_gate):
    weeks = Weeks(
        files,
        sqlite_gate,
        **of_owners(between={"price": [100, 10**4]}, not_null="owner", columns="pin"),
    )
    weeks.excepted(known := changed(SMALL, "owners", 3, price=5))
    assert weeks.judged(changed(known, "owners", 3, owner="Another holding")).verdict == "pass"
    for other in (changed(known, "owners", 3, price=6), changed(known, "owners", 3, owner=None)):
        assert held_by(weeks.judged(other)) == {"owners": ["attributes"]}
    assert (
        "column 'pin' is missing"
        in weeks.judged(known | {"owners": known["owners"].drop(columns="pin")}).why
    )


def test_a_known_road_may_not_enter_one_more_building(files, sqlite_gate):
    weeks = Weeks(files, sqlite_gate, layers=RULES)
    weeks.excepted(known := shifted(GOOD, "buildings", 24, north=-15))
    assert weeks.judged(known).verdict == "pass"
    assert offenders(weeks.judged(shifted(known, "buildings", 25, north=-15))) == {
        ("roads", "R2", "enters buildings")
    }


def test_undoing_the_release_undoes_its_exceptions_and_none_is_known_twice(files, gate):
    weeks = Weeks(files, gate, **FAULTS["out of range"][2])
    bad = changed(SMALL, "owners", 3, price=5)
    weeks.judged(bad)
    weeks.excepted(bad)
    assert gate.release(1, "--as-exceptions").code == 0
    assert len(weeks.known()) == 1
    assert gate.reject(2).code == 0
    assert (weeks.known(), weeks.judged(bad).verdict) == ([], "skip")


def test_a_release_as_exceptions_that_cannot_be_kept_releases_nothing(
    files, sqlite_gate, monkeypatch
):
    weeks = Weeks(
        files,
        sqlite_gate,
        layers={"parcels": {"expect": {"between": {"value": [0, 1]}}}, "roads": {}},
    )
    for module in (offending, offences):
        monkeypatch.setattr(module, "MOST_EXCEPTIONS", 100)
    for more, problem in (
        ({}, "or only a sample of them"),
        ({"diagnose": False}, "its rows were not kept"),
    ):
        weeks.judged(SMALL, **more)
        assert problem in sqlite_gate.release(weeks.batch_id, "--as-exceptions").err
    weeks.options = {"layers": {"roads": {}}}
    weeks.judged(shifted(SMALL, "parcels", 0, east=-1))
    assert "is not a matter of single rows" in sqlite_gate.release(3, "--as-exceptions").err
    assert len(sqlite_gate.listed("quarantine")) == 3


def test_a_coverage_with_some_small_overlaps_may_not_get_many_more(files):
    legacy = widened(SMALL, *range(0, 144, 12))
    report = files.check(widened(legacy, *range(3, 120, 6)), legacy, id_column="pin")
    assert report.layers["parcels"].check("topology").counts == {"overlaps another row": 20}
    report = files.check(widened(SMALL, *range(3, 144, 12)), legacy, id_column="pin")
    assert report.verdict == "pass"
    assert "apart from 12 small overlaps" in report.layers["parcels"].check("topology").message


def test_a_learned_link_stays_in_force_beside_its_exceptions(files, sqlite_gate):
    weeks = Weeks(files, sqlite_gate, id_column="deed")
    weeks.judged(SMALL)
    weeks.excepted(known := changed(SMALL, "owners", 3, pin="P999"))
    assert [weeks.judged(known).verdict for _ in range(2)] == ["pass", "pass"]
    assert offenders(weeks.judged(changed(known, "owners", 4, pin="P999"))) == {
        ("owners", "D4", "pin is not in parcels.pin")
    }


def test_a_row_without_an_id_or_a_geometry_is_known_by_its_values(engine, sqlite_gate):
    weeks = Weeks(engine, sqlite_gate)
    good = {name: GOOD[name] for name in ("parcels", "buildings")}
    weeks.excepted(known := changed(good, "buildings", 3, geometry=None))
    assert weeks.judged(known).verdict == "pass"
    other = weeks.judged(changed(good, "buildings", 9, geometry=None))
    assert held_by(other) == {"buildings": ["validity"]}


def test_known_rows_go_on_with_the_clean_rows_of_a_held_batch(files, sqlite_gate):
    def twisted(layers, row):
        corners = shapely.get_coordinates(layers["parcels"].geometry[row])
        return changed(layers, "parcels", row, geometry=shapely.Polygon(corners[[0, 2, 1, 3]]))

    weeks = Weeks(files, sqlite_gate, clean_rows="clean.gpkg", on_breach={"topology": "warn"})
    weeks.excepted(known := twisted({"parcels": GOOD["parcels"]}, 3))
    assert weeks.judged(twisted(known, 9)).verdict == "skip"
    assert {*GOOD["parcels"].pin} - {*pyogrio.read_dataframe("clean.gpkg").pin} == {"P009"}
