"""Small envs with real observations, whose good policies are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lcs_agents import evaluate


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


class Ferry(gym.Env):
    """Steer to the middle of a river. The rudder acts two steps late, and the banks end a trip.

    The reward is the fall of the distance. With `choices`, an empty ferry may not go right.
    """

    observation_names = ("place", "cars")
    observation_space = spaces.Box(np.array([-9.0, 0]), np.array([9.0, 3]), dtype=np.float64)

    def __init__(self, choices=False):
        self.choices, self.taken = choices, []
        self.action_names = ("left", "wait", "right") if choices else ("rudder",)
        self.action_space = spaces.Discrete(3) if choices else spaces.Box(-2, 4, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.cars = self.np_random.uniform(-1, 1), self.np_random.integers(4)
        self.pushes = [0, 0]
        self.taken.append([])
        return self.seen()

    def step(self, action):
        self.taken[-1].append((self.place, self.cars, np.ravel(action)[0]))
        self.pushes.append(action - 1 if self.choices else (action[0] - 1) / 3)
        before, self.cars = abs(self.place), (self.cars + 1) % 4
        self.place += 0.2 * self.pushes.pop(0) + self.np_random.normal(0, 0.01)
        obs, info = self.seen()
        ends = bool(abs(self.place) > 2), len(self.taken[-1]) == 20
        return obs, float(before - abs(self.place)), *ends, info

    def seen(self):
        info = {"action_mask": np.int8([1, 1, self.cars > 0])} if self.choices else {}
        return np.array([self.place, self.cars]), info


class Dial(gym.Env):
    """Shows what `read(rng, step)` gives, and pays `pay(obs, action)`, for `length` steps."""

    def __init__(self, read, pay, actions=None, length=10, terminates=False):
        self.read, self.pay, self.length, self.terminates = read, pay, length, terminates
        size = len(read(np.random.default_rng(0), 0))
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = actions or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.obs = 0, np.array(self.read(self.np_random, 0), float)
        return self.obs, {}

    def step(self, action):
        self.steps += 1
        reward, is_over = float(self.pay(self.obs, action)), self.steps == self.length
        self.obs = np.array(self.read(self.np_random, self.steps), float)
        return self.obs, reward, is_over and self.terminates, is_over and not self.terminates, {}


def log_of(env, steps):
    """The columns of a log of random actions, without `truncated`."""
    env.action_space.seed(0)
    log, (obs, _) = [], env.reset(seed=0)
    for _ in range(steps):
        after, reward, ended, truncated, _ = env.step(action := env.action_space.sample())
        log.append((obs, action, reward, after, ended))
        obs = env.reset()[0] if ended or truncated else after
    return list(map(np.array, zip(*log, strict=True)))


def learned(agent, env, goal, most_steps, episodes=20):
    """It stops once it returns more than `goal`, so a generous budget costs no time."""
    while (found := evaluate(agent, env, episodes).mean_return) <= goal:
        assert agent.num_timesteps < most_steps, f"{agent} returns {found}:\n{agent.rules}"
        agent.learn(max(400, agent.num_timesteps // 4), reset_num_timesteps=False)
    return agent


#: For tests in which it does not matter how well a ControlLCS learns.
HASTY = {"seed": 0, "threads": 1, "effort": 0.01}
NOT_YET = "ignore:.*has not yet found rules"
