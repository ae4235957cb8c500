"""Score a policy on a task, exactly where the task allows it."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from lcs_agents.envs import as_env, is_bare, is_from_a_library, layers, step_limit
from lcs_agents.evaluation.borrowing import Snapshot, borrowed, global_random_state_kept
from lcs_agents.evaluation.episodes import play
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.task import Task

EPISODES = 100
QUESTIONS = 1000  # one-step episodes are cheap, and 100 of them cannot show 99% right
FALLBACK_STEP_LIMIT = 1000
LANES = 32
BATCH_PREDICTORS = ("lcs_agents.", "stable_baselines3.", "sb3_contrib.")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each episode's return, length and success, which is NaN if the task reports none.

    `exact` says that nothing was sampled: every start was played, and nothing was random. `cut`
    counts the episodes that were stopped because the task has no limit of its own.
    """

    returns: NDArray[np.float64]
    steps: NDArray[np.float64]
    successes: NDArray[np.float64]
    exact: bool
    cut: int = 0

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def mean_steps(self) -> float:
        return float(self.steps.mean())

    @property
    def success_rate(self) -> float:
        if np.isnan(self.successes).all():
            return np.nan
        return float(np.mean(self.successes == 1))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and all(
            np.array_equal(mine, theirs, equal_nan=True)
            for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    def __repr__(self) -> str:
        return (
            f"Evaluation(mean_return={self.mean_return:.4g}, mean_steps={self.mean_steps:.4g}, "
            f"success_rate={self.success_rate:.4g}, episodes={len(self.returns)}, "
            f"exact={self.exact}{f', cut={self.cut}' * bool(self.cut)})"
        )


def evaluate(
    agent: Any,
    env: str | gym.Env,
    episodes: int | None = None,
    *,
    deterministic: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Play anything with Stable-Baselines3's `predict` on `env`, an id or an Env.

    Without `episodes`, every start of a grid and every question of a small multiplexer is played:
    once if nothing is random, and otherwise equally often, for at least 100 episodes. Other tasks
    get 100 episodes, or 1,000 if an episode is one question. An episode of a task without a time
    limit is cut at 1,000 steps, with a warning. `env` and the global random generators are put
    back as they were.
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
        if not callable(getattr(agent, "predict", None)):
            raise ValueError(f"{agent!r} has no predict method; call evaluate(agent, env)")
        repeatable = deterministic and not getattr(agent, "always_random", False)
        exact = repeatable and self.is_deterministic and self.episodes is None
        resets = self.resets(exact)
        module = getattr(agent.predict, "__module__", "")
        batched = bool(self.make) and module.startswith(BATCH_PREDICTORS)
        width = min(LANES if batched else 1, len(resets))
        with self.lent_to(agent, width, trained_on) as (lanes, predict):
            predict = partial(predict, deterministic=deterministic)
            played = list(play(predict, lanes if batched else lanes[0], resets, self.limit))
        returns, steps, successes, cut = np.array(played, np.float64).T
        if self.seeks_food:
            steps[successes == 0] = self.limit
        return Evaluation(returns, steps, successes, exact, int(cut.sum()))

    @contextmanager
    def lent_to(self, agent: Any, width: int = 1, trained_on: Any = None) -> Iterator[Any]:
        """That many envs, which scale observations as the agent's own does, and its `predict`."""
        self.lanes += [self.make() for _ in range(width - len(self.lanes))]  # type: ignore[misc]
        lanes = self.lanes[:width]
        trained_on = getattr(agent, "env", None) if trained_on is None else trained_on
        with ExitStack() as stack:
            stack.enter_context(global_random_state_kept(self.seed))
            for number, lane in enumerate(lanes):
                if self.make and number not in self._snapshots:
                    self._snapshots[number] = Snapshot(lane)
                stack.enter_context(borrowed(lane, agent, self._snapshots.get(number)))
                _copy_statistics(trained_on, lane)
            yield lanes, _predictor(agent)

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


def _predictor(agent: Any) -> Callable[..., Any]:
    """Its `predict`, behind the VecNormalize that it trained with, with masks if it takes any."""
    parameters = inspect.signature(agent.predict).parameters.values()
    takes_masks = any(p.name == "action_masks" or p.kind is p.VAR_KEYWORD for p in parameters)
    scaler = getattr(agent, "get_vec_normalize_env", lambda: None)()

    def predict(obs: Any, **arguments: Any) -> Any:
        if not takes_masks:
            arguments.pop("action_masks", None)
        return agent.predict(scaler.normalize_obs(obs) if scaler else obs, **arguments)

    return predict


def _copy_statistics(source: Any, target: gym.Env) -> None:
    trained, fresh = (
        [layer for layer in layers(env) if isinstance(layer, gym.wrappers.NormalizeObservation)]
        for env in (source, target)
    )
    for own, other in zip(fresh, trained, strict=False):
        vars(own.obs_rms).update(copy.deepcopy(vars(other.obs_rms)))
    if source is None and any(layer.obs_rms.count < 1 for layer in fresh):
        warnings.warn(
            "the env's NormalizeObservation has no statistics, and the agent has no env to take "
            "them from; evaluate on the env that it was trained on",
            stacklevel=2,
        )
