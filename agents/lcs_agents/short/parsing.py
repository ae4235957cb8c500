"""Reading a typed policy, line by line."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.short.expressions import END, MAX_CONDITIONS, MINUS, Alternatives, Line, Mistake
from lcs_agents.short.language import Language
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import COMPUTED, ShortRule, Sum
from lcs_agents.short.vocabulary import KEYWORDS

MAX_CHARACTERS, MAX_INPUTS, MAX_MEMORY = 1_000_000, 1000, 100_000
_COLON = r"(?:,?\s*then\b\s*:?|:|->|\u2192)"
_DEFINITION = r'([^\W\d]\w*(?: \w+)*)\s*=(?!=)(?!(?:[^"#/]|/(?!/))*(?::|->|\bthen\b))'
_LINE_NUMBER = r"\d+[.)](?=\s|[^\W\d])|\d+:"
_SIGN_OF_A_RULE = rf"[<>=\u2264\u2265\u2192]|:\s*\S|^\s*(?:{_LINE_NUMBER}|{KEYWORDS})"


def parse_policy(source: Any, known: RuleList, name: str = "rules") -> RuleList:
    """A whole policy, with the entries, actions and derived inputs that are `known`."""
    parsed = _parse(source, known, name)
    if not parsed.rules:
        hint = "; for a file, give a pathlib.Path" if isinstance(source, str) else ""
        raise ValueError(f"{_title(source, name)} has no rule, such as 'always: ...'{hint}")
    if parsed.rules[-1].conditions:
        raise ValueError(
            f"{_title(source, name)} does not say what to do where no rule applies; end it with a "
            "line 'otherwise: ...'"
        )
    return parsed


def parse_guards(source: Any, known: RuleList) -> RuleList:
    """Rules that come before a policy's, and so leave it something to decide."""
    parsed = _parse(source, known, "guards")
    if not (parsed.rules or parsed.bans) or not all(rule.conditions for rule in parsed.rules):
        raise ValueError(
            f"{_title(source, 'guards')} must be rules that each have a condition, as in "
            "'if temp > 58: power = 0'; for a file, give a pathlib.Path"
        )
    return parsed


def parse_inputs(source: Any, known: RuleList) -> RuleList:
    parsed = _parse(source, known, "inputs")
    if parsed.rules or parsed.bans or not parsed.inputs:
        raise ValueError(
            f"{_title(source, 'inputs')} must be derived inputs alone, as in "
            "'error = setpoint - temp'; for a file, give a pathlib.Path"
        )
    return parsed


def _title(source: Any, name: str) -> str:
    return str(source) if isinstance(source, os.PathLike) else name


