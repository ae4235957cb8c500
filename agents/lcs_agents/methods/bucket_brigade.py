"""The bucket brigade (Holland; Goldberg's simple classifier system): rules bid for each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents import settings as base
from lcs_agents.agent import Agent
from lcs_agents.engine.chance import Rng, below, normal, uniform
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import RULE_FIELDS, specificity
from lcs_agents.engine.state import Method, State, clear_votes, situation_of
from lcs_agents.engine.streams import BEFORE, NOW, Layout, survivors
from lcs_agents.engine.strength import cover_every_choice, cover_one_choice, set_strength
from lcs_agents.methods.brigade_breeding import breed_generation, breed_in_niche
from lcs_agents.rules import Rule


@dataclass(frozen=True, kw_only=True)
class BucketBrigadeSettings(base.Settings):
    """Settings of `BucketBrigadeLCS`. A rule of strength S bids Cb * S * (b1 + b2 * specificity).

    Attributes:
        bid_coefficient: Cb.
        specificity_bidding: False makes b1 = 1 and b2 = 0.
        bid_base: b1.
        bid_per_position: b2. By default, a rule without # bids Cb * S.
        bid_noise: the standard deviation of the noise added to each bid (sigma).
        tax: the share of its strength that each matching rule pays on each step (Ct).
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
            "specificity_bidding": False,
            "bid_base": 0.25,
            "bid_per_position": 0.125,
            "bid_noise": 0.075,
            "tax": 0.01,
            "exploration": 0.0,
            "initial_strength": 10.0,
            "wildcard_probability": 0.5,
            "niches": False,
            "ga_period": 5000,
            "mutation_rate": 0.02,
        },
    }

    bid_coefficient: float = base.share(0.1)
    specificity_bidding: bool = base.flag(True)
    bid_base: float = base.number(0.25)
    bid_per_position: float | None = base.number(None)
    bid_noise: float = base.number(0.075)
    tax: float = base.share(0.01)
    exploration: float = base.share(0.1)
    initial_strength: float = base.number(10.0)
    wildcard_probability: float = base.share(0.3)
    niches: bool = base.flag(True)
    ga_period: int = base.whole(25)
    mutation_rate: float = base.share(0.02)
    offspring_strength: float = base.share(0.5)
    memory: bool = base.flag(False)
    message_bits: int = base.whole(1, 1, 4)

    def sized(self, length: int, choices: int) -> Self:
        sized = self._filled(
            population_size=base.table_size(length, choices),
            bid_per_position=max(1 - self.bid_base, 0) / length,
        )
        numbers = sized.numbers()
        factor = numbers["bid_base"] + numbers["bid_per_position"] * length
        if (spent := self.bid_coefficient * factor + self.tax) > 1 + 1e-12:
            raise ValueError(
                f"a winning rule with all {length} positions specified would pay {spent:.3g} times "
                "its strength in bid and tax; lower bid_coefficient, bid_per_position or tax"
            )
        return sized

    def numbers(self) -> dict[str, Any]:
        flat = {} if self.specificity_bidding else {"bid_base": 1.0, "bid_per_position": 0.0}
        return super().numbers() | flat


@kernel
def bid_of(state: State, slot: int) -> float:
    settings, population = state.settings[0], state.population
    factor = settings.bid_base + settings.bid_per_position * specificity(population, slot)
    return float(settings.bid_coefficient * population.rules[slot].strength * factor)


@kernel
def vote(state: State, matches: int) -> None:
    clear_votes(state.votes)
    for index in range(matches):
        slot = int(state.population.matches[index])
        choice = state.population.rules[slot].action
        state.votes[0, choice] = max(state.votes[0, choice], bid_of(state, slot))


@kernel
def auction(state: State, matches: int, rng: Rng) -> int:
    """The matching rule with the highest noisy bid."""
    settings, slots = state.settings[0], state.population.matches
    if uniform(rng) < settings.exploration:
        return int(slots[below(rng, matches)])
    winner, highest = int(slots[0]), -np.inf
    for index in range(matches):
        offer = bid_of(state, int(slots[index])) + settings.bid_noise * normal(rng)
        if offer > highest:
            winner, highest = int(slots[index]), offer
    return winner


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    if matches == 0:
        return below(rng, state.population.choices)
    return int(state.population.rules[auction(state, matches, rng)].action)


@kernel
def pay_last_winner(state: State, stream: int, amount: float) -> None:
    for slot in survivors(state.population, state.streams, stream):
        set_strength(state.population, slot, state.population.rules[slot].strength + amount)


@kernel
def act(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    situation, record = situation_of(state, stream, NOW), state.streams.records[stream]
    matches = match(population, situation)
    if settings.discovery and settings.niches:
        matches = cover_every_choice(state, situation, matches)
    elif settings.discovery and matches == 0:
        matches = cover_one_choice(state, situation, settings.initial_strength)
    if matches == 0:
        record.count = 0
        return below(state.rng, population.choices)
    winner = auction(state, matches, state.rng)
    bid = bid_of(state, winner)
    for index in range(matches):
        slot = int(population.matches[index])
        taxed = population.rules[slot].strength * (1 - settings.tax)
        set_strength(population, slot, taxed - bid if slot == winner else taxed)
    pay_last_winner(state, stream, bid)  # the clearinghouse
    state.streams.members[stream, 0] = winner
    record.count, record.serial = 1, population.totals[0].serial
    return int(population.rules[winner].action)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    population, settings = state.population, state.settings[0]
    next_bid = 0.0
    if truncated and not terminated:  # the chain was cut, not ended
        for index in range(match(population, situation_of(state, stream, NOW))):
            next_bid = max(next_bid, bid_of(state, int(population.matches[index])))
    pay_last_winner(state, stream, max(reward, 0.0) + next_bid)
    population.totals[0].time += 1
    is_due = settings.ga_period > 0 and population.totals[0].time % settings.ga_period == 0
    if settings.discovery and is_due:
        if settings.niches:
            breed_in_niche(state, situation_of(state, stream, BEFORE))
        else:
            breed_generation(state)


METHOD = Method("BucketBrigadeLCS", np.dtype(RULE_FIELDS), 2, vote, sample, act, learn)


class BucketBrigadeLCS(Agent):
    """Matching rules bid in a noisy auction, and the winner pays its bid to the previous one."""

    Settings = BucketBrigadeSettings
    VOTING = "max"
    NEEDS_POSITIVE_REWARD = True

    def vote_of(self, rule: Rule) -> float:
        """The rule's bid, without noise."""
        numbers, specified = self.settings.numbers(), sum(map(rule.condition.count, "01"))
        factor = numbers["bid_base"] + numbers["bid_per_position"] * specified
        return float(numbers["bid_coefficient"] * rule.strength * factor)

    def _method(self) -> Method:
        return METHOD

    def _layout(self, plain: Layout) -> Layout:
        return plain._replace(board=self.settings.memory * self.settings.message_bits)

    def _starts_with_random_rules(self) -> bool:
        return not self.settings.niches
