"""Fewer rules that choose the same.

Two ways are tried, and the shorter result wins: widening rules until a few cover all situations,
and keeping a subset of them, which preserves a default hierarchy.
"""

import math
from functools import reduce
from operator import or_

import numpy as np

from lcs_agents.encoding.features import Category
from lcs_agents.encoding.levels import places_of
from lcs_agents.engine.bits import pack
from lcs_agents.engine.population import CARE
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.choices import Choices, as_set, with_later_ones
from lcs_agents.rules.inputs import Inputs
from lcs_agents.rules.widening import Rules, is_short, widened

_HOPELESS = 3  # times the widened rules: a subset that starts larger is not worth thinning out


def compact(book: Rulebook, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, str]:
    """The fewer rules, and a phrase that says where they are known to choose the same."""
    made = Choices(book.engine, inputs)
    _give_unmatched_to_oldest(made)
    ranking = _ranking(book, made)
    wide = widened(made, ranking, book.features)
    few = _subset(book, made, ranking, _HOPELESS * len(wide[0]) if wide else math.inf)
    if wide and not (few and len(few[0]) < len(wide[0]) and _reads_well(book, few[1])):
        few = wide
    records, patterns = few or (made.records, made.patterns)
    source = inputs.source.format(f"{len(made.choices):,}")
    return records, patterns, f"acts as its original does on {source}"


def _give_unmatched_to_oldest(made: Choices) -> None:
    """Where no rule matches, the oldest that is allowed decides."""
    unmatched = made.everything & ~reduce(or_, made.matched, 0)
    for choice in set(made.actions):
        made.matched[made.actions.index(choice)] |= unmatched & made.choosing[choice]


def _ranking(book: Rulebook, made: Choices) -> list[int]:
    """The rules that vote for a choice that is made, the likeliest to suffice first."""
    voters = [rule for rule in range(len(made.records)) if made.served_by(rule)]
    if book.voting == "max":
        merits = list(map(book.vote_of, book.rules_of(made.records[voters], made.patterns[voters])))
    else:
        merits = list(map(made.purity, voters))
    sizes = [made.served_by(rule).bit_count() for rule in voters]
    return [voters[index] for index in np.lexsort((np.negative(sizes), np.negative(merits)))]


def _reads_well(book: Rulebook, patterns: np.ndarray) -> bool:
    return all(
        is_short(care)
        for feature, place in zip(book.features, places_of(book.features), strict=True)
        if isinstance(feature, Category)
        for care in patterns[:, CARE, place]
    )


def _subset(book: Rulebook, made: Choices, ranking: list[int], most: float) -> Rules | None:
    """Each situation's leading rule, then whatever else it takes, less what can be spared."""
    keep, covered = np.zeros(len(made.records), bool), 0
    for rule in ranking:
        if fresh := made.served_by(rule) & ~covered:
            keep[rule], covered = True, covered | fresh
    while keep.sum() <= most:
        trial = _Trial(book, made, np.flatnonzero(keep))
        if not (wrong := trial.changed(made.everything)):
            return trial.thinned()
        missing = [rule for rule in np.flatnonzero(~keep) if made.matched[rule] & wrong]
        if not missing:
            break  # a tie that rounding decided, as the votes are summed in a new order
        keep[missing] = True
    return None


class _Trial:
    """An engine with some of the rules, which can be left out one by one."""

    def __init__(self, book: Rulebook, made: Choices, rules: np.ndarray) -> None:
        self.made, self.rules = made, rules
        self.engine = book.engine.with_rules(made.records[rules], made.patterns[rules])
        self.present = np.ones(len(rules), bool)

    def thinned(self) -> Rules:
        """Without each rule whose loss changes no choice, and leaves no situation unmatched."""
        made, covered = self.made, 0
        order = np.argsort([made.served_by(rule).bit_count() for rule in self.rules], kind="stable")
        sets = with_later_ones([made.matched[rule] for rule in self.rules[order]])
        for slot, (own, later) in zip(order, sets, strict=True):
            self._put(slot, False)
            if own & ~(covered | later) or self.changed(own):
                self._put(slot, True)
                covered |= own
        kept = self.rules[self.present]
        return made.records[kept], made.patterns[kept]

    def changed(self, among: int) -> int:
        """The situations, out of `among`, where the present rules choose otherwise."""
        made, rows = self.made, self.made.rows(among)
        choices, _ = self.engine.predict(
            made.bits[rows], made.memories[rows], masks=made.masks[rows]
        )
        changed = np.zeros(len(made.choices), bool)
        changed[rows] = choices != made.choices[rows]
        return as_set(changed)

    def _put(self, slot: int, is_present: bool) -> None:
        population, word = self.engine.state.population, slot // 64
        self.present[slot] = population.rules["numerosity"][slot] = is_present
        # Matching starts from the last slice.
        population.slices[-1, word] = pack(self.present[64 * word : 64 * word + 64])[0]
