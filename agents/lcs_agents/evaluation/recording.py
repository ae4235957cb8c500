"""Episodes, step by step, for showing them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.wrappers import entries_of
from lcs_agents.envs import checked_reward
from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.episodes import play
from lcs_agents.evaluation.predictors import as_predictor, predict_of
from lcs_agents.short.program import NO_RULE

_ENOUGH_STEPS = 5000


class RewardLog(gym.Wrapper):
    """Keeps every reward, which `play` only adds up."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.rewards: list[float] = []

    def step(self, action: Any) -> Any:
        step = self.env.step(action)
        self.rewards.append(checked_reward(step[1]))
        return step


class Recording(NamedTuple):
    """A row for each step.

    Attributes:
        inputs: the `entries` in the env's own units, and then a short policy's derived inputs.
        places: of the rule that acted, or `NO_RULE`.
    """

    entries: Entries
    inputs: np.ndarray
    places: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


def record(agent: Any, evaluator: Evaluator, resets: Sequence[dict[str, Any]]) -> Recording:
    """Play as the evaluator does. After some thousands of steps, no further episode is begun."""
    steps: list[tuple[np.ndarray, int, np.ndarray]] = []
    with evaluator.lent_to(as_predictor(agent, evaluator.lanes[0].action_space)) as ((env,), lent):
        entries = lent.entries if hasattr(type(lent), "reading") else entries_of(env)
        predict, log = predict_of(lent), RewardLog(env)

        def noting(obs: Any, **arguments: Any) -> tuple[Any, Any]:
            inputs, place = entries.one(obs), NO_RULE
            if hasattr(type(lent), "decide"):
                outcome = lent.decide(obs, **arguments)
                inputs, place = outcome.slots[0], int(outcome.places[0])
            action, state = predict(obs, **arguments)
            steps.append((inputs, place, np.array(action)))
            return action, state

        wanted = takewhile(lambda _: len(steps) < _ENOUGH_STEPS, resets)
        played = list(play(noting, log, wanted, evaluator.limit))
        is_cut_short = evaluator.finds_longer_limit(predict, resets, played)
    if is_cut_short:
        return record(agent, evaluator, resets)
    inputs, places, actions = map(np.array, zip(*steps, strict=True))
    return Recording(entries, inputs, places, actions, np.array(log.rewards))
