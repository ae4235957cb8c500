"""A task in a comparison, and what counts as doing it well."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

import lcs_gym.task
from lcs_agents.bench.inputs import attach_files, files_restored
from lcs_agents.bench.tabular import RandomPolicy
from lcs_agents.evaluation import Evaluator, ends_at_food, step_limit

MARGIN = 0.05
RIGHT_SHARE = 0.99
MAX_STARTS = 4096  # beyond this, playing all at every checkpoint would dwarf the training
SAMPLED_STARTS = 1000
RANDOM_RIVALS = 10


@dataclass(frozen=True)
class Goal:
    """The two ends of a task's scale, and the bar for solving it. None is unknown."""

    random_return: float
    optimal_return: float | None = None
    optimal_steps: float | None = None
    solved_return: float | None = None

    @property
    def has_bar(self) -> bool:
        return self.solved_return is not None or self.optimal_steps is not None

    def solved(self, mean_return: ArrayLike, mean_steps: ArrayLike, success_rate: ArrayLike) -> Any:
        if self.solved_return is not None:
            return np.greater_equal(mean_return, self.solved_return - 1e-9)
        bar = (1 + MARGIN) * self.optimal_steps + 1e-9 if self.optimal_steps else -math.inf
        return np.less_equal(mean_steps, bar) & np.equal(success_rate, 1)

    def scaled(self, mean_return: Any) -> Any:
        """0 for a random policy and 1 for an optimal one."""
        if self.optimal_return is None:
            raise ValueError("this task's optimum is unknown; give its optimal_return")
        # Where acting at random is optimal, there is no scale but the rewards' own.
        span = self.optimal_return - self.random_return
        return (mean_return - self.random_return) / (span if span > 1e-9 else 1.0)


@dataclass(frozen=True)
class Task:
    """A Gymnasium id with the options for `gym.make`.

    `steps` replaces the experiment's budget, and `episodes` the usual size of an evaluation.
    `optimal_return` and `solved_return` serve tasks that do not know their own.
    """

    id: str
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    steps: int | None = None
    episodes: int | None = None
    optimal_return: float | None = None
    solved_return: float | None = None

    def __post_init__(self) -> None:
        options = dict(self.options)
        if isinstance(layout := options.get("layout"), str) and os.path.isfile(layout):
            options["layout"] = Path(layout)
        object.__setattr__(self, "options", attach_files(options))
        object.__setattr__(self, "label", self.label or self.id)

    def make(self) -> gym.Env:
        try:
            with files_restored(self.options) as options:
                return gym.make(self.id, **options)
        except (gym.error.Error, ImportError, TypeError, ValueError, AssertionError) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise ValueError(f"task {self.label!r} cannot be made: {cause}") from error

    def evaluator(self) -> Evaluator:
        evaluator = Evaluator(self.make(), self.episodes)
        if self.episodes is None and len(evaluator.starts) > MAX_STARTS:
            evaluator.episodes = SAMPLED_STARTS
        return evaluator

    @cached_property
    def random_returns(self) -> NDArray[np.float64]:
        """`[rival, episode]`, from the same starts as every other evaluation of this task."""
        evaluator = self.evaluator()
        rivals = [RandomPolicy(evaluator.lanes[0], seed) for seed in range(RANDOM_RIVALS)]
        return np.array([evaluator(rival).returns for rival in rivals])

    @cached_property
    def goal(self) -> Goal:
        env = self.make()
        ours = isinstance(env.unwrapped, lcs_gym.task.Task)
        facts: Any = env.unwrapped if ours else None
        random_return = facts.random_return(step_limit(env)) if ours else None
        if random_return is None:
            random_return = float(self.random_returns.mean())
        optimal_return = self.optimal_return
        if optimal_return is None and ours:
            optimal_return = facts.optimal_return
        if optimal_return is not None and not optimal_return >= random_return - 1e-9:
            raise ValueError(
                f"optimal_return of task {self.label!r} is {optimal_return}; "
                f"it must be above a random policy's {random_return:.4g}"
            )
        optimal_steps = facts.optimal_steps if ends_at_food(facts) else None
        bar = self.solved_return
        if bar is None and optimal_steps is None:
            bar = env.spec.reward_threshold if env.spec else None
            if bar is None and optimal_return is not None:
                margin = 1 - RIGHT_SHARE if hasattr(facts, "questions") else MARGIN
                bar = optimal_return - margin * abs(optimal_return)
        return Goal(random_return, optimal_return, optimal_steps, bar)
