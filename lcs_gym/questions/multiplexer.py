"""The Boolean multiplexer as a task: name the data bit that the address bits select."""

from collections import defaultdict
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcs_gym import checks, rendering
from lcs_gym.body import BodyLike
from lcs_gym.limits import Budget, within_reach
from lcs_gym.spaces import Feature
from lcs_gym.tables import BodyTable, MultiplexerTables
from lcs_gym.task import Info, Observation, Step, Task

_BITS_PER_DRAW = 53
_MAX_LISTED_BITS = 11
_DIGIT_TO_BIT = bytes.maketrans(b"01", b"\0\1")


class MultiplexerEnv(Task):
    """Answer with the data bit that the k address bits select among 2^k.

    Actions: answer 0 or 1.

    Observation: the question's bits, then the vital bit and energy / capacity. An episode's last
    observation repeats its last question.

    Reward: 1 for a right answer and 0 for a wrong one. Energy changes by `body.right` or
    `body.wrong`.

    Endings: the last question, and starving. It is a success to end with at least the energy of
    the start, which for one question means a right answer.

    Reset option: `bits`, the first question, such as "010110".

    Args:
        address_bits: k.
        order: "goldberg" has the address rightmost, and address a selects position 2^k - 1 - a.
            "wilson" has the address first, and then the data from the left.
        questions: the most questions in an episode.
        body: a `Body`, or a dict of the fields to change.
        observe_body: False leaves only the question in the observation.
    """

    reset_options = ("bits",)

    def __init__(
        self,
        address_bits: int = 2,
        *,
        order: str = "goldberg",
        questions: int = 1,
        body: BodyLike = None,
        observe_body: bool = True,
        render_mode: str | None = None,
    ) -> None:
        k = checks.whole_number("address_bits", address_bits, 1, 12)
        self.order = checks.one_of("order", order, ("goldberg", "wilson"))
        self.questions = checks.whole_number("questions", questions, 1)
        self.n_bits = n = k + 2**k
        wilson = order == "wilson"
        self.address_positions = tuple(range(k) if wilson else range(2**k, n))
        self.data_positions = tuple(range(k, n) if wilson else reversed(range(2**k)))
        names = {at: f"a{k - 1 - i}" for i, at in enumerate(self.address_positions)}
        names |= {at: f"d{address}" for address, at in enumerate(self.data_positions)}
        features = [Feature(name=names[i], bits=[i], codes={"0": "0", "1": "1"}) for i in range(n)]
        super().__init__(features, ("answer 0", "answer 1"), body, observe_body, render_mode)
        self.question: NDArray[np.uint8] = np.zeros(n, np.uint8)
        self.asked = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        if seed is not None:
            super().reset(seed=seed)
        if options:
            self._check_options(options)
        self.question = self._read_question(options["bits"]) if options else self._draw_question()
        self.asked, self.energy = 0, self.body.start
        return self._observe(self._new_observation(self.question))

    def step(self, action: Any) -> Step:
        right = self._check_action(action) == self.question.item(self.selected)
        body = self.body
        self.energy = energy = body.after(self.energy, body.right if right else body.wrong)
        self.asked += 1
        terminated = self.asked >= self.questions or energy <= 0.0
        if not terminated:
            self.question = self._draw_question()
        observation, info = self._observe(self._new_observation(self.question))
        info["is_success"] = energy >= body.start
        return observation, 1.0 if right else 0.0, terminated, False, info

    @property
    def selected(self) -> int:
        """The position of the data bit that the present question asks for."""
        address, bit_at = 0, self.question.item
        for position in self.address_positions:
            address += address + bit_at(position)
        return self.data_positions[address]

    def tables(self) -> MultiplexerTables:
        return MultiplexerTables(
            n_bits=self.n_bits,
            address_positions=np.array(self.address_positions, np.int32),
            data_positions=np.array(self.data_positions, np.int32),
            questions=self.questions,
            observe_body=self.observe_body,
            body=BodyTable(*astuple(self.body)),
        )

    def evaluation_starts(self) -> list[dict[str, Any]] | None:
        if self.questions > 1 or self.n_bits > _MAX_LISTED_BITS:
            return None
        return [{"bits": f"{number:0{self.n_bits}b}"} for number in range(2**self.n_bits)]

    @property
    def deterministic(self) -> bool:
        return self.is_stock and self.questions == 1

    def best_return(self, step_limit: int | None) -> float | None:
        return float(min(self.questions, step_limit or self.questions)) if self.is_stock else None

    @within_reach
    def random_return(self, step_limit: int | None = None) -> float | None:
        if not self.is_stock:
            return None
        body, budget = self.body, Budget(2_000_000)
        living, total = {body.start: 1.0}, 0.0
        for _ in range(min(self.questions, step_limit or self.questions)):
            budget.spend(len(living))
            alive = sum(living.values())
            if alive < 1e-18:
                break
            total += alive / 2
            before, living = living, defaultdict(float)
            for energy, chance in before.items():
                for change in (body.right, body.wrong):
                    if (after := body.after(energy, change)) > 0:
                        living[after] += chance / 2
        return total

    def _draw_question(self) -> NDArray[np.uint8]:
        random, number = self.np_random.random, 0
        for shift in range(0, self.n_bits, _BITS_PER_DRAW):
            number |= int(random() * 2**_BITS_PER_DRAW) << shift
        # Going through text is quicker than NumPy's bit functions on so few bits.
        digits = bin(number | 1 << self.n_bits)[: -self.n_bits - 1 : -1]
        return np.frombuffer(bytearray(digits, "ascii").translate(_DIGIT_TO_BIT), np.uint8)

    def _read_question(self, bits: Any) -> NDArray[np.uint8]:
        digits = list(bits) if np.iterable(bits) else []
        if len(digits) != self.n_bits or not all(digit in ("0", "1", 0, 1) for digit in digits):
            raise ValueError(f"bits is {bits!r}; expected {self.n_bits} digits, each 0 or 1")
        return np.array([int(digit) for digit in digits], np.uint8)

    def _text(self) -> str:
        marks = dict.fromkeys(self.address_positions, "a") | {self.selected: "^"}
        legend = "".join(marks.get(position, " ") for position in range(self.n_bits))
        return f"{''.join(map(str, self.question))}\n{legend.rstrip()}"

    def _frame(self) -> NDArray[np.uint8]:
        return rendering.question_frame(
            self.question, self.address_positions, self.selected, self.energy, self.body
        )
