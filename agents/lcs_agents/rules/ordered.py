"""An ordered list of rules: the first that applies acts, and the last always applies."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.features import Category, Feature, Ranges, Runs
from lcs_agents.engine.snapshot import within
from lcs_agents.rules.levels import level_count, levels_of

_MASKING = (
    "A rule whose action is masked is skipped. If all are, the first allowed action is taken."
)


class Clause(NamedTuple):
    """One rule of the list.

    Attributes:
        accepts: by a feature's number, the runs of its levels for which the rule applies.
        action: numbered as in a `Rule`.
    """

    accepts: Mapping[int, Runs]
    action: int


class RuleList(Sequence[Clause]):
    """`has_masks` says that the env is known to mask actions, which the print then mentions."""

    def __init__(
        self,
        clauses: Iterable[Clause],
        features: Sequence[Feature],
        actions: Actions,
        has_masks: bool = False,
    ) -> None:
        self._clauses, self.features, self.actions = tuple(clauses), tuple(features), actions
        self.has_masks = has_masks

    def __getitem__(self, index: Any) -> Any:
        return self._clauses[index]

    def __len__(self) -> int:
        return len(self._clauses)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleList) and self._clauses == other._clauses

    def with_runs(self, places: Container[int], feature: int, runs: Runs | None) -> "RuleList":
        """Those rules accept other runs of a feature, or all. The list ends at a rule that then
        always applies, unless a mask may skip it."""
        clauses = []
        for place, (accepts, action) in enumerate(self):
            changed = {**accepts, feature: runs} if place in places else accepts
            clauses.append(Clause({index: own for index, own in changed.items() if own}, action))
            if not (clauses[-1].accepts or self.has_masks):
                break
        return RuleList(clauses, self.features, self.actions, self.has_masks)

    def deciders(self, bits: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """For each row, the place of the rule that acts, or `len(self)` if all are masked."""
        levels, places = levels_of(bits, self.features), np.full(len(bits), len(self))
        for place, (accepts, action) in reversed(list(enumerate(self))):
            applies = masks[:, action - self.actions.first].copy()
            for feature, runs in accepts.items():
                (firsts, lasts), level = np.transpose(runs), levels[:, feature, None]
                applies &= ((firsts <= level) & (level <= lasts)).any(axis=1)
            places[applies] = place
        return places

    def choose(self, bits: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """For each row of bits and of allowed actions, the index of the action."""
        places = self.deciders(bits, masks)
        indices = np.array([*(clause.action - self.actions.first for clause in self), 0])
        return np.where(places < len(self), indices[places], masks.argmax(axis=1))

    def describe(self, clause: Clause) -> str:
        """The rule in words: "stock <= 2: order 8"."""
        phrases = [_words(self.features[index], runs) for index, runs in clause.accepts.items()]
        when = " and ".join(filter(None, phrases)) or "otherwise"
        return f"{when}: {self.actions.names[clause.action - self.actions.first]}"

    def __repr__(self) -> str:
        lines = [f"{place}. {self.describe(clause)}" for place, clause in enumerate(self, 1)]
        return "\n".join([_MASKING] * self.has_masks + lines)

    def arrays(self) -> dict[str, np.ndarray]:
        runs = [
            (place, feature, *run)
            for place, clause in enumerate(self)
            for feature, own in clause.accepts.items()
            for run in own
        ]
        return {
            "actions": np.array([clause.action for clause in self], np.int64),
            "runs": np.array(runs, np.int64).reshape(-1, 4),
            "has_masks": np.array(self.has_masks),
        }

    def restored(self, arrays: Mapping[str, np.ndarray]) -> "RuleList":
        """The list that gave these `arrays`, over the same features and actions."""
        actions, runs = (arrays[n].astype(np.int64, casting="safe") for n in ("actions", "runs"))
        within("the number of rules", len(actions), 1, np.inf)
        within("a rule's action", actions - self.actions.first, 0, self.actions.count - 1)
        within("the rule of a condition", runs[:, 0], 0, len(actions) - 2)
        within("a condition's feature", runs[:, 1], 0, len(self.features) - 1)
        accepts: list[dict[int, Runs]] = [{} for _ in actions]
        for place, index, first, last in runs.tolist():
            feature, before = self.features[index], accepts[place].get(index, ())
            within("a condition's level", [first, last], max(first, 0), level_count(feature) - 1)
            if before and isinstance(feature, Ranges):
                raise ValueError(f"a rule has two ranges for {feature.name!r}")
            accepts[place][index] = (*before, (first, last))
        clauses = map(Clause, accepts, map(int, actions))
        return RuleList(clauses, self.features, self.actions, bool(arrays["has_masks"]))


def _words(feature: Feature, runs: Runs) -> str:
    if isinstance(feature, Category):
        return feature.among(runs)
    if isinstance(feature, Ranges):
        ((first, last),) = runs
        return feature.words(("1" * first).ljust(last, "#").ljust(feature.width, "0"))
    codes = [f"{code:0{feature.width}b}" for first, last in runs for code in range(first, last + 1)]
    return feature.one_of([feature.meanings.get(code, code) for code in codes])
