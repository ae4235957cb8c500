"""A whole life in the Wood1 world."""

from typing import Any

from lcs_gym.body import Body
from lcs_gym.catalog import TASKS
from lcs_gym.mazes.maze import MazeEnv


class ForageEnv(MazeEnv):
    """Stay alive on small meals: Wood1 with `meals=None`, so that energy carries on.

    After each meal the animal is set down on a random empty cell, so it has to find every meal
    anew. A meal of 20 pays for ten moves; a random walker needs 29 steps to find one.

    Only starving terminates, and it is a success to be alive at the step limit. The step counts,
    such as `optimal_steps`, are for one meal. The rest is as in `MazeEnv`.
    """

    default_body = Body(food=20)

    def __init__(self, **options: Any) -> None:
        options.setdefault("meals", None)
        super().__init__(**TASKS["Wood1-v0"].kwargs, **options)
