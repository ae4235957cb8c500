"""Judging an agent by its better way of acting: its best actions, or its own random choice.

Where cells look alike, chance gets a policy out of loops that its best actions stay in for ever.
"""

import copy
from typing import Any

import numpy as np

from lcs_agents.bench.tasks import Task
from lcs_agents.evaluation import Evaluation

TRIAL_EPISODES = 32
TRIAL_SEED = 1  # the reported episodes are drawn from seed 0
CLEAR_LEAD = 1.0  # standard errors


class Judge:
    """Chooses the way on trial episodes, so that the luck of choosing is not in the score."""

    def __init__(self, task: Task, agent: Any, env: Any, deterministic: bool | None) -> None:
        self.agent, self.env, self.deterministic = agent, env, deterministic
        if deterministic is None and any(
            getattr(agent, n, False) for n in ("always_random", "acts_one_way")
        ):
            self.deterministic = True
        self.task = task
        self.reported = task.evaluator()
        self.trial = copy.copy(self.reported)  # on the same envs
        self.trial.seed = TRIAL_SEED
        starts = len(self.trial.starts)
        self.trial.episodes = TRIAL_EPISODES + (-TRIAL_EPISODES % starts if 0 < starts <= 64 else 0)

    def __call__(self) -> tuple[Evaluation, bool]:
        """The score, and whether it is that of the random choice."""
        agent, env, way = self.agent, self.env, self.deterministic
        if way is not None:
            return self.reported(agent, way, env), not way
        exact = None
        if self.reported.is_deterministic and self.reported.episodes is None:
            exact = self.reported(agent, True, env)  # there is no luck in it to guard against
            if self.task.goal.solved(exact.mean_return, exact.mean_steps, exact.success_rate):
                return exact, False
        best = exact.mean_return if exact else self.trial(agent, True, env).returns
        lead = self.trial(agent, False, env).returns - best
        if lead.mean() > CLEAR_LEAD * lead.std() / np.sqrt(len(lead)) + 1e-9:
            return self.reported(agent, False, env), True
        return exact or self.reported(agent, True, env), False
