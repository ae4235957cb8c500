"""The plain data that says how the entries of an observation become bits."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lcs_agents.encoding.features import (
    Category,
    Feature,
    Ranges,
    Symbols,
    bit_names_of,
    feature_from_json,
    feature_to_json,
)

MAX_BITS = 4096
TESTS = (">", "<=", "digit")


class Bit(NamedTuple):
    """`entry > value`, `entry <= value`, or the binary digit of the entry that is worth 2^value."""

    name: str
    entry: int
    test: str
    value: float


@dataclass(frozen=True)
class Channel:
    """A feature and its bits. With `span`, their entries must be whole numbers within it.

    One that is `learning` an entry gains thresholds as values are seen, and may have none yet.
    """

    feature: Feature
    bits: tuple[Bit, ...]
    span: tuple[int, int] | None = None
    vital: bool = False
    learning: int | None = None

    @property
    def entry(self) -> int:
        return self.bits[0].entry if self.learning is None else self.learning

    def with_thresholds(self, thresholds: Sequence[float], name: str | None = None) -> "Channel":
        made = ranges(name or self.feature.name, self.entry, thresholds, self.span)
        return replace(made, learning=self.learning)

    def moved(self, entries: Sequence[int]) -> "Channel":
        """The same channel once entry `i` has moved to `entries[i]`."""
        bits = tuple(bit._replace(entry=int(entries[bit.entry])) for bit in self.bits)
        return replace(
            self, bits=bits, learning=None if self.learning is None else int(entries[self.learning])
        )


@dataclass(frozen=True)
class Part:
    """One array of an observation, reached by `path` through its dicts and tuples."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    channels: tuple[Channel, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def to_json(self) -> dict[str, Any]:
        channels = [
            {
                "feature": feature_to_json(c.feature),
                "bits": list(map(list, c.bits)),
                "span": c.span,
                "vital": c.vital,
                "learning": c.learning,
            }
            for c in self.channels
        ]
        return {"path": list(self.path), "shape": list(self.shape), "channels": channels}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Part":
        channels = tuple(
            Channel(
                feature_from_json(channel["feature"]),
                tuple(
                    Bit(str(n), operator.index(e), t, float(v)) for n, e, t, v in channel["bits"]
                ),
                channel["span"] and (int(channel["span"][0]), int(channel["span"][1])),
                channel["vital"] is True,
                None if channel.get("learning") is None else operator.index(channel["learning"]),
            )
            for channel in data["channels"]
        )
        return cls(tuple(data["path"]), tuple(map(operator.index, data["shape"])), channels)

    def check(self) -> None:
        """Refuse anything that would make the encoder read outside the observation."""
        if min(self.shape, default=1) < 1 or self.size > MAX_BITS:
            raise ValueError(f"an observation cannot have the shape {self.shape}")
        for channel in self.channels:
            if channel.learning is not None and not (
                0 <= channel.learning < self.size and isinstance(channel.feature, Ranges)
            ):
                raise ValueError(f"{channel.feature.name!r} cannot learn entry {channel.learning}")
            if len(channel.bits) != channel.feature.width:
                raise ValueError(f"{channel.feature.name!r} needs {channel.feature.width} bits")
            for bit in channel.bits:
                digit_ok = bit.test != "digit" or (channel.span is not None and 0 <= bit.value < 63)
                if not (0 <= bit.entry < self.size and bit.test in TESTS and digit_ok):
                    raise ValueError(f"{bit} does not fit an observation of shape {self.shape}")


def flag(name: str, entry: int) -> Channel:
    return Channel(Symbols(name), (Bit(name, entry, ">", 0.0),), (0, 1))


def category(name: str, entry: int, count: int, start: int) -> Channel:
    if (count, start) == (2, 0):
        return flag(name, entry)
    feature = Category(name, count, start)
    places = range(feature.width - 1, -1, -1)
    bits = tuple(Bit(f"{name} bit {place}", entry, "digit", float(place)) for place in places)
    return Channel(feature, bits, (start, start + count - 1))


def ranges(
    name: str, entry: int, thresholds: Sequence[float], span: tuple[int, int] | None = None
) -> Channel:
    feature = Ranges(name, tuple(thresholds), whole=span is not None)
    names = bit_names_of(feature)
    bits = tuple(Bit(names[i], entry, ">", cut) for i, cut in enumerate(feature.thresholds))
    return Channel(feature, bits, span)


def learned(name: str, entry: int, span: tuple[int, int] | None = None) -> Channel:
    return replace(ranges(name, entry, (), span), learning=entry)


def flat_channels(parts: Sequence[Part]) -> list[Channel]:
    """With their entries counted through the whole observation."""
    channels, start = [], 0
    for part in parts:
        channels += [channel.moved(range(start, start + part.size)) for channel in part.channels]
        start += part.size
    return channels
