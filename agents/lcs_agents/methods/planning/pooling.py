"""Planning under chance: payoffs from the logged steps of similar situations, pooled.

The reward and the value of what follows are estimated apart. How far each may depend on the
situation, and how far on the action, is chosen by predicting half of the steps from the other half.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from lcs_agents.engine.bits import pack, words_for
from lcs_agents.engine.rng import Rng
from lcs_agents.methods.planning.buffer import ReplayBuffer
from lcs_agents.methods.planning.trees import Doubts, Forest, estimate, grow_forest

CHANCY, STILL_CHANCY = 0.65, 0.5  # the share of unsure revisits that starts and keeps pooling
FEW_REVISITS, ENDLESS = 8, 0.8  # till then, it starts if this share of steps lead somewhere new
TREES = 8
DOUBTS = (1024.0, 256.0, 64.0, 16.0, 4.0, 1.0)
NO_PART = 1e100  # the doubt that no number of steps overcomes
EVIDENCE = 2.0  # standard errors by which a continuation that varies must beat one that does not
WELL_PREDICTED = 0.1  # of the rewards' variance; then an untried action's reward is taken as known
MOST_SWEEPS, FEWEST_SWEEPS, SWEEP_WORK = 100, 10, 200_000
SETTLED = 1e-4  # of the range of values
RECURRING = 4  # steps for each situation, without which a table has nothing to go on
TRUSTED_DOUBT = 16.0  # from here on one try would teach too little to be worth a detour


def is_chancy(counters: Any) -> bool:
    """Whether most steps that are taken again have varied, or none is ever taken again.

    Where only some do, as when a few places look alike, the table of single steps plans better.
    """
    if counters["revisits"] < FEW_REVISITS:
        is_endless = counters["serial"] > max(ENDLESS * counters["logged"], 100)
        return bool(counters["sequential"] and is_endless)
    share = STILL_CHANCY if counters["pooling"] else CHANCY
    return bool(counters["unsure"] > share * counters["revisits"])


class Steps:
    """The logged steps whose situations are still stored."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        log = buffer.log[: buffer.counters["logged"][0]]
        serials = buffer.states["serial"]
        log = log[np.maximum(serials[log["state_id"]], serials[log["following"]]) <= log["serial"]]
        self.shape = int(buffer.counters["states"][0]), len(buffer.transitions)
        self.pairs = log["state_id"] * np.int64(self.shape[1]) + log["action"]
        self.following, self.goes_on = log["following"].astype(np.int64), 1.0 - log["ends"]
        self.rewards = np.ascontiguousarray(log["reward"])
        # Scattered, since a task's steps may come in a rhythm.
        self.halves = (np.arange(len(log)) * 0.6180339887 % 1 < 0.5).astype(np.int64)
        self.counts = self.totals_by_half(np.ones(len(log)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pairs, values, math.prod(self.shape)).reshape(self.shape)

    def totals_by_half(self, values: np.ndarray) -> np.ndarray:
        return np.stack([self.totals(values * (self.halves == half)) for half in (0, 1)])


def chosen_doubts(
    forest: Forest, steps: Steps, targets: np.ndarray, may_be_flat: bool
) -> tuple[Doubts, float]:
    """The doubts that predict unseen steps best, and the mean square error that they leave."""
    sums, places = steps.totals_by_half(targets), (1 - steps.halves, steps.pairs)

    @cache
    def errors(doubts: Doubts) -> np.ndarray:
        halves = [
            estimate(forest, steps.counts[h], sums[h], doubts, range(h, TREES, 2)) for h in (0, 1)
        ]
        return (np.reshape(halves, (2, -1))[places] - targets) ** 2

    def best_of(candidates: list[Doubts]) -> Doubts:
        return min(candidates, key=lambda doubts: errors(doubts).mean())

    def is_clearly_better(doubts: Doubts, plainer: Doubts) -> bool:
        gains = errors(plainer) - errors(doubts)
        return bool(gains.mean() > EVIDENCE * gains.std() / math.sqrt(len(gains)))

    best = NO_PART, NO_PART
    if np.ptp(targets):
        best = best_of([(doubt, doubt) for doubt in DOUBTS])
        best = best_of([(doubt, best[1]) for doubt in DOUBTS])
        best = best_of([(best[0], doubt) for doubt in DOUBTS])
        if may_be_flat and not is_clearly_better(best, (NO_PART, NO_PART)):
            best = NO_PART, NO_PART
    return best, float(errors(best).mean())


def pooled_rewards(forest: Forest, steps: Steps) -> tuple[np.ndarray, bool, float]:
    """By state and action; whether they hold for untried actions too; and the doubt of those."""
    doubts, error = chosen_doubts(forest, steps, steps.rewards, may_be_flat=False)
    counts, sums = steps.counts.sum(axis=0), steps.totals(steps.rewards)
    rewards, own = estimate(forest, counts, sums, doubts, range(TREES)), sums / counts.clip(1)
    if not np.allclose(own.flat[steps.pairs], steps.rewards, 1e-9, 0):
        return rewards, True, doubts[1]
    # Rewards that have never varied are taken as they are: rules fit them better than trees do.
    reach_further = bool(error <= WELL_PREDICTED * steps.rewards.var())
    return np.where(counts > 0, own, rewards), reach_further, doubts[1]


def pool(buffer: ReplayBuffer, settings: Any, rng: Rng) -> bool:
    """Give the stored steps their payoffs by fitted value iteration; their slacks are still due.

    Returns False instead if a single step proves to say so much that pooling would only blur it.
    """
    steps, counters = Steps(buffer), buffer.counters[0]
    if not len(steps.pairs):
        return False
    used, counts = steps.shape[0], steps.counts.sum(axis=0)
    transitions, values = buffer.transitions[:, :used].T, buffer.states["value"][:used]
    allowed = transitions["forbidden"] == 0

    def continuations() -> np.ndarray:
        return settings.gamma * steps.goes_on * values[steps.following]

    def sweep(doubts: Doubts) -> np.ndarray:
        sums = steps.totals(continuations())
        payoffs = rewards + estimate(forest, counts, sums, doubts, range(TREES))
        values[:] = payoffs.max(axis=1, where=allowed, initial=payoffs.min())
        return payoffs

    targets = [(t - t.mean()) / (t.std() or 1) for t in (steps.rewards, continuations())]
    sums = np.stack([steps.totals_by_half(target) for target in targets], axis=-1)
    forest = grow_forest(buffer.situations[:used], buffer.length, steps.counts, sums, TREES, rng)
    rewards, reach_further, reward_doubt = pooled_rewards(forest, steps)
    # States that are new since the last review have only a guess for a value until this sweep.
    sweep((max(counters["state_doubt"], 1.0), max(counters["action_doubt"], 1.0)))
    # Where only the last step pays differently, what follows is all that there is to go on.
    pays_on_the_way = len(np.unique(steps.rewards[steps.goes_on > 0])) > 1
    doubts = NO_PART, NO_PART  # until something happens, values differ only by their first guesses
    if np.ptp(steps.rewards) or not steps.goes_on.all():
        doubts, _ = chosen_doubts(forest, steps, continuations(), may_be_flat=pays_on_the_way)
    counters["state_doubt"], counters["action_doubt"] = doubts
    if doubts[1] <= min(DOUBTS) and len(steps.pairs) >= RECURRING * used:
        return False
    for _ in range(int(np.clip(SWEEP_WORK // counts.size, FEWEST_SWEEPS, MOST_SWEEPS))):
        before, payoffs = values.copy(), sweep(doubts)
        if np.ptp(values - before) <= SETTLED * np.ptp(payoffs):
            break

    tried = counts > 0
    guessed = ~tried & tried.any(axis=1)[:, None] & reach_further
    known, doubt = (tried | guessed) & allowed, min(reward_doubt, doubts[1])
    counters["trusting"] = doubt >= TRUSTED_DOUBT and min(doubts) < NO_PART and guessed.any()
    squares = (steps.rewards + continuations() - payoffs.flat[steps.pairs]) ** 2
    spread = (steps.totals(squares) + squares.mean()) / (counts + 1)
    transitions["noise"] = np.sqrt(spread / (counts + min(doubt, TRUSTED_DOUBT)))
    transitions["payoff"], transitions["slack"] = payoffs, 1e-9 * abs(payoffs)
    buffer.slices[2 * buffer.length :, : words_for(used)] = pack(known.T.astype(np.uint8))
    counters["lowest_payoff"], counters["highest_payoff"] = payoffs.min(), payoffs.max()
    return True
