"""Checking rules against stored experience, and shaping children until they agree with it.

A rule is accurate if one prediction lies within the slack of every stored step that it matches,
and, where rules anticipate, all those steps flip the bits that it says.
"""

import math

from lcs_agents.engine.bits import Words, count_ones, get_bit, lowest_bit, total_ones
from lcs_agents.engine.discovery import specify, unspecify
from lcs_agents.engine.jit import Record, kernel, view
from lcs_agents.engine.population import CARE, CHANGE, VALUE
from lcs_agents.engine.rng import Rng, below
from lcs_agents.methods.planning.buffer import ReplayBuffer, hash_words

AGREEING, CONFLICTING = 0, 1  # the scratch sets of states


@kernel
def agrees(transition: Record, prediction: float, change: int) -> bool:
    return bool(
        abs(prediction - transition.payoff) <= transition.slack and change == transition.change
    )


@view
def scratch_set(buffer: ReplayBuffer, which: int) -> Words:
    return buffer.sets[which, : (buffer.counters[0].states + 63) >> 6]


@kernel
def narrow(states: Words, keep: Words) -> None:
    for word in range(len(states)):
        states[word] &= keep[word]


@kernel
def find_matched(buffer: ReplayBuffer, pattern: Words, action: int, states: Words) -> None:
    """Fill `states` with those whose stored step the rule matches."""
    known = buffer.slices[2 * buffer.length + action]
    for word in range(len(states)):
        states[word] = known[word]
    for word in range(pattern.shape[1]):
        specified = pattern[CARE, word]
        while specified:
            position = 64 * word + lowest_bit(specified)
            specified &= specified - 1
            narrow(states, buffer.slices[2 * position + get_bit(pattern[VALUE], position)])


@kernel
def fit(buffer: ReplayBuffer, rule: Record, pattern: Words) -> bool:
    """Set a rule's figures from the stored steps that it matches, if it is accurate on them."""
    states, transitions = scratch_set(buffer, AGREEING), buffer.transitions[rule.action]
    find_matched(buffer, pattern, rule.action, states)
    change = hash_words(pattern[CHANGE])
    lowest, highest = -math.inf, math.inf
    count, total, square, certainty = 0, 0.0, 0.0, 0.0
    for word in range(len(states)):
        members = states[word]
        while members:
            transition = transitions[64 * word + lowest_bit(members)]
            members &= members - 1
            lowest = max(lowest, transition.payoff - transition.slack)
            highest = min(highest, transition.payoff + transition.slack)
            if lowest > highest or transition.change != change:
                return False
            count += 1
            total += transition.payoff
            square += transition.payoff * transition.payoff
            certainty += transition.certainty
    if count == 0:
        return False
    mean, margin = total / count, (highest - lowest) / 16  # a margin, as payoffs may still drift
    rule.strength = min(max(mean, lowest + margin), highest - margin)
    rule.error = math.sqrt(max(square / count - mean * mean, 0.0) + (rule.strength - mean) ** 2)
    rule.fitness, rule.quality = count, certainty / count
    return True


@kernel
def most_telling_position(buffer: ReplayBuffer, situation: Words, rng: Rng) -> int:
    """The position whose value here best parts agreeing from conflicting steps, or -1.

    The measure is FOIL's gain: steps kept, times the rise in the log of their purity.
    """
    good, bad = scratch_set(buffer, AGREEING), scratch_set(buffer, CONFLICTING)
    all_good, all_bad = total_ones(good), total_ones(bad)
    best, best_gain = -1, -math.inf
    if all_bad == 0:
        return best
    impurity = math.log1p(all_bad / all_good)
    position = below(rng, buffer.length)  # the first of equals wins
    for _ in range(buffer.length):
        position = position + 1 if position + 1 < buffer.length else 0
        same = buffer.slices[2 * position + get_bit(situation, position)]
        kept_good, kept_bad = 0, 0
        for word in range(len(good)):
            kept_good += count_ones(good[word] & same[word])
            kept_bad += count_ones(bad[word] & same[word])
        if kept_bad < all_bad:
            gain = kept_good * (impurity - math.log1p(kept_bad / kept_good))
            if gain > best_gain:
                best, best_gain = position, gain
    return best


@kernel
def specialise(buffer: ReplayBuffer, pattern: Words, state_id: int, action: int, rng: Rng) -> None:
    """Specify positions of `state` until no matched step conflicts with the step there."""
    transitions, situation = buffer.transitions[action], buffer.situations[state_id]
    good, bad = scratch_set(buffer, AGREEING), scratch_set(buffer, CONFLICTING)
    find_matched(buffer, pattern, action, good)
    for word in range(len(good)):
        members, conflicts = good[word], 0
        while members:
            bit = lowest_bit(members)
            members &= members - 1
            if not agrees(
                transitions[64 * word + bit],
                transitions[state_id].payoff,
                transitions[state_id].change,
            ):
                conflicts |= 1 << bit
        good[word], bad[word] = good[word] & ~conflicts, conflicts
    for _ in range(buffer.length):
        position = most_telling_position(buffer, situation, rng)
        if position < 0:
            break
        specify(pattern, position, situation)
        same = buffer.slices[2 * position + get_bit(situation, position)]
        narrow(good, same)
        narrow(bad, same)


@kernel
def any_conflict(buffer: ReplayBuffer, pattern: Words, state_id: int, action: int) -> bool:
    states, transitions = scratch_set(buffer, AGREEING), buffer.transitions[action]
    find_matched(buffer, pattern, action, states)
    for word in range(len(states)):
        members = states[word]
        while members:
            transition = transitions[64 * word + lowest_bit(members)]
            members &= members - 1
            if not agrees(transition, transitions[state_id].payoff, transitions[state_id].change):
                return True
    return False


@kernel
def generalise(buffer: ReplayBuffer, pattern: Words, state_id: int, action: int, rng: Rng) -> None:
    """Turn into # every position that is not needed to keep conflicting steps out."""
    position = below(rng, buffer.length)
    for _ in range(buffer.length):
        position = position + 1 if position + 1 < buffer.length else 0
        if get_bit(pattern[CARE], position) and not get_bit(pattern[CHANGE], position):
            unspecify(pattern, position)
            if any_conflict(buffer, pattern, state_id, action):
                specify(pattern, position, buffer.situations[state_id])
