"""One table as Markdown or for the terminal. Every cell stays plain text."""

import html
import re
from dataclasses import dataclass

import rich.box
import rich.table
from rich.text import Text


def one_line(text: str) -> str:
    """Without line ends or a terminal's control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + text if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


@dataclass(frozen=True)
class Table:
    """The first `labels` columns hold words, and the others figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    labels: int = 1

    def markdown(self) -> str:
        def escape(text: str) -> str:
            # Brackets alone make no link, and the intervals read better with them bare.
            text = re.sub(r"([\\`*_|~$#!]|\](?=[(\[:]))", r"\\\1", one_line(text))
            return html.escape(text, quote=False)

        rule = [":--" if i < self.labels else "--:" for i in range(len(self.header))]
        header, *rows = ([escape(cell) for cell in row] for row in (self.header, *self.rows))
        lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return f"### {escape(self.title)}\n\n{lines}\n\n{escape(self.note)}".strip() + "\n"

    def __rich__(self) -> rich.table.Table:
        table = rich.table.Table(
            title=Text(one_line(self.title), style="bold"),
            title_justify="left",
            box=rich.box.SIMPLE_HEAD,
            collapse_padding=True,
            pad_edge=False,
            show_edge=False,
        )
        for i, name in enumerate(self.header):
            table.add_column(
                Text(one_line(name)),
                justify="left" if i < self.labels else "right",
                overflow="fold",
            )
        for row in self.rows:
            table.add_row(*(Text(one_line(cell)) for cell in row))
        return table
