"""Care with a log, which cannot be asked what an action that it lacks would have done."""

import numpy as np

from lcs_agents.methods.planning.plan import NEAR_TIE, Plan

_EVIDENCE = 4  # standard errors by which actions must repeat in alike situations, to show a policy


def follows_a_policy(situations: np.ndarray, actions: np.ndarray, choices: int) -> bool:
    """Whether a policy chose the logged actions, rather than chance. Situations are rows of bits.

    A policy may have avoided an action for a reason. In a random log, the steps in similar
    situations speak for an action that was not tried.
    """
    actions = actions[np.lexsort([range(len(actions)), *situations.T[::-1]])]
    chance, pairs = 1 / choices, len(actions) - 1  # alike situations are now neighbours
    surplus = np.count_nonzero(np.diff(actions) == 0) - chance * pairs
    return bool(surplus > _EVIDENCE * np.sqrt(pairs * chance * (1 - chance)))


def settle_warily(plan: Plan, sweeps: int, tolerance: float, has_explored: bool) -> None:
    """Count on no action that the log does not support, and give those a payoff that lies
    anywhere below all that their states' others have. It lasts until the next review."""
    visits = plan.visits
    is_met = (plan.known & (visits > 0)).any(axis=1, keepdims=True)
    unsupported = (visits == 0) & (~visits.any(axis=0) if has_explored else True)
    plan.known &= ~unsupported
    plan.settle(sweeps, tolerance)
    ruled_out = (unsupported | _no_better_than_usual(plan, has_explored)) & is_met
    payoffs = plan.payoffs[plan.known]
    span = np.ptp(payoffs) or 1.0
    ceiling, floor = plan.values[:, None] - span / 2, payoffs.min() - 2 * span
    np.copyto(plan.payoffs, (ceiling + floor) / 2, where=ruled_out)
    np.copyto(plan.slacks, (ceiling - floor) / 2, where=ruled_out)
    plan.known |= ruled_out


def _no_better_than_usual(plan: Plan, has_explored: bool) -> np.ndarray:
    """The actions that do not clearly beat the one that was taken most in their state.

    In a log that has explored, that says something only where nothing could beat it.
    """
    visits, payoffs = plan.visits, plan.payoffs
    commonest = visits.argmax(axis=1, keepdims=True)
    usual = np.take_along_axis(payoffs, commonest, axis=1)
    if has_explored:
        return (visits == 0) & (usual == payoffs[plan.known].max())
    error = np.hypot(plan.errors, np.take_along_axis(plan.errors, commonest, axis=1))
    is_rarer = visits < visits.max(axis=1, keepdims=True)
    return is_rarer & (payoffs <= usual + error + NEAR_TIE * abs(usual))
