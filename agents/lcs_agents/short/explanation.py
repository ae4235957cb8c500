"""Why a list of rules takes an action."""

import html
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
    read = set(rules.compiled.program.terms["slot"].tolist())
    listed = (n for i, n in enumerate(values) if i in read or len(rules.entries) <= _MOST_UNUSED)
    twice = set(map(rules.language.source, rules.aliases))
    lines = [", ".join(f"{name} = {shown(values[name])}" for name in listed if name not in twice)]
    if seen is None:
        bounds = np.array([rules.entries.facts["low"], rules.entries.facts["high"]])
        outside = Seen(rules.entries.names, bounds, bounds[:0]).outside(
            values, "declared by the env"
        )
    else:
        outside = seen.outside(values)
    lines += outside.values()
    for number, line in enumerate(rules.ban_lines(), len(rules)):
        if all(holds for _, holds in rules.compiled.findings(number, slots)):
            lines += [line, "    this applies"]
    for tried in range(len(rules) if place == NO_RULE else place + 1):
        findings = rules.compiled.findings(tried, slots)
        notes = [
            f"{rules.language.condition(each)} {'holds' if holds else 'fails'}, at {shown(value)}"
            for each, (value, holds) in zip(rules[tried].conditions, findings, strict=True)
        ]
        if tried == place:
            amounts = ", ".join(map(shown, outcome.actions[0])) if rules[place].amounts else ""
            notes.append(f"this rule acts{f', with {amounts}' * bool(amounts)}")
        elif all(holds for _, holds in findings):
            notes.append("its action is forbidden")
        lines += [rules.line(tried), f"    {'; '.join(notes)}"]
    if place != NO_RULE:
        return Decision(action, rules[place], rules.line(place), tuple(outside), tuple(lines))
    first = rules.actions.names[int(outcome.actions[0])]
    reason = f"no rule is left, so the first allowed action: {first}"
    return Decision(action, None, reason, tuple(outside), (*lines, reason))
