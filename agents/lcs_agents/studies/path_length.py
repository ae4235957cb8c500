"""Proportional credit against the bucket brigade, from ever further along Woods14's corridor."""

from typing import Any

import numpy as np

from lcs_agents.bench.agents import Agent
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome, beats, near
from lcs_agents.studies.lab import Lab, Trials, maze
from lcs_gym import TASKS

LENGTHS = (2, 4, 6, 8, 10, 12, 15, 18)
DEPTH = 8
FIXED_RULES = {"discovery": False, "initial_strength": 0}
LIMIT = 2000  # a random walk from the far end needs over 1,000 steps
AGENTS = [
    Agent("bucket-brigade", label="bucket brigade"),
    Agent("proportional", {"action_depth": None}, "proportional, any depth"),
    Agent("proportional", {"action_depth": DEPTH}, f"proportional, depth {DEPTH}"),
]


def corridor(length: int) -> Trials:
    """Woods14, with one start that lies `length` steps from the food."""
    grid = maze("Woods14").facts.grid
    row, column = grid.position(int(np.flatnonzero(grid.is_empty & (grid.distances == length))[0]))
    rows = [list(line) for line in TASKS["Woods14-v0"].kwargs["layout"]]
    rows[row][column] = "S"
    return maze("Woods14", LIMIT, layout=list(map("".join, rows)))


def right_rules(task: Trials) -> list[str]:
    """A rule for each step of the shortest path."""
    env = task.make()
    grid, rules = task.facts.grid, []
    observation, ended = env.reset(seed=0)[0], False
    while not ended:
        action = int(np.argmin(grid.distances[grid.next_cell[env.get_wrapper_attr("cell")]]))
        rules.append("".join(str(int(bit)) for bit in observation) + f":{action}")
        observation, _, ended, _, _ = env.step(action)
    return rules


def meals_until_first_rule_is_paid(agent: Agent, task: Trials) -> float:
    rules = right_rules(task)
    given = {"rules": rules, "exploration": 0} | FIXED_RULES
    learner = Agent(agent.name, agent.settings | given).build(task.make, 0, 0)
    for meals in range(1, 3 * len(rules)):
        if learner.learn(len(rules)).rules[0].strength > 0:
            return meals
    return np.inf


def path_length(lab: Lab) -> Outcome:
    seeds, budget, tasks = lab.seeds(20), 50_000, list(map(corridor, LENGTHS))
    figure, (left, right) = drawing.panels(2)
    meals, solved = [], []
    for agent, colour in zip(AGENTS, drawing.PALETTE, strict=False):
        meals.append([meals_until_first_rule_is_paid(agent, task) for task in tasks])
        steps = [lab.curves(agent, task, seeds, [budget], "mean_steps")[:, 0] for task in tasks]
        solved.append(np.equal(steps, np.array(LENGTHS)[:, None]).astype(float))
        style: dict[str, Any] = {
            "color": colour,
            "label": agent.label,
            "marker": "o",
            "markersize": 9 - 2 * len(meals),
        }
        left.plot(LENGTHS, meals[-1], **style)
        right.plot(LENGTHS, solved[-1].mean(axis=1), **style)
    left.set(xlabel="path length", ylabel="meals until the first rule is paid", xticks=LENGTHS)
    right.set(xlabel="path length", ylabel="seeds that learn the path", xticks=LENGTHS)
    brigade, _, shallow = solved
    longest, wait = LENGTHS[-1], f"meals until credit goes back {LENGTHS[-1]} steps"
    within, beyond = shallow[: LENGTHS.index(DEPTH)].mean(), np.greater(LENGTHS, DEPTH)
    claims = [
        near(f"brigade: {wait}", meals[0][-1], "derived", longest),
        near(f"proportional, any depth: {wait}", meals[1][-1], "derived", 1),
        Claim(f"depth {DEPTH}: seeds that learn shorter paths", within, "claimed", "all", low=0.9),
        near(f"depth {DEPTH}: seeds that learn {longest} steps", shallow[-1].mean(), "derived", 0),
        beats(
            f"over {DEPTH} steps: the brigade beats depth {DEPTH}",
            brigade[beyond].mean(axis=0),
            shallow[beyond].mean(axis=0),
            "derived",
        ),
    ]
    protocol = (
        "Meals are counted with the right rules given, at strength 0. Learning is from no rules "
        f"with default settings; {seeds} seeds, {budget:,} steps."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)
