"""Learning where an env's mask forbids an action, so that a policy can do without the mask."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from lcs_agents.encoding.entries import Entries
from lcs_agents.encoding.thresholds import roundest
from lcs_agents.short.rules import Condition, Interval, ShortRule, Sum

MOST_ROWS, MOST_VALUES = 20_000, 2**21
#: A mask follows from the observation if it has switched this often for each test that explains
#: it. One that is random, or hangs on something unseen, takes a new test for most switches.
SWITCHES_A_TEST = 4
_MOST_TERMS = 4
_MARGIN = (0.01, 0.03)  # of the gap to the forbidden values: a ban reaches almost across it


class _Bound(NamedTuple):
    """`sign * value > cut`, for the value in that column."""

    column: int
    sign: int
    cut: float

    def holds(self, rows: np.ndarray) -> np.ndarray:
        return self.sign * rows[:, self.column] > self.cut


class MaskMemory:
    """The different observations that were met, each with its mask."""

    def __init__(self, width: int, count: int) -> None:
        self.width, self.count = width, count
        self._visits: Counter[tuple[bytes, bytes]] = Counter()
        self._switches = np.zeros(count)
        self._latest: dict[int, np.ndarray] = {}
        self._bans: tuple[Entries, tuple[ShortRule, ...]] | None = None

    @classmethod
    def of(cls, rows: np.ndarray, masks: np.ndarray) -> Self:
        """Of one stream's steps."""
        memory = cls(rows.shape[1], masks.shape[1])
        for row, allowed in zip(rows, masks.view(np.uint8), strict=True) if not masks.all() else ():
            memory.see(0, row, allowed)
        return memory

    def see(self, stream: int, row: np.ndarray, allowed: np.ndarray) -> None:
        self._visits[row.tobytes(), allowed.tobytes()] += 1
        self._switches += self._latest.get(stream, allowed) != allowed
        self._latest[stream] = allowed
        self._bans = None
        if len(self._visits) > min(MOST_ROWS, MOST_VALUES // self.width):
            self._thin_out()

    def forget_episodes(self) -> None:
        self._latest = {}

    def bans(self, entries: Entries) -> tuple[ShortRule, ...]:
        """For the actions whose part of the mask follows from the observation."""
        if not self._visits:
            return ()
        if self._bans is None or self._bans[0].names != entries.names:
            self._bans = entries, tuple(self._fitted(entries))
        return self._bans[1]

    def arrays(self) -> dict[str, np.ndarray]:
        rows, masks = (b"".join(key[part] for key in self._visits) for part in (0, 1))
        return {
            "mask_rows": np.frombuffer(rows).reshape(-1, self.width),
            "masks": np.frombuffer(masks, np.uint8).reshape(len(self._visits), self.count),
            "mask_visits": np.array(list(self._visits.values()), np.int64),
            "mask_switches": self._switches,
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if "masks" not in arrays:  # older files kept none
            return
        own = self.arrays()
        rows, masks, visits, switches = (arrays[n].astype(own[n].dtype, casting="no") for n in own)
        shapes = (len(visits), self.width), (len(visits), self.count), (self.count,)
        if (rows.shape, masks.shape, switches.shape) != shapes or not np.isfinite(rows).all():
            raise ValueError("its remembered masks do not fit its inputs and actions")
        keys = zip(map(np.ndarray.tobytes, rows), map(np.ndarray.tobytes, masks), strict=True)
        self._visits = Counter(dict(zip(keys, visits.tolist(), strict=True)))
        self._switches = switches

    def _thin_out(self) -> None:
        """Keep half, and of rare masks all."""
        by_mask = defaultdict(list)
        for key in self._visits:
            by_mask[key[1]].append(key)
        room, groups = len(self._visits) // 2, sorted(by_mask.values(), key=len)
        kept: list[tuple[bytes, bytes]] = []
        for done, keys in enumerate(groups):
            share = min(len(keys), (room - len(kept)) // (len(groups) - done))
            kept += [keys[index * len(keys) // share] for index in range(share)]
        self._visits = Counter({key: self._visits[key] for key in kept})
        self._switches /= 2

    def _fitted(self, entries: Entries) -> list[ShortRule]:
        all_rows, masks, visits, switches = self.arrays().values()
        rows, numbers = np.unique(all_rows, axis=0, return_inverse=True)
        bans = []
        for choice in np.flatnonzero(~masks.all(axis=0)).tolist():
            allowed = np.bincount(numbers, visits * (masks[:, choice] == 1))
            forbidden = np.bincount(numbers, visits * (masks[:, choice] == 0))
            contradictions = np.minimum(allowed, forbidden).sum()
            most_tests = 1 + switches[choice] / SWITCHES_A_TEST - contradictions
            if most_tests >= 1:
                regions = _regions(rows, forbidden > allowed, most_tests, entries)
                bans += [ShortRule(conditions, choice) for conditions in regions]
        return bans


def _regions(
    rows: np.ndarray, forbidden: np.ndarray, most_tests: float, entries: Entries
) -> list[tuple[Condition, ...]]:
    """Conditions for each region that is forbidden, or none if that takes too many tests."""
    boxes, columns = _tree(rows, forbidden, max(most_tests, _MOST_TERMS))
    used = [column for column, _ in Counter(columns).most_common(_MOST_TERMS)]
    is_staircase = len(columns) > len(used) > 1 and most_tests >= len(used)
    if is_staircase and (weights := _separating_weights(rows[:, used], forbidden)) is not None:
        terms = zip(weights.tolist(), used, strict=True)
        left = Sum(tuple((weight, entries.names[column]) for weight, column in terms if weight))
        values = rows[:, used] @ weights
        sign = 1 if values[forbidden].mean() > values.mean() else -1
        return [(_beyond(left, sign, sign * values, forbidden, ~forbidden, False),)]
    if len(columns) > most_tests:
        return []
    found, is_open = [], forbidden.copy()
    for box in sorted(boxes, key=lambda box: -_inside(box, rows).sum()):
        if (_inside(box, rows) & is_open).any():
            conditions, covered = _widened(box, rows, forbidden, entries)
            found.append(conditions)
            is_open &= ~covered
    return _as_sets(found, entries)


def _tree(
    rows: np.ndarray, forbidden: np.ndarray, most_tests: float
) -> tuple[list[list[_Bound]], list[int]]:
    """The forbidden leaves of a decision tree, and the column of each test. The rows differ."""
    boxes, columns = [], list[int]()
    waiting = [(np.arange(len(rows)), list[_Bound]())]
    while waiting and len(columns) <= most_tests:
        own, box = waiting.pop(0)
        if forbidden[own].all():
            boxes.append(box)
        elif forbidden[own].any():
            column, below, above = _best_split(rows[own], forbidden[own])
            for bound in _Bound(column, 1, below), _Bound(column, -1, -above):
                others = [old for old in box if old[:2] != bound[:2]]
                waiting.append((own[bound.holds(rows[own])], [*others, bound]))
            columns.append(column)
    return boxes, columns


def _best_split(rows: np.ndarray, forbidden: np.ndarray) -> tuple[int, float, float]:
    """By Gini impurity: a column, and its values on either side of the cut."""
    order = rows.argsort(axis=0)
    values = np.take_along_axis(rows, order, axis=0)
    hits, sizes = forbidden[order].cumsum(axis=0), np.arange(1, len(rows))[:, None]
    purity = hits[:-1] ** 2 / sizes + (hits[-1] - hits[:-1]) ** 2 / (len(rows) - sizes)
    purity[values[:-1] == values[1:]] = -1
    place, column = np.unravel_index(purity.argmax(), purity.shape)
    below, above = values[place : place + 2, column].tolist()
    return int(column), below, above


def _inside(box: list[_Bound], rows: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([np.ones(len(rows), bool), *(bound.holds(rows) for bound in box)])


def _widened(
    box: list[_Bound], rows: np.ndarray, forbidden: np.ndarray, entries: Entries
) -> tuple[tuple[Condition, ...], np.ndarray]:
    """Each bound goes, or moves out to the nearest allowed row. Also gives the rows within."""
    for bound in list(box):
        others = [other for other in box if other is not bound]
        if not (_inside(others, rows) & ~forbidden).any():
            box = others
    conditions = []
    for place, (column, sign, _) in enumerate(box):
        kept_out = _inside(box[:place] + box[place + 1 :], rows) & ~forbidden
        values = sign * rows[:, column]
        box[place] = _Bound(column, sign, values[kept_out].max())
        left, is_whole = Sum.of(entries.names[column]), entries.facts["whole"][column]
        conditions.append(_beyond(left, sign, values, _inside(box, rows), kept_out, is_whole))
    return tuple(conditions), _inside(box, rows)


def _beyond(
    left: Sum,
    sign: int,
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    is_whole: bool,
) -> Condition:
    """That `sign * left`, whose `values` are given, lies above those that are `outside`."""
    edge = float(values[outside].max())
    if is_whole:
        return Condition.where(left, ">=" if sign > 0 else "<=", sign * (edge + 1))
    if (values % 1 == 0).all():
        cut = edge + 0.5
    else:
        cut = roundest(*(edge + share * (values[inside].min() - edge) for share in _MARGIN))
    return Condition.where(left, ">" if sign > 0 else "<", sign * float(cut))


def _separating_weights(rows: np.ndarray, forbidden: np.ndarray) -> np.ndarray | None:
    """Of a weighted sum that tells the forbidden rows, with few digits, if there is one."""
    from scipy.optimize import linprog

    spread, signs = rows.std(axis=0), np.where(forbidden, -1, 1)[:, None]
    terms = np.column_stack([(rows - rows.mean(axis=0)) / spread, np.ones(len(rows))]) * signs
    costs = np.ones(2 * terms.shape[1])
    if not (found := linprog(costs, np.hstack([terms, -terms]), -np.ones(len(rows)))).success:
        return None
    standard = np.subtract(*np.split(found.x, 2))[:-1]
    exact = standard / spread / (standard / spread)[np.abs(standard).argmax()]
    for digits in range(17):
        weights = np.array([float(f"{weight:.{digits}e}") for weight in exact])
        inside, outside = rows[forbidden] @ weights, rows[~forbidden] @ weights
        if inside.min() > outside.max() or inside.max() < outside.min():
            return weights
    return None


def _as_sets(found: list[tuple[Condition, ...]], entries: Entries) -> list[tuple[Condition, ...]]:
    """Regions that are runs of one whole entry become one condition."""
    runs, others = defaultdict(list), []
    for conditions in found:
        lefts = {condition.left for condition in conditions}
        if len(lefts) == 1 and (left := lefts.pop()):
            facts = entries.facts[entries.names.index(left.lone_source)]
            if facts["whole"]:
                low = max(facts["low"], *(each.intervals[0].low for each in conditions))
                high = min(facts["high"], *(each.intervals[0].high for each in conditions))
                runs[left].append((Interval(float(low), float(high)), conditions))
                continue
        others.append(conditions)
    for left, own in runs.items():
        (run, conditions), *more = sorted(own)
        is_plain = not more and len(conditions) == 1 and run.low < run.high
        merged = (Condition(left, tuple(run for run, _ in sorted(own))),)
        others.append(conditions if is_plain else merged)
    return others
