"""A policy over two of its inputs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.short.rule_list import RuleList
from lcs_gym import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS, _DOTS = 200, 500


def draw_rules(
    rules: RuleList, states: np.ndarray, inputs: tuple[Any, Any], ax: "Axes | None"
) -> "Axes":
    """Over the range of `states`, some of which are dots. Other inputs are at their medians."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    across, up = _chosen(rules, states, inputs)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
    points = np.tile(np.median(states, axis=0), (_CELLS, _CELLS, 1))
    xs = _range(states[:, across])
    ys = np.linspace(0, 1, _CELLS) if up is None else _range(states[:, up])
    points[..., across] = xs
    if up is not None:
        points[..., up] = ys[:, None]
    acts = np.array([[rules.act(point) for point in row] for row in points.tolist()])
    area: Any = {"extent": (xs[0], xs[-1], ys[0], ys[-1]), "origin": "lower", "aspect": "auto"}
    names = [_plain(name) for name in rules.actions.names]
    if isinstance(rules.actions, Amounts):
        low, high = rules.actions.low[0], rules.actions.high[0]
        image = ax.imshow(acts[..., 0], "coolwarm", vmin=low, vmax=high, **area)
        ax.figure.colorbar(image, ax=ax, label=names[0])
    else:
        used, shades = np.unique(acts, return_inverse=True)
        colours = colormaps["Set2"](np.arange(len(used)) % 8)
        ax.imshow(shades, ListedColormap(colours), interpolation="nearest", **area)
        keys = [Patch(color=colour) for colour in colours]
        ax.legend(keys, [names[each] for each in used], loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_xlabel(_plain(rules.names[across]))
    if up is None:
        ax.set_yticks([])
    else:
        dots = states[:: -(-len(states) // _DOTS)]
        ax.plot(dots[:, across], dots[:, up], ".", color="black", markersize=2, alpha=0.4)
        ax.set_ylabel(_plain(rules.names[up]))
    return ax


def _chosen(rules: RuleList, states: np.ndarray, inputs: tuple[Any, Any]) -> tuple[int, int | None]:
    """Where none is named, those that weigh most in the rules."""
    names, weight = rules.names, np.zeros(len(rules.names))
    for rule in rules:
        for each in (*(test.left for test in rule.conditions), *rule.amounts):
            spreads = {entry: abs(slope) * states[:, entry].std() for slope, entry in each.terms}
            weight[list(spreads)] += np.divide(list(spreads.values()), sum(spreads.values()) or 1)
    for given in inputs:
        if given not in (None, *names, *range(len(names))):
            raise ValueError(f"there is no input {given!r}; {checks.advice(str(given), names)}")
    named = [names.index(given) if given in names else given for given in inputs]
    if named[0] is not None and named[0] == named[1]:
        raise ValueError(f"both axes are {names[named[0]]!r}; choose two different inputs")
    others = (entry for entry in np.argsort(-weight, kind="stable").tolist() if entry not in named)
    across, up = (next(others, None) if entry is None else entry for entry in named)
    return (up or 0, None) if across is None else (across, up)


def _range(values: np.ndarray) -> np.ndarray:
    margin = 0.03 * np.ptp(values) or 0.5
    return np.linspace(values.min() - margin, values.max() + margin, _CELLS)


def _plain(name: str) -> str:
    return name.replace("$", r"\$")  # matplotlib reads what is between two as a formula
