"""Why a list of rules takes an action."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lcs_agents.methods.control.rules import ControlRule, RuleList, number


@dataclass(frozen=True, repr=False)
class Decision:
    """One decision. Printed, it shows each rule that was tried, with the values that it met.

    Attributes:
        action: what `predict` returns.
        rule: the one that acted, or None if the mask ruled out all that matched.
        reason: that rule in words.
    """

    action: Any
    rule: ControlRule | None
    reason: str
    lines: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def decision(rules: RuleList, values: Sequence[float], allowed: Any) -> Decision:
    place, action = rules.fired(values, allowed), rules.act(values, allowed)
    lines = [", ".join(f"{n} = {value:.4g}" for n, value in zip(rules.names, values, strict=True))]
    for tried, rule in enumerate(rules[: None if place is None else place + 1]):
        findings = [
            f"{test.left(values):.4g} is {'' if test(values) else 'not '}"
            f"{'above' if test.above else 'below'} {number(test.threshold)}"
            for test in rule.conditions
        ]
        if tried == place:
            amounts = ", ".join(f"{amount:.4g}" for amount in action) if rule.amounts else ""
            findings.append(f"this rule acts{f', with {amounts}' * bool(amounts)}")
        elif all(test(values) for test in rule.conditions):
            findings.append("the mask forbids its action")
        lines += [rules.describe(rule), f"    {'; '.join(findings)}"]
    in_env = rules.actions.to_env_batch([action])[0]
    if place is not None:
        return Decision(in_env, rules[place], rules.describe(rules[place]), tuple(lines))
    reason = f"no rule is left, so the first allowed action: {rules.actions.names[action]}"
    return Decision(in_env, None, reason, (*lines, reason))
