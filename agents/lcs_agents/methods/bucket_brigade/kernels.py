"""The auction and the clearinghouse."""

import math

import numpy as np

from lcs_agents.engine import journal, niches
from lcs_agents.engine.bits import Words
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match, match_action
from lcs_agents.engine.population import any_allowed, specificity
from lcs_agents.engine.rng import Rng, uniform
from lcs_agents.engine.state import Method, State, best_vote, explores, situation_of
from lcs_agents.engine.streams import BEFORE, NOW, list_action_set, survivors
from lcs_agents.engine.strength import cover_one_choice, delete_rule, pay
from lcs_agents.methods.bucket_brigade.breeding import breed_generation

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
    if not settings.specificity_bidding:
        return float(settings.bid_coefficient)
    factor = settings.bid_base + settings.bid_per_position * specificity(state.population, slot)
    return float(settings.bid_coefficient * factor)


@kernel
def vote(state: State, matches: int) -> None:
    """Each choice's vote is its highest bid."""
    niches.open_vote(state)
    for index in range(matches):
        niches.put_forward(state, index, bid_rate(state, state.population.matches[index]))
    niches.close_vote(state)


@kernel
def auction(state: State, matches: int, rng: Rng) -> int:
    """The place in the match set of the highest noisy bid; now and then of that for any action."""
    settings, population = state.settings[0], state.population
    wanted, highest, winner, best_offer = -1, best_vote(state.votes), 0, -np.inf
    if explores(state, rng):
        while wanted < 0 or state.votes[0, wanted] < 0:
            wanted = any_allowed(population, rng)
        highest = state.votes[0, wanted]
    first_note, ties, least = population.totals[0].noted, 0, highest - HOPELESS * settings.bid_noise
    for index in range(matches):
        if population.weights[index] < least and not journal.is_traced(population):
            continue
        slot, bid, noise = population.matches[index], niches.offer_of(state, index), 0.0
        competes = bid >= 0 and (wanted < 0 or population.rules[slot].action == wanted)
        if competes and bid >= least:
            noise = settings.bid_noise * normal(rng) if settings.bid_noise else 0.0
            ties = 1 if bid + noise > best_offer else ties + (bid + noise == best_offer)
            if bid + noise >= best_offer and (ties == 1 or uniform(rng) * ties < 1):
                winner, best_offer = index, bid + noise
        if journal.is_traced(population):
            journal.note(population, slot, journal.MATCHED, bid, noise)
    if first_note + winner < len(population.journal):
        population.journal[first_note + winner].reason = journal.WON
    return winner


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    if matches == 0:
        return any_allowed(state.population, rng)
    vote(state, matches)
    winner = state.population.matches[auction(state, matches, rng)]
    return int(state.population.rules[winner].action)


@kernel
def settle(state: State, stream: int, next_bid: float) -> None:
    """The clearinghouse: pass a bid back to those who made the last step, and review them."""
    population, settings, record = (
        state.population,
        state.settings[0],
        state.streams.records[stream],
    )
    backers = survivors(population, state.streams, stream)
    for slot in backers:
        pay(population, slot, next_bid, journal.NEXT_BID)
    if settings.niches and len(backers) and record.rate + settings.winner_tax > 0:
        earned = (record.reward + next_bid) / (record.rate + settings.winner_tax)
        situation = situation_of(state, stream, BEFORE)
        niches.review(state, backers, situation, record.choice, earned, record.expected)
    record.count = 0


@kernel
def replace_if_unmatched(state: State, situation: Words) -> None:
    """Look at one rule a step. One that never matches pays no bid and no tax, so it would keep
    its strength and outbreed those that work. Covering puts another in its place."""
    population, totals = state.population, state.population.totals[0]
    slot = totals.time % max(64 * totals.words, 1)
    rule = population.rules[slot]
    if rule.numerosity and totals.time - rule.used_at > niches.STALE_STEPS:
        delete_rule(population, slot)
        cover_one_choice(state, situation, state.settings[0].initial_strength)


@kernel
def act(state: State, stream: int) -> int:
    population, settings = state.population, state.settings[0]
    situation, record = situation_of(state, stream, NOW), state.streams.records[stream]
    if settings.discovery and not settings.niches:
        replace_if_unmatched(state, situation)
    matches = match(population, situation)
    if settings.discovery and not settings.niches and matches == 0:
        matches = cover_one_choice(state, situation, settings.initial_strength)
    vote(state, matches)
    if settings.discovery and settings.niches and niches.lacks_a_choice(state):
        matches = niches.cover(state, situation, matches)
        vote(state, matches)
    if matches == 0:
        settle(state, stream, 0.0)
        return any_allowed(population, state.rng)
    highest, place = best_vote(state.votes), auction(state, matches, state.rng)
    winner, bid = population.matches[place], population.weights[place]
    choice, serial = population.rules[winner].action, population.totals[0].serial
    rate = bid_rate(state, winner)
    for index in range(matches if settings.tax or not settings.niches else 0):
        slot = population.matches[index]
        if not settings.niches:
            population.rules[slot].used_at = population.totals[0].time
        if slot != winner and not (settings.niches and population.rules[slot].action == choice):
            pay(population, slot, -settings.tax * population.rules[slot].strength, journal.TAX)
    for slot in population.matches[: niches.list_backers(state, matches, winner)]:
        strength = population.rules[slot].strength
        pay(population, slot, -settings.tax * strength, journal.TAX)
        pay(population, slot, -bid_rate(state, slot) * strength, journal.BID)
        pay(population, slot, -settings.winner_tax * strength, journal.WINNER_TAX)
    # With niches, an exploring step does not cheat those who led up to it.
    settle(state, stream, highest if settings.niches else bid)
    if settings.niches:
        backers = match_action(population, situation, choice)
        list_action_set(population, state.streams, stream, backers, choice)
    else:
        state.streams.members[stream, 0], record.count = winner, 1
    record.serial, record.rate, record.expected = serial, rate, highest / rate if rate else 0.0
    return int(choice)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    population, settings, record = (
        state.population,
        state.settings[0],
        state.streams.records[stream],
    )
    record.reward = max(reward, 0.0)
    if record.reward:
        for slot in survivors(population, state.streams, stream):
            pay(population, slot, record.reward, journal.REWARD)
    if terminated or truncated:
        next_bid = 0.0
        if not terminated:  # the chain was cut, not ended
            vote(state, match(population, situation_of(state, stream, NOW)))
            next_bid = max(best_vote(state.votes), 0.0)
        settle(state, stream, next_bid)
    for slot in range(64 * population.totals[0].words if settings.life_tax else 0):
        if population.rules[slot].numerosity:
            pay(
                population,
                slot,
                -settings.life_tax * population.rules[slot].strength,
                journal.LIFE_TAX,
            )
    population.totals[0].time += 1
    is_due = settings.ga_period > 0 and population.totals[0].time % settings.ga_period == 0
    if settings.discovery and is_due and not settings.niches:
        breed_generation(state)


METHOD = Method(
    *("BucketBrigadeLCS", niches.RULE, 2, vote, sample, act, learn),
    lowest=niches.LOWEST,
    highest=niches.HIGHEST,
    # At the last auction: the winner's bid rate, and the strength behind the highest bid.
    stream=(("rate", "f8"), ("expected", "f8")),
)
