"""The settings and figures that go with `engine.niches`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.bits import pack
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.population import CARE, VALUE
from lcs_agents.engine.state import State
from lcs_agents.rules.arrays import Figures
from lcs_agents.rules.rule import Rule

_SPECIFIED_POSITIONS = 12


@dataclass(frozen=True, kw_only=True)
class NicheSettings(base.RuleSettings):
    """Settings that proportional credit and the bucket brigade share.

    Attributes:
        niches: True pays every matching rule that backs the action, and breeds among them. False
            pays the winner alone, as published.
        exceptions: whether a step that belies the general rules gets a rule of its own, which
            overrules them in that one situation.
        exception_fine: the share of its excess strength that an exception loses when a step earns
            less than it stood for.
        exception_bonus: the share of its shortfall that an exception gains when a step earns more.
        wildcard_probability: the chance of # at each position of a rule made by covering.
        ga_period: the steps between two runs of the genetic algorithm in a niche; 0 turns it off.
        mutation_rate: for each position.
        niche_size: the general rules that are kept for one situation and action.
    """

    DISCOVERY: ClassVar = (
        "wildcard_probability",
        "exceptions",
        "ga_period",
        "mutation_rate",
        "niche_size",
    )

    niches: bool = base.flag(True)
    exceptions: bool = base.flag(True)
    exception_fine: float = base.share(0.5)
    exception_bonus: float = base.share(0.7)
    wildcard_probability: float | None = base.share(None)
    ga_period: int = base.whole(4)
    mutation_rate: float | None = base.share(None)
    niche_size: int | None = base.whole(None, 1)

    def idle(self) -> dict[str, str]:
        rates = "exception_fine", "exception_bonus"
        return (
            base.idle_if(not (self.exceptions and self.discovery), "without exceptions", *rates)
            | base.idle_if(not self.niches, "with niches=False", "exceptions", "niche_size", *rates)
            | base.idle_if(not self.ga_period, "with ga_period=0", "mutation_rate", "niche_size")
            | super().idle()
        )

    def sized(self, length: int, choices: int) -> Self:
        return self.filled(
            population_size=20_000,
            wildcard_probability=max(0.3, 1 - _SPECIFIED_POSITIONS / length),
            mutation_rate=min(0.5 / length, 0.1),
            niche_size=max(12, min(length, 40) * 2 // 3),
        )


class NicheAgent(RuleAgent):
    """A rule puts forward its strength less the share `doubt`; an `exception` overrules it."""

    NEEDS_POSITIVE_REWARD = True

    def vote_of(self, rule: Rule) -> float:
        return rule.strength * (1 - rule.figures.get("doubt", 0))

    def after_growth(self, old: State, growth: Growth) -> None:
        """An exception stays with one situation, and so specifies the new positions too."""
        population, length = self.engine.state.population, self.engine.layout.length
        rules = old.population.rules[: len(old.population.matches)]
        slots = np.flatnonzero(rules["exception"] * rules["numerosity"])
        population.patterns[slots, CARE] = pack(np.ones(length, np.uint8))
        population.patterns[slots, VALUE] = growth.of_situations(
            old.population.patterns[slots, VALUE]
        )
        self.engine.restore(self.engine.arrays())

    def figures(self) -> Figures:
        own: Any = {"doubt": ("doubt", 0.0), "exception": ("exception", 0)}
        return {**super().figures(), **(own if self.settings.niches else {})}
