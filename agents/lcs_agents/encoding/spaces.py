"""The automatic reading of each kind of observation space."""

import math

import gymnasium as gym
from gymnasium import spaces

from lcs_agents.encoding.channels import (
    MAX_BITS,
    Bit,
    Channel,
    Part,
    category,
    flag,
    learned,
    ranges,
)
from lcs_agents.encoding.features import Symbols
from lcs_agents.encoding.names import entry_names
from lcs_agents.encoding.thresholds import MOST_LEVELS
from lcs_agents.envs import Path, leaves
from lcs_gym.mazes.grid import DIRECTIONS
from lcs_gym.spaces import BitBox

_HUGE = 1e6  # bounds this far apart stand for "no bound"
_SMALLEST_IMAGE = 400  # pixels; a smaller grid of bytes is more likely codes, as MiniGrid's view is


def read_space(space: gym.Space, bins: int | None) -> list[Part]:
    """With `bins`, a bounded entry is cut into that many even ranges instead of by its values."""
    parts = []
    for path, leaf in leaves(space):
        _check(leaf)
        parts.append(
            Part(path, tuple(map(int, leaf.shape or ())), tuple(_channels(leaf, path, bins)))
        )
    return parts


def _check(space: gym.Space) -> None:
    known = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
    if not isinstance(space, known):
        raise ValueError(
            f"the observation space {space} is not supported; use an ObservationWrapper to turn "
            "it into Discrete, MultiDiscrete, MultiBinary or Box, or a Tuple or Dict of those"
        )
    shape = space.shape or ()
    pixels = isinstance(space, spaces.Box) and len(shape) > 1 and (space.high == 255).all()
    if (pixels and math.prod(sorted(shape)[-2:]) >= _SMALLEST_IMAGE) or math.prod(shape) > MAX_BITS:
        raise ValueError(
            f"the observation has the shape {shape}, which is an image or too large: a rule has "
            f"at most {MAX_BITS} bits. Use an ObservationWrapper to extract a few features, such "
            "as positions and speeds"
        )


def _channels(space: gym.Space, path: Path, bins: int | None) -> list[Channel]:
    if isinstance(space, BitBox):
        return _task_channels(space, bins)
    names = entry_names(path, space.shape or ())
    if isinstance(space, spaces.Box):
        return [box_entry(name, entry, space, bins) for entry, name in enumerate(names)]
    if isinstance(space, spaces.Discrete):
        return [category(names[0] if path else "state", 0, int(space.n), int(space.start))]
    if isinstance(space, spaces.MultiDiscrete):
        counts, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return [category(name, i, counts[i], starts[i]) for i, name in enumerate(names)]
    return [flag(name, entry) for entry, name in enumerate(names)]


def _task_channels(space: BitBox, bins: int | None) -> list[Channel]:
    """The named bits. The energy is left out: it is a clock, and would make every step new."""
    channels = []
    for feature in space.features:
        name, phrase = feature["name"], Symbols.phrase
        if not feature["codes"]:
            channels.append(box_entry(name, feature["bits"][0], space, bins or 16))
            continue
        vital = feature["bits"] == [space.vital]
        if vital:
            phrase = "{value}"
        elif name in DIRECTIONS:
            phrase = "{value} to the {name}"
        symbols = Symbols(name, len(feature["bits"]), dict(feature["codes"]), phrase)
        bits = tuple(Bit(space.bit_names[entry], entry, ">", 0.0) for entry in feature["bits"])
        channels.append(Channel(symbols, bits, (0, 1), vital))
    return channels


def box_entry(name: str, entry: int, space: spaces.Box, bins: int | None) -> Channel:
    low, high = space.low.flat[entry].item(), space.high.flat[entry].item()
    span = None if space.dtype.kind == "f" else (int(low), int(high))
    if span == (0, 1):
        return flag(name, entry)
    if bins is None or not 0 < high - low < _HUGE:
        return learned(name, entry, span)
    if span and high - low < max(MOST_LEVELS, bins):
        return ranges(name, entry, range(*span), span)
    if span:
        cuts = [low + (high - low + 1) * step // bins - 1 for step in range(1, bins)]
        return ranges(name, entry, cuts, span)
    digits = 2 - math.floor(math.log10((high - low) / bins))
    # Adding 0.0 turns a rounded -0.0 into 0.0.
    cuts = [round(low + (high - low) * i / bins, digits) + 0.0 for i in range(1, bins)]
    return ranges(name, entry, sorted(set(cuts)))
