"""A policy as a Python file that needs only the standard library.

Names come from users, so they are written only as string literals, or escaped in comments.
"""

import json
import math
import operator
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.channels import Bit, Channel, Part
from lcs_agents.encoding.features import Category, Ranges, Runs
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.core import Engine
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.inputs import choices_of, examples
from lcs_agents.rules.ordered import RuleList
from lcs_agents.storage.atomic import write_text

_CHECKED_INPUTS = 50
_HEAD = '''"""A policy from lcs-gym. `act(obs)` gives the env's action for one observation."""

# Each action, and the places in an action mask that it needs.
ACTIONS = [
{actions}
]


def allowed_by(action_masks):
    allowed = [
        action
        for action, places in ACTIONS
        if action_masks is None or all(action_masks[place] for place in places)
    ]
    if not allowed:
        raise ValueError("the action mask allows no action")
    return allowed


def number(entry):
    if not abs(entry := float(entry)) < float("inf"):
        raise ValueError(f"the observation holds {{entry}}; it must be finite")
    return entry
'''
_LIST = '''

def act(obs, action_masks=None):
    """The first rule that applies, and whose action is allowed, decides."""
    allowed = allowed_by(action_masks)
    seen = {{
{seen}
    }}
{rules}
    return allowed[0]
'''
_POPULATION = '''

def bits_of(obs):
    bits = [
{bits}
    ]
    return sum(bit << place for place, bit in enumerate(reversed(bits)))


# Condition (0, 1 or # for each bit), action, vote, {weight}, order of birth.
RULES = [
{rules}
]
# Where no rule for an allowed action matches, the first of these that is allowed.
FALLBACKS = {fallbacks}
PATTERNS = [
    (int("0" + text.replace("0", "1").replace("#", "0"), 2), int("0" + text.replace("#", "0"), 2))
    for text, *_ in RULES
]


def score(rules):
{score}


def act(obs, action_masks=None):
    """The action with the highest score wins, and a tie goes to the oldest matching rule."""
    bits, allowed = bits_of(obs), allowed_by(action_masks)
    matching = [rule for rule, (care, ones) in zip(RULES, PATTERNS) if bits & care == ones]
    results = []
    for action in allowed:
        if own := [rule[2:] for rule in matching if rule[1] == action]:
            results.append((score(own), -min(birth for _, _, birth in own), action))
    return max(results)[2] if results else next(a for a in FALLBACKS if a in allowed)
'''
# Sums are written out, as Python's own rounds otherwise than the engine does.
_SCORES = {
    "max": '''\
    """The highest vote. An exception overrules the others."""
    return max((exception, vote) for vote, exception, _ in rules)[1]''',
    "sum": '''\
    """The sum of the votes."""
    total = 0.0
    for vote, _, _ in rules:
        total += vote
    return total''',
    "mean": '''\
    """The mean vote, weighted by fitness."""
    total = weight = 0.0
    for vote, fitness, _ in rules:
        total += vote * fitness
        weight += fitness
    return total / weight if weight > 0 else float("-inf")''',
}


def export_list(rules: RuleList, encoding: Encoding, path: str | os.PathLike[str]) -> Path:
    channels, actions = list(_channels(encoding)), rules.actions
    names = [channel.feature.name for _, channel in channels]
    are_unique = len(set(names)) == len(names)
    keys = [_literal(name if are_unique else f"{i}: {name}") for i, name in enumerate(names)]
    used = sorted({index for clause in rules for index in clause.accepts})
    seen = [f"{keys[index]}: {_value(*channels[index])}," for index in used]
    lines = []
    for clause in rules:
        action = _action(actions, clause.action - actions.first)
        tests = [_test(f"seen[{keys[i]}]", channels[i][1], r) for i, r in clause.accepts.items()]
        lines += [f"# {_escaped(rules.describe(clause))}"]
        lines += [f"if {' and '.join([*tests, f'{action} in allowed'])}:", f"    return {action}"]
    body = _LIST.format(seen=_indented(seen, 2), rules=_indented(lines, 1))
    return _written(path, _head(actions) + body)


