"""What a study found, and whether that is what was expected."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lcs_agents.bench.report.formats import Table
from lcs_agents.bench.statistics import probability_of_beating
from lcs_agents.bench.tasks import Task

#: A figure from the literature, a consequence of the method's rules, or a claim that comes
#: without a figure, for which the study sets the bar.
Basis = Literal["published", "derived", "claimed"]
ROUNDING = 1e-9


@dataclass(frozen=True)
class Claim:
    """It holds if `ours` lies from `low` to `high`. NaN never does."""

    text: str
    ours: float
    basis: Basis
    expected: str
    low: float = -math.inf
    high: float = math.inf

    @property
    def holds(self) -> bool:
        return bool(self.low - ROUNDING <= self.ours <= self.high + ROUNDING)

    @property
    def accepted(self) -> str:
        if self.low == self.high:
            return f"{self.low:.4g}"
        if self.high == math.inf:
            return f">= {self.low:.4g}"
        if self.low == -math.inf:
            return f"<= {self.high:.4g}"
        return f"{self.low:.4g} to {self.high:.4g}"


def near(text: str, ours: float, basis: Basis, value: float, tolerance: float = 0) -> Claim:
    """`tolerance` is a share of the value."""
    return Claim(
        text, ours, basis, f"{value:.4g}", value * (1 - tolerance), value * (1 + tolerance)
    )


def beats(text: str, winners: ArrayLike, losers: ArrayLike, basis: Basis) -> Claim:
    """Higher scores win. A lead that chance could explain does not hold, and nor does a tie."""
    low = float(probability_of_beating([winners], [losers]).low)
    return Claim(f"{text}: chance, at least", low, basis, "over half", 0.501)


@dataclass(frozen=True)
class Outcome:
    """`protocol` says how the figures were measured, and `tasks` on what."""

    protocol: str
    claims: list[Claim]
    figure: Figure
    tasks: Sequence[Task] = ()

    @property
    def notes(self) -> str:
        """The protocol, and then each task's id and the options that `gym.make` was given."""
        ids: dict[str, dict[str, None]] = {}
        for task in self.tasks:
            options = ", ".join(f"{name}={value!r}" for name, value in task.options.items())
            ids.setdefault(options, {})[task.id] = None
        made = [f"Made {', '.join(each)} with {options}." for options, each in ids.items()]
        return " ".join([self.protocol, *made])

    @property
    def failed(self) -> list[Claim]:
        return [claim for claim in self.claims if not claim.holds]

    def table(self, title: str) -> Table:
        rows = [
            [
                claim.text,
                f"{np.round(claim.ours, 6) + 0:.4g}",
                f"{claim.expected} ({claim.basis})",
                claim.accepted,
                "holds" if claim.holds else "FAILS",
            ]
            for claim in self.claims
        ]
        return Table(
            title, ["measure", "ours", "expected", "accepted", "verdict"], rows, self.notes
        )

    def write(self, folder: Path, name: str, title: str) -> tuple[Path, Path]:
        """Save the figure and the table. A name that is taken gets a number instead."""
        stems = (name if number == 1 else f"{name}-{number}" for number in count(1))
        pairs = ((folder / f"{stem}.png", folder / f"{stem}.md") for stem in stems)
        picture, text = next(pair for pair in pairs if not any(map(Path.exists, pair)))
        with picture.open("xb") as file:
            self.figure.savefig(file, format="png", dpi=150)
        with text.open("x", encoding="utf-8") as page:
            page.write(f"{self.table(title).markdown()}\n![{title}]({picture.name})\n")
        return picture, text
