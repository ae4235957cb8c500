"""A maze with a policy's action in each cell, for anything that has `predict`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.episodes import play
from lcs_agents.evaluation.predictors import predict_of
from lcs_gym import rendering
from lcs_gym.mazes.grid import DIRECTIONS, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = tuple[int, int]
MAX_CELLS = 10_000


def policy_actions(agent: Any, env: str | gym.Env, trained_on: Any = None) -> dict[Cell, int]:
    """The deterministic action in each empty cell, by (row, column). `env` is left as it was.

    Memory and hunger can change a cell's action. A cell that the policy passes on its way from a
    start shows what it does on first arriving; starts and all other cells show a first step.
    """
    evaluator = Evaluator(gym.make(env) if isinstance(env, str) else env)
    with evaluator.lent_to(agent, trained_on=trained_on) as ((lane,), agent):
        return _actions_in(lane, predict_of(agent), evaluator.limit)


def _actions_in(env: gym.Env, policy: Callable[..., Any], limit: int) -> dict[Cell, int]:
    task: Any = env.unwrapped
    grid = _grid(env)
    cells = [grid.position(cell) for cell in np.flatnonzero(grid.is_empty).tolist()]
    if len(cells) > MAX_CELLS:
        raise ValueError(f"the maze has {len(cells):,} empty cells; a plot shows {MAX_CELLS:,}")
    starts = set(task.starts)
    limit = 1 if len(starts) == len(cells) else limit
    actions: dict[Cell, int] = {}

    def predict(obs: Any, **arguments: Any) -> tuple[int, Any]:
        action, state = policy(obs, **arguments)
        if arguments["episode_start"][0] or task.position not in actions:
            actions[task.position] = int(action)
        return int(action), state

    for cell in sorted(cells, key=lambda cell: cell not in starts):
        if cell in starts or cell not in actions:
            reset = {"seed": 0, "options": {"start": cell}}
            next(play(predict, env, [reset], limit if cell in starts else 1))
    return {cell: actions[cell] for cell in cells}


def draw_policy(
    env: str | gym.Env, actions: Mapping[Cell, int], ax: "Axes | None" = None
) -> "Axes":
    """Draw the map with an arrow in each cell: blue for a move, orange for one that is blocked."""
    grid = _grid(gym.make(env) if isinstance(env, str) else env)
    if ax is None:
        import matplotlib.pyplot as plt

        inches = min(0.55, 12 / max(grid.height, grid.width))
        _, ax = plt.subplots(figsize=(grid.width * inches, grid.height * inches), layout="tight")
    ax.imshow(rendering.draw_map(grid), extent=(-0.5, grid.width - 0.5, grid.height - 0.5, -0.5))
    ax.set_axis_off()
    if actions:
        rows, columns = np.array(list(actions)).T
        cells, moves = rows * grid.width + columns, list(actions.values())
        steps = np.array([DIRECTIONS[grid.directions[move]] for move in moves])
        down, right = 0.62 * steps.T / np.hypot(*steps.T)
        blocked = grid.next_cell[cells, moves] == cells
        colours = np.where(blocked[:, None], rendering.HUNGRY, rendering.ANIMAL) / 255
        ax.quiver(
            *(columns, rows, right, down),
            color=colours,
            angles="xy",
            scale_units="xy",
            scale=1,
            units="x",
            width=0.075,
            headwidth=3.6,
            headlength=3.6,
            headaxislength=3.2,
            pivot="middle",
        )
    return ax


def plot_policy(agent: Any, env: str | gym.Env, ax: "Axes | None" = None) -> "Axes":
    """Draw the maze with the agent's action in each cell. Save it with `.figure.savefig(path)`."""
    return draw_policy(env, policy_actions(agent, env), ax)


def _grid(env: gym.Env) -> Grid:
    grid = getattr(env.unwrapped, "grid", None)
    if not isinstance(grid, Grid):
        raise ValueError(f"{env.unwrapped} has no map; a policy plot needs one of lcs_gym's mazes")
    return grid
