"""The kernels of `PlanningLCS`: rules are induced from stored steps.

Planning gives each stored step a payoff. Replay checks the step's action set against it, deletes
the rules that prove inaccurate, and covers the step with a rule that is accurate on all that is
stored. A genetic algorithm looks for accurate rules that cover more. A rule's fitness is the
number of stored steps that it is accurate on. Only rules choose the greedy action.
"""

import numpy as np

from lcs_agents.engine.discovery import cross_at_two_points, mutate_in_niche
from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.engine.matching import find_equal, match, match_action
from lcs_agents.engine.population import (
    CARE,
    CHANGE,
    RULE_FIELDS,
    VALUE,
    admit,
    any_slot,
    copy_rule,
    first_child,
    remove,
    shuffle_choices,
    specificity,
)
from lcs_agents.engine.rng import Rng, uniform
from lcs_agents.engine.state import (
    Method,
    State,
    best_or_any,
    situation_of,
    vote_by_fitness,
)
from lcs_agents.engine.streams import BEFORE, NOW
from lcs_agents.methods.planning.buffer import (
    hash_words,
    is_known,
    log_step,
    record_transition,
    source_state,
    store_state,
)
from lcs_agents.methods.planning.exploration import (
    first_action_would_tell,
    is_untried,
    most_hopeful,
    schedule_retries,
    way_to_untried,
)
from lcs_agents.methods.planning.induction import agrees, fit, generalise, specialise
from lcs_agents.methods.planning.values import (
    expected_return,
    likeliest_change,
    note_change,
    plan,
    revalue,
    widen_slacks,
)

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
FOCUS = 0.97  # the share of steps for the first action, while it alone would tell enough
MOST_SWEEPS = 4  # times `planning`; values need not settle without a discount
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
def shape(state: State, child: int, state_id: int, action: int) -> float:
    """Make the child an accurate rule for a stored step, starting from the positions that it
    specifies, and return its fitness."""
    buffer, rule = state.extra, state.population.rules[child]
    pattern = state.population.patterns[child]
    if state.settings[0].anticipate:
        source = source_state(buffer, state_id, action)
        likeliest_change(buffer, source, action, state.layout.perception)
    change = buffer.spare
    for word in range(len(change)):
        pattern[CHANGE, word] = change[word] if state.settings[0].anticipate else 0
        pattern[CARE, word] |= pattern[CHANGE, word]
        pattern[VALUE, word] = buffer.situations[state_id, word] & pattern[CARE, word]
    specialise(buffer, pattern, state_id, action, state.rng)
    generalise(buffer, pattern, state_id, action, state.rng)
    rule.action = action
    return float(rule.fitness) if fit(buffer, rule, pattern) else 0.0


@kernel
def insert_rule(state: State, child: int) -> None:
    population, settings = state.population, state.settings[0]
    equal = find_equal(population, child)
    if equal >= 0:
        remove(population, equal)
    while population.totals[0].size >= settings.population_size:
        remove(population, tournament(state, -1))
    rule = population.rules[admit(population, child)]
    rule.rounds, rule.breeds_at = 0, population.totals[0].time + settings.ga_threshold
    rule.needed_in = state.extra.counters[0].passes


@kernel
def cover(state: State, state_id: int, action: int) -> None:
    """Add a rule for a step that has none. What fit rules attend to is tried first."""
    population = state.population
    child, best = first_child(population), 0.0
    for _ in range(state.settings[0].drafts):
        if population.totals[0].size > 0:
            copy_rule(population, child, tournament(state, 1))
        else:
            for word in range(population.patterns.shape[2]):
                population.patterns[child, CARE, word] = 0
        fitness = shape(state, child, state_id, action)
        if fitness > best:
            best = fitness
            copy_rule(population, child + 1, child)
    if best > 0:
        insert_rule(state, child + 1)


