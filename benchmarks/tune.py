"""One random search, of the same size for every agent and baseline.

    python benchmarks/tune.py [AGENT...] [--jobs N] [--confirm]

The first trial is the starting point, and the others are drawn from the agent's search space. A
trial's score is the area under its learning curves, scaled from random (0) to optimal (1), so one
setting serves all tasks. The best trials and the starting point then meet on further seeds, and
the best that keeps its score in a longer run wins. Comparisons count their seeds from 0, and never
reach these. The outcome is kept in tuning.json, beside this file.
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
from lcs_agents.bench.statistics import mean_height
from lcs_agents.bench.tasks import Task

OUTCOME = Path(__file__).with_name("tuning.json")
TASKS = ("Wood1-v0", "Maze5-v0", "Multiplexer11-v0")
CHECKPOINTS = (0, 512, 1024, 2048, 3072, 4096, 6144)
TRIALS = 20
FINALISTS = 3
SEARCH_SEEDS = (1000,)
FINAL_SEEDS = (1001, 1002, 1003)
LONG_SEED = 1004
LONG_CHECKPOINTS = (CHECKPOINTS[-1], *range(8000, 20_001, 2000))
ALLOWED_FALL = 0.05

GAMMAS = [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]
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
    "learning_rate": [5e-4, 1e-3, 2e-3, 3e-3, 5e-3],
    "gamma": GAMMAS,
    "gae_lambda": [0.5, 0.8, 0.95],
    "clip_range": [0.2, 0.3, 0.4],
    "ent_coef": [0.005, 0.02, 0.05],
    # Once a task is solved, advantages are mostly noise. These two limit what it can undo.
    "normalize_advantage": [True, False],
    "target_kl": [None, 0.03, 0.1],
}
# An agent that is not listed here starts from its defaults.
STARTS: dict[str, dict[str, Any]] = {
    "dqn": {
        "learning_rate": 5e-3,
        "gamma": 0.8,
        "batch_size": 256,
        "train_freq": 1,
        "target_update_interval": 50,
        "learning_starts": 50,
        "exploration_initial_eps": 1.0,
        "exploration_final_eps": 0.1,
    },
    "ppo": PPO_START
    | {"n_steps": 32, "batch_size": 64, "learning_rate": 2e-3, "gamma": 0.9, "ent_coef": 0.005}
    | {"gae_lambda": 0.5, "clip_range": 0.3, "normalize_advantage": True, "target_kl": 0.1},
    "recurrent-ppo": PPO_START | {"n_steps": 32, "policy_kwargs": {"lstm_hidden_size": 64}},
    "q-learning": {"learning_rate": 0.5, "gamma": 0.8, "epsilon": 0.3, "initial_value": 0.0},
}
PLANNING_SPACE: dict[str, list[Any]] = {
    "gamma": [0.7, 0.8, 0.9, 0.95],
    "replay": [8, 16, 32, 64],
    "planning": [64, 256, 1024],
    "exploration": [0.02, 0.1, 0.3],
    "tolerance": [0.03, 0.1, 0.2],
    "drafts": [1, 3, 6],
    "ga_threshold": [10, 25, 100],
}
NICHE_SPACE: dict[str, list[Any]] = {
    "exploration": [0.1, 0.2, 0.3, 0.5],
    "exception_fine": [0.05, 0.2, 0.7],
    "exception_bonus": [0.4, 0.7, 1.0],
    "ga_period": [2, 4, 12],
}
SPACES: dict[str, dict[str, list[Any]]] = {
    "proportional": NICHE_SPACE | {"falloff": [0.5, 0.7, 0.85], "tax": [0.005, 0.01, 0.05]},
    "bucket-brigade": NICHE_SPACE | {"winner_tax": [0.004, 0.007, 0.015]},
    "zcs": {
        "learning_rate": [0.2, 0.4, 0.8],
        "gamma": [0.1, 0.3, 0.5, 0.71],
        "tax": [0.02, 0.1, 0.2],
        "initial_strength": [0.02, 0.2, 1.0],
        "wildcard_probability": [0.1, 0.33, 0.5],
        "ga_rate": [0.05, 0.1, 0.25, 0.5],
    },
    "xcs": {
        "gamma": [0.5, 0.71, 0.8, 0.9, 0.95],
        "learning_rate": [0.1, 0.2, 0.4],
        "tolerance": [0.005, 0.01, 0.05],
        "gradient": [True, False],
        "wildcard_probability": [0.1, 0.33, 0.5],
        "ga_threshold": [12, 25, 100],
    },
    "acs2": {
        "gamma": GAMMAS,
        "learning_rate": [0.05, 0.1, 0.2, 0.4],
        "exploration": [0.1, 0.3, 0.5, 0.8, 1.0],
    },
    "planning": PLANNING_SPACE,
    "dqn": {
        "learning_rate": [1e-3, 2e-3, 3e-3, 5e-3, 1e-2],
        "gamma": GAMMAS,
        "batch_size": [64, 128, 256],
        "train_freq": [1, 2, 4],
        "target_update_interval": [50, 100, 250, 500],
        "learning_starts": [50, 100, 200],
        "exploration_initial_eps": [0.3, 1.0],
        "exploration_final_eps": [0.1, 0.3, 0.5, 0.8],
    },
    "ppo": PPO_SPACE,
    "recurrent-ppo": PPO_SPACE | {"n_steps": [16, 32], "batch_size": [128]},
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


def heights(
    name: str, settings: dict[str, Any], env: str, seed: int, checkpoints: tuple[int, ...]
) -> np.ndarray:
    """One run's scaled learning curve."""
    task = Task(env)
    # By import path, so that the winners of an earlier search do not fill in any setting.
    curve = train(Agent(AGENTS[name], settings), task, seed, checkpoints, deterministic=True).curve
    return task.goal.scaled(np.array([point.evaluation.mean_return for point in curve]))


