"""Tiny envs whose every step is known to the test, and random rules for them."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Step(NamedTuple):
    before: str
    action: int
    reward: float
    after: str
    terminated: bool
    truncated: bool


def as_bits(text):
    return np.array(list(text), np.int8)


def matches(condition, situation):
    return all(symbol in ("#", bit) for symbol, bit in zip(condition, situation, strict=True))


def strengths(agent):
    return [rule.strength for rule in agent.rules]


class Corridor(gym.Env):
    """Shows the situations in turn whatever the action, and then ends or is cut."""

    def __init__(self, situations, rewards, cut=False, actions=1):
        self.observation_space = spaces.MultiBinary(len(situations[0]))
        self.action_space = spaces.Discrete(actions)
        self.situations, self.rewards, self.cut = situations, rewards, cut

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return as_bits(self.situations[0]), {}

    def step(self, action):
        self.at += 1
        over, obs = self.at == len(self.rewards), as_bits(self.situations[self.at])
        return obs, float(self.rewards[self.at - 1]), over and not self.cut, over and self.cut, {}


class Tangle(gym.Env):
    """Random situations joined at random, with rewards of both signs. `log` has every step."""

    def __init__(self, seed, bits=4, actions=2, situations=10, slip=0.0, limit=7):
        self.observation_space = spaces.MultiBinary(bits)
        self.action_space = spaces.Discrete(actions)
        self.rng = rng = np.random.default_rng(seed)
        self.names = sorted({"".join(row) for row in rng.choice(["0", "1"], (situations, bits))})
        self.views = [as_bits(name) for name in self.names]
        shape = len(self.names), actions
        self.leads_to = rng.integers(len(self.names), size=shape)
        self.pays = rng.choice([-0.5, 0.0, 0.0, 0.25, 1.0], shape)
        self.ends = rng.random(shape) < 0.15
        self.slip, self.limit, self.log = slip, limit, []

    def reset(self, *, seed=None, options=None):
        self.at, self.age = self.rng.integers(len(self.names)), 0
        return self.views[self.at], {}

    def step(self, action):
        start = self.at
        move = start, action
        if self.slip and self.rng.random() < self.slip:
            move = self.rng.integers(len(self.names)), action
        self.at, self.age = self.leads_to[move], self.age + 1
        reward, ends = float(self.pays[move]), (bool(self.ends[move]), self.age == self.limit)
        self.log.append(Step(self.names[start], int(action), reward, self.names[self.at], *ends))
        return self.views[self.at], reward, *ends, {}


def random_conditions(rng, count, bits, specified=1.5):
    """With that many positions specified on average, so that long ones still match."""
    care = min(specified / bits, 0.7)
    symbols = rng.choice(list("01#"), (count, bits), p=[care / 2, care / 2, 1 - care])
    return ["".join(row) for row in symbols]
