"""ACS2 (Butz and Stolzmann): rules also predict the next perception."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from lcs_agents import settings as base
from lcs_agents.engine.state import Method
from lcs_agents.methods.acs2_online import INITIAL_QUALITY, ONLINE
from lcs_agents.methods.replay import REPLAY
from lcs_agents.methods.replay_agent import ReplayAgent, ReplaySettings
from lcs_agents.rules import Rule


@dataclass(frozen=True, kw_only=True)
class ACS2Settings(ReplaySettings):
    """Settings of `ACS2`, besides those of `ReplaySettings`. All apply only with `replay=0`.

    Attributes:
        learning_rate: beta.
        inadequacy_threshold: a rule of lower quality is deleted (theta_i).
        reliability_threshold: a rule of higher quality is reliable (theta_r).
        subsumption_threshold: the experience from which a rule may subsume (theta_exp).
        genetic_generalisation: whether the genetic algorithm runs.
        action_set_size: the size to which it cuts an action set (theta_as).
    """

    ANTICIPATES: ClassVar[bool] = True
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "classic": {
            "replay": 0,
            "gamma": 0.95,
            "exploration": 0.8,
            "ga_threshold": 100,
            "crossover_probability": 0.8,
            "mutation_rate": 0.3,
        },
    }

    learning_rate: float = base.share(0.05)
    inadequacy_threshold: float = base.share(0.1)
    reliability_threshold: float = base.share(0.9)
    subsumption_threshold: int = base.whole(20)
    genetic_generalisation: bool = base.flag(False)
    action_set_size: int = base.whole(20, 2)

    def sized(self, length: int, choices: int) -> Self:
        return self._filled(**self._replay_sizes(length, choices))


class ACS2(ReplayAgent):
    """A rule's `effect` is what it expects to change, and its `strength` how surely it does."""

    Settings = ACS2Settings
    ANTICIPATES = True

    @property
    def VOTING(self) -> str:  # type: ignore[override]
        return "mean" if self.settings.replay else "max"

    def vote_of(self, rule: Rule) -> float:
        if self.settings.replay:
            return rule.figures["payoff"]
        return rule.strength * rule.figures["payoff"] if rule.effect.strip("#") else float("-inf")

    def _method(self) -> Method:
        return REPLAY if self.settings.replay else ONLINE

    def _figures(self) -> dict[str, tuple[str, float]]:
        copies = {"numerosity": ("numerosity", 1)}
        if self.settings.replay:
            return copies | {
                "strength": ("quality", INITIAL_QUALITY),
                "payoff": ("strength", 0.0),
                "fitness": ("fitness", 1.0),
            }
        return copies | {
            "strength": ("strength", INITIAL_QUALITY),
            "payoff": ("payoff", 0.0),
            "experience": ("experience", 0),
        }
