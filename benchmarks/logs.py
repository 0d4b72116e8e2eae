"""Turns a feed into a snapshot, as sources often publish one: a log, or a rolling window."""

import math

import geopandas
import pandas as pd

BATCHES = {"log": math.inf, "window": 7}
"""How many of the feed's batches an edition has at most."""


def rebuilt(kind, folder, dataset, work):
    """Write the editions into `work`, and return their entry of the manifest.

    An edition has the label of its newest batch. A window starts out full.
    """
    name, most = dataset["name"], BATCHES[kind]
    (work / name).mkdir()
    layers, editions = [], []
    for facts in dataset["editions"]:
        layers.append(geopandas.read_parquet(folder / name / f"{facts['n']:02}.parquet"))
        if len(layers) > most:
            del layers[0]
        if kind == "log" or len(layers) == most:
            editions.append(facts | {"n": len(editions) + 1})
            pd.concat(layers).to_parquet(work / name / f"{len(editions):02}.parquet", index=False)
        if facts["label"] == "incident":
            break  # every later edition would contain it
    return dataset | {"load": "snapshot", "editions": editions}
