"""Taking steps through Gymnasium or a vector env, with two calls of the learner for each."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from lcs_agents.envs import MAX_REWARD, checked_reward, mask_reader, old_api_error
from lcs_agents.envs.normalisers import RewardUnits
from lcs_agents.training.vector import GymnasiumVector, SB3Vector, Steps

RECENT_EPISODES = 100
#: Held while any agent changes, so that another thread saves or reads it between two steps.
CHANGING = threading.RLock()
_LONGEST_STRETCH = 20_000  # steps between updates of the progress bar


class Learner(Protocol):
    """A stream is one sub-env's run of episodes, a row has an observation's entries, and a mask has
    a uint8 for each action. Rows and rewards are in the env's own units."""

    def open_streams(self, count: int) -> None:
        """Drop the episodes in progress, and make room for `count` at a time."""

    def prepare(self) -> None:
        """Called before a run of steps."""

    def begin(self, stream: int, row: np.ndarray) -> None:
        """Take an episode's first observation."""

    def choose(self, stream: int, mask: np.ndarray) -> Any:
        """The env's action for the latest observation."""

    def observe(
        self,
        stream: int,
        row: np.ndarray,
        mask: np.ndarray,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> bool | None:
        """Returns whether `work` is due."""

    def work(self) -> None:
        """Do whatever takes too long to do under the lock, if there is any."""


class Watcher(Protocol):
    """Sees each step after the agent has learned from it, and returns whether to go on."""

    monitored: gym.Env

    def on_step(self, action: Any, step: tuple[Any, ...]) -> bool: ...
    def on_steps(self, actions: np.ndarray, steps: Steps) -> bool: ...


class Runner:
    """An env and its episodes in progress.

    `in_episode` is False while a step is under way, so after an error or Ctrl-C the next run starts
    new episodes, and nothing is learned from half a step.
    """

    def __init__(self, env: Any, learner: Learner, agent: Any, seed: int) -> None:
        """Of the `agent` it takes the `entries`, the `actions` and the memory of `masks`."""
        self.env, self.learner, self.actions = env, learner, agent.actions
        self.entries, self.masks = agent.entries, agent.masks
        self._reward_units = RewardUnits(env)
        self.width = 1 if isinstance(env, gym.Env) else int(env.num_envs)
        self.steps = 0
        self.in_episode = False
        self.episodes: deque[dict[str, Any]] = deque(maxlen=RECENT_EPISODES)
        self._seed: int | None = seed
        self._began = time.time()
        self._anything = np.ones(self.actions.count, np.uint8)
        self.masks.forget_episodes()
        learner.open_streams(self.width)

    def prepare(self) -> None:
        self.learner.prepare()

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        """Take `steps`, a multiple of `width`. Returns False if the watcher stopped the run."""
        raise NotImplementedError

    def _note_episode(self, total: float, length: int, info: Any = None) -> None:
        """A Monitor's own entry is taken first: it has the rewards from before any scaling."""
        if not (isinstance(info, dict) and "r" in info):
            info = {"r": total, "l": length, "t": time.time() - self._began}
        self.episodes.append(info)

    def _allowed(self, stream: int, row: np.ndarray, mask: Any) -> np.ndarray:
        if mask is None:
            return self._anything
        allowed = self.actions.allowed(mask).view(np.uint8)
        if np.isfinite(row).all():  # the learner refuses any other
            with CHANGING:
                self.masks.see(stream, row, allowed)
        return allowed


class EnvRunner(Runner):
    """One env. An ended episode is reset only when another step is needed."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._mask, self._total, self._length = self._anything, 0.0, 0

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        learner, env = self.learner, self.env if watcher is None else watcher.monitored
        learner.prepare()
        choose, observe, read_mask = learner.choose, learner.observe, mask_reader(self.env)
        read, is_normalised = self.entries.one, bool(self._reward_units.normalisers)
        for _step in range(steps):
            starts_episode, self.in_episode = not self.in_episode, False
            if starts_episode:
                self._reset(env, read_mask)
            with CHANGING:
                action = choose(0, self._mask)
            if len(step := env.step(action)) != 5:
                raise old_api_error(env)
            obs, reward, terminated, truncated, info = step
            self.steps += 1
            if type(reward) is not float or not abs(reward) <= MAX_REWARD:
                reward = checked_reward(reward)
            if is_normalised:
                (reward,) = self._reward_units([reward])
            row = read(obs)
            mask = None if terminated else read_mask(info)
            if mask is None or (truncated and not mask.any()):
                self._mask = self._anything
            else:
                self._mask = self._allowed(0, row, mask)
            with CHANGING:
                is_due = observe(0, row, self._mask, reward, bool(terminated), bool(truncated))
            if is_due:
                learner.work()
            self._total, self._length = self._total + reward, self._length + 1
            if terminated or truncated:
                self._note_episode(self._total, self._length, info.get("episode"))
            else:
                self.in_episode = True
            if watcher is not None and not watcher.on_step(action, step):
                return False
        return True

    def _reset(self, env: gym.Env, read_mask: Any) -> None:
        try:
            begun = env.reset(seed=self._seed)
        except TypeError as error:
            raise old_api_error(env) if "'seed'" in str(error) else error from None
        if not (isinstance(begun, tuple) and len(begun) == 2 and isinstance(begun[1], dict)):
            raise old_api_error(env)
        row = self.entries.one(begun[0])
        self._mask = self._allowed(0, row, read_mask(begun[1]))
        self._seed, self._total, self._length = None, 0.0, 0
        with CHANGING:
            self.learner.begin(0, row)


class VectorRunner(Runner):
    """A vector env. Each sub-env has a stream of its own, so no credit passes between them."""

    def __init__(self, env: Any, *arguments: Any) -> None:
        super().__init__(env, *arguments)
        self.vector = GymnasiumVector(env) if isinstance(env, VectorEnv) else SB3Vector(env)

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        self.learner.prepare()
        for _step in range(steps // self.width):
            if not self.in_episode:
                self._reset()
            self.in_episode = False
            with CHANGING:
                for stream, mask in enumerate(self._masks):
                    if not self._idle[stream]:  # an idle sub-env ignores its action
                        self._chosen[stream] = self.learner.choose(stream, mask)
            actions = np.array(self._chosen, self.actions.dtype)
            result = self.vector.step(actions)
            self.steps += self.width
            with CHANGING:
                self._observe(result)
            self.learner.work()
            self.in_episode = True
            if watcher is not None and not watcher.on_steps(actions, result):
                return False
        return True

    def _reset(self) -> None:
        rows, _ = self.entries.batch(self.vector.reset(self._seed))
        self._seed = None
        self._masks = list(map(self._allowed, range(self.width), rows, self.vector.masks()))
        self._idle, self._chosen = [False] * self.width, [None] * self.width
        self._totals, self._lengths = [0.0] * self.width, [0] * self.width
        with CHANGING:
            for stream, row in enumerate(rows):
                self.learner.begin(stream, row)

    def _observe(self, result: Steps) -> None:
        rewards = self._reward_units(list(map(checked_reward, np.ravel(result.rewards).tolist())))
        masks, infos = self.vector.masks(), None
        rows, _ = self.entries.batch(result.observations)
        for stream, row in enumerate(rows):
            terminated, truncated = bool(result.terminated[stream]), bool(result.truncated[stream])
            starts, ended = self._idle[stream], terminated or truncated
            self._idle[stream] = ended and stream not in result.finals
            mask = None if self._idle[stream] else masks[stream]
            self._masks[stream] = self._allowed(stream, row, mask)
            if not starts:  # or else this step only reset the sub-env
                final = result.finals.get(stream)
                last = row if final is None else self.entries.one(final, stream)
                mask = self._anything if ended else self._masks[stream]
                self.learner.observe(stream, last, mask, rewards[stream], terminated, truncated)
                self._totals[stream] += rewards[stream]
                self._lengths[stream] += 1
            if ended:
                infos = infos or result.infos()
                self._note_episode(
                    self._totals[stream], self._lengths[stream], infos[stream].get("episode")
                )
                self._totals[stream], self._lengths[stream] = 0.0, 0
            if starts or stream in result.finals:
                self.learner.begin(stream, row)


@contextmanager
def progress_of(what: str, steps: int, is_shown: bool = True) -> Iterator[Callable[[int], None]]:
    """A bar on stderr, and a function that takes the steps so far."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns, console = (*Progress.get_default_columns(), MofNCompleteColumn()), Console(stderr=True)
    with Progress(*columns, console=console, redirect_stdout=False, disable=not is_shown) as bar:
        task = bar.add_task(what, total=steps)
        yield lambda done: bar.update(task, completed=done)


def run_with_progress_bar(runner: Runner, steps: int, watcher: Watcher | None) -> None:
    size = runner.width * math.ceil(max(1, min(steps / 100, _LONGEST_STRETCH)) / runner.width)
    with progress_of("learning", steps) as show:
        for done in range(0, steps, size):
            if not runner.run(min(size, steps - done), watcher):
                return
            show(min(done + size, steps))
