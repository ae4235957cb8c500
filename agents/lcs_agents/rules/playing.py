"""Playing a policy on an env as it was given, and keeping every step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, tee
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.envs import checked_reward
from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.episodes import play

PLAYED_STEPS = 20_000
DETOURS = 0.1  # the share of random actions in every other episode, to see more than one path


class Situation(NamedTuple):
    row: np.ndarray
    bits: np.ndarray
    mask: np.ndarray


# From a situation, and whether an episode starts, to an action's index.
Chooser = Callable[[Situation, bool], int]


class Played(NamedTuple):
    """A row for each step, then an entry for each episode: its return, its last step, and whether
    it was cut where the env would have gone on."""

    rows: np.ndarray
    bits: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    returns: np.ndarray
    ends: np.ndarray
    cut: np.ndarray


class Playground:
    """An env, with the starts and the time limit that `evaluate` would take."""

    def __init__(self, env: gym.Env, encoding: Encoding, actions: Actions, user: Any) -> None:
        self.env, self.encoding, self.actions, self.user = env, encoding, actions, user
        self.evaluator = Evaluator(env)
        self.starts = self.evaluator.starts if len(self.evaluator.starts) < PLAYED_STEPS else []

    @contextmanager
    def borrowed(self) -> Iterator[Self]:
        """Play only in here."""
        with self.evaluator.lent_to(self.user) as (_, reader):
            self.entries = reader.entries
            yield self

    def explore(self, choose: Chooser, detours: float = DETOURS) -> Played:
        """An episode from each start, then more, every other one with random actions."""
        rng, episodes = np.random.default_rng(0), 0

        def straying(situation: Situation, is_first: bool) -> int:
            nonlocal episodes
            episodes += is_first
            action = choose(situation, is_first)
            strays = episodes > len(self.starts) and not episodes % 2 and rng.random() < detours
            return int(rng.choice(np.flatnonzero(situation.mask))) if strays else action

        def resets() -> Iterator[dict[str, Any]]:
            for number in count():
                options = self.starts[number] if number < len(self.starts) else None
                yield {"seed": None if number else 0, "options": options}

        return self.play(straying, resets(), PLAYED_STEPS, len(self.starts))

    def trials(self, first_seed: int, episodes: int) -> Iterator[dict[str, Any]]:
        """Resets that give every policy the same luck, and each start equally often."""
        starts = self.starts or [None]
        for number in range(episodes + -episodes % len(starts)):
            yield {"seed": first_seed + number, "options": starts[number % len(starts)]}

    def play(
        self, choose: Chooser, resets: Iterator[dict[str, Any]], steps: int, lap: int = 1
    ) -> Played:
        """Whole episodes, at least `lap` of them, until `steps` are taken or the resets run out."""
        env, anything = _Outcomes(self.env), np.ones(self.actions.count, bool)
        taken, episodes, ends = list[Any](), list[Any](), list[int]()
        resets, again, once_more = tee(resets, 3)

        def predict(obs: Any, episode_start: Any, action_masks: Any = None, **_: Any) -> Any:
            row = self.entries.one(obs)
            mask = anything if action_masks is None else self.actions.allowed(action_masks)
            situation = Situation(row, self.encoding.bits_of(row), mask)
            taken.append((*situation, action := choose(situation, bool(episode_start[0]))))
            return self.actions.to_env(action), None

        for episode in play(predict, env, resets, self.evaluator.limit):
            episodes.append(episode)
            ends.append(len(taken) - 1)
            if len(taken) >= steps and len(ends) >= lap:
                break
        cut = [episode.was_cut for episode in episodes]
        returns = [episode.total_reward for episode in episodes]
        columns = *zip(*taken, strict=True), env.rewards, env.terminated, returns, ends, cut
        played = Played(*map(np.array, columns))  # before following an episode adds to `taken`
        if self.evaluator.finds_longer_limit(predict, again, episodes):
            return self.play(choose, once_more, steps, lap)
        return played


def remembered(choose: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Chooser:
    """One without memory, from a function of batches of bits. It asks once for each situation."""
    known: dict[bytes, int] = {}

    def recall(situation: Situation, is_first: bool) -> int:
        if (key := situation.bits.tobytes() + situation.mask.tobytes()) not in known:
            known[key] = int(choose(situation.bits[None], situation.mask[None])[0])
        return known[key]

    return recall


class _Outcomes(gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.rewards: list[float] = []
        self.terminated: list[bool] = []

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self.rewards.append(checked_reward(outcome[1]))
        self.terminated.append(bool(outcome[2]))
        return outcome
