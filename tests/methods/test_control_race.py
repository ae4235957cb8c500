"""The race between ControlLCS's policies, on made-up returns."""

import numpy as np
import pytest

from lcs_agents.fitting.table import Table
from lcs_agents.methods.control.race import Contestant, Race


def race_of(*imagined):
    """The first is the start."""
    policy = Table(np.zeros((0, 2)), (0,), (0,), 0)
    return Race([Contestant((), policy, not i, imagined=each) for i, each in enumerate(imagined)])


def play(race, place, total, luck=0.0):
    contestant = race.contestants[place]
    contestant.add(np.zeros(1), total + luck)
    contestant.expected.append(contestant.imagined + luck)
    contestant.has_begun = True
    race.review(None, None)


def leaders(race, real, noise, seed, luck=0.0, episodes=40):
    rng, found = np.random.default_rng(seed), []
    race.review(None, None)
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


def test_one_lucky_episode_does_not_unseat_a_good_champion():
    race = race_of(0, 100, 100)
    race.contestants[1].policy = race.contestants[2].policy = Table(np.ones((1, 2)), (0,), (-1,), 1)
    for place, total in [(0, 0), *[(1, 100)] * 5]:
        play(race, place, total)
    play(race, 2, 110)
    assert race.leader == 1
    for _ in range(5):
        play(race, 2, 110)
    assert race.leader == 2


def test_a_misjudged_start_does_not_make_doing_nothing_the_best():
    race = race_of(-8000, -40)
    race.contestants[1].policy = Table(np.ones((1, 2)), (0,), (-1,), 1)
    race.leader = 1
    for luck in (-15, 20, 0, 10, -20, 5):
        play(race, 1, -20, luck)
    play(race, 0, 6200, luck=-9000)  # it really returned -2,800
    assert race.leader == 1


def test_a_new_challenger_gets_an_episode_however_gloomy_the_model():
    race = race_of(0, 1, 2, 3, 4, 5)
    for place, total in [(0, 0), (2, 2), (3, 3), (4, 4), *[(1, 1000)] * 5]:
        play(race, place, total)
    assert (race.leader, race.turn) == (1, 5)


def test_the_start_and_the_champion_are_never_dropped():
    race = race_of(*range(30))
    for place in range(29):
        play(race, place, place)
    race.leader, (start, champion, *_, best, untried) = 1, race.contestants
    race.drop_the_worst()
    assert race.champion is champion and len(race.contestants) < 15
    assert start in race.contestants and best in race.contestants
    assert untried not in race.contestants
