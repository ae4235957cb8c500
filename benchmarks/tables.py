"""The stored figures, and the tables that the docs make of them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lcs_agents.storage.atomic import write_text

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "benchmarks" / "figures.json"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IMAGES = ROOT / "docs" / "images"
#: A page asks for a table by its name, and gets it between the two comments.
PLACE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)

#: What a benchmark yields: its header, and then each row.
Rows = Iterator[Sequence[str | float]]


def shown(value: str | float) -> str:
    """To three digits. An infinite cost, of a task that was never solved, is a dash."""
    if isinstance(value, str):
        return value
    if not math.isfinite(value):
        return "-"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |\n"


def markdown(table: Mapping[str, Any]) -> str:
    header, *rows = table["rows"]
    return line(header) + "|" + "---|" * len(header) + "\n" + "".join(map(line, rows))


def stored() -> dict[str, Any]:
    return json.loads(FIGURES.read_text("utf-8")) if FIGURES.exists() else {}


def store(name: str, table: Mapping[str, Any]) -> None:
    tables = dict(sorted((stored() | {name: table}).items()))
    write_text(FIGURES, json.dumps(tables, indent=1) + "\n")


def with_tables(text: str, tables: Mapping[str, Any]) -> str:
    def filled(place: re.Match[str]) -> str:
        start, name, end = place.groups()
        return f"{start}{markdown(tables[name])}{end}" if name in tables else place[0]

    return PLACE.sub(filled, text)


def write_docs() -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        if (new := with_tables(text, stored())) != text:
            write_text(page, new)
