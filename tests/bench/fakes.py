"""Users' agents and envs for the tests. Workers import them as `bench.fakes`."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Walker:
    """Knows nothing of batches or of `reset_num_timesteps`, and draws from the global generator."""

    def __init__(self, env, seed, fail_on=None, crash_on=None, diary=None, stall_on=None):
        self.actions, self.seed, self.action = env.action_space.n, seed, 0
        self.fail_on, self.crash_on, self.stall_on = fail_on, crash_on, stall_on
        self.diary = diary

    def learn(self, steps):
        if self.seed == self.fail_on:
            raise RuntimeError("the walker fell")
        if self.seed == self.crash_on:
            os._exit(1)
        if self.diary:
            diary, self.diary = Path(self.diary), None
            with diary.open("a") as file:
                file.write(f"{self.seed} {os.getpid()}\n")
            if self.seed == self.stall_on and started(diary).count(self.seed) == 1:
                time.sleep(300)  # the test kills this process
        self.action = np.random.randint(self.actions)

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        assert obs.ndim == 1
        return self.action, None


class Overshooter(Walker):
    num_timesteps = 0

    def learn(self, steps, reset_num_timesteps=True):
        self.num_timesteps += steps + 7


class Idler(Walker):
    """Takes the action that pays on Counted, and counts an update only on seed `starts_on`."""

    def __init__(self, env, seed, starts_on=None):
        self.action, self.n_updates = 1, int(seed == starts_on)

    def learn(self, steps):
        pass


def started(diary):
    """The seed of each run that has begun to train."""
    return (
        [int(line.split()[0]) for line in diary.read_text().splitlines()] if diary.exists() else []
    )


def stalled_process(diary, seed):
    deadline = time.monotonic() + 60
    while seed not in started(diary):
        assert time.monotonic() < deadline, f"seed {seed} never started"
        time.sleep(0.05)
    return int(diary.read_text().splitlines()[started(diary).index(seed)].split()[1])


class Counted(gym.Env):
    """Pays the action, and counts the steps of all envs that were seeded as a run seeds them."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)
    training_steps = 0
    trains = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.trains = seed < 1000
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        Counted.training_steps += self.trains
        return self.np_random.random(1, np.float32), float(action), True, False, {}


gym.register("Counted-v0", Counted)


def scores(results):
    return results.to_frame().drop(columns="seconds")
