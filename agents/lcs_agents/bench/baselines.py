"""Stable-Baselines3 algorithms under an exact step budget. Importing this loads torch."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import TrainFrequencyUnit
from stable_baselines3.common.vec_env import DummyVecEnv

FRACTIONS = ("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps")


def build(
    algorithm: type[BaseAlgorithm],
    make_env: Callable[[], gym.Env],
    seed: int,
    budget: int,
    settings: dict[str, Any],
) -> BaseAlgorithm:
    """Construct `algorithm` with its own keyword arguments, and `n_envs` copies of the env."""
    torch.set_num_threads(1)
    settings = {"device": "cpu", **copy.deepcopy(settings)}
    _check_numbers(algorithm, settings)
    wanted = settings.pop("n_envs", 1)
    if not isinstance(wanted, int) or wanted < 1:
        raise ValueError(f"n_envs is {wanted!r}; it must be a whole number above 0")
    # A budget that the envs cannot share evenly takes fewer of them, for rollouts of the same size.
    n_envs = math.gcd(wanted, budget)
    if "n_steps" in settings and "train_freq" not in settings:
        settings["n_steps"] *= wanted // n_envs
    if isinstance(settings.get("train_freq"), list):
        settings["train_freq"] = tuple(settings["train_freq"])
    env = DummyVecEnv([make_env] * n_envs)
    policy = next(name for name in algorithm.policy_aliases if name.startswith("Mlp"))
    if isinstance(env.observation_space, gym.spaces.Dict):
        policy = policy.replace("Mlp", "MultiInput")
    model = algorithm(settings.pop("policy", policy), env, seed=seed, **settings)
    env.seed(seed * n_envs)  # or neighbouring seeds would share all but one of their envs
    model.set_logger(Logger(None, []))  # the default one makes a folder for each run
    return model


def _check_numbers(algorithm: type, settings: dict[str, Any]) -> None:
    """Stable-Baselines3 would stumble over these only in training, or not at all."""
    for name, parameter in inspect.signature(algorithm).parameters.items():
        if name not in settings or type(parameter.default) not in (int, float):
            continue
        value = settings[name]
        if isinstance(value, str):
            raise ValueError(f"{name} is {value!r}; it must be a number, without quotes")
        if name in FRACTIONS and not 0 <= value <= 1:
            raise ValueError(f"{name} is {value!r}; it must lie between 0 and 1")


def learn(model: BaseAlgorithm, checkpoints: Sequence[int], visit: Callable[[int], bool]) -> None:
    """Train in one call, so that schedules span the budget; stop when `visit` returns False."""
    callback = _Checkpoints(checkpoints, visit, _rollout_size(model))
    model.learn(checkpoints[-1], callback, log_interval=None)  # type: ignore[arg-type]
    callback.visit_up_to(model.num_timesteps)


def _rollout_size(model: Any) -> int:
    """The steps between two updates."""
    if hasattr(model, "train_freq"):
        return model.train_freq.frequency * model.n_envs
    return model.n_steps * model.n_envs


class _Checkpoints(BaseCallback):
    """Visits a checkpoint after the last update that rests on no more steps than it allows."""

    def __init__(
        self, checkpoints: Sequence[int], visit: Callable[[int], bool], rollout_size: int
    ) -> None:
        super().__init__()
        self.pending = list(checkpoints)
        self.budget = checkpoints[-1]
        self.visit = visit
        self.rollout_size = rollout_size

    def visit_up_to(self, timesteps: int) -> None:
        while self.pending and self.pending[0] <= timesteps:
            if not self.visit(self.pending.pop(0)):
                self.pending.clear()

    def _on_step(self) -> bool:
        self.visit_up_to(self.num_timesteps - 1)
        if self.num_timesteps < self.budget:
            return bool(self.pending)
        # A rollout that ends with the budget is learned from; one that would pass it is cut.
        by_episode = getattr(self.model, "train_freq", (0, None))[1] == TrainFrequencyUnit.EPISODE
        return self.num_timesteps % self.rollout_size == 0 and not by_episode
