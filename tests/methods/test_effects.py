"""The effects in words, from steps whose causes are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

from lcs_agents.encoding.amounts import any_actions
from lcs_agents.methods.control.effects import effects_in_words

FIELDS = [("state", "f8", 2), ("action", "f4", (1,)), ("reward", "f8"), ("next", "f8", 2)]


def tank_effects(count):
    """A tank leaks above level 5, and overflows above 10. Its size never varies."""
    rng, steps = np.random.default_rng(0), np.zeros(count, [*FIELDS, ("ended", "?")])
    level, flow = rng.integers(10, size=count), rng.integers(3, size=count)
    steps["state"] = steps["next"] = 0.1
    steps["state"][:, 0], steps["action"][:, 0] = level, flow - 1
    steps["next"][:, 0] = level + flow - 0.1 * level * (level > 5)
    steps["reward"], steps["ended"] = -flow, steps["next"][:, 0] > 10
    env = SimpleNamespace(action_space=spaces.Box(0, 2, (1,)))
    return effects_in_words(steps, ["level", "size"], any_actions(env, ["flow"]))


def test_the_rules_are_the_envs_own_cases_in_its_own_units():
    assert [effect[:2] for effect in tank_effects(1000)] == [
        ("level <= 5", "change of level = flow; change of size = 0; reward = -flow"),
        ("level > 5", "change of level = -0.1 level + flow; change of size = 0; reward = -flow"),
        ("next level > 9.2", "chance of ending = 1"),
    ]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_too_few_steps_to_split_give_one_rule(count):
    first = tank_effects(count)[0]
    assert (first.condition, first.steps) == ("", count)
