"""The race between ControlLCS's policies, on made-up returns."""

from types import SimpleNamespace

import numpy as np
import pytest

from lcs_agents.fitting.table import Table
from lcs_agents.methods.control.network import MEMBERS
from lcs_agents.methods.control.race import Contestant, Race, trust_for

MODEL = SimpleNamespace(trust=np.full(MEMBERS, 1 / MEMBERS))


def race_of(*imagined):
    """The first is the start."""
    policy = Table(np.zeros((0, 2)), (0,), (0,), 0)
    return Race([Contestant((), policy, not i, imagined=each) for i, each in enumerate(imagined)])


def play(race, place, total, luck=0.0):
    contestant = race.contestants[place]
    contestant.add(np.zeros(1), total + luck)
    contestant.expected.append(contestant.imagined + luck)
    contestant.has_begun = True
    race.review(MODEL, None)


def leaders(race, real, noise, seed, luck=0.0, episodes=40):
    rng, found = np.random.default_rng(seed), []
    race.review(MODEL, None)
    for _ in range(episodes):
        place = race.leader if race.turn < 0 else race.turn
        play(race, place, rng.normal(real[place], noise), rng.normal(0, luck))
        found.append(race.leader)
    return found


@pytest.mark.parametrize("loved", [1, 30, 10**6])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_policy_that_only_the_model_loves_is_never_adopted(loved, noise):
    for seed in range(5):
        assert set(leaders(race_of(0, loved), [0, -10], noise, seed)) == {0}


def test_many_such_policies_do_not_make_the_model_credible():
    race = race_of(0, 100, 110, 120, 130)
    assert set(leaders(race, [0, -10, -20, -10, -30], 1, 0)) == {0}


@pytest.mark.parametrize("real", [-1000, 5, 1000])
def test_an_unplayed_start_is_never_given_up(real):
    race = race_of(0, 100)
    for _ in range(20):
        play(race, 1, real)
        assert race.leader == 0
    assert race.turn == 0 or real < 0


def test_an_unplayed_challenger_is_tried_and_not_adopted():
    race = race_of(0, 100)
    for _ in range(20):
        play(race, 0, 0.0)
        assert (race.leader, race.turn) == (0, 1)


@pytest.mark.parametrize("luck", [0, 100])
def test_the_policy_that_is_really_best_wins_whatever_the_luck_of_its_starts(luck):
    wins = [leaders(race_of(0, 25, 20), [0, 10, 20], 1, seed, luck)[-1] for seed in range(10)]
    assert wins.count(2) >= 7 and 0 not in wins


def test_the_start_and_the_champion_are_never_dropped():
    race = race_of(*range(30))
    for place in range(29):
        play(race, place, place)
    race.leader, (start, champion, *_, best, untried) = 1, race.contestants
    race.drop_the_worst()
    assert race.champion is champion and len(race.contestants) < 15
    assert start in race.contestants and best in race.contestants
    assert untried not in race.contestants


def test_the_member_that_misses_least_is_trusted_most():
    trust = trust_for(np.array([2.0, 1, 50]))
    assert trust.sum() == pytest.approx(1) and trust[1] > trust[0] > 10 * trust[2]
    assert trust_for(np.zeros(3)) == pytest.approx([1 / 3] * 3)
