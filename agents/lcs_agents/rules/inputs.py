"""The inputs on which an agent's choices are looked at, to compact or to rank its rules."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from lcs_agents.distillation.playing import Player
from lcs_agents.encoding import Encoding
from lcs_agents.encoding.actions import Actions
from lcs_agents.encoding.features import Feature, Ranges, Symbols
from lcs_agents.encoding.levels import bits_of, level_count, levels_of, places_of
from lcs_agents.engine.core import Engine
from lcs_agents.engine.population import CARE, VALUE
from lcs_agents.envs import from_recipe, mask_reader
from lcs_agents.envs.wrappers import env_to_play, is_bare
from lcs_agents.evaluation import LONGEST_OWN_LIMIT
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.plain_lists import distinct
from lcs_agents.short.rule_list import RuleList
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.questions.question import QuestionEnv

MOST_TO_LIST = 4096
PLAYED_STEPS = 20_000
_DETOURS = 0.1  # the share of random actions in half of the steps, to see more than one path


class Inputs(NamedTuple):
    """Rows of perception bits, each with the memory and the allowed actions that it is met with.

    `source` names them, with `{}` for their number.
    """

    bits: np.ndarray
    memories: np.ndarray
    masks: np.ndarray
    source: str


class Sources(NamedTuple):
    """How an agent reads and acts, then where inputs may come from, the best first, or None."""

    encoding: Encoding
    actions: Actions
    bans: RuleList
    observations: Any
    env: Any
    recipe: dict[str, Any] | None
    stored: np.ndarray | None
    user: Any  # the agent itself


def inputs_for(engine: Engine, sources: Sources) -> Inputs:
    """All inputs that can occur or, if those are too many, the ones that the agent meets."""
    has_memory = engine.layout.length > engine.layout.perception
    if sources.observations is not None:
        if has_memory:
            raise ValueError("an agent with memory acts on whole episodes; call compact() alone")
        return inputs_without_play(engine, sources)
    player = player_for(sources)
    if has_memory:
        if player is None:
            raise ValueError(
                "compacting an agent with memory needs a single env to play; use set_env"
            )
        with player.borrowed():
            return _played(engine, sources.encoding, player)
    listed = _of_task(engine, sources, player) or _every_input(engine, sources.encoding.features)
    if player is None:
        return listed or inputs_without_play(engine, sources)
    with player.borrowed():
        if listed and not _has_masks(player.evaluator.lanes[0]):
            return listed
        played = _played(engine, sources.encoding, player)
    if listed is None:
        return played
    source = listed.source.format(f"{len(listed.bits):,}")
    source += " where every action is allowed, and under the masks met in play"
    bits, memories, masks = map(np.vstack, zip(listed[:3], played[:3], strict=True))
    return Inputs(bits, memories, masks, source)


def inputs_without_play(engine: Engine, sources: Sources) -> Inputs:
    """The best that can be had, for an agent without memory, with no step on an env."""
    encoding = sources.encoding
    if sources.observations is not None:
        rows, _ = encoding.entries.batch(sources.observations)
        if not len(rows):
            raise ValueError("observations is empty; give some, or leave it out")
        source = "the {} different situations among the given observations"
        given = fresh_inputs(engine, encoding.bits_of_all(rows), source)
        return given._replace(masks=sources.bans.compiled.act(rows).allowed.view(bool))
    if encoding.reads_task_bits and (listed := _of_task(engine, sources, player_for(sources))):
        return listed
    if sources.stored is not None and len(sources.stored):
        return fresh_inputs(engine, sources.stored, "the {} situations stored while learning")
    source = "{} made-up inputs, one for each rule, as there was no env to play"
    return fresh_inputs(engine, examples(engine.read_rules()[1], encoding.features), source)


def examples(patterns: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """For each rule, a random row of bits that it matches."""
    counts = [level_count(feature) for feature in features]
    levels = np.random.default_rng(0).integers(counts, size=(len(patterns), len(counts)))
    bits = np.where(patterns[:, CARE], patterns[:, VALUE], bits_of(levels, features))
    for feature, place in zip(features, places_of(features), strict=True):
        if isinstance(feature, Ranges):  # a value above one threshold is above all lower ones
            ones = patterns[:, VALUE, place]
            zeros = np.maximum.accumulate(patterns[:, CARE, place] & ~ones, axis=1)
            bits[:, place] |= np.maximum.accumulate(ones[:, ::-1], axis=1)[:, ::-1]
            bits[:, place] &= ~zeros
    return bits_of(np.minimum(levels_of(bits, features), np.array(counts, int) - 1), features)


def player_for(sources: Sources) -> Player | None:
    """On the agent's env as it was given, or one of its sub-envs, or else on one made anew."""
    own_units = sources.encoding.entries.own_units
    env = None if sources.env is None else env_to_play(sources.env, own_units)
    if env is None and sources.recipe:
        with suppress(ValueError):
            env = from_recipe(sources.recipe)
    frame = Frame(RuleList(sources.encoding.entries, sources.actions), None, None, None)
    return None if env is None else Player(env, sources.user, frame, seed=0)


