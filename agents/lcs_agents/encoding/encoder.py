"""Turning observations into bits, with every check, fast enough to do on each step."""

from bisect import bisect, insort
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from lcs_agents.encoding.channels import MAX_BITS, TESTS, Channel, Part
from lcs_agents.encoding.thresholds import Cut, Survey
from lcs_agents.engine.growth import ONE, ZERO, Growth
from lcs_agents.engine.jit import entry_point

_ABOVE, _AT_MOST = TESTS.index(">"), TESTS.index("<=")


class Encoding:
    """How observations become the bits that rules match on. `encoding_for` makes one.

    Attributes:
        bit_names: a name for each position of a condition. Learning may add more.
        features: the groups of bits, in order, which put conditions into words.
        vital: the position of the bit that the task declares as vital, or -1.
        reads_task_bits: whether the bits are just the leading entries of one of our tasks.
        options: the arguments that `encoding_for` was given, by which it reads another env alike.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        reads_task_bits: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.options = dict(options or {})
        self.reads_task_bits = reads_task_bits
        for part in (parts := tuple(parts)):
            part.check()
        self._use(parts)
        if self.n_bits > MAX_BITS or not self.channels:
            raise ValueError(
                f"the observation needs {self.n_bits} bits, and a rule has 1 to {MAX_BITS}. Use "
                "fewer bins or thresholds, or pick entries with an ObservationWrapper"
            )
        starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
        entries = [
            start + c.entry
            for part, start in zip(parts, starts, strict=False)
            for c in part.channels
            if c.learning is not None
        ]
        self.survey = Survey(entries) if entries else None

    @property
    def learned_thresholds(self) -> dict[str, list[float]]:
        return {
            c.feature.name: [bit.value for bit in c.bits]
            for c in self.channels
            if c.learning is not None and c.bits
        }

    def take_thresholds(self, thresholds: Mapping[str, Sequence[float]]) -> None:
        """Start from another agent's `learned_thresholds`."""
        learning = [c for c in self.channels if c.learning is not None]
        if unknown := thresholds.keys() - {c.feature.name for c in learning}:
            raise ValueError(
                f"the rules have thresholds for {min(unknown)!r}, which this agent does not learn; "
                "give it the same encoding= as the agent that they came from"
            )
        self._put(
            {
                index: thresholds[c.feature.name]
                for index, c in enumerate(learning)
                if c.feature.name in thresholds
            }
        )

    def encode_and_learn(self, obs: Any) -> tuple[np.ndarray, Growth | None]:
        """As `encode`, with how the bits have grown if the observation led to new thresholds."""
        if self.survey is None:
            return self.encode(obs), None
        values = self._one(obs)
        bits = self._bits(values)
        if not self.survey.see(values):
            return bits, None
        cuts = self.survey.propose(values, self._thresholds, self.options.get("bins"))
        if len(cuts) > MAX_BITS - self.n_bits:
            raise ValueError(
                f"telling the observations apart takes over {MAX_BITS} bits, as it would for an "
                "image. Use an ObservationWrapper to extract a few features"
            )
        if not cuts:
            return bits, None
        growth = self._add(cuts)
        return self._bits(values), growth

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
        source, is_new = (
            np.insert(np.arange(length), places, sources),
            np.insert(np.zeros(length, bool), places, True),
        )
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
                    tests.append((offset + bit.entry, TESTS.index(bit.test), bit.value))
                    spans[offset + bit.entry] = channel.span or (-np.inf, np.inf)
        self._tests, self._spans = (
            np.array(tests, np.float64).reshape(-1, 3),
            np.array(spans, np.float64),
        )
        # The shape of the whole observation, where it is a single array.
        self._shape = None if self.parts[0].path else self.parts[0].shape

    def encode(self, obs: Any) -> np.ndarray:
        """The bits of one observation, as a new uint8 array."""
        return self._bits(self._one(obs))

    def _one(self, obs: Any) -> np.ndarray:
        if type(obs) is np.ndarray and obs.shape == self._shape and obs.dtype.kind in "fiub":
            values = obs.astype(np.float64, "C").ravel()
        elif type(obs) is int and self._shape == ():
            values = np.array([obs], np.float64)
        else:
            values, batched = self.values_of(obs)
            if batched:
                raise ValueError(f"expected one observation, not a batch of {len(values)}")
            values = values.ravel()
        return values

    def _bits(self, values: np.ndarray) -> np.ndarray:
        bits = np.empty(self.n_bits, np.uint8)
        if (entry := _encode(values, self._tests, self._spans, bits)) >= 0:
            raise self._bad_value(entry, values[entry])
        return bits

    def encode_batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        """A row of bits for each observation, and whether `obs` was a batch rather than one."""
        values, batched = self.values_of(obs)
        bits = np.empty((len(values), self.n_bits), np.uint8)
        for row, out in zip(values, bits, strict=True):
            if (entry := _encode(row, self._tests, self._spans, out)) >= 0:
                raise self._bad_value(entry, row[entry])
        return bits, batched

    def compile(self) -> None:
        if self.survey:
            self.survey.compile()
        _encode(
            np.zeros(len(self._spans)), self._tests, self._spans, np.empty(self.n_bits, np.uint8)
        )

    def values_of(self, obs: Any) -> tuple[np.ndarray, bool]:
        """A row of numbers for each observation, and whether they came as a batch."""
        return values_of(self.parts, obs)

    def _bad_value(self, entry: int, value: float) -> ValueError:
        low, high = self._spans[entry]
        for part in self.parts:
            if entry < part.size:
                break
            entry -= part.size
        place = f"entry {entry} of {_label(part)}" if part.shape else _label(part)
        if not np.isfinite(value):
            cause = "NaN" if np.isnan(value) else f"infinite ({value})"
            return ValueError(f"{place} is {cause}; an observation must be finite")
        return ValueError(
            f"{place} is {value:g}; its space holds the whole numbers from {low:.0f} to "
            f"{high:.0f}. If a wrapper changes the values, make the agent on the wrapped env and "
            "give the wrapper its own observation_space, or pass encoding="
        )

    def to_json(self) -> dict[str, Any]:
        parts = [part.to_json() for part in self.parts]
        return {"parts": parts, "reads_task_bits": self.reads_task_bits, "options": self.options}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Encoding":
        try:
            parts = map(Part.from_json, data["parts"])
            return cls(parts, data["reads_task_bits"] is True, data["options"])
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise ValueError(f"not a description of an encoding: {error!r}") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        return f"<Encoding of {len(self.features)} features in {self.n_bits} bits>"


