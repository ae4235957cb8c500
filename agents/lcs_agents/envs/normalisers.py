"""Undoing normalisers, so that agents learn, and rules speak, in the env's own units.

A normaliser's statistics drift, so stored steps and thresholds would go stale in its units.
"""

from typing import Any, NamedTuple

import numpy as np

from lcs_agents.envs import ask_remote, is_remote, is_sb3, layers, size_of
from lcs_agents.envs.wrappers import Change, changes

# Normalised values have single precision. Rounding to these shares of the deviation and of the
# mean gives back whole numbers, tenths and the like exactly.
_FINEST_OF_DEVIATION, _FINEST_OF_MEAN = 1e-5, 2e-7
_SIGN = 1e30  # a bit's mean lies between 0 and 1, so its sign tells it even when it is clipped


class Scaling(NamedTuple):
    """Entry by entry: `value * scale + offset`, rounded to a multiple of `1 / steps`, and kept
    from `low` to `high`."""

    scale: np.ndarray
    offset: np.ndarray
    steps: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        rounded = np.rint((rows * self.scale + self.offset) * self.steps) / self.steps
        return np.where(np.isfinite(rows), rounded.clip(self.low, self.high), rows)

    def of_stream(self, stream: int) -> "Scaling":
        """Where it has a row for each sub-env, or one for all."""
        return Scaling(*(column[stream % len(column)] for column in self))


class Normalisers:
    """Those of an env's observations, whose statistics are read as they are at each moment.

    Args:
        stages: the outermost first: a normaliser, and for each entry of the observation the entry
            of its statistics, or -1.
        facts: of each entry, whether it is `whole` or `single`, and its bounds.
    """

    def __init__(self, env: Any, stages: list[tuple[Any, np.ndarray]], facts: np.ndarray) -> None:
        self.stages = [(_Normaliser(env, layer), entries) for layer, entries in stages]
        self.facts = facts
        #: How many sets of statistics there are: each sub-env may have its own.
        self.width = len(self.scaling().scale)

    def scaling(self) -> Scaling:
        """With a row for each set of statistics."""
        facts = self.facts
        mean, deviation = np.zeros(len(facts)), np.ones(len(facts))
        for normaliser, entries in self.stages:
            own_mean, own_deviation = normaliser.observation_statistics()
            own_mean = np.where(entries < 0, 0, own_mean[:, entries])
            own_deviation = np.where(entries < 0, 1, own_deviation[:, entries])
            mean, deviation = mean * own_deviation + own_mean, deviation * own_deviation
        finest = _FINEST_OF_DEVIATION * deviation + _FINEST_OF_MEAN * abs(mean) * facts["single"]
        finest[(deviation == 1) & (mean == 0)] = 1e-20  # it was not normalised
        is_whole = np.broadcast_to(facts["whole"], mean.shape)
        is_bit = is_whole & (facts["low"] == 0) & (facts["high"] == 1)
        return Scaling(
            scale=np.where(is_bit, _SIGN, deviation),
            offset=np.where(is_bit, 0, mean),
            steps=np.where(is_whole, 1, 10 ** np.floor(-np.log10(finest)).clip(0, 20)),
            low=np.where(is_whole, facts["low"], -1e300),
            high=np.where(is_whole, facts["high"], 1e300),
        )


class RewardUnits:
    """Gives the latest reward of each sub-env as it was before it was normalised."""

    def __init__(self, env: Any) -> None:
        self.normalisers = []
        for layer, change in reversed(changes(env)):
            if Change.REWARD_UNITS in change:
                self.normalisers.append(_Normaliser(env, layer))
            if Change.REWARDS in change:
                break

    def __call__(self, rewards: list[float]) -> list[float]:
        for normaliser in self.normalisers:
            rewards = normaliser.original(rewards)
        return rewards


class _Normaliser:
    """One wrapper that all sub-envs share, or its like in each of them."""

    def __init__(self, env: Any, layer: Any) -> None:
        def alike(stream: int) -> list[Any]:
            return [each for each in layers(env, stream) if type(each) is type(layer)]

        # Not by its place among all layers, as often only the first sub-env is filmed or logged.
        found = [alike(stream) for stream in range(getattr(env, "num_envs", 1))]
        if len(set(map(len, found))) > 1:
            raise ValueError(f"only some sub-envs have a {type(layer).__name__}; wrap them alike")
        rank = found[0].index(layer)
        self.layers = list(dict.fromkeys(own[rank] for own in found))
        self._latest: dict[str, Any] = {}

    def observation_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each entry, with a row for each set of statistics."""
        running, epsilons = self._read("obs_rms"), self._read("epsilon")
        pairs = [self._moments(*each) for each in zip(running, epsilons, strict=True)]
        means, variances = np.array(pairs, float).swapaxes(0, 1)
        return means, np.sqrt(variances)

    def original(self, rewards: list[float]) -> list[float]:
        if is_sb3(layer := self.layers[0], "VecNormalize"):  # it clips, so take its own record
            record = layer.get_original_reward()
            return np.where(layer.normalize_reward(record) == rewards, record, rewards).tolist()
        variances = np.add([each.var for each in self._read("return_rms")], self._read("epsilon"))
        given = np.array(rewards)
        digits = np.where(given == given.astype(np.float32), 6, 12)  # vector envs may use float32
        values = zip(given * np.sqrt(variances), digits, strict=True)
        return [float(f"{value:.{count}g}") for value, count in values]

    def _moments(self, running: Any, epsilon: float) -> np.ndarray:
        if not isinstance(running, dict):
            return np.reshape([running.mean, running.var + epsilon], (2, -1))
        parts = [
            self._moments(running[key], epsilon)
            if key in running
            else np.repeat([[0], [1]], size_of(space), axis=1)
            for key, space in self.layers[0].observation_space.items()
        ]
        return np.hstack(parts)

    def _read(self, name: str) -> Any:
        if not is_remote(layer := self.layers[0]):
            return [getattr(each, name) for each in self.layers]
        if not layer.closed:  # an agent is often saved after its env is closed
            self._latest[name] = ask_remote(layer, "get_wrapper_attr", name)
        return self._latest[name]
