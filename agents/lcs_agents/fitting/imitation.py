"""Fitting rules with weighted sums to a teacher's actions, by gradients.

For that each test is softened into a sigmoid, so that the list is a mixture of experts.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lcs_agents.fitting.demonstrations import Demonstrations, defaults_of
from lcs_agents.fitting.simplifying import Judge, within_limits
from lcs_agents.fitting.table import Table, Units, normalised
from lcs_agents.short.rules import COMPUTED

PRICE = 0.002  # of a term while a list grows, as a share of a constant action's loss
_DRAFTS, _PATIENCE = 6, 2  # for each new test, and new tests that may fail in a row
_BRIEF, _THOROUGH = 15, 50  # gradients for one tuning
_SHARPNESS, _TEST_STEP = 3, 10  # a new test's length, and the scale on which it moves
_SLIP = 0.03  # how likely a teacher is taken to be to choose against its rule
_MOST_TO_MEND = 300  # numbers; a tuning for each would take too long
_RIDGE = 1e-4


class Imitation(Judge):
    """The score is minus the loss, as a share of that of the best constant action."""

    def __init__(
        self,
        shown: Demonstrations,
        units: Units,
        max_rules: int,
        max_terms: int | None,
        generator: np.random.Generator,
    ) -> None:
        self.units, self.max_rules, self.max_terms = units, max_rules, max_terms
        self.price, self.generator = PRICE, generator
        states, masks, actions = shown.sample(generator)
        # Each of these has a column for each state.
        self.inputs = np.vstack([units.standard(states).T, np.ones(len(states))]).astype("f4")
        self.allowed, self.defaults = masks.T.astype("f4"), defaults_of(masks)
        self.outputs = len(units.action_scale)
        if self.outputs:
            self.targets = ((actions - units.action_centre) / units.action_scale).T.astype(
                "f4", "C"
            )
            worst = self.targets.var(axis=1).sum()
        else:
            taken = np.where(masks, np.arange(masks.shape[1]), masks.argmax(axis=1)[:, None])
            self.targets = (actions != taken.T).astype("f4", "C")  # the cost of each choice
            worst = self.targets.mean(axis=1).min()
        self.worst = float(worst + np.finfo(np.float32).eps)
        self.moments = (self.inputs @ self.inputs.T).astype(float) / len(states)
        self.covariance = self.moments[:-1, :-1]

    def growth(self) -> Iterator[Table]:
        """Ever longer lists from one rule on, for as long as a test more earns its price."""
        table, failures = self._one_rule(), 0
        yield table
        while failures < _PATIENCE and self.loss(table) > self.price:
            drafts = [self._tuned(draft, _BRIEF) for draft in self._drafts(table)]
            longer = self._tuned(min([*drafts, table], key=self.loss), _THOROUGH)
            if (lean := within_limits(longer, self)) is not longer:
                longer = self.retuned(lean)
            gain = self.loss(table) - self.loss(longer)
            failures = 0 if gain > self.price * len(self.inputs) ** 0.5 else failures + 1
            if not failures:
                yield (table := longer)

    def loss(self, table: Table) -> float:
        return float(self._losses(table)[0].mean()) / self.worst

    def scorer(self) -> Callable[[Table], float]:
        return lambda table: -self.loss(table)

    def retuned(self, table: Table) -> Table:
        return self._tuned(table, _THOROUGH, table.weights != 0)

    def mended(self, table: Table) -> Table:
        return (
            table if table.size > _MOST_TO_MEND else self._tuned(table, _BRIEF, table.weights != 0)
        )

    def always_acts(self, table: Table) -> bool:
        return bool(self.outputs or self.defaults[table.actions[-1]])

    def _one_rule(self) -> Table:
        if not self.outputs:
            choice = int(np.where(self.defaults, self.targets.mean(axis=1), np.inf).argmin())
            return Table(np.zeros((0, len(self.inputs))), (0,), (choice,), 0)
        weights = np.linalg.lstsq(self.inputs.T, self.targets.T, _RIDGE)[0].T.astype(float)
        return self._tuned(Table(weights, (0,), (COMPUTED,), self.outputs), _THOROUGH)

    def _drafts(self, table: Table) -> Iterator[Table]:
        """Each has a new test that parts a badly served state from another of the same rule."""
        generator, (losses, acting) = self.generator, self._losses(table)
        for bad in generator.choice(len(losses), _DRAFTS, p=losses / losses.sum(dtype=float)):
            rule, is_full = int(acting[bad]), len(table.tests) >= self.max_rules
            other = generator.choice(np.flatnonzero(acting == rule))
            test = self.inputs[:, bad] - self.inputs[:, other]
            test[-1] = -test @ (self.inputs[:, bad] + self.inputs[:, other]) / 2
            if table.tests[rule] == 1 and not self.outputs and (is_full or generator.integers(2)):
                draft, test = table.with_test(rule), -test
            elif is_full:
                continue
            elif self.outputs:
                draft = table.with_rule(rule, 1, COMPUTED)
            else:
                choice = int(self.targets[:, bad].argmin())
                draft = table.with_rule(int(generator.integers(rule + 1)), 1, choice)
            test *= _SHARPNESS / (np.linalg.norm(test[:-1]) or 1)
            yield draft.with_weights(np.where(np.isnan(draft.weights), test, draft.weights))

    def _costs(self, table: Table, sums: np.ndarray) -> tuple[np.ndarray, Any]:
        """Of each rule's action in each state, and half the slope of that for each amount."""
        if not self.outputs:
            return self.targets[list(table.actions)], None
        amounts = sums[~table.is_test].reshape(len(table.tests), self.outputs, -1)
        errors = amounts.clip(-1, 1) - self.targets
        return (errors * errors).sum(axis=1), errors * (np.abs(amounts) < 1)

    def _matches(self, table: Table, holds: np.ndarray) -> list[np.ndarray]:
        """For each rule but the last, from how far each row holds."""
        return [
            holds[first:after].prod(axis=0) * (1 if self.outputs else self.allowed[choice])
            for first, after, choice in table.layout[:-1]
        ]

    def _losses(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """In each state, and the rule that acts there."""
        sums = table.weights.astype("f4") @ self.inputs
        acting = np.argmax([*self._matches(table, sums > 0), self.inputs[-1]], axis=0)
        return self._costs(table, sums)[0][acting, np.arange(len(acting))], acting

    def _surprise(self, table: Table, weights: np.ndarray, noise: float) -> tuple[float, Any]:
        """The softened list's negative log likelihood, with heavy tails, and its gradient."""
        sums = weights.astype("f4") @ self.inputs
        costs, slopes = self._costs(table, sums)
        holds, fits = (1 + np.tanh(sums)) / 2, 1 / (1 + costs / noise)
        matches = [*self._matches(table, holds), self.inputs[-1]]
        reached = [self.inputs[-1]]
        for match in matches[:-1]:
            reached.append(reached[-1] * (1 - match))
        likelihood, gradient = np.zeros_like(fits[0]), np.empty_like(sums)
        for rule, (first, after, _) in reversed(list(enumerate(table.layout))):
            gain = matches[rule] * (fits[rule] - likelihood)
            likelihood += gain
            gradient[first:after] = 2 * reached[rule] * gain * (1 - holds[first:after])
            if self.outputs:
                share = reached[rule] * matches[rule] * fits[rule] ** 2
                gradient[after : after + self.outputs] = slopes[rule] * (share * (-2 / noise))
        mean = (gradient / likelihood) @ self.inputs.T / len(likelihood)
        return -float(np.log(likelihood).mean()), -mean.astype(float)

    def _tuned(self, table: Table, gradients: int, free: np.ndarray | None = None) -> Table:
        """By L-BFGS, on axes along which the `free` inputs of each row do not correlate."""
        from scipy.optimize import minimize

        if not (len(table.weights) and (loss := self.loss(table))):
            return table
        noise = max(loss, _RIDGE) * self.worst if self.outputs else _SLIP
        free = np.ones(table.weights.shape, bool) if free is None else free
        axes = whitening(self.moments, free, _RIDGE)
        axes *= np.where(table.is_test, _TEST_STEP, noise**0.5)[:, None, None]
        start = table.weights

        def moved(steps: np.ndarray) -> np.ndarray:
            return start + (axes @ steps.reshape(*start.shape, 1))[..., 0]

        def surprise(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._surprise(table, moved(steps), noise)
            return value, (axes @ gradient[..., None]).ravel()

        options = {"maxfun": gradients, "gtol": 0}
        found = minimize(
            surprise, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
        )
        tuned = table.with_weights(moved(found.x))
        return tuned if self.loss(tuned) < loss else table


def whitening(moments: np.ndarray, free: np.ndarray, ridge: float) -> np.ndarray:
    """For each row, the inverse square root of the `moments` of its `free` inputs and constant."""
    kinds, places = np.unique(free, axis=0, return_inverse=True)
    kinds[:, -1] = True
    both = kinds[:, :, None] & kinds[:, None, :]
    values, vectors = np.linalg.eigh(moments * both)
    return ((vectors / np.sqrt(values.clip(0) + ridge)[:, None]) @ vectors.mT * both)[places]


def sharpened(table: Table) -> Table:
    """The same policy, whose tests stay nearly hard when they are softened."""
    lengths = np.where(table.is_test, _SHARPNESS * _TEST_STEP, 1)
    return table.with_weights(normalised(table).weights * lengths[:, None])
