"""What each choice loses against a teacher's, by what followed it in play."""

from collections.abc import Sequence

import numpy as np

from lcs_agents.distillation.playing import Played
from lcs_agents.fitting.plain_lists import distinct

_DISCOUNT, _SWEEPS = 0.95, 100
_LOYALTY = 0.01  # of the mean loss: among equally good actions, the teacher's own is preferred
_UNTRIED = 0.9  # the quantile of the known losses that an untried choice is taken to have


def regrets(situations: np.ndarray, plays: Sequence[Played]) -> np.ndarray:
    """For each step of the `plays` and each choice. It needs `situations` that recur."""
    terminated, rewards, taken = (
        np.concatenate([getattr(played, name) for played in plays])
        for name in ("terminated", "rewards", "taken")
    )
    first, numbers = distinct(situations)
    masks = np.vstack([played.shown.masks for played in plays])[first]
    own = np.arange(len(first)), np.concatenate([played.shown.actions for played in plays])[first]
    is_last = np.concatenate([np.isin(range(len(p.taken)), p.ends) for p in plays])
    known = np.flatnonzero(terminated | ~is_last)
    following, goes_on = np.roll(numbers, -1)[known], _DISCOUNT * ~terminated[known]
    tried, pairs = np.unique((numbers * masks.shape[1] + taken)[known], return_inverse=True)
    payoffs, values, tries = np.full(masks.shape, np.nan), np.zeros(len(first)), np.bincount(pairs)
    for _ in range(_SWEEPS if len(known) else 0):
        means = np.bincount(pairs, rewards[known] + goes_on * values[following]) / tries
        payoffs.flat[tried] = means
        values = np.nan_to_num(payoffs[own], nan=means.mean())
    losses = np.maximum(payoffs[own][:, None] - payoffs, 0)
    felt = np.append(losses[masks & (losses > 0)], np.finfo(np.float32).eps)
    losses = np.nan_to_num(losses, nan=np.quantile(felt, _UNTRIED)) + _LOYALTY * felt.mean()
    losses[own] = 0
    return losses[numbers]
