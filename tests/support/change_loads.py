"""Batches of upserts and deletes on the lots."""

import geopandas
import pandas as pd

from spatial_health import check
from tests.support.lots import lots, save

CHANGES = {"load": "changes", "id_column": "pin", "deleted": {"op": "D"}}
OWN = {"dataset": "lots", "ledger": "runs.db"}
FLAGS = "--dataset", "lots", "--ledger", "runs.db"


def changes(upserts=None, deletes=()):
    gone = pd.DataFrame({"pin": [f"P{n:05}" for n in deletes], "op": "D"}, dtype=object)
    return pd.concat([(lots()[:0] if upserts is None else upserts).assign(op="U"), gone])


def apply(batch, batch_id, suffix=".parquet", **options):
    return check(
        save(batch, f"changes {batch_id}{suffix}"), batch_id=batch_id, **CHANGES | OWN | options
    )


def exported(cli):
    assert cli("export", *FLAGS, "--output", "now.parquet").code == 0
    return geopandas.read_parquet("now.parquet").set_index("pin")
