"""Episodes that are imagined with the learned effects, in standard units."""

from typing import Any, NamedTuple

import numpy as np

from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.methods.control.trees import LEAF, Tree

NEIGHBOURS = 8  # among which a real step is chosen, to lend its errors to an imagined one
_FADED = 0.02
ZERO, ONE = np.float32(0), np.float32(1)


class Effects(NamedTuple):
    """One account of the env. Each tree reads the start of (state, action, change, next state).

    Attributes:
        change: of the state, from the state and the action.
        reward: from the same, apart from the rise of `score`.
        score: of the state. It is 0 unless the env pays for progress.
        ending: its chance, and that times the further reward, from all four as expected.
        allowed: the chance that each action is, from the state.
        clarity: for each rule of `change`, what a step by it leaves of the cost of later bad
            endings. Beyond steps that are hard to predict, an imagined crash means little.
    """

    change: Tree
    reward: Tree
    score: Tree
    ending: Tree
    allowed: Tree
    clarity: np.ndarray


class Bounds(NamedTuple):
    """For each input, in `table`: its lowest and highest value, the same for the range in which
    the effects are trusted, and the gap between its values if they are evenly spaced, or 0.

    A step earns at most `most_reward`, or `stray_reward` if it leaves the trusted range.
    """

    table: np.ndarray
    most_reward: float
    stray_reward: float
    horizon: int


@kernel
def _rule_for(nodes: Any, values: np.ndarray) -> int:
    node = nodes[0]
    while node.input != LEAF:
        node = nodes[np.uint32(node.next + (values[np.uint32(node.input)] > node.threshold))]
    return node.next


@kernel
def _row_sum(weights: np.ndarray, row: Any, values: np.ndarray) -> float:
    inputs = np.uint32(weights.shape[1] - 1)
    total = weights[row, inputs]
    for i in range(inputs):
        total += weights[row, i] * values[i]
    return total


@kernel
def _act(
    weights: np.ndarray, layout: np.ndarray, allowed: Tree, values: np.ndarray, width: int
) -> None:
    """Write the action after the state in `values`. A choice is a 1 among `width` zeros."""
    inputs, mask = weights.shape[1] - 1, _rule_for(allowed.nodes, values)
    chosen = -1
    for rule in range(len(layout)):
        action = layout[rule, 2]
        matches = action < 0 or allowed.weights[mask, action, 0] > 0.5
        for row in range(layout[rule, 0], layout[rule, 1]):
            matches &= _row_sum(weights, np.uint32(row), values) > 0
        if matches and action < 0:
            for i in range(width):
                output = _row_sum(weights, np.uint32(layout[rule, 1] + i), values)
                values[np.uint32(inputs + i)] = min(max(output, -ONE), ONE)
            return
        if matches:
            chosen = action
            break
    if chosen < 0:
        chosen = 0
        while chosen < width - 1 and allowed.weights[mask, chosen, 0] <= 0.5:
            chosen += 1
    for i in range(width):
        values[np.uint32(inputs + i)] = i == chosen


@kernel
def _match(tree: Tree, values: np.ndarray, clipped: np.ndarray) -> int:
    rule = _rule_for(tree.nodes, values)
    for i in range(tree.limits.shape[1]):
        clipped[i] = min(max(values[i], tree.limits[rule, i, 0]), tree.limits[rule, i, 1])
    return rule


@kernel
def _predict(tree: Tree, values: np.ndarray, clipped: np.ndarray) -> float:
    return _row_sum(tree.weights[_match(tree, values, clipped)], 0, clipped)


@kernel
def _similar_step(tree: Tree, rule: int, values: np.ndarray, random: Any) -> tuple[Any, Any]:
    """The nearest of some of the rule's steps, and the next state of the random numbers."""
    least, nearest = np.float32(np.inf), np.uint64(tree.spans[rule, 0])
    for _draw in range(NEIGHBOURS):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        place = (random >> np.uint64(32)) * tree.spans[rule, 1] >> np.uint64(32)
        step, distance = tree.spans[rule, 0] + place, ZERO
        for i in range(tree.inputs.shape[1]):
            difference = tree.inputs[step, i] - values[i]
            distance += difference * difference
        nearest = step if distance < least else nearest
        least = min(least, distance)
    return nearest, random


@kernel
def _settle(state: np.ndarray, errors: np.ndarray, table: np.ndarray) -> bool:
    """Add the errors, and keep to the bounds. Returns whether it left the trusted range."""
    strays = False
    for i in range(len(errors)):
        least, most, gap = table[i, 2], table[i, 3], table[i, 4]
        value = min(max(state[i] + errors[i], table[i, 0]), table[i, 1])
        strays |= (value < least) | (value > most)
        value = min(max(value, least), most)
        state[i] = least + np.rint((value - least) / gap) * gap if gap > 0 else value
    return strays


def _imagine(
    effects: Effects,
    bounds: Bounds,
    candidates: np.ndarray,
    layout: np.ndarray,
    starts: np.ndarray,
    luck: np.ndarray,
    work: np.ndarray,
    returns: np.ndarray,
) -> int:
    """Each candidate's return from each start, with the same luck. Returns the steps taken.

    An episode fades by its chance of ending, which is less noisy than ending it by lot.
    """
    change, reward, score, ending, allowed, clarity = effects
    values, clipped = work[0], work[1]
    inputs, changes = starts.shape[1], change.limits.shape[1]
    nexts, taken = changes + inputs, 0
    for candidate in range(len(candidates)):
        weights = candidates[candidate]
        for episode in range(len(starts)):
            for i in range(inputs):
                values[i] = starts[episode, i]
            total, random = -_predict(score, values, clipped), luck[episode]
            alive = vivid = 1.0
            for _step in range(bounds.horizon):
                taken += 1
                _act(weights, layout, allowed, values, changes - inputs)
                rule = _match(change, values, clipped)
                for i in range(inputs):
                    expected = _row_sum(change.weights[rule], i, clipped)
                    values[np.uint32(changes + i)] = expected
                    values[np.uint32(nexts + i)] = values[i] + expected
                end = _rule_for(ending.nodes, values)
                step, random = _similar_step(change, rule, values, random)
                strays = _settle(values[nexts:], change.errors[step], bounds.table)
                most = bounds.stray_reward if strays else bounds.most_reward
                paid = min(_predict(reward, values, clipped), most)
                chance = ending.weights[end, 0, 0]
                if chance > 0:
                    prize = ending.weights[end, 1, 0]
                    paid += max(prize, vivid * prize)
                    paid += chance * _predict(score, values, clipped)
                total += alive * paid
                alive *= 1 - chance
                vivid *= clarity[rule]
                if alive < _FADED:
                    break
                for i in range(inputs):
                    values[i] = values[np.uint32(nexts + i)]
            returns[candidate, episode] = total + alive * _predict(score, values, clipped)
    return taken


imagine = entry_point(_imagine, "control")
