"""How well and how soon the default agents learn, beside tuned DQN and RecurrentPPO."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from showing import header, row, run_parts, shown
from tune import CHECKPOINTS as TUNING_CHECKPOINTS

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.run import Point, checkpoints_up_to, train
from lcs_agents.bench.tasks import Task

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
    """Of 10 seeds, those solved at twice each task's target, without one addition at a time."""
    tasks = {name: 2 * steps for name, steps in BUDGETS.items() if steps < 100_000}
    header("agent", "with", *tasks)
    shared: list[dict[str, Any]] = [
        {},
        {"exceptions": False},
        {"ga_period": 0},
        {"overbid_fine": 0},
    ]
    shared += [{"exception_bonus": 0}, {"exception_fine": 0}, {"exploration": 0}]
    own: dict[str, list[dict[str, Any]]] = {
        "proportional": [{"falloff": 1}, {"fixed_shares": False}, {"drop_loops": False}],
        "bucket-brigade": [{"winner_tax": 0}],
    }
    own["proportional"].append({"niches": False})
    for name in FOUNDERS:
        for settings in (*shared, *own[name]):
            cells = []
            for task_id, steps in tasks.items():
                task = Task(f"{task_id}-v0")
                cells.append(solved_at_end(task, curves(Agent(name, settings), task, [steps], 10)))
            label = ", ".join(f"`{key}={value}`" for key, value in settings.items())
            row(name, label or "the defaults", *(cell.split()[0] for cell in cells))


def other_envs() -> None:
    """PlanningLCS with default settings under chance and on other people's tasks: mean return."""
    header("task", "steps", "seeds", "median", "worst")
    codes = ["minigrid.wrappers:ImgObsWrapper"]
    cases = [
        (Task("Multiplexer20-v0", {"questions": 20}, episodes=100), 4000, 10),
        (Task("Blackjack-v1", episodes=20_000), 100_000, 3),
        (Task("FrozenLake-v1", episodes=1000), 30_000, 10),
        (Task("Taxi-v4", episodes=500), 20_000, 10),
        (Task("CliffWalking-v1", episodes=1), 20_000, 10),
        (Task("CartPole-v1", episodes=20), 20_000, 5),
        (Task("Acrobot-v1", episodes=20), 30_000, 3),
        (Task("minigrid:MiniGrid-DoorKey-5x5-v0", wrappers=codes, episodes=50), 20_000, 5),
        (Task("minigrid:MiniGrid-DoorKey-6x6-v0", wrappers=codes, episodes=50), 50_000, 3),
        (Task("minigrid:MiniGrid-Unlock-v0", wrappers=codes, episodes=50), 50_000, 2),
    ]
    for task, steps, seeds in cases:
        scores = finals(curves(Agent("planning"), task, [steps], seeds), "mean_return")
        row(task.label, steps, seeds, np.median(scores), min(scores))


def long_multiplexers() -> None:
    """To 99% right on 1,000 fresh questions: medians."""
    header("bits", "settings", "seeds", "solved", "steps", "seconds")
    cases: list[tuple[int, dict[str, Any], int, int]] = [
        (70, {"preset": "classic"}, 12_000_000, 3),
        (70, {}, 500_000, 10),
        (135, {}, 500_000, 5),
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
    header("maze", "optimum", "agent", "seeds", "at 20,000", "at 500,000", "steps to 5%", "seconds")
    early = checkpoints_up_to(20_000)
    entrants = [
        (Agent("planning", {"memory": True}), (*early, 100_000, 500_000), 10),
        (Agent("recurrent-ppo"), early, 5),
    ]
    for name in MEMORY_MAZES:
        task = Task(f"{name}-v0", {"observe_body": False})
        for agent, steps, seeds in entrants:
            runs = curves(agent, task, steps, seeds)
            soon = np.median([run[len(early) - 1].evaluation.mean_steps for run in runs])
            late = shown(np.median(finals(runs, "mean_steps"))) if steps != early else "not run"
            optimum = task.goal.optimal_steps or np.nan
            row(name, optimum, agent.name, seeds, soon, late, *to_solve(task, runs))


if __name__ == "__main__":
    parts = (race_dqn, race, founders, additions, other_envs, long_multiplexers, memory)
    run_parts(__doc__, {part.__name__: part for part in parts})
