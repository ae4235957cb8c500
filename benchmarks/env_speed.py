"""Steps a second of our tasks against FrozenLake-v1, all as `gym.make` returns them.

Actions are random and resets are included. The tasks take turns, and each keeps its best round.
"""

import time

import gymnasium as gym
import numpy as np
from tables import Rows

import lcs_gym  # noqa: F401 - registers the tasks

PEER = "FrozenLake-v1"
TASKS: tuple[str, ...] = (PEER, "Wood1-v0", "Maze5-v0", "Multiplexer11-v0", "Multiplexer135-v0")
STEPS, ROUNDS = 50_000, 3


def steps_per_second(task_id: str, steps: int) -> float:
    env = gym.make(task_id)
    assert isinstance(env.action_space, gym.spaces.Discrete)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)
    began = time.perf_counter()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return steps / (time.perf_counter() - began)


def tasks() -> Rows:
    rounds = [[steps_per_second(task_id, STEPS) for task_id in TASKS] for _ in range(ROUNDS)]
    best = np.max(rounds, axis=0)
    yield "", *TASKS
    yield "steps a second", *best
    yield "ratio", *best / best[0]
