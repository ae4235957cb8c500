"""What any policy does: its action in each cell of a maze, or an episode against time."""

import textwrap
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from lcs_agents.encoding.amounts import Amounts, any_actions
from lcs_agents.envs import as_env
from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.episodes import play
from lcs_agents.evaluation.predictors import predict_of
from lcs_agents.evaluation.recording import Recording, record
from lcs_agents.short.plot import plain, shown_inputs
from lcs_agents.short.program import NO_RULE
from lcs_agents.short.rule_list import RuleList
from lcs_gym import rendering
from lcs_gym.mazes.grid import DIRECTIONS, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Cell = tuple[int, int]
MAX_CELLS = 10_000
MAX_ROWS = 24  # of inputs, of actions and of rules, in an episode's plot
_CURVE_INCHES, _LANE_INCHES = 0.62, 0.22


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


def plot_episode(
    policy: Any,
    env: str | gym.Env,
    seed: int | None = 0,
    options: dict[str, Any] | None = None,
    *,
    figure: "Figure | None" = None,
) -> "Figure":
    """Draw the inputs, the action, the reward and a short policy's acting rule against time.

    `policy` is anything that `evaluate` takes, and `env` is left as it was. `seed` and `options` go
    to its `reset`, so `**scores.worst_reset` shows an evaluation's worst episode. A `figure` that
    is given is cleared and resized.
    """
    evaluator = Evaluator(made := as_env(env), seed=seed or 0)
    played = record(policy, evaluator, [{"seed": seed, "options": options}])
    rules = policy.rules if hasattr(type(policy), "decide") else None
    actions = policy.actions if hasattr(type(policy), "reading") else any_actions(made)
    inputs, left_out = _input_curves(played, rules)
    panels: list[tuple[str, Any, str]] = [(*curve, "C0") for curve in inputs]
    if isinstance(actions, Amounts):
        amounts = played.actions.reshape(len(played.actions), -1).T[:MAX_ROWS]
        panels += [(*curve, "C1") for curve in zip(actions.names, amounts, strict=False)]
    else:
        choices = np.array(list(map(actions.from_env, played.actions)))
        panels.append(("action", _lanes(choices, dict(enumerate(actions.names))), "C1"))
    panels.append(("reward", played.rewards, "C2"))
    if rules is not None:
        texts = {place: rules.line(place) for place in range(len(rules))}
        texts |= {NO_RULE: "no rule is left"} if NO_RULE in played.places else {}
        panels.append(("rule", _lanes(played.places, texts), "C4"))
    title = f"return {played.rewards.sum():.4g} in {len(played.rewards):,} steps"
    title += f"; {left_out:,} more inputs are not shown" * bool(left_out)
    return _draw_panels(panels, title, figure)


def _input_curves(played: Recording, rules: RuleList | None) -> tuple[list[tuple[str, Any]], int]:
    """And how many are left out. Those that rules read are kept first, then those that change."""
    slots, read = {name: slot for slot, name in enumerate(played.entries.names)}, set[int]()
    if rules is not None:
        slots, read = shown_inputs(rules), set(rules.compiled.program.terms["slot"].tolist())
    is_still = np.ptp(played.inputs, axis=0) == 0
    kept = sorted(slots.values(), key=lambda slot: (slot not in read, is_still[slot]))[:MAX_ROWS]
    curves = [(name, played.inputs[:, slot]) for name, slot in slots.items() if slot in kept]
    return curves, len(slots) - len(curves)


def _lanes(values: np.ndarray, texts: dict[int, str]) -> list[tuple[str, np.ndarray]]:
    """Each value's text, and at which steps it held. Of many, only the most frequent get a lane."""
    frequent = dict(Counter(values.tolist()).most_common(MAX_ROWS))
    kept = [value for value in texts if len(texts) <= MAX_ROWS or value in frequent]
    return [(texts[value], values == value) for value in kept]


def _draw_panels(
    panels: list[tuple[str, Any, str]], title: str, figure: "Figure | None"
) -> "Figure":
    """A panel has a name, then a curve or a list of lanes, and a colour."""
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    heights = [
        _LANE_INCHES * len(rows) if isinstance(rows, list) else _CURVE_INCHES
        for _, rows, _ in panels
    ]
    figure.clear()
    figure.set_size_inches(9, sum(heights) + 0.1 * len(panels) + 0.8)
    figure.set_layout_engine("constrained")
    axes = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    for ax, (name, rows, colour) in zip(axes, panels, strict=True):
        if isinstance(rows, list):
            _draw_lanes(ax, rows, colour)
        else:
            ax.stairs(rows, baseline=None, color=colour, linewidth=1.2)
            ax.ticklabel_format(axis="y", useOffset=False)
        ax.set_ylabel(plain(textwrap.fill(name, 20)), rotation=0, ha="right", va="center")
        ax.margins(x=0)
        ax.tick_params(labelsize="small")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_title(title, loc="left")
    axes[-1].set_xlabel("step")
    axes[-1].locator_params(axis="x", integer=True)
    figure.align_ylabels()
    return figure


def _draw_lanes(ax: "Axes", lanes: list[tuple[str, np.ndarray]], colour: str) -> None:
    for row, (text, is_on) in enumerate(lanes):
        starts, stops = np.flatnonzero(np.diff(np.r_[False, is_on, False])).reshape(-1, 2).T
        spans = list(zip(starts, stops - starts, strict=True))
        # The edge keeps a single step of a long episode visible.
        ax.broken_barh(spans, (row - 0.42, 0.84), color=colour, alpha=0.4, linewidth=0.5)
        label = plain(text if len(text) <= 115 else f"{text[:75]} ... {text[-35:]}")
        place: Any = {"transform": ax.get_yaxis_transform(), "va": "center", "clip_on": True}
        ax.text(0.005, row, label, fontsize="small", **place)
    ax.set(ylim=(len(lanes) - 0.5, -0.5), yticks=[])
