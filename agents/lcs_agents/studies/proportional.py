"""The pros and cons of proportional credit."""

from functools import partial
from typing import Any

import numpy as np

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.goals import MARGIN
from lcs_agents.bench.statistics import Floats
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome, beats, near
from lcs_agents.studies.lab import Lab, Trials, maze, trained

DEPTHS = (1, 2, 3, 8, 50)
CAP = 10.0
# The food is out of sight from the junction, so the two mazes look the same there.
FOOD_LEFT = ["OOOOOOO", "OF....O", "OOO.OOO", "OOOSOOO"]
FOOD_RIGHT = [row[::-1] for row in FOOD_LEFT]
WOOD1_ONE_START = [".....", ".OOF.", ".OOO.", ".OOO.", "..S.."]


def literal(**settings: Any) -> Agent:
    return Agent("proportional", {"preset": "literal"} | settings)


def depth(lab: Lab) -> Outcome:
    seeds, limit = lab.seeds(100), 100
    # The derived figures are for ties that are drawn anew each time.
    task = maze("Tolman1", limit, episodes=16, own_choice=True)
    steps = {
        n: lab.curves(literal(action_depth=n), task, seeds, [5000], "mean_steps")[:, 0]
        for n in DEPTHS
    }
    locked = {n: float(np.mean(steps[n] == limit)) for n in DEPTHS}
    # The unpaid first cells are left at random. The start takes 4 tries; from the next cell,
    # t = 1 + 1/4 + (4 + t)/4 + t/2 = 9. Bumping twice just before the first meal (1 in 16) pays
    # the bump (n - 1) + (n - 2) shares against the meal's n, which locks it in if n > 3.
    claims = [
        near("depth 1: mean steps", steps[1].mean(), "derived", 4 + 9, 0.1),
        near("depth 2: mean steps", steps[2].mean(), "derived", 4 + 2, 0.1),
        near("depth 3: mean steps", steps[3].mean(), "derived", 3),
        *(
            Claim(
                f"depth {n}: seeds locked in a loop", locked[n], "derived", "1/16 or more", 1 / 16
            )
            for n in DEPTHS[3:]
        ),
    ]
    figure, (left, right) = drawing.panels(2)
    groups = list(map(str, DEPTHS))
    free = [np.ma.masked_equal(steps[n], limit).mean() or np.nan for n in DEPTHS]
    drawing.bars(left, groups, {"literal": free}, xlabel="depth", ylabel="steps, unless locked")
    drawing.reference(left, 3, "shortest path")
    shares = {"literal": list(locked.values())}
    drawing.bars(right, groups, shares, xlabel="depth", ylabel="seeds locked in a loop")
    protocol = f"The literal preset on Tolman1-v0 by its own choice; {seeds} seeds, 5,000 steps."
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])


def cap(lab: Lab) -> Outcome:
    seeds, task = lab.seeds(30), maze("Tolman1", episodes=32, own_choice=True)
    caps = {"no cap": None, f"cap of {CAP:g}": CAP}
    early, late = range(0, 601, 20), (100, 300, 1000, 3000, 10_000, 30_000, 100_000)
    spread, steps = {}, {}
    for label, limit in caps.items():
        run = partial(_strength_spread, literal(reward_max=limit), task, early)
        spread[label] = np.array(lab.repeat(run, seeds))
        explorer = literal(reward_max=limit, exploration=0.2)
        steps[label] = lab.curves(explorer, task, seeds, late, "mean_steps")
    (free, capped), (free_steps, capped_steps) = spread.values(), steps.values()
    text = "strength of the path's last rule over its first"
    claims = [
        near(f"no cap: {text}", free[:, -1].mean(), "derived", 3, 0.05),
        near(f"cap: {text}", capped[:, -1].mean(), "derived", 1),
        beats(
            "exploring: no cap beats the cap", -free_steps[:, -1], -capped_steps[:, -1], "derived"
        ),
    ]
    figure, (left, right) = drawing.panels(2)
    shown = {label: values[:, 5:] for label, values in spread.items()}
    drawing.curves(left, early[5:], shown, title="no exploration", xlabel="steps of learning")
    left.set_ylabel("strength: last rule / first")
    drawing.curves(right, late, steps, title="20% exploration", xscale="log")
    right.set(xlabel="steps of learning", ylabel="steps to food")
    protocol = (
        f"The literal preset on Tolman1-v0; {seeds} seeds. Strengths after {early[-1]} steps; "
        f"steps to food by its own choice after {late[-1]:,} steps with 20% exploration."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])


