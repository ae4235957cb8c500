"""The figures of a comparison: a panel for each task, alone or side by side."""

import io
import math
import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import gymnasium as gym
import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import TextToPath
from matplotlib.ticker import NullLocator, StrMethodFormatter

from lcs_agents.bench.agents import AGENTS
from lcs_agents.bench.report.formats import one_line
from lcs_agents.bench.results import Curves, Results
from lcs_agents.bench.store import Record

# In the order of AGENTS, so that an agent has the same colour in every comparison.
COLOURS = (
    *("#d55e00", "#6a3d9a", "#8c564b", "#a6b727", "#cc79a7", "#009e73", "#e6ab02"),
    *("#0072b2", "#56b4e9", "#b2182b", "#b8a1d9", "#222222", "#999999"),
)
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label's dollar signs are text
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "lcs-gym",
}
PANEL_INCHES = (4.0, 3.0)
LEGEND_LETTERS = 28  # on one line, for each column of panels
KEY_POINTS = 55  # a legend entry's width without its text
Lines = dict[str, dict[str, Any]]
Panel = Callable[[Axes, dict[str, Curves], Lines], None]


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(STYLE)


def line_styles(results: Results) -> Lines:
    """Solid for the first entry of a built-in agent; the others are dashed or dotted too."""
    names = list(AGENTS)
    used = dict.fromkeys(COLOURS, 0)
    lines = {}
    for label, agent in sorted(results.agents.items(), key=lambda item: item[0] not in AGENTS):
        own = COLOURS[names.index(agent["name"])] if agent["name"] in names else None
        colour = own if own and not used[own] else min(used, key=used.__getitem__)
        lines[label] = {"color": colour, "linestyle": ("-", "--", ":")[used[colour] % 3]}
        used[colour] += 1
    return {label: lines[label] for label in results.agents}


def score_by_steps(ax: Axes, by_agent: dict[str, Curves], lines: Lines) -> None:
    _scores(ax, by_agent, lines, lambda curves: curves.timesteps)
    ax.set_xlabel("environment steps")


def score_by_seconds(ax: Axes, by_agent: dict[str, Curves], lines: Lines) -> None:
    learners = {agent: curves for agent, curves in by_agent.items() if curves.trains}
    _scores(ax, learners or by_agent, lines, lambda curves: np.median(curves["seconds"], axis=0))
    ax.set_xlabel("seconds of training")


def late_training(ax: Axes, by_agent: dict[str, Curves], lines: Lines) -> None:
    """A logarithmic axis leaves the second half of training a tenth of the room."""
    _scores(ax, by_agent, lines, lambda curves: curves.timesteps, "linear")
    ax.set_xlabel("environment steps, evenly spaced")


def _scores(
    ax: Axes,
    by_agent: dict[str, Curves],
    lines: Lines,
    cost: Callable[[Curves], Any],
    scale: str = "log",
) -> None:
    for agent, curves in by_agent.items():
        # The untrained agent has no place on a logarithmic axis.
        x, (middle, low, high) = cost(curves)[1:], (part[1:] for part in curves.shown)
        ax.plot(x, middle, marker="o" if len(x) == 1 else "", linewidth=1.6, **lines[agent])
        ax.fill_between(x, low, high, color=lines[agent]["color"], alpha=0.13, linewidth=0)
        if curves.decline is not None:
            ax.plot(
                x[-1],
                middle[-1],
                "X",
                color=lines[agent]["color"],
                markeredgecolor="white",
                markersize=9,
            )
    ax.set_xscale(scale)
    if scale == "linear":
        ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.xaxis.set_minor_locator(NullLocator())
    _score_axis(ax, by_agent)


def _score_axis(ax: Axes, by_agent: dict[str, Curves]) -> None:
    curves = next(iter(by_agent.values()))
    best = curves.goal.optimal_steps if curves.seeks_food else curves.goal.optimal_return
    if curves.knows_optimum and best is not None:
        ax.axhline(best, color="#555", linestyle=":", linewidth=1)
    ax.set_ylabel("steps to food" if curves.seeks_food else "mean return")
    if not curves.seeks_food:
        return
    # Even near the best, and logarithmic far from it: the last 30% get about a third of the room.
    best = min(best or np.inf, *(each["mean_steps"].min() for each in by_agent.values()))
    worst = max(1.3 * best, *(each["mean_steps"][:, 1:].max() for each in by_agent.values()))
    unit = 0.07 * best
    ax.set_yscale(
        "function",
        functions=(lambda y: np.arcsinh((y - best) / unit), lambda z: best + unit * np.sinh(z)),
    )
    ticks = [float(f"{best * factor:.3g}") for factor in (1, 1.1, 1.3)]
    ticks += [y for y in (3, 5, 10, 20, 50, 100, 200, 500, 1000) if 1.7 * best < y <= worst]
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_ylim(best - 0.3 * unit, 1.15 * worst)


