"""A policy over two of its inputs."""

import math
import textwrap
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.short.program import Compiled
from lcs_agents.short.rule_list import RuleList
from lcs_agents.short.rules import Source
from lcs_agents.short.seen import SAMPLE_SIZE, Seen, shown
from lcs_gym import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = 200
_NO_BOUND = 1e30  # envs declare the largest single-precision number where they mean infinity
Columns = dict[Source, np.ndarray]


def draw_rules(
    rules: RuleList, seen: Seen | None, axes: tuple[Any, Any], ax: "Axes | None"
) -> "Axes":
    """Over what was `seen`, whose sample gives the dots, or else over the declared bounds.

    A derived input follows the axes, unless it has memory. The others are held at their medians.
    """
    columns = _columns(rules, seen or _declared(rules))
    chosen = _chosen(rules, columns, axes)
    given = list(dict.fromkeys([*rules.entries.names, *chosen, *_remembering(rules, columns)]))
    medians = {source: _median(columns[source][2:]) for source in given}
    points = np.tile(list(medians.values()), (_CELLS, _CELLS, 1))
    extent = [0.0, 1.0, 0.0, 1.0]
    for axis, source in enumerate(chosen):
        values, extent[2 * axis : 2 * axis + 2] = _grid(columns[source])
        points[..., given.index(source)] = values[:, None] if axis else values
    parts = rules.entries, rules.actions, rules.inputs, rules.bans, rules.rules
    pinned = Compiled(*parts, also_given=given[len(rules.entries) :])
    actions = pinned.act(points.reshape(_CELLS**2, -1)).actions.reshape(_CELLS, _CELLS, -1)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
    _draw_actions(ax, rules.actions, actions[..., 0], extent)
    ax.set_xlabel(plain(_name(rules, chosen[0])))
    if len(chosen) == 1:
        ax.set_yticks([])
    else:
        ax.set_ylabel(plain(_name(rules, chosen[1])))
        if seen:
            dots = (columns[source][2:] for source in chosen)
            ax.plot(*dots, ".", color="black", markersize=2, alpha=0.4)
    read = _reached(rules, _read(rules), given)
    held = [f"{_name(rules, s)} = {shown(medians[s])}" for s in given if s in read - {*chosen}]
    if held:
        ax.set_title(plain(textwrap.fill(f"held at {', '.join(held)}", 80)), fontsize="small")
    return ax


def shown_inputs(rules: RuleList) -> dict[str, int]:
    """The slot of each input by its name, without a `total` or `previous` that has another."""
    slots = rules.compiled.slots.items()
    return {rules.input_names[slot]: slot for source, slot in slots if source not in rules.aliases}


