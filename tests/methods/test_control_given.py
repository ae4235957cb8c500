"""What a user gives a ControlLCS: guards, derived inputs, rules to start from, and limits."""

import re
import runpy
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from control_envs import HASTY, NOT_YET, Dial, Ferry, Pump, Quadrants
from lcs_agents import ControlLCS, ShortPolicy, evaluate, load

pytestmark = pytest.mark.filterwarnings(NOT_YET)


def one(make):
    return (env := make()), [env]


def sb3(make):
    return (env := DummyVecEnv([make] * 3)), env.envs


def gymnasium(make):
    return (env := gym.vector.SyncVectorEnv([make] * 3)), env.envs


@pytest.mark.parametrize("vector", [one, sb3, gymnasium])
@pytest.mark.parametrize("choices", [False, True])
def test_guards_hold_on_every_step_and_come_first(vector, choices, tmp_path):
    env, parts = vector(partial(Ferry, choices))
    first, second = ("wait", "left") if choices else ("rudder = 1", "rudder = 0.5 cars")
    lines = [f"if place > 0.6: {first}", f"else if total(cars) > 20: {second}"]
    guards = "\n".join(lines + ["never left if place < -0.5"] * choices)
    agent = ControlLCS(env, **HASTY, guards=guards).learn(700)
    acted, free = [0, 0], set()
    for episode in (episode for part in parts for episode in part.taken):
        total = 0
        for place, cars, action in episode:
            total += cars
            if choices and place < -0.5:
                assert action != 0
            elif place > 0.6 or total > 20:
                assert action == (1 if place > 0.6 else 0 if choices else cars / 2)
                acted[int(place > 0.6)] += 1
            else:
                free.add(action)
    assert min(acted) > 10 and len(free) >= 3
    printed = [line for line in str(agent.rules).splitlines() if not line.startswith("never")]
    assert printed[:2] == lines and agent.rule_count >= 3
    for policy in agent, agent.compact(max_rules=1), load(agent.save(tmp_path / "agent")):
        assert policy.predict([0.7, 1])[0] == 1 and lines[0] in str(policy.rules)
    source = agent.export(tmp_path / "policy.py").read_text()
    assert 0 < source.index("> 0.6") < source.index("> 20")


def test_an_exported_guard_overrules_the_rules(tmp_path):
    agent = ControlLCS(Ferry(), guards="if place > 0.6: rudder = 1", rules="always: rudder = 3")
    act = runpy.run_path(agent.export(tmp_path / "policy.py"))["act"]
    assert np.ravel([act([0.7, 0]), act([0.5, 0])]).tolist() == [1, 3]


def test_a_derived_input_is_remembered_and_can_be_all_that_a_rule_needs():
    env = Dial(lambda rng, _: rng.uniform(-1, 1, 2), lambda obs, a: a == (obs[0] > obs[1]))
    inputs = "gap = obs[0] - obs[1]\nsum = total(obs[0])\nlast = previous(action)"
    agent = ControlLCS(env, **HASTY | {"effort": 0.1}, inputs=inputs, max_terms=1).learn(1000)
    states, taken = (
        agent.arrays()["steps"][name].reshape(100, 10, -1) for name in ("state", "action")
    )
    assert states[..., 2] == pytest.approx(states[..., 0] - states[..., 1])
    assert states[..., 3] == pytest.approx(states[..., 0].cumsum(axis=1))
    assert np.array_equal(states[:, 1:, 4], taken[:, :-1, 1]) and not states[:, 0, 4].any()
    assert "if gap " in str(agent.rules) and evaluate(agent, env, 30).mean_return > 8.5


ODD_RULES = {
    "sets": "if cars is 0, 2: left\nelse if cars is not 1 and place != 0: right\notherwise: wait",
    "memory": "if total(place, 3) > 1: left\nif previous(place, 2) < 0: right\notherwise: wait",
    "inputs": "lead = place + previous(rudder)\nalways: rudder = 1 - lead - total(lead)",
    "bans": "never left if cars > 2\nif place > 0: left\notherwise: wait",
    "maskable last": "if place > 0: left\notherwise: right",
    "constant": "always: left",
}


@pytest.mark.parametrize("name", ODD_RULES)
def test_given_rules_are_the_policy_until_something_beats_them(name, tmp_path):
    make, text = partial(Ferry, name != "inputs"), ODD_RULES[name]
    (tmp_path / "rules.txt").write_text(text)
    agent, typed = (
        ControlLCS(make(), **HASTY, rules=tmp_path / "rules.txt"),
        ShortPolicy(make(), text),
    )
    assert agent.rules == typed.rules
    with pytest.warns(UserWarning, match="than those that it was given"):
        agent.learn(150)
    assert evaluate(agent, make(), 5) == evaluate(typed, make(), 5)
    memory = None
    for place, cars, action in agent.env.taken[0]:  # its first episode is theirs, without noise
        mask = [1, 1, cars > 0] if name != "inputs" else None
        own, memory = typed.predict([place, cars], memory, action_masks=mask)
        assert action == own
    loaded = load(agent.learn(500).save(tmp_path / "agent"))
    assert loaded.rules == agent.rules and agent.compact(max_rules=1).rule_count == 1
    assert evaluate(agent, make(), 40).mean_return > evaluate(typed, make(), 40).mean_return - 0.2


