"""Lists in which each condition reads one input: a threshold, a range, a set or a maze's word."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lcs_agents.encoding.channels import Part
from lcs_agents.encoding.features import Category, Ranges
from lcs_agents.encoding.round_numbers import middle, off_values, roundest
from lcs_agents.encoding.wrappers import flat_channels
from lcs_agents.fitting.clauses import Gauge, rules_over
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.list_search import best_list
from lcs_agents.short.rules import Rules, Sum

_BINS = 100  # of equal width, and as many of equal count. Each gives one round threshold


def gauges_for(frame: Frame, parts: Sequence[Part] | None) -> list[Gauge]:
    """Of what a bit agent would read of the entries, and of the derived inputs."""
    entries = frame.guards.entries
    own = [Gauge.of(channel, entries) for channel in flat_channels(parts or ())]
    others = frame.columns[len(entries) if parts else 0 :]
    return own + [Gauge(Ranges("", ()), Sum.of(each)) for each in others]


def plain_list(
    frame: Frame,
    gauges: Sequence[Gauge],
    shown: Demonstrations,
    costs: np.ndarray,
    max_rules: int,
    generator: np.random.Generator,
) -> Rules:
    """The one that costs least. `costs` has a row for each state, and a column for each choice."""
    fitted, columns = [], list[Any]()
    for feature, left in gauges:
        values = sum(weight * shown.states[:, frame.columns.index(of)] for weight, of in left.terms)
        if isinstance(feature, Ranges):
            feature = Ranges("", _thresholds(np.sort(values), feature.whole), feature.whole)
            values = np.searchsorted(feature.thresholds, values)
        fitted.append(Gauge(feature, left))
        columns.append(values - feature.start if isinstance(feature, Category) else values)
    situations = np.column_stack([*columns, shown.masks]).astype(np.int64)
    first, numbers = distinct(situations)
    sums = np.column_stack([np.bincount(numbers, column) for column in costs.T])
    levels, features = situations[first, : len(gauges)], [gauge.feature for gauge in fitted]
    found = best_list(levels, shown.masks[first], sums, features, max_rules, generator)
    return rules_over(fitted, found)


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each different row, and each row's number among those."""
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _thresholds(ordered: np.ndarray, is_whole: bool) -> tuple[float, ...]:
    """Round numbers, at most one between any two neighbouring values."""
    values = np.unique(ordered)
    if len(values) <= _BINS:
        gaps = [middle(*ends) for ends in pairwise(values)]
    else:
        shares = np.linspace(0, 1, _BINS + 1)
        bins = (
            *pairwise(np.quantile(values, shares)),
            *pairwise(np.interp(shares, [0, 1], values[[0, -1]])),
        )
        cuts = np.unique([roundest(*ends) for ends in bins])
        groups = np.split(cuts, np.flatnonzero(np.diff(values.searchsorted(cuts, "right"))) + 1)
        gaps = [(group[0], group[-1]) for group in groups]
    found = [roundest(*ends) for ends in gaps]
    repeats = 2 * len(values) < len(ordered)
    if not is_whole and (repeats or len(values) <= _BINS):  # it may be a sensor with levels
        found = [off_values(cut, values[:: len(values) // _BINS + 1], repeats) for cut in found]
    return tuple(sorted(set(found)))
