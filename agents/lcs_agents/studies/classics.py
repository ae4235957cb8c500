"""ZCS, XCS and ACS2 with their published settings, against their published results."""

from functools import partial
from typing import Any

import numpy as np

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.goals import MARGIN, RIGHT_SHARE
from lcs_agents.bench.tabular import RandomPolicy
from lcs_agents.bench.xcs_curves import xcs_curves
from lcs_agents.evaluation import evaluate
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome, near
from lcs_agents.studies.lab import Lab, Trials, maze, multiplexer, typical

STEPS_TO_FOOD = {"ylabel": "steps to food", "yscale": "log"}
#: address bits: (population, questions)
MULTIPLEXERS = {2: (400, 20_000), 3: (800, 40_000), 4: (2000, 160_000)}
_HARDER = {"gradient": True, "population_size": 3000}
#: maze: (the published count of problems to optimal, settings)
XCS_MAZES: dict[str, tuple[int, dict[str, Any]]] = {
    "Wood1": (200, {"population_size": 800}),
    "Maze5": (1000, _HARDER),
    "Maze6": (1000, _HARDER),
    "Woods14": (4000, _HARDER | {"gamma": 0.9, "ga_threshold": 400}),
}
ACS2_MAZES = {"Maze4": 3.51, "Maze5": 4.64, "Woods14": 9.76}


def classic(name: str, **settings: Any) -> Agent:
    return Agent(name, {"preset": "classic"} | settings)


def _doublings(last: int, count: int) -> list[int]:
    return [last >> halvings for halvings in reversed(range(count))]


def zcs(lab: Lab) -> Outcome:
    seeds, checkpoints = lab.seeds(30), _doublings(32_000, 8)
    task = maze("Wood1", 500, episodes=96, own_choice=True)
    agents = {
        "Wilson's settings": classic("zcs"),
        "Bull and Hurst's": classic("zcs", learning_rate=0.8, gamma=0.02),
    }
    steps = {
        label: lab.curves(agent, task, seeds, checkpoints, "mean_steps")
        for label, agent in agents.items()
    }
    wilson, tuned = (typical(curves[:, -1]) for curves in steps.values())
    best = task.facts.optimal_steps
    claims = [
        Claim("Wilson's settings: steps to food", wilson, "published", "about 3", 2.5, 3.5),
        Claim("Bull and Hurst's", tuned, "published", f"near {best:.3g}", high=1.2 * best),
    ]
    figure, (ax,) = drawing.panels(1)
    drawing.curves(
        ax, checkpoints, steps, xlabel="steps of learning", xscale="log", **STEPS_TO_FOOD
    )
    drawing.reference(ax, 3, "published", "--")
    drawing.reference(ax, best, "optimum")
    protocol = (
        f"By ZCS's own random choice after {checkpoints[-1]:,} steps, which is about 10,000 "
        f"trials; the interquartile mean of {seeds} seeds."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])


XCS_CURVES = {
    "performance": "right answers when exploiting",
    "system_error": "system error",
    "macro_classifiers": "macro-classifiers",
    "optimal_share": "share of the optimal rules",
}


def _multiplexer_run(agent: Agent, task: Trials, budget: int, seed: int) -> Any:
    return xcs_curves(agent.build(task.make, seed, budget), budget, 50)


def xcs_multiplexers(lab: Lab) -> Outcome:
    seeds, claims = lab.seeds(12), []
    figure, axes = drawing.panels(len(MULTIPLEXERS) * len(XCS_CURVES), len(XCS_CURVES))
    panels, tasks = iter(axes), []
    for address_bits, (population, budget) in MULTIPLEXERS.items():
        bits = address_bits + 2**address_bits
        task, runs = multiplexer(bits, order="wilson"), {}
        tasks.append(task)
        for selection in ("tournament", "roulette"):
            agent = classic("xcs", population_size=population, selection=selection)
            runs[selection] = lab.repeat(partial(_multiplexer_run, agent, task, budget), seeds)
        problems = runs["tournament"][0].problems.tolist()
        for column, label in XCS_CURVES.items():
            lines = {name: [run[column] for run in each] for name, each in runs.items()}
            labels = {"title": f"{bits} bits", "xlabel": "exploring problems", "ylabel": label}
            drawing.curves(next(panels), problems, lines, **labels)
        last = {c: np.mean([run[c].iloc[-1] for run in runs["tournament"]]) for c in XCS_CURVES}
        claims += [
            Claim(
                f"{bits} bits: right answers", last["performance"], "published", "all", RIGHT_SHARE
            ),
            Claim(
                f"{bits} bits: system error", last["system_error"], "published", "near 0", high=0.02
            ),
            near(
                f"{bits} bits: share of the optimal rules",
                last["optimal_share"],
                "derived",
                1,
                MARGIN,
            ),
        ]
    protocol = (
        f"Means of {seeds} seeds with tournaments, with 400, 800 and 2,000 rules, after 10,000, "
        "20,000 and 80,000 exploring questions and as many exploiting ones."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)


def xcs_mazes(lab: Lab) -> Outcome:
    seeds, claims = lab.seeds(12), []
    figure, axes = drawing.panels(len(XCS_MAZES), columns=2)
    tasks = list(map(maze, XCS_MAZES))
    for task, (published, settings), ax in zip(tasks, XCS_MAZES.values(), axes, strict=True):
        name, problems = task.label, _doublings(2 * published, 8)
        best = task.facts.optimal_steps
        # A problem is a random walk and a greedy one, so on average it takes at least this long.
        cost = best + evaluate(RandomPolicy(task.make(), 0), task.make(), 500).mean_steps
        checkpoints = [round(count * cost) for count in problems]
        steps = lab.curves(classic("xcs", **settings), task, seeds, checkpoints, "mean_steps")
        planner = lab.curves(Agent("planning"), task, seeds, checkpoints, "mean_steps")
        lines = {"XCS": steps, "PlanningLCS": planner}
        drawing.curves(
            ax, problems, lines, title=name, xscale="log", xlabel="problems", **STEPS_TO_FOOD
        )
        drawing.reference(ax, best, "optimum")
        ax.axvline(published, color="#555", linestyle="--", linewidth=1, label="published")
        text = f"{name}: steps after {problems[-1]:,} problems"
        claims.append(
            Claim(text, typical(steps[:, -1]), "published", f"{best:.4g}", high=(1 + MARGIN) * best)
        )
    protocol = (
        f"The interquartile mean of {seeds} seeds, after twice the published count of problems. "
        "A problem is given the steps of one random episode and one optimal one."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)


def acs2_mazes(lab: Lab) -> Outcome:
    seeds, checkpoints, claims = lab.seeds(12), _doublings(64_000, 9), []
    figure, axes = drawing.panels(len(ACS2_MAZES))
    tasks = list(map(maze, ACS2_MAZES))
    for task, (name, published), ax in zip(tasks, ACS2_MAZES.items(), axes, strict=True):
        lines = {
            label: lab.curves(agent, task, seeds, checkpoints, "mean_steps")
            for label, agent in (("ACS2", classic("acs2")), ("PlanningLCS", Agent("planning")))
        }
        drawing.curves(ax, checkpoints, lines, title=name, xscale="log", **STEPS_TO_FOOD)
        ax.set_xlabel("steps of learning")
        drawing.reference(ax, published, "published", "--")
        ours = lines["ACS2"][:, -1].mean()
        claims.append(near(f"{name}: steps to food", ours, "published", published, MARGIN))
    protocol = f"The mean of {seeds} seeds, by the best action after {checkpoints[-1]:,} steps."
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)
