"""Any ordinary env, as Stable-Baselines3's networks can take it."""

import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.actions import actions_for
from lcs_agents.envs import layers, mask_reader


class Adapted(gym.Wrapper):
    """Observations as one flat vector, choices counted from 0, and amounts from -1 to 1.

    A network that knows nothing of masks takes a random allowed action in place of a forbidden one.
    """

    def __init__(self, env: gym.Env, algorithm: type, flatten: bool) -> None:
        super().__init__(env)
        self.flatten, own = flatten, env.action_space
        if flatten:
            flat: Any = spaces.flatten_space(env.observation_space)
            with np.errstate(over="ignore"):
                self.observation_space = spaces.Box(np.float32(flat.low), np.float32(flat.high))
        self.needs_one_number = "exploration_final_eps" in inspect.signature(algorithm).parameters
        self.actions = None
        if isinstance(own, spaces.Discrete) or (
            self.needs_one_number and not isinstance(own, spaces.Box)
        ):
            self.actions = actions_for(own)
            self.action_space = spaces.Discrete(self.actions.count)
        elif isinstance(own, spaces.MultiDiscrete):
            self.action_space = spaces.MultiDiscrete(own.nvec.ravel())
        elif isinstance(own, spaces.MultiBinary):
            self.action_space = spaces.MultiBinary(int(np.prod(own.shape)))
        self.box = _bounded_box(env)
        if self.box is not None:
            self.action_space = spaces.Box(-1, 1, (self.box.low.size,))
        self.read_mask, self.mask = mask_reader(env), None

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**arguments)
        self.mask, self.chance = self.read_mask(info), getattr(self, "chance", None)
        if self.chance is None:
            self.chance = np.random.default_rng(arguments.get("seed"))
        return self.flat(obs), info

    def step(self, action: Any) -> Any:
        if self.mask is not None and self.actions:
            action = self.allowed(action, self.mask, self.chance)
        obs, reward, terminated, truncated, info = self.env.step(self.to_env(action))
        if self.mask is not None and not (terminated or truncated):
            self.mask = self.read_mask(info)
        return self.flat(obs), np.asarray(reward).item(), terminated, truncated, info

    def action_masks(self) -> Any:
        return self.mask

    def allowed(self, action: Any, mask: Any, chance: Any) -> Any:
        allowed = self.actions.allowed(mask)  # type: ignore[union-attr]
        return action if allowed[action] else chance.choice(np.flatnonzero(allowed))

    def flat(self, obs: Any) -> Any:
        if not self.flatten:
            return obs
        return np.asarray(spaces.flatten(self.env.observation_space, obs), np.float32)

    def to_env(self, action: Any) -> Any:
        own: Any = self.env.action_space
        if self.actions:
            return self.actions.to_env(int(action))
        if self.box is not None:
            low, high = (np.ravel(end).astype(np.float64) for end in (self.box.low, self.box.high))
            action = np.clip((high + low) / 2 + (high - low) / 2 * np.ravel(action), low, high)
            action = action if own.dtype.kind == "f" else action.round()
        return np.asarray(np.reshape(action, own.shape) + getattr(own, "start", 0), own.dtype)


def _bounded_box(env: gym.Env) -> spaces.Box | None:
    """The range of the actions, if they are amounts and have one."""
    for layer in reversed(layers(env)):
        space = layer.action_space
        if not isinstance(space, spaces.Box):
            break
        if space.is_bounded():
            return space
        # ClipAction declares no bounds, and keeps to those of the env within.
        if isinstance(layer, gym.ActionWrapper) and not isinstance(layer, gym.wrappers.ClipAction):
            break
    return None
