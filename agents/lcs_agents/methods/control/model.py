"""What the agent believes about its env: an ensemble of networks, on which it imagines episodes."""

import copy
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from lcs_agents.engine.products import blocked
from lcs_agents.fitting.demonstrations import defaults_of
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.table import Table
from lcs_agents.methods.control.dataset import Dataset
from lcs_agents.methods.control.experience import at_rest
from lcs_agents.methods.control.imagination import (
    BOUNDS,
    INPUT,
    Member,
    Scratch,
    Setting,
    imagine,
)
from lcs_agents.methods.control.network import HIDDEN, LARGEST_ERROR, MEMBERS, Network, spreads

_RARITY_BINS, _CURIOUS_HORIZON = 12, 200
_UNSEEN_STARTS = 10
_SURE = 1e6  # log odds


class Trial(NamedTuple):
    """Episodes on which to compare policies."""

    starts: np.ndarray
    seeds: np.ndarray
    members: np.ndarray


class Model:
    """It works in standard units, but for its returns.

    Attributes:
        defaults: which actions can serve in the last rule.
        imagined: how many steps it has imagined.
        length: of the episodes that it imagined last.
        parts: how many imagined episodes make up a real one. Returns are multiplied by it.
        each: a `map`, on that many `threads`. They do not change any result.
    """

    def __init__(
        self,
        data: Dataset,
        network: Network,
        frame: Frame,
        starts: np.ndarray,
        horizon: int,
        parts: float,
    ) -> None:
        self.data, self.frame, self.units, self.starts = data, frame, data.units, starts
        self.imagined, self.length, self.parts = 0, float(horizon), parts
        self.each: Callable[..., Any] = map
        self.threads = 1
        self.defaults = defaults_of(data.allowed)
        bounds, causes = _bounds(data), data.examples.inputs.shape[1]
        errors = _errors(data, network, bounds["gap"] > 0)
        self.members = list(map(_member, zip(*_for_imagining(data, network), strict=True), errors))
        columns = frame.slots, data.units.centre, data.units.scale, data.units.is_whole
        padding = [data.size] * (causes - data.size - 1)
        self.setting = Setting(
            outputs=data.amounts.astype(np.float32),
            bounds=bounds,
            causes=causes,
            horizon=horizon,
            kinks=blocked(np.insert(data.potential.slopes, padding, 0, axis=0)),
            kink_weights=data.potential.weights.astype(np.float32),
            rarity=np.zeros((0, 0, 0)),
            frame=frame.imagined.program,
            inputs=np.array(list(zip(*columns, strict=True)), INPUT),
            amounts=np.column_stack([data.units.action_centre, data.units.action_scale]),
            at_rest=at_rest(frame.guards.actions),
        )

    def curious(self) -> Self:
        """The same model, but it pays for pairs of values that have seldom been seen."""
        states = self.data.inputs[:, : self.data.size].T
        ranges = self.setting.bounds[["least", "most"]].tolist()
        counts = np.array(
            [
                np.histogram2d(states[a], states[b], _RARITY_BINS, [ranges[a], ranges[b]])[0]
                for a, b in enumerate(np.roll(range(len(states)), -1))
            ]
        )
        rarity = -np.log(counts + 1)
        model = copy.copy(self)
        model.setting = self.setting._replace(
            rarity=rarity - (rarity * counts).sum() / max(counts.sum(), 1),
            horizon=min(self.setting.horizon, _CURIOUS_HORIZON),
            kink_weights=self.setting.kink_weights[:0],
        )
        return model

    def trial(self, episodes: float, generator: np.random.Generator) -> Trial:
        """From random starts, at least one."""
        count = max(1, round(episodes))
        members = (np.arange(count) + generator.integers(MEMBERS)) % MEMBERS
        # A policy would be fitted to a few starts, so other states stand in for those not yet seen.
        # An episode's later parts begin at such states too.
        share = len(self.starts) / (len(self.starts) + _UNSEEN_STARTS) / self.parts
        is_start = generator.random(count) < share
        starts, others = (generator.choice(each, count) for each in (self.starts, self.data.seen))
        return self.trial_from(np.where(is_start[:, None], starts, others), members, generator)

    def trial_from(
        self, states: np.ndarray, members: np.ndarray, generator: np.random.Generator
    ) -> Trial:
        """`states` are in the env's units."""
        bounds = self.setting.bounds  # a start may be a glitch
        first = self.units.standard(states)[:, : len(bounds)].clip(bounds["least"], bounds["most"])
        starts = np.hstack([first, np.tile(self.defaults, (len(states), 1))])
        seeds = generator.integers(np.iinfo(np.uint64).max, size=len(states), dtype=np.uint64)
        return Trial(starts.astype(np.float32), seeds, members)

    def returns(self, policy: Table, trial: Trial, weights: np.ndarray | None = None) -> np.ndarray:
        """In each episode; with several `weights` for the policy, a row of them for each."""
        candidates = (policy.weights[None] if weights is None else weights).astype(np.float32)
        returns = np.empty((len(candidates), len(trial.seeds)))

        def play(job: tuple[int, int]) -> int:
            own, turn = slice(job[0], None, self.threads), trial.members == job[1]
            member, found = self.members[job[1]], returns[own, turn].copy()
            episodes = trial.starts[turn], trial.seeds[turn], self._scratch(), found
            steps = imagine(member, self.setting, candidates[own].copy(), policy.layout, *episodes)
            returns[own, turn] = found * self.parts
            return steps

        jobs = product(range(min(self.threads, len(candidates))), set(trial.members.tolist()))
        steps = sum(self.each(play, jobs))
        self.imagined, self.length = self.imagined + steps, steps / returns.size
        return returns[0] if weights is None else returns

    def _scratch(self) -> Scratch:
        frame, (blocks, rows, width) = self.frame.imagined, self.members[0].last.shape
        sizes = HIDDEN, rows, blocks * width, len(self.setting.kinks) * width, len(self.frame.slots)
        one, two, outputs, kinks, inputs = (np.zeros(size, np.float32) for size in sizes)
        allowed = np.zeros(frame.actions.count, np.uint8)
        own = (
            np.zeros(size)
            for size in (len(frame.slots), frame.memory_size, len(frame.actions.names))
        )
        return Scratch(one, two, outputs, kinks, inputs, allowed, *own)


