"""Reading a typed policy, line by line."""

import os
import re
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.short.expressions import ARROW, END, MINUS, Alternatives, Line, Mistake, check_size
from lcs_agents.short.language import Language
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import COMPUTED, ShortRule, Sum
from lcs_agents.short.vocabulary import KEYWORDS, QUOTED

MAX_CHARACTERS, MAX_INPUTS, MAX_MEMORY = 1_000_000, 1000, 100_000
_LONGEST_TITLE = 200
_COLON = rf"(?:,?\s*+then\b\s*+:?|:|{ARROW})"
_LINE_NUMBER = r"\d++(?:[.)](?=\s|[^\W\d])|:)"
# Without "if", a rule begins as a definition or an amount does. Only it has a colon.
_NO_COLON = rf'(?!(?:[^"#/]|/(?!/)|{QUOTED.pattern})*?(?::|{ARROW}|\bthen\b))'
_DEFINITION = rf"([^\W\d]\w*+(?: \w++)*+)\s*+=(?!=){_NO_COLON}"
_SIGN_OF_A_RULE = rf"[<>=\u2260\u2264\u2265\u2192]|:\s*+\S|^\s*+(?:{_LINE_NUMBER}|{KEYWORDS})"
_BLANK = re.compile(rf"\s*+(?:[-=]{{3,}}+)?{END}")
# Version 0.2 printed this above a list that may go on after an "otherwise".
_ABOUT_MASKS = "A rule whose action is masked is skipped."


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
    if isinstance(getattr(source, "rules", None), RuleList):  # a policy stands for its rules
        source = source.rules
    if not isinstance(source, str | RuleList):
        raise ValueError(f"{name} is {source!r:.80}; expected text, or the Path of a text file")
    if len(text := str(source)) > MAX_CHARACTERS:
        raise ValueError(f"{name} has over {MAX_CHARACTERS:,} characters, which is the limit")
    return text.removeprefix("\ufeff")


def _parse(source: Any, known: RuleList, name: str) -> RuleList:
    name = _title(source, name)
    reader = _Reader(_text(source, name), known)
    try:
        reader.read_all()
    except Mistake as mistake:
        shown = reader.line.text.strip()[:80]
        raise ValueError(f"{name}, line {reader.number}, {shown!r}: {mistake}") from None
    inputs, bans = tuple(reader.inputs.items()), tuple(reader.bans)
    parsed = replace(known, rules=tuple(reader.rules), inputs=inputs, bans=bans)
    # It is saved as it prints, and must read back.
    if any(size > MAX_CHARACTERS for size in accumulate(len(s) + 1 for s in parsed.lines())):
        raise ValueError(f"{name} prints as over {MAX_CHARACTERS:,} characters, which is the limit")
    if parsed.compiled.memory_size - 1 > MAX_MEMORY:
        raise ValueError(f"{name} remembers over {MAX_MEMORY:,} values, which is the limit")
    return parsed


