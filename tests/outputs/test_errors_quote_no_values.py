"""Errors reach notifications, telemetry and the ledger, so they quote no value of a row."""

from pathlib import Path

import pytest

from spatial_health import ConfigError, check
from tests.support.lots import lots, save

SHAPES = [*lots(rows=1).geometry]


@pytest.mark.parametrize("value", ["SECRET", 'O\'Neil "x" SECRET', "a' SECRET\nSECRET"])
@pytest.mark.parametrize(
    "rule",
    [
        {"sql": "CAST(owner AS integer) > 0"},
        {"sql": "CAST(owner AS date) IS NULL"},
        {"function": lambda rows: rows["owner"].astype(float) > 0},
    ],
)
def test_a_rule_that_cannot_convert_a_value(store, rule, value):
    with pytest.raises(ConfigError, match="could not be evaluated") as raised:
        store.check(store.put(SHAPES, owner=[value]), rules=[{"name": "r"} | rule])
    assert "SECRET" not in str(raised.value)


def test_a_number_that_is_too_large(store):
    rules = [{"name": "r", "sql": "CAST(account AS smallint) % 2 = 0"}]
    with pytest.raises(ConfigError, match="could not be evaluated") as raised:
        store.check(store.put(SHAPES, account=[987654]), rules=rules)
    assert "987654" not in str(raised.value)


def test_a_mistake_in_the_sql_is_still_quoted(store):
    with pytest.raises(ConfigError, match="st_aera"):
        store.check(store.put(SHAPES), rules=[{"name": "r", "sql": "st_aera(geom) > 0"}])


def test_a_value_that_a_geopackage_cannot_keep():
    with pytest.raises(ConfigError, match="'owner'") as raised:
        check(save(lots().assign(owner="SECRET\0x"), "a.parquet"), clean_rows="clean.gpkg")
    assert "SECRET" not in str(raised.value)


def test_broken_json():
    text = save(lots().assign(owner="SECRET"), "a.geojson").read_text()
    at = text.rindex('"SECRET')
    Path("a.geojson").write_text(text[:at] + text[at + 1 :])
    message = check("a.geojson").check("validity").message
    assert ("SECRET" in message, f"at character {at + 1:,} " in message) == (False, True)
