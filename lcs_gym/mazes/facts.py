"""The figures of a map, each computed on first use."""

from functools import cached_property

import numpy as np

from lcs_gym.limits import within_reach
from lcs_gym.mazes import random_walk
from lcs_gym.mazes.grid import Grid
from lcs_gym.mazes.optimum import BeliefSearch
from lcs_gym.tables import GridTables


class GridFacts:
    """See the properties of `MazeEnv`, which also say under which options each figure holds."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    @cached_property
    def cells(self) -> int:
        """The number of empty cells."""
        return int(self.grid.is_empty.sum())

    @cached_property
    def perceptions(self) -> int:
        """The number of different views from the empty cells. Fewer than `cells` is aliasing."""
        return len(np.unique(self.grid.views[self.grid.is_empty]))

    @cached_property
    def shortest_steps(self) -> float:
        return float(self.grid.distances[self.grid.starts].mean())

    @cached_property
    @within_reach
    def optimal_steps(self) -> float:
        return sum(plan.steps for plan in self._search.start_plans()) / len(self.grid.starts)

    @cached_property
    def longest_optimal_path(self) -> int:
        """The most steps from any start under a policy that attains `optimal_steps`."""
        return max(plan.longest for plan in self._search.start_plans())

    @cached_property
    @within_reach
    def needs_memory(self) -> bool:
        return self.perceptions < self.cells and not self._search.has_reactive_optimum()

    @cached_property
    @within_reach
    def random_steps(self) -> float:
        return random_walk.mean_steps(self.grid)

    @within_reach
    def random_return(self, tables: GridTables, step_limit: int | None) -> float:
        return random_walk.mean_return(tables, step_limit)

    @cached_property
    def _search(self) -> BeliefSearch:
        return BeliefSearch(self.grid)
