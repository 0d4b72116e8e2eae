"""Random checks, reloads, backfills, looser reruns, looks and decisions, against one ledger."""

from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from spatial_health import check, checks
from spatial_health.checks.extent import Limits
from spatial_health.ledger import runs
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Ledger
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points

DATA = {
    "usual": parcels(40),
    "one more": parcels(41),
    "truncated": parcels(15),
    "shifted": parcels(40, x=500_007),
    "far": parcels(40, x=600_000),
    "stray": parcels(40) + points((900_000, 5_700_000), srid=25832),
    "invalid": [*parcels(39), BOWTIE],
}
WARN = {check.name: "warn" for check in checks.BUILT_IN}
dates = st.integers(1, 9).map("2026-03-0{}".format)


@pytest.mark.parametrize("load", ["snapshot", "incremental"])
def test_held_data_stays_held_and_a_baseline_is_its_accepted_batches(gate, load):
    paths = {
        name: files.write_csv(Path(f"{name}.csv"), rows).read_bytes() for name, rows in DATA.items()
    }
    datasets, looser = (
        count(),
        [{"thresholds": {"max_invalid_ratio": 1}}, {"on_breach": WARN, "load": load}],
    )

    def judge(dataset, batch_id, data, **options):
        Path("batch.csv").write_bytes(paths[data])
        return check(
            "batch.csv",
            ledger=gate.url,
            dataset=dataset,
            batch_id=batch_id,
            diagnose=False,
            **options,
        )

    def baseline(dataset):
        with Ledger.at(gate.url).writing() as sql:
            found = Baseline(sql, dataset, Viewpoint())
            area = found.area(Limits())
            return (
                [(past.batch_id, past.profile) for past in found.history()],
                area.features,
                area.regions,
            )

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.dataset = f"d{next(datasets)}"
            self.latest, self.accepted = {}, {}
            self.held, self.released, self.rejected = set(), set(), set()

        def waiting(self):
            with Ledger.at(gate.url).writing() as sql:
                return sorted(run.batch_id for run in runs.quarantine(sql, dataset=self.dataset))

        def run(self, batch_id, data, **options):
            passed = judge(self.dataset, batch_id, data, **options).verdict == "pass"
            assert not (passed and data in self.rejected)
            self.latest[batch_id] = data, passed
            (self.held.discard if passed else self.held.add)(data)
            self.accepted.pop(batch_id, None)
            if passed:
                self.accepted[batch_id] = data
            return passed

        @rule(batch_id=dates, data=st.sampled_from(list(DATA)))
        def check_reload_or_backfill(self, batch_id, data):
            self.run(batch_id, data, load=load)

        @precondition(lambda self: self.held - self.released)
        @rule(draw=st.data(), batch_id=dates, options=st.sampled_from(looser))
        def rerun_with_looser_options(self, draw, batch_id, options):
            data = draw.draw(st.sampled_from(sorted(self.held - self.released)))
            assert not self.run(batch_id, data, **options)

        @precondition(lambda self: self.waiting())
        @rule(draw=st.data())
        def release_and_check_again(self, draw):
            batch_id = draw.draw(st.sampled_from(self.waiting()))
            assert gate.release(batch_id, "--dataset", self.dataset).code == 0
            self.released.add(data := self.latest[batch_id][0])
            self.run(batch_id, data, load=load)

        @precondition(lambda self: self.waiting())
        @rule(draw=st.data())
        def reject(self, draw):
            batch_id = draw.draw(st.sampled_from(self.waiting()))
            assert gate.reject(batch_id, "--dataset", self.dataset).code == 0
            self.rejected.add(self.latest[batch_id][0])
            assert gate.release(batch_id, "--dataset", self.dataset).code == 2

        @precondition(lambda self: self.rejected)
        @rule(draw=st.data(), batch_id=dates, options=st.sampled_from([*looser, {"load": load}]))
        def send_rejected_data_again(self, draw, batch_id, options):
            data = draw.draw(st.sampled_from(sorted(self.rejected)))
            assert not self.run(batch_id, data, **options)

        @rule(batch_id=dates, data=st.sampled_from(list(DATA)), then_record=st.booleans())
        def look_without_recording(self, batch_id, data, then_record):
            before = gate.dump()
            seen = judge(self.dataset, batch_id, data, load=load, record=False)
            assert gate.dump() == before
            if then_record:
                assert self.run(batch_id, data, load=load) == (seen.verdict == "pass")

        @invariant()
        def the_quarantine_has_what_is_held_and_not_rejected(self):
            latest = self.latest.items()
            held = [name for name, (data, ok) in latest if not ok and data not in self.rejected]
            assert self.waiting() == sorted(held)

        @invariant()
        def the_baseline_has_the_accepted_batches(self):
            history, features, _ = baseline(self.dataset)
            assert [batch_id for batch_id, _ in history] == sorted(self.accepted, reverse=True)
            assert features == sum(len(DATA[data]) for data in self.accepted.values())

        def teardown(self):
            """The whole baseline equals that of a dataset which has only ever had those batches."""
            for batch_id, data in sorted(self.accepted.items()):
                judge(f"{self.dataset} alone", batch_id, data, on_breach=WARN)
            ours, alone = baseline(self.dataset), baseline(f"{self.dataset} alone")
            assert ours[:2] == alone[:2]
            if (
                len(self.accepted) <= Limits().settled_after_batches
            ):  # after that, releases count too
                assert ours[2] == alone[2]

    examples = 12 if gate.url.startswith("sqlite") else 4
    run_state_machine_as_test(
        Machine, settings=settings(max_examples=examples, stateful_step_count=20)
    )
