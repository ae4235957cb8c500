"""What each wrapper does to an env. No other module tells wrappers apart by what they do."""

import re
from enum import Flag, auto
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorActionWrapper, VectorObservationWrapper, VectorRewardWrapper

from lcs_agents.envs import ask_remote, is_remote, is_sb3, layers, leaves, size_of, space_of


class Change(Flag):
    """What a wrapper changes. With none of these it only watches."""

    NOTHING = 0
    LENGTH = auto()  # of episodes
    LAYOUT = auto()  # entries of the observation are moved or repeated, and keep their values
    VALUES = auto()  # of the observation
    UNITS = auto()  # of the observation, by running statistics
    ACTIONS = auto()
    REWARDS = auto()
    REWARD_UNITS = auto()
    TASK = auto()  # it may add chance or hide something, so a task's facts need not hold


_STOCK = {
    name: change
    for change, names in {
        Change.NOTHING: "OrderEnforcing PassiveEnvChecker Monitor RecordEpisodeStatistics "
        "HumanRendering RecordVideo RenderCollection DictInfoToList VecMonitor VecCheckNan "
        "VecVideoRecorder",
        Change.LENGTH: "TimeLimit",
        Change.LAYOUT: "FlattenObservation ReshapeObservation FrameStackObservation "
        "TimeAwareObservation VecFrameStack",
        Change.LAYOUT | Change.TASK: "DelayObservation FilterObservation VecExtractDictObs",
        Change.VALUES: "RescaleObservation",
        Change.UNITS: "NormalizeObservation",
        Change.REWARD_UNITS: "NormalizeReward",
    }.items()
    for name in names.split()
}


def is_from_a_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "stable_baselines3", "lcs_gym")


def changes(env: Any) -> list[tuple[Any, Change]]:
    """Each of the `layers`, with what it changes of the one before."""
    base, *wrappers = layers(env)
    found = [(base, _remote_change(base) if is_remote(base) else _patch(base))]
    within = found[0][1]
    for layer in wrappers:
        change = _change_by(layer, found[-1][0]) | _patch(layer)
        # It is the custom to clip what has been normalised, which leaves usual values alone.
        if Change.UNITS in within and Change.VALUES in change and _only_clips(layer, True):
            change = Change.LAYOUT | Change.TASK
        if Change.REWARD_UNITS in within and Change.REWARDS in change and _only_clips(layer, False):
            change = Change.TASK
        found.append((layer, change))
        within |= change
    return found


def total_change(env: Any) -> Change:
    total = Change.NOTHING
    for _, change in changes(env):
        total |= change
    return total


def is_bare(env: gym.Env) -> bool:
    """Whether the wrappers are known to leave the task, and so its facts, as they are."""
    return not total_change(env) & (Change.TASK | Change.REWARD_UNITS)


def single_env(env: Any, ignored: Change = Change.NOTHING) -> gym.Env | None:
    """One env that behaves as `env` does, but for the `ignored` changes, and opens no window."""
    for layer, change in reversed(changes(env)):
        if isinstance(layer, gym.Env) and layer.render_mode != "human":
            return layer
        if change & ~ignored:
            break
    return None


class Copies(NamedTuple):
    """For each entry that a wrapper shows: the entry within that it repeats, or -1 for a new one,
    and how many steps old that is."""

    sources: np.ndarray
    ages: np.ndarray


