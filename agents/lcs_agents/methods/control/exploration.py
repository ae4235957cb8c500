"""One episode in the env: whose rules act, and how far it strays from them."""

from enum import IntEnum
from typing import Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.fitting.frame import Frame
from lcs_agents.methods.control.experience import PAST, at_rest
from lcs_agents.methods.control.race import Contestant
from lcs_agents.short.program import NO_RULE, Compiled

_LONGEST_HOLD = 100


class Purpose(IntEnum):
    TRIAL = 0  # a contestant plays the whole episode, without noise
    NOISY = 1
    CURIOUS = 2


class Episode:
    """
    Attributes:
        age: its steps.
        is_under_way: whether it is too late for a trial to begin.
        rules: the guards, and then any rules that it follows; None if they are to be chosen.
        contestant: whose trial it is, if it is one.
        noise: for choices the chance of taking up a random one, and for amounts the spread of what
            is added to them, as a share of their range. Either is held for some steps.
        start, total, steps: the first state, the return and the steps since its rules were chosen.
    """

    def __init__(self, row: np.ndarray, frame: Frame) -> None:
        self.frame, self.actions, self.memory = frame, frame.guards.actions, frame.new_memory()
        self.state = frame.state(row, self.memory)
        self.past = np.tile(at_rest(self.actions), (PAST, 1))
        self.age, self.is_under_way = 0, False
        self.action: Any = None
        self.rules: Compiled | None = None
        self.contestant: Contestant | None = None

    def follow(
        self, purpose: Purpose, rules: Compiled, noise: float, contestant: Contestant | None
    ) -> None:
        self.purpose, self.rules, self.noise, self.contestant = purpose, rules, noise, contestant
        self.start, self.total, self.steps, self._hold = self.state, 0.0, 0, 0

    def choose(self, mask: np.ndarray, generator: np.random.Generator) -> Any:
        outcome = self.rules.act(self.state[None], mask)  # type: ignore[union-attr]
        place, action = outcome.places[0], outcome.actions[0]
        is_guarded = place != NO_RULE and place < len(self.frame.guards)
        if self.noise and not is_guarded:
            action = self._with_noise(action, place, outcome.allowed[0], generator)
        self.action = int(action) if self.actions.count else action
        return self.action

    def step(self, row: np.ndarray, mask: Any, reward: float, terminated: bool) -> tuple[Any, ...]:
        """Move on, and return the step as it is remembered."""
        state = self.frame.state(row, self.memory, self.action)
        if isinstance(self.actions, Amounts):
            action = (self.action - self.actions.centre) / self.actions.scale
        else:
            action = np.arange(self.actions.count) == self.action
        step = self.state, action, reward, state, terminated, mask, self.past
        self.state, self.past = state, np.concatenate([action[None], self.past[:-1]])
        self.age, self.is_under_way = self.age + 1, True
        return step

    def _with_noise(
        self, action: Any, place: float, allowed: np.ndarray, generator: np.random.Generator
    ) -> Any:
        actions = self.actions
        if not self._hold and (not actions.count or generator.random() < self.noise):
            self._hold = min(generator.zipf(2), _LONGEST_HOLD)
            if actions.count:
                self._held: Any = generator.choice(np.flatnonzero(allowed))
            else:
                self._held = self.noise * generator.normal(size=len(action))
        if not self._hold:
            return action
        self._hold -= 1
        if not isinstance(actions, Amounts):
            return self._held if allowed[self._held] else action
        action = actions.centre if place == NO_RULE else action
        return (action + self._held * actions.scale).clip(actions.low, actions.high)
