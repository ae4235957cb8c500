"""General rules from strengths alone: what proportional credit and the brigade add by default.

All the rules that back an action are paid for it. A rule that is paid less than it stands for is
fined, so a general rule is worth about what it earns where it earns least. Where the general rules
are wrong about one situation, an exception for just that situation overrules them.
"""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words
from lcs_agents.engine.discovery import make_cover, toggle_positions
from lcs_agents.engine.jit import Record, kernel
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
from lcs_agents.engine.state import State, best_vote, clear_votes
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
def mark_exceptions(state: State, matches: int) -> None:
    """Set `votes[1]` for each choice that has an exception in the match set."""
    clear_votes(state.votes)
    for index in range(matches):
        rule = state.population.rules[state.population.matches[index]]
        state.votes[1, rule.action] += rule.exception


@kernel
def standing(state: State, rule: Record) -> float:
    """The strength that a matching rule can put forward, after `mark_exceptions`."""
    if state.votes[1, rule.action] > 0 and not rule.exception:
        return OVERRULED
    return float(rule.strength * (1 - rule.doubt))


@kernel
def vote_by_standing(state: State, matches: int) -> None:
    mark_exceptions(state, matches)
    for index in range(matches):
        rule = state.population.rules[state.population.matches[index]]
        state.votes[0, rule.action] = max(state.votes[0, rule.action], standing(state, rule))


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
    """Add a rule for each choice that the match set lacks, and return its new size.

    Exceptions count as used, as they are needed wherever their situation keeps coming back.
    """
    for slot in state.population.matches[:matches]:
        if state.population.rules[slot].exception:
            state.population.rules[slot].used_at = state.population.totals[0].time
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
            has_exception, rate = (
                True,
                settings.exception_bonus if gap > 0 else settings.exception_fine,
            )
        else:
            expected = max(expected, rule.strength * (1 - rule.doubt))
            strongest, waited = max(strongest, rule.strength), waited + time - rule.bred_at
            rate = rule.doubt if gap > 0 else max(rule.doubt, settings.overbid_fine)
            backers[general], general = slot, general + 1
        if rate * gap != 0:
            pay(population, slot, rate * gap, BONUS if gap > 0 else FINE)
        rule.doubt, rule.used_at = rule.doubt / (1 + rule.doubt), time
    if not (settings.discovery and settings.niches):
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
