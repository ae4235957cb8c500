"""Stable-Baselines3 algorithms under an exact step budget. Importing this loads torch."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector.utils import batch_space, iterate
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import TrainFrequencyUnit
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from lcs_agents.bench.adapting import Adapted
from lcs_agents.bench.hyperparameters import zoo_value
from lcs_agents.encoding.spaces import leaves
from lcs_agents.envs import mask_reader

FRACTIONS = ("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps")


class Baseline:
    """A Stable-Baselines3 `model` that predicts in the task's own spaces, and reads as the model.

    Besides the algorithm's own, the settings are `n_envs` and `normalize`, as in rl_zoo3.
    """

    def __init__(
        self,
        algorithm: Any,
        env: gym.Env,
        make_env: Callable[[], gym.Env],
        seed: int,
        budget: int,
        settings: dict[str, Any],
    ) -> None:
        torch.set_num_threads(1)
        settings = {"device": "cpu"} | {k: _value(k, v) for k, v in copy.deepcopy(settings).items()}
        _check_numbers(algorithm, settings)
        wanted = settings.pop("n_envs", 1)
        if not isinstance(wanted, int) or wanted < 1:
            raise ValueError(f"n_envs is {wanted!r}; it must be a whole number above 0")
        # A budget that the envs cannot share evenly takes fewer, for rollouts of the same size.
        n_envs = math.gcd(wanted, budget)
        if "n_steps" in settings and "train_freq" not in settings:
            settings["n_steps"] *= wanted // n_envs
        if isinstance(settings.get("train_freq"), list):
            settings["train_freq"] = tuple(settings["train_freq"])
        if "buffer_size" in inspect.signature(algorithm).parameters:
            settings.setdefault("buffer_size", max(min(budget, 1_000_000), 1) + n_envs)
        flatten = "Mlp" in str(settings.get("policy", "Mlp"))
        self.adapter = first = Adapted(env, algorithm, flatten)
        others = [lambda: Adapted(make_env(), algorithm, flatten)] * (n_envs - 1)
        envs: Any = DummyVecEnv([lambda: first, *others])
        self.scaler: Any = None
        if normalize := settings.pop("normalize", False):
            is_real = any(isinstance(s, gym.spaces.Box) for _, s in leaves(env.observation_space))
            options = {"norm_obs": is_real, "gamma": settings.get("gamma", 0.99)}
            options |= normalize if isinstance(normalize, dict) else {}
            self.scaler = envs = VecNormalize(envs, **options)
        if algorithm is PPO and _has_masks(make_env()) and "use_sde" not in settings:
            algorithm = MaskablePPO
        policy = next(name for name in algorithm.policy_aliases if name.startswith("Mlp"))
        self.model = algorithm(settings.pop("policy", policy), envs, seed=seed, **settings)
        envs.seed(seed * n_envs)  # or neighbouring seeds would share all but one of their envs
        self.model.set_logger(Logger(None, []))  # the default one makes a folder for each run
        # Its sampled action would be exploration, not another policy.
        self.acts_one_way = self.adapter.needs_one_number

    def __getattr__(self, name: str) -> Any:
        if name in ("model", "get_vec_normalize_env"):  # `predict` scales its own input
            raise AttributeError(name)
        return getattr(self.model, name)

    def predict(
        self,
        obs: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        adapter, model, space = self.adapter, self.model, self.adapter.env.observation_space
        path, leaf = leaves(space)[0]
        shape = np.shape(reduce(getitem, path, obs))
        batched = len(shape) > len(leaf.shape or ())
        if adapter.flatten and isinstance(space, gym.spaces.Box):
            obs = np.reshape(obs, (-1, *adapter.observation_space.shape)).astype(np.float32)  # type: ignore[misc]
        elif adapter.flatten:
            rows = iterate(batch_space(space), obs) if batched else [obs]
            obs = np.array([adapter.flat(row) for row in rows])
        obs = self.scaler.normalize_obs(obs) if self.scaler else obs
        masks = None if action_masks is None else np.atleast_2d(action_masks)
        own = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        is_noisy = model.use_sde and not deterministic
        with _fresh_noise(model.policy, shape[0] if batched else 1) if is_noisy else nullcontext():
            actions, state = model.predict(obs, state, episode_start, deterministic, **own)
        actions = actions.reshape(-1, *adapter.action_space.shape)  # type: ignore[misc]
        if masks is not None and not own and adapter.actions:
            if hasattr(model, "q_net") and deterministic:
                values = model.q_net(model.policy.obs_to_tensor(obs)[0]).detach().numpy()
                actions = np.where(adapter.actions.allowed(masks), values, -np.inf).argmax(axis=1)
            else:
                actions = [
                    adapter.allowed(*pair, np.random) for pair in zip(actions, masks, strict=True)
                ]
        if adapter.actions:
            actions = adapter.actions.to_env_batch(actions)
        else:
            actions = np.array([adapter.to_env(action) for action in actions])
        return (actions if batched else actions[0]), state

    def save(self, path: Path) -> None:
        box = self.adapter.box
        with nullcontext() if box is None else _acting_in(box, self.model):
            self.model.save(path)
            if self.scaler:
                self.scaler.save(path.with_suffix(".vecnormalize.pkl"))


@contextmanager
def _fresh_noise(policy: Any, count: int) -> Iterator[None]:
    """gSDE keeps one draw until training asks for the next. That draw is put back afterwards."""
    distribution = getattr(policy, "actor", policy).action_dist
    kept = dict(vars(distribution))
    policy.reset_noise(count)
    try:
        yield
    finally:
        vars(distribution).update(kept)


@contextmanager
def _acting_in(box: gym.spaces.Box, model: Any) -> Iterator[None]:
    """A model that learned actions from -1 to 1, as it must be saved to play on the task itself."""
    policy, learned = model.policy, model.action_space
    weights = copy.deepcopy(policy.state_dict())
    try:
        model.action_space = model.env.action_space = box
        if not policy.squash_output:  # a squashed one is stretched to its space anyway
            low, high = (policy.log_std.new_tensor(end.ravel()) for end in (box.low, box.high))
            scale = (high - low) / 2
            with torch.no_grad():
                policy.action_net.weight *= scale[:, None]
                policy.action_net.bias.mul_(scale).add_(low + scale)
                # gSDE may keep one spread for all actions.
                policy.log_std += scale.log()[: policy.log_std.shape[-1]]
        yield
    finally:
        model.action_space = model.env.action_space = learned
        policy.load_state_dict(weights)


def _has_masks(env: gym.Env) -> bool:
    return mask_reader(env)(env.reset(seed=0)[1]) is not None


def _value(name: str, value: Any) -> Any:
    """A setting as Stable-Baselines3 takes it, where rl_zoo3 writes it as text."""
    if isinstance(value, str) and value.startswith("lin_"):
        return LinearSchedule(float(value[4:]), 0.0, 1.0)
    if isinstance(value, str) and name in ("policy_kwargs", "normalize"):
        return zoo_value(value, {"nn": torch.nn})
    return value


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
