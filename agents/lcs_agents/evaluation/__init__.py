"""Score a policy on a task, exactly where the task allows it."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.envs import as_env, layers, step_limit
from lcs_agents.envs.wrappers import Change, is_bare, is_from_a_library, total_change
from lcs_agents.evaluation.borrowing import Snapshot, borrowed, global_random_state_kept
from lcs_agents.evaluation.episodes import Episode, play
from lcs_agents.evaluation.predictors import (
    RuleCounter,
    as_predictor,
    predict_of,
    undoes_normalisers,
)
from lcs_agents.evaluation.scores import Evaluation
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.task import Task

EPISODES = 100
QUESTIONS = 1000  # one-step episodes are cheap, and 100 of them cannot show 99% right
FALLBACK_STEP_LIMIT = 1000
LONGEST_OWN_LIMIT = 50_000  # how far an episode is followed, to see if the env ends it
LANES = 32
BATCH_PREDICTORS = ("lcs_agents.", "stable_baselines3.", "sb3_contrib.")


def evaluate(
    agent: Any,
    env: str | gym.Env,
    episodes: int | None = None,
    *,
    deterministic: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Play a function of the observation, or anything with Stable-Baselines3's `predict`, on `env`,
    which is an id or an Env.

    Without `episodes`, every start of a grid and every question of a small multiplexer is played:
    once if nothing is random, and otherwise equally often, for at least 100 episodes. Other tasks
    get 100 episodes, or 1,000 if an episode is one question. Where an env has no time limit of any
    kind, an episode is cut at 1,000 steps, with a warning. `env` and the global random generators
    are put back as they were.
    """
    evaluator = Evaluator(partial(as_env, env) if isinstance(env, str) else env, episodes, seed)
    try:
        scores = evaluator(agent, deterministic)
    finally:
        for lane in evaluator.lanes if isinstance(env, str) else ():
            lane.close()
    if scores.cut:
        warnings.warn(
            f"{scores.cut} of {len(scores.returns)} episodes were cut at {evaluator.limit:,} "
            "steps, as the env has no time limit; give gym.make a max_episode_steps",
            stacklevel=2,
        )
    return scores


