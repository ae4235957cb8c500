"""Users' names in the text of a policy. One that could be misread stands in double quotes."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from lcs_gym import checks

Meaning = TypeVar("Meaning")
KEYWORDS = r"(?i:and|or|is|not|if|when|else|elif|then|to|otherwise|always|never|allowed)\b"
CALL = r"(?i:(total|previous)\s*\()"
QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')
_LONGEST_BARE, _MOST_SHOWN = 80, 20
_INDEX = r"\[[\d, -]*\]"
_BARE = re.compile(
    rf"(?!{KEYWORDS}|{CALL}|.*//)(?:[^\W\d]|{_INDEX})"
    rf"(?:[\w.%°/'?$]| (?=\S)|(?<=\w)-(?=\w)|{_INDEX}|\([\w ./%°]*\))*"
)
_BEFORE_KEYWORD = re.compile(rf" (?={KEYWORDS})")
_TOKEN = re.compile(r"\w+|\S")


class Vocabulary(Generic[Meaning]):
    """Names with their meanings. Letter case and spacing count only where they tell two apart."""

    def __init__(self, meanings: Mapping[str, Meaning]) -> None:
        self.meanings: dict[str, Meaning] = {}
        self._alike: dict[str, list[str]] = {}
        self._beginnings: set[str] = set()
        for name, meaning in meanings.items():
            self.add(name, meaning)

    def add(self, name: str, meaning: Meaning) -> None:
        self.meanings[name] = meaning
        self._alike.setdefault(_folded(name), []).append(name)
        tokens = _TOKEN.finditer(name[:_LONGEST_BARE])
        self._beginnings.update(_folded(name[: token.end()]) for token in tokens)

    def __contains__(self, name: str) -> bool:
        return _folded(name) in self._alike

    def is_bare(self, name: str) -> bool:
        """Beside `a`, the name `a and b` needs quotes."""
        starts = (name[: found.start()] for found in _BEFORE_KEYWORD.finditer(name))
        is_plain = len(name) <= _LONGEST_BARE and name.isprintable() and _BARE.fullmatch(name)
        return bool(is_plain) and not any(start in self for start in starts)

    def text(self, name: str) -> str:
        if self.is_bare(name):
            return name
        letters = (json.dumps(letter, ensure_ascii=not letter.isprintable()) for letter in name)
        return '"' + "".join(letter[1:-1] for letter in letters) + '"'

    def find(self, text: str, start: int, before: str = "") -> tuple[Meaning, int] | None:
        """The longest name that stands at `start`, and where it ends.

        With a pattern that it must stand `before`, no name needs its quotes.
        """
        if quoted := QUOTED.match(text, start):
            known = self._known(unquoted(quoted[0]))
            return None if known is None else (self.meanings[known], quoted.end())
        for end in reversed(list(self._possible_ends(text, start))):
            if (known := self._known(text[start:end])) is None:
                continue
            if re.compile(before).match(text, end) if before else self.is_bare(known):
                return self.meanings[known], end
        return None

    def advice(self, word: str, shown: Iterable[str]) -> str:
        """What to say after naming a `word` that is unknown. Not all names need be `shown`."""
        names = list(map(self.text, shown))
        listed = ", ".join(names[:_MOST_SHOWN]) + (", ..." if len(names) > _MOST_SHOWN else "")
        return f"{checks.did_you_mean(word, names)} Choose from: {listed}".strip()

    def _possible_ends(self, text: str, start: int) -> Iterator[int]:
        for token in _TOKEN.finditer(text, start):
            if _folded(text[start : token.end()]) not in self._beginnings:
                return
            yield token.end()

    def _known(self, typed: str) -> str | None:
        if typed in self.meanings:
            return typed
        alike = self._alike.get(_folded(typed), [])
        return alike[0] if len(alike) == 1 else None


def unquoted(text: str) -> str:
    try:
        return json.loads(text)
    except ValueError:
        return text[1:-1]  # a backslash that escapes nothing


def _folded(name: str) -> str:
    return " ".join(name.replace(",", ", ").split()).casefold()
