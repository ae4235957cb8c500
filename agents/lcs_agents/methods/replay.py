"""Learning from stored steps, as XCS and ACS2 do by default.

Planning gives each stored step a payoff. Replay checks the step's action set against it, deletes
the rules that prove inaccurate, and covers the step with a rule that is accurate on all that is
stored. A genetic algorithm looks for accurate rules that cover more. A rule's fitness is the
number of stored steps that it is accurate on. Only rules choose the greedy action.
"""

import numpy as np

from lcs_agents.engine.chance import Rng, below, uniform
from lcs_agents.engine.discovery import cross_at_two_points, mutate_in_niche
from lcs_agents.engine.experience import hash_words, place_of, record_step, witness
from lcs_agents.engine.exploration import is_untried, schedule_retries, way_to_untried
from lcs_agents.engine.induction import agrees, fit, generalise, specialise
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import find_equal, match, match_action
from lcs_agents.engine.planning import (
    expected_return,
    likeliest_change,
    note_change,
    plan,
    revalue,
)
from lcs_agents.engine.population import (
    CARE,
    CHANGE,
    RULE_FIELDS,
    VALUE,
    admit,
    any_slot,
    copy_rule,
    first_draft,
    remove,
    specificity,
)
from lcs_agents.engine.state import Method, State, best_choice, situation_of
from lcs_agents.engine.streams import BEFORE, NOW
from lcs_agents.methods.xcs_credit import vote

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
# An inaccurate rule of a fixed set cannot go, so it follows its payoffs and all but loses its vote.
FIXED_RULE_RATE, FIXED_RULE_FITNESS = 0.1, 0.01
DEFAULT_RULE_FITNESS = 1e-9  # it counts only where no other rule for its action matches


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
def shape(state: State, draft: int, place: int, action: int) -> float:
    """Make the draft an accurate rule for a stored step, starting from the positions that it
    specifies, and return its fitness."""
    experience, rule = state.experience, state.population.rules[draft]
    pattern = state.population.patterns[draft]
    source = witness(experience, place, action)
    likeliest_change(experience, source, action, state.layout.perception)
    change = experience.spare
    for word in range(len(change)):
        pattern[CHANGE, word] = change[word] if state.settings[0].anticipates else 0
        pattern[CARE, word] |= pattern[CHANGE, word]
        pattern[VALUE, word] = experience.situations[place, word] & pattern[CARE, word]
    specialise(experience, pattern, place, action, state.rng)
    generalise(experience, pattern, place, action, state.rng)
    rule.action = action
    return float(rule.fitness) if fit(experience, rule, pattern) else 0.0


@kernel
def enlist(state: State, draft: int) -> None:
    population, settings = state.population, state.settings[0]
    equal = find_equal(population, draft)
    if equal >= 0:
        remove(population, equal)
    while population.totals[0].size >= settings.population_size:
        remove(population, tournament(state, -1))
    rule = population.rules[admit(population, draft)]
    rule.rounds, rule.breeds_at = 0, population.totals[0].time + settings.ga_threshold
    rule.needed_in = state.experience.ledger[0].passes


@kernel
def cover(state: State, place: int, action: int) -> None:
    """Add a rule for a step that has none. What fit rules attend to is tried first."""
    population = state.population
    draft, best = first_draft(population), 0.0
    for _ in range(state.settings[0].drafts):
        if population.totals[0].size > 0:
            copy_rule(population, draft, tournament(state, 1))
        else:
            for word in range(population.patterns.shape[2]):
                population.patterns[draft, CARE, word] = 0
        fitness = shape(state, draft, place, action)
        if fitness > best:
            best = fitness
            copy_rule(population, draft + 1, draft)
    if best > 0:
        enlist(state, draft + 1)


@kernel
def breed(state: State, parent: int, place: int) -> None:
    """Cross the fittest rule for a step with a fit one from anywhere, and keep a fitter child."""
    population, settings = state.population, state.settings[0]
    rule, draft = population.rules[parent], first_draft(population)
    copy_rule(population, draft, parent)
    copy_rule(population, draft + 1, tournament(state, 1))
    if uniform(state.rng) < settings.crossover_probability:
        cross_at_two_points(population, state.rng)
    else:
        draft += 1
    situation = state.experience.situations[place]
    mutate_in_niche(population, draft, situation, settings.mutation_rate, state.rng)
    fitter = shape(state, draft, place, rule.action) > rule.fitness
    # Each round doubles the wait, so a solved task costs little.
    rule.rounds += 1
    rule.breeds_at = population.totals[0].time + (settings.ga_threshold << min(rule.rounds, 30))
    if fitter:
        enlist(state, draft)
        state.experience.ledger[0].unchecked = 1


