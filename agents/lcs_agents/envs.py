"""The kinds of env that an agent takes, and a look through their wrappers."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import gymnasium as gym
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from lcs_gym.body import Body
from lcs_gym.mazes.maze import MazeEnv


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
    is_remote = isinstance(env, AsyncVectorEnv) or is_sb3(env, "SubprocVecEnv")
    if is_remote and _remote_has(env, "action_names") and _remote_has(env, "body"):
        return layers(_local_twin(env))
    return [env]


def _remote(venv: Any, method: str, *arguments: Any) -> Any:
    """Call a method of the first sub-env, which lives in another process."""
    if isinstance(venv, AsyncVectorEnv):
        return venv.call(method, *arguments)[0]
    return venv.env_method(method, *arguments, indices=0)[0]


def _remote_has(venv: Any, name: str) -> bool:
    return bool(_remote(venv, "has_wrapper_attr", name))


def _local_twin(venv: Any) -> gym.Env:
    """One of our tasks in another process, with the wrappers that change what it observes.

    Wrappers often hold lambdas, which cannot be sent back, so they are rebuilt from their names.
    """
    twin = _remote(venv, "get_wrapper_attr", "unwrapped")
    names = re.findall(r"<(\w+)", _remote(venv, "__str__"))
    stock: dict[str, Any] = {
        "NormalizeObservation": wrappers.NormalizeObservation,
        "FlattenObservation": wrappers.FlattenObservation,
        "FrameStackObservation": lambda env: wrappers.FrameStackObservation(
            env, _remote(venv, "get_wrapper_attr", "stack_size")
        ),
    }
    for name in reversed(names):
        if name in stock:
            twin = stock[name](twin)
    if _remote_has(venv, "observation") and not stock.keys() & names:
        space = space_of(venv, "observation_space")
        twin = wrappers.TransformObservation(twin, lambda o: _remote(venv, "observation", o), space)
    return gym.ActionWrapper(twin) if _remote_has(venv, "action") else twin
