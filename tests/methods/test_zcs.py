"""ZCS against a plain version of Wilson's reinforcement cycle."""

import numpy as np
import pytest

from lcs_agents import ZCS
from lcs_agents.rules.rule import Rule
from methods.worlds import Corridor, Tangle, matches, random_conditions, strengths

BETA, GAMMA, TAU = 0.2, 0.71, 0.1


def plain_zcs(rules, log):
    strength, previous = [rule.strength for rule in rules], []

    def advocates(situation, action):
        return [
            i for i, r in enumerate(rules) if r.action == action and matches(r.condition, situation)
        ]

    def share(amount, members):
        for i in members:
            strength[i] += amount / len(members)

    for step in log:
        acting = advocates(step.before, step.action)
        bucket = BETA * sum(strength[i] for i in acting)
        for i, rule in enumerate(rules):
            if matches(rule.condition, step.before):
                strength[i] *= 1 - (BETA if i in acting else TAU)
        share(GAMMA * bucket, previous)
        payoff = max(step.reward, 0)
        if step.truncated and not step.terminated:
            sums = [sum(strength[i] for i in advocates(step.after, a)) for a in range(3)]
            payoff += GAMMA * max(sums)
        share(BETA * payoff, acting)
        previous = [] if step.terminated or step.truncated else acting
    return strength


@pytest.mark.parametrize(("seed", "bits", "count"), [(1, 4, 3), (1, 4, 30), (2, 70, 80)])
def test_the_step_agrees_with_a_plain_version(seed, bits, count):
    env, rng = Tangle(seed, bits, actions=3), np.random.default_rng(seed)
    conditions = random_conditions(rng, count, bits)
    rules = [Rule(c, int(rng.integers(3)), rng.random()) for c in conditions]
    agent = ZCS(env, preset="classic", rules=rules, discovery=False, seed=seed).learn(200)
    assert {(s.terminated, s.truncated) for s in env.log} >= {(True, False), (False, True)}
    assert strengths(agent) == pytest.approx(plain_zcs(rules, env.log))


def test_strength_settles_at_the_discounted_reward():
    env = Corridor(["00", "01", "10", "11"], [0, 0, 1])
    agent = ZCS(env, preset="classic", rules=["00:0", "01:0", "10:0"], discovery=False)
    assert strengths(agent.learn(600)) == pytest.approx([GAMMA**2, GAMMA, 1])


def test_breeding_moves_strength_without_making_any():
    env, still = Corridor(["0101", "0101"], [0]), {"learning_rate": 0, "covering_threshold": 0}
    agent = ZCS(env, rules=["####:0 strength=3", "0###:0 strength=5"], ga_rate=1, seed=0, **still)
    assert len(agent.learn(50).rules) == 2 + 2 * 50
    assert sum(strengths(agent)) == pytest.approx(8)


@pytest.mark.parametrize(("strength", "covered"), [(1, True), (4, False)])
def test_a_weak_match_set_gets_a_rule_of_the_mean_strength(strength, covered):
    rules = [f"0:0 strength={strength}", "1:0 strength=9"]
    agent = ZCS(Corridor(["0", "0"], [0]), rules=rules, learning_rate=0, ga_rate=0).learn(1)
    assert strengths(agent) == [strength, 9] + [5] * covered
