"""Finding the rules that match a situation: the AND of one slice for each position."""

from lcs_agents.engine.bits import Words, get_bit, lowest_bit, same_words
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.population import CARE, VALUE, Population


@kernel
def intersect(slices: Words, among: int, situation: Words, length: int, found: Words) -> None:
    """Leave in `found` the members of slice `among` that accept the situation."""
    start = slices[among]
    for word in range(len(found)):
        found[word] = start[word]
    last = length - 1
    for position in range(0, length, 4):  # four slices a pass spare three in four stores
        second, third = min(position + 1, last), min(position + 2, last)
        fourth = min(position + 3, last)
        a = slices[2 * position + get_bit(situation, position)]
        b = slices[2 * second + get_bit(situation, second)]
        c = slices[2 * third + get_bit(situation, third)]
        d = slices[2 * fourth + get_bit(situation, fourth)]
        for word in range(len(found)):
            found[word] &= a[word] & b[word] & c[word] & d[word]


@kernel
def match_among(population: Population, among: int, situation: Words) -> int:
    found = population.found[: population.totals[0].words]
    intersect(population.slices, among, situation, population.length, found)
    count = 0
    for word in range(len(found)):
        slots = found[word]
        while slots:
            population.matches[count] = 64 * word + lowest_bit(slots)
            slots &= slots - 1
            count += 1
    return count


@kernel
def match(population: Population, situation: Words) -> int:
    """List the match set in `population.matches` and return its size."""
    return match_among(population, len(population.slices) - 1, situation)


@kernel
def match_action(population: Population, situation: Words, action: int) -> int:
    """As `match`, among the rules that advocate one action."""
    return match_among(population, 2 * population.length + action, situation)


@kernel
def find_equal(population: Population, draft: int) -> int:
    """The slot of a rule with the draft's condition and action, or -1. Overwrites `matches`."""
    patterns = population.patterns
    # An equal rule matches the situation that has 0 wherever the draft has #.
    for index in range(
        match_action(population, patterns[draft, VALUE], population.rules[draft].action)
    ):
        slot = int(population.matches[index])
        if same_words(patterns[slot, CARE], patterns[draft, CARE]):
            return slot
    return -1
