"""PlanningLCS with default settings: on outside tasks, under chance, and without its mechanisms."""

import time
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from runs import curve, curves, finals, solved_at_end, to_solve
from tables import Rows

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.run import checkpoints_up_to
from lcs_agents.bench.tasks import Task
from lcs_agents.methods.planning.estimator import Estimator
from lcs_agents.methods.planning.plan import Plan

MEMORY_MAZES = ("Woods100", "Woods101", "Woods101Half", "Woods102", "Maze7", "MazeF4", "Maze10")


def _minigrid(name: str) -> Task:
    codes = ["minigrid.wrappers:ImgObsWrapper"]
    return Task(f"minigrid:MiniGrid-{name}-v0", label=name, wrappers=codes, episodes=50)


def _maze(label: str, name: str = "Maze4", **options: Any) -> Task:
    return Task(f"{name}-v0", options, label, episodes=400)


# After Littman, Cassandra and Kaelbling (1995). Several of its cells look alike.
CORRIDOR = "OOOOOOOOOOOOO\nO...........O\nOOO.O.O.OFOOO\nOOOOOOOOOOOOO"
NOISY_MAZE = _maze("Maze4, slip and noise", slip=0.1, noise=0.05)
SLIPPERY_CORRIDOR = _maze("corridor, slip", layout=CORRIDOR, slip=0.15)
NOISY_CORRIDOR = _maze("corridor, slip and noise", layout=CORRIDOR, slip=0.15, noise=0.04)
QUESTIONS = Task("Multiplexer20-v0", {"questions": 20}, "20 bits, 20 questions", episodes=100)
FROZEN_LAKE = Task("FrozenLake-v1", episodes=1000)
INVENTORY = Task("plants:plants/Inventory-v0", label="Inventory", episodes=200)


def other_envs() -> Rows:
    """PlanningLCS with default settings on other people's tasks: mean return."""
    yield "task", "held out", "steps", "seeds", "median", "worst"
    tuned_on = [
        (QUESTIONS, 4000, 10),
        (Task("Blackjack-v1", episodes=20_000), 100_000, 3),
        (FROZEN_LAKE, 30_000, 10),
        (Task("Taxi-v4", episodes=500), 20_000, 10),
        (INVENTORY, 10_000, 10),
        (Task("CartPole-v1", episodes=20), 20_000, 5),
        (Task("Acrobot-v1", episodes=20), 50_000, 2),
        (_minigrid("DoorKey-5x5"), 20_000, 5),
    ]
    held_out = [
        (Task("CliffWalking-v1", episodes=1), 20_000, 10),
        (Task("FrozenLake8x8-v1", episodes=300), 50_000, 5),
        (Task("plants:plants/Machine-v0", label="Machine", episodes=100), 10_000, 5),
        (_minigrid("DoorKey-6x6"), 75_000, 2),
    ]
    for task, steps, seeds in (*tuned_on, *held_out):
        scores = finals(curves(Agent("planning"), task, [steps], seeds), "mean_return")
        is_held_out = "yes" if (task, steps, seeds) in held_out else ""
        yield (
            task.label,
            is_held_out,
            steps,
            seeds,
            f"{np.median(scores):.4g}",
            f"{min(scores):.4g}",
        )


def stochastic_mazes() -> Rows:
    """Mean return at 12,000 steps: 10 seeds of PlanningLCS, and 2 of tuned DQN."""
    yield "maze", "held out", "median", "worst", "DQN's median", "time as a share of DQN's"
    held_out = [
        _maze("Maze6, slip and noise", "Maze6", slip=0.2, noise=0.02),
        _maze("Woods101, slip", "Woods101", slip=0.15),
    ]
    for task in (NOISY_MAZE, SLIPPERY_CORRIDOR, NOISY_CORRIDOR, *held_out):
        runs = [
            curves(Agent(n), task, [12_000], seeds) for n, seeds in (("planning", 10), ("dqn", 2))
        ]
        ours, theirs = (finals(each, "mean_return") for each in runs)
        seconds = [np.median([run[-1].seconds for run in each]) for each in runs]
        figures = np.median(ours), min(ours), np.median(theirs), seconds[0] / seconds[1]
        yield task.label, "yes" * (task in held_out), *figures


