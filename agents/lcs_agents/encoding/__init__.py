"""Observations as bits: the automatic encoding of any ordinary space, and users' changes to it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from lcs_agents.encoding.channels import MAX_BITS, Channel, Part, ranges
from lcs_agents.encoding.encoder import Encoding
from lcs_agents.encoding.features import Ranges, Symbols
from lcs_agents.encoding.spaces import entry_names, read_space
from lcs_agents.encoding.wrappers import read_env
from lcs_agents.envs import space_of
from lcs_gym.spaces import BitBox

__all__ = [
    "MAX_BITS",
    "Encoding",
    "as_encoding",
    "declared_encoding",
    "encoding_for",
    "moved_encoding",
]
_STEPS = (0.01, 0.04, 0.1, 0.25, 0.5, 1.0, 1.75, 3.0, 10.0, 100.0, 1000.0)
_WIDENING = sorted({sign * step + 0.0 for step in _STEPS for sign in (-1, 0, 1)})


def encoding_for(
    env: Any,
    *,
    bins: int | None = None,
    names: Sequence[str] | None = None,
    thresholds: Mapping[str | int, Sequence[float]] | Sequence[Sequence[float]] | None = None,
) -> Encoding:
    """The encoding for an env, a vector env or an observation space.

    Args:
        bins: the number of even ranges for each bounded entry. Without it, and for unbounded
            entries, thresholds are placed by the values that are seen while learning.
        names: a name for each entry of the flattened observation.
        thresholds: where to cut entries into ranges: a list for each entry, or a dict from an
            entry's name or number to its list. An empty list leaves the entry out.
    """
    if bins is not None and not (isinstance(bins, Integral) and 2 <= bins <= MAX_BITS):
        raise ValueError(f"bins is {bins!r}; expected a whole number from 2 to {MAX_BITS}")
    parts = read_env(env, bins)
    options: dict[str, Any] = {"bins": bins and int(bins)}
    if names is not None or thresholds is not None:
        usual = [name for part in parts for name in entry_names(part.path, part.shape)]
        names = _checked_names(names, usual)
        cuts = _thresholds_by_name({} if thresholds is None else thresholds, names)
        parts = _customised(parts, names, cuts, rename=names != usual)
        options |= {"names": names, "thresholds": cuts}
    space = space_of(env, "observation_space")
    plain = isinstance(space, BitBox) and all(feature["codes"] for feature in space.features)
    plain = plain and parts == read_space(space, bins)
    return Encoding(parts, plain, options)


def as_encoding(env: Any, encoding: Encoding | Mapping[str, Any] | None) -> Encoding:
    """What an agent's `encoding=` stands for: an `Encoding`, or arguments of `encoding_for`."""
    if isinstance(encoding, Encoding):
        return moved_encoding(encoding, env)
    options = {} if encoding is None else encoding
    if not isinstance(options, Mapping) or options.keys() - {"bins", "names", "thresholds"}:
        raise ValueError(
            f"encoding is {encoding!r}; expected an Encoding, or a dict with any of 'bins', "
            "'names' and 'thresholds'. To compute bits yourself, use an ObservationWrapper"
        )
    return encoding_for(env, **options)


def moved_encoding(encoding: Encoding, env: Any) -> Encoding:
    """The encoding that gives the same bits on `env`, whose wrappers may differ."""
    moved = as_encoding(env, encoding.options | {"bins": None})
    if any(channel.learning is not None for channel in moved.channels):
        # Only the values could say more, so what has been made of them is kept.
        if _outline(moved) == _outline(encoding) and set(_tests(moved)) <= set(_tests(encoding)):
            return copy.deepcopy(encoding)
        fits = False
    else:
        moved = as_encoding(env, encoding.options)
        fits = moved.features == encoding.features or _tests(moved) == _tests(encoding)
    if not fits:
        raise ValueError(
            f"this env's observation space, {space_of(env, 'observation_space')}, does not give "
            f"the bits that the agent reads: {_summary(moved)} instead of {_summary(encoding)}. "
            "Wrap it as the agent's own env was wrapped, or make a new agent"
        )
    return moved


