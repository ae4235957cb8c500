"""A whole life in the Wood1 world."""

from typing import Any

from lcs_gym.body import Body
from lcs_gym.catalog import TASKS
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.task import Step


class ForageEnv(MazeEnv):
    """Stay alive on small meals: eating does not end the episode, and energy carries on.

    After each meal the animal is set down on a random empty cell, so it has to find every meal
    anew. A meal of 20 pays for ten moves; a random walker needs 29 steps to find one.

    Only starving terminates, and it is a success to be alive at the step limit. The step counts,
    such as `optimal_steps`, are for one meal. The rest is as in `MazeEnv`.
    """

    default_body = Body(food=20)

    def __init__(self, **options: Any) -> None:
        super().__init__(**TASKS["Wood1-v0"].kwargs, **options)

    def step(self, action: Any) -> Step:
        reward = self._move(self._check_action(action))
        if self.grid.is_food.item(self.cell):
            self.cell = self._draw_start()
        observation, info = self._observe(self._perceive())
        info["is_success"] = alive = self.energy > 0.0
        return observation, reward, not alive, False, info

    def tables(self) -> None:
        return None

    @property
    def deterministic(self) -> bool:
        return False

    def best_return(self, step_limit: int | None) -> None:
        return None

    def random_return(self, step_limit: int | None = None) -> None:
        return None
