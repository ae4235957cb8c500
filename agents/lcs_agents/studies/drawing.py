"""The few kinds of panel that the studies draw, in the comparison's style."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from lcs_agents.bench.report.plots import COLOURS, PANEL_INCHES
from lcs_agents.bench.statistics import interquartile_mean

PALETTE = [COLOURS[index] for index in (7, 0, 5, 1, 6, 11)]


def panels(count: int, columns: int = 3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width, height = PANEL_INCHES
    figure = Figure((width * max(columns, 1.4), height * rows + 0.3), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)


def curves(ax: Axes, x: Sequence[int], lines: Mapping[str, ArrayLike], **labels: Any) -> None:
    """Each `[seed, x]` as its interquartile mean, in its 95% interval. A line may end early."""
    for colour, (label, scores) in zip(PALETTE, lines.items(), strict=False):
        middle, low, high = interquartile_mean(np.transpose(scores))
        ax.plot(x[: len(middle)], middle, color=colour, label=label, linewidth=1.6)
        ax.fill_between(x[: len(middle)], low, high, color=colour, alpha=0.15, linewidth=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.set(**labels)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_locator(NullLocator())
    if ax.get_yscale() == "log":
        bottom, top = ax.get_ylim()
        ax.set_yticks([y for y in (1, 2, 3, 5, 10, 20, 50, 100) if bottom <= y <= top])


def bars(ax: Axes, groups: Sequence[str], heights: Mapping[str, ArrayLike], **labels: Any) -> None:
    width = 0.8 / len(heights)
    for index, (label, values) in enumerate(heights.items()):
        x = np.arange(len(groups)) - 0.4 + (index + 0.5) * width
        drawn = ax.bar(x, values, width, color=PALETTE[index], label=label)
        ax.bar_label(drawn, fmt=lambda value: f"{round(value, 2):.3g}", fontsize=7)
    ax.set_xticks(range(len(groups)), groups)
    ax.set(**labels)


def reference(ax: Axes, value: float, label: str, style: str = ":") -> None:
    ax.axhline(value, color="#555", linestyle=style, linewidth=1, label=label)


def with_legend(figure: Figure) -> Figure:
    """One legend for all panels, in which a label stands once."""
    handles: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    columns = min(len(handles), int(figure.get_figwidth() / 1.9))
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )
    return figure
