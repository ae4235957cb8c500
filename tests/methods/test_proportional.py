"""Proportional credit: the shares, the memory of actions and the cap."""

import gymnasium as gym
import pytest

from lcs_agents import ProportionalLCS, proportional_shares
from methods.worlds import Corridor, strengths

PATH = ["000", "001", "010", "011", "100", "101"]


def paid(rewards, steps=None, cut=False, **settings):
    """The strengths of the rules along a corridor."""
    rules = [f"{situation}:0" for situation in PATH[: len(rewards)]]
    agent = ProportionalLCS(Corridor(PATH, rewards, cut), preset="literal", rules=rules, **settings)
    return strengths(agent.learn(steps or len(rewards)))


def test_shares_are_newest_first_and_add_up_to_the_payoff():
    assert proportional_shares(100, 3) == pytest.approx([50, 33.33, 16.67], abs=0.005)
    assert proportional_shares(3, 2) == [2, 1]
    for actions in (1, 7, 1000):
        assert sum(proportional_shares(0.98, actions)) == pytest.approx(0.98)
    with pytest.raises(ValueError, match="actions is 0"):
        proportional_shares(100, 0)


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        (1, [0, 0, 0, 0, 30]),
        (3, [0, 0, 5, 10, 15]),
        (5, [2, 4, 6, 8, 10]),
        (50, [2, 4, 6, 8, 10]),
        (None, [2, 4, 6, 8, 10]),
    ],
)
def test_depth_bounds_how_far_back_a_reward_goes(depth, expected):
    assert paid([0, 0, 0, 0, 30], action_depth=depth, reward_max=None) == pytest.approx(expected)


def test_a_reward_empties_the_memory_and_a_loss_does_not():
    assert paid([0, 3, -9, 0, 6], action_depth=None) == pytest.approx([1, 2, 1, 2, 3])


def test_shares_add_up_to_the_cap():
    assert paid([0, 0, 6], steps=6, reward_max=5) == pytest.approx([2, 4, 5])
    assert paid([0, 0, 6], steps=30, reward_max=5) == [5, 5, 5]
    assert paid([0, 0, 6], steps=30, reward_max=None) == pytest.approx([10, 20, 30])


@pytest.mark.parametrize("cut", [False, True])
def test_no_credit_crosses_episodes(cut):
    assert paid([1, 0, 0], steps=9, cut=cut, action_depth=None) == [3, 0, 0]


def test_a_rule_that_acts_twice_gets_both_shares():
    env = Corridor(["0", "1", "0", "1"], [0, 0, 6])
    agent = ProportionalLCS(env, preset="literal", rules=["0:0", "1:0"]).learn(3)
    assert strengths(agent) == pytest.approx([1 + 3, 2])


def test_a_step_that_no_rule_took_keeps_its_place_in_the_memory():
    env, rules = Corridor(PATH, [0, 0, 6]), ["000:0", "010:0"]
    agent = ProportionalLCS(env, preset="literal", rules=rules, discovery=False).learn(3)
    assert strengths(agent) == pytest.approx([1, 3])


def test_the_tax_falls_on_each_use():
    assert paid([0, 0], steps=7, tax=0.1, initial_strength=1) == pytest.approx([0.9**4, 0.9**3])


def test_the_literal_preset_keeps_given_rules_or_else_grows_a_table():
    env = Corridor(["00", "01", "11"], [0, 1], actions=2)

    def texts(**arguments):
        return sorted(
            r.text for r in ProportionalLCS(env, preset="literal", **arguments).learn(9).rules
        )

    assert texts() == ["00:0", "00:1", "01:0", "01:1"]
    assert texts(rules=["0#:1"]) == ["0#:1"]
    assert texts(rules=["0#:1"], discovery=True) == ["0#:1", "00:0", "01:0"]


def test_one_tolman_episode_pays_its_rules_1_2_3(tolman_rules):
    agent = ProportionalLCS(gym.make("Tolman1-v0"), preset="literal", rules=tolman_rules).learn(3)
    assert strengths(agent) == pytest.approx([0.98 / 6, 0.98 * 2 / 6, 0.98 * 3 / 6])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"shares": [8, 4, 2, 1]}, [0, 2, 4, 8, 16]),
        ({"shares": [0, 1]}, [0, 0, 0, 30, 0]),
        ({"shares": [1] * 10}, [6] * 5),
        ({"action_depth": 2, "falloff": 0.5}, [0, 0, 0, 6, 24]),
    ],
)
def test_other_ways_to_share(settings, expected):
    assert paid([0, 0, 0, 0, 30], reward_max=None, **settings) == pytest.approx(expected)


def test_a_loop_earns_nothing():
    env, rules = Corridor(["00", "01", "10", "01", "11"], [0, 0, 0, 3]), ["00:0", "01:0", "10:0"]
    agent = ProportionalLCS(env, preset="literal", rules=rules, drop_loops=True).learn(4)
    assert strengths(agent) == pytest.approx([1, 2, 0])


def test_an_exception_overrules_only_the_rules_for_its_own_action():
    rules = ["#:0 strength=9", "1:0 strength=1 exception=1", "#:1 strength=8 doubt=0.5"]
    agent = ProportionalLCS(Corridor(["0"], [], actions=2), rules=rules)
    assert agent.action_values([[0], [1]]).tolist() == [[9, 4], [1, 4]]
