"""The two simplest baselines: a random policy and tabular Q-learning."""

import copy
import random
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.encoding import encoding_for


class RandomPolicy:
    """Takes every action with the same probability, and learns nothing from its steps."""

    always_random = True

    def __init__(self, env: gym.Env, seed: int | None = None) -> None:
        self.num_timesteps = 0
        self._actions = copy.deepcopy(env.action_space)
        self._actions.seed(seed)

    def learn(self, total_timesteps: int, reset_num_timesteps: bool = True) -> Self:
        self.num_timesteps = total_timesteps + (0 if reset_num_timesteps else self.num_timesteps)
        return self

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, None]:
        if episode_start is None:
            return self._actions.sample(), None
        if isinstance(space := self._actions, gym.spaces.Discrete):
            return space.start + space.np_random.integers(space.n, size=len(episode_start)), None
        return np.array([self._actions.sample() for _ in episode_start]), None


class QLearning:
    """One-step Q-learning with a table keyed on the bits that the classifier systems match on."""

    @dataclass(frozen=True)
    class Settings:
        learning_rate: float = 0.5
        gamma: float = 0.8
        epsilon: float = 0.3
        initial_value: float = 0.0

        def __post_init__(self) -> None:
            for name, value in vars(self).items():
                if not isinstance(value, int | float) or not np.isfinite(value):
                    raise ValueError(f"{name} is {value!r}; it must be a number")
                if name != "initial_value" and not 0 <= value <= 1:
                    raise ValueError(f"{name} is {value!r}; it must lie between 0 and 1")

    def __init__(self, env: gym.Env, seed: int | None = None, **settings: float) -> None:
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError(f"Q-learning needs Discrete actions, not {env.action_space}")
        self.env = env
        self.settings = self.Settings(**settings)
        self.num_timesteps = 0
        self.table: dict[bytes, list[float]] = {}
        self._encoding = encoding_for(env)
        self._first_action = int(env.action_space.start)
        self._untried = [self.settings.initial_value] * int(env.action_space.n)
        self._random = random.Random(seed)
        self._values = self._row(env.reset(seed=seed)[0])

    def learn(self, total_timesteps: int, reset_num_timesteps: bool = True) -> Self:
        settings, values = self.settings, self._values
        for _ in range(total_timesteps):
            if self._random.random() < settings.epsilon:
                action = self._random.randrange(len(values))
            else:
                best = max(values)
                action = self._random.choice([a for a, value in enumerate(values) if value == best])
            obs, reward, terminated, truncated, _ = self.env.step(self._first_action + action)
            following = self._row(obs)
            target = float(reward) + (0 if terminated else settings.gamma * max(following))
            values[action] += settings.learning_rate * (target - values[action])
            values = self._row(self.env.reset()[0]) if terminated or truncated else following
        self._values = values
        self.num_timesteps = total_timesteps + (0 if reset_num_timesteps else self.num_timesteps)
        return self

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, None]:
        bits, batched = self._encoding.encode_batch(obs)
        rows = [self.table.get(row.tobytes(), self._untried) for row in bits]
        actions = self._first_action + np.argmax(rows, axis=1)
        return actions if batched else actions[0], None

    def _row(self, obs: Any) -> list[float]:
        key = self._encoding.encode(obs).tobytes()
        if key not in self.table:
            self.table[key] = self._untried.copy()
        return self.table[key]
