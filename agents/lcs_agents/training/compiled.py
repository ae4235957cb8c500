"""Taking steps inside compiled code, over one of our tasks' tables, in step with the env itself."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from lcs_agents.engine.bits import pack, unpack
from lcs_agents.engine.world import World, most_draws_a_step, new_world
from lcs_agents.envs import layers, step_limit
from lcs_agents.envs.wrappers import is_bare
from lcs_agents.training.runners import CHANGING, EnvRunner, Watcher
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
    """Runs one of our tasks compiled, unless it has been changed in a way that its tables do not
    show, or a watcher needs to see each step."""

    learner: Any
    _views: tuple[Any, Any] = None, None

    def prepare(self) -> None:
        if (world := self._world()) is None:
            super().prepare()
        else:
            self.learner.engine.prepare_loop(world)

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        if watcher is not None or (world := self._world()) is None:
            return super().run(steps, watcher)
        if steps:
            self.run_compiled(world, steps)
        return True

    def _world(self) -> World | None:
        """Made anew for each run, since a user may have changed the env in between."""
        if (tables := tables_of(self.env)) is None:
            return None
        perception = getattr(tables, "perception", None)
        known = self._views[1] if self._views[0] is perception else None
        world = new_world(tables, step_limit(self.env), known)
        self._views = perception, world.views
        return world

    def run_compiled(self, world: World, steps: int) -> None:
        self.learner.engine.prepare_loop(world)
        task: Any = self.env.unwrapped
        status, limits = world.status[0], _time_limits(self.env)
        if self._seed is not None:
            self.env.reset(seed=self._seed)  # for the wrappers; the loop then repeats its draws
            task.np_random.bit_generator.state = np_random(self._seed)[0].bit_generator.state
            self._seed = None
        status["in_episode"], status["steps"], status["energy"] = self.in_episode, 0, task.energy
        status["total"], status["elapsed"] = self._total, self._length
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
            self._total, self._length, ended = (
                float(status["total"]),
                int(status["elapsed"]),
                int(status["episodes"]),
            )
            for total, length in np.roll(world.recent, -ended, axis=0)[
                len(world.recent) - min(ended, len(world.recent)) :
            ].tolist():
                self._note_episode(total, int(length))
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
        state, status, size = self.learner.engine.state, world.status[0], 64
        longest = LONGEST_SLICE if state.extra is None else SHORTER_SLICE
        wait = self.learner.owner.between_steps()
        while (size := min(size, wait, steps - int(status["steps"]))) > 0:
            # The loop takes its numbers from a block; the env's generator moves by those it used.
            start, before = time.perf_counter(), generator.bit_generator.state
            status["drawn"] = 0
            try:
                draws = generator.random(size * most_draws_a_step(world))
                with CHANGING:
                    self.learner.engine.kernels.run(state, world, draws, size)
                    wait = self.learner.owner.between_steps()
            finally:
                generator.bit_generator.state = before
                generator.random(status["drawn"])
            pace = size / max(time.perf_counter() - start, 1e-6)
            size = max(1, min(int(pace * SLICE_SECONDS), 4 * size, longest))


def _time_limits(env: gym.Env) -> list[Any]:
    return [layer for layer in layers(env) if type(layer) is TimeLimit]


def tables_of(env: gym.Env) -> Any:
    """The task's tables, if it is exactly what `gym.make` gives."""
    task, *wrappers = layers(env)
    limits = _time_limits(env)
    if (
        type(task) not in TABLE_ENVS
        or {type(layer) for layer in wrappers} - {TimeLimit, OrderEnforcing, PassiveEnvChecker}
        or not is_bare(env)
        or len(limits) > 1
    ):
        return None
    return task.tables()
