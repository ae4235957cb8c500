"""Care with a log, which cannot be asked what an action that it lacks would have done."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from lcs_agents.engine.bits import pack, unpack, words_for
from lcs_agents.engine.state import State
from lcs_agents.methods.planning.buffer import ReplayBuffer
from lcs_agents.methods.planning.kernels import fit_rules
from lcs_agents.methods.planning.values import NEAR_TIE

_EVIDENCE = 4  # standard errors by which actions must repeat in alike situations, to show a policy


def follows_a_policy(buffer: ReplayBuffer) -> bool:
    """Whether a policy chose the logged actions, rather than chance.

    A policy may have avoided an action for a reason. In a random log, the steps in similar
    situations speak for an action that was not tried.
    """
    log = buffer.log[: buffer.counters["logged"][0]]
    situations = unpack(buffer.situations[log["state_id"]], max(buffer.length, 1))
    actions = log["action"][np.lexsort(situations.T[::-1])]  # alike situations are now neighbours
    chance, pairs = 1 / len(buffer.transitions), len(actions) - 1
    surplus = np.count_nonzero(np.diff(actions) == 0) - chance * pairs
    return bool(surplus > _EVIDENCE * np.sqrt(pairs * chance * (1 - chance)))


def visits_of(buffer: ReplayBuffer) -> np.ndarray:
    """By action and state, those of a state's twin included."""
    used = int(buffer.counters["states"][0])
    visits = buffer.transitions["visits"][:, :used]
    return np.maximum(visits, visits[:, buffer.states["twin"][:used]])


def no_better_than_usual(
    buffer: ReplayBuffer, visits: np.ndarray, has_explored: bool
) -> np.ndarray:
    """The actions that do not clearly beat the one that was taken most in their state.

    In a log that has explored, that says something only where nothing could beat it.
    """
    transitions = buffer.transitions[:, : visits.shape[1]]
    usual = transitions[visits.argmax(axis=0), np.arange(visits.shape[1])]
    doubt = np.hypot(transitions["noise"], usual["noise"]) + NEAR_TIE * np.abs(usual["payoff"])
    if has_explored:
        return (visits == 0) & (usual["payoff"] == buffer.counters["highest_payoff"])
    return (visits < visits.max(axis=0)) & (transitions["payoff"] <= usual["payoff"] + doubt)


@contextmanager
def forbidden(buffer: ReplayBuffer, which: np.ndarray) -> Iterator[None]:
    """Values in here count on none of those actions."""
    flags = buffer.transitions["forbidden"][:, : which.shape[1]]
    before = flags.copy()
    flags |= which
    try:
        yield
    finally:
        flags[:] = before


def settle_warily(state: State) -> None:
    """Plan to the end. A state that the log never goes on from is taken to be the worst."""
    buffer, counters = state.extra, state.extra.counters[0]
    values = buffer.states["value"][: counters["states"]]
    fit_rules(state, 0)
    is_known = _known(buffer).any(axis=0)
    values[~is_known], counters["unsettled"] = values[is_known].min(), len(values)
    fit_rules(state, 0)
    counters["unsettled"] = 0


def rule_out(buffer: ReplayBuffer, which: np.ndarray) -> None:
    """Give those actions a payoff that lies anywhere below all that their states' others have.

    The payoff lasts until planning next renews the state's, after a real step.
    """
    known, used = _known(buffer), which.shape[1]
    which = which & known.any(axis=0)
    if not which.any():
        return
    transitions = buffer.transitions[:, :used]
    payoffs = transitions["payoff"]
    span = np.ptp(payoffs[known]) or 1.0
    best = payoffs.max(axis=0, where=known, initial=payoffs[known].min())
    ceiling, floor = best - span / 2, payoffs[known].min() - 2 * span
    np.copyto(payoffs, (ceiling + floor) / 2, where=which)
    np.copyto(transitions["slack"], (ceiling - floor) / 2, where=which)
    buffer.slices[2 * buffer.length :, : words_for(used)] = pack((known | which).astype(np.uint8))


def _known(buffer: ReplayBuffer) -> np.ndarray:
    used = int(buffer.counters["states"][0])
    return unpack(buffer.slices[2 * buffer.length :], used).astype(bool)
