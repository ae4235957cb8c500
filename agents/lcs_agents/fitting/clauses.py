"""An ordered list over the levels of some features, in which form plain rules are searched for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.amounts import AnyActions
from lcs_agents.encoding.channels import Channel
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.features import Category, Feature, Ranges, Runs, Symbols
from lcs_agents.encoding.levels import level_count
from lcs_agents.encoding.wrappers import flat_channels
from lcs_agents.engine.snapshot import within
from lcs_agents.short.language import code_of
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import Condition, Interval, ShortRule, Sum


class Clause(NamedTuple):
    """`accepts` has, by a feature's number, the runs of its levels for which the rule applies."""

    accepts: Mapping[int, Runs]
    choice: int


class Gauge(NamedTuple):
    """A feature, and the sum of inputs whose value gives its level."""

    feature: Feature
    left: Sum

    @classmethod
    def of(cls, channel: Channel, entries: Entries) -> "Gauge":
        feature, left = channel.feature, Sum.of(entries.names[channel.entry])
        if isinstance(feature, Symbols) and (channel.span or feature.width > 1):
            left = code_of([bit.entry for bit in channel.bits], entries)
        elif isinstance(feature, Symbols):  # a normalised bit
            feature = Ranges(feature.name, (0.0,))
        return cls(feature, left)

    def conditions(self, runs: Runs) -> Iterator[Condition]:
        feature, left = self
        if isinstance(feature, Category):
            ends = [(feature.start + first, feature.start + last) for first, last in runs]
            pieces = [[(a, b)] if b > a + 1 else [(x, x) for x in range(a, b + 1)] for a, b in ends]
            yield Condition(left, tuple(Interval(*run) for piece in pieces for run in piece))
        elif isinstance(feature, Ranges):
            (first, last), cuts = (
                (runs[0][0], runs[-1][1]),
                (-math.inf, *feature.thresholds, math.inf),
            )
            low, high = cuts[first], cuts[last + 1]
            if feature.whole:
                low, high = float(np.floor(low)) + 1, float(np.floor(high))
            if first or last < feature.width:
                yield Condition(left, (Interval(low, high, first > 0 and not feature.whole),))
        else:
            codes = [code for first, last in runs for code in range(first, last + 1)]
            yield Condition(left, tuple(Interval(code, code) for code in codes))


def rules_over(gauges: Sequence[Gauge], clauses: Sequence[Clause]) -> tuple[ShortRule, ...]:
    rules = []
    for accepts, choice in clauses:
        found = (gauges[index].conditions(runs) for index, runs in accepts.items())
        rules.append(ShortRule(tuple(condition for own in found for condition in own), choice))
    return tuple(rules)


def as_rules(clauses: Sequence[Clause], encoding: Encoding, actions: AnyActions) -> RuleList:
    """A list over the features of an agent's bits, as the same list over the entries themselves."""
    channels = [channel for channel in flat_channels(encoding.parts) if channel.bits]
    gauges = [Gauge.of(channel, encoding.entries) for channel in channels]
    return RuleList(encoding.entries, actions, rules_over(gauges, clauses))


def choices_by(clauses: Sequence[Clause], levels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """For each row of levels and of allowed actions, the index of the action."""
    choices = masks.argmax(axis=1)
    for accepts, choice in reversed(clauses):
        applies = masks[:, choice].astype(bool)
        for feature, runs in accepts.items():
            (firsts, lasts), level = np.transpose(runs), levels[:, feature, None]
            applies &= ((firsts <= level) & (level <= lasts)).any(axis=1)
        choices[applies] = choice
    return choices


def stored_rules(
    encoding: Encoding, actions: AnyActions, arrays: Mapping[str, np.ndarray]
) -> RuleList:
    """Those of a short policy that was saved in version 2 of the format."""
    choices, runs = (arrays[name].astype(np.int64, casting="safe") for name in ("actions", "runs"))
    choices -= getattr(actions, "first", 0)
    within("the number of rules", len(choices), 1, np.inf)
    within("a rule's action", choices, 0, actions.count - 1)
    within("the rule of a condition", runs[:, 0], 0, len(choices) - 2)
    within("a condition's feature", runs[:, 1], 0, len(encoding.features) - 1)
    accepts: list[dict[int, Runs]] = [{} for _ in choices]
    for place, index, first, last in runs.tolist():
        top = level_count(encoding.features[index]) - 1
        within("a condition's level", [first, last], max(first, 0), top)
        accepts[place][index] = (*accepts[place].get(index, ()), (first, last))
    return as_rules(list(map(Clause, accepts, choices.tolist())), encoding, actions)
