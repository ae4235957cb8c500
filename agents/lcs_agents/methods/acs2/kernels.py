"""ACS2 as published (Butz and Stolzmann 2002), with each bit as an attribute.

A rule's strength is its quality q, and its mark the values of the situations in which it failed.
"""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, get_bit, put_bit, same_words, total_ones
from lcs_agents.engine.discovery import cross_at_two_points, make_cover, specify, unspecify
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match, match_action
from lcs_agents.engine.population import (
    CARE,
    CHANGE,
    RULE_FIELDS,
    VALUE,
    admit,
    any_slot,
    copy_rule,
    first_child,
    is_as_general,
    remove,
    specificity,
)
from lcs_agents.engine.rng import Rng, below, uniform
from lcs_agents.engine.state import (
    NO_VOTE,
    Method,
    State,
    best_or_any,
    best_vote,
    clear_votes,
    situation_of,
)
from lcs_agents.engine.streams import BEFORE, NOW, SCRATCH, list_action_set, survivors

RULE = np.dtype([*RULE_FIELDS, ("payoff", "f8"), ("experience", "i8"), ("timestamp", "i8")])
MARK = 3  # the planes MARK and MARK + 1 hold the positions marked with 0 and with 1
INITIAL_QUALITY = 0.5


@kernel
def vote(state: State, matches: int) -> None:
    """Quality times payoff, among the rules that expect something to change."""
    clear_votes(state.votes)
    for index in range(matches):
        slot = state.population.matches[index]
        rule = state.population.rules[slot]
        if total_ones(state.population.patterns[slot, CHANGE]):
            best = max(state.votes[0, rule.action], rule.strength * rule.payoff)
            state.votes[0, rule.action] = best


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    vote(state, matches)
    return best_or_any(state, rng)


@kernel
def is_marked(pattern: Words) -> bool:
    return total_ones(pattern[MARK]) + total_ones(pattern[MARK + 1]) > 0


@kernel
def copy_unmarked(state: State, child: int, parent: int) -> None:
    copy_rule(state.population, child, parent)
    pattern = state.population.patterns[child]
    for word in range(pattern.shape[1]):
        pattern[MARK, word] = pattern[MARK + 1, word] = 0


@kernel
def specify_differences(state: State, child: int, parent: int, situation: Words) -> bool:
    """Specify what tells the situation from the parent's mark; False if nothing does."""
    pattern, mark = state.population.patterns[child], state.population.patterns[parent, MARK:]
    clear, chosen, mixed = 0, 0, 0
    for position in range(state.population.length):
        value = get_bit(situation, position)
        if get_bit(mark[1 - value], position) and not get_bit(mark[value], position):
            clear += 1
            chosen = position if below(state.rng, clear) == 0 else chosen
    if clear:
        specify(pattern, chosen, situation)
        return True
    for position in range(state.population.length):
        if get_bit(mark[0], position) and get_bit(mark[1], position):
            specify(pattern, position, situation)
            mixed += 1
    return mixed > 0


@kernel
def specify_change(pattern: Words, situation: Words, change: Words) -> bool:
    """Widen the effect to the change that happened; False if it foresaw one that did not."""
    for word in range(len(change)):
        if pattern[CHANGE, word] & ~change[word]:
            return False
        pattern[CHANGE, word] = change[word]
        pattern[CARE, word] |= change[word]
        pattern[VALUE, word] = situation[word] & pattern[CARE, word]
    return True


@kernel
def find_stand_in(state: State, child: int, situation: Words) -> int:
    """The most general reliable rule that subsumes the child, else an equal one, else -1."""
    population, settings = state.population, state.settings[0]
    patterns, found = population.patterns, -1
    for index in range(match_action(population, situation, population.rules[child].action)):
        slot = int(population.matches[index])
        rule = population.rules[slot]
        same_effect = same_words(patterns[slot, CHANGE], patterns[child, CHANGE])
        if not (same_effect and is_as_general(patterns, slot, child)):
            continue
        subsumes = (
            rule.experience > settings.subsumption_threshold
            and rule.strength > settings.reliability_threshold
            and not is_marked(patterns[slot])
        )
        if (subsumes or same_words(patterns[slot, CARE], patterns[child, CARE])) and (
            found < 0 or specificity(population, slot) < specificity(population, found)
        ):
            found = slot
    return found


@kernel
def add_rule(state: State, child: int) -> None:
    population = state.population
    while population.totals[0].size >= state.settings[0].population_size:
        remove(population, any_slot(population, state.rng))
    population.rules[child].experience = 1
    population.rules[child].timestamp = population.totals[0].time
    admit(population, child)


@kernel
def add_anticipation(state: State, child: int, situation: Words) -> None:
    rules, old = state.population.rules, find_stand_in(state, child, situation)
    if old >= 0:
        rules[old].strength += state.settings[0].learning_rate * (1 - rules[old].strength)
    else:
        rules[child].strength = max(rules[child].strength, INITIAL_QUALITY)
        add_rule(state, child)


