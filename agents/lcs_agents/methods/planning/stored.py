"""Moving the replay buffer: into a file, out of one with every index checked, or to more bits."""

from collections.abc import Mapping

import numpy as np

from lcs_agents.engine.bits import put_bit, words_for
from lcs_agents.engine.growth import Growth
from lcs_agents.engine.jit import entry_point
from lcs_agents.engine.snapshot import copy_saved, within
from lcs_agents.engine.state import State
from lcs_agents.methods.planning.buffer import LONGEST_MEAN, ReplayBuffer, index_state, source_state
from lcs_agents.methods.planning.values import note_change


def buffer_arrays(buffer: ReplayBuffer, used: int, logged: int) -> dict[str, np.ndarray]:
    """What holds the first `used` states and `logged` steps."""
    return {
        "buffer_situations": buffer.situations[:used],
        "buffer_states": buffer.states[:used],
        "buffer_transitions": buffer.transitions[:, :used],
        "buffer_outcomes": buffer.outcomes[:used],
        "buffer_slices": buffer.slices[:, : words_for(used)],
        "buffer_log": buffer.log[:logged],
        "buffer_lookup": buffer.lookup,
        "buffer_counters": buffer.counters,
    }


def restore_buffer(buffer: ReplayBuffer, saved: Mapping[str, np.ndarray]) -> None:
    counters, size = buffer.counters[0], len(buffer.states)
    has_log, saved = "buffer_log" in saved, {"buffer_log": buffer.log[:0], **saved}
    copy_saved(buffer_arrays(buffer, size, len(buffer.log)), saved)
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
    log = buffer.log[: len(saved["buffer_log"])]
    within("the number of logged steps", min(counters["logged"], len(buffer.log)), 0, len(log))
    within("a logged situation", [log["state_id"], log["following"]], 0, counters["states"] - 1)
    within("a logged action", log["action"], 0, len(buffer.transitions) - 1)
    within("a look-up entry", buffer.lookup, 0, size)
    if not has_log:
        _log_from_outcomes(buffer)


def _log_from_outcomes(buffer: ReplayBuffer) -> None:
    """Version 1 kept no log. Without one, pooling would start from nothing."""
    counters = buffer.counters[0]
    outcomes, transitions = (
        a[: counters["states"]] for a in (buffer.outcomes, buffer.transitions.T)
    )
    times = (
        outcomes["probability"].clip(0, 1) * transitions["visits"].clip(0, LONGEST_MEAN)[..., None]
    )
    times *= buffer.states["serial"][outcomes["state_id"]] == outcomes["serial"]
    times = np.ceil(times * min(1, len(buffer.log) / 2 / max(times.sum(), 1)) - 0.01).astype(int)
    places = np.repeat(np.arange(times.size), times.ravel())[-len(buffer.log) :]
    state, action, outcome = np.unravel_index(places, times.shape)
    log, counters["logged"] = buffer.log[: len(places)], len(places)
    log["state_id"], log["action"], log["serial"] = state, action, counters["serial"]
    log["reward"], found = transitions["reward"][state, action], outcomes[state, action, outcome]
    log["following"], log["ends"] = found["state_id"], found["ends"]
    within("a stored outcome", log["following"], 0, counters["states"] - 1)


def carry_over(old: ReplayBuffer, state: State, growth: Growth) -> None:
    """Fill the state's buffer from one with shorter situations. What was learned of a range that
    is now split may hold for only a part of it, so it counts as untried."""
    buffer, used = state.extra, int(old.counters["states"][0])
    for name in ("states", "outcomes"):
        getattr(buffer, name)[:used] = getattr(old, name)[:used]
    buffer.transitions[:, :used], buffer.counters[:] = old.transitions[:, :used], old.counters
    buffer.situations[:used] = growth.of_situations(old.situations[:used])
    is_sure = ~growth.are_unsure(old.situations[:used])
    buffer.transitions["visits"][:, :used] *= is_sure
    log = old.log[: old.counters["logged"][0]]
    log = log[is_sure[log["state_id"]]]
    buffer.log[: len(log)], buffer.counters["logged"] = log, len(log)
    buffer.slices[2 * buffer.length :, : old.slices.shape[1]] = old.slices[2 * old.length :]
    _reindex(state)


def _index_again(state: State) -> None:
    buffer, counters = state.extra, state.extra.counters[0]
    for state_id in range(counters.states):
        index_state(buffer, state_id, 1)
        for action in range(len(buffer.transitions)):
            is_untried = source_state(buffer, state_id, action) < 0
            if is_untried and not counters.pooling:
                put_bit(buffer.slices[2 * buffer.length + action], state_id, 0)
            if state.settings[0].anticipate and buffer.transitions[action, state_id].visits > 0:
                note_change(buffer, state_id, action, state.layout.perception)
    counters.unchecked, counters.fruitless = 1, counters.search + 1


_reindex = entry_point(_index_again, "buffer")
