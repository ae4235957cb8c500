"""Following each entry of an observation through an env's wrappers.

A wrapper's space seldom says what became of the entries: a frame stack forgets which of them are
bits, and `VecNormalize` keeps bounds that no longer hold. So the reading starts at the outermost
layer that makes values of its own, and is carried through each wrapper that only moves them.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.channels import Channel, Part, flat_channels, learned
from lcs_agents.encoding.entries import FACTS, LARGEST, Array, Entries, Words, unbounded
from lcs_agents.encoding.features import Symbols, qualified
from lcs_agents.encoding.names import checked_names, declared_names, distinct_names, entry_names
from lcs_agents.encoding.spaces import read_space
from lcs_agents.envs import is_sb3, leaves, size_of, space_of
from lcs_agents.envs.normalisers import Normalisers
from lcs_agents.envs.wrappers import Change, Copies, changes, copies, hides_a_normaliser
from lcs_gym.spaces import BitBox


class _Step(NamedTuple):
    """A layer, by its place from within. `copied` is None for the one where the reading starts."""

    place: int
    layer: Any
    change: Change
    space: gym.Space
    copied: Copies | None


def entries_of(env: Any, names: Any = None, own_units: bool = True) -> Entries:
    """Those of an env, a vector env or an observation space."""
    steps = _steps(env)
    if own_units and not isinstance(env, gym.Space) and hides_a_normaliser(env, steps[0].place):
        own_units = False
        warnings.warn(
            f"{type(steps[0].layer).__name__} hides what becomes of values after they are "
            "normalised, so rules cannot be in the env's own units, and hold only under these "
            "very statistics. Put the normaliser outside it, or leave the normaliser out",
            stacklevel=2,
        )
    parts = read_env(env, None, own_units)
    facts, own = _facts(steps[0].space), _first_names(steps[0].space)
    stages: list[tuple[Any, np.ndarray]] = []
    for place, layer, change, space, copied in steps:
        if copied is not None:
            sources, ages = copied
            facts = np.append(facts, unbounded(1))[sources]
            facts["low"][ages > 0] = facts["low"][ages > 0].clip(max=0)  # frames are padded with 0
            own.append("time")  # the only entry that a wrapper adds
            own = [_aged_name(own[source], age) for source, age in zip(sources, ages, strict=True)]
            stages = [(each, np.append(entries, -1)[sources]) for each, entries in stages]
        if place or Change.VALUES not in change:  # or they may be of values within a process
            own = list(declared_names(layer, "observation_names", len(own)) or own)
        if Change.UNITS in change and own_units:
            stages.insert(0, (layer, np.where(_normalised(layer, space), range(len(own)), -1)))
        elif Change.UNITS in change and place:
            is_changed = _normalised(layer, space)
            own = ["normalised " * is_changed[i] + name for i, name in enumerate(own)]
            facts[is_changed] = unbounded(1)
    return Entries(
        tuple(Array(part.path, part.shape) for part in parts),
        distinct_names(own) if names is None else checked_names("names", names, len(own)),
        facts,
        words_of(parts),
        own_units,
        Normalisers(env, stages, facts) if stages else None,
    )


def moved_entries(entries: Entries, env: Any) -> Entries:
    """The same entries, as `env` shows them."""
    moved = entries_of(env, own_units=entries.own_units)
    if moved.arrays != entries.arrays:
        space = space_of(env, "observation_space")
        raise ValueError(
            f"this env's observation space, {space}, does not have the shape of the "
            f"{len(entries)} inputs that the rules read; wrap it as their own env was wrapped"
        )
    return replace(entries, units=moved.units)


def read_env(env: Any, bins: int | None, own_units: bool = True) -> list[Part]:
    parts: list[Part] | None = None
    for place, layer, change, space, copied in _steps(env):
        paths = [path for path, _ in leaves(space)]
        if parts and copied and paths == [p.path for p in parts] and copied.sources.min() >= 0:
            parts = _copied(parts, copied, space)
        else:
            parts = read_space(space, bins)
        if Change.UNITS in change and place and not own_units:
            parts = _as_normalised(parts, _normalised(layer, space))
    return parts or []


def words_of(parts: Sequence[Part]) -> tuple[Words, ...]:
    return tuple(
        Words(channel.feature, tuple(bit.entry for bit in channel.bits))
        for channel in flat_channels(parts)
        if isinstance(channel.feature, Symbols) and channel.span
        if any(code != meaning for code, meaning in channel.feature.meanings.items())
    )


def _steps(env: Any) -> list[_Step]:
    if isinstance(env, gym.Space):
        return [_Step(0, env, Change.NOTHING, env, None)]
    found, steps = changes(env), list[_Step]()
    for place, (layer, change) in reversed(list(enumerate(found))):
        space, copied = space_of(layer, "observation_space"), None
        if place and _is_readable(inner := space_of(found[place - 1][0], "observation_space")):
            copied = copies(layer, change, inner)
        if isinstance(space, BitBox) and Change.VALUES in change and (not place or space == inner):
            space = spaces.Box(space.low, space.high)  # its values need not live up to the names
        steps.insert(0, _Step(place, layer, change, space, copied))
        if copied is None:
            break
    return steps


def _is_readable(space: gym.Space) -> bool:
    """One that we refuse, such as an image, may be wrapped into one that we take."""
    try:
        read_space(space, None)
    except ValueError:
        return False
    return True


def _facts(space: gym.Space) -> np.ndarray:
    found = []
    leaf: Any
    low: Any
    high: Any
    for _, leaf in leaves(space):
        if isinstance(leaf, spaces.Box):
            low, high = leaf.low, leaf.high
        elif isinstance(leaf, spaces.MultiBinary):
            low, high = 0, 1
        else:
            low = leaf.start
            high = low + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
        facts = np.zeros(size_of(leaf), FACTS)
        facts["low"], facts["high"] = np.reshape([low, high], (2, -1)).astype(float)
        facts["whole"], facts["single"] = leaf.dtype.kind != "f", leaf.dtype == np.float32
        for feature in leaf.features if isinstance(leaf, BitBox) else ():
            facts["whole"][feature["bits"]] = bool(feature["codes"])
        found.append(facts)
    facts = np.concatenate(found)
    facts["low"], facts["high"] = facts["low"].clip(-LARGEST), facts["high"].clip(max=LARGEST)
    return facts


def _first_names(space: gym.Space) -> list[str]:
    if isinstance(space, BitBox):
        return [*space.bit_names, "energy"][: size_of(space)]
    if isinstance(space, spaces.Discrete):
        return ["state"]
    return [name for path, leaf in leaves(space) for name in entry_names(path, leaf.shape or ())]


def _aged_name(name: str, age: int) -> str:
    return f"{name} ({_ago(age)})" if age else name


def _ago(age: int) -> str:
    return f"{age} step{'s' * int(age > 1)} ago"


def _normalised(layer: Any, space: gym.Space) -> list[bool]:
    """Whether this normaliser changes each entry."""
    keys = layer.norm_obs_keys if is_sb3(layer, "VecNormalize") else None
    return [
        keys is None or path[0] in keys
        for path, leaf in leaves(space)
        for _ in range(size_of(leaf))
    ]


def _copied(parts: list[Part], copied: Copies, space: gym.Space) -> list[Part]:
    inner, outer, start = flat_channels(parts), [], 0
    for path, leaf in leaves(space):
        sources, ages = (column[start : start + size_of(leaf)] for column in copied)
        channels = []
        for age in np.unique(ages)[::-1].tolist():
            places: Any = {sources[place]: place for place in np.flatnonzero(ages == age)}
            channels += [_aged(each.moved(places), age) for each in inner if each.entry in places]
        outer.append(Part(path, tuple(map(int, leaf.shape or ())), tuple(channels)))
        start += size_of(leaf)
    return outer


def _aged(channel: Channel, age: int) -> Channel:
    if not age:
        return channel
    bits = tuple(bit._replace(name=_aged_name(bit.name, age)) for bit in channel.bits)
    span = channel.span
    if span and not span[0] <= 0 <= span[1] and all(bit.test != "digit" for bit in bits):
        span = None  # frames from before the episode's start may be padded with zeros
    return Channel(qualified(channel.feature, _ago(age)), bits, span, learning=channel.learning)


def _as_normalised(parts: list[Part], is_changed: list[bool]) -> list[Part]:
    """Where a normaliser is not undone. A bit is set just when it is above its mean."""
    changed, start = [], 0
    for part in parts:
        channels = tuple(
            replace(channel, span=None)
            if isinstance(channel.feature, Symbols)
            else learned(f"normalised {channel.feature.name}", channel.entry)
            for channel in part.channels
        )
        changed.append(replace(part, channels=channels) if is_changed[start] else part)
        start += part.size
    return changed
