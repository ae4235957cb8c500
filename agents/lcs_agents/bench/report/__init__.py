"""Everything that is made from stored runs: results.csv, figures, tables and report.html."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from lcs_agents.bench.report import plots, tables
from lcs_agents.bench.report.formats import spreadsheet_text
from lcs_agents.bench.report.latex import latex
from lcs_agents.bench.report.page import page
from lcs_agents.bench.results import Results
from lcs_agents.storage.atomic import replacing, write_text


def write_report(results: Results) -> Path:
    """Write all outputs into the results' folder, and return the path of the page."""
    if not results.curves:
        raise ValueError(f"no run in {results.folder} has finished, so there is nothing to report")
    folder = results.folder
    frame = results.to_frame()
    frame = frame.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    frame = frame.astype({"rules": "Int64"}).rename(columns=spreadsheet_text)
    write_text(folder / "results.csv", frame.to_csv(index=False))

    groups = {
        "scores": [tables.scores(results, task) for task in results.curves],
        "across-tasks": [tables.overall(results)],
        "probabilities": [
            tables.wins(results, tables.final_scores, "final score"),
            tables.wins(results, tables.areas, "area under the curve"),
        ],
        "fitness": [tables.fitness(results)],
    }
    sweep = tables.sweep(results) if results.swept else None
    if sweep:
        groups["sweep"] = [sweep]
    for name, group in groups.items():
        write_text(folder / "tables" / f"{name}.md", "\n".join(table.markdown() for table in group))
        write_text(folder / "tables" / f"{name}.tex", latex(group, name))

    with plots.styled():
        _save(
            plots.all_tasks(results, plots.score_by_steps, plots.score_by_seconds),
            folder / "curves.png",
        )
        for name, panel in plots.PANELS.items():
            _save(plots.all_tasks(results, panel), folder / "figures" / f"{name}.pdf")
        for setting in results.swept:
            name = re.sub(r"\W", "_", setting)
            _save(plots.by_setting(results, setting), folder / "figures" / f"sweep-{name}.pdf")
        scores = [*groups["scores"], *groups["across-tasks"], *groups["probabilities"]]
        write_text(folder / "report.html", page(results, scores, groups["fitness"][0], sweep))
    return folder / "report.html"


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=130)
