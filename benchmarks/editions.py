"""How often the gate holds ordinary editions, and how often it catches faults.

    python -m benchmarks.editions FOLDER [--seed N] [--dem FILE.tif] [--only NAME]... [--fault TEXT]

FOLDER has `manifest.json`, and a folder of numbered GeoParquet editions for each dataset. Each is
replayed as by `backtest`, with only its `load`, its key and its `max_invalid_ratio`, and with its date
in the batch id. What is held and is no incident is released. Every fault is injected into three
editions that passed, in the last of them together with harmless changes, and for a dataset with a key
the shifts once more without it. Details go to stderr.
"""

import argparse
import json
import shutil
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np

import spatial_health
from benchmarks import faults, tile_faults, value_faults
from spatial_health.pipeline.backtest import Replay
from spatial_health.pipeline.editions import EditionFiles

HARMLESS = "harmless changes alone"
_LABELS = ("ordinary", "major", "incident", HARMLESS)


class Outcome(NamedTuple):
    kind: str
    report: spatial_health.Report
    details: str
    with_harmless: bool = False

    @property
    def rules(self):
        """The metrics that hold it, but for a count of what other metrics have found."""
        holding = (check for check in self.report.checks if check.holds)
        found = {f"{c.name}: {m.rpartition('.')[2]}" for c in holding for m in c.breaches}
        return found - {"values: damaged_column_count"}


def replay(folder, dataset, work, seed, key, faults_to_inject):
    name, labelled = dataset["name"], dataset["editions"]
    ledger, trial, batch = (
        work / f"{name}-{bool(key)}.db",
        work / "trial.db",
        work / "batch.parquet",
    )
    limits = {name: dataset[name] for name in ("max_invalid_ratio",) if name in dataset}
    options = spatial_health.Options(
        dataset=name, load=dataset["load"], id_column=key, thresholds=limits, diagnose=False
    )
    warm_up = 5 if dataset["load"] == "incremental" else 1
    ordinary = [edition["n"] for edition in labelled[warm_up:] if edition["label"] == "ordinary"]
    chosen = list(np.random.default_rng(seed).permutation(ordinary)[:3]) if faults_to_inject else []
    editions = [
        EditionFiles(
            [str(folder / name / f"{each['n']:02}.parquet")], f"{each['n']} of {each['date']}"
        )
        for each in labelled
    ]
    # The labels decide, not the next edition: an incident that lasts must not become the baseline.
    replayed = Replay(options, ledger).of(editions, lambda n, _: labelled[n]["label"] != "incident")
    earlier = []
    for facts, edition in zip(labelled, editions, strict=True):
        number, label = facts["n"], facts["label"]
        if number in chosen:
            shutil.copy(ledger, trial)
        report = _report(next(replayed).outcome)
        if number > 1:
            yield Outcome(
                f"{label} {facts.get('severity', '')}".strip(), report, f"{name} {number}"
            )

        layer = geopandas.read_parquet(edition.paths[0]) if chosen else None
        if number in chosen and report.verdict == "pass":
            injector = faults.Injector(layer, key, earlier, [seed, number])
            with_harmless = bool(number == chosen[-1])
            for kind, inject in (faults_to_inject | {HARMLESS: lambda it: it.layer}).items():
                injector.column = ""
                if (spoilt := inject(injector)) is not None:
                    mixed = with_harmless or kind == HARMLESS
                    (injector.harmlessly(spoilt) if mixed else spoilt).to_parquet(
                        batch, index=False
                    )
                    in_its_place = EditionFiles([str(batch)], edition.batch_id)
                    yield Outcome(
                        kind,
                        _report(Replay(options, trial).judge(in_its_place, record=False)),
                        f"{name} {number} {injector.column}".strip(),
                        with_harmless and kind != HARMLESS,
                    )
        earlier.append(layer)


def _report(outcome):
    """A run that could not check stops the benchmark. It must not count as a catch."""
    if not outcome.report:
        raise outcome.result
    return outcome.report


def outcomes(arguments, work):
    for dataset in json.loads((arguments.folder / "manifest.json").read_text())["datasets"]:
        if arguments.only and dataset["name"] not in arguments.only:
            continue
        kinds = faults.ANY | (faults.SNAPSHOT if dataset["load"] == "snapshot" else faults.FEED)
        kinds |= value_faults.FAULTS
        kinds = {name: inject for name, inject in kinds.items() if arguments.fault in name}
        shared = arguments.folder, dataset, work, arguments.seed
        yield from replay(*shared, dataset["key"], kinds)
        shifts = {
            name: inject
            for name, inject in kinds.items()
            if "shifted by" in name and "values" not in name
        }
        if shifts and dataset["key"] and dataset["load"] == "snapshot":
            for found in replay(*shared, None, shifts):
                if found.kind in shifts:
                    yield found._replace(details=f"{found.details} without its key")
    if arguments.dem:
        yield from (
            Outcome(*found) for found in tile_faults.outcomes(arguments.dem, work, arguments.seed)
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dem", type=Path, help="a raster to cut into tiles, for their faults")
    parser.add_argument("--only", action="append")
    parser.add_argument(
        "--fault", default="", help="inject only those that have this in their name"
    )
    warnings.simplefilter("ignore")
    tally, by_rule = defaultdict(Counter), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as work:
        for found in outcomes(parser.parse_args(), Path(work)):
            kind, held = found.kind, found.report.verdict != "pass"
            good, injected = kind in ("ordinary", HARMLESS), not kind.startswith(_LABELS)
            totals = ["all injected faults", *["those with harmless changes"] * found.with_harmless]
            totals.append(
                "those in values" if kind.startswith("values") else "those in rows and shapes"
            )
            for name in [kind, *(totals if injected else ())]:
                tally[name][held] += 1
            for rule in found.rules if kind != "major" else ():
                by_rule[rule].update(
                    ["wrongly"] if good else ["caught", *["alone"] * (len(found.rules) == 1)]
                )
            if held == good or kind.startswith(("incident", "major")):
                said = (
                    f"{'held' if held else 'passed'}: {kind}: {found.details}: {found.report.why}"
                )
                print(said, file=sys.stderr, flush=True)
    print("| batch | cases | held | share |\n|---|---|---|---|")
    for name, counts in sorted(tally.items()):
        print(
            f"| {name} | {counts.total()} | {counts[True]} | {counts[True] / counts.total():.1%} |"
        )
    print("\n| rule | faults caught | by it alone | good batches held |\n|---|---|---|---|")
    for rule, counts in sorted(by_rule.items()):
        print(f"| {rule} | {counts['caught']} | {counts['alone']} | {counts['wrongly']} |")


if __name__ == "__main__":
    main()
