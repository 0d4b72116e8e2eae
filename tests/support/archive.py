"""Editions of a small layer of points, good and bad, and a config file for them."""

from pathlib import Path

import pandas as pd
import tomli_w

from tests.support import editions

USUAL = editions.points(1)
ANNEXED = editions.moved(editions.points(2), slice(None), (3000, 0)).assign(pin=USUAL.pin + 5000)
GROWN = pd.concat([USUAL, ANNEXED], ignore_index=True)
HALVED = USUAL[:450]
EMPTY = USUAL[:0]


def write(path, layer):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    layer.to_parquet(path) if str(path).endswith(".parquet") else layer.to_file(path)
    return str(path)


def monthly(pattern, *layers, first=1):
    """`{}` in the pattern stands for the date."""
    return [write(pattern.format(f"2026-{n:02}-01"), own) for n, own in enumerate(layers, first)]


def configure(shared=(), **datasets):
    tables = {name: dict(shared) | own for name, own in datasets.items()}
    Path("spatial-health.toml").write_text(tomli_w.dumps({"datasets": tables}))
