"""A choice between two meals that the body's state should settle."""

from functools import cached_property
from typing import Any

import numpy as np

from lcs_gym.body import Body
from lcs_gym.catalog import HUNGER_STEP_LIMIT
from lcs_gym.mazes.maze import MazeEnv

_MAP = """
OOOOOOO
OFOO.GO
O.S..OO
OOOOOOO
"""
_DEEPEST_SEARCH = 200
_LARGE_MEAL = 6  # in small meals
_START_TENTHS = (7, 8, 9, 10, 50, 60)  # of body.start


class HungerEnv(MazeEnv):
    """A small meal (F) lies 2 steps from the start, and one six times as large (G) 4 steps away.

    The start energy is 21, 24, 27 or 30 (hungry) or 150 or 180 (sated), all equally likely; they
    scale with `body.start`. An unseen one-way door closes behind the first step towards the large
    meal, and a hungry animal starves on the way there. Either meal ends the episode. The rest is as
    in `MazeEnv` with 4 moves.
    """

    default_body = Body(start=30, threshold=30, food=50, move=-10, bump=-15)

    def __init__(self, **options: Any) -> None:
        super().__init__(_MAP, False, 4, **options)
        self.meal[self.grid.marked("G")] *= _LARGE_MEAL
        # Without the door, the small meal draws an explorer back before it ever finds the large.
        start = self.grid.starts[0]
        self.grid.close_door(behind=start + 1, back_to=start)
        self.start_energies = tuple(
            min(self.body.start * tenths / 10, self.body.capacity) for tenths in _START_TENTHS
        )

    @property
    def optimal_steps(self) -> None:
        """None: the fewest steps are not the aim here."""
        return None

    def best_return(self, step_limit: int | None) -> float | None:
        """The best expected return of a policy that sees the perception and the vital bit."""
        return self._best_return(step_limit or HUNGER_STEP_LIMIT, see_vital=True)

    @cached_property
    def optimal_return_without_vital(self) -> float | None:
        """The best expected return of a policy that sees only the perception."""
        return self._best_return(HUNGER_STEP_LIMIT, see_vital=False)

    def _best_return(self, step_limit: int, see_vital: bool) -> float | None:
        """Search all walks within the step limit, so that the policies may even have memory."""
        body, grid = self.body, self.grid
        if not self.deterministic or self.meals != 1 or step_limit > _DEEPEST_SEARCH:
            return None
        known: dict[tuple[int, tuple[float, ...], int], float] = {}

        def value(cell: int, energies: tuple[float, ...], steps_left: int) -> float:
            """The summed return of the animals in `cell`, which the policy may first tell apart."""
            hungry = tuple(e for e in energies if e > 0 and (e <= body.threshold or not see_vital))
            sated = tuple(e for e in energies if e > body.threshold and see_vital)
            return sum(choose(cell, group, steps_left) for group in (hungry, sated) if group)

        def choose(cell: int, energies: tuple[float, ...], steps_left: int) -> float:
            if (key := (cell, energies, steps_left)) not in known:
                known[key] = -np.inf
                for target in set(grid.next_cell[cell].tolist()):
                    cost = body.bump if target == cell else body.move
                    gain = self.meal[target] + (0.0 if self.food_reward else cost)
                    total = len(energies) * gain / body.food
                    if not grid.is_food[target] and steps_left > 1:
                        total += value(target, tuple(e + cost for e in energies), steps_left - 1)
                    known[key] = max(known[key], total)
            return known[key]

        total = value(int(grid.starts[0]), self.start_energies, step_limit)
        return float(total) / len(self.start_energies)
