"""The automatic reading of each kind of observation space."""

import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from lcs_agents.encoding.channels import MAX_BITS, Bit, Channel, Part, category, flag, ranges
from lcs_agents.encoding.features import Symbols
from lcs_gym.mazes.grid import DIRECTIONS
from lcs_gym.spaces import BitBox

Path = tuple[str | int, ...]

# For a value of unknown size: fine where physical and standardised quantities mostly lie.
_STEPS = (0.01, 0.04, 0.1, 0.25, 0.5, 1.0, 1.75, 3.0, 10.0, 100.0, 1000.0)
_WHOLE_STEPS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 64, 128, 256, 1024)
# Bounds this large stand for "no bound".
_HUGE = 1e6
# A whole number with up to this many values keeps them all apart.
_MOST_LEVELS = 64


class Reading(NamedTuple):
    """A part, with the lower and higher value (rows 0 and 1) of each of its two-valued entries."""

    part: Part
    levels: np.ndarray

    @property
    def has_bits(self) -> bool:
        return any(isinstance(channel.feature, Symbols) for channel in self.part.channels)


def leaves(space: gym.Space, path: Path = ()) -> list[tuple[Path, gym.Space]]:
    """Each space that is neither a `Dict` nor a `Tuple`, with the keys that lead to it."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return [(path, space)]
    inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    return [leaf for key, child in inner for leaf in leaves(child, (*path, key))]


def entry_names(path: Path, shape: tuple[int, ...]) -> list[str]:
    stem = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
    stem = stem[1:] if stem.startswith(".") else f"obs{stem}"
    if shape in ((), (1,)):
        return [stem]
    return [f"{stem}{list(index)}" for index in np.ndindex(shape)]


def read_space(space: gym.Space, bins: int) -> list[Reading]:
    readings = []
    for path, leaf in leaves(space):
        _check(leaf)
        part = Part(path, tuple(map(int, leaf.shape or ())), tuple(_channels(leaf, path, bins)))
        readings.append(Reading(part, np.tile([[0.0], [1.0]], part.size)))
    return readings


def _check(space: gym.Space) -> None:
    known = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
    if not isinstance(space, known):
        raise ValueError(
            f"the observation space {space} is not supported; use an ObservationWrapper to turn "
            "it into Discrete, MultiDiscrete, MultiBinary or Box, or a Tuple or Dict of those"
        )
    shape = space.shape or ()
    pixels = isinstance(space, spaces.Box) and len(shape) > 1 and (space.high == 255).all()
    if pixels or math.prod(shape) > MAX_BITS:
        raise ValueError(
            f"the observation has the shape {shape}, which is an image or too large: a rule has "
            f"at most {MAX_BITS} bits. Use an ObservationWrapper to extract a few features, such "
            "as positions and speeds"
        )


def _channels(space: gym.Space, path: Path, bins: int) -> list[Channel]:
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


def _task_channels(space: BitBox, bins: int) -> list[Channel]:
    """The named bits. The energy is left out: it is a clock, and would make every step new."""
    channels = []
    for feature in space.features:
        name, phrase = feature["name"], Symbols.phrase
        if not feature["codes"]:
            channels.append(box_entry(name, feature["bits"][0], space, bins))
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


def box_entry(name: str, entry: int, space: spaces.Box, bins: int) -> Channel:
    low, high = space.low.flat[entry].item(), space.high.flat[entry].item()
    if space.dtype.kind == "f":
        return ranges(name, entry, real_thresholds(low, high, bins))
    low, high = int(low), int(high)
    if (low, high) == (0, 1):
        return flag(name, entry)
    if high - low < max(_MOST_LEVELS, bins):
        cuts = list(range(low, max(high, low + 1)))
    elif high - low < _HUGE:
        cuts = [low + (high - low + 1) * step // bins - 1 for step in range(1, bins)]
    else:
        cuts = [int(cut) for cut in _geometric(low, high, _WHOLE_STEPS) if cut < high]
    return ranges(name, entry, cuts, (low, high))


def real_thresholds(low: float, high: float, bins: int) -> list[float]:
    """Even ranges between real bounds, and ranges that widen away from 0 where one is missing."""
    if low == high:
        return [low]
    if high - low >= _HUGE:
        return [cut for cut in _geometric(low, high, _STEPS) if cut < high]
    digits = 2 - math.floor(math.log10((high - low) / bins))
    # Adding 0.0 turns a rounded -0.0 into 0.0.
    return sorted({round(low + (high - low) * i / bins, digits) + 0.0 for i in range(1, bins)})


def _geometric(low: float, high: float, steps: tuple[float, ...]) -> list[float]:
    if max(-low, high) < 1e9:  # real, if wide, bounds: go on by tens
        steps += tuple(10.0**power for power in range(4, 9))
    centre = min(max(0.0, low), high)
    cuts = {centre + sign * step for sign in (-1, 0, 1) for step in steps}
    return sorted(cut for cut in cuts if low <= cut <= high)
