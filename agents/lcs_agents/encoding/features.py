"""Features: named groups of bits, which turn their stretch of a condition into words."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

Runs = Sequence[tuple[int, int]]  # of neighbouring numbers, each from its first to its last
_MOST_RUNS = 64
_SEEN = re.compile(r"(?P<thing>.+) to the (?P<direction>[a-z-]*(th|st))(?P<when>( \(.*\))?)")


@dataclass(frozen=True)
class Symbols:
    """Bits whose codes have meanings, such as `{"11": "food", "10": "obstacle"}`.

    `phrase` places the feature's `{name}` and the `{value}` that a rule accepts.
    """

    name: str
    width: int = 1
    meanings: Mapping[str, str] = field(default_factory=dict, hash=False)
    phrase: str = "{name} is {value}"

    def __post_init__(self) -> None:
        for code, meaning in self.meanings.items():
            if len(code) != self.width or not isinstance(meaning, str):
                raise ValueError(f"{self.name!r} needs codes of {self.width} bits, each with words")

    def words(self, pattern: str) -> str:
        accepted = [meaning for code, meaning in self.meanings.items() if matches(pattern, code)]
        if accepted and len(accepted) == len(self.meanings):
            return ""
        if not accepted:
            return f"{self.name} is {pattern}"
        return self.one_of(accepted)

    def one_of(self, meanings: list[str]) -> str:
        # Not str.format: a phrase may come from a file, and format fields can reach attributes.
        return self.phrase.replace("{value}", _either(meanings)).replace("{name}", self.name)


@dataclass(frozen=True)
class Category:
    """One of `count` whole numbers from `start`, in binary with the highest digit first."""

    name: str
    count: int
    start: int = 0

    @property
    def width(self) -> int:
        return max(1, (self.count - 1).bit_length())

    def words(self, pattern: str) -> str:
        digits = pattern.rstrip("#")
        if 2 ** digits.count("#") > _MOST_RUNS:
            return f"{self.name} is {pattern} in binary"
        codes, size = [0], 1 << len(pattern) - len(digits)
        for symbol in digits:
            codes = [2 * code + d for code in codes for d in (0, 1) if symbol in ("#", str(d))]
        firsts = [code * size for code in codes if code * size < self.count]
        return self.among([(first, min(first + size, self.count) - 1) for first in firsts])

    def among(self, runs: Runs) -> str:
        """That the value, counted from `start`, lies in one of the runs."""
        if list(runs) == [(0, self.count - 1)]:
            return ""
        runs = [(self.start + first, self.start + last) for first, last in runs]
        if len(runs) == 1 and runs[0][1] - runs[0][0] > 1:
            return f"{runs[0][0]} <= {self.name} <= {runs[0][1]}"
        options: list[str] = []
        for first, last in runs:
            options += (
                [f"{first} to {last}"] if last - first > 1 else map(str, range(first, last + 1))
            )
        return f"{self.name} is {_either(options or ['out of range'])}"


@dataclass(frozen=True)
class Ranges:
    """An ordered value with a bit for each threshold that it exceeds, so a pattern is a range."""

    name: str
    thresholds: tuple[float, ...]
    whole: bool = False

    def __post_init__(self) -> None:
        cuts = tuple(float(threshold) for threshold in self.thresholds)
        if not all(map(math.isfinite, cuts)) or list(cuts) != sorted(set(cuts)):
            raise ValueError(
                f"the thresholds of {self.name!r} must be finite and rising, not {list(cuts)}"
            )
        object.__setattr__(self, "thresholds", cuts)

    @property
    def width(self) -> int:
        return len(self.thresholds)

    def words(self, pattern: str) -> str:
        low = self.thresholds[pattern.rindex("1")] if "1" in pattern else None
        high = self.thresholds[pattern.index("0")] if "0" in pattern else None
        sign = "<"
        if self.whole:
            low = None if low is None else math.floor(low) + 1
            high = None if high is None else math.floor(high)
            sign = "<="
        if low is None:
            return "" if high is None else f"{self.name} <= {_exact(high)}"
        if high is None:
            return f"{self.name} {'>=' if self.whole else '>'} {_exact(low)}"
        if low == high:
            return f"{self.name} is {_exact(low)}"
        return f"{_exact(low)} {sign} {self.name} <= {_exact(high)}"


Feature = Symbols | Category | Ranges
_KINDS = {"symbols": Symbols, "category": Category, "ranges": Ranges}


def matches(pattern: str, bits: str) -> bool:
    return all(symbol in ("#", bit) for symbol, bit in zip(pattern, bits, strict=True))


def in_words(condition: str, features: Sequence[Feature]) -> list[str]:
    """A phrase for each feature that `condition` narrows down, or for a whole view of a maze."""
    phrases: list[Any] = []
    views: dict[str, dict[str, str]] = {}
    start = 0
    for feature in features:
        pattern = condition[start : start + feature.width]
        start += feature.width
        if not (pattern.strip("#") and (phrase := feature.words(pattern))):
            continue
        if seen := isinstance(feature, Symbols) and _SEEN.fullmatch(phrase):
            if seen["when"] not in views:
                phrases.append(views.setdefault(seen["when"], {}))
            views[seen["when"]][seen["direction"]] = seen["thing"]
        else:
            phrases.append(phrase)
    times = iter(views)
    return [p if isinstance(p, str) else _view_in_words(p, next(times)) for p in phrases]


def bit_names_of(feature: Feature) -> list[str]:
    if isinstance(feature, Ranges):
        return [f"{feature.name} > {_exact(cut)}" for cut in feature.thresholds]
    if isinstance(feature, Category):
        return [f"{feature.name} bit {place}" for place in reversed(range(feature.width))]
    return [feature.name + f".{index}" * (feature.width > 1) for index in range(feature.width)]


def shows_a_maze(features: Sequence[Feature]) -> bool:
    return any(isinstance(f, Symbols) and f.phrase.startswith("{value} to the ") for f in features)


def _view_in_words(view: dict[str, str], when: str) -> str:
    """One or two directions in full; more of them by the compass, and grouped by what is there."""
    if len(view) <= 2:
        return " and ".join(f"{thing} to the {way}{when}" for way, thing in view.items())
    groups: dict[str, list[str]] = {}
    for direction, thing in view.items():
        groups.setdefault(thing, []).append("".join(w[0] for w in direction.upper().split("-")))
    *listed, (thing, ways) = sorted(groups.items(), key=lambda group: len(group[1]))
    ways = ["elsewhere" if listed else "all round"] if len(view) == 8 else ways
    return ", ".join(f"{thing} {' '.join(ways)}" for thing, ways in (*listed, (thing, ways))) + when


def qualified(feature: Feature, note: str) -> Feature:
    """The same feature at another time or place: `qualified(north, "1 step ago")`."""
    fields = asdict(feature)
    if isinstance(feature, Symbols):
        fields["phrase"] = f"{feature.phrase.replace('{name}', feature.name)} ({note})"
    fields["name"] = f"{feature.name} ({note})"
    return type(feature)(**fields)


def feature_to_json(feature: Feature) -> dict[str, Any]:
    return {"kind": type(feature).__name__.lower(), **asdict(feature)}


def feature_from_json(data: Mapping[str, Any]) -> Feature:
    fields = dict(data)
    feature = _KINDS[fields.pop("kind")](**fields)
    if not isinstance(feature.name, str):
        raise ValueError(f"a feature's name must be text, not {feature.name!r}")
    return feature


def _exact(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(number).removesuffix(".0")


def _either(options: list[str]) -> str:
    *others, last = options
    return f"{', '.join(others)} or {last}" if others else last
