"""Agents saved in older formats, as the present format would hold them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]

_ONLY_PLANNING = {"replay", "replay_size", "planning", "noise_allowance", "drafts"}
_PLANNING = _ONLY_PLANNING | {"population_size", "discovery", "gamma", "exploration", "tolerance"}
_PLANNING |= {"ga_threshold", "crossover_probability", "mutation_rate", "memory", "history"}
_PLANNING |= {"skip_repeats"}
_UNUSED = {"XCS": _ONLY_PLANNING | {"exploration"}, "ACS2": _ONLY_PLANNING | {"tolerance"}}
_DELETED = {"noise_allowance", "overbid_fine", "fixed_shares"}
_MOST_ENTRIES, _SMALLEST_LOG = 2**20, 2**17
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
        settings |= {"niches": False, "falloff": 1.0, "drop_loops": False}
    elif ours == "BucketBrigadeLCS":
        del settings["offspring_strength"]
    header["classes"] = [*(f":{name}" for name in users), ours]
    return header, arrays


def from_version_2(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It knew less of an observation's entries, and its agents learned on normalised values."""
    encoding = header["encoding"]
    count = sum(math.prod(part["shape"]) for part in encoding["parts"])
    if not 0 < count <= _MOST_ENTRIES:
        raise ValueError(f"its observations cannot have {count} entries")
    names = [f"obs[{entry}]" for entry in range(count)]
    bounds = encoding.get("low", [-1e100] * count), encoding.get("high", [1e100] * count)
    facts = [[low, high, False, False] for low, high in zip(*bounds, strict=True)]
    words, reads_numbers, reads_signs = [], "low" in encoding, False
    for channel, entries in _channels(encoding):
        feature, span = channel["feature"], channel["span"]
        if feature["kind"] != "symbols":
            names[entries[0]], reads_numbers = feature["name"], reads_numbers or not span
        else:
            reads_signs, span = reads_signs or not span, (0, 1)
            for entry, bit in zip(entries, channel["bits"], strict=True):
                names[entry] = bit[0]
            if any(code != meaning for code, meaning in feature["meanings"].items()):
                words.append([feature, entries])
        for entry in entries if span else ():
            facts[entry] = [*span, True, False]
    if len(set(names)) < count:
        names = [f"{name} ({entry})" for entry, name in enumerate(names)]
    signs = np.repeat([[1e30], [0], [1], [0], [1]], count, axis=1).tolist()  # as a `Scaling`
    described = {
        "arrays": [[part["path"], part["shape"]] for part in encoding["parts"]],
        "names": encoding.get("names") or encoding["options"].get("names") or names,
        "facts": facts,
        "words": words,
        # Without a recipe the env was wrapped, and the rules may be in a normaliser's units.
        "own_units": bool(header["env"]) or not reads_numbers,
        "scaling": signs if reads_signs and not reads_numbers else None,
    }
    header["encoding"] = described if "low" in encoding else encoding | {"entries": described}
    header["settings"] = {k: v for k, v in header["settings"].items() if k not in _DELETED}
    if "buffer_outcomes" in arrays:
        _log_planned_steps(arrays)
    return header, arrays


def _log_planned_steps(arrays: Arrays) -> None:
    """The planner kept the odds of each step's outcomes, and a whole log only while it pooled."""
    outcomes, counters = arrays.pop("buffer_outcomes"), arrays["buffer_counters"]
    if "pooling" in counters.dtype.names and counters["pooling"][0]:  # type: ignore[operator]
        old = arrays["buffer_log"]
        columns = {name: old[name] for name in old.dtype.names}  # type: ignore[union-attr]
        columns |= {"count": np.ones(len(old)), "half": np.arange(len(old), dtype="i4") % 2}
    else:
        used = int(counters["states"][0])
        outcomes, transitions = outcomes[:used], arrays["buffer_transitions"].T[:used]
        times = np.rint(outcomes["probability"] * transitions["visits"][..., None])
        times *= arrays["buffer_states"]["serial"][outcomes["state_id"]] == outcomes["serial"]
        halves = np.stack([np.ceil(times / 2), np.floor(times / 2)])
        half, state, action, outcome = places = np.argwhere(halves > 0).astype("i4").T
        found = outcomes[state, action, outcome]
        columns = {"state_id": state, "action": action, "count": halves[*places]}
        columns["half"] = (half + state + action) % 2
        columns |= {"following": found["state_id"], "ends": found["ends"]}
        columns["reward"] = transitions["reward"][state, action]
        columns["serial"] = np.full(len(state), counters["serial"][0])
    columns["came_by"] = np.full(len(columns["half"]), -1, "i4")
    log = _records(columns)
    room = max(2 * arrays["buffer_transitions"].size, _SMALLEST_LOG)
    log = log[np.argsort(-log["count"], kind="stable")[:room]]
    kept = {name: counters[name] for name in ("states", "serial", "hand", "passes")}
    kept |= {"logged": np.array([len(log)]), "next_review": arrays["totals"]["time"] + 1}
    arrays["buffer_log"] = log
    arrays["buffer_counters"] = _records(kept)


def _records(columns: Arrays) -> np.ndarray:
    return np.rec.fromarrays([*columns.values()], [(k, v.dtype) for k, v in columns.items()])


def _channels(encoding: Header) -> Iterator[tuple[Header, list[int]]]:
    """Each with its entries, counted through the whole observation."""
    start = 0
    for part in encoding["parts"]:
        for channel in part["channels"]:
            entries = [bit[1] for bit in channel["bits"]] or [channel["learning"]]
            yield channel, [start + entry for entry in entries]
        start += math.prod(part["shape"])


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
