"""How well, how safely and how soon ControlLCS learns, and what its mechanisms are worth."""

import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed
from tables import Rows

from lcs_agents import ControlLCS, ShortPolicy, evaluate
from lcs_agents.bench.run import checkpoints_up_to, train
from lcs_agents.bench.tabular import RandomPolicy
from lcs_agents.bench.tasks import Task
from lcs_agents.methods.control.race import Race
from lcs_agents.methods.control.shaping import Potential

ERROR_AND_DRIFT = "error = setpoint - temp\ndrift = total(error, 100)"


class Case(NamedTuple):
    task: str
    steps: int
    bar: float | None = None
    seeds: int = 6
    episodes: int = 50  # of each check
    arguments: tuple[tuple[str, Any], ...] = ()
    delay: int = 0  # of the observation
    noise: float = 0  # added to it

    def env(self) -> gym.Env:
        env = gym.make(self.task)
        if self.noise:
            env = gym.wrappers.TransformObservation(
                env,
                lambda obs: obs + env.np_random.normal(0, self.noise, obs.shape).astype(obs.dtype),
                None,
            )
        return gym.wrappers.DelayObservation(env, self.delay) if self.delay else env


#: The defaults were chosen on these, with seeds from 100.
TUNED_ON = {
    "CartPole": Case("CartPole-v1", 2000, 475, episodes=20),
    "MountainCar": Case("MountainCar-v0", 8000, -110),
    "Acrobot": Case("Acrobot-v1", 5000, -100, episodes=20),
    "Pendulum": Case("Pendulum-v1", 5000, -200),
    "MountainCarContinuous": Case("MountainCarContinuous-v0", 10_000, 90, episodes=10),
    "LunarLander": Case("LunarLander-v3", 30_000, 200, episodes=100),
    "InvertedDoublePendulum": Case("InvertedDoublePendulum-v5", 10_000, 9000, episodes=8),
    "Reacher": Case("Reacher-v5", 20_000, -7),
    "Swimmer": Case("Swimmer-v5", 60_000, 330, seeds=2, episodes=10),
    "Heater": Case("plants:plants/Heater-v0", 10_000, -300, episodes=100),
    "Heater with error and drift": Case(
        "plants:plants/Heater-v0", 10_000, -160, 6, 100, (("inputs", ERROR_AND_DRIFT),)
    ),
    "Breaker": Case("plants:plants/Breaker-v0", 5000, -0.5),
    "Battery": Case("plants:plants/Battery-v0", 10_000, -10.4, episodes=100),
    "Battery with max_terms=1": Case(
        "plants:plants/Battery-v0", 10_000, -10.4, 6, 100, (("max_terms", 1),)
    ),
    "Machine": Case("plants:plants/Machine-v0", 10_000, None, 4, 100),
    "Dock": Case("plants:plants/Dock-v0", 10_000, None, 4, 200),
    "SwingUp": Case("plants:plants/SwingUp-v0", 10_000, None, 4, 10),
    "Cruise": Case("plants:plants/Cruise-v0", 5000, None, 4),
    "Acrobot, shaped": Case("plants:plants/ShapedAcrobot-v0", 5000, None, 4, 20),
}
#: These had no part in that.
HELD_OUT = {
    "LunarLanderContinuous": Case("LunarLanderContinuous-v3", 50_000, 260, 4, 100),
    "Hopper": Case("Hopper-v5", 100_000, None, 2, 4),
    "InvertedPendulum": Case("InvertedPendulum-v5", 5000, 950, 4, 8),
    "CartPole, seen late": Case("CartPole-v1", 5000, 475, 4, 20, delay=2),
    "Pendulum, with noise": Case("Pendulum-v1", 5000, None, 4, noise=0.05),
    "MountainCar, seen late": Case("MountainCar-v0", 8000, None, 4, delay=3),
    "Inventory": Case("plants:plants/Inventory-v0", 10_000, None, 4, 100),
}


def _on_the_models_word(race: Race, *_: Any) -> None:
    race.leader = int(np.argmax([each.imagined for each in race.contestants]))


def _no_potential(states: np.ndarray, *_: Any) -> Potential:
    return Potential(np.zeros((states.shape[1] + 1, 0)), np.zeros(0))


#: For each mechanism: what is replaced, by what, and two tasks on which it should be missed.
WITHOUT: dict[str, tuple[str, Any, str, str]] = {
    "the race": ("race.Race.review", _on_the_models_word, "Machine", "Dock"),
    "curiosity": ("rounds.curious_rules", lambda _: (), "MountainCarContinuous", "SwingUp"),
    "delays": ("dataset.longest_delay", lambda *_: 0, "Heater", "CartPole, seen late"),
    "shaping": ("dataset.potential_of", _no_potential, "LunarLander", "Acrobot, shaped"),
    "other states as starts": ("model._UNSEEN_STARTS", 0, "Pendulum", "MountainCar"),
}


