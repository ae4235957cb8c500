"""XCS without replay against a plain version of Butz and Wilson's description."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lcs_agents import XCS
from lcs_agents.rules.rule import Rule
from methods.worlds import Corridor, Tangle, matches, random_conditions, strengths

BETA, ALPHA, GAMMA = 0.2, 0.1, 0.71

classic = partial(XCS, preset="classic", seed=0)


def prediction_array(rules, situation):
    votes = {}
    for action in {rule.action for rule in rules}:
        if voters := [r for r in rules if r.action == action and matches(r.condition, situation)]:
            votes[action] = np.average(
                [r.strength for r in voters], weights=[r.fitness for r in voters]
            )
    return votes


def update(members, payoff, epsilon, power, gradient):
    size, total_fitness = sum(r.numerosity for r in members), sum(r.fitness for r in members)
    for rule in members:
        rule.experience += 1
        young = rule.experience < 1 / BETA
        rate = 1 / rule.experience if young else BETA
        slope = rule.fitness / total_fitness if gradient and not young else 1
        rule.strength += rate * slope * (payoff - rule.strength)
        rule.error += rate * (abs(payoff - rule.strength) - rule.error)
        rule.set_size += rate * (size - rule.set_size)
    accuracies = [
        r.numerosity * (1 if r.error < epsilon else ALPHA * (r.error / epsilon) ** -power)
        for r in members
    ]
    for rule, accuracy in zip(members, accuracies, strict=True):
        rule.fitness += BETA * (accuracy / sum(accuracies) - rule.fitness)


def plain_xcs(given, log, power, gradient):
    rules = [SimpleNamespace(condition=r.condition, action=r.action, **r.details) for r in given]
    rewards, waiting, episodes = [], None, 0

    def pay(members, payoff, multi_step):
        epsilon = 0.01 * (np.ptp(rewards) or max(abs(rewards[0]), 1e-9))
        update(members, payoff, epsilon, power, gradient and multi_step)

    for step in log:
        votes = prediction_array(rules, step.before)
        if episodes % 2:  # every second episode exploits
            assert votes[step.action] == pytest.approx(max(votes.values()))
        if waiting is not None:
            pay(waiting, rewards[-1] + GAMMA * max(votes.values()), True)
        rewards.append(step.reward)
        acting = [r for r in rules if r.action == step.action and matches(r.condition, step.before)]
        if step.terminated:
            pay(acting, step.reward, waiting is not None)
        elif step.truncated:
            best = max(prediction_array(rules, step.after).values())
            pay(acting, step.reward + GAMMA * best, True)
        waiting = None if step.terminated or step.truncated else acting
        episodes += waiting is None
    return rules


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize(("seed", "bits", "power"), [(0, 4, 5), (1, 70, 2.5)])
def test_the_update_agrees_with_a_plain_version(seed, bits, power, gradient):
    env, rng = Tangle(seed, bits), np.random.default_rng(seed)
    conditions = ["#" * bits, *random_conditions(rng, 12, bits), *env.names]
    rules = [
        Rule(c, int(rng.integers(2)), rng.normal(), {"numerosity": int(rng.integers(1, 5))})
        for c in conditions
    ]
    agent = classic(env, rules=rules, discovery=False, gradient=gradient, accuracy_power=power)
    given = agent.rules
    agent.learn(300)
    for rule, plain in zip(agent.rules, plain_xcs(given, env.log, power, gradient), strict=True):
        assert rule.details == pytest.approx({name: getattr(plain, name) for name in rule.details})


@pytest.mark.parametrize(("cut", "last"), [(False, 1), (True, 1 + GAMMA * 10)])
def test_truncation_bootstraps_and_termination_does_not(cut, last):
    env, rules = Corridor(["00", "01", "10"], [0, 1], cut), ["00:0", "01:0", "10:0 strength=10"]
    agent = classic(env, rules=rules, discovery=False).learn(200)
    assert strengths(agent) == pytest.approx([GAMMA * last, last, 10])


def test_covering_gives_each_missing_action_a_matching_rule():
    agent = classic(Corridor(["0110", "0110"], [0], actions=4), rules=["0###:2", "1###:0"]).learn(1)
    covers = agent.rules[2:]
    assert [rule.action for rule in covers] == [0, 1, 3]
    assert all(matches(rule.condition, "0110") for rule in covers)


def test_the_genetic_algorithm_waits_for_its_threshold_of_exploring_steps():
    agent = classic(Corridor(["01", "01"], [1]), rules=["0#:0"], ga_threshold=10)
    assert sum(rule.numerosity for rule in agent.learn(20).rules) == 1
    assert sum(rule.numerosity for rule in agent.learn(1).rules) == 3


@pytest.mark.parametrize(
    ("subsumption", "experience", "expected"),
    [
        (True, 50, {"##:0": 3}),
        (True, 5, {"##:0": 1, "01:0": 2}),
        (False, 50, {"##:0": 1, "01:0": 2}),
    ],
)
def test_an_accurate_experienced_parent_absorbs_its_offspring(subsumption, experience, expected):
    agent = classic(
        Corridor(["01", "01"], [1]),
        rules=[f"##:0 strength=1 experience={experience}"],
        ga_threshold=0,
        mutation_rate=1,
        ga_subsumption=subsumption,
    )
    assert {rule.text: rule.numerosity for rule in agent.learn(1).rules} == expected


def test_the_most_general_accurate_rule_absorbs_those_that_it_covers():
    rules = [
        "###:0 strength=9 experience=50",
        "01#:0 strength=1 experience=50 numerosity=2",
        "0##:0 strength=1 experience=50",
        "010:0 strength=1 numerosity=4",
        "#10:0 strength=1 experience=50",
    ]
    agent = classic(Corridor(["010", "010"], [1]), rules=rules, action_set_subsumption=True)
    copies = {rule.text: rule.numerosity for rule in agent.learn(1).rules}
    assert copies == {"###:0": 1, "0##:0": 7, "#10:0": 1}
