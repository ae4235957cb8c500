"""Short lists that act as some demonstrations show, by whichever fitter suits the inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.encoding.channels import Part
from lcs_agents.encoding.entries import LARGEST
from lcs_agents.encoding.features import Ranges
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.imitation import PRICE, Imitation, sharpened
from lcs_agents.fitting.plain_lists import distinct, gauges_for, plain_list
from lcs_agents.fitting.simplifying import rounded, simplified
from lcs_agents.fitting.table import Table, Units, as_rules, as_table, length_of
from lcs_agents.short.rules import Rules

_PRICES = (0.0001, 0.001, 0.005, 0.02)  # of a number, for ever shorter forms of one list
_SHORTER = 0.8  # the same for plain lists, as a share of the rules
_LEFT = 0.6  # of the loss on a log, the most that a further rule with sums may leave
_FITTED, _GROWTHS = 0.7, 5  # the share of a log that lists are fitted to, and how often


class Fitter:
    """
    Args:
        parts: of the observation, as a bit agent would read it, or None if all are numbers.

    Attributes:
        has_plain_lists, has_sums: whether each kind of list is worth fitting.
    """

    def __init__(
        self,
        frame: Frame,
        parts: Sequence[Part] | None,
        max_rules: int,
        max_terms: int | None,
        generator: np.random.Generator,
    ) -> None:
        self.frame, self.actions = frame, frame.guards.actions
        self.gauges = gauges_for(frame, parts)
        self.max_rules, self.max_terms, self.generator = max_rules, max_terms, generator
        numbers = sum(isinstance(gauge.feature, Ranges) for gauge in self.gauges)
        self.has_plain_lists = bool(self.actions.count)
        self.has_sums = not self.has_plain_lists or (numbers > 1 and max_terms != 1)
        read = {source for gauge in self.gauges for _, source in gauge.left.terms}
        self._is_read = np.array([column in read for column in frame.columns])

    def constant(self, shown: Demonstrations) -> Rules:
        """The commonest choice, or amounts that are as near to 0 as they can be."""
        commonest = np.bincount(shown.actions).argmax() if self.actions.count else 0
        return self.frame.constants()[commonest]

    def plain(
        self, shown: Demonstrations, max_rules: int = 0, costs: np.ndarray | None = None
    ) -> Rules:
        """`costs` has a row for each state. Without it, every mistake costs the same."""
        costs = shown.disagreements() if costs is None else costs
        most = max_rules or self.max_rules
        return plain_list(self.frame, self.gauges, shown, costs, most, self.generator)

    def with_sums(self, shown: Demonstrations, max_rules: int) -> Rules:
        """Its numbers have all their digits."""
        judge = self._judge(shown, min(max_rules, self.max_rules))
        *_, table = judge.growth()
        return self._rules(judge.units.to_env(table))

    def closest(self, shown: Demonstrations) -> Rules:
        """The best imitation for its length, where no episode can be played.

        The last steps only judge, since a list can tell episodes apart and learn them by heart.
        """
        steps, split = np.arange(len(shown.states)), int(_FITTED * len(shown.states))
        unseen = shown.rows(steps[split:])
        shown = shown.rows(steps[: split + 1]).sample(self.generator)

        def loss(rules: Rules, steps: Demonstrations = unseen) -> float:
            return steps.loss(self.frame.over_states(rules))

        def cost(rules: Rules) -> float:
            return (loss(rules) + loss(rules, shown)) / 2 + PRICE * length_of(rules)

        found = [self.plain(shown)] if self.has_plain_lists else []
        if self.has_sums:
            judge = self._judge(shown, self.max_rules)
            tables = (table for _ in range(_GROWTHS) for table in judge.growth())
            lists = (self._rules(judge.units.to_env(table)) for table in tables)
            found.append(min(lists, key=lambda each: (loss(each) + PRICE) / _LEFT ** len(each)))
        best = min((form for rules in found for form in self.shortenings(rules, shown)), key=cost)
        if not self.actions.count:
            return best
        by_luck = 2 / np.sqrt(len(unseen.states))  # how far it might beat a constant action
        return best if loss(best) < 1 - by_luck else self.constant(shown)

    def shortenings(self, rules: Rules, shown: Demonstrations) -> Iterator[Rules]:
        """Ever shorter lists that act much as `shown`, with round numbers. `rules` act just so."""
        lefts = {condition.left for rule in rules for condition in rule.conditions}
        if self.has_plain_lists and lefts <= {gauge.left for gauge in self.gauges}:
            yield rules
            most = len(rules)
            while (most := min(most - 1, round(_SHORTER * most))) > 1:
                yield self.plain(shown, most)
            return
        table, judge = self._judged(rules, shown)
        for price in _PRICES:
            judge.price = price
            table = simplified(table, judge)
            judge.price = min(price, _PRICES[1])  # digits are cheaper than terms
            yield self._rules(rounded(table, judge))
        if self.has_plain_lists:
            yield self.plain(shown, len(rules))

    def rounded(self, rules: Rules, shown: Demonstrations) -> Rules:
        """With as few digits as keep their actions in those states."""
        table, judge = self._judged(rules, shown.by(self.frame.over_states(rules)))
        judge.price = _PRICES[0]
        return self._rules(rounded(table, judge))

    def as_start(self, rules: Rules, shown: Demonstrations) -> tuple[Table, Imitation] | None:
        """As a table in a judge's units, if it has numbers that small steps can change."""
        sets = {gauge.left for gauge in self.gauges if not isinstance(gauge.feature, Ranges)}
        if any(condition.left in sets for rule in rules for condition in rule.conditions):
            return None
        table, judge = self._judged(rules, shown)
        reads_counts = judge.units.is_whole[table.weights[:, :-1].any(axis=0)].all()
        return None if self.actions.count and reads_counts else (table, judge)

    def situations(self, shown: Demonstrations) -> np.ndarray:
        return np.hstack([shown.states[:, self._is_read], shown.masks, shown.actions[:, None]])

    def recurs(self, shown: Demonstrations) -> bool:
        """Whether most steps are in a situation that was met before."""
        return 2 * len(distinct(self.situations(shown))[0]) < len(shown.states)

    def _judged(self, rules: Rules, shown: Demonstrations) -> tuple[Table, Imitation]:
        judge = self._judge(shown, self.max_rules)
        return sharpened(judge.units.to_standard(as_table(rules, self.frame.columns))), judge

    def _judge(self, shown: Demonstrations, max_rules: int) -> Imitation:
        units = Units.of(shown.states, self.actions)
        if isinstance(actions := self.actions, Amounts):
            # Where an amount has no bound, one is put well beyond all that were seen.
            bounds = np.array([actions.low, actions.high])
            reach = 2 * np.abs(shown.actions).max(axis=0) + 1
            low, high = np.where(np.abs(bounds) < LARGEST, bounds, [-reach, reach])
            scale = np.where(high > low, (high - low) / 2, 1)
            units = replace(units, action_centre=(low + high) / 2, action_scale=scale)
        return Imitation(shown, units, max_rules, self.max_terms, self.generator)

    def _rules(self, table: Table) -> Rules:
        return as_rules(table, self.frame.columns, self.actions)
