"""Shaped rewards, which are mostly the rise of some potential of the state.

Such a reward sums to nothing around a loop. A model that predicted it step by step would be a
little wrong, and the search would find the loops on which its errors add up to a fortune.
"""

from typing import NamedTuple

import numpy as np

_KINKS, _ROWS_A_KINK = 256, 8
_LEFT_OVER = 0.2  # the most that may be left of the error of a fit without a potential
_RIDGE = 1e-4


class Potential(NamedTuple):
    """The sum over kinks of `weight * abs(slopes @ state + constant)`. There may be none."""

    slopes: np.ndarray  # (entry, kink), and a last row of constants
    weights: np.ndarray

    def features(self, states: np.ndarray) -> np.ndarray:
        return np.abs(states @ self.slopes[:-1] + self.slopes[-1])

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self.features(states) @ self.weights


def potential_of(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    nexts: np.ndarray,
) -> Potential:
    """One whose rise explains most of the rewards, or else one without kinks."""
    count, width = min(_KINKS, len(states) // _ROWS_A_KINK), states.shape[1]
    none = Potential(np.zeros((width + 1, 0)), np.zeros(0))
    if not (count and np.ptp(rewards)):
        return none
    generator = np.random.default_rng(0)  # so that the same steps give the same model
    terms = generator.integers(1, 1 + 2, count)
    slopes = generator.normal(size=(width, count))
    slopes *= generator.random((width, count)).argsort(axis=0) < terms
    constants = -(slopes * states[generator.integers(len(states), size=count)].T).sum(axis=0)
    found = Potential(np.vstack([slopes, constants]), np.zeros(count))
    before = found.features(states)
    plain = np.hstack([np.ones((len(states), 1)), actions, actions**2])
    _, error_without = _fit(np.hstack([before, plain]), rewards)
    weights, error = _fit(np.hstack([found.features(nexts) - before, plain]), rewards)
    return found._replace(weights=weights[:count]) if error < _LEFT_OVER * error_without else none


def _fit(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, float]:
    products = inputs.T @ inputs
    ridge = np.diag(_RIDGE * products.diagonal() + _RIDGE**2)
    weights = np.linalg.solve(products + ridge, inputs.T @ outputs)
    return weights, float(np.mean((outputs - inputs @ weights) ** 2))
