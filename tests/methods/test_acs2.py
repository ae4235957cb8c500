"""ACS2 without replay against Butz and Stolzmann's description."""

from functools import partial

import numpy as np
import pytest

from lcs_agents import ACS2
from lcs_agents.rules.rule import Rule
from methods.worlds import Corridor, Tangle, matches

BETA, GAMMA = 0.05, 0.95

classic = partial(ACS2, preset="classic", seed=0)


def effect_of(before, after):
    return "".join("#" if old == new else new for old, new in zip(before, after, strict=True))


def qualities(agent):
    return {f"{rule.condition}>{rule.effect}": rule.strength for rule in agent.rules}


def plain_acs2(rules, log):
    quality, payoff = [r.strength for r in rules], [r.payoff for r in rules]
    for step in log:
        acting = [
            i
            for i, rule in enumerate(rules)
            if rule.action == step.action and matches(rule.condition, step.before)
        ]
        for i in acting:
            was_right = rules[i].effect == effect_of(step.before, step.after)
            quality[i] += BETA * (was_right - quality[i])
        votes = [
            quality[i] * payoff[i]
            for i, rule in enumerate(rules)
            if rule.effect.strip("#") and matches(rule.condition, step.after)
        ]
        target = step.reward + (0 if step.terminated else GAMMA * max(votes, default=0))
        for i in acting:
            payoff[i] += BETA * (target - payoff[i])
    return quality, payoff


@pytest.mark.parametrize(("seed", "bits"), [(0, 3), (1, 4), (2, 70)])
def test_the_update_agrees_with_a_plain_version(seed, bits):
    env, rules = Tangle(seed, bits, slip=0.2), []
    for (start, action), end in np.ndenumerate(env.leads_to):
        before, effect = env.names[start], effect_of(env.names[start], env.names[end])
        condition = "".join("#" if e == "#" else b for b, e in zip(before, effect, strict=True))
        rules.append(Rule(condition, action, 0.5, {"payoff": 0.1 * start}, effect=effect))
    agent = classic(env, rules=rules, discovery=False).learn(300)
    quality, payoff = plain_acs2(rules, env.log)
    assert [rule.strength for rule in agent.rules] == pytest.approx(quality)
    assert [rule.payoff for rule in agent.rules] == pytest.approx(payoff)


def test_covering_specifies_just_what_changed():
    assert qualities(classic(Corridor(["0101", "0011"], [0])).learn(1)) == {"#10#>#01#": 0.5}


def test_a_rule_that_missed_a_change_has_a_child_that_foresees_it():
    rules = [Rule("0##", 0, 0.8, effect="1##")]
    agent = classic(Corridor(["000", "110"], [0]), rules=rules, learning_rate=0.25).learn(1)
    # Covering comes up with the child again, which then counts as a success of it.
    assert qualities(agent) == pytest.approx({"0##>1##": 0.6, "00#>11#": 0.6 + 0.25 * 0.4})


def test_a_marked_rule_that_is_right_has_a_child_that_tells_the_cases_apart():
    env = Corridor(["001", "001"], [0])
    agent = classic(env, rules=[Rule("0##", 0, 0.8, effect="1##")]).learn(1)
    env.situations = ["000", "100"]
    learned = qualities(agent.learn(1))
    assert learned.keys() == {"0##>1##", "###>###", "0#0>1##"}
    assert learned["0#0>1##"] == pytest.approx(0.8 * (1 - BETA))


def test_an_inadequate_rule_is_deleted():
    agent = classic(Corridor(["0", "0"], [0]), rules=[Rule("0", 0, 0.11, effect="1")])
    assert "0>1" in qualities(agent.learn(1))
    assert "0>1" not in qualities(agent.learn(1))


def test_genetic_generalisation_makes_reliable_rules_more_general():
    def specified(genetic):
        agent = classic("Maze4-v0", genetic_generalisation=genetic).learn(40_000)
        reliable = [rule for rule in agent.rules if rule.strength > 0.9]
        counts = [len(rule.condition) - rule.condition.count("#") for rule in reliable]
        return np.average(counts, weights=[rule.numerosity for rule in reliable])

    assert specified(True) < specified(False)
