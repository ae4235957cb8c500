"""Observations as bits: the automatic encoding of any ordinary space, and users' changes to it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from lcs_agents.encoding.channels import MAX_BITS, Channel, Part, flat_channels, ranges
from lcs_agents.encoding.encoder import Encoding
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.features import Ranges, Symbols
from lcs_agents.encoding.spaces import read_space
from lcs_agents.encoding.wrappers import entries_of, read_env
from lcs_agents.envs import space_of
from lcs_gym.spaces import BitBox

__all__ = [
    "MAX_BITS",
    "Encoding",
    "as_encoding",
    "declared_encoding",
    "encoding_for",
    "exported_encoding",
    "moved_encoding",
]
_OPTIONS = {"bins", "names", "action_names", "thresholds"}
_STEPS = (0.01, 0.04, 0.1, 0.25, 0.5, 1.0, 1.75, 3.0, 10.0, 100.0, 1000.0)
_WIDENING = sorted({sign * step + 0.0 for step in _STEPS for sign in (-1, 0, 1)})


def encoding_for(
    env: Any,
    *,
    bins: int | None = None,
    names: Sequence[str] | None = None,
    thresholds: Mapping[str | int, Sequence[float]] | Sequence[Sequence[float]] | None = None,
    own_units: bool = True,
) -> Encoding:
    """The encoding for an env, a vector env or an observation space.

    Args:
        bins: the number of even ranges for each bounded entry. Without it, and for unbounded
            entries, thresholds are placed by the values that are seen while learning.
        names: a name for each entry of the flattened observation, in place of the env's.
        thresholds: where to cut entries into ranges: a list for each entry, or a dict from an
            entry's name or number to its list. An empty list leaves the entry out.
        own_units: whether normalisers are undone.
    """
    if bins is not None and not (isinstance(bins, Integral) and 2 <= bins <= MAX_BITS):
        raise ValueError(f"bins is {bins!r}; expected a whole number from 2 to {MAX_BITS}")
    entries = entries_of(env, names, own_units)
    cuts = _thresholds_by_name({} if thresholds is None else thresholds, entries)
    is_sorted = names is not None or thresholds is not None
    parts = _customised(read_env(env, bins, entries.own_units), entries.names, cuts, is_sorted)
    options: dict[str, Any] = {"bins": bins and int(bins)}
    if names is not None:
        options |= {"names": list(entries.names), "thresholds": cuts}
    elif thresholds is not None:  # by place, since another env may have other names
        options["thresholds"] = {entries.places[entries.names.index(n)]: cuts[n] for n in cuts}
    space = space_of(env, "observation_space")
    plain = isinstance(space, BitBox) and all(feature["codes"] for feature in space.features)
    plain = plain and parts == read_space(space, bins) and entries.units is None
    return Encoding(entries, parts, plain, options)


def as_encoding(env: Any, encoding: Encoding | Mapping[str, Any] | None) -> Encoding:
    """What an agent's `encoding=` stands for: an `Encoding`, or arguments of `encoding_for`."""
    if isinstance(encoding, Encoding):
        return moved_encoding(encoding, env)
    options = {} if encoding is None else encoding
    if not isinstance(options, Mapping) or options.keys() - _OPTIONS:
        raise ValueError(
            f"encoding is {encoding!r}; expected an Encoding, or a dict with any of 'bins', "
            "'names', 'action_names' and 'thresholds'. To compute bits yourself, use an "
            "ObservationWrapper"
        )
    return encoding_for(env, **{k: v for k, v in options.items() if k != "action_names"})


def moved_encoding(encoding: Encoding, env: Any) -> Encoding:
    """The encoding that gives the same bits on `env`, whose wrappers may differ."""
    options: Any = encoding.options | {"own_units": encoding.entries.own_units}
    moved = encoding_for(env, **options | {"bins": None})
    if any(channel.learning is not None for channel in moved.channels):
        # Only the values could say more, so what has been made of them is kept.
        if _outline(moved) == _outline(encoding) and set(_tests(moved)) <= set(_tests(encoding)):
            return encoding.reading(replace(encoding.entries, units=moved.entries.units))
        fits = False
    else:
        moved = encoding_for(env, **options)
        fits = moved.features == encoding.features or _tests(moved) == _tests(encoding)
    if not fits:
        raise ValueError(
            f"this env's observation space, {space_of(env, 'observation_space')}, does not give "
            f"the bits that the agent reads: {_summary(moved)} instead of {_summary(encoding)}. "
            "Wrap it as the agent's own env was wrapped, or make a new agent"
        )
    moved.entries.facts["single"] = encoding.entries.facts["single"]  # so that it acts alike
    moved = Encoding(moved.entries, moved.parts, moved.reads_task_bits, moved.options)
    moved.seen = encoding.seen.copy()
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


