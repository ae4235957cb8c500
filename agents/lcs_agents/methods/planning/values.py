"""Planning over stored experience: the payoffs that rules must predict, and how closely."""

import math

from lcs_agents.engine.bits import put_bit
from lcs_agents.engine.jit import Record, kernel
from lcs_agents.methods.planning.buffer import (
    OUTCOMES,
    ReplayBuffer,
    hash_words,
    is_known,
    is_stored,
    likeliest_outcome,
    source_state,
)

# As shares of `scale_at` a state, so that the scale of rewards does not matter:
SETTLED = 1e-5  # a smaller change of value is not passed on
NEAR_TIE = 5e-4  # actions this close are equally good
FINEST_SCALE = 1e-6  # of the range of payoffs; a value that decays towards 0 must settle too
# A prediction may use up this share of the gap to the rival action: under half keeps the order.
GAP_SHARE = 0.4
LOST_IN_NOISE = 0.05  # standard errors; a smaller change of a noisy payoff is not passed on


@kernel
def payoff_range(buffer: ReplayBuffer) -> float:
    return float(buffer.counters[0].highest_payoff - buffer.counters[0].lowest_payoff)


@kernel
def scale_at(buffer: ReplayBuffer, state_id: int) -> float:
    """The size of what is at stake. A huge payoff elsewhere must not blur the choices here."""
    span = payoff_range(buffer)
    return float(min(span, max(abs(buffer.states[state_id].value), FINEST_SCALE * span)))


@kernel
def change_of(buffer: ReplayBuffer, state_id: int, outcome: Record, perception: int) -> int:
    """Put the perception bits that an outcome flips in `spare`, and return their hash."""
    change, situations = buffer.spare, buffer.situations
    for word in range(len(change)):
        seen = perception - 64 * word
        mask = -1 if seen >= 64 else ~(-1 << max(seen, 0))
        change[word] = (situations[state_id, word] ^ situations[outcome.state_id, word]) & mask
    if buffer.vital >= 0:  # hunger comes with time, not with an action
        put_bit(change, buffer.vital, 0)
    return hash_words(change)


@kernel
def likeliest_change(buffer: ReplayBuffer, state_id: int, action: int, perception: int) -> int:
    outcome = buffer.outcomes[state_id, action, likeliest_outcome(buffer, state_id, action)]
    return change_of(buffer, state_id, outcome, perception)


@kernel
def note_change(buffer: ReplayBuffer, state_id: int, action: int, perception: int) -> None:
    transition = buffer.transitions[action, state_id]
    transition.change = likeliest_change(buffer, state_id, action, perception)
    transition.certainty = 0.0
    for index in range(OUTCOMES):
        outcome = buffer.outcomes[state_id, action, index]
        if outcome.probability > 0:
            change = change_of(buffer, state_id, outcome, perception)
            transition.certainty += outcome.probability * (change == transition.change)


@kernel
def expected_return(
    buffer: ReplayBuffer, state_id: int, action: int, gamma: float
) -> tuple[float, float]:
    """The mean and variance of a tried action's reward plus the discounted value that follows."""
    mean, square = 0.0, 0.0
    for index in range(OUTCOMES):
        outcome = buffer.outcomes[state_id, action, index]
        if outcome.serial == 0:
            break
        if not outcome.ends:
            following = outcome.state_id if is_stored(buffer, outcome) else state_id
            value = gamma * buffer.states[following].value
            mean += outcome.probability * value
            square += outcome.probability * value * value
    transition = buffer.transitions[action, state_id]
    return transition.reward + mean, transition.reward_variance + max(square - mean * mean, 0.0)


@kernel
def back_up(buffer: ReplayBuffer, state_id: int, settings: Record) -> float:
    """Renew the payoffs and slacks of a state's steps, and return the largest change."""
    counters, transitions = buffer.counters[0], buffer.transitions
    best, moved = -math.inf, 0.0
    for action in range(len(transitions)):
        transition, source = transitions[action, state_id], source_state(buffer, state_id, action)
        put_bit(buffer.slices[2 * buffer.length + action], state_id, int(source >= 0))
        if source < 0:
            continue
        payoff, variance = expected_return(buffer, source, action, settings.gamma)
        told = transitions[action, source]
        transition.change, transition.certainty = told.change, told.certainty
        # Few visits say little about their own spread, so the usual spread counts as one visit.
        noise = math.sqrt((variance + counters.variance / told.visits) / told.visits)
        transition.slack = settings.noise_allowance * noise + 1e-9 * abs(payoff)
        moved = max(moved, abs(payoff - transition.payoff) - LOST_IN_NOISE * noise)
        transition.payoff, best = payoff, max(best, payoff)
        counters.lowest_payoff = min(counters.lowest_payoff, payoff)
        counters.highest_payoff = max(counters.highest_payoff, payoff)
    if best == -math.inf:
        return 0.0
    buffer.states[state_id].value = best
    widen_slacks(buffer, state_id, settings)
    return moved


@kernel
def widen_slacks(buffer: ReplayBuffer, state_id: int, settings: Record) -> None:
    """Add as much as leaves the order of the best action and the others as it is."""
    transitions, best, second = buffer.transitions, buffer.states[state_id].value, -math.inf
    tie = NEAR_TIE * scale_at(buffer, state_id)
    for action in range(len(transitions)):
        if is_known(buffer, state_id, action) and transitions[action, state_id].payoff < best - tie:
            second = max(second, transitions[action, state_id].payoff)
    for action in range(len(transitions)):
        transition = transitions[action, state_id]
        if is_known(buffer, state_id, action):
            gap = best - min(transition.payoff, second)
            transition.slack += min(GAP_SHARE * gap, settings.tolerance * payoff_range(buffer))


@kernel
def revalue(buffer: ReplayBuffer, state_id: int, settings: Record) -> bool:
    """Back up a state, and return whether that calls for planning over all the others."""
    counters = buffer.counters[0]
    moved = back_up(buffer, state_id, settings)
    if counters.sequential and moved > SETTLED * scale_at(buffer, state_id):
        counters.unsettled = counters.states
        return True
    return False


@kernel
def plan(buffer: ReplayBuffer, settings: Record) -> None:
    """Go on with value iteration, newest state first, until the values settle or time is up."""
    counters = buffer.counters[0]
    for _ in range(settings.planning):
        if counters.unsettled <= 0:
            break
        counters.unsettled -= 1
        counters.plan_cursor = (counters.plan_cursor - 1) % counters.states
        if revalue(buffer, counters.plan_cursor, settings):
            counters.unchecked = 1
