"""XCS as published: one update for each step, exploring and exploiting in alternate episodes."""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words
from lcs_agents.engine.discovery import cross_at_two_points, make_cover, mutate_in_niche
from lcs_agents.engine.jit import Record, kernel
from lcs_agents.engine.matching import find_equal, match
from lcs_agents.engine.population import (
    admit,
    any_allowed,
    copy_rule,
    first_child,
    is_as_general,
    remove,
    shuffle_choices,
    specificity,
)
from lcs_agents.engine.rng import Rng, uniform
from lcs_agents.engine.state import (
    NO_VOTE,
    Method,
    State,
    best_choice,
    best_vote,
    situation_of,
    vote_by_fitness,
)
from lcs_agents.engine.streams import BEFORE, NOW, list_action_set, survivors
from lcs_agents.methods.xcs.credit import (
    LEAST_FITNESS,
    RULE,
    error_threshold,
    renew_bound,
    trim,
    update_set,
)

INITIAL_FITNESS = 0.01
OFFSPRING_FITNESS = 0.1  # as a share of the parent's
COVERING_ROUNDS = 4  # deletion can undo covering when the population is tiny


@kernel
def add_rule(state: State, child: int) -> None:
    population = state.population
    population.rules[child].experience = 0
    population.rules[child].timestamp = population.totals[0].time
    slot = admit(population, child)
    population.totals[0].worth += population.rules[slot].fitness
    renew_bound(population, slot, state.settings[0])


@kernel
def add_copies(state: State, slot: int, copies: int) -> None:
    state.population.rules[slot].numerosity += copies
    state.population.totals[0].size += copies
    renew_bound(state.population, slot, state.settings[0])


@kernel
def cover(state: State, situation: Words) -> bool:
    """Add a rule for each action without a vote, and return whether there was any."""
    population, settings, missing = state.population, state.settings[0], 0
    for action in range(population.choices):
        missing += (state.votes[0, action] == NO_VOTE) & (population.allowed[action] > 0)
    if missing == 0:
        return False
    shuffle_choices(population, state.rng)
    for action in population.order:
        if state.votes[0, action] == NO_VOTE and population.allowed[action]:
            wildcards = settings.wildcard_probability
            child = make_cover(population, situation, action, wildcards, state.rng)
            rule = population.rules[child]
            rule.strength, rule.error, rule.fitness, rule.set_size = 0.0, 0.0, INITIAL_FITNESS, 1.0
            add_rule(state, child)
    return True


@kernel
def can_subsume(rule: Record, threshold: float, settings: Record) -> bool:
    return bool(rule.experience > settings.subsumption_threshold and rule.error < threshold)


@kernel
def subsume_in_set(state: State, members: NDArray[np.int64]) -> None:
    """The most general accurate, experienced rule absorbs those that it covers."""
    population, settings = state.population, state.settings[0]
    rules, patterns = population.rules, population.patterns
    threshold, general = error_threshold(population, settings), -1
    for slot in members:
        if can_subsume(rules[slot], threshold, settings) and (
            general < 0 or specificity(population, slot) < specificity(population, general)
        ):
            general = slot
    for slot in members:
        if general >= 0 and slot != general and is_as_general(patterns, general, slot):
            add_copies(state, general, rules[slot].numerosity)
            population.totals[0].worth -= rules[slot].fitness
            remove(population, slot)


@kernel
def spin_roulette(state: State, members: NDArray[np.int64]) -> int:
    total = 0.0
    for slot in members:
        total += state.population.rules[slot].fitness
    point = uniform(state.rng) * total
    for slot in members:
        point -= state.population.rules[slot].fitness
        if point < 0:
            break
    return int(slot)


@kernel
def select_parent(state: State, members: NDArray[np.int64]) -> int:
    """By fitness, or in a tournament that each copy enters with probability `tournament_share`."""
    if state.settings[0].selection:
        return spin_roulette(state, members)
    rules, stays_out = state.population.rules, 1 - state.settings[0].tournament_share
    winner, best = -1, 0.0
    while winner < 0:
        for slot in members:
            rule = rules[slot]
            # Only a rule that would lead needs its draw, and one draw stands for all its copies.
            leads = rule.fitness > best * rule.numerosity
            if leads and uniform(state.rng) >= stays_out**rule.numerosity:
                winner, best = slot, rule.fitness / rule.numerosity
    return winner


@kernel
def place_offspring(state: State, child: int, parents: tuple[int, int]) -> None:
    population, settings = state.population, state.settings[0]
    rules, threshold = population.rules, error_threshold(population, settings)
    for parent in parents:
        if (
            settings.ga_subsumption
            and rules[parent].action == rules[child].action
            and can_subsume(rules[parent], threshold, settings)
            and is_as_general(population.patterns, parent, child)
        ):
            add_copies(state, parent, 1)
            return
    equal = find_equal(population, child)
    if equal >= 0:
        add_copies(state, equal, 1)
    else:
        add_rule(state, child)


