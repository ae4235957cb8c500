"""Shaping new conditions: covering, crossover and mutation, all done in the spare rows."""

from lcs_agents.engine.bits import Words, get_bit, put_bit
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.population import CARE, VALUE, Population, first_child
from lcs_agents.engine.rng import Rng, below, failures_before_success, uniform


@kernel
def specify(pattern: Words, position: int, situation: Words) -> None:
    put_bit(pattern[CARE], position, 1)
    put_bit(pattern[VALUE], position, get_bit(situation, position))


@kernel
def unspecify(pattern: Words, position: int) -> None:
    put_bit(pattern[CARE], position, 0)
    put_bit(pattern[VALUE], position, 0)


@kernel
def make_cover(
    population: Population, situation: Words, action: int, wildcard_probability: float, rng: Rng
) -> int:
    """Make a child that matches the situation. Its figures are left to the method."""
    child = first_child(population)
    pattern = population.patterns[child]
    for plane in range(len(pattern)):
        for word in range(pattern.shape[1]):
            pattern[plane, word] = 0
    for position in range(population.length):
        if uniform(rng) >= wildcard_probability:
            specify(pattern, position, situation)
    population.rules[child].action = action
    return child


@kernel
def swap_span(population: Population, start: int, stop: int) -> None:
    """Exchange positions [start, stop) between the two children."""
    patterns, child = population.patterns, first_child(population)
    for word in range(start >> 6, (stop + 63) >> 6):
        low, high = max(start - 64 * word, 0), min(stop - 64 * word, 64)
        span = (-1 << low) & (-1 if high == 64 else ~(-1 << high))
        for plane in range(VALUE + 1):
            differs = (patterns[child, plane, word] ^ patterns[child + 1, plane, word]) & span
            patterns[child, plane, word] ^= differs
            patterns[child + 1, plane, word] ^= differs


@kernel
def cross_at_one_point(population: Population, rng: Rng) -> None:
    swap_span(population, 1 + below(rng, population.length - 1), population.length)


@kernel
def cross_at_two_points(population: Population, rng: Rng) -> None:
    first, second = below(rng, population.length + 1), below(rng, population.length + 1)
    swap_span(population, min(first, second), max(first, second))


@kernel
def mutate_action(population: Population, child: int, rate: float, rng: Rng) -> None:
    if uniform(rng) < rate:
        rule = population.rules[child]
        rule.action = (rule.action + 1 + below(rng, population.choices - 1)) % population.choices


@kernel
def mutate_in_niche(
    population: Population, child: int, situation: Words, rate: float, rng: Rng
) -> None:
    toggle_positions(population, child, situation, rate, rng)
    mutate_action(population, child, rate, rng)


@kernel
def toggle_positions(
    population: Population, child: int, situation: Words, rate: float, rng: Rng
) -> None:
    """Flip positions between # and the situation's value, so that the rule still matches."""
    pattern = population.patterns[child]
    position = failures_before_success(rng, rate)
    while position < population.length:
        if get_bit(pattern[CARE], position):
            unspecify(pattern, position)
        else:
            specify(pattern, position, situation)
        position += 1 + failures_before_success(rng, rate)


@kernel
def mutate_freely(population: Population, child: int, rate: float, rng: Rng) -> None:
    """Change positions to either of the two other symbols."""
    pattern = population.patterns[child]
    position = failures_before_success(rng, rate)
    while position < population.length:
        symbol = get_bit(pattern[CARE], position) + get_bit(pattern[VALUE], position)  # #, 0, 1
        symbol = (symbol + 1 + below(rng, 2)) % 3
        put_bit(pattern[CARE], position, int(symbol > 0))
        put_bit(pattern[VALUE], position, int(symbol == 2))
        position += 1 + failures_before_success(rng, rate)
    make_possible(population, child)
    mutate_action(population, child, rate, rng)


@kernel
def make_possible(population: Population, child: int) -> None:
    """Turn into # whatever no value could match, such as "above 2 and at most 1"."""
    pattern = population.patterns[child]
    for group in range(len(population.groups)):
        start, stop, count = (
            population.groups[group, 0],
            population.groups[group, 1],
            population.groups[group, 2],
        )
        least, is_capped = 0, False
        for position in range(start, stop):
            is_capped |= get_bit(pattern[CARE], position) > get_bit(pattern[VALUE], position)
            worth = get_bit(pattern[VALUE], position) << min(stop - 1 - position, 62)
            if worth and (least + worth >= count if count else is_capped):
                unspecify(pattern, position)
            elif count:
                least += worth
