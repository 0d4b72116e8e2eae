import pytest

from spatial_health.common.dates import date_in, without_dates


@pytest.mark.parametrize(
    ("name", "date", "rest"),
    [
        ("parcels_2026-03-01.gpkg", "20260301000000", "parcels_.gpkg"),
        ("20260301T0615_roads", "20260301061500", "_roads"),
        ("scheduled__2026-03-01T06:15:30.123+00:00", "20260301061530", "scheduled__"),
        ("in/2026/03/01/a.csv", "20260301000000", "in//a.csv"),
        ("a_2026_03.csv", "20260301000000", "a_.csv"),
        ("week 2026-W10", "20260308000000", "week "),
        ("tile_5700000_20261399", None, "tile_5700000_20261399"),
        ("census_2020", None, "census_2020"),
    ],
)
def test_a_date_is_found_and_left_out(name, date, rest):
    assert (date_in(name), without_dates(name)) == (date, rest)
