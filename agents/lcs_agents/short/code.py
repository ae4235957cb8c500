"""Rules as statements, for Python and for C.

Names come from users, so only identifiers that are made from them become code.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator

from lcs_agents.short.language import sum_text
from lcs_agents.short.program import EARLIER_ACTION
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import (
    ITS_NUMBER,
    Condition,
    Previous,
    ShortRule,
    Source,
    Sum,
    Taken,
    Total,
)


def identifier(name: str, start: str) -> str:
    """It gets that `start` if it would not begin with a letter."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[A-Za-z0-9]+", letters[:40])
    return "_".join(words if words and words[0][0].isalpha() else [start, *words])


def indented(lines: Iterable[str], depth: int = 1) -> str:
    return "".join("    " * depth * bool(line) + line + "\n" for line in lines)


class Writer:
    """What the two languages share. `memory` is as in the kernels."""

    AND: str
    OR: str
    NOT: str
    OURS = ""  # what the names of our functions begin with

    def __init__(self, rules: RuleList) -> None:
        self.rules, self.compiled = rules, rules.compiled
        self.variables: dict[Source, str] = {}
        used = set()
        for source, slot in self.compiled.slots.items():
            # No keyword, macro or name of ours is in lower case and ends in an underscore.
            variable = identifier(rules.input_names[slot], "input").lower() + "_"
            while variable in used:
                variable += f"{slot}_"
            used.add(variable)
            self.variables[source] = variable
        self.variables |= {source: self.variables[name] for source, name in rules.aliases.items()}

    def entry(self, slot: int) -> str:
        raise NotImplementedError

    def assignment(self, variable: str, value: str, is_read: bool) -> list[str]:
        raise NotImplementedError

    def comment(self, text: str) -> str:
        raise NotImplementedError

    def literal(self, value: float, printed: float | None = None) -> str:
        """`printed` is the threshold that it stands for, in an entry of single precision."""
        return repr(float(value))

    def inputs(self) -> Iterator[str]:
        """The entries that are read, and then the derived inputs."""
        rules, read = self.rules, self.compiled.read
        named = dict(rules.inputs)
        comments: dict[Source, str] = dict(zip(named, rules.input_lines(), strict=True))
        alias_names = set(rules.aliases.values())
        for source, slot in self.compiled.slots.items():
            if slot < len(rules.entries):
                if slot in read:
                    yield from self.assignment(self.variables[source], self.entry(slot), True)
            elif source not in alias_names:
                name = rules.aliases.get(source, source)
                if name in comments:
                    yield self.comment(comments[name])
                value = self.sum(named[source]) if isinstance(source, str) else self._recall(source)
                is_read = self.compiled.slots[name] in read
                yield from self.assignment(self.variables[source], value, is_read)

    def pushes(self) -> Iterator[str]:
        """The calls that remember `action`, or `choice`."""
        program = self.compiled.program
        for kind, of, first, stop, _ in program.derived.tolist():
            if kind != EARLIER_ACTION:
                continue
            if len(program.amounts):
                value = f"action[{of}]"
            elif of == ITS_NUMBER:
                value = sum_text([(1, "choice")], program.first_action)
            else:
                value = f"choice == {of}"
            yield f"{self.OURS}push(memory, {first}, {stop}, {value})"

    def test(self, rule: ShortRule, is_ban: bool = False) -> str:
        """Empty if the rule always acts."""
        tests = list(map(self._condition, rule.conditions))
        if not (rule.amounts or is_ban):
            tests.append(f"allowed[{rule.choice}]")
        return f" {self.AND} ".join(tests)

    def amounts(self, rule: ShortRule) -> list[str]:
        bounds = self.compiled.program.amounts.tolist()
        return [
            f"{self.OURS}clip({self.sum(each)}, {self.literal(low)}, {self.literal(high)})"
            for each, (low, high) in zip(rule.amounts, bounds, strict=True)
        ]

    def sum(self, each: Sum) -> str:
        terms = ((weight, self.variables[source]) for weight, source in each.terms)
        return sum_text(terms, each.constant, self.literal, " * ")

    def _recall(self, source: Total | Previous) -> str:
        row = self.compiled.slots[source] - len(self.rules.entries)
        _, _, first, stop, limit = self.compiled.program.derived[row]
        if isinstance(source.of, Taken):
            return f"memory[{stop - 1}]"
        if isinstance(source, Total):
            bound = self.literal(min(limit, sys.float_info.max))
            return f"{self.OURS}total(memory, {first}, {self.sum(source.of)}, {bound})"
        return f"{self.OURS}earlier(memory, {first}, {stop}, {self.sum(source.of)})"

    def _condition(self, condition: Condition) -> str:
        left, tests = self.sum(condition.left), []
        thresholds = self.compiled.thresholds(condition)
        for interval, sides in zip(condition.intervals, thresholds, strict=True):
            pairs = zip(sides, interval.sides, strict=True)
            ends = {sign: self.literal(value, printed) for (sign, value), (_, printed) in pairs}
            if ends.keys() == {">=", "<="}:
                tests.append(f"{self.OURS}within({left}, {ends['>=']}, {ends['<=']})")
            else:
                bounds = (f"{left} {sign} {end}" for sign, end in ends.items())
                tests.append(f" {self.AND} ".join(bounds))
        text = f" {self.OR} ".join(tests)
        if condition.is_negated:
            return f"{self.NOT}({text})"
        return f"({text})" if len(tests) > 1 else text
