"""Planning over stored experience: the payoffs that rules must predict, and how closely."""

import math

from lcs_agents.engine.bits import put_bit
from lcs_agents.engine.experience import (
    OUTCOMES,
    Experience,
    hash_words,
    is_stored,
    likeliest_outcome,
    witness,
)
from lcs_agents.engine.jit import Record, kernel

# As shares of `scale_at` a place, so that the scale of rewards does not matter:
SETTLED = 1e-5  # a smaller change of value is not passed on
NEAR_TIE = 5e-4  # actions this close are equally good
FINEST_SCALE = 1e-6  # of the range of payoffs; a value that decays towards 0 must settle too
# A prediction may use up this share of the gap to the rival action: under half keeps the order.
GAP_SHARE = 0.4
LOST_IN_NOISE = 0.05  # standard errors; a smaller change of a noisy payoff is not passed on


@kernel
def payoff_range(experience: Experience) -> float:
    return float(experience.ledger[0].highest_payoff - experience.ledger[0].lowest_payoff)


@kernel
def scale_at(experience: Experience, place: int) -> float:
    """The size of what is at stake. A huge payoff elsewhere must not blur the choices here."""
    span = payoff_range(experience)
    return float(min(span, max(abs(experience.places[place].value), FINEST_SCALE * span)))


@kernel
def change_of(experience: Experience, place: int, outcome: Record, perception: int) -> int:
    """Put the perception bits that an outcome flips in `spare`, and return their hash."""
    change, situations = experience.spare, experience.situations
    for word in range(len(change)):
        seen = perception - 64 * word
        mask = -1 if seen >= 64 else ~(-1 << max(seen, 0))
        change[word] = (situations[place, word] ^ situations[outcome.place, word]) & mask
    if experience.vital >= 0:  # hunger comes with time, not with an action
        put_bit(change, experience.vital, 0)
    return hash_words(change)


@kernel
def likeliest_change(experience: Experience, place: int, action: int, perception: int) -> int:
    outcome = experience.outcomes[place, action, likeliest_outcome(experience, place, action)]
    return change_of(experience, place, outcome, perception)


@kernel
def note_change(experience: Experience, place: int, action: int, perception: int) -> None:
    step = experience.steps[action, place]
    step.change = likeliest_change(experience, place, action, perception)
    step.certainty = 0.0
    for index in range(OUTCOMES):
        outcome = experience.outcomes[place, action, index]
        if outcome.probability > 0:
            change = change_of(experience, place, outcome, perception)
            step.certainty += outcome.probability * (change == step.change)


@kernel
def expected_return(
    experience: Experience, place: int, action: int, gamma: float
) -> tuple[float, float]:
    """The mean and variance of a tried action's reward plus the discounted value that follows."""
    mean, square = 0.0, 0.0
    for index in range(OUTCOMES):
        outcome = experience.outcomes[place, action, index]
        if outcome.serial == 0:
            break
        if not outcome.ends:
            following = outcome.place if is_stored(experience, outcome) else place
            value = gamma * experience.places[following].value
            mean += outcome.probability * value
            square += outcome.probability * value * value
    step = experience.steps[action, place]
    return step.reward + mean, step.reward_variance + max(square - mean * mean, 0.0)


@kernel
def back_up(experience: Experience, place: int, settings: Record) -> float:
    """Renew the payoffs and slacks of a place's steps, and return the largest change."""
    ledger, steps = experience.ledger[0], experience.steps
    best, moved = -math.inf, 0.0
    for action in range(len(steps)):
        step, source = steps[action, place], witness(experience, place, action)
        put_bit(experience.slices[2 * experience.length + action], place, int(source >= 0))
        if source < 0:
            continue
        payoff, variance = expected_return(experience, source, action, settings.gamma)
        told = steps[action, source]
        step.change, step.certainty = told.change, told.certainty
        # Few visits say little about their own spread, so the usual spread counts as one visit.
        noise = math.sqrt((variance + ledger.variance / told.visits) / told.visits)
        step.slack = settings.noise_allowance * noise + 1e-9 * abs(payoff)
        moved = max(moved, abs(payoff - step.payoff) - LOST_IN_NOISE * noise)
        step.payoff, best = payoff, max(best, payoff)
        ledger.lowest_payoff = min(ledger.lowest_payoff, payoff)
        ledger.highest_payoff = max(ledger.highest_payoff, payoff)
    if best == -math.inf:
        return 0.0
    experience.places[place].value = best
    tie = NEAR_TIE * scale_at(experience, place)
    second = -math.inf
    for action in range(len(steps)):
        if witness(experience, place, action) >= 0 and steps[action, place].payoff < best - tie:
            second = max(second, steps[action, place].payoff)
    for action in range(len(steps)):
        step = steps[action, place]
        if witness(experience, place, action) >= 0:
            gap = best - min(step.payoff, second)
            step.slack += min(GAP_SHARE * gap, settings.tolerance * payoff_range(experience))
    return moved


@kernel
def revalue(experience: Experience, place: int, settings: Record) -> bool:
    """Back up a place, and return whether that calls for planning over all the others."""
    ledger = experience.ledger[0]
    moved = back_up(experience, place, settings)
    if ledger.sequential and moved > SETTLED * scale_at(experience, place):
        ledger.unsettled = ledger.places
        return True
    return False


@kernel
def plan(experience: Experience, settings: Record) -> None:
    """Go on with value iteration, newest place first, until the values settle or time is up."""
    ledger = experience.ledger[0]
    for _ in range(settings.planning):
        if ledger.unsettled <= 0:
            break
        ledger.unsettled -= 1
        ledger.plan_cursor = (ledger.plan_cursor - 1) % ledger.places
        if revalue(experience, ledger.plan_cursor, settings):
            ledger.unchecked = 1