@kernel
def breed(state: State, parent: int, state_id: int) -> None:
    """Cross the fittest rule for a step with a fit one from anywhere, and keep a fitter child."""
    population, settings = state.population, state.settings[0]
    rule, child = population.rules[parent], first_child(population)
    copy_rule(population, child, parent)
    copy_rule(population, child + 1, tournament(state, 1))
    if uniform(state.rng) < settings.crossover_probability:
        cross_at_two_points(population, state.rng)
    else:
        child += 1
    situation = state.extra.situations[state_id]
    mutate_in_niche(population, child, situation, settings.mutation_rate, state.rng)
    fitter = shape(state, child, state_id, rule.action) > rule.fitness
    # Each round doubles the wait, so a solved task costs little.
    rule.rounds += 1
    rule.breeds_at = population.totals[0].time + (settings.ga_threshold << min(rule.rounds, 30))
    if fitter:
        insert_rule(state, child)
        state.extra.counters[0].unchecked = 1


@kernel
def keep_as_default(state: State, slot: int) -> bool:
    """Let an inaccurate rule that is all # stay, with a middling prediction, and say if it does.

    An action that nothing is known of then beats one that is known to be bad. That suits one-step
    tasks only: in a longer one, even the best action may be far below the middle.
    """
    counters, rule = state.extra.counters[0], state.population.rules[slot]
    if counters.sequential or state.settings[0].anticipate or specificity(state.population, slot):
        return False
    rule.strength = (counters.lowest_payoff + counters.highest_payoff) / 2
    rule.error = rule.strength - counters.lowest_payoff
    rule.fitness, rule.needed_in = DEFAULT_RULE_FITNESS, counters.passes
    return True


@kernel
def replay_transition(state: State, state_id: int, action: int, is_new: bool) -> None:
    population, buffer = state.population, state.extra
    counters, transition, fittest = buffer.counters[0], buffer.transitions[action, state_id], -1
    discovery = state.settings[0].discovery
    for index in range(match_action(population, buffer.situations[state_id], action)):
        slot = int(population.matches[index])
        rule, pattern = population.rules[slot], population.patterns[slot]
        is_default = rule.fitness == DEFAULT_RULE_FITNESS
        if not is_default and agrees(transition, rule.strength, hash_words(pattern[CHANGE])):
            rule.fitness += is_new
        elif is_default or not fit(buffer, rule, pattern):
            if discovery:
                counters.unchecked |= not is_default
                if not keep_as_default(state, slot):
                    remove(population, slot)
                continue
            rule.strength += FIXED_RULE_RATE * (transition.payoff - rule.strength)
            rule.fitness = FIXED_RULE_FITNESS
        if fittest < 0 or rule.fitness > population.rules[fittest].fitness:
            fittest = slot
    if not discovery:
        return
    if fittest < 0:
        cover(state, state_id, action)
        return
    population.rules[fittest].needed_in = counters.passes
    if population.totals[0].time >= population.rules[fittest].breeds_at:
        breed(state, fittest, state_id)


@kernel
def replay_state(state: State, state_id: int, new_action: int) -> None:
    for action in state.population.order:
        if is_known(state.extra, state_id, action):
            replay_transition(state, state_id, action, action == new_action)


@kernel
def replay(state: State) -> None:
    """Go on with the pass over all states, or start one if anything has changed since the last."""
    population, counters = state.population, state.extra.counters[0]
    for _ in range(state.settings[0].replay):
        if counters.replay_cursor == 0:
            if not counters.unchecked:
                return
            counters.unchecked, counters.replay_cursor = 0, counters.states
            counters.passes += 1
        counters.replay_cursor -= 1
        replay_state(state, counters.replay_cursor, -1)
        if counters.replay_cursor == 0 and state.settings[0].discovery:
            for slot in range(64 * population.totals[0].words):
                rule = population.rules[slot]
                if rule.numerosity > 0 and rule.needed_in < counters.passes:
                    remove(population, slot)


@kernel
def sample(state: State, matches: int, rng: Rng) -> int:
    vote_by_fitness(state, matches)
    return best_or_any(state, rng)


