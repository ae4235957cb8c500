"""Rules as statements, for Python and for C.

Names come from users, so only identifiers that are made from them become code.
"""

import keyword
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count

from lcs_agents.short.language import sum_text
from lcs_agents.short.program import EARLIER_ACTION
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import ITS_NUMBER, Condition, ShortRule, Source, Sum, Taken, Total

_RESERVED = {
    *keyword.kwlist,
    *[
        "action",
        "action_masks",
        "allowed",
        "asm",
        "auto",
        "bool",
        "case",
        "char",
        "choice",
        "clip",
        "complex",
        "const",
        "default",
        "do",
        "double",
        "earlier",
        "enum",
        "errno",
        "extern",
        "false",
        "float",
        "goto",
        "i",
        "i386",
        "index",
        "inline",
        "int",
        "linux",
        "long",
        "mask",
        "memory",
        "obs",
        "offered",
        "push",
        "read",
        "register",
        "restrict",
        "rule",
        "short",
        "signed",
        "sizeof",
        "state",
        "static",
        "stderr",
        "stdin",
        "stdout",
        "struct",
        "switch",
        "take",
        "total",
        "true",
        "typedef",
        "typeof",
        "union",
        "unix",
        "unsigned",
        "void",
        "volatile",
        "within",
        "x",
        "any",
        "allowed_by",
        "list",
    ],
}


def identifier(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall("[A-Za-z0-9]+", letters))[:40]
    return stem if stem[:1].isalpha() else f"input_{stem}"


def indented(lines: Iterable[str], depth: int = 1) -> str:
    return "".join("    " * depth * bool(line) + line + "\n" for line in lines)


class Writer:
    """What the two languages share. `x` holds the entries, and `memory` is as in the kernels."""

    AND: str
    OR: str
    NOT: str

    def __init__(self, rules: RuleList, taken: Iterable[str] = ()) -> None:
        self.rules, self.compiled = rules, rules.compiled
        self.variables: dict[Source, str] = {}
        used = {*_RESERVED, *taken}
        for source, name in zip(self.compiled.slots, rules.input_names, strict=True):
            stem = identifier(name).lower()
            options = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            self.variables[source] = next(option for option in options if option not in used)
            used.add(self.variables[source])
        self.variables |= {source: self.variables[name] for source, name in rules.aliases.items()}
        self.read = set(self.compiled.program.terms["slot"].tolist())

    def assignment(self, variable: str, value: str, is_read: bool) -> list[str]:
        raise NotImplementedError

    def comment(self, text: str) -> str:
        raise NotImplementedError

    def literal(self, value: float, printed: float | None = None) -> str:
        """`printed` is the threshold that it stands for, in an entry of single precision."""
        return repr(float(value))

    def inputs(self) -> Iterator[str]:
        """The entries that are read, and then the derived inputs."""
        sources, width = list(self.compiled.slots), len(self.rules.entries)
        for slot in sorted(self.read & {*range(width)}):
            yield from self.assignment(self.variables[sources[slot]], f"x[{slot}]", True)
        named = dict(self.rules.inputs)
        lines = dict(zip(named, self.rules.input_lines(), strict=True))
        for slot, (_, _, first, stop, limit) in enumerate(self.compiled.program.derived, width):
            source = sources[slot]
            if source in self.rules.aliases.values():
                continue
            if (name := self.rules.aliases.get(source, source)) in named:
                yield self.comment(lines[name])  # type: ignore[index]
            if isinstance(source, str):
                value = self.sum(named[source])
            elif isinstance(source.of, Taken):
                value = f"memory[{stop - 1}]"
            elif isinstance(source, Total):
                bound = self.literal(limit if math.isfinite(limit) else sys.float_info.max)
                value = f"total(memory, {first}, {self.sum(source.of)}, {bound})"
            else:
                value = f"earlier(memory, {first}, {stop}, {self.sum(source.of)})"
            yield from self.assignment(
                self.variables[source], value, self.compiled.slots[name] in self.read
            )

    def pushes(self) -> Iterator[str]:
        """The calls that remember `action`, or `choice`."""
        program = self.compiled.program
        for kind, of, first, stop, _ in program.derived.tolist():
            if kind == EARLIER_ACTION:
                value = (
                    f"choice + {program.first_action}" if of == ITS_NUMBER else f"choice == {of}"
                )
                value = f"action[{of}]" if len(program.amounts) else value
                yield f"push(memory, {first}, {stop}, {value})"

    def test(self, rule: ShortRule, is_ban: bool = False) -> str:
        """Empty if the rule always acts."""
        tests = list(map(self._condition, rule.conditions))
        tests += [f"allowed[{rule.choice}]"] * (not rule.amounts and not is_ban)
        return f" {self.AND} ".join(tests)

    def amounts(self, rule: ShortRule) -> list[str]:
        bounds = self.compiled.program.amounts.tolist()
        return [
            f"clip({self.sum(each)}, {self.literal(low)}, {self.literal(high)})"
            for each, (low, high) in zip(rule.amounts, bounds, strict=True)
        ]

    def sum(self, each: Sum) -> str:
        terms = ((weight, self.variables[source]) for weight, source in each.terms)
        return sum_text(terms, each.constant, self.literal, " * ")

    def _condition(self, condition: Condition) -> str:
        left, tests = self.sum(condition.left), []
        for interval, sides in zip(
            condition.intervals, self.compiled.thresholds(condition), strict=True
        ):
            printed = (threshold for _, threshold in interval.sides)
            ends = [(sign, self.literal(value, next(printed))) for sign, value in sides]
            if [sign for sign, _ in ends] == [">=", "<="]:
                tests.append(f"within({left}, {ends[0][1]}, {ends[1][1]})")
            else:
                tests.append(f" {self.AND} ".join(f"{left} {sign} {end}" for sign, end in ends))
        text = f" {self.OR} ".join(tests)
        if condition.is_negated:
            return f"{self.NOT}({text})"
        return f"({text})" if len(tests) > 1 else text
