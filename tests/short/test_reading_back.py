"""What a policy prints is the same policy, and acts as a plain reference says."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lcs_agents import ShortPolicy, load
from lcs_agents.base.short_policy import blank_rules
from lcs_agents.encoding import encoding_for
from lcs_agents.encoding.features import Ranges
from lcs_agents.encoding.levels import level_count, levels_of
from lcs_agents.fitting.clauses import Clause, as_rules, choices_by
from lcs_agents.short.parsing import parse_guards
from short.cases import ROUND, Reference, env_of, episode, examples, policies, predicted, reread

STORED = Path(__file__).parents[1] / "agents" / "stored" / "version-2"
# As version 0.2 printed those files.
PRINTED = {
    "short-blackjack": """\
1. obs[0] is 0 to 12 or 14 and 3 <= obs[1] <= 6 and obs[2] is 1: action 0
2. 0 <= obs[0] <= 16 and obs[1] is 0, 1 or 10: action 1
3. 15 <= obs[0] <= 31 and obs[1] is 0 to 7 or 10 and obs[2] is 0: action 0
4. obs[0] is 0 to 14, 16 or 17: action 1
5. otherwise: action 0""",
    "short-cartpole": """\
1. obs[0] <= 0.5 and obs[2] > 0.1 and obs[3] > -0.2: action 1
2. obs[1] > -0.2 and obs[3] <= 0: action 0
3. obs[1] > -1 and obs[2] <= -0.06 and obs[3] > -0.5: action 0
4. otherwise: action 1""",
    "short-maze": """\
1. obstacle to the north: go south-east
2. food to the north-west: go north-west
3. empty to the north-east and empty to the south and empty or obstacle to the south-west and \
empty to the north-west: go west
4. obstacle to the east: go north-west
5. empty to the south and empty to the north-west: go south-west
6. obstacle or food to the west: go north
7. empty to the south-east: go south
8. food to the south-east: go south-east
9. otherwise: go east""",
}
ENVS = {
    "a maze": lambda: gym.make("Maze4-v0"),
    "Woods2": lambda: gym.make("Woods2-v0"),
    "frames": lambda: gym.wrappers.FrameStackObservation(gym.make("Wood1-v0"), 2),
    "bits": lambda: gym.make("Multiplexer6-v0"),
    "sets": lambda: gym.make("Blackjack-v1"),
    "one number": lambda: gym.make("Taxi-v4"),
    "ranges": lambda: gym.make("MountainCar-v0"),
}


@examples(150)
@given(policies(ROUND | st.floats(-1e100, 1e100)))
def test_printed_rules_read_back_as_the_same(case):
    env, rules = case
    assert reread(env, rules).rules == rules


@examples(80)
@given(policies())
def test_a_policy_acts_as_the_reference_does(case):
    policy, reference = ShortPolicy.of(case[1]), Reference(case[1])
    steps = list(episode(policy, 0))
    assert list(predicted(policy, steps)) == [reference.act(*step) for step in steps]


def random_runs(rng, feature):
    count = level_count(feature)
    if isinstance(feature, Ranges):
        return (tuple(sorted(rng.integers(count, size=2).tolist())),)
    accepted = (rng.random(count) < 0.6) | (np.arange(count) == rng.integers(count))
    edges = np.flatnonzero(np.diff(accepted, prepend=False, append=False))
    return tuple((first, stop - 1) for first, stop in edges.reshape(-1, 2).tolist())


@pytest.mark.parametrize("kind", ENVS)
def test_every_list_that_compact_can_make_reads_back_and_acts_alike(kind):
    env, rng = ENVS[kind](), np.random.default_rng(0)
    encoding, actions = encoding_for(env, bins=8), blank_rules(env, None).actions
    observations = [env.reset(seed=seed)[0] for seed in range(40)]
    levels = levels_of(np.array(list(map(encoding.encode, observations))), encoding.features)
    masks = rng.random((40, actions.count)) < 0.7
    masks[:, -1] = True
    for _ in range(15):
        clauses = []
        for size in (*rng.integers(3, size=4), 0):
            chosen = rng.integers(len(encoding.features), size=size).tolist()
            accepts = {index: random_runs(rng, encoding.features[index]) for index in chosen}
            clauses.append(Clause(accepts, int(rng.integers(actions.count))))
        rules = as_rules(clauses, encoding, actions)
        typed = ShortPolicy(env, str(rules))
        assert typed.rules == rules
        acts = [
            typed.predict(o, action_masks=m)[0] for o, m in zip(observations, masks, strict=True)
        ]
        assert acts == choices_by(clauses, levels, masks).tolist()


@pytest.mark.parametrize("name", PRINTED)
def test_an_older_printout_is_the_policy_in_its_file(name):
    saved = load(STORED / f"{name}.zip")
    assert ShortPolicy(saved.env_recipe["id"], PRINTED[name]).rules.rules == saved.rules.rules


def test_an_older_printout_with_masks_goes_on_after_otherwise():
    text = """\
A rule whose action is masked is skipped. If all are, the first allowed action is taken.
1. a <= 0: 10
2. otherwise: action -2
3. otherwise: to the left"""
    policy = ShortPolicy(env_of(["a"], ["action -2", "to the left", "10"]), text)
    masks = [[1, 1, 1], [1, 1, 0], [0, 1, 0]]
    assert policy.predict([[0]] * 3, action_masks=masks)[0].tolist() == [2, 0, 1]


def test_a_maze_is_printed_in_words_and_a_name_may_be_one_of_them():
    text = "if not food F or food G to the north and hungry: go east\notherwise: go north"
    assert str(ShortPolicy("Woods2-v0", text).rules) == text
    names = [*map(str, range(17)), "hungry"]
    text = "if hungry > 0.5 and hungry: go east\notherwise: go north"
    first, second = ShortPolicy("Wood1-v0", text, {"names": names}).rules[0].conditions
    assert (first.left.lone_source, second.left.lone_source) == ("hungry", "16")


@pytest.mark.parametrize("own", ["", "never high if setpoint > 0\n"])
@pytest.mark.parametrize("ban", ["never low", "never low if temp > 1", "never off if temp < 1"])
def test_bans_that_rules_take_up_act_as_they_did(own, ban):
    text = own + "if temp > 0: low\notherwise: high"
    rules, points = ShortPolicy(env_of(), text).rules, np.indices((4, 2)).reshape(2, -1).T - [1, 0]
    obeying = ShortPolicy.of(rules.obeying(parse_guards(ban, rules).bans))
    expected = ShortPolicy(env_of(), f"{ban}\n{text}").predict(points)[0]
    assert obeying.predict(points)[0].tolist() == expected.tolist()
