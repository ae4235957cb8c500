"""One random search, of the same size for every agent and baseline.

    python benchmarks/tune.py [AGENT...] [--jobs N]

The first trial is the starting point, and the others are drawn from the agent's search space. A
trial's score is the area under its learning curves, scaled from random (0) to optimal (1), so one
setting serves all tasks. The best trials and the starting point then meet on further seeds, which
pick the winner. Comparisons count their seeds from 0, and never reach these. The outcome is kept in
tuning.json, beside this file.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.defaults import AGENTS
from lcs_agents.bench.run import train
from lcs_agents.bench.tasks import Task

OUTCOME = Path(__file__).with_name("tuning.json")
TASKS = ("Wood1-v0", "Maze5-v0", "Multiplexer11-v0")
CHECKPOINTS = (0, 512, 1024, 2048, 3072, 4096, 6144)
TRIALS = 20
FINALISTS = 3
SEARCH_SEEDS = (1000,)
FINAL_SEEDS = (1001, 1002, 1003)

GAMMAS = [0.5, 0.7, 0.8, 0.9]
PPO_START = {
    "n_envs": 8,
    "n_steps": 64,
    "batch_size": 128,
    "learning_rate": 3e-3,
    "gamma": 0.8,
    "ent_coef": 0.02,
}
PPO_SPACE: dict[str, list[Any]] = {
    "n_steps": [16, 32, 64],
    "batch_size": [64, 128],
    "learning_rate": [1e-3, 2e-3, 3e-3, 5e-3, 1e-2],
    "gamma": GAMMAS,
    "gae_lambda": [0.5, 0.8, 0.95],
    "clip_range": [0.2, 0.3, 0.4],
    "ent_coef": [0.005, 0.02, 0.05],
}
# An agent that is not listed here starts from its defaults.
STARTS: dict[str, dict[str, Any]] = {
    "dqn": {
        "learning_rate": 2e-3,
        "gamma": 0.8,
        "batch_size": 64,
        "train_freq": 4,
        "target_update_interval": 250,
        "learning_starts": 200,
        "exploration_initial_eps": 0.3,
        "exploration_final_eps": 0.3,
    },
    "ppo": PPO_START,
    "recurrent-ppo": PPO_START | {"n_steps": 32, "policy_kwargs": {"lstm_hidden_size": 64}},
    "q-learning": {"learning_rate": 0.5, "gamma": 0.8, "epsilon": 0.3, "initial_value": 0.0},
}
REPLAY_SPACE: dict[str, list[Any]] = {
    "gamma": [0.7, 0.8, 0.9, 0.95],
    "replay": [8, 16, 32, 64],
    "planning": [64, 256, 1024],
    "exploration": [0.02, 0.1, 0.3],
    "tolerance": [0.03, 0.1, 0.2],
    "drafts": [1, 3, 6],
    "ga_threshold": [10, 25, 100],
}
SPACES: dict[str, dict[str, list[Any]]] = {
    "proportional": {
        "action_depth": [3, 5, 8, 16, None],
        "exploration": [0.05, 0.1, 0.2, 0.4],
        "tax": [0.02, 0.05, 0.1, 0.2, 0.4],
        "initial_strength": [0.0, 0.5, 2.0],
        "wildcard_probability": [0.0, 0.1, 0.3],
    },
    "bucket-brigade": {
        "bid_coefficient": [0.05, 0.1, 0.2, 0.4],
        "bid_noise": [0.01, 0.03, 0.075],
        "tax": [0.003, 0.01, 0.03],
        "exploration": [0.05, 0.1, 0.3],
        "initial_strength": [1.0, 3.0, 10.0],
        "wildcard_probability": [0.0, 0.1, 0.3, 0.5],
        "ga_period": [10, 25, 100],
    },
    "zcs": {
        "learning_rate": [0.2, 0.5, 0.8],
        "gamma": [0.1, 0.3, 0.5, 0.71],
        "tax": [0.03, 0.1, 0.2],
        "initial_strength": [0.005, 0.02, 0.1],
        "wildcard_probability": [0.1, 0.33, 0.5],
        "ga_rate": [0.05, 0.1, 0.25, 0.5],
    },
    "xcs": REPLAY_SPACE,
    "acs2": REPLAY_SPACE,
    "dqn": {
        "learning_rate": [1e-3, 2e-3, 3e-3, 5e-3, 1e-2],
        "gamma": GAMMAS,
        "batch_size": [64, 128, 256],
        "target_update_interval": [50, 100, 250, 500],
        "learning_starts": [50, 100, 200],
        "exploration_initial_eps": [0.3, 1.0],
        "exploration_final_eps": [0.1, 0.3, 0.5, 0.8],
    },
    "ppo": PPO_SPACE,
    "recurrent-ppo": PPO_SPACE | {"n_steps": [16, 32]},
    "q-learning": {
        # Higher rates would win on these tasks and fail on any that has chance in it.
        "learning_rate": [0.1, 0.2, 0.3, 0.5],
        "gamma": GAMMAS,
        "epsilon": [0.05, 0.1, 0.3, 0.6, 1.0],
        "initial_value": [0.0, 0.5, 1.0],
    },
}


def draw_trials(name: str) -> list[dict[str, Any]]:
    rng = np.random.default_rng(0)
    start = STARTS.get(name, {})
    return [start] + [
        start | {key: values[rng.integers(len(values))] for key, values in SPACES[name].items()}
        for _ in range(TRIALS - 1)
    ]


def area(name: str, settings: dict[str, Any], env: str, seed: int) -> float:
    """The mean height of one run's scaled learning curve."""
    task = Task(env)
    # By import path, so that the winners of an earlier search do not fill in any setting.
    curve = train(Agent(AGENTS[name], settings), task, seed, CHECKPOINTS).curve
    heights = [max(0.0, task.goal.scaled(point.evaluation.mean_return)) for point in curve]
    return float(np.trapezoid(heights, CHECKPOINTS)) / CHECKPOINTS[-1]


def score(
    name: str, trials: list[dict[str, Any]], seeds: tuple[int, ...], jobs: int
) -> list[dict[str, Any]]:
    runs = [(name, trial, env, seed) for trial in trials for env in TASKS for seed in seeds]
    results = np.reshape(Parallel(jobs)(delayed(area)(*run) for run in runs), (len(trials), -1))
    return [
        {"settings": trial, "area": round(mean_area, 4)}
        for trial, mean_area in zip(trials, results.mean(axis=1).tolist(), strict=True)
    ]


def search(name: str, jobs: int) -> dict[str, Any]:
    trials = score(name, draw_trials(name), SEARCH_SEEDS, jobs)
    best = sorted(trials[1:], key=lambda trial: -trial["area"])[:FINALISTS]
    final = score(name, [trial["settings"] for trial in (trials[0], *best)], FINAL_SEEDS, jobs)
    winner = max(final, key=lambda trial: trial["area"])
    print(
        f"{name}: area {final[0]['area']} at the start, {winner['area']} with {winner['settings']}"
    )
    return {"winner": winner["settings"], "final": final, "trials": trials}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=", ".join(SPACES))
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if unknown := set(args.agents) - set(SPACES):
        parser.error(f"no search space for {', '.join(unknown)}; choose from {', '.join(SPACES)}")
    for name in args.agents or SPACES:
        found = search(name, args.jobs)
        outcome = json.loads(OUTCOME.read_text()) if OUTCOME.exists() else {}
        OUTCOME.write_text(json.dumps(outcome | {name: found}, indent=1) + "\n")


if __name__ == "__main__":
    main()
