"""What `distill` keeps of a teacher's return, beside DAgger with a scikit-learn tree, and
what `learn_from` makes of a log.

The table `zoo` needs the models of https://github.com/DLR-RM/rl-trained-agents, each as
`<env id>.zip` in the folder that the variable TEACHERS names.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed
from plants import Battery
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from tables import ROOT, Rows

from lcs_agents import ControlLCS, PlanningLCS, ShortPolicy, distill, evaluate
from lcs_agents.cli.distill import load_model
from lcs_agents.evaluation.predictors import predict_of
from lcs_agents.fitting.table import numbers_in

SEEDS, TREE_ROUNDS, TREE_SAMPLE = 4, 10, 50_000
TRAINED_IN = ROOT / "results-teachers"  # so that every process has the same ones


class Case(NamedTuple):
    task: str
    steps: int = 100_000
    episodes: int | None = 100  # of each check


ZOO = [
    Case("LunarLander-v3"),
    Case("LunarLanderContinuous-v3", 50_000),
    Case("Swimmer-v5", 50_000, 10),
    Case("Hopper-v5", 500_000, 20),
    Case("HalfCheetah-v5", 500_000, 20),
]
_QUICK_DQN: Any = {
    "learning_rate": 2e-3,
    "target_update_interval": 200,
    "exploration_fraction": 0.5,
}
#: How a teacher is trained here. The last three had no part in choosing `distill`'s defaults.
TRAINED: dict[Case, tuple[Any, int]] = {
    Case("plants:plants/Battery-v0"): (PPO, 60_000),
    Case("Wood1-v0", episodes=None): (DQN, 15_000),
    Case("Multiplexer6-v0", episodes=None): (DQN, 8000),
    Case("Acrobot-v1"): (PPO, 60_000),
    Case("plants:plants/Dock-v0"): (PPO, 100_000),
    Case("CartPole-v1", episodes=30): (A2C, 40_000),
}


def teacher_of(case: Case) -> Any:
    folder = Path(os.environ["TEACHERS"]) if case in ZOO else TRAINED_IN
    path = folder / f"{case.task.rpartition('/')[2]}.zip"
    statistics = path.with_suffix(".pkl")
    return load_model(path, gym.make(case.task), statistics if statistics.exists() else None)


def _train(case: Case) -> None:
    model, path = _trained(case), TRAINED_IN / f"{case.task.rpartition('/')[2]}.zip"
    model.save(path)
    if normaliser := model.get_vec_normalize_env():
        normaliser.save(path.with_suffix(".pkl"))


def _trained(case: Case) -> Any:
    kind, steps = TRAINED[case]
    if kind is DQN:
        return DQN("MlpPolicy", case.task, gamma=0.9, seed=0, **_QUICK_DQN).learn(steps)
    env = VecNormalize(make_vec_env(lambda: gym.make(case.task), 4, seed=0))
    options = {"n_steps": 256, "batch_size": 256} if kind is PPO else {}
    return kind("MlpPolicy", env, learning_rate=1e-3, seed=0, **options).learn(steps)


class Result(NamedTuple):
    mean_return: float
    rules: int
    numbers: int
    seconds: float


def _distilled(case: Case, seed: int, max_rules: int) -> Result:
    teacher, began = teacher_of(case), time.process_time()
    policy = distill(teacher, case.task, case.steps, max_rules, seed=seed, progress_bar=False)
    seconds, scores = time.process_time() - began, evaluate(policy, case.task, case.episodes)
    return Result(scores.mean_return, policy.rule_count, numbers_in(policy.rules.rules), seconds)


def _tree(case: Case, seed: int, numbers: int) -> Result:
    """With that many thresholds and amounts, and as many steps. The best round's tree is kept."""
    env, rng, predict = (
        gym.make(case.task),
        np.random.default_rng(seed),
        predict_of(teacher_of(case)),
    )
    amounts, began = int(np.prod(env.action_space.shape or 0)), time.process_time()
    kind = DecisionTreeRegressor if amounts else DecisionTreeClassifier
    leaves = max(2, -(-(numbers + 1) // (amounts + 1)))

    def acting(tree: Any) -> Callable[[Any], Any]:
        return lambda obs: tree.predict(np.array([obs], np.float32), check_input=False)[0]

    act, seen, tried = lambda obs: predict(obs)[0], list[Any](), []
    env.reset(seed=seed)
    for number in range(TREE_ROUNDS + 1):
        returns, stop = [], len(seen) + case.steps // (TREE_ROUNDS if number else 25)
        while len(seen) < stop:
            obs, total, is_over = env.reset()[0], 0.0, False
            while not is_over:
                seen.append(obs)
                obs, reward, *ends, _ = env.step(
                    np.reshape(act(obs), env.action_space.shape or ())[()]
                )
                total, is_over = total + float(reward), any(ends)
            returns.append(total)
        tried.append((np.mean(returns), act))
        sample = rng.permutation(seen)[:TREE_SAMPLE]
        act = acting(kind(max_leaf_nodes=leaves, random_state=seed).fit(sample, predict(sample)[0]))
    seconds, (_, best) = time.process_time() - began, max(tried[1:], key=lambda each: each[0])
    mean = evaluate(best, case.task, case.episodes).mean_return
    return Result(mean, leaves, leaves * (amounts + 1) - 1, seconds)


def _runs(run: Callable[..., Result], case: Case, size: int, seeds: int = SEEDS) -> np.ndarray:
    return np.array(Parallel(-1)(delayed(run)(case, seed, size) for seed in range(seeds)))


def _table(cases: list[Case]) -> Rows:
    ours = "return", "worst seed", "rules", "numbers", "seconds"
    yield "task", "held out", "steps", "teacher", *ours, "tree's return", "its seconds"
    for case in cases:
        teacher = evaluate(teacher_of(case), case.task, case.episodes).mean_return
        runs = _runs(_distilled, case, 8, 2 if case.steps > 100_000 else SEEDS)
        mean, rules, numbers, seconds = np.median(runs, axis=0)
        tree = np.median(_runs(_tree, case, int(numbers), 2), 0)
        figures = teacher, mean, runs[:, 0].min(), rules, numbers, seconds, tree[0], tree[3]
        yield (
            case.task.rpartition("/")[2],
            "yes" * (case in list(TRAINED)[-3:]),
            case.steps,
            *figures,
        )


def zoo() -> Rows:
    """With rl_zoo3's teachers. The tree has as many numbers as the list."""
    yield from _table(ZOO)


def trained_here() -> Rows:
    """The same, with teachers that are trained first."""
    TRAINED_IN.mkdir(exist_ok=True)
    Parallel(-1)(delayed(_train)(case) for case in TRAINED)
    yield from _table(list(TRAINED))


_PI = """error = setpoint - temp
always: power = 0.15 error + 0.004 total(error, 100) + 0.017 setpoint - 0.33"""
_BALANCE = "if obs[2] + 0.3 obs[3] > 0: 1\notherwise: 0"
_HEATER, _BATTERY = "plants:plants/Heater-v0", "plants:plants/Battery-v0"


class Log(NamedTuple):
    """`noise` is added to an amount, or is the share of random choices. Without `rules`, a
    PlanningLCS that has been trained acts."""

    agent: Any
    task: str
    rules: str | None
    noise: float
    steps: int


LOGS = {
    "Heater without delay, by a PI controller": Log(ControlLCS, _HEATER, _PI, 0.03, 3000),
    "Battery, by typed rules": Log(ControlLCS, _BATTERY, Battery.reference, 0, 3000),
    "Battery, at random": Log(ControlLCS, _BATTERY, Battery.reference, 1, 5000),
    "CartPole, by a rule, a fifth at random": Log(PlanningLCS, "CartPole-v1", _BALANCE, 0.2, 5000),
    "Maze5, by the best policy": Log(PlanningLCS, "Maze5-v0", None, 0, 2000),
    "Maze5, at random": Log(PlanningLCS, "Maze5-v0", None, 1, 5000),
    "Taxi, by the best policy, a fifth at random": Log(PlanningLCS, "Taxi-v4", None, 0.2, 5000),
}


def _from_log(log: Log, seed: int) -> tuple[float, float]:
    env = gym.make(log.task, delay=0) if log.task == _HEATER else gym.make(log.task)
    policy = ShortPolicy(env, log.rules) if log.rules else PlanningLCS(env, seed=0).learn(40_000)
    rng, rows, obs, state = np.random.default_rng(seed), [], env.reset(seed=seed)[0], None
    env.action_space.seed(seed)
    for _ in range(log.steps):
        action, state = policy.predict(obs, state)
        if action.shape:
            action = rng.normal(action, log.noise).clip(0, 1)
        elif rng.random() < log.noise:
            action = env.action_space.sample()
        following, reward, *ends, _ = env.step(action[()])
        rows.append((obs, action, reward, following, *ends))
        obs, state = (env.reset()[0], None) if any(ends) else (following, state)
    ended = [place for place, step in enumerate(rows) if any(step[4:])]
    logged = sum(float(step[2]) for step in rows[: ended[-1] + 1]) / len(ended)
    agent = log.agent(env, seed=seed).learn_from(*zip(*rows, strict=True))
    return logged, evaluate(agent, env, 100).mean_return


def logs() -> Rows:
    """The return of what `learn_from` makes of a log."""
    yield "log", "steps", "agent", "the log's return", "median", "worst seed"
    for name, log in LOGS.items():
        runs = np.array(Parallel(-1)(delayed(_from_log)(log, seed) for seed in range(SEEDS)))
        yield name, log.steps, log.agent.__name__, *np.median(runs, axis=0), runs[:, 1].min()
