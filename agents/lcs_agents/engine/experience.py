"""Stored experience: each distinct situation, and what each action tried there has led to.

Situations live in places. Like the rules, they are indexed by bit slices, so the stored steps that
a condition matches are the AND of one slice for each position that it specifies.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine.bits import Words, copy_words, get_bit, put_bit, same_words, words_for
from lcs_agents.engine.chance import scramble
from lcs_agents.engine.jit import Record, kernel

OUTCOMES = 8  # kept for each step; a further one replaces the rarest
LONGEST_MEAN = 2000  # visits; beyond this, older ones fade
LIKELY = 0.25  # exploration plans only through outcomes at least this probable
PROBES = 16  # entries of the hash index that a situation may use

PLACE = np.dtype(
    [
        ("value", "f8"),  # the best payoff among the actions tried here
        ("serial", "i8"),
        ("searched", "i8"),  # the latest search that came here
        ("twin", "i8"),  # the place that differs only in the vital bit, or this one
        ("first_action", "i4"),  # by which that search set out
        ("revisited", "i4"),  # since the eviction hand last passed
    ]
)
STEP = np.dtype(
    [
        ("payoff", "f8"),  # expected reward plus discounted value of what follows
        ("slack", "f8"),  # how far a rule's prediction may be from it
        ("change", "i8"),  # hash of the bits that the likeliest outcome flips
        ("visits", "f8"),
        ("reward", "f8"),
        ("reward_variance", "f8"),
        ("certainty", "f8"),  # probability of that change
    ]
)
OUTCOME = np.dtype([("serial", "i8"), ("probability", "f8"), ("place", "i4"), ("ends", "i4")])
LEDGER = np.dtype(
    [
        ("places", "i8"),  # in use
        ("serial", "i8"),  # of the latest place
        ("hand", "i8"),  # the next place to consider for eviction
        ("sequential", "i8"),  # whether any step has failed to end its episode
        ("search", "i8"),  # the latest search's number
        ("fruitless", "i8"),  # the searches from this number on found nothing untried
        ("retries", "i8"),  # an action counts as untried until it has had more visits than this
        ("unsettled", "i8"),  # places still to plan over before the values count as settled
        ("plan_cursor", "i8"),
        ("unchecked", "i8"),  # whether the rules need another pass over the stored steps
        ("replay_cursor", "i8"),  # places left in the current pass
        ("passes", "i8"),
        ("lowest_payoff", "f8"),
        ("highest_payoff", "f8"),
        ("variance", "f8"),  # of one step's return, averaged over recent steps
    ]
)


class Experience(NamedTuple):
    """Slice 2i + v holds the places with value v at position i, and slice 2 * length + a those
    where the payoff of action a is known."""

    situations: Words
    places: np.recarray
    steps: np.recarray  # action, place
    outcomes: np.recarray  # place, action, outcome
    slices: Words
    lookup: NDArray[np.int32]  # hash table of place + 1
    ledger: np.recarray
    sets: Words  # scratch: two sets of places
    queue: NDArray[np.int64]  # scratch
    spare: Words  # scratch: one situation
    length: int
    vital: int  # the vital bit's position, or -1


def new_experience(size: int, length: int, actions: int, vital: int) -> Experience:
    words, size = words_for(length), 64 * words_for(size)
    return Experience(
        situations=np.zeros((size, words), np.int64),
        places=np.zeros(size, PLACE),  # type: ignore[arg-type]
        steps=np.zeros((actions, size), STEP),  # type: ignore[arg-type]
        outcomes=np.zeros((size, actions, OUTCOMES), OUTCOME),  # type: ignore[arg-type]
        slices=np.zeros((2 * length + actions, words_for(size)), np.int64),
        lookup=np.zeros(4 * size + PROBES, np.int32),
        ledger=np.zeros(1, LEDGER),  # type: ignore[arg-type]
        sets=np.zeros((2, words_for(size)), np.int64),
        queue=np.zeros(size, np.int64),
        spare=np.zeros(words, np.int64),
        length=length,
        vital=vital,
    )


@kernel
def hash_words(words: Words) -> int:
    """A number in [0, 2^63), and 0 for an empty set."""
    digest = np.uint64(0)
    for word in range(len(words)):
        digest = scramble(digest ^ np.uint64(words[word]))
    return int(np.int64(digest >> np.uint64(1)))


@kernel
def find_place(experience: Experience, situation: Words) -> int:
    first = hash_words(situation) % (len(experience.lookup) - PROBES)
    for entry in range(first, first + PROBES):
        place = int(experience.lookup[entry]) - 1
        if place >= 0 and same_words(experience.situations[place], situation):
            return place
    return -1


@kernel
def index_place(experience: Experience, place: int, present: int) -> None:
    situation = experience.situations[place]
    for position in range(experience.length):
        put_bit(experience.slices[2 * position + get_bit(situation, position)], place, present)
    first = hash_words(situation) % (len(experience.lookup) - PROBES)
    for entry in range(first, first + PROBES):
        if experience.lookup[entry] == (0 if present else place + 1):
            experience.lookup[entry] = present * (place + 1)
            break


@kernel
def vacant_place(experience: Experience, keep: int) -> int:
    """An unused place, or once there is none, one that has not been revisited lately."""
    ledger, places = experience.ledger[0], experience.places
    if ledger.places < len(places):
        ledger.places += 1
        return int(ledger.places - 1)
    while places[ledger.hand].revisited or ledger.hand == keep:
        places[ledger.hand].revisited = 0
        ledger.hand = (ledger.hand + 1) % len(places)
    place = int(ledger.hand)
    ledger.hand = (place + 1) % len(places)
    index_place(experience, place, 0)
    places[places[place].twin].twin = places[place].twin
    for action in range(len(experience.steps)):
        put_bit(experience.slices[2 * experience.length + action], place, 0)
        experience.steps[action, place].visits = 0
    return place


@kernel
def place_of(experience: Experience, situation: Words, origin: int) -> int:
    """The situation's place. A new one starts with the value of `origin`, unless that is -1."""
    place = find_place(experience, situation)
    if place >= 0:
        return place
    place = vacant_place(experience, origin)
    copy_words(experience.situations[place], situation)
    index_place(experience, place, 1)
    ledger, record = experience.ledger[0], experience.places[place]
    ledger.serial += 1
    record.serial, record.twin, record.searched, record.revisited = ledger.serial, place, -1, 0
    record.value = experience.places[origin].value if origin >= 0 else 0.0
    if experience.vital >= 0:
        other = experience.spare
        copy_words(other, situation)
        put_bit(other, experience.vital, 1 - get_bit(situation, experience.vital))
        twin = find_place(experience, other)
        if twin >= 0:
            record.twin, experience.places[twin].twin = twin, place
            record.value = experience.places[twin].value
    return place