def _strength_spread(agent: Agent, task: Trials, checkpoints: range, seed: int) -> list[float]:
    """The strongest rule's strength over that of the strongest for the start; 1 while unpaid."""
    learner, ratios = agent.build(task.make, seed, 0), []
    start = "".join(str(int(bit)) for bit in task.make().reset()[0])
    for steps in checkpoints:
        rules = learner.learn(steps - learner.num_timesteps, reset_num_timesteps=False).rules
        first = max((rule.strength for rule in rules if rule.condition == start), default=0)
        ratios.append(max(rule.strength for rule in rules) / first if first else 1.0)
    return ratios


def starts(lab: Lab) -> Outcome:
    seeds, budget = lab.seeds(50), 20_000
    left, right = (
        maze("CustomMaze", layout=rows, moves=4, torus=False) for rows in (FOOD_LEFT, FOOD_RIGHT)
    )
    courses = {
        "Tolman1,\none start": [maze("Tolman1")],
        "Wood1,\none start": [maze("CustomMaze", layout=WOOD1_ONE_START, torus=True)],
        "Wood1,\nevery start": [maze("Wood1")],
        "T-maze,\none goal": [left],
        "T-maze,\ngoal moved": [left, right],
    }
    tasks = [task for course in courses.values() for task in course]
    solved: dict[str, list[Floats]] = {"literal": [], "default": []}
    for course in courses.values():
        reach = max(3, int(course[0].facts.optimal_steps))
        for label, agent in zip(
            solved, (literal(action_depth=reach), Agent("proportional")), strict=True
        ):
            steps = np.array(lab.repeat(partial(_steps_after, agent, course, budget), seeds))
            solved[label].append(course[-1].near_optimal(steps).astype(float))
    shares = {label: [float(each.mean()) for each in runs] for label, runs in solved.items()}
    fixed, _, varying, *_ = shares["literal"]
    # A seed repeats its run up to the move. If it went left at the junction, it always will.
    moved = np.sum(solved["literal"][3] * solved["literal"][4])
    claims = [
        Claim("literal, Tolman1: seeds that solve it", fixed, "claimed", "suits it", low=0.9),
        Claim("literal, Wood1 from every start", varying, "claimed", "weak", high=0.5),
        near("literal: seeds that find one goal, then the other", moved, "derived", 0),
        beats(
            "every start: default beats literal",
            solved["default"][2],
            solved["literal"][2],
            "claimed",
        ),
        beats(
            "goal moved: default beats literal",
            solved["default"][4],
            solved["literal"][4],
            "claimed",
        ),
    ]
    figure, (ax,) = drawing.panels(1)
    drawing.bars(ax, list(courses), shares, ylabel="seeds that solve it", ylim=(0, 1.1))
    protocol = (
        f"{seeds} seeds, {budget:,} steps for each goal. Solved is within {MARGIN:.0%} of the "
        "optimal steps. The literal depth is the longest of the shortest paths, or 3."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)


def _steps_after(agent: Agent, course: list[Trials], budget: int, seed: int) -> float:
    learner = trained(agent, course[0], budget, seed)
    for task in course[1:]:
        learner.set_env(task.make())
        learner.learn(budget)
    return float(course[-1].evaluator()(learner).mean_steps)
