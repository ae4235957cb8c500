"""`distill`: a short policy from any trained model or controller."""

import warnings
from typing import Any

import numpy as np

from lcs_agents.base.short_policy import ShortPolicy, blank_rules
from lcs_agents.distillation import Distillation
from lcs_agents.distillation.agreement import agreement
from lcs_agents.distillation.playing import Player
from lcs_agents.encoding.wrappers import read_env
from lcs_agents.envs import as_env, size_of, space_of, vec_normalize_of
from lcs_agents.envs.wrappers import env_to_play
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.pupils import Fitter
from lcs_agents.short.masks import MaskMemory
from lcs_agents.short.seen import Seen
from lcs_agents.training.runners import progress_of
from lcs_gym import checks

MAX_INPUTS, MAX_RULES = 256, 64
TERM_PRICE = 0.003


def distill(
    teacher: Any,
    env: Any,
    steps: float = 100_000,
    max_rules: int = 8,
    max_terms: int | None = None,
    guards: Any = None,
    inputs: Any = None,
    encoding: Any = None,
    seed: int | None = None,
    progress_bar: bool = True,
) -> ShortPolicy:
    """A few rules that return about as much as `teacher`. Its `agreement` says how nearly.

    Args:
        teacher: anything with Stable-Baselines3's `predict`, or a function of the observation.
        env: an id or an env, which is put back afterwards. Of a vector env one sub-env is played.
        steps: the most that are taken in the env, those for `agreement` included.
        max_rules: the last one counted, and guards not.
        max_terms: the most inputs in one condition; 1 gives plain thresholds.
        guards: rules that always come first, as text or a `Path`. They bind the teacher too.
        inputs: likewise, derived inputs that the rules may read.
        encoding: a dict with `names` and `action_names`, in place of the env's own.
    """
    steps = checks.step_count("steps", steps, 1)
    max_rules = checks.whole_number("max_rules", max_rules, 1, MAX_RULES)
    max_terms = None if max_terms is None else checks.whole_number("max_terms", max_terms, 1)
    seed = None if seed is None else checks.whole_number("seed", seed, 0)
    generator = np.random.default_rng(seed)
    made = as_env(env)
    if (count := size_of(space_of(made, "observation_space"))) > MAX_INPUTS:
        raise ValueError(
            f"the observation has {count:,} numbers, and distill reads up to {MAX_INPUTS}. Rules "
            "need a few features, such as positions and speeds, rather than an image"
        )
    blank = blank_rules(made, encoding)
    entries, frame = blank.entries, Frame(blank, inputs, guards, None)
    if (single := env_to_play(made, entries.own_units)) is None:
        raise ValueError(
            "distill plays one env at a time, and none within this one behaves as it does. Give "
            "a Gymnasium Env, with Gymnasium's wrappers in place of any vector wrappers but "
            "VecNormalize, and without a window"
        )
    player = Player(single, teacher, frame, int(generator.integers(2**31)), vec_normalize_of(made))
    fitter = Fitter(frame, read_env(made, None, entries.own_units), max_rules, max_terms, generator)
    distillation = Distillation(player, fitter, steps, TERM_PRICE)
    with progress_of("distilling", steps, progress_bar) as player.on_steps, player.borrowed():
        own, shown = distillation.run(), distillation.shown()
        bans = MaskMemory.of(shown.states[:, : len(entries)], shown.masks).bans(entries)
        rules = frame.rules(own).obeying(bans, fixed=len(frame.guards))
        policy = ShortPolicy.of(rules, Seen.of(frame.names, shown.states))
        policy.agreement = agreement(player, rules, "teacher")
        player.on_steps(steps)
    policy._attach(made, env)
    if distillation.plays[0].returns.mean() < distillation.pupils[0].mean_return:
        warnings.warn(
            "the teacher returned less than a constant action did. If it was trained under "
            "VecNormalize or other wrappers, give an env that is wrapped alike",
            stacklevel=2,
        )
    return policy
