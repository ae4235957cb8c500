"""Score a policy on a task, exactly where the task allows it."""

import copy
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from numbers import Integral
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from lcs_gym.mazes.forage import ForageEnv
from lcs_gym.mazes.maze import MazeEnv

EPISODES = 100
QUESTIONS = 1000  # one-step episodes are cheap, and 100 of them cannot show 99% right
FALLBACK_STEP_LIMIT = 1000
LANES = 32
BATCH_PREDICTORS = ("lcs_agents.", "stable_baselines3.", "sb3_contrib.")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each episode's return, length and success, which is NaN if the task reports none.

    `exact` says that nothing was sampled: every start was played, and nothing was random.
    """

    returns: NDArray[np.float64]
    steps: NDArray[np.float64]
    successes: NDArray[np.float64]
    exact: bool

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
            f"exact={self.exact})"
        )


def evaluate(
    agent: Any,
    env: str | gym.Env,
    episodes: int | None = None,
    *,
    deterministic: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Play anything with Stable-Baselines3's `predict` on copies of `env`, an id or an Env.

    Without `episodes`, every start of a grid and every question of a small multiplexer is played:
    once if nothing is random, and otherwise equally often, for at least 100 episodes. Other tasks
    get 100 episodes, or 1,000 if an episode is one question. An episode of a task without a time
    limit is cut at 1,000 steps. `env` and the global random generators are left as they were.
    """
    return Evaluator(env, episodes, seed, deterministic)(agent)


class Evaluator:
    """`evaluate` for many policies, which all meet the same starts in the same order."""

    def __init__(
        self,
        env: str | gym.Env,
        episodes: int | None = None,
        seed: int = 0,
        best_actions: bool = True,
    ) -> None:
        if episodes is not None and (not isinstance(episodes, Integral) or episodes < 1):
            raise ValueError(f"episodes is {episodes!r}; give a whole number above 0, or None")
        self.lanes = [gym.make(env) if isinstance(env, str) else private_copy(env)]
        task = self.lanes[0].unwrapped
        self.episodes: int | None = episodes
        self.seed = seed
        self.best_actions = best_actions
        self.starts: list[Any] = getattr(task, "evaluation_starts", list)() or []
        self.is_deterministic = bool(self.starts) and getattr(task, "deterministic", False)
        self.questions = getattr(task, "questions", 0)
        self.limit = step_limit(self.lanes[0]) or max(FALLBACK_STEP_LIMIT, self.questions)
        # Where the aim is to reach food, starving early must not pass for arriving early.
        self.seeks_food = ends_at_food(task)

    def __call__(self, agent: Any) -> Evaluation:
        if not callable(getattr(agent, "predict", None)):
            raise ValueError(f"{agent!r} has no predict method; call evaluate(agent, env)")
        repeatable = self.is_deterministic and self.best_actions
        repeatable = repeatable and not getattr(agent, "always_random", False)
        exact = repeatable and self.episodes is None
        resets = self._resets(exact)
        batched = getattr(agent.predict, "__module__", "").startswith(BATCH_PREDICTORS)
        width = min(LANES if batched else 1, len(resets))
        self.lanes += [private_copy(self.lanes[0]) for _ in range(width - len(self.lanes))]
        predict = partial(agent.predict, deterministic=self.best_actions)
        with _global_random_state_kept():
            lanes = self.lanes[:width] if batched else self.lanes[0]
            played = list(play(predict, lanes, resets, self.limit))
        returns, steps, successes = np.array(played, np.float64).T
        if self.seeks_food:
            steps[successes == 0] = self.limit
        return Evaluation(returns, steps, successes, exact)

    def _resets(self, exact: bool) -> list[dict[str, Any]]:
        """The arguments of `reset` for each episode."""
        if exact:
            # Seeding is slow, so only each lane's first episode is, for a wrapper that may draw.
            return [
                {"seed": self.seed + i if i < LANES else None, "options": start}
                for i, start in enumerate(self.starts)
            ]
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


class Episode(NamedTuple):
    total_reward: float
    steps: int
    success: float  # NaN if the task reports none


def play(
    predict: Callable[..., tuple[Any, Any]],
    lanes: gym.Env | list[gym.Env],
    resets: Iterable[dict[str, Any]],
    limit: int,
) -> Iterator[Episode]:
    """Play an episode of at most `limit` steps for each set of arguments to `reset`.

    `predict` is as in Stable-Baselines3. With a list of envs, episodes run side by side and it gets
    batches. With one env, that is still in an episode's last state when the episode is yielded.
    """
    batched, waiting = isinstance(lanes, list), iter(resets)
    envs = lanes if isinstance(lanes, list) else [lanes]
    space = envs[0].observation_space
    while wave := list(islice(waiting, len(envs))):
        seen = [env.reset(**reset)[0] for env, reset in zip(envs, wave, strict=False)]
        count, state, step = len(wave), None, 0
        returns, ended = [0.0] * count, dict[int, Episode]()
        batch: Any = partial(create_empty_array, space, count)
        while len(ended) < count:
            step += 1
            # Finished lanes stay in the batch, so that a memory keeps its shape.
            obs = concatenate(space, seen, batch()) if batched else seen[0]
            actions, state = predict(obs, state=state, episode_start=np.full(count, step == 1))
            for lane in (lane for lane in range(count) if lane not in ended):
                action = actions[lane] if batched else np.asarray(actions)[()]
                seen[lane], reward, terminated, truncated, info = envs[lane].step(action)
                returns[lane] += float(reward)
                if terminated or truncated or step == limit:
                    ended[lane] = Episode(returns[lane], step, info.get("is_success", np.nan))
        yield from (ended[lane] for lane in range(count))


def ends_at_food(task: gym.Env) -> bool:
    return isinstance(task, MazeEnv) and not isinstance(task, ForageEnv)


def step_limit(env: gym.Env) -> int | None:
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    return min(limits, default=None)


def private_copy(env: gym.Env) -> gym.Env:
    if not isinstance(env, gym.Env):
        raise ValueError(
            f"env is a {type(env).__name__}; evaluate takes an id or a single Gymnasium Env. "
            "For a vector env, use Stable-Baselines3's evaluate_policy"
        )
    # A Monitor's log file cannot be copied, and must not get these episodes either.
    monitored = env.has_wrapper_attr("results_writer")
    left_out = {id(env.get_wrapper_attr("results_writer")): None} if monitored else {}
    try:
        twin = copy.deepcopy(env, left_out)
    except TypeError as error:
        raise ValueError(
            f"evaluate plays on copies, and {env} cannot be copied ({error}); "
            "pass its id, or an env without an open file or window"
        ) from error
    if twin.has_wrapper_attr("update_running_mean"):
        twin.set_wrapper_attr("update_running_mean", False)
    return twin


@contextmanager
def _global_random_state_kept() -> Iterator[None]:
    """Stable-Baselines3 trains from the global generators, which a policy or env may draw from."""
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
