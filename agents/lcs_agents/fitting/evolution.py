"""An evolution strategy that adapts its covariance. The episodes may be imagined or real."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lcs_agents.fitting.table import Table

_FASTEST_RATE = 0.2  # at which the covariance learns


class Strategy(NamedTuple):
    """`narrowing` is what is left of the covariance after a generation."""

    population: int
    parents: int
    narrowing: float


def evolve(
    table: Table,
    free: np.ndarray,
    covariance: np.ndarray,
    scores_of: Callable[[np.ndarray], np.ndarray],
    strategy: Strategy,
    generator: np.random.Generator,
) -> Iterator[Table]:
    """The mean after each generation, until all score alike. Only the `free` weights move.

    `scores_of` takes the weights of a whole population, in which each has its mirror image.
    """
    mean, (population, parents, narrowing) = table.weights[free], strategy
    shares = np.log(parents + 1 / 2) - np.log(np.arange(1, parents + 1))
    shares, weights = shares / shares.sum(), np.repeat(table.weights[None], population, axis=0)
    while len(mean):
        draws = generator.normal(size=(population // 2, len(mean)))
        moves = np.concatenate([draws, -draws]) @ np.linalg.cholesky(covariance).T
        weights[:, free] = mean + moves
        if not np.ptp(scores := scores_of(weights)):
            return
        best = moves[np.lexsort((generator.random(population), -scores))[:parents]]
        mean, rate = mean + shares @ best, min(_FASTEST_RATE, parents / 2 / len(mean))
        covariance = narrowing * ((1 - rate) * covariance + rate * (best.T * shares) @ best)
        weights[0, free] = mean
        yield table.with_weights(weights[0].copy())
