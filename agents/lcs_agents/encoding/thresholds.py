"""Placing thresholds by the values that are seen.

Thresholds are only ever added, so a rule keeps its meaning. An entry with few values gets one
between each two, as soon as a new one shows. One with many is cut where its values have a gap, and
where a range holds too large a share of them. If its values move on, the earlier ones are
forgotten, and the thresholds among those no longer count towards its limit.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lcs_agents.encoding.round_numbers import middle, off_values, roundest
from lcs_agents.engine.jit import entry_point
from lcs_agents.engine.snapshot import copy_saved, within

MOST_LEVELS = 64  # of whole numbers that are all kept apart
MOST_OTHER_LEVELS = 16
MOST_THRESHOLDS = 64  # among the samples of one entry
SAMPLES = 512
FIRST_REVIEW = 32
FEWEST_TO_SPLIT = 16  # samples
SHORTEST_STAY = 2048  # steps in a new place; fewer could be just one long episode
MOST_TREND = 0.4  # in settled samples, the share of pairs that rise less the share that fall
MOST_THRESHOLDS_A_RANGE = 16  # ever, so that an entry that keeps moving on cannot fill a rule
CONTINUOUS = -1
PROGRESS = np.dtype([(name, "i8") for name in ("seen", "next_review", "kept", "stride")])


class Cut(NamedTuple):
    """A new threshold. `known_side` is the bit of every earlier value in the range that it splits,
    or None if they lay on both sides."""

    index: int  # type: ignore[assignment]
    value: float
    known_side: int | None


class Survey:
    """What has been seen of some `entries` of the observation."""

    def __init__(self, entries: Sequence[int]) -> None:
        count = len(entries)
        self.entries = np.array(entries, np.int64)
        self.progress = np.array([(0, FIRST_REVIEW, 0, 1)], PROGRESS)
        self.sizes = np.zeros(count, np.int64)  # how many levels each has, or CONTINUOUS
        self.levels, self.counts = np.zeros((2, MOST_LEVELS, count))
        self.samples = np.zeros((SAMPLES, count))

    def see(self, values: np.ndarray) -> bool:
        """Take note of an observation, and say whether to call `propose`."""
        arrays = self.entries, self.progress, self.sizes, self.levels, self.counts, self.samples
        return bool(_see(values, *arrays))

    def propose(
        self, values: np.ndarray, thresholds: Sequence[Sequence[float]], bins: int | None
    ) -> list[Cut]:
        """What to add to each entry's thresholds, now that `values` have been seen."""
        progress, latest, cuts = self.progress[0], values[self.entries], []
        if is_review := progress["seen"] >= progress["next_review"]:
            progress["next_review"] = 1.25 * progress["seen"]
        newest = np.maximum(self.sizes - 1, 0), np.arange(len(self.sizes))
        is_new = (self.levels[newest] == latest) & (self.counts[newest] == 1)
        for index in np.flatnonzero((self.sizes > 1) & (is_new | is_review)).tolist():
            cuts += self._between_levels(
                index, thresholds[index], latest[index], bool(is_new[index])
            )
        real = np.flatnonzero(self.sizes == CONTINUOUS).tolist() if is_review else []
        for index in real:
            # Situations must recur, so the more such entries there are, the coarser each is cut.
            ranges = bins or int(np.clip(4096 ** (1 / len(real)), 8 if len(real) <= 8 else 3, 24))
            samples, old = self.samples[: progress["kept"], index], thresholds[index]
            recent = samples[-max(len(samples) // 5, SHORTEST_STAY // progress["stride"]) :]
            if len(recent) < len(samples) and _has_moved_on(recent, old, ranges):
                samples[:] = np.resize(recent, len(samples))
            found = _splits(np.sort(samples), old, ranges, only_gaps=len(real) > 8)
            cuts += [Cut(index, value, None) for value in dict.fromkeys(found) if value not in old]
        return cuts

    def _between_levels(
        self, index: int, old: Sequence[float], latest: float, is_new: bool
    ) -> list[Cut]:
        levels, counts = (a[: self.sizes[index], index] for a in (self.levels, self.counts))
        are_codes = (levels % 1 == 0).all() and np.ptp(levels) < MOST_LEVELS
        if not are_codes:
            if len(levels) > MOST_OTHER_LEVELS:
                self.sizes[index] = CONTINUOUS
                return []
            if (counts == 1).sum() > 2 or counts.sum() < 8:  # a real value may be starting to move
                return []
        ordered = np.sort(levels)
        places = np.searchsorted(old, ordered)
        cuts = []
        for low in np.flatnonzero(places[:-1] == places[1:]).tolist():
            sharing = ordered[places == places[low]]
            is_sure = is_new and len(sharing) == 2 and latest in sharing
            value = ordered[low]
            if not are_codes:
                value = off_values(roundest(*middle(value, ordered[low + 1])), ordered, True)
            cuts.append(Cut(index, float(value), int(latest == ordered[low]) if is_sure else None))
        return cuts

    def arrays(self, whole: bool = False) -> dict[str, np.ndarray]:
        levels = None if whole else max(self.sizes.max(initial=0), 0)
        varying = self.sizes != 1  # the samples of the others are all their one level
        samples = self.samples if whole else self.samples[: self.progress["kept"][0]] * varying
        return {
            "survey_progress": self.progress,
            "survey_sizes": self.sizes,
            "survey_samples": samples,
            "survey_levels": self.levels[:levels],
            "survey_counts": self.counts[:levels],
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        copy_saved(self.arrays(whole=True), saved)
        self.samples[:, self.sizes == 1] = self.levels[0, self.sizes == 1]
        within("a number of levels", self.sizes, CONTINUOUS, MOST_LEVELS)
        within("the number of samples", self.progress["kept"], 0, SAMPLES - 1)
        within("the samples' stride", self.progress["stride"], 1, 2**60)

    def compile(self) -> None:
        Survey([]).see(np.zeros(1))


def _has_moved_on(latest: np.ndarray, old: Sequence[float], ranges: int) -> bool:
    """Whether the latest samples have settled where the thresholds hardly tell them apart.

    A value that is still drifting has not, as thresholds would be left behind at once.
    """
    if len(old) >= MOST_THRESHOLDS_A_RANGE * ranges:
        return False
    earlier, later = np.array_split(latest, 2)
    is_settled = abs(np.sign(later[:, None] - earlier).mean()) < MOST_TREND
    places = np.searchsorted(old, latest)
    is_crowded = np.ptp(_bulk(places)) < max(ranges // 4, 1)
    can_be_cut = np.ptp(_bulk(latest[places == np.bincount(places).argmax()])) > 0
    return bool(is_settled and is_crowded and can_be_cut)


def _bulk(values: np.ndarray) -> np.ndarray:
    """Without the lowest and the highest eighth."""
    return np.sort(values)[len(values) // 8 : len(values) - len(values) // 8]


def _splits(samples: np.ndarray, old: Sequence[float], ranges: int, only_gaps: bool) -> list[float]:
    """With `only_gaps`, an entry whose values fall into clusters is cut only between those."""
    old = [value for value in old if samples[0] <= value < samples[-1]]  # the others are idle
    has_levels = bool((np.diff(samples) == 0).any())

    def between(low: float, high: float) -> float:
        return off_values(roundest(low, high), samples, has_levels)

    found: list[float] = []
    edges = np.searchsorted(samples, old, "right")
    span, gaps = samples[-1] - samples[0], np.diff(samples)
    for low in np.flatnonzero(gaps > span / 4).tolist():
        if low + 1 not in edges:
            found.append(between(*middle(samples[low], samples[low + 1])))
    waiting = np.split(samples, np.sort(np.searchsorted(samples, old + found, "right")))
    if only_gaps and (gaps > span / 4).any():
        waiting = []
    while waiting and len(old) + len(found) < min(2 * ranges, MOST_THRESHOLDS):
        part = waiting.pop(0)
        if len(part) >= max(1.4 * len(samples) / ranges, FEWEST_TO_SPLIT) and part[0] < part[-1]:
            value = between(part[len(part) // 3], part[2 * len(part) // 3])
            if value >= part[-1]:  # most are equal to the highest
                value = between(*middle(part[part < part[-1]][-1], part[-1]))
            found.append(value)
            waiting += np.split(part, [np.searchsorted(part, value, "right")])
    return found[: max(MOST_THRESHOLDS - len(old), 0)]


def _note(
    values: np.ndarray,
    entries: np.ndarray,
    progress: Any,
    sizes: np.ndarray,
    levels: np.ndarray,
    counts: np.ndarray,
    samples: np.ndarray,
) -> bool:
    at, has_news = progress[0], False
    for index in range(len(entries)):
        value, level = values[entries[index]], 0
        if at.seen % at.stride == 0:
            samples[at.kept, index] = value
        while level < sizes[index] and levels[level, index] != value:
            level += 1
        if level == len(levels):
            sizes[index] = CONTINUOUS
        elif level < sizes[index]:
            counts[level, index] += 1
        elif sizes[index] != CONTINUOUS:
            levels[level, index], counts[level, index] = value, 1
            sizes[index] += 1
            has_news |= level > 0
    at.kept += at.seen % at.stride == 0
    at.seen += 1
    if at.kept == len(samples):  # every second sample makes way, so that they span the whole run
        at.kept, at.stride = at.kept // 2, 2 * at.stride
        for row in range(at.kept):
            for index in range(len(entries)):
                samples[row, index] = samples[2 * row + row % 2, index]
    return has_news or at.seen >= at.next_review


_see = entry_point(_note, "thresholds")
