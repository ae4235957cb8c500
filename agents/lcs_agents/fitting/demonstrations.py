"""What a teacher did, or would have done, in some states."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from lcs_agents.short.program import Compiled

SAMPLE = 4000  # of the rows, for one fit
NEAR = 0.05  # of the range that an amount has taken


class Demonstrations(NamedTuple):
    """A row for each step.

    Attributes:
        states: the entries, and then the derived inputs.
        masks: the allowed choices.
        actions: the index of the choice, or the amounts.
    """

    states: np.ndarray
    masks: np.ndarray
    actions: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Demonstrations"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: np.ndarray) -> Self:
        return type(self)(*(column[which] for column in self))

    def sample(self, generator: np.random.Generator) -> Self:
        count = len(self.states)
        return self.rows(generator.choice(count, min(count, SAMPLE), replace=False))

    def by(self, rules: Compiled) -> Self:
        """With the actions that those rules take."""
        actions = rules.act(self.states, self.masks).actions
        return self._replace(actions=actions.astype(self.actions.dtype))

    def disagreements(self) -> np.ndarray:
        """For each choice, whether it is another than the teacher's."""
        return (np.arange(self.masks.shape[1]) != self.actions[:, None]).astype(float)

    def alike(self, rules: Compiled) -> np.ndarray:
        """Where those rules take the same choice, or amounts that are all `NEAR`."""
        if (own := self.by(rules).actions).ndim == 1:
            return own == self.actions
        return (np.abs(own - self.actions) <= NEAR * np.ptp(self.actions, axis=0)).all(axis=1)

    def loss(self, rules: Compiled) -> float:
        """Their mistakes or squared errors, as a share of those of the best constant action."""
        own = self.by(rules).actions
        if own.ndim == 1:
            error, worst = np.mean(own != self.actions), self.disagreements().mean(axis=0).min()
        else:
            error, worst = np.mean((own - self.actions) ** 2), self.actions.var(axis=0).mean()
        return float(error / (worst + np.finfo(np.float32).eps))


def defaults_of(masks: np.ndarray) -> np.ndarray:
    """The choices that a last rule may take. With another, a list would lean on the first allowed
    action, which no rule shows."""
    always = np.asarray(masks.all(axis=0))
    return always | ~always.any()
