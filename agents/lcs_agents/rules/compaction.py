"""Fewer rules that choose the same.

Two ways are tried, and the shorter result wins: keeping a subset of the rules and, where all inputs
can be listed, widening rules until a few cover them. A set of situations is the bits of an int.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from lcs_agents.encoding.features import Feature, Symbols
from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.core import Engine
from lcs_agents.engine.population import CARE, CHANGE, VALUE
from lcs_agents.rules.arrays import Rulebook
from lcs_agents.rules.compaction_inputs import Inputs

Rules = tuple[np.ndarray, np.ndarray]  # records and patterns, as the engine reads and writes them


def compact(book: Rulebook, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, str]:
    """The fewer rules, and a phrase that says where they are known to choose the same."""
    policy = _Policy(book, inputs.bits, inputs.memories)
    found = [rules] if (rules := policy.subset()) else []
    if inputs.complete or not found:
        found.append(policy.widened())
    records, patterns = min(found, key=lambda rules: len(rules[0]))
    source = inputs.source.format(f"{len(policy.choices):,}")
    return records, patterns, f"acts as its original does on {source}"


class _Policy:
    """What the agent chooses in each distinct situation, and which of its rules match there."""

    def __init__(self, book: Rulebook, bits: np.ndarray, memories: np.ndarray) -> None:
        self.book, layout = book, book.engine.layout
        after = memories.copy()
        choices, _ = book.engine.predict(bits, after)
        situations, rows = np.unique(after[:, :-1], axis=0, return_index=True)
        self.bits, self.memories, self.choices = bits[rows], memories[rows], choices[rows]
        self.situations = unpack(situations, layout.length)
        self.everything = (1 << len(rows)) - 1
        self.showing = [(_as_set(bit == 0), _as_set(bit == 1)) for bit in self.situations.T]
        self.choosing = [_as_set(self.choices == choice) for choice in range(layout.choices)]
        self.records, self.patterns = book.engine.read_rules()
        self.actions = self.records["action"].tolist()
        self.matched = [self._matched_by(pattern) for pattern in self.patterns]
        # Where no rule matches, the oldest decides.
        unmatched = self.everything & ~reduce(or_, self.matched, 0)
        if self.matched:
            self.matched[0] |= unmatched
        self.ranking = self._ranking()
        self.groups = _groups(book.features)

    def subset(self) -> Rules | None:
        """Each situation's leading rule, then whatever else it takes, less what can be spared."""
        keep, covered = np.zeros(len(self.records), bool), 0
        for rule in self.ranking:
            if fresh := self._served_by(rule) & ~covered:
                keep[rule], covered = True, covered | fresh
        trial = self.book.engine.with_rules(self.records, self.patterns)
        while wrong := self._changed(trial, keep, self.everything):
            missing = [rule for rule in np.flatnonzero(~keep) if self.matched[rule] & wrong]
            if not missing:
                return None  # a tie that rounding decided, as the votes are summed in a new order
            keep[missing] = True
        kept = np.flatnonzero(keep).tolist()
        for rule in sorted(kept, key=lambda rule: self._served_by(rule).bit_count()):
            keep[rule] = False
            keep[rule] = self._matters(trial, keep, rule)
        return self.records[keep], self.patterns[keep]

    def widened(self) -> Rules:
        """Rules that each match only where their choice is made, so that no vote can matter."""
        origins, patterns, matched, uncovered = [], [], [], self.everything
        for origin in self.ranking:
            while left := self._served_by(origin) & uncovered:
                origins.append(origin)
                patterns.append(self._widest(origin, left.bit_length() - 1))
                matched.append(self._matched_by(patterns[-1]))
                uncovered &= ~matched[-1]
        keep = set(range(len(origins)))
        for rule in sorted(keep, key=lambda rule: matched[rule].bit_count()):
            alone = matched[rule]
            for other in keep - {rule}:
                alone &= ~matched[other]
            if not alone:
                keep.remove(rule)
        kept = sorted(keep, key=lambda rule: self.actions[origins[rule]])
        records = self.records[[origins[rule] for rule in kept]]
        records["numerosity"] = 1
        shape = (len(kept), *self.patterns.shape[1:])
        return records, np.array([patterns[rule] for rule in kept], np.uint8).reshape(shape)

    def _widest(self, origin: int, row: int) -> np.ndarray:
        """The origin's pattern with a short condition for one situation and no other choice's."""
        pattern, situation = self.patterns[origin].copy(), self.situations[row]
        wanted = self.choosing[self.actions[origin]]
        # A rule that anticipates a change must go on specifying the bit that changes.
        needed = pattern[CHANGE].copy() if len(pattern) > CHANGE else np.zeros_like(situation)

        def specifying(groups: list[slice]) -> np.ndarray:
            pattern[CARE] = needed
            for group in groups:
                pattern[CARE, group] = 1
            pattern[VALUE] = pattern[CARE] & situation
            return pattern

        def merit(group: slice) -> tuple[bool, float, int]:
            within = self._matched_by(specifying([*chosen, group]))
            purity = (within & wanted).bit_count() / within.bit_count()
            return within & ~wanted != strays, purity, within.bit_count()

        chosen: list[slice] = []
        while strays := self._matched_by(specifying(chosen)) & ~wanted:
            chosen.append(max(self.groups, key=merit))
        for group in list(chosen):
            others = [other for other in chosen if other != group]
            if not self._matched_by(specifying(others)) & ~wanted:
                chosen = others
        return specifying(chosen)

    def _matched_by(self, pattern: np.ndarray) -> int:
        matched, values = self.everything, pattern[VALUE].tolist()
        for position in np.flatnonzero(pattern[CARE]).tolist():
            matched &= self.showing[position][values[position]]
        return matched

    def _served_by(self, rule: int) -> int:
        """The situations where the rule matches and its own choice is made."""
        return self.matched[rule] & self.choosing[self.actions[rule]]

    def _ranking(self) -> list[int]:
        """The rules that vote for a choice that is made, the likeliest to suffice first."""
        votes = [self.book.vote_of(rule) for rule in self.book.rules()]

        def merit(rule: int) -> tuple[float, int]:
            served = self._served_by(rule).bit_count()
            purity = served / self.matched[rule].bit_count()
            return (votes[rule] if self.book.voting == "max" else purity), served

        voters = [rule for rule in range(len(votes)) if self._served_by(rule)]
        return sorted(voters, key=merit, reverse=True)

    def _matters(self, trial: Engine, keep: np.ndarray, rule: int) -> bool:
        """Whether leaving a rule out changes a choice, or leaves a situation without a rule."""
        alone = self.matched[rule]
        for other in np.flatnonzero(keep).tolist():
            alone &= ~self.matched[other]
        return bool(alone or self._changed(trial, keep, self.matched[rule]))

    def _changed(self, trial: Engine, keep: np.ndarray, among: int) -> int:
        """The situations, out of `among`, where the kept rules choose otherwise."""
        present = pack(keep)
        trial.state.population.slices[-1, : len(present)] = present  # where matching starts from
        trial.state.population.rules["numerosity"][: len(keep)] = keep
        rows = np.flatnonzero(_as_mask(among, len(self.choices)))
        choices, _ = trial.predict(self.bits[rows], self.memories[rows])
        changed = np.zeros(len(self.choices), bool)
        changed[rows] = choices != self.choices[rows]
        return _as_set(changed)


def _groups(features: Sequence[Feature]) -> list[slice]:
    """The positions that a widened rule specifies together: "food", not "food or border"."""
    groups, start = [], 0
    for feature in features:
        end, step = start + feature.width, feature.width if isinstance(feature, Symbols) else 1
        groups += [slice(first, first + step) for first in range(start, end, step)]
        start = end
    return groups


def _as_set(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _as_mask(members: int, size: int) -> np.ndarray:
    octets = np.frombuffer(members.to_bytes(-(-size // 8), "little"), np.uint8)
    return np.unpackbits(octets, count=size, bitorder="little")
