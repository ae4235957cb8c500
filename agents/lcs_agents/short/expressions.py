"""Reading the sums and conditions in one line of a typed policy. Nothing is ever run."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from typing import NoReturn

from lcs_agents.encoding.entries import LARGEST
from lcs_agents.short.language import Language
from lcs_agents.short.rules import (
    ITS_NUMBER,
    Condition,
    Interval,
    Previous,
    Source,
    Sum,
    Taken,
    Total,
)
from lcs_agents.short.vocabulary import CALL, KEYWORDS, QUOTED, unquoted
from lcs_gym import checks

MAX_NESTING, MAX_STEPS_BACK, MAX_CONDITIONS = 20, 1000, 50_000
END = r"\s*+[.;]?\s*+(?:$|//.*|#.*)"
MINUS = "[-\u2212\u2010-\u2014]"
NUMBER = rf"(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e(?:\+|{MINUS})?[0-9]+)?)"
ARROW = "->|\u2192"
_AFTER_CONDITION = re.compile(rf"\s*+(?:[:,)&|]|{ARROW}|\b(?i:and|or|then)\b)|{END}")
_SIGNS = {
    "<=": "<=|=<|\u2264",
    ">=": ">=|=>|\u2265",
    "!=": "!=|<>|\u2260",
    "<": "<",
    ">": ">",
    "=": "==?",
}
_MIRRORED = str.maketrans("<>", "><")
_SPACE = re.compile(r"\s*")
_BRACKET = re.compile(rf'[()]|{QUOTED.pattern}|".*')
_WORD = rf"(?!{KEYWORDS})[^\W\d][\w.]*+(?:-\w+|\[[\d, ]*+\])*"
_ANY_NAME = rf"{QUOTED.pattern}|{_WORD}(?: +(?:{_WORD}|\d+))*"

#: Any of these, each of which is all of its conditions.
Alternatives = list[tuple[Condition, ...]]


class Mistake(ValueError):
    """Its cause. The reader of the whole text adds the line."""


class Line:
    """A line, and how far it has been read."""

    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language = text, language
        self.place = self._depth = 0

    def sees(self, pattern: str) -> re.Match[str] | None:
        self.place = _SPACE.match(self.text, self.place).end()  # type: ignore[union-attr]
        return re.compile(pattern, re.IGNORECASE).match(self.text, self.place)

    def takes(self, pattern: str) -> re.Match[str] | None:
        if found := self.sees(pattern):
            self.place = found.end()
        return found

    def expect(self, pattern: str, wanted: str) -> re.Match[str]:
        return self.takes(pattern) or self.fail_to_find(wanted)

    def fail_to_find(self, wanted: str) -> NoReturn:
        self._refuse_decimal_comma()
        rest = "the line's end" if self.sees(END) else repr(self.text[self.place :][:30])
        raise Mistake(f"expected {wanted}, not {rest}")

    def output(self, before: str = "") -> int | None:
        """The index of the choice or the amount that is named here, if one is."""
        self.sees("")
        if not (found := self.language.outputs.find(self.text, self.place, before)):
            return None
        index, self.place = found
        return index

    def fail_on_output(self) -> NoReturn:
        self.sees("")
        start = self.place
        if self.output() is not None and not self.sees(MINUS):
            self.fail_to_find("the line's end")
        self.place = start
        name = self._unknown_name("an action")
        advice = self.language.outputs.advice(name, self.language.actions.names)
        raise Mistake(f"there is no action {name!r}; {advice}")

    def alternatives(self) -> Alternatives:
        found = self._all_of()
        size = sum(map(len, found))
        while self.takes(r"or\b|\|\|"):
            more = self._all_of()
            found += more
            size += sum(map(len, more))
            check_size(size)
        self._refuse_decimal_comma()
        return found

    def sum(self) -> Sum:
        parts = [self._product()]
        while self.sees(rf"\+|{MINUS}(?!>)"):
            parts.append(self._product())
        return _added(parts)

    def _all_of(self) -> Alternatives:
        parts: list[Alternatives] = []
        ways, size = 1, 0  # of the rules that it stands for, and their conditions
        while not parts or self.takes(r"and\b|&&?"):
            part = self._negated() if self.takes(r"not\b") else self._group()
            parts.append(part)
            size = size * len(part) + ways * sum(map(len, part))
            ways *= len(part)
            check_size(size)
        return [tuple(chain.from_iterable(way)) for way in product(*parts)]

    def _negated(self) -> Alternatives:
        found = self._group()
        if len(found) > 1 or len(found[0]) > 1:
            raise Mistake("'not' can stand only before a single condition")
        return [(found[0][0].opposite(),)]

    def _group(self) -> Alternatives:
        if not (self.sees(r"\(") and self._encloses_conditions()):
            return [self._in_words() or self._comparison()]
        with self._brackets(r"\("):
            return self.alternatives()

    def _encloses_conditions(self) -> bool:
        """Told by what follows the closing bracket, so that nothing is read twice."""
        depth = 0
        for found in _BRACKET.finditer(self.text, self.place):
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if not depth:
                return bool(_AFTER_CONDITION.match(self.text, found.end()))
        return True

    def _in_words(self) -> tuple[Condition, ...]:
        """The longest phrase that stands here, if any does."""
        start, longest = self.place, tuple[Condition, ...]()
        for left, phrase in self.language.phrases.items():
            intervals, end = phrase.read(self.text, start)
            if end > self.place and _AFTER_CONDITION.match(self.text, end):
                longest, self.place = (Condition(left, intervals),), end
        return longest

    def _comparison(self) -> tuple[Condition, ...]:
        left, found = self.sum(), list[Condition]()
        if left.terms and self.takes(r"is\b"):
            is_negated = bool(self.takes(r"not\b"))
            return (Condition(Sum(left.terms), tuple(self._runs(left)), is_negated),)
        while sign := next((sign for sign, forms in _SIGNS.items() if self.takes(forms)), None):
            right = self.sum()
            found.append(_compared(left, sign, right))
            left = right
        if found:
            return _as_range(*found) if len(found) == 2 else tuple(found)
        if self._whole_bounds(left) != (0, 1):
            self.fail_to_find("a comparison, such as > or <= or 'is'")
        return (Condition.where(left, "=", 1),)

    def _whole_bounds(self, each: Sum) -> tuple[float, float] | None:
        """If it is one entry, and that holds whole numbers."""
        entries = self.language.entries
        if each.lone_source not in entries.names:
            return None
        facts = entries.facts[entries.names.index(each.lone_source)]
        return (facts["low"], facts["high"]) if facts["whole"] else None

    def _runs(self, left: Sum) -> Iterator[Interval]:
        # After "or", a number may also begin another condition.
        last = rf"\s*+{MINUS}?{NUMBER}(?:\s+to\b|{_AFTER_CONDITION.pattern})"
        while True:
            low = self._signed_number()
            high = self._signed_number() if self.takes(r"to\b") else low
            if high < low:
                raise Mistake(f"a range runs from {low:g} down to {high:g}; put the lower first")
            yield Interval(_checked(low - left.constant), _checked(high - left.constant))
            if self.sees(",[0-9]") and not self._whole_bounds(left):
                self._refuse_decimal_comma()
            if not self.takes(rf",(?:\s*+or\b)?|or(?={last})"):
                return

    def _signed_number(self) -> float:
        return self._sign() * _number(self.expect(NUMBER, "a number")[0])

    def _sign(self) -> float:
        sign = 1.0
        while found := self.takes(rf"\+|{MINUS}"):
            sign = sign if found[0] == "+" else -sign
        return sign

    def _product(self) -> Sum:
        """Factors, of which at most one holds inputs."""
        scale, inputs, is_divisor = 1.0, Sum((), 1.0), False
        while True:
            scale *= self._sign()
            factor = self._factor()
            if is_divisor and (factor.terms or not factor.constant):
                raise Mistake("a sum can be divided only by a number other than 0")
            if factor.terms and inputs.terms:
                raise Mistake("two inputs are multiplied; an input can be scaled only by a number")
            if factor.terms:
                inputs = factor
            else:
                scale = scale / factor.constant if is_divisor else scale * factor.constant
            is_divisor = bool(self.takes("/(?!/)"))
            is_weight = not inputs.terms and self.sees(rf'(?!{KEYWORDS})(?:[^\W\d]|["(\[])')
            if not (is_divisor or is_weight or self.takes("[*\u00d7\u00b7]")):
                return _times(scale, inputs)

    def _factor(self) -> Sum:
        if found := self.takes(NUMBER):
            return Sum((), _number(found[0]))
        if call := self.sees(CALL):
            with self._brackets(CALL):
                return Sum.of(self._total() if call[1].lower() == "total" else self._previous())
        if self.sees(r"\("):
            with self._brackets(r"\("):
                return self.sum()
        name, self.place = self.language.inputs.find(self.text, self.place) or self._fail_on_input()
        return Sum.of(name)

    def _total(self) -> Total:
        of = self.sum()
        limit = self._signed_number() if self.takes(",") else math.inf
        if limit <= 0:
            raise Mistake(f"the limit of a total is {limit:g}; it must be above 0")
        return Total(of, limit)

    def _previous(self) -> Previous:
        of = self._taken() or self.sum()
        steps = self._signed_number() if self.takes(",") else 1
        if steps % 1 or not 1 <= steps <= MAX_STEPS_BACK:
            raise Mistake(f"previous looks {steps:g} steps back; expected 1 to {MAX_STEPS_BACK:,}")
        return Previous(of, int(steps))

    def _taken(self) -> Taken | None:
        """The action that is named here, unless an input has that name."""
        self.sees("")
        start, language = self.place, self.language
        index = self.output()
        if index is None and language.actions.count and self.takes(r"action\b"):
            index = ITS_NUMBER
        _, input_end = language.inputs.find(self.text, start) or ("", start)
        if index is not None and input_end < self.place and self.sees("[,)]"):
            return Taken(index)
        self.place = start
        return None

    def _unknown_name(self, wanted: str) -> str:
        name = self.expect(_ANY_NAME, wanted)[0]
        return (unquoted(name) if name[0] == '"' else name)[:100]

    def _fail_on_input(self) -> NoReturn:
        language = self.language
        words = _AFTER_CONDITION.split(self.text[self.place :][:100])[0]
        phrases = (example for phrase in language.phrases.values() for example in phrase.examples())
        if advice := checks.did_you_mean(words, phrases, cutoff=0.75):
            raise Mistake(f"there is no condition {words!r}; {advice}")
        name = self._unknown_name("an input or a number")
        if name in language.outputs:
            advice = f"it is an action, so put a colon before it, or write previous({name})"
        elif self.sees(r"\("):
            advice = "the only functions are total and previous"
        else:
            advice = language.inputs.advice(name, language.names)
        raise Mistake(f"there is no input {name!r}; {advice}")

    def _refuse_decimal_comma(self) -> None:
        if self.sees("(?<=[0-9]),[0-9]"):
            raise Mistake("a number has a comma; write 0.5 for a half, and 1000 for a thousand")

    @contextmanager
    def _brackets(self, opening: str) -> Iterator[None]:
        self.takes(opening)
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Mistake(f"its brackets are nested over {MAX_NESTING} deep, which is the limit")
        yield
        self.expect(r"\)", "a closing bracket")
        self._depth -= 1


def check_size(conditions: int) -> None:
    if conditions > MAX_CONDITIONS:
        raise Mistake(
            f"with a rule for each side of an 'or', there are over {MAX_CONDITIONS:,} conditions, "
            "which is the limit"
        )


def _number(text: str) -> float:
    return _checked(float(re.sub(MINUS, "-", text)))


def _checked(number: float) -> float:
    if not abs(number) <= LARGEST:
        raise Mistake(f"a number is beyond {LARGEST:g}, which is the limit")
    return number


def _times(factor: float, each: Sum) -> Sum:
    terms = tuple((factor * weight, source) for weight, source in each.terms)
    return Sum(terms, factor * each.constant)


def _added(parts: list[Sum]) -> Sum:
    weights, constant = dict[Source, float](), 0.0
    for part in parts:
        constant += part.constant
        for weight, source in part.terms:
            weights[source] = weights.get(source, 0.0) + weight
    terms = tuple((_checked(weight), source) for source, weight in weights.items() if weight)
    return Sum(terms, _checked(constant))


def _compared(left: Sum, sign: str, right: Sum) -> Condition:
    """With the inputs on the left, and the numbers on the right."""
    if right.terms and not left.terms:
        return _compared(right, sign.translate(_MIRRORED), left)
    difference = _added([left, _times(-1.0, right)])
    return Condition.where(Sum(difference.terms), sign, -difference.constant)


def _as_range(first: Condition, second: Condition) -> tuple[Condition, ...]:
    """As one condition, if they are a lower and an upper bound of the same inputs."""
    above, below = sorted((first.intervals[0], second.intervals[0]), reverse=True)
    is_shared = first.left.terms and first.left == second.left
    if not is_shared or math.isfinite(above.high) or math.isfinite(below.low):
        return first, second
    both = Interval(above.low, below.high, above.low_is_open, below.high_is_open)
    return (Condition(first.left, (both,)),)