def plain(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads what is between two as a formula


def _draw_actions(ax: "Axes", actions: AnyActions, taken: np.ndarray, extent: list[float]) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    area: Any = {"extent": extent, "origin": "lower", "aspect": "auto"}
    if isinstance(actions, Amounts):
        low, high = (b[0] if abs(b[0]) < _NO_BOUND else None for b in (actions.low, actions.high))
        image = ax.imshow(taken, "coolwarm", vmin=low, vmax=high, **area)
        ax.figure.colorbar(image, ax=ax, label=plain(actions.names[0]))
        return
    used, shades = np.unique(taken.astype(int), return_inverse=True)
    palette = colormaps["Set2"] if len(used) <= 8 else colormaps["turbo"].resampled(len(used))
    colours = palette(np.arange(len(used)))
    ax.imshow(shades.reshape(taken.shape), ListedColormap(colours), interpolation="nearest", **area)
    keys = [Patch(color=colour) for colour in colours]
    names = [plain(actions.names[choice]) for choice in used]
    ax.legend(keys, names, loc="upper left", bbox_to_anchor=(1, 1))


def _declared(rules: RuleList) -> Seen:
    """First steps of episodes, spread evenly between the env's bounds."""
    names, facts, read = rules.entries.names, rules.entries.facts, _reached(rules, _read(rules))
    is_bounded = (facts["low"] > -_NO_BOUND) & (facts["high"] < _NO_BOUND)
    if open_ended := [names[i] for i in np.flatnonzero(~is_bounded) if names[i] in read]:
        raise ValueError(
            f"the plot needs a range for {', '.join(open_ended)}, and the observation space "
            "declares none; give the policy a single env to play, with set_env"
        )
    low, high = np.where(is_bounded, [facts["low"], facts["high"]], 0)
    rows = np.random.default_rng(0).permuted(np.linspace(low, high, SAMPLE_SIZE - 1), axis=0)
    rows = np.where(facts["whole"], rows.round(), rows)
    return Seen.of(rules.input_names, rules.compiled.act(rows, all_slots=True).slots)


def _columns(rules: RuleList, seen: Seen) -> Columns:
    """For each input that was seen: its lowest value, its highest, and then the sample."""
    by_name = dict(zip(seen.names, np.vstack([seen.ranges, seen.sample]).T, strict=True))
    names = {source: _name(rules, source) for source in rules.compiled.slots}
    return {source: by_name[name] for source, name in names.items() if name in by_name}


def _name(rules: RuleList, source: Source) -> str:
    return rules.aliases.get(source) or rules.input_names[rules.compiled.slots[source]]


def _read(rules: RuleList) -> list[Source]:
    return [source for rule in (*rules, *rules.bans) for source in rule.sources()]


def _reached(
    rules: RuleList, sources: Iterable[Source], given: Collection[Source] = ()
) -> set[Source]:
    """These, and the inputs that they are sums of, as far back as those that are `given`."""
    found = set(sources)
    for name, each in reversed(rules.inputs):
        if name in found and name not in given:
            found.update(source for _, source in each.terms)
    return found


def _remembering(rules: RuleList, columns: Columns) -> list[Source]:
    """Each `total` and `previous`, or else the sum that holds it, if only that was seen."""
    sums = [name for name, each in rules.inputs if any(s not in columns for _, s in each.terms)]
    return [source for source in columns if not isinstance(source, str) or source in sums]


def _chosen(rules: RuleList, columns: Columns, axes: tuple[Any, Any]) -> list[Source]:
    """Where none is named, those that weigh most in the rules, and are not made of each other."""
    meant = {name: source for source, name in rules.aliases.items()}
    known = {_name(rules, source): source for source in columns} | meant
    numbered = {i: known[name] for i, name in enumerate(shown_inputs(rules)) if name in known}
    found: dict[Any, Source] = dict(zip(rules.entries.places, rules.entries.names, strict=True))
    found.update([*known.items(), *numbered.items()])
    for given in axes:
        if given is not None and given not in found:
            raise ValueError(f"there is no input {given!r}; {checks.advice(str(given), known)}")
    chosen = [found.get(given) for given in axes]
    if chosen[0] is not None and chosen[0] == chosen[1]:
        name = _name(rules, chosen[0])
        raise ValueError(f"both axes are {name!r}; choose two different inputs")
    weights = dict.fromkeys(known.values(), 0.0)
    for rule in rules:
        for each in (*(condition.left for condition in rule.conditions), *rule.amounts):
            terms = [(w, known[_name(rules, s)]) for w, s in each.terms if s in columns]
            spreads = {source: abs(weight) * columns[source][2:].std() for weight, source in terms}
            for source, spread in spreads.items():
                weights[source] += spread / (sum(spreads.values()) or 1)
    for source in sorted(weights, key=lambda source: -weights[source]):
        others = [other for other in chosen if other is not None]
        is_tied = source in _reached(rules, others) or _reached(rules, [source]) & {*others}
        if None in chosen and not is_tied:
            chosen[chosen.index(None)] = source
    return [source for source in chosen if source is not None]


def _median(sample: np.ndarray) -> float:
    """A value that occurred, with only the digits that count beside the sample's range."""
    median, spread = float(np.sort(sample)[len(sample) // 2]), np.ptp(sample)
    return round(median, max(0, 2 - math.floor(math.log10(spread)))) if spread else median


def _grid(column: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """The value in each cell, and the outer edges. An input of whole numbers takes no others."""
    is_whole = (column == column.round()).all()
    margin = 0.5 if is_whole else 0.03 * np.ptp(column) or 0.5
    edges = np.linspace(column.min() - margin, column.max() + margin, _CELLS + 1)
    values = (edges[1:] + edges[:-1]) / 2
    return values.round() if is_whole else values, (edges[0], edges[-1])
