"""Roulette over the whole population without scanning it.

A sum tree holds, for each slot, an upper bound on the rule's weight. A slot is drawn in proportion
to its bound and kept with probability weight / bound, which gives exactly the roulette's
distribution. So a weight that falls costs nothing, and one that rises touches the tree only when
it passes its bound.
"""

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.jit import kernel
from lcs_agents.engine.rng import Rng, uniform

Tree = NDArray[np.float64]  # node n has children 2n and 2n + 1; the second half holds the slots

HEADROOM = 1.3
UNKNOWN = 1e100  # above every weight; the first draw replaces it


def add_up(tree: Tree) -> None:
    """Fill the inner nodes from the slots."""
    end = len(tree) // 2
    while end > 1:
        start = (end + 1) // 2
        tree[start:end] = tree[2 * start : 2 * end : 2] + tree[2 * start + 1 : 2 * end : 2]
        end = start


@kernel
def set_bound(tree: Tree, slot: int, bound: float) -> None:
    node = len(tree) // 2 + slot
    tree[node] = bound
    while node > 1:
        # Sums are made anew, never adjusted: weights span too many orders of magnitude.
        bound += tree[node ^ 1]
        node >>= 1
        tree[node] = bound


@kernel
def allow_for(tree: Tree, slot: int, weight: float) -> None:
    """To be called whenever a rule's weight may have risen."""
    if weight > tree[len(tree) // 2 + slot]:
        set_bound(tree, slot, HEADROOM * weight)


@kernel
def propose(tree: Tree, rng: Rng) -> int:
    slots = len(tree) // 2
    point = uniform(rng) * tree[1]
    node = 1
    while node < slots:
        left = tree[2 * node]
        goes_right = (point >= left) & (tree[2 * node + 1] > 0)
        point -= left * goes_right
        node = 2 * node + goes_right
    return node - slots


@kernel
def confirm(tree: Tree, slot: int, weight: float, needed: float, rng: Rng) -> bool:
    """Whether the proposed slot wins the draw. A bound far above the `needed` one is lowered."""
    bound = tree[len(tree) // 2 + slot]
    if bound > 2 * needed:
        set_bound(tree, slot, HEADROOM * needed)
    return uniform(rng) * bound < weight
