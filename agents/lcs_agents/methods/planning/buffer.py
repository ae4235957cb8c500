"""Stored experience: each distinct situation, and a log of the steps between them.

Each situation is a state, numbered by its row. Like the rules, states are indexed by bit slices, so
the transitions that a condition matches are the AND of one slice for each position it specifies.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words, get_bit, put_bit, same_words, words_for
from lcs_agents.engine.jit import Record, kernel
from lcs_agents.engine.rng import scramble
from lcs_agents.engine.streams import Layout

STORED_STEPS = 2**17  # states times actions by default, and the least size of the log
PROBES = 16  # entries of the hash index, or of the log, in which an equal one is looked for
CHANGED = 3  # equal outcomes in a row, from which on a step is taken to go that way

STATE = np.dtype(
    [
        ("value", "f8"),  # the best payoff here
        ("serial", "i8"),
        ("twin", "i8"),  # the state that differs only in the vital bit, or this one
        ("revisited", "i4"),  # since the eviction hand last passed
    ]
)
TRANSITION = np.dtype(
    [
        ("payoff", "f8"),  # expected reward plus discounted value of what follows
        ("slack", "f8"),  # how far a rule's prediction may be from it
        ("certainty", "f8"),  # probability of the likeliest change
        ("hope", "f8"),  # the optimistic payoff, by which actions are chosen while learning
        ("visits", "f8"),
        ("latest", "i8"),  # the number of its latest step in the log, counted from 1
        ("forbidden", "i8"),  # by the latest mask that was seen here
        ("last_reward", "f8"),
        ("last_place", "i8"),  # as `place_after` gives it
        ("runs", "i4"),  # of equal outcomes
        ("run", "i4"),  # the length of the latest
    ]
)
STEP = np.dtype(
    [
        ("reward", "f8"),
        ("count", "f8"),  # equal steps share an entry
        ("serial", "i8"),  # the latest state's at the time; a later one has taken another's place
        ("previous", "i8"),  # the number of the step before it with this state and action
        *((name, "i4") for name in ("state_id", "action", "following", "ends")),
        ("came_by", "i4"),  # the state and action of the step before, as one number, or -1
        ("half", "i4"),  # each half of the steps is predicted from the other
    ]
)
COUNTERS = np.dtype(
    [
        ("states", "i8"),  # in use
        ("serial", "i8"),  # of the latest state
        ("hand", "i8"),  # the next state to consider for eviction
        ("logged", "i8"),  # entries, of which the log holds the latest
        ("next_review", "i8"),
        ("passes", "i8"),  # of the rules over the stored steps
        ("has_varied", "i8"),  # whether any step has gone two ways, as if by chance
        ("untried_hope", "f8"),
        ("prior_visits", "f8"),  # as many as similar states count for
    ]
)


class ReplayBuffer(NamedTuple):
    """Slice 2i + v holds the states with value v at position i, and slice 2 * length + a those
    where the payoff of action a is known."""

    situations: Words
    states: np.recarray
    transitions: np.recarray  # action, state
    changes: Words  # action, state: the bits most often flipped, or no words if none anticipates
    log: np.recarray  # a ring
    slices: Words
    lookup: NDArray[np.int32]  # hash table of state + 1
    counters: np.recarray
    sets: Words  # scratch: two sets of states
    spare: Words  # scratch: one situation
    length: int
    vital: int  # the vital bit's position, or -1
    pairs_twins: bool  # whether experience is shared across that bit


def new_buffer(layout: Layout, settings: Any) -> ReplayBuffer:
    length, actions, vital = layout.length, layout.actions, layout.vital
    words, size = words_for(length), 64 * words_for(settings.replay_size)
    counters = np.zeros(1, COUNTERS)
    counters["untried_hope"] = 1
    return ReplayBuffer(
        situations=np.zeros((size, words), np.int64),
        states=np.zeros(size, STATE),  # type: ignore[arg-type]
        transitions=np.zeros((actions, size), TRANSITION),  # type: ignore[arg-type]
        changes=np.zeros((actions, size, words * settings.anticipate), np.int64),
        log=np.zeros(max(2 * size * actions, STORED_STEPS), STEP),  # type: ignore[arg-type]
        slices=np.zeros((2 * length + actions, words_for(size)), np.int64),
        lookup=np.zeros(4 * size + PROBES, np.int32),
        counters=counters,  # type: ignore[arg-type]
        sets=np.zeros((2, words_for(size)), np.int64),
        spare=np.zeros(words, np.int64),
        length=length,
        vital=vital,
        pairs_twins=settings.share_across_vital and vital >= 0,
    )


@kernel
def hash_words(words: Words) -> int:
    """A number in [0, 2^63), and 0 for an empty set."""
    digest = np.uint64(0)
    for word in range(len(words)):
        digest = scramble(digest ^ np.uint64(words[word]))
    return int(np.int64(digest >> np.uint64(1)))


@kernel
def find_state(buffer: ReplayBuffer, situation: Words) -> int:
    first = hash_words(situation) % (len(buffer.lookup) - PROBES)
    for entry in range(first, first + PROBES):
        state_id = int(buffer.lookup[entry]) - 1
        if state_id >= 0 and same_words(buffer.situations[state_id], situation):
            return state_id
    return -1


@kernel
def index_state(buffer: ReplayBuffer, state_id: int, present: int) -> None:
    situation = buffer.situations[state_id]
    for position in range(buffer.length):
        put_bit(buffer.slices[2 * position + get_bit(situation, position)], state_id, present)
    first = hash_words(situation) % (len(buffer.lookup) - PROBES)
    for entry in range(first, first + PROBES):
        if buffer.lookup[entry] == (0 if present else state_id + 1):
            buffer.lookup[entry] = present * (state_id + 1)
            break


@kernel
def free_state(buffer: ReplayBuffer, keep: int) -> int:
    """An unused state, or once there is none, one that has not been revisited lately."""
    counters, states = buffer.counters[0], buffer.states
    if counters.states < len(states):
        counters.states += 1
        return int(counters.states - 1)
    while states[counters.hand].revisited or counters.hand == keep:
        states[counters.hand].revisited = 0
        counters.hand = (counters.hand + 1) % len(states)
    state_id = int(counters.hand)
    counters.hand = (state_id + 1) % len(states)
    index_state(buffer, state_id, 0)
    states[states[state_id].twin].twin = states[state_id].twin
    for action in range(len(buffer.transitions)):
        put_bit(buffer.slices[2 * buffer.length + action], state_id, 0)
        transition = buffer.transitions[action, state_id]
        transition.visits = transition.latest = transition.forbidden = transition.runs = 0
    return state_id


@kernel
def store_state(buffer: ReplayBuffer, situation: Words, origin: int) -> int:
    """The situation's state. A new one starts with the value of `origin`, unless that is -1."""
    state_id = find_state(buffer, situation)
    if state_id >= 0:
        return state_id
    state_id = free_state(buffer, origin)
    copy_words(buffer.situations[state_id], situation)
    index_state(buffer, state_id, 1)
    counters, record = buffer.counters[0], buffer.states[state_id]
    counters.serial += 1
    record.serial, record.twin, record.revisited = counters.serial, state_id, 0
    record.value = buffer.states[origin].value if origin >= 0 else 0.0
    if buffer.pairs_twins:
        other = buffer.spare
        copy_words(other, situation)
        put_bit(other, buffer.vital, 1 - get_bit(situation, buffer.vital))
        twin = find_state(buffer, other)
        if twin >= 0:
            record.twin, buffer.states[twin].twin = twin, state_id
            record.value = buffer.states[twin].value
    for action in range(len(buffer.transitions)):
        shared = buffer.transitions[action, record.twin].hope
        hope = counters.untried_hope if record.twin == state_id else shared
        buffer.transitions[action, state_id].hope = hope
    return state_id


