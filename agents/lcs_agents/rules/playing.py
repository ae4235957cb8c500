"""Playing a policy over bits on an env, and keeping every step."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.envs import checked_reward
from lcs_agents.evaluation.episodes import play

PLAYED_STEPS = 20_000
DETOURS = 0.1  # the share of random actions in every other episode, to see more than one path

# From a row of bits, the allowed actions and whether an episode starts, to an action's index.
Policy = Callable[[np.ndarray, np.ndarray, bool], int]


class Played(NamedTuple):
    """A row for each step, then an entry for each episode: its return and its last step."""

    bits: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    returns: np.ndarray
    ends: np.ndarray


class Playground:
    """An env, which its user has `borrowed`, with episodes of at most `longest` steps."""

    def __init__(self, env: gym.Env, encoding: Encoding, actions: Actions, longest: int) -> None:
        self.env, self.encoding, self.actions, self.longest = env, encoding, actions, longest
        listed: list[Any] = getattr(env.unwrapped, "evaluation_starts", list)() or []
        self.starts = listed if len(listed) < PLAYED_STEPS else []

    def explore(self, policy: Policy, detours: float = DETOURS) -> Played:
        """An episode from each start, then more, every other one with random actions."""
        rng, episodes = np.random.default_rng(0), 0

        def straying(bits: np.ndarray, mask: np.ndarray, is_first: bool) -> int:
            nonlocal episodes
            episodes += is_first
            action = policy(bits, mask, is_first)
            strays = episodes > len(self.starts) and not episodes % 2 and rng.random() < detours
            return int(rng.choice(np.flatnonzero(mask))) if strays else action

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
        self, policy: Policy, resets: Iterator[dict[str, Any]], steps: int, lap: int = 1
    ) -> Played:
        """Whole episodes, at least `lap` of them, until `steps` are taken or the resets run out."""
        env, anything = _Outcomes(self.env), np.ones(self.actions.count, bool)
        rows: list[tuple[np.ndarray, np.ndarray, int]] = []
        returns, ends = [], []

        def predict(obs: Any, episode_start: Any, action_masks: Any = None, **_: Any) -> Any:
            bits = self.encoding.encode(obs)
            mask = anything if action_masks is None else self.actions.allowed(action_masks)
            action = policy(bits, mask, bool(episode_start[0]))
            rows.append((bits, mask, action))
            return self.actions.to_env(action), None

        for episode in play(predict, env, resets, self.longest):
            returns.append(episode.total_reward)
            ends.append(len(rows) - 1)
            if len(rows) >= steps and len(ends) >= lap:
                break
        columns = *zip(*rows, strict=True), env.rewards, env.terminated, returns, ends
        return Played(*map(np.array, columns))


def remembered(choose: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Policy:
    """A policy without memory, from a function of batches. It asks once for each situation."""
    known: dict[bytes, int] = {}

    def policy(bits: np.ndarray, mask: np.ndarray, is_first: bool) -> int:
        if (key := bits.tobytes() + mask.tobytes()) not in known:
            known[key] = int(choose(bits[None], mask[None])[0])
        return known[key]

    return policy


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