@pytest.mark.parametrize("again", [False, True])
def test_what_an_agent_with_guards_printed_is_a_start(again):
    given = {"guards": "if lead > 1: rudder = -2", "inputs": "lead = 2 place - previous(place)"}
    first = ControlLCS(Ferry(), **HASTY, **given, rules="always: rudder = 1 - lead").learn(400)
    second = ControlLCS(Ferry(), **HASTY, rules=str(first.rules), **given if again else {})
    assert str(second.rules) == str(first.rules) and second.rule_count == first.rule_count
    assert str(second.learn(400).rules).count("lead > 1:") <= 1


def most_terms(policy):
    return max((len(c.left.terms) for rule in policy.rules for c in rule.conditions), default=0)


@pytest.mark.parametrize("make", [Quadrants, Pump, Ferry])
def test_max_rules_of_1_gives_one_rule(make):
    agent = ControlLCS(make(), **HASTY, max_rules=1).learn(600)
    assert agent.rule_count == len(agent.rules) == 1 and "always: " in str(agent.rules)


def test_no_policy_that_is_tried_breaks_the_limits():
    """The start has more rules than that once its set is spelled out."""
    env = Dial(
        lambda rng, _: [rng.uniform(-1, 1), rng.integers(3)],
        lambda obs, action: action == (obs[1] != 1 and obs[0] > 0),
    )
    start = "if obs[1] is 0, 2 and obs[0] > 0.2: 1\notherwise: 0"
    agent = ControlLCS(env, **HASTY | {"effort": 0.05}, rules=start, max_rules=2, max_terms=1)
    for _ in range(4):
        for text in agent.learn(200, reset_num_timesteps=False).arrays()["contestants"]:
            policy = ShortPolicy(env, str(text))
            assert policy.rule_count <= 2 and most_terms(policy) <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rules": "if place > 0: left\notherwise: wait", "max_rules": 1}, "max_rules is 1"),
        ({"rules": "if place > cars: left\notherwise: wait", "max_terms": 1}, "max_terms is 1"),
        ({"rules": "if place > 0: left"}, "otherwise"),
        ({"guards": "if plaec > 0: left"}, "did you mean 'place'"),
        ({"threads": 0}, "threads"),
    ],
)
def test_what_cannot_be_kept_to_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ControlLCS(Ferry(True), **arguments)


def slanted():
    return Dial(lambda rng, _: rng.uniform(-1, 1, 2), lambda obs, a: a == (obs[0] > obs[1] / 2))


@cache
def on_a_slant():
    rules = "if obs[0] > 0.9: 1\nelse if obs[0] - 0.5 obs[1] > 0: 1\notherwise: 0"
    return ControlLCS(slanted(), **HASTY | {"effort": 0.05}, rules=rules).learn(605)


@pytest.mark.parametrize(
    "limits", [{"max_rules": 1}, {"max_terms": 1}, {"max_rules": 2, "max_terms": 1}]
)
def test_compact_keeps_its_limits_tells_the_truth_and_changes_nothing(limits, tmp_path):
    agent = on_a_slant()
    before, draws = agent.arrays(), [agent.generator, agent.env.np_random]
    before = {name: array.tobytes() for name, array in before.items()}
    states = [each.bit_generator.state for each in draws]
    short = agent.compact(**limits)
    assert type(short) is ShortPolicy and short.rule_count <= limits.get("max_rules", 8)
    assert most_terms(short) <= limits.get("max_terms", 2) and most_terms(agent) == 2
    said = re.findall(r"interval (\S+) to ([^)]+)", short.agreement)
    for (low, high), each in zip(np.array(said, float), (short, agent), strict=True):
        margin = (high - low) / 2 + 0.05
        assert low - margin <= evaluate(each, slanted(), 200).mean_return <= high + margin
    assert {name: array.tobytes() for name, array in agent.arrays().items()} == before
    assert [each.bit_generator.state for each in (agent.generator, agent.env.np_random)] == states
    unplayed = load(agent.save(tmp_path / "agent")).compact(**limits)
    assert "no real episode has confirmed" in unplayed.agreement and unplayed.rules == short.rules


def test_compact_needs_a_model_only_for_limits():
    agent = ControlLCS(Ferry(), rules="always: rudder = place")
    assert agent.compact().rules == agent.rules
    with pytest.raises(ValueError, match="no model yet"):
        agent.compact(max_rules=1)
