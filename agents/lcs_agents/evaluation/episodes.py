"""The one loop that plays episodes without learning."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from lcs_agents.envs import checked_reward, mask_reader


class Episode(NamedTuple):
    total_reward: float
    steps: int
    success: float  # NaN if the task reports none
    was_cut: bool  # by `play`'s limit, where the env would have gone on
    was_truncated: bool  # by the env


def play(
    predict: Callable[..., tuple[Any, Any]],
    lanes: gym.Env | list[gym.Env],
    resets: Iterable[dict[str, Any]],
    limit: int,
) -> Iterator[Episode]:
    """Play an episode of at most `limit` steps for each set of arguments to `reset`.

    `predict` is as in sb3-contrib, and gets `action_masks` only if the env has them. With a list of
    envs, episodes run side by side and it gets batches. With one env, that is still in an episode's
    last state when the episode is yielded.
    """
    batched, waiting = isinstance(lanes, list), iter(resets)
    envs = lanes if isinstance(lanes, list) else [lanes]
    space, readers = envs[0].observation_space, [mask_reader(env) for env in envs]
    while wave := list(islice(waiting, len(envs))):
        begun = [env.reset(**reset) for env, reset in zip(envs, wave, strict=False)]
        seen = [obs for obs, _ in begun]
        masks = [read(info) for read, (_, info) in zip(readers, begun, strict=False)]
        count, state, step = len(wave), None, 0
        returns, ended = [0.0] * count, dict[int, Episode]()
        batch: Any = partial(create_empty_array, space, count)
        while len(ended) < count:
            step += 1
            # Finished lanes stay in the batch, so that a memory keeps its shape.
            obs = concatenate(space, seen, batch()) if batched else seen[0]
            arguments = {"state": state, "episode_start": np.full(count, step == 1)}
            if masks[0] is not None:
                arguments["action_masks"] = np.array(masks if batched else masks[0], bool)
            actions, state = predict(obs, **arguments)
            for lane in [lane for lane in range(count) if lane not in ended]:
                action = actions[lane] if batched else np.asarray(actions)[()]
                seen[lane], reward, terminated, truncated, info = envs[lane].step(action)
                returns[lane] += reward if type(reward) is float else checked_reward(reward)
                if (over := terminated or truncated) or step == limit:
                    success = info.get("is_success")
                    success = np.nan if success is None else float(success)
                    ended[lane] = Episode(returns[lane], step, success, not over, bool(truncated))
                elif masks[lane] is not None:
                    masks[lane] = readers[lane](info)
        yield from (ended[lane] for lane in range(count))
