"""Goldberg's genetic algorithm: generations over the whole population, with crowding."""

from lcs_agents.engine.bits import count_ones
from lcs_agents.engine.discovery import cross_at_one_point, mutate_freely
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.population import CARE, VALUE, Population, any_slot, copy_rule, first_child
from lcs_agents.engine.state import State
from lcs_agents.engine.strength import (
    add_rule,
    delete_rule,
    draw_by_strength,
)

GENERATION_SHARE = 0.2
CROWDING_FACTOR = CROWDING_SUBPOPULATION = 3


@kernel
def mate(state: State, mother: int, father: int) -> float:
    """Cross two rules into the children, and return their mean strength."""
    population, child = state.population, first_child(state.population)
    copy_rule(population, child, mother)
    copy_rule(population, child + 1, father)
    cross_at_one_point(population, state.rng)
    return float(population.rules[mother].strength + population.rules[father].strength) / 2


@kernel
def differences(population: Population, first: int, second: int) -> int:
    patterns = population.patterns
    count = int(population.rules[first].action != population.rules[second].action)
    for word in range(patterns.shape[2]):
        care = patterns[first, CARE, word] ^ patterns[second, CARE, word]
        count += count_ones(care | (patterns[first, VALUE, word] ^ patterns[second, VALUE, word]))
    return count


@kernel
def crowded_out(state: State, child: int) -> int:
    """Of a few weak rules, the one most like the child."""
    population, closest = state.population, -1
    for _ in range(CROWDING_FACTOR):
        weakest = any_slot(population, state.rng)
        for _ in range(CROWDING_SUBPOPULATION - 1):
            rival = any_slot(population, state.rng)
            if population.rules[rival].strength < population.rules[weakest].strength:
                weakest = rival
        if closest < 0 or (
            differences(population, child, weakest) < differences(population, child, closest)
        ):
            closest = weakest
    return closest


@kernel
def breed_generation(state: State) -> None:
    population, settings, rng = state.population, state.settings[0], state.rng
    for _ in range(max(1, int(GENERATION_SHARE * population.totals[0].size / 2))):
        mother = draw_by_strength(population, rng)
        strength = mate(state, mother, draw_by_strength(population, rng))
        for child in range(first_child(population), len(population.rules)):
            mutate_freely(population, child, settings.mutation_rate, rng)
            if population.totals[0].size >= settings.population_size:
                delete_rule(population, crowded_out(state, child))
            add_rule(population, child, strength)
