"""The two simplest baselines: a random policy and tabular Q-learning."""

import copy
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any, Self

import gymnasium as gym
import numpy as np

from lcs_agents.encoding import encoding_for
from lcs_agents.encoding.actions import actions_for
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.wrappers import moved_entries
from lcs_agents.envs import checked_reward, leaves, mask_reader
from lcs_agents.envs.normalisers import RewardUnits

_GOLDEN = (5**0.5 - 1) / 2


class RandomPolicy:
    """Takes every action with the same probability, and learns nothing from its steps."""

    always_random = True

    def __init__(self, env: gym.Env, seed: int | None = None) -> None:
        self.num_timesteps = 0
        self._actions = copy.deepcopy(env.action_space)
        self._actions.seed(seed)
        self._observations = env.observation_space
        self._table: Any = None

    def learn(self, total_timesteps: int, reset_num_timesteps: bool = True) -> Self:
        self.num_timesteps = total_timesteps + (0 if reset_num_timesteps else self.num_timesteps)
        return self

    def predict(
        self,
        obs: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        space, path, leaf = self._actions, *leaves(self._observations)[0]
        shape = np.shape(reduce(getitem, path, obs))
        count = shape[0] if len(shape) > len(leaf.shape or ()) else None
        if action_masks is None and not isinstance(space, gym.spaces.Discrete):
            return (
                np.array([space.sample() for _ in range(count)]) if count else space.sample()
            ), None
        self._table = self._table or actions_for(space)
        draws = space.np_random.random((count or 1, self._table.count))
        draws *= True if action_masks is None else self._table.allowed(action_masks)
        actions = self._table.to_env_batch(draws.argmax(axis=1))
        return (actions if count else actions[0]), None


class QLearning:
    """One-step Q-learning with a table keyed on the bits that the classifier systems match on."""

    acts_one_way = True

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
        self.env = env
        self.settings = self.Settings(**settings)
        self.num_timesteps = 0
        self.table: dict[bytes, list[float]] = {}
        self._encoding, self._actions = encoding_for(env), actions_for(env)
        self._untried = [self.settings.initial_value] * self._actions.count
        self._random = random.Random(seed)
        self._salt = self._random.getrandbits(32)
        self._read_mask, self._reward_units = mask_reader(env), RewardUnits(env)
        self._at = self._row(*env.reset(seed=seed))

    def learn(self, total_timesteps: int, reset_num_timesteps: bool = True) -> Self:
        settings = self.settings
        for _ in range(total_timesteps):
            values, options = self._at
            if self._random.random() >= settings.epsilon:
                best = max(values[action] for action in options)
                options = [action for action in options if values[action] == best]
            action = self._random.choice(options)
            obs, reward, terminated, truncated, info = self.env.step(self._actions.to_env(action))
            following, options = self._at = self._row(obs, None if terminated else info)
            future = 0 if terminated else settings.gamma * max(following[a] for a in options)
            target = self._reward_units([checked_reward(reward)])[0] + future
            values[action] += settings.learning_rate * (target - values[action])
            if terminated or truncated:
                self._at = self._row(*self.env.reset())
        self.num_timesteps = total_timesteps + (0 if reset_num_timesteps else self.num_timesteps)
        return self

    def predict(
        self,
        obs: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        bits, batched = self._encoding.encode_batch(obs)
        keys = [row.tobytes() for row in bits]
        values = np.array([self.table.get(key, self._untried) for key in keys], np.float64)
        if action_masks is not None:
            values = np.where(self._actions.allowed(action_masks), values, -np.inf)
        # Each situation has its own fixed luck among equals, so no action's number counts.
        luck = np.array([zlib.crc32(key, self._salt) for key in keys]) * _GOLDEN % 1
        best = np.cumsum(values == values.max(axis=1, keepdims=True), axis=1)
        actions = self._actions.to_env_batch((best > (luck * best[:, -1])[:, None]).argmax(axis=1))
        return actions if batched else actions[0], None

    @property
    def entries(self) -> Entries:
        return self._encoding.entries

    def reading(self, env: gym.Env) -> Self:
        """The same table, for observations as that env normalises them, or does not."""
        twin = copy.copy(self)
        twin._encoding = self._encoding.reading(moved_entries(self.entries, env))
        return twin

    def _row(self, obs: Any, info: Any) -> tuple[list[float], Sequence[int]]:
        """The situation's values, and the actions that are allowed in it."""
        bits, growth = self._encoding.learn(self.entries.one(obs))
        if growth is not None:
            old = ((np.frombuffer(key, np.uint8), values) for key, values in self.table.items())
            self.table = {growth.of_bits(key).tobytes(): values for key, values in old}
        key = bits.tobytes()
        if key not in self.table:
            self.table[key] = self._untried.copy()
        if info is None or (mask := self._read_mask(info)) is None:
            return self.table[key], range(self._actions.count)
        return self.table[key], np.flatnonzero(self._actions.allowed(mask)).tolist()
