"""An agent in a comparison: a built-in one, or a user's class."""

import inspect
import pkgutil
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.bench.defaults import AGENTS, FITTED_SOURCE, ROUNDS, TUNED_SOURCE
from lcs_agents.bench.fitting import fitted
from lcs_agents.bench.hyperparameters import usual_settings
from lcs_agents.bench.inputs import attach_files, files_restored
from lcs_gym.checks import advice


@dataclass(frozen=True)
class Agent:
    """A method with its settings. `name` is one of `AGENTS`, or `"module:Class"`.

    The settings go on top of the usual ones for each task. `over` sets `family` and `swept`.
    """

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    family: str = ""
    swept: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in AGENTS and not {":", "."} & set(self.name):
            raise ValueError(
                f"unknown agent {self.name!r}; {advice(self.name, AGENTS)}, "
                "or give your own as module:Class"
            )
        if "seed" in self.settings:
            raise ValueError(f"agent {self.name!r} has a seed setting; each run sets the seed")
        object.__setattr__(self, "settings", attach_files(self.settings))
        object.__setattr__(self, "label", self.label or self.name)

    def over(self, **values: Sequence[Any]) -> list["Agent"]:
        """An entry for each combination of these settings' values, as in `gamma=[0.5, 0.9]`."""
        for name, listed in values.items():
            if isinstance(listed, str) or not isinstance(listed, Iterable) or not len(listed):
                raise ValueError(f"the sweep over {name} is {listed!r}; give a list of its values")
        entries = []
        for combination in product(*values.values()):
            swept = dict(zip(values, combination, strict=True))
            label = ", ".join([self.label, *(f"{name}={value}" for name, value in swept.items())])
            entries.append(Agent(self.name, self.settings | swept, label, self.label, swept))
        return entries

    def settings_on(self, env: gym.Env, budget: int | None = None) -> tuple[dict[str, Any], str]:
        """All the settings that it is given on that env, and where the usual ones come from."""
        usual, source = usual_settings(self.name, env)
        if budget and is_sb3(method := self.load_class()):
            # Ours were tuned on short runs, and stay as they are wherever they train at all.
            longest = budget if source == TUNED_SOURCE else budget // ROUNDS
            if changes := fitted(method, usual, self.settings, longest):
                usual = usual | {name: new for name, (_, new) in changes.items()}
                listed = (f"{name} from {old:,} to {new:,}" for name, (old, new) in changes.items())
                source += f", {FITTED_SOURCE} ({', '.join(listed)})"
        return usual | self.settings, source + ", changed as given" * bool(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # A worker has not run the script that defined the class, so the class goes along.
        is_scripted = self.name.startswith("__main__")
        return vars(self) | ({"sent_class": self.load_class()} if is_scripted else {})

    def load_class(self) -> type:
        if "sent_class" in vars(self):
            return vars(self)["sent_class"]
        try:
            found = pkgutil.resolve_name(AGENTS.get(self.name, self.name))
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(
                f"agent {self.name!r} cannot be imported ({error}); write it as module:Class, "
                "with the module installed or in the current folder"
            ) from error
        if not all(hasattr(found, verb) for verb in ("learn", "predict")):
            raise ValueError(f"agent {self.name!r} must be a class with learn and predict methods")
        return found

    def build(self, make_env: Callable[[], gym.Env], seed: int, budget: int) -> Any:
        """A new, untrained agent on its own env."""
        method, env = self.load_class(), make_env()
        with files_restored(self.settings_on(env, budget)[0]) as settings:
            if is_sb3(method):
                from lcs_agents.bench import baselines

                _check_keywords(method, settings, "n_envs", "normalize")
                return baselines.Baseline(method, env, make_env, seed, budget, settings)
            _check_keywords(method, settings)
            if self.name not in AGENTS:
                # Whichever generator a user's agent draws from, its run must repeat.
                random.seed(seed)
                np.random.seed(seed)
                if torch := sys.modules.get("torch"):
                    torch.manual_seed(seed)
                env.action_space.seed(seed)
                env.reset(seed=seed)
            return method(env, seed=seed, **settings)


def is_sb3(method: type) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and issubclass(method, base.BaseAlgorithm)


def _check_keywords(method: type, settings: dict[str, Any], *also: str) -> None:
    parameters = inspect.signature(method).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return  # the class checks them itself
    known = [name for name in (*parameters, *also) if name not in ("env", "seed")]
    for name in settings.keys() - known:
        raise ValueError(f"unknown setting {name!r}; {advice(name, known)}")
