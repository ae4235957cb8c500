"""Steps a second of our tasks against FrozenLake-v1, all as `gym.make` returns them.

Actions are random and resets are included. The tasks take turns, and each keeps its best round.
"""

import argparse
import time

import gymnasium as gym
import numpy as np

import lcs_gym  # noqa: F401 - registers the tasks

PEER = "FrozenLake-v1"
TASKS: tuple[str, ...] = (PEER, "Wood1-v0", "Maze5-v0", "Multiplexer11-v0", "Multiplexer135-v0")
TASKS += ("Parity-v0", "Majority-v0", "Carry-v0", "RealMultiplexer20-v0")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    best = dict.fromkeys(TASKS, 0.0)
    for _ in range(args.rounds):
        for task_id in TASKS:
            best[task_id] = max(best[task_id], steps_per_second(task_id, args.steps))
    print(f"{'task':<22}{'steps/s':>10}{'ratio':>8}")
    for task_id, speed in best.items():
        print(f"{task_id:<22}{speed:>10,.0f}{speed / best[PEER]:>8.2f}")


if __name__ == "__main__":
    main()
