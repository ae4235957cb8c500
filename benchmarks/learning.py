"""How well and how soon the default agents learn, beside tuned DQN and RecurrentPPO."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from showing import header, row, run_parts
from tune import CHECKPOINTS as TUNING_CHECKPOINTS

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.run import Point, checkpoints_up_to, train
from lcs_agents.bench.tasks import Task
from lcs_agents.methods.planning.estimator import Estimator
from lcs_agents.methods.planning.plan import Plan

SEEDS = 20
MEMORY_MAZES = ("Woods100", "Woods101", "Woods101Half", "Woods102", "Maze7", "MazeF4", "Maze10")


def _curve(agent: Agent, task: Task, seed: int, steps: Sequence[int], stop: bool) -> list[Point]:
    return train(agent, task, seed, steps, stop_when_solved=stop, deterministic=True).curve


def curves(
    agent: Agent, task: Task, steps: Sequence[int], seeds: int = SEEDS, stop: bool = False
) -> list[list[Point]]:
    runs = (delayed(_curve)(agent, task, seed, steps, stop) for seed in range(seeds))
    return list(Parallel(-1)(runs))


def is_solved(task: Task, point: Point) -> bool:
    score = point.evaluation
    return bool(task.goal.solved(score.mean_return, score.mean_steps, score.success_rate))


def to_solve(task: Task, runs: list[list[Point]]) -> tuple[float, float]:
    """The median steps and seconds to the first solved checkpoint; infinite for no such one."""
    firsts = [next((p[:2] for p in run if is_solved(task, p)), (np.inf,) * 2) for run in runs]
    steps, seconds = np.median(firsts, axis=0)
    return steps, seconds


def solved_at_end(task: Task, runs: list[list[Point]]) -> str:
    return f"{sum(is_solved(task, run[-1]) for run in runs)} of {len(runs)}"


def finals(runs: list[list[Point]], score: str) -> list[float]:
    return [getattr(run[-1].evaluation, score) for run in runs]


RACE_TASKS = ("Wood1", "Maze4", "Maze5", "Maze6", "Multiplexer6", "Multiplexer11")
RACE_STEPS = checkpoints_up_to(100_000)


def race_dqn() -> None:
    """Tuned DQN to 99% right or within 5% of optimal: medians of 20 seeds."""
    header("task", "steps", "seconds", "solved")
    # Epsilon falls over as many steps as it did when DQN was tuned, whatever the budget.
    dqn = Agent("dqn", {"exploration_fraction": 0.1 * TUNING_CHECKPOINTS[-1] / RACE_STEPS[-1]})
    for name in RACE_TASKS:
        task = Task(f"{name}-v0")
        runs = curves(dqn, task, RACE_STEPS, SEEDS, stop=True)
        row(name, *to_solve(task, runs), solved_at_end(task, runs))


def race() -> None:
    """The same for PlanningLCS, in the compiled loop and through Gymnasium."""
    header("task", "steps", "seconds", "seconds through Gymnasium", "still solved at 100,000")
    for name in RACE_TASKS:
        task, wrapped = Task(f"{name}-v0"), Task(f"{name}-v0", wrappers=["gymnasium:Wrapper"])
        first = curves(Agent("planning"), task, RACE_STEPS, stop=True)
        general = to_solve(task, curves(Agent("planning"), wrapped, RACE_STEPS, stop=True))[1]
        last = curves(Agent("planning"), task, RACE_STEPS[-1:])
        row(name, *to_solve(task, first), general, solved_at_end(task, last))


FOUNDERS = ("proportional", "bucket-brigade")
BUDGETS = {"Wood1": 2000, "Maze5": 10_000, "Woods14": 50_000}
BUDGETS |= {"Multiplexer11": 10_000, "Multiplexer20": 50_000, "Multiplexer37": 500_000}


def founders() -> None:
    """Median steps to solve, and the seeds that are solved long after that."""
    header("agent", "task", "steps", "checked at", "solved then")
    tasks = {name: (Task(f"{name}-v0"), steps) for name, steps in BUDGETS.items()}
    others: dict[str, Any] = {
        "Tolman1": {},
        "Hunger": {},
        "Maze6": {},
        "Parity": {"bits": 20, "relevant": 5},
    }
    others |= {"Majority": {"bits": 20, "relevant": 7}, "Carry": {"bits": 12}}
    tasks |= {name: (Task(f"{name}-v0", options), 50_000) for name, options in others.items()}
    for agent in map(Agent, FOUNDERS):
        for name, (task, steps) in tasks.items():
            late, seeds = (2 * steps, 3) if steps > 100_000 else (3 * steps, 10)
            checkpoints = [each for each in checkpoints_up_to(late) if each >= steps / 100]
            first = to_solve(task, curves(agent, task, checkpoints, seeds, stop=True))[0]
            row(
                agent.name,
                name,
                first,
                late,
                solved_at_end(task, curves(agent, task, [late], seeds)),
            )


def additions() -> None:
    """Median steps to solve over 10 seeds, or 3 on 37 bits, without one addition at a time."""
    tasks = {name: 2 * steps for name, steps in BUDGETS.items()} | {"Multiplexer37": 200_000}
    header("agent", "with", *tasks)
    shared: list[dict[str, Any]] = [{}, {"exceptions": False}, {"ga_period": 0}]
    shared += [{"exception_bonus": 0}, {"exception_fine": 0}, {"exploration": 0}]
    own: dict[str, list[dict[str, Any]]] = {
        "proportional": [{"falloff": 1}, {"drop_loops": False}, {"niches": False}],
        "bucket-brigade": [{"winner_tax": 0}],
    }
    for name in FOUNDERS:
        for settings in (*shared, *own[name]):
            cells = []
            for task_id, budget in tasks.items():
                task, seeds = Task(f"{task_id}-v0"), 3 if budget > 100_000 else 10
                steps = [each for each in checkpoints_up_to(budget) if each >= budget / 40]
                runs = curves(Agent(name, settings), task, steps, seeds, stop=True)
                cells.append(to_solve(task, runs)[0])
            label = ", ".join(f"`{key}={value}`" for key, value in settings.items())
            row(name, label or "the defaults", *cells)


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


def other_envs() -> None:
    """PlanningLCS with default settings on other people's tasks: mean return."""
    header("task", "held out", "steps", "seeds", "median", "worst")
    tuned_on = [
        (QUESTIONS, 4000, 10),
        (Task("Blackjack-v1", episodes=20_000), 100_000, 3),
        (FROZEN_LAKE, 30_000, 10),
        (Task("Taxi-v4", episodes=500), 20_000, 10),
        (INVENTORY, 10_000, 10),
        (Task("CartPole-v1", episodes=20), 20_000, 5),
        (Task("Acrobot-v1", episodes=20), 50_000, 3),
        (_minigrid("DoorKey-5x5"), 20_000, 5),
    ]
    held_out = [
        (Task("CliffWalking-v1", episodes=1), 20_000, 10),
        (Task("FrozenLake8x8-v1", episodes=300), 50_000, 5),
        (Task("plants:plants/Machine-v0", label="Machine", episodes=100), 10_000, 5),
        (_minigrid("DoorKey-6x6"), 50_000, 3),
    ]
    for task, steps, seeds in (*tuned_on, *held_out):
        scores = finals(curves(Agent("planning"), task, [steps], seeds), "mean_return")
        is_held_out = "yes" if (task, steps, seeds) in held_out else ""
        row(task.label, is_held_out, steps, seeds, f"{np.median(scores):.4g}", f"{min(scores):.4g}")


