"""Statistics for few seeds, after Agarwal and others, "Deep RL at the edge of the precipice"."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from lcs_agents.bench.unbounded import TIE

Floats = NDArray[np.float64]
RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% interval, which is NaN if there was only one seed."""

    value: Floats
    low: Floats
    high: Floats


def interquartile_mean(*tasks: ArrayLike) -> Estimate:
    """The mean of the middle half of the scores; the last axis of each task holds its seeds."""

    def pooled(*samples: Floats, axis: int) -> Floats:
        scores = np.concatenate(samples, axis=axis)
        # Rounding alone can carry the mean of equal scores past them.
        return np.clip(stats.trim_mean(scores, 0.25, axis), scores.min(axis), scores.max(axis))

    return _estimate(pooled, tasks)


def probability_of_beating(ours: Sequence[ArrayLike], theirs: Sequence[ArrayLike]) -> Estimate:
    """The chance that a run of ours outscores one of theirs on a random task; ties count half."""
    rng, chances = np.random.default_rng(0), []
    for mine, other in zip(ours, theirs, strict=True):
        (mine, my_shares), (other, their_shares) = (_resampled(x, rng) for x in (mine, other))
        up_to = np.pad(np.cumsum(their_shares, axis=1), ((0, 0), (1, 0)))
        below, level = (
            np.searchsorted(other, mine - TIE),
            np.searchsorted(other, mine + TIE, "right"),
        )
        chances.append(np.sum(my_shares * (up_to[:, below] + up_to[:, level]), axis=1) / 2)
    value, *resampled = np.clip(np.mean(chances, axis=0), 0, 1)
    if min(np.size(sample) for sample in (*ours, *theirs)) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    return Estimate(value, *np.percentile(resampled, [2.5, 97.5]))


def _resampled(scores: ArrayLike, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The distinct scores, and their shares: first in the sample, then in each resample of it."""
    values, ranks = np.unique(np.asarray(scores, np.float64), return_inverse=True)
    drawn = np.vstack([ranks, rng.choice(ranks, (RESAMPLES, len(ranks)))])
    drawn += len(values) * np.arange(RESAMPLES + 1)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=(RESAMPLES + 1) * len(values))
    return values, counts.reshape(-1, len(values)) / len(ranks)


def _estimate(statistic: Callable[..., Floats], tasks: Sequence[ArrayLike]) -> Estimate:
    """Resample the seeds within each task. Percentiles cannot leave the possible range."""
    samples = [np.asarray(task, dtype=np.float64) for task in tasks]
    value = statistic(*samples, axis=-1)
    if min(sample.shape[-1] for sample in samples) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    interval = stats.bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLES,
        batch=max(1, 2_000_000 // sum(sample.size for sample in samples)),
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, interval.low, interval.high)


def mean_height(steps: ArrayLike, scaled: ArrayLike) -> Floats:
    """The area under a scaled learning curve, over its width. Worse than random counts as 0."""
    x = np.asarray(steps, dtype=np.float64)
    return np.trapezoid(np.maximum(scaled, 0.0), x) / (x[-1] - x[0])


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's r, or NaN if either curve is flat."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])
