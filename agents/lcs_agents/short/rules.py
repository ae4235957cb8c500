"""What a short policy is made of. Inputs go by their names, so these are plain values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

COMPUTED = -1  # as a rule's choice, where it has amounts
ITS_NUMBER = -1  # as what is `Taken` of a discrete action


class Sum(NamedTuple):
    """Weighted inputs, which are added in this order, and then a constant."""

    terms: "tuple[tuple[float, Source], ...]" = ()
    constant: float = 0.0

    @classmethod
    def of(cls, source: "Source") -> Self:
        return cls(((1.0, source),))

    @property
    def lone_source(self) -> "Source | None":
        """The input that it is, if it is no more than that."""
        is_lone = len(self.terms) == 1 and self.terms[0][0] == 1 and not self.constant
        return self.terms[0][1] if is_lone else None


@dataclass(frozen=True)
class Taken:
    """Of the action taken: the amount of that index, or whether it was the choice of that index."""

    index: int


@dataclass(frozen=True)
class Total:
    """The episode's sum so far, this step included, kept within `limit` of 0."""

    of: Sum
    limit: float = math.inf


@dataclass(frozen=True)
class Previous:
    """Before an episode began, an input had its first value and an action was 0."""

    of: Sum | Taken
    steps: int = 1


Source = str | Total | Previous


class Interval(NamedTuple):
    """An end that is open does not belong to it."""

    low: float = -math.inf
    high: float = math.inf
    low_is_open: bool = False
    high_is_open: bool = False

    @classmethod
    def where(cls, sign: str, threshold: float) -> Self:
        """The values for which `value sign threshold` holds."""
        if sign[0] == "<":
            return cls(high=threshold, high_is_open=sign == "<")
        if sign[0] == ">":
            return cls(low=threshold, low_is_open=sign == ">")
        return cls(threshold, threshold)

    @property
    def sides(self) -> list[tuple[str, float]]:
        """Each finite end, as the arguments of `where`."""
        low = ">" if self.low_is_open else ">=", self.low
        high = "<" if self.high_is_open else "<=", self.high
        return [side for side in (low, high) if math.isfinite(side[1])]


class Condition(NamedTuple):
    """`left` lies in one of the intervals, or with `is_negated` in none. Several are all closed."""

    left: Sum
    intervals: tuple[Interval, ...]
    is_negated: bool = False

    @classmethod
    def where(cls, left: Sum, sign: str, threshold: float) -> Self:
        return cls(left, (Interval.where(sign, threshold + 0.0),), sign == "!=")

    def opposite(self) -> "Condition":
        if len(sides := self.intervals[0].sides) > 1 or self.is_negated:
            return self._replace(is_negated=not self.is_negated)
        ((sign, threshold),) = sides
        return self.where(self.left, {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}[sign], threshold)


class ShortRule(NamedTuple):
    """If all `conditions` hold: the action of index `choice`, or else the `amounts`."""

    conditions: tuple[Condition, ...]
    choice: int = COMPUTED
    amounts: tuple[Sum, ...] = ()

    def sources(self) -> Iterator[Source]:
        for each in (*(condition.left for condition in self.conditions), *self.amounts):
            yield from (source for _, source in each.terms)


Rules = tuple[ShortRule, ...]