def _tests(encoding: Encoding) -> list[Any]:
    return [
        (part.path, part.shape, channel.span, bit[1:])
        for part in encoding.parts
        for channel in part.channels
        for bit in channel.bits
    ]


def _outline(encoding: Encoding) -> list[Any]:
    normalised = any(c.feature.name.startswith("normalised ") for c in encoding.channels)
    return [normalised, *((part.path, part.shape) for part in encoding.parts)]


def _summary(encoding: Encoding) -> str:
    names = [channel.feature.name for channel in encoding.channels]
    return f"{len(names)} features from {names[0]!r} to {names[-1]!r}"


def _checked_names(names: Sequence[str] | None, usual: list[str]) -> list[str]:
    names = usual if names is None else names
    if isinstance(names, str) or len(set(names)) != len(names) or len(names) != len(usual):
        raise ValueError(f"names is {names!r}; expected {len(usual)} different names, one an entry")
    return [str(name) for name in names]


def _thresholds_by_name(thresholds: Any, names: list[str]) -> dict[str, list[float]]:
    if not isinstance(thresholds, Mapping):
        if len(thresholds) != len(names):
            raise ValueError(f"thresholds has {len(thresholds)} lists; expected {len(names)}")
        thresholds = dict(enumerate(thresholds))
    cuts = {}
    for key, values in thresholds.items():
        if key not in names and key not in range(len(names)):
            raise ValueError(f"thresholds names the entry {key!r}; expected one of {names}")
        cuts[key if isinstance(key, str) else names[key]] = np.atleast_1d(values).tolist()
    return cuts


def _customised(
    parts: list[Part], names: list[str], cuts: dict[str, list[float]], rename: bool
) -> list[Part]:
    changed, offset = [], 0
    for part in parts:
        own_names = names[offset : offset + part.size]
        own_cuts = {e: cuts[name] for e, name in enumerate(own_names) if name in cuts}
        kept = [piece for channel in part.channels for piece in _without(channel, set(own_cuts))]
        if rename:
            kept = [_renamed(channel, own_names) for channel in kept]
        kept += [ranges(own_names[e], e, values) for e, values in own_cuts.items() if values]
        changed.append(replace(part, channels=tuple(sorted(kept, key=lambda c: c.entry))))
        offset += part.size
    return changed


def _without(channel: Channel, entries: set[int]) -> list[Channel]:
    bits = [bit for bit in channel.bits if bit.entry not in entries]
    if len(bits) == len(channel.bits) and channel.learning not in entries:
        return [channel]
    return [Channel(Symbols(bit.name), (bit,), channel.span) for bit in bits]


def _renamed(channel: Channel, names: list[str]) -> Channel:
    feature, first = channel.feature, channel.entry
    if isinstance(feature, Ranges):
        return channel.with_thresholds(feature.thresholds, names[first])
    if isinstance(feature, Symbols):
        bits = tuple(bit._replace(name=names[bit.entry]) for bit in channel.bits)
        return replace(
            channel, feature=Symbols(names[first]) if len(bits) == 1 else feature, bits=bits
        )
    bits = tuple(bit._replace(name=f"{names[first]} bit {bit.value:.0f}") for bit in channel.bits)
    return Channel(replace(feature, name=names[first]), bits, channel.span)


def declared_encoding(env: Any, learning: Encoding) -> Encoding:
    """With thresholds from the declared bounds, for typed rules, which bring none of their own."""
    even = as_encoding(env, learning.options | {"bins": learning.options["bins"] or 16})
    unbounded = {c.feature.name: _WIDENING for c in even.channels if c.learning is not None}
    even.take_thresholds(unbounded)
    return even
