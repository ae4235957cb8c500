"""Taking steps through Gymnasium or a vector env, with a call of the kernels for each."""

import math
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from lcs_agents.envs import MAX_REWARD, checked_reward
from lcs_agents.training.vector import GymnasiumVector, SB3Vector, Steps

_LONGEST_STRETCH = 20_000  # steps between updates of the progress bar


class Watcher(Protocol):
    """Sees each step after the agent has learned from it, and returns whether to go on."""

    monitored: gym.Env

    def on_step(self, action: Any, step: tuple[Any, ...]) -> bool: ...
    def on_steps(self, actions: np.ndarray, steps: Steps) -> bool: ...


class Runner:
    """An env and its episodes in progress.

    `in_episode` is False while a step is under way, so after an error or Ctrl-C the next run starts
    new episodes, and nothing is learned from half a step.
    """

    def __init__(self, env: Any, engine: Any, encoding: Any, actions: Any, seed: int) -> None:
        self.env, self.engine, self.encoding, self.actions = env, engine, encoding, actions
        self.width = 1 if isinstance(env, gym.Env) else int(env.num_envs)
        self.steps = 0
        self.anything = np.ones(actions.count, np.uint8)
        self.in_episode = False
        self._seed: int | None = seed
        engine.open_streams(self.width)

    def prepare(self) -> None:
        self.engine.prepare_steps()

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        """Take `steps`, a multiple of `width`. Returns False if the watcher stopped the run."""
        raise NotImplementedError


class EnvRunner(Runner):
    """One env. An ended episode is reset only when another step is needed."""

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        state, (choose, observe) = self.engine.state, self.engine.prepare_steps()
        env = self.env if watcher is None else watcher.monitored
        encode, to_env = self.encoding.encode, self.actions.to_env
        bits = np.zeros(1, np.uint8)  # read only when an episode starts
        for _step in range(steps):
            starts_episode, self.in_episode = not self.in_episode, False
            if starts_episode:
                bits = encode(env.reset(seed=self._seed)[0])
                self._seed = None
            action = to_env(choose(state, 0, bits, self.anything, starts_episode))
            obs, reward, terminated, truncated, _info = step = env.step(action)
            self.steps += 1
            if type(reward) is not float or not abs(reward) <= MAX_REWARD:
                reward = checked_reward(reward)
            observe(state, 0, encode(obs), self.anything, reward, bool(terminated), bool(truncated))
            self.in_episode = not (terminated or truncated)
            if watcher is not None and not watcher.on_step(action, step):
                return False
        return True


class VectorRunner(Runner):
    """A vector env. Each sub-env has a stream of its own, so no credit passes between them."""

    def __init__(self, env: Any, *arguments: Any) -> None:
        super().__init__(env, *arguments)
        self.vector = GymnasiumVector(env) if isinstance(env, VectorEnv) else SB3Vector(env)

    def run(self, steps: int, watcher: Watcher | None = None) -> bool:
        choose, observe = self.engine.prepare_steps()
        for _step in range(steps // self.width):
            if not self.in_episode:
                self._bits = self._encode(self.vector.reset(self._seed))
                self._seed = None
                self._starting, self._idle = [True] * self.width, [False] * self.width
            self.in_episode = False
            actions = self._choose(choose)
            result = self.vector.step(actions)
            self.steps += self.width
            self._observe(observe, result)
            self.in_episode = True
            if watcher is not None and not watcher.on_steps(actions, result):
                return False
        return True

    def _choose(self, choose: Any) -> np.ndarray:
        state = self.engine.state
        return self.actions.to_env_batch(
            [
                0
                if self._idle[stream]
                else choose(state, stream, bits, self.anything, self._starting[stream])
                for stream, bits in enumerate(self._bits)
            ]
        )

    def _observe(self, observe: Any, result: Steps) -> None:
        state = self.engine.state
        self._bits = self._encode(result.observations)
        finals = {stream: self.encoding.encode(obs) for stream, obs in result.finals.items()}
        rewards = [checked_reward(reward) for reward in np.asarray(result.rewards).tolist()]
        for stream, bits in enumerate(self._bits):
            if self._idle[stream]:  # this step only reset the sub-env
                self._idle[stream] = False
                continue
            terminated, truncated = bool(result.terminated[stream]), bool(result.truncated[stream])
            observe(
                state,
                stream,
                finals.get(stream, bits),
                self.anything,
                rewards[stream],
                terminated,
                truncated,
            )
            self._starting[stream] = terminated or truncated
            self._idle[stream] = self._starting[stream] and stream not in finals

    def _encode(self, observations: Any) -> np.ndarray:
        bits, _ = self.encoding.encode_batch(observations)
        if len(bits) != self.width:
            raise ValueError(f"the env gave {len(bits)} observations for {self.width} sub-envs")
        return bits


def run_with_progress_bar(runner: Runner, steps: int, watcher: Watcher | None) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    size = runner.width * math.ceil(max(1, min(steps / 100, _LONGEST_STRETCH)) / runner.width)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("learning", total=steps)
        for done in range(0, steps, size):
            if not runner.run(min(size, steps - done), watcher):
                return
            progress.update(task, completed=min(done + size, steps))
