"""Following each entry of an observation through an env's wrappers.

A wrapper's space seldom says what became of the entries: a frame stack forgets which of them are
bits, and `VecNormalize` keeps bounds that no longer hold. So the reading starts from the innermost
env's space and is adjusted for each stock wrapper on the way out. Behind any other, thresholds are
placed by the values that are seen.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.vector import VectorObservationWrapper

from lcs_agents.encoding.channels import Channel, Part, learned
from lcs_agents.encoding.features import Symbols, qualified
from lcs_agents.encoding.spaces import leaves, read_space
from lcs_agents.envs import is_sb3, layers, remote_attribute, space_of

_RESHAPING = (
    *(wrappers.FlattenObservation, wrappers.ReshapeObservation, wrappers.DelayObservation),
    *(wrappers.vector.FlattenObservation, wrappers.vector.ReshapeObservation),
)


def read_env(env: Any, bins: int | None) -> list[Part]:
    base, *outer = layers(env)
    space = space_of(base, "observation_space")
    is_changed = remote_attribute(base, "observation", fetch=False)
    parts = _read_if_possible(_plain(space) if is_changed else space, bins)
    for layer in outer:
        inner, space = space, space_of(layer, "observation_space")
        if parts is not None:
            parts = _through(layer, parts, inner)
        if parts is None or not _fit(parts, space):
            parts = _read_if_possible(_plain(space) if space == inner else space, bins)
    space = space_of(env, "observation_space")
    return read_space(space, bins) if parts is None or not _fit(parts, space) else parts


def _plain(space: gym.Space) -> gym.Space:
    """Without the names of one of our tasks, which a wrapper's values need not live up to."""
    is_box = isinstance(space, spaces.Box)
    return spaces.Box(space.low, space.high, dtype=space.dtype) if is_box else space  # type: ignore[attr-defined, arg-type]


def _read_if_possible(space: gym.Space, bins: int | None) -> list[Part] | None:
    # An inner space that we refuse, such as an image, may be wrapped into one that we take.
    try:
        return read_space(space, bins)
    except ValueError:
        return None


def _fit(parts: list[Part], space: gym.Space) -> bool:
    return [(path, leaf.shape) for path, leaf in leaves(space)] == [
        (p.path, p.shape) for p in parts
    ]


def _through(layer: Any, parts: list[Part], inner: gym.Space) -> list[Part] | None:
    """The parts behind one more wrapper, or None where only its space and its values can tell."""
    space = space_of(layer, "observation_space")
    if isinstance(layer, wrappers.FrameStackObservation):
        return [_stacked(part, layer.stack_size, np.stack) for part in parts]
    if is_sb3(layer, "VecFrameStack"):
        return [_vec_stacked(part, layer.stacked_obs) for part in parts]
    if isinstance(layer, wrappers.NormalizeObservation | wrappers.vector.NormalizeObservation):
        return [_normalised(part) for part in parts]
    if is_sb3(layer, "VecNormalize") and layer.norm_obs:
        keys = layer.norm_obs_keys
        return [_normalised(p) if keys is None or p.path[0] in keys else p for p in parts]
    if isinstance(layer, _RESHAPING) and isinstance(inner, spaces.Box):
        return [replace(parts[0], shape=space.shape or ())]
    if isinstance(layer, gym.ObservationWrapper | VectorObservationWrapper):
        return None
    return parts if space == inner else None


def _vec_stacked(part: Part, stack: Any) -> Part:
    if part.path:
        stack = stack.sub_stacked_observations[part.path[0]]
    return _stacked(part, stack.n_stack, lambda f: np.concatenate(f, stack.repeat_axis))


def _stacked(part: Part, depth: int, join: Callable[[list], np.ndarray]) -> Part:
    """`depth` frames, the oldest first, laid out as `join` lays them out."""
    sources = join(list(np.arange(depth * part.size).reshape(depth, *part.shape)))
    places = np.argsort(sources, axis=None).reshape(depth, part.size)
    channels = [
        _aged(channel.moved(places[frame]), depth - 1 - frame)
        for frame in range(depth)
        for channel in part.channels
    ]
    return Part(part.path, sources.shape, tuple(channels))


def _aged(channel: Channel, age: int) -> Channel:
    if not age:
        return channel
    note = f"{age} step{'s' * (age > 1)} ago"
    bits = tuple(bit._replace(name=f"{bit.name} ({note})") for bit in channel.bits)
    span = channel.span
    if span and not span[0] <= 0 <= span[1] and all(bit.test != "digit" for bit in bits):
        span = None  # frames from before the episode's start may be padded with zeros
    return Channel(qualified(channel.feature, note), bits, span, learning=channel.learning)


def _normalised(part: Part) -> Part:
    """Entries less their running mean, over their running deviation.

    A bit's mean starts at 0 and stays below 1. So it is above 0 just when the bit is set, however
    the mean drifts.
    """
    channels = []
    for channel in part.channels:
        if isinstance(channel.feature, Symbols):
            channels.append(replace(channel, span=None))
        else:
            channels.append(learned(f"normalised {channel.feature.name}", channel.entry))
    return replace(part, channels=tuple(channels))
