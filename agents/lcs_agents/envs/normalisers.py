"""Undoing normalisers, so that agents learn, and rules speak, in the env's own units.

A normaliser's statistics drift, so stored steps and thresholds would go stale in its units.
"""

from typing import Any, NamedTuple

import numpy as np

from lcs_agents.engine.jit import entry_point
from lcs_agents.envs import ask_remote, is_remote, is_sb3, layers, size_of
from lcs_agents.envs.wrappers import Change, changes

# Normalised values have single precision. Rounding to these shares of the deviation and of the
# mean gives back whole numbers, tenths and the like exactly.
_FINEST_OF_DEVIATION, _FINEST_OF_MEAN = 1e-5, 2e-7
_MOST_DIGITS = 20
_SIGN = 1e30  # a bit's mean lies between 0 and 1, so its sign tells it even when it is clipped
_SCALE, _OFFSET, _STEPS, _LOW, _HIGH = range(5)


def _undo(tables: np.ndarray, stream: int, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        table = tables[row if len(rows) == len(tables) else stream % len(tables)]
        for entry in range(rows.shape[1]):
            if np.isfinite(rows[row, entry]):
                value = rows[row, entry] * table[_SCALE, entry] + table[_OFFSET, entry]
                value = np.rint(value * table[_STEPS, entry]) / table[_STEPS, entry]
                value = np.maximum(value, table[_LOW, entry])
                rows[row, entry] = np.minimum(value, table[_HIGH, entry])


def _add_stage(
    moments: np.ndarray, sources: np.ndarray, facts: np.ndarray, tables: np.ndarray
) -> None:
    """Make the tables also undo a normaliser that lies within those that they undo already."""
    for stream in range(len(tables)):
        table, own = tables[stream], moments[stream % len(moments)]
        for entry, source in enumerate(sources):
            if source >= own.shape[1]:
                raise ValueError("a normaliser has statistics for too few entries")
            if source < 0 or table[_SCALE, entry] == _SIGN:
                continue
            deviation = table[_SCALE, entry] * np.sqrt(own[1, source])
            mean = table[_OFFSET, entry] * np.sqrt(own[1, source]) + own[0, source]
            table[_SCALE, entry], table[_OFFSET, entry] = deviation, mean
            if not facts[entry].whole and (deviation != 1 or mean != 0):
                finest = _FINEST_OF_DEVIATION * deviation
                finest += _FINEST_OF_MEAN * abs(mean) * facts[entry].single
                digits = min(max(np.floor(-np.log10(finest)), 0), _MOST_DIGITS)
                table[_STEPS, entry] = 10.0**digits


_undo, _add_stage = entry_point(_undo, "units"), entry_point(_add_stage, "units")


class Scaling(NamedTuple):
    """Entry by entry: `value * scale + offset`, rounded to a multiple of `1 / steps`, and kept
    from `low` to `high`. A table has those five rows; there is one for each sub-env, or for all."""

    tables: np.ndarray

    def scaling(self) -> "Scaling":
        """So that it stands in for `Normalisers`."""
        return self

    def undo(self, rows: np.ndarray, stream: int = 0) -> None:
        """In place. With a row for each sub-env, each has its own table; otherwise that one's."""
        _undo(self.tables, stream, rows)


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
        is_whole = facts["whole"]
        is_bit = is_whole & (facts["low"] == 0) & (facts["high"] == 1)
        table = [
            np.where(is_bit, _SIGN, 1),
            np.zeros(len(facts)),
            np.where(is_whole, 1, 10.0**_MOST_DIGITS),
            np.where(is_whole, facts["low"], -1e300),
            np.where(is_whole, facts["high"], 1e300),
        ]
        sets = max(len(normaliser.moments()) for normaliser, _ in self.stages)
        self._blank = np.array([table] * sets)

    def scaling(self) -> Scaling:
        tables = self._blank.copy()
        for normaliser, sources in self.stages:
            _add_stage(normaliser.moments(), sources, self.facts, tables)
        return Scaling(tables)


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
        self._is_remote = is_remote(layer)
        self._latest: dict[str, Any] = {}

    def moments(self) -> np.ndarray:
        """For each set of statistics, a row of means and a row of variances."""
        pairs = list(map(self._moments, self._read("obs_rms"), self._read("epsilon")))
        return np.array(pairs, float).reshape(len(pairs), 2, -1)

    def original(self, rewards: list[float]) -> list[float]:
        if is_sb3(layer := self.layers[0], "VecNormalize"):  # it clips, so take its own record
            record = layer.get_original_reward()
            return np.where(layer.normalize_reward(record) == rewards, record, rewards).tolist()
        variances = np.add([each.var for each in self._read("return_rms")], self._read("epsilon"))
        given = np.array(rewards)
        digits = np.where(given == given.astype(np.float32), 6, 12)  # vector envs may use float32
        values = zip(given * np.sqrt(variances), digits, strict=True)
        return [float(f"{value:.{count}g}") for value, count in values]

    def _moments(self, running: Any, epsilon: float) -> Any:
        if not isinstance(running, dict):
            return running.mean, running.var + epsilon
        parts = [
            np.reshape(self._moments(running[key], epsilon), (2, -1))
            if key in running
            else np.repeat([[0], [1]], size_of(space), axis=1)
            for key, space in self.layers[0].observation_space.items()
        ]
        return np.hstack(parts)

    def _read(self, name: str) -> Any:
        if not self._is_remote:
            return [getattr(each, name) for each in self.layers]
        if not (layer := self.layers[0]).closed:  # an agent is often saved after its env is closed
            self._latest[name] = ask_remote(layer, "get_wrapper_attr", name)
        return self._latest[name]
