"""Many seeds of one agent on one task, side by side."""

from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.run import Point, train
from lcs_agents.bench.tasks import Task

Curves = list[list[Point]]


def curve(agent: Agent, task: Task, seed: int, steps: Sequence[int], stop: bool) -> list[Point]:
    return train(agent, task, seed, steps, stop_when_solved=stop, deterministic=True).curve


def curves(
    agent: Agent, task: Task, steps: Sequence[int], seeds: int, stop: bool = False
) -> Curves:
    """With `stop`, a run ends at its first solved checkpoint."""
    return list(Parallel(-1)(delayed(curve)(agent, task, s, steps, stop) for s in range(seeds)))


def is_solved(task: Task, point: Point) -> bool:
    score = point.evaluation
    return bool(task.goal.solved(score.mean_return, score.mean_steps, score.success_rate))


def to_solve(task: Task, runs: Curves) -> tuple[float, float]:
    """The median steps and seconds to the first solved checkpoint; infinite for no such one."""
    firsts = [next((p[:2] for p in run if is_solved(task, p)), (np.inf,) * 2) for run in runs]
    steps, seconds = np.median(firsts, axis=0)
    return steps, seconds


def solved_at_end(task: Task, runs: Curves) -> str:
    return f"{sum(is_solved(task, run[-1]) for run in runs)} of {len(runs)}"


def finals(runs: Curves, score: str) -> list[float]:
    return [getattr(run[-1].evaluation, score) for run in runs]
