"""The rule store: conditions, figures, and the bit slices that index them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import (
    Words,
    copy_words,
    get_bit,
    lowest_bit,
    put_bit,
    total_ones,
    words_for,
)
from lcs_agents.engine.blocks import BLOCK
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.rng import Rng, below
from lcs_agents.engine.sum_tree import set_bound

# The planes of a rule's pattern. CARE is 0 where the condition has #, and VALUE is 0 there too.
# CHANGE marks the bits that an anticipating rule expects to flip.
CARE, VALUE, CHANGE = 0, 1, 2
DELETION, BREEDING = 0, 1  # the sum trees
CHILDREN = 2  # the last rows of the store, where new rules are shaped before they are admitted

RULE_FIELDS = [("strength", "f8"), ("serial", "i8"), ("numerosity", "i8"), ("action", "i8")]
TOTALS_FIELDS = [
    ("size", "i8"),  # the sum of numerosities
    ("words", "i8"),  # words of a slice up to the last rule
    ("first_free", "i8"),  # no word before this one has a free slot
    ("serial", "i8"),  # the next rule's number
    ("time", "i8"),  # steps, as the method's genetic algorithm counts them
    ("episodes", "i8"),
    ("noted", "i8"),  # entries of the journal
    ("worth", "f8"),  # the sum of the figure that the method names
    ("lowest_reward", "f8"),
    ("highest_reward", "f8"),
]


class Population(NamedTuple):
    """Rules live in slots. A slice is a set of slots, 64 to a word.

    Slice 2i + v holds the slots that accept value v at position i (free slots accept everything),
    slice 2 * length + a the rules that advocate a, and the last slice all rules.
    """

    rules: np.recarray
    patterns: Words  # slot, plane, word
    slices: Words
    sum_trees: NDArray[np.float64]
    totals: np.recarray
    found: Words  # scratch: the slots of the latest look-up
    matches: NDArray[np.int64]  # scratch: the match set, as a list
    weights: NDArray[np.float64]  # scratch: one for each member of a set
    journal: np.recarray  # empty, except while the agent is traced
    journal_rules: np.recarray
    journal_patterns: Words
    groups: NDArray[
        np.int64
    ]  # start, stop and count: a number in binary or, with count 0, in ranges
    allowed: NDArray[np.uint8]  # for each choice; the last entry is 1 if any is forbidden
    order: NDArray[np.int64]  # scratch: choices, in random order
    length: int
    choices: int
    size: int  # the most rules, counting copies


def new_population(
    size: int, length: int, choices: int, rule: np.dtype, planes: int, own: Sequence[Any] = ()
) -> Population:
    needed = size + choices + CHILDREN  # newcomers join before the surplus is deleted
    slots = 64 * BLOCK * -(-needed // (64 * BLOCK))
    slices = np.zeros((2 * length + choices + 1, slots // 64), np.int64)
    slices[: 2 * length] = -1
    totals = np.zeros(1, [*TOTALS_FIELDS, *own])
    totals["highest_reward"] = -1  # below the lowest, until there has been a reward
    return Population(
        rules=np.zeros(slots + CHILDREN, rule),  # type: ignore[arg-type]
        patterns=np.zeros((slots + CHILDREN, planes, words_for(length)), np.int64),
        slices=slices,
        sum_trees=np.zeros((2, 2 * slots)),
        totals=totals,  # type: ignore[arg-type]
        found=np.zeros(slots // 64, np.int64),
        matches=np.zeros(slots, np.int64),
        weights=np.zeros(slots),
        journal=np.zeros(0, [("reason", "i8"), ("amount", "f8"), ("noise", "f8")]),  # type: ignore[arg-type]
        journal_rules=np.zeros(0, rule),  # type: ignore[arg-type]
        journal_patterns=np.zeros((0, planes, words_for(length)), np.int64),
        groups=np.zeros((0, 3), np.int64),
        allowed=np.array([1] * choices + [0], np.uint8),
        order=np.arange(choices),
        length=length,
        choices=choices,
        size=size,
    )


@kernel
def first_child(population: Population) -> int:
    return len(population.rules) - CHILDREN


@kernel
def copy_rule(population: Population, target: int, source: int) -> None:
    population.rules[target] = population.rules[source]
    for plane in range(population.patterns.shape[1]):
        copy_words(population.patterns[target, plane], population.patterns[source, plane])


@kernel
def index_rule(population: Population, slot: int, present: int) -> None:
    slices, pattern = population.slices, population.patterns[slot]
    for word in range(pattern.shape[1]):
        specified = pattern[CARE, word]
        while specified:
            position = 64 * word + lowest_bit(specified)
            specified &= specified - 1
            refused = 1 - get_bit(pattern[VALUE], position)
            put_bit(slices[2 * position + refused], slot, 1 - present)
    put_bit(slices[2 * population.length + population.rules[slot].action], slot, present)
    put_bit(slices[-1], slot, present)


@kernel
def admit(population: Population, child: int) -> int:
    """Copy a child into the lowest free slot, which keeps the slices short, and return it."""
    totals, taken = population.totals[0], population.slices[-1]
    while taken[totals.first_free] == -1:
        totals.first_free += 1
    slot = 64 * totals.first_free + lowest_bit(~taken[totals.first_free])
    copy_rule(population, slot, child)
    population.rules[slot].numerosity = 1
    population.rules[slot].serial = totals.serial
    index_rule(population, slot, 1)
    totals.serial += 1
    totals.size += 1
    totals.words = max(totals.words, totals.first_free + 1)
    return slot


@kernel
def remove(population: Population, slot: int) -> None:
    """Delete a rule with all its copies."""
    totals = population.totals[0]
    totals.size -= population.rules[slot].numerosity
    population.rules[slot].numerosity = 0
    index_rule(population, slot, 0)
    for sum_tree in range(len(population.sum_trees)):
        if population.sum_trees[sum_tree, len(population.matches) + slot] > 0:
            set_bound(population.sum_trees[sum_tree], slot, 0.0)
    totals.first_free = min(totals.first_free, slot >> 6)
    while totals.words > 0 and population.slices[-1, totals.words - 1] == 0:
        totals.words -= 1


@kernel
def specificity(population: Population, slot: int) -> int:
    return total_ones(population.patterns[slot, CARE])


@kernel
def is_as_general(patterns: Words, general: int, specific: int) -> bool:
    """Whether the first rule matches every situation that the second does."""
    misfit = 0
    for word in range(patterns.shape[2]):
        differs = patterns[general, VALUE, word] ^ patterns[specific, VALUE, word]
        misfit |= patterns[general, CARE, word] & (differs | ~patterns[specific, CARE, word])
    return misfit == 0


@kernel
def any_slot(population: Population, rng: Rng) -> int:
    """A rule drawn uniformly from a population that is not empty."""
    while True:
        slot = below(rng, 64 * population.totals[0].words)
        if population.rules[slot].numerosity > 0:
            return slot


@kernel
def any_allowed(population: Population, rng: Rng) -> int:
    """A choice drawn uniformly from those that the env's mask allows."""
    while True:
        choice = below(rng, population.choices)
        if population.allowed[choice]:
            return choice


@kernel
def shuffle_choices(population: Population, rng: Rng) -> None:
    """Fill `order`. Going through choices by their numbers would favour the first ones."""
    for choice in range(population.choices):
        other = below(rng, choice + 1)
        population.order[choice] = population.order[other]
        population.order[other] = choice
