"""Reading rules that were typed, printed or exported."""

import csv
import json
import math
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from lcs_agents.encoding.actions import Actions
from lcs_agents.engine.streams import Layout
from lcs_agents.rules.rule import FORMAT, OWN_UNITS, PATTERNS, THRESHOLDS, VERSION, Rule, RuleSet
from lcs_gym import checks

RuleSource = Iterable[Rule | str] | str | os.PathLike[str]
# A rule's fields as they were written. "where" says where, for errors.
Fields = dict[str, Any]

MAX_FILE_BYTES = 256 * 2**20
_TYPED = re.compile(
    r"""["'\[]?(?P<condition>[01#*]+)["'\]]?(?:\s*(?:->|=>|→|[:,;|])\s*|\s+)"""
    r"""["']?(?P<action>answer\ \d|action\ -?\d+|(?:go\ )?-?[\w.-]+)["']?(?P<rest>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
# A line like this is a mistyped rule, and must not pass for a title.
_NEARLY_A_RULE = re.compile(
    r"\W*(#|\S*[01#*]{3})|\S+\s*(:|->|=>|→)\s*-?\d+\b|.*\b(strength|prediction)\s*="
    r"|\S*[01#*]\S*[01#*]\S*\s*[:,;|>→\s]\s*(go |answer |action |north|south|east|west|\d+\b)",
    re.IGNORECASE,
)
_MISSING = {"", "-", "None"}
_WORDS_ONLY = {"", "meaning", "comment", "comments", "note", "notes", "name", "description"}


def parse_rules(source: RuleSource, layout: Layout, actions: Actions) -> list[Rule]:
    """Checked rules, each with a position for every bit of the layout.

    `source` is a list of texts or rules, a `RuleSet`, a file's path or a file's text. A condition
    may stop before the vital bit, or before the memory. A strength that is not given is NaN.
    """
    lengths = {layout.length, layout.perception}
    if layout.vital == layout.perception - 1 and layout.vital > 0:
        lengths.add(layout.vital)
    records = list(_records(source))
    for fields in records:
        if isinstance(number := fields["condition"], Real) and len(str(number)) != layout.length:
            raise ValueError(
                f"the condition {number} is a number, so any leading zeros are lost; read the file "
                "with pd.read_csv(path, dtype=str), or give rules= its path"
            )
    _warn_of({name for fields in records for name in _remarks(fields)}, "it holds words")
    rules = [_rule(number, fields, lengths, actions) for number, fields in enumerate(records, 1)]
    if not rules:
        raise ValueError(f"found no rules in '{source!s:.200}'; a rule looks like ###000:0")
    longest = max(len(str(fields["condition"]).strip("[] ")) for fields in records)
    for fields in records:
        condition = str(fields["condition"])
        if "cells" in fields and re.fullmatch("1[01]*", condition) and len(condition) < longest:
            raise ValueError(
                f"the condition {condition}{fields['where']} is shorter than the others, as if a "
                "spreadsheet had dropped its leading zeros; write it in brackets, as in [000110]"
            )
    return rules


def usable(rules: Sequence[Rule], known: Collection[str], has_effects: bool) -> list[Rule]:
    """The rules with figures as this method names them. A misspelt one is refused, and one that
    it has no use for is named in a warning, so that rules can move between methods."""
    prediction = "payoff" if "payoff" in known else "strength"
    rules = [_with_prediction_as(prediction, rule) for rule in rules]
    unused = {name for rule in rules for name in rule.figures}.difference(known)
    for name in unused:
        if guess := checks.did_you_mean(name, known, cutoff=0.8):
            raise ValueError(f"the rules have a figure {name!r}; {guess}")
    if not has_effects and any(rule.effect for rule in rules):
        unused.add("effect")
    _warn_of(unused, f"this agent's rules have only {', '.join(known)}")
    return rules


def _with_prediction_as(name: str, rule: Rule) -> Rule:
    if "prediction" not in rule.figures:
        return rule
    figures = dict(rule.figures)
    value = figures.pop("prediction")
    if not math.isnan(rule.details.get(name, math.nan)):
        raise ValueError(f"the rule {rule.text} has both a prediction and a {name}; keep one")
    if name == "strength":
        return replace(rule, strength=value, figures=figures)
    return replace(rule, figures=figures | {name: value})


def _warn_of(unused: set[str], reason: str) -> None:
    if unused:
        listed = ", ".join(map(repr, sorted(unused)))
        warnings.warn(f"{listed} of the given rules is left out: {reason}", stacklevel=2)


def thresholds_in(source: Any) -> tuple[dict[str, Any], bool]:
    """The learned thresholds that an export carries, and if it says they are in the env's units."""
    if isinstance(source, RuleSet):
        return dict(source.thresholds), source.own_units
    if _is_file(source):
        source = _read(Path(source))
    text = source.to_csv() if hasattr(source, "to_dict") else source
    if not isinstance(text, str):
        return {}, False
    try:
        if text.lstrip().startswith("{"):
            export = json.loads(text)
            learned = {name: export["thresholds"][name] for name in export.get("learned", ())}
            return learned, export.get("own_units") is True
        found = re.search(f"{THRESHOLDS}({{.*}})({OWN_UNITS})?", text)
        return (json.loads(found[1].replace('""', '"')), bool(found[2])) if found else ({}, False)
    except (ValueError, KeyError) as error:
        raise ValueError(f"the rules' thresholds are damaged: {error}") from None


def _is_file(source: Any) -> bool:
    return isinstance(source, os.PathLike) or (isinstance(source, str) and os.path.isfile(source))


def _records(source: RuleSource) -> Iterator[Fields]:
    if _is_file(source):
        yield from _from_text(
            _read(Path(source)),  # type: ignore[arg-type]
            f" of {source}",
        )
    elif isinstance(source, str):
        if re.search(r"\.(txt|csv|tsv|json)$", source) and "\n" not in source:
            raise FileNotFoundError(f"there is no rule file {source!r}")
        yield from _from_text(source, "")
    elif hasattr(source, "to_dict"):
        yield from (_named(row, "") for row in source.to_dict("records"))
    elif isinstance(source, Iterable):
        for number, item in enumerate(source, 1):
            yield from _from_item(item, number, "")
    else:
        raise ValueError(f"rules is {source!r}; expected a list of texts like ###000:0, or a Path")


def _read(path: Path) -> str:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size:,} bytes; a rule file has at most {MAX_FILE_BYTES:,}")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(
            f"{path} is not UTF-8 text; save it as UTF-8 or CSV, or if it is an agent, use load()"
        )
    return text


