"""Why a list of rules takes an action."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lcs_agents.short.program import NO_RULE, Outcome
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import ShortRule
from lcs_agents.short.seen import Seen, shown

_MOST_UNUSED = 12  # with more inputs, only those are shown that the rules read


@dataclass(frozen=True, repr=False)
class Decision:
    """One decision. Printed, it shows each rule that was tried, with the values that it met.

    Attributes:
        action: what `predict` returns.
        rule: the one that acted, or None if all that matched were forbidden.
        reason: that rule in words.
        outside: the names of the inputs that lie beyond what was seen in training.
    """

    action: Any
    rule: ShortRule | None
    reason: str
    outside: tuple[str, ...]
    lines: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def decision(rules: RuleList, outcome: Outcome, action: Any, seen: Seen | None) -> Decision:
    """`outcome` has one row. Without `seen`, inputs are held against the env's bounds."""
    slots, place = outcome.slots[0], int(outcome.places[0])
    values = dict(zip(rules.input_names, slots.tolist(), strict=True))
    if seen is None:
        bounds = np.array([rules.entries.facts["low"], rules.entries.facts["high"]])
        declared = Seen(rules.entries.names, bounds, bounds[:0])
        outside = declared.outside(values, "declared by the env")
    else:
        outside = seen.outside(values)
    lines = [_inputs(rules, values), *outside.values()]
    for number, line in enumerate(rules.ban_lines(), len(rules)):
        if all(holds for _, holds in rules.compiled.findings(number, slots)):
            lines += [line, "    this applies"]
    for tried in range(len(rules) if place == NO_RULE else place + 1):
        lines += [rules.line(tried), "    " + "; ".join(_notes(rules, tried, outcome))]
    if place != NO_RULE:
        return Decision(action, rules[place], rules.line(place), tuple(outside), tuple(lines))
    first = rules.actions.names[int(outcome.actions[0])]
    reason = f"no rule is left, so the first allowed action: {first}"
    return Decision(action, None, reason, tuple(outside), (*lines, reason))


def _inputs(rules: RuleList, values: dict[str, float]) -> str:
    slots = range(len(values)) if len(rules.entries) <= _MOST_UNUSED else rules.compiled.read
    named_twice = {rules.compiled.slots[source] for source in rules.aliases}
    names = (rules.input_names[slot] for slot in sorted({*slots} - named_twice))
    return ", ".join(f"{name} = {shown(values[name])}" for name in names)


def _notes(rules: RuleList, place: int, outcome: Outcome) -> Iterator[str]:
    """How the rule at that place fared."""
    rule, findings = rules[place], rules.compiled.findings(place, outcome.slots[0])
    for condition, (value, holds) in zip(rule.conditions, findings, strict=True):
        verdict = f"{rules.language.condition(condition)} {'holds' if holds else 'fails'}"
        is_in_words = condition.left in rules.language.phrases  # its code would say nothing
        yield verdict if is_in_words else f"{verdict}, at {shown(value)}"
    if place == outcome.places[0] and rule.amounts:
        yield f"this rule acts, with {', '.join(map(shown, outcome.actions[0]))}"
    elif place == outcome.places[0]:
        yield "this rule acts"
    elif all(holds for _, holds in findings):
        yield "its action is forbidden"
