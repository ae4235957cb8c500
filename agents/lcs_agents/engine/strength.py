"""Discovery for the methods in which strength is both a rule's worth and its fitness."""

from lcs_agents.engine.bits import Words
from lcs_agents.engine.discovery import make_cover
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.journal import BIRTH, DEATH, is_traced, note
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import (
    BREEDING,
    DELETION,
    Population,
    admit,
    any_allowed,
    remove,
    shuffle_choices,
)
from lcs_agents.engine.rng import Rng, uniform
from lcs_agents.engine.state import State, clear_votes
from lcs_agents.engine.sum_tree import allow_for, confirm, propose

# Keeps 1 / strength finite, and decay out of the slow subnormal numbers.
NEGLIGIBLE = 1e-30


@kernel
def pay(population: Population, slot: int, amount: float, reason: int) -> None:
    """Change a rule's strength, for one of the journal's reasons. It cannot fall below 0."""
    if amount == 0 and reason != BIRTH:
        return
    old = population.rules[slot].strength
    strength = old + amount if old + amount >= NEGLIGIBLE else 0.0
    if is_traced(population):
        note(population, slot, reason, strength - old, 0.0)
    population.totals[0].worth += strength - old
    population.rules[slot].strength = strength
    allow_for(population.sum_trees[DELETION], slot, 1 / (strength + NEGLIGIBLE))
    allow_for(population.sum_trees[BREEDING], slot, strength + NEGLIGIBLE)


@kernel
def add_rule(population: Population, child: int, strength: float) -> None:
    population.rules[child].strength = 0.0
    pay(population, admit(population, child), strength, BIRTH)


@kernel
def delete_rule(population: Population, slot: int) -> None:
    if is_traced(population):
        note(population, slot, DEATH, -population.rules[slot].strength, 0.0)
    population.totals[0].worth -= population.rules[slot].strength
    remove(population, slot)


@kernel
def draw_by_strength(population: Population, rng: Rng) -> int:
    tree = population.sum_trees[BREEDING]
    while True:
        slot = propose(tree, rng)
        weight = population.rules[slot].strength + NEGLIGIBLE
        if confirm(tree, slot, weight, weight, rng):
            return slot


@kernel
def trim_weak(population: Population, size: int, rng: Rng) -> None:
    """Delete rules, by roulette on 1 / strength, until `size` are left."""
    tree = population.sum_trees[DELETION]
    while population.totals[0].size > size:
        slot = propose(tree, rng)
        weight = 1 / (population.rules[slot].strength + NEGLIGIBLE)
        if confirm(tree, slot, weight, weight, rng):
            delete_rule(population, slot)


@kernel
def draw_from_matches(population: Population, matches: int, rng: Rng) -> int:
    """Roulette on strength in a match set that is not empty."""
    total = 0.0
    for index in range(matches):
        total += population.rules[population.matches[index]].strength + NEGLIGIBLE
    point = uniform(rng) * total
    for index in range(matches):
        point -= population.rules[population.matches[index]].strength + NEGLIGIBLE
        if point < 0:
            break
    return int(population.matches[index])


@kernel
def cover_one_choice(state: State, situation: Words, strength: float) -> int:
    """Add a matching rule for a random choice, and return the new size of the match set."""
    population, settings = state.population, state.settings[0]
    trim_weak(population, settings.population_size - 1, state.rng)
    choice = any_allowed(population, state.rng)
    child = make_cover(population, situation, choice, settings.wildcard_probability, state.rng)
    add_rule(population, child, strength)
    return match(population, situation)


@kernel
def cover_every_choice(state: State, situation: Words, matches: int) -> int:
    """Add a rule for each choice that the match set lacks, and return its new size."""
    population, settings, present = state.population, state.settings[0], state.votes[1]
    clear_votes(state.votes)
    for index in range(matches):
        present[population.rules[population.matches[index]].action] = 1
    missing = 0
    for choice in range(population.choices):
        missing += (present[choice] == 0) & (population.allowed[choice] > 0)
    if missing == 0:
        return matches
    trim_weak(population, settings.population_size - missing, state.rng)
    shuffle_choices(population, state.rng)
    for choice in population.order:
        if present[choice] == 0 and population.allowed[choice]:
            wildcards = settings.wildcard_probability
            child = make_cover(population, situation, choice, wildcards, state.rng)
            add_rule(population, child, settings.initial_strength)
    return match(population, situation)
