"""What an agent chooses in each of some situations, and which of its rules match there.

A set of situations is the bits of an int.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import or_

import numpy as np

from lcs_agents.engine.bits import unpack
from lcs_agents.engine.core import Engine
from lcs_agents.engine.population import CARE, VALUE
from lcs_agents.rules.inputs import Inputs, distinct_bits


class Choices:
    """One situation under two masks counts as two. A rule does not match where it is masked."""

    def __init__(self, engine: Engine, inputs: Inputs) -> None:
        layout, after = engine.layout, inputs.memories.copy()
        choices, _ = engine.predict(inputs.bits, after, masks=inputs.masks)
        situations = unpack(after[:, :-1], layout.length)
        rows, _ = distinct_bits(situations, inputs.masks)
        self.bits, self.memories, self.masks = (column[rows] for column in inputs[:3])
        self.choices, self.situations = choices[rows], situations[rows]
        self.everything = (1 << len(rows)) - 1
        self.showing = [(as_set(bit == 0), as_set(bit == 1)) for bit in self.situations.T]
        every = range(layout.choices)
        self.choosing = [as_set(self.choices == choice) for choice in every]
        self.allowing = [as_set(self.masks[:, choice % layout.actions]) for choice in every]
        self.records, self.patterns = engine.read_rules()
        self.actions: list[int] = self.records["action"].tolist()
        self.matched = list(map(self.matched_by, self.patterns, self.actions))

    def matched_by(self, pattern: np.ndarray, choice: int) -> int:
        matched, values = self.allowing[choice], pattern[VALUE].tolist()
        for position in pattern[CARE].nonzero()[0].tolist():
            matched &= self.showing[position][values[position]]
        return matched

    def served_by(self, rule: int) -> int:
        """The situations where the rule matches and its own choice is made."""
        return self.matched[rule] & self.choosing[self.actions[rule]]

    def purity(self, rule: int) -> float:
        """The share of the situations that it matches where that is so."""
        return self.served_by(rule).bit_count() / max(self.matched[rule].bit_count(), 1)

    def rows(self, situations: int) -> np.ndarray:
        octets = situations.to_bytes(-(-len(self.choices) // 8), "little")
        return np.unpackbits(np.frombuffer(octets, np.uint8), bitorder="little").nonzero()[0]


def as_set(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def with_later_ones(sets: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each set, and the union of those after it."""
    unions: Iterable[int] = accumulate(reversed(sets), or_, initial=0)
    return zip(sets, list(unions)[-2::-1] if sets else [], strict=True)