@kernel
def learn_anticipations(state: State, stream: int, change: Words) -> None:
    """The anticipatory learning process."""
    population, settings, record = (
        state.population,
        state.settings[0],
        state.streams.records[stream],
    )
    situation, child = situation_of(state, stream, BEFORE), first_child(population)
    foreseen = False
    for slot in survivors(population, state.streams, stream):
        rule, pattern = population.rules[slot], population.patterns[slot]
        if rule.numerosity == 0 or rule.serial >= record.serial:  # gave way to a new rule
            continue
        rule.experience += 1
        copy_unmarked(state, child, slot)
        if same_words(pattern[CHANGE], change):
            foreseen = True
            has_child = settings.discovery and specify_differences(state, child, slot, situation)
            if not has_child:
                rule.strength += settings.learning_rate * (1 - rule.strength)
        else:
            rule.strength -= settings.learning_rate * rule.strength
            population.rules[child].strength = rule.strength
            for position in range(population.length):
                put_bit(pattern[MARK + get_bit(situation, position)], position, 1)
            offspring = population.patterns[child]
            has_child = settings.discovery and specify_change(offspring, situation, change)
            if settings.discovery and rule.strength < settings.inadequacy_threshold:
                remove(population, slot)
        if has_child:
            add_anticipation(state, child, situation)
    if settings.discovery and not foreseen:
        make_cover(population, situation, record.choice, 1.0, state.rng)
        specify_change(population.patterns[child], situation, change)
        population.rules[child].strength, population.rules[child].payoff = 0.0, 0.0
        add_anticipation(state, child, situation)


@kernel
def select_parent(state: State, members: NDArray[np.int64]) -> int:
    """Roulette on the cube of quality."""
    rules, total = state.population.rules, 0.0
    for slot in members:
        total += rules[slot].numerosity * rules[slot].strength ** 3
    point = uniform(state.rng) * total
    for slot in members:
        point -= rules[slot].numerosity * rules[slot].strength ** 3
        if point < 0:
            return int(slot)
    return int(members[0])


@kernel
def thin_out(state: State, members: NDArray[np.int64]) -> None:
    """Delete one copy from a third of the set: of low quality, or else a marked one."""
    rules, patterns, victim = state.population.rules, state.population.patterns, -1
    while victim < 0:
        for slot in members:
            if uniform(state.rng) < (2 / 3) ** rules[slot].numerosity:
                continue
            lead = -1.0 if victim < 0 else rules[slot].strength - rules[victim].strength
            if lead < -0.1 or (
                lead <= 0.1 and is_marked(patterns[slot]) and not is_marked(patterns[victim])
            ):
                victim = slot
    if rules[victim].numerosity == 1:
        remove(state.population, victim)
    else:
        rules[victim].numerosity -= 1
        state.population.totals[0].size -= 1


@kernel
def generalise_genetically(state: State, stream: int) -> None:
    population, settings = state.population, state.settings[0]
    rules, patterns, totals = population.rules, population.patterns, population.totals[0]
    members, child = survivors(population, state.streams, stream), first_child(population)
    size, waited = 0, 0
    for slot in members:
        size += rules[slot].numerosity
        waited += rules[slot].numerosity * (totals.time - rules[slot].timestamp)
    if waited <= settings.ga_threshold * size:
        return
    for slot in members:
        rules[slot].timestamp = totals.time
    for each in range(child, child + 2):
        copy_unmarked(state, each, select_parent(state, members))
        rules[each].strength /= 2
        for position in range(population.length):
            changes = get_bit(patterns[each, CHANGE], position)
            if not changes and uniform(state.rng) < settings.mutation_rate:
                unspecify(patterns[each], position)
    same_effect = same_words(patterns[child, CHANGE], patterns[child + 1, CHANGE])
    if same_effect and uniform(state.rng) < settings.crossover_probability:
        cross_at_two_points(population, state.rng)
        one, other = rules[child], rules[child + 1]
        one.strength = other.strength = (one.strength + other.strength) / 2
        one.payoff = other.payoff = (one.payoff + other.payoff) / 2
    for _ in range(size + 2 - settings.action_set_size):
        thin_out(state, members)
    for each in range(child, child + 2):
        if specificity(population, each) == 0:
            continue
        old = find_stand_in(state, each, situation_of(state, stream, BEFORE))
        if old < 0:
            add_rule(state, each)
        elif not is_marked(patterns[old]) and totals.size < settings.population_size:
            rules[old].numerosity += 1
            totals.size += 1


@kernel
def act(state: State, stream: int) -> int:
    return sample(state, match(state.population, situation_of(state, stream, NOW)), state.rng)


@kernel
def list_acting_rules(state: State, stream: int) -> None:
    choice = state.streams.records[stream].choice
    matches = match_action(state.population, situation_of(state, stream, BEFORE), choice)
    list_action_set(state.population, state.streams, stream, matches, choice)


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    population, settings = state.population, state.settings[0]
    before, now = situation_of(state, stream, BEFORE), situation_of(state, stream, NOW)
    change = situation_of(state, stream, SCRATCH)
    for word in range(len(change)):
        change[word] = before[word] ^ now[word]
    if state.layout.vital >= 0:  # hunger comes with time, not with an action
        put_bit(change, state.layout.vital, 0)
    population.totals[0].time += 1
    list_acting_rules(state, stream)
    learn_anticipations(state, stream, change)
    if not terminated:
        vote(state, match(population, now))
        best = best_vote(state.votes)
        reward += settings.gamma * best if best > NO_VOTE else 0.0
    list_acting_rules(state, stream)
    for slot in survivors(population, state.streams, stream):
        rule = population.rules[slot]
        rule.payoff += settings.learning_rate * (reward - rule.payoff)
    if settings.discovery and settings.genetic_generalisation:
        generalise_genetically(state, stream)


METHOD = Method(
    *("ACS2", RULE, MARK + 2, vote, sample, act, learn),
    lowest=(("strength", 0.0), ("experience", 0)),
    highest=(("strength", 1.0),),  # a probability
)
