"""What the settings of all methods share: fields that know their range, and presets."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

from lcs_gym import checks

MAX_POPULATION = 2_000_000


def number(default: float | None, low: float = 0, high: float = math.inf) -> Any:
    return field(default=default, metadata={"check": partial(checks.number, low=low, high=high)})


def share(default: float | None) -> Any:
    return number(default, 0, 1)


def whole(default: int | None, low: int = 0, high: int = 10**9) -> Any:
    check = partial(checks.whole_number, low=low, high=high)
    return field(default=default, metadata={"check": check})


def flag(default: bool) -> Any:
    return field(default=default, metadata={"check": checks.flag})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Settings of every method. One that is None is sized from the env's spaces.

    Attributes:
        population_size: the most rules, counting copies (N).
        discovery: False keeps the rules given through `rules=`, and learns only their figures.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    population_size: int | None = whole(None, 1, MAX_POPULATION)
    discovery: bool = flag(True)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None or "None" not in str(setting.type):
                value = setting.metadata["check"](setting.name, value)
                object.__setattr__(self, setting.name, value)

    @classmethod
    def of(cls, preset: str | None, given: Mapping[str, Any]) -> Self:
        """The defaults, changed by the preset and then by the given settings."""
        checks.one_of("preset", preset, [None, *cls.PRESETS])
        names = [setting.name for setting in fields(cls)]
        for name in given.keys() - set(names):
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"expected any of {', '.join(names)}"
            raise ValueError(f"there is no setting {name!r}; {hint}")
        return cls(**{**(cls.PRESETS[preset] if preset else {}), **given})

    def sized(self, length: int, choices: int) -> Self:
        """With values for conditions of that length and that many choices in place of None."""
        raise NotImplementedError

    def numbers(self) -> dict[str, Any]:
        """The sized settings as the kernels read them."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def _filled(self, **values: Any) -> Self:
        return replace(self, **{k: v for k, v in values.items() if getattr(self, k) is None})


def table_size(length: int, choices: int) -> int:
    """Room for a rule for each situation and choice, as far as that is reasonable."""
    return max(min(choices << length, 20_000), 100 * choices, 400)
