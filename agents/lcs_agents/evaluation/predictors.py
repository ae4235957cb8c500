"""Anything that a user may ask to have played, as one kind of function."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

Predict = Callable[..., tuple[Any, Any]]


def as_predictor(agent: Any, actions: gym.Space) -> Any:
    """Something with `predict`. A plain function gets one that gives actions of that space."""
    if isinstance(agent, type) or not callable(getattr(agent, "predict", agent)):
        raise ValueError(
            f"{agent!r:.80} has no predict method, and is no function of an observation; call "
            "evaluate(agent, env)"
        )
    return agent if hasattr(agent, "predict") else _Function(agent, actions)


def undoes_normalisers(agent: Any) -> bool:
    """Whether it can read any env in that env's own units, as ours do."""
    return hasattr(type(agent), "reading") and agent.entries.own_units


def predict_of(agent: Any, deterministic: bool = True, scaler: Any = None) -> Predict:
    """Its `predict`, behind any VecNormalize that it needs, with masks if it takes any."""
    takes_masks = _takes_masks(agent.predict)
    scaler = scaler or getattr(agent, "get_vec_normalize_env", lambda: None)()
    if undoes_normalisers(agent):
        scaler = None

    def predict(obs: Any, **arguments: Any) -> Any:
        if not takes_masks:
            arguments.pop("action_masks", None)
        obs = scaler.normalize_obs(obs) if scaler else obs
        return agent.predict(obs, deterministic=deterministic, **arguments)

    return predict


class RuleCounter:
    """A short policy's `predict`, which also counts the rule that acts."""

    def __init__(self, policy: Any, predict: Predict) -> None:
        self.policy, self.predict = policy, predict
        self.counts = [0] * (policy.rule_count + 1)  # the last is for where none does

    def __call__(self, obs: Any, **arguments: Any) -> tuple[Any, Any]:
        self.counts[int(self.policy.decide(obs, **arguments).places[0])] += 1
        return self.predict(obs, **arguments)

    def shares(self) -> np.ndarray:
        return np.divide(self.counts[:-1], sum(self.counts))


class _Function:
    """If it has a `reset`, as an exported policy does, that is called as each episode begins."""

    def __init__(self, function: Callable[..., Any], actions: gym.Space) -> None:
        self.function, self.actions, self.takes_masks = function, actions, _takes_masks(function)

    def predict(self, obs: Any, episode_start: Any, action_masks: Any = None, **_: Any) -> Any:
        if episode_start[0] and hasattr(self.function, "reset"):
            self.function.reset()
        masks = {"action_masks": action_masks} if self.takes_masks else {}
        given = self.function(obs, **masks)
        if self.actions.shape is None:
            return given, None
        try:
            action = np.asarray(given).reshape(self.actions.shape)
            typed = action.astype(self.actions.dtype)
        except (TypeError, ValueError):
            action = typed = np.array(np.nan)
        if not (np.isfinite(typed).all() and (typed.dtype.kind == "f" or (typed == action).all())):
            raise ValueError(
                f"the function gave {given!r:.80}; expected an action of {self.actions}"
            )
        return typed, None


def _takes_masks(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "action_masks" or p.kind is p.VAR_KEYWORD for p in parameters)
