"""Random trees over the stored situations, and estimates that are shrunk along them.

A node's estimate moves away from its parent's as far as the node's own steps bear out. It does so
first for all actions alike and then for each by itself, and each move has its own shrinkage: the
number of steps at which it goes half the way.
"""

from typing import NamedTuple

import numpy as np

from lcs_agents.engine.bits import Words, get_bit
from lcs_agents.engine.jit import entry_point, kernel
from lcs_agents.engine.rng import Rng, below

TREES = 8
CANDIDATES = 6  # positions that are compared for each split
FIRST, LAST, PARENT = range(3)
Shrinkage = tuple[float, float]  # for all actions alike, and for each


class Forest(NamedTuple):
    """A parent comes before its children. Tree t is grown on half t % 2 of the steps."""

    parents: np.ndarray  # tree, node
    leaves: np.ndarray  # tree, state
    sizes: np.ndarray  # the nodes of each tree


def grow_forest(
    situations: Words, length: int, counts: np.ndarray, sums: np.ndarray, rng: Rng
) -> Forest:
    """`counts` are by half, state and action. `sums` have a last axis too, of the targets."""
    states, actions = counts.shape[1:]
    forest = Forest(
        np.zeros((TREES, 2 * states), np.int32),
        np.zeros((TREES, states), np.int32),
        np.zeros(TREES, np.int64),
    )
    nodes, order = np.zeros((2 * states, 3), np.int32), np.arange(states)
    sides, varying = np.zeros((2, actions, 1 + sums.shape[-1])), np.zeros_like(situations[0])
    for tree in range(TREES):
        figures = np.concatenate([counts[tree % 2, ..., None], sums[tree % 2]], axis=-1)
        scratch = nodes, order, sides, varying, np.zeros(length, np.int64)
        forest.sizes[tree] = _grow(situations, figures, forest.leaves[tree], *scratch, rng)
        forest.parents[tree] = nodes[:, PARENT]
    return forest


def estimate(
    forest: Forest,
    counts: np.ndarray,
    sums: np.ndarray,
    shrinkage: Shrinkage,
    trees: range,
) -> np.ndarray:
    """The mean of those trees' estimates, by state and action as `counts` and `sums` are."""
    total, scratch = np.zeros(counts.shape), np.empty((2 * len(counts), counts.shape[1], 2))
    for tree in trees:
        parents = forest.parents[tree, : forest.sizes[tree]]
        _add_estimates(parents, forest.leaves[tree], counts, sums, *shrinkage, scratch, total)
    return total / len(trees)


@kernel
def _gain(
    situations: Words, figures: np.ndarray, members: np.ndarray, position: int, sides: np.ndarray
) -> float:
    """How much of the targets' squares a split explains, but for a constant."""
    for action in range(sides.shape[1]):
        for figure in range(sides.shape[2]):
            sides[0, action, figure] = sides[1, action, figure] = 0.0
    for state in members:
        side = get_bit(situations[state], position)
        for action in range(sides.shape[1]):
            for figure in range(sides.shape[2]):
                sides[side, action, figure] += figures[state, action, figure]
    gain = 0.0
    for side in range(2):
        for action in range(sides.shape[1]):
            for target in range(1, sides.shape[2]):
                total = sides[side, action, target]
                gain += total * total / max(sides[side, action, 0], 1.0)
    return gain


def _grow_tree(
    situations: Words,
    figures: np.ndarray,
    leaves: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    sides: np.ndarray,
    varying: Words,
    positions: np.ndarray,
    rng: Rng,
) -> int:
    """Split until each state is alone, and return the number of nodes."""
    nodes[0, FIRST], nodes[0, LAST], size = 0, len(order), 1
    for node in range(len(nodes)):
        if node == size:
            break
        first, last = np.int64(nodes[node, FIRST]), np.int64(nodes[node, LAST])
        members, count = order[first:last], 0
        for word in range(len(varying)):
            varying[word] = 0
            for state in members:
                varying[word] |= situations[state, word] ^ situations[members[0], word]
        for position in range(len(positions) * (len(members) > 1)):
            positions[count] = position
            count += get_bit(varying, position)
        best, best_gain = -1, -1.0
        for drawn in range(min(count, CANDIDATES, 2 * len(members) - 3)):
            pick = drawn + below(rng, count - drawn)
            positions[drawn], positions[pick] = positions[pick], positions[drawn]
            gain = _gain(situations, figures, members, positions[drawn], sides)
            if gain > best_gain:
                best, best_gain = positions[drawn], gain
        if best < 0:
            for state in members:
                leaves[state] = node
            continue
        middle = first
        for index in range(first, last):
            if get_bit(situations[order[index]], best):
                order[index], order[middle] = order[middle], order[index]
                middle += 1
        nodes[size, FIRST], nodes[size, LAST], nodes[size, PARENT] = first, middle, node
        nodes[size + 1, FIRST], nodes[size + 1, LAST], nodes[size + 1, PARENT] = middle, last, node
        size += 2
    return size


def _add_tree(
    parents: np.ndarray,
    leaves: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    state_shrinkage: float,
    action_shrinkage: float,
    nodes: np.ndarray,
    total: np.ndarray,
) -> None:
    """`nodes` holds a count and a sum for each node and action; an estimate replaces the sum."""
    actions = counts.shape[1]
    for node in range(len(parents)):
        for action in range(actions):
            nodes[node, action, 0] = nodes[node, action, 1] = 0.0
    for state in range(len(leaves)):
        for action in range(actions):
            nodes[leaves[state], action, 0] += counts[state, action]
            nodes[leaves[state], action, 1] += sums[state, action]
    for node in range(len(parents) - 1, 0, -1):
        for action in range(actions):
            nodes[parents[node], action, 0] += nodes[node, action, 0]
            nodes[parents[node], action, 1] += nodes[node, action, 1]
    for node in range(len(parents)):
        parent, count, excess, inherits = parents[node], 0.0, 0.0, node > 0
        for action in range(actions):
            count += nodes[node, action, 0]
            excess += nodes[node, action, 1]
            excess -= inherits * nodes[node, action, 0] * nodes[parent, action, 1]
        shift = excess / (count + inherits * state_shrinkage) if count else 0.0
        for action in range(actions):
            prior, own = inherits * nodes[parent, action, 1] + shift, nodes[node, action, 0]
            nodes[node, action, 1] = prior + (nodes[node, action, 1] - own * prior) / (
                own + action_shrinkage
            )
    for state in range(len(leaves)):
        for action in range(actions):
            total[state, action] += nodes[leaves[state], action, 1]


_grow = entry_point(_grow_tree, "trees")
_add_estimates = entry_point(_add_tree, "trees")
