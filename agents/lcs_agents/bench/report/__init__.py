"""Everything that is made from stored runs: results.csv, figures, tables and report.html."""

from pathlib import Path

from lcs_agents.bench.report import plots, tables
from lcs_agents.bench.report.formats import spreadsheet_text
from lcs_agents.bench.report.page import page
from lcs_agents.bench.results import Results


def write_report(results: Results) -> Path:
    """Write all outputs into the results' folder, and return the path of the page."""
    if not results.curves:
        raise ValueError(f"no run in {results.folder} has finished, so there is nothing to report")
    folder = results.folder
    frame = results.to_frame()
    for column in ("env", "agent"):
        frame[column] = frame[column].map(spreadsheet_text)
    frame.to_csv(folder / "results.csv", index=False)

    groups = {
        "scores": [tables.scores(results, task) for task in results.curves],
        "across-tasks": [tables.overall(results)],
        "probabilities": [
            tables.wins(results, tables.final_scores, "final score"),
            tables.wins(results, tables.areas, "area under the curve"),
        ],
        "fitness": [tables.fitness(results)],
    }
    (folder / "tables").mkdir(exist_ok=True)
    for name, group in groups.items():
        markdown = "\n".join(table.markdown() for table in group)
        latex = "\n".join(table.latex() for table in group)
        (folder / "tables" / f"{name}.md").write_text(markdown, encoding="utf-8")
        (folder / "tables" / f"{name}.tex").write_text(latex, encoding="utf-8")

    (folder / "figures").mkdir(exist_ok=True)
    with plots.styled():
        curves = plots.all_tasks(results, plots.return_by_steps, plots.return_by_seconds)
        curves.savefig(folder / "curves.png", dpi=130)
        for name, panel in plots.PANELS.items():
            plots.all_tasks(results, panel).savefig(folder / "figures" / f"{name}.pdf")
        scores = [*groups["scores"], *groups["across-tasks"], *groups["probabilities"]]
        text = page(results, scores, groups["fitness"][0])
    (folder / "report.html").write_text(text, encoding="utf-8")
    return folder / "report.html"
