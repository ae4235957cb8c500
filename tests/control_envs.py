"""Small envs with real observations, whose good policies are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Pump(gym.Env):
    """A pump clogs. Two gauges show that through noise; the weather and the mains mean nothing.

    A new filter can be fitted only if one is in stock, and bought only if none is.
    """

    names = ("pressure", "heat", "weather", "mains", "stock")
    action_names = ("pump", "fit a filter", "buy a filter")
    observation_space = spaces.Box(-np.inf, np.inf, (5,))
    action_space = spaces.Discrete(3)

    def action_masks(self):
        return np.array([True, self.stock, not self.stock])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dirt, self.stock, self.steps = self.np_random.uniform(0, 0.4), False, 0
        return self.gauges(), {}

    def step(self, action):
        assert self.action_masks()[action], "a forbidden action"
        self.steps += 1
        if action == 1:
            reward, self.dirt, self.stock = -1.0, 0.0, False
        else:
            reward = 1 - 2 * self.dirt**2 - 0.5 * (action == 2)
            self.dirt = min(1.0, self.dirt + self.np_random.uniform(0, 0.12))
            self.stock = self.stock or action == 2
        return self.gauges(), float(reward), False, self.steps == 60, {}

    def gauges(self):
        truth = [900 + 300 * self.dirt, 0.02 + 0.01 * self.dirt, 12, 230, self.stock]
        return self.np_random.normal(truth, [20, 0.002, 8, 4, 0]).astype(np.float32)

    def predict(self, obs, **_):
        """A good policy, from knowing the above."""
        return 0 if obs[0] < 1040 else 1 if obs[4] else 2, None


class Quadrants(gym.Env):
    """Say whether two readings have the same sign, which no straight line tells."""

    observation_space, action_space = spaces.Box(-1, 1, (2,), np.float64), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self.np_random.uniform(-1, 1, 2)
        return self.point, {}

    def step(self, action):
        return self.point, float(action == (self.point.prod() > 0)), True, False, {}


class Puck(gym.Env):
    """Push a puck to the middle of a table. Leaving it alone returns about -30."""

    observation_space = spaces.Dict(
        place=spaces.Box(-np.inf, np.inf, (2,), np.float64),
        speed=spaces.Box(-np.inf, np.inf, (2,), np.float64),
    )
    action_space = spaces.Box(np.float32([-1, 0]), np.float32([1, 10]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed, self.steps = self.np_random.uniform(-1, 1, 2), np.zeros(2), 0
        return {"place": self.place, "speed": self.speed}, {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        self.speed = 0.9 * self.speed + 0.05 * np.array([action[0], action[1] / 5 - 1])
        self.place = self.place + self.speed
        reward = float(-np.linalg.norm(self.place))
        return {"place": self.place, "speed": self.speed}, reward, False, self.steps == 40, {}
