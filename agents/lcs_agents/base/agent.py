"""The verbs of every learner, and what Stable-Baselines3's tools ask of a model."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lcs_agents.base import classes
from lcs_agents.base import settings as base
from lcs_agents.base.policy import Policy
from lcs_agents.envs import as_env, has_spaces_alone, vec_normalize_of
from lcs_agents.short.masks import MaskMemory
from lcs_agents.training.runners import RECENT_EPISODES, Runner, run_with_progress_bar
from lcs_gym import checks


class Blueprint(NamedTuple):
    """What an env and the arguments make of an agent. It can stand in for the env."""

    settings: Any
    encoding: Any
    actions: Any


class Agent(Policy):
    """A learner with the verbs of Stable-Baselines3. It knows nothing of the form of its rules.

    Args:
        env: an id, a Gymnasium Env or vector env, or an SB3 VecEnv. The name of an SB3 policy may
            come before it, as in `XCS("MlpPolicy", env)`; that and `device` are ignored.
            For `learn_from`, anything with `observation_space` and `action_space` will do.
        seed: for the agent's own random numbers, and for the env's first reset.
        preset: the name of a set of published settings.
        encoding: how observations are read: a dict of options, or another agent's `encoding`.
        verbose: 1 prints Stable-Baselines3's log while learning.
        tensorboard_log: a folder for that log.
        settings: fields of the class's `Settings`. Each also reads and changes as an attribute.

    Attributes:
        masks: what it remembers of the env's action masks.
    """

    Settings: ClassVar[type[base.Settings]]

    def __init__(
        self,
        *policy_and_env: Any,
        env: Any = None,
        seed: int | None = None,
        preset: str | None = None,
        encoding: Any = None,
        verbose: int = 0,
        tensorboard_log: str | PathLike[str] | None = None,
        policy: Any = None,
        device: Any = None,
        **settings: Any,
    ) -> None:
        if len(policy_and_env) + (env is not None) > 2:
            raise ValueError("settings are keyword arguments, as in XCS(env, seed=0, gamma=0.9)")
        self._seed = None if seed is None else checks.whole_number("seed", seed, 0)
        self._preset = checks.one_of("preset", preset, [None, *self.Settings.PRESETS])
        self.verbose = checks.whole_number("verbose", int(verbose is True) or verbose or 0, 0)
        self.tensorboard_log = None if tensorboard_log is None else str(tensorboard_log)
        self.num_timesteps = self._num_timesteps_at_start = self._total_timesteps = 0
        self.start_time = time.time_ns()
        self.ep_success_buffer: deque[bool] = deque(maxlen=RECENT_EPISODES)
        self.logger: Any = None
        self.has_own_logger = False
        self.automatic: list[str] = []  # the settings that were left to be sized
        self._runner: Runner | None = None
        self._vec_env: Any = None
        # A child sequence, because the env's generator is seeded with the seed itself.
        self.generator = np.random.default_rng(np.random.SeedSequence(self.seed).spawn(1)[0])

        given = source = policy_and_env[-1] if env is None and policy_and_env else env
        env = None
        if not isinstance(source, Blueprint):
            self._refuse_unknown(settings)
            wanted = self.Settings.of(preset, settings)
            env = source if has_spaces_alone(source) else as_env(source)
            source = self.design(env, wanted, encoding)
        self._settings, self.encoding, self.actions = source
        self.masks = MaskMemory(len(self.entries), self.actions.count)
        self.build()
        if env is not None:
            self._attach(env, given, self.seed)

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
        steps = checks.step_count("total_timesteps", total_timesteps, 0)
        runner = self.runner
        steps += -steps % runner.width
        self.agreement = ""
        if reset_num_timesteps:
            self.num_timesteps, runner.in_episode = 0, False
            self.ep_info_buffer.clear()
            self.ep_success_buffer.clear()
        self.start_time, self._num_timesteps_at_start = time.time_ns(), self.num_timesteps
        self._total_timesteps = self.num_timesteps + steps
        offset, training = self.num_timesteps - runner.steps, None
        if callback is not None or self.verbose or self.tensorboard_log or self.has_own_logger:
            from lcs_agents.training.sb3 import Training

            arguments = {
                "total_timesteps": self._total_timesteps,
                "reset_num_timesteps": reset_num_timesteps,
                "log_interval": checks.whole_number("log_interval", log_interval or 0, 0),
                "tb_log_name": tb_log_name or type(self).__name__,
            }
            training = Training(self, callback, arguments)
        try:
            if progress_bar:
                run_with_progress_bar(runner, steps, training)
            else:
                runner.run(steps, training)
        finally:
            self.num_timesteps = offset + runner.steps
        if training is not None:
            training.finish()
        self.after_learning()
        return self

    @property
    def settings(self) -> Any:
        """Assigning new ones takes effect on the next step, or raises."""
        return self._settings

    @settings.setter
    def settings(self, settings: Any) -> None:
        if type(settings) is not self.Settings:
            raise ValueError(f"settings is {settings!r:.80}; expected a {self.Settings.__name__}")
        settings = self.sized(settings)
        changed = [name for name, old in vars(self.settings).items() if vars(settings)[name] != old]
        for name in sorted(set(changed) & set(settings.FIXED)):
            raise ValueError(f"{name} is fixed once an agent is made; make a new agent")
        settings.refuse_idle(changed)
        self._settings, self.automatic = settings, sorted(set(self.automatic) - set(changed))
        self.apply_settings()

    @property
    def seed(self) -> int | None:
        return self._seed

    @property
    def preset(self) -> str | None:
        return self._preset

    def __getattr__(self, name: str) -> Any:
        if "_settings" in vars(self) and name in vars(self.settings):
            return getattr(self.settings, name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_new = name not in vars(self) and not hasattr(type(self), name)
        if is_new and name[0] != "_" and "_settings" in vars(self) and _owners(name):
            self._refuse_unknown([name])
            self.settings = replace(self.settings, **{name: value})
        else:
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        name = type(self).__name__
        summary = f"{name} with {self.rule_count} rules after {self.num_timesteps:,} steps"
        return f"<{summary}; {self.agreement}>" if self.agreement else f"<{summary}>"

    def __getstate__(self) -> dict[str, Any]:
        # A logger holds open files.
        return vars(self) | {"logger": None, "has_own_logger": False}

    def end_episode(self) -> None:
        """Start a new episode at the next step of learning, as the env has been used otherwise."""
        if self._runner is not None:
            self._runner.in_episode = False

    @property
    def runner(self) -> Runner:
        if self._runner is None:
            raise ValueError("this agent has no env to play; pass env= to load, or call set_env")
        return self._runner

    @property
    def ep_info_buffer(self) -> deque[dict[str, Any]]:
        """The return `r` and length `l` of the latest episodes."""
        return self._runner.episodes if self._runner else deque()

    @property
    def n_envs(self) -> int:
        return self.runner.width

    def get_env(self) -> Any:
        """The env as an SB3 `VecEnv`, or None. `env` holds it as it was given."""
        if self._vec_env is None and self._runner is not None:
            from lcs_agents.training.sb3 import as_vec_env

            self._vec_env = as_vec_env(self.env)
        return self._vec_env

    def get_vec_normalize_env(self) -> Any:
        return vec_normalize_of(self.env)

    def set_random_seed(self, seed: int) -> None:
        """Draw anew from here on; the env's next episodes follow at the next `set_env`."""
        self._seed = checks.whole_number("seed", seed, 0)
        self.generator = np.random.default_rng(np.random.SeedSequence(seed).spawn(2)[1])
        self.reseed()

    def set_logger(self, logger: Any) -> None:
        """Log to this SB3 logger, whatever `verbose` and `tensorboard_log` say."""
        self.logger, self.has_own_logger = logger, True

    def dump_logs(self) -> None:
        from lcs_agents.training.sb3 import dump_logs

        dump_logs(self, self.num_timesteps - self._num_timesteps_at_start)

    # What a kind of agent supplies, besides what `Policy` asks for:

    def design(self, env: Any, settings: Any, encoding: Any) -> Blueprint:
        """How it reads `env` and acts there, with the settings sized to that."""
        raise NotImplementedError

    @classmethod
    def read_blueprint(cls, settings: Any, header: Mapping[str, Any]) -> Blueprint:
        """With the `encoding` and `actions` of a saved agent's header."""
        raise NotImplementedError

    def build(self) -> None:
        """Make the state of an agent that has learned nothing."""
        raise NotImplementedError

    def sized(self, settings: Any) -> Any:
        """New settings, checked against the spaces, with values in place of None."""
        return settings

    def reseed(self) -> None:
        """Called when `generator` is new."""

    def apply_settings(self) -> None:
        """Called when `settings` has changed."""

    def new_runner(self, env: Any, seed: int) -> Runner:
        raise NotImplementedError

    def own_log(self) -> dict[str, float]:
        """Further entries for the log, about the steps since the last."""
        return {}

    def after_learning(self) -> None:
        """Called at the end of `learn`."""

    def arrays(self) -> dict[str, np.ndarray]:
        return self.masks.arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over saved `arrays`. A ValueError says why they are not safe to run."""
        self.masks.restore(arrays)

    @classmethod
    def from_saved(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        agent = cls(
            cls.read_blueprint(cls.Settings(**header["settings"]), header),
            **{name: header[name] for name in ("seed", "preset", "verbose", "tensorboard_log")},
        )
        agent.restore(arrays)
        agent.generator.bit_generator.state = header["generator"]
        agent.num_timesteps = checks.whole_number("num_timesteps", header["num_timesteps"], 0)
        agent.automatic = sorted({*header.get("automatic", ())} & {*cls.Settings.names()})
        return agent

    def _header(self) -> dict[str, Any]:
        return super()._header() | {
            "seed": self.seed,
            "preset": self.preset,
            "settings": asdict(self.settings),
            "num_timesteps": self.num_timesteps,
            "generator": self.generator.bit_generator.state,
            "verbose": self.verbose,
            "tensorboard_log": self.tensorboard_log,
            "automatic": self.automatic,
        }

    def _change(self, changes: dict[str, Any], custom_objects: Mapping[str, Any]) -> None:
        """Take what the constructor takes, as a script that resumes passes it all again."""
        # rl_zoo3 gives every model a learning rate of 0 to watch it.
        custom = {k: v for k, v in custom_objects.items() if (k, v) != ("learning_rate", 0)}
        changes = {k: custom[k] for k in custom.keys() & self.Settings.names()} | changes
        if changes.pop("preset", self.preset) != self.preset:
            raise ValueError(f"the agent was made with preset={self.preset!r}, which cannot change")
        for name in "policy", "encoding", "rules", "guards", "inputs":  # it has its own by now
            changes.pop(name, None)
        self.verbose = int(changes.pop("verbose", self.verbose) or 0)
        log = changes.pop("tensorboard_log", self.tensorboard_log)
        self.tensorboard_log = None if log is None else str(log)
        if (seed := changes.pop("seed", None)) is not None:
            self.set_random_seed(seed)
        self._refuse_unknown(changes)
        if changes:
            self.settings = replace(self.settings, **changes)

    def _attach(self, env: Any, given: Any = None, seed: int | None = None) -> None:
        seed = int(self.generator.integers(2**31)) if seed is None else seed
        self._runner = None if has_spaces_alone(env) else self.new_runner(env, seed)
        self._vec_env = None
        super()._attach(env, given)

    def _refuse_unknown(self, names: Iterable[str]) -> None:
        known = self.Settings.names()
        for name in sorted(set(names) - set(known)):
            hint = checks.advice(name, known)
            if owners := _owners(name):
                hint = f"it is one of {' and '.join(owners)}. Leave it out, or use that class"
            raise ValueError(f"{type(self).__name__} has no setting {name!r}; {hint}")


def _owners(setting: str) -> list[str]:
    """The classes that have a setting of that name."""
    kinds = classes.descendants(Agent)
    return list(dict.fromkeys(kind.__name__ for kind in kinds if setting in kind.Settings.names()))
