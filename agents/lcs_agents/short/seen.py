"""What a policy's inputs were like while it was made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

SAMPLE_SIZE = 500
_ROUNDING = 1e-7  # of single precision


class Seen(NamedTuple):
    """
    Attributes:
        names: of the columns: the entries, and any derived inputs as rules print them.
        ranges: the lowest and the highest values, as two rows.
        sample: some rows, drawn at random. There may be none.
    """

    names: tuple[str, ...]
    ranges: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], rows: np.ndarray, ranges: np.ndarray | None = None) -> Self:
        """`ranges` are of further rows, which are gone."""
        low, high = (np.inf, -np.inf) if ranges is None else ranges
        low = np.minimum(rows.min(axis=0, initial=np.inf), low)
        high = np.maximum(rows.max(axis=0, initial=-np.inf), high)
        sample = rows[np.random.default_rng(0).permutation(len(rows))[:SAMPLE_SIZE]]
        return cls(tuple(names), np.array([low, high]), sample)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        names, ranges, sample = (arrays[f"seen_{name}"] for name in cls._fields)
        if ranges.shape != (2, len(names)) or sample.shape[1:] != (len(names),):
            raise ValueError("the values that it has seen do not fit its inputs")
        return cls(tuple(map(str, names)), ranges.astype(float), sample.astype(float))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"seen_{name}": np.array(value) for name, value in self._asdict().items()}

    def outside(
        self, values: Mapping[str, float], what: str = "seen in training"
    ) -> dict[str, str]:
        """A sentence for each of the `values` that lies beyond its range."""
        found = {}
        for name, low, high in zip(self.names, *self.ranges, strict=True):
            if name not in values or low > high:  # nothing was seen
                continue
            if not low - _ROUNDING * abs(low) <= values[name] <= high + _ROUNDING * abs(high):
                found[name] = (
                    f"{name} = {shown(values[name])} lies outside what was {what}, {shown(low)} to "
                    f"{shown(high)}, so the rules may not hold here."
                )
        return found


def shown(value: float) -> str:
    """Short, but without losing a digit before the point."""
    return f"{value + 0.0:.0f}" if 1e6 <= abs(value) < 1e16 else f"{value + 0.0:.6g}"
