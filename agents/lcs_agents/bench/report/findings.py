"""What a comparison shows, in sentences that are computed from its runs."""

from collections.abc import Callable

import numpy as np

from lcs_agents.bench.report import tables
from lcs_agents.bench.results import Curves, Results
from lcs_agents.bench.statistics import interquartile_mean
from lcs_agents.evaluation import FALLBACK_STEP_LIMIT

ENOUGH_SEEDS = 10


def findings(results: Results) -> list[str]:
    found = _gaps(results) + _across_tasks(results)
    for task in results.curves:
        if ranked := results.ranked(task):
            found.append(" ".join(filter(None, [_on_task(task, ranked), *_caveats(ranked)])))
    found += _settings(results)
    if (seeds := len(results.manifest["seeds"])) < ENOUGH_SEEDS:
        found.append(
            f"With {seeds} seed{'s' * (seeds > 1)}, small differences may be chance and intervals "
            f"come out too narrow. Use at least {ENOUGH_SEEDS} for a claim."
        )
    return found


def _gaps(results: Results) -> list[str]:
    gaps = []
    if results.failures:
        pairs = dict.fromkeys(f"{run['agent']} on {run['env']}" for run in results.failures)
        gaps.append(
            f"{len(results.failures)} of the runs failed, and are missing from every figure: "
            f"{_and(list(pairs))}."
        )
    if results.unfinished:
        gaps.append(f"The sweep is unfinished: {results.unfinished} of its runs are still to do.")
    for task, by_agent in results.curves.items():
        idle = [
            f"{agent} ({curves.untrained} of {len(curves.runs)} seeds)"
            for agent, curves in by_agent.items()
            if curves.untrained
        ]
        if idle:
            gaps.append(
                f"Not trained on {task}, and so not ranked: {_and(idle)} made no update in "
                f"{results.tasks[task]['steps']:,} steps. Give more steps, or other settings."
            )
    if planners := [label for label, agent in results.agents.items() if agent.get("was_planner")]:
        gaps.append(f"What ran as {_and(planners)} is the method that is now called PlanningLCS.")
    return gaps


def _caveats(by_agent: dict[str, Curves]) -> list[str]:
    caveats = [tables.sampling(by_agent)]
    for agent, curves in by_agent.items():
        if (peak := curves.decline) is not None:
            means = curves["mean_steps" if curves.seeks_food else "mean_return"].mean(axis=0)
            caveats.append(
                f"{agent} declines with more training: from a mean of {tables.number(means[peak])} "
                f"{'steps to food' if curves.seeks_food else 'in return'} after "
                f"{curves.timesteps[peak]:,.0f} steps to {tables.number(means[-1])} at the end."
            )
    if cut := [agent for agent, curves in by_agent.items() if curves["cut"][:, -1].any()]:
        caveats.append(
            f"The task has no time limit, and last episodes of {_and(cut)} were cut at "
            f"{FALLBACK_STEP_LIMIT:,} steps; give it max_episode_steps."
        )
    return caveats


def _settings(results: Results) -> list[str]:
    tasks: dict[tuple[str, str], list[str]] = {}
    for entry in results.chosen_settings:
        tasks.setdefault((entry["source"], entry["agent"]), []).append(entry["env"])
    agents: dict[tuple[str, str], list[str]] = {}
    for (source, agent), listed in tasks.items():
        agents.setdefault((source, _and(listed)), []).append(agent)
    return [
        f"Settings of {_and(who)} on {where}: {source}." for (source, where), who in agents.items()
    ]


def _across_tasks(results: Results) -> list[str]:
    found = []
    measures = {"final score": tables.final_scores, "area under the learning curve": tables.areas}
    for name, measure in measures.items():
        scores = {a: interquartile_mean(*measure(t)) for a, t in results.across_tasks().items()}
        if len(scores) < 2:
            break
        best = max(scores.values(), key=lambda score: float(score.value))
        top = [a for a, score in scores.items() if round(float(best.value - score.value), 3) == 0]
        close = [a for a, score in scores.items() if a not in top and score.high >= best.low]
        sentence = (
            f"Across tasks, the highest {name} is {tables.number(best.value, 3)} (0 is random, "
            f"1 the best), reached by {_and(top)}."
        )
        found.append(sentence + (f" Its interval overlaps with {_and(close)}." if close else ""))
    return found


def _on_task(task: str, by_agent: dict[str, Curves]) -> str:
    if not next(iter(by_agent.values())).goal.has_bar:
        losses = {agent: -float(curves.mean_return.value[-1]) for agent, curves in by_agent.items()}
        return f"{task}: highest final return, {_least(losses, lambda x: tables.number(-x, 3))}."
    steps = {agent: float(np.median(c.to_solve())) for agent, c in by_agent.items()}
    seconds = {agent: float(np.median(c.to_solve("seconds"))) for agent, c in by_agent.items()}
    if np.isfinite(min(steps.values())):
        sentence = (
            f"{task}: solved in the fewest steps by {_least(steps, '{:,.0f}'.format)}, and in the "
            f"least time by {_least(seconds, lambda x: tables.seconds(x) + ' s')}."
        )
    else:
        sentence = f"{task}: no agent solved it on more than half of its seeds."
    return sentence + _shortfalls(by_agent)


def _shortfalls(by_agent: dict[str, Curves]) -> str:
    ends = {agent: curves.solved[:, -1] for agent, curves in by_agent.items() if curves.trains}
    some = [f"{a} ({e.sum()} of {len(e)})" for a, e in ends.items() if e.any() and not e.all()]
    none = [agent for agent, end in ends.items() if not end.any()]
    groups = {"only some seeds": some, "no seed": none}
    return "".join(
        f" Solved at the end on {seeds}: {_and(names)}." for seeds, names in groups.items() if names
    )


def _least(values: dict[str, float], show: Callable[[float], str]) -> str:
    least = min(values.values())
    return f"{_and([name for name, value in values.items() if value == least])} ({show(least)})"


def _and(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
