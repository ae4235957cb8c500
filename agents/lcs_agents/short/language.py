"""The names that rules may use on an env, and rules written in them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from lcs_agents.encoding.amounts import Amounts, AnyActions, amount_places
from lcs_agents.encoding.entries import Entries
from lcs_agents.short.phrases import Phrase
from lcs_agents.short.rules import (
    ITS_NUMBER,
    Condition,
    Interval,
    Previous,
    ShortRule,
    Source,
    Sum,
    Taken,
    Total,
)
from lcs_agents.short.vocabulary import Vocabulary


def number(value: float) -> str:
    """The shortest text that reads back as the very same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def sum_text(
    terms: Iterable[tuple[float, str]],
    constant: float,
    literal: Callable[[float], str] = number,
    times: str = " ",
) -> str:
    parts = []
    for weight, name in terms:
        parts.append((weight, name if abs(weight) == 1 else literal(abs(weight)) + times + name))
    if constant or not parts:
        parts.append((constant, literal(abs(constant))))
    (first_weight, first), *rest = parts
    others = "".join(f" {'-' if weight < 0 else '+'} {part}" for weight, part in rest)
    return ("-" if first_weight < 0 else "") + first + others


class Language:
    """
    Attributes:
        inputs: the entries, also by their places, and the derived inputs.
        outputs: the indices of the amounts, or of the choices.
    """

    def __init__(self, entries: Entries, actions: AnyActions, derived: Iterable[str] = ()) -> None:
        self.entries, self.actions = entries, actions
        self.names = [*entries.names, *derived]
        by_place = dict(zip(entries.places, entries.names, strict=True))
        self.inputs = Vocabulary(by_place | {name: name for name in self.names})
        if isinstance(actions, Amounts):
            self._places = amount_places(len(actions.names))
        else:
            self._places = tuple(f"action {actions.first + i}" for i in range(actions.count))
        indices = {n: i for names in (self._places, actions.names) for i, n in enumerate(names)}
        self.outputs = Vocabulary(indices)

    @cached_property
    def phrases(self) -> dict[Sum, Phrase]:
        """By the sum that is their bits' code."""
        return {code_of(bits, self.entries): Phrase(each) for each, bits in self.entries.words}

    def source(self, source: Source | Taken) -> str:
        if isinstance(source, str):
            return self.inputs.text(source)
        if isinstance(source, Total):
            limit = f", {number(source.limit)}" if math.isfinite(source.limit) else ""
            return f"total({self.sum(source.of)}{limit})"
        if isinstance(source, Previous):
            of = self.sum(source.of) if isinstance(source.of, Sum) else self.source(source.of)
            return f"previous({of}, {source.steps})" if source.steps > 1 else f"previous({of})"
        if source.index == ITS_NUMBER:
            return "action"
        name = self.actions.names[source.index]  # an input of the same name would be meant
        return self.outputs.text(self._places[source.index] if name in self.inputs else name)

    def sum(self, each: Sum) -> str:
        return sum_text(((w, self.source(source)) for w, source in each.terms), each.constant)

    def condition(self, condition: Condition) -> str:
        left, intervals, is_negated = condition
        negation = "not " if is_negated else ""
        if left in self.phrases and (phrase := self.phrases[left].text(intervals)):
            return negation + phrase
        first, name = intervals[0], self.sum(left)
        if len(intervals) > 1 or first == Interval(first.low, first.low):
            *others, last = map(_run, intervals)
            listed = f"{', '.join(others)} or {last}" if others else last
            return f"{name} is {negation}{listed}"
        *lower, (sign, threshold) = first.sides
        start = "".join(f"{number(low)} {above.replace('>', '<')} " for above, low in lower)
        return f"{negation}{start}{name} {sign} {number(threshold)}"

    def conditions(self, rule: ShortRule) -> str:
        return " and ".join(map(self.condition, rule.conditions))

    def action(self, rule: ShortRule) -> str:
        if not rule.amounts:
            return self.outputs.text(self.actions.names[rule.choice])
        pairs = zip(self.actions.names, rule.amounts, strict=True)
        return ", ".join(f"{self.outputs.text(name)} = {self.sum(each)}" for name, each in pairs)


def code_of(bits: Sequence[int], entries: Entries) -> Sum:
    """Those entries, as the digits of a binary number."""
    powers = reversed(range(len(bits)))
    return Sum(tuple((2.0**p, entries.names[bit]) for p, bit in zip(powers, bits, strict=True)))


def _run(interval: Interval) -> str:
    low, high = map(number, interval[:2])
    return low if low == high else f"{low} to {high}"
