"""Rules that each match only where their choice is made, so that no vote can matter."""

from collections.abc import Iterator, Sequence

import numpy as np

from lcs_agents.encoding.features import Category, Feature, Ranges, Symbols
from lcs_agents.encoding.levels import places_of
from lcs_agents.engine.bits import pack
from lcs_agents.engine.population import CARE, CHANGE, VALUE
from lcs_agents.rules.choices import Choices, with_later_ones

Rules = tuple[np.ndarray, np.ndarray]  # records and patterns, as the engine reads and writes them
MOST_RUNS = 4  # of neighbouring values, in what a widened rule says of a category


def widened(made: Choices, ranking: Sequence[int], features: Sequence[Feature]) -> Rules | None:
    """Each grows from a rule of the `ranking`. None if masks make one situation's choice vary."""
    widener, uncovered = _Widener(made, features), made.everything
    found: list[tuple[int, np.ndarray, int]] = []
    for origin in ranking:
        while left := made.served_by(origin) & uncovered:
            pattern = widener.widest(origin, left.bit_length() - 1)
            if pattern is None:
                return None
            found.append((origin, pattern, made.matched_by(pattern, made.actions[origin])))
            uncovered &= ~found[-1][2]
    found.sort(key=lambda rule: rule[2].bit_count())
    kept, covered = [], 0
    for rule, (own, later) in zip(found, with_later_ones([f[2] for f in found]), strict=True):
        if own & ~(covered | later):
            kept.append(rule)
            covered |= own
    kept.sort(key=lambda rule: (made.actions[rule[0]], -rule[2].bit_length()))
    records = made.records[[origin for origin, _, _ in kept]]
    records["numerosity"] = 1
    patterns = np.array([pattern for _, pattern, _ in kept], np.uint8)
    return records, patterns.reshape(len(kept), *made.patterns.shape[1:])


class _Widener:
    """A condition is built of groups of positions: a symbol, a threshold, or the leading digits
    of a category, which say that it lies in a range."""

    def __init__(self, made: Choices, features: Sequence[Feature]) -> None:
        self.made, self.groups = made, list[slice]()
        self.features = list(zip(features, places_of(features), strict=True))
        for feature, place in self.features:
            for stop in range(place.start + 1, place.stop + 1):
                if not isinstance(feature, Symbols) or stop == place.stop:
                    start = stop - 1 if isinstance(feature, Ranges) else place.start
                    self.groups.append(slice(start, stop))
        self.ones = pack(made.situations.T).view(np.uint64)
        self.starts, self.stops = (
            np.array([(g.start, g.stop) for g in self.groups], int).reshape(-1, 2).T
        )

    def widest(self, origin: int, row: int) -> np.ndarray | None:
        """The origin's pattern with a short condition for one situation and no other choice's."""
        made, choice = self.made, self.made.actions[origin]
        pattern, situation = made.patterns[origin].copy(), made.situations[row]
        # A rule that anticipates a change must go on specifying the bit that changes.
        needed = pattern[CHANGE].copy() if len(pattern) > CHANGE else np.zeros_like(situation)

        def matched(care: np.ndarray) -> int:
            pattern[CARE] = care | needed
            pattern[VALUE] = pattern[CARE] & situation
            return made.matched_by(pattern, choice)

        def is_pure(care: np.ndarray) -> bool:
            return not matched(care) & ~made.choosing[choice]

        care = self._narrowed(situation, matched(needed), made.choosing[choice])
        if care is None:
            return None
        for feature, place in self.features:
            while care[place].any():
                options = _wider(feature, place, care, situation)
                if (wider := next(filter(is_pure, options), None)) is None:
                    break
                care = wider
        matched(care)
        return pattern

    def _narrowed(self, situation: np.ndarray, among: int, wanted: int) -> np.ndarray | None:
        """Add the group that leaves the largest share of wanted situations, until all are."""
        alike = np.where(situation[:, None], self.ones, ~self.ones)
        groups = alike[self.starts]
        for offset in range(1, int((self.stops - self.starts).max(initial=0))):
            groups &= alike[np.minimum(self.starts + offset, self.stops - 1)]
        good, bad = (
            np.frombuffer(members.to_bytes(8 * self.ones.shape[1], "little"), np.uint64)
            for members in (among & wanted, among & ~wanted)
        )
        care = np.zeros_like(situation)
        while strays := np.bitwise_count(bad).sum():
            right, wrong = (np.bitwise_count(groups & s).sum(axis=1) for s in (good, bad))
            if not (wrong < strays).any():
                return None
            best = np.lexsort((right, right / (right + wrong), wrong < strays))[-1]
            care[self.groups[best]] = 1
            good, bad = good & groups[best], bad & groups[best]
            if (words := (good | bad) != 0).mean() < 0.5:
                groups, good, bad = groups[:, words], good[words], bad[words]
        return care


def _wider(
    feature: Feature, place: slice, care: np.ndarray, situation: np.ndarray
) -> Iterator[np.ndarray]:
    """Conditions that accept more of one feature's values, the widest first."""

    def changed(dropped: slice | int, added: int | None = None) -> np.ndarray:
        wider = care.copy()
        wider[dropped] = 0
        if added is not None:
            wider[added] = 1
        return wider

    yield changed(place)
    for position in (place.start + care[place].nonzero()[0])[::-1].tolist():
        if isinstance(feature, Ranges):
            yield changed(position)
            outward = position - 1 if situation[position] else position + 1
            if place.start <= outward < place.stop:
                yield changed(position, outward)
        elif isinstance(feature, Category) and is_short((wider := changed(position))[place]):
            yield wider


def is_short(care: np.ndarray) -> bool:
    """Whether a category that is specified at these digits makes only a few runs of values."""
    specified = care.nonzero()[0]
    return not len(specified) or 2 ** int(specified[-1] + 1 - len(specified)) <= MOST_RUNS