@kernel
def is_known(buffer: ReplayBuffer, state_id: int, action: int) -> int:
    """Whether the step has a payoff that rules must predict."""
    return get_bit(buffer.slices[2 * buffer.length + action], state_id)


@kernel
def place_after(buffer: ReplayBuffer, following: int, ends: bool) -> int:
    """Where a step led, whether or not it got hungry on the way; -1 if it ended the episode."""
    return -1 if ends else min(following, int(buffer.states[following].twin))


@kernel
def note_outcome(buffer: ReplayBuffer, transition: Record, reward: float, place: int) -> None:
    """If a step that always went one way now keeps going another, the old way is forgotten. Where
    nothing has ever varied, once is enough. A review is then due."""
    counters, needed = buffer.counters[0], CHANGED
    is_new = transition.last_reward != reward or transition.last_place != place
    if is_new and transition.runs:
        counters.has_varied |= transition.run < CHANGED
        needed = CHANGED if counters.has_varied else 1
    if is_new or not transition.runs:
        transition.runs, transition.run = min(transition.runs + 1, CHANGED), 0
    transition.last_reward, transition.last_place = reward, place
    transition.run = min(transition.run + 1, CHANGED)
    if transition.runs == 2 and transition.run == needed:
        transition.runs, transition.visits, number = 1, needed, transition.latest
        counters.next_review = 0
        while number > max(counters.logged - len(buffer.log), 0):
            step = buffer.log[(number - 1) % len(buffer.log)]
            step.count *= (
                step.reward == reward and place_after(buffer, step.following, step.ends) == place
            )
            number = min(step.previous, number - 1)


@kernel
def log_step(
    buffer: ReplayBuffer,
    state_id: int,
    action: int,
    reward: float,
    following: int,
    ends: bool,
    came_by: int,
) -> None:
    counters, transition = buffer.counters[0], buffer.transitions[action, state_id]
    buffer.states[state_id].revisited |= transition.visits > 0
    transition.visits += 1
    note_outcome(buffer, transition, reward, place_after(buffer, following, ends))
    half, number = (int(transition.visits) + state_id + action) & 1, transition.latest
    for _ in range(PROBES):
        # Only a new entry counts on: an old one would take its whole count out of the ring.
        if number <= max(counters.logged - len(buffer.log) // PROBES, 0):
            break
        step = buffer.log[(number - 1) % len(buffer.log)]
        is_equal = step.following == following and step.ends == ends and step.reward == reward
        is_equal &= step.count > 0 and step.half == half and step.came_by == came_by
        if is_equal and step.serial >= buffer.states[following].serial:
            step.count += 1
            return
        number = step.previous
    step = buffer.log[counters.logged % len(buffer.log)]
    step.state_id, step.action, step.reward, step.half = state_id, action, reward, half
    step.following, step.ends, step.serial, step.count = following, ends, counters.serial, 1
    step.came_by = came_by
    counters.logged += 1
    step.previous, transition.latest = transition.latest, counters.logged