def stochastic_mazes() -> None:
    """Mean return at 12,000 steps: 10 seeds of PlanningLCS, and 4 of tuned DQN."""
    header("maze", "held out", "median", "worst", "DQN's median", "time as a share of DQN's")
    held_out = [
        _maze("Maze6, slip and noise", "Maze6", slip=0.2, noise=0.02),
        _maze("Woods101, slip", "Woods101", slip=0.15),
    ]
    for task in (NOISY_MAZE, SLIPPERY_CORRIDOR, NOISY_CORRIDOR, *held_out):
        runs = [
            curves(Agent(n), task, [12_000], seeds) for n, seeds in (("planning", 10), ("dqn", 4))
        ]
        ours, theirs = (finals(each, "mean_return") for each in runs)
        seconds = [np.median([run[-1].seconds for run in each]) for each in runs]
        figures = np.median(ours), min(ours), np.median(theirs), seconds[0] / seconds[1]
        row(task.label, "yes" * (task in held_out), *figures)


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
        return _curve(Agent("planning"), task, seed, [steps], False)[-1].evaluation.mean_return


def planner_ablation() -> None:
    """Mean return of 10 seeds, with all of the planner's mechanisms and without one."""
    header("without", "task", "steps", "with it", "without it")
    for without, (_, _, cases) in WITHOUT.items():
        for task, steps in cases:
            means = (
                np.mean(Parallel(-1)(delayed(_final_return)(task, s, steps, w) for s in range(10)))
                for w in ("", without)
            )
            row(without, task.label, steps, *(f"{mean:.4g}" for mean in means))


def step_cost() -> None:
    """Milliseconds a step on Unlock, the env's own included, with room for 2,048 situations."""
    header("steps", "stored situations", "milliseconds a step")
    agent = Agent("planning", {"replay_size": 2048}).build(_minigrid("Unlock").make, 0, 1).compile()
    for _ in range(5):
        began = time.process_time()
        agent.learn(20_000, reset_num_timesteps=False)
        stored = int(agent.buffer.counters["states"][0])
        row(agent.num_timesteps, stored, (time.process_time() - began) / 20)


def long_multiplexers() -> None:
    """To 99% right on 1,000 fresh questions: medians."""
    header("bits", "settings", "seeds", "solved", "steps", "seconds")
    cases: list[tuple[int, dict[str, Any], int, int]] = [
        (70, {"preset": "classic"}, 12_000_000, 3),
        (37, {}, 500_000, 10),
        (70, {}, 500_000, 10),
        (135, {}, 200_000, 4),
    ]
    for bits, settings, budget, seeds in cases:
        task = Task(f"Multiplexer{bits}-v0")
        runs = curves(
            Agent("xcs" if settings else "planning", settings),
            task,
            checkpoints_up_to(budget),
            seeds,
            stop=True,
        )
        label = "classic XCS" if settings else "PlanningLCS"
        row(bits, label, seeds, solved_at_end(task, runs), *to_solve(task, runs))


def memory() -> None:
    """Median mean steps to food without the body, and steps to come within 5% of the optimum."""
    header("maze", "optimum", "agent", "seeds", "at 20,000", "steps to 5%", "seconds")
    entrants = (Agent("planning", {"memory": True}), 10), (Agent("recurrent-ppo"), 5)
    for name in MEMORY_MAZES:
        task = Task(f"{name}-v0", {"observe_body": False})
        for agent, seeds in entrants:
            runs = curves(agent, task, checkpoints_up_to(20_000), seeds)
            optimum, reached = task.goal.optimal_steps or np.nan, finals(runs, "mean_steps")
            row(name, optimum, agent.name, seeds, np.median(reached), *to_solve(task, runs))


if __name__ == "__main__":
    parts = [race_dqn, race, founders, additions, long_multiplexers, memory]
    parts += [other_envs, stochastic_mazes, planner_ablation, step_cost]
    run_parts(__doc__, {part.__name__: part for part in parts})
