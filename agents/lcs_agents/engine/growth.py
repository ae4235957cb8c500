"""Making room in rules and situations for new positions."""

from typing import NamedTuple

import numpy as np

from lcs_agents.engine.bits import Words, pack, unpack
from lcs_agents.engine.streams import Layout

ZERO, ONE = -2, -1  # as a source


class Growth(NamedTuple):
    """Where each position of a longer string of bits comes from.

    Attributes:
        source: the old position that a situation takes its bit from, or `ZERO` or `ONE`.
        is_new: rules have # there.
        unsure: pairs of sources. An old situation with 1 at the first and 0 at the second lay in a
            range that is now split, and its side of the split is only a guess.
    """

    old_length: int
    source: np.ndarray
    is_new: np.ndarray
    unsure: list[tuple[int, int]]

    def with_memory(self, old: Layout) -> "Growth":
        """The same for whole situations, in which earlier perceptions grow alike."""

        def shifted(sources: np.ndarray, by: int) -> np.ndarray:
            return np.where(sources < 0, sources, sources + by)

        sources, is_new, unsure, start = [], [], [], 0
        for after in (old.board, *[old.action_bits] * old.history):
            sources += [shifted(self.source, start), start + old.perception + np.arange(after)]
            is_new += [self.is_new, np.zeros(after, bool)]
            unsure += shifted(np.array(self.unsure, int), start).tolist()
            start += old.perception + after
        return Growth(start, np.concatenate(sources), np.concatenate(is_new), unsure)

    def of_bits(self, bits: np.ndarray) -> np.ndarray:
        return _with_constants(bits)[..., self.source]

    def of_situations(self, situations: Words) -> Words:
        return pack(self.of_bits(unpack(situations, self.old_length)))

    def of_patterns(self, patterns: Words) -> Words:
        return pack(self.of_bits(unpack(patterns, self.old_length)) & ~self.is_new)

    def are_unsure(self, situations: Words) -> np.ndarray:
        bits = _with_constants(unpack(situations, self.old_length))
        above, below = np.array(self.unsure, int).reshape(-1, 2).T
        return np.asarray((bits[:, above] > bits[:, below]).any(axis=1))


def _with_constants(bits: np.ndarray) -> np.ndarray:
    ends = np.broadcast_to(np.array([0, 1], np.uint8), (*bits.shape[:-1], 2))
    return np.concatenate([bits, ends], axis=-1)
