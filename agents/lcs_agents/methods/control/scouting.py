"""Which action to take while learning: mostly a scout's, and now and then another."""

from typing import Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.short.program import NO_RULE, Compiled

_STRETCH = 200  # steps for which a way of exploring is kept
_WHIMS, _CURIOUS_WHIMS = (0, 0.01, 0.03), (0, 0.02, 0.1)
_LONGEST_HOLD = 30
_SHOVE = 0.35  # the chance that a late stretch begins with the action that has been used least


class Episode:
    """One in the env.

    Attributes:
        rules: the scout's, which it follows for `stretch` more steps.
        whim: the chance of taking up a random action, which is then kept for `hold` steps.
        wander: the last steps of the stretch, which are all random.
        uses: how often each choice has been taken.
    """

    def __init__(
        self, state: np.ndarray, memory: np.ndarray, choices: int, guards: Compiled
    ) -> None:
        self.state, self.memory, self.guards = state, memory, guards
        self.steps = self.stretch = self.hold = self.wander = 0
        self.whim, self.uses = 1.0, np.zeros(choices)
        self.rules: Compiled | None = None
        self.action: Any = None
        self.allowed: Any = None

    def choose(self, actions: AnyActions, mask: np.ndarray, generator: np.random.Generator) -> Any:
        whim = 1 if self.stretch < self.wander else self.whim
        guarded, offered = self.guards.act(self.state[None], mask), mask
        mask = guarded.allowed[0]
        if guarded.places[0] != NO_RULE:
            self.action, self.hold = guarded.actions[0], 0
        elif self.hold > 0 and (not actions.count or mask[self.action]):
            self.hold -= 1
        elif self.rules is None or generator.random() < whim:
            patience = min(1 + self.steps // 100, 5)
            self.hold = patience * min(generator.zipf(2), _LONGEST_HOLD) - 1
            if isinstance(actions, Amounts):
                self.action = generator.uniform(actions.low, actions.high)
            else:
                self.action = int(generator.choice(np.flatnonzero(mask)))
        else:
            self.action = self.rules.act(self.state[None], mask).actions[0]
        if actions.count:
            self.action = int(self.action)
            self.uses[self.action] += 1
        self.stretch, self.allowed = self.stretch - 1, offered.astype(bool)
        return self.action

    def follow(self, scout: Compiled, is_curious: bool, generator: np.random.Generator) -> None:
        """Begin a stretch."""
        self.rules, self.stretch = scout, _STRETCH
        self.whim = generator.choice(_CURIOUS_WHIMS if is_curious else _WHIMS)
        self.wander = is_curious * int(generator.integers(-_STRETCH, _STRETCH))
        # An episode that drags on may be waiting for something that no scout does.
        if len(self.uses) and self.steps >= _STRETCH and generator.random() < _SHOVE:
            self.action = int(np.argmin(self.uses + generator.random(len(self.uses))))
            self.hold = int(generator.integers(_STRETCH // 2))
