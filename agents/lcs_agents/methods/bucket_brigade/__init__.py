"""The bucket brigade (Holland; Goldberg's simple classifier system): rules bid for each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from lcs_agents.base import settings as base
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.engine.streams import Layout
from lcs_agents.methods.bucket_brigade.kernels import METHOD
from lcs_agents.rules.rule import Rule


@dataclass(frozen=True, kw_only=True)
class BucketBrigadeSettings(base.RuleSettings):
    """Settings of `BucketBrigadeLCS`. A rule of strength S bids Cb * S * (b1 + b2 * specificity).

    Attributes:
        bid_coefficient: Cb.
        specificity_bidding: False makes b1 = 1 and b2 = 0.
        bid_base: b1.
        bid_per_position: b2. By default, a rule without # bids Cb * S.
        bid_noise: the standard deviation of the noise added to each bid (sigma).
        tax: the share of its strength that each matching rule pays on each step (Ct).
        winner_tax: a further share that the winner pays. It makes long chains worth less.
        overbid_fine: the share of its excess strength that a winner loses when its step leads to
            less than it bid for. It keeps a general rule from living off its best situations.
        exploration: the chance that a random matching rule wins the auction while learning.
        initial_strength: of a rule made by covering, or given without one (S0).
        wildcard_probability: the chance of # at each position of such a rule.
        niches: True covers each missing action and breeds within match sets. False is Goldberg's
            way: a random first population, of which a fifth is replaced in each generation.
        ga_period: steps between runs of the genetic algorithm; 0 turns it off.
        mutation_rate: for each position, and for the action.
        offspring_strength: in a niche, a child's strength as a share of its parents' mean.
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
            "overbid_fine": 0.0,
            "exploration": 0.0,
            "initial_strength": 10.0,
            "wildcard_probability": 0.5,
            "niches": False,
            "ga_period": 5000,
            "mutation_rate": 0.02,
        },
    }
    FIXED: ClassVar = ("population_size", "memory", "message_bits")
    DISCOVERY: ClassVar = (
        *("wildcard_probability", "niches", "ga_period", "mutation_rate", "offspring_strength"),
    )

    bid_coefficient: float = base.share(0.02)
    specificity_bidding: bool = base.flag(False)
    bid_base: float = base.number(0.25)
    bid_per_position: float | None = base.number(None)
    bid_noise: float = base.number(0.003)
    tax: float = base.share(0.0001)
    winner_tax: float = base.share(0.006)
    overbid_fine: float = base.share(1.0)
    exploration: float | None = base.share(None)
    initial_strength: float = base.number(0.01)
    wildcard_probability: float | None = base.share(None)
    niches: bool = base.flag(True)
    ga_period: int = base.whole(200)
    mutation_rate: float | None = base.share(None)
    offspring_strength: float = base.share(0.5)
    memory: bool = base.flag(False)
    message_bits: int = base.whole(2, 1, 4)

    def idle(self) -> dict[str, str]:
        by_specificity, genetic = (
            ("bid_base", "bid_per_position"),
            ("mutation_rate", "offspring_strength"),
        )
        return (
            base.idle_if(not self.memory, "without memory=True", "message_bits")
            | base.idle_if(
                not self.specificity_bidding, "without specificity_bidding=True", *by_specificity
            )
            | base.idle_if(not self.niches, "with niches=False", "offspring_strength")
            | base.idle_if(not self.ga_period, "with ga_period=0", *genetic)
            | super().idle()
        )

    def sized(self, length: int, choices: int) -> Self:
        sized = self.filled(
            population_size=min(max(1000, 8 * length * choices), 20_000),
            # A new rule that is too general outbids the right ones until it has been fined. On a
            # short input that is soon.
            wildcard_probability=0.6 if length <= 8 else max(0.2, 1 - 14 / length),
            mutation_rate=min(1 / length, 0.1),
            exploration=0.05 if self.memory else 0.2,  # a random message blurs what the board means
            bid_per_position=max(1 - self.bid_base, 0) / length,
        )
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


class BucketBrigadeLCS(RuleAgent):
    """Matching rules bid in a noisy auction, and the winner pays its bid to the previous one."""

    Settings = BucketBrigadeSettings
    VOTE_NAME = "bid"
    METHOD = METHOD
    NEEDS_POSITIVE_REWARD = True

    def vote_of(self, rule: Rule) -> float:
        """The rule's bid, without noise."""
        numbers, specified = self.settings.numbers(), sum(map(rule.condition.count, "01"))
        factor = numbers["bid_base"] + numbers["bid_per_position"] * specified
        return float(numbers["bid_coefficient"] * rule.strength * factor)

    def add_memory(self, plain: Layout, settings: Any) -> Layout:
        return plain._replace(board=settings.memory * settings.message_bits)

    def starts_with_random_rules(self) -> bool:
        return not self.settings.niches
