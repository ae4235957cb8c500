"""Search for ZCS's settings with Optuna (`pip install optuna`), then check them on other seeds."""

from collections.abc import Iterable
from statistics import mean
from typing import Any

import optuna

from lcs_agents import ZCS, evaluate

TASK = "Wood1-v0"


def steps_to_food(settings: dict[str, Any], seeds: Iterable[int]) -> float:
    agents = (ZCS(TASK, seed=seed, **settings).learn(5000) for seed in seeds)
    return mean(evaluate(agent, TASK).mean_steps for agent in agents)


def objective(trial: optuna.Trial) -> float:
    settings = {
        "learning_rate": trial.suggest_float("learning_rate", 0.05, 0.9),
        "gamma": trial.suggest_float("gamma", 0.02, 0.9),
        "ga_rate": trial.suggest_float("ga_rate", 0.01, 0.5, log=True),
    }
    return steps_to_food(settings, seeds=range(3))


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="minimize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=15)
print("Best settings:", study.best_params)
for name, settings in {"defaults": {}, "best": study.best_params}.items():
    print(f"{name}: {steps_to_food(settings, range(100, 105)):.2f} steps to food on new seeds")
