"""Snapshots whose numbers change in every edition, such as statistics by district."""

import numpy as np
import pytest

from spatial_health import check
from tests.support.lots import lots

ROWS = 400
SAYS = "people usually changes little"


def edition(number, noise=0.01):
    people = np.random.default_rng(99).lognormal(8, 0.6, ROWS)
    people *= np.random.default_rng(number).lognormal(0, noise, ROWS)
    return lots(rows=ROWS).assign(people=people.round(1))


def after_history(layer, noise=0.01, editions=6, **options):
    def judged(own, number, **options):
        return check(own, ledger="runs.db", batch_id=number, **options)

    assert {judged(edition(n, noise), n).why for n in range(editions)} == {""}
    return judged(layer, editions, **options)


def with_people(change, noise=0.01):
    own = edition(6, noise)
    return own.assign(people=change(own.people.to_numpy()))


@pytest.mark.parametrize(
    "fault", [np.sort, lambda own: np.roll(own, 1), lambda own: own * 2], ids=["sort", "slip", "x2"]
)
def test_a_steady_column_that_jumps_is_held(fault):
    assert SAYS in after_history(with_people(fault)).why


def test_a_steady_column_may_grow_by_a_tenth():
    assert after_history(with_people(lambda own: (own * 1.1).round(1))).why == ""


def test_a_volatile_column_may_jump():
    assert after_history(with_people(np.flip, noise=0.3), noise=0.3).why == ""


def test_a_column_is_not_known_to_be_steady_after_two_changes():
    assert after_history(with_people(np.flip), editions=3).why == ""


@pytest.mark.parametrize(("limit", "verdict"), [(0.001, "skip"), (2, "pass")])
def test_a_threshold_replaces_the_learned_limit(limit, verdict):
    layer = edition(6) if verdict == "skip" else with_people(np.flip)
    thresholds = {"max_relative_change_ratio": limit}
    assert after_history(layer, thresholds=thresholds).verdict == verdict


def test_a_threshold_does_not_make_a_volatile_column_steady():
    thresholds = {"max_relative_change_ratio": 0.01}
    why = after_history(edition(6, 0.3), noise=0.3, thresholds=thresholds).why
    assert "people has changed by" in why


@pytest.mark.parametrize(("replace", "verdict"), [(False, "skip"), (True, "pass")])
def test_a_few_categories_may_be_revised_but_not_shuffled(replace, verdict):
    chance = np.random.default_rng(0)
    before = lots(rows=2000).assign(zone=chance.choice([*"abcde"], 2000))
    after = before.assign(zone=chance.choice(before.zone, 2000, replace=replace))
    for number, layer in enumerate([before, after]):
        report = check(layer, ledger="runs.db", batch_id=number)
    assert report.verdict == verdict
