"""XCS (Wilson 1995): rules predict payoff, and the accurate ones breed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from lcs_agents import settings as base
from lcs_agents.engine.state import Method
from lcs_agents.engine.streams import Layout
from lcs_agents.methods.replay import REPLAY
from lcs_agents.methods.replay_agent import ReplayAgent, ReplaySettings
from lcs_agents.methods.xcs_online import INITIAL_FITNESS, ONLINE

_SPECIFIED_POSITIONS = 11  # in a new rule on a long input: more, and it would hardly match again


@dataclass(frozen=True, kw_only=True)
class XCSSettings(ReplaySettings):
    """Settings of `XCS`, besides those of `ReplaySettings`.

    Attributes:
        memory: True lets rules match on earlier perceptions and the actions that left them.
        history: how many of those.

    With `replay=0`:
        learning_rate: beta.
        accuracy_falloff: alpha.
        accuracy_power: nu.
        gradient: scale prediction updates in multi-step tasks by each rule's share of fitness.
        wildcard_probability: the chance of # at each position when covering (P#).
        tournament_share: of the action set.
        deletion_threshold: the experience from which low fitness hastens deletion (theta_del).
        unfit_share: fitness counts as low under this share of the mean (delta).
        subsumption_threshold: the experience from which a rule may subsume (theta_sub).
        ga_subsumption: parents absorb offspring that they cover.
        action_set_subsumption: the most general accurate rule of a set absorbs those it covers.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "classic": {
            "replay": 0,
            "gamma": 0.71,
            "tolerance": 0.01,
            "ga_threshold": 25,
            "crossover_probability": 0.8,
            "gradient": False,
        },
    }

    memory: bool = base.flag(False)
    history: int = base.whole(2, 1, 16)
    learning_rate: float = base.number(0.2, 1e-9, 1)
    accuracy_falloff: float = base.number(0.1, 1e-9, 1)
    accuracy_power: float = base.number(5.0, 0, 100)
    gradient: bool = base.flag(True)
    wildcard_probability: float | None = base.share(None)
    tournament_share: float = base.number(0.4, 0.01, 1)
    deletion_threshold: int = base.whole(20)
    unfit_share: float = base.share(0.1)
    subsumption_threshold: int = base.whole(20)
    ga_subsumption: bool = base.flag(True)
    action_set_subsumption: bool = base.flag(False)

    def sized(self, length: int, choices: int) -> Self:
        # A fixed rule set is where the published updates do best: they rate inaccurate rules too.
        settings = self if self.discovery else replace(self, replay=0)
        sizes = self._replay_sizes(length, choices)
        if not settings.replay:
            sizes |= {
                "population_size": published_population(length, choices),
                "tolerance": 0.01,
                "mutation_rate": 0.04 if length <= 24 else 0.4 / length,
            }
        wildcards = 0.5 if length <= 24 else 1 - _SPECIFIED_POSITIONS / length
        return settings._filled(**sizes, wildcard_probability=wildcards)


def published_population(length: int, choices: int) -> int:
    """The sizes used for the multiplexers, with or without the vital bit, for each two actions."""
    sizes = {7: 400, 12: 800, 24: 2_000, 38: 5_000, 71: 20_000}
    size = next((size for longest, size in sizes.items() if length <= longest), 100_000)
    return min(size * max(1, choices // 4), base.MAX_POPULATION)


class XCS(ReplayAgent):
    """An action's vote is the fitness-weighted mean of its rules' payoff predictions."""

    Settings = XCSSettings
    VOTING = "mean"

    def _method(self) -> Method:
        return REPLAY if self.settings.replay else ONLINE

    def _layout(self, plain: Layout) -> Layout:
        history = self.settings.memory * self.settings.history
        return plain._replace(history=history, action_bits=plain.actions.bit_length())

    def _figures(self) -> dict[str, tuple[str, float]]:
        shared = {
            "strength": ("strength", 0.0),
            "error": ("error", 0.0),
            "numerosity": ("numerosity", 1),
        }
        if self.settings.replay:
            return shared | {"fitness": ("fitness", 1.0)}
        return shared | {
            "fitness": ("fitness", INITIAL_FITNESS),
            "experience": ("experience", 0),
            "set_size": ("set_size", 1.0),
        }
