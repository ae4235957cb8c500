"""The inputs on which a compacted agent must act as its original does."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from lcs_agents.encoding import Encoding, moved_encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.engine.core import Engine
from lcs_agents.engine.population import CARE, VALUE
from lcs_agents.envs import from_recipe, layers, space_of, step_limit
from lcs_agents.evaluation.borrowing import borrowed
from lcs_agents.evaluation.episodes import play
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.questions.question import QuestionEnv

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


class Sources(NamedTuple):
    """Where inputs may come from, the best first. Each may be None."""

    observations: Any
    env: Any
    recipe: dict[str, Any] | None
    stored: np.ndarray | None
    user: Any  # whoever trains on `env`, for `borrowed`


def inputs_for(engine: Engine, encoding: Encoding, actions: Actions, sources: Sources) -> Inputs:
    def fresh(bits: np.ndarray, source: str, complete: bool = False) -> Inputs:
        return Inputs(bits, engine.blank_memories(len(bits)), source, complete)

    has_memory = engine.layout.length > engine.layout.perception
    if sources.observations is not None:
        if has_memory:
            raise ValueError("an agent with memory acts on whole episodes; call compact() alone")
        bits = encoding.encode_batch(sources.observations)[0]
        return fresh(bits, "the {} different situations among the given observations")
    env, encoding = _playground(encoding, sources)
    if not has_memory:
        if env is not None and encoding.reads_task_bits and (listed := _listed(env.unwrapped)):
            return fresh(*listed, complete=True)
        if encoding.n_bits <= MOST_BITS_TO_LIST:
            return fresh(_every_code(encoding.n_bits), "all {} possible inputs", complete=True)
    if env is not None:
        longest = min(LONGEST_EPISODE, step_limit(sources.env or env) or LONGEST_EPISODE)
        with borrowed(env, sources.user):
            return _played(engine, encoding, actions, env, longest)
    if has_memory:
        raise ValueError("compacting an agent with memory needs a single env to play; use set_env")
    if sources.stored is not None and len(sources.stored):
        return fresh(sources.stored, "the {} situations stored while learning")
    patterns = engine.read_rules()[1]
    filling = np.random.default_rng(0).integers(2, size=patterns[:, CARE].shape, dtype=np.uint8)
    examples = np.where(patterns[:, CARE], patterns[:, VALUE], filling)
    return fresh(examples, "{} made-up inputs, one for each rule, as there was no env to play")


def _playground(encoding: Encoding, sources: Sources) -> tuple[gym.Env | None, Encoding]:
    """The agent's env with as few wrappers as give the same bits and take its actions."""
    candidates: list[gym.Env] = []
    if sources.env is not None:
        for layer in layers(sources.env):
            if isinstance(layer, gym.ActionWrapper):
                candidates.clear()
            if isinstance(layer, gym.Env) and layer.render_mode != "human":
                candidates.append(layer)
    elif sources.recipe:
        with suppress(ValueError):
            candidates.append(from_recipe(sources.recipe))
    for env in candidates:
        with suppress(ValueError):  # other bits
            if env.action_space == space_of(sources.env or env, "action_space"):
                return env, moved_encoding(encoding, env)
    return None, encoding


def _every_code(length: int) -> np.ndarray:
    return np.array(list(product((0, 1), repeat=length)), np.uint8)


def _listed(task: Any) -> tuple[np.ndarray, str] | None:
    """All that one of our tasks can show when it asks for an action."""
    vitals = [0, 1]
    if isinstance(task, QuestionEnv) and task.n_bits <= MOST_BITS_TO_LIST:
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


def _played(
    engine: Engine, encoding: Encoding, actions: Actions, env: gym.Env, longest: int
) -> Inputs:
    """The agent's own episodes: one from each start, then more, some with detours."""
    rng, has_memory = np.random.default_rng(0), engine.layout.length > engine.layout.perception
    starts: list[Any] = (getattr(env.unwrapped, "evaluation_starts", list)() or [])[:PLAYED_STEPS]
    bits: list[np.ndarray] = []
    memories, episodes = [], 0

    def resets() -> Iterator[dict[str, Any]]:
        nonlocal episodes
        while episodes < len(starts) or len(bits) < PLAYED_STEPS:
            options = starts[episodes] if episodes < len(starts) else None
            episodes += 1
            yield {"seed": 0 if episodes == 1 else None, "options": options}

    def predict(obs: Any, state: Any, action_masks: Any = None, **_: Any) -> tuple[Any, Any]:
        memory = engine.blank_memories(1) if state is None else state
        bits.append(encoding.encode(obs))
        memories.append(memory[0].copy())
        mask = actions.allowed(np.ones(actions.count) if action_masks is None else action_masks)
        (choice,), _votes = engine.predict(bits[-1][None], memory, masks=mask)
        strays = episodes > len(starts) and not episodes % 2 and not has_memory
        action = rng.choice(np.flatnonzero(mask)) if rng.random() < DETOURS * strays else choice
        return actions.to_env(int(action) % actions.count), memory

    for _ in play(predict, env, resets(), longest):
        pass
    source = f"the {{}} situations met in {episodes:,} episodes"
    source += ", which include every start" * (0 < len(starts) < PLAYED_STEPS)
    return Inputs(np.array(bits), np.array(memories), source)
