"""Finding, in stored experience, what has not been tried."""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.jit import kernel
from lcs_agents.engine.state import State
from lcs_agents.methods.planning.buffer import (
    LIKELY,
    OUTCOMES,
    ReplayBuffer,
    is_known,
    is_stored,
    source_state,
)

# One try tells little where chance plays a part, so everything is tried once more each time there
# have been this many steps for each stored situation and action.
STEPS_PER_RETRY = 16
MOST_RETRIES = 30
HOPE = 3.0  # standard errors
BACKING = 12  # stored steps for each bit, from which on rules are unlikely to be right by luck
RISKY = 0.1  # no way is planned through an action that ends the episode this often


@kernel
def schedule_retries(buffer: ReplayBuffer, time: int) -> None:
    counters = buffer.counters[0]
    due = time // (STEPS_PER_RETRY * counters.states * len(buffer.transitions))
    if counters.retries < min(due, MOST_RETRIES):
        counters.retries += 1
        counters.fruitless = counters.search + 1


@kernel
def is_untried(buffer: ReplayBuffer, state_id: int, action: int) -> bool:
    if buffer.transitions[action, state_id].forbidden:
        return False
    source = source_state(buffer, state_id, action)
    return source < 0 or buffer.transitions[action, source].visits <= buffer.counters[0].retries


@kernel
def first_action_would_tell(state: State, state_id: int, matches: int) -> bool:
    """Whether it is one of two in a one-step task, pays all or nothing, and is still in doubt.

    Its payoff alone then shows which action to take, so tries of the other can wait.
    """
    counters, backing = state.extra.counters[0], state.votes[1]
    if counters.sequential or counters.pooling or len(backing) != 2 or backing[1] == 0:
        return False
    margin = 0.01 * (counters.highest_payoff - counters.lowest_payoff)
    for index in range(matches):
        rule = state.population.rules[state.population.matches[index]]
        above, below = (
            rule.strength - counters.lowest_payoff,
            counters.highest_payoff - rule.strength,
        )
        if rule.fitness >= 1 and min(above, below) > margin:
            return False
    return backing[0] < BACKING * state.extra.length and is_untried(state.extra, state_id, 0)


@kernel
def may_end(buffer: ReplayBuffer, state_id: int, action: int) -> bool:
    risk = 0.0
    for index in range(OUTCOMES):
        outcome = buffer.outcomes[state_id, action, index]
        risk += outcome.probability * outcome.ends
    return risk >= RISKY


@kernel
def way_to_untried(buffer: ReplayBuffer, start: int, order: NDArray[np.int64]) -> int:
    """The first action on the shortest safe way to a state with an untried action, or -1."""
    counters, states, queue = buffer.counters[0], buffer.states, buffer.queue
    counters.search += 1
    if states[start].searched >= counters.fruitless:
        return -1
    states[start].searched, queue[0] = counters.search, start
    head, tail = 0, 1
    while head < tail:
        state_id = int(queue[head])
        head += 1
        for action in order:
            if is_untried(buffer, state_id, action):
                counters.fruitless = counters.search + 1
                return action if state_id == start else int(states[state_id].first_action)
            source = source_state(buffer, state_id, action)
            if source < 0 or may_end(buffer, source, action):
                continue
            for index in range(OUTCOMES):
                outcome = buffer.outcomes[source, action, index]
                if outcome.probability < LIKELY:
                    continue
                following = states[outcome.state_id]
                if is_stored(buffer, outcome) and following.searched < counters.fruitless:
                    following.searched = counters.search
                    following.first_action = (
                        action if state_id == start else states[state_id].first_action
                    )
                    queue[tail] = outcome.state_id
                    tail += 1
    return -1


@kernel
def most_hopeful(buffer: ReplayBuffer, state_id: int) -> int:
    """The allowed action whose pooled payoff may be the highest, or -1 if none has one."""
    best, highest = -1, -np.inf
    for action in range(len(buffer.transitions)):
        transition = buffer.transitions[action, state_id]
        if is_known(buffer, state_id, action) and not transition.forbidden:
            hope = transition.payoff + HOPE * transition.noise
            if hope > highest:
                best, highest = action, hope
    return best