def _text(source: Any, name: str) -> str:
    if isinstance(source, os.PathLike):
        try:
            with Path(source).open(encoding="utf-8-sig") as file:
                source = file.read(MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            raise ValueError(f"{name} is not UTF-8 text; save it with that encoding") from None
    if isinstance(source, list | tuple) and all(isinstance(line, str) for line in source):
        source = "\n".join(source)
    if not isinstance(source, str | RuleList):
        raise ValueError(f"{name} is {source!r:.80}; expected text, or the Path of a text file")
    if len(text := str(source)) > MAX_CHARACTERS:
        raise ValueError(f"{name} has over {MAX_CHARACTERS:,} characters, which is the limit")
    return text.removeprefix("\ufeff")


def _parse(source: Any, known: RuleList, name: str) -> RuleList:
    name, reader = _title(source, name), _Reader(known)
    for number, text in _lines(_text(source, name), reader.language):
        try:
            reader.read(Line(text, reader.language))
        except Mistake as mistake:
            raise ValueError(f"{name}, line {number}, {text.strip()[:80]!r}: {mistake}") from None
    inputs, bans = tuple(reader.inputs.items()), tuple(reader.bans)
    parsed = replace(known, rules=tuple(reader.rules), inputs=inputs, bans=bans)
    if parsed.compiled.memory_size > MAX_MEMORY:
        raise ValueError(f"{name} remembers over {MAX_MEMORY:,} values, which is the limit")
    return parsed


def _lines(text: str, language: Language) -> Iterator[tuple[int, str]]:
    """Without blank lines, comments and a title. An action may follow on the next line."""
    has_begun, start, first = False, "", 0
    for number, line in enumerate(text.splitlines(), 1):
        if re.match(rf"\s*(?:[-=]{{3,}}\s*)?{END}$", line):
            continue
        is_title, has_begun = not (has_begun or _may_be_a_rule(line, language)), True
        if is_title:
            continue
        if not start and (opening := re.fullmatch(rf"((?:[^#/:]|/(?!/))*:)\s*{END}", line)):
            start, first = opening[1], number
        else:
            yield (first, f"{start} {line}") if start else (number, line)
            start = ""
    if start:
        yield first, start


def _may_be_a_rule(line: str, language: Language) -> bool:
    actions = (name.casefold() for name in language.actions.names)
    ends_in_action = line.strip().casefold().endswith(tuple(f" {name}" for name in actions))
    return bool(re.search(_SIGN_OF_A_RULE, line)) or (ends_in_action and language.actions.count > 0)


class _Reader:
    def __init__(self, known: RuleList) -> None:
        self.actions, self.inputs = known.actions, dict(known.inputs)
        self.language = Language(known.entries, known.actions, self.inputs)
        self.rules, self.bans = list[ShortRule](), list[ShortRule]()
        self.is_closed, self.conditions = False, 0

    def read(self, line: Line) -> None:
        line.takes(_LINE_NUMBER)
        if line.takes(r"never\b"):
            self._read_ban(line)
        elif self.is_closed:
            line.fail("it would never act, since a rule for all other cases comes before it")
        elif line.sees(KEYWORDS):
            self._read_rule(line)
        elif (named := line.sees(_DEFINITION)) and named[1] not in self.language.outputs:
            line.place = named.end()
            self._define(named[1], line)
        elif not self.actions.count and re.match(r"[^:]*$", line.text) and self._names_amount(line):
            self._add(self.rules, [()], self._action(line), line)
            self.is_closed = True
        else:
            self._read_rule(line)
        line.expect(END, "the line's end")

    def _names_amount(self, line: Line) -> bool:
        return self.language.outputs.find(line.text, line.place) is not None

    def _define(self, name: str, line: Line) -> None:
        each = line.sum()
        if self.inputs.get(name) == each:  # as in rules that were printed with their inputs
            return
        if name in self.language.inputs:
            line.fail(f"there is an input {name!r} already; choose another name")
        if re.search(rf"\b{KEYWORDS}", name) or not self.language.inputs.is_bare(name):
            line.fail(f"{name!r} cannot name an input: it holds a keyword, or is too long")
        if len(self.inputs) == MAX_INPUTS:
            line.fail(f"there are over {MAX_INPUTS:,} derived inputs, which is the limit")
        self.inputs[name] = each
        self.language.inputs.add(name, name)
        self.language.names.append(name)

    def _read_ban(self, line: Line) -> None:
        if isinstance(self.actions, Amounts):
            line.fail(
                "'never' is for discrete actions; give the amounts in a rule that comes first"
            )
        action = self._action(line)
        self._add(
            self.bans, line.alternatives() if line.takes(r"(if|when)\b") else [()], action, line
        )

    def _read_rule(self, line: Line) -> None:
        alternatives: Alternatives = [()]
        if line.takes(r"((else|otherwise),?\s*)?(if|when)\b|elif\b"):
            if not (self.actions.count and line.takes(r"allowed\b")):
                alternatives = line.alternatives()
        elif line.takes(r"(otherwise|else|always)\b"):
            self.is_closed = True
        else:
            alternatives = line.alternatives()
        if not line.takes(rf"{_COLON}|,") and not self.is_closed:
            line.fail_to_find("a colon and then the action")
        self._add(self.rules, alternatives, self._action(line), line)

    def _add(
        self, rules: list[ShortRule], found: Alternatives, action: ShortRule, line: Line
    ) -> None:
        self.conditions += sum(len(conditions) or 1 for conditions in found)
        if self.conditions > MAX_CONDITIONS:
            line.fail(f"there are over {MAX_CONDITIONS:,} conditions, which is the limit")
        rules += [action._replace(conditions=conditions) for conditions in found]

    def _action(self, line: Line) -> ShortRule:
        actions = self.actions
        if isinstance(actions, Amounts):
            return ShortRule((), COMPUTED, self._amounts(line))
        line.takes(r"action\s*=")
        if not (number := line.takes(rf"({MINUS})?([0-9]{{1,18}})(?!\w|\.\d)")):
            return ShortRule((), line.output("action"))
        choice = int(number[2]) * (-1 if number[1] else 1) - actions.first
        if not 0 <= choice < actions.count:
            last = actions.first + actions.count - 1
            line.fail(f"there is no action {number[0]}; they run from {actions.first} to {last}")
        return ShortRule((), choice)

    def _amounts(self, line: Line) -> tuple[Sum, ...]:
        names, amounts = self.actions.names, dict[int, Sum]()
        while not amounts or line.takes(rf"(?!{END})(?:,(?![0-9])|;|and\b)"):
            if (index := line.output("action")) in amounts:
                line.fail(f"{names[index]} is set twice")
            line.expect("=", f"'=' after {names[index]}")
            amounts[index] = line.sum()
        line.expect(f"(?={END})", "the line's end")
        if missing := [name for index, name in enumerate(names) if index not in amounts]:
            line.fail(f"it does not set {', '.join(missing)}; a rule gives every amount")
        return tuple(amounts[index] for index in range(len(names)))
