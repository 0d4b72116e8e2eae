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
from spatial_health.ledger.series import Series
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
            found = Baseline(sql, Series(dataset), Viewpoint())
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
            """By batch id: its data and its state; and the data of those in the baseline."""
            self.decided, self.last_state = {}, {}
            """By batch id and data: the latest decision, and the state of the last run."""
            self.held, self.decisions = set(), 0

        def data_that_is(self, kind):
            return {data for (_, data), latest in self.decided.items() if latest == kind}

        def batches_that_are(self, *states):
            return sorted(name for name, (_, state) in self.latest.items() if state in states)

        def run(self, batch_id, data, **options):
            report = judge(self.dataset, batch_id, data, **options)
            passed, own = report.verdict == "pass", self.decided.get((batch_id, data))
            was_accepted, before = self.last_state.get((batch_id, data), (False, None))
            rejected_elsewhere = data in self.data_that_is("rejected") and not (own or was_accepted)
            assert not (passed and (own == "rejected" or rejected_elsewhere))
            if own == "rejected" or (rejected_elsewhere and before != "quarantined"):
                state = "rejected"
            elif report.release:
                state = "released"
                assert data in self.data_that_is("released")
            else:
                state = "passed" if passed else "quarantined"
            if (old := self.latest.get(batch_id)) and old[1] == "quarantined":
                self.last_state[batch_id, old[0]] = False, "superseded"
            self.latest[batch_id], self.last_state[batch_id, data] = (data, state), (passed, state)
            (self.held.discard if passed else self.held.add)(data)
            self.accepted.pop(batch_id, None)
            if passed:
                self.accepted[batch_id] = data
            return passed

        def decide(self, command, kind, batch_id):
            codes = [command(batch_id, "--dataset", self.dataset).code for _ in range(2)]
            assert codes == [0, 2]
            data = self.latest[batch_id][0]
            self.decided[batch_id, data], self.latest[batch_id] = kind, (data, kind)
            self.decisions += 1
            return data

        def never_let_through(self):
            return sorted(self.held - self.data_that_is("released") - {*self.accepted.values()})

        @rule(batch_id=dates, data=st.sampled_from(list(DATA)))
        def check_reload_or_backfill(self, batch_id, data):
            self.run(batch_id, data, load=load)

        @precondition(lambda self: self.latest)
        @rule(draw=st.data(), batch_id=dates, as_a_copy=st.booleans())
        def send_a_batch_again(self, draw, batch_id, as_a_copy):
            first = draw.draw(st.sampled_from(sorted(self.latest)))
            self.run(batch_id if as_a_copy else first, self.latest[first][0], load=load)

        @precondition(lambda self: self.never_let_through())
        @rule(draw=st.data(), batch_id=dates, options=st.sampled_from(looser))
        def rerun_with_looser_options(self, draw, batch_id, options):
            data = draw.draw(st.sampled_from(self.never_let_through()))
            was_accepted, _ = self.last_state.get((batch_id, data), (False, None))
            assert not self.run(batch_id, data, **options) or was_accepted

        @precondition(lambda self: self.batches_that_are("quarantined", "rejected"))
        @rule(draw=st.data(), check_again=st.booleans())
        def release_or_undo_a_rejection(self, draw, check_again):
            batch_id = draw.draw(st.sampled_from(self.batches_that_are("quarantined", "rejected")))
            data = self.decide(gate.release, "released", batch_id)
            if check_again:
                self.run(batch_id, data, load=load)

        @precondition(lambda self: self.batches_that_are("quarantined", "released"))
        @rule(draw=st.data())
        def reject_or_undo_a_release(self, draw):
            batch_id = draw.draw(st.sampled_from(self.batches_that_are("quarantined", "released")))
            self.decide(gate.reject, "rejected", batch_id)
            self.accepted.pop(batch_id, None)

        @precondition(lambda self: self.data_that_is("rejected"))
        @rule(draw=st.data(), batch_id=dates, options=st.sampled_from([*looser, {"load": load}]))
        def send_rejected_data_again(self, draw, batch_id, options):
            data = draw.draw(st.sampled_from(sorted(self.data_that_is("rejected"))))
            self.run(batch_id, data, **options)

        @rule(batch_id=dates, data=st.sampled_from(list(DATA)), then_record=st.booleans())
        def look_without_recording(self, batch_id, data, then_record):
            before = gate.dump()
            seen = judge(self.dataset, batch_id, data, load=load, record=False)
            assert gate.dump() == before
            if then_record:
                assert self.run(batch_id, data, load=load) == (seen.verdict == "pass")

        @invariant()
        def each_batch_has_its_own_state_and_no_decision_is_lost(self):
            with Ledger.at(gate.url).writing() as sql:
                latest = runs.history(sql, dataset=self.dataset, only_latest=True)
                waiting = runs.quarantine(sql, dataset=self.dataset)
                assert len(runs.decisions(sql, dataset=self.dataset)) == self.decisions
            expected = {batch_id: state for batch_id, (_, state) in self.latest.items()}
            assert {run.batch_id: run.state for run in latest} == expected
            assert sorted(run.batch_id for run in waiting) == self.batches_that_are("quarantined")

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
