"""Running one protocol over many seeds, on tasks set up as in the literature."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.goals import MARGIN
from lcs_agents.bench.run import train
from lcs_agents.bench.statistics import Floats, interquartile_mean
from lcs_agents.bench.tasks import Task
from lcs_agents.evaluation import Evaluation, Evaluator

Result = TypeVar("Result")
NEVER_STARVES = {"move": 0, "bump": 0}


@dataclass(frozen=True)
class Trials(Task):
    """A task that judges the best actions, or with `own_choice` the method's own random ones."""

    own_choice: bool = False

    @cached_property
    def _evaluator(self) -> Evaluator:
        return super().evaluator()

    def evaluator(self) -> Evaluator:
        return self._evaluator

    def score(self, agent: Any) -> Evaluation:
        return self._evaluator(agent, not self.own_choice)

    @cached_property
    def facts(self) -> Any:
        return self.make().unwrapped

    def near_optimal(self, steps: Floats) -> Any:
        return steps <= (1 + MARGIN) * self.facts.optimal_steps


def maze(
    name: str,
    limit: int = 50,
    episodes: int | None = None,
    own_choice: bool = False,
    **options: Any,
) -> Trials:
    """Only food pays, and the animal neither senses its body nor starves."""
    literature = {"reward": "food", "observe_body": False, "body": NEVER_STARVES}
    options = literature | {"max_episode_steps": limit} | options
    return Trials(f"{name}-v0", options, name, episodes=episodes, own_choice=own_choice)


def multiplexer(
    bits: int, episodes: int | None = None, own_choice: bool = False, **options: Any
) -> Trials:
    options = {"observe_body": False} | options
    return Trials(f"Multiplexer{bits}-v0", options, episodes=episodes, own_choice=own_choice)


def trained(agent: Agent, task: Task, steps: int, seed: int) -> Any:
    return agent.build(task.make, seed, steps).learn(steps)


def typical(scores: Floats) -> float:
    """The interquartile mean over seeds."""
    return float(interquartile_mean(scores).value)


@dataclass(frozen=True)
class Lab:
    """Seeds count up from `first_seed`. `most_seeds` cuts every study down, for a quick look."""

    jobs: int = -1
    first_seed: int = 0
    most_seeds: int | None = None

    def seeds(self, count: int) -> int:
        return min(count, self.most_seeds or count)

    def repeat(self, run: Callable[[int], Result], seeds: int) -> list[Result]:
        """`run(seed)` for each seed, in order."""
        numbers = self.first_seed + np.arange(seeds)
        shares = np.array_split(numbers, min(seeds, effective_n_jobs(self.jobs)))
        done = Parallel(self.jobs)(delayed(_run_each)(run, share.tolist()) for share in shares)
        return [result for share in done for result in share]

    def curves(
        self, agent: Agent, task: Trials, seeds: int, checkpoints: Iterable[int], measure: str
    ) -> Floats:
        """`[seed, checkpoint]` of an `Evaluation`'s attribute."""
        run = partial(_curve, agent, task, tuple(map(int, checkpoints)), measure)
        return np.array(self.repeat(run, seeds))


def _run_each(run: Callable[[int], Result], seeds: list[int]) -> list[Result]:
    with warnings.catch_warnings():
        # Some protocols withhold food on purpose.
        warnings.filterwarnings("ignore", ".*it cannot learn")
        return [run(seed) for seed in seeds]


def _curve(
    agent: Agent, task: Trials, checkpoints: tuple[int, ...], measure: str, seed: int
) -> list[Any]:
    curve = train(agent, task, seed, checkpoints, deterministic=not task.own_choice).curve
    return [getattr(point.evaluation, measure) for point in curve]
