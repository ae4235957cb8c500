"""Moving the replay buffer: into a file, out of one with every index checked, or to more bits."""

from collections.abc import Mapping

import numpy as np

from lcs_agents.engine.bits import words_for
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.jit import entry_point
from lcs_agents.engine.snapshot import copy_saved, within
from lcs_agents.engine.state import State
from lcs_agents.methods.planning.buffer import ReplayBuffer, index_state


def buffer_arrays(buffer: ReplayBuffer, used: int, logged: int) -> dict[str, np.ndarray]:
    """What holds the first `used` states and `logged` steps."""
    return {
        "buffer_situations": buffer.situations[:used],
        "buffer_states": buffer.states[:used],
        "buffer_transitions": buffer.transitions[:, :used],
        "buffer_slices": buffer.slices[:, : words_for(used)],
        "buffer_log": buffer.log[:logged],
        "buffer_lookup": buffer.lookup,
        "buffer_counters": buffer.counters,
    }


def restore_buffer(buffer: ReplayBuffer, saved: Mapping[str, np.ndarray]) -> None:
    counters, size = buffer.counters[0], len(buffer.states)
    copy_saved(buffer_arrays(buffer, size, len(buffer.log)), saved)
    used, actions = int(counters["states"]), len(buffer.transitions)
    log = buffer.log[: len(saved["buffer_log"])]
    within("the number of stored situations", used, 0, len(saved["buffer_states"]))
    within("the eviction hand", counters["hand"], 0, size - 1)
    within("a stored twin", buffer.states["twin"][:used], 0, used - 1)
    within("the number of logged steps", min(counters["logged"], len(buffer.log)), 0, len(log))
    within("a logged situation", [log["state_id"], log["following"]], 0, used - 1)
    within("a logged action", log["action"], 0, actions - 1)
    within("the step before a logged one", log["came_by"], -1, used * actions - 1)
    within("a step's latest entry", buffer.transitions["latest"][:, :used], 0, counters["logged"])
    within("a logged step's half", log["half"], 0, 1)
    within("a look-up entry", buffer.lookup, 0, size)


def carry_over(old: ReplayBuffer, state: State, growth: Growth) -> None:
    """Fill the state's buffer from one with shorter situations. What was learned of a range that
    is now split may hold for only a part of it, so it counts as untried."""
    buffer, used = state.extra, int(old.counters["states"][0])
    buffer.states[:used], buffer.counters[:] = old.states[:used], old.counters
    buffer.transitions[:, :used] = old.transitions[:, :used]
    buffer.situations[:used] = growth.of_situations(old.situations[:used])
    is_unsure = growth.are_unsure(old.situations[:used])
    transitions = buffer.transitions[:, :used]
    transitions["visits"][:, is_unsure] = transitions["runs"][:, is_unsure] = 0
    transitions["hope"][:, is_unsure] = old.counters["untried_hope"]
    # The new ring may be longer, so its entries are numbered afresh, oldest first.
    logged = int(old.counters["logged"][0])
    log = np.roll(old.log[:logged], -logged)
    log = log[~is_unsure[log["state_id"]]]
    buffer.log[: len(log)], buffer.counters["logged"], transitions["latest"] = log, len(log), 0
    _index_states(buffer)


def _index_all(buffer: ReplayBuffer) -> None:
    for state_id in range(buffer.counters[0].states):
        index_state(buffer, state_id, 1)


_index_states = entry_point(_index_all, "buffer")
