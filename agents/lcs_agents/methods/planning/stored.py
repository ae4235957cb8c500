"""The replay buffer in a saved agent. Kernels check no index, so every stored one is checked."""

from collections.abc import Mapping

import numpy as np

from lcs_agents.engine.bits import words_for
from lcs_agents.engine.snapshot import copy_saved, within
from lcs_agents.methods.planning.buffer import ReplayBuffer


def buffer_arrays(buffer: ReplayBuffer, used: int) -> dict[str, np.ndarray]:
    """What holds the first `used` states."""
    return {
        "buffer_situations": buffer.situations[:used],
        "buffer_states": buffer.states[:used],
        "buffer_transitions": buffer.transitions[:, :used],
        "buffer_outcomes": buffer.outcomes[:used],
        "buffer_slices": buffer.slices[:, : words_for(used)],
        "buffer_lookup": buffer.lookup,
        "buffer_counters": buffer.counters,
    }


def restore_buffer(buffer: ReplayBuffer, saved: Mapping[str, np.ndarray]) -> None:
    counters, size = buffer.counters[0], len(buffer.states)
    copy_saved(buffer_arrays(buffer, size), saved)
    used = len(saved["buffer_states"])
    within("the number of stored situations", counters["states"], 0, used)
    within("the replay cursor", counters["replay_cursor"], 0, counters["states"])
    within("the eviction hand", counters["hand"], 0, size - 1)
    within("the search count", counters["search"], 0, 2**62)
    within("the first fruitless search", counters["fruitless"], 0, counters["search"] + 1)
    within("a stored twin", buffer.states["twin"], 0, size - 1)
    within("a stored action", buffer.states["first_action"], 0, len(buffer.transitions) - 1)
    within(
        "a stored outcome",
        buffer.outcomes["state_id"][: len(saved["buffer_outcomes"])],
        0,
        size - 1,
    )
    within("a look-up entry", buffer.lookup, 0, size)