class Evaluator:
    """`evaluate` for many policies, which all meet the same starts in the same order.

    `env` is an Env, or a function that makes one, so that episodes can run side by side.
    """

    def __init__(self, env: Any, episodes: int | None = None, seed: int = 0) -> None:
        if episodes is not None and (not isinstance(episodes, Integral) or episodes < 1):
            raise ValueError(f"episodes is {episodes!r}; give a whole number above 0, or None")
        self.make: Callable[[], gym.Env] | None = env if callable(env) else None
        self.lanes: list[gym.Env] = [self.make() if self.make else env]
        if not isinstance(env := self.lanes[0], gym.Env):
            raise ValueError(
                f"env is a {type(env).__name__}; evaluate takes an id or a single Gymnasium Env. "
                "For a vector env, use Stable-Baselines3's evaluate_policy"
            )
        self.episodes: int | None = episodes
        self.seed = seed
        self._snapshots: dict[int, Snapshot] = {}
        task: Any = env.unwrapped
        ours = isinstance(task, Task)
        # Someone else's `reset` may choose the starts, or drop the options that name them.
        resetters = [next(k for k in type(x).__mro__ if "reset" in vars(k)) for x in layers(env)]
        listed = ours and all(map(is_from_a_library, resetters))
        self.starts: list[Any] = (listed and task.evaluation_starts()) or []
        self.is_deterministic = bool(self.starts) and task.deterministic and is_bare(env)
        self.questions = getattr(task, "questions", 0) if ours else 0
        self.limit = step_limit(env) or max(FALLBACK_STEP_LIMIT, self.questions)
        self.is_limit_known = ours or step_limit(env) is not None
        # Where the aim is to reach food, starving early must not pass for arriving early.
        self.seeks_food = ends_at_food(task)

    @property
    def covers_starts_evenly(self) -> bool:
        if not self.starts:
            return bool(self.questions)
        return (self.episodes or 0) % len(self.starts) == 0

    def __call__(
        self, agent: Any, deterministic: bool = True, trained_on: Any = None
    ) -> Evaluation:
        """`trained_on` is the agent's training env, if that is not its attribute `env`."""
        module = getattr(getattr(agent, "predict", None), "__module__", "")
        agent = as_predictor(agent, self.lanes[0].action_space)
        repeatable = deterministic and not getattr(agent, "always_random", False)
        exact = repeatable and self.is_deterministic and self.episodes is None
        resets = self.resets(exact)
        takes_batches = module.startswith(BATCH_PREDICTORS)
        counts_rules = hasattr(type(agent), "decide")
        # Each env would have statistics of its own.
        is_normalised = undoes_normalisers(agent) and Change.UNITS in total_change(self.lanes[0])
        batched = bool(self.make) and takes_batches and not (counts_rules or is_normalised)
        width = min(LANES if batched else 1, len(resets))
        with self.lent_to(agent, width, trained_on) as (lanes, agent):
            predict, envs = predict_of(agent, deterministic), lanes if batched else lanes[0]
            while True:
                counter = RuleCounter(agent, predict) if counts_rules else None
                played = list(play(counter or predict, envs, resets, self.limit))
                if not self.finds_longer_limit(predict, resets, played):
                    break
        returns, steps, successes, cut, _ = np.array(played, np.float64).T
        if self.seeks_food:
            steps[successes == 0] = self.limit
        shares = counter.shares() if counter else None
        worst = resets[int(returns.argmin())]
        return Evaluation(returns, steps, successes, exact, int(cut.sum()), shares, worst)

    def finds_longer_limit(
        self,
        predict: Any,
        resets: Iterable[dict[str, Any]],
        played: Iterable[Episode],
        longest: int = LONGEST_OWN_LIMIT,
    ) -> bool:
        """Follow episodes that were cut, once, and raise `limit` if the env keeps its own time."""
        cut = [reset for reset, episode in zip(resets, played, strict=False) if episode.was_cut]
        if self.is_limit_known or not cut:
            return False
        self.is_limit_known = True
        followed = play(predict, self.lanes[0], cut[:2], longest)
        if (first := next(followed)).was_truncated:
            self.limit = longest
        elif not first.was_cut and next(followed, first).steps == first.steps:
            self.limit = max(self.limit, first.steps)
        return self.limit > FALLBACK_STEP_LIMIT

    @contextmanager
    def lent_to(self, agent: Any, width: int = 1, trained_on: Any = None) -> Iterator[Any]:
        """That many envs, and the agent as it must read them.

        Ours undo whatever normaliser an env has. For any other, its own statistics are put there.
        """
        self.lanes += [self.make() for _ in range(width - len(self.lanes))]  # type: ignore[misc]
        lanes, undoes = self.lanes[:width], undoes_normalisers(agent)
        trained_on = getattr(agent, "env", None) if trained_on is None else trained_on
        with ExitStack() as stack:
            stack.enter_context(global_random_state_kept(self.seed))
            for number, lane in enumerate(lanes):
                if self.make and number not in self._snapshots:
                    self._snapshots[number] = Snapshot(lane)
                stack.enter_context(borrowed(lane, agent, self._snapshots.get(number), undoes))
                if not undoes:
                    _copy_statistics(trained_on, lane)
            if undoes and (agent.entries.units or Change.UNITS in total_change(lanes[0])):
                agent = agent.reading(lanes[0])
            yield lanes, agent

    def resets(self, exact: bool) -> list[dict[str, Any]]:
        """The arguments of `reset` for each episode."""
        if exact:  # seeding is slow, and nothing draws
            return [{"options": start} for start in self.starts]
        rng = np.random.default_rng(self.seed)
        count = self.episodes or (QUESTIONS if self.questions == 1 else EPISODES)
        starts = self.starts or [None]
        if self.episodes is None:
            count += -count % len(starts)
        elif count < len(starts):
            starts = [starts[i] for i in rng.choice(len(starts), count, replace=False)]
        # Seeds are drawn, not counted up, so that they are not the small ones that train.
        seeds = rng.integers(2**31, size=count).tolist()
        return [
            {"seed": seed, "options": start}
            for seed, start in zip(seeds, islice(cycle(starts), count), strict=True)
        ]


def ends_at_food(task: gym.Env) -> bool:
    return isinstance(task, MazeEnv) and task.meals == 1


def _copy_statistics(source: Any, target: gym.Env) -> None:
    trained, fresh = (
        [layer for layer in layers(env) if isinstance(layer, gym.wrappers.NormalizeObservation)]
        for env in (source, target)
    )
    for own, other in zip(fresh, trained, strict=False):
        vars(own.obs_rms).update(copy.deepcopy(vars(other.obs_rms)))
    if len(trained) > len(fresh):
        warnings.warn(
            "the agent was trained under NormalizeObservation, and this env has none; evaluate on "
            "an env that is wrapped alike",
            stacklevel=2,
        )
    elif source is None and any(layer.obs_rms.count < 1 for layer in fresh):
        warnings.warn(
            "the env's NormalizeObservation has no statistics, and the agent has no env to take "
            "them from; evaluate on the env that it was trained on",
            stacklevel=2,
        )