def _tables_only(_buffer: Any, steps: Any, *_: Any) -> tuple[Estimator, Estimator]:
    return Estimator(steps.counts), Estimator(steps.counts)


def _one_step(plan: Plan, values: np.ndarray) -> np.ndarray:
    return plan.steps.sums(plan.continuations(values))


#: For each of the planner's mechanisms: what is replaced, by what, and tasks with their budgets.
WITHOUT: dict[str, tuple[str, Any, list[tuple[Task, int]]]] = {
    "shrinkage": ("plan.estimators", _tables_only, [(NOISY_MAZE, 6000), (QUESTIONS, 4000)]),
    "the second step": (
        "plan.Plan._sums_ahead",
        _one_step,
        [(SLIPPERY_CORRIDOR, 12_000), (_minigrid("DoorKey-5x5"), 10_000)],
    ),
    "standard errors in hopes": ("plan.OPTIMISM", 0, [(NOISY_MAZE, 6000), (INVENTORY, 3000)]),
}


def _final_return(task: Task, seed: int, steps: int, without: str) -> float:
    with ExitStack() as stack:
        if without:
            name, stand_in, _ = WITHOUT[without]
            stack.enter_context(patch(f"lcs_agents.methods.planning.{name}", stand_in))
        return curve(Agent("planning"), task, seed, [steps], False)[-1].evaluation.mean_return


def ablation() -> Rows:
    """Mean return of 6 seeds, with all of the planner's mechanisms and without one."""
    yield "without", "task", "steps", "with it", "without it"
    for without, (_, _, cases) in WITHOUT.items():
        for task, steps in cases:
            means = (
                np.mean(Parallel(-1)(delayed(_final_return)(task, s, steps, w) for s in range(6)))
                for w in ("", without)
            )
            yield without, task.label, steps, *(f"{mean:.4g}" for mean in means)


def step_cost() -> Rows:
    """Milliseconds a step on Unlock, the env's own included, with room for 2,048 situations."""
    yield "steps", "stored situations", "milliseconds a step"
    agent = Agent("planning", {"replay_size": 2048}).build(_minigrid("Unlock").make, 0, 1).compile()
    for _ in range(3):
        began = time.process_time()
        agent.learn(20_000, reset_num_timesteps=False)
        stored = int(agent.buffer.counters["states"][0])
        yield agent.num_timesteps, stored, (time.process_time() - began) / 20


def long_multiplexers() -> Rows:
    """To 99% right on 1,000 fresh questions: medians."""
    yield "bits", "seeds solved", "steps", "seconds"
    for bits, seeds in ((37, 10), (70, 10), (135, 2)):
        task = Task(f"Multiplexer{bits}-v0")
        steps = [each for each in checkpoints_up_to(100_000) if each >= 1000]
        runs = curves(Agent("planning"), task, steps, seeds, stop=True)
        yield bits, solved_at_end(task, runs), *to_solve(task, runs)


def memory() -> Rows:
    """Without the body: medians of the steps and seconds to come within 5% of the optimum."""
    yield (
        "maze",
        "optimum",
        "steps to food at 20,000",
        "steps",
        "seconds",
        "RecurrentPPO's steps",
        "seconds",
    )
    for name in MEMORY_MAZES:
        task, steps = Task(f"{name}-v0", {"observe_body": False}), checkpoints_up_to(20_000)
        ours = curves(Agent("planning", {"memory": True}), task, steps, 10)
        theirs = curves(Agent("recurrent-ppo"), task, [s for s in steps if s >= 1000], 2, stop=True)
        reached = task.goal.optimal_steps or np.nan, np.median(finals(ours, "mean_steps"))
        yield name, *reached, *to_solve(task, ours), *to_solve(task, theirs)
