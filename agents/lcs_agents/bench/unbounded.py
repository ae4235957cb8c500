"""Turney's unbounded external fitness, from contests between checkpoints.

A generation is a checkpoint, and its members are the policies that the seeds had there. A member
is given by its return from each of some starts, in the same order for all members. In a contest
two members play from one drawn start: the higher return wins, and a tie counts one half.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
TIE = 1e-9  # the same rewards, summed in another order, differ by rounding
GROUP = 10
CONTESTS = 200


def unbounded_fitness(p: ArrayLike) -> Floats:
    """Return the curve `f[n] = sum over i < n of (2 * p[i][n] - 1)`, which lies in [-n, n].

    `p[i][n]` is the probability that generation n beats the earlier generation i. Only the
    entries above the diagonal are read.
    """
    try:
        matrix = np.asarray(p, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError("p must be a square matrix of numbers, a row a generation") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"p has shape {matrix.shape}; it must be square, a row a generation")
    read = np.triu(np.ones(matrix.shape, dtype=bool), 1)
    if len(bad := np.argwhere(read & ~((matrix >= 0) & (matrix <= 1)))):
        i, n = bad[0]
        raise ValueError(f"p[{i}][{n}] is {matrix[i, n]}; a probability lies between 0 and 1")
    return np.where(read, 2 * matrix - 1, 0.0).sum(axis=0)


def win_rate(players: Floats, rivals: Floats, rng: np.random.Generator, meetings: int = 2) -> float:
    """The share of contests that `players[member, start]` win when all pairs meet."""
    starts = min(players.shape[1], rivals.shape[1])
    start = rng.integers(starts, size=(meetings, len(players), len(rivals)))
    lead = players[np.arange(len(players))[:, None], start] - rivals[np.arange(len(rivals)), start]
    return float(np.mean((lead > TIE) + 0.5 * (np.abs(lead) <= TIE)))


def contest_matrix(returns: Floats, rng: np.random.Generator, meetings: int = 2) -> Floats:
    """Estimate `p[i][n]` from `returns[generation, member, start]`."""
    p = np.full((len(returns), len(returns)), 0.5)
    for i, n in zip(*np.triu_indices(len(returns), 1), strict=True):
        p[i, n] = win_rate(returns[n], returns[i], rng, meetings)
        p[n, i] = 1 - p[i, n]
    return p


def bounded_fitness(
    returns: Floats, rivals: Floats, rng: np.random.Generator, meetings: int = 2
) -> Floats:
    """Each generation's win rate against fixed `rivals[member, start]`, such as random policies."""
    return np.array([win_rate(generation, rivals, rng, meetings) for generation in returns])


def fitness_curves(returns: Floats, rivals: Floats, seed: int = 0) -> tuple[Floats, Floats]:
    """The unbounded and the bounded curve of `returns[generation, seed, start]`.

    The seeds form groups of at least ten, whose curves are averaged. Pairs meet twice, or more
    often if fewer than ten seeds would otherwise give fewer than 200 contests.
    """
    rng = np.random.default_rng(seed)
    unbounded, bounded = [], []
    for group in np.array_split(returns, max(1, returns.shape[1] // GROUP), axis=1):
        meetings = max(2, math.ceil(CONTESTS / group.shape[1] ** 2))
        unbounded.append(unbounded_fitness(contest_matrix(group, rng, meetings)))
        bounded.append(bounded_fitness(group, rivals, rng, meetings))
    return np.mean(unbounded, axis=0), np.mean(bounded, axis=0)
