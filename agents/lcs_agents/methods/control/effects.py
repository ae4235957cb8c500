"""What the remembered steps say of each action, as rules with rounded formulas."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.short.language import sum_text

_MOST_RULES = 12  # of each tree
_SAMPLE, _CUTS = 8192, 32  # steps and thresholds tried for a split; fewer for long formulas
_LEAST_GAIN = 0.002  # of one output's variance
_SMALL = 0.05  # a term is not shown if it is less than this share of the largest, or of the noise
_TINY = 1e-6  # rounding errors, as a share of a value


class Effect(NamedTuple):
    """What is expected where `condition` holds, as learned from that many `steps`."""

    condition: str
    prediction: str
    steps: int

    def __str__(self) -> str:
        start = f"if {self.condition}" if self.condition else "always"
        return f"{start}: {self.prediction} ({self.steps:,} steps)"


class EffectList(list[Effect]):
    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def effects_in_words(steps: np.ndarray, names: Sequence[str], actions: AnyActions) -> EffectList:
    """Rules of change and reward, and then of ending, the most used of each kind first."""
    steps = np.random.default_rng(0).permutation(steps)  # so that any first few are a fair sample
    state, action, after = steps["state"], steps["action"], steps["next"]
    if isinstance(actions, Amounts):
        action, taken, choices = actions.centre + actions.scale * action, list(actions.names), []
    else:
        taken = choices = [f"[{name}]" for name in actions.names]
    causes, labels = np.hstack([state, action]), [*names, *taken, *(f"next {n}" for n in names)]

    def test_text(column: int, sign: str, threshold: float) -> str:
        if labels[column] in choices:
            return "not " * (sign == "<=") + labels[column]
        return f"{labels[column]} {sign} {threshold:.4g}"

    found, outputs = EffectList(), [*(f"change of {name}" for name in names), "reward"]
    for tested, terms, targets, titles in (
        (causes, causes, np.column_stack([after - state, steps["reward"]]), outputs),
        (np.hstack([causes, after]), causes[:, :0], steps["ended"][:, None], ["chance of ending"]),
    ):
        for rows, tests in _leaves(tested, terms, targets):
            if titles is outputs or targets[rows].any():
                condition = " and ".join(test_text(*key, tests[key]) for key in sorted(tests))
                formulas = zip(titles, _formulas(terms[rows], targets[rows], labels), strict=True)
                found.append(Effect(condition, "; ".join(map(" = ".join, formulas)), len(rows)))
    return found


def _leaves(
    tested: np.ndarray, terms: np.ndarray, targets: np.ndarray
) -> list[tuple[np.ndarray, dict[tuple[int, str], float]]]:
    """The rows and the tests of each leaf, the largest first. The best split is made first."""
    targets, rows = _standard(targets)[0], np.arange(len(targets))
    leaves = [(rows, dict[tuple[int, str], float]())]
    splits = [_best_split(tested, terms, targets, rows)]
    while len(leaves) < _MOST_RULES and max(splits)[0] > _LEAST_GAIN * len(targets):
        place = splits.index(max(splits))
        (rows, tests), (_, column, threshold) = leaves.pop(place), splits.pop(place)
        is_low = tested[rows, column] <= threshold
        for sign, side in ("<=", rows[is_low]), (">", rows[~is_low]):
            leaves.append((side, tests | {(column, sign): threshold}))
            splits.append(_best_split(tested, terms, targets, side))
    return sorted(leaves, key=lambda leaf: -len(leaf[0]))


def _best_split(
    tested: np.ndarray, terms: np.ndarray, targets: np.ndarray, rows: np.ndarray
) -> tuple[float, int, float]:
    """The fall in squared error beyond what chance gives, the column and the threshold."""
    width, best = terms.shape[1] + 1, (0.0, 0, 0.0)
    sample, cuts = rows[: _SAMPLE // math.isqrt(width)], 2 + _CUTS // math.isqrt(width)
    count = len(sample)
    x = np.column_stack([_standard(terms[sample])[0], np.ones(count)])
    errors = targets[sample] - x @ _solve(x.T @ x, x.T @ targets[sample])
    chance = (width + 1) * math.log(count) * errors.var(axis=0)  # as in the Schwarz criterion
    both = np.hstack([x, errors])
    for column, values in enumerate(tested[sample].T):
        order = values.argsort()
        ranked = values[order]
        ends = np.unique(ranked.searchsorted(ranked[:: count // cuts + 1], "right"))
        ends = ends[np.minimum(ends, count - ends) >= 2 * width]  # each side must fix a formula
        if len(ends):
            blocks = [block[:, :width].T @ block for block in np.split(both[order], ends)]
            sums = np.cumsum(blocks, axis=0)
            sides = np.stack([sums[:-1], sums[-1] - sums[:-1]])
            squares, products = sides[..., :width], sides[..., width:]
            falls = (products * _solve(squares, products)).sum(axis=(0, 2))
            gains = (falls - chance).clip(0).sum(axis=1) * len(rows) / count
            best = max(best, (gains.max(), column, ranked[ends[gains.argmax()] - 1]))
    return best


def _formulas(terms: np.ndarray, targets: np.ndarray, labels: list[str]) -> Iterator[str]:
    (x, x_mean, x_scale), (y, y_mean, y_scale) = _standard(terms), _standard(targets)
    squares, products = x.T @ x, x.T @ y
    weights = _solve(squares, products)
    least = np.maximum(abs(weights).max(axis=0, initial=0), 2 * (y - x @ weights).std(axis=0))
    for output, scale in enumerate(y_scale):
        shown = np.flatnonzero(abs(weights[:, output]) > _SMALL * least[output])
        slopes = _solve(squares[np.ix_(shown, shown)], products[shown, output])  # without the rest
        slopes *= scale / x_scale[shown]
        constant = y_mean[output] - slopes @ x_mean[shown]
        constant *= not len(shown) or abs(constant) > _LEAST_GAIN * scale
        parts = [(float(f"{slope:.3g}"), labels[i]) for slope, i in zip(slopes, shown, strict=True)]
        yield sum_text(parts, float(f"{constant:.3g}"))


def _standard(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In standard units, with the means and the scales. A constant column becomes zeros."""
    mean, deviation = table.mean(axis=0), table.std(axis=0)
    varies = deviation > _TINY**2 * abs(mean)
    scale = np.where(varies, deviation, 1)
    return (table - mean) / scale * varies, mean, scale


def _solve(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Least squares, with a slight ridge because terms may repeat each other."""
    return np.linalg.solve(squares + _TINY * np.eye(squares.shape[-1]), products)
