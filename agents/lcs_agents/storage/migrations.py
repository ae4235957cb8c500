"""Agents saved in older formats, as the present format would hold them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

_ONLY_PLANNING = {"replay", "replay_size", "planning", "noise_allowance", "drafts"}
_PLANNING = _ONLY_PLANNING | {"population_size", "discovery", "gamma", "exploration", "tolerance"}
_PLANNING |= {"ga_threshold", "crossover_probability", "mutation_rate", "memory", "history"}
_PLANNING |= {"skip_repeats"}
_UNUSED = {"XCS": _ONLY_PLANNING | {"exploration"}, "ACS2": _ONLY_PLANNING | {"tolerance"}}
_NEW_NAMES = {"places": "states", "place": "state_id", "steps": "transitions", "ledger": "counters"}


def size_of_version_1(top: Header) -> int:
    return sum(
        abs(math.prod(map(int, shape))) * _dtype(dtype).itemsize
        for dtype, shape in top["arrays"].values()
    )


def from_version_1(top: Header, content: Callable[[str], bytes]) -> tuple[Header, Arrays]:
    """Its arrays were raw bytes without the zeros at their end, and `XCS` and `ACS2` with replay
    were the method that is now `PlanningLCS`."""
    header, arrays = dict(top["agent"]), {}
    for name, (dtype, shape) in top["arrays"].items():
        array, data = np.zeros(shape, _dtype(dtype)), content(f"arrays/{name}")
        array.reshape(-1).view(np.uint8)[: len(data)] = np.frombuffer(data, np.uint8)
        if stored := name.partition("stored_")[2]:
            name = f"buffer_{_NEW_NAMES.get(stored, stored)}"
            if array.dtype.names:
                array.dtype.names = tuple(_NEW_NAMES.get(n, n) for n in array.dtype.names)
        arrays[name] = array
    *users, ours = header["classes"]
    settings, has_vital = header["settings"], _declare_vital(header["encoding"])
    if ours == "XCS":
        settings["skip_repeats"] = True
    if ours in _UNUSED and settings["replay"]:
        settings = {name: settings[name] for name in _PLANNING & settings.keys()}
        header |= {"settings": settings | {"anticipate": ours == "ACS2"}, "preset": None}
        header["formerly"], ours = ours, "PlanningLCS"
        if not has_vital:  # any bit of that name used to pair its states
            arrays["buffer_states"]["twin"] = np.arange(len(arrays["buffer_states"]))
    elif ours in _UNUSED:
        header["settings"] = {k: v for k, v in settings.items() if k not in _UNUSED[ours]}
    elif ours == "ProportionalLCS":
        settings |= {"niches": False, "falloff": 1.0, "fixed_shares": False, "drop_loops": False}
    elif ours == "BucketBrigadeLCS":
        del settings["offspring_strength"]
    header["classes"] = [*(f":{name}" for name in users), ours]
    return header, arrays


def _declare_vital(encoding: Header) -> bool:
    """Mark the bit that one of our tasks declared as vital, and say if there is one."""
    channels = [channel for part in encoding["parts"] for channel in part["channels"]]
    for channel in channels:
        feature = channel["feature"]
        channel["vital"] = feature["name"] == "vital" and feature.get("phrase") == "{value}"
    return any(channel["vital"] for channel in channels)


def _dtype(description: Any) -> np.dtype:
    if isinstance(description, list):
        return np.dtype((_dtype(description[0]), tuple(description[1])))
    if isinstance(description, dict):
        fields: Any = description | {"formats": [_dtype(f) for f in description["formats"]]}
        return np.dtype(fields)
    if np.dtype(description).kind not in "biuf":
        raise ValueError(f"an array holds {description!r}; only numbers can be stored")
    return np.dtype(description)
