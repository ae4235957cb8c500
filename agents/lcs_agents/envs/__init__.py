"""The kinds of env that an agent takes, and their layers and spaces."""

import json
import math
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from lcs_gym.body import Body
from lcs_gym.mazes.maze import MazeEnv

MAX_REWARD = 1e100  # sums and squares of rewards must stay finite
Path = tuple[str | int, ...]  # the keys that lead to one array of an observation


def is_sb3(env: object, class_name: str = "VecEnv") -> bool:
    """Whether `env` is of that SB3 class. Whoever holds one has imported SB3, so we need not."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, getattr(module, class_name))


def has_spaces_alone(env: Any) -> bool:
    """Whether it has an env's two spaces, and cannot be played."""
    spaces_ = (getattr(env, name, None) for name in ("observation_space", "action_space"))
    is_env = isinstance(env, gym.Env | VectorEnv) or is_sb3(env)
    return not is_env and all(isinstance(space, gym.Space) for space in spaces_)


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
        hint = ". Without an env, give SimpleNamespace(observation_space=..., action_space=...)"
        raise ValueError(
            f"env is {env!r:.80}; expected an id, a Gymnasium Env or vector env, or an SB3 VecEnv"
            + hint * isinstance(env, gym.Space | tuple)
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
        options["max_episode_steps"] = step_limit(env)
        return {"id": spec.id, "options": json.loads(json.dumps(options))}
    except (TypeError, ValueError):
        return None


def from_recipe(recipe: Mapping[str, Any], **changes: Any) -> gym.Env:
    # Looked up, not passed as text: gym.make would import any module that a stored id names.
    if recipe["id"] not in gym.registry:
        raise ValueError(f"the env {recipe['id']!r} is not registered; give it as module:id")
    options = recipe["options"] | changes
    options["max_episode_steps"] = options.get("max_episode_steps") or -1  # None means the usual
    return gym.make(gym.registry[recipe["id"]], **options)


def space_of(env: Any, name: str) -> gym.Space:
    """One sub-env's `observation_space` or `action_space`; a space stands for itself."""
    if isinstance(env, gym.Space):
        return env
    return getattr(env, f"single_{name}" if isinstance(env, VectorEnv) else name)


def leaves(space: gym.Space, path: Path = ()) -> list[tuple[Path, gym.Space]]:
    """Each space that is neither a `Dict` nor a `Tuple`, with the keys that lead to it."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space)]
    inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    # By way of JSON, so that an enum or a NumPy string is the plain key that it equals.
    return [
        leaf
        for key, child in inner
        for leaf in leaves(child, (*path, json.loads(json.dumps(key, default=int))))
    ]


def size_of(space: gym.Space) -> int:
    """The number of entries in one of its values."""
    return sum(math.prod(leaf.shape or ()) for _, leaf in leaves(space))


def layers(env: Any, sub_env: int = 0) -> list[Any]:
    """The innermost env that can be seen, then each wrapper around it, through one sub-env."""
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return [*layers(env.env, sub_env), env]
    if is_sb3(env, "VecEnvWrapper"):
        return [*layers(env.venv, sub_env), env]
    if isinstance(env, SyncVectorEnv) or is_sb3(env, "DummyVecEnv"):
        return layers(env.envs[sub_env])
    return [env]


def vec_normalize_of(env: Any) -> Any:
    """The outermost, or None."""
    return next((layer for layer in reversed(layers(env)) if is_sb3(layer, "VecNormalize")), None)


def step_limit(env: Any) -> int | None:
    clocks = [layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    return min((clock._max_episode_steps for clock in clocks), default=None)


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


def is_remote(env: Any) -> bool:
    """Whether its sub-envs are in other processes."""
    return isinstance(env, AsyncVectorEnv) or is_sb3(env, "SubprocVecEnv")


def ask_remote(env: Any, method: str, *arguments: Any) -> Any:
    """What that method of each sub-env returns."""
    return (env.call if isinstance(env, AsyncVectorEnv) else env.env_method)(method, *arguments)


def own_attribute(layer: Any, name: str) -> Any:
    """That of this very layer, or of its first sub-env in another process, or else None."""
    if is_remote(layer):
        is_there = ask_remote(layer, "has_wrapper_attr", name)[0]
        return ask_remote(layer, "get_wrapper_attr", name)[0] if is_there else None
    is_there = not is_sb3(layer) or name in vars(layer) or hasattr(type(layer), name)
    return getattr(layer, name, None) if is_there else None  # SB3's wrappers would pass it on


def old_api_error(env: Any) -> ValueError:
    return ValueError(
        f"{type(getattr(env, 'unwrapped', env)).__name__} has the old Gym API. Derive it from "
        "gymnasium.Env, let reset(seed=None, options=None) return (observation, info), and let "
        "step return (observation, reward, terminated, truncated, info)"
    )
