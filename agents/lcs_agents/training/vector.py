"""Vector envs: each library and autoreset mode reports an episode's end in its own way."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv


class Steps(NamedTuple):
    """A step of every sub-env.

    Attributes:
        observations: what the next actions answer; after an ending, the new episode's first.
        finals: for the sub-envs whose episode ended, its last observation, unless that is still
            in `observations`, where the sub-env spends its next step on the reset.
        infos: gives a dict for each sub-env, as SB3's callbacks expect.
    """

    observations: Any
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    finals: dict[int, Any]
    infos: Callable[[], list[dict[str, Any]]]


class SB3Vector:
    """Resets at once, and leaves the last observation in the info."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def reset(self, seed: int | None) -> Any:
        if seed is not None:
            self.env.seed(seed)
        return self.env.reset()

    def step(self, actions: np.ndarray) -> Steps:
        observations, rewards, dones, infos = self.env.step(actions)
        truncated, finals = np.zeros(len(infos), bool), {}
        for index in np.flatnonzero(dones).tolist():
            # With no last observation there is nothing to bootstrap from, so the episode ends.
            known = "terminal_observation" in infos[index]
            truncated[index] = known and infos[index].get("TimeLimit.truncated", False)
            finals[index] = (
                infos[index]["terminal_observation"] if known else row(observations, index)
            )
        terminated = np.asarray(dones, bool) & ~truncated
        return Steps(observations, rewards, terminated, truncated, finals, lambda: infos)


class GymnasiumVector:
    def __init__(self, env: VectorEnv) -> None:
        self.env = env
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        # Resetting by hand spares the idle step, but vector wrappers do not all allow for it.
        if self.mode == AutoresetMode.NEXT_STEP and type(env) in (SyncVectorEnv, AsyncVectorEnv):
            self.mode = AutoresetMode.DISABLED

    def reset(self, seed: int | None) -> Any:
        self._returns, self._lengths = np.zeros((2, self.env.num_envs))
        self._idle = np.zeros(self.env.num_envs, bool)
        return self.env.reset(seed=seed)[0]

    def step(self, actions: np.ndarray) -> Steps:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        indices, finals = np.flatnonzero(ended).tolist(), {}
        returns, lengths = self._returns + rewards, self._lengths + ~self._idle
        self._returns, self._lengths = returns * ~ended, lengths * ~ended
        if self.mode == AutoresetMode.NEXT_STEP:
            self._idle = ended
        elif self.mode == AutoresetMode.SAME_STEP:
            finals = {index: info["final_obs"][index] for index in indices}
        elif indices:
            finals = {index: row(observations, index) for index in indices}
            observations = self.env.reset(options={"reset_mask": ended})[0]

        def infos() -> list[dict[str, Any]]:
            listed = [_info_of(info, index) for index in range(len(ended))]
            for index in indices:
                own = listed[index]
                own |= own.pop("final_info", {})
                own.setdefault("episode", {"r": returns[index], "l": int(lengths[index])})
                own["terminal_observation"] = finals.get(index, row(observations, index))
                own["TimeLimit.truncated"] = bool(truncated[index] and not terminated[index])
            return listed

        return Steps(observations, rewards, terminated, truncated, finals, infos)


def row(batch: Any, index: int) -> Any:
    """A copy of one observation of a batch, whose buffer the env may use again."""
    if isinstance(batch, dict):
        return {key: row(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row(value, index) for value in batch)
    return np.array(batch[index])


def _info_of(info: dict[str, Any], index: int) -> dict[str, Any]:
    return {
        key: _info_of(value, index) if isinstance(value, dict) else value[index]
        for key, value in info.items()
        if f"_{key}" in info and info[f"_{key}"][index]
    }
