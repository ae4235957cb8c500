"""Which agents to use on an env when the user names none."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from lcs_agents.bench.defaults import COMPARED, COMPARED_ON_CONTINUOUS
from lcs_agents.encoding.spaces import leaves
from lcs_agents.methods.control import ControlLCS
from lcs_gym.task import Task


def suited_agent(env: gym.Env) -> tuple[str, str]:
    """A classifier system's name, and the reason for it."""
    if _is_continuous(env):
        return "control", "the actions are continuous"
    if isinstance(env.unwrapped, Task):
        return "planning", "this is a maze or a Boolean task"
    if not any(_is_real(leaf) for _, leaf in leaves(env.observation_space)):
        return "planning", "the observations are discrete"
    try:
        ControlLCS(env)
    except ValueError:
        return "planning", "the spaces are beyond the limits of control"
    return "control", "the observations are real numbers"


def suited_rivals(envs: Sequence[gym.Env]) -> tuple[str, ...]:
    if all(map(_is_continuous, envs)):
        return COMPARED_ON_CONTINUOUS
    if any(map(_is_continuous, envs)):
        return tuple(name for name in COMPARED_ON_CONTINUOUS if name != "sac")
    return ("control",) * any(suited_agent(env)[0] == "control" for env in envs) + COMPARED


def _is_continuous(env: gym.Env) -> bool:
    return isinstance(env.action_space, gym.spaces.Box)


def _is_real(space: Any) -> bool:
    return isinstance(space, gym.spaces.Box) and space.dtype.kind == "f"
