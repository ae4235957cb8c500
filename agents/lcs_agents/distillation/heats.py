"""Choosing among pupils by real episodes, and tuning one on them."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from lcs_agents.distillation.playing import Player
from lcs_agents.fitting.evolution import Strategy, evolve
from lcs_agents.fitting.imitation import Imitation, whitening
from lcs_agents.fitting.table import Table, as_rules, length_of, normalised
from lcs_agents.short.rules import Rules

# Of a row's value, in standard units. A test is moved less, as it switches between whole actions.
AMOUNT_SPREAD, TEST_SPREAD = 0.2, 0.05
RIDGE = 0.03  # so that inputs which move together are not moved far apart
STRATEGY = Strategy(population=16, parents=8, narrowing=0.95)
GENERATIONS = 30  # at most; short episodes are played several times


def winner(player: Player, pupils: Sequence[Rules], steps: float, price: float) -> Rules:
    """By successive halving, on the same episodes. The first wins if the steps suffice for none."""
    returns: dict[Rules, list[float]] = {rules: [] for rules in pupils}
    left, stop, seed = list(returns), player.steps + steps, player.new_seed()
    lap = len(player.evaluator.starts) or 1
    enough = lap if player.evaluator.is_deterministic else math.inf
    while len(left) > 1 and player.steps < stop:
        share = (stop - player.steps) / math.ceil(math.log2(len(left)))
        heat_ends, played = player.steps + share, len(returns[left[0]])
        while player.steps < heat_ends and played < enough:
            count = max(lap, played // 2)
            for rules in left:
                resets = islice(player.resets(seed, played), count)
                returns[rules] += player.play(rules, resets).returns.tolist()
            played += count
            if min(len(returns[rules]) for rules in left) < played:
                break
        if played := min(len(returns[rules]) for rules in left):
            scores = {
                rules: (np.mean(returns[rules][:played]) - price * length_of(rules), -len(rules))
                for rules in left
            }
            left.sort(key=scores.__getitem__, reverse=True)
        left = left[: math.ceil(len(left) / 2)]
    return left[0]


def refinements(player: Player, table: Table, judge: Imitation, steps: float) -> Iterator[Rules]:
    """What evolution on real episodes makes of the `table`, which is in the judge's units."""
    from scipy.linalg import block_diag

    table, frame, stop = normalised(table), player.frame, player.steps + steps
    free = table.weights != 0
    free[:, -1] = True
    spreads = np.where(table.is_test, TEST_SPREAD, AMOUNT_SPREAD) / np.sqrt(free.sum(axis=1))
    axes = spreads[:, None, None] * whitening(judge.moments, free, RIDGE)
    covariance = block_diag(*(axes @ axes))[np.ix_(free.ravel(), free.ravel())]

    def rules_of(weights: np.ndarray) -> Rules:
        own = judge.units.to_env(table.with_weights(weights))
        return as_rules(own, frame.columns, player.actions)

    def scores_of(population: np.ndarray) -> np.ndarray:
        seed, share = player.new_seed(), steps / GENERATIONS / STRATEGY.population
        first = player.play(rules_of(population[0]), player.resets(seed), share)
        others = (
            player.play(rules_of(weights), islice(player.resets(seed), len(first.episodes)))
            for weights in population[1:]
        )
        return np.array([played.returns.sum() for played in (first, *others)])

    before = player.steps
    for mean in evolve(table, free, covariance, scores_of, STRATEGY, player.generator):
        yield rules_of(mean.weights)
        if 2 * player.steps - before > stop:  # another generation would not fit
            return
        before = player.steps