def fresh_inputs(engine: Engine, bits: np.ndarray, source: str = "") -> Inputs:
    """With a blank memory, and every action allowed."""
    masks = np.ones((len(bits), engine.layout.actions), bool)
    return Inputs(bits, engine.blank_memories(len(bits)), masks, source)


def choices_of(engine: Engine, bits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return engine.predict(bits, engine.blank_memories(len(bits)), masks=masks)[0]


def distinct_bits(bits: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each different pair of rows, and each pair's number among those."""
    return distinct(np.packbits(np.hstack([bits, masks]).astype(bool), axis=1))


def _every_input(engine: Engine, features: Sequence[Feature]) -> Inputs | None:
    if math.prod(map(level_count, features)) > MOST_TO_LIST:
        return None
    return fresh_inputs(engine, _every_row(features), "all {} possible inputs")


def _every_row(features: Sequence[Feature]) -> np.ndarray:
    return bits_of(np.array(list(np.ndindex(*map(level_count, features))), int), features)


def _of_task(engine: Engine, sources: Sources, player: Player | None) -> Inputs | None:
    """All that one of our tasks can show when it asks for an action."""
    if player is None or not (
        sources.encoding.reads_task_bits and is_bare(player.evaluator.lanes[0])
    ):
        return None
    task, vitals = player.evaluator.lanes[0].unwrapped, [0, 1]
    if isinstance(task, QuestionEnv) and 2**task.n_bits <= MOST_TO_LIST:
        views = _every_row([Symbols("question", task.n_bits)])
        source = "every question of the task ({} situations)"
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
    return fresh_inputs(engine, views, source)


def _has_masks(env: gym.Env) -> bool:
    _, info = env.reset(seed=0)
    return mask_reader(env)(info) is not None


def _played(engine: Engine, encoding: Encoding, player: Player) -> Inputs:
    """The agent's own episodes. With memory there are no detours, which it would not recall."""
    has_memory, starts = engine.layout.length > engine.layout.perception, player.evaluator.starts
    player.find_time_limit(LONGEST_OWN_LIMIT)
    lap = len(starts) if len(starts) < PLAYED_STEPS else 0
    plays = [player.play(None, islice(player.resets(0), lap))] if lap else []
    for seed, detours in (lap, 0), (None, _DETOURS * (not has_memory)):
        plays.append(player.play(None, player.resets(seed), PLAYED_STEPS // 2, detours))
    bits = encoding.bits_of_all(np.vstack([played.shown.states for played in plays]))
    masks = np.vstack([played.shown.masks for played in plays])
    lengths = [episode.steps for played in plays for episode in played.episodes]
    memories, ends = engine.blank_memories(len(bits)), set(accumulate(lengths))
    for step in range(1, len(bits) * has_memory):
        if step not in ends:
            memories[step] = memories[step - 1]
            engine.predict(bits[step - 1 : step], memories[step : step + 1], masks=masks[step - 1])
    source = f"the {{}} situations met in {len(lengths):,} episodes"
    source += ", which include every start" * bool(lap)
    source += ", under the env's action masks" * (not masks.all())
    return Inputs(bits, memories, masks, source)
