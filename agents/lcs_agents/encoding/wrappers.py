"""Following each entry of an observation through an env's wrappers.

A wrapper's space seldom says what became of the entries: a frame stack forgets which of them are
bits, and `VecNormalize` keeps bounds that no longer hold. So the reading starts from the innermost
env's space and is adjusted for each wrapper on the way out.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.vector import VectorObservationWrapper

from lcs_agents.encoding.channels import Channel, Part, ranges
from lcs_agents.encoding.features import Symbols, qualified
from lcs_agents.encoding.probing import read_through
from lcs_agents.encoding.spaces import Reading, leaves, read_space, real_thresholds
from lcs_agents.envs import is_sb3, layers, space_of


def read_env(env: Any, bins: int) -> list[Part]:
    base, *outer = layers(env)
    space = space_of(env, "observation_space")
    inner_space = space_of(base, "observation_space")
    readings = _read_if_possible(inner_space, bins)
    for layer in outer:
        outer_space = space_of(layer, "observation_space")
        if readings is not None:
            readings = _through(layer, readings, inner_space, bins)
        if readings is None or not _fit(readings, outer_space):
            readings = _read_if_possible(outer_space, bins)
        inner_space = outer_space
    if readings is None or not _fit(readings, space):
        readings = read_space(space, bins)
    return [reading.part for reading in readings]


def _read_if_possible(space: gym.Space, bins: int) -> list[Reading] | None:
    # An inner space that we refuse, such as an image, may be wrapped into one that we take.
    try:
        return read_space(space, bins)
    except ValueError:
        return None


def _fit(readings: list[Reading], space: gym.Space) -> bool:
    shapes = [(path, leaf.shape) for path, leaf in leaves(space)]
    return shapes == [(reading.part.path, reading.part.shape) for reading in readings]


def _through(
    layer: Any, readings: list[Reading], inner: gym.Space, bins: int
) -> list[Reading] | None:
    """The readings behind one more wrapper, or None where only its space can tell."""
    space = space_of(layer, "observation_space")
    if isinstance(layer, wrappers.FrameStackObservation):
        return [_stacked(reading, layer.stack_size, np.stack) for reading in readings]
    if is_sb3(layer, "VecFrameStack"):
        return [_vec_stacked(reading, layer.stacked_obs) for reading in readings]
    if isinstance(layer, wrappers.NormalizeObservation | wrappers.vector.NormalizeObservation):
        return [_normalised(reading) for reading in readings]
    if is_sb3(layer, "VecNormalize") and layer.norm_obs:
        keys = layer.norm_obs_keys
        return [_normalised(r) if keys is None or r.part.path[0] in keys else r for r in readings]
    transforms = isinstance(layer, gym.ObservationWrapper | VectorObservationWrapper)
    if transforms and not isinstance(layer, wrappers.DelayObservation):
        if isinstance(inner, spaces.Box) and isinstance(space, spaces.Box) and readings[0].has_bits:
            return read_through(_transform(layer), readings[0], inner, space, bins)
        return None
    return readings if space == inner else None


def _transform(layer: Any) -> Callable[[np.ndarray], Any]:
    def transform(obs: np.ndarray) -> Any:
        if isinstance(layer, VectorObservationWrapper):
            return twin().observations(np.stack([obs] * layer.num_envs))[0]
        return twin().observation(obs)

    def twin() -> Any:
        # Trying a copy leaves any running statistics in the user's wrapper as they were.
        if not copies:
            copies.append(copy.deepcopy(layer, {id(layer.env): layer.env}))
        return copies[0]

    copies: list[Any] = []
    return transform


def _vec_stacked(reading: Reading, stack: Any) -> Reading:
    if reading.part.path:
        stack = stack.sub_stacked_observations[reading.part.path[0]]
    return _stacked(reading, stack.n_stack, lambda f: np.concatenate(f, stack.repeat_axis))


def _stacked(reading: Reading, depth: int, join: Callable[[list], np.ndarray]) -> Reading:
    """`depth` frames, the oldest first, laid out as `join` lays them out."""
    part = reading.part
    sources = join(list(np.arange(depth * part.size).reshape(depth, *part.shape)))
    places = np.argsort(sources, axis=None).reshape(depth, part.size)
    channels = [
        _aged(channel.moved(places[frame]), depth - 1 - frame)
        for frame in range(depth)
        for channel in part.channels
    ]
    levels = reading.levels[:, sources.ravel() % part.size]
    return Reading(Part(part.path, sources.shape, tuple(channels)), levels)


def _aged(channel: Channel, age: int) -> Channel:
    if not age:
        return channel
    note = f"{age} step{'s' * (age > 1)} ago"
    bits = tuple(bit._replace(name=f"{bit.name} ({note})") for bit in channel.bits)
    span = channel.span
    if span and not span[0] <= 0 <= span[1] and bits[0].test != "digit":
        span = None  # frames from before the episode's start may be padded with zeros
    return Channel(qualified(channel.feature, note), bits, span)


def _normalised(reading: Reading) -> Reading:
    """Entries less their running mean, over their running deviation.

    The mean starts at 0 and stays below an entry's higher level, and never falls below a lower
    level of 0 or less. So such an entry is above 0 just when it is high, however the mean drifts.
    """
    channels = []
    levels = np.tile([[-1.0], [1.0]], reading.part.size)
    for channel in reading.part.channels:
        low, high = reading.levels[:, [bit.entry for bit in channel.bits]]
        if isinstance(channel.feature, Symbols) and (low <= 0).all() and (high > 0).all():
            bits = tuple(bit._replace(value=0.0) for bit in channel.bits)
            channels.append(replace(channel, bits=bits, span=None))
            continue
        names = {bit.entry: bit.name for bit in channel.bits}
        for entry, name in names.items():
            name = channel.feature.name if len(names) == 1 else name
            channels.append(
                ranges(f"normalised {name}", entry, real_thresholds(-np.inf, np.inf, 0))
            )
    return Reading(replace(reading.part, channels=tuple(channels)), levels)
