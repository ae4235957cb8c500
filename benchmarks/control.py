"""How well and how soon ControlLCS learns Gymnasium's control tasks, and what that costs.

Set OMP_NUM_THREADS=1, so that NumPy too keeps to one core.
"""

import resource
import time
from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed
from showing import header, row, run_parts

from lcs_agents import ControlLCS, evaluate
from lcs_agents.bench.run import checkpoints_up_to, train
from lcs_agents.bench.tasks import Task

SEEDS, TIMED_SEEDS = 10, 3
#: A task's bar, and the steps by which it should be reached.
TARGETS = {
    "CartPole-v1": (475, 2000),
    "MountainCar-v0": (-110, 8000),
    "Acrobot-v1": (-100, 5000),
    "LunarLander-v3": (200, 20_000),
    "Pendulum-v1": (-200, 5000),
    "MountainCarContinuous-v0": (90, 10_000),
}
#: rl_zoo3's budgets, over which DQN's exploration fades.
DQN_STEPS = {
    "CartPole-v1": 50_000,
    "MountainCar-v0": 120_000,
    "Acrobot-v1": 100_000,
    "LunarLander-v3": 100_000,
}


def _curve(task_id: str, seed: int, steps: Sequence[int]) -> list[tuple[float, int]]:
    agent, points = ControlLCS(task_id, seed=seed), []
    for total in steps:
        agent.learn(total - agent.num_timesteps, reset_num_timesteps=False)
        points.append((evaluate(agent, task_id).mean_return, agent.rule_count))
    return points


def returns() -> None:
    """Median return of 10 seeds over 100 fresh episodes, and how many seeds are at the bar."""
    header("task", "bar", "budget", "at the budget", "at twice", "at five times", "rules")
    for task_id, (bar, budget) in TARGETS.items():
        steps = [budget, 2 * budget, 5 * budget]
        runs = np.array(Parallel(-1)(delayed(_curve)(task_id, s, steps) for s in range(SEEDS)))
        cells = [f"{np.median(at):.1f} ({np.sum(at >= bar)})" for at in runs[..., 0].T]
        row(task_id, bar, budget, *cells, float(np.median(runs[:, 0, 1])))


def against_dqn() -> None:
    """Median steps and seconds of training to the bar, on one core, beside rl_zoo3's DQN."""
    header("task", "steps", "DQN's", "seconds", "DQN's", "share of its time")
    for task_id, budget in DQN_STEPS.items():
        task = Task(task_id, episodes=20, solved_return=TARGETS[task_id][0])
        checkpoints = [steps for steps in checkpoints_up_to(budget) if steps >= 1000]
        medians = []
        for agent in ("control", "dqn"):
            runs = [
                train(agent, task, seed, checkpoints, stop_when_solved=True)
                for seed in range(TIMED_SEEDS)
            ]
            medians.append(np.median([(r.steps_to_solve, r.seconds_to_solve) for r in runs], 0))
        ours, theirs = medians
        row(task_id, ours[0], theirs[0], ours[1], theirs[1], ours[1] / theirs[1])


def long_run() -> None:
    """A million steps of Acrobot: the cost of a step, and the most memory so far."""
    header("steps", "microseconds a step", "peak megabytes", "return")
    agent, stretch = ControlLCS("Acrobot-v1", seed=0).compile(), 200_000
    for _ in range(5):
        began = time.process_time()
        agent.learn(stretch, reset_num_timesteps=False)
        cost = 1e6 * (time.process_time() - began) / stretch
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        row(agent.num_timesteps, cost, peak, evaluate(agent, "Acrobot-v1").mean_return)


if __name__ == "__main__":
    run_parts(__doc__, {"returns": returns, "dqn": against_dqn, "long": long_run})
