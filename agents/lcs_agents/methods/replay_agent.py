"""The settings and set-up that XCS and ACS2 share for learning from stored steps."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from lcs_agents import settings as base
from lcs_agents.agent import Agent
from lcs_agents.engine.experience import Experience, new_experience
from lcs_agents.engine.streams import Layout

STORED_STEPS = 2**17
MAX_STORED_STEPS = 2**22


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(base.Settings):
    """Settings that XCS and ACS2 share.

    Attributes:
        gamma: the discount.
        replay: the most stored situations that the rules are checked against for each real step.
            0 stores nothing, and learns by the published updates.
        replay_size: the most distinct situations that are stored.
        planning: the most stored situations whose payoffs are renewed for each real step.
        exploration: the chance of a random action while learning, when nothing untried is in reach.
        tolerance: the error up to which a rule is accurate (epsilon0), as a share of the range of
            payoffs. With replay it is less wherever the order of the actions is at stake.
        noise_allowance: with replay, the standard errors of a noisy payoff that are added to that.
        drafts: with replay, how many conditions are tried for each new rule.
        ga_threshold: the steps that a niche waits for the genetic algorithm (theta_GA).
        crossover_probability: chi.
        mutation_rate: for each position (mu).
    """

    ANTICIPATES: ClassVar[bool] = False

    gamma: float = base.share(0.95)
    replay: int = base.whole(32, 0, 10_000)
    replay_size: int | None = base.whole(None, 64, MAX_STORED_STEPS)
    planning: int = base.whole(256, 0, 100_000)
    exploration: float = base.share(0.1)
    tolerance: float | None = base.number(None, 1e-9, 1)
    noise_allowance: float = base.number(0.25)
    drafts: int = base.whole(3, 1, 100)
    ga_threshold: int = base.whole(25)
    crossover_probability: float = base.share(0.8)
    mutation_rate: float | None = base.share(None)

    def numbers(self) -> dict[str, Any]:
        """With replay, only what its kernels read: XCS and ACS2 then share one compiled loop."""
        numbers = super().numbers()
        if not self.replay:
            return numbers
        shared = {field.name: numbers[field.name] for field in fields(ReplaySettings)}
        return shared | {"anticipates": self.ANTICIPATES}

    def _replay_sizes(self, length: int, choices: int) -> dict[str, Any]:
        if (self.replay_size or 0) * choices > MAX_STORED_STEPS:
            raise ValueError(
                f"replay_size is {self.replay_size}; with {choices} actions it can be at most "
                f"{MAX_STORED_STEPS // choices}"
            )
        return {
            "population_size": 50_000,
            "replay_size": max(64, min(2 << length, max(STORED_STEPS // choices, 2048))),
            "tolerance": 0.1,
            "mutation_rate": min(1 / length, 0.1),
        }


class ReplayAgent(Agent):
    def _experience(self, layout: Layout) -> Experience | None:
        if not self.settings.replay:
            return None
        return new_experience(
            self.settings.replay_size, layout.length, layout.actions, layout.vital
        )
