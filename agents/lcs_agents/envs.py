"""The kinds of env that an agent takes, and a look through their wrappers."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from lcs_gym.body import Body
from lcs_gym.mazes.maze import MazeEnv

MAX_REWARD = 1e100  # sums and squares of rewards must stay finite
# These add no chance, hide nothing, and leave the rewards of an evaluation as they are.
_HARMLESS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Monitor", "RecordEpisodeStatistics"),
    *("FlattenObservation", "ReshapeObservation", "RescaleObservation", "NormalizeObservation"),
    *("FrameStackObservation", "TimeAwareObservation", "HumanRendering", "RecordVideo"),
}


def is_sb3(env: object, class_name: str = "VecEnv") -> bool:
    """Whether `env` is of that SB3 class. Whoever holds one has imported SB3, so we need not."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, getattr(module, class_name))


def as_env(env: Any) -> Any:
    """The env that a user's `env` argument stands for."""
    if isinstance(env, str):
        try:
            return gym.make(env)
        except gym.error.UnregisteredEnv as error:
            raise ValueError(f"env is {env!r}, which is no known id. {error}") from None
    if not (isinstance(env, gym.Env | VectorEnv) or is_sb3(env)):
        if not isinstance(env, type) and hasattr(env, "step") and hasattr(env, "reset"):
            raise old_api_error(env)
        raise ValueError(
            f"env is {env!r:.80}; expected an id, a Gymnasium Env or vector env, or an SB3 VecEnv"
        )
    return env


def recipe_of(env: Any) -> dict[str, Any] | None:
    """The id and options that make `env` again, if it is no more than those."""
    spec = env.spec if isinstance(env, gym.Env) else None
    if spec is None or spec.additional_wrappers or spec.id not in gym.registry:
        return None
    usual = gym.registry[spec.id].kwargs
    options = {
        name: asdict(value) if isinstance(value, Body) else value
        for name, value in spec.kwargs.items()
        if name != "render_mode"
    }
    if isinstance(options.get("layout"), os.PathLike | str) and isinstance(env.unwrapped, MazeEnv):
        options["layout"] = env.unwrapped.grid.rows  # the file may move or change
    try:
        options = {k: v for k, v in options.items() if k not in usual or v != usual[k]}
        options["max_episode_steps"] = spec.max_episode_steps
        return {"id": spec.id, "options": json.loads(json.dumps(options))}
    except (TypeError, ValueError):
        return None


def from_recipe(recipe: Mapping[str, Any], **changes: Any) -> gym.Env:
    # Looked up, not passed as text: gym.make would import any module that a stored id names.
    if recipe["id"] not in gym.registry:
        raise ValueError(f"the env {recipe['id']!r} is not registered; give it as module:id")
    return gym.make(gym.registry[recipe["id"]], **recipe["options"] | changes)


def space_of(env: Any, name: str) -> gym.Space:
    """One sub-env's `observation_space` or `action_space`; a space stands for itself."""
    if isinstance(env, gym.Space):
        return env
    return getattr(env, f"single_{name}" if isinstance(env, VectorEnv) else name)


def layers(env: Any) -> list[Any]:
    """The innermost env that can be seen, then each wrapper around it, through one sub-env."""
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return [*layers(env.env), env]
    if is_sb3(env, "VecEnvWrapper"):
        return [*layers(env.venv), env]
    if isinstance(env, SyncVectorEnv) or is_sb3(env, "DummyVecEnv"):
        return layers(env.envs[0])
    return [env]


def step_limit(env: gym.Env) -> int | None:
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)


def is_from_a_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "stable_baselines3", "lcs_gym")


def is_bare(env: gym.Env) -> bool:
    """Whether the wrappers are known to leave the task, and so its facts, as they are."""
    base, *outer = layers(env)
    return not any(vars(layer).keys() & {"step", "reset"} for layer in (base, *outer)) and all(
        type(layer) is gym.Wrapper
        or (is_from_a_library(type(layer)) and type(layer).__name__ in _HARMLESS)
        for layer in outer
    )


def mask_reader(env: gym.Env) -> Callable[[Mapping[str, Any]], Any]:
    """A function of the latest info that gives the env's action mask, or None if it has none."""
    for layer in reversed(layers(env)):
        if hasattr(layer, "action_masks"):
            return lambda info: np.array(layer.action_masks())
        if isinstance(layer, gym.ActionWrapper) and layer.action_space != layer.env.action_space:
            return lambda info: None  # a mask from within is of other actions
    return lambda info: None if (mask := info.get("action_mask")) is None else np.array(mask)


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError, OverflowError):
        value = np.nan
    if not abs(value) <= MAX_REWARD:
        raise ValueError(
            f"the env gave the reward {reward!r}; expected a finite number below {MAX_REWARD:g}"
        )
    return value


def remote_attribute(env: Any, name: str, fetch: bool = True) -> Any:
    """That of the first sub-env, if it is in another process and has one; otherwise None.

    Without `fetch` it is only looked for, as a wrapper's functions often cannot be sent back.
    """
    if not (isinstance(env, AsyncVectorEnv) or is_sb3(env, "SubprocVecEnv")):
        return None
    call = env.call if isinstance(env, AsyncVectorEnv) else env.env_method
    if not call("has_wrapper_attr", name)[0]:
        return None
    return call("get_wrapper_attr", name)[0] if fetch else True


def old_api_error(env: Any) -> ValueError:
    return ValueError(
        f"{type(getattr(env, 'unwrapped', env)).__name__} has the old Gym API. Derive it from "
        "gymnasium.Env, let reset(seed=None, options=None) return (observation, info), and let "
        "step return (observation, reward, terminated, truncated, info)"
    )
