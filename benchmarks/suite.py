"""The comparison in suite.toml, as a few tables. Its runs are kept, and so resume one by one."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
from tables import IMAGES, ROOT, Rows

from lcs_agents.bench.experiment import read_experiment
from lcs_agents.bench.report import plots
from lcs_agents.bench.report.tables import areas, final_scores, with_interval
from lcs_agents.bench.results import Curves, Results
from lcs_agents.bench.statistics import interquartile_mean
from lcs_agents.bench.sweep import plan, sweep

HELD_OUT = "new "  # how the labels begin of tasks that had no part in any design or tuning
HEADLINE_TASKS = ("Wood1", "Tolman1", "Maze5", "6 bits", "20 bits", "new maze")
HEADLINE_AGENTS = {
    "proportional": "`ProportionalLCS`",
    "bucket-brigade": "`BucketBrigadeLCS`",
    "planning": "`PlanningLCS`",
    "q-learning": "Q-learning",
    "dqn": "DQN",
    "ppo": "PPO",
}


@cache
def _results() -> Results:
    experiment = read_experiment(Path(__file__).with_name("suite.toml"))
    digest = hashlib.sha256("".join(run.key for run in plan(experiment)).encode()).hexdigest()
    results = sweep(experiment, ROOT / f"results-suite-{digest[:8]}")
    if results.failures:
        raise RuntimeError(f"runs have failed; see {results.folder / 'manifest.json'}")
    with plots.styled():
        plots.all_tasks(results, plots.score_by_steps).savefig(IMAGES / "suite.png", dpi=90)
    return results


def scores() -> Rows:
    measures = "final score", "area under the curve", "worst task"
    yield "agent", *measures, *(f"held out: {measure}" for measure in measures)
    for agent in _results().agents:
        cells = []
        for is_held_out in (False, True):
            tasks = [
                by_agent[agent]
                for task, by_agent in _results().curves.items()
                if task.startswith(HELD_OUT) == is_held_out
            ]
            cells += [with_interval(interquartile_mean(*m(tasks))) for m in (final_scores, areas)]
            cells.append(f"{min(np.mean(each) for each in final_scores(tasks)):z.2f}")
        yield agent, *cells


def _steps(curves: Curves) -> str:
    if not curves.goal.has_bar:
        return f"({curves.shown.value[-1]:.2f})"
    median, first = np.median(curves.to_solve()), curves.timesteps[1]
    return "-" if np.isinf(median) else "≤ " * int(median <= first) + f"{median:,.0f}"


def steps() -> Rows:
    learners = [agent for agent in _results().agents if agent != "random"]
    yield "task", *learners
    for task, by_agent in _results().curves.items():
        yield task, *(_steps(by_agent[agent]) for agent in learners)


def seconds() -> Rows:
    yield "task", *HEADLINE_AGENTS
    for task in HEADLINE_TASKS:
        curves = _results().curves[task]
        yield task, *(np.median(curves[agent].to_solve("seconds")) for agent in HEADLINE_AGENTS)


def headline() -> Rows:
    yield "agent", *HEADLINE_TASKS
    for agent, name in HEADLINE_AGENTS.items():
        yield name, *(_steps(_results().curves[task][agent]) for task in HEADLINE_TASKS)