def score(
    name: str, trials: list[dict[str, Any]], seeds: tuple[int, ...], jobs: int
) -> list[dict[str, Any]]:
    runs = [(trial, env, seed) for trial in trials for env in TASKS for seed in seeds]
    curves = Parallel(jobs)(delayed(heights)(name, *run, CHECKPOINTS) for run in runs)
    areas = mean_height(CHECKPOINTS, curves).reshape(len(trials), -1).mean(axis=1).tolist()
    return [
        {"settings": trial, "area": round(area, 4)}
        for trial, area in zip(trials, areas, strict=True)
    ]


def search(name: str, jobs: int) -> dict[str, Any]:
    trials = score(name, draw_trials(name), SEARCH_SEEDS, jobs)
    best = sorted(trials[1:], key=lambda trial: -trial["area"])[:FINALISTS]
    final = score(name, [trial["settings"] for trial in (trials[0], *best)], FINAL_SEEDS, jobs)
    return {"final": final, "trials": trials}


def confirm(name: str, final: list[dict[str, Any]], jobs: int) -> dict[str, Any]:
    """The best finalist that keeps its score under more training, or else the one that falls least.

    A short search rewards steps so large that the policy later collapses.
    """
    tried = []
    for trial in sorted(final, key=lambda trial: -trial["area"]):
        runs = [(name, trial["settings"], env, LONG_SEED, LONG_CHECKPOINTS) for env in TASKS]
        curves = np.array(Parallel(jobs)(delayed(heights)(*run) for run in runs))
        trial["fall"] = round(float((np.maximum.accumulate(curves, axis=1) - curves).max()), 4)
        tried.append(trial)
        if trial["fall"] <= ALLOWED_FALL:
            break
    return min(tried, key=lambda trial: trial["fall"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=", ".join(SPACES))
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--confirm", action="store_true", help="start from the stored finalists")
    args = parser.parse_args()
    known = stored() if args.confirm else SPACES
    if unknown := set(args.agents) - set(known):
        parser.error(f"cannot tune {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in args.agents or known:
        found = stored()[name] if args.confirm else search(name, args.jobs)
        winner = confirm(name, found["final"], args.jobs)
        outcome = stored() | {name: found | {"winner": winner["settings"]}}
        OUTCOME.write_text(json.dumps(outcome, indent=1) + "\n")
        print(f"{name}: area {found['final'][0]['area']} at the start; the winner is {winner}")


def stored() -> dict[str, Any]:
    return json.loads(OUTCOME.read_text()) if OUTCOME.exists() else {}


if __name__ == "__main__":
    main()
