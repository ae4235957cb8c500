"""Finding where an observation wrapper puts each bit, by passing made-up observations through it.

No env is reset or stepped. What cannot be traced back to a bit is read as any other number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.channels import MAX_BITS, Bit, Channel, Part, ranges
from lcs_agents.encoding.features import Symbols
from lcs_agents.encoding.spaces import Reading, box_entry, entry_names, real_thresholds

_PROBES = 256
# Unrelated entries correlate by about 1 / sqrt(_PROBES).
_RELATED = 0.7


def read_through(
    transform: Callable[[np.ndarray], Any],
    reading: Reading,
    inner: spaces.Box,
    outer: spaces.Box,
    bins: int,
) -> list[Reading] | None:
    """The reading of `transform(obs)`, or None where the transform cannot be tried."""
    channels = reading.part.channels
    symbols = [channel for channel in channels if isinstance(channel.feature, Symbols)]
    bit_entries = {bit.entry for channel in symbols for bit in channel.bits}
    read_entries = {bit.entry for channel in channels for bit in channel.bits}
    shares = np.random.default_rng(0).random((_PROBES, reading.part.size))
    shares[:, list(bit_entries)] = shares[:, list(bit_entries)].round()
    low, high = reading.levels
    probes = (low + shares * (high - low)).astype(inner.dtype).reshape(-1, *inner.shape)
    if outer.low.size > MAX_BITS:
        return None
    try:
        outputs, again = (
            np.array([np.array(transform(probe.copy()), np.float64).ravel() for probe in probes])
            for _ in range(2)
        )
    except Exception:  # the user's code may need a running episode
        return None
    if outputs.shape != (_PROBES, outer.low.size) or not np.isfinite(outputs).all():
        return None
    if np.array_equal(outputs, probes.reshape(_PROBES, -1)):
        return [Reading(Part((), outer.shape, channels), reading.levels)]

    closeness = np.abs(_standardised(shares).T @ _standardised(outputs)) / _PROBES
    levels = np.stack([outputs.min(axis=0), outputs.max(axis=0)])
    found: dict[int, tuple[int, float, bool]] = {}
    others = []
    for entry, name in enumerate(entry_names((), outer.shape)):
        values, source = outputs[:, entry], int(closeness[:, entry].argmax())
        related = closeness[source, entry] > _RELATED
        if related and source not in read_entries:
            continue
        if related and source in bit_entries:
            is_high = shares[:, source] == 1
            means = np.array([values[~is_high].mean(), values[is_high].mean()])
            two_valued = np.ptp(values[~is_high]) == np.ptp(values[is_high]) == 0
            drift = np.abs(means - reading.levels[:, source]).max() / (high - low)[source]
            only_noisy = drift < 0.2 and not np.array_equal(values, again[:, entry])
            if two_valued or only_noisy:
                levels[:, entry] = np.sort(means)
                found.setdefault(source, (entry, float(means.mean()), means[0] > means[1]))
                continue
        others.append(_unrelated(name, entry, values, outer, bins))
    traced = [moved for channel in symbols for moved in _traced(channel, found)]
    return [Reading(Part((), outer.shape, (*traced, *others)), levels)]


def _standardised(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)


def _traced(channel: Channel, found: dict[int, tuple[int, float, bool]]) -> list[Channel]:
    bits = []
    for bit in channel.bits:
        if bit.entry in found:
            entry, cut, inverted = found[bit.entry]
            bits.append(Bit(bit.name, entry, ">" if (bit.test == ">") != inverted else "<=", cut))
    if len(bits) == len(channel.bits):
        return [Channel(channel.feature, tuple(bits), None, channel.vital)]
    return [Channel(Symbols(bit.name), (bit,)) for bit in bits]


def _unrelated(name: str, entry: int, values: np.ndarray, space: spaces.Box, bins: int) -> Channel:
    if values.min() < space.low.flat[entry] or values.max() > space.high.flat[entry]:
        return ranges(name, entry, real_thresholds(-np.inf, np.inf, bins))
    return box_entry(name, entry, space, bins)