def export_population(book: Rulebook, encoding: Encoding, path: str | os.PathLike[str]) -> Path:
    engine, actions = book.engine, book.actions
    records, words = engine.read_packed()  # in the order in which the engine adds up votes
    patterns = unpack(words, engine.layout.length)
    rules, lines = book.rules_of(records, patterns), []
    weight = "fitness" if book.voting == "mean" else "exception"
    for rule, birth in zip(rules, records["serial"].tolist(), strict=True):
        figures = map(_number, (book.vote_of(rule), rule.figures.get(weight, 0), birth))
        fields = repr(rule.condition), _action(actions, rule.action - actions.first), *figures
        lines.append(f"({', '.join(fields)}),  # {_escaped(rules.describe(rule))}")
    bits = [
        f"{_bit(part, channel, bit)},  # {_escaped(bit.name)}"
        for part, channel in _channels(encoding)
        for bit in channel.bits
    ]
    text = _head(actions) + _POPULATION.format(
        bits=_indented(bits, 2),
        weight=weight,
        rules=_indented(lines, 1),
        fallbacks=f"[{', '.join(_action(actions, index) for index in _fallbacks(engine))}]",
        score=_SCORES[book.voting],
    )
    _check_votes(book, patterns[:: len(rules) // _CHECKED_INPUTS + 1])
    return _written(path, text)


def _check_votes(book: Rulebook, patterns: np.ndarray) -> None:
    """A user's method may have kernels that vote otherwise than its class declares."""
    engine = book.engine
    for bits in examples(patterns, book.features):
        _, (scores,) = engine.predict(bits[None], engine.blank_memories(1))
        matching = book.rules_of(*engine.read_rules(only_matched=True))
        for action in {rule.action for rule in matching}:
            own = [rule for rule in matching if rule.action == action]
            votes = list(map(book.vote_of, own))
            if book.voting == "max":
                declared = book.vote_of(max(own, key=book.say_of))
            elif book.voting == "sum":
                declared = sum(votes)
            else:
                declared = float(np.average(votes, weights=[rule.fitness for rule in own]))
            rounding = 1e-9 * max(map(abs, filter(math.isfinite, votes)), default=0)
            if not math.isclose(declared, scores[action - book.actions.first], abs_tol=rounding):
                raise ValueError(
                    "this method's kernels do not vote as its VOTING and vote_of say, so the file "
                    "would act otherwise; correct those, or export compact(max_rules=N)"
                )


def _fallbacks(engine: Engine) -> list[int]:
    """The actions by the age of their rules, then the rest as the engine draws them."""
    order: list[int] = list(dict.fromkeys(engine.read_rules()[0]["action"].tolist()))
    bits = np.zeros((1, engine.layout.length), np.uint8)
    while len(order) < engine.layout.actions:
        mask = ~np.isin(range(engine.layout.actions), order)
        order += choices_of(engine, bits, mask).tolist()
    return order


def _channels(encoding: Encoding) -> Iterator[tuple[Part, Channel]]:
    """One for each feature."""
    return ((part, channel) for part in encoding.parts for channel in part.channels if channel.bits)


def _entry(part: Part, entry: int) -> str:
    keys = *part.path, *map(int, np.unravel_index(entry, part.shape) if part.shape else ())
    return f"number(obs{''.join(f'[{_literal(key)}]' for key in keys)})"


def _bit(part: Part, channel: Channel, bit: Bit) -> str:
    if bit.test != "digit":
        return f"{_entry(part, bit.entry)} {bit.test} {_number(bit.value)}"
    start = f" - {channel.span[0]}" if channel.span and channel.span[0] else ""
    return f"int({_entry(part, bit.entry)}{start}) >> {int(bit.value)} & 1"


def _value(part: Part, channel: Channel) -> str:
    """A number as the env gives it, or a symbol's bits."""
    if isinstance(channel.feature, Ranges | Category):
        return _entry(part, channel.entry)
    bits = [f"int({_bit(part, channel, bit)})" for bit in channel.bits]
    return bits[0] if len(bits) == 1 else f"({', '.join(bits)})"


def _test(value: str, channel: Channel, runs: Runs) -> str:
    feature = channel.feature
    if isinstance(feature, Ranges):
        ((first, last),), cuts = runs, list(map(_number, feature.thresholds))
        if last == feature.width:
            return f"{value} > {cuts[first - 1]}" if first else "True"
        return f"{cuts[first - 1]} < " * (first > 0) + f"{value} <= {cuts[last]}"
    if isinstance(feature, Category):
        runs = [(feature.start + first, feature.start + last) for first, last in runs]
        tests = [f"{a} <= {value} <= {b}" for a, b in runs if a < b]
        if singles := [a for a, b in runs if a == b]:
            tests.append(f"{value} in {singles}")
        return tests[0] if len(tests) == 1 else f"({' or '.join(tests)})"
    levels = [level for first, last in runs for level in range(first, last + 1)]
    codes = [tuple(map(int, f"{level:0{feature.width}b}")) for level in levels]
    return f"{value} in {codes if feature.width > 1 else levels}"


def _head(actions: Actions) -> str:
    lines = [
        f"({_action(actions, index)}, {actions.mask_places[index].tolist()}),  # {_escaped(name)}"
        for index, name in enumerate(actions.names)
    ]
    return _HEAD.format(actions=_indented(lines, 1))


def _action(actions: Actions, index: int) -> str:
    return repr(np.asarray(actions.to_env(index)).tolist())


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0") if math.isfinite(value) else f'float("{value}")'


def _literal(value: Any) -> str:
    """By way of JSON, so that a subclass of str has no say in how it is written."""
    return repr(json.loads(json.dumps(value, default=operator.index)))


def _escaped(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _indented(lines: Sequence[str], depth: int) -> str:
    return "\n".join("    " * depth + line for line in lines)


def _written(path: str | os.PathLike[str], text: str) -> Path:
    write_text(path, text)
    return Path(path)
