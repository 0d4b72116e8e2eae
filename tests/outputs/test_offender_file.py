from pathlib import Path

import pyogrio
import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points


def test_every_offender_is_written_with_id_reason_and_location(judge):
    rows = [BOWTIE, *parcels(1)] * 20_000 + [None, *points((4.8, 45.7)), *parcels(1, x=900_000)]
    names = "max_stacked_ratio", "max_repeated_rows_ratio", "max_repeated_locations_ratio"
    any_count = dict.fromkeys(names, 1) | {"count_tolerance": 1e5}
    judge(rows, parcels(1), offenders="bad.gpkg", thresholds=any_count)
    offenders, locations = (
        pyogrio.read_dataframe("bad.gpkg", layer=name) for name in ("offenders", "locations")
    )
    assert offenders["reason"].value_counts().to_dict() == {
        "self-intersection": 20_000,
        "missing": 1,
        "outside the reference": 1,
    }
    bowties = locations[locations["reason"] == "self-intersection"]
    assert set(bowties["source_id"]) == {str(i) for i in range(1, 40_000, 2)}
    assert (set(bowties.geometry.to_wkt()), offenders.crs.to_epsg()) == (
        {"POINT (500005 5700005)"},
        25832,
    )
    stray = pyogrio.read_dataframe("bad.gpkg", layer="offenders_2")
    assert (list(stray["reason"]), stray.crs.to_epsg()) == (["in EPSG:4326"], 4326)

    judge(parcels(1), offenders="bad.gpkg")
    assert len(pyogrio.read_dataframe("bad.gpkg", layer="offenders")) == 0


@pytest.mark.parametrize("source", ["data/a.gpkg", "data", "data/*.gpkg"])
def test_an_output_never_lands_on_or_among_the_data(source):
    path = files.write(Path("data/a.gpkg"), [BOWTIE])
    with pytest.raises(ConfigError, match="over or among the data"):
        check(source, offenders=path)
