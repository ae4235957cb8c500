"""Three animals try to live through Forage-v0: a random walker, hand-written rules, a learner."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents import ProportionalLCS

DIRECTIONS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
EMPTY, ROCK, FOOD = "00", "10", "11"
LIVES = 20


def rule(go: str, **seen: str) -> str:
    """For example, rule("E", S=ROCK) is "########10######:2"."""
    return "".join(seen.get(side, "##") for side in DIRECTIONS) + f":{DIRECTIONS.index(go)}"


FOOD_SEEKING = [
    *(rule(side, **{side: FOOD}) for side in DIRECTIONS),
    # Food lies at the north-east corner of each rock, and the world repeats.
    rule("SE", N=ROCK),
    rule("NW", E=ROCK),
    rule("E", S=ROCK, SE=ROCK),
    rule("N", W=ROCK, NW=ROCK),
    rule("W", SE=ROCK, S=EMPTY, E=EMPTY),
    rule("SW", NE=ROCK, N=EMPTY, E=EMPTY),
    rule("S", NW=ROCK, N=EMPTY, W=EMPTY),
]


def report(name: str, act: Callable[[Any], Any]) -> None:
    env = gym.make("Forage-v0")
    steps = meals = survivors = 0
    for life in range(LIVES):
        observation, info = env.reset(seed=life)
        starved = at_limit = False
        while not (starved or at_limit):
            observation, reward, starved, at_limit, info = env.step(act(observation))
            steps += 1
            meals += float(reward) > 0
        survivors += info["is_success"]
    print(f"{name:<20}{steps / LIVES:>12.0f}{meals / LIVES:>12.0f}{survivors:>8} of {LIVES}")


def main() -> None:
    rng = np.random.default_rng(0)
    by_hand = ProportionalLCS("Forage-v0", rules=FOOD_SEEKING, discovery=False, seed=0)
    learner = ProportionalLCS("Forage-v0", seed=0).learn(20_000)
    print(f"{'animal':<20}{'steps lived':>12}{'meals':>12}{'survived':>14}")
    report("random walker", lambda _: rng.integers(len(DIRECTIONS)))
    report("hand-written rules", lambda observation: by_hand.predict(observation)[0])
    report("learner", lambda observation: learner.predict(observation)[0])


if __name__ == "__main__":
    main()
