"""`lcs-gym report`: rebuild a comparison's outputs from its stored runs."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lcs_agents.bench.results import Results


def add_parser(subparsers: Any) -> None:
    summary = "rebuild a comparison's tables, figures and report, without training"
    parser = subparsers.add_parser("report", help=summary, description=summary)
    parser.add_argument(
        "folder", nargs="?", type=Path, default="results", help="(default: %(default)s)"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from lcs_agents.bench.results import Results

    return present(Results(args.folder))


def present(results: "Results") -> int:
    """Write the outputs and print the tables. The status is 1 if a run failed."""
    from rich.console import Console

    from lcs_agents.bench.report import tables, write_report
    from lcs_agents.bench.report.findings import findings
    from lcs_agents.bench.report.formats import one_line

    console = Console(markup=False, highlight=False, emoji=False)
    if results.curves or not results.failures:
        page = write_report(results)
        if results.swept:
            console.print(tables.sweep(results), "")
        else:
            for task in results.curves:
                console.print(tables.scores(results, task, brief=True), "")
            console.print(tables.overall(results), "")
        for line in findings(results):
            console.print(f"- {one_line(line)}")
        files = (results.folder / "results.csv", results.folder / "curves.png", page)
        print("\nWrote {}, {} and {}".format(*files))
    for failure in results.failures:
        line = "failed: {agent} on {env}, seed {seed}: {error}".format_map(failure)
        print(one_line(line), file=sys.stderr)
    if results.failures:
        print(f"The tracebacks are in {results.folder / 'manifest.json'}", file=sys.stderr)
    return 1 if results.failures else 0
