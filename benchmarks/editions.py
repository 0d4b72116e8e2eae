"""How often the gate holds ordinary editions, and how often it catches faults.

    python -m benchmarks.editions FOLDER [--seed N] [--dem FILE.tif] [--only NAME]...

FOLDER has `manifest.json`, and a folder of numbered GeoParquet editions for each dataset. Each is
replayed through a ledger with only its `load`, its key and its `max_invalid_ratio`. What is held
and is no incident is released. Every fault is then injected into three editions that passed, and
for a dataset with a key the shifts once more without it. Details go to stderr.
"""

import argparse
import json
import shutil
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import geopandas
import numpy as np

import spatial_health
from benchmarks import faults, tile_faults
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger


def replay(folder, dataset, work, seed, key, faults_to_inject):
    """Yields the kind of each batch, whether it was held, and details."""
    ledger, trial, batch = (
        work / f"{dataset['name']}-{bool(key)}.db",
        work / "trial.db",
        work / "batch.parquet",
    )
    limits = {name: dataset[name] for name in ("max_invalid_ratio",) if name in dataset}
    options = {
        "dataset": dataset["name"],
        "load": dataset["load"],
        "id_column": key,
        "thresholds": limits,
        "diagnose": False,
    }
    warm_up = 5 if dataset["load"] == "incremental" else 1
    ordinary = [
        edition["n"] for edition in dataset["editions"][warm_up:] if edition["label"] == "ordinary"
    ]
    chosen = np.random.default_rng(seed).permutation(ordinary)[:3]
    earlier = []
    for edition in dataset["editions"]:
        number, label = edition["n"], edition["label"]
        source = folder / dataset["name"] / f"{number:02}.parquet"
        before = ledger.read_bytes() if number in chosen else None
        shutil.copy(source, batch)
        report = spatial_health.check(batch, ledger=ledger, batch_id=number, **options)
        if number > 1:
            yield (
                f"{label} {edition.get('severity', '')}".strip(),
                report.verdict != "pass",
                f"{number}: {report.why}",
            )
        if report.verdict == "skip" and label != "incident":
            with Ledger.at(ledger).writing() as sql:
                runs.release(
                    sql, dataset=None, batch_id=str(number), item=None, by="replay", reason=label
                )
            spatial_health.check(batch, ledger=ledger, batch_id=number, **options)

        layer = geopandas.read_parquet(source)
        injector = (
            faults.Injector(layer, key, earlier, [seed, number])
            if before and report.verdict == "pass"
            else None
        )
        for name, inject in faults_to_inject.items() if injector else ():
            if (spoilt := inject(injector)) is not None:
                spoilt.to_parquet(batch, index=False)
                trial.write_bytes(before)
                found = spatial_health.check(batch, ledger=trial, batch_id=number, **options)
                yield name, found.verdict != "pass", f"{number}: {found.why}"
        earlier.append(layer)


def outcomes(arguments, work):
    for dataset in json.loads((arguments.folder / "manifest.json").read_text())["datasets"]:
        if arguments.only and dataset["name"] not in arguments.only:
            continue
        kinds = faults.ANY | (faults.SNAPSHOT if dataset["load"] == "snapshot" else faults.FEED)
        shared = arguments.folder, dataset, work, arguments.seed
        for kind, held, details in replay(*shared, dataset["key"], kinds):
            yield kind, held, f"{dataset['name']} {details}"
        if dataset["key"] and dataset["load"] == "snapshot":
            shifts = {name: inject for name, inject in kinds.items() if "shifted" in name}
            for kind, held, details in replay(*shared, None, shifts):
                if kind in shifts:
                    yield kind, held, f"{dataset['name']} without its key {details}"
    if arguments.dem:
        yield from tile_faults.outcomes(arguments.dem, work, arguments.seed)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--dem", type=Path, help="a raster to cut into tiles, for the faults of tiles"
    )
    parser.add_argument("--only", action="append")
    warnings.simplefilter("ignore")
    tally = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as work:
        for kind, held, details in outcomes(parser.parse_args(), Path(work)):
            labelled = kind.startswith(("ordinary", "major", "incident"))
            for name in [kind] if labelled else [kind, "all injected faults"]:
                tally[name][held] += 1
            if held == (kind == "ordinary") or kind.startswith(("incident", "major")):
                print(
                    f"{'held' if held else 'passed'}: {kind}: {details}",
                    file=sys.stderr,
                    flush=True,
                )
    print("| batch | cases | held | share |\n|---|---|---|---|")
    for name, counts in sorted(tally.items()):
        print(
            f"| {name} | {counts.total()} | {counts[True]} | {counts[True] / counts.total():.1%} |"
        )


if __name__ == "__main__":
    main()
