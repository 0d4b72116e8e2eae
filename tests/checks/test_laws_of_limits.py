"""The laws that every learned limit obeys, from the batch to the verdict."""

import re
import zlib
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyogrio
import pytest

from spatial_health import check
from spatial_health.checks import signals
from tests.support import editions

QUIET = 6
LIMITS = [("snapshot", name) for name in editions.SNAPSHOT]
LIMITS += [("incremental", name) for name in editions.FEED]
every_limit = pytest.mark.parametrize(("load", "name"), LIMITS)
METRICS = {
    "count_lost": "feature_count_ratio",
    "count_gained": "feature_count_ratio",
    "stray_meters": "stray_count",
    "values_lost_ratio": "column_fault_count",
}


class Dataset:
    """It has had some quiet batches. Only the limit under test can hold one."""

    quiet_ledgers: ClassVar = {}

    def __init__(self, load, name):
        self.load, self.name, self.batches = load, name, 0
        self.seed = zlib.crc32(name.encode())
        self.metric = METRICS.get(name, name.split()[0])
        if load == "snapshot":
            make, self.fault = editions.SNAPSHOT[name]
            self.layer = make(self.seed)
        history = name if load == "snapshot" else "every feed has the same quiet days"
        if history not in self.quiet_ledgers:
            for _ in range(QUIET):
                assert self.judge(self.batch(0)).verdict == "pass"
            self.quiet_ledgers[history] = {own: own.read_bytes() for own in Path().glob("runs.db*")}
        for file, content in self.quiet_ledgers[history].items():
            file.write_bytes(content)
        self.batches = QUIET

    def batch(self, size):
        if self.load == "snapshot":
            return self.fault(self.layer, size) if size else self.layer
        number = self.batches + 1
        return editions.FEED[self.name](number, size) if size else editions.day(number)

    def judge(self, layer, *, again=False, **options):
        self.batches += not again
        options |= {"load": self.load, "id_column": "pin", "diagnose": False}
        return check(layer, ledger="runs.db", batch_id=self.batches, **options)

    def measured(self, report):
        checks = [
            c for c in report.checks for m in c.measurements if m.metric.endswith(f".{self.metric}")
        ]
        return checks[0], next(
            m for m in checks[0].measurements if m.metric.endswith(f".{self.metric}")
        )

    def holds(self, report):
        return self.measured(report)[1].breached

    def release(self, layer):
        editions.release(self.batches)
        assert self.judge(layer, again=True).verdict == "pass"


def test_every_learned_limit_has_a_fault():
    learned = {name for name in signals.SIGNALS if not name.startswith("tile_")}
    tested = {name.split()[0] for name in (*editions.SNAPSHOT, *editions.FEED)}
    elsewhere = {"rewritten_ratio", "relative_change_ratio", "time_gap_factor", "time_span_factor"}
    assert learned - tested <= elsewhere | {"inflow_factor"}


@pytest.mark.parametrize(("value", "metric"), [(1, "repeated_ids"), (None, "missing_ids")])
def test_a_key_that_was_found_is_held_to_a_looser_limit_than_one_that_is_set(value, metric):
    layer = editions.points(0).drop(columns="owner")
    check(layer, ledger="runs.db", batch_id=0)
    for rows, verdict in ((3, "pass"), (30, "skip")):
        spoiled = editions.edited(layer, editions.scattered(rows), "pin", value)
        report = check(spoiled.astype({"pin": "Int64"}), ledger="runs.db", record=False)
        assert report.check("duplicates").verdict == verdict
        assert report.metrics[f"gis.spatial.{metric}_ratio"] > 0


@every_limit
def test_one_release_changes_no_limit_and_two_of_a_kind_do(load, name):
    """So no dataset is held three times running for a cause that was released."""
    dataset, held = Dataset(load, name), []
    for number in (1, 2, 3):
        report = dataset.judge(layer := dataset.batch(number if load == "snapshot" else 1))
        held.append(dataset.holds(report))
        if report.verdict == "skip":
            dataset.release(layer)
    assert held == [True, True, False]


@every_limit
def test_a_fault_that_comes_in_steps_is_held_before_it_is_twice_as_large(load, name):
    dataset = Dataset(load, name)
    steps = int(np.random.default_rng(dataset.seed).integers(2, 21))
    reports = (dataset.judge(dataset.batch(step / steps)) for step in range(1, 2 * steps))
    held = next((report for report in reports if report.verdict != "pass"), None)
    if name in ("count_gained", "count_factor more"):  # steady growth
        assert held is None or steps < 3, held.why
    else:
        assert held is not None, f"it passed in {steps} steps"


@every_limit
def test_a_fault_stays_held_beside_harmless_changes_and_names_its_rows(load, name):
    dataset = Dataset(load, name)
    harmless = dataset.judge(editions.harmlessly(dataset.batch(0), dataset.seed), record=False)
    assert harmless.why == ""
    dataset.batches -= 1
    layer = editions.harmlessly(dataset.batch(1), dataset.seed)
    report = dataset.judge(layer, offenders="offenders.gpkg", changes="changes.gpkg")
    result, measured = dataset.measured(report)
    assert measured.breached
    if name.startswith("count_factor"):  # no row of a feed is to blame for their number
        return

    named = pyogrio.read_dataframe("offenders.gpkg", layer="offenders")
    assert result.offenders
    assert len(named) >= sum(result.counts.values()) > 0
    if load == "snapshot":
        listed = pyogrio.read_dataframe(Path("changes.gpkg"), layer="changes")
        counts = report.changes.model_dump(include={"added", "removed", "moved", "edited"})
        assert listed.change.value_counts().to_dict() == {k: n for k, n in counts.items() if n}
        gone = named.source_id[named.reason == "gone"]
        assert set(gone) <= set(listed.id[listed.change == "removed"])
        for said in re.findall(r"([\d,]+) rows \([\d.]+%\) are gone", report.why):
            assert int(said.replace(",", "")) == result.counts.get("gone", gone.nunique())
