"""What `PlanningLCS` does at each step: it takes the most hopeful action, and logs the outcome."""

import numpy as np

from lcs_agents.engine.jit import kernel
from lcs_agents.engine.matching import match
from lcs_agents.engine.population import any_allowed, shuffle_choices
from lcs_agents.engine.rng import Rng
from lcs_agents.engine.state import (
    Method,
    State,
    best_or_any,
    explores,
    situation_of,
    vote_by_fitness,
)
from lcs_agents.engine.streams import BEFORE, NOW
from lcs_agents.methods.planning.buffer import log_step, store_state
from lcs_agents.methods.planning.replay import RULE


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
    """The most hopeful action. Among equals, such as untried ones, the rules decide."""
    population, buffer, state_id = state.population, state.extra, visit(state, stream, -1)
    vote_by_fitness(state, match(population, situation_of(state, stream, NOW)))
    shuffle_choices(population, state.rng)
    choice, best = -1, (-np.inf, -np.inf)
    for action in population.order:
        transition = buffer.transitions[action, state_id]
        has_rule = state.votes[1, action] > 0
        vote = state.votes[0, action] if has_rule else np.inf
        rank = transition.hope, vote
        if population.allowed[action] and (choice < 0 or rank > best):
            choice, best = action, rank
    if explores(state, state.rng):
        return any_allowed(population, state.rng)
    return choice


@kernel
def learn(state: State, stream: int, reward: float, terminated: bool, truncated: bool) -> None:
    """Until the next review, a step of Q-learning keeps the action's hope up to date."""
    buffer, record = state.extra, state.streams.records[stream]
    action = record.choice
    state.population.totals[0].time += 1
    state_id, ahead = store_state(buffer, situation_of(state, stream, BEFORE), -1), 0.0
    following = state_id
    if not terminated:
        following, ahead = visit(state, stream, state_id), -np.inf
        for other in range(state.layout.actions):
            if state.population.allowed[other]:
                ahead = max(ahead, buffer.transitions[other, following].hope)
    elif state.settings[0].anticipate:
        following = store_state(buffer, situation_of(state, stream, NOW), state_id)
    came_by = record.came_by if record.steps else -1
    log_step(buffer, state_id, action, reward, following, terminated, came_by)
    record.pauses = buffer.counters[0].next_review == 0
    record.came_by = state_id * state.layout.actions + action
    transition = buffer.transitions[action, state_id]
    weight = (transition.visits if transition.runs > 1 else 1) + buffer.counters[0].prior_visits
    transition.hope += (reward + state.settings[0].gamma * ahead - transition.hope) / weight
    transition.forbidden = 0
    twin = buffer.transitions[action, buffer.states[state_id].twin]
    if twin.visits == 0:
        twin.hope = transition.hope


METHOD = Method(
    "PlanningLCS",
    RULE,
    3,
    vote_by_fitness,
    sample,
    act,
    learn,
    "fitness",
    (("fitness", 1e-60),),
    (("came_by", "i8"),),
)