@kernel
def visit(state: State, stream: int, origin: int) -> int:
    """Store the situation NOW, with the actions that are forbidden in it."""
    state_id = store_state(state.extra, situation_of(state, stream, NOW), origin)
    for action in range(state.layout.actions):
        state.extra.transitions[action, state_id].forbidden = 1 - state.population.allowed[action]
    return state_id


@kernel
def act(state: State, stream: int) -> int:
    """Try what is untried here, or else head for where something is, or else follow the rules."""
    situation = situation_of(state, stream, NOW)
    state_id = visit(state, stream, -1)
    matches = match(state.population, situation)
    choice = sample(state, matches, state.rng)
    counters = state.extra.counters[0]
    shuffle_choices(state.population, state.rng)  # replay reads the order too, and it is not saved
    if counters.pooling and counters.trusting:  # half of the steps show where the rules lead
        way = most_hopeful(state.extra, state_id)
        return way if way >= 0 and uniform(state.rng) < 0.5 else choice
    schedule_retries(state.extra, state.population.totals[0].time)
    if first_action_would_tell(state, state_id, matches):
        # If the second were tried only where it looks good, rules that flatter it would last.
        return int(uniform(state.rng) > FOCUS and is_untried(state.extra, state_id, 1))
    untried = -1
    for action in state.population.order:
        if is_untried(state.extra, state_id, action):
            if state.votes[1, action] <= DEFAULT_RULE_FITNESS:  # nor has anything like it
                return action
            untried = choice if untried == choice else action
    if untried >= 0:
        return untried
    way = way_to_untried(state.extra, state_id, state.population.order)
    if way < 0 and counters.pooling:
        way = most_hopeful(state.extra, state_id)
    return way if way >= 0 else choice


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    buffer, settings = state.extra, state.settings[0]
    counters, action = buffer.counters[0], state.streams.records[stream].choice
    if state.population.totals[0].time == 0:
        counters.lowest_payoff = counters.highest_payoff = reward
    state.population.totals[0].time += 1
    state_id = store_state(buffer, situation_of(state, stream, BEFORE), -1)
    if terminated:  # a last observation's mask says nothing
        following = store_state(buffer, situation_of(state, stream, NOW), state_id)
    else:
        following = visit(state, stream, state_id)
    buffer.transitions[action, state_id].forbidden = 0
    new_action = action if source_state(buffer, state_id, action) < 0 else -1
    log_step(buffer, state_id, action, reward, following, terminated)
    record_transition(buffer, state_id, action, reward, following, terminated)
    if settings.anticipate:
        note_change(buffer, state_id, action, state.layout.perception)
    if counters.pooling:
        return
    if buffer.transitions[action, state_id].visits > 1:
        variance = expected_return(buffer, state_id, action, settings.gamma)[1]
        counters.variance += 0.01 * (variance - counters.variance)
    twin = int(buffer.states[state_id].twin)
    for changed in (following, twin, state_id):
        revalue(buffer, changed, settings)
    plan(buffer, settings)
    replay_state(state, state_id, new_action)
    if twin != state_id:
        replay_state(state, twin, new_action)
    replay(state)


def _fit_rules(state: State, passes: int) -> None:
    """Finish planning, and bring all the rules into line with the payoffs."""
    buffer, counters = state.extra, state.extra.counters[0]
    shuffle_choices(state.population, state.rng)
    for state_id in range(counters.states * counters.pooling):
        widen_slacks(buffer, state_id, state.settings[0])
    for _ in range(MOST_SWEEPS * counters.states * (1 - counters.pooling)):
        plan(buffer, state.settings[0])
        if counters.unsettled <= 0:
            break
    counters.unchecked, counters.replay_cursor, last = 1, 0, counters.passes + passes
    while counters.replay_cursor or (counters.unchecked and counters.passes < last):
        replay(state)


fit_rules = entry_point(_fit_rules, "pooling")
METHOD = Method(
    "PlanningLCS", RULE, 3, vote_by_fitness, sample, act, learn, "fitness", (("fitness", 1e-60),)
)
