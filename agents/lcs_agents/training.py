"""The two ways of taking steps: through Gymnasium, and compiled over one of our tasks' tables."""

import math
import time
from typing import Any

import gymnasium as gym
from gymnasium.utils.seeding import np_random
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from lcs_agents.actions import Actions
from lcs_agents.encoding import Encoding
from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.core import Engine
from lcs_agents.engine.world import World, most_draws_a_step, new_world
from lcs_agents.envs import layers
from lcs_gym import tables

SLICE_SECONDS = 0.05  # Python gets control back this often, so that Ctrl-C works
LONGEST_SLICE = 16_384
LONGEST_REPLAY_SLICE = 1024  # a surprise can make replay steps far slower than those before


class Runner:
    """One env and its episode in progress. An ended episode is reset only when a step is needed."""

    def __init__(
        self, env: gym.Env, engine: Engine, encoding: Encoding, actions: Actions, seed: int
    ) -> None:
        self.env, self.engine, self.encoding, self.actions = env, engine, encoding, actions
        self.steps = 0
        self.in_episode = False
        self._seed: int | None = seed
        self.world = _world_of(env) if encoding.reads_task_bits else None
        engine.open_streams(1)

    def prepare(self) -> None:
        if self.world is None:
            self.engine.prepare_steps()
        else:
            self.engine.prepare_loop(self.world)

    def run(self, steps: int) -> None:
        if self.world is None:
            self.run_through_gymnasium(steps)
        else:
            self.run_compiled(self.world, steps)

    def run_through_gymnasium(self, steps: int) -> None:
        self.engine.prepare_steps()
        state, (choose, observe, *_) = self.engine.state, self.engine.kernels
        env, encode, to_env = self.env, self.encoding.encode, self.actions.to_env
        bits = unpack(state.streams.situations[0, 0], self.encoding.n_bits)
        for _step in range(steps):
            starts_episode, self.in_episode = not self.in_episode, False  # until the step is done
            if starts_episode:
                bits = encode(env.reset(seed=self._seed)[0])
                self._seed = None
            action = to_env(choose(state, 0, bits, starts_episode))
            obs, reward, terminated, truncated, _info = env.step(action)
            self.steps += 1
            if not math.isfinite(reward := float(reward)):
                raise ValueError(f"the env gave the reward {reward}; expected a finite number")
            observe(state, 0, encode(obs), reward, bool(terminated), bool(truncated))
            self.in_episode = not (terminated or truncated)

    def run_compiled(self, world: World, steps: int) -> None:
        self.engine.prepare_loop(world)
        task: Any = self.env.unwrapped
        status, limits = world.status[0], _time_limits(self.env)
        if self._seed is not None:
            self.env.reset(seed=self._seed)  # for the wrappers; the loop then repeats its draws
            task.np_random.bit_generator.state = np_random(self._seed)[0].bit_generator.state
            self._seed = None
        status["in_episode"], status["steps"], status["energy"] = self.in_episode, 0, task.energy
        status["elapsed"] = limits[0]._elapsed_steps if limits else 0
        if status["questions"]:
            status["asked"], world.question[:] = task.asked, pack(task.question)
        else:
            status["cell"] = task.cell
        try:
            self._run_slices(world, task.np_random, steps)
        finally:
            self.steps += int(status["steps"])
            self.in_episode, task.energy = bool(status["in_episode"]), float(status["energy"])
            for limit in limits:
                limit._elapsed_steps = int(status["elapsed"])
            if status["questions"]:
                task.asked, task.question = (
                    int(status["asked"]),
                    unpack(world.question, task.n_bits),
                )
            else:
                task.cell = int(status["cell"])

    def _run_slices(self, world: World, generator: Any, steps: int) -> None:
        state, status, size = self.engine.state, world.status[0], 64
        longest = LONGEST_SLICE if state.experience is None else LONGEST_REPLAY_SLICE
        while (size := min(size, steps - int(status["steps"]))) > 0:
            # The loop takes its numbers from a block; the env's generator moves by those it used.
            start, before = time.perf_counter(), generator.bit_generator.state
            status["drawn"] = 0
            try:
                draws = generator.random(size * most_draws_a_step(world))
                self.engine.kernels.run(state, world, draws, size)
            finally:
                generator.bit_generator.state = before
                generator.random(status["drawn"])
            pace = size / max(time.perf_counter() - start, 1e-6)
            size = max(1, min(int(pace * SLICE_SECONDS), 4 * size, longest))


def _time_limits(env: gym.Env) -> list[Any]:
    return [layer for layer in layers(env) if type(layer) is TimeLimit]


def _world_of(env: gym.Env) -> World | None:
    """The env as the compiled loop can run it, if it is exactly what `gym.make` gives."""
    task, *wrappers = layers(env)
    limits = _time_limits(env)
    if (
        type(task) not in tables.TABLE_ENVS
        or task.render_mode == "human"
        or {type(layer) for layer in wrappers} - {TimeLimit, OrderEnforcing, PassiveEnvChecker}
        or any(vars(layer).keys() & {"step", "reset"} for layer in layers(env))
        or len(limits) > 1
        or (dynamics := task.tables()) is None
    ):
        return None
    return new_world(dynamics, limits[0]._max_episode_steps if limits else None)
