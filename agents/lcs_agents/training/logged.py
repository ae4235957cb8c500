"""Steps that were logged elsewhere, as `learn_from` takes them."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.encoding.amounts import Amounts, AnyActions
from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.names import by_name, with_bare_names
from lcs_agents.envs import checked_reward


class LoggedSteps(NamedTuple):
    """A row for each step, with observations and actions in the agent's own form."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        """Whether each step begins a run, as it does unless it goes on from the one before."""
        jumps = (self.observations[1:] != self.next_observations[:-1]).any(axis=1)
        return np.concatenate([[True], jumps | (self.terminated | self.truncated)[:-1]])

    def episode_length(self, time_limit: int | None) -> tuple[int, bool]:
        """That of the longest episode, and whether a time limit ends it there.

        A run also ends at a gap. So without `truncated` or the env's own `time_limit`, runs show
        a limit only if most of those that just stop are of one length.
        """
        firsts = np.flatnonzero(self.starts)
        lengths = np.diff(firsts, append=len(self.rewards))
        longest, lasts = int(lengths.max()), firsts + lengths - 1
        if time_limit is not None and time_limit >= longest:
            return time_limit, True
        if self.truncated.any():
            return longest, bool(self.truncated[lasts[lengths == longest]].any())
        stopped = lengths[:-1][~self.terminated[lasts[:-1]]]
        return longest, longest > 1 and len(stopped) > 0 and np.median(stopped) == longest

    def in_order(self, order: Any) -> "LoggedSteps":
        """In that order, if that mends most of the breaks."""
        other = LoggedSteps(*(column[order] for column in self))
        return other if 2 * other.starts.sum() < self.starts.sum() else self

    def unshuffled(self) -> "LoggedSteps":
        """With each step after the one that led to it."""
        waiting, ends = defaultdict(list), self.terminated | self.truncated
        for step, observation in enumerate(self.observations):
            waiting[observation.tobytes()].append(step)
        reached = {each.tobytes() for each in self.next_observations[~ends]}
        order = []
        for first in sorted(waiting, key=reached.__contains__):
            while waiting[place := first]:
                while waiting[place]:
                    order.append(step := waiting[place].pop())
                    place = b"" if ends[step] else self.next_observations[step].tobytes()
        return self.in_order(order)


def logged_steps(entries: Entries, choices: AnyActions, given: Sequence[Any]) -> LoggedSteps:
    """Check all of a log, which is `given` column by column, before any of it is learned from."""
    if hasattr(given[0], "iterate_episodes") and all(column is None for column in given[1:]):
        given = _columns_of(given[0])
    columns = dict(zip(LoggedSteps._fields, given, strict=True))
    if missing := [name for name in LoggedSteps._fields[:-1] if columns[name] is None]:
        raise ValueError(
            f"{missing[0]} is missing; give a Minari dataset alone, or else "
            f"{', '.join(LoggedSteps._fields[:-1])} and, if it is known, truncated"
        )
    _check_indices(columns)
    with _blamed("rewards"):
        count = len(_table(columns["rewards"]))
    if columns["truncated"] is None:
        columns["truncated"] = np.zeros(count, bool)
    if isinstance(choices, Amounts):
        with _blamed("actions"):
            named = by_name(columns["actions"], choices.names)
        columns["actions"] = columns["actions"] if named is None else named
    readers = {"actions": choices.from_env, "rewards": checked_reward}
    read = {}
    for name in LoggedSteps._fields:
        if name.endswith("observations"):
            read[name] = _observations(name, columns[name], entries, count)
        else:
            read[name] = _each(name, columns[name], readers.get(name, _truth))
        if len(read[name]) != len(read["observations"]):
            raise ValueError(
                f"{name} has {len(read[name])} entries and observations "
                f"{len(read['observations'])}; each needs one for every step"
            )
    if isinstance(choices, Amounts):
        _warn_if_scaled(read["actions"], choices)
    return LoggedSteps(**read).in_order(slice(None, None, -1))


