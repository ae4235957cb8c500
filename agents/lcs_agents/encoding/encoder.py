"""Turning observations into bits, with every check, fast enough to do on each step."""

import copy
from bisect import bisect, insort
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from lcs_agents.encoding.channels import MAX_BITS, TESTS, Channel, Part, flat_channels
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.thresholds import Cut, Survey
from lcs_agents.engine.growth import ONE, ZERO, Growth
from lcs_agents.engine.jit import entry_point

_ABOVE, _AT_MOST = TESTS.index(">"), TESTS.index("<=")


class Encoding:
    """How observations become the bits that rules match on. `encoding_for` makes one.

    Attributes:
        entries: what reads an observation as a row of numbers.
        seen: the lowest and the highest value of each entry while learning.
        bit_names: a name for each position of a condition. Learning may add more.
        features: the groups of bits, in order, which put conditions into words.
        vital: the position of the bit that the task declares as vital, or -1.
        reads_task_bits: whether the bits are just the leading entries of one of our tasks.
        options: the arguments that `encoding_for` was given, by which it reads another env alike.
    """

    def __init__(
        self,
        entries: Entries,
        parts: Iterable[Part],
        reads_task_bits: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.entries, self.options = entries, dict(options or {})
        self.reads_task_bits = reads_task_bits
        for part in (parts := tuple(parts)):
            part.check()
        if tuple((part.path, part.shape) for part in parts) != entries.arrays:
            raise ValueError("the bits do not fit the entries of the observation")
        self.seen = np.repeat([[np.inf], [-np.inf]], len(entries), axis=1)
        self._use(parts)
        if self.n_bits > MAX_BITS or not self.channels:
            raise ValueError(
                f"the observation needs {self.n_bits} bits, and a rule has 1 to {MAX_BITS}. Use "
                "fewer bins or thresholds, or pick entries with an ObservationWrapper"
            )
        learning = [each.entry for each in flat_channels(parts) if each.learning is not None]
        self.survey = Survey(learning) if learning else None

    def reading(self, entries: Entries) -> "Encoding":
        """A copy, which reads observations through these `entries`."""
        return copy.deepcopy(self, {id(self.entries): entries})

    @property
    def learned_thresholds(self) -> dict[str, list[float]]:
        return {
            c.feature.name: [bit.value for bit in c.bits]
            for c in self.channels
            if c.learning is not None and c.bits
        }

    def take_thresholds(self, thresholds: Mapping[str, Sequence[float]]) -> None:
        """Start from another agent's `learned_thresholds`."""
        learning = (channel for channel in self.channels if channel.learning is not None)
        numbers = {channel.feature.name: index for index, channel in enumerate(learning)}
        if unknown := thresholds.keys() - numbers.keys():
            raise ValueError(
                f"the rules have thresholds for {min(unknown)!r}, which this agent does not learn; "
                "give it the same encoding= as the agent that they came from"
            )
        self._put({numbers[name]: values for name, values in thresholds.items()})

    def learn(self, row: np.ndarray) -> tuple[np.ndarray, Growth | None]:
        """As `bits_of`, with how the bits have grown if the row led to new thresholds."""
        bits = self.bits_of(row, is_seen=True)
        if self.survey is None or not self.survey.see(row):
            return bits, None
        cuts = self.survey.propose(row, self._thresholds, self.options.get("bins"))
        if len(cuts) > MAX_BITS - self.n_bits:
            raise ValueError(
                f"telling the observations apart takes over {MAX_BITS} bits, as it would for an "
                "image. Use an ObservationWrapper to extract a few features"
            )
        if not cuts:
            return bits, None
        growth = self._add(cuts)
        return self.bits_of(row), growth

    def _add(self, cuts: list[Cut]) -> Growth:
        starts = np.cumsum([0, *(len(c.bits) for c in self.channels)])[:-1]
        starts = starts[[c.learning is not None for c in self.channels]].tolist()
        places, sources, unsure, changed = [], [], [], dict[int, list[float]]()
        for index, value, side in sorted(cuts, key=lambda cut: cut[:2]):
            old = self._thresholds[index]
            rank = bisect(old, value)
            below = starts[index] + rank - 1 if rank else ONE
            above = starts[index] + rank if rank < len(old) else ZERO
            places.append(starts[index] + rank)
            sources.append(below if side else above)
            unsure += [(below, above)] * (side is None)
            insort(changed.setdefault(index, list(old)), value)
        length = self.n_bits
        self._put(changed)
        source = np.insert(np.arange(length), places, sources)
        is_new = np.insert(np.zeros(length, bool), places, True)
        return Growth(length, source, is_new, unsure)

    def _put(self, thresholds: Mapping[int, Sequence[float]]) -> None:
        """New thresholds for some of the channels that learn, by their number among those."""
        numbers = count()

        def changed(channel: Channel) -> Channel:
            own = None if channel.learning is None else thresholds.get(next(numbers))
            return channel if own is None else channel.with_thresholds(own)

        self._use(
            [replace(part, channels=tuple(map(changed, part.channels))) for part in self.parts]
        )

    def _use(self, parts: Iterable[Part]) -> None:
        self.parts = tuple(parts)
        self.channels = [channel for part in self.parts for channel in part.channels]
        used = [channel for channel in self.channels if channel.bits]
        self.features = tuple(channel.feature for channel in used)
        self.bit_names = tuple(bit.name for channel in used for bit in channel.bits)
        self.n_bits = len(self.bit_names)
        marks = [channel.vital for channel in used for _ in channel.bits]
        self.vital = marks.index(True) if any(marks) else -1
        self._thresholds = [
            [bit.value for bit in c.bits] for c in self.channels if c.learning is not None
        ]
        tests: list[tuple[int, int, float]] = []
        spans: list[tuple[float, float]] = []
        for part in self.parts:
            offset = len(spans)
            spans += [(-np.inf, np.inf)] * part.size
            for channel in part.channels:
                spans[offset + channel.entry] = channel.span or (-np.inf, np.inf)
                for bit in channel.bits:
                    cut = self.entries.compared(offset + bit.entry, bit.test, bit.value)
                    tests.append((offset + bit.entry, TESTS.index(bit.test), cut))
                    spans[offset + bit.entry] = channel.span or (-np.inf, np.inf)
        self._tests = np.array(tests, np.float64).reshape(-1, 3)
        self._spans = np.array(spans, np.float64)

    def encode(self, obs: Any) -> np.ndarray:
        """The bits of one observation, as a new uint8 array."""
        return self.bits_of(self.entries.one(obs))

    def bits_of(self, row: np.ndarray, is_seen: bool = False) -> np.ndarray:
        bits = np.empty(self.n_bits, np.uint8)
        if (entry := _encode(row, self._tests, self._spans, bits, self.seen, is_seen)) >= 0:
            raise self._bad_value(entry, row[entry])
        return bits

    def encode_batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        """A row of bits for each observation, and whether `obs` was a batch rather than one."""
        rows, is_batch = self.entries.batch(obs)
        return self.bits_of_all(rows), is_batch

    def bits_of_all(self, rows: np.ndarray) -> np.ndarray:
        bits = np.empty((len(rows), self.n_bits), np.uint8)
        values = np.require(rows, np.float64, ["C", "W"]).reshape(len(rows) * len(self._spans))
        if (
            place := _encode(values, self._tests, self._spans, bits.ravel(), self.seen, False)
        ) >= 0:
            raise self._bad_value(place % len(self._spans), values[place])
        return bits

    def compile(self) -> None:
        if self.survey:
            self.survey.compile()
        bits = np.empty(self.n_bits, np.uint8)
        _encode(np.zeros(len(self._spans)), self._tests, self._spans, bits, self.seen, False)

    def _bad_value(self, entry: int, value: float) -> ValueError:
        low, high = self._spans[entry]
        for part, array in zip(self.parts, self.entries.arrays, strict=True):
            place = f"entry {entry} of {array.label}" if part.shape else array.label
            if (entry := entry - part.size) < 0:
                break
        if not np.isfinite(value):
            cause = "NaN" if np.isnan(value) else f"infinite ({value})"
            return ValueError(f"{place} is {cause}; an observation must be finite")
        return ValueError(
            f"{place} is {value:g}; its space holds the whole numbers from {low:.0f} to "
            f"{high:.0f}. If a wrapper changes the values, make the agent on the wrapped env and "
            "give the wrapper its own observation_space, or pass encoding="
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "entries": self.entries.to_json(),
            "parts": [part.to_json() for part in self.parts],
            "reads_task_bits": self.reads_task_bits,
            "options": self.options,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Encoding":
        try:
            entries, parts = Entries.from_json(data["entries"]), map(Part.from_json, data["parts"])
            return cls(entries, parts, data["reads_task_bits"] is True, data["options"])
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise ValueError(f"not a description of an encoding: {error!r}") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        return f"<Encoding of {len(self.features)} features in {self.n_bits} bits>"


def _fill(
    values: np.ndarray,
    tests: np.ndarray,
    spans: np.ndarray,
    bits: np.ndarray,
    seen: np.ndarray,
    is_seen: bool,
) -> int:
    """Fill `bits` and return -1, or return the place of the first value that is not allowed.

    Both `values` and `bits` hold any number of rows, end to end.
    """
    for row in range(len(values) // len(spans)):
        first, first_bit = row * len(spans), row * len(tests)
        for entry in range(len(spans)):
            value, low, high = values[first + entry], spans[entry, 0], spans[entry, 1]
            if not np.isfinite(value):
                return first + entry
            if low > -np.inf and not (low <= value <= high and value == np.floor(value)):
                return first + entry
        for entry in range(len(spans) * is_seen):
            seen[0, entry] = min(seen[0, entry], values[first + entry])
            seen[1, entry] = max(seen[1, entry], values[first + entry])
        for bit in range(len(tests)):
            entry, test, cut = int(tests[bit, 0]), tests[bit, 1], tests[bit, 2]
            value = values[first + entry]
            if test == _ABOVE:
                bits[first_bit + bit] = value > cut
            elif test == _AT_MOST:
                bits[first_bit + bit] = value <= cut
            else:
                bits[first_bit + bit] = int(value - spans[entry, 0]) >> int(cut) & 1
    return -1


_encode = entry_point(_fill, "encoding")