def _thresholds_by_name(thresholds: Any, entries: Entries) -> dict[str, list[float]]:
    names = list(entries.names)
    numbers: dict[Any, int] = {}
    for keys in (range(len(names)), entries.places, names):
        numbers |= dict(zip(keys, range(len(names)), strict=True))
    if not isinstance(thresholds, Mapping):
        if len(thresholds) != len(names):
            raise ValueError(f"thresholds has {len(thresholds)} lists; expected {len(names)}")
        thresholds = dict(enumerate(thresholds))
    cuts = {}
    for key, values in thresholds.items():
        if key not in numbers:
            raise ValueError(f"thresholds names the entry {key!r}; expected one of {names}")
        cuts[names[numbers[key]]] = np.atleast_1d(values).tolist()
    return cuts


def _customised(
    parts: list[Part], names: Sequence[str], cuts: dict[str, list[float]], is_sorted: bool
) -> list[Part]:
    changed, offset = [], 0
    for part in parts:
        own_names = names[offset : offset + part.size]
        own_cuts = {e: cuts[name] for e, name in enumerate(own_names) if name in cuts}
        kept = [piece for channel in part.channels for piece in _without(channel, set(own_cuts))]
        kept = [_renamed(channel, own_names) for channel in kept]
        kept += [ranges(own_names[e], e, values) for e, values in own_cuts.items() if values]
        if is_sorted:
            kept.sort(key=lambda channel: channel.entry)
        changed.append(replace(part, channels=tuple(kept)))
        offset += part.size
    return changed


def _without(channel: Channel, entries: set[int]) -> list[Channel]:
    bits = [bit for bit in channel.bits if bit.entry not in entries]
    if len(bits) == len(channel.bits) and channel.learning not in entries:
        return [channel]
    return [Channel(Symbols(bit.name), (bit,), channel.span) for bit in bits]


def _renamed(channel: Channel, names: Sequence[str]) -> Channel:
    feature, first = channel.feature, channel.entry
    if names[first] in (feature.name, f"normalised {feature.name}"):
        return channel
    if isinstance(feature, Ranges):
        return channel.with_thresholds(feature.thresholds, names[first])
    if isinstance(feature, Symbols):
        bits = tuple(bit._replace(name=names[bit.entry]) for bit in channel.bits)
        return replace(
            channel, feature=Symbols(names[first]) if len(bits) == 1 else feature, bits=bits
        )
    bits = tuple(bit._replace(name=f"{names[first]} bit {bit.value:.0f}") for bit in channel.bits)
    return Channel(replace(feature, name=names[first]), bits, channel.span)


def exported_encoding(
    env: Any, learning: Encoding, thresholds: Mapping[str, Sequence[float]], says_own_units: bool
) -> Encoding:
    """With the thresholds that exported rules carry, in the units that those were placed in."""
    own_units = not any(name.startswith("normalised ") for name in thresholds)
    # Names that a user gave do not show whether the values were normalised.
    if own_units and not says_own_units and learning.entries.units and "names" in learning.options:
        own_units = False
        warnings.warn(
            "these rules do not say that their thresholds are in the env's own units, so they "
            "read normalised values, as in lcs-gym 0.2. If they were learned without a "
            "normaliser, make the agent on an env without one, and then call set_env",
            stacklevel=2,
        )
    encoding = encoding_for(env, **learning.options, own_units=own_units)
    names = encoding.entries.names
    # Rules may have been exported before the env had names.
    unnamed = flat_channels(read_env(env, None, own_units))
    renamed = {c.feature.name: names[c.entry] for c in unnamed if c.feature.name not in names}
    if encoding.survey:  # or else the options fix every bit
        encoding.take_thresholds({renamed.get(name, name): at for name, at in thresholds.items()})
    return encoding


def declared_encoding(env: Any, learning: Encoding) -> Encoding:
    """With thresholds from the declared bounds, for typed rules, which bring none of their own."""
    options: Any = learning.options | {"bins": learning.options["bins"] or 16}
    even = encoding_for(env, **options)
    unbounded = {c.feature.name: _WIDENING for c in even.channels if c.learning is not None}
    even.take_thresholds(unbounded)
    return even
