"""Which settings a baseline gets on a task. Those tuned on our mazes would cripple it elsewhere."""

import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.bench.defaults import GENERAL, TUNED, TUNED_SOURCE, ZOO_NAMES
from lcs_agents.envs.wrappers import is_bare
from lcs_gym.task import Task

# Every agent meets the same task, for the same budget.
_NOT_SETTINGS = {"n_timesteps", "env_wrapper", "frame_stack", "vec_env_wrapper", "callback"}
_PUBLISHERS = ("gymnasium.envs.", "minigrid.envs.")
# The tasks that are not named for their class.
_CLASS_NAMES = {
    "MountainCarContinuous": "Continuous_MountainCar",
    "LunarLanderContinuous": "LunarLander",
    "BipedalWalkerHardcore": "BipedalWalker",
    "MiniGrid-KeyCorridorS3R1": "KeyCorridor",
    "MiniGrid-RedBlueDoors-6x6": "RedBlueDoor",
    "MiniGrid-ObstructedMaze-2Dlh": "ObstructedMaze_Full",
}


def usual_settings(name: str, env: gym.Env) -> tuple[dict[str, Any], str]:
    """A baseline's settings on that env, and where they come from."""
    if name not in GENERAL:
        return {}, "its defaults"
    if isinstance(env.unwrapped, Task) and name in TUNED:
        return TUNED[name], TUNED_SOURCE
    for task_id, settings in _published(ZOO_NAMES[name]).items() if name in ZOO_NAMES else ():
        if _is_zoo_task(env, task_id, settings) and "Mlp" in settings["policy"]:
            kept = {k: v for k, v in settings.items() if k not in {*_NOT_SETTINGS, "policy"}}
            return kept, f"rl_zoo3's for {task_id}"
    return GENERAL[name], "the general set"


def _is_zoo_task(env: gym.Env, task_id: str, settings: dict[str, Any]) -> bool:
    """Whether `env` is some version of that task. Anyone can register anything under its name."""
    name, task = task_id.rpartition("-v")[0], env.unwrapped
    if task.spec is None or (task.spec.namespace, task.spec.name) != (None, name):
        return False
    if isinstance(env, gym.Wrapper) and settings.get("env_wrapper") == _path(type(env)):
        env = env.env
    classes = (*name.split("-"), _CLASS_NAMES.get(name))
    return (
        _path(type(task)).startswith(_PUBLISHERS)
        and type(task).__name__.removesuffix("Env") in classes
        and is_bare(env)
        and (env.observation_space, env.action_space) == (task.observation_space, task.action_space)
    )


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def zoo_value(text: str, names: dict[str, Any]) -> Any:
    """rl_zoo3 writes some settings as Python. Only the text of its own files is evaluated."""
    files = map(_published, ZOO_NAMES.values())
    if not any(text in settings.values() for file in files for settings in file.values()):
        raise ValueError(f"{text!r} is text; give that setting as a table")
    return eval(text, names)


@cache
def _published(algorithm: str) -> dict[str, dict[str, Any]]:
    import yaml

    spec: Any = importlib.util.find_spec("rl_zoo3")  # importing it would register its own envs
    path = Path(spec.origin).with_name("hyperparams") / f"{algorithm}.yml"
    return yaml.safe_load(path.read_text(encoding="utf-8"))
