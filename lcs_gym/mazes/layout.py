"""Reading a map as people type and save it."""

import os
import re
import statistics
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

MAX_CELLS = 4_000_000
_MAX_CHARACTERS = 8 * MAX_CELLS  # leaves room for separators and quotes

Layout = str | os.PathLike[str] | Iterable[Any]

# Each symbol of ours, with what other tools write for it.
_SPELLINGS = {
    ".": ".*_-0",
    "O": "OT#XW1",
    "F": "F9",
    "S": "S",
    "B": "B",
    "Q": "Q",
    "G": "G",
}
_SYMBOLS = {
    spelling: symbol
    for symbol, spellings in _SPELLINGS.items()
    for spelling in spellings + spellings.lower()
}
_LEGEND = "use . for empty, S for a start, O for an obstacle, B for border and F for food"
_SEPARATOR = re.compile("[,;|\t]")
_FLOAT = re.compile(r"\b(\d)\.0+(e\+00)?(?=[\s,;]|$)")  # as np.savetxt writes a digit
_WRAPPING = str.maketrans("", "", "\ufeff\"'[]")


def read_layout(layout: Layout) -> tuple[str, ...]:
    """The map's rows in the symbols `.SOBFQG`. Errors count rows and columns from 1."""
    lines = [_FLOAT.sub(r"\1", line.translate(_WRAPPING)) for line in _lines(layout)]
    filled = [number for number, line in enumerate(lines) if line.strip().strip(",;|\t ")]
    while len(filled) > 1 and _is_title(lines[filled[0]], [lines[number] for number in filled[1:]]):
        del filled[0]
    rows = _split_cells([lines[number] for number in filled], lines[min(filled, default=0) :])
    if not rows:
        raise ValueError("the map is empty; expected rows such as ['OOOO', 'O.FO', 'OOOO']")
    if (cells := sum(map(len, rows))) > MAX_CELLS:
        raise ValueError(f"the map has {cells:,} cells; the limit is {MAX_CELLS:,}")
    _check_symbols(rows)
    _check_widths(rows)
    result = tuple("".join(map(_SYMBOLS.__getitem__, row)) for row in rows)
    if not any("F" in row or "G" in row for row in result):
        raise ValueError("the map has no food; mark at least one cell F")
    if not any("." in row or "S" in row for row in result):
        raise ValueError("the map has no cell to start on; mark at least one cell . or S")
    return result


def _lines(layout: Layout) -> list[str]:
    if isinstance(layout, str) and (
        re.fullmatch(r".{1,1000}\.(txt|csv|tsv|map|maze)", layout, re.I) or os.path.isfile(layout)
    ):
        layout = Path(layout)
    if isinstance(layout, os.PathLike):
        try:
            with open(layout, encoding="utf-8-sig") as file:
                layout = file.read(_MAX_CHARACTERS + 1)
        except UnicodeDecodeError as error:
            raise ValueError(f"the map {layout} is not UTF-8 text; save it as UTF-8") from error
    if isinstance(layout, str):
        if len(layout) > _MAX_CHARACTERS:
            raise ValueError(f"the map's text is too long; the limit is {MAX_CELLS:,} cells")
        return layout.splitlines()
    rows = list(layout) if isinstance(layout, Iterable) else [layout]
    if not all(isinstance(row, Iterable) and not isinstance(row, bytes) for row in rows):
        raise ValueError(f"layout is {layout!r:.60}; expected a list of rows, their text or a Path")
    return [row if isinstance(row, str) else ",".join(map(_cell_text, row)) for row in rows]


def _cell_text(cell: Any) -> str:
    return f"{cell:g}" if isinstance(cell, Real) else str(cell)


def _is_title(line: str, others: list[str]) -> bool:
    """Whether it cannot be a row, not even a mistyped one, which must not be dropped."""
    letters, last = re.findall(r"[^\W\d_]", line), others[-1]
    if not set(letters) - _SYMBOLS.keys():
        return False
    if re.search(r"[A-Z][a-z]{2}|[^\W\d_]{3} +\w|[^\W\d_]{3}:", line) and not re.search(
        r"\w{3} +\w|[A-Z][a-z]", last
    ):
        return True  # it is written as words are, and the map is not
    cells, width = (len(re.sub(r"[\s,;|]", "", text)) for text in (line, last))
    strange = sum(letter not in _SYMBOLS for letter in letters)
    return (
        strange >= 3 and abs(cells - width) > 1 and abs(len(line.strip()) - len(last.strip())) > 1
    )


def _split_cells(lines: list[str], with_blanks: list[str]) -> list[Any]:
    """Each row as a sequence of cells. `with_blanks` has the blank lines too, and no title."""
    stripped = [line.strip().strip(",;|").strip() for line in lines]
    if any(map(_SEPARATOR.search, stripped)):
        return _split_table(lines)
    spaced = all(len(cell) == 1 for line in stripped for cell in line.split())
    has_empty_symbol = any(symbol in line for line in stripped for symbol in _SPELLINGS["."])
    if has_empty_symbol or (spaced and len(set(map(len, stripped))) <= 1):
        return ["".join(line.split()) for line in stripped]
    return [row.replace(" ", ".") for row in _drawing(stripped, with_blanks)]


def _drawing(stripped: list[str], lines: list[str]) -> list[str]:
    """The rows of a map whose corridors are blanks, so that a blank line may be a row too."""
    inner = "\n".join(lines).rstrip("\n").split("\n")
    is_double_spaced = not any(inner[1::2])
    whole = inner[::2] if is_double_spaced else inner
    if len(set(map(len, whole))) == 1:  # nothing has been trimmed
        margin = min(len(line) - len(line.lstrip()) for line in whole if line.strip())
        end = max(len(line.rstrip()) for line in whole)
        return [line[margin:end] for line in whole]
    inner = "\n".join(line.strip() for line in lines).strip("\n").split("\n")
    if "" in inner and not is_double_spaced:
        raise ValueError(
            f"map row {inner.index('') + 1} is blank, and could be a row of empty cells; write it "
            "with dots, or delete it"
        )
    return stripped


def _split_table(lines: list[str]) -> list[list[str]]:
    rows = [[c.strip() for c in _SEPARATOR.split(line.strip().rstrip(",;|\t "))] for line in lines]
    margin = min(next((i for i, cell in enumerate(row) if cell), 0) for row in rows)
    return [row[margin:] for row in rows]


def _check_symbols(rows: list[Any]) -> None:
    used = set().union(*rows)
    for symbols, complaint in (
        (used - _SYMBOLS.keys(), f"is not a map symbol; {_LEGEND}"),
        # Among letters and dots, a zero is more likely a mistyped O than an empty cell.
        (
            {"0"} & used if used & set(".*Oo") else set(),
            "could be empty or the letter O; use . or O",
        ),
    ):
        for r, row in enumerate(rows if symbols else [], 1):
            for c, cell in enumerate(row, 1):
                if cell in symbols:
                    what = f"{cell!r:.30}" if cell else "a blank cell"
                    raise ValueError(f"map row {r}, column {c}: {what} {complaint}")


def _check_widths(rows: list[Any]) -> None:
    widths = [len(row) for row in rows]
    usual = statistics.mode(widths)
    for r, width in enumerate(widths, 1):
        if width != usual:
            raise ValueError(
                f"map row {r}, column {min(width, usual) + 1}: the row has {width} cells where "
                f"row {widths.index(usual) + 1} has {usual}; make all rows the same length"
            )
