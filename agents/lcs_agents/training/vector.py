"""Vector envs: each library and autoreset mode reports an episode's end in its own way."""

from collections.abc import Callable, Sequence
from functools import partial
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


class _Vector:
    def __init__(self, env: Any) -> None:
        self.env = env
        self._infos: Callable[[], list[dict[str, Any]]] = list  # that go with the observations
        self._ask: Callable[[], Any] | None = None

    def masks(self) -> Sequence[Any]:
        """For the latest observations; None where a sub-env has none."""
        return self._ask() if self._ask else [info.get("action_mask") for info in self._infos()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_infos": list}


class SB3Vector(_Vector):
    """Resets at once, and leaves the last observation in the info."""

    def reset(self, seed: int | None) -> Any:
        if seed is not None:
            self.env.seed(seed)
        observations = self.env.reset()
        has_masks = self.env.has_attr("action_masks")
        self._ask = partial(self.env.env_method, "action_masks") if has_masks else None
        self._infos = lambda: self.env.unwrapped.reset_infos
        return observations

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
        self._infos = lambda: [
            self.env.unwrapped.reset_infos[i] if dones[i] else each for i, each in enumerate(infos)
        ]
        terminated = np.asarray(dones, bool) & ~truncated
        return Steps(observations, rewards, terminated, truncated, finals, lambda: infos)


class GymnasiumVector(_Vector):
    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        base = env.unwrapped
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self.mode = AutoresetMode(getattr(base, "autoreset_mode", declared))
        # Resetting by hand spares the idle step. Vector wrappers do not all allow for it, and a
        # worker without shared memory would reset once more.
        by_hand = type(env) is SyncVectorEnv or (type(env) is AsyncVectorEnv and env.shared_memory)
        if self.mode == AutoresetMode.NEXT_STEP and by_hand:
            self.mode = AutoresetMode.DISABLED
        has_sub_envs = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        if has_sub_envs and base.call("has_wrapper_attr", "action_masks")[0]:  # type: ignore[attr-defined]
            self._ask = partial(base.call, "action_masks")  # type: ignore[attr-defined]

    def reset(self, seed: int | None) -> Any:
        self._returns, self._lengths = np.zeros((2, self.env.num_envs))
        self._idle = np.zeros(self.env.num_envs, bool)
        observations, info = self.env.reset(seed=seed)
        self._infos = partial(self._listed, info, "action_mask")
        return observations

    def step(self, actions: np.ndarray) -> Steps:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        indices, finals = np.flatnonzero(ended).tolist(), {}
        returns, lengths = self._returns + np.ravel(rewards), self._lengths + ~self._idle
        self._returns, self._lengths = returns * ~ended, lengths * ~ended
        self._infos = latest = partial(self._listed, info, "action_mask")
        if self.mode == AutoresetMode.NEXT_STEP:
            self._idle = ended
        elif self.mode == AutoresetMode.SAME_STEP and indices:
            listed = self._listed(info, "final_obs")
            finals = {index: listed[index]["final_obs"] for index in indices}
        elif indices:
            finals = {index: row(observations, index) for index in indices}
            observations, fresh = self.env.reset(options={"reset_mask": ended.copy()})
            pairs = zip(latest(), self._listed(fresh, "action_mask"), strict=True)
            self._infos = [old | new for old, new in pairs].copy

        def infos() -> list[dict[str, Any]]:
            listed = self._listed(info)
            for index in indices:
                own = listed[index]
                own |= own.pop("final_info", {})
                own.setdefault("episode", {"r": returns[index], "l": int(lengths[index])})
                own["terminal_observation"] = finals.get(index, row(observations, index))
                own["TimeLimit.truncated"] = bool(truncated[index] and not terminated[index])
            return listed

        return Steps(observations, rewards, terminated, truncated, finals, infos)

    def _listed(self, info: Any, only: str | None = None) -> list[dict[str, Any]]:
        """A new dict for each sub-env."""
        if isinstance(info, list):  # from DictInfoToList
            return [dict(each) for each in info]
        if only is not None:
            info = {key: info[key] for key in (only, f"_{only}") if key in info}
        return [_info_of(info, index) for index in range(self.env.num_envs)]


def row(batch: Any, index: int) -> Any:
    """A copy of one observation of a batch, whose buffer the env may use again."""
    if isinstance(batch, dict):
        return {key: row(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row(value, index) for value in batch)
    return np.array(batch[index])


def _info_of(info: dict[str, Any], index: int) -> dict[str, Any]:
    """`_key` says which sub-envs have a key. Where it is missing, they all do."""
    return {
        key: _info_of(value, index) if isinstance(value, dict) else value[index]
        for key, value in info.items()
        if not (str(key)[:1] == "_" and key[1:] in info)
        and (isinstance(value, dict | list | tuple) or np.ndim(value))
        and (f"_{key}" not in info or info[f"_{key}"][index])
    }
