"""Conditions on bits whose codes have meanings, as in "food or empty to the north"."""

import re
from collections.abc import Sequence

from lcs_agents.encoding.features import Symbols
from lcs_agents.short.rules import Interval


class Phrase:
    """A code goes by its meaning, or else by its digits."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        meanings = sorted(symbols.meanings.values(), key=len, reverse=True)
        label = rf"(?:{'|'.join([*map(_loosely, meanings), f'[01]{{{symbols.width}}}'])})(?!\w)"
        before, _, after = symbols.phrase.replace("{name}", symbols.name).partition("{value}")
        listed = rf"({label}(?:(?:\s*,\s*|\s+or\s+){label})*)"
        self._whole = re.compile(_loosely(before) + listed + _loosely(after), re.IGNORECASE)
        self._label = re.compile(rf"(?<!\w){label}", re.IGNORECASE)

    def read(self, text: str, start: int = 0) -> tuple[tuple[Interval, ...], int]:
        """The codes that are named at `start`, if any, and where the phrase ends."""
        if not (found := self._whole.match(text, start)):
            return (), start
        codes = (code for label in self._label.findall(found[1]) for code in self._codes(label))
        return tuple(Interval(code, code) for code in codes), found.end()

    def text(self, intervals: Sequence[Interval]) -> str:
        """Empty if no words would read back as just these."""
        codes = [f"{int(max(each.low, -1)):0{self.symbols.width}b}" for each in intervals]
        text = self.symbols.one_of([self.symbols.meanings.get(code, code) for code in codes])
        return text if self.read(text) == (tuple(intervals), len(text)) else ""

    def examples(self) -> list[str]:
        return [self.symbols.one_of([meaning]) for meaning in self.symbols.meanings.values()]

    def _codes(self, label: str) -> list[int]:
        meanings = self.symbols.meanings.items()
        codes = [code for code, own in meanings if re.fullmatch(f"(?i){_loosely(own)}", label)]
        return [int(code, 2) for code in codes or [label]]


def _loosely(words: str) -> str:
    """A pattern for them, with any spacing."""
    return r"\s+".join(map(re.escape, re.split(" +", words)))