def by_setting(results: Results, setting: str) -> Figure:
    """The final score against a swept setting: a panel for each task, and a line for each agent."""
    swept = {label: a for label, a in results.agents.items() if setting in a["swept"]}
    values = list(dict.fromkeys(str(agent["swept"][setting]) for agent in swept.values()))
    families: dict[str, list[str]] = {}
    for label, agent in swept.items():
        others = (f"{name}={value}" for name, value in agent["swept"].items() if name != setting)
        families.setdefault(", ".join([agent["family"], *others]), []).append(label)
    lines = line_styles(results)

    def panel(ax: Axes, by_agent: dict[str, Curves], _: Lines) -> None:
        trained = [label for label, curves in by_agent.items() if not curves.untrained]
        for labels in families.values():
            if done := [label for label in labels if label in trained]:
                x = [values.index(str(swept[label]["swept"][setting])) for label in done]
                middle, low, high = np.array([by_agent[label].shown for label in done])[..., -1].T
                spread = np.nan_to_num(np.abs([middle - low, high - middle]))
                ax.errorbar(x, middle, spread, marker="o", capsize=3, **lines[labels[0]])
        ax.set_xticks(range(len(values)), map(one_line, values))
        ax.set_xlabel(one_line(setting))
        _score_axis(ax, by_agent)

    return all_tasks(
        results, panel, lines={name: lines[labels[0]] for name, labels in families.items()}
    )


def unbounded(ax: Axes, by_agent: dict[str, Curves], lines: Lines) -> None:
    _fitness(ax, by_agent, lines, 0)
    ax.set_ylabel("unbounded fitness")


def bounded(ax: Axes, by_agent: dict[str, Curves], lines: Lines) -> None:
    _fitness(ax, by_agent, lines, 1)
    ax.set(ylabel="win rate against random", ylim=(0, 1.02))


def _fitness(ax: Axes, by_agent: dict[str, Curves], lines: Lines, which: int) -> None:
    for agent, curves in by_agent.items():
        ax.plot(curves.fitness[which], linewidth=1.6, **lines[agent])
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_xlabel("checkpoint")


PANELS: dict[str, Panel] = {
    "return-by-steps": score_by_steps,
    "return-by-seconds": score_by_seconds,
    "late-training": late_training,
    "unbounded-fitness": unbounded,
    "bounded-fitness": bounded,
}


def one_task(results: Results, task: str, panel: Panel) -> Figure:
    figure = Figure(PANEL_INCHES)
    figure.subplots_adjust(0.18, 0.16, 0.95, 0.97)
    panel(figure.add_subplot(), results.curves[task], line_styles(results))
    return figure


def all_tasks(results: Results, *panels: Panel, lines: Lines | None = None) -> Figure:
    """Three tasks to a row, with a row for each of the panels, above one legend."""
    lines = lines or line_styles(results)
    columns = min(3, len(results.curves))
    rows = math.ceil(len(results.curves) / columns) * len(panels)
    names = [textwrap.fill(one_line(label), LEGEND_LETTERS * columns) for label in lines]
    measure, font = TextToPath().get_text_width_height_descent, FontProperties()
    widest = max(measure(line, font, False)[0] for name in names for line in name.split("\n"))
    fitting = int(72 * PANEL_INCHES[0] * columns / (KEY_POINTS + widest))
    legend_columns = min(len(lines), max(fitting, 1))
    legend_inches = 0.25 * math.ceil(sum(name.count("\n") + 1 for name in names) / legend_columns)
    width, height = PANEL_INCHES
    figure = Figure((width * columns, height * rows + legend_inches), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    for index, (task, by_agent) in enumerate(results.curves.items()):
        block, column = divmod(index, columns)
        for row, panel in enumerate(panels, start=block * len(panels)):
            ax = figure.add_subplot(grid[row, column], title=one_line(task))
            panel(ax, by_agent, lines)
    handles = [Line2D([], [], linewidth=2, **line) for line in lines.values()]
    figure.legend(handles, names, loc="outside lower center", ncols=legend_columns, frameon=False)
    return figure


def policy(maze: Record, actions: list[list[int]]) -> Figure:
    """A stored maze, with the action that was stored for each (row, column)."""
    from lcs_agents.policy_plot import draw_policy

    rows = list(maze["rows"])
    env = gym.make("CustomMaze-v0", layout=rows, torus=maze["torus"], moves=maze["moves"])
    figure = Figure((3, min(6, 3 * len(rows) / len(rows[0]))))
    ax = figure.add_axes((0.01, 0.01, 0.98, 0.98))
    draw_policy(env, {(row, column): action for row, column, action in actions}, ax)
    return figure


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
