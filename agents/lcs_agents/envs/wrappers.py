"""What each wrapper does to an env. No other module tells wrappers apart by what they do."""

import re
from enum import Flag, auto
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorActionWrapper, VectorObservationWrapper, VectorRewardWrapper

from lcs_agents.envs import Path, ask_remote, is_remote, is_sb3, layers, leaves, size_of, space_of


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
        Change.REWARDS | Change.TASK: "ClipReward TransformReward",
        Change.ACTIONS | Change.TASK: "ClipAction RescaleAction TransformAction DiscretizeAction",
    }.items()
    for name in names.split()
}


def is_from_a_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in ("gymnasium", "stable_baselines3", "lcs_gym")


def changes(env: Any) -> list[tuple[Any, Change]]:
    """Each of the `layers`, with what it changes of the one before."""
    base, *wrappers = layers(env)
    within = _remote_change(base) if is_remote(base) else _patch(base)
    found = [(base, within)]
    for layer in wrappers:
        change = _change_by(layer, found[-1][0]) | _patch(layer)
        # It is the custom to clip what has been normalised, which leaves usual values alone.
        if Change.UNITS in within and Change.VALUES in change:
            if _only_clips(layer, found[-1][0].observation_space.shape):
                change = Change.LAYOUT | Change.TASK
        elif Change.REWARD_UNITS in within and Change.REWARDS in change and _only_clips(layer, ()):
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


def env_to_play(env: Any, own_units: bool) -> gym.Env | None:
    """One env that opens no window, and behaves as `env` does but for undone normalisers."""
    ignored = Change.REWARD_UNITS | (Change.UNITS if own_units else Change.NOTHING)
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
    if Change.VALUES in change:
        return None
    numbers, start = {}, 0
    for path, leaf in leaves(inner):
        numbers[path] = start + np.arange(size_of(leaf)).reshape(leaf.shape or ())
        start += size_of(leaf)
    depth, parts = _arranged(layer, change, inner, numbers)
    places = np.concatenate([np.zeros(0, int), *(part.ravel() for part in parts)])
    if len(places) != size_of(space_of(layer, "observation_space")):
        return None
    frames, sources = np.divmod(places, size_of(inner))
    is_new = places < 0
    return Copies(np.where(is_new, -1, sources), np.where(is_new, 0, depth - 1 - frames))


def hides_a_normaliser(env: Any, place: int) -> bool:
    """Whether observations are normalised somewhere within the layer at that place."""
    found = changes(env)
    base, change = found[0]
    if is_remote(base):
        normalisers = [name for name in _remote_names(base) if _STOCK.get(name) is Change.UNITS]
        if len(normalisers) > (Change.UNITS in change):
            return True
    return any(Change.UNITS in change for _, change in found[:place])


def without_clipping(env: Any) -> Any:
    """The env within `ClipAction`, whose own action space hides the bounds that it keeps."""
    found = [] if isinstance(env, gym.Space) else changes(env)
    for (inner, _), (layer, change) in reversed(list(pairwise(found))):
        if type(layer).__name__ == "ClipAction":
            env = inner
        elif Change.ACTIONS in change:
            break
    return env


def _arranged(
    layer: Any, change: Change, inner: gym.Space, numbers: dict[Path, np.ndarray]
) -> tuple[int, list[np.ndarray]]:
    """How many frames it shows, and the `numbers` of the inner arrays' entries as it lays them
    out. Each later frame counts on from the one before."""
    outer, parts = space_of(layer, "observation_space"), list(numbers.values())

    def frames(part: np.ndarray, depth: int) -> list[np.ndarray]:
        return [part + frame * size_of(inner) for frame in range(depth)]

    if isinstance(layer, gym.wrappers.FrameStackObservation):
        return layer.stack_size, [np.stack(frames(part, layer.stack_size)) for part in parts]
    if is_sb3(layer, "VecFrameStack"):
        stack, parts = layer.stacked_obs, []
        for path, part in numbers.items():
            own = stack.sub_stacked_observations[path[0]] if path else stack
            parts.append(np.concatenate(frames(part, stack.n_stack), own.repeat_axis))
        return stack.n_stack, parts
    if is_sb3(layer, "VecExtractDictObs"):
        return 1, [part for path, part in numbers.items() if path[0] == layer.key]
    if isinstance(layer, gym.wrappers.TimeAwareObservation) and isinstance(inner, spaces.Box):
        return 1, [*parts, np.array(-1)] if isinstance(outer, spaces.Box) else []
    if type(layer).__name__ == "FilterObservation":
        return 1, [numbers[path] for path, _ in leaves(outer) if isinstance(inner, spaces.Dict)]
    # Flattening makes anything but a Box one-hot.
    are_boxes = all(isinstance(leaf, spaces.Box) for _, leaf in leaves(inner))
    return 1, parts if are_boxes or outer == inner or Change.UNITS in change else []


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


def _remote_names(env: Any) -> list[str]:
    """Of the wrappers in its other processes, the outermost first."""
    return re.findall(r"<(\w+)(?=<)", ask_remote(env, "__str__")[0])


def _remote_change(env: Any) -> Change:
    """Of wrappers in another process only the names can be had, and which methods they have."""
    unknown = Change.REWARDS
    for method, own in ("observation", Change.VALUES), ("action", Change.ACTIONS):
        if ask_remote(env, "has_wrapper_attr", method)[0]:
            unknown |= own
    change = Change.TASK
    for name in _remote_names(env):
        own = _STOCK.get(name, unknown)
        if Change.LAYOUT in own:  # entries cannot be followed there
            own |= Change.VALUES
        if Change.VALUES in change:
            own &= ~Change.UNITS
        if Change.REWARDS in change:
            own &= ~Change.REWARD_UNITS
        change |= own
    return change


def _only_clips(layer: Any, shape: tuple[int, ...] | None) -> bool:
    if shape is None or not (is_from_a_library(type(layer)) and hasattr(layer, "func")):
        return False
    usual = np.linspace(-0.9, 0.8, int(np.prod(shape)), dtype=np.float32).reshape(shape)
    return all(np.array_equal(layer.func(probe.copy()), probe) for probe in (usual, -usual))
