"""Moving rules and learned state between NumPy and the engine.

Kernels check no index, so whatever comes from outside is checked, or rebuilt, here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lcs_agents.engine import lottery
from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.experience import Experience
from lcs_agents.engine.population import CARE, CHANGE, VALUE, Population
from lcs_agents.engine.state import Method, State

_LARGEST = 1e150  # a figure's square must stay finite
_STORED_EXPERIENCE = ("situations", "places", "steps", "outcomes", "slices", "lookup", "ledger")


def read_rules(population: Population) -> tuple[np.ndarray, NDArray[np.uint8]]:
    rules = population.rules[: len(population.matches)]
    slots = np.flatnonzero(rules["numerosity"])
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


def arrays(state: State) -> dict[str, np.ndarray]:
    population = state.population
    named = {
        "rules": population.rules,
        "patterns": population.patterns,
        "bounds": population.lotteries[:, len(population.matches) :],
        "totals": population.totals,
        "rng": state.rng,
    }
    if state.experience is not None:
        named |= {f"stored_{name}": getattr(state.experience, name) for name in _STORED_EXPERIENCE}
    return named


def restore(method: Method, state: State, saved: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays(state).items():
        other = saved.get(name)
        if other is None or (other.shape, other.dtype) != (array.shape, array.dtype):
            raise ValueError(f"the array {name!r} is missing or does not fit the settings")
        for field in other.dtype.names or (None,):
            values = other[field] if field else other
            if values.dtype.kind == "f":
                _within(f"{name} {field or 'value'}", values, -_LARGEST, _LARGEST)
        array[...] = other
    _check_rules(method, state.population)
    _index_rules(state.population)
    if state.experience is not None:
        _check_experience(state.experience)


def _within(name: str, values: Any, lowest: float, highest: float) -> None:
    if np.size(values) and not lowest <= np.min(values) <= np.max(values) <= highest:
        worst = np.min(values) if np.min(values) < lowest else np.max(values)
        raise ValueError(f"{name} is {worst:g}; it must be from {lowest:g} to {highest:g}")


def _check_rules(method: Method, population: Population) -> None:
    rules, patterns = population.rules[: len(population.matches)], population.patterns
    _within("a rule's action", population.rules["action"], 0, population.choices - 1)
    _within("a rule's numerosity", rules["numerosity"], 0, len(rules))
    _within("the number of rules", rules["numerosity"].sum(), 0, population.size)
    for field, lowest in method.lowest:
        _within(f"a rule's {field}", rules[field][rules["numerosity"] > 0], lowest, _LARGEST)
    outside = ~pack(np.ones(population.length, np.uint8))
    live = patterns[np.flatnonzero(rules["numerosity"])]  # a draft may have been left half made
    unspecified = live[:, VALUE : CHANGE + 1] & ~live[:, CARE : CARE + 1]
    if (patterns & outside).any() or unspecified.any():
        raise ValueError("a rule has a value or an effect at a position that it does not specify")


def _index_rules(population: Population) -> None:
    """Derive the slices, the lotteries and the counts from the rules."""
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
    for tree in population.lotteries:
        tree[slots:] = alive * np.where(tree[slots:] > 0, tree[slots:], lottery.UNKNOWN)
        lottery.add_up(tree)
    totals = population.totals
    totals["size"], totals["words"], totals["first_free"] = rules["numerosity"].sum(), words, 0


def _check_experience(experience: Experience) -> None:
    ledger, size = experience.ledger[0], len(experience.places)
    _within("the number of stored situations", ledger["places"], 0, size)
    _within("the replay cursor", ledger["replay_cursor"], 0, ledger["places"])
    _within("the eviction hand", ledger["hand"], 0, size - 1)
    _within("the search count", ledger["search"], 0, 2**62)
    _within("the first fruitless search", ledger["fruitless"], 0, ledger["search"] + 1)
    _within("a stored twin", experience.places["twin"], 0, size - 1)
    _within("a stored action", experience.places["first_action"], 0, len(experience.steps) - 1)
    _within("a stored outcome", experience.outcomes["place"], 0, size - 1)
    _within("a look-up entry", experience.lookup, 0, size)
