"""Finding the rules that match a situation: the AND of one slice for each position."""

import numpy as np

from lcs_agents.engine.bits import Words, count_ones, lowest_bit, same_words
from lcs_agents.engine.blocks import BLOCK, both, load_block, store_block
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.population import CARE, VALUE, Population

RUN = 8  # divides 64, so a word never writes past its own share of the list


@kernel
def intersect(population: Population, among: int, situation: Words, words: int) -> None:
    """Leave in `found` the members of slice `among` that accept the situation."""
    slices = population.slices
    for first in range(0, words, BLOCK):
        block = load_block(slices[among], first)
        for part in range(len(situation)):
            values = situation[part]
            for position in range(64 * part, min(64 * part + 64, population.length)):
                accepting = slices[np.uint64(2 * position + (values & 1))]
                block = both(block, load_block(accepting, first))
                values >>= 1
        store_block(population.found, first, block)


@kernel
def match_among(population: Population, among: int, situation: Words) -> int:
    words, matches, count = population.totals[0].words, population.matches, 0
    intersect(population, among, situation, words)
    for word in range(words):
        slots, written = population.found[word], count
        count += count_ones(slots)
        # Writing a fixed run, past the last member, spares a mispredicted branch for each word.
        while True:
            for offset in range(RUN):
                matches[np.uint64(written + offset)] = 64 * word + lowest_bit(slots)
                slots &= slots - 1
            written += RUN
            if slots == 0:
                break
    return count


@kernel
def match(population: Population, situation: Words) -> int:
    """List the match set in `population.matches` and return its size. It has no rule for a choice
    that is forbidden."""
    matches = match_among(population, len(population.slices) - 1, situation)
    if not population.allowed[-1]:
        return matches
    kept = 0
    for index in range(matches):
        slot = population.matches[kept] = population.matches[index]
        kept += population.allowed[population.rules[slot].action] > 0
    return kept


@kernel
def match_action(population: Population, situation: Words, action: int) -> int:
    """As `match`, among the rules that advocate one action."""
    return match_among(population, 2 * population.length + action, situation)


@kernel
def find_equal(population: Population, child: int) -> int:
    """The slot of a rule with the child's condition and action, or -1. Overwrites `matches`."""
    patterns = population.patterns
    # An equal rule matches the situation that has 0 wherever the child has #.
    for index in range(
        match_action(population, patterns[child, VALUE], population.rules[child].action)
    ):
        slot = int(population.matches[index])
        if same_words(patterns[slot, CARE], patterns[child, CARE]):
            return slot
    return -1
