"""`lcs-gym compare`: train agents on tasks with equal budgets, and report how they did."""

import argparse
import dataclasses
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lcs_agents.bench import defaults
from lcs_agents.cli.report import present

if TYPE_CHECKING:
    from lcs_agents.bench.experiment import Experiment
    from lcs_agents.bench.sweep import Progress


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="compare classifier systems with DQN, PPO and other agents",
        description="Train agents on tasks with equal budgets, and report how they did. Each run "
        "is stored as it ends, so the same command resumes after an interruption.",
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="an experiment in TOML, which the options override")
    add("--envs", nargs="+", metavar="ID", help=f"(default: {' '.join(defaults.TASKS)})")
    add(
        "--agents",
        nargs="+",
        metavar="NAME",
        help=f"of {', '.join(defaults.AGENTS)}, or module:Class "
        f"(default: {' '.join(defaults.COMPARED)}; also control on real numbers; "
        f"on continuous actions, {' '.join(defaults.COMPARED_ON_CONTINUOUS)})",
    )
    add("--seeds", type=int, metavar="N", help=f"use seeds 0 to N - 1 (default: {defaults.SEEDS})")
    add("--steps", type=int, metavar="N", help=f"each run's budget (default: {defaults.STEPS})")
    add("--jobs", type=int, default=-1, metavar="N", help="processes (default: one for each core)")
    add("--out", type=Path, metavar="DIR", help="(default: results, or results-2 if that is taken)")
    add(
        "--reuse",
        nargs="+",
        type=Path,
        default=[],
        metavar="DIR",
        help="take over the matching runs of earlier comparisons",
    )
    add("--keep-agents", action="store_true", help="save each trained agent in DIR/agents")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.jobs < 1 and args.jobs != -1:
        raise ValueError(f"--jobs is {args.jobs}; give a number above 0, or -1 for all cores")
    if args.file is not None:  # users' own agents and envs may lie beside the experiment
        sys.path.insert(len(sys.path) - 1, str(args.file.resolve().parent))
    # joblib takes a worker that has loaded torch for one that leaks, and replaces it.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    experiment = _experiment(args)

    from lcs_agents.bench.sweep import sweep

    with _cluster(args.scheduler) if args.scheduler else nullcontext(), _progress_bar() as watch:
        results = sweep(experiment, args.out, jobs=args.jobs, reuse=args.reuse, watch=watch)
    return present(results)


def _experiment(args: argparse.Namespace) -> "Experiment":
    from lcs_agents.bench.experiment import Experiment, read_experiment
    from lcs_agents.bench.suiting import suited_rivals
    from lcs_agents.bench.tasks import Task

    base = read_experiment(args.file) if args.file else Experiment()

    def chosen(names: list[str] | None, entries: list[Any]) -> list[Any]:
        """A name that is a label in the file keeps its options or settings."""
        found = {
            n: [e for e in entries if n in (e.label, getattr(e, "family", ""))] for n in names or ()
        }
        return [entry for name in names for entry in found[name] or [name]] if names else entries

    tasks = base.tasks
    if args.steps is not None:
        tasks = [dataclasses.replace(task, steps=None) for task in tasks]
    names = args.agents
    if args.envs and not (names or args.file):
        names = list(suited_rivals([Task(task_id).make() for task_id in args.envs]))
    return Experiment(
        chosen(args.envs, tasks),
        chosen(names, base.agents),
        base.seeds if args.seeds is None else args.seeds,
        base.steps if args.steps is None else args.steps,
        base.title,
        base.keep_agents or args.keep_agents,
    )


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("--scheduler needs Dask; install the dask extra") from error
    with Client(address), parallel_config("dask"):
        yield


@contextmanager
def _progress_bar() -> Iterator[Callable[["Progress"], None]]:
    """A bar in a terminal, and elsewhere a line for each tenth of the runs."""
    import rich.progress as bars
    from rich.console import Console

    from lcs_agents.bench.report.formats import one_line

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), "runs", bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        line = bar.add_task("", visible=False)

        def watch(progress: "Progress") -> None:
            done, total = progress.done, progress.total
            bar.update(line, completed=done, total=total, visible=True)
            if progress.note:
                console.print(one_line(progress.note))
            elif not console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
                console.print(f"{done}/{total} runs")

        yield watch
