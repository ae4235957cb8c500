"""The bucket brigade against Goldberg's formulas and experiments."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents import BucketBrigadeLCS, evaluate, load
from lcs_agents.rules.rule import Rule
from methods.worlds import Corridor, Tangle, matches, random_conditions, strengths

PERFECT = [
    *("###000:0", "##0#01:0", "#0##10:0", "0###11:0"),
    *("###100:1", "##1#01:1", "#1##10:1", "1###11:1"),
]
WRENCHES = ["######:0", "######:1"]
HIERARCHY = [*PERFECT[:4], "######:1"]
BAD_RULES = ["0###11:1", "######:0"]

goldberg = partial(BucketBrigadeLCS, preset="goldberg", discovery=False)


def share_right_under_noise(agent):
    return evaluate(agent, "Multiplexer6-v0", episodes=64 * 8, deterministic=False).mean_return


@pytest.mark.parametrize(
    ("specific", "loss"), [(False, 0.1 + 0.01), (True, 0.1 * (0.25 + 0.125 * 2) + 0.01)]
)
def test_an_unpaid_winner_decays_geometrically(specific, loss):
    agent = goldberg(Corridor(["000", "000"], [0]), rules=["0#0:0"], specificity_bidding=specific)
    assert strengths(agent.learn(25)) == pytest.approx([10 * (1 - loss) ** 25])


def test_a_steadily_paid_winner_settles_at_reward_over_k():
    agent = goldberg(Corridor(["0", "0"], [1]), rules=["0:0"]).learn(200)
    assert strengths(agent) == pytest.approx([9.09], abs=0.001)
    assert agent.vote_of(agent.rules[0]) == pytest.approx(0.909, abs=0.0001)


def test_one_tolman_episode_passes_each_bid_back_one_step(tolman_rules):
    rules = [f"{rule} strength={s}" for rule, s in zip(tolman_rules, (10, 20, 40), strict=True)]
    agent = goldberg(gym.make("Tolman1-v0"), rules=rules, tax=0).learn(3)
    assert strengths(agent) == pytest.approx([10 - 1 + 2, 20 - 2 + 4, 40 - 4 + 0.98])


@pytest.mark.parametrize(("cut", "last_income"), [(False, 0), (True, 4)])
def test_only_a_cut_episode_pays_the_bid_that_would_have_followed(cut, last_income):
    rules = ["00:0 strength=10", "01:0 strength=20", "10:0 strength=40"]
    agent = goldberg(Corridor(["00", "01", "10"], [0, 0], cut), rules=rules, tax=0)
    agent.learn(3)  # the third step starts another episode, and its bid goes to nobody
    assert strengths(agent) == pytest.approx([(10 - 1 + 2) * 0.9, 20 - 2 + last_income, 40])


@pytest.mark.parametrize("seed", range(3))
def test_the_clearinghouse_agrees_with_a_plain_version(seed):
    env, rng = Tangle(seed), np.random.default_rng(seed)
    conditions = [*random_conditions(rng, 20, 4), "####"]
    rules = [Rule(c, int(rng.integers(2)), rng.uniform(1, 10)) for c in conditions]
    agent = goldberg(env, rules=rules, bid_noise=0, specificity_bidding=True).learn(300)

    strength, previous = [rule.strength for rule in rules], None

    def bids(situation):
        return {
            i: 0.1 * strength[i] * (0.25 + 0.125 * (4 - condition.count("#")))
            for i, condition in enumerate(conditions)
            if matches(condition, situation)
        }

    for step in env.log:
        offers = bids(step.before)
        winner = max(offers, key=offers.get)
        assert rules[winner].action == step.action
        for i in offers:
            strength[i] -= 0.01 * strength[i]
        strength[winner] += max(step.reward, 0) - offers[winner]
        if previous is not None:
            strength[previous] += offers[winner]
        if step.truncated and not step.terminated:
            strength[winner] += max(bids(step.after).values())
        previous = None if step.terminated or step.truncated else winner
    assert strengths(agent) == pytest.approx(strength)


@pytest.mark.parametrize("seed", range(3))
def test_the_perfect_rules_beat_the_monkey_wrenches(seed):
    agent = goldberg("Multiplexer6-v0", rules=PERFECT + WRENCHES, seed=seed).learn(2000)
    assert max(strengths(agent)[8:]) < 0.01 * min(strengths(agent)[:8])
    assert share_right_under_noise(agent) >= 0.99


def test_the_default_hierarchy_needs_specificity_bidding():
    def score(specific):
        make = partial(goldberg, rules=HIERARCHY + BAD_RULES, specificity_bidding=specific)
        agents = (make("Multiplexer6-v0", seed=seed).learn(2000) for seed in range(8))
        return np.mean([share_right_under_noise(agent) for agent in agents])

    assert score(True) >= 0.99
    assert score(False) < 0.97


def test_a_generation_replaces_a_fifth_of_the_rules_at_most():
    agent = BucketBrigadeLCS("Multiplexer6-v0", preset="goldberg", seed=0, ga_period=50)
    totals = agent.engine.state.population.totals
    agent.learn(49)
    born = totals["serial"][0]
    agent.learn(1, reset_num_timesteps=False)
    assert (len(agent.rules), totals["serial"][0] - born) == (100, 20)


def test_a_posted_message_is_on_the_board_for_the_next_step_only():
    rules = [Rule("00", 0, 10, message="1"), Rule("01", 0, 20, message="0")]
    env = Corridor(["0"] * 4, [0, 0, 0])
    agent = goldberg(env, rules=rules, memory=True, message_bits=1, tax=0).learn(3)
    assert strengths(agent) == pytest.approx([(10 - 1 + 2) * 0.9, 20 - 2 + 1.1])


def test_the_life_tax_falls_on_every_rule_on_every_step():
    agent = goldberg(Corridor(["0", "0"], [0]), rules=["0:0", "1:0"], life_tax=0.05).learn(9)
    assert strengths(agent) == pytest.approx([10 * (0.89 * 0.95) ** 9, 10 * 0.95**9])


def test_by_default_bids_settle_at_the_discounted_reward():
    agent = BucketBrigadeLCS(Corridor(["00", "01", "10", "11"], [0, 0, 1]), seed=0).learn(3000)
    bids = agent.action_values([[0, 0], [0, 1], [1, 0]])[:, 0]
    assert bids == pytest.approx((0.02 / 0.027) ** np.array([3, 2, 1]), rel=0.1)


def test_the_genetic_algorithm_helps_although_a_bit_never_varies():
    def right_answers(seed, **settings):
        agent = BucketBrigadeLCS("Multiplexer6-v0", preset="goldberg", seed=seed, **settings)
        agent.learn(49_900)
        assert sum(rule.condition.endswith("0") for rule in agent.rules) <= 2  # the vital bit
        return evaluate(agent, "Multiplexer6-v0", episodes=256, deterministic=False).mean_return

    bred = np.mean([right_answers(seed) for seed in range(20)])
    plain = np.mean([right_answers(seed, ga_period=0) for seed in range(20)])
    assert bred > 0.9 and 0.8 < plain < bred - 0.05


def test_rules_saved_without_the_time_of_their_last_match_are_not_taken_for_unmatched(tmp_path):
    env = gym.make("Multiplexer6-v0", observe_body=False)
    agent = BucketBrigadeLCS(env, preset="goldberg", ga_period=0, seed=0).learn(4000)
    agent.engine.state.population.rules["used_at"] = 0
    loaded = load(agent.save(tmp_path / "agent"), env).learn(500)
    assert [rule.text for rule in loaded.rules] == [rule.text for rule in agent.rules]
