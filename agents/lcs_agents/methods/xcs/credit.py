"""How XCS rates actions, updates an action set and deletes rules (Butz and Wilson 2001)."""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.jit import Record, kernel
from lcs_agents.engine.population import DELETION, RULE_FIELDS, Population, remove
from lcs_agents.engine.state import State
from lcs_agents.engine.sum_tree import allow_for, confirm, propose

RULE = np.dtype(
    [
        *RULE_FIELDS,  # strength is the payoff prediction
        ("error", "f8"),
        ("fitness", "f8"),
        ("set_size", "f8"),
        ("experience", "i8"),
        ("timestamp", "i8"),
    ]
)
LEAST_FITNESS = 1e-30  # keeps deletion votes finite
CEILING_ROOM = 1.25


@kernel
def error_threshold(population: Population, settings: Record) -> float:
    totals = population.totals[0]
    scale = totals.highest_reward - totals.lowest_reward
    return float(
        settings.tolerance * (scale if scale > 0 else max(abs(totals.lowest_reward), 1e-9))
    )


@kernel
def deletion_vote(rule: Record, mean_fitness: float, settings: Record) -> float:
    vote = float(rule.set_size * rule.numerosity)
    usual = mean_fitness * rule.numerosity
    unfit = (rule.experience > settings.deletion_threshold) & (
        rule.fitness < settings.unfit_share * usual
    )
    return vote * max(unfit * usual / rule.fitness, 1.0) if rule.numerosity else 0.0


@kernel
def renew_bound(population: Population, slot: int, settings: Record) -> None:
    """To be called when a rule's deletion vote may have risen."""
    vote = deletion_vote(population.rules[slot], population.totals[0].worth_ceiling, settings)
    allow_for(population.sum_trees[DELETION], slot, vote)


@kernel
def draw_for_deletion(state: State) -> int:
    """Roulette on the deletion votes.

    A vote grows with the population's mean fitness, so the sum tree's bounds are taken at a ceiling
    above that mean. Only when the mean passes the ceiling are they all renewed.
    """
    population, settings = state.population, state.settings[0]
    totals, tree = population.totals[0], population.sum_trees[DELETION]
    mean = totals.worth / totals.size
    if mean > totals.worth_ceiling:
        totals.worth_ceiling = CEILING_ROOM * mean
        for slot in range(64 * totals.words):
            renew_bound(population, slot, settings)
    totals.worth_ceiling = min(totals.worth_ceiling, CEILING_ROOM * mean)
    while True:
        slot = propose(tree, state.rng)
        rule = population.rules[slot]
        vote = deletion_vote(rule, mean, settings)
        if confirm(
            tree, slot, vote, deletion_vote(rule, totals.worth_ceiling, settings), state.rng
        ):
            return slot


@kernel
def trim(state: State) -> None:
    population = state.population
    totals = population.totals[0]
    while totals.size > state.settings[0].population_size:
        slot = draw_for_deletion(state)
        rule = population.rules[slot]
        if rule.numerosity > 1:
            rule.numerosity -= 1
            totals.size -= 1
        else:
            totals.worth -= rule.fitness
            remove(population, slot)


@kernel
def flushed(value: float) -> float:
    """Decay towards 0 would end in subnormal numbers, which are slow."""
    return value if abs(value) > 1e-200 else 0.0


@kernel
def accuracy(error: float, threshold: float, falloff: float, power: float) -> float:
    ratio = threshold / max(error, threshold)
    # The usual power goes without the cost of a general one.
    falloff *= ratio * (ratio * ratio) * (ratio * ratio) if power == 5 else ratio**power
    return 1.0 if error < threshold else max(falloff, LEAST_FITNESS)


@kernel
def update_set(state: State, members: NDArray[np.int64], payoff: float, gradient: bool) -> None:
    """Move the action set's predictions, errors, size estimates and fitnesses towards a payoff."""
    population, settings = state.population, state.settings[0]
    rules, accuracies, beta = population.rules, population.weights, settings.learning_rate
    falloff, power = settings.accuracy_falloff, settings.accuracy_power
    threshold = error_threshold(population, settings)
    size, total_fitness, total_accuracy, gained = 0, 0.0, 0.0, 0.0
    for index in range(len(members)):
        rule = rules[np.uint64(members[index])]
        size += rule.numerosity
        total_fitness += rule.fitness
    for index in range(len(members)):
        rule = rules[np.uint64(members[index])]
        rule.experience += 1
        rate = step = max(1 / rule.experience, beta)  # a young rule holds plain means
        if gradient and rate == beta:
            step *= rule.fitness / total_fitness
        prediction = rule.strength + step * (payoff - rule.strength)
        error = rule.error + rate * (abs(payoff - prediction) - rule.error)
        rule.strength, rule.error = flushed(prediction), flushed(error)
        rule.set_size += rate * (size - rule.set_size)
        accuracies[index] = accuracy(error, threshold, falloff, power) * rule.numerosity
        total_accuracy += accuracies[index]
    scale = 1 / total_accuracy if len(members) else 0.0
    for index in range(len(members)):
        rule = rules[np.uint64(members[index])]
        # In this form a fall by many orders of magnitude cannot round to 0.
        fitness = (1 - beta) * rule.fitness + beta * scale * accuracies[index]
        gained += fitness - rule.fitness
        rule.fitness = fitness
        renew_bound(population, members[index], settings)
    population.totals[0].worth += gained
