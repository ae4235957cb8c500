"""The animal's body: a store of energy that meals fill and moves drain."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from lcs_gym import checks


@dataclass(frozen=True)
class Body:
    """Energy levels, and the signed change of energy that each event brings.

    The vital bit is 1 exactly when energy > threshold. At energy 0 the animal has starved.
    """

    capacity: float = 400.0
    start: float = 200.0
    threshold: float = 150.0
    food: float = 100.0  # a meal in a grid
    move: float = -2.0  # a step in a grid, the one onto food included
    bump: float = -3.0  # a blocked step, instead of `move`
    right: float = 10.0  # a multiplexer's right answer
    wrong: float = -30.0  # a multiplexer's wrong answer

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, checks.number(f"body's {name}", value))
        within = f"at most the capacity, {self.capacity:g}"
        for name, holds, expected in (
            ("capacity", self.capacity > 0, "above 0"),
            ("start", 0 < self.start <= self.capacity, f"above 0 and {within}"),
            ("threshold", 0 <= self.threshold <= self.capacity, f"at least 0 and {within}"),
            ("move", self.move <= 0, "0 or below, as costs are negative"),
            ("bump", self.bump <= 0, "0 or below, as costs are negative"),
            ("food", self.food > -self.move, f"above the cost of a move, {-self.move:g}"),
            ("right", self.right >= 0, "0 or above"),
            ("wrong", self.wrong < 0, "below 0, as costs are negative"),
        ):
            if not holds:
                raise ValueError(f"body's {name} is {getattr(self, name):g}; it must be {expected}")

    def after(self, energy: float, change: float) -> float:
        """The energy after a change, kept between 0 and the capacity."""
        energy += change
        return 0.0 if energy < 0.0 else self.capacity if energy > self.capacity else energy


BodyLike = Body | Mapping[str, Any] | None


def make_body(given: BodyLike, default: Body) -> Body:
    """A `Body` replaces the task's own; a dict changes only the fields that it names."""
    if given is None:
        return default
    if isinstance(given, Body):
        return given
    if not isinstance(given, Mapping):
        raise ValueError(f"body is {given!r}; expected an lcs_gym.Body or a dict of its fields")
    for name in given:
        checks.one_of("a field of body", name, [field.name for field in fields(Body)])
    return replace(default, **given)
