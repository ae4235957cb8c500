"""Names and words for the bits that an agent's memory adds to a condition."""

import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.features import Category, Feature, Ranges, Symbols, qualified
from lcs_agents.engine.streams import Layout


def with_memory(
    encoding: Encoding, actions: Actions, layout: Layout
) -> tuple[tuple[Feature, ...], tuple[str, ...]]:
    """The features and bit names of a whole situation."""
    names = encoding.bit_names
    features: list[Feature] = [*encoding.features]
    for bit in range(layout.board):
        features.append(Symbols(f"board {bit}", 1, {"0": "0", "1": "1"}))
        names += (f"board {bit}",)
    for age in range(1, layout.history + 1):
        note = f"{age} back"
        codes = {
            f"{number:0{layout.action_bits}b}"[::-1]: name
            for number, name in enumerate(("nothing", *actions.names))
        }
        features += [qualified(feature, note) for feature in encoding.features]
        features.append(qualified(Symbols("action", layout.action_bits, codes), note))
        names += tuple(f"{name} ({note})" for name in encoding.bit_names)
        names += tuple(f"action bit {bit} ({note})" for bit in range(layout.action_bits))
    return tuple(features), names


def groups_of(features: tuple[Feature, ...]) -> np.ndarray:
    """The `groups` of `engine.population.Population`."""
    starts = np.cumsum([0, *(feature.width for feature in features)])
    groups = [
        (start, start + feature.width, feature.count if isinstance(feature, Category) else 0)
        for feature, start in zip(features, starts, strict=False)
        if isinstance(feature, Ranges | Category)
    ]
    return np.array(groups, np.int64).reshape(-1, 3)
