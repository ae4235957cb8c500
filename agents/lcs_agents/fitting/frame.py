"""What the user fixes around the rules that are learned: derived inputs and guards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.short.parsing import parse_guards, parse_inputs, parse_policy
from lcs_agents.short.program import Compiled
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import COMPUTED, Rules, ShortRule, Sum


class Frame:
    """A state is the entries of an observation, and then the derived inputs.

    Args:
        blank: the env's entries and actions.
        inputs, guards, rules: as the user gave them, or None.

    Attributes:
        guards: with the derived inputs and the user's bans.
        start: the rules to start from, without the guards.
        columns, names: of a state.
        imagined: the guards, compiled so that each column has one of their `slots`.
    """

    def __init__(self, blank: RuleList, inputs: Any, guards: Any, rules: Any) -> None:
        fixed = blank if inputs is None else parse_inputs(inputs, blank)
        fixed = fixed if guards is None else parse_guards(guards, fixed)
        start = fixed if rules is None else parse_policy(rules, fixed)
        bans = tuple(dict.fromkeys(fixed.bans + start.bans))
        self.guards = replace(fixed, inputs=start.inputs, bans=bans)
        self.start = tuple(rule for rule in start if rule not in fixed.rules)
        self.whole = self.rules(self.start)
        read = (source for rule in (*self.whole, *bans) for source in rule.sources())
        self.columns = list(dict.fromkeys([*blank.entries.names, *dict(start.inputs), *read]))
        # Each column is made an input, so that the guards alone derive them all.
        own = tuple((str(each), Sum.of(each)) for each in self.columns if not isinstance(each, str))
        self.imagined = replace(self.guards, inputs=start.inputs + own).compiled
        self.slots = [self.imagined.slots[source] for source in self.columns]
        self.names = [
            each if isinstance(each, str) else start.language.source(each) for each in self.columns
        ]

    def texts(self) -> dict[str, str]:
        """The arguments that make it again."""
        found = {"inputs": "\n".join(self.guards.input_lines())}
        found["guards"] = str(self.guards) if self.guards.rules or self.guards.bans else ""
        return found | {"rules": str(self.whole) if self.start else ""}

    def rules(self, own: Sequence[ShortRule]) -> RuleList:
        return replace(self.guards, rules=(*self.guards, *own))

    def constants(self) -> list[Rules]:
        """Each choice, or else the amounts that are nearest to 0."""
        if not isinstance(actions := self.guards.actions, Amounts):
            return [(ShortRule((), choice),) for choice in range(actions.count)]
        nothing = np.clip(0, actions.low, actions.high).tolist()
        return [(ShortRule((), COMPUTED, tuple(Sum((), amount) for amount in nothing)),)]

    def over_states(self, own: Sequence[ShortRule]) -> Compiled:
        """The guards and then these rules, which take states and so need no memory."""
        guards, derived = self.guards, self.columns[len(self.guards.entries) :]
        return Compiled(guards.entries, guards.actions, (), guards.bans, (*guards, *own), derived)

    def new_memory(self) -> np.ndarray:
        return np.zeros((1, self.imagined.memory_size))

    def state(self, row: np.ndarray, memory: np.ndarray, action: Any = None) -> np.ndarray:
        """That of an episode's next observation. `action` is the one that led to it."""
        if len(self.slots) == len(row):
            return self.guards.entries.checked(row)
        if action is not None:
            self.imagined.remember(memory[0], action)
        return self.imagined.act(row[None], None, memory).slots[0, self.slots]
