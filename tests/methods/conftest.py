from itertools import product

import gymnasium as gym
import pytest

import lcs_gym  # noqa: F401


@pytest.fixture(scope="session")
def tolman_rules():
    """A rule for each of the three steps to the food."""
    env = gym.make("Tolman1-v0")
    bits = len(env.observation_space.bit_names) - 1
    for path in product(range(env.action_space.n), repeat=3):
        obs, rules = env.reset(seed=0)[0], []
        for action in path:
            rules.append(f"{''.join(str(int(bit)) for bit in obs[:bits])}:{action}")
            obs, _, terminated, _, _ = env.step(action)
        if terminated:
            return rules
    raise AssertionError("Tolman1 has no path of three steps")
