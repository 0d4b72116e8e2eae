"""The rules on reports that no single layer gives."""

from datetime import UTC, datetime

from spatial_health.ledger import rules
from spatial_health.ledger.runs import RunState
from spatial_health.model.profile import Profile
from spatial_health.model.report import CheckResult, Decision, Report, Verdict

HELD = CheckResult(name="layers", verdict=Verdict.SKIP, message="no roads", grounds={"roads": 1})
RELEASE = rules.Standing(
    id=1,
    kind=RunState.RELEASED,
    decision=Decision(by="ada", reason="none this week", at=datetime.now(UTC)),
    batch_id="b",
    own=True,
    breaches=[HELD],
)


def report(*checks, **layers):
    return Report(source="county.gpkg", checks=checks, profile=Profile(), layers=layers)


def test_a_release_waives_the_checks_of_each_layer():
    ruling = rules.decide(report(HELD, parcels=report(HELD)), {}, [], [RELEASE])
    layer = ruling.report.layers["parcels"]
    assert (ruling.state, layer.verdict, layer.release.by) == ("released", "pass", "ada")


def test_a_check_that_is_no_longer_run_holds_until_it_is_released():
    held = rules.EarlierRun(
        own=True,
        same_values=True,
        state=RunState.QUARANTINED,
        passed=False,
        breaches=[HELD],
        held_under={"layers": {}},
    )
    why = rules.decide(report(), {}, [held], []).report.why
    assert why == "layers: held earlier, and not judged now: no roads"
    assert rules.decide(report(), {}, [held], [RELEASE]).state == "released"
