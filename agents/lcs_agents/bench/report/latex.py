"""Tables for pdflatex, which need no package and fit the page of a plain `article`."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from lcs_agents.bench.report.formats import Table, one_line

PAGE_POINTS = 340
PAGE_LINES = 40
LABEL_LETTERS, HEADER_LETTERS = 22, 12  # on one line of a cell
_FLOATS_BEFORE_A_NEW_PAGE = 12  # LaTeX can hold back only so many

_SPECIAL = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: "{" + char + "}" for char in "[]*-`'"}  # or they would join `\\` or each other
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_MATH = {
    "≤": "leq",
    "≥": "geq",
    "±": "pm",
    "\u00d7": "times",
    "→": "to",
    "∞": "infty",
    "≈": "approx",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_WORDS = {"ß": r"\ss{}", "ø": r"\o{}", "æ": r"\ae{}", "ł": r"\l{}", "\u2013": "--", "—": "---"}
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"


def latex(tables: Sequence[Table], name: str) -> str:
    """Floats labelled `tab:NAME-1` and up. A table too wide or long goes on in the next."""
    floats = []
    for number, (caption, rows, labels) in enumerate((p for t in tables for p in _parts(t)), 1):
        header, *body = (
            " & ".join(_cell(c, i < labels) for i, c in enumerate(r)) + r" \\" for r in rows
        )
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape(caption)}}}\label{{tab:{name}-{number}}}\smallskip",
            rf"\begin{{tabular}}{{{'l' * labels + 'r' * (len(rows[0]) - labels)}}}",
            *(r"\hline", header, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}" + "\n\\clearpage" * (number % _FLOATS_BEFORE_A_NEW_PAGE == 0),
        ]
        floats.append("\n".join(lines) + "\n")
    return "\n".join(floats)


def escape(text: str) -> str:
    words = unicodedata.normalize("NFKC", one_line(text)).split(" ")
    # A long word has nowhere to break, and would run into the margin.
    pieces = (
        re.findall(".{1,10}", word) if len(word) > LABEL_LETTERS else [word] for word in words
    )
    return " ".join(
        r"\linebreak[0]\hspace{0pt plus 1em}".join("".join(map(_letter, p)) for p in w)
        for w in pieces
    )


def _letter(letter: str) -> str:
    if letter.isascii():
        return letter.translate(_SPECIAL)
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(base, ""))
    if greek and "\u0391" <= base <= "\u03c9" and greek[2] != "OMICRON":
        word = greek[2].lower().replace("lamda", "lambda")
        if greek[1] == "SMALL":
            return f"$\\{'var' * (word == 'epsilon')}{word}$"
        if word.title() in _CAPITALS.split():
            return f"$\\{word.title()}$"
    return f"$\\{_MATH[letter]}$" if letter in _MATH else _WORDS.get(letter, _code(letter))


def _code(letter: str) -> str:
    return f"U+{ord(letter):04X}"


def _cell(lines: list[str], is_label: bool) -> str:
    if len(lines) < 2:
        return escape("".join(lines))
    stacked = r"\\".join(map(escape, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}{'l' if is_label else 'r'}@{{}}}}{stacked}\end{{tabular}}"


def _points(text: str) -> float:
    """At least the width in 8-point type."""
    return sum(
        3.4 if c in " .,[]-il" else 4.8 if c.islower() or c.isdigit() else 6.8 for c in text
    ) + sum(3 if c in "mwMW%" else 28 * (_letter(c) == _code(c)) for c in text)


def _parts(table: Table) -> Iterator[tuple[str, list[list[list[str]]], int]]:
    """Each float's caption, its rows of cells of lines, and the number of columns with words."""
    labels, caption = table.labels, f"{table.title}. {table.note}"

    def wrapped(text: str, letters: int) -> list[str]:
        lines = textwrap.wrap(one_line(text), letters)
        return lines if max(map(_points, lines), default=0) < 130 else wrapped(text, letters // 2)

    header = [wrapped(cell, HEADER_LETTERS) for cell in table.header]
    body = [
        [wrapped(c, LABEL_LETTERS) if i < labels else [c] for i, c in enumerate(r)]
        for r in table.rows
    ]
    widths = [
        8 + max((_points(x) for cell in column for x in cell), default=0)
        for column in zip(header, *body, strict=True)
    ]
    figures = range(labels, len(header))
    for columns in _filled([widths[i] for i in figures], PAGE_POINTS - sum(widths[:labels])):
        kept = [*range(labels), *(figures[i] for i in columns)]
        for rows in _filled(
            [max(map(len, row)) for row in body], PAGE_LINES - max(map(len, header))
        ):
            yield (
                caption,
                [[row[i] for i in kept] for row in (header, *(body[r] for r in rows))],
                labels,
            )
            caption = f"{table.title} (continued)"


def _filled(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The indices in order, in groups that each fit the room."""
    groups: list[list[int]] = [[]]
    for index, size in enumerate(sizes):
        if groups[-1] and size + sum(sizes[i] for i in groups[-1]) > room:
            groups.append([])
        groups[-1].append(index)
    return groups
