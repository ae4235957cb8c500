"""Checking rules against stored experience, and shaping children until they agree with it.

A rule is accurate if one prediction lies within the slack of every stored step that it matches,
and, where rules anticipate, all those steps flip the bits that it says.
"""

import math

from lcs_agents.engine.bits import Words, count_ones, get_bit, lowest_member, same_words, total_ones
from lcs_agents.engine.discovery import specify, unspecify
from lcs_agents.engine.jit import Record, kernel, view
from lcs_agents.engine.population import CARE, CHANGE, VALUE
from lcs_agents.engine.rng import Rng, below
from lcs_agents.methods.planning.buffer import ReplayBuffer

AGREEING, CONFLICTING = 0, 1  # the scratch sets of states
INACCURATE_FITNESS = 0.01


@kernel
def agrees(
    buffer: ReplayBuffer, state_id: int, action: int, prediction: float, pattern: Words
) -> bool:
    transition = buffer.transitions[action, state_id]
    is_near = abs(prediction - transition.payoff) <= transition.slack
    return is_near and same_words(buffer.changes[action, state_id], pattern[CHANGE])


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
            position = lowest_member(word, specified)
            specified &= specified - 1
            narrow(states, buffer.slices[2 * position + get_bit(pattern[VALUE], position)])


@kernel
def fit(buffer: ReplayBuffer, rule: Record, pattern: Words, is_fixed: bool) -> bool:
    """Set a rule's figures from the stored steps that it matches, if it is accurate on them.

    A fixed rule cannot go if it is not, so it predicts their mean and all but loses its vote.
    """
    states, transitions = scratch_set(buffer, AGREEING), buffer.transitions[rule.action]
    find_matched(buffer, pattern, rule.action, states)
    lowest, highest, is_accurate = -math.inf, math.inf, True
    count, total, square, certainty = 0, 0.0, 0.0, 0.0
    for word in range(len(states)):
        members = states[word]
        while members:
            state_id = lowest_member(word, members)
            transition, change = transitions[state_id], buffer.changes[rule.action, state_id]
            members &= members - 1
            lowest = max(lowest, transition.payoff - transition.slack)
            highest = min(highest, transition.payoff + transition.slack)
            is_accurate &= lowest <= highest and same_words(change, pattern[CHANGE])
            if not (is_accurate or is_fixed):
                return False
            count += 1
            total += transition.payoff
            square += transition.payoff * transition.payoff
            certainty += transition.certainty
    if count == 0:
        return False
    mean, margin = total / count, (highest - lowest) / 16  # a margin, as payoffs may still drift
    rule.strength = min(max(mean, lowest + margin), highest - margin) if is_accurate else mean
    rule.error = math.sqrt(max(square / count - mean * mean, 0.0) + (rule.strength - mean) ** 2)
    rule.fitness, rule.quality = count if is_accurate else INACCURATE_FITNESS, certainty / count
    return is_accurate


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
    payoff, situation = buffer.transitions[action, state_id].payoff, buffer.situations[state_id]
    good, bad = scratch_set(buffer, AGREEING), scratch_set(buffer, CONFLICTING)
    find_matched(buffer, pattern, action, good)
    for word in range(len(good)):
        members, conflicts = good[word], 0
        while members:
            if not agrees(buffer, lowest_member(word, members), action, payoff, pattern):
                conflicts |= members & -members
            members &= members - 1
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
    states, payoff = scratch_set(buffer, AGREEING), buffer.transitions[action, state_id].payoff
    find_matched(buffer, pattern, action, states)
    for word in range(len(states)):
        members = states[word]
        while members:
            if not agrees(buffer, lowest_member(word, members), action, payoff, pattern):
                return True
            members &= members - 1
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
