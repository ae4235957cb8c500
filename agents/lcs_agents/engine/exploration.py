"""Finding, in stored experience, what has not been tried."""

from lcs_agents.engine.experience import LIKELY, OUTCOMES, Experience, is_stored, witness
from lcs_agents.engine.jit import kernel

# One try tells little where chance plays a part, so everything is tried once more each time there
# have been this many steps for each stored situation and action.
STEPS_PER_RETRY = 16
MOST_RETRIES = 30
RISKY = 0.1  # no way is planned through an action that ends the episode this often


@kernel
def schedule_retries(experience: Experience, time: int) -> None:
    ledger = experience.ledger[0]
    due = time // (STEPS_PER_RETRY * ledger.places * len(experience.steps))
    if ledger.retries < min(due, MOST_RETRIES):
        ledger.retries += 1
        ledger.fruitless = ledger.search + 1


@kernel
def is_untried(experience: Experience, place: int, action: int) -> bool:
    source = witness(experience, place, action)
    return source < 0 or experience.steps[action, source].visits <= experience.ledger[0].retries


@kernel
def may_end(experience: Experience, place: int, action: int) -> bool:
    risk = 0.0
    for index in range(OUTCOMES):
        outcome = experience.outcomes[place, action, index]
        risk += outcome.probability * outcome.ends
    return risk >= RISKY


@kernel
def way_to_untried(experience: Experience, start: int) -> int:
    """The first action on the shortest safe way to a place with an untried action, or -1."""
    ledger, places, queue = experience.ledger[0], experience.places, experience.queue
    ledger.search += 1
    if places[start].searched >= ledger.fruitless:
        return -1
    places[start].searched, queue[0] = ledger.search, start
    head, tail = 0, 1
    while head < tail:
        place = int(queue[head])
        head += 1
        for action in range(len(experience.steps)):
            if is_untried(experience, place, action):
                ledger.fruitless = ledger.search + 1
                return action if place == start else int(places[place].first_action)
            source = witness(experience, place, action)
            if may_end(experience, source, action):
                continue
            for index in range(OUTCOMES):
                outcome = experience.outcomes[source, action, index]
                if outcome.probability < LIKELY:
                    continue
                following = places[outcome.place]
                if is_stored(experience, outcome) and following.searched < ledger.fruitless:
                    following.searched = ledger.search
                    following.first_action = (
                        action if place == start else places[place].first_action
                    )
                    queue[tail] = outcome.place
                    tail += 1
    return -1
