"""What each stored step changes, for rules that anticipate."""

import numpy as np

from lcs_agents.engine.bits import pack
from lcs_agents.methods.planning.plan import Plan


def store_effects(plan: Plan, perception: int) -> None:
    """For each tried action, the bits that it most often flips, and how often."""
    buffer, steps = plan.buffer, plan.steps
    positions = np.arange(buffer.length)
    counted = pack((positions < perception) & (positions != buffer.vital))  # hunger comes with time
    flips = (buffer.situations[steps.states] ^ buffer.situations[steps.following]) & counted
    outcomes, kinds = np.unique(np.column_stack([steps.pairs, flips]), axis=0, return_inverse=True)
    counts = np.bincount(kinds, steps.weights)
    order = np.lexsort((-counts, outcomes[:, 0]))
    pairs, firsts = np.unique(outcomes[order, 0], return_index=True)
    likeliest = np.zeros(steps.counts.size, int)
    likeliest[pairs] = order[firsts]
    likeliest = likeliest[plan.sources]
    buffer.changes[:, : len(likeliest)] = outcomes[likeliest.T, 1:]
    plan.transitions["certainty"] = counts[likeliest] / plan.visits.clip(1)
