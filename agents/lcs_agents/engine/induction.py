"""Checking rules against stored experience, and shaping drafts until they agree with it.

A rule is accurate if one prediction lies within the slack of every stored step that it matches,
and, where rules anticipate, all those steps flip the bits that it says.
"""

import math

from lcs_agents.engine.bits import Words, count_ones, get_bit, lowest_bit, total_ones
from lcs_agents.engine.chance import Rng, below
from lcs_agents.engine.discovery import specify, unspecify
from lcs_agents.engine.experience import Experience, hash_words
from lcs_agents.engine.jit import Record, kernel, view
from lcs_agents.engine.population import CARE, CHANGE, VALUE

AGREEING, CONFLICTING = 0, 1  # the scratch sets of places


@kernel
def agrees(step: Record, prediction: float, change: int) -> bool:
    return bool(abs(prediction - step.payoff) <= step.slack and change == step.change)


@view
def scratch_set(experience: Experience, which: int) -> Words:
    return experience.sets[which, : (experience.ledger[0].places + 63) >> 6]


@kernel
def narrow(places: Words, keep: Words) -> None:
    for word in range(len(places)):
        places[word] &= keep[word]


@kernel
def find_matched(experience: Experience, pattern: Words, action: int, places: Words) -> None:
    """Fill `places` with those whose stored step the rule matches."""
    known = experience.slices[2 * experience.length + action]
    for word in range(len(places)):
        places[word] = known[word]
    for word in range(pattern.shape[1]):
        specified = pattern[CARE, word]
        while specified:
            position = 64 * word + lowest_bit(specified)
            specified &= specified - 1
            narrow(places, experience.slices[2 * position + get_bit(pattern[VALUE], position)])


@kernel
def fit(experience: Experience, rule: Record, pattern: Words) -> bool:
    """Set a rule's figures from the stored steps that it matches, if it is accurate on them."""
    places, steps = scratch_set(experience, AGREEING), experience.steps[rule.action]
    find_matched(experience, pattern, rule.action, places)
    change = hash_words(pattern[CHANGE])
    lowest, highest = -math.inf, math.inf
    count, total, square, certainty = 0, 0.0, 0.0, 0.0
    for word in range(len(places)):
        members = places[word]
        while members:
            step = steps[64 * word + lowest_bit(members)]
            members &= members - 1
            lowest = max(lowest, step.payoff - step.slack)
            highest = min(highest, step.payoff + step.slack)
            if lowest > highest or step.change != change:
                return False
            count += 1
            total += step.payoff
            square += step.payoff * step.payoff
            certainty += step.certainty
    if count == 0:
        return False
    mean, margin = total / count, (highest - lowest) / 16  # a margin, as payoffs may still drift
    rule.strength = min(max(mean, lowest + margin), highest - margin)
    rule.error = math.sqrt(max(square / count - mean * mean, 0.0) + (rule.strength - mean) ** 2)
    rule.fitness, rule.quality = count, certainty / count
    return True


@kernel
def most_telling_position(experience: Experience, situation: Words, rng: Rng) -> int:
    """The position whose value here best parts agreeing from conflicting steps, or -1.

    The measure is FOIL's gain: steps kept, times the rise in the log of their purity.
    """
    good, bad = scratch_set(experience, AGREEING), scratch_set(experience, CONFLICTING)
    all_good, all_bad = total_ones(good), total_ones(bad)
    best, best_gain = -1, -math.inf
    if all_bad == 0:
        return best
    impurity = math.log1p(all_bad / all_good)
    position = below(rng, experience.length)  # the first of equals wins
    for _ in range(experience.length):
        position = position + 1 if position + 1 < experience.length else 0
        same = experience.slices[2 * position + get_bit(situation, position)]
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
def specialise(experience: Experience, pattern: Words, place: int, action: int, rng: Rng) -> None:
    """Specify positions of `place` until no matched step conflicts with the step there."""
    steps, situation = experience.steps[action], experience.situations[place]
    good, bad = scratch_set(experience, AGREEING), scratch_set(experience, CONFLICTING)
    find_matched(experience, pattern, action, good)
    for word in range(len(good)):
        members, conflicts = good[word], 0
        while members:
            bit = lowest_bit(members)
            members &= members - 1
            if not agrees(steps[64 * word + bit], steps[place].payoff, steps[place].change):
                conflicts |= 1 << bit
        good[word], bad[word] = good[word] & ~conflicts, conflicts
    for _ in range(experience.length):
        position = most_telling_position(experience, situation, rng)
        if position < 0:
            break
        specify(pattern, position, situation)
        same = experience.slices[2 * position + get_bit(situation, position)]
        narrow(good, same)
        narrow(bad, same)


@kernel
def any_conflict(experience: Experience, pattern: Words, place: int, action: int) -> bool:
    places, steps = scratch_set(experience, AGREEING), experience.steps[action]
    find_matched(experience, pattern, action, places)
    for word in range(len(places)):
        members = places[word]
        while members:
            step = steps[64 * word + lowest_bit(members)]
            members &= members - 1
            if not agrees(step, steps[place].payoff, steps[place].change):
                return True
    return False


@kernel
def generalise(experience: Experience, pattern: Words, place: int, action: int, rng: Rng) -> None:
    """Turn into # every position that is not needed to keep conflicting steps out."""
    position = below(rng, experience.length)
    for _ in range(experience.length):
        position = position + 1 if position + 1 < experience.length else 0
        if get_bit(pattern[CARE], position) and not get_bit(pattern[CHANGE], position):
            unspecify(pattern, position)
            if any_conflict(experience, pattern, place, action):
                specify(pattern, position, experience.situations[place])
