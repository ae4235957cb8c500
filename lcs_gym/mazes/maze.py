"""An animal that looks for food in a grid."""

import math
import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcs_gym import checks, rendering
from lcs_gym.body import BodyLike
from lcs_gym.mazes.facts import GridFacts
from lcs_gym.mazes.grid import Grid
from lcs_gym.mazes.layout import Layout, read_layout
from lcs_gym.tables import BodyTable, GridTables
from lcs_gym.task import Info, Observation, Step, Task


class MazeEnv(Task):
    """Walk from a start to food, seeing only the eight neighbouring cells.

    Actions: 8 moves clockwise from north, or north, east, south, west with `moves=4`. A blocked
    move stays in place.

    Observation: the neighbours clockwise from north, 2 bits each (3 in a map with Q or G), then
    the vital bit and energy / capacity.

    Reward: (food eaten - the step's cost) / `body.food`: -0.02 for a move, -0.03 for a bump and
    0.98 for reaching food.

    Endings: reaching food, which is a success, and starving. `gym.make` adds the step limit.

    Reset options: `start`, the (row, column) of any empty cell, and `energy`.

    Args:
        layout: the map, as rows, text or the path of a file.
        torus: whether the edges wrap around. Otherwise obstacle lies outside; if it is not given
            and the map's edge is open, a warning says so.
        moves: 8 or 4.
        slip: the chance that a move goes in one of the two neighbouring directions instead.
        noise: the chance that each perception bit is flipped.
        reward: "energy" as above, or "food" for the literature's 1 on a meal and 0 otherwise.
        meals: the most meals in a life, or None for no end. After each but the last, the animal is
            set down on a start, and its energy carries on. It is a success to eat them all or,
            with None, to be alive. A meal pays its full reward even when the body is full.
        body: a `Body`, or a dict of the fields to change.
        observe_body: False leaves only the perception in the observation.
    """

    reset_options: tuple[str, ...] = ("start", "energy")

    def __init__(
        self,
        layout: Layout | None = None,
        torus: bool | None = None,
        moves: int = 8,
        *,
        slip: float = 0.0,
        noise: float = 0.0,
        reward: str = "energy",
        meals: int | None = 1,
        body: BodyLike = None,
        observe_body: bool = True,
        render_mode: str | None = None,
    ) -> None:
        if layout is None:
            raise ValueError("a custom maze needs a map; pass layout= its rows, text or Path")
        self.slip = checks.number("slip", slip, 0, 1)
        self.noise = checks.number("noise", noise, 0, 1)
        self.food_reward = checks.one_of("reward", reward, ("energy", "food")) == "food"
        self.meals = None if meals is None else checks.whole_number("meals", meals, 1)
        self.eaten = 0
        moves = int(checks.one_of("moves", moves, (8, 4)))
        self.grid = grid = Grid(
            read_layout(layout), torus is not None and checks.flag("torus", torus), moves
        )
        edge = grid.rows[0] + grid.rows[-1] + "".join(row[0] + row[-1] for row in grid.rows)
        if torus is None and set(edge) & set(".S"):
            warnings.warn(
                "the map's edge is open, and is taken to be walled in. Pass torus=True if it wraps "
                "around, as the Woods maps do, or torus=False if it does not",
                stacklevel=2,
            )
        actions = [f"go {direction}" for direction in grid.directions]
        super().__init__(grid.features(), actions, body, observe_body, render_mode)
        self.facts = GridFacts(grid)  # of the bare map, whatever the options
        self.meal = np.where(grid.is_food, self.body.food, 0.0)
        self.start_energies: tuple[float, ...] = (self.body.start,)
        self.cell = int(grid.starts[0])
        self._flipped: NDArray[np.bool_] | None = None
        self._observations: dict[int, Observation] = {}
        self._check_starts()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        if seed is not None:
            super().reset(seed=seed)
        options = options or {}
        self._check_options(options)
        self.cell = self._cell_at(options["start"]) if "start" in options else self._draw_start()
        energies, self.eaten = self.start_energies, 0
        if "energy" in options:
            self.energy = replace(self.body, start=options["energy"]).start  # Body checks it
        elif len(energies) > 1:
            self.energy = energies[int(self.np_random.random() * len(energies))]
        else:
            self.energy = energies[0]
        return self._observe(self._perceive())

    def step(self, action: Any) -> Step:
        reward = self._move(self._check_action(action))
        is_done = False
        if self.grid.is_food.item(self.cell):
            self.eaten += 1
            is_done = self.meals is not None and self.eaten >= self.meals
            self.cell = self.cell if is_done else self._draw_start()
        observation, info = self._observe(self._perceive())
        info["is_success"] = is_done if self.meals else self.energy > 0.0
        return observation, reward, is_done or self.energy <= 0.0, False, info

    @property
    def position(self) -> tuple[int, int]:
        """The animal's (row, column)."""
        return self.grid.position(self.cell)

    @property
    def perception(self) -> NDArray[np.uint8]:
        """The bits that the animal last perceived, noise included."""
        bits = self.grid.perception[self.cell]
        return bits if self._flipped is None else bits ^ self._flipped

    def tables(self) -> GridTables | None:
        return self._tables()

    def evaluation_starts(self) -> list[dict[str, Any]]:
        if len(self.start_energies) == 1:
            return [{"start": start} for start in self.starts]
        return [{"start": s, "energy": e} for s in self.starts for e in self.start_energies]

    @cached_property
    def starts(self) -> tuple[tuple[int, int], ...]:
        """The (row, column) of each start."""
        return tuple(map(self.grid.position, self.grid.starts.tolist()))

    @property
    def shortest_steps(self) -> float | None:
        """The mean shortest path from a start to food. None if moves slip."""
        return None if self.slip else self.facts.shortest_steps

    @property
    def optimal_steps(self) -> float | None:
        """The best mean steps of an agent that has memory but is not told its start.

        None under slip or noise. Like the other step counts, it ignores the body and step limit.
        """
        return None if self.slip or self.noise else self.facts.optimal_steps

    @property
    def random_steps(self) -> float | None:
        """The mean steps of a random walk to food, which neither slip nor noise changes."""
        return self.facts.random_steps

    @property
    def needs_memory(self) -> bool | None:
        """Whether no fixed choice of action for each perception reaches `optimal_steps`."""
        return None if self.slip or self.noise else self.facts.needs_memory

    @property
    def deterministic(self) -> bool:
        is_set_down = self.meals != 1 and len(self.grid.starts) > 1
        return self.is_stock and not (self.slip or self.noise or is_set_down)

    def best_return(self, step_limit: int | None) -> float | None:
        """The return on a path of `optimal_steps`. None where such paths may not be the best: the
        body or the limit may not allow them, meals differ, or a meal is not worth the walk."""
        body, steps = self.body, self.optimal_steps
        if steps is None or not self.is_stock or (self.meal[self.grid.is_food] != body.food).any():
            return None
        longest, limit = self.facts.longest_optimal_path, step_limit or math.inf
        if self.meals is None or self.meals * longest > limit or self._starves_within(longest):
            return None
        if self.meals > 1 and body.food + longest * body.move < 0:
            return None
        cheapest, dearest = max(body.move, body.bump), min(body.move, body.bump)
        unfed = max(cheapest * limit, -body.start) if cheapest and dearest else 0.0
        worth_it = self.food_reward or body.food + longest * body.move >= unfed
        return self.meals * self.return_for(steps) if worth_it else None

    def return_for(self, steps: float) -> float:
        """Of reaching food in that many steps, without a bump."""
        return (
            1.0 if self.food_reward else (self.body.food + steps * self.body.move) / self.body.food
        )

    def random_return(self, step_limit: int | None = None) -> float | None:
        known = self.is_stock and self.meals == 1
        return self.facts.random_return(self._tables(), step_limit) if known else None

    def _tables(self) -> GridTables:
        grid = self.grid
        return GridTables(
            perception=grid.perception,
            next_cell=grid.next_cell,
            meal=self.meal,
            ends=grid.is_food,
            starts=grid.starts,
            start_energies=np.array(self.start_energies),
            slip=self.slip,
            noise=self.noise,
            food_reward=self.food_reward,
            observe_body=self.observe_body,
            body=BodyTable(*vars(self.body).values()),
            meals=self.meals or 0,
        )

    def _move(self, action: int) -> float:
        """Take the step, pay for it and eat what is there. Returns the reward."""
        if self.slip and (draw := self.np_random.random()) < self.slip:
            action = (action + (-1 if draw < self.slip / 2 else 1)) % len(self.action_names)
        body, target = self.body, self.grid.next_cell.item(self.cell, action)
        meal = self.meal.item(target)
        change = (body.bump if target == self.cell else body.move) + meal
        self.cell, self.energy = target, body.after(self.energy, change)
        return (meal if self.food_reward else change) / body.food

    def _perceive(self) -> Observation:
        if self.noise:
            draws = self.np_random.random(self.grid.perception.shape[1:])
            self._flipped = draws < self.noise
            return self._new_observation(self.perception)
        # Copying a cell's floats is several times quicker than converting its bits again.
        known = self._observations.get(self.cell)
        if known is None:
            known = self._observations[self.cell] = self._new_observation(self.perception)
        return known.copy()

    def _draw_start(self) -> int:
        starts = self.grid.starts
        return starts.item(int(self.np_random.random() * len(starts)))

    def _cell_at(self, start: Any) -> int:
        grid = self.grid
        try:
            row, column = start
        except (TypeError, ValueError):
            raise ValueError(f"start is {start!r}; expected a pair (row, column)") from None
        row = checks.whole_number("the start's row", row, 0, grid.height - 1)
        column = checks.whole_number("the start's column", column, 0, grid.width - 1)
        if not grid.is_empty[row * grid.width + column]:
            symbol = grid.rows[row][column]
            raise ValueError(f"start {(row, column)} holds {symbol!r}; choose an empty cell")
        return row * grid.width + column

    def _starves_within(self, steps: int) -> bool:
        """Whether a fresh body dies on a path to food of this length."""
        return self.body.start + (steps - 1) * self.body.move <= 0

    def _check_starts(self) -> None:
        distances = self.grid.distances[self.grid.starts]
        if distances.min() < 0:
            row, column = self.grid.position(self.grid.starts[distances.argmin()])
            raise ValueError(
                f"map row {row + 1}, column {column + 1}: this start cannot reach food with "
                f"{len(self.action_names)} moves; open a way, fill the cell or mark starts with S"
            )
        if self.body == self.default_body and self._starves_within(distances.max()):
            warnings.warn(
                f"a start lies {distances.max()} steps from food, and the default body starves on "
                "the way; pass body= with more energy, and a larger max_episode_steps",
                stacklevel=2,
            )

    def _text(self) -> str:
        return rendering.grid_text(self.grid, self.position)

    def _frame(self) -> NDArray[np.uint8]:
        return rendering.grid_frame(
            self.grid, self.position, self.perception, self.energy, self.body
        )
