"""Bringing the rules into line with the planned payoffs.

A rule that is no longer accurate is deleted, and a stored step without a rule is covered by one
that is accurate on all that is stored. A genetic algorithm looks for accurate rules that cover
more. A rule's fitness is the number of stored steps that it is accurate on.
"""

import numpy as np

from lcs_agents.engine.discovery import cross_at_two_points, mutate_in_niche
from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.engine.matching import find_equal, match_action
from lcs_agents.engine.population import (
    CARE,
    CHANGE,
    RULE_FIELDS,
    VALUE,
    admit,
    any_slot,
    copy_rule,
    first_child,
    remove,
    shuffle_choices,
)
from lcs_agents.engine.rng import uniform
from lcs_agents.engine.state import State
from lcs_agents.methods.planning.buffer import is_known
from lcs_agents.methods.planning.induction import fit, generalise, specialise

RULE = np.dtype(
    [
        *RULE_FIELDS,
        ("error", "f8"),
        ("fitness", "f8"),
        ("quality", "f8"),  # the probability of the anticipated change
        ("rounds", "i8"),  # of the genetic algorithm, with this rule as the parent
        ("breeds_at", "i8"),  # the time of its next turn in the genetic algorithm
        ("needed_in", "i8"),  # the latest pass in which it was the fittest for some step
    ]
)
TOURNAMENT = 4


@kernel
def tournament(state: State, sign: int) -> int:
    """The fittest of a few rules drawn from the whole population; with sign -1, the least fit."""
    rules, winner = state.population.rules, any_slot(state.population, state.rng)
    for _ in range(TOURNAMENT - 1):
        rival = any_slot(state.population, state.rng)
        if sign * rules[rival].fitness > sign * rules[winner].fitness:
            winner = rival
    return winner


@kernel
def shape(state: State, child: int, state_id: int, action: int) -> float:
    """Make the child an accurate rule for a stored step, starting from the positions that it
    specifies, and return its fitness."""
    buffer, rule = state.extra, state.population.rules[child]
    pattern = state.population.patterns[child]
    change = buffer.changes[action, state_id]
    for word in range(pattern.shape[1]):
        pattern[CHANGE, word] = change[word] if len(change) else 0
        pattern[CARE, word] |= pattern[CHANGE, word]
        pattern[VALUE, word] = buffer.situations[state_id, word] & pattern[CARE, word]
    specialise(buffer, pattern, state_id, action, state.rng)
    generalise(buffer, pattern, state_id, action, state.rng)
    rule.action = action
    return float(rule.fitness) if fit(buffer, rule, pattern, False) else 0.0


@kernel
def insert_rule(state: State, child: int) -> None:
    population, settings = state.population, state.settings[0]
    equal = find_equal(population, child)
    if equal >= 0:
        remove(population, equal)
    while population.totals[0].size >= settings.population_size:
        remove(population, tournament(state, -1))
    rule = population.rules[admit(population, child)]
    rule.rounds, rule.breeds_at = 0, population.totals[0].time + settings.ga_threshold
    rule.needed_in = state.extra.counters[0].passes


@kernel
def cover(state: State, state_id: int, action: int) -> None:
    """Add a rule for a step that has none. What fit rules attend to is tried first."""
    population = state.population
    child, best = first_child(population), 0.0
    for _ in range(state.settings[0].drafts):
        if population.totals[0].size > 0:
            copy_rule(population, child, tournament(state, 1))
        else:
            for word in range(population.patterns.shape[2]):
                population.patterns[child, CARE, word] = 0
        fitness = shape(state, child, state_id, action)
        if fitness > best:
            best = fitness
            copy_rule(population, child + 1, child)
    if best > 0:
        insert_rule(state, child + 1)


@kernel
def breed(state: State, parent: int, state_id: int) -> None:
    """Cross the fittest rule for a step with a fit one from anywhere, and keep a fitter child."""
    population, settings = state.population, state.settings[0]
    rule, child = population.rules[parent], first_child(population)
    copy_rule(population, child, parent)
    copy_rule(population, child + 1, tournament(state, 1))
    if uniform(state.rng) < settings.crossover_probability:
        cross_at_two_points(population, state.rng)
    else:
        child += 1
    situation = state.extra.situations[state_id]
    mutate_in_niche(population, child, situation, settings.mutation_rate, state.rng)
    fitter = shape(state, child, state_id, rule.action) > rule.fitness
    # Each round doubles the wait, so a solved task costs little.
    rule.rounds += 1
    rule.breeds_at = population.totals[0].time + (settings.ga_threshold << min(rule.rounds, 30))
    if fitter:
        insert_rule(state, child)


@kernel
def replay(state: State, state_id: int, action: int) -> None:
    population, buffer = state.population, state.extra
    fittest = -1
    for index in range(match_action(population, buffer.situations[state_id], action)):
        slot = int(population.matches[index])
        rule = population.rules[slot]
        if fittest < 0 or rule.fitness > population.rules[fittest].fitness:
            fittest = slot
    if fittest < 0:
        cover(state, state_id, action)
        return
    population.rules[fittest].needed_in = buffer.counters[0].passes
    if population.totals[0].time >= population.rules[fittest].breeds_at:
        breed(state, fittest, state_id)


def _fit_rules(state: State, passes: int) -> None:
    population, buffer, counters = state.population, state.extra, state.extra.counters[0]
    is_fixed = not state.settings[0].discovery
    for slot in range(64 * population.totals[0].words):
        rule, pattern = population.rules[slot], population.patterns[slot]
        if rule.numerosity > 0 and not fit(buffer, rule, pattern, is_fixed) and not is_fixed:
            remove(population, slot)
    shuffle_choices(population, state.rng)
    for _ in range(0 if is_fixed else passes):
        counters.passes, serial = counters.passes + 1, population.totals[0].serial
        for state_id in range(counters.states - 1, -1, -1):
            for action in population.order:
                if is_known(buffer, state_id, action):
                    replay(state, state_id, action)
        for slot in range(64 * population.totals[0].words):
            rule = population.rules[slot]
            if rule.numerosity > 0 and rule.needed_in < counters.passes:
                remove(population, slot)
        if population.totals[0].serial == serial:
            break


fit_rules = entry_point(_fit_rules, "PlanningLCS")
