"""Exact means for an animal that picks its moves uniformly at random."""

import itertools
import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from lcs_gym import checks
from lcs_gym.limits import Budget
from lcs_gym.mazes.grid import Grid
from lcs_gym.tables import GridTables

_MAX_DENSE_CELLS = 1_000
_ARRAY_ENTRIES = 400_000_000  # a few seconds at most
_ENTRIES_PER_CALL = 3_000  # NumPy's fixed cost


def mean_steps(grid: Grid) -> float:
    """Solve steps[cell] = 1 + the mean of steps[target], with 0 steps left on food."""
    cells = np.flatnonzero(grid.distances > 0)
    index = np.full(len(grid.symbols), len(cells))  # all food shares the last index
    index[cells] = np.arange(len(cells))
    targets = index[grid.next_cell[cells]]
    if len(cells) <= _MAX_DENSE_CELLS:
        matrix = np.eye(len(cells), len(cells) + 1)
        np.subtract.at(matrix, (np.arange(len(cells))[:, None], targets), 1 / targets.shape[1])
        steps = np.linalg.solve(matrix[:, :-1], np.ones(len(cells)))
    else:
        steps = _conjugate_gradients(np.ascontiguousarray(targets.T))
    return float(steps[index[grid.starts]].mean())


def _conjugate_gradients(targets: NDArray[np.int64]) -> NDArray[np.float64]:
    """The same system in linear memory. Its matrix is symmetric, as moves are reversible."""
    budget, size = Budget(_ARRAY_ENTRIES), targets.shape[1]
    steps, residual, direction = np.zeros(size), np.ones(size), np.ones(size)
    error = float(size)
    while error > 1e-18 * size:
        budget.spend(targets.size + _ENTRIES_PER_CALL)
        image = direction - np.append(direction, 0.0)[targets].mean(axis=0)
        stride = error / (direction @ image)
        steps += stride * direction
        residual -= stride * image
        error, previous = float(residual @ residual), error
        direction = residual + error / previous * direction
    return steps


def mean_return(tables: GridTables, step_limit: int | None) -> float:
    """Push the chance of each (energy, cell) forward, step by step, until the episode is over."""
    limit = math.inf if step_limit is None else checks.whole_number("step_limit", step_limit, 1)
    body, budget = tables.body, Budget(_ARRAY_ENTRIES / 4)
    size, moves = tables.next_cell.shape
    bumps = tables.next_cell == np.arange(size)[:, None]
    cost = 0.0 if tables.food_reward else np.where(bumps, body.bump, body.move)
    reward = (cost + tables.meal[tables.next_cell]).mean(axis=1) / body.food
    sources, actions = np.nonzero(~bumps & ~tables.ends[tables.next_cell])
    targets, bump_chance = tables.next_cell[sources, actions], bumps.mean(axis=1)

    start = np.bincount(tables.starts, minlength=size) / len(tables.starts)
    living: dict[float, NDArray[np.float64] | float] = defaultdict(float)
    for energy in tables.start_energies:
        living[energy] += start / len(tables.start_energies)
    total, dearest = 0.0, -min(body.move, body.bump)
    for step in itertools.count():
        if step >= limit or sum(np.sum(chance) for chance in living.values()) < 1e-18:
            break
        before, living = living, defaultdict(float)
        for energy, chance in before.items():
            budget.spend(tables.next_cell.size + _ENTRIES_PER_CALL)
            here = np.asarray(chance)
            total += float(here @ reward)
            moved = np.bincount(targets, here[sources], size) / moves
            for after, share in (
                (energy + body.move, moved),
                (energy + body.bump, here * bump_chance),
            ):
                if after > 0:
                    # Energies that cannot run out in the time left need not be told apart.
                    living[math.inf if after > (limit - step) * dearest else after] += share
    return total
