"""How often the gate holds ordinary editions, and how often it catches faults.

    python -m benchmarks.editions FOLDER [--settings none|stated|init] [--seed N] [--dem FILE.tif]
        [--only NAME]... [--fault TEXT] [--times N] [--other-faults] [--totals]
        [--feeds-as log|window]

FOLDER has `manifest.json`, and a folder of numbered GeoParquet editions for each dataset. Each is
replayed as by `backtest`, with its date in the batch id. By default nothing is set but a ledger.
`stated` sets its `load`, its key and its `max_invalid_ratio`, and `init` what that command proposes
from the first edition. What is held and is no incident is released. Every fault is injected into `--times`
editions that passed, in the third together with harmless changes. Details go to stderr.
`--feeds-as` replays only the feeds, each as a snapshot of all its batches so far or of the last seven.
"""

import argparse
import json
import multiprocessing
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np

import spatial_health
from benchmarks import faults, logs, tile_faults, value_faults
from spatial_health.backtest.replay import Replay
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.edition_files import EditionFiles
from spatial_health.ledger.database import Ledger
from spatial_health.proposals import survey

HARMLESS = "harmless changes alone"
_REPORTED, _EVERYDAY = "faults from public reports", "further everyday faults"
_TRACKERS = "faults from issue trackers"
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

    def in_brief(self):
        """What another process can send."""
        held, why = self.report.verdict != "pass", self.report.why
        return self.kind, held, self.rules, f"{self.details}: {why}", self.with_harmless


def _options(settings, dataset, first):
    own = {"dataset": dataset["name"], "diagnose": False}
    if settings == "stated":
        limits = {name: dataset[name] for name in ("max_invalid_ratio",) if name in dataset}
        own |= {"load": dataset["load"], "id_column": dataset["key"], "thresholds": limits}
    if settings == "init":
        own |= survey.propose(
            spatial_health.Options(path=first), Caller(), for_links=False
        ).settings
    return spatial_health.Options.of(own)


def replay(folder, dataset, work, arguments, faults_to_inject):
    name, labelled, key, seed = dataset["name"], dataset["editions"], dataset["key"], arguments.seed
    ledger, trial, batch = work / "runs.db", work / "trial.db", work / "batch.parquet"
    options = _options(arguments.settings, dataset, str(folder / name / "01.parquet"))
    warm_up = 5 if dataset["load"] == "incremental" else 1
    ordinary = [edition["n"] for edition in labelled[warm_up:] if edition["label"] == "ordinary"]
    chosen = [
        *np.random.default_rng(seed).permutation(ordinary)[
            : arguments.times * bool(faults_to_inject)
        ]
    ]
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
            Ledger.at(ledger).copy_to(trial)
        report = _report(next(replayed).outcome)
        if number > 1 and not facts.get("continues"):
            yield Outcome(
                f"{label} {facts.get('severity', '')}".strip(), report, f"{name} {number}"
            )

        layer = geopandas.read_parquet(edition.paths[0]) if chosen else None
        if number in chosen and report.verdict == "pass":
            injector = faults.Injector(layer, key, earlier, [seed, number])
            with_harmless = number in chosen[2:3]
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


def _of_dataset(arguments, dataset):
    warnings.simplefilter("ignore")
    is_snapshot = dataset["load"] == "snapshot" or arguments.feeds_as
    kinds = faults.ANY | (faults.SNAPSHOT if is_snapshot else faults.FEED)
    kinds |= value_faults.FAULTS
    if arguments.other_faults:
        from benchmarks import everyday_faults, reported_faults, tracker_faults

        kinds |= {f"{_REPORTED}: {name}": own for name, own in reported_faults.FAULTS.items()}
        kinds |= {f"{_TRACKERS}: {name}": own for name, own in tracker_faults.FAULTS.items()}
        unfit = everyday_faults.FEED_ONLY if is_snapshot else everyday_faults.SNAPSHOT_ONLY
        everyday = everyday_faults.FAULTS.items()
        kinds |= {f"{_EVERYDAY}: {name}": own for name, own in everyday if name not in unfit}
    kinds = {name: inject for name, inject in kinds.items() if arguments.fault in name}
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work) if arguments.feeds_as else arguments.folder
        if arguments.feeds_as:
            dataset = logs.rebuilt(arguments.feeds_as, arguments.folder, dataset, folder)
        found = replay(folder, dataset, Path(work), arguments, kinds)
        return [each.in_brief() for each in found]


def outcomes(arguments, work):
    datasets = json.loads((arguments.folder / "manifest.json").read_text())["datasets"]
    datasets = [own for own in datasets if not arguments.only or own["name"] in arguments.only]
    datasets = [own for own in datasets if not arguments.feeds_as or own["load"] == "incremental"]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for found in pool.map(partial(_of_dataset, arguments), datasets):
            yield from found
    for found in tile_faults.outcomes(arguments.dem, work, arguments.seed) if arguments.dem else ():
        yield Outcome(*found).in_brief()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--settings", choices=["none", "stated", "init"], default="none")
    parser.add_argument(
        "--other-faults",
        action="store_true",
        help="also inject reported_faults, everyday_faults and tracker_faults",
    )
    parser.add_argument(
        "--totals", action="store_true", help="say nothing of single editions or rules"
    )
    parser.add_argument("--feeds-as", choices=logs.BATCHES)
    parser.add_argument("--times", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dem", type=Path, help="a raster to cut into tiles, for their faults")
    parser.add_argument("--only", action="append")
    parser.add_argument(
        "--fault", default="", help="inject only those that have this in their name"
    )
    warnings.simplefilter("ignore")
    arguments = parser.parse_args()
    tally, by_rule = defaultdict(Counter), defaultdict(Counter)
    with tempfile.TemporaryDirectory() as work:
        for kind, held, rules, details, with_harmless in outcomes(arguments, Path(work)):
            good, injected = kind in ("ordinary", HARMLESS), not kind.startswith(_LABELS)
            totals = ["all injected faults", *["those with harmless changes"] * with_harmless]
            totals.append(
                "those in values" if kind.startswith("values") else "those in rows and shapes"
            )
            if kind.startswith((_REPORTED, _EVERYDAY, _TRACKERS)):
                totals = [f"all {kind.partition(':')[0]}"]
            for name in [kind, *totals][arguments.totals :] if injected else [kind]:
                tally[name][held] += 1
            if arguments.totals:
                continue
            for rule in rules if kind != "major" else ():
                by_rule[rule].update(
                    ["wrongly"] if good else ["caught", *["alone"] * (len(rules) == 1)]
                )
            if held == good or kind.startswith(("incident", "major")):
                said = f"{'held' if held else 'passed'}: {kind}: {details}"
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
