"""Thresholds follow a sensor that moves, and act as they are printed."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from lcs_agents import PlanningLCS, load
from lcs_agents.encoding import encoding_for
from lcs_agents.encoding.features import Ranges, in_words

STEPS = np.arange(30_000)
NOISE = np.random.default_rng(0).random(len(STEPS))
MOVING = {
    "drift": np.where(STEPS < 3000, STEPS / 300, 10 + NOISE),
    "noisy drift down": -np.minimum(STEPS / 300, 10) - NOISE,
    "long drift": np.minimum(STEPS / 1500, 10) + NOISE,
    "late jump": NOISE + 10 * (STEPS > 18_000),
    "many jumps": NOISE + 5 * np.floor(np.log(STEPS + 1) / np.log(3)),
    "shrinking": np.where(STEPS < 15_000, 10 * NOISE, 5 + NOISE / 10),
    "whole numbers": np.where(STEPS < 3000, STEPS // 3, 1000 + np.floor(16 * NOISE)),
}
LEVELS = {
    "12 tenths": np.arange(8, 20) / 10,
    "40 tenths": np.arange(-10, 30) / 10,
    "1,000 tenths": np.arange(1000) / 10,
    "tenths of a kelvin": np.arange(2900, 3000) / 10,
    "twentieths": np.arange(15) / 20,
    "thousandths": np.arange(3000) / 1000,
}


def seasoned(readings, **options):
    box = spaces.Box(-np.inf, np.inf, (1,), readings.dtype)
    encoding = encoding_for(box, names=["x"], **options)
    for reading in readings[:, None]:
        encoding.learn(encoding.entries.one(reading))
    return encoding


def assert_acts_as_printed(encoding, readings):
    shown = np.array([float(str(reading)) for reading in readings])
    bits, _ = encoding.encode_batch(readings[:, None])
    assert encoding.n_bits >= 4
    for name, column in zip(encoding.bit_names, bits.T, strict=True):
        assert (eval(name, {"x": shown}) == column).all(), name


@pytest.mark.parametrize("name", MOVING)
def test_thresholds_follow_a_sensor_to_where_it_settles(name):
    thresholds = seasoned(MOVING[name]).learned_thresholds["x"]
    assert np.bincount(np.searchsorted(thresholds, MOVING[name][-2000:])).max() < 0.15 * 2000
    assert len(thresholds) < 200


@pytest.mark.parametrize(
    ("readings", "most"),
    [
        (NOISE, 40),
        (np.exp(10 * NOISE), 48),
        (NOISE * (NOISE[::-1] < 0.3), 14),
        (np.sin(STEPS / 230) + NOISE / 20, 48),
        (STEPS * 1.0, 64),
    ],
    ids=["even", "skewed", "mostly 0", "daily", "clock"],
)
def test_a_sensor_that_settles_nowhere_new_gets_few(readings, most):
    assert seasoned(readings).n_bits <= most


class Drifting(gym.Env):
    """Say whether the sensor is above 10.4."""

    observation_space, action_space = spaces.Box(0, 11, (1,)), spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = np.float32([MOVING["drift"][self.steps]])
        return self.reading, {}

    def step(self, action):
        self.steps += 1
        return self.reading, float(action == (self.reading[0] > 10.4)), True, False, {}


def test_the_planner_learns_after_a_drift(tmp_path):
    agent = load(PlanningLCS(Drifting(), seed=0).learn(12_000).save(tmp_path / "agent"))
    readings = np.linspace(10, 11, 200)
    assert np.mean(agent.predict(readings[:, None])[0] == (readings > 10.4)) >= 0.95


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", LEVELS)
def test_a_learned_threshold_lies_between_the_levels(name, dtype):
    levels = LEVELS[name].astype(dtype)
    for seed in range(3):
        encoding = seasoned(np.random.default_rng(seed).choice(levels, 3000))
        assert_acts_as_printed(encoding, levels)
        if name != "twentieths":  # the first few may all be tenths
            thresholds = np.array(encoding.learned_thresholds["x"])
            assert np.abs(thresholds[:, None] - levels).min() > 1e-4


@pytest.mark.parametrize("divisor", [3, 60, 255])
def test_levels_that_are_not_decimal_act_as_printed(divisor):
    levels = np.float32(np.arange(256) / divisor)
    assert_acts_as_printed(seasoned(np.random.default_rng(0).choice(levels, 3000)), levels)


def test_a_level_that_shows_late_is_on_no_threshold():
    encoding = seasoned(np.float32([1.1, 1.3] * 20 + [1.2] * 3))
    assert encoding.bit_names == ("x > 1.15", "x > 1.25")


@pytest.mark.parametrize("bins", [5, 10, 15, 30])
def test_even_ranges_act_as_printed(bins):
    encoding = encoding_for(spaces.Box(0, 3, (1,)), names=["x"], bins=bins)
    assert_acts_as_printed(encoding, np.float32(np.arange(30_001) / 10_000))
    assert encoding.features[0].thresholds == pytest.approx(np.arange(1, bins) * 3 / bins, abs=1e-3)


@pytest.mark.parametrize("start", [1_700_000_000_123, 1_700_000_000_123_456])
def test_the_time_keeps_all_its_digits(start):
    times = start + np.random.default_rng(0).integers(500, size=2000).astype(float)
    assert_acts_as_printed(seasoned(times), times)


def test_words_keep_all_their_digits():
    times = (1_700_000_000_123, 1_700_000_000_124.5)
    assert in_words("10", [Ranges("t", times)]) == ["1700000000123 < t <= 1700000000124.5"]
    assert in_words("1#", [Ranges("t", times, whole=True)]) == ["t >= 1700000000124"]
    assert in_words("0", [Ranges("x", (0.1 + 0.2,))]) == ["x <= 0.30000000000000004"]