def _columns_of(dataset: Any) -> list[Any]:
    """Minari keeps an episode's observations in one array, which has one more than its steps."""
    if not (episodes := list(dataset.iterate_episodes())):
        raise ValueError("the dataset has no episodes")

    def joined(parts: list[Any], rows: slice = slice(None)) -> Any:
        if isinstance(parts[0], Mapping):
            return {key: joined([part[key] for part in parts], rows) for key in parts[0]}
        if isinstance(parts[0], tuple):
            return tuple(joined(list(same), rows) for same in zip(*parts, strict=True))
        return np.concatenate([part[rows] for part in parts])

    observations, actions, rewards, terminated, truncated = (
        [getattr(episode, name) for episode in episodes]
        for name in ("observations", "actions", "rewards", "terminations", "truncations")
    )
    before, after = (joined(observations, rows) for rows in (slice(-1), slice(1, None)))
    return [before, joined(actions), joined(rewards), after, joined(terminated), joined(truncated)]


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _check_indices(columns: Mapping[str, Any]) -> None:
    """Rows are paired by their places, which pandas would not do."""
    indices = [(name, each.index) for name, each in columns.items() if hasattr(each, "iloc")]
    for name, index in indices[1:]:
        first_name, first = indices[0]
        if not index.equals(first) and index.sort_values().equals(first.sort_values()):
            raise ValueError(
                f"{name} has the rows of {first_name} in another order; sort them alike"
            )


def _table(column: Any) -> np.ndarray:
    if not np.ndim(column):
        raise ValueError(f"it is {column!r:.80}; expected an entry for each step")
    return np.asarray(column)


def _observations(name: str, given: Any, entries: Entries, count: int) -> np.ndarray:
    with _blamed(name):
        if _is_by_step(given, entries, count):
            return entries.checked(np.array([entries.one(obs) for obs in given]))
        given = with_bare_names(given, entries.names)
        rows, is_batch = entries.batch(_squeezed(given, entries))
        if is_batch and len(rows):
            return entries.checked(rows)
    raise ValueError(f"{name} must hold a row for each step, and at least one")


def _is_by_step(given: Any, entries: Entries, count: int) -> bool:
    """Whether it lists whole observations. A tuple may also hold a column for each part."""
    is_listed = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    if not (is_listed and len(given)):
        return False
    if len(given) != len({array.path[0] for array in entries.arrays if array.path}):
        return True
    return len(given) == count and not hasattr(next(iter(given)), "shape")


def _squeezed(given: Any, entries: Entries) -> Any:
    """Without the axes of length 1 that a replay buffer of one env has."""

    def of_shape(values: Any, shape: tuple[int, ...]) -> Any:
        if np.ndim(values) > len(shape) + 1 and np.size(values) == len(values) * np.prod(shape):
            return np.asarray(values).reshape(-1, *shape)
        return values

    shapes = dict(entries.arrays)
    if () in shapes:
        return given if isinstance(given, Mapping) else of_shape(given, shapes[()])
    if not isinstance(given, Mapping):
        return given
    return {k: of_shape(v, shapes[k,]) if (k,) in shapes else v for k, v in given.items()}


def _each(name: str, given: Any, read: Callable[[Any], Any]) -> np.ndarray:
    with _blamed(name):
        table = _table(given)
    values = []
    try:
        for value in table:
            values.append(read(value))
    except ValueError as error:
        raise ValueError(f"{name}[{len(values)}]: {error}") from None
    return np.array(values)


def _truth(value: Any) -> bool:
    if np.size(value) != 1 or np.ravel(value)[0] not in (0, 1):
        raise ValueError(f"{value!r:.80} is not True or False")
    return bool(np.ravel(value)[0])


def _warn_if_scaled(amounts: np.ndarray, box: Amounts) -> None:
    fills_unit_range = np.allclose([amounts.min(axis=0), -amounts.max(axis=0)], -1, atol=0.02)
    if fills_unit_range and not np.allclose(np.r_[box.low, np.negative(box.high)], -1, atol=0.05):
        warnings.warn(
            "the actions run from -1 to 1, though their bounds are wider. If they come from SAC's "
            "or TD3's buffer, they are scaled: pass model.policy.unscale_action(actions)",
            stacklevel=4,
        )
