"""Users' names in the text of a policy. One that could be misread stands in double quotes."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from lcs_gym import checks

Meaning = TypeVar("Meaning")
KEYWORDS = r"(?i:and|or|is|not|if|when|else|elif|then|to|otherwise|always|never|allowed)\b"
QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_LONGEST_BARE = 80
_INDEX = r"\[[\d, -]*\]"
_BARE = re.compile(
    rf"(?!{KEYWORDS}|.*//)(?:[^\W\d]|{_INDEX})"
    rf"(?:[\w.%°/'?$]| (?=\S)|(?<=\w)-(?=\w)|{_INDEX}|\([\w ./%°]*\))*"
)
_BEFORE_KEYWORD = re.compile(rf" (?={KEYWORDS})")
_LAST_LETTERS = re.compile(r"\w(?!\w)|[^\w\s]")


class Vocabulary(Generic[Meaning]):
    """Names with their meanings. Letter case and spacing count only where they tell two apart."""

    def __init__(self, meanings: Mapping[str, Meaning]) -> None:
        self.meanings: dict[str, Meaning] = {}
        self._alike: dict[str, list[str]] = {}
        for name, meaning in meanings.items():
            self.add(name, meaning)

    def add(self, name: str, meaning: Meaning) -> None:
        self.meanings[name] = meaning
        self._alike.setdefault(_folded(name), []).append(name)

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

    def find(self, text: str, start: int) -> tuple[Meaning, int] | None:
        """The longest name that stands at `start`, and where it ends."""
        if quoted := QUOTED.match(text, start):
            known = self._known(unquoted(quoted[0]))
            return None if known is None else (self.meanings[known], quoted.end())
        stretch = text[start : start + _LONGEST_BARE + 1]
        for end in reversed([last.end() for last in _LAST_LETTERS.finditer(stretch)]):
            if (known := self._known(stretch[:end])) is not None and self.is_bare(known):
                return self.meanings[known], start + end
        return None

    def advice(self, word: str, shown: Iterable[str]) -> str:
        """What to say after naming a `word` that is unknown. Not all names need be `shown`."""
        names = list(map(self.text, shown))
        more = ", ..." * (len(names) > 20)
        return (
            f"{checks.did_you_mean(word, names)} Choose from: {', '.join(names[:20])}{more}".strip()
        )

    def _known(self, typed: str) -> str | None:
        alike = self._alike.get(_folded(typed), [])
        return typed if typed in self.meanings else alike[0] if len(alike) == 1 else None


def unquoted(text: str) -> str:
    try:
        return json.loads(text)
    except ValueError:
        return text[1:-1]  # a backslash that escapes nothing


def _folded(name: str) -> str:
    return " ".join(name.replace(",", ", ").split()).casefold()
