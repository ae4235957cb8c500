"""Undoing normalisers, so that agents learn, and rules speak, in the env's own units.

A normaliser's statistics drift, so stored steps and thresholds would go stale in its units.
"""

from typing import Any, NamedTuple

import numpy as np

from lcs_agents.envs import ask_remote, is_remote, is_sb3, layers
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

    @classmethod
    def of(cls, deviation: np.ndarray, mean: np.ndarray, facts: Any) -> "Scaling":
        """`facts` say of each entry whether it is `whole` or `single`, and its bounds."""
        finest = _FINEST_OF_DEVIATION * deviation + _FINEST_OF_MEAN * abs(mean) * facts["single"]
        finest[(deviation == 1) & (mean == 0)] = 1e-20  # it was not normalised
        is_whole = facts["whole"]
        steps = np.where(is_whole, 1, 10 ** np.floor(-np.log10(finest)).clip(0, 20))
        is_bit = is_whole & (facts["low"] == 0) & (facts["high"] == 1)
        low, high = np.where(is_whole, [facts["low"], facts["high"]], [[-1e300], [1e300]])
        return cls(np.where(is_bit, _SIGN, deviation), np.where(is_bit, 0, mean), steps, low, high)


class Normalisers:
    """Those of an env, whose statistics are read as they are at each moment.

    Args:
        stages: the outermost first: a normaliser's place among the layers, and for each entry of
            the observation the entry of its statistics, or -1.
    """

    def __init__(self, env: Any, stages: list[tuple[int, np.ndarray]], facts: np.ndarray) -> None:
        self.layers, self.stages, self.facts = _layers_by_stream(env), stages, facts
        holders = [self.layers[0][place] for place, _ in stages]
        is_shared = all(hasattr(layer, "num_envs") and not is_remote(layer) for layer in holders)
        #: How many sets of statistics there are: each sub-env may have its own.
        self.width = 1 if is_shared else len(self.layers)

    def scaling(self, stream: int = 0) -> Scaling:
        deviation, mean = np.ones(len(self.facts)), np.zeros(len(self.facts))
        for place, entries in self.stages:
            own_mean, variance = _observation_statistics(self.layers[stream][place], stream)
            own = np.sqrt(np.append(variance, 1.0))[entries]
            deviation, mean = deviation * own, mean * own + np.append(own_mean, 0.0)[entries]
        return Scaling.of(deviation, mean, self.facts)


class RewardUnits:
    """Gives a reward as it was before it was normalised."""

    def __init__(self, env: Any) -> None:
        self.layers, self.places = _layers_by_stream(env), list[int]()
        for place, (_, change) in reversed(list(enumerate(changes(env)))):
            if Change.REWARDS in change:
                break
            self.places += [place] * (Change.REWARD_UNITS in change)

    def __call__(self, reward: float, stream: int = 0) -> float:
        for place in self.places:
            layer = self.layers[stream][place]
            if is_sb3(layer, "VecNormalize"):  # it clips, so only its own record is exact
                original = layer.get_original_reward()
                if reward == layer.normalize_reward(original)[stream]:
                    reward = float(original[stream])
            else:
                variance = _attribute(layer, "return_rms", stream).var
                deviation = np.sqrt(variance + _attribute(layer, "epsilon", stream))
                # A vector env may have held it in single precision.
                digits = 6 if reward == np.float32(reward) else 12
                reward = float(f"{reward * deviation:.{digits}g}")
        return reward


def _layers_by_stream(env: Any) -> list[list[Any]]:
    return [layers(env, index) for index in range(getattr(env, "num_envs", 1))]


def _attribute(layer: Any, name: str, stream: int) -> Any:
    if is_remote(layer):
        return ask_remote(layer, "get_wrapper_attr", name)[stream]
    return getattr(layer, name)


def _observation_statistics(layer: Any, stream: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each entry, as the normaliser applies them."""
    running, epsilon = (_attribute(layer, name, stream) for name in ("obs_rms", "epsilon"))
    if not isinstance(running, dict):
        return running.mean, running.var + epsilon
    means, variances = [], []
    for key, space in layer.observation_space.items():
        is_normalised = key in running
        means.append(running[key].mean if is_normalised else np.zeros(space.shape))
        variances.append(running[key].var + epsilon if is_normalised else np.ones(space.shape))
    return np.concatenate(means, axis=None), np.concatenate(variances, axis=None)
