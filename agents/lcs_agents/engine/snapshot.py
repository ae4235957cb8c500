"""Moving rules and learned state between NumPy and the engine.

Kernels check no index, so whatever comes from outside is checked, or rebuilt, here.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine import sum_tree
from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.population import CARE, CHANGE, VALUE, Population
from lcs_agents.engine.state import LARGEST, Method, State


def read_rules(population: Population, only_matched: bool) -> tuple[np.ndarray, NDArray[np.uint8]]:
    rules, words = population.rules, int(population.totals["words"][0])
    among = population.found if only_matched else population.slices[-1]
    slots = np.flatnonzero(unpack(among[:words], 64 * words))
    if only_matched:
        slots = slots[population.allowed[rules["action"][slots]] > 0]
    slots = slots[np.argsort(rules["serial"][slots])]
    return rules[slots], unpack(population.patterns[slots], population.length)


def write_rules(
    method: Method, population: Population, records: np.ndarray, patterns: NDArray[np.uint8]
) -> None:
    count = len(records)
    population.rules[:count] = records
    population.rules["serial"][:count] = np.arange(count)
    population.patterns[:count, : patterns.shape[1]] = pack(patterns)
    population.totals["serial"] = count
    population.totals["worth"] = records[method.worth].sum()
    _check_rules(method, population)
    _index_rules(population)


def arrays(state: State, whole: bool = False) -> dict[str, np.ndarray]:
    """Unless `whole`, without the slots after the last rule."""
    population, slots = state.population, len(state.population.matches)
    used = None if whole else 64 * int(population.totals["words"][0])
    return {
        "rules": population.rules[:used],
        "patterns": population.patterns[:used],
        "bounds": population.sum_trees[:, slots:][:, :used],
        "totals": population.totals,
        "rng": state.rng,
    }


def restore(method: Method, state: State, saved: Mapping[str, np.ndarray]) -> None:
    copy_saved(arrays(state, whole=True), saved)
    _check_rules(method, state.population)
    _index_rules(state.population)


def copy_saved(targets: Mapping[str, np.ndarray], saved: Mapping[str, np.ndarray]) -> None:
    """Copy each saved array into its target's first rows. Records are copied field by field, so
    a field that is newer than the file keeps its initial value."""
    for name, array in targets.items():
        other = saved[name]
        if other.ndim != array.ndim or np.greater(other.shape, array.shape).any():
            raise ValueError(f"the array {name!r} does not fit the settings")
        corner = array[tuple(map(slice, other.shape))]
        columns = {"value": (corner, other)}
        if array.dtype.names:
            fields = set(array.dtype.names).intersection(other.dtype.names)  # type: ignore[arg-type]
            columns = {field: (corner[field], other[field]) for field in fields}
        for field, (target, values) in columns.items():
            np.copyto(target, values, casting="equiv")
            if values.dtype.kind == "f":
                within(f"{name} {field}", values, -LARGEST, LARGEST)


def within(name: str, values: Any, lowest: float, highest: float) -> None:
    if np.size(values) and not lowest <= float(np.min(values)) <= float(np.max(values)) <= highest:
        worst = np.min(values) if np.min(values) < lowest else np.max(values)
        raise ValueError(f"{name} is {worst:g}; it must be from {lowest:g} to {highest:g}")


def check_figure(
    method: Method, field: str, values: np.ndarray, name: str, label: Callable[[int], str]
) -> None:
    """Refuse the first rule whose `field`, which users know as `name`, the kernels cannot take."""
    lowest, highest = method.range_of(field)
    is_whole = method.rule[field].kind != "f"
    fits = (lowest <= values) & (values <= highest)
    if is_whole:
        fits &= values == np.floor(values)
    if not fits.all():
        index = int(np.argmin(fits))
        raise ValueError(
            f"{label(index)} has {name} {values[index]:.15g}; {method.name} expects a "
            f"{'whole ' * is_whole}number from {lowest:g} to {highest:g}"
        )


def _check_rules(method: Method, population: Population) -> None:
    rules, patterns = population.rules[: len(population.matches)], population.patterns
    within("a rule's action", population.rules["action"], 0, population.choices - 1)
    within("a rule's numerosity", rules["numerosity"], 0, len(rules))
    within("the number of rules", rules["numerosity"].sum(), 0, population.size)
    living = rules[rules["numerosity"] > 0]
    living = living[np.argsort(living["serial"])]
    for field, _ in (*method.lowest, *method.highest):
        check_figure(method, field, living[field], field, lambda index: f"rule {index + 1}")
    outside = ~pack(np.ones(population.length, np.uint8))
    live = patterns[np.flatnonzero(rules["numerosity"])]  # a child may have been left half made
    unspecified = live[:, VALUE : CHANGE + 1] & ~live[:, CARE : CARE + 1]
    if (patterns & outside).any() or unspecified.any():
        raise ValueError("a rule has a value or an effect at a position that it does not specify")


def _index_rules(population: Population) -> None:
    """Derive the slices, the sum trees and the counts from the rules."""
    slots, length = len(population.matches), population.length
    rules = population.rules[:slots]
    alive = rules["numerosity"] > 0
    words = int(np.flatnonzero(alive).max(initial=-1)) // 64 + 1
    used = alive[: 64 * words]
    care, value = (
        unpack(population.patterns[: 64 * words, plane], length).T & used for plane in (CARE, VALUE)
    )
    slices = population.slices
    slices[: 2 * length], slices[2 * length :] = -1, 0
    slices[0 : 2 * length : 2, :words] = ~pack(value)
    slices[1 : 2 * length : 2, :words] = ~pack(care ^ value)
    for choice in range(population.choices):
        slices[2 * length + choice] = pack(alive & (rules["action"] == choice))
    slices[-1] = pack(alive)
    for tree in population.sum_trees:
        tree[slots:] = alive * np.where(tree[slots:] > 0, tree[slots:], sum_tree.UNKNOWN)
        sum_tree.add_up(tree)
    totals = population.totals
    totals["size"], totals["words"], totals["first_free"] = rules["numerosity"].sum(), words, 0
