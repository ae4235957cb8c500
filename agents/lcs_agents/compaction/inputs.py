"""The inputs on which a compacted agent must act as its original does."""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from lcs_agents.bench.evaluation import _private_copy, step_limit
from lcs_agents.encoding import Encoding, moved_encoding
from lcs_agents.engine.bits import unpack
from lcs_agents.engine.population import CARE, VALUE
from lcs_agents.envs import from_recipe, layers
from lcs_gym.maze import MazeEnv
from lcs_gym.multiplexer import MultiplexerEnv

if TYPE_CHECKING:
    from lcs_agents.agent import Agent

MOST_BITS_TO_LIST = 12
PLAYED_STEPS = 20_000
LONGEST_EPISODE = 1000
DETOURS = 0.1  # the share of random actions in every other episode, to see more than one path


class Inputs(NamedTuple):
    """Rows of perception bits, each with the memory that it is met with.

    `source` names them, with `{}` for their number. `complete` says that no others can occur.
    """

    bits: np.ndarray
    memories: np.ndarray
    source: str
    complete: bool = False


def inputs_for(agent: "Agent", observations: Any) -> Inputs:
    def fresh(bits: np.ndarray, source: str, complete: bool = False) -> Inputs:
        return Inputs(bits, agent._engine.blank_memories(len(bits)), source, complete)

    if observations is not None:
        if agent.has_memory:
            raise ValueError("an agent with memory acts on whole episodes; call compact() alone")
        bits = agent.encoding.encode_batch(observations)[0]
        return fresh(bits, "the {} different situations among the given observations")
    env, encoding = _playground(agent)
    if not agent.has_memory:
        if env is not None and encoding.reads_task_bits and (listed := _listed(env.unwrapped)):
            return fresh(*listed, complete=True)
        if encoding.n_bits <= MOST_BITS_TO_LIST:
            return fresh(_every_code(encoding.n_bits), "all {} possible inputs", complete=True)
    if env is not None:
        return _played(agent, env, encoding)
    if agent.has_memory:
        raise ValueError("compacting an agent with memory needs a single env to play; use set_env")
    if (experience := agent._engine.state.experience) is not None and experience.ledger["places"][
        0
    ]:
        stored = experience.situations[: experience.ledger["places"][0]]
        return fresh(unpack(stored, encoding.n_bits), "the {} situations stored while learning")
    patterns = agent._engine.read_rules()[1]
    filling = np.random.default_rng(0).integers(2, size=patterns[:, CARE].shape, dtype=np.uint8)
    examples = np.where(patterns[:, CARE], patterns[:, VALUE], filling)
    return fresh(examples, "{} made-up inputs, one for each rule, as there was no env to play")


def _playground(agent: "Agent") -> tuple[gym.Env | None, Encoding]:
    """A copy of the agent's env with as few wrappers as give the same bits and take its actions."""
    candidates: list[gym.Env] = []
    if agent.env is not None:
        for layer in layers(agent.env):
            if isinstance(layer, gym.ActionWrapper):
                candidates.clear()
            if isinstance(layer, gym.Env) and layer.render_mode != "human":
                candidates.append(layer)
    elif agent.env_recipe:
        with suppress(ValueError):
            candidates.append(from_recipe(agent.env_recipe))
    for env in candidates:
        with suppress(ValueError):  # other bits, or an env that cannot be copied
            if env.action_space == (agent.action_space or env.action_space):
                encoding = moved_encoding(agent.encoding, env)
                return _private_copy(env), encoding
    return None, agent.encoding


def _every_code(length: int) -> np.ndarray:
    return np.array(list(product((0, 1), repeat=length)), np.uint8)


def _listed(task: Any) -> tuple[np.ndarray, str] | None:
    """All that one of our tasks can show when it asks for an action."""
    vitals = [0, 1]
    if type(task) is MultiplexerEnv and task.n_bits <= MOST_BITS_TO_LIST:
        views, source = _every_code(task.n_bits), "every question of the task ({} situations)"
        if task.questions == 1:
            vitals = [int(task.body.start > task.body.threshold)]
    elif type(task) is MazeEnv and not task.noise:
        views = np.unique(task.grid.perception[task.grid.is_empty], axis=0)
        source = (
            f"every cell of the maze{', hungry or sated' * task.observe_body} ({{}} situations)"
        )
    else:
        return None
    if task.observe_body:
        views = np.vstack([np.pad(views, ((0, 0), (0, 1)), constant_values=v) for v in vitals])
    return views, source


def _played(agent: "Agent", env: gym.Env, encoding: Encoding) -> Inputs:
    """The agent's own episodes: one from each start, then more, some with detours."""
    engine, rng = agent._engine, np.random.default_rng(0)
    starts: list[Any] = (getattr(env.unwrapped, "evaluation_starts", list)() or [])[:PLAYED_STEPS]
    longest = min(LONGEST_EPISODE, step_limit(agent.env or env) or LONGEST_EPISODE)
    bits: list[np.ndarray] = []
    memories, episodes = [], 0
    while episodes < len(starts) or len(bits) < PLAYED_STEPS:
        options = starts[episodes] if episodes < len(starts) else None
        obs, _ = env.reset(seed=None if episodes else 0, options=options)
        detours = DETOURS if options is None and episodes % 2 and not agent.has_memory else 0
        memory = engine.blank_memories(1)
        episodes += 1
        for _ in range(longest):
            bits.append(encoding.encode(obs))
            memories.append(memory[0].copy())
            (choice,), _ = engine.predict(bits[-1][None], memory, agent._predict_rng, True)
            action = rng.integers(agent.actions.count) if rng.random() < detours else choice
            step = env.step(agent.actions.to_env(int(action) % agent.actions.count))
            obs, _, terminated, truncated, _ = step
            if terminated or truncated:
                break
    source = f"the {{}} situations met in {episodes:,} episodes"
    source += ", which include every start" * (0 < len(starts) < PLAYED_STEPS)
    return Inputs(np.array(bits), np.array(memories), source)
