"""What counts as doing a task well: its optimum, and a bar that an optimal policy meets."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from lcs_agents.envs import step_limit
from lcs_agents.envs.wrappers import is_bare
from lcs_agents.evaluation import Evaluator, ends_at_food
from lcs_gym.questions.question import QuestionEnv
from lcs_gym.task import Task

MARGIN = 0.05
RIGHT_SHARE = 0.99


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


def random_return(evaluator: Evaluator) -> float | None:
    """Computed, where that is possible for the very episodes that are evaluated."""
    env = evaluator.lanes[0]
    known = isinstance(env.unwrapped, Task) and is_bare(env) and evaluator.covers_starts_evenly
    return env.unwrapped.random_return(step_limit(env)) if known else None  # type: ignore[attr-defined]


def optimum(evaluator: Evaluator) -> tuple[float | None, float | None]:
    """The mean return of an optimal policy on those episodes and, in a maze, its mean steps."""
    env = evaluator.lanes[0]
    task: Any = env.unwrapped
    if not is_bare(env):
        return None, None
    if type(task).__module__.startswith("gymnasium.envs.toy_text") and hasattr(task, "P"):
        # The table leaves out Taxi's passenger who changes their mind.
        fickle = getattr(task, "fickle_passenger", False)
        unseen = fickle or env.observation_space != task.observation_space
        return None if unseen else evaluator(_Planner(task.P)).mean_return, None
    if not isinstance(task, Task):
        return None, None
    states_its_own = type(task).optimal_return is not Task.optimal_return
    if (
        best := task.optimal_return if states_its_own else task.best_return(evaluator.limit)
    ) is None:
        return None, None
    maze: Any = task
    steps = maze.optimal_steps if ends_at_food(task) and task.is_stock else None
    if isinstance(task, QuestionEnv):
        is_sure = task.premium == 1 or (evaluator.starts and evaluator.covers_starts_evenly)
        if is_sure or env.observation_space != task.observation_space:
            return best if is_sure else None, None
        return evaluator(_Oracle(task)).mean_return, None
    if evaluator.covers_starts_evenly:
        return best, steps
    if steps is None or steps != maze.shortest_steps:
        return None, None
    starts = np.transpose([reset["options"]["start"] for reset in evaluator.resets(exact=False)])
    steps = float(maze.grid.distances[starts[0] * maze.grid.width + starts[1]].mean())
    return maze.return_for(steps), steps


def bar(env: gym.Env, optimal_return: float | None) -> float | None:
    """Gymnasium's threshold if the task is as it was registered, or else near the optimum."""
    spec = env.spec
    usual = gym.registry.get(spec.id, spec) if spec else None
    if spec and usual and (threshold := spec.reward_threshold) is not None:
        changed = [k for k, v in spec.kwargs.items() if str(v) != str(usual.kwargs.get(k))]
        as_registered = (
            set(changed) <= {"render_mode"}
            and spec.max_episode_steps == usual.max_episode_steps
            and (len(spec.additional_wrappers) == len(usual.additional_wrappers) or is_bare(env))
        )
        if as_registered and (optimal_return is None or threshold <= optimal_return):
            return threshold
    if optimal_return is None:
        return None
    if isinstance(task := env.unwrapped, QuestionEnv):
        asked = min(task.questions, step_limit(env) or task.questions)
        return optimal_return - (1 - RIGHT_SHARE) * task.premium * asked
    return optimal_return - MARGIN * abs(optimal_return)


class _Oracle:
    """Answers rightly. It sets the scale where questions differ in what they pay."""

    def __init__(self, task: QuestionEnv) -> None:
        self.task = task

    def predict(self, obs: Any, **_: Any) -> tuple[Any, None]:
        return self.task.answers(obs[:, : self.task.n_bits]).astype(int), None


class _Planner:
    """Value iteration over a toy-text env's table. It sets the scale, and is no agent."""

    def __init__(self, table: Any) -> None:
        rows = [
            (s, a, *o) for s, by in table.items() for a, outcomes in by.items() for o in outcomes
        ]
        state, action, chance, following, reward, ends = map(np.array, zip(*rows, strict=True))
        payoffs = np.zeros((len(table), action.max() + 1))
        for _ in range(2000):
            returns = chance * (reward + 0.999 * ~ends * payoffs.max(axis=1)[following])
            payoffs[:] = np.bincount(state * len(payoffs.T) + action, returns).reshape(
                payoffs.shape
            )
        self.actions = payoffs.argmax(axis=1)

    def predict(self, obs: Any, **_: Any) -> tuple[Any, None]:
        return self.actions[obs], None
