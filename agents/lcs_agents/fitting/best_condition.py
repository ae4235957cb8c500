"""The condition under which a rule gains most, found one feature at a time."""

import numpy as np

from lcs_agents.engine.jit import entry_point, kernel

_MOST_SWEEPS = 6


@kernel
def best_range(gains: np.ndarray, size: int, price: float, accepted: np.ndarray) -> None:
    """Accept the run of levels with the highest gain, less the `price` of each inner bound."""
    best = -np.inf
    running = 0.0
    first = last = start = 0
    for level in range(size):
        if running < -price:
            running = -price
            start = level
        running += gains[level]
        total = running - price * (level < size - 1)
        if total >= best:
            best = total
            first, last = start, level
    for level in range(size):
        accepted[level] = first <= level <= last


@kernel
def best_set(scratch: np.ndarray, size: int, price: float, accepted: np.ndarray) -> None:
    """As `best_range`, with any number of runs. The gains are in `scratch[0]`."""
    inside = outside = 0.0  # the best totals so far that end on an accepted level, and on another
    for level in range(size):
        inside, outside = max(inside, outside - price), max(outside, inside - price)
        inside += scratch[0, level]
        scratch[1, level] = inside - outside
    accepted[size - 1] = inside >= outside
    for level in range(size - 2, -1, -1):
        accepted[level] = scratch[1, level] >= (-price if accepted[level + 1] else price)


def _improve(
    ranks: np.ndarray,
    sizes: np.ndarray,
    is_range: np.ndarray,
    gains: np.ndarray,
    price: float,
    order: np.ndarray,
    accepted: np.ndarray,
    misses: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Improve `accepted` (feature, level), and return the number of its bounds.

    `ranks` is (feature, situation). `misses` comes as zeros, and gains for each situation the
    number of features that it fails.
    """
    for feature in order:
        for row in range(len(gains)):
            misses[row] += not accepted[feature, ranks[feature, row]]
    for _ in range(_MOST_SWEEPS):
        has_changed = False
        for feature in order:
            own, size, differs = accepted[feature], sizes[feature], False
            for level in range(size):
                scratch[0, level], scratch[2, level] = 0.0, own[level]
            for row in range(len(gains)):
                if misses[row] <= 1 and misses[row] + own[ranks[feature, row]] == 1:
                    scratch[0, ranks[feature, row]] += gains[row]
            if is_range[feature]:
                best_range(scratch[0], size, price, own)
            else:
                best_set(scratch, size, price, own)
            for level in range(size):
                scratch[2, level] -= own[level]
                differs |= scratch[2, level] != 0
            for row in range(len(gains) if differs else 0):
                misses[row] += int(scratch[2, ranks[feature, row]])
            has_changed |= differs
        if not has_changed:
            break
    bounds = 0
    for feature in order:
        for level in range(1, sizes[feature]):
            bounds += accepted[feature, level] != accepted[feature, level - 1]
    return bounds


best_condition = entry_point(_improve, "lists")