@kernel
def witness(experience: Experience, place: int, action: int) -> int:
    """The place whose steps say what the action does here, or -1 if it is untried.

    Until it has seen otherwise, an animal assumes that an action does the same hungry as sated.
    """
    if experience.steps[action, place].visits > 0:
        return place
    twin = int(experience.places[place].twin)
    return twin if experience.steps[action, twin].visits > 0 else -1


@kernel
def is_stored(experience: Experience, outcome: Record) -> bool:
    """Whether the outcome has occurred and its place has not been evicted since."""
    return bool(
        outcome.probability > 0 and experience.places[outcome.place].serial == outcome.serial
    )


@kernel
def likeliest_outcome(experience: Experience, place: int, action: int) -> int:
    outcomes, best = experience.outcomes[place, action], 0
    for index in range(OUTCOMES):
        if outcomes[index].probability > outcomes[best].probability:
            best = index
    return best


@kernel
def record_step(
    experience: Experience, place: int, action: int, reward: float, following: int, ends: bool
) -> None:
    ledger, step = experience.ledger[0], experience.steps[action, place]
    outcomes, serial = experience.outcomes[place, action], experience.places[following].serial
    ledger.sequential |= not ends
    if step.visits > 0:
        experience.places[place].revisited = 1
        if not is_stored(experience, outcomes[likeliest_outcome(experience, place, action)]):
            step.visits = 0  # its place now holds another situation, so the step starts afresh
    if step.visits == 0:
        step.reward, step.reward_variance = reward, 0.0
        for index in range(OUTCOMES):
            outcomes[index].probability, outcomes[index].serial = 0.0, 0
    seen, rarest = -1, 0
    for index in range(OUTCOMES):
        if outcomes[index].serial == serial and outcomes[index].ends == ends:
            seen = index
        if outcomes[index].probability < outcomes[rarest].probability:
            rarest = index
    new_outcome = seen < 0 and outcomes[0].probability == 1
    if new_outcome or (step.reward_variance == 0 and reward != step.reward):
        step.visits = 1  # what never varied has varied: the world may have changed
    if seen < 0:
        seen = rarest
        outcomes[seen].serial, outcomes[seen].place, outcomes[seen].ends = serial, following, ends
    step.visits = min(step.visits + 1, LONGEST_MEAN)
    share, surprise = 1 / step.visits, reward - step.reward
    step.reward += share * surprise
    step.reward_variance = (1 - share) * (step.reward_variance + share * surprise * surprise)
    if outcomes[seen].probability < LIKELY:  # a new or rare way may lead to something untried
        ledger.fruitless = ledger.search + 1
    for index in range(OUTCOMES):
        outcomes[index].probability += share * ((index == seen) - outcomes[index].probability)
