"""Tolman and Honzik's two experiments on what rats know of a maze. Both maps are reconstructions.

The walls marked B are landmarks, placed so that no two cells look alike.
"""

from typing import Any

import numpy as np

from lcs_gym import checks
from lcs_gym.body import Body
from lcs_gym.mazes.facts import GridFacts
from lcs_gym.mazes.grid import Grid
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.task import Info, Observation, Step

# Hungry throughout, so that the vital bit is no clock, yet alive after 1,000 steps.
_RAT = Body(start=140, move=-0.125, bump=-0.125)

_CHAIN = """
OOOOOOOOOOOO
OOOOOOB.OOOO
OOO.....OOOO
OOOB.OB.O.OO
O....O....OO
OO.O.OOOO.OO
OO.BOOO.O.OO
OO....O....O
OO.O.OO.BOOO
OOOO.OO.O.OO
O....O....OO
BOSO.BOOOFOO
OOOOOOOOOOOO
"""

_THREE_PATHS = """
OOOOOOOOO
OOOF....O
OOO.OOO.O
OOO.OOO.O
O...OOO.O
B.O.OOB.O
O.......O
OOOSOOOOO
OOOOOOOOO
"""
_FORK = (6, 3)
_ENTRANCES = {(5, 3): 1, (6, 2): 2, (6, 4): 3}
_BLOCKS = {"short": (5, 3), "shared": (2, 3)}


class TolmanHonzikEnv(MazeEnv):
    """Latent learning: 14 T-junctions lead to a goal box, which ends the episode, fed or not.

    The correct turns are RLLRRLRRLRRLLR, and the other arm of each junction is a blind alley. An
    unseen one-way door behind each junction keeps the rat from going back. The goal box looks like
    food whether or not it holds any, and reaching it is a success.

    `info` adds `errors`, the entries into blind alleys in this episode, and `fed`, whether the
    box holds food. `episode` counts episodes from 1; a reset that follows no step starts no new
    one, and the reset option `episode` sets the count. The rest is as in `MazeEnv` with 4 moves.

    Args:
        food_from_episode: the first episode with food in the box, or None for never. It is also an
            attribute, which is read at each reset.
    """

    default_body = _RAT
    reset_options = (*MazeEnv.reset_options, "episode")

    def __init__(self, food_from_episode: int | None = 1, **options: Any) -> None:
        super().__init__(_CHAIN, False, 4, **options)
        if food_from_episode is not None:
            food_from_episode = checks.whole_number("food_from_episode", food_from_episode, 1)
        self.food_from_episode = food_from_episode
        self.episode, self.errors, self.fed = 1, 0, food_from_episode == 1
        self._has_stepped = False

        grid = self.grid
        exits = (grid.next_cell != np.arange(len(grid.symbols))[:, None]).sum(axis=1)
        junctions = np.flatnonzero(grid.is_empty & (exits == 3))
        self.choice_points = tuple(map(grid.position, junctions.tolist()))
        self._is_blind_alley = grid.marked(".") & (exits == 1)
        for junction in junctions.tolist():
            beyond = min(grid.next_cell[junction], key=grid.distances.item)
            grid.close_door(behind=beyond, back_to=junction)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        observation, info = super().reset(seed=seed, options=options)
        self.episode += self._has_stepped
        if "episode" in (options or {}):
            self.episode = checks.whole_number("episode", options["episode"], 1)  # type: ignore[index]
        self.errors, self._has_stepped = 0, False
        self.fed = self.food_from_episode is not None and self.episode >= self.food_from_episode
        self.meal[self.grid.is_food] = self.body.food if self.fed else 0.0
        return observation, info | {"errors": 0, "fed": self.fed}

    def step(self, action: Any) -> Step:
        before = self.cell
        observation, reward, terminated, truncated, info = super().step(action)
        self._has_stepped = True
        self.errors += self.cell != before and self._is_blind_alley.item(self.cell)
        info.update(errors=self.errors, fed=self.fed)
        return observation, reward, terminated, truncated, info

    def tables(self) -> None:
        return None

    def evaluation_starts(self) -> list[dict[str, Any]]:
        """All on the present day: a test is no trial."""
        return [start | {"episode": self.episode} for start in super().evaluation_starts()]

    def best_return(self, step_limit: int | None) -> float | None:
        """None if food is withheld."""
        return super().best_return(step_limit) if self.food_from_episode == 1 else None

    def random_return(self, step_limit: int | None = None) -> float | None:
        return super().random_return(step_limit) if self.food_from_episode == 1 else None


class TolmanDetourEnv(MazeEnv):
    """Three paths to food, of 6, 10 and 14 steps. The first two share their last stretch.

    A block is an obstacle like any other: "short" closes path 1 alone, and "shared" closes the
    stretch that paths 1 and 2 share. `place_block` moves it between episodes.

    `info` adds `path`, the path last entered from the fork, and `detour`, the first of paths 2 and
    3 to be entered from the fork after the rat has stood before the block in this episode. Both
    are 0 until then. The rest is as in `MazeEnv` with 4 moves.

    Args:
        block: None, "short" or "shared".
    """

    default_body = _RAT

    def __init__(self, block: str | None = None, **options: Any) -> None:
        super().__init__(_THREE_PATHS, False, 4, **options)
        self.block: str | None = None
        self.path, self.detour, self._met_block = 0, 0, False
        self.place_block(block)
        self._build()

    def place_block(self, block: str | None) -> None:
        """Put the block at "short" or "shared", or remove it with None, from the next reset on."""
        self._next_block = checks.one_of("block", block, [None, *_BLOCKS])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        self._build()
        observation, info = super().reset(seed=seed, options=options)
        self.path, self.detour, self._met_block = 0, 0, False
        return observation, info | {"path": 0, "detour": 0}

    def step(self, action: Any) -> Step:
        before = self.position
        observation, reward, terminated, truncated, info = super().step(action)
        if self.block is not None:
            row, column = _BLOCKS[self.block]
            self._met_block |= before == (row + 1, column)
        if before == _FORK and self.position in _ENTRANCES:
            self.path = _ENTRANCES[self.position]
            if self._met_block and self.path != 1 and not self.detour:
                self.detour = self.path
        info.update(path=self.path, detour=self.detour)
        return observation, reward, terminated, truncated, info

    def tables(self) -> None:
        return None

    def _build(self) -> None:
        if self.block == self._next_block:
            return
        self.block = self._next_block
        rows = [list(row) for row in _THREE_PATHS.split()]
        if self.block is not None:
            row, column = _BLOCKS[self.block]
            rows[row][column] = "O"
        self.grid = Grid(["".join(row) for row in rows], torus=False, moves=4)
        self.facts = GridFacts(self.grid)
        self._observations.clear()