def values_of(parts: Sequence[Part], obs: Any) -> tuple[np.ndarray, bool]:
    """A row of numbers for each observation, and whether `obs` was a batch rather than one."""
    columns, batches = [], set()
    for part in parts:
        array = _numbers(obs, part)
        batch = array.shape[:1] if array.shape != part.shape else ()
        if array.shape != batch + part.shape:
            raise ValueError(
                f"{_label(part)} has shape {array.shape}; expected the shape {part.shape}, "
                f"or a batch of shape ({', '.join(map(str, ('n', *part.shape)))})"
            )
        batches.add(batch)
        columns.append(array.reshape(-1, part.size))
    if len(batches) > 1:
        raise ValueError(f"the observation's parts have different batch shapes: {batches}")
    return np.ascontiguousarray(np.concatenate(columns, axis=1)), batches != {()}


def _label(part: Part) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in part.path)


def _numbers(obs: Any, part: Part) -> np.ndarray:
    try:
        for key in part.path:
            obs = obs[key]
    except (LookupError, TypeError):
        raise ValueError(f"{_label(part)} is missing from this {type(obs).__name__}") from None
    try:
        return np.asarray(obs).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        pair = isinstance(obs, tuple) and len(obs) == 2 and isinstance(obs[1], dict)
        advice = "; env.reset() returns (observation, info), so pass only the first" if pair else ""
        raise ValueError(
            f"{_label(part)} must be numbers of shape {part.shape}, not {obs!r:.80}{advice}"
        ) from None


def _fill(values: np.ndarray, tests: np.ndarray, spans: np.ndarray, bits: np.ndarray) -> int:
    """Fill `bits` and return -1, or return the first entry that is not allowed."""
    for entry in range(len(spans)):
        value, low, high = values[entry], spans[entry, 0], spans[entry, 1]
        if not np.isfinite(value):
            return entry
        if low > -np.inf and not (low <= value <= high and value == np.floor(value)):
            return entry
    for bit in range(len(tests)):
        entry, test, cut = int(tests[bit, 0]), tests[bit, 1], tests[bit, 2]
        if test == _ABOVE:
            bits[bit] = values[entry] > cut
        elif test == _AT_MOST:
            bits[bit] = values[entry] <= cut
        else:
            bits[bit] = int(values[entry] - spans[entry, 0]) >> int(cut) & 1
    return -1


_encode = entry_point(_fill, "encoding")
