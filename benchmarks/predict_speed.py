"""The time of a short policy's `predict`, as a share of a Stable-Baselines3 policy's.

Both get the same observations. They take turns, and each keeps its best round of process time.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from tables import Rows

from lcs_agents import ControlLCS, ShortPolicy

ROUNDS, CALLS, BATCH = 7, 500, 100_000
NAMES = {"names": ["x", "speed", "angle", "spin"]}
PLAIN = """
if angle + 0.3 spin > 0.5 and x < 0.9: 1
else if speed < -0.8: 0
else if 0.1 x + 0.2 speed + angle + 0.5 spin > 0: 1
otherwise: 0
"""
WITH_MEMORY = "if total(angle, 5) + previous(spin, 3) - previous(action) > 2: 1" + PLAIN
AMOUNTS = "if angle > 0.5: action = 1\notherwise: action = 0.1 x + 0.2 speed + angle + 0.5 spin"
FOUR, TWO = spaces.Box(-1, 1, (4,)), spaces.Box(-1, 1, (2,))
PUSH, FORCE = spaces.Discrete(2), spaces.Box(-1, 1, (1,))


class Spaces(gym.Env):
    def __init__(self, observations: gym.Space, actions: gym.Space) -> None:
        self.observation_space, self.action_space = observations, actions


def cases(count: int | None) -> Iterator[tuple[str, Callable[[], Any], Callable[[], Any]]]:
    """A name, our call and the peer's, on a batch of `count` or on one observation."""
    for name, kind, rules, observations, actions in [
        ("discrete actions", ShortPolicy, PLAIN, FOUR, PUSH),
        ("continuous actions", ShortPolicy, AMOUNTS, FOUR, FORCE),
        ("memory", ShortPolicy, WITH_MEMORY, FOUR, PUSH),
        ("masks", ShortPolicy, PLAIN, FOUR, PUSH),
        ("a Dict observation", ShortPolicy, PLAIN, spaces.Dict(cart=TWO, pole=TWO), PUSH),
        ("behind a normaliser", ShortPolicy, PLAIN, FOUR, PUSH),
        ("ControlLCS", ControlLCS, PLAIN, FOUR, PUSH),
    ]:
        env: Any = Spaces(observations, actions)
        if name == "behind a normaliser":
            env = gym.wrappers.NormalizeObservation(env)
            env.obs_rms.update(np.eye(4, dtype=np.float32))
        ours = kind(env, rules=rules, encoding=NAMES)
        network = "MultiInputPolicy" if isinstance(observations, spaces.Dict) else "MlpPolicy"
        peer = (MaskablePPO if name == "masks" else PPO)(network, env, device="cpu").policy
        space = batch_space(observations, count) if count else observations
        space.seed(0)
        obs: Any = space.sample()
        options: dict[str, Any] = {"deterministic": True}
        if name == "masks":
            options["action_masks"] = np.ones((count, 2) if count else 2, bool)
        if name == "memory":
            options["state"] = ours.predict(obs)[1]
            options["episode_start"] = np.zeros(count or 1, bool)
        yield name, partial(ours.predict, obs, **options), partial(peer.predict, obs, **options)


def seconds(call: Callable[[], Any], calls: int) -> float:
    began = time.process_time()
    for _ in range(calls):
        call()
    return (time.process_time() - began) / calls


def _ratios(count: int | None, calls: int) -> Iterator[tuple[str, float, float]]:
    for name, *pair in cases(count):
        rounds = [[seconds(call, calls) for call in pair] for _ in range(ROUNDS)]
        ours, peer = np.min(rounds, axis=0)
        yield name, ours, ours / peer


def predicting() -> Rows:
    yield "case", "microseconds for one", "share of SB3's time", "the same for a batch of 100,000"
    for (name, ours, share), (*_, batch) in zip(
        _ratios(None, CALLS), _ratios(BATCH, 1), strict=True
    ):
        yield name, 1e6 * ours, share, batch