class _Reader:
    """
    Attributes:
        line: the one that is being read, which has that `number`.
    """

    def __init__(self, text: str, known: RuleList) -> None:
        self.actions, self.inputs = known.actions, dict(known.inputs)
        self.language = Language(known.entries, known.actions, self.inputs)
        self.rules, self.bans = list[ShortRule](), list[ShortRule]()
        self.number, self.line = 0, Line("", self.language)
        numbered = enumerate(text.splitlines(), 1)
        self._lines = ((number, line) for number, line in numbered if not _BLANK.match(line))
        self._is_closed = False
        self._conditions = 0

    def read_all(self) -> None:
        if not self._advance():
            return
        expects_masks = self.line.text.strip().startswith(_ABOUT_MASKS)
        if not expects_masks and self._may_be_a_rule():
            try:
                self._read()
            except Mistake as mistake:
                is_plainly_a_rule = re.match(rf".*[<>=]|\s*+{KEYWORDS}.*:", self.line.text)
                hint = "" if is_plainly_a_rule else ". Put // before a title"
                raise Mistake(f"{mistake}{hint}") from None
        while self._advance():
            self._is_closed &= not expects_masks
            self._read()

    def _advance(self) -> bool:
        """Go to the next line that is neither blank nor a comment, if there is one."""
        if found := next(self._lines, None):
            self.number, self.line = found[0], Line(found[1], self.language)
        return bool(found)

    def _may_be_a_rule(self) -> bool:
        """A title has none of a rule's signs, and names no input, phrase or action."""
        text, language = self.line.text, self.language
        if re.search(_SIGN_OF_A_RULE, text) or len(text) > _LONGEST_TITLE:
            return True
        return any(
            language.inputs.find(text, start)
            or language.outputs.find(text, start)
            or any(phrase.read(text, start)[0] for phrase in language.phrases.values())
            for start in (found.start() for found in re.finditer(r"(?<!\w)\S", text))
        )

    def _read(self) -> None:
        line = self.line
        line.takes(_LINE_NUMBER)
        if line.takes(r"never\b"):
            self._read_ban()
        elif self._is_closed:
            raise Mistake("it would never act, since a rule for all other cases comes before it")
        elif line.sees(KEYWORDS):
            self._read_rule()
        elif line.sees(rf"{MINUS}\s"):
            raise Mistake("its dash may be a bullet or a minus; begin the line with 'if'")
        elif (named := line.sees(_DEFINITION)) and named[1] not in self.language.outputs:
            line.place = named.end()
            self._define(named[1], line.sum())
        elif line.sees(_NO_COLON) and self._sees_amount():
            self._add(self.rules, [()], self._action())
            self._is_closed = True
        else:
            self._read_rule()
        self.line.expect(END, "the line's end")

    def _sees_amount(self) -> bool:
        found = self.language.outputs.find(self.line.text, self.line.place)
        return bool(found) and isinstance(self.actions, Amounts)

    def _define(self, name: str, each: Sum) -> None:
        if self.inputs.get(name) == each:  # as in rules that were printed with their inputs
            return
        if name in self.language.inputs:
            raise Mistake(f"there is an input {name!r} already; choose another name")
        is_reserved = name.lower() == "action" or re.search(rf"\b{KEYWORDS}", name)
        if is_reserved or not self.language.inputs.is_bare(name):
            raise Mistake(f"{name[:80]!r} cannot name an input: it has a keyword, or is too long")
        if len(self.inputs) == MAX_INPUTS:
            raise Mistake(f"there are over {MAX_INPUTS:,} derived inputs, which is the limit")
        self.inputs[name] = each
        self.language.inputs.add(name, name)
        self.language.names.append(name)

    def _read_ban(self) -> None:
        if isinstance(self.actions, Amounts):
            raise Mistake("'never' is for discrete actions; give the amounts in a first rule")
        choice = self.line.output()  # only quotes keep a name from running on into its condition
        choice = self._choice() if choice is None else choice
        has_conditions = self.line.takes(r"(if|when)\b")
        alternatives: Alternatives = self.line.alternatives() if has_conditions else [()]
        self._add(self.bans, alternatives, ShortRule((), choice))

    def _read_rule(self) -> None:
        line = self.line
        has_if = line.takes(r"((else|otherwise),?\s*+)?(if|when)\b|elif\b")
        self._is_closed = not has_if and bool(line.takes(r"(otherwise|else|always)\b"))
        has_conditions = not (self._is_closed or line.takes(r"allowed\b"))
        alternatives: Alternatives = line.alternatives() if has_conditions else [()]
        if not line.takes(rf"{_COLON}|,") and not self._is_closed:
            line.fail_to_find("a colon and then the action")
        if line.sees(END):  # the action may follow on a line of its own
            self._advance()
        self._add(self.rules, alternatives, self._action())

    def _add(self, rules: list[ShortRule], found: Alternatives, action: ShortRule) -> None:
        self._conditions += sum(len(conditions) or 1 for conditions in found)
        check_size(self._conditions)
        rules += [action._replace(conditions=conditions) for conditions in found]

    def _action(self) -> ShortRule:
        if isinstance(self.actions, Amounts):
            return ShortRule((), COMPUTED, self._amounts())
        self.line.takes(r"action\s*+=")
        return ShortRule((), self._choice())

    def _choice(self) -> int:
        """By its name, which may be a number, or else by its number."""
        line, first, count = self.line, getattr(self.actions, "first", 0), self.actions.count
        if (named := line.output(before=END)) is not None:
            return named
        if not (number := line.takes(rf"({MINUS})?([0-9]{{1,18}})(?!\w|\.\d)")):
            line.fail_on_output()
        if number[0] in self.actions.names:
            return self.actions.names.index(number[0])
        if any(name.isdigit() for name in self.actions.names):  # it may be a mistyped name
            advice = self.language.outputs.advice(number[0], self.actions.names)
            raise Mistake(f"there is no action {number[0]}; {advice}")
        choice = int(number[2]) * (-1 if number[1] else 1) - first
        if not 0 <= choice < count:
            last = first + count - 1
            raise Mistake(f"there is no action {number[0]}; they run from {first} to {last}")
        return choice

    def _amounts(self) -> tuple[Sum, ...]:
        line, names, amounts = self.line, self.actions.names, dict[int, Sum]()
        while not amounts or line.takes(rf"(?!{END})(?:,(?![0-9])|;|and\b)"):
            if (index := line.output()) is None:
                line.fail_on_output()
            if index in amounts:
                raise Mistake(f"{names[index]} is set twice")
            line.expect("=", f"'=' after {names[index]}")
            amounts[index] = line.sum()
        line.expect(f"(?={END})", "the line's end")
        if missing := [name for index, name in enumerate(names) if index not in amounts]:
            raise Mistake(f"it does not set {', '.join(missing)}; a rule gives every amount")
        return tuple(amounts[index] for index in range(len(names)))
