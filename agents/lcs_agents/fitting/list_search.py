"""Searching for the ordered list that loses least, given what each action loses in each situation.

A step takes rules out, and puts others in that each grow around a situation that is badly served.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lcs_agents.encoding.features import Feature, Ranges, Runs, Symbols
from lcs_agents.encoding.levels import level_count
from lcs_agents.fitting.best_condition import best_condition
from lcs_agents.fitting.clauses import Clause
from lcs_agents.fitting.demonstrations import defaults_of

PRICE = 0.004  # of each bound, and twice of each rule, as a share of the loss
STEPS_A_RULE = 150
MOST_SITUATIONS = 4000
MOST_WORK = 1e8  # situations times features and rules, over all steps
_FEWEST_STEPS = 200
_DRAFTS = 16
_GREATEST_CAUTION = 100.0
_TEMPERATURE = 0.1


class _Rule(NamedTuple):
    action: int
    accepted: np.ndarray  # feature, rank among the levels that were seen
    applies: np.ndarray  # to each situation
    size: int


class _List(NamedTuple):
    rules: list[_Rule]
    default: int
    deciders: np.ndarray  # for each situation, the place of the rule that acts
    losses: np.ndarray  # for each situation
    cost: float


def best_list(
    levels: np.ndarray,
    masks: np.ndarray,
    losses: np.ndarray,
    features: Sequence[Feature],
    max_rules: int,
    rng: np.random.Generator,
) -> list[Clause]:
    """At most that many rules, of which the last accepts all.

    The arrays have a row for each situation; `masks` and `losses` have a column for each action.
    """
    if len(levels) > MOST_SITUATIONS:
        # A sample, drawn by what is at stake and weighted so that the sums stay as they were.
        stakes = np.where(masks, losses, 0).max(axis=1) + 1e-300
        chances = np.minimum(MOST_SITUATIONS * stakes / stakes.sum(), 1)
        rows = rng.random(len(levels)) < chances
        levels, masks, losses = levels[rows], masks[rows], losses[rows] / chances[rows, None]
    search = _Search(levels, masks, losses, features, rng)
    best = search.run(max_rules - 1)
    clauses = [Clause(search.runs_of(rule), rule.action) for rule in best.rules]
    return [*clauses, Clause({}, best.default)]


class _Search:
    def __init__(
        self,
        levels: np.ndarray,
        masks: np.ndarray,
        losses: np.ndarray,
        features: Sequence[Feature],
        rng: np.random.Generator,
    ) -> None:
        self.features, self.rng = features, rng
        columns = [np.unique(column, return_inverse=True) for column in levels.T]
        self.seen = [seen for seen, _ in columns]
        self.ranks = np.array([r for _, r in columns], np.int64).reshape(levels.T.shape)
        self.sizes = np.array(list(map(len, self.seen)), np.int64)
        self.is_range = np.array([isinstance(feature, Ranges) for feature in features], bool)
        self.exists = np.arange(self.sizes.max(initial=1)) < self.sizes[:, None]
        least = np.where(masks, losses, np.inf).min(axis=1, keepdims=True)
        losses = np.where(masks, losses - least, 0)
        # A masked default gives way to the first allowed action.
        fallback = losses[np.arange(len(losses)), masks.argmax(axis=1)]
        self.masks, self.losses = masks.T.copy(), np.where(masks.T, losses.T, fallback).copy()
        self.defaults = defaults_of(masks)
        self.negligible = 1e-6 * self.losses.sum(axis=1).min() + 1e-300

    def run(self, room: int) -> _List:
        starts = (self._built(room, caution) for caution in (1.0, _GREATEST_CAUTION))
        best = present = min(starts, key=lambda start: start.cost)
        length = min(room, 2 * len(best.rules) + 2)
        work = self.losses.shape[1] * (len(self.features) + length + 1)
        steps = min(STEPS_A_RULE * length, max(_FEWEST_STEPS, int(MOST_WORK / work)))
        for step in range(steps):
            changed = self._changed(present, room)
            slack = _TEMPERATURE * (1 - step / steps) * self.rng.exponential()
            if changed.cost <= present.cost * (1 + slack):
                present = changed
                best = present if present.cost < best.cost else best
        return best

    def runs_of(self, rule: _Rule) -> dict[int, Runs]:
        """A bound lies midway between two levels that were seen. Symbols have no such order."""
        accepts: dict[int, Runs] = {}
        for index, (feature, seen) in enumerate(zip(self.features, self.seen, strict=True)):
            accepted = rule.accepted[index, : len(seen)]
            if accepted.all():
                continue
            if isinstance(feature, Symbols):
                accepts[index] = tuple((level, level) for level in seen[accepted].tolist())
                continue
            bounds = np.r_[0, (seen[:-1] + seen[1:]) // 2 + 1, level_count(feature)]
            edges = bounds[np.diff(accepted, prepend=False, append=False)].tolist()
            accepts[index] = tuple(zip(edges[::2], (e - 1 for e in edges[1::2]), strict=True))
        return accepts

    def _judged(self, rules: list[_Rule], default: int | None = None) -> _List:
        """Without rules that never act, and with the best default unless one is given."""
        count = self.losses.shape[1]
        deciders, is_open, acting = np.zeros(count, np.int64), np.ones(count, bool), []
        for rule in rules:
            if np.count_nonzero(taken := is_open & rule.applies):
                is_open ^= taken
                deciders += is_open
                acting.append(rule)
        if default is None:
            default = int(np.where(self.defaults, self.losses @ is_open, np.inf).argmin())
        actions = np.array([*(rule.action for rule in acting), default])
        losses = self.losses[actions[deciders], np.arange(count)]
        cost = (losses.sum() + self.negligible) * (1 + PRICE * sum(rule.size for rule in acting))
        return _List(acting, default, deciders, losses, cost)

    def _built(self, room: int, caution: float) -> _List:
        """Rule by rule. With great caution, no rule leaves mistakes for others to correct."""
        present = self._judged([])
        while len(present.rules) < room and present.losses.any():
            drafts = (self._with_new_rule(present, caution) for _ in range(_DRAFTS))
            if (longer := min(drafts, key=lambda draft: draft.cost)).cost >= present.cost:
                break
            present = longer
        return present

    def _changed(self, present: _List, room: int) -> _List:
        rules, default, rng = list(present.rules), present.default, self.rng
        if rules and rng.random() < 0.4:
            return self._refitted(present, int(rng.integers(len(rules))))
        others = [rule.action for rule in rules if self.defaults[rule.action]]
        if others and rng.random() < 0.1:  # the default becomes another rule's action
            default = others[int(rng.integers(len(others)))]
            rules = [rule for rule in rules if rule.action != default]
        else:
            for _ in range(min(int(rng.integers(len(rules) >= room, 3)), len(rules))):
                del rules[int(rng.integers(len(rules)))]
        tries = (len(present.rules) - len(rules) + 1) * (1 if default == present.default else 4)
        changed = self._filled(self._judged(rules, default), room, tries)
        if changed.rules:
            changed = self._refitted(changed, int(rng.integers(len(changed.rules))))
        return changed

    def _filled(self, present: _List, room: int, tries: int) -> _List:
        for _ in range(tries):
            if len(present.rules) >= room or not present.losses.any():
                break
            longer = self._with_new_rule(present)
            present = longer if longer.cost < present.cost else present
        return present

    def _with_new_rule(self, present: _List, caution: float = 1) -> _List:
        """What the rule loses counts `caution` times as much as what it gains."""
        rng, shares = self.rng, present.losses.cumsum()
        row = int(shares.searchsorted((1 - rng.random()) * shares[-1]))
        losses = self.losses[:, row] + rng.random(len(self.losses)) * present.losses[row]
        action = int(np.where(self.masks[:, row], losses, np.inf).argmin())
        place = int(min(rng.integers(2 * present.deciders[row] + 1), present.deciders[row]))
        gains = self._gains(present, place, action)
        gains[gains < 0] *= caution
        # It starts narrow and wary of losses, or it would settle for the first broad gain.
        accepted = self.exists.copy()
        for feature in (rng.random(len(accepted)) < rng.choice((0.0, 0.5, 1.0))).nonzero()[0]:
            accepted[feature] = np.arange(accepted.shape[1]) == self.ranks[feature, row]
        wary = np.where(gains < 0, gains * rng.choice((1.0, 3.0, _GREATEST_CAUTION)), gains)
        wary[row] = np.abs(wary).sum()
        self._fitted(action, accepted, wary, present)
        rule = self._fitted(action, accepted, gains, present)
        return self._judged(
            [*present.rules[:place], *rule, *present.rules[place:]], present.default
        )

    def _refitted(self, present: _List, place: int) -> _List:
        """One rule takes the best action where it acts, then the best condition for that."""
        before, (old, *after) = present.rules[:place], present.rules[place:]
        action = int((self.losses @ (present.deciders == place)).argmin())
        without = self._judged(before + after, present.default)
        gains = self._gains(without, place, action)
        new = self._fitted(action, old.accepted.copy(), gains, present)
        changed = self._judged([*before, *new, *after])
        return changed if changed.cost <= present.cost else present

    def _gains(self, present: _List, place: int, action: int) -> np.ndarray:
        is_reached = (present.deciders >= place) & self.masks[action]
        return (present.losses - self.losses[action]) * is_reached

    def _fitted(
        self, action: int, accepted: np.ndarray, gains: np.ndarray, present: _List
    ) -> list[_Rule]:
        """Improve `accepted` in place. Unless masks skip it, a rule that accepts all is none."""
        price = PRICE * (present.losses.sum() + self.negligible)
        order = self.rng.permutation(len(accepted))
        misses, scratch = np.zeros(len(gains), np.int64), np.zeros((3, accepted.shape[1]))
        shape = self.ranks, self.sizes, self.is_range
        bounds = best_condition(*shape, gains, price, order, accepted, misses, scratch)
        applies = (misses == 0) & self.masks[action]
        return [_Rule(action, accepted, applies, bounds + 2)] if bounds or not applies.all() else []
