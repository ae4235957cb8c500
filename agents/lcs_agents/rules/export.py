"""A population of rules as a Python file that imports nothing."""

import math
import os
from pathlib import Path

import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.channels import Bit, Channel, flat_channels
from lcs_agents.encoding.entries import Entries
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.core import Engine
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.inputs import choices_of, examples
from lcs_agents.short.code import indented
from lcs_agents.short.python_export import PythonWriter
from lcs_agents.short.rule_list import RuleList
from lcs_agents.storage.atomic import write_text

_CHECKED_INPUTS = 50
_POPULATION = '''

def bits_of(x):
    bits = [
{bits}    ]
    return sum(bit << place for place, bit in enumerate(reversed(bits)))


# Condition (0, 1 or # for each bit), index in ACTIONS, vote, {weight}, order of birth.
RULES = [
{rules}]
# Where no rule for an allowed action matches, the first of these that is allowed.
FALLBACKS = {fallbacks}
PATTERNS = [
    (int("0" + text.replace("0", "1").replace("#", "0"), 2), int("0" + text.replace("#", "0"), 2))
    for text, *_ in RULES
]


def unmasked(x):
    """The actions that are taken to be allowed where no mask is given."""
    allowed = allowed_by(None)
{bans}    return allowed


def score(rules):
{score}


def act(obs, action_masks=None):
    """The action with the highest score wins, and a tie goes to the oldest matching rule."""
    x = read(obs)
    bits, allowed = bits_of(x), unmasked(x) if action_masks is None else allowed_by(action_masks)
    matching = [rule for rule, (care, ones) in zip(RULES, PATTERNS) if bits & care == ones]
    results = []
    for choice in range(len(ACTIONS)):
        if allowed[choice] and (own := [rule[2:] for rule in matching if rule[1] == choice]):
            results.append((score(own), -min(birth for _, _, birth in own), choice))
    return ACTIONS[max(results)[2] if results else next(i for i in FALLBACKS if allowed[i])][0]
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


def export_population(
    book: Rulebook, encoding: Encoding, bans: RuleList, path: str | os.PathLike[str]
) -> Path:
    engine, writer = book.engine, PythonWriter(bans)
    records, words = engine.read_packed()  # in the order in which the engine adds up votes
    patterns = unpack(words, engine.layout.length)
    rules, lines = book.rules_of(records, patterns), []
    weight = "fitness" if book.voting == "mean" else "exception"
    for rule, birth in zip(rules, records["serial"].tolist(), strict=True):
        figures = map(_number, (book.vote_of(rule), rule.figures.get(weight, 0), birth))
        fields = repr(rule.condition), str(rule.action - book.actions.first), *figures
        lines.append(f"({', '.join(fields)}),  {writer.comment(rules.describe(rule))}")
    bits = [
        f"{_bit(channel, bit, encoding.entries)},  {writer.comment(bit.name)}"
        for channel in flat_channels(encoding.parts)
        for bit in channel.bits
    ]
    code = _POPULATION.format(
        bits=indented(bits, 2),
        weight=weight,
        rules=indented(lines),
        fallbacks=_fallbacks(engine),
        bans=indented([*writer.inputs(), *writer.bans()]),
        score=_SCORES[book.voting],
    )
    _check_votes(book, patterns[:: len(rules) // _CHECKED_INPUTS + 1])
    write_text(path, writer.file(code))
    return Path(path)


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


def _bit(channel: Channel, bit: Bit, entries: Entries) -> str:
    if bit.test != "digit":
        threshold = entries.compared(bit.entry, bit.test, bit.value)
        return f"x[{bit.entry}] {bit.test} {_number(threshold)}"
    start = f" - {channel.span[0]}" if channel.span and channel.span[0] else ""
    return f"int(x[{bit.entry}]{start}) >> {int(bit.value)} & 1"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0") if math.isfinite(value) else f'float("{value}")'
