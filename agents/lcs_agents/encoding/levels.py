"""A feature's level: the number of thresholds that it exceeds, or else its bits as a number."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from lcs_agents.encoding.features import Category, Feature, Ranges


def places_of(features: Sequence[Feature]) -> list[slice]:
    """Where each feature lies in a row of bits."""
    edges = accumulate((feature.width for feature in features), initial=0)
    return [slice(*pair) for pair in pairwise(edges)]


def level_count(feature: Feature) -> int:
    if isinstance(feature, Ranges):
        return feature.width + 1
    return feature.count if isinstance(feature, Category) else 1 << feature.width


def levels_of(bits: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """From (row, position) to (row, feature)."""
    levels = np.empty((len(bits), len(features)), np.int64)
    for index, (feature, place) in enumerate(zip(features, places_of(features), strict=True)):
        if isinstance(feature, Ranges):
            levels[:, index] = bits[:, place].sum(axis=1)
        else:
            levels[:, index] = bits[:, place] @ (1 << np.arange(feature.width)[::-1])
    return levels


def bits_of(levels: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """The reverse of `levels_of`."""
    columns = [np.zeros((len(levels), 0), np.uint8)]
    for feature, level in zip(features, levels.T[:, :, None], strict=True):
        steps = np.arange(feature.width)
        columns.append(level > steps if isinstance(feature, Ranges) else level >> steps[::-1] & 1)
    return np.hstack(columns).astype(np.uint8)
