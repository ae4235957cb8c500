"""Playing a teacher or its pupils on an env, within a budget, and keeping every step."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from lcs_agents.encoding.wrappers import moved_entries
from lcs_agents.envs import checked_reward
from lcs_agents.evaluation import FALLBACK_STEP_LIMIT, Evaluator
from lcs_agents.evaluation.episodes import Episode, play
from lcs_agents.evaluation.predictors import as_predictor, predict_of
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.frame import Frame
from lcs_agents.short.program import NO_RULE
from lcs_agents.short.rules import Rules

Reset = dict[str, Any]
_TAKE_BATCHES = ("stable_baselines3.", "sb3_contrib.")


class Played(NamedTuple):
    """Whole episodes, and then a row for each of their steps.

    Attributes:
        shown: what the teacher would do, if it was asked, or else what was done.
        is_free: whether no guard acted.
    """

    episodes: list[Episode]
    shown: Demonstrations
    taken: np.ndarray
    is_free: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray

    @property
    def returns(self) -> np.ndarray:
        return np.array([episode.total_reward for episode in self.episodes])

    @property
    def ends(self) -> np.ndarray:
        """The row of each episode's last step."""
        return np.cumsum([episode.steps for episode in self.episodes], dtype=int) - 1


class _OutOfStepsError(Exception):
    pass


