"""The ensemble's small networks. Each array has a first axis for the members.

A network has two hidden layers, whose last unit is the constant 1. It gives the mean and the log
spread of each amount that it predicts, and then the log odds of each event.
"""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from lcs_agents.engine.jit import entry_point, kernel

MEMBERS, HIDDEN = 3, 64
LEAST_LOG_SPREAD, MOST_LOG_SPREAD = np.float32(-7), np.float32(2)
LARGEST_ERROR = 5  # spreads
ZERO, HALF, ONE = np.float32(0), np.float32(1 / 2), np.float32(1)
_BATCH, _RATE, _DECAY, _SPREAD_WEIGHT = 128, 0.015, 0.03, 0.2
_MOMENTUM, _MEMORY = 0.9, 0.98
_GLANCE, _RENEWAL = 4, 64  # updates between the optimiser's looks at gradients, and its new bases


class Examples(NamedTuple):
    """A row for each step.

    Attributes:
        targets: the amounts, of which the first are the changes of the state, and then the events.
        weights: whether each output of the network counts.
    """

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


class Network(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray  # it reads the second hidden layer, and then the inputs

    @staticmethod
    def shapes(examples: Examples) -> list[tuple[int, ...]]:
        inputs, outputs = examples.inputs.shape[1], examples.weights.shape[1]
        sizes = (inputs, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN + inputs, outputs)
        return [(MEMBERS, *size) for size in sizes]

    @classmethod
    def random(cls, examples: Examples, generator: np.random.Generator) -> Self:
        *hidden, last = cls.shapes(examples)
        first, second = (
            generator.standard_normal(shape, np.float32) / math.sqrt(shape[1]) for shape in hidden
        )
        return cls(first, second, np.zeros(last, np.float32))

    def fits(self, examples: Examples) -> bool:
        return [layer.shape for layer in self] == self.shapes(examples)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._forward(inputs)[-1]

    def gradients(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """Of the negative log likelihood, but a mean's error is divided by its spread only once."""
        (one, one_slopes), (two, two_slopes), outputs = self._forward(inputs)
        amounts = weights.shape[-1] - targets.shape[-1]
        means, log_spreads, odds = np.split(outputs, [amounts, 2 * amounts], axis=-1)
        errors = (means - targets[..., :amounts]) / spreads(log_spreads)
        errors = errors.clip(-LARGEST_ERROR, LARGEST_ERROR)
        of_spreads = _SPREAD_WEIGHT * ((log_spreads > LEAST_LOG_SPREAD) - errors**2)
        of_odds = (1 + np.tanh(odds / 2)) / 2 - targets[..., amounts:]
        back = np.concatenate([errors, of_spreads, of_odds], axis=-1) * weights
        at_two = back @ self.last[:, :HIDDEN].mT * two_slopes
        at_one = at_two @ self.second.mT * one_slopes
        of_last = np.concatenate([two.mT @ back, inputs.mT @ back], axis=1)
        return [inputs.mT @ at_one, one.mT @ at_two, of_last]

    def trained(self, examples: Examples, updates: int, generator: np.random.Generator) -> Self:
        network = copy.deepcopy(self)
        optimisers = list(map(_Soap, network))
        for done in range(updates):
            rows = generator.integers(len(examples.inputs), size=(MEMBERS, _BATCH))
            inputs, targets = examples.inputs[rows], examples.targets[rows]
            gradients = network.gradients(inputs, targets, examples.weights[rows])
            rate = _RATE * min(1 - done / updates, (done + 1) / _RENEWAL)
            for layer, optimiser, gradient in zip(network, optimisers, gradients, strict=True):
                layer -= rate * (optimiser.direction(gradient) + _DECAY * layer)
        return network

    def _forward(self, inputs: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        one = _activated(inputs @ self.first)
        two = _activated(one[0] @ self.second)
        return one, two, two[0] @ self.last[:, :HIDDEN] + inputs @ self.last[:, HIDDEN:]


def spreads(logarithms: np.ndarray) -> np.ndarray:
    return np.exp(logarithms.clip(LEAST_LOG_SPREAD, MOST_LOG_SPREAD))


@kernel
def activate(sums: np.ndarray) -> None:
    """A hard swish, which is square near 0, and so lets the network multiply."""
    for unit in range(HIDDEN):
        sums[unit] *= min(max(HALF * sums[unit] + HALF, ZERO), ONE)
    sums[HIDDEN - 1] = 1


def _activate_rows(sums: np.ndarray, slopes: np.ndarray) -> None:
    for row in range(len(sums)):
        for unit in range(HIDDEN):
            value = sums[row, unit]
            slopes[row, unit] = ONE if value > ONE else ZERO if value < -ONE else value + HALF
        slopes[row, HIDDEN - 1] = 0
        activate(sums[row])


_activate_all = entry_point(_activate_rows, "control")


def _activated(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A layer's values, in place of its sums, and their slopes."""
    slopes = np.empty_like(sums)
    _activate_all(sums.reshape(-1, HIDDEN), slopes.reshape(-1, HIDDEN))
    return sums, slopes


class _Soap:
    """SOAP: Adam in the eigenbases of a layer's gradients. It needs fewer updates than Adam."""

    def __init__(self, layer: np.ndarray) -> None:
        self.mean, self.square, self.updates = np.zeros_like(layer), np.zeros_like(layer), 0
        self.rows = self.columns = np.zeros((), layer.dtype)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        if self.updates % _GLANCE == 0:
            self.rows = _MOMENTUM * self.rows + gradient @ gradient.mT
            self.columns = _MOMENTUM * self.columns + gradient.mT @ gradient
        if self.updates % _RENEWAL == 0:
            self.left, self.right = np.linalg.eigh(self.rows)[1], np.linalg.eigh(self.columns)[1]
            self.mean[:] = 0
        self.updates += 1
        turned = self.left.mT @ gradient @ self.right
        self.mean += (1 - _MOMENTUM) * (turned - self.mean)
        self.square += (1 - _MEMORY) * (turned * turned - self.square)
        size = np.sqrt(self.square / (1 - _MEMORY**self.updates)) + np.finfo(np.float32).eps
        return self.left @ (self.mean / size).clip(-1, 1) @ self.right.mT
