"""What the settings of all methods share: fields that know their range, and presets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

from lcs_agents.encoding.features import Feature, shows_a_maze
from lcs_gym import checks

MAX_POPULATION = 2_000_000


def number(default: float | None, low: float = 0, high: float = math.inf) -> Any:
    return field(default=default, metadata={"check": partial(checks.number, low=low, high=high)})


def share(default: float | None) -> Any:
    return number(default, 0, 1)


def whole(default: int | None, low: int = 0, high: int = 10**9) -> Any:
    check = partial(checks.whole_number, low=low, high=high)
    return field(default=default, metadata={"check": check})


def flag(default: bool | None) -> Any:
    return field(default=default, metadata={"check": checks.flag})


def choice(*options: str) -> Any:
    """One of these words; the first is the default."""
    return field(default=options[0], metadata={"check": partial(checks.one_of, choices=options)})


def idle_if(condition: object, reason: str, *names: str) -> dict[str, str]:
    """A part of `Settings.idle`."""
    return dict.fromkeys(names if condition else (), reason)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A method's settings. One that is None is sized from the env's spaces."""

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: Those that shape the agent when it is made, and so cannot change afterwards.
    FIXED: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, check = getattr(self, setting.name), setting.metadata.get("check")
            if check and (value is not None or "None" not in str(setting.type)):
                object.__setattr__(self, setting.name, check(setting.name, value))

    @classmethod
    def names(cls) -> list[str]:
        return [setting.name for setting in fields(cls)]

    @classmethod
    def of(cls, preset: str | None, given: Mapping[str, Any]) -> Self:
        """The defaults, changed by the preset and then by the given settings."""
        checks.one_of("preset", preset, [None, *cls.PRESETS])
        settings = cls(**{**(cls.PRESETS[preset] if preset else {}), **given})
        settings.refuse_idle(name for name, value in given.items() if value is not None)
        return settings

    def idle(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with the reason."""
        return {}

    def refuse_idle(self, names: Iterable[str]) -> None:
        idle = self.idle()
        for name in sorted(idle.keys() & names):
            raise ValueError(f"{name} would do nothing {idle[name]}; leave it out")

    def filled(self, **values: Any) -> Self:
        return replace(self, **{k: v for k, v in values.items() if getattr(self, k) is None})


@dataclass(frozen=True, kw_only=True)
class RuleSettings(Settings):
    """Settings of every method on the engine.

    Attributes:
        population_size: the most rules, counting copies (N).
        discovery: False keeps the rules given through `rules=`, and learns only their figures.
    """

    FIXED: ClassVar[tuple[str, ...]] = ("population_size",)
    #: Those that serve only to make or delete rules.
    DISCOVERY: ClassVar[tuple[str, ...]] = ()

    population_size: int | None = whole(None, 1, MAX_POPULATION)
    discovery: bool = flag(True)

    def idle(self) -> dict[str, str]:
        reason = "with discovery=False, which fixes the rule set"
        return idle_if(not self.discovery, reason, "population_size", *self.DISCOVERY)

    def suited_to(self, features: Sequence[Feature]) -> Self:
        """With values in place of None for the settings that the layout depends on."""
        return self

    def sized(self, length: int, choices: int) -> Self:
        """With values for conditions of that length and that many choices in place of None."""
        # Room for a rule for each situation and choice, as far as that is reasonable.
        return self.filled(population_size=max(min(choices << length, 20_000), 100 * choices, 400))

    def numbers(self) -> dict[str, Any]:
        """The sized settings as the kernels read them."""
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class HistorySettings(RuleSettings):
    """Settings of the methods whose rules can match on the recent past.

    Attributes:
        memory: True lets rules match on earlier perceptions and the actions that left them.
        history: how many of those: 2 where repeats are skipped, and otherwise 3.
        skip_repeats: forget a step that changes nothing. That is the default only where the
            observation is a view of a maze, in which such a step is a bump.
    """

    FIXED: ClassVar[tuple[str, ...]] = (*RuleSettings.FIXED, "memory", "history", "skip_repeats")

    memory: bool = flag(False)
    history: int | None = whole(None, 1, 16)
    skip_repeats: bool | None = flag(None)

    def idle(self) -> dict[str, str]:
        return super().idle() | idle_if(
            not self.memory, "without memory=True", "history", "skip_repeats"
        )

    def suited_to(self, features: Sequence[Feature]) -> Self:
        skips = shows_a_maze(features) if self.skip_repeats is None else self.skip_repeats
        return self.filled(skip_repeats=skips, history=2 if skips else 3)
