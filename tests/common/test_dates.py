import pytest

from spatial_health.common.dates import date_in, day_in, month_comes_first, without_dates


@pytest.mark.parametrize(
    ("name", "date", "rest"),
    [
        ("parcels_2026-03-01.gpkg", "20260301000000", "parcels_.gpkg"),
        ("20260301T0615_roads", "20260301061500", "_roads"),
        ("scheduled__2026-03-01T06:15:30.123+00:00", "20260301061530", "scheduled__"),
        ("in/2026/03/01/a.csv", "20260301000000", "in//a.csv"),
        ("a_2026_03.csv", "20260301000000", "a_.csv"),
        ("week 2026-W10", "20260308000000", "week "),
        ("lots_14.03.2026.gpkg", "20260314000000", "lots_.gpkg"),
        ("lots_4.3.2026", "20260304000000", "lots_"),
        ("lots_14.03.26.zip", "20260314000000", "lots_.zip"),
        ("lots_03-14-2026", "20260314000000", "lots_"),
        ("lots_14_03_2026_1015", "20260314101500", "lots_"),
        ("lots_14032026", "20260314000000", "lots_"),
        ("lots_2026-03-14_02.7z", "20260314020000", "lots_.7z"),
        ("lots_2026-3-4", "20260304000000", "lots_"),
        ("lots_14Mar2026", "20260314000000", "lots_"),
        ("Lots March 4th, 2026", "20260304000000", "Lots "),
        ("lots_2026-MAR-14", "20260314000000", "lots_"),
        ("lots_march_2026", "20260301000000", "lots_"),
        ("lots_03-2026", "20260301000000", "lots_"),
        ("zone_7_2026-03-14_001", "20260314000000", "zone_7__001"),
        ("tamar_2026", None, "tamar_2026"),
        ("host_10.10.10.10", None, "host_10.10.10.10"),
        ("5f3cab03-2019-4c1e", None, "5f3cab03-2019-4c1e"),
        ("lots_14-14-2026", None, "lots_14-14-2026"),
        ("tile_5700000_20261399", None, "tile_5700000_20261399"),
        ("census_2020", None, "census_2020"),
    ],
)
def test_a_date_is_found_and_left_out(name, date, rest):
    assert (date_in(name), without_dates(name)) == (date, rest)


def test_other_names_show_whether_the_month_comes_first():
    name = "lots_03-04-2026"
    assert (date_in(name)[4:8], date_in(name, month_first=True)[4:8]) == ("0403", "0304")
    assert (day_in(name), day_in("lots_03-03-2026").day) == (None, 3)
    others = [], ["2026-03-14"], ["03-14-2026"], ["14-03-2026"], ["03-14-2026", "14-03-2026"]
    assert [month_comes_first([name, *own]) for own in others] == [None, None, True, False, None]
