"""Where to divide the steps that one rule covers, so that two rules predict them better."""

import math

import numpy as np

from lcs_agents.engine.jit import entry_point, kernel

RIDGE = 0.03  # draws a rule's slopes to its parent's; inputs have unit variance
EXACT = 1e-5  # an error below this share of an output's variance is not worth a rule
_SPARE_ROWS = 6  # that a rule needs beyond one for each weight
_LINEAR_EVIDENCE, _CHANCE_EVIDENCE = 8, 6  # log-likelihoods that a split must gain
_CUTS = 5  # thresholds tried on each input
_MOST_INPUTS, _MOST_ROWS, _MOST_EDGES = 12, 400, 127


@kernel
def _misfit(sums: np.ndarray, work: np.ndarray) -> float:
    """Minus the log-likelihood of a ridge regression, in which each output has its own variance.

    `sums` holds the products of (1, inputs) with (1, inputs, outputs), and then a row of squares.
    """
    terms, width = sums.shape[0] - 1, sums.shape[1]
    for i in range(terms + 1):
        for j in range(width):
            work[i, j] = sums[i, j]
    for i in range(terms):
        scale = 1 / (work[i, i] + (RIDGE if i else 0.0))
        for k in range(i + 1, terms):
            factor = work[i, k] * scale
            for j in range(width):
                work[k, j] -= factor * work[i, j]
        for j in range(terms, width):
            work[terms, j] -= work[i, j] * work[i, j] * scale
    rows, total = sums[0, 0], 0.0
    for j in range(terms, width):
        total += math.log(max(work[terms, j], 0.0) / (rows - terms) + EXACT)
    return 0.5 * rows * total


def _score_cuts(
    table: np.ndarray,
    columns: np.ndarray,
    cuts: np.ndarray,
    fewest: int,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    """The gain of each of the rising `cuts` on each of the `columns` of `table`."""
    terms, width, count = sums.shape[1] - 1, table.shape[1], cuts.shape[1]
    rest, work = count + 1, count + 2
    for c in range(len(columns)):
        for part in range(count + 1):
            for i in range(terms + 1):
                for j in range(width):
                    sums[part, i, j] = 0.0
        for row in range(len(table)):
            part = 0
            for cut in range(count):
                part += table[row, columns[c]] > cuts[c, cut]
            for i in range(terms):
                value = table[row, i]
                for j in range(width):
                    sums[part, i, j] += value * table[row, j]
            for j in range(width):
                sums[part, terms, j] += table[row, j] * table[row, j]
        for part in range(count):
            for i in range(terms + 1):
                for j in range(width):
                    sums[part + 1, i, j] += sums[part, i, j]
        whole = _misfit(sums[count], sums[work])
        for cut in range(count):
            if fewest <= sums[cut, 0, 0] <= len(table) - fewest:
                for i in range(terms + 1):
                    for j in range(width):
                        sums[rest, i, j] = sums[count, i, j] - sums[cut, i, j]
                parts = _misfit(sums[cut], sums[work]) + _misfit(sums[rest], sums[work])
                gains[c, cut] = whole - parts


score_cuts = entry_point(_score_cuts, "control")


def linear_split(
    inputs: np.ndarray, errors: np.ndarray, fewest: int, generator: np.random.Generator
) -> tuple[int, float] | None:
    """The best of some random splits, as an input and a threshold, if it beats chance."""
    rows, terms = len(inputs), inputs.shape[1] + 1
    fewest = max(fewest, terms + _SPARE_ROWS)
    if rows < 2 * fewest:
        return None
    if rows > (most := max(_MOST_ROWS, 12 * terms)):
        sample = generator.choice(rows, most, replace=False)
        inputs, errors = inputs[sample], errors[sample]
        fewest = max(fewest * most // rows, terms + _SPARE_ROWS)
    table = np.concatenate([np.ones((len(inputs), 1)), inputs, errors], axis=1)
    columns = 1 + generator.permutation(terms - 1)[:_MOST_INPUTS]
    cuts = np.sort(table[generator.integers(len(table), size=_CUTS)][:, columns].T.copy())
    gains = np.full(cuts.shape, -np.inf)
    score_cuts(
        table, columns, cuts, fewest, np.empty((_CUTS + 3, terms + 1, table.shape[1])), gains
    )
    best = np.unravel_index(gains.argmax(), gains.shape)
    if gains[best] * rows / len(table) < _LINEAR_EVIDENCE + 0.5 * terms * errors.shape[1]:
        return None
    column, cut = columns[best[0]], cuts[best]
    values = table[:, column]
    return int(column - 1), float(cut + values[values > cut].min()) / 2


class ChanceSplitter:
    """Splits for the chances of events, which may be rare and have sharp borders."""

    def __init__(self, inputs: np.ndarray, events: np.ndarray) -> None:
        self.events = events
        # A goal that was reached only once or twice must have its place too.
        self.weights = np.maximum(1, _CHANCE_EVIDENCE / np.maximum(1, events.sum(axis=0)))
        mixed = events @ np.sqrt(2 + np.arange(events.shape[1]))  # differs where any event does
        self.edges = [_borders(column, mixed) for column in inputs.T]
        pairs = zip(self.edges, inputs.T, strict=True)
        self.bins = np.stack([np.searchsorted(*pair) for pair in pairs], axis=1)
        self.bins += np.arange(inputs.shape[1]) * (_MOST_EDGES + 1)

    def __call__(self, rows: np.ndarray) -> tuple[int, float] | None:
        events, bins = self.events[rows], self.bins[rows]
        if not np.ptp(events, axis=0).any():
            return None

        def below(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            width = len(self.edges)
            weights = None if weights is None else weights.repeat(width)
            counts = np.bincount(bins.ravel(), weights, width * (_MOST_EDGES + 1))
            return counts.reshape(width, -1).cumsum(axis=1)

        tries = below(bins)
        misfit = np.zeros(tries.shape)
        for event, weight in zip(events.T, self.weights, strict=True):
            hits = below(bins[event > 0], event[event > 0])
            misfit += weight * _entropy(hits, tries)
            misfit += weight * _entropy(hits[:, -1:] - hits, len(rows) - tries)
        column, edge = np.unravel_index(misfit.argmin(), misfit.shape)
        if misfit[0, -1] - misfit[column, edge] < _CHANCE_EVIDENCE:
            return None
        return int(column), float(self.edges[column][edge])


def _borders(values: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Thresholds between neighbouring values, at one of which something happened."""
    distinct, index = np.unique(values, return_inverse=True)
    shares = np.bincount(index, events) / np.bincount(index)
    places = np.flatnonzero(shares[1:] != shares[:-1])
    if not len(places):
        places = np.arange(len(distinct) - 1)
    if len(places) > _MOST_EDGES:
        places = places[np.linspace(0, len(places) - 1, _MOST_EDGES).astype(int)]
    return (distinct[places] + distinct[places + 1]) / 2


def _entropy(hits: np.ndarray, tries: np.ndarray) -> np.ndarray:
    chance = np.clip(hits / np.maximum(tries, 1), 1e-12, 1 - 1e-12)
    return -hits * np.log(chance) - (tries - hits) * np.log1p(-chance)
