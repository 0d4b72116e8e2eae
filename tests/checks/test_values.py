"""Damaged values hold a batch with their cause, and values that drift do not."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from tests.support import editions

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
        "the quartiles of land are all at least",
    ),
    "in feet": (
        lambda own: own.assign(land=(own.land / 0.3048).round(2)),
        "land is 3.28084 times what it was in 600 rows",
        "the quartiles of land are all at least",
    ),
    "swapped": (
        lambda own: own.assign(land=own.building, building=own.land),
        "land and building have changed places",
        "land looks as building did",
    ),
    "shifted": (
        lambda own: own.assign(district=np.roll(own.district, 1)),
        "district is shifted against its rows",
        "district no longer goes with the places of its rows",
    ),
    "zeros lost": (
        text("zip", lambda code: code.lstrip("0")),
        "zip lost its leading zeros in",
        "zip has lost its leading zeros",
    ),
    "digits lost": (
        lambda own: own.assign(depth=own.depth.round()),
        "depth has lost decimals",
        "depth has lost decimals",
    ),
    "encoded twice": (
        text("street", lambda name: name.encode().decode("cp1252")),
        "street is encoded twice in",
        "street has twice-encoded characters",
    ),
    "replaced": (
        text("street", lambda name: name.encode("cp1252").decode(errors="replace")),
        "street has replaced characters",
        "street has replaced characters",
    ),
    "cut": (text("street", lambda name: name[:16]), *["street is cut at 16 characters"] * 2),
    "capitals": (text("use", str.upper), *["use has another letter case"] * 2),
    "day for month": (
        text("seen", lambda t: f"{t[:5]}{t[8:10]}-{t[5:7]}{t[10:]}"),
        "seen has day and month swapped in 600 rows",
        "seen fits the feed's dates only with day and month swapped",
    ),
    "zero for blank": (
        lambda own: own.assign(depth=own.depth.fillna(0)),
        "depth has 0 in place of a blank",
        "depth has 0 in",
    ),
    "placeholder": (
        lambda own: own.assign(land=own.land.where(own.index % 15 > 0, -9999)),
        *["land has -9999, which stands for no value"] * 2,
    ),
    "one value": (lambda own: own.assign(use="trade"), *["use has one value in 100%"] * 2),
    "renamed": (
        text("use", lambda use: use.replace("trade", "commerce")),
        *["no longer 'trade'"] * 2,
    ),
    "blank in an area": (
        lambda own: own.assign(use=own.use.where(own.geometry.x > 500_600)),
        *["use is blank in"] * 2,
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


def test_a_category_with_too_few_rows_for_the_statistics_is_not_called_gone():
    def uses(day, **counts):
        own = layer(day, day)[["pin", "geometry"]].head(sum(counts.values()))
        listed = np.repeat(list(counts), list(counts.values()))
        return own.assign(use=np.random.default_rng(day).permutation(listed))

    judged(uses(0, housing=80, trade=24, farming=16), 0)
    assert judged(uses(1, housing=80, trade=16, farming=24), 1, record=False).why == ""
    renamed = uses(1, housing=80, commerce=24, farming=16)
    assert "no longer 'trade'" in judged(renamed, 1).why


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
        "land has its earlier values on other rows"
        in check("a.parquet", reference="reference.parquet").why
    )


def other_owners(own, share, seed):
    chance = np.random.default_rng(seed)
    rows = chance.random(ROWS) < share
    return own.assign(street=own.street.mask(rows, layer(seed + 1).street))


def test_a_column_that_is_rewritten_far_more_than_usual_is_held_and_no_cause_is_named():
    own = layer()
    for number in range(4):
        own = other_owners(own, 0.03, number)
        assert judged(own, number).why == ""
    report = judged(other_owners(own, 0.4, 9), "next")
    assert report.why.startswith("values: street has another value in")
    assert report.causes[0].kind == "values_rewritten"
    for options in ({"ignore_columns": "Street"}, {"thresholds": {"max_rewritten_ratio": 0.5}}):
        assert (
            judged(other_owners(own, 0.4, 10).iloc[1:], "other", record=False, **options).why == ""
        )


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


def test_a_wide_layer_is_not_held_for_each_column_that_is_corrected():
    chance, held = np.random.default_rng(0), 0
    columns = pd.DataFrame(
        chance.integers(1, 500, (ROWS, 100)), columns=[f"c{n}" for n in range(100)]
    )
    own = pd.concat([layer(), columns], axis=1)
    for number in range(10):
        own.loc[chance.random(ROWS) < 0.3 * (number > 2), f"c{number}"] += 1
        if judged(own, number).verdict == "skip":
            held += 1
            editions.release(number)
            judged(own, number)
    assert held == 2


def test_chance_holds_no_small_batch_of_a_wide_feed():
    def batch(number):
        chance = np.random.default_rng(number)
        columns = {f"n{n}": chance.lognormal(3, 1 + n / 25, 40).round(n % 3) for n in range(50)}
        columns |= {f"t{n}": chance.choice([*STREETS, None, "007"], 40) for n in range(50)}
        return pd.concat([layer(number)[:40], pd.DataFrame(columns)], axis=1)

    assert [judged(batch(n), n, load="incremental").check("values").verdict for n in range(1, 15)][
        1:
    ] == ["pass"] * 13


def test_text_that_could_not_be_decoded_is_not_called_rewritten():
    own = layer().assign(x=layer().geometry.x, y=layer().geometry.y).drop(columns="geometry")
    own.to_csv("reference.csv", index=False)
    own.to_csv("a.csv", index=False, encoding="cp1252")
    assert check("a.csv", reference="reference.csv", assume_srid=25832).why == ""


def test_the_ledger_keeps_no_value_of_a_single_row(tmp_path):
    judged(layer().assign(owner=["Ada Quill"] + ["Town of Elm"] * 300 + [None] * 299), "first")
    stored = (tmp_path / "runs.db").read_bytes()
    assert (b"Town of Elm" in stored, b"Ada Quill" in stored, b"Long Lane" in stored) == (
        True,
        False,
        False,
    )
