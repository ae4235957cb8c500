"""The field's other Boolean functions. `QuestionEnv` has their rewards and further options."""

from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from lcs_gym import checks
from lcs_gym.questions.question import MAX_BITS, QuestionEnv
from lcs_gym.tables import CARRY, MAJORITY, PARITY, QuestionTables

_MOST_LISTED_RULES = 100_000


class _CountingEnv(QuestionEnv):
    def __init__(self, bits: int, relevant: int | None = None, **options: Any) -> None:
        bits = checks.whole_number("bits", bits, 1, MAX_BITS)
        self.relevant = checks.whole_number(
            "relevant", bits if relevant is None else relevant, 1, bits
        )
        super().__init__([f"b{position}" for position in range(bits)], **options)

    def _ones(self, questions: np.ndarray) -> np.ndarray:
        return questions[:, : self.relevant].sum(axis=1)


class ParityEnv(_CountingEnv):
    """Answer 1 if an odd number of the first `relevant` of the `bits` are 1."""

    def answers(self, questions: np.ndarray) -> np.ndarray:
        return self._ones(questions) % 2

    def optimal_rules(self) -> set[tuple[str, int]] | None:
        if 2 ** (self.relevant + 1) > _MOST_LISTED_RULES:
            return None
        starts = map("".join, product("01", repeat=self.relevant))
        return {(start.ljust(self.n_bits, "#"), action) for start in starts for action in (0, 1)}

    def tables(self) -> QuestionTables:
        return self._tables(PARITY, relevant=self.relevant)


class MajorityEnv(_CountingEnv):
    """Answer 1 if more than half of the first `relevant` of the `bits` are 1 (count-ones)."""

    def answers(self, questions: np.ndarray) -> np.ndarray:
        return self._ones(questions) > self.relevant // 2

    def optimal_rules(self) -> set[tuple[str, int]] | None:
        if 4 * comb(self.relevant, self.relevant // 2) > _MOST_LISTED_RULES:
            return None
        return {
            ("".join(bit if at in chosen else "#" for at in range(self.n_bits)), action)
            for bit, needed in (("1", self.relevant // 2 + 1), ("0", (self.relevant + 1) // 2))
            for chosen in combinations(range(self.relevant), needed)
            for action in (0, 1)
        }

    def tables(self) -> QuestionTables:
        return self._tables(MAJORITY, relevant=self.relevant)


class CarryEnv(QuestionEnv):
    """Answer with the carry out of adding the two halves of the `bits`, each highest bit first."""

    def __init__(self, bits: int, **options: Any) -> None:
        if checks.whole_number("bits", bits, 2, MAX_BITS) % 2:
            raise ValueError(f"bits is {bits}; expected an even number, for two halves")
        places = range(bits // 2)[::-1]
        super().__init__([f"{half}{place}" for half in "xy" for place in places], **options)

    def answers(self, questions: np.ndarray) -> np.ndarray:
        # The highest place where the two digits agree settles it; without one, nothing carries.
        first, second = np.hsplit(questions, 2)
        return (first * second)[np.arange(len(first)), (first == second).argmax(axis=1)]

    def tables(self) -> QuestionTables:
        return self._tables(CARRY)