def _errors(data: Dataset, network: Network, has_levels: np.ndarray) -> np.ndarray:
    """Each member's errors in real steps over their spreads."""
    rows, size, amounts = data.sample, data.size, len(data.amounts)
    outputs = network(data.examples.inputs[rows])
    errors = data.examples.targets[rows, :size] - outputs[..., :size]
    errors /= spreads(outputs[..., amounts : amounts + size])
    errors = (errors - errors.mean(axis=1, keepdims=True)).clip(-LARGEST_ERROR, LARGEST_ERROR)
    # Most real errors are next to nothing, and would never tip a value to its next level.
    return np.where(has_levels, np.random.default_rng(0).normal(size=errors.shape), errors)


def _for_imagining(data: Dataset, network: Network) -> Network:
    """One that reads actions from -1 to 1, and is sure of events that have never varied."""
    first, last = network.first.copy(), network.last.copy()
    for layer in first, last[:, HIDDEN:]:
        layer[:, data.size : -1] /= np.tile(data.action_spreads, data.delay + 1)[:, None]
    odds, ended = last[:, -1, 2 * len(data.amounts) :], data.steps["ended"]
    odds[:, 0] += _SURE * (int(ended.all()) - int(not ended.any()))
    odds[:, 1:] += _SURE * data.allowed.all(axis=0)
    return Network(first, network.second, last)


def _member(layers: tuple[np.ndarray, ...], errors: np.ndarray) -> Member:
    first, second, last = map(blocked, layers)
    return Member(first, second, last, np.ascontiguousarray(errors, np.float32))


def _bounds(data: Dataset) -> np.ndarray:
    """Of the entries alone, since derived inputs are not predicted."""
    seen, bounds = data.seen, np.zeros(data.seen.shape[1], BOUNDS)
    least, most = seen.min(axis=0), seen.max(axis=0)
    has_two_values = ((seen == least) | (seen == most)).all(axis=0)
    gap = np.where(has_two_values, most - least, data.units.is_whole)
    bounds["least"], bounds["most"] = data.units.standard(np.array([least, most]))
    bounds["gap"] = gap / data.units.scale
    return bounds[: data.size]
