"""What the Boolean tasks share: drawing questions, paying for answers, and the body."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcs_gym import checks, rendering
from lcs_gym.body import BodyLike
from lcs_gym.limits import Budget, within_reach
from lcs_gym.spaces import Feature
from lcs_gym.tables import BodyTable, QuestionTables
from lcs_gym.task import Info, Observation, Step, Task

MAX_BITS = 4108  # the multiplexer with 12 address bits
_BITS_PER_DRAW = 53
_MAX_LISTED_BITS = 11
_LARGEST_BLOCK = 256


class QuestionEnv(Task):
    """Answer 0 or 1 to a question of random bits. A subclass says which is right, in `answers`.

    Observation: the question's bits, then the vital bit and energy / capacity. An episode's last
    observation repeats its last question.

    Reward: 1 for a right answer and 0 for a wrong one. Energy changes by `body.right` or
    `body.wrong`.

    Endings: the last question, and starving. It is a success to end with at least the energy of
    the start, which for one question means a right answer.

    Reset option: `bits`, the first question, such as "010110".

    Args:
        questions: the most questions in an episode.
        body: a `Body`, or a dict of the fields to change.
        observe_body: False leaves only the question in the observation.
    """

    reset_options = ("bits",)
    is_real = False
    #: What a right answer earns over a wrong one.
    premium = 1.0

    def __init__(
        self,
        names: Sequence[str],
        *,
        questions: int = 1,
        body: BodyLike = None,
        observe_body: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self.questions, self.n_bits = checks.whole_number("questions", questions, 1), len(names)
        codes = {} if self.is_real else {"0": "0", "1": "1"}
        features = [Feature(name=name, bits=[i], codes=dict(codes)) for i, name in enumerate(names)]
        super().__init__(features, ("answer 0", "answer 1"), body, observe_body, render_mode)
        self.asked = 0
        self._waiting: list[tuple[Observation, int, float]] = []
        self._block: tuple[Any, Any, int] = None, None, 0  # its generator, state before, and size
        self.question = np.zeros(self.n_bits)

    def answers(self, questions: np.ndarray) -> np.ndarray:
        """The right answer to each row."""
        raise NotImplementedError

    def base_rewards(self, questions: np.ndarray) -> np.ndarray:
        """What a wrong answer to each row earns."""
        return np.zeros(len(questions))

    def optimal_rules(self) -> set[tuple[str, int]] | None:
        """The most general conditions that settle the reward, with either action, if known."""
        return None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        if seed is not None:
            super().reset(seed=seed)
        if options:
            self._check_options(options)
            self.question = self._read_question(options["bits"])
        else:
            self._ask()
        self.asked, self.energy = 0, self.body.start
        return self._observe(self._current[0].copy())

    def step(self, action: Any) -> Step:
        _, answer, reward = self._current
        right, body = self._check_action(action) == answer, self.body
        self.energy = energy = body.after(self.energy, body.right if right else body.wrong)
        self.asked += 1
        terminated = self.asked >= self.questions or energy <= 0.0
        if not terminated:
            self._ask()
        observation, info = self._observe(self._current[0].copy())
        info["is_success"] = energy >= body.start
        return observation, reward + self.premium if right else reward, terminated, False, info

    @property
    def question(self) -> np.ndarray:
        return self._current[0][: self.n_bits].astype(np.float32 if self.is_real else np.uint8)

    @question.setter
    def question(self, question: np.ndarray) -> None:
        (self._current,) = self._prepared(np.array([question]))

    def give_back_draws(self) -> None:
        """Leave `np_random` as if each question had been drawn only when it was asked."""
        generator, before, size = self._block
        if self._waiting and generator is self._np_random:
            self.np_random.bit_generator.state = before
            self._draw(size - len(self._waiting))
        self._waiting, self._block = [], (None, None, 0)

    def evaluation_starts(self) -> list[dict[str, Any]] | None:
        if self.questions > 1 or self.n_bits > _MAX_LISTED_BITS or self.is_real:
            return None
        return [{"bits": f"{number:0{self.n_bits}b}"} for number in range(2**self.n_bits)]

    @property
    def deterministic(self) -> bool:
        return self.is_stock and self.questions == 1

    def best_return(self, step_limit: int | None) -> float | None:
        asked = min(self.questions, step_limit or self.questions)
        return asked * (self._mean_base_reward() + self.premium) if self.is_stock else None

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
            total += alive * (self._mean_base_reward() + self.premium / 2)
            before, living = living, defaultdict(float)
            for energy, chance in before.items():
                for change in (body.right, body.wrong):
                    if (after := body.after(energy, change)) > 0:
                        living[after] += chance / 2
        return total

    def _mean_base_reward(self) -> float:
        return 0.0

    def _tables(self, function: int, **fields: Any) -> QuestionTables:
        body = BodyTable(*vars(self.body).values())
        return QuestionTables(
            function, self.n_bits, self.questions, self.observe_body, body, **fields
        )

    def _ask(self) -> None:
        generator, _, size = self._block
        if not self._waiting or generator is not self._np_random:
            # NumPy's overhead would be most of a step, so questions come in growing blocks.
            size = min(4 * size, _LARGEST_BLOCK) if size and generator is self._np_random else 1
            self._block = self.np_random, size > 1 and self.np_random.bit_generator.state, size
            self._waiting = self._prepared(self._draw(size))[::-1]
        self._current = self._waiting.pop()

    def _draw(self, count: int) -> np.ndarray:
        if self.is_real:
            return self.np_random.random((count, self.n_bits)).astype(np.float32)
        draws = self.np_random.random((count, -(-self.n_bits // _BITS_PER_DRAW), 1))
        octets = (draws * 2.0**_BITS_PER_DRAW).astype("<u8").view(np.uint8)
        bits = np.unpackbits(octets, axis=2, count=_BITS_PER_DRAW, bitorder="little")
        return bits.reshape(count, bits.shape[1] * _BITS_PER_DRAW)[:, : self.n_bits]

    def _prepared(self, questions: np.ndarray) -> list[tuple[Observation, int, float]]:
        """Each question's observation, with room for the body, its answer and its base reward."""
        rows = np.zeros((len(questions), self.n_bits + 2 * self.observe_body), np.float32)
        rows[:, : self.n_bits] = questions
        facts = self.answers(questions).astype(int).tolist(), self.base_rewards(questions).tolist()
        return list(zip(rows, *facts, strict=True))

    def _read_question(self, bits: Any) -> np.ndarray:
        digits = list(bits) if np.iterable(bits) else []
        if self.is_real and not isinstance(bits, str) and len(digits) == self.n_bits:
            return np.array([checks.number("an input", x, 0, 1) for x in digits], np.float32)
        if len(digits) != self.n_bits or not all(digit in ("0", "1", 0, 1) for digit in digits):
            raise ValueError(f"bits is {bits!r}; expected {self.n_bits} digits, each 0 or 1")
        return np.array([int(digit) for digit in digits], np.uint8)

    def _shown(self) -> tuple[np.ndarray, Sequence[int], int]:
        """The bits, the positions to mark, and one to pick out, or -1."""
        return self.question, (), -1

    def _text(self) -> str:
        bits, marked, selected = self._shown()
        marks = dict.fromkeys(marked, "a") | {selected: "^"}
        legend = "".join(marks.get(position, " ") for position in range(self.n_bits))
        return f"{''.join(map(str, bits))}\n{legend.rstrip()}"

    def _frame(self) -> NDArray[np.uint8]:
        return rendering.question_frame(*self._shown(), self.energy, self.body)
