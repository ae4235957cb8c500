"""The bucket brigade (Holland; Goldberg's simple classifier system): rules bid for each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents.base import settings as base
from lcs_agents.base.niche_agent import NicheAgent, NicheSettings
from lcs_agents.engine.streams import Layout
from lcs_agents.methods.bucket_brigade.kernels import METHOD
from lcs_agents.rules.rule import Rule


@dataclass(frozen=True, kw_only=True)
class BucketBrigadeSettings(NicheSettings):
    """Settings of `BucketBrigadeLCS`, besides those of `NicheSettings`.

    A rule of strength S bids Cb * S * (b1 + b2 * specificity). With `niches=False` the first rules
    are random, and a fifth of them are replaced every `ga_period` steps, as Goldberg did. A rule
    that has matched nothing for 3,000 steps is replaced by covering.

    Attributes:
        bid_coefficient: Cb.
        specificity_bidding: False makes b1 = 1 and b2 = 0.
        bid_base: b1.
        bid_per_position: b2. By default, a rule without # bids Cb * S.
        bid_noise: the standard deviation of the noise added to each bid (sigma).
        tax: the share of its strength that each matching rule pays on each step (Ct).
        winner_tax: a further share that the winner pays. It makes long chains worth less.
        life_tax: the share that every rule pays on each step, matching or not.
        exploration: the chance that only the rules of one random action bid, while learning.
        initial_strength: of a rule made by covering, or given without one (S0).
        memory: True adds a message board that rules match on and post to (a Type II system).
        message_bits: the size of that board.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "goldberg": {
            "population_size": 100,
            "bid_coefficient": 0.1,
            "bid_per_position": 0.125,
            "bid_noise": 0.075,
            "tax": 0.01,
            "winner_tax": 0.0,
            "exploration": 0.0,
            "initial_strength": 10.0,
            "wildcard_probability": 0.5,
            "niches": False,
            "ga_period": 5000,
            "mutation_rate": 0.02,
        },
    }
    FIXED: ClassVar = ("population_size", "memory", "message_bits", "niches")

    bid_coefficient: float = base.share(0.02)
    specificity_bidding: bool = base.flag(False)
    bid_base: float = base.number(0.25)
    bid_per_position: float | None = base.number(None)
    bid_noise: float = base.number(0.0)
    tax: float = base.share(0.0)
    winner_tax: float = base.share(0.007)
    life_tax: float = base.share(0.0)
    exploration: float | None = base.share(None)
    initial_strength: float = base.number(0.01)
    exception_fine: float | None = base.share(None)  # type: ignore[assignment]
    memory: bool = base.flag(False)
    message_bits: int = base.whole(2, 1, 4)

    def idle(self) -> dict[str, str]:
        by_specificity = "bid_base", "bid_per_position"
        return (
            base.idle_if(not self.memory, "without memory=True", "message_bits")
            | base.idle_if(
                not self.specificity_bidding, "without specificity_bidding=True", *by_specificity
            )
            | super().idle()
        )

    def sized(self, length: int, choices: int) -> Self:
        # A random message, or a rule that one step overturns, blurs what the board means.
        exploration, fine = (0.05, 0.2) if self.memory else (0.3, 0.7)
        per_position = max(1 - self.bid_base, 0) / length
        own = self.filled(
            exploration=exploration, exception_fine=fine, bid_per_position=per_position
        )
        sized = super(BucketBrigadeSettings, own).sized(length, choices)
        numbers = sized.numbers()
        factor = numbers["bid_base"] + numbers["bid_per_position"] * length
        if (spent := self.bid_coefficient * factor + self.tax + self.winner_tax) > 1 + 1e-12:
            raise ValueError(
                f"a winning rule with all {length} positions specified would pay {spent:.3g} times "
                "its strength in bid and tax; lower bid_coefficient, bid_per_position or tax"
            )
        return sized

    def numbers(self) -> dict[str, Any]:
        flat = {} if self.specificity_bidding else {"bid_base": 1.0, "bid_per_position": 0.0}
        return super().numbers() | flat


class BucketBrigadeLCS(NicheAgent):
    """Matching rules bid in a noisy auction, and the winner pays its bid to the previous one."""

    Settings = BucketBrigadeSettings
    VOTE_NAME = "bid"
    METHOD = METHOD

    def vote_of(self, rule: Rule) -> float:
        """The rule's bid, without noise."""
        settings, specified = self.settings, len(rule.condition) - rule.condition.count("#")
        rate = settings.bid_coefficient
        if settings.specificity_bidding:
            rate *= settings.bid_base + settings.bid_per_position * specified
        return float(rate * super().vote_of(rule))

    def add_memory(self, plain: Layout, settings: Any) -> Layout:
        return plain._replace(board=settings.memory * settings.message_bits)

    def starts_with_random_rules(self) -> bool:
        return not self.settings.niches

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        population = self.engine.state.population
        if not population.rules["used_at"].any():  # an older file does not say when rules matched
            population.rules["used_at"] = population.totals["time"]
