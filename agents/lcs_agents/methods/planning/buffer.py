"""Stored experience: each distinct situation, and what each action tried there has led to.

Each situation is a state, numbered by its row. Like the rules, states are indexed by bit slices, so
the transitions that a condition matches are the AND of one slice for each position it specifies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words, get_bit, put_bit, same_words, words_for
from lcs_agents.engine.jit import Record, kernel
from lcs_agents.engine.rng import scramble

OUTCOMES = 8  # kept for each step; a further one replaces the rarest
LONGEST_MEAN = 2000  # visits; beyond this, older ones fade
LIKELY = 0.25  # exploration plans only through outcomes at least this probable
LOGGED_STEPS = 2**17
LOGGED_VISITS = 4  # of each stored step, as long as chance plays no part
RECENT = 0.001  # the weight of the latest revisit in their count
WARY_VISITS = 20
PROBES = 16  # entries of the hash index that a situation may use

STATE = np.dtype(
    [
        ("value", "f8"),  # the best payoff among the actions tried here
        ("serial", "i8"),
        ("searched", "i8"),  # the latest search that came here
        ("twin", "i8"),  # the state that differs only in the vital bit, or this one
        ("first_action", "i4"),  # by which that search set out
        ("revisited", "i4"),  # since the eviction hand last passed
    ]
)
TRANSITION = np.dtype(
    [
        ("payoff", "f8"),  # expected reward plus discounted value of what follows
        ("slack", "f8"),  # how far a rule's prediction may be from it
        ("change", "i8"),  # hash of the bits that the likeliest outcome flips
        ("visits", "f8"),
        ("reward", "f8"),
        ("reward_variance", "f8"),
        ("certainty", "f8"),  # probability of that change
        ("forbidden", "i8"),  # by the latest mask that was seen here
        ("wary", "i8"),  # visits for which its latest surprise still counts
        ("noise", "f8"),  # the standard error of a pooled payoff
    ]
)
OUTCOME = np.dtype([("serial", "i8"), ("probability", "f8"), ("state_id", "i4"), ("ends", "i4")])
STEP = np.dtype(
    [
        ("reward", "f8"),
        ("serial", "i8"),  # the latest state's at the time; a later one has taken another's place
        *((name, "i4") for name in ("state_id", "action", "following", "ends")),
    ]
)
COUNTERS = np.dtype(
    [
        ("states", "i8"),  # in use
        ("serial", "i8"),  # of the latest state
        ("hand", "i8"),  # the next state to consider for eviction
        ("sequential", "i8"),  # whether any step has failed to end its episode
        ("search", "i8"),  # the latest search's number
        ("fruitless", "i8"),  # the searches from this number on found nothing untried
        ("retries", "i8"),  # an action counts as untried until it has had more visits than this
        ("unsettled", "i8"),  # states still to plan over before the values count as settled
        ("plan_cursor", "i8"),
        ("unchecked", "i8"),  # whether the rules need another pass over the stored steps
        ("replay_cursor", "i8"),  # states left in the current pass
        ("passes", "i8"),
        ("lowest_payoff", "f8"),
        ("highest_payoff", "f8"),
        ("variance", "f8"),  # of one step's return, averaged over recent steps
        ("logged", "i8"),  # steps, of which the log holds the latest
        ("revisits", "f8"),  # recent steps that had been taken before
        ("unsure", "f8"),  # those of them that have not always gone the same way
        ("pooling", "i8"),  # whether payoffs come from the log, pooled at each review
        ("next_review", "i8"),
        ("state_doubt", "f8"),  # as last chosen for the value of what follows
        ("action_doubt", "f8"),
        ("trusting", "i8"),  # whether pooled payoffs say enough of what has not been tried
    ]
)


class ReplayBuffer(NamedTuple):
    """Slice 2i + v holds the states with value v at position i, and slice 2 * length + a those
    where the payoff of action a is known."""

    situations: Words
    states: np.recarray
    transitions: np.recarray  # action, state
    outcomes: np.recarray  # state, action, outcome
    log: np.recarray  # a ring of single steps
    slices: Words
    lookup: NDArray[np.int32]  # hash table of state + 1
    counters: np.recarray
    sets: Words  # scratch: two sets of states
    queue: NDArray[np.int64]  # scratch
    spare: Words  # scratch: one situation
    length: int
    vital: int  # the vital bit's position, or -1
    pairs_twins: bool  # whether experience is shared across that bit


def new_buffer(size: int, length: int, actions: int, vital: int, share: bool) -> ReplayBuffer:
    words, size = words_for(length), 64 * words_for(size)
    return ReplayBuffer(
        situations=np.zeros((size, words), np.int64),
        states=np.zeros(size, STATE),  # type: ignore[arg-type]
        transitions=np.zeros((actions, size), TRANSITION),  # type: ignore[arg-type]
        outcomes=np.zeros((size, actions, OUTCOMES), OUTCOME),  # type: ignore[arg-type]
        log=np.zeros(LOGGED_STEPS, STEP),  # type: ignore[arg-type]
        slices=np.zeros((2 * length + actions, words_for(size)), np.int64),
        lookup=np.zeros(4 * size + PROBES, np.int32),
        counters=np.zeros(1, COUNTERS),  # type: ignore[arg-type]
        sets=np.zeros((2, words_for(size)), np.int64),
        queue=np.zeros(size, np.int64),
        spare=np.zeros(words, np.int64),
        length=length,
        vital=vital,
        pairs_twins=share and vital >= 0,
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
        buffer.transitions[action, state_id].visits = 0
        buffer.transitions[action, state_id].forbidden = 0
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
    record.serial, record.twin, record.searched, record.revisited = counters.serial, state_id, -1, 0
    record.value = buffer.states[origin].value if origin >= 0 else 0.0
    if buffer.pairs_twins:
        other = buffer.spare
        copy_words(other, situation)
        put_bit(other, buffer.vital, 1 - get_bit(situation, buffer.vital))
        twin = find_state(buffer, other)
        if twin >= 0:
            record.twin, buffer.states[twin].twin = twin, state_id
            record.value = buffer.states[twin].value
    return state_id


@kernel
def source_state(buffer: ReplayBuffer, state_id: int, action: int) -> int:
    """The state whose steps say what the action does here, or -1 if there is none.

    Until it has seen otherwise, an animal assumes that an action does the same hungry as sated.
    """
    if buffer.transitions[action, state_id].forbidden:
        return -1
    if buffer.transitions[action, state_id].visits > 0:
        return state_id
    twin = int(buffer.states[state_id].twin)
    return twin if buffer.transitions[action, twin].visits > 0 else -1


@kernel
def is_known(buffer: ReplayBuffer, state_id: int, action: int) -> int:
    """Whether the step has a payoff that rules must predict."""
    return get_bit(buffer.slices[2 * buffer.length + action], state_id)


@kernel
def is_stored(buffer: ReplayBuffer, outcome: Record) -> bool:
    """Whether the outcome has occurred and its state has not been evicted since."""
    return bool(
        outcome.probability > 0 and buffer.states[outcome.state_id].serial == outcome.serial
    )


@kernel
def likeliest_outcome(buffer: ReplayBuffer, state_id: int, action: int) -> int:
    outcomes, best = buffer.outcomes[state_id, action], 0
    for index in range(OUTCOMES):
        if outcomes[index].probability > outcomes[best].probability:
            best = index
    return best


@kernel
def record_transition(
    buffer: ReplayBuffer, state_id: int, action: int, reward: float, following: int, ends: bool
) -> None:
    counters, transition = buffer.counters[0], buffer.transitions[action, state_id]
    outcomes, serial = buffer.outcomes[state_id, action], buffer.states[following].serial
    counters.sequential |= not ends
    if transition.visits > 0:
        buffer.states[state_id].revisited = 1
        if not is_stored(buffer, outcomes[likeliest_outcome(buffer, state_id, action)]):
            transition.visits = (
                0  # its state now holds another situation, so the step starts afresh
            )
    if transition.visits == 0:
        transition.reward, transition.reward_variance = reward, 0.0
        for index in range(OUTCOMES):
            outcomes[index].probability, outcomes[index].serial = 0.0, 0
    seen, rarest = -1, 0
    for index in range(OUTCOMES):
        if outcomes[index].serial == serial and outcomes[index].ends == ends:
            seen = index
        if outcomes[index].probability < outcomes[rarest].probability:
            rarest = index
    new_outcome = seen < 0 and outcomes[0].probability == 1
    if new_outcome or (transition.reward_variance == 0 and reward != transition.reward):
        transition.visits = 1  # what never varied has varied: the world may have changed
    if seen < 0:
        seen = rarest
        outcomes[seen].serial, outcomes[seen].state_id, outcomes[seen].ends = (
            serial,
            following,
            ends,
        )
    transition.visits = min(transition.visits + 1, LONGEST_MEAN)
    share, surprise = 1 / transition.visits, reward - transition.reward
    transition.reward += share * surprise
    transition.reward_variance = (1 - share) * (
        transition.reward_variance + share * surprise * surprise
    )
    if outcomes[seen].probability < LIKELY:  # a new or rare way may lead to something untried
        counters.fruitless = counters.search + 1
    for index in range(OUTCOMES):
        outcomes[index].probability += share * ((index == seen) - outcomes[index].probability)


@kernel
def log_step(
    buffer: ReplayBuffer, state_id: int, action: int, reward: float, following: int, ends: bool
) -> None:
    """Called before `record_transition`. Getting hungry on the way is no surprise."""
    counters, transition = buffer.counters[0], buffer.transitions[action, state_id]
    if transition.visits > 0:
        usual = buffer.outcomes[state_id, action, likeliest_outcome(buffer, state_id, action)]
        elsewhere = following != usual.state_id and not ends
        for word in range(len(buffer.spare) * elsewhere):
            flips = buffer.situations[following, word] ^ buffer.situations[usual.state_id, word]
            flips &= ~(int(buffer.vital >> 6 == word) << (buffer.vital & 63))
            elsewhere = flips != 0
            if elsewhere:
                break
        paid_otherwise = abs(reward - transition.reward) > 0.05 * abs(transition.reward)
        counters.revisits += 1 - RECENT * counters.revisits
        surprised = elsewhere or paid_otherwise or ends != usual.ends
        transition.wary = WARY_VISITS if surprised else max(transition.wary - 1, 0)
        counters.unsure += (transition.wary > 0) - RECENT * counters.unsure
    else:
        transition.wary = 0
    if counters.pooling or transition.visits < LOGGED_VISITS:
        step = buffer.log[counters.logged % len(buffer.log)]
        step.state_id, step.action, step.reward = state_id, action, reward
        step.following, step.ends, step.serial = following, ends, counters.serial
        counters.logged += 1
