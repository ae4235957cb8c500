"""The names that rules may use on an env, and rules written in them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from lcs_agents.encoding.amounts import Amounts, AnyActions, amount_places
from lcs_agents.encoding.entries import Entries, Words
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
    parts = [(w, name if abs(w) == 1 else literal(abs(w)) + times + name) for w, name in terms]
    if constant or not parts:
        parts.append((constant, literal(abs(constant))))
    (first, start), *rest = parts
    return (
        "-" * (first < 0) + start + "".join(f" {'-' if w < 0 else '+'} {part}" for w, part in rest)
    )


def either(options: Sequence[str]) -> str:
    *others, last = options
    return f"{', '.join(others)} or {last}" if others else last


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
    def words(self) -> dict[Sum, Words]:
        """By the sum that is their bits' code."""
        return {code_of(words.entries, self.entries): words for words in self.entries.words}

    def source(self, source: Source | Taken) -> str:
        if isinstance(source, str):
            return self.inputs.text(source)
        if isinstance(source, Total):
            limit = f", {number(source.limit)}" if math.isfinite(source.limit) else ""
            return f"total({self.sum(source.of)}{limit})"
        if isinstance(source, Previous):
            of = self.sum(source.of) if isinstance(source.of, Sum) else self.source(source.of)
            return f"previous({of}{f', {source.steps}' * (source.steps > 1)})"
        if source.index == ITS_NUMBER:
            return "action"
        name = self.actions.names[source.index]  # an input of the same name would be meant
        return self.outputs.text(self._places[source.index] if name in self.inputs else name)

    def sum(self, each: Sum) -> str:
        return sum_text(((w, self.source(source)) for w, source in each.terms), each.constant)

    def condition(self, condition: Condition) -> str:
        left, intervals, is_negated = condition
        if phrase := self._in_words(condition):
            return "not " * is_negated + phrase
        first, name = intervals[0], self.sum(left)
        if len(intervals) > 1 or (first.low == first.high and first == Interval(*first[:2])):
            return f"{name} is {'not ' * is_negated}{either(list(map(_run, intervals)))}"
        *lower, (sign, threshold) = first.sides
        start = "".join(f"{number(low)} {above.replace('>', '<')} " for above, low in lower)
        return f"{'not ' * is_negated}{start}{name} {sign} {number(threshold)}"

    def conditions(self, rule: ShortRule) -> str:
        return " and ".join(map(self.condition, rule.conditions))

    def action(self, rule: ShortRule) -> str:
        if not rule.amounts:
            return self.outputs.text(self.actions.names[rule.choice])
        pairs = zip(self.actions.names, rule.amounts, strict=True)
        return ", ".join(f"{self.outputs.text(name)} = {self.sum(each)}" for name, each in pairs)

    def _in_words(self, condition: Condition) -> str:
        if (words := self.words.get(condition.left)) is None:
            return ""
        labels = {Interval(code, code): label for code, label in labels_of(words).items()}
        if not labels.keys() >= set(condition.intervals):
            return ""
        return words.symbols.one_of([labels[interval] for interval in condition.intervals])


def code_of(bits: Sequence[int], entries: Entries) -> Sum:
    """Those entries, as the digits of a binary number."""
    powers = reversed(range(len(bits)))
    return Sum(tuple((2.0**p, entries.names[bit]) for p, bit in zip(powers, bits, strict=True)))


def labels_of(words: Words) -> dict[int, str]:
    """Each code's meaning, or its digits if it has no meaning of its own."""
    width, meanings = words.symbols.width, words.symbols.meanings
    labels = {code: f"{code:0{width}b}" for code in range(2**width)}
    is_own = {meaning: list(meanings.values()).count(meaning) == 1 for meaning in meanings.values()}
    return labels | {int(code, 2): meaning for code, meaning in meanings.items() if is_own[meaning]}


def _run(interval: Interval) -> str:
    low, high = map(number, interval[:2])
    return low if low == high else f"{low} to {high}"
