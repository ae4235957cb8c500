"""A task in a comparison: how it is made, evaluated and sent to a worker."""

import os
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from lcs_agents.bench import goals
from lcs_agents.bench.goals import Goal
from lcs_agents.bench.inputs import attach_files, files_restored
from lcs_agents.bench.tabular import RandomPolicy
from lcs_agents.evaluation import Evaluator

MAX_STARTS = 4096  # beyond this, playing all at every checkpoint would dwarf the training
SAMPLED_STARTS = 1000
RANDOM_RIVALS = 10


@dataclass(frozen=True)
class Task:
    """A Gymnasium id with the options for `gym.make`.

    `steps` replaces the experiment's budget, and `episodes` the usual size of an evaluation.
    `optimal_return` and `solved_return` serve tasks that do not know their own. `wrappers` go on
    in order: each is a class, its `module:Class`, or `{"name": either, "options": {...}}`.
    """

    id: str
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    steps: int | None = None
    episodes: int | None = None
    optimal_return: float | None = None
    solved_return: float | None = None
    wrappers: Sequence[Any] = ()

    def __post_init__(self) -> None:
        options = dict(self.options)
        if isinstance(layout := options.get("layout"), str) and os.path.isfile(layout):
            options["layout"] = Path(layout)
        object.__setattr__(self, "options", attach_files(options))
        object.__setattr__(self, "label", self.label or self.id)
        listed = [each if isinstance(each, dict) else {"name": each} for each in self.wrappers]
        object.__setattr__(self, "wrappers", [{"options": {}} | each for each in listed])

    def make(self, **more: Any) -> gym.Env:
        try:
            with files_restored(self.options) as options:
                env = gym.make(vars(self).get("sent_spec", self.id), **options | more)
            for wrapper in self.wrappers:
                env = _wrapper_class(wrapper["name"])(env, **wrapper["options"])
        except (
            *(gym.error.Error, ImportError, AttributeError, TypeError, ValueError, AssertionError),
        ) as error:
            cause = str(error).partition(" was raised from the environment creator")[0]
            raise ValueError(f"task {self.label!r} cannot be made: {cause}") from error
        return env

    def registration(self) -> EnvSpec:
        """What the id stands for now, with a script's own class in place of its name."""
        if "sent_spec" in vars(self):
            return vars(self)["sent_spec"]
        spec = gym.registry.get(self.id) or gym.registry[self.make().unwrapped.spec.id]  # type: ignore[union-attr]
        if str(spec.entry_point).startswith("__main__:"):
            spec = replace(spec, entry_point=pkgutil.resolve_name(str(spec.entry_point)))
        return spec

    def __getstate__(self) -> dict[str, Any]:
        # A worker has not run the script that registered the id, or defined the wrappers.
        wrappers = [each | {"name": _wrapper_class(each["name"])} for each in self.wrappers]
        return vars(self) | {"sent_spec": self.registration(), "wrappers": wrappers}

    def evaluator(self) -> Evaluator:
        # The env that trains is checked. Here the check would be repeated at every checkpoint.
        evaluator = Evaluator(partial(self.make, disable_env_checker=True), self.episodes)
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
        evaluator = self.evaluator()
        random_return = goals.random_return(evaluator)
        if random_return is None:
            random_return = float(self.random_returns.mean())
        optimal_return, optimal_steps = goals.optimum(evaluator)
        if self.optimal_return is not None:
            optimal_return = self.optimal_return
            if not optimal_return >= random_return - 1e-9:
                raise ValueError(
                    f"optimal_return of task {self.label!r} is {optimal_return}; "
                    f"it must be above a random policy's {random_return:.4g}"
                )
        bar = self.solved_return
        if bar is None and optimal_steps is None:
            bar = goals.bar(evaluator.lanes[0], optimal_return)
        return Goal(random_return, optimal_return, optimal_steps, bar)


def _wrapper_class(name: Any) -> Any:
    """A name without a module is one of Gymnasium's."""
    if not isinstance(name, str):
        return name
    return pkgutil.resolve_name(name if {":", "."} & set(name) else f"gymnasium.wrappers:{name}")