@kernel
def keep_as_default(state: State, slot: int) -> bool:
    """Let an inaccurate rule that is all # stay, with a middling prediction, and say if it does.

    An action that nothing is known of then beats one that is known to be bad. That suits one-step
    tasks only: in a longer one, even the best action may be far below the middle.
    """
    ledger, rule = state.experience.ledger[0], state.population.rules[slot]
    if ledger.sequential or state.settings[0].anticipates or specificity(state.population, slot):
        return False
    rule.strength = (ledger.lowest_payoff + ledger.highest_payoff) / 2
    rule.error = rule.strength - ledger.lowest_payoff
    rule.fitness, rule.needed_in = DEFAULT_RULE_FITNESS, ledger.passes
    return True


@kernel
def replay_step(state: State, place: int, action: int, is_new: bool) -> None:
    population, experience = state.population, state.experience
    ledger, step, fittest = experience.ledger[0], experience.steps[action, place], -1
    discovery = state.settings[0].discovery
    for index in range(match_action(population, experience.situations[place], action)):
        slot = int(population.matches[index])
        rule, pattern = population.rules[slot], population.patterns[slot]
        is_default = rule.fitness == DEFAULT_RULE_FITNESS
        if not is_default and agrees(step, rule.strength, hash_words(pattern[CHANGE])):
            rule.fitness += is_new
        elif is_default or not fit(experience, rule, pattern):
            if discovery:
                ledger.unchecked |= not is_default
                if not keep_as_default(state, slot):
                    remove(population, slot)
                continue
            rule.strength += FIXED_RULE_RATE * (step.payoff - rule.strength)
            rule.fitness = FIXED_RULE_FITNESS
        if fittest < 0 or rule.fitness > population.rules[fittest].fitness:
            fittest = slot
    if not discovery:
        return
    if fittest < 0:
        cover(state, place, action)
        return
    population.rules[fittest].needed_in = ledger.passes
    if population.totals[0].time >= population.rules[fittest].breeds_at:
        breed(state, fittest, place)


@kernel
def replay_place(state: State, place: int, new_action: int) -> None:
    for action in range(state.layout.actions):
        if witness(state.experience, place, action) >= 0:
            replay_step(state, place, action, action == new_action)


@kernel
def replay(state: State) -> None:
    """Go on with the pass over all places, or start one if anything has changed since the last."""
    population, ledger = state.population, state.experience.ledger[0]
    for _ in range(state.settings[0].replay):
        if ledger.replay_cursor == 0:
            if not ledger.unchecked:
                return
            ledger.unchecked, ledger.replay_cursor = 0, ledger.places
            ledger.passes += 1
        ledger.replay_cursor -= 1
        replay_place(state, ledger.replay_cursor, -1)
        if ledger.replay_cursor == 0 and state.settings[0].discovery:
            for slot in range(64 * population.totals[0].words):
                rule = population.rules[slot]
                if rule.numerosity > 0 and rule.needed_in < ledger.passes:
                    remove(population, slot)


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    """The best action, with ties broken at random; now and then any."""
    vote(state, matches)
    choice = below(rng, state.layout.actions)
    if uniform(rng) >= state.settings[0].exploration:
        best = state.votes[0, best_choice(state.votes)]
        while state.votes[0, choice] < best:
            choice = below(rng, state.layout.actions)
    return choice


@kernel
def act(state: State, stream: int) -> int:
    """Try what is untried here, or else head for where something is, or else follow the rules."""
    situation, actions = situation_of(state, stream, NOW), state.layout.actions
    place = place_of(state.experience, situation, -1)
    choice = sample(state, match(state.population, situation), state.rng)
    schedule_retries(state.experience, state.population.totals[0].time)
    first, untried = below(state.rng, actions), -1
    for offset in range(actions):
        action = (first + offset) % actions
        if is_untried(state.experience, place, action):
            if state.votes[1, action] <= DEFAULT_RULE_FITNESS:  # nor has anything like it
                return action
            untried = choice if untried == choice else action
    if untried >= 0:
        return untried
    way = way_to_untried(state.experience, place)
    return way if way >= 0 else choice


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    experience, settings = state.experience, state.settings[0]
    ledger, action = experience.ledger[0], state.streams.records[stream].choice
    if state.population.totals[0].time == 0:
        ledger.lowest_payoff = ledger.highest_payoff = reward
    state.population.totals[0].time += 1
    place = place_of(experience, situation_of(state, stream, BEFORE), -1)
    following = place_of(experience, situation_of(state, stream, NOW), place)
    new_action = action if witness(experience, place, action) < 0 else -1
    record_step(experience, place, action, reward, following, terminated)
    if settings.anticipates:
        note_change(experience, place, action, state.layout.perception)
    if experience.steps[action, place].visits > 1:
        variance = expected_return(experience, place, action, settings.gamma)[1]
        ledger.variance += 0.01 * (variance - ledger.variance)
    twin = int(experience.places[place].twin)
    for changed in (following, twin, place):
        revalue(experience, changed, settings)
    plan(experience, settings)
    replay_place(state, place, new_action)
    if twin != place:
        replay_place(state, twin, new_action)
    replay(state)


REPLAY = Method("replay", RULE, 3, vote, sample, act, learn, "fitness", (("fitness", 1e-60),))
