"""A printed threshold is the one that acts."""

import re

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents import PlanningLCS, ShortPolicy, load
from pipeline_envs import exported

NOON = 1_700_000_000_000  # in epoch milliseconds


class Gauge(gym.Env):
    """Action 1 is right for the readings above the `limit`."""

    observation_names = ("reading",)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, readings, limit):
        self.readings, self.limit = readings, limit
        self.observation_space = gym.spaces.Box(0, 2 * NOON, (1,), readings.dtype.type)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = self.np_random.choice(self.readings, 1)
        return self.reading, {}

    def step(self, action):
        return self.reading, float(action == (self.reading[0] > self.limit)), True, False, {}


GAUGES = {
    "float32 tenths": lambda: Gauge(np.float32(np.arange(5, 20) / 10), 1.25),
    "many tenths": lambda: Gauge(np.float32(np.arange(100) / 10), 4.05),
    "milliseconds": lambda: Gauge(NOON + 7.0 * np.arange(300), NOON + 1000),
    "whole milliseconds": lambda: Gauge(NOON + np.arange(12), NOON + 5),
}


@pytest.mark.parametrize("name", GAUGES)
def test_a_reader_of_the_rules_takes_the_same_branch(name, tmp_path):
    env = GAUGES[name]()
    agent, batch = PlanningLCS(env, seed=0).learn(1500), env.readings[:, None]
    short = agent.compact(batch, max_rules=2)
    pattern = r"if reading (<=|>=?) ([\d.e+]+): action (\d)\notherwise"
    sign, cut, action = re.match(pattern, str(short.rules)).groups()
    as_shown = np.array([float(str(reading)) for reading in env.readings])
    holds = {"<=": np.less_equal, ">=": np.greater_equal, ">": np.greater}[sign]
    expected = np.where(holds(as_shown, float(cut)), int(action), 1 - int(action))
    assert np.mean(expected == (env.readings > env.limit)) > 0.95
    for policy in (short, load(short.save(tmp_path / "short"))):
        assert policy.predict(batch)[0].tolist() == expected.tolist()
    for policy in (short, agent):
        act = exported(policy, tmp_path)
        assert [act(obs) for obs in batch] == policy.predict(batch)[0].tolist()
    cuts = [float(name.split()[-1]) for name in agent.bit_names]
    assert cuts == agent.encoding.learned_thresholds["reading"]


@pytest.mark.parametrize("value", [1.2, 1.3])  # float32 rounds the first up, the second down
def test_a_float32_reading_equals_the_threshold_that_it_prints_as(value, tmp_path):
    env, obs = GAUGES["float32 tenths"](), np.float32([value])
    for sign, holds in {"<=": True, ">=": True, "<": False, ">": False}.items():
        policy = ShortPolicy(env, f"if reading {sign} {value}: action 1\notherwise: action 0")
        assert policy.predict(obs)[0] == exported(policy, tmp_path)(obs) == holds
    agent = PlanningLCS(env, encoding={"thresholds": [[value]]}, rules=["0:0", "1:1"])
    assert agent.predict(obs)[0] == exported(agent, tmp_path)(obs) == 0
