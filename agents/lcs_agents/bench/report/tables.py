"""The tables of a comparison."""

import json
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from lcs_agents.bench import statistics
from lcs_agents.bench.goals import MARGIN, Goal
from lcs_agents.bench.report.formats import Table
from lcs_agents.bench.results import Curves, Floats, Results
from lcs_agents.bench.statistics import Estimate, interquartile_mean

UNKNOWN = "-"
UNTRAINED = "not trained"
INTERVALS = "Interquartile means over the seeds, with 95% bootstrap intervals in brackets."


def number(value: Any, decimals: int = 2) -> str:
    if value is None or np.isnan(value):
        return UNKNOWN
    return f"{float(value):z,.{decimals if abs(value) < 100 else 0}f}"


def with_interval(estimate: Estimate, decimals: int = 2) -> str:
    value, low, high = (number(part, decimals) for part in estimate)
    return value if low == UNKNOWN else f"{value} [{low}, {high}]"


def seconds(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def median_steps(curves: Curves) -> str:
    """Unsolved runs count as infinite, so the median may lie beyond the budget."""
    median = np.median(curves.to_solve())
    return f"{median:,.0f}" if np.isfinite(median) else f">{curves.timesteps[-1]:,.0f}"


def bar(goal: Goal) -> str:
    if goal.solved_return is not None:
        return f"a mean return of at least {goal.solved_return:.4g}"
    return f"food from every start, within {MARGIN:.0%} of the optimal steps"


def sampling(by_agent: dict[str, Curves]) -> str:
    ways = {agent: curves["sampled"][:, -1] for agent, curves in by_agent.items()}
    listed = [f"{a} ({w.sum():.0f} of {len(w)} seeds)" for a, w in ways.items() if w.any()]
    start = "Judged at the end by its own random choice, which beat its best actions: "
    return f"{start}{', '.join(listed)}." if listed else ""


def scores(results: Results, task: str, brief: bool = False) -> Table:
    """One task's final scores and the cost of solving it. `brief` fits a terminal."""
    goal = Goal(**results.tasks[task]["goal"])
    header = ["agent", "return", "steps", "success", "solved", "steps to solve", "seconds"]
    header += [] if brief else ["seconds to solve", "solved at the end"]
    rows = []
    for agent, curves in results.ranked(task).items():
        final = Estimate(*(part[-1] for part in curves.mean_return))
        steps = interquartile_mean(curves["mean_steps"][:, -1])
        success = curves["success_rate"][:, -1].mean()
        runs, time_to_solve = len(curves.runs), np.median(curves.to_solve("seconds"))
        solving = [
            f"{curves.solved.any(axis=1).sum()}/{runs}",
            median_steps(curves),
            seconds(time_to_solve) if np.isfinite(time_to_solve) else "never",
            f"{curves.solved[:, -1].sum()}/{runs}",
        ]
        solving = solving if goal.has_bar else [UNKNOWN] * len(solving)
        row = [
            agent + "*" * bool(curves["sampled"][:, -1].any()),
            number(final.value, 3) if brief else with_interval(final, 3),
            number(steps.value) if brief else with_interval(steps),
            UNKNOWN if np.isnan(success) else f"{success:.1%}",
            *solving[:2],
            seconds(np.median(curves["seconds"][:, -1])),
            *solving[2:],
        ]
        rows.append(row[: len(header)])
    rows += [[agent, UNTRAINED] for agent, each in results.curves[task].items() if each.untrained]
    rows.append(["optimum", number(goal.optimal_return, 3), number(goal.optimal_steps)])
    rows = [row + [""] * (len(header) - len(row)) for row in rows]
    note = f"{INTERVALS} Success is a mean; seconds of training and the costs to solve are medians."
    if goal.has_bar:
        note += f" Solved means {bar(goal)}; a run that never gets there counts as the slowest."
    if sampled := sampling(results.ranked(task)):
        note += f" * {sampled}"
    return Table(f"{task} after {results.tasks[task]['steps']:,} steps", header, rows, note)


def sweep(results: Results) -> Table:
    """A row for each entry, under its swept settings, and a column for each task."""

    def final(curves: Curves | None) -> str:
        if curves is None or curves.untrained:
            return UNTRAINED if curves else UNKNOWN
        last = Estimate(*(part[-1] for part in curves.shown))
        return with_interval(last, 2 if curves.seeks_food else 3)

    rows = [
        [
            agent["family"] or label,
            *(str(agent["swept"].get(setting, "")) for setting in results.swept),
            *(final(by_agent.get(label)) for by_agent in results.curves.values()),
        ]
        for label, agent in results.agents.items()
    ]
    tasks = [
        f"{task}: {'steps to food' if results.tasks[task]['seeks_food'] else 'return'}"
        for task in results.curves
    ]
    header, labels = ["agent", *results.swept, *tasks], 1 + len(results.swept)
    return Table("Final score by setting and task", header, rows, INTERVALS, labels)


def final_scores(tasks: list[Curves]) -> list[Floats]:
    return [curves.scaled[:, -1] for curves in tasks]


def areas(tasks: list[Curves]) -> list[Floats]:
    return [curves.area for curves in tasks]


def overall(results: Results) -> Table:
    rows = [
        [
            agent,
            with_interval(interquartile_mean(*final_scores(tasks)), 3),
            with_interval(interquartile_mean(*areas(tasks)), 3),
            number(min(np.mean(scores) for scores in final_scores(tasks)), 3),
        ]
        for agent, tasks in results.across_tasks().items()
    ]
    for agent in results.agents:
        if agent not in results.across_tasks():
            has_runs = all(agent in by_agent for by_agent in results.curves.values())
            rows.append([agent, *[UNTRAINED if has_runs else "runs missing"] * 3])
    note = (
        "0 is a random policy and 1 an optimal one. Interquartile means over all runs, with 95% "
        "bootstrap intervals that resample the seeds within each task. The area is the mean height "
        "of the learning curve, so it rewards learning early. The worst task is the lowest mean "
        "final score, which an interquartile mean can hide."
    )
    unknown = [t for t in results.curves if results.tasks[t]["goal"]["optimal_return"] is None]
    if unknown:
        note += f" On {', '.join(unknown)} the optimum is unknown, and 1 is the best return seen."
    header = ["agent", "final score", "area under the curve", "worst task"]
    return Table("Across tasks, from random to optimal", header, rows, note)


def wins(results: Results, measure: Callable[[list[Curves]], list[Floats]], name: str) -> Table:
    scores = {agent: measure(tasks) for agent, tasks in results.across_tasks().items()}
    cells = {}
    for first, second in combinations(scores, 2):
        value, low, high = statistics.probability_of_beating(scores[first], scores[second])
        cells[first, second] = with_interval(Estimate(value, low, high))
        cells[second, first] = with_interval(Estimate(1 - value, 1 - high, 1 - low))
    rows = [[agent, *(cells.get((agent, rival), "") for rival in scores)] for agent in scores]
    note = (
        "For one run of each on a task drawn at random, with 95% bootstrap intervals. "
        "A tie counts one half, so two agents that are both optimal stand at 0.50."
    )
    title = f"Probability that the row's agent beats the column's, by {name}"
    return Table(title, ["agent", *scores], rows, note)


def fitness(results: Results) -> Table:
    rows = [
        [
            task,
            agent,
            number(curves.fitness[0][-1]),
            number(curves.fitness[1][-1]),
            number(statistics.correlation(*curves.fitness)),
        ]
        for task, by_agent in results.curves.items()
        for agent, curves in by_agent.items()
    ]
    note = (
        "Both at the last checkpoint; the correlation is Pearson's, over all checkpoints. "
        "Unbounded fitness measures an agent against its own past, so it does not rank agents."
    )
    header = ["task", "agent", "unbounded", "bounded", "correlation"]
    return Table("Unbounded and bounded fitness", header, rows, note, labels=2)


def top_rules(task: str, agent: str, curves: Curves) -> Table | None:
    seed = curves.median_seed
    if not (rules := curves.runs[seed]["rules"]):
        return None
    rows = [[text, words, f"{strength:.3g}"] for text, strength, words in rules["top"]]
    note = (
        f"{len(rows)} of {rules['count']:,} rules, from the median seed, {seed}. Those that decide "
        "come first, and any others are marked."
    )
    return Table(f"{agent} on {task}", ["rule", "in words", "strength"], rows, note, labels=2)


def setup(results: Results) -> Table:
    def listed(values: dict[str, object]) -> str:
        return ", ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items())

    manifest = results.manifest
    machines = {
        listed(run["hardware"])
        for by_agent in results.curves.values()
        for curves in by_agent.values()
        for run in curves.runs.values()
    }
    rows = [
        [
            label,
            " ".join(
                [
                    t["id"],
                    listed(t["options"]),
                    *(f"in {w['name']}({listed(w['options'])})" for w in t["wrappers"]),
                ]
            ),
        ]
        for label, t in results.tasks.items()
    ]
    rows += [
        [label, f"{agent['name']}: {listed(agent['settings']) or 'its usual settings'}"]
        for label, agent in results.agents.items()
    ]
    rows += [
        [f"{entry['agent']} on {entry['env']}", f"{entry['source']}: {listed(entry['settings'])}"]
        for entry in results.chosen_settings
    ]
    rows.append(["seeds", ", ".join(map(str, manifest["seeds"]))])
    rows.append(["software", ", ".join(f"{k} {v}" for k, v in manifest["versions"].items())])
    rows += [["hardware", machine] for machine in sorted(machines)]
    return Table("What was run", ["what", "how"], rows, labels=2)
