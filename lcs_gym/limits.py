"""Giving up quickly, and saying so, on a fact that would take too long to compute."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class OutOfReachWarning(UserWarning):
    """A fact is None because the task is too large to compute it."""


class OutOfReach(Exception):
    """A computation has used up its budget."""


class Budget:
    """Counts work, not time, so that what is out of reach is the same on every machine."""

    def __init__(self, work: float) -> None:
        self.left = work

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise OutOfReach


def within_reach(compute: Callable[P, T]) -> Callable[P, T | None]:
    """Make a computation that runs out of budget warn and give None."""

    @wraps(compute)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return compute(*args, **kwargs)
        except (OutOfReach, RecursionError):
            message = f"{compute.__name__} is out of reach for a task this large, so it is None"
            warnings.warn(message, OutOfReachWarning, stacklevel=3)
            return None

    return attempt
