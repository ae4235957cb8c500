"""Taking steps inside compiled code, over one of our tasks' tables, in step with the env itself."""

import time
from typing import Any

import gymnasium as gym
from gymnasium.utils.seeding import np_random
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.world import World, most_draws_a_step, new_world
from lcs_agents.envs import layers
from lcs_agents.training.runners import EnvRunner, Watcher
from lcs_gym.mazes.forage import ForageEnv
from lcs_gym.mazes.hunger import HungerEnv
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.questions.functions import CarryEnv, MajorityEnv, ParityEnv
from lcs_gym.questions.multiplexer import MultiplexerEnv

# A subclass may behave otherwise than its tables say.
TABLE_ENVS = (MazeEnv, HungerEnv, ForageEnv, MultiplexerEnv, ParityEnv, MajorityEnv, CarryEnv)
SLICE_SECONDS = 0.05  # Python gets control back this often, so that Ctrl-C works
LONGEST_SLICE = 16_384
SHORTER_SLICE = 1024  # for a method with state of its own, whose steps may suddenly cost far more


class TaskRunner(EnvRunner):
    """Runs `world` compiled, except when a watcher needs to see each step."""

    def __init__(self, world: World, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.world = world

    def prepare(self) -> None:
        self.engine.prepare_loop(self.world)

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        if watcher is not None:
            return super().run(steps, watcher)
        if steps:
            self.run_compiled(self.world, steps)
        return True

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
            task.give_back_draws()
            status["asked"], world.question[:] = task.asked, pack(task.question)
        else:
            status["cell"], status["eaten"] = task.cell, task.eaten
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
                task.cell, task.eaten = int(status["cell"]), int(status["eaten"])

    def _run_slices(self, world: World, generator: Any, steps: int) -> None:
        state, status, size = self.engine.state, world.status[0], 64
        longest = LONGEST_SLICE if state.extra is None else SHORTER_SLICE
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


def world_of(env: gym.Env) -> World | None:
    """The env as the compiled loop can run it, if it is exactly what `gym.make` gives."""
    task, *wrappers = layers(env)
    limits = _time_limits(env)
    if (
        type(task) not in TABLE_ENVS
        or {type(layer) for layer in wrappers} - {TimeLimit, OrderEnforcing, PassiveEnvChecker}
        or any(vars(layer).keys() & {"step", "reset"} for layer in layers(env))
        or len(limits) > 1
        or (dynamics := task.tables()) is None
    ):
        return None
    return new_world(dynamics, limits[0]._max_episode_steps if limits else None)