class Player:
    """It takes the starts and the time limit that `evaluate` would. Guards bind the teacher too.

    Args:
        scaler: a VecNormalize through which the teacher reads `env`, if not its own.

    Attributes:
        steps: those taken so far. No step is taken beyond the `budget`.
        limit: on an episode's steps, besides the env's.
        on_steps: is told the `steps`, now and then.
    """

    def __init__(
        self, env: gym.Env, teacher: Any, frame: Frame, seed: int, scaler: Any = None
    ) -> None:
        self.env, self.frame, self.scaler = _Outcomes(env), frame, scaler
        self.actions, self.evaluator = frame.guards.actions, Evaluator(env, seed=seed)
        self.teacher = as_predictor(teacher, env.action_space)
        module = getattr(self.teacher.predict, "__module__", None) or ""
        self.takes_batches = module.startswith(_TAKE_BATCHES)
        self.generator, self._compiled = np.random.default_rng(seed), lru_cache(frame.over_states)
        self.steps, self.budget, self.limit = 0, sys.maxsize, sys.maxsize
        self.on_steps: Callable[[int], Any] = lambda _: None

    @contextmanager
    def borrowed(self) -> Iterator[Self]:
        """Play only in here."""
        entries = self.frame.guards.entries
        with self.evaluator.lent_to(self.teacher) as ((env,), teacher):
            self._ask = predict_of(teacher, scaler=self.scaler)
            self._entries = moved_entries(entries, env) if entries.own_units else entries
            yield self

    def new_seed(self) -> int:
        return int(self.generator.integers(2**30))

    def resets(self, first_seed: int | None = None, skipped: int = 0) -> Iterator[Reset]:
        """With the same `first_seed`, all policies have the same luck. Without, it is new."""
        starts = self.evaluator.starts or [None]
        first = self.new_seed() if first_seed is None else first_seed
        for number in count(skipped):
            # The env's own generator is as good as a new one, and much sooner ready.
            seed = None if first_seed is None and number else first + number
            yield {"seed": seed, "options": starts[(first + number) % len(starts)]}

    def find_time_limit(self, longest: int) -> None:
        """Where none is declared, follow the teacher for at most that many steps to see one."""
        if not self.evaluator.is_limit_known:
            resets = [next(self.resets(0))]
            episodes = self.play(None, resets, FALLBACK_STEP_LIMIT).episodes
            with suppress(_OutOfStepsError):
                predict = self._predictor(None, [], 0, False)
                self.evaluator.finds_longer_limit(predict, resets * 2, episodes * 2, longest)

    def play(
        self,
        rules: Rules | None,
        resets: Iterable[Reset],
        steps: float = np.inf,
        detours: float = 0,
        asks: bool = False,
    ) -> Played:
        """Whole episodes of those rules, or of the teacher, until that many `steps` are taken.

        `detours` is the share of random choices. With `asks`, the teacher labels every state.
        """
        kept, episodes, stop = list[Any](), list[Episode](), self.steps + steps
        asks_later, self.env.outcomes = asks and rules is not None and self.takes_batches, []
        predict = self._predictor(rules, kept, detours, asks and not asks_later)
        with suppress(_OutOfStepsError):
            for episode in play(predict, self.env, resets, min(self.evaluator.limit, self.limit)):
                episodes.append(episode)
                if self.steps >= stop:
                    break
        self.on_steps(self.steps)
        count = sum(episode.steps for episode in episodes)
        columns = zip(*kept[:count], strict=True) if count else [()] * 6
        seen, states, masks, labels, taken, is_free = columns
        if asks_later and count:
            labels = self._labels(seen)
        shown = Demonstrations(
            np.reshape(states, (count, len(self.frame.columns))),
            np.reshape(masks, (count, self.actions.count)).astype(bool),
            np.array(labels),
        )
        rewards, terminated = np.reshape(self.env.outcomes[:count], (count, 2)).T
        return Played(episodes, shown, np.array(taken), np.array(is_free), rewards, terminated > 0)

    def _predictor(self, rules: Rules | None, kept: list[Any], detours: float, asks: bool) -> Any:
        frame, actions, compiled = self.frame, self.actions, self._compiled(rules or ())
        guards, anything = len(frame.guards), np.ones(actions.count, bool)

        def predict(obs: Any, state: Any, episode_start: Any, action_masks: Any = None) -> Any:
            if self.steps >= self.budget:
                raise _OutOfStepsError
            memory, before, recalled = state or (frame.new_memory(), None, None)
            row = frame.state(self._entries.one(obs), memory, before)
            mask = anything if action_masks is None else actions.allowed(action_masks)
            place, action, allowed = (part[0] for part in compiled.act(row[None], mask)[:3])
            label = action = int(action) if actions.count else action
            is_free = place == NO_RULE or place >= guards
            if asks or rules is None:
                masks = {} if action_masks is None else {"action_masks": action_masks}
                answer, recalled = self._ask(
                    obs, state=recalled, episode_start=episode_start, **masks
                )
                self.takes_batches &= recalled is None
                label = self._read(answer)
            # An env's mask may be mere advice, but a user's ban is not.
            if rules is None and is_free and not (actions.count and mask[label] > allowed[label]):
                action = label
            if detours and is_free and self.generator.random() < detours:
                action = int(self.generator.choice(np.flatnonzero(allowed)))
            seen = obs.copy() if type(obs) is np.ndarray else copy.deepcopy(obs)
            kept.append(((seen, action_masks), row, allowed, label, action, is_free))
            self.steps += 1
            return actions.to_env(action), (memory, action, recalled)

        return predict

    def _labels(self, seen: Any) -> Any:
        (observations, masks), space = zip(*seen, strict=True), self.env.observation_space
        empty: Any = create_empty_array(space, len(seen))
        batch = concatenate(space, observations, empty)
        arguments = {} if masks[0] is None else {"action_masks": np.array(masks)}
        return list(map(self._read, self._ask(batch, **arguments)[0]))

    def _read(self, answer: Any) -> Any:
        try:
            if self.actions.count:
                return self.actions.from_env(answer)
            return self.actions.clipped(answer)  # type: ignore[union-attr]
        except ValueError as error:
            raise ValueError(f"the teacher's action does not fit the env: {error}") from None


class _Outcomes(gym.Wrapper):
    """It keeps each step's reward, and whether the step was terminal."""

    outcomes: list[tuple[float, bool]]

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self.outcomes.append((checked_reward(outcome[1]), outcome[2]))
        return outcome
