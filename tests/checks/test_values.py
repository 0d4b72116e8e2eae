"""Damaged values hold a batch with their cause, and values that drift do not."""

import re

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from spatial_health.checks import values_in_feed, values_in_snapshot
from spatial_health.compare.forms import Values
from tests.support import editions
from tests.support.lots import lots, save

ROWS = 600
STREETS = ["Müllerstraße", "Rue de l'Église", "Long Lane", "Old Mill Road", "Avenue of the Planes"]


def layer(seed=0, day=3):
    chance = np.random.default_rng(seed)
    places = editions.ORIGIN + chance.uniform(0, 5000, (ROWS, 2))
    columns = {
        "pin": np.arange(ROWS) * 7 + seed * 10**5,
        "land": chance.lognormal(10, 0.5, ROWS).round(),
        "building": chance.lognormal(12, 0.5, ROWS).round(),
        "depth": np.where(chance.random(ROWS) < 0.25, np.nan, chance.normal(14, 2, ROWS).round(3)),
        "zip": [f"{n:05}" for n in chance.integers(1000, 30_000, ROWS)],
        "street": [f"{chance.choice(STREETS)} {n}" for n in chance.integers(1, 200, ROWS)],
        "use": chance.choice(["housing", "trade", "farming"], ROWS),
        "district": np.array(["west", "middle", "east"])[
            ((places[:, 0] - 500_000) // 1667).astype(int)
        ],
        "seen": [
            f"2026-{1 + day // 28:02}-{1 + day % 28:02}T{n % 24:02}:00:00" for n in range(ROWS)
        ],
    }
    return geopandas.GeoDataFrame(columns, geometry=shapely.points(places), crs=25832)


def text(column, change):
    return lambda own: own.assign(**{column: own[column].map(change)})


# Each fault, what a snapshot's message proves, and what a feed's shows.
FAULTS = {
    "scaled": (
        lambda own: own.assign(land=own.land * 100),
        "land is 100 times what it was in 600 rows",
        "land has a new magnitude",
    ),
    "in feet": (
        lambda own: own.assign(land=(own.land / 0.3048).round(2)),
        "land is 3.28 times what it was in 600 rows",
        "land has a new precision in 99.8% of its values",
    ),
    "swapped": (
        lambda own: own.assign(land=own.building, building=own.land),
        "land has the values that building had",
        "its geometric mean is",
    ),
    "shifted": (
        lambda own: own.assign(district=np.roll(own.district, 1)),
        "district has slipped up or down by a row or two",
        "the correlation of district with the location is 0",
    ),
    "zeros lost": (
        text("zip", lambda code: code.lstrip("0")),
        "zip has lost its leading zeros in 189 rows",
        "zip has a leading zero in 0% of its values",
    ),
    "digits lost": (
        lambda own: own.assign(depth=own.depth.round()),
        "depth has lost its last digits",
        "depth has decimals in 0% of its values",
    ),
    "encoded twice": (
        text("street", lambda name: name.encode().decode("cp1252")),
        "street differs only in accents or punctuation",
        "street has a new format",
    ),
    "replaced": (
        text("street", lambda name: name.encode("cp1252").decode(errors="replace")),
        "street differs only in accents or punctuation",
        "street has a new format",
    ),
    "cut": (
        text("street", lambda name: name[:16]),
        "street is cut short",
        "street has a new format",
    ),
    "capitals": (
        text("use", str.upper),
        "use has changed its letter case",
        "use has a new format",
    ),
    "day for month": (
        text("seen", lambda t: f"{t[:5]}{t[8:10]}-{t[5:7]}{t[10:]}"),
        "seen has its parts reordered in 600 rows",
        "seen: the time since the last batch is",
    ),
    "zero for blank": (
        lambda own: own.assign(depth=own.depth.fillna(0)),
        "depth has its nulls replaced by a placeholder",
        "values: depth has",
    ),
    "placeholder": (
        lambda own: own.assign(land=own.land.where(own.index % 15 > 0, -9999)),
        "land has different values merged into one",
        "land has a new format",
    ),
    "one value": (
        lambda own: own.assign(use="trade"),
        "use has different values merged into one",
        "use has its most common value in 100%",
    ),
    "renamed": (
        text("use", lambda use: use.replace("trade", "commerce")),
        "use has one value replaced by another",
        "use has a value that is new",
    ),
    "padded": (
        lambda own: own.assign(use=own.use.where(own.index % 4 > 0, own.use + "  ")),
        "use has gained spaces around its value in 150 rows",
        "use has spaces around it in 25% of its values",
    ),
    "blank in an area": (
        lambda own: own.assign(use=own.use.where(own.geometry.x > 500_600)),
        "use has turned blank in 64 rows",
        "'use' has a value in 88.2% of the rows",
    ),
}


def judged(own, batch_id, **options):
    return check(
        own, ledger="runs.db", batch_id=batch_id, id_column="pin", diagnose=False, **options
    )


def put(store, own):
    columns = own.drop(columns="geometry").astype(object)
    return store.put(own.geometry, **columns.where(columns.notna(), None).to_dict("list"))


@pytest.mark.parametrize("fault", FAULTS)
def test_against_a_reference_in_a_file_or_a_table(store, fault):
    spoil, says, _ = FAULTS[fault]
    report = store.check(put(store, spoil(layer())), put(store, layer()))
    assert (report.check("values").verdict, says in report.why) == ("skip", True), report.why
    assert report.check("values").offenders


def test_against_the_ledger_in_a_snapshot():
    judged(layer(), "first")
    for spoil, says, _ in FAULTS.values():
        assert says in judged(spoil(layer()), "next", record=False).why


def test_in_a_feed():
    for day in range(8):
        assert judged(layer(day, day), day).why == ""
    for spoil, _, says in FAULTS.values():
        assert says in judged(spoil(layer(8, 8)), "next", record=False).why


def test_a_feed_may_have_other_shares_of_its_categories_but_no_new_ones():
    def uses(day, **counts):
        own = layer(day, day)[["pin", "geometry"]].head(sum(counts.values()))
        listed = np.repeat(list(counts), list(counts.values()))
        return own.assign(use=np.random.default_rng(day).permutation(listed))

    judged(uses(0, housing=80, trade=24, farming=16), 0)
    for day in range(1, 6):
        assert judged(uses(day, housing=80, trade=16, farming=24), day).why == ""
    renamed = uses(6, housing=80, commerce=24, farming=16)
    assert "use has a value that is new" in judged(renamed, 6).why


def test_another_mix_of_a_feeds_known_values_only_warns():
    def hours(day, *shares):
        drawn = np.random.default_rng(day).choice([1, 2, 20, 22], ROWS, p=shares)
        return layer(day, day)[["pin", "geometry"]].assign(hour=drawn)

    for day in range(8):
        judged(hours(day, 0.2, 0.2, 0.3, 0.3), day)
    assert judged(hours(8, 0.45, 0.45, 0.05, 0.05), 8).check("values").verdict == "warn"
    doubled = hours(9, 0.2, 0.2, 0.3, 0.3).eval("hour = hour * 4")
    assert "hour: its geometric mean is" in judged(doubled, 9).why


def test_rounded_measurements_in_another_unit_are_held_though_their_values_are_known():
    def errors(day, times=1):
        drawn = np.random.default_rng(day).lognormal(-2.5, 0.8, ROWS) * times
        return layer(day, day)[["pin", "geometry"]].assign(error=drawn.clip(max=0.6).round(2))

    for day in range(8):
        judged(errors(day), day)
    assert "error: its geometric mean is" in judged(errors(8, 3.28), 8).why


def test_a_category_that_every_batch_of_a_feed_had_is_missed():
    for day in range(8):
        judged(layer(day, day)[["pin", "use", "geometry"]], day)
    own = layer(8, 8)[["pin", "use", "geometry"]]
    report = judged(own.assign(use=own.use.replace("trade", "farming")), 8)
    assert "use lacks values that at least" in report.why
    assert report.check("values").examples == ("use: trade",)


@pytest.mark.parametrize(
    ("spelt", "of_1970"),
    [
        (lambda time: time, "1970-01-21T11:05:00"),
        (lambda time: time.replace("T", " ") + " +01:00", "1970-01-21 11:05:00 +01:00"),
        (lambda time: f"{time[5:7]}/{time[8:10]}/{time[:4]} {time[11:]}", "01/02/1970 11:05:00"),
    ],
)
def test_some_of_a_feeds_times_are_far_outside_its_period(spelt, of_1970):
    for day in range(8):
        judged(text("seen", spelt)(layer(day, day))[["pin", "seen", "geometry"]], day)
    own = text("seen", spelt)(layer(8, 8))[["pin", "seen", "geometry"]]
    own.loc[:89, "seen"] = of_1970
    assert "seen has a new magnitude in 15% of its values" in judged(own, 8).why


@pytest.mark.parametrize(
    ("column", "spoil", "says"),
    [
        ("land", lambda own: own, ""),
        ("street", lambda own: "Lot 12-" + own, ""),
        ("land", lambda own: own * 1000, "land has a new magnitude in 60 rows"),
        ("land", lambda own: own // 10_000, "land has a new magnitude"),
        ("street", lambda own: own.str.replace(" ", "%20"), "street has a new format in 60 rows"),
        ("land", lambda own: np.inf, "land has a new format in 60 rows"),
        ("use", lambda own: "#N/A", "use has a new format in 60 rows"),
        ("use", lambda own: layer(1).street[:60], "use has a new format in 60 rows"),
        ("use", lambda own: None, ""),
        ("land", lambda own: 20_000, ""),
        (
            ["land", "building", "zip", "use", "district"],
            lambda own: None,
            "are blank or nearly constant",
        ),
        (
            ["land", "building", "zip", "street"],
            lambda own: [2e4, 2e5, "12345", "A 4"],
            "blank or nearly constant",
        ),
        (
            ["land", "building", "zip", "street"],
            lambda own: own.iloc[np.arange(60) % 3].set_axis(own.index),
            "blank or nearly constant",
        ),
        ("seen", lambda own: "04/01/2026", "seen has a new format in 60 rows"),
    ],
)
def test_the_rows_that_a_snapshot_adds_are_compared_with_its_columns(column, spoil, says):
    judged(layer(), "first")
    added = layer(1).head(60)
    added[column] = spoil(added[column])
    report = judged(pd.concat([layer(), added]), "next")
    assert (report.verdict, says in report.why) == ("skip" if says else "pass", True), report.why
    assert {int(row.id) for row in report.check("values").offenders} <= set(added.pin)


@pytest.mark.parametrize("value", [1e30, np.inf, -9999])
def test_a_tiny_layer_shows_gross_values(value):
    judged(own := layer().head(15), "first")
    assert "land has a new" in judged(own.assign(land=own.land.mask(own.index < 9, value)), 2).why


def test_a_feeds_second_batch_shows_a_dead_column():
    judged(layer(0, 0), 0, load="incremental")
    dead = layer(1, 1).assign(land=0.0)
    assert "its most common value in 100%" in judged(dead, 1, load="incremental").why


def test_temperatures_may_fall_past_zero_but_signs_may_not_flip():
    def readings(day, mean):
        warmth = np.random.default_rng(day).uniform(mean - 2, mean + 2, ROWS).round(1)
        return layer()[["pin", "geometry"]].assign(warmth=warmth)

    for day, mean in enumerate([9, 6, 3, 2.5]):
        assert judged(readings(day, mean), day).why == ""
    flipped = readings(4, 2.5)
    flipped.loc[:199, "warmth"] *= -1
    assert "warmth has a new magnitude" in judged(flipped, 4, record=False).why
    assert judged(readings(4, 1), 4).why == ""


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
@pytest.mark.parametrize("pad", [lambda use: use.ljust(7), lambda use: f" {use}"])
@pytest.mark.parametrize(("suffix", "verdict"), [("csv", "pass"), ("parquet", "skip")])
def test_a_padded_column_is_damage_except_in_delimited_text(load, pad, suffix, verdict):
    days = [layer(day, day) if load == "incremental" else layer() for day in range(7)]
    days[-1] = text("use", pad)(days[-1])
    verdicts = []
    for day, own in enumerate(days):
        path = f"{day}.{suffix}"
        own.to_parquet(path) if suffix == "parquet" else own.to_csv(path, index=False)
        verdicts.append(judged(path, day, dataset="lots", load=load, assume_srid=25832).verdict)
    assert verdicts == ["pass"] * 6 + [verdict]


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
@pytest.mark.parametrize("column", ["pin", "seen"])
def test_padded_ids_and_times_are_damage_too(load, column):
    days = [layer(day, day) if load == "incremental" else layer() for day in range(7)]
    days = [text("pin", str)(own) for own in days]
    days[-1] = text(column, lambda value: f"{value}  ")(days[-1])
    *earlier, last = (judged(own, day, load=load).why for day, own in enumerate(days))
    assert not any(earlier)
    assert re.search(f"{column} has (gained )?spaces around", last)


def test_the_padding_of_a_char_column_is_no_damage(db):
    for table, kind in (("published", "text"), ("staged", "char(20)")):
        db.execute(
            f"CREATE TABLE {table} AS SELECT n, ('street ' || n)::{kind} AS street, "
            "ST_Point(9 + n / 1000.0, 51, 4326) AS geom FROM generate_series(1, 100) AS n"
        )
    assert db.check(table="staged", reference_table="published", whole_table=True).why == ""
    rows = db.execute("SELECT n, street, ST_X(geom), ST_Y(geom) FROM staged").fetchall()
    n, street, x, y = zip(*rows, strict=True)
    export = geopandas.GeoDataFrame({"n": n, "street": street}, geometry=shapely.points(x, y))
    export.set_crs(4326).to_parquet("export.parquet")
    assert street[0].endswith(" ")
    assert db.check("export.parquet", reference_table="staged").why == ""
    padded = "street has gained spaces around its value in 100 rows"
    assert padded in db.check("export.parquet", reference_table="published").why
    export.assign(street=export.street.str.strip()).set_crs(4326).to_parquet("clean.parquet")
    db.execute("UPDATE published SET street = rpad(street, 20)")
    assert padded in db.check(table="published", reference="clean.parquet", whole_table=True).why


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
def test_bytes_are_not_read_as_text(load):
    for day in range(3):
        own = layer(day, day) if load == "incremental" else layer()
        own["photo"] = [b"\xff %d " % pin for pin in own.pin]
        assert judged(own, day, load=load).why == ""


def test_numbers_that_a_fill_handle_has_counted_up_are_held():
    judged(own := layer(), "first")
    own.loc[450:, "land"] = own.land[449] + np.arange(1, 151)
    assert "land counts up from row to row in 150 rows" in judged(own, "next").why


def test_dates_with_slashes_that_go_back_by_years_are_held():
    years = np.random.default_rng(0).integers(1980, 2026, ROWS)
    judged(layer().assign(filed=[f"03/04/{year}" for year in years]), "first")
    early = layer().assign(filed=[f"01/{1 + year % 20:02}/1970" for year in years])
    assert "filed has gone back in time in 600 rows" in judged(early, "next").why


def test_a_feed_whose_numbers_have_lost_their_minus_signs_is_held():
    for day in range(3):
        judged(layer(day, day).eval("depth = -depth"), day)
    assert "depth has a new magnitude" in judged(layer(3, 3), 3).why


def test_a_feed_whose_afternoons_are_written_as_mornings_is_held():
    def trips(day, hours_on_the_clock=24):
        hours = np.random.default_rng(day).normal(15, 4, ROWS) % hours_on_the_clock
        seen = pd.Timestamp(2026, 1, day + 1) + pd.to_timedelta(hours, "h").round("s")
        return layer(day, day).assign(seen=seen)

    for day in range(8):
        assert judged(trips(day), day).why == ""
    assert "seen lacks hours of the day that" in judged(trips(8, 12), 8).why


@pytest.mark.parametrize(("days", "verdict"), [(3, "skip"), (6, "pass"), (9, "pass")])
def test_a_feed_s_batch_that_covers_too_short_a_period_is_held(days, verdict):
    def week(number, days=7):
        offsets = 7 * number + np.random.default_rng(number).uniform(0, days, ROWS)
        seen = pd.Timestamp(2026, 1, 1) + pd.to_timedelta(offsets, "D").round("s")
        return layer(number, number).assign(seen=seen)

    for number in range(12):
        assert judged(week(number), number).why == ""
    report = judged(week(12, days), 12)
    assert report.verdict == verdict
    assert ("seen spans" in report.why) == (verdict == "skip")


def test_one_placeholder_does_not_excuse_another():
    own = layer().assign(country=np.resize(["NA", "ZA", "BW"], ROWS))
    judged(own, "first")
    own.loc[own.index % 15 == 1, "country"] = "#N/A"
    assert "country has a new format in 40 rows" in judged(own, "next").why


@pytest.mark.parametrize(("value", "verdict"), [(0, "skip"), (20_000, "skip"), (400_000, "pass")])
def test_scattered_numbers_that_all_become_one_are_held_unless_they_all_move_on(value, verdict):
    judged(own := layer(), "first")
    own.loc[np.random.default_rng(0).permutation(ROWS)[:60], "land"] = value
    assert judged(own, "next").verdict == verdict


@pytest.mark.parametrize("spoil", [str.title, lambda name: f"{name}, {name}"])
def test_a_scattered_tenth_that_is_respelt_alike_is_held(spoil):
    judged(own := text("street", str.lower)(layer()), "first")
    rows = np.random.default_rng(0).permutation(ROWS)[:60]
    own.loc[rows, "street"] = own.street[rows].map(spoil)
    assert judged(own, "next").check("values").verdict == "skip"


def test_a_counter_of_a_feed_may_start_again():
    def counted(day, so_far):
        numbers = np.random.default_rng(day).choice(so_far * 10**4, ROWS, replace=False)
        return layer(day, day)[["pin", "geometry"]].assign(case=numbers)

    for day in range(8):
        judged(counted(day, 10 + day), day)
    assert judged(counted(8, 1), 8).why == ""


def test_a_few_dozen_rows_among_ordinary_edits_are_named_and_only_those():
    judged(own := layer(), "first")
    own.loc[:39, "land"] *= 100
    own.loc[100:159, "land"] += 17
    report = judged(own, "next", report="page.html")
    assert "land is 100 times what it was in 40 rows" in report.why
    assert report.check("values").counts == {"land is 100 times what it was": 40}
    assert (report.changes.edited, report.causes[0].kind) == (100, "values_damaged")
    assert report.check("values").columns[0].name == "land"


def test_the_page_has_the_column_before_and_after(tmp_path):
    judged(layer(), "first")
    judged(FAULTS["cut"][0](layer()), "next", report="page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<h2>Column street</h2>" in page
    assert "<td>longest text</td><td>24</td><td><strong>16</strong>" in page


def test_values_on_other_rows_are_shown_against_a_reference():
    layer().to_parquet("reference.parquet")
    own = layer().assign(land=np.random.default_rng(0).permutation(layer().land))
    own.to_parquet("a.parquet")
    assert (
        "land has been shuffled between rows"
        in check("a.parquet", reference="reference.parquet").why
    )


def other_owners(own, share, seed):
    chance = np.random.default_rng(seed)
    rows = chance.random(ROWS) < share
    return own.assign(street=own.street.mask(rows, layer(seed + 1).street))


def test_a_column_that_is_refreshed_with_like_values_only_warns_unless_a_limit_is_set():
    own = layer()
    for number in range(4):
        own = other_owners(own, 0.03, number)
        assert judged(own, number).check("values").verdict != "warn"
    own = other_owners(own, 0.4, 9)
    report = judged(own, "next", record=False)
    assert (report.why, report.warnings[0].startswith("street has changed in")) == ("", True)
    limit = {"record": False, "thresholds": {"max_rewritten_ratio": 0.2}}
    assert judged(own, "next", **limit).causes[0].kind == "values_rewritten"
    assert judged(own, "next", ignore_columns="Street", **limit).why == ""


def test_drift_passes():
    """A reading, a label that is made anew, a time that moves on, the year, blanks that are filled."""
    own = layer()
    for number in range(12):
        chance = np.random.default_rng(number)
        own = own.assign(
            depth=own.depth.mask(own.depth.isna() & (number == 6), chance.normal(14, 2, ROWS)),
            warmth=chance.normal(10 + number, 3, ROWS).round(1),
            label=[f"{n:x}" for n in chance.integers(2**60, 2**62, ROWS)],
            seen=own.seen.mask((number == 8) & (own.index % 2 == 0), "2026-06-01T08:00:00"),
            year=2025 + number // 9,
            row_number=chance.permutation(ROWS),
        )
        assert judged(own, number).why == "", number


def test_two_releases_teach_about_their_own_column_and_no_other():
    own, verdicts = layer(), []
    judged(own, 0)
    for number in (1, 2, 3):
        own = own.assign(land=own.land * 2)
        verdicts.append(judged(own, number).verdict)
        if verdicts[-1] == "skip":
            editions.release(number)
            judged(own, number)
    assert verdicts == ["skip", "skip", "pass"]
    assert "depth is 2 times what it was" in judged(own.assign(depth=own.depth * 2), 4).why


def test_a_renamed_column_is_found_by_its_values_which_are_still_judged():
    judged(own := layer(), "first")
    own.loc[:39, "land"] *= 100
    report = judged(own.rename(columns={"land": "ground"}), "next")
    assert all(name in report.check("attributes").message for name in ("land", "ground"))
    assert "ground is 100 times what it was in 40 rows" in report.why


def test_chance_holds_no_small_batch_of_a_wide_feed():
    def batch(number):
        chance = np.random.default_rng(number)
        columns = {f"n{n}": chance.lognormal(3, 1 + n / 25, 40).round(n % 3) for n in range(50)}
        columns |= {f"t{n}": chance.choice([*STREETS, None, "007"], 40) for n in range(50)}
        return pd.concat([layer(number)[:40], pd.DataFrame(columns)], axis=1)

    reports = [judged(batch(n), n, load="incremental") for n in range(1, 15)]
    assert [report.check("values").verdict for report in reports[1:]] == ["pass"] * 13


def test_text_that_could_not_be_decoded_is_not_called_rewritten():
    own = layer().assign(x=layer().geometry.x, y=layer().geometry.y).drop(columns="geometry")
    own.to_csv("reference.csv", index=False)
    own.to_csv("a.csv", index=False, encoding="cp1252")
    assert check("a.csv", reference="reference.csv", assume_srid=25832).why == ""


def test_examples_are_shown_unless_turned_off_and_the_run_records_have_no_value(tmp_path):
    judged(layer(), "first")
    spoiled = FAULTS["capitals"][0](layer())
    assert "use: trade → TRADE" in judged(spoiled, "next").check("values").examples
    assert "TRADE" not in judged(spoiled, "next", show_values=False).to_json()
    stored = (tmp_path / "runs.db").read_bytes().lower()
    assert (b"housing" in stored, b"long lane" in stored) == (False, False)


def trips(day):
    own, stations = layer(day, day), np.random.default_rng(day).integers(0, 60, ROWS)
    return own[["pin", "depth"]].assign(
        pressure=(own.depth * 9.81 + own.land / 1e5).round(2),
        station=[f"stop {n}" for n in stations],
        geometry=layer().geometry.values[stations],
    )


def test_a_feeds_columns_stay_with_the_columns_and_places_that_predict_them():
    for day in range(8):
        assert judged(geopandas.GeoDataFrame(trips(day)), day).why == ""
    own = geopandas.GeoDataFrame(trips(8))
    spoiled = {
        "pressure with depth": own.assign(pressure=np.roll(own.pressure, 1)),
        "the location with station": own.set_geometry(
            np.where(own.index % 5 == 0, np.roll(own.geometry.values, 1), own.geometry.values),
            crs=own.crs,
        ),
    }
    for says, batch in spoiled.items():
        assert f"the correlation of {says}" in judged(batch, "next", record=False).why


def test_a_few_nulls_in_a_unique_column_of_a_small_layer_are_held():
    own = layer().assign(register=[f"R-{n}" for n in range(ROWS)]).head(100)
    judged(own, "first")
    spoiled = own.assign(register=own.register.mask(own.index % 40 == 3))
    assert "register was unique, and is blank in 3 rows" in judged(spoiled, "next").why


@pytest.mark.parametrize(("value", "says"), [(None, "blank"), ("R-599", "repeated")])
def test_a_second_key_stays_unique(value, says):
    own = layer().assign(register=[f"R-{n}" for n in range(ROWS)])
    judged(own, "first")
    spoiled = own.assign(register=own.register.mask(own.index % 20 == 3, value))
    assert f"register was unique, and is {says} in 30 rows" in judged(spoiled, "next").why


def test_scattered_counters_that_go_up_by_one_are_not_called_shifted():
    judged(own := layer().assign(visits=np.arange(ROWS) % 200), "first")
    later = own.assign(visits=own.visits + (np.random.default_rng(0).random(ROWS) < 0.1))
    assert judged(later, "next").why == ""


def test_a_feeds_second_batch_is_held_for_values_of_a_form_that_the_first_never_had():
    judged(layer(), 0, load="incremental")
    spoiled = FAULTS["capitals"][0](layer(1, 4))
    assert "use has a new format" in judged(spoiled, 1, load="incremental").why


def test_a_sampled_column_that_is_damaged_in_every_row_is_held():
    """At this size, the sample's share of the rows rounds to just over 1."""
    before = lots(rows=49691)
    after = save(before.assign(zone=before.zone.str.upper()), "after.parquet")
    report = check(after, reference=save(before, "before.parquet"), id_column="pin", diagnose=False)
    assert "zone has changed its letter case" in report.why


def test_one_row_of_a_sample_is_no_group_however_many_rows_it_stands_for(monkeypatch):
    monkeypatch.setattr(values_in_snapshot, "LARGE_SAMPLE", 100)
    before, chance = lots(rows=5000), np.random.default_rng(0)
    then, now = (before.assign(score=chance.uniform(200, 400, 5000)) for _ in range(2))
    now.loc[0, "score"] = -1
    report = check(save(now, "now.parquet"), reference=save(then, "then.parquet"), id_column="pin")
    assert (report.verdict, report.why) == ("pass", "")
    assert any("score has a new magnitude in 1 row" in own for own in report.warnings)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%Y"])
def test_a_feed_whose_dates_go_back_is_held_unless_it_is_a_backfill(spelling):
    def week(number, late=0):
        days = 7 * (number - late) + np.random.default_rng(number).uniform(0, 7, ROWS)
        seen = pd.Timestamp(2026, 1, 1) + pd.to_timedelta(days, "D")
        return layer(number, number).assign(seen=seen.strftime(spelling))

    def batch_id(number):
        return str(pd.Timestamp(2026, 1, 1).date() + pd.Timedelta(weeks=number))

    for number in (*range(6), 7, 8, 6):
        assert judged(week(number), batch_id(number)).why == ""
    assert "seen is earlier than in the last batch" in judged(week(9, late=4), batch_id(9)).why


@pytest.mark.parametrize(("labels", "verdict"), [(8, "skip"), (3, "pass")])
def test_many_labels_may_not_be_recoded_but_a_few_stages_may_advance(labels, verdict):
    codes = np.random.default_rng(0).integers(0, labels, ROWS)
    is_changed = np.random.default_rng(1).random(ROWS) < 0.3
    then, now = (
        layer().assign(stage=np.array([*"abcdefgh"])[own])
        for own in (codes, (codes + is_changed) % labels)
    )
    assert [judged(own, n).verdict for n, own in enumerate((then, now))] == ["pass", verdict]


def test_a_search_and_replace_is_damage_only_inside_words():
    words = ["Station", "Stone", "Stable", "Steeple", "Stile", "Long", "Mill", "High"]
    names = [f"{word} St {n}" for n, word in enumerate(np.resize(words, ROWS))]
    earlier = layer().assign(street=names)
    judged(earlier, "first")

    def replaced(pattern):
        street = earlier.street.str.replace(pattern, "Street", n=1, regex=True)
        edited = earlier.assign(street=street.where(earlier.index % 7 == 0, earlier.street))
        return judged(edited, "next", record=False).why

    assert "street has had a search and replace inside words in 53 rows" in replaced("^St")
    assert replaced(r"\bSt\b") == ""


def test_slashed_dates_that_go_back_by_over_a_year_are_damage():
    def dated(year):
        return layer().assign(seen=[f"{1 + n % 28}/{1 + n % 12}/{year}" for n in range(ROWS)])

    judged(dated(2026), "first")
    assert "seen has gone back in time" in judged(dated(2024), "next", record=False).why


def test_a_feeds_first_weekend_excuses_no_change_of_format_or_unit():
    for day in range(5):  # Monday to Friday
        assert judged(layer(day, day), f"2026-03-0{day + 2}").why == ""
    for fault in ("scaled", "in feet", "zeros lost", "encoded twice", "padded"):
        saturday = FAULTS[fault][0](layer(5, 5))
        assert judged(saturday, "2026-03-07", record=False).check("values").holds, fault
    quiet = layer(5, 5).head(100)
    assert judged(quiet.assign(building=(quiet.building * 2.5).round()), "2026-03-07").why == ""


def test_codes_that_have_passed_through_a_float_are_damaged_but_amounts_are_not():
    earlier = layer().assign(
        seats=[str(n % 150) for n in range(ROWS)], stop=[str(n * n) for n in range(ROWS)]
    )
    judged(earlier, "first")

    def why(column):
        return judged(text(column, lambda own: str(float(own)))(earlier), "next", record=False).why

    assert "zip has been read as a floating-point number in 600 rows" in why("zip")
    assert "stop has been read as a floating-point number" in why("stop")
    assert why("seats") == ""


def test_a_large_column_is_a_key_although_some_hashes_collide():
    values = Values(np.arange(300_000) * 3)
    assert values.distinct < len(values)
    assert values.is_key


def test_a_large_feed_is_searched_for_repeated_keys_in_all_its_rows(monkeypatch):
    monkeypatch.setattr(values_in_feed, "LARGE_SAMPLE", 1000)

    def batch(day):
        chance = np.random.default_rng(day)
        places = shapely.points(editions.ORIGIN + chance.uniform(0, 5000, (20_000, 2)))
        codes = [f"T{n}" for n in chance.permutation(20_000) + 10**6 * (day + 1)]
        return geopandas.GeoDataFrame({"trip": codes}, geometry=places, crs=25832)

    def why(own, day):
        return check(own, ledger="runs.db", batch_id=day, load="incremental").why

    assert [why(batch(day), day) for day in range(3)] == [""] * 3
    repeated = batch(3)
    repeated.loc[10_000:13_999, "trip"] = repeated.trip[1:4001].to_numpy()
    assert "trip was unique, and is blank or repeated in 20%" in why(repeated, 3)


def test_a_feed_whose_rows_repeat_a_cycle_is_sampled_evenly():
    sensors = {"temperature": 20, "pressure": 1000, "humidity": 60, "wind": 4}

    def batch(day, stations):
        chance = np.random.default_rng(day)
        places = editions.ORIGIN + np.random.default_rng(0).uniform(0, 5000, (stations, 2))
        columns = {
            "sensor": np.tile([*sensors], stations),
            "value": np.tile([*sensors.values()], stations) * chance.normal(1, 0.1, 4 * stations),
        }
        return geopandas.GeoDataFrame(columns, geometry=shapely.points(places).repeat(4), crs=25832)

    def why(own, day, **options):
        return check(own, ledger="runs.db", batch_id=day, load="incremental", **options).why

    assert [why(batch(day, 10_000), day) for day in range(5)] == [""] * 5
    broken = batch(5, 10_000)
    broken.loc[broken.sensor == "wind", "value"] = -9999
    assert "value has a" in why(broken, 5, record=False)
    assert why(batch(5, 10_001), 5) == ""


def vehicles(day, rows=6000):
    """The vehicles in a day's crashes. The two rows of one crash are next to each other."""
    chance = np.random.default_rng(day)
    crashes = np.repeat(np.arange(rows), 1 + (chance.random(rows) < 0.2))[:rows]
    places = shapely.points(editions.ORIGIN + chance.uniform(0, 5000, (rows, 2)))
    columns = {"crash": [f"C{day}-{n:05}" for n in crashes]}
    return geopandas.GeoDataFrame(columns, geometry=places, crs=25832)


def test_a_feeds_column_is_no_key_if_only_its_sample_is_unique(monkeypatch):
    monkeypatch.setattr(values_in_feed, "LARGE_SAMPLE", 1000)
    reports = (
        check(vehicles(day), ledger="runs.db", batch_id=day, load="incremental") for day in range(3)
    )
    assert [report.why for report in reports] == [""] * 3


def test_a_snapshots_column_is_no_key_if_only_its_sample_is_unique(monkeypatch):
    monkeypatch.setattr(values_in_snapshot, "MANY_VALUES", 2000)
    before = vehicles(1, 20_000)
    after = before.copy()
    alone = np.flatnonzero(~before.crash.duplicated(keep=False))[::300]
    after.loc[alone, "crash"] = before.crash[alone + 1].to_numpy()
    check(before, ledger="runs.db", batch_id=1, load="snapshot")
    assert check(after, ledger="runs.db", batch_id=2, load="snapshot").why == ""
