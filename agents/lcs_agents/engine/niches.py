"""General rules from strengths alone: what proportional credit and the brigade add by default.

All the rules that back an action are paid for it, and breed among themselves. Where the general
rules are wrong about one situation, an exception for just that situation overrules them.
"""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words
from lcs_agents.engine.discovery import make_cover, toggle_positions
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.journal import BONUS, FINE
from lcs_agents.engine.matching import find_equal, match_among
from lcs_agents.engine.population import (
    CARE,
    RULE_FIELDS,
    VALUE,
    Population,
    any_slot,
    copy_rule,
    first_child,
    is_as_general,
)
from lcs_agents.engine.rng import below, random_word
from lcs_agents.engine.state import NO_VOTE, State, best_vote
from lcs_agents.engine.strength import add_rule, cover_every_choice, delete_rule, pay

Slots = NDArray[np.int64]
RULE = np.dtype(
    [
        *RULE_FIELDS,
        ("doubt", "f8"),  # 1 / (1 + uses) in a discovered rule, and 0 in a given one
        ("exception", "i8"),
        ("used_at", "i8"),
        ("bred_at", "i8"),
    ]
)
LOWEST = (("strength", 0.0), ("doubt", 0.0), ("exception", 0))
HIGHEST = (("doubt", 1.0), ("exception", 1))  # a standing below 0 would pass for OVERRULED
OVERRULED = -1.0
SURPRISE = 0.13  # of the best vote: a larger error calls for a new rule
PROMISING = 0.8  # of the best vote: only steps worth that much breed
PROVEN_DOUBT = 1 / 16
STALE_STEPS = 3000


@kernel
def open_vote(state: State) -> None:
    """Until `close_vote`, the first row is for general rules and the second for exceptions."""
    for choice in range(state.votes.shape[1]):
        state.votes[0, choice] = state.votes[1, choice] = NO_VOTE


@kernel
def put_forward(state: State, index: int, rate: float) -> None:
    """That share of a matching rule's standing. It is also left in `weights`."""
    rule = state.population.rules[np.uint64(state.population.matches[index])]
    rank, choice = np.uint64(rule.exception), np.uint64(rule.action)
    offer = state.population.weights[index] = rate * (rule.strength * (1 - rule.doubt))
    state.votes[rank, choice] = max(state.votes[rank, choice], offer)


@kernel
def close_vote(state: State) -> None:
    """Leave each choice's vote in the first row, and in the second whether it is an exception's."""
    votes = state.votes
    for choice in range(votes.shape[1]):
        has_exception = votes[1, choice] > NO_VOTE
        votes[0, choice], votes[1, choice] = votes[np.uint64(has_exception), choice], has_exception


@kernel
def offer_of(state: State, index: int) -> float:
    """What a matching rule has put forward, unless an exception overrules it."""
    rule = state.population.rules[state.population.matches[index]]
    is_overruled = state.votes[1, rule.action] > rule.exception
    return OVERRULED if is_overruled else float(state.population.weights[index])


@kernel
def vote_by_standing(state: State, matches: int) -> None:
    open_vote(state)
    for index in range(matches):
        put_forward(state, index, 1.0)
    close_vote(state)


@kernel
def lacks_a_choice(state: State) -> bool:
    """After a vote: whether an allowed choice has no rule."""
    lacks = False
    for choice in range(state.population.choices):
        lacks |= (state.votes[0, choice] == NO_VOTE) & (state.population.allowed[choice] > 0)
    return lacks


@kernel
def list_backers(state: State, matches: int, winner: int) -> int:
    """Cut the match set down to the rules that pay for the winner's choice, and return how many.

    Exceptions count as used, as they are needed wherever their situation keeps coming back.
    """
    population, count = state.population, 0
    choice, time = population.rules[winner].action, population.totals[0].time
    for index in range(matches):
        slot = population.matches[np.uint64(count)] = population.matches[index]
        rule = population.rules[np.uint64(slot)]
        rule.used_at = time if rule.exception else rule.used_at
        count += rule.action == choice if state.settings[0].niches else slot == winner
    return count


@kernel
def make_room(state: State, newcomers: int) -> None:
    """Delete rules that have long gone unused."""
    population = state.population
    while population.totals[0].size > max(state.settings[0].population_size - newcomers, 0):
        slot = any_slot(population, state.rng)
        for _ in range(5):
            rival = any_slot(population, state.rng)
            if population.rules[rival].used_at < population.rules[slot].used_at:
                slot = rival
        delete_rule(population, slot)


@kernel
def prepare_child(population: Population, child: int, doubt: float, exception: int) -> None:
    rule = population.rules[child]
    rule.doubt, rule.exception = doubt, exception
    rule.used_at = rule.bred_at = population.totals[0].time


@kernel
def cover(state: State, situation: Words, matches: int) -> int:
    """Add a rule for each choice that the match set lacks, and return its new size."""
    doubt = 0.5 if state.settings[0].niches else 0.0
    prepare_child(state.population, first_child(state.population), doubt, 0)
    return cover_every_choice(state, situation, matches)


@kernel
def add_new(state: State, child: int, strength: float) -> None:
    """If the rule is there already, it takes on the child's rank and higher strength instead."""
    population = state.population
    equal, rule = find_equal(population, child), population.rules[child]
    if equal < 0:
        make_room(state, 1 + population.choices)
        add_rule(population, child, strength)
    elif rule.exception or strength > population.rules[equal].strength:
        gap = strength - population.rules[equal].strength
        pay(population, equal, gap, BONUS if gap > 0 else FINE)
        if rule.exception:
            prepare_child(population, equal, 0.0, 1)


