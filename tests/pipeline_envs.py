"""Small envs as users write them, and the plain loops that results are checked against."""

import runpy

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium import wrappers as w


class Track(gym.Env):
    """A cart must stay near the middle of its track."""

    observation_names = ("place", "wind")
    observation_space = spaces.Box(np.float32([10, -1]), np.float32([30, 1]))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.np_random.uniform(14, 26), 0
        return self.shown(), {}

    def step(self, action):
        self.place = min(max(self.place + self.push(action) + self.wind / 2, 10), 30)
        self.time += 1
        return self.shown(), -abs(self.place - 20), False, self.time >= 12, {}

    def get_action_meanings(self):  # SB3's StickyActionEnv asks
        return ["NOOP", "RIGHT"]

    def push(self, action):
        return 2 * int(action) - 1

    def shown(self):
        self.wind = self.np_random.uniform(-1, 1)
        return np.float32([self.place, self.wind])


class DictTrack(Track):
    observation_space = spaces.Dict(
        place=spaces.Box(10, 30, (1,)), wind=spaces.Box(-1, 1, (1,)), sort_keys=False
    )

    def shown(self):
        place, wind = super().shown()[:, None]
        return {"place": place, "wind": wind}


class SmoothTrack(Track):
    action_space = spaces.Box(-2, 2, (1,))

    def push(self, action):
        return float(action[0])


class Battery(gym.Env):
    """Selling always pays, and only the mask keeps the charge from falling below 0."""

    observation_names = ("charge", "price")
    action_names = ("wait", "buy", "sell")
    observation_space = spaces.Box(-5, 5, (2,))
    action_space = spaces.Discrete(3)

    def action_masks(self):
        return np.array([True, self.charge <= 0.9, self.charge >= 0.25])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.charge, self.time = self.np_random.uniform(0.1, 1), 0
        return self.shown(), {}

    def step(self, action):
        reward = (0, -0.3 * self.price, self.price)[action]
        self.charge += (0, 0.13, -0.17)[action]
        self.time += 1
        return self.shown(), reward, False, self.time >= 24, {}

    def shown(self):
        self.price = self.np_random.uniform(0.5, 1)
        return np.float32([self.charge, self.price])


class Lamp(gym.Env):
    """The lamp should be on from minute 1,080. `ending` is how the env itself ends the day."""

    observation_space = spaces.MultiBinary(1)
    action_space = spaces.Discrete(2)

    def __init__(self, ending=None):
        self.ending = ending

    def reset(self, *, seed=None, options=None):
        self.minute = 0
        return np.int8([0]), {}

    def step(self, action):
        reward = float(action == (self.minute >= 1080))
        self.minute += 1
        ends = [self.minute >= 1440 and self.ending == kind for kind in ("terminated", "truncated")]
        return np.int8([self.minute >= 1080]), reward, *ends, {}


def clipped_and_normalised(env):
    """As CleanRL's scripts wrap an env."""
    env = w.NormalizeObservation(env)
    env = w.TransformObservation(env, lambda obs: np.clip(obs, -10, 10), env.observation_space)
    return w.TransformReward(w.NormalizeReward(env), lambda reward: np.clip(reward, -10, 10))


def played(act, env, seeds):
    """The return of each episode, and every observation with the action that it got."""
    returns, steps = [], []
    for seed in seeds:
        obs, _ = env.reset(seed=seed)
        total, is_over = 0.0, False
        while not is_over:
            steps.append((obs, act(obs)))
            obs, reward, terminated, truncated, _ = env.step(steps[-1][1])
            total, is_over = total + reward, terminated or truncated
        returns.append(total)
    return returns, steps


def acting(policy):
    return lambda obs: policy.predict(obs)[0][()]


def exported(policy, folder):
    return runpy.run_path(str(policy.export(folder / "policy.py")))["act"]
