"""Reading the sums and conditions in one line of a typed policy. Nothing is ever run."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from typing import NoReturn

from lcs_agents.encoding.entries import LARGEST
from lcs_agents.short.language import Language, labels_of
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
from lcs_agents.short.vocabulary import KEYWORDS, QUOTED, unquoted

MAX_NESTING, MAX_STEPS_BACK, MAX_CONDITIONS = 20, 1000, 50_000
END = r"[.;]?\s*(?:$|//.*|#.*)"
MINUS = "[-\u2212\u2010-\u2014]"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_SIGNS = {"<=": "<=|=<|\u2264", ">=": ">=|=>|\u2265", "!=": "!=|<>|\u2260", "<": "<", ">": ">"}
_SIGNS["="] = "==?"
_MIRRORED = str.maketrans("<>", "><")
_SPACE = re.compile(r"\s*")

#: Any of these, each of which is all of its conditions.
Alternatives = list[tuple[Condition, ...]]


class Mistake(ValueError):
    def __init__(self, cause: str, place: int) -> None:
        super().__init__(cause)
        self.place = place


class Line:
    """A line, and how far it has been read."""

    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language, self.place, self._depth = text, language, 0, 0

    def sees(self, pattern: str) -> re.Match[str] | None:
        self.place = _SPACE.match(self.text, self.place).end()  # type: ignore[union-attr]
        return re.compile(pattern, re.IGNORECASE).match(self.text, self.place)

    def takes(self, pattern: str) -> re.Match[str] | None:
        if found := self.sees(pattern):
            self.place = found.end()
        return found

    def expect(self, pattern: str, wanted: str) -> re.Match[str]:
        return self.takes(pattern) or self.fail_to_find(wanted)

    def fail(self, cause: str) -> NoReturn:
        raise Mistake(cause, self.place)

    def fail_to_find(self, wanted: str) -> NoReturn:
        if self.sees(r",[0-9]") and self.text[self.place - 1].isdigit():
            self.fail("a number has a comma; write 0.5 for a half, and 1000 for a thousand")
        rest = "the line's end" if self.sees(END) else repr(self.text[self.place :][:30])
        self.fail(f"expected {wanted}, not {rest}")

    def output(self, kind: str) -> int:
        """The index of the choice or the amount that is named here."""
        self.sees("")
        if not (found := self.language.outputs.find(self.text, self.place)):
            self._fail_on_name(kind, is_input=False)
        index, self.place = found
        return index

    def alternatives(self) -> Alternatives:
        found = self._all_of()
        while self.takes(r"or\b|\|\|"):
            found += self._all_of()
            if len(found) > MAX_CONDITIONS:
                self.fail(f"it has over {MAX_CONDITIONS:,} conditions")
        return found

    def sum(self) -> Sum:
        weights, constant = dict[Source, float](), 0.0
        sign = 1.0
        while sign:
            part = self._product()
            for weight, source in part.terms:
                weights[source] = weights.get(source, 0.0) + sign * weight
            constant += sign * part.constant
            sign = 1.0 if self.takes(r"\+") else -1.0 if self.takes(f"{MINUS}(?!>)") else 0.0
        return self._checked(
            Sum(tuple((w, source) for source, w in weights.items() if w), constant)
        )

    def _all_of(self) -> Alternatives:
        parts, ways, size = [self._group()], 1, 0
        while self.takes(r"and\b|&&?"):
            parts.append(self._group())
        for part in parts:
            ways, size = ways * len(part), size + max(map(len, part))
            if ways * size > MAX_CONDITIONS:
                self.fail(f"written without brackets, it has over {MAX_CONDITIONS:,} conditions")
        return [tuple(chain.from_iterable(way)) for way in product(*parts)]

    def _group(self) -> Alternatives:
        if self.takes(r"not\b"):
            with self._nested():
                found = self._group()
            if len(found) > 1 or len(found[0]) > 1:
                self.fail("'not' can stand only before a single condition")
            return [(found[0][0].opposite(),)]
        start = self.place
        try:
            return [self._in_words() or self._comparison()]
        except Mistake as first:
            self.place = start
            if not self.takes(r"\("):
                raise
            try:
                with self._nested():
                    found = self.alternatives()
                self.expect(r"\)", "a closing bracket")
            except Mistake as second:
                raise max(second, first, key=lambda mistake: mistake.place) from None
            return found

    def _in_words(self) -> tuple[Condition, ...]:
        """As in "food or empty to the north"."""
        longest: tuple[Condition, ...] = ()
        end = self.place
        for left, words in self.language.words.items():
            codes = {label.lower(): code for code, label in labels_of(words).items()}
            label = "|".join(map(re.escape, sorted(codes, key=len, reverse=True)))
            phrase = words.symbols.phrase.replace("{name}", words.symbols.name)
            before, _, after = (
                r"\s+".join(map(re.escape, p.split(" "))) for p in phrase.partition("{value}")
            )
            listed = rf"((?:{label})(?:(?:\s*,|\s+or)\s+(?:{label}))*)"
            if (found := self.sees(rf"{before}{listed}{after}(?![\w.-])")) and found.end() > end:
                named = [codes[each] for each in re.findall(label, found[1].lower())]
                end = found.end()
                longest = (Condition(left, tuple(Interval(code, code) for code in named)),)
        self.place = end
        return longest

    def _comparison(self) -> tuple[Condition, ...]:
        left, found = self.sum(), list[Condition]()
        if self.takes(r"is\b"):
            is_negated = bool(self.takes(r"not\b"))
            runs = tuple(Interval(a - left.constant, b - left.constant) for a, b in self._runs())
            return (Condition(Sum(left.terms), runs, is_negated),)
        while sign := next((sign for sign, forms in _SIGNS.items() if self.takes(forms)), None):
            found.append(self._compared(left, sign, right := self.sum()))
            left = right
        if not found and self._is_flag(left):
            return (Condition.where(left, "=", 1),)
        if not found:
            self.fail_to_find("a comparison, such as > or <= or 'is'")
        return _as_range(*found) if len(found) == 2 else tuple(found)

    def _compared(self, left: Sum, sign: str, right: Sum) -> Condition:
        if right.terms and not left.terms:
            left, sign, right = right, sign.translate(_MIRRORED), left
        weights = {source: weight for weight, source in left.terms}
        for weight, source in right.terms:
            weights[source] = weights.get(source, 0.0) - weight
        terms = tuple((weight, source) for source, weight in weights.items() if weight)
        threshold = self._checked(Sum(terms, right.constant - left.constant)).constant
        return Condition.where(Sum(terms), sign, threshold)

    def _is_flag(self, each: Sum) -> bool:
        entries = self.language.entries
        if each.lone_source not in entries.names:
            return False
        facts = entries.facts[entries.names.index(each.lone_source)]
        return (facts["low"], facts["high"], facts["whole"]) == (0, 1, True)

    def _runs(self) -> Iterator[tuple[float, float]]:
        # After "or", a number may also begin another condition.
        more = rf",(?:\s*or\b)?|or(?=\s+{MINUS}?(?>{NUMBER})\s*(?:[,:)]|->|{KEYWORDS}|{END}))"
        while True:
            low = self._signed_number()
            high = self._signed_number() if self.takes(r"to\b") else low
            if high < low:
                self.fail(f"a range runs from {low:g} down to {high:g}; put the lower end first")
            yield low, high
            if not self.takes(more):
                return

    def _signed_number(self) -> float:
        sign = -1 if self.takes(MINUS) else 1
        return self._checked(Sum((), sign * float(self.expect(NUMBER, "a number")[0]))).constant

    def _product(self) -> Sum:
        found = self._factor()
        while True:
            if self.takes("/(?!/)"):
                if (divisor := self._factor()).terms or not divisor.constant:
                    self.fail("a sum can be divided only by a number other than 0")
                terms = tuple((weight / divisor.constant, source) for weight, source in found.terms)
                found = Sum(terms, found.constant / divisor.constant)
            elif self.takes("[*\u00d7\u00b7]") or (
                not found.terms and self.sees(rf'(?!{KEYWORDS})(?:[^\W\d]|["(\[])')
            ):
                number, found = sorted((found, self._factor()), key=lambda each: bool(each.terms))
                if number.terms:
                    self.fail(
                        "two inputs are multiplied; an input can be multiplied only by a number"
                    )
                found = _times(number.constant, found)
            else:
                return found

    def _factor(self) -> Sum:
        if sign := self.takes(rf"{MINUS}|\+"):
            with self._nested():
                return _times(1.0 if sign[0] == "+" else -1.0, self._factor())
        if found := self.takes(NUMBER):
            return self._checked(Sum((), float(found[0])))
        name, call = (
            self.language.inputs.find(self.text, self.place),
            self.sees(r"(total|previous)\s*\("),
        )
        if name and not (call and name[1] < call.end()):
            self.place = name[1]
            return Sum.of(name[0])
        if not self.takes(r"(total|previous)?\s*\("):
            self._fail_on_name("input", is_input=True)
        with self._nested():
            if call:
                inner = Sum.of(self._total() if call[1].lower() == "total" else self._previous())
            else:
                inner = self.sum()
        self.expect(r"\)", "a closing bracket")
        return inner

    def _total(self) -> Total:
        of = self.sum()
        limit = self._signed_number() if self.takes(",") else math.inf
        if limit <= 0:
            self.fail(f"the limit of a total is {limit:g}; it must be above 0")
        return Total(of, limit)

    def _previous(self) -> Previous:
        self.sees("")
        (_, input_end), (index, end) = (
            names.find(self.text, self.place) or (0, 0)
            for names in (self.language.inputs, self.language.outputs)
        )
        of: Sum | Taken
        if end > input_end and re.match(r"\s*[,)]", self.text[end:]):
            of, self.place = Taken(int(index)), end
        elif not input_end and self.language.actions.count and self.takes(r"action\b"):
            of = Taken(ITS_NUMBER)
        else:
            of = self.sum()
        steps = self._signed_number() if self.takes(",") else 1
        if steps % 1 or not 1 <= steps <= MAX_STEPS_BACK:
            self.fail(f"previous looks {steps:g} steps back; expected 1 to {MAX_STEPS_BACK:,}")
        return Previous(of, int(steps))

    def _fail_on_name(self, kind: str, is_input: bool) -> NoReturn:
        language = self.language
        word = rf"(?!{KEYWORDS})[^\W\d][\w.]*(?:-\w+|\[[\d, ]*\])*"
        if not (found := self.sees(rf"{QUOTED.pattern}|{word}(?: +(?:{word}|\d+))*")):
            self.fail_to_find(f"an {kind}" + " or a number" * is_input)
        name = unquoted(found[0]) if found[0][0] == '"' else found[0]
        if not is_input:
            advice = language.outputs.advice(name, language.actions.names)
        elif name in language.outputs:
            advice = f"it is an action, whose last value is previous({name})"
        elif re.match(r"\s*\(", self.text[found.end() :]):
            advice = "the only functions are total and previous"
        else:
            advice = language.inputs.advice(name, language.names)
        self.fail(f"there is no {kind} {name!r}; {advice}")

    def _checked(self, each: Sum) -> Sum:
        if not all(
            abs(number) <= LARGEST for number in (each.constant, *(w for w, _ in each.terms))
        ):
            self.fail(f"a number is beyond {LARGEST:g}")
        return each

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            self.fail(f"it is nested over {MAX_NESTING} deep")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def _times(factor: float, each: Sum) -> Sum:
    return Sum(
        tuple((factor * weight, source) for weight, source in each.terms), factor * each.constant
    )


def _as_range(first: Condition, second: Condition) -> tuple[Condition, ...]:
    """As one condition, if they are a lower and an upper bound of the same sum."""
    above, below = sorted((first.intervals[0], second.intervals[0]), reverse=True)
    if first.left != second.left or math.isfinite(above.high) or math.isfinite(below.low):
        return first, second
    both = Interval(above.low, below.high, above.low_is_open, below.high_is_open)
    return (Condition(first.left, (both,)),)
