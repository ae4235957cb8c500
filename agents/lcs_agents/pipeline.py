"""An agent's life in a training script: its env, `learn`, and what SB3's tools ask of a model."""

import math
import time
from collections import deque
from typing import Any, Self

import gymnasium as gym

from lcs_agents.envs import is_sb3, layers, space_of
from lcs_agents.training import Runner, Watcher
from lcs_gym import checks

_RECENT_EPISODES = 100
_LONGEST_STRETCH = 20_000  # steps between updates of the progress bar


class Model:
    """The part of an agent that has nothing to do with rules."""

    def __init__(self, verbose: int = 0, tensorboard_log: Any = None) -> None:
        self.verbose = checks.whole_number("verbose", int(verbose is True) or verbose or 0, 0)
        self.tensorboard_log = None if tensorboard_log is None else str(tensorboard_log)
        self.env: Any = None
        self.num_timesteps = self._num_timesteps_at_start = self._total_timesteps = 0
        self.start_time = time.time_ns()
        self.ep_info_buffer: deque[dict[str, Any]] = deque(maxlen=_RECENT_EPISODES)
        self.ep_success_buffer: deque[bool] = deque(maxlen=_RECENT_EPISODES)
        self.logger: Any = None
        self.has_own_logger = False
        self._runner: Runner | None = None
        self._vec_env: Any = None

    def learn(
        self,
        total_timesteps: float,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        log_interval: int | None = 1,
        tb_log_name: str | None = None,
    ) -> Self:
        """Take exactly that many steps, rounded up to a multiple of a vector env's size.

        The arguments are those of Stable-Baselines3. `reset_num_timesteps` restarts the count and
        the episode, and keeps the rules. `log_interval` counts rollouts of 2,048 steps.
        """
        if isinstance(total_timesteps, float) and total_timesteps.is_integer():
            total_timesteps = int(total_timesteps)  # scripts often say 1e5
        steps = checks.whole_number("total_timesteps", total_timesteps, 0)
        runner = self._running()
        steps += -steps % runner.width
        self._before_learning()
        if reset_num_timesteps:
            self.num_timesteps, runner.in_episode = 0, False
            self.ep_info_buffer.clear()
            self.ep_success_buffer.clear()
        offset, training = self.num_timesteps - runner.steps, None
        if callback is not None or self.verbose or self.tensorboard_log or self.has_own_logger:
            from lcs_agents.sb3 import Training

            arguments = {
                "total_timesteps": self.num_timesteps + steps,
                "reset_num_timesteps": reset_num_timesteps,
                "log_interval": checks.whole_number("log_interval", log_interval or 0, 0),
                "tb_log_name": tb_log_name or type(self).__name__,
            }
            agent: Any = self
            training = Training(agent, callback, arguments)
        try:
            if progress_bar:
                _run_with_progress_bar(runner, steps, training)
            else:
                runner.run(steps, training)
        finally:
            self.num_timesteps = offset + runner.steps
        if training is not None:
            training.finish()
        self._after_learning()
        return self

    @property
    def n_envs(self) -> int:
        return self._running().width

    @property
    def observation_space(self) -> gym.Space | None:
        return None if self.env is None else space_of(self.env, "observation_space")

    @property
    def action_space(self) -> gym.Space | None:
        return None if self.env is None else space_of(self.env, "action_space")

    def get_env(self) -> Any:
        """The env as an SB3 `VecEnv`, or None. `env` holds it as it was given."""
        if self._vec_env is None and self.env is not None:
            from lcs_agents.sb3 import as_vec_env

            self._vec_env = as_vec_env(self.env)
        return self._vec_env

    def get_vec_normalize_env(self) -> Any:
        wrappers = layers(self.env) if is_sb3(self.env, "VecEnvWrapper") else []
        return next((env for env in reversed(wrappers) if is_sb3(env, "VecNormalize")), None)

    def set_logger(self, logger: Any) -> None:
        """Log to this SB3 logger, whatever `verbose` and `tensorboard_log` say."""
        self.logger, self.has_own_logger = logger, True

    def dump_logs(self) -> None:
        from lcs_agents.sb3 import dump_logs

        agent: Any = self
        dump_logs(agent)

    def __getstate__(self) -> dict[str, Any]:
        # A logger holds open files.
        return vars(self) | {"logger": None, "has_own_logger": False}

    def _before_learning(self) -> None:
        raise NotImplementedError

    def _after_learning(self) -> None:
        raise NotImplementedError

    def _running(self) -> Runner:
        if self._runner is None:
            raise ValueError("this agent has no env; pass env= to load, or call set_env")
        return self._runner


def _run_with_progress_bar(runner: Runner, steps: int, watcher: Watcher | None) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    size = runner.width * math.ceil(max(1, min(steps / 100, _LONGEST_STRETCH)) / runner.width)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("learning", total=steps)
        for done in range(0, steps, size):
            if not runner.run(min(size, steps - done), watcher):
                return
            progress.update(task, completed=min(done + size, steps))