@kernel
def review(
    state: State, backers: Slots, situation: Words, choice: int, earned: float, best: float
) -> None:
    """Judge a step's backers once it has been paid for, and discover rules from it.

    `earned` is the strength that such steps would sustain, and `best` the highest that was put
    forward for any choice.
    """
    population, settings = state.population, state.settings[0]
    time, general, has_exception = population.totals[0].time, 0, False
    expected, strongest, waited = 0.0, 0.0, 0
    for slot in backers:
        rule = population.rules[slot]
        gap = earned - rule.strength
        if rule.exception:
            has_exception = True
            rate = settings.exception_bonus if gap > 0 else settings.exception_fine
        else:
            expected = max(expected, rule.strength * (1 - rule.doubt))
            strongest, waited = max(strongest, rule.strength), waited + time - rule.bred_at
            rate = rule.doubt
            backers[general], general = slot, general + 1
        if rate * gap != 0:
            pay(population, slot, rate * gap, BONUS if gap > 0 else FINE)
        rule.doubt, rule.used_at = rule.doubt / (1 + rule.doubt), time
    if not settings.discovery:
        return
    is_promising = earned > 0 and earned >= PROMISING * best
    if is_promising and settings.ga_period and waited > settings.ga_period * general:
        breed(state, backers[:general], situation, earned)
    if (
        settings.exceptions
        and not has_exception
        and abs(earned - expected) > SURPRISE * max(best, earned)
    ):
        child = make_cover(population, situation, choice, 0.0, state.rng)
        prepare_child(population, child, 0.0, 1)
        add_new(state, child, earned)
    if is_promising and earned > (1 + SURPRISE) * strongest:
        child = make_cover(population, situation, choice, settings.wildcard_probability, state.rng)
        prepare_child(population, child, 0.5, 0)
        add_new(state, child, earned)
    for _ in range(2):
        drop_if_needless(state, any_slot(population, state.rng))


@kernel
def drop_if_needless(state: State, slot: int) -> None:
    """Delete a rule that has long gone unused: a general one that was hardly ever tested, or an
    exception if the general rules now choose as well."""
    population, rule = state.population, state.population.rules[slot]
    if population.totals[0].time - rule.used_at < STALE_STEPS:
        return
    if not rule.exception:
        if rule.doubt > PROVEN_DOUBT:
            delete_rule(population, slot)
        return
    matches = match_among(population, len(population.slices) - 1, population.patterns[slot, VALUE])
    vote_by_standing(state, matches)
    best, general = best_vote(state.votes), 0.0
    for index in range(matches):
        other = population.rules[population.matches[index]]
        if other.action == rule.action and not other.exception:
            general = max(general, other.strength * (1 - other.doubt))
    both_lose = max(general, rule.strength) < PROMISING * best
    if both_lose or abs(general - rule.strength) <= SURPRISE / 2 * best:
        delete_rule(population, slot)


@kernel
def select_parent(state: State, niche: Slots) -> int:
    """A tournament among half of the niche."""
    rules, winner, best = state.population.rules, -1, -1.0
    for _ in range(1 + len(niche) // 2):
        slot = niche[below(state.rng, len(niche))]
        if rules[slot].strength * (1 - rules[slot].doubt) > best:
            winner, best = slot, rules[slot].strength * (1 - rules[slot].doubt)
    return winner


@kernel
def breed(state: State, niche: Slots, situation: Words, earned: float) -> None:
    """Uniform crossover and mutation of two parents, and then the weakest make way."""
    population, settings, rng = state.population, state.settings[0], state.rng
    rules, patterns, child = population.rules, population.patterns, first_child(population)
    parents = select_parent(state, niche), select_parent(state, niche)
    for slot in niche:
        rules[slot].bred_at = population.totals[0].time
    for each in range(2):
        copy_rule(population, child + each, parents[each])
        prepare_child(population, child + each, 1.0, 0)
    for word in range(len(situation)):
        swapped = (patterns[child, CARE, word] ^ patterns[child + 1, CARE, word]) & random_word(rng)
        for each in range(child, child + 2):
            patterns[each, CARE, word] ^= swapped
            patterns[each, VALUE, word] = patterns[each, CARE, word] & situation[word]
    wanted = 0
    for each in range(2):
        toggle_positions(population, child + each, situation, settings.mutation_rate, rng)
        is_subsumed = False
        for parent in parents:
            is_proven = (
                rules[parent].doubt < PROVEN_DOUBT and rules[parent].strength >= 0.95 * earned
            )
            is_subsumed |= is_proven and is_as_general(patterns, parent, child + each)
        wanted |= (not is_subsumed) << each
    for size in range(len(niche), settings.niche_size, -1):
        weakest, lowest = 0, np.inf
        for index in range(size):
            rule = rules[niche[index]]
            if rule.strength * (1 - rule.doubt / 100) < lowest:  # of equals, the least used
                weakest, lowest = index, rule.strength * (1 - rule.doubt / 100)
        delete_rule(population, niche[weakest])
        niche[weakest] = niche[size - 1]
    for each in range(2):
        if wanted >> each & 1:
            add_new(state, child + each, 0.0)