def copies(layer: Any, change: Change, inner: gym.Space) -> Copies | None:
    """None if the wrapper's entries cannot be traced to those of the `inner` space."""
    outer, count = space_of(layer, "observation_space"), size_of(inner)
    if Change.VALUES in change:
        return None
    numbers, start = {}, 0
    for path, leaf in leaves(inner):
        numbers[path] = start + np.arange(size_of(leaf)).reshape(leaf.shape or ())
        start += size_of(leaf)
    depth, parts = 1, list(numbers.values())
    if isinstance(layer, gym.wrappers.FrameStackObservation):
        depth = layer.stack_size
        parts = [np.stack([part + frame * count for frame in range(depth)]) for part in parts]
    elif is_sb3(layer, "VecFrameStack"):
        stack = layer.stacked_obs
        depth, parts = stack.n_stack, []
        for path, part in numbers.items():
            axis = (stack.sub_stacked_observations[path[0]] if path else stack).repeat_axis
            parts.append(np.concatenate([part + frame * count for frame in range(depth)], axis))
    elif is_sb3(layer, "VecExtractDictObs"):
        parts = [part for path, part in numbers.items() if path[0] == layer.key]
    elif isinstance(layer, gym.wrappers.TimeAwareObservation) and isinstance(inner, spaces.Box):
        parts = [*parts, np.array(-1)] if isinstance(outer, spaces.Box) else []
    elif type(layer).__name__ == "FilterObservation":
        parts = [numbers[path] for path, _ in leaves(outer) if isinstance(inner, spaces.Dict)]
    elif outer != inner and not all(isinstance(leaf, spaces.Box) for _, leaf in leaves(inner)):
        parts = parts if Change.UNITS in change else []  # flattening would make them one-hot
    places = np.concatenate([np.zeros(0, int), *(part.ravel() for part in parts)])
    if len(places) != size_of(outer):
        return None
    frames, sources = np.divmod(places, count)
    return Copies(np.where(places < 0, -1, sources), np.where(places < 0, 0, depth - 1 - frames))


def without_clipping(env: Any) -> Any:
    """The env within `ClipAction`, whose own action space hides the bounds that it keeps."""
    found = [] if isinstance(env, gym.Space) else changes(env)
    for (inner, _), (layer, change) in reversed(list(pairwise(found))):
        if type(layer).__name__ == "ClipAction":
            env = inner
        elif Change.ACTIONS in change:
            break
    return env


def _change_by(layer: Any, inner: Any) -> Change:
    if type(layer) is gym.Wrapper:
        return Change.NOTHING
    change = Change.NOTHING if is_from_a_library(type(layer)) else Change.TASK
    if is_sb3(layer, "VecNormalize"):
        change |= Change.UNITS if layer.norm_obs else Change.NOTHING
        return change | (Change.REWARD_UNITS if layer.norm_reward else Change.NOTHING)
    for kind in filter(is_from_a_library, type(layer).__mro__):
        if kind.__name__ in _STOCK:
            return change | _STOCK[kind.__name__]
    for kinds, space, own in (
        (gym.ObservationWrapper | VectorObservationWrapper, "observation_space", Change.VALUES),
        (gym.ActionWrapper | VectorActionWrapper, "action_space", Change.ACTIONS),
        (gym.RewardWrapper | VectorRewardWrapper, None, Change.REWARDS),
    ):
        if isinstance(layer, kinds) or (space and space_of(layer, space) != space_of(inner, space)):
            change |= own
    return change | Change.TASK


def _patch(layer: Any) -> Change:
    return Change.TASK if {"step", "reset"} & {*getattr(layer, "__dict__", ())} else Change.NOTHING


def _remote_change(env: Any) -> Change:
    """Of wrappers in another process only the names can be had, and which methods they have."""
    change = Change.TASK
    for method, own in ("observation", Change.VALUES), ("action", Change.ACTIONS):
        change |= own if ask_remote(env, "has_wrapper_attr", method)[0] else Change.NOTHING
    for name in re.findall(r"<(\w+)(?=<)", ask_remote(env, "__str__")[0]):  # the outermost first
        own = _STOCK.get(name, Change.VALUES)
        if own & (Change.LAYOUT | Change.VALUES):
            break
        change |= own
    return change


def _only_clips(layer: Any, is_of_observations: bool) -> bool:
    if not (is_from_a_library(type(layer)) and hasattr(layer, "func")):
        return False
    shape = layer.env.observation_space.shape if is_of_observations else ()
    if shape is None:
        return False
    usual = np.linspace(-0.9, 0.8, int(np.prod(shape)), dtype=np.float32).reshape(shape)
    return all(np.array_equal(layer.func(probe.copy()), probe) for probe in (usual, -usual))
