"""Loads of changes that are backfilled, rejected, reordered or incomplete."""

import pandas as pd
import pytest

from spatial_health import ConfigError, check, verify
from tests.support.change_loads import CHANGES, FLAGS, OWN, apply, changes, exported
from tests.support.lots import ROWS, lots, save

FIRST = "2026-01-01"


@pytest.fixture(autouse=True)
def _loaded():
    assert check(save(lots(), "full.gpkg"), batch_id=FIRST, **CHANGES | OWN).first_load


def priced(row, price=61.5):
    return changes(lots()[row : row + 1].assign(price=price))


def reject(cli, batch_id):
    return cli("reject", *FLAGS, "--batch-id", batch_id, "--reason", "wrong")


@pytest.mark.parametrize("event", ["a backfill", "a rejection"])
def test_a_result_that_no_run_has_judged_is_not_exported(cli, event):
    if event == "a rejection":
        apply(priced(3), "2026-01-03")
    apply(priced(5), "2026-01-05")
    if event == "a rejection":
        assert "Check batch 2026-01-05 again" in reject(cli, "2026-01-03").out
    else:
        apply(priced(3), "2026-01-03")
    refused = cli("export", *FLAGS, "--output", "now.parquet")
    assert (refused.code, "check batch 2026-01-05 again" in refused.err) == (2, True)
    assert apply(priced(5), "2026-01-05").verdict == "pass"
    now = exported(cli)
    assert (now.price["P00003"] == 61.5, now.price["P00005"]) == (event == "a backfill", 61.5)


def test_without_their_full_load_changes_never_become_the_whole_dataset(cli):
    apply(priced(3), "2026-01-02")
    reject(cli, FIRST)
    assert cli("export", *FLAGS, "--output", "now.parquet").code == 2
    for batch, batch_id in ((priced(3), "2026-01-02"), (priced(4), "2026-01-03")):
        with pytest.raises(ConfigError, match=r"the full load .* is no longer accepted"):
            apply(batch, batch_id)
    full = save(lots().assign(price=lots().price + 0.5), "mended.gpkg")
    options = OWN | {"load": "snapshot", "id_column": "pin", "batch_id": "2026-01-04"}
    if check(full, **options).verdict != "pass":
        cli("release", *FLAGS, "--reason", "the mended full load")
    assert check(full, **options).verdict == "pass"
    assert apply(priced(4), "2026-01-05").features == len(exported(cli)) == ROWS


def test_the_order_of_one_id_s_changes_is_a_part_of_the_batch(cli):
    batch = pd.concat([changes(deletes=[3]), priced(3), priced(4)])
    first, own = apply(batch, "b"), OWN | {"load": "changes", "id_column": "pin"}
    assert verify(save(batch.iloc[[2, 0, 1]], "same.parquet"), **own)
    assert not verify(save(batch[::-1], "reversed.parquet"), **own)
    assert apply(batch[::-1], "b").run_id != first.run_id
    assert "P00003" not in exported(cli).index


def test_a_column_that_a_few_upserts_lack_is_held_unless_the_format_omits_nulls():
    batch = priced(3).drop(columns="zone")
    assert "column 'zone' is gone" in apply(batch, "a").why
    assert apply(batch.assign(price=62), "b", ".geojson").verdict == "pass"


def test_the_row_numbers_of_the_files_are_not_exported(cli):
    apply(changes(lots(1, 1, ROWS)), "2026-01-02", ".gpkg")
    assert list(exported(cli)) == ["price", "zone", "geometry"]


def test_a_private_column_is_known_but_takes_no_expectation():
    report = apply(priced(3), "b", private_columns=["zone"])
    assert not any("no column" in warning for warning in report.warnings)
    with pytest.raises(ConfigError, match="expect names the private column 'zone'"):
        apply(priced(4), "c", private_columns=["zone"], expect={"not_null": ["zone"]})
