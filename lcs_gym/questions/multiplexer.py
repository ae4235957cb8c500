"""The multiplexers: name the data bit that the address bits select."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from lcs_gym import checks
from lcs_gym.questions.question import QuestionEnv
from lcs_gym.tables import LAYER, LAYERED_PREMIUM, MULTIPLEXER, QuestionTables


class MultiplexerEnv(QuestionEnv):
    """Answer with the data bit that the k address bits select among 2^k. See `QuestionEnv`.

    Args:
        address_bits: k.
        order: "goldberg" has the address rightmost, and address a selects position 2^k - 1 - a.
            "wilson" has the address first, and then the data from the left.
        layered: Wilson's payoff landscape, in thousands: 0.2 times the address, plus 0.1 if the
            selected bit is 1, plus 0.3 for the right answer.
    """

    def __init__(
        self,
        address_bits: int = 2,
        *,
        order: str = "goldberg",
        layered: bool = False,
        **options: Any,
    ) -> None:
        k = checks.whole_number("address_bits", address_bits, 1, 12)
        self.order = checks.one_of("order", order, ("goldberg", "wilson"))
        self.layered = checks.flag("layered", layered)
        self.premium = LAYERED_PREMIUM if layered else 1.0
        n, wilson = k + 2**k, order == "wilson"
        self.address_positions = tuple(range(k) if wilson else range(2**k, n))
        self.data_positions = tuple(range(k, n) if wilson else reversed(range(2**k)))
        self._worth, self._data = np.zeros(n, int), np.array(self.data_positions)
        self._worth[list(self.address_positions)] = 2 ** np.arange(k)[::-1]
        names = {at: f"a{k - 1 - i}" for i, at in enumerate(self.address_positions)}
        names |= {at: f"d{address}" for address, at in enumerate(self.data_positions)}
        super().__init__([names[position] for position in range(n)], **options)

    def answers(self, questions: np.ndarray) -> np.ndarray:
        bits = self._bits(questions)
        return bits[np.arange(len(bits)), self._data[bits @ self._worth]]

    def base_rewards(self, questions: np.ndarray) -> np.ndarray:
        if not self.layered:
            return super().base_rewards(questions)
        return LAYER * (2 * (self._bits(questions) @ self._worth) + self.answers(questions))

    def optimal_rules(self) -> set[tuple[str, int]] | None:
        rules, k = set(), len(self.address_positions)
        for (address, data), bit, action in product(enumerate(self.data_positions), "01", (0, 1)):
            symbols = dict(zip(self.address_positions, f"{address:0{k}b}", strict=True)) | {
                data: bit
            }
            rules.add(("".join(symbols.get(at, "#") for at in range(self.n_bits)), action))
        return None if self.is_real else rules

    @property
    def selected(self) -> int:
        """The position of the data bit that the present question asks for."""
        return self.data_positions[self._bits(self.question) @ self._worth]

    def tables(self) -> QuestionTables | None:
        address, data = (np.array(p, np.int32) for p in (self.address_positions, self._data))
        return self._tables(
            MULTIPLEXER, address_positions=address, data_positions=data, layered=self.layered
        )

    def _bits(self, questions: np.ndarray) -> np.ndarray:
        return questions.astype(np.uint8, copy=False)

    def _mean_base_reward(self) -> float:
        return self.layered * LAYER * (len(self.data_positions) - 0.5)

    def _shown(self) -> tuple[np.ndarray, Sequence[int], int]:
        return self._bits(self.question), self.address_positions, self.selected


class RealMultiplexerEnv(MultiplexerEnv):
    """A multiplexer whose inputs are drawn from [0, 1], and read as 1 above `threshold`."""

    is_real = True

    def __init__(self, address_bits: int = 2, *, threshold: float = 0.5, **options: Any) -> None:
        self.threshold = checks.number("threshold", threshold, 0, 1)
        super().__init__(address_bits, **options)

    def tables(self) -> None:
        return None

    def _bits(self, questions: np.ndarray) -> np.ndarray:
        return (questions > self.threshold).astype(np.uint8)

    def _mean_base_reward(self) -> float:
        return super()._mean_base_reward() * 2 * (1 - self.threshold)
