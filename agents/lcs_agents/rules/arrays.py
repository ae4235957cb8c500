"""Between `Rule` objects and the engine's arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.features import Feature
from lcs_agents.engine.core import Engine
from lcs_agents.engine.population import CARE, CHANGE, VALUE
from lcs_agents.engine.snapshot import check_figure
from lcs_agents.rules.rule import Rule, RuleSet

# A figure's public name: its field in the engine, and its value in a rule given without it.
Figures = Mapping[str, tuple[str, float]]
_SYMBOLS = np.frombuffer(b"#01", np.uint8)


class Rulebook(NamedTuple):
    """An engine's rules, with all that it takes to read them. See `RuleAgent` for the last five."""

    engine: Engine
    features: tuple[Feature, ...]
    actions: Actions
    thresholds: Mapping[str, Sequence[float]]
    own_units: bool
    figures: Figures
    anticipates: bool
    vote_of: Callable[[Rule], float]
    voting: str
    vote_name: str

    def rules(self) -> RuleSet:
        return self.rules_of(*self.engine.read_rules())

    def say_of(self, rule: Rule) -> tuple[float, float]:
        """Of the matching rules for one action, that with the highest leads."""
        weight = rule.fitness if self.voting == "mean" else self.vote_of(rule)
        return rule.figures.get("exception", 0), weight

    def rules_of(self, records: np.ndarray, patterns: np.ndarray) -> RuleSet:
        layout, figures = self.engine.layout, self.figures
        conditions = _SYMBOLS[patterns[:, CARE] + patterns[:, VALUE]]
        changes = (
            _SYMBOLS[patterns[:, CHANGE] * (2 - patterns[:, VALUE])] if self.anticipates else None
        )
        columns = {name: records[field].tolist() for name, (field, _) in figures.items()}
        strengths, rules = columns.pop("strength"), []
        for index, choice in enumerate(records["action"].tolist()):
            rule = Rule(
                condition=conditions[index].tobytes().decode(),
                action=self.actions.first + choice % layout.actions,
                strength=strengths[index],
                figures={name: column[index] for name, column in columns.items()},
                message=layout.message_of(choice),
                effect="" if changes is None else changes[index].tobytes().decode(),
            )
            rules.append(rule)
        return RuleSet(rules, self.features, self.actions, self.thresholds, self.own_units)

    def install(self, rules: Sequence[Rule]) -> None:
        """Put checked rules into an empty engine."""
        engine, layout, figures, first_action = (
            self.engine,
            self.engine.layout,
            self.figures,
            self.actions.first,
        )
        records = np.zeros(len(rules), engine.method.rule)
        records["numerosity"] = 1
        for name, (field, default) in figures.items():
            given = (getattr(rule, name, math.nan) for rule in rules)
            values = np.array([default if math.isnan(value) else value for value in given], float)
            check_figure(
                engine.method, field, values, name, lambda i: f"rule {i + 1}, '{rules[i].text}',"
            )
            records[field] = values
        for number, rule in enumerate(rules, 1):
            if len(rule.message) not in (0, layout.board):
                raise ValueError(
                    f"rule {number} posts {rule.message!r}, but the board has {layout.board} bits"
                )
        messages = np.array([int(rule.message[::-1] or "0", 2) for rule in rules])
        records["action"] = messages * layout.actions + [
            rule.action - first_action for rule in rules
        ]

        conditions = _symbols([rule.condition for rule in rules], layout.length)
        patterns = np.zeros((len(rules), engine.method.planes, layout.length), np.uint8)
        patterns[:, CARE], patterns[:, VALUE] = conditions != b"#", conditions == b"1"
        if self.anticipates:
            expected = _symbols([rule.effect for rule in rules], layout.length)
            patterns[:, CHANGE] = (expected != b"#") & (expected != conditions)
        engine.write_rules(records, patterns)


def random_rules(
    engine: Engine, strength: float, wildcards: float, rng: np.random.Generator
) -> None:
    """Fill an empty engine with random rules."""
    size, layout = engine.state.population.size, engine.layout
    records = np.zeros(size, engine.method.rule)
    records["numerosity"], records["strength"] = 1, strength
    records["action"] = rng.integers(layout.choices, size=size)
    care = rng.random((size, layout.length), np.float32) >= wildcards
    value = care & rng.integers(2, size=care.shape, dtype=np.bool_)
    for start, stop, count in engine.state.population.groups.tolist():
        ones = value[:, start:stop]
        if count:
            wrong = np.cumsum(ones * 2.0 ** np.arange(stop - start)[::-1], axis=1) >= count
        else:
            wrong = np.cumsum(care[:, start:stop] & ~ones, axis=1) > 0
        care[:, start:stop] &= ~(wrong & ones)
        ones &= ~wrong
    engine.write_rules(records, np.stack([care, value], axis=1).view(np.uint8))


def _symbols(texts: list[str], length: int) -> np.ndarray:
    joined = "".join(text.ljust(length, "#") for text in texts).encode()
    return np.frombuffer(joined, "S1").reshape(len(texts), length)
