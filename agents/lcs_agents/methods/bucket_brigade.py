"""The bucket brigade (Holland; Goldberg's simple classifier system): rules bid for each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lcs_agents import settings as base
from lcs_agents.agent import Agent
from lcs_agents.engine.chance import Rng, below, normal, uniform
from lcs_agents.engine.discovery import draft_cover
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import find_equal, match
from lcs_agents.engine.population import RULE_FIELDS, specificity
from lcs_agents.engine.state import Method, State, clear_votes, situation_of
from lcs_agents.engine.streams import BEFORE, NOW, Layout, survivors
from lcs_agents.engine.strength import (
    add_rule,
    cover_every_choice,
    cover_one_choice,
    set_strength,
    trim_weak,
)
from lcs_agents.methods.brigade_breeding import breed_generation, breed_in_niche
from lcs_agents.rules import Rule

BARGAIN = 1.1  # a step worth this many times the highest bid for it calls for a new rule
HOPELESS = 10  # sigmas behind the highest bid; the chance to win is then under 1e-12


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

    def sized(self, length: int, choices: int) -> Self:
        sized = self._filled(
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


@kernel
def bid_rate(state: State, slot: int) -> float:
    """The share of its strength that a rule bids."""
    settings = state.settings[0]
    factor = settings.bid_base + settings.bid_per_position * specificity(state.population, slot)
    return float(settings.bid_coefficient * factor)


@kernel
def bid_of(state: State, slot: int) -> float:
    return float(bid_rate(state, slot) * state.population.rules[slot].strength)


@kernel
def vote(state: State, matches: int) -> None:
    clear_votes(state.votes)
    for index in range(matches):
        slot = state.population.matches[index]
        choice = state.population.rules[slot].action
        state.votes[0, choice] = max(state.votes[0, choice], bid_of(state, slot))


@kernel
def highest_bid(state: State, matches: int) -> float:
    highest = 0.0
    for index in range(matches):
        highest = max(highest, bid_of(state, state.population.matches[index]))
    return highest


@kernel
def auction(state: State, matches: int, highest: float, rng: Rng) -> int:
    """The matching rule with the highest noisy bid."""
    settings, slots = state.settings[0], state.population.matches
    if uniform(rng) < settings.exploration:
        return int(slots[below(rng, matches)])
    winner, best_offer = slots[0], -np.inf
    for index in range(matches):
        bid = bid_of(state, slots[index])
        if bid >= highest - HOPELESS * settings.bid_noise:
            offer = bid + settings.bid_noise * normal(rng)
            if offer > best_offer:
                winner, best_offer = slots[index], offer
    return int(winner)


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    if matches == 0:
        return below(rng, state.population.choices)
    winner = auction(state, matches, highest_bid(state, matches), rng)
    return int(state.population.rules[winner].action)


@kernel
def cover_bargain(state: State, stream: int, worth: float) -> None:
    """The last step was worth more than any rule bid for it, so add one that will."""
    population, settings = state.population, state.settings[0]
    situation, choice = situation_of(state, stream, BEFORE), state.streams.records[stream].choice
    draft = draft_cover(population, situation, choice, settings.wildcard_probability, state.rng)
    spent = bid_rate(state, draft) + settings.winner_tax
    if spent > 0 and find_equal(population, draft) < 0:
        trim_weak(population, settings.population_size - 1, state.rng)
        add_rule(population, draft, worth / spent)


@kernel
def settle(state: State, stream: int, payment: float, worth: float) -> None:
    """Pay the last winner, and fine it if it bids more than its step's worth can sustain."""
    settings, record = state.settings[0], state.streams.records[stream]
    for slot in survivors(state.population, state.streams, stream):
        strength = state.population.rules[slot].strength + payment
        spent = bid_rate(state, slot) + settings.winner_tax
        if strength * spent > worth:
            strength -= settings.overbid_fine * (strength - worth / spent)
        set_strength(state.population, slot, strength)
        fair_bid = worth * bid_rate(state, slot) / spent
        if settings.discovery and settings.niches and fair_bid > BARGAIN * record.expected:
            cover_bargain(state, stream, worth)
    record.count = 0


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
        settle(state, stream, 0.0, record.reward)
        return below(state.rng, population.choices)
    highest = highest_bid(state, matches)
    winner = auction(state, matches, highest, state.rng)
    bid = bid_of(state, winner)
    for index in range(matches):
        slot = population.matches[index]
        strength = population.rules[slot].strength
        cost = bid + settings.winner_tax * strength if slot == winner else 0.0
        set_strength(population, slot, strength * (1 - settings.tax) - cost)
    choice, serial = population.rules[winner].action, population.totals[0].serial
    settle(state, stream, bid, record.reward + highest)  # the clearinghouse
    state.streams.members[stream, 0] = winner
    record.count, record.serial, record.expected = 1, serial, highest
    return int(choice)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    population, settings, record = (
        state.population,
        state.settings[0],
        state.streams.records[stream],
    )
    record.reward = max(reward, 0.0)
    for slot in survivors(population, state.streams, stream):
        set_strength(population, slot, population.rules[slot].strength + record.reward)
    if terminated:
        settle(state, stream, 0.0, record.reward)
    elif truncated:  # the chain was cut, not ended
        next_bid = highest_bid(state, match(population, situation_of(state, stream, NOW)))
        settle(state, stream, next_bid, record.reward + next_bid)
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
