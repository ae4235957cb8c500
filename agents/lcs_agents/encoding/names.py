"""The names of entries and actions, and tables whose columns bear them."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from lcs_agents.envs import Path, own_attribute


def entry_names(path: Path, shape: tuple[int, ...]) -> list[str]:
    stem = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
    stem = stem[1:] if stem.startswith(".") else f"obs{stem}"
    if shape in ((), (1,)):
        return [stem]
    return [f"{stem}{list(index)}" for index in np.ndindex(shape)]


def checked_names(option: str, names: Any, number: int) -> tuple[str, ...]:
    is_list = isinstance(names, Iterable) and not isinstance(names, str | set | frozenset)
    listed = tuple(map(str, names)) if is_list else ()
    if not len(listed) == len(set(listed)) == number:
        raise ValueError(f"{option} is {names!r:.200}; expected a list of {number} different names")
    return listed


def distinct_names(names: Iterable[Any]) -> tuple[str, ...]:
    """A name that comes again gets a number."""
    texts = list(map(str, names))
    taken, found = set(texts), dict[str, None]()
    for name in texts:
        if name in found:
            name = next(new for n in count(2) if (new := f"{name} {n}") not in taken)
            taken.add(name)
        found[name] = None
    return tuple(found)


def declared_names(layer: Any, attribute: str, number: int) -> tuple[str, ...] | None:
    """Those that this layer of an env gives in that attribute."""
    names = own_attribute(layer, attribute)
    if isinstance(names, str) or not isinstance(names, Iterable):
        return None
    if len(names := distinct_names(names)) != number:
        warnings.warn(
            f"{attribute} has {len(names)} names where {number} are needed, so they are not used",
            stacklevel=2,
        )
        return None
    return names


def by_name(table: Any, names: Sequence[str]) -> np.ndarray | None:
    """The named columns of a DataFrame, Series, record array or dict, in the order of `names`.

    None means that its columns are to be read by their places.
    """
    if isinstance(table, np.ndarray | np.void):
        labels = table.dtype.names or ()
    else:
        labels = list(table.keys()) if hasattr(table, "keys") else ()
    plain = {_plain(label): label for label in labels}
    found = [name if name in labels else plain.get(_plain(name)) for name in names]
    if None not in found and len(set(found)) == len(names):
        columns = [np.asarray(table[label]) for label in found]
        if len({column.shape for column in columns}) > 1 or columns[0].ndim > 1:
            raise ValueError(f"each of {', '.join(names)} must be one number, or one column")
        return np.stack(columns, axis=-1)
    moved = (label not in (None, own) for label, own in zip(found, labels, strict=False))
    if any(moved) or (isinstance(table, Mapping) and any(found)):
        missing = [name for name, label in zip(names, found, strict=True) if label is None]
        raise ValueError(
            f"the columns are {', '.join(map(str, labels)):.200}, and none is named "
            f"{(missing or names)[0]!r}; use the names {', '.join(names):.200}, or a plain array"
        )
    return None


def with_bare_names(table: Any, names: Sequence[str]) -> Any:
    """A DataFrame whose labels each hold one of the names, as `next_speed` does, under those."""
    found = []
    for label in getattr(table, "columns", ()):
        held = [name for name in names if f" {_plain(name)} " in f" {_plain(label)} "]
        found.append(max(held, key=len, default=""))
    return table.set_axis(found, axis=1) if sorted(found) == sorted(names) else table


def _plain(label: Any) -> str:
    return str(label).replace("_", " ").strip().casefold()
