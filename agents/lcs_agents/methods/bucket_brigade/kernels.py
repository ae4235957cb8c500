"""The auction and the clearinghouse."""

import math

import numpy as np

from lcs_agents.engine.discovery import make_cover
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import find_equal, match
from lcs_agents.engine.population import RULE_FIELDS, any_allowed, specificity
from lcs_agents.engine.rng import Rng, below, uniform
from lcs_agents.engine.state import Method, State, clear_votes, situation_of
from lcs_agents.engine.streams import BEFORE, NOW, survivors
from lcs_agents.engine.strength import (
    add_rule,
    cover_every_choice,
    cover_one_choice,
    set_strength,
    trim_weak,
)
from lcs_agents.methods.bucket_brigade.breeding import breed_generation, breed_in_niche

BARGAIN = 1.1  # a step worth this many times the highest bid for it calls for a new rule
HOPELESS = 10  # sigmas behind the highest bid; the chance to win is then under 1e-12


@kernel
def normal(rng: Rng) -> float:
    """A standard normal number, by the polar method."""
    while True:
        x, y = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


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
        return any_allowed(state.population, rng)
    winner = auction(state, matches, highest_bid(state, matches), rng)
    return int(state.population.rules[winner].action)


@kernel
def cover_bargain(state: State, stream: int, worth: float) -> None:
    """The last step was worth more than any rule bid for it, so add one that will."""
    population, settings = state.population, state.settings[0]
    situation, choice = situation_of(state, stream, BEFORE), state.streams.records[stream].choice
    child = make_cover(population, situation, choice, settings.wildcard_probability, state.rng)
    spent = bid_rate(state, child) + settings.winner_tax
    if spent > 0 and find_equal(population, child) < 0:
        trim_weak(population, settings.population_size - 1, state.rng)
        add_rule(population, child, worth / spent)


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
        return any_allowed(population, state.rng)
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


METHOD = Method(
    "BucketBrigadeLCS",
    np.dtype(RULE_FIELDS),
    2,
    vote,
    sample,
    act,
    learn,
    stream=(("expected", "f8"),),  # the highest bid when the last winner acted
)
