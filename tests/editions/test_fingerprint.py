"""Ledgers store these hashes, so they may never change."""

import numpy as np
import pyarrow as pa
import pytest

from spatial_health.common import hashing
from spatial_health.editions import fingerprint
from tests.editions.test_comparison import edition
from tests.support.lots import lots


@pytest.mark.parametrize("suffix", ["parquet", "csv", "gpkg", "shp"])
def test_a_layer_has_one_fingerprint_in_every_format_and_order(suffix):
    assert fingerprint.of_edition(edition(lots()[::-1], suffix)) == "15d0a8ff623ca938"


def test_the_fingerprint_of_a_row_and_the_checksum_of_its_values():
    assert fingerprint.of_rows(edition(lots()), np.arange(1)).tolist() == [14538336765995528968]
    values = pa.record_batch({"name": ["Müller"], "price": [1.5], "floors": [2]})
    assert hashing.of_attributes(values, 1).tolist() == [16516281535005598980]


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
def test_columns_whose_names_begin_alike_may_not_trade_values():
    right = lots().assign(population_2020=np.arange(120), population_2021=np.arange(120) + 7)
    traded = right.assign(
        population_2020=right.population_2021, population_2021=right.population_2020
    )
    assert fingerprint.of_edition(edition(right)) != fingerprint.of_edition(edition(traded))
    assert fingerprint.of_edition(edition(right)) == fingerprint.of_edition(edition(right, "shp"))
