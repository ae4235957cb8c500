"""The engine's speed and memory beside xcsf and DQN, on one thread. Run it on an idle machine."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from tables import Rows
from xcsf_peer import Xcsf

from lcs_agents import XCS
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.defaults import CLASSIFIER_SYSTEMS
from lcs_agents.bench.run import checkpoints_up_to, train
from lcs_agents.bench.tasks import Task

AS_PUBLISHED = {"observe_body": False}
ROUNDS = 3


def seconds_for(agent: Any, steps: int) -> float:
    agent.compile()
    began = time.perf_counter()
    agent.learn(steps, reset_num_timesteps=False)
    return time.perf_counter() - began


def pace(build: Callable[[int], Any], steps: int, rounds: int = ROUNDS) -> float:
    """Steps a second over a new agent's first steps: the median of a few seeds."""
    return steps / float(np.median([seconds_for(build(seed), steps) for seed in range(rounds)]))


def classic(task: Task, seed: int, general: bool = False, **settings: Any) -> XCS:
    env = gym.Wrapper(task.make()) if general else task.make()
    return XCS(env, seed=seed, preset="classic", **settings)


def peer(task: Task, seed: int, **settings: Any) -> Xcsf:
    return Xcsf(task.make(), seed, classic(task, seed, **settings))


def multiplexer(bits: int) -> Task:
    return Task(f"Multiplexer{bits}-v0", AS_PUBLISHED)


def against_xcsf() -> Rows:
    """Steps a second of classic XCS and xcsf, over the same first steps, while both still learn."""
    yield "bits", "xcsf", "ours through Gymnasium", "ratio", "ours in the compiled loop", "ratio"
    steps = 20_000
    for bits in (11, 20, 37):
        task = multiplexer(bits)
        theirs = pace(partial(peer, task), steps)
        loop, general = (pace(partial(classic, task, general=way), steps) for way in (False, True))
        yield bits, theirs, general, general / theirs, loop, loop / theirs


def time_to_solve(agent: Any, task: Task, budget: int) -> tuple[float, float]:
    evaluator, seconds = task.evaluator(), 0.0
    for steps in checkpoints_up_to(budget)[1:]:
        seconds += seconds_for(agent, steps - agent.num_timesteps)
        if steps >= 400:  # neither is anywhere near before that, and xcsf predicts slowly
            score = evaluator(agent)
            if task.goal.solved(score.mean_return, score.mean_steps, score.success_rate):
                return steps, seconds
    return np.inf, np.inf


def solving() -> Rows:
    """Steps and seconds to 99% right, or to within 5% of optimal: medians of three seeds."""
    yield "task", "xcsf steps", "seconds", "classic steps", "seconds"
    wood = Task("Wood1-v0", AS_PUBLISHED | {"reward": "food"})
    for task, budget in ((multiplexer(11), 50_000), (multiplexer(20), 200_000), (wood, 50_000)):
        cells: list[float] = []
        for build in (peer, classic):
            runs = [time_to_solve(build(task, seed), task, budget) for seed in range(ROUNDS)]
            cells += np.median(runs, axis=0).tolist()
        yield task.id, *cells


def scaling() -> Rows:
    """Classic XCS with a full population: time for a step, and the most memory allocated."""
    yield "bits", "population", "distinct rules", "microseconds a step", "MB"
    for bits, size in ((20, 1000), (135, 1000), (264, 1000), (135, 10_000), (135, 100_000)):
        # So specific that the population fills with distinct rules, as on a task not yet solved.
        wildcards = 1 - 13 / bits
        classic(multiplexer(bits), 0).compile()
        tracemalloc.start()
        agent = classic(multiplexer(bits), 0, population_size=size, wildcard_probability=wildcards)
        agent.learn(max(50_000, 8 * size))
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield bits, size, agent.rule_count, 1e6 * seconds_for(agent, 50_000) / 50_000, megabytes


def against_dqn() -> Rows:
    """Steps a second on Wood1 over 20,000 steps, with default settings, beside tuned DQN."""
    yield "agent", "steps a second", "ratio", "ratio to a DQN that updates every fourth step"
    task, steps = Task("Wood1-v0"), 20_000
    peers = Agent("dqn"), Agent("dqn", {"train_freq": 4})
    tuned, lighter = (steps / train(each, task, 0, [steps]).curve[-1].seconds for each in peers)
    yield "dqn", tuned, 1, tuned / lighter
    for name in [name for name in CLASSIFIER_SYSTEMS if name != "control"]:  # it has its own page
        ours = pace(partial(Agent(name).build, task.make, budget=steps), steps, 5)
        yield name, ours, ours / tuned, ours / lighter


_FIRST_USE = """
import lcs_agents
lcs_agents.evaluate(lcs_agents.{}("Wood1-v0", seed=0).learn(5000), "Wood1-v0")
"""


def compiling() -> Rows:
    """Seconds that a new process takes to import, learn 5,000 steps of Wood1 and evaluate."""
    yield "agent", "first use", "later"
    for name in ("ProportionalLCS", "BucketBrigadeLCS", "PlanningLCS"):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", _FIRST_USE.format(name)]
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            use = partial(subprocess.run, command, env=variables, capture_output=True, check=True)
            yield name, *timeit.repeat(use, number=1, repeat=2)
