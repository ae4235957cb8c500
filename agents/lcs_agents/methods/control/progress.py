"""Rewards that pay for progress: the rise of some score of the state, from one step to the next.

Such a reward sums to nothing around a loop. Rules that predicted it step by step would be a little
wrong, and evolution would find the loops on which their errors add up to a fortune.
"""

import numpy as np

_KINKS, _MOST_ROWS = 240, 5000
_LEFT_OVER = 0.2  # the most that may be left of the error of a fit without a score


def progress_scores(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    nexts: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray | None:
    """The score before and after each step, as two rows, if that explains most of the rewards."""
    if not np.ptp(rewards):
        return None
    count, width = min(_KINKS, len(states) // 8), states.shape[1]
    terms = generator.integers(1, 3, (count, 1))
    slopes = generator.normal(size=(count, width))
    slopes *= generator.random((count, width)).argsort() < terms
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    kinks = (slopes * states[generator.integers(len(states), size=count)]).sum(axis=1)

    def features(rows: np.ndarray) -> np.ndarray:
        return np.hstack([rows, np.abs(rows @ slopes.T - kinks)])

    rows = generator.permutation(len(states))[:_MOST_ROWS]
    before, paid = features(states[rows]), rewards[rows]
    plain = np.hstack([np.ones((len(rows), 1)), actions[rows], actions[rows] ** 2])
    rises = features(nexts[rows]) - before
    _, error_without = _fit(np.hstack([before, plain]), paid)
    weights, error = _fit(np.hstack([rises, plain]), paid)
    if not error < _LEFT_OVER * error_without:
        return None
    return np.array([features(each) @ weights[: rises.shape[1]] for each in (states, nexts)])


def _fit(inputs: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, float]:
    products = inputs.T @ inputs
    ridge = np.diag(1e-4 * products.diagonal() + 1e-9)
    weights = np.linalg.solve(products + ridge, inputs.T @ outputs)
    return weights, float(np.mean((outputs - inputs @ weights) ** 2))