@kernel
def breed(state: State, members: NDArray[np.int64], situation: Words) -> None:
    """The niche genetic algorithm."""
    population, settings = state.population, state.settings[0]
    rules, child = population.rules, first_child(population)
    for slot in members:
        rules[slot].timestamp = population.totals[0].time
    parents = select_parent(state, members), select_parent(state, members)
    for each in range(2):
        copy_rule(population, child + each, parents[each])
        rules[child + each].fitness *= OFFSPRING_FITNESS / rules[child + each].numerosity
        rules[child + each].fitness = max(rules[child + each].fitness, LEAST_FITNESS)
    if uniform(state.rng) < settings.crossover_probability:
        cross_at_two_points(population, state.rng)
        one, other = rules[child], rules[child + 1]
        one.strength = other.strength = (one.strength + other.strength) / 2
        one.error = other.error = (one.error + other.error) / 2
        one.fitness = other.fitness = (one.fitness + other.fitness) / 2
    for each in range(2):
        mutate_in_niche(population, child + each, situation, settings.mutation_rate, state.rng)
        place_offspring(state, child + each, parents)
    trim(state)


@kernel
def is_due(state: State, members: NDArray[np.int64]) -> bool:
    """Whether the set's mean time since it last bred is over the threshold."""
    due = state.population.totals[0].time - state.settings[0].ga_threshold
    overdue = 0
    for slot in members:
        rule = state.population.rules[slot]
        overdue += (due - rule.timestamp) * rule.numerosity
    return overdue > 0


@kernel
def reinforce(state: State, stream: int, payoff: float, gradient: bool) -> bool:
    """Pay the waiting action set, and return whether the rules or `matches` may have changed."""
    population, settings = state.population, state.settings[0]
    members, record = survivors(population, state.streams, stream), state.streams.records[stream]
    if not record.exploring:
        population.totals[0].exploit_error += abs(payoff - record.predicted)
        population.totals[0].exploit_predictions += 1
    update_set(state, members, payoff, gradient)
    if not settings.discovery:
        return False
    if settings.action_set_subsumption:
        subsume_in_set(state, members)
        members = survivors(population, state.streams, stream)
    if state.streams.records[stream].exploring and is_due(state, members):
        breed(state, members, situation_of(state, stream, BEFORE))
        return True
    return bool(settings.action_set_subsumption)


@kernel
def look_ahead(state: State, stream: int) -> int:
    """Match, cover and vote in the situation NOW; return the size of the match set."""
    situation, rounds = situation_of(state, stream, NOW), 0
    while True:
        matches = match(state.population, situation)
        vote_by_fitness(state, matches)
        rounds += 1
        if not (state.settings[0].discovery and rounds <= COVERING_ROUNDS):
            return matches
        if not cover(state, situation):
            return matches
        trim(state)


@kernel
def discounted_best(state: State) -> float:
    best = best_vote(state.votes)
    return float(state.settings[0].gamma * best) if best > NO_VOTE else 0.0


@kernel
def any_choice(state: State, rng: Rng) -> int:
    """One of the choices that have a vote, or of all if none has."""
    best = best_vote(state.votes)
    while True:
        choice = any_allowed(state.population, rng)
        if state.votes[0, choice] > NO_VOTE or best == NO_VOTE:
            return choice


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    vote_by_fitness(state, matches)
    return any_choice(state, rng) if uniform(rng) < 0.5 else best_choice(state, rng)


@kernel
def act(state: State, stream: int) -> int:
    population, record = state.population, state.streams.records[stream]
    if record.steps == 0:
        record.exploring = population.totals[0].episodes % 2
    population.totals[0].time += record.exploring
    state.streams.records[-1].explored = record.exploring
    matches = look_ahead(state, stream)
    choice = any_choice(state, state.rng) if record.exploring else best_choice(state, state.rng)
    predicted = state.votes[0, choice] if state.votes[0, choice] > NO_VOTE else 0.0
    if record.steps > 0:
        payoff = record.reward + discounted_best(state)
        if reinforce(state, stream, payoff, state.settings[0].gradient):
            matches = match(population, situation_of(state, stream, NOW))
    list_action_set(population, state.streams, stream, matches, choice)
    record.predicted = predicted
    return choice


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    record = state.streams.records[stream]
    record.reward, record.earned = reward, reward + (record.earned if record.steps else 0.0)
    if (terminated or truncated) and not record.exploring:
        totals = state.population.totals[0]
        totals.exploit_problems += 1
        totals.exploit_steps += record.steps + 1
        totals.exploit_return += record.earned
    if truncated and not terminated:
        look_ahead(state, stream)
        reward += discounted_best(state)
    if terminated or truncated:
        is_multi_step = record.steps > 0 or not terminated
        reinforce(state, stream, reward, state.settings[0].gradient and is_multi_step)


_LOWEST = (("fitness", 1e-60), ("set_size", 1e-9), ("error", 0.0), ("experience", 0))
METHOD = Method(
    *("XCS", RULE, 2, vote_by_fitness, sample, act, learn, "fitness", _LOWEST),
    highest=(("fitness", 1e12), ("set_size", 1e12)),  # deletion votes must fit the sum tree
    stream=(("exploring", "i8"), ("predicted", "f8"), ("earned", "f8")),
    totals=(
        ("worth_ceiling", "f8"),  # a mean fitness up to which the deletion bounds hold
        *((f"exploit_{n}", "f8") for n in ("problems", "steps", "return", "predictions", "error")),
    ),
)
