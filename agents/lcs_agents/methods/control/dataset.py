"""The remembered steps, as the networks learn from them."""

import numpy as np

from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.table import Units, scales
from lcs_agents.methods.control.network import Examples
from lcs_agents.methods.control.shaping import potential_of

_SAMPLE = 4000  # steps, for what need not be exact
_UNUSUAL = 0.05  # of the values, at each end. A glitch lies 1 / this times their range away
_LEFT_OVER = 0.7  # the share of an error that an earlier action may leave, if it is to count


class Dataset:
    """
    Attributes:
        size: of a state without its derived inputs, which are computed rather than predicted.
        inputs: what a policy reads in each step, in standard units.
        seen: every state, in the env's units.
        sample: the rows of some steps, which do not end an episode if any such exist.
        action_spreads: how far each amount of the action has varied in those.
        rewards: without the rise of the `potential`.
        amounts: the centre, the scale, the least and the most of each that the networks predict.
        delay: how many earlier actions the networks read.
        allowed: after each step. All are, where that is not known.
    """

    def __init__(self, steps: np.ndarray, frame: Frame) -> None:
        self.size = size = len(frame.guards.entries)
        self.steps = steps = without_glitches(steps, size)
        actions, ended = frame.guards.actions, steps["ended"]
        self.seen = np.vstack([steps["state"], steps["next"]])
        self.units = Units.of(self.seen, actions)
        self.inputs = self.units.standard(steps["state"])
        states, nexts = self.inputs[:, :size], self.units.standard(steps["next"])[:, :size]
        usual = np.flatnonzero(~ended | ended.all())
        self.sample = rows = usual[:: len(usual) // _SAMPLE + 1]
        taken = steps["action"]
        self.action_spreads = np.ones(actions.count) if actions.count else scales(taken[usual])
        self.potential = potential_of(states[rows], taken[rows], steps["reward"][rows], nexts[rows])
        self.rewards = steps["reward"] - (self.potential(nexts) - self.potential(states)) * ~ended

        # A last step often breaks the pattern, with a crash or a prize, so its reward stands apart.
        amounts = np.column_stack([nexts - states, self.rewards, self.rewards])
        counts = np.column_stack([*[~ended] * (size + 1), ended])
        self.amounts = np.array(list(map(_summary, amounts.T, counts.T)))
        centres, spreads = self.amounts.T[:2]
        amounts = (amounts - centres) / np.where(spreads > 0, spreads, 1) * counts

        causes = np.hstack([states, taken / self.action_spreads])
        self.delay = longest_delay(causes[rows], steps["past"][rows], amounts[rows])
        past = steps["past"][:, : self.delay] / self.action_spreads
        causes = np.hstack([causes, past.reshape(len(steps), -1)])
        self.allowed = steps["allowed"] | ~steps["allowed"].any(axis=1, keepdims=True)
        is_known = ~ended[:, None] & np.ones(actions.count, bool)
        self.examples = Examples(
            _table(causes, np.ones(len(steps))),
            _table(amounts, ended, self.allowed),
            _table(counts, counts, np.ones(len(steps)), is_known),
        )


def without_glitches(steps: np.ndarray, size: int) -> np.ndarray:
    """Those that read no value which lies many times further out than all usual ones."""
    low, high = np.quantile(steps["state"][:, :size], [_UNUSUAL, 1 - _UNUSUAL], axis=0)
    reach = np.where(high > low, (high - low) / _UNUSUAL, np.inf)

    def is_usual(name: str) -> np.ndarray:
        return (np.abs(steps[name][:, :size] - (low + high) / 2) <= reach).all(axis=1)

    # An ending counts wherever it leads, but that place must not set the units.
    steps, is_odd_end = steps.copy(), steps["ended"] & ~is_usual("next")
    steps["next"][is_odd_end] = steps["state"][is_odd_end]
    is_kept = is_usual("state") & is_usual("next")
    return steps[is_kept] if is_kept.any() else steps


def longest_delay(causes: np.ndarray, past: np.ndarray, effects: np.ndarray) -> int:
    """How many steps back the oldest action lies that explains much of what later ones leave."""
    delay, before, floor = 0, np.zeros(effects.shape[1]), _UNUSUAL**2 * effects.var(axis=0)
    for lag in range(past.shape[1] + 1):
        known = np.hstack([causes, past[:, :lag].reshape(len(causes), -1)])
        if known.shape[1] >= _UNUSUAL * len(known):
            break
        left = _left_by(known, effects).var(axis=0) + floor
        delay, before = lag if (left < _LEFT_OVER * before).any() else delay, left
    return delay


def _left_by(causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The errors of a linear fit."""
    known = np.column_stack([np.ones(len(causes)), causes])
    return effects - known @ np.linalg.lstsq(known, effects)[0]


def _table(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack(columns).astype(np.float32)


def _summary(values: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    own = values[counts] if counts.any() else np.zeros(1)
    return own.mean(), own.std() * (np.ptp(own) > 0), own.min(), own.max()
