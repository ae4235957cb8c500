"""XCS (Wilson 1995): rules predict payoff, and the accurate ones breed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.streams import Layout
from lcs_agents.methods.xcs.kernels import INITIAL_FITNESS, METHOD
from lcs_agents.rules.arrays import Figures

_SPECIFIED_POSITIONS = 11  # in a new rule on a long input: more, and it would hardly match again


@dataclass(frozen=True, kw_only=True)
class XCSSettings(base.HistorySettings):
    """Settings of `XCS`, besides those of `HistorySettings`.

    Attributes:
        gamma: the discount.
        tolerance: the error up to which a rule is accurate (epsilon0), as a share of the range of
            the rewards seen.
        ga_threshold: the exploring steps that a niche waits for the genetic algorithm (theta_GA).
        crossover_probability: chi.
        mutation_rate: for each position (mu).
        learning_rate: beta.
        accuracy_falloff: alpha.
        accuracy_power: nu.
        gradient: scale prediction updates in multi-step tasks by each rule's share of fitness.
        wildcard_probability: the chance of # at each position when covering (P#).
        selection: of parents: "tournament", or "roulette" on fitness as in Wilson's first XCS.
        tournament_share: of the action set.
        deletion_threshold: the experience from which low fitness hastens deletion (theta_del).
        unfit_share: fitness counts as low under this share of the mean (delta).
        subsumption_threshold: the experience from which a rule may subsume (theta_sub).
        ga_subsumption: parents absorb offspring that they cover.
        action_set_subsumption: the most general accurate rule of a set absorbs those it covers.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "classic": {"gamma": 0.71, "gradient": False},
    }
    DISCOVERY: ClassVar = (
        *("ga_threshold", "crossover_probability", "mutation_rate", "wildcard_probability"),
        *("tournament_share", "deletion_threshold", "unfit_share", "subsumption_threshold"),
        *("ga_subsumption", "action_set_subsumption", "selection"),
    )

    gamma: float = base.share(0.95)
    tolerance: float = base.number(0.01, 1e-9, 1)
    ga_threshold: int = base.whole(25)
    crossover_probability: float = base.share(0.8)
    mutation_rate: float | None = base.share(None)
    learning_rate: float = base.number(0.2, 1e-9, 1)
    accuracy_falloff: float = base.number(0.1, 1e-9, 1)
    accuracy_power: float = base.number(5.0, 0, 100)
    gradient: bool = base.flag(True)
    wildcard_probability: float | None = base.share(None)
    selection: str = base.choice("tournament", "roulette")
    tournament_share: float = base.number(0.4, 0.01, 1)
    deletion_threshold: int = base.whole(20)
    unfit_share: float = base.share(0.1)
    subsumption_threshold: int = base.whole(20)
    ga_subsumption: bool = base.flag(True)
    action_set_subsumption: bool = base.flag(False)

    def idle(self) -> dict[str, str]:
        subsumes = self.ga_subsumption or self.action_set_subsumption
        roulette = base.idle_if(self.selection == "roulette", "with roulette", "tournament_share")
        return (
            roulette
            | super().idle()
            | base.idle_if(not subsumes, "without subsumption", "subsumption_threshold")
        )

    def numbers(self) -> dict[str, Any]:
        return super().numbers() | {"selection": self.selection == "roulette"}

    def sized(self, length: int, choices: int) -> Self:
        return self.filled(
            population_size=published_population(length, choices),
            mutation_rate=0.04 if length <= 24 else 0.4 / length,
            wildcard_probability=0.5 if length <= 24 else 1 - _SPECIFIED_POSITIONS / length,
        )


def published_population(length: int, choices: int) -> int:
    """The sizes used for the multiplexers, with or without the vital bit, for each two actions."""
    sizes = {7: 400, 12: 800, 24: 2_000, 38: 5_000, 71: 20_000}
    size = next((size for longest, size in sizes.items() if length <= longest), 100_000)
    return min(size * max(1, choices // 4), base.MAX_POPULATION)


class XCS(RuleAgent):
    """An action's vote is the fitness-weighted mean of its rules' payoff predictions."""

    Settings = XCSSettings
    METHOD = METHOD
    VOTING = "mean"

    def add_memory(self, plain: Layout, settings: Any) -> Layout:
        return plain.with_history(settings.memory * settings.history, settings.skip_repeats)

    def exploit_figures(self, before: Any = None) -> dict[str, float]:
        """Of the exploit problems since the population's totals were `before`."""
        now = self.engine.state.population.totals[0]

        def mean(total: str, count: str) -> float:
            names = [f"exploit_{total}", f"exploit_{count}"]
            gained, over = (now[name] - (0 if before is None else before[name]) for name in names)
            return float(gained / over) if over else math.nan

        return {
            "problems": int(now["episodes"] + 1) // 2,
            "performance": mean("return", "problems"),
            "steps": mean("steps", "problems"),
            "system_error": mean("error", "predictions"),
        }

    def own_log(self) -> dict[str, float]:
        figures = self.exploit_figures(vars(self).get("_logged"))
        self._logged = self.engine.state.population.totals[0].copy()
        names = {
            "performance": "ep_rew_mean",
            "steps": "ep_len_mean",
            "system_error": "system_error",
        }
        return {f"exploit/{shown}": figures[name] for name, shown in names.items()}

    def figures(self) -> Figures:
        return {
            "strength": ("strength", 0.0),
            "error": ("error", 0.0),
            "numerosity": ("numerosity", 1),
            "fitness": ("fitness", INITIAL_FITNESS),
            "experience": ("experience", 0),
            "set_size": ("set_size", 1.0),
        }
