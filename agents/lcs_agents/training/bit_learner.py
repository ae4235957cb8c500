"""The engine as a runner's learner: observations go in as bits, whose number may grow."""

from typing import Any, Protocol

import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.engine.core import Engine
from lcs_agents.engine.growth import Growth


class Owner(Protocol):
    def grow(self, growth: Growth) -> None: ...
    def between_steps(self) -> int: ...


class BitLearner:
    def __init__(self, engine: Engine, encoding: Encoding, actions: Actions, owner: Owner) -> None:
        self.engine, self.encoding, self.actions, self.owner = engine, encoding, actions, owner

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_choose": None, "_observe": None}

    def open_streams(self, count: int) -> None:
        self.engine.open_streams(count)
        self._first: list[Any] = [None] * count  # each stream's first bits, until it has acted

    def prepare(self) -> None:
        self._choose, self._observe = self.engine.prepare_steps()
        self._wait = self.owner.between_steps()

    def begin(self, stream: int, row: np.ndarray) -> None:
        self._first[stream] = self._read(row)

    def choose(self, stream: int, mask: np.ndarray) -> Any:
        bits, self._first[stream] = self._first[stream], None
        starts = bits is not None  # otherwise the kernel has its bits, and reads none
        return self.actions.to_env(
            self._choose(self.engine.state, stream, bits if starts else mask, mask, starts)
        )

    def observe(
        self,
        stream: int,
        row: np.ndarray,
        mask: np.ndarray,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> None:
        bits = self.encoding.bits_of(row) if terminated else self._read(row)
        pauses = self._observe(self.engine.state, stream, bits, mask, reward, terminated, truncated)
        self._wait -= 1
        if pauses or not self._wait:
            self._wait = self.owner.between_steps()

    def work(self) -> None:
        pass

    def _read(self, row: np.ndarray) -> np.ndarray:
        bits, growth = self.encoding.learn(row)
        if growth is not None:
            self.owner.grow(growth)
            self._first = [None if old is None else growth.of_bits(old) for old in self._first]
        return bits