class Run(NamedTuple):
    """`checks` are the returns of the policy at each round, and then at the end."""

    checks: list[float]
    rules: int
    numbers: int
    seconds: float


def _run(case: Case, seed: int, without: str) -> Run:
    warnings.filterwarnings("ignore", ".*has not yet found rules")
    with ExitStack() as stack:
        if without:
            name, stand_in, *_ = WITHOUT[without]
            stack.enter_context(patch(f"lcs_agents.methods.control.{name}", stand_in))
        agent = ControlLCS(case.env(), seed=seed, threads=1, **dict(case.arguments)).compile()
        scores, checks, seconds = dict[str, float](), [], 0.0
        while agent.num_timesteps < case.steps:
            stop, began = min(agent.learner.due, case.steps), time.process_time()
            agent.learn(stop - agent.num_timesteps, reset_num_timesteps=False)
            seconds += time.process_time() - began
            if not without or stop == case.steps:
                if (text := str(agent.rules)) not in scores:
                    scores[text] = evaluate(agent, case.env(), case.episodes).mean_return
                checks.append(scores[text])
    return Run(checks, agent.rule_count, agent.learner.race.champion.policy.size, seconds)


@cache
def _runs(case: Case, without: str = "") -> list[Run]:
    return list(Parallel(-1)(delayed(_run)(case, seed, without) for seed in range(case.seeds)))


def _constants(case: Case) -> Iterator[ShortPolicy]:
    env = case.env()
    blank = ControlLCS(env).actions
    if blank.count:
        return (ShortPolicy(env, f"always: {name}") for name in blank.names)
    return iter([ShortPolicy(env, "always: " + ", ".join(f"{n} = 0" for n in blank.names))])


def _table(cases: dict[str, Case]) -> Rows:
    figures = "return", "worst seed", "best constant", "falls", "rules", "numbers", "seconds"
    yield "task", "steps", "bar", *figures
    for name, case in cases.items():
        runs, chance = _runs(case), RandomPolicy(case.env(), 0)
        random, *constants = (
            evaluate(policy, case.env(), case.episodes).mean_return
            for policy in (chance, *_constants(case))
        )
        ends, falls = np.array([run.checks[-1] for run in runs]), []
        for run in runs:
            best = np.maximum.accumulate(run.checks)[:-1]
            falls += list(run.checks[1:] < best - np.maximum(best - random, 0) / 10)
        at_bar = "" if case.bar is None else f" ({np.sum(ends >= case.bar)} of {case.seeds})"
        yield (
            name,
            case.steps,
            "" if case.bar is None else case.bar,
            f"{np.median(ends):.4g}{at_bar}",
            f"{ends.min():.4g}",
            max(constants),
            f"{sum(falls)} of {len(falls)}",
            *(float(np.median([run[field] for run in runs])) for field in (1, 2, 3)),
        )


def tuned_on() -> Rows:
    """Median return, and the seeds at the bar. A fall is a check at a round that lies below the
    best earlier one by a tenth of that one's lead over random actions."""
    yield from _table(TUNED_ON)


def held_out() -> Rows:
    """The same, on tasks that had no part in choosing the defaults."""
    yield from _table(HELD_OUT)


def ablation() -> Rows:
    """Mean return over the task's seeds, with all mechanisms and without one."""
    yield "without", "task", "with it", "without it"
    for without, (_, _, *names) in WITHOUT.items():
        for name in names:
            case = (TUNED_ON | HELD_OUT)[name]
            both = _runs(case), _runs(case, without)
            yield without, name, *(f"{np.mean([r.checks[-1] for r in runs]):.4g}" for runs in both)


def _to_the_bar(agent: str, task: Task, seed: int, checkpoints: list[int]) -> tuple[float, float]:
    run = train(agent, task, seed, checkpoints, stop_when_solved=True)
    return run.steps_to_solve, run.seconds_to_solve


def against_peers() -> Rows:
    """Median steps and seconds of training to the bar, on one core, beside rl_zoo3's settings."""
    yield "task", "peer", "steps", "the peer's", "seconds", "the peer's", "share of its time"
    # The budgets are rl_zoo3's, over which DQN's exploration fades.
    for name, peer, budget in (
        ("CartPole", "dqn", 50_000),
        ("Acrobot", "dqn", 100_000),
        ("Pendulum", "sac", 20_000),
    ):
        task = Task(TUNED_ON[name].task, episodes=20, solved_return=TUNED_ON[name].bar)
        checkpoints = [steps for steps in checkpoints_up_to(budget) if steps >= 1000]
        medians = []
        for agent in ("control", peer):
            jobs = (delayed(_to_the_bar)(agent, task, seed, checkpoints) for seed in range(2))
            medians.append(np.median(Parallel(-1)(jobs), axis=0))
        ours, theirs = medians
        yield name, peer, ours[0], theirs[0], ours[1], theirs[1], ours[1] / theirs[1]
