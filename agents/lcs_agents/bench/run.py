"""One run: train one agent on one task with one seed, and evaluate it at checkpoints."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, NamedTuple

from lcs_agents.bench.agents import Agent, is_sb3
from lcs_agents.bench.judging import Judge
from lcs_agents.bench.tasks import Task
from lcs_agents.evaluation import Evaluation
from lcs_agents.methods.control import ControlLCS

# About twelve to a factor of ten, all multiples of 8, which PPO's eight envs can reach exactly.
LADDER = (24, 32, 40, 48, 64, 80, 96, 120, 144, 176, 216, 264, 320, 400, 480, 576, 696, 832)
ROUND_LADDER = (1000, 1200, 1400, 1600, 2000, 2400, 3000, 4000, 5000, 6000, 7000, 8000)


def checkpoints_up_to(budget: int) -> tuple[int, ...]:
    """The untrained agent, then steps that grow by about a fifth each, then the budget."""
    later = (steps * 10**power for power in count() for steps in ROUND_LADDER)
    early = [steps for steps in (0, *LADDER) if steps < budget]
    return (*early, *takewhile(lambda steps: steps < budget, later), budget)


class Point(NamedTuple):
    """A policy after `timesteps` steps, which took `seconds` without compiling or evaluating."""

    timesteps: int
    seconds: float
    evaluation: Evaluation
    sampled: bool = False  # whether it was judged by its own random choice
    rules: int | None = None


@dataclass(frozen=True)
class Trained:
    """The agent at the end of a run, and its learning curve."""

    agent: Any
    task: Task
    curve: list[Point]
    env: Any = None  # that it trained on

    @property
    def solved_at(self) -> Point | None:
        """The first checkpoint at which the task was solved."""
        return next((point for point in self.curve if _solves(point, self.task)), None)

    @property
    def steps_to_solve(self) -> float:
        return self.solved_at.timesteps if self.solved_at else math.inf

    @property
    def seconds_to_solve(self) -> float:
        return self.solved_at.seconds if self.solved_at else math.inf


def train(
    agent: str | Agent,
    task: str | Task,
    seed: int,
    checkpoints: int | Iterable[int],
    *,
    stop_when_solved: bool = False,
    deterministic: bool | None = None,
) -> Trained:
    """Train to the last of `checkpoints`; a single number is a budget with the usual ones.

    The agent is judged by its better way of acting, unless `deterministic` says which.
    """
    agent = Agent(agent) if isinstance(agent, str) else agent
    task = Task(task) if isinstance(task, str) else task
    steps = checkpoints_up_to(checkpoints) if isinstance(checkpoints, int) else tuple(checkpoints)
    if not steps or steps[0] < 0 or steps[-1] < 1 or list(steps) != sorted(set(steps)):
        raise ValueError(
            f"checkpoints are {checkpoints}; give rising step counts, the last above 0"
        )
    made: list[Any] = []
    learner = agent.build(lambda: made.append(task.make()) or made[-1], seed, steps[-1])  # type: ignore[func-returns-value]
    if isinstance(learner, ControlLCS):
        learner.threads = 1  # every agent is timed on one core
    if hasattr(learner, "compile"):
        learner.compile()
    judge = Judge(task, learner, made[0], deterministic)
    curve: list[Point] = []
    resumed = time.perf_counter()

    def visit(timesteps: int) -> bool:
        nonlocal resumed
        seconds = time.perf_counter() - resumed + (curve[-1].seconds if curve else 0)
        rules = getattr(learner, "rule_count", None)
        curve.append(Point(timesteps, seconds if timesteps else 0.0, *judge(), rules))
        go_on = not (stop_when_solved and _solves(curve[-1], task))
        resumed = time.perf_counter()
        return go_on

    if is_sb3(agent.load_class()):
        from lcs_agents.bench import baselines

        baselines.learn(learner.model, steps, visit)
    else:
        _learn_in_pieces(learner, steps, visit)
    return Trained(learner, task, curve, made[0])


def _learn_in_pieces(
    learner: Any, checkpoints: Sequence[int], visit: Callable[[int], bool]
) -> None:
    counts_on = "reset_num_timesteps" in inspect.signature(learner.learn).parameters
    keywords = {"reset_num_timesteps": False} if counts_on else {}
    done = 0
    for checkpoint in checkpoints:
        if checkpoint > done:
            with warnings.catch_warnings():
                if checkpoint < checkpoints[-1]:  # the first meal may yet come
                    warnings.filterwarnings("ignore", ".*(it cannot learn|has not yet found rules)")
                learner.learn(checkpoint - done, **keywords)
        done = checkpoint
        if counts_on and getattr(learner, "num_timesteps", 0) > done:
            raise ValueError(
                f"{type(learner).__name__}.learn went on to {learner.num_timesteps} steps where "
                f"{done} were asked for; an equal budget needs it to stop there"
            )
        if not visit(done):
            return


def _solves(point: Point, task: Task) -> bool:
    scores = point.evaluation
    return bool(task.goal.solved(scores.mean_return, scores.mean_steps, scores.success_rate))
