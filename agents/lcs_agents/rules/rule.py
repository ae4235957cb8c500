"""Rules as a person reads them: ternary text, words, tables and exports."""

import csv
import html
import io
import json
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.features import Feature, Ranges, bit_names_of, in_words
from lcs_agents.storage.atomic import write_text

if TYPE_CHECKING:
    import pandas as pd

FORMAT = "lcs-gym rules"
VERSION = 1
THRESHOLDS, OWN_UNITS = "thresholds: ", " in the env's own units"
PATTERNS = ("message", "effect")
_PREVIEW = 25


@dataclass(frozen=True)
class Rule:
    """If the bits match `condition`, take `action`.

    Attributes:
        condition: `0`, `1` or `#` (either) for each of the agent's `bit_names`.
        action: the env's own number for a `Discrete` action; otherwise its place among the
            combinations. The engine's index is `action - actions.first`.
        strength: the strength, XCS's payoff prediction or ACS2's quality.
        figures: the method's other figures, which also read as attributes: `rule.fitness`.
        message: the bits that a rule posts to the message board.
        effect: the next bits that ACS2 anticipates, with `#` for no change.
    """

    condition: str
    action: int
    strength: float = math.nan
    figures: Mapping[str, float] = field(default_factory=dict, hash=False)
    message: str = ""
    effect: str = ""

    def __getattr__(self, name: str) -> float:
        figures = self.__dict__.get("figures", {})
        if name not in figures:
            raise AttributeError(f"this rule has no {name!r}; its figures are {list(figures)}")
        return figures[name]

    @property
    def text(self) -> str:
        return f"{self.condition}:{self.action}"

    @property
    def details(self) -> dict[str, Any]:
        """Everything but the condition and the action."""
        patterns = {name: getattr(self, name) for name in PATTERNS if getattr(self, name)}
        return {**patterns, "strength": self.strength, **self.figures}

    def __str__(self) -> str:
        details = (f"{name}={_shown(v)}" for name, v in self.details.items() if v == v)
        return " ".join([self.text, *details])


class Role(NamedTuple):
    """The situations where a rule leads the winning vote, where its action wins, and in all."""

    decides: int = 0
    wins: int = 0
    matches: int = 0

    @property
    def mark(self) -> str:
        if not self.matches:
            return "unused"
        if 2 * self.wins < self.matches:
            return "mostly outvoted" if self.wins else "outvoted"
        return "" if self.decides else "only agrees"

    @property
    def rank(self) -> tuple[bool, float, float]:
        share = self.wins / max(self.matches, 1)
        return not self.mark, self.decides * share, share


