"""What a picked layer, and data of no dataset, inherit from the config file."""

from pathlib import Path

import pytest

from spatial_health.config.datasets import resolve

TOML = Path("spatial-health.toml")


def test_a_flag_merges_with_the_options_of_the_picked_layer():
    TOML.write_text("""
        [datasets.c]
        path = "c.gpkg"
        thresholds = { max_invalid_ratio = 0.5, min_features = 3 }
        [datasets.c.layers.parcels]
        thresholds = { max_invalid_ratio = 0, max_drift_meters = 1 }
        on_breach = { validity = "fail" }
        private_columns = ["owner"]
        """)
    flags = {
        "thresholds": {"max_drift_meters": 50},
        "on_breach": {"extent": "warn"},
        "private_columns": ["note"],
    }
    found = resolve({"dataset": "c", "layer": "parcels", **flags})
    assert found.thresholds == {"max_invalid_ratio": 0, "min_features": 3, "max_drift_meters": 50}
    assert found.on_breach == {"validity": "fail", "extent": "warn"}
    assert sorted(found.private_columns) == ["note", "owner"]


@pytest.mark.parametrize(
    "picked", [{"layer": "Tax-Parcels"}, {"table": 's."Tax-Parcels"'}, {"layer": "RD_01"}]
)
def test_a_picked_layer_is_found_as_in_a_delivery(picked):
    TOML.write_text("""
        [datasets.c]
        path = "c.gpkg"
        layers = { tax_parcels = { srid = 2263 }, roads = { layer = "RD_01", srid = 2263 } }
        """)
    assert resolve({"dataset": "c", **picked}).srid == 2263


def test_data_of_no_dataset_inherits_only_its_privacy():
    TOML.write_text("""
        defaults = { private_columns = ["owner"], show_values = false, srid = 4326 }
        owners.tax = { private_columns = ["debt"] }
        datasets.a = { path = "a.gpkg" }
        """)
    found = resolve({"path": "b.gpkg", "owner": "tax", "private_columns": ["note"]})
    assert found.private_columns == ["owner", "debt", "note"]
    assert (found.show_values, found.srid, found.dataset) == (False, None, None)
