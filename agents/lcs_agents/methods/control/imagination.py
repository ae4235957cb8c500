"""Episodes that are imagined with a model, in standard units."""

import math
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.engine.products import multiply
from lcs_agents.engine.rng import scramble
from lcs_agents.methods.control.network import (
    HIDDEN,
    LEAST_LOG_SPREAD,
    MOST_LOG_SPREAD,
    ONE,
    ZERO,
    activate,
)
from lcs_agents.short.program import NO_RULE, Program, apply_bans, decide, derive, remember

FADED = 0.02
NEVER = -9  # log odds of an ending, below which it is taken not to happen
#: Of an entry: the values seen, and the gap between them if they are evenly spaced.
BOUNDS = np.dtype([("least", "f4"), ("most", "f4"), ("gap", "f4")])
#: Of what a policy reads: the state's entries, and then the derived inputs.
INPUT = np.dtype([("slot", "i8"), ("centre", "f8"), ("scale", "f8"), ("is_whole", "i8")])


class Member(NamedTuple):
    """One network's layers, `blocked`. The last includes the shortcut."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    errors: np.ndarray  # those of real steps over their spreads, which imagined steps borrow


class Setting(NamedTuple):
    """What all members of the ensemble share.

    The network reads the state, the action, any earlier actions and a 1. A choice is a 1 among
    zeros. Its amounts are the change of each entry, the reward, and the last reward of an episode.
    Its events are the episode's end and, for the state that follows, that each action is allowed.

    Attributes:
        outputs: the centre, the scale, the least and the most of each amount.
        causes: how many numbers the network reads.
        kinks, kink_weights: of the `Potential`, whose rise is paid besides the predicted reward.
        rarity: if there is any, it is paid in place of rewards: (entry, its bin, the next's bin).
        frame: the user's derived inputs and guards, which work in the env's units.
        amounts: the centre and the scale of each amount of an action.
        at_rest: the action that is taken to have come before an episode.
    """

    outputs: np.ndarray
    bounds: np.ndarray
    causes: int
    horizon: int
    kinks: np.ndarray
    kink_weights: np.ndarray
    rarity: np.ndarray
    frame: Program
    inputs: np.ndarray
    amounts: np.ndarray
    at_rest: np.ndarray


class Scratch(NamedTuple):
    one: np.ndarray  # the first hidden layer
    two: np.ndarray  # the second, and then what the network reads
    outputs: np.ndarray
    kinks: np.ndarray
    inputs: np.ndarray  # what a policy reads
    allowed: np.ndarray
    slots: np.ndarray  # this and the rest are the frame's
    memory: np.ndarray
    action: np.ndarray


@kernel
def _row_sum(weights: np.ndarray, row: Any, values: np.ndarray) -> float:
    inputs = np.uint32(weights.shape[1] - 1)
    total = weights[row, inputs]
    for i in range(inputs):
        total += weights[row, i] * values[i]
    return total


@kernel
def _act(weights: np.ndarray, layout: np.ndarray, scratch: Scratch, action: np.ndarray) -> None:
    inputs, allowed, chosen = scratch.inputs, scratch.allowed, -1
    for rule in range(len(layout)):
        choice = layout[rule, 2]
        matches = choice < 0 or allowed[choice] > 0
        for row in range(layout[rule, 0], layout[rule, 1]):
            matches &= _row_sum(weights, np.uint32(row), inputs) > 0
        if matches and choice < 0:
            for i in range(len(action)):
                output = _row_sum(weights, np.uint32(layout[rule, 1] + i), inputs)
                action[i] = min(max(output, -ONE), ONE)
            return
        if matches:
            chosen = choice
            break
    if chosen < 0:
        chosen = 0
        while chosen < len(action) - 1 and not allowed[chosen]:
            chosen += 1
    for i in range(len(action)):
        action[i] = i == chosen


@kernel
def _act_in_frame(
    setting: Setting, weights: np.ndarray, layout: np.ndarray, scratch: Scratch, action: np.ndarray
) -> None:
    frame, slots, taken, memory = setting.frame, scratch.slots, scratch.action, scratch.memory
    for i in range(len(setting.bounds)):
        own = setting.inputs[i]
        value = scratch.inputs[i] * own.scale + own.centre
        slots[own.slot] = np.rint(value) if own.is_whole else value
    derive(frame, slots, memory)
    for i in range(len(setting.bounds), len(setting.inputs)):
        own = setting.inputs[i]
        scratch.inputs[i] = (slots[own.slot] - own.centre) / own.scale
    apply_bans(frame, slots, scratch.allowed)
    is_guarded = decide(frame, slots, scratch.allowed, taken) != NO_RULE
    if not is_guarded:
        _act(weights, layout, scratch, action)
    for i in range(len(action)):
        if len(setting.amounts) and is_guarded:
            action[i] = (taken[i] - setting.amounts[i, 0]) / setting.amounts[i, 1]
        elif len(setting.amounts):
            taken[i] = action[i] * setting.amounts[i, 1] + setting.amounts[i, 0]
        elif is_guarded:
            action[i] = i == taken[0]
        elif action[i]:
            taken[0] = i
    remember(frame, memory, taken)


@kernel
def _predict(member: Member, scratch: Scratch) -> None:
    multiply(scratch.two[HIDDEN:], member.first, scratch.one)
    activate(scratch.one)
    multiply(scratch.one, member.second, scratch.two)
    activate(scratch.two)
    multiply(scratch.two, member.last, scratch.outputs)


@kernel
def _bin(setting: Setting, state: np.ndarray, entry: int) -> int:
    least, most = setting.bounds[entry].least, setting.bounds[entry].most
    share = (state[entry] - least) / (most - least) if most > least else 0
    return min(max(int(share * setting.rarity.shape[1]), 0), setting.rarity.shape[1] - 1)


@kernel
def _rarity(setting: Setting, state: np.ndarray) -> float:
    total, size = 0.0, len(setting.bounds)
    for i in range(size):
        total += setting.rarity[i, _bin(setting, state, i), _bin(setting, state, (i + 1) % size)]
    return total


@kernel
def _move_on(setting: Setting, state: np.ndarray, outputs: np.ndarray, errors: np.ndarray) -> None:
    """Take the predicted step, within the range of states seen."""
    units = setting.outputs
    for i in range(len(setting.bounds)):
        log_spread = min(max(outputs[np.uint32(len(units) + i)], LEAST_LOG_SPREAD), MOST_LOG_SPREAD)
        change = outputs[i] + math.exp(log_spread) * errors[i]
        value, own = state[i] + change * units[i, 1] + units[i, 0], setting.bounds[i]
        value = min(max(value, own.least), own.most)
        state[i] = (
            own.least + np.rint((value - own.least) / own.gap) * own.gap if own.gap else value
        )


@kernel
def _reward(setting: Setting, outputs: np.ndarray, row: int) -> float:
    centre, scale = setting.outputs[row, 0], setting.outputs[row, 1]
    return min(
        max(outputs[row] * scale + centre, setting.outputs[row, -2]), setting.outputs[row, -1]
    )


@kernel
def _potential(setting: Setting, scratch: Scratch) -> Any:
    multiply(scratch.two[HIDDEN:], setting.kinks, scratch.kinks)
    total = ZERO
    for kink in range(len(setting.kink_weights)):
        total += setting.kink_weights[kink] * abs(scratch.kinks[kink])
    return total


@kernel
def _episode(
    member: Member,
    setting: Setting,
    weights: np.ndarray,
    layout: np.ndarray,
    start: np.ndarray,
    random: Any,
    scratch: Scratch,
) -> tuple[float, int]:
    """The return and the steps. It fades by its chance of ending, which is less noisy than a lot.

    `start` is the state, and then the odds of each action.
    """
    size, width, events = len(setting.bounds), len(scratch.action), 2 * len(setting.outputs)
    causes, outputs = scratch.two[HIDDEN:], scratch.outputs
    action, alive, steps = causes[size : size + width], 1.0, 0
    is_framed = len(setting.frame.derived) + len(setting.frame.rules) > 0
    for i in range(setting.causes):
        causes[i] = start[i] if i < size else setting.at_rest[(i - size) % width]
    causes[setting.causes - 1] = 1
    for i in range(len(scratch.memory)):
        scratch.memory[i] = 0
    for i in range(len(scratch.allowed)):
        outputs[events + 1 + i] = start[size + i]
    total = -_potential(setting, scratch)
    while steps < setting.horizon and alive >= FADED:
        for i in range(setting.causes - 2, size + width - 1, -1):
            causes[i] = causes[i - width]
        for i in range(size):
            scratch.inputs[i] = causes[i]
        for i in range(len(scratch.allowed)):
            scratch.allowed[i] = outputs[np.uint32(events + 1 + i)] > 0
        if is_framed:
            _act_in_frame(setting, weights, layout, scratch, action)
        else:
            _act(weights, layout, scratch, action)
        _predict(member, scratch)
        random, steps = scramble(random + np.uint64(1)), steps + 1
        errors = member.errors[np.uint32(random) % np.uint32(len(member.errors))]
        chance: Any = 1 / (1 + math.exp(-outputs[events])) if outputs[events] > NEVER else ZERO
        if chance > 0:
            total += alive * chance * _potential(setting, scratch)
        _move_on(setting, causes, outputs, errors)
        paid = _reward(setting, outputs, size)
        paid += chance * (_reward(setting, outputs, size + 1) - paid)
        if len(setting.rarity):
            paid = _rarity(setting, causes)
        total += alive * paid
        alive *= 1 - chance
    return total + alive * _potential(setting, scratch), steps


def _imagine(
    member: Member,
    setting: Setting,
    candidates: np.ndarray,
    layout: np.ndarray,
    starts: np.ndarray,
    seeds: np.ndarray,
    scratch: Scratch,
    returns: np.ndarray,
) -> int:
    """Each candidate's return from each start, with the same seed. Returns the steps taken."""
    taken = 0
    for candidate in range(len(candidates)):
        for episode in range(len(starts)):
            arguments = candidates[candidate], layout, starts[episode], seeds[episode], scratch
            returns[candidate, episode], steps = _episode(member, setting, *arguments)
            taken += steps
    return taken


imagine = entry_point(_imagine, "control", nogil=True, fastmath={"reassoc", "contract"})