def _from_item(item: Any, number: int, where: str) -> Iterator[Fields]:
    if isinstance(item, Rule):
        yield {"condition": item.condition, "action": item.action, **item.details, "where": where}
    elif isinstance(item, Mapping):
        yield _named(item, where)
    elif isinstance(item, str) and (typed := _typed(item.strip(), where)):
        yield from typed
    else:
        raise _not_a_rule(f"rule {number}, {item!r:.80}{where},", str(item))


def _not_a_rule(what: str, text: str) -> ValueError:
    hint = "; # is a wildcard, so start a comment with //" if re.match(r"#+\s*\w\w", text) else ""
    return ValueError(
        f"{what} is not a rule: expected a condition of 0, 1 and #, a colon and an action, as in "
        f"###000:0{hint}"
    )


def _from_text(text: str, of_file: str) -> Iterator[Fields]:
    if re.match(r'\s*(\{|\[\s*["{\]])', text):
        yield from _from_json(text, of_file)
        return
    header: list[str] = []
    separator, started = "", False
    for number, raw in enumerate(text.splitlines(), 1):
        line, where = raw.strip(), f" (line {number}{of_file})"
        if line.startswith(("//", "```")) or not line.strip(',;|-=:+\t" '):
            continue
        if line.startswith("... and"):
            raise ValueError(f"this listing is cut short{where}; save print(agent.rules) instead")
        if found := _header(raw):
            (header, separator), started = found, True
        elif header:
            yield _row(header, _cells(raw, separator, len(header)), separator, where)
        elif typed := _typed(line, where):
            started = True
            yield from typed
        elif started or _NEARLY_A_RULE.match(line):
            raise _not_a_rule(f"{line!r:.80}{where}", line)


def _from_json(text: str, of_file: str) -> Iterator[Fields]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the JSON{of_file} is damaged: {error}") from None
    if isinstance(data, dict):
        _check_version(data.get("version", VERSION), of_file)
        data = data.get("rules")
    if not isinstance(data, list):
        raise ValueError(f'the JSON{of_file} has no list of "rules"')
    for number, item in enumerate(data, 1):
        yield from _from_item(item, number, of_file)


def _check_version(version: Any, where: str) -> None:
    if version not in (VERSION, str(VERSION)):
        raise ValueError(
            f"the rules{where} are in format version {version}, from a newer lcs-gym; this "
            f"release reads version {VERSION}"
        )


def _header(line: str) -> tuple[list[str], str] | None:
    """A table's column names and its separator, which is "" for columns set out with spaces."""
    for separator in ("\t", ";", ",", "|", ""):
        names = [name.lower() for name in _cells(line, separator, 0)]
        if {"condition", "action"} <= set(names) or {"rule", "strength"} <= set(names):
            return names, separator
    return ([line.strip().lower()], ",") if line.strip().lower() == "rule" else None


def _cells(line: str, separator: str, columns: int) -> list[str]:
    if not separator:
        return line.split(maxsplit=columns - 1)
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _row(header: list[str], cells: list[str], separator: str, where: str) -> Fields:
    if any(cells[len(header) :]):
        raise ValueError(f"the row{where} has {len(cells)} cells, under {len(header)} headings")
    if separator != ",":
        cells = [_with_points(cell, sure=separator == ";") for cell in cells]
    fields = _named(dict(zip(header, cells, strict=False)), where)
    return fields | {"cells": True} if separator else fields


