"""ACS2 (Butz and Stolzmann): rules also predict the next perception."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.population import CHANGE
from lcs_agents.methods.acs2.kernels import INITIAL_QUALITY, METHOD
from lcs_agents.rules.arrays import Figures
from lcs_agents.rules.rule import Rule

_GENETIC = ("ga_threshold", "crossover_probability", "mutation_rate", "action_set_size")


@dataclass(frozen=True, kw_only=True)
class ACS2Settings(base.RuleSettings):
    """Settings of `ACS2`.

    Attributes:
        gamma: the discount.
        exploration: the chance of a random action while learning (epsilon).
        learning_rate: beta.
        inadequacy_threshold: a rule of lower quality is deleted (theta_i).
        reliability_threshold: a rule of higher quality is reliable (theta_r).
        subsumption_threshold: the experience from which a rule may subsume (theta_exp).
        genetic_generalisation: whether the genetic algorithm runs.
        ga_threshold: the steps that an action set waits for it (theta_GA).
        crossover_probability: chi.
        mutation_rate: the chance that it makes a position # (mu).
        action_set_size: the size to which it cuts an action set (theta_as).
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "classic": {"gamma": 0.95, "exploration": 0.8, "learning_rate": 0.05},
    }
    DISCOVERY: ClassVar = (
        *("inadequacy_threshold", "reliability_threshold", "subsumption_threshold"),
        *("genetic_generalisation", *_GENETIC),
    )

    gamma: float = base.share(0.95)
    exploration: float = base.share(0.8)
    learning_rate: float = base.share(0.05)
    inadequacy_threshold: float = base.share(0.1)
    reliability_threshold: float = base.share(0.9)
    subsumption_threshold: int = base.whole(20)
    genetic_generalisation: bool = base.flag(False)
    ga_threshold: int = base.whole(100)
    crossover_probability: float = base.share(0.8)
    mutation_rate: float = base.share(0.3)
    action_set_size: int = base.whole(20, 2)

    def idle(self) -> dict[str, str]:
        reason = "without genetic_generalisation=True"
        return base.idle_if(not self.genetic_generalisation, reason, *_GENETIC) | super().idle()

    def sized(self, length: int, choices: int) -> Self:
        return self.filled(population_size=50_000)


class ACS2(RuleAgent):
    """A rule's `effect` is what it expects to change, and its `strength` how surely it does."""

    Settings = ACS2Settings
    METHOD = METHOD

    @property
    def anticipates(self) -> bool:
        return True

    def vote_of(self, rule: Rule) -> float:
        return rule.strength * rule.figures["payoff"] if rule.effect.strip("#") else float("-inf")

    def why_it_may_not_learn(self) -> str:
        if self.engine.read_packed()[1][:, CHANGE].any():
            return ""
        return (
            "ACS2 acts only on rules that expect a change, and no action has changed the "
            "observation. If none ever does"
        )

    def figures(self) -> Figures:
        return {
            "numerosity": ("numerosity", 1),
            "strength": ("strength", INITIAL_QUALITY),
            "payoff": ("payoff", 0.0),
            "experience": ("experience", 0),
        }