class RuleSet(Sequence[Rule]):
    """An agent's rules at one moment. `features` name the positions of a condition, in order.

    `thresholds` are those that the agent placed itself. Every export carries them, and says
    if they are in the env's `own_units`. `bans` say which actions it takes to be forbidden where
    it is given no mask.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        features: Iterable[Feature],
        actions: Actions,
        thresholds: Mapping[str, Sequence[float]] | None = None,
        own_units: bool = True,
    ):
        self._rules = tuple(rules)
        self.features = tuple(features)
        self.actions = actions
        self.thresholds = dict(thresholds or {})
        self.own_units = own_units
        self.judge: Callable[[], Mapping[Rule, Role]] = dict
        self.marks: Mapping[Rule, str] = {}
        self.bans: Sequence[str] = ()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"judge": partial(dict, self.judge())}  # the judge holds an agent

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "RuleSet": ...
    def __getitem__(self, index: int | slice) -> "Rule | RuleSet":
        return self.like(self._rules[index]) if isinstance(index, slice) else self._rules[index]

    def __len__(self) -> int:
        return len(self._rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleSet | list | tuple) and self._rules == tuple(other)

    def like(self, rules: Iterable[Rule]) -> "RuleSet":
        """Other rules over the same features and actions."""
        others = RuleSet(rules, self.features, self.actions, self.thresholds, self.own_units)
        others.judge, others.marks, others.bans = self.judge, self.marks, self.bans
        return others

    def top(self, n: int = 10) -> "RuleSet":
        """`n` rules that decide, with the actions taking turns. Any others come last, marked."""
        if n < 0:
            raise ValueError(f"n is {n}; expected 0 or more")
        roles = self.judge()
        self.judge = partial(dict, roles)

        def weight(rule: Rule) -> tuple[Any, ...]:
            copies, fitness = rule.figures.get("numerosity", 1), rule.figures.get("fitness", 0)
            return roles.get(rule, Role()).rank, copies, fitness, rule.strength

        turns: defaultdict[int, Iterator[int]] = defaultdict(count)

        def turn(rule: Rule) -> float:
            return math.inf if roles.get(rule, Role()).mark else next(turns[rule.action])

        best = self.like(sorted(sorted(self, key=weight, reverse=True), key=turn)[:n])
        best.marks = {rule: roles[rule].mark for rule in best if rule in roles}
        return best

    def describe(self, rule: Rule) -> str:
        """The rule in words: "food to the north-east and hungry: go north-east"."""
        when = " and ".join(in_words(rule.condition, self.features)) or "always"
        then = self.actions.names[rule.action - self.actions.first]
        if rule.message:
            then += f" and post {rule.message}"
        if rule.effect:
            then += (
                f", expecting {' and '.join(in_words(rule.effect, self.features)) or 'no change'}"
            )
        mark = self.marks.get(rule)
        return f"{when}: {then} ({mark})" if mark else f"{when}: {then}"

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"condition": r.condition, "action": r.action, **r.details, "meaning": self.describe(r)}
            for r in self
        ]

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(name for rule in self for name in rule.details)) or ["strength"]

    def cells(self) -> list[list[str]]:
        """The printed table: a header, then a row for each rule."""
        columns = self._columns()
        rows = [
            [rule.text, *(_shown(rule.details.get(c, "-")) for c in columns), self.describe(rule)]
            for rule in self
        ]
        return [["rule", *columns, "meaning"], *rows]

    def __str__(self) -> str:
        note = [f"// {self._note()}"] if self.thresholds else []
        return "\n".join([text_table(self.cells()), *self._ban_lines(), *note])

    def _ban_lines(self) -> list[str]:
        return [f"// where no mask is given, {ban}" for ban in self.bans]

    def _note(self) -> str:
        return f"{THRESHOLDS}{json.dumps(self.thresholds)}{OWN_UNITS * self.own_units}"

    def __repr__(self) -> str:
        preview = text_table(self[:_PREVIEW].cells()) + self._left_out("\n")
        return "\n".join([preview, *self._ban_lines()])

    def _repr_html_(self) -> str:
        preview = html_table(self[:_PREVIEW].cells()) + self._left_out("<br>")
        return "<br>".join([preview, *map(html.escape, self._ban_lines())])

    def _left_out(self, line_break: str) -> str:
        more = len(self) - _PREVIEW
        return f"{line_break}... and {more} more: print the rules to see all" if more > 0 else ""

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        columns = ["condition", "action", *self._columns(), "meaning"]
        frame = pd.DataFrame(self._records(), columns=columns)
        if self.thresholds:
            frame["note"] = [self._note(), *[""] * len(self)][: len(self)]
        return frame

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the CSV, and write it to `path` if one is given.

        Patterns stand in brackets, or a spreadsheet would read 000110 as the number 110.
        """
        text = io.StringIO()
        columns = ["condition", "action", *self._columns(), "meaning", "format"] + ["note"] * bool(
            self.thresholds
        )
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        for number, record in enumerate(self._records()):
            if self.thresholds and not number:
                record["note"] = self._note()
            record |= {key: f"[{record[key]}]" for key in ("condition", *PATTERNS) if key in record}
            if not record["meaning"][0].isalnum():
                record["meaning"] = f"if {record['meaning']}"  # or it might be read as a formula
            writer.writerow(record | {"format": f"{FORMAT} {VERSION}"})
        return _written(text.getvalue(), path)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the JSON, and write it to `path` if one is given."""
        export = {
            "format": FORMAT,
            "version": VERSION,
            "features": [feature.name for feature in self.features],
            "bit_names": [name for feature in self.features for name in bit_names_of(feature)],
            "thresholds": {f.name: f.thresholds for f in self.features if isinstance(f, Ranges)},
            "learned": list(self.thresholds),
            "own_units": self.own_units,
            "actions": self.actions.names,
            "rules": self._records(),
        }
        return _written(json.dumps(export, indent=1) + "\n", path)


def text_table(cells: list[list[str]]) -> str:
    """Columns of figures between a first and a last column of text."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), last])
        for first, *figures, last in cells
    )


def html_table(cells: list[list[str]]) -> str:
    def line(row: list[str], tag: str) -> str:
        first, *figures, last = map(html.escape, row)
        middle = "".join(f"<{tag}>{figure}</{tag}>" for figure in figures)
        left = f'{tag} style="text-align:left"'
        return f"<tr><{left}><code>{first}</code></{tag}>{middle}<{left}>{last}</{tag}></tr>"

    header, *rows = cells
    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def _shown(value: float | str) -> str:
    if isinstance(value, str | int):
        return str(value)
    return "-" if math.isnan(value) else f"{value:.6g}"


def _written(text: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