def _with_points(text: str, sure: bool) -> str:
    """Decimal commas as points. Unless `sure`, 1,200 stays as it is, to be refused later."""
    if not sure and re.search(r"\b[1-9]\d{0,2},\d{3}\b", text):
        return text
    return re.sub(r"(?<=\d),(?=\d)", ".", text)


def _named(row: Mapping[Any, Any], where: str) -> Fields:
    fields = {str(name).strip().lower(): value for name, value in row.items()}
    if version := re.fullmatch(rf"{FORMAT} (\d+)", str(fields.pop("format", "")), re.IGNORECASE):
        _check_version(version[1], where)
    if "condition" not in fields and (typed := _typed(str(fields.pop("rule", "")), where)):
        fields = typed[0] | fields
    if "condition" not in fields or "action" not in fields:
        raise ValueError(f"{dict(row)!r:.80}{where} needs both a condition and an action")
    fields = {name: value for name, value in fields.items() if name not in _WORDS_ONLY}
    return {n: v for n, v in fields.items() if not n.startswith("unnamed: ")} | {"where": where}


def _typed(line: str, where: str) -> list[Fields]:
    """The rules on a line such as `###000:0 strength=10`; none if it does not start with one."""
    line = line.split("//")[0]
    records = []
    for text in re.split(r"(?<=\w)[\s,;]+(?=[01#*]+:)", line):
        match = _TYPED.fullmatch(text.strip())
        if not match or re.fullmatch(r"#+\s+[^\W\d]\w*\b.*", text):
            return []
        fields = {"condition": match["condition"], "action": match["action"], "where": where}
        rest = _with_points(match["rest"].lstrip(",;:| \t"), sure=False)
        fields |= {
            name.lower(): v for name, v in re.findall(r"(\w+)\s*[=:]\s*([^\s;]*[^\s,;])", rest)
        }
        rest = re.sub(r"\w+\s*[=:]\s*[^\s;]+", "", rest).strip(",;\"' \t")
        if rest:
            fields["strength"] = rest
        records.append(fields)
    return records


def _rule(number: int, fields: Fields, lengths: set[int], actions: Actions) -> Rule:
    fields = dict(fields)
    fields.pop("cells", None)
    where, condition, action = (fields.pop(key) for key in ("where", "condition", "action"))
    label = f"rule {number}, '{condition}:{action}'{where},"
    condition = _pattern(condition, label)
    if len(condition) not in lengths:
        *shorter, full = sorted(lengths)
        options = f", or {' or '.join(map(str, shorter))} without vital or memory" * bool(shorter)
        raise ValueError(f"{label} has {len(condition)} positions; expected {full}{options}")
    # NaN as a number marks a gap in a DataFrame, or a Rule without a strength.
    given = {name: v for name, v in fields.items() if v == v and str(v) not in _MISSING}
    message, effect = (_pattern(given.pop(name, ""), label) for name in PATTERNS)
    figures = {
        name: _number(name, value, label)
        for name, value in given.items()
        if name not in _remarks(given)
    }
    return Rule(
        condition.ljust(max(lengths), "#"),
        _action(action, actions, label),
        float(figures.pop("strength", math.nan)),
        figures,
        message,
        effect and effect.ljust(max(lengths), "#"),
    )


def _remarks(fields: Fields) -> set[str]:
    ours = {"where", "cells", "condition", "action", "strength", "prediction", *PATTERNS}
    words = {n for n, v in fields.items() if isinstance(v, str) and re.match(r"[^\W\d]", v)}
    return {name for name in words - ours if fields[name] not in _MISSING}


def _pattern(text: Any, label: str) -> str:
    pattern = "".join(str(text).strip("[]'\" ").split()).replace("*", "#")
    if wrong := re.search("[^01#]", pattern):
        raise ValueError(f"{label} has the symbol {wrong[0]!r}; expected only 0, 1 and #")
    return pattern


def _action(written: Any, actions: Actions, label: str) -> int:
    text = str(written).strip().lower().removeprefix("go ")
    names = [name.lower().removeprefix("go ") for name in actions.names]
    if text in names:
        return actions.first + names.index(text)
    last = actions.first + actions.count - 1
    number = re.fullmatch(r"([-+]?\d{1,18})(\.0*)?", text)
    if not number or not actions.first <= int(number[1]) <= last:
        raise ValueError(
            f"{label} has the action {written!r}; expected a number from {actions.first} to {last}"
        )
    return int(number[1])


def _number(name: str, value: Any, label: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(
            f"{label} has {value!r} as its {name}; expected a finite number, such as 0.5 "
            "(words go after // or in a column named comment)"
        )
    return number
