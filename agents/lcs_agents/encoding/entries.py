"""An observation as a row of named numbers, in the env's own units. Every policy reads it so."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.encoding.features import Symbols, feature_from_json, feature_to_json
from lcs_agents.encoding.names import by_name, checked_names, entry_names
from lcs_agents.envs import Path
from lcs_agents.envs.normalisers import Normalisers, Scaling

LARGEST = 1e100  # squares must stay finite
#: An entry's declared bounds, and whether it is a whole number, or has single precision.
FACTS = np.dtype([("low", "f8"), ("high", "f8"), ("whole", "?"), ("single", "?")])


class Array(NamedTuple):
    """One array of an observation."""

    path: Path
    shape: tuple[int, ...]

    @property
    def label(self) -> str:
        return "the observation" + "".join(f"[{key!r}]" for key in self.path)


class Words(NamedTuple):
    """Bits whose codes have meanings, as in "food to the north"."""

    symbols: Symbols
    entries: tuple[int, ...]


@dataclass(frozen=True)
class Entries:
    """
    Attributes:
        facts: a record of `FACTS` for each entry.
        own_units: whether normalisers are undone. If not, values are read as they come.
        units: what undoes them: the env's own normalisers, or their statistics from a file.
    """

    arrays: tuple[Array, ...]
    names: tuple[str, ...]
    facts: np.ndarray = field(compare=False, repr=False)
    words: tuple[Words, ...] = field(default=(), repr=False)
    own_units: bool = field(default=True, compare=False)
    units: Normalisers | Scaling | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def places(self) -> list[str]:
        """Each entry's name by its place, such as `obs[3]`, which serves beside its own."""
        return [name for array in self.arrays for name in entry_names(*array)]

    @cached_property
    def _plain_shape(self) -> tuple[int, ...] | None:
        """Of an observation that is one array."""
        return None if self.arrays[0].path else self.arrays[0].shape

    def compared(self, entry: int, sign: str, threshold: float) -> float:
        """What stands for the threshold in `entry sign threshold`.

        In single precision 1.2 is a little more than 1.2, and must count as equal to it.
        """
        if not (self.facts["single"][entry] and abs(threshold) < 1e38):
            return threshold
        return (max if sign in (">", "<=") else min)(threshold, float(np.float32(threshold)))

    def scaling(self) -> np.ndarray | None:
        """The first sub-env's table of a `Scaling`."""
        return None if self.units is None else self.units.scaling().tables[0]

    def one(self, obs: Any, stream: int = 0) -> np.ndarray:
        """A new row for one observation, of that sub-env."""
        kind, shape = type(obs), self._plain_shape
        if kind is np.ndarray and obs.shape == shape and obs.dtype.kind in "fiub":
            row = obs.astype(float) if len(obs.shape) == 1 else obs.astype(float, "C").ravel()
        elif kind is int and shape == ():
            row = np.array([obs], np.float64)
        else:
            rows, is_batch = self._as_given(obs)
            if is_batch:
                raise ValueError(f"expected one observation, not a batch of {len(rows)}")
            row = rows[0]
        if self.units is not None:
            self.units.scaling().undo(row[None], stream)
        return row

    def batch(self, obs: Any) -> tuple[np.ndarray, bool]:
        """A new row for each observation, and whether `obs` was a batch rather than one."""
        if type(obs) is np.ndarray and obs.shape == self.arrays[0].shape:
            return self.one(obs)[None], False
        rows, is_batch = self._as_given(obs)
        if self.units is not None:
            self.units.scaling().undo(rows)
        return rows, is_batch

    def checked(self, rows: np.ndarray) -> np.ndarray:
        if not (np.abs(rows) <= LARGEST).all():
            place = tuple(np.argwhere(~(np.abs(rows) <= LARGEST))[0])
            raise ValueError(
                f"{self.names[place[-1]]} is {'NaN' if np.isnan(rows[place]) else rows[place]}; an "
                f"observation must be finite, and below {LARGEST:g}"
            )
        return rows

    def _as_given(self, obs: Any) -> tuple[np.ndarray, bool]:
        is_own_form = isinstance(obs, Mapping) and self.arrays[0].path
        if not is_own_form and (named := by_name(obs, self.names)) is not None:
            values = _numbers(named, Array((), (len(self),)))
            return np.array(values, order="C", ndmin=2), values.ndim > 1
        if isinstance(obs, list) and obs and isinstance(obs[0], Mapping):
            return np.vstack([self._as_given(each)[0] for each in obs]), True
        columns, batches = [], set()
        for array in self.arrays:
            values, shape = _numbers(obs, array), array.shape
            batch = values.shape[:1] if values.shape != shape else ()
            if values.shape != batch + shape:
                raise ValueError(
                    f"{array.label} has shape {values.shape}; expected the shape {shape}, "
                    f"or a batch of shape ({', '.join(map(str, ('n', *shape)))})"
                )
            batches.add(batch)
            columns.append(values.reshape(-1, math.prod(shape)))
        if len(batches) > 1:
            raise ValueError(f"the observation's parts have different batch shapes: {batches}")
        rows = columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
        return np.ascontiguousarray(rows), batches != {()}

    def to_json(self) -> dict[str, Any]:
        scaling = self.scaling()
        return {
            "arrays": self.arrays,
            "names": self.names,
            "facts": self.facts.tolist(),
            "words": [[feature_to_json(symbols), entries] for symbols, entries in self.words],
            "own_units": self.own_units,
            "scaling": None if scaling is None else scaling.tolist(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Entries":
        arrays = tuple(
            Array(tuple(path), tuple(map(operator.index, shape))) for path, shape in data["arrays"]
        )
        facts = np.array([tuple(each) for each in data["facts"]], FACTS)
        names, count = data["names"], sum(math.prod(array.shape) for array in arrays)
        words = tuple(Words(feature_from_json(s), tuple(e)) for s, e in data["words"])  # type: ignore[arg-type]
        fits = 0 < count == len(facts) and all(
            isinstance(symbols, Symbols) and {*entries} <= {*range(count)}
            for symbols, entries in words
        )
        if not fits or any(type(key) not in (str, int) for path, _ in arrays for key in path):
            raise ValueError("its entries do not fit its observations")
        read = cls(arrays, checked_names("names", names, count), facts, words, data["own_units"])
        if data["scaling"] is None:
            return read
        return replace(read, units=Scaling(np.array(data["scaling"], float).reshape(1, 5, count)))


def unbounded(count: int) -> np.ndarray:
    """The facts of entries of which nothing is known."""
    return np.array([(-LARGEST, LARGEST, False, False)] * count, FACTS)


def _numbers(obs: Any, array: Array) -> np.ndarray:
    try:
        for key in array.path:
            obs = obs[key]
    except (LookupError, TypeError):
        raise ValueError(f"{array.label} is missing from this {type(obs).__name__}") from None
    try:
        values = np.asarray(obs)
        if values.dtype == object:  # a table's columns may be of several types, or hold arrays
            values = np.array(values.tolist())
        return values.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        pair = isinstance(obs, Sequence) and len(obs) == 2 and isinstance(obs[1], dict)
        advice = "; env.reset() returns (observation, info), so pass only the first" if pair else ""
        raise ValueError(
            f"{array.label} must be numbers of shape {array.shape}, not {obs!r:.80}{advice}"
        ) from None
