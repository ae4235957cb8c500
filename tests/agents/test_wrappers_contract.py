"""Under each stock wrapper, what we report or do equals what a plain loop gets on that env."""

import re
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium import wrappers as w
from gymnasium.vector import SyncVectorEnv, VectorEnv
from stable_baselines3.common import atari_wrappers as atari
from stable_baselines3.common import vec_env as sb3
from stable_baselines3.common.monitor import Monitor

from lcs_agents import PlanningLCS, ShortPolicy, evaluate, load
from lcs_agents.rules import inputs, shortening
from lcs_agents.training.vector import row
from pipeline_envs import (
    DictTrack,
    SmoothTrack,
    Track,
    acting,
    clipped_and_normalised,
    exported,
    played,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")
ONE = np.float32(1)


def centimetres(env):
    """It keeps the declared space, as many do."""
    return w.TransformObservation(env, lambda obs: (obs - 20) * -100, env.observation_space)


SINGLE = {
    "Autoreset": lambda: w.Autoreset(Track()),
    "ClipReward": lambda: w.ClipReward(Track(), -2, 0),
    "DelayObservation": lambda: w.DelayObservation(Track(), 2),
    "DiscretizeAction": lambda: w.DiscretizeAction(SmoothTrack(), 3),
    "DiscretizeObservation": lambda: w.DiscretizeObservation(Track(), 4),
    "DtypeObservation": lambda: w.DtypeObservation(Track(), np.int32),
    "FilterObservation": lambda: w.FilterObservation(DictTrack(), ["place"]),
    "FlattenObservation": lambda: w.FlattenObservation(DictTrack()),
    "FrameStackObservation": lambda: w.FrameStackObservation(Track(), 2),
    "FrameStackObservation of a Dict": lambda: w.FrameStackObservation(DictTrack(), 2),
    "MaxAndSkipObservation": lambda: w.MaxAndSkipObservation(Track(), 2),
    "NormalizeObservation": lambda: w.NormalizeObservation(Track()),
    "NormalizeReward": lambda: w.NormalizeReward(Track()),
    "OrderEnforcing": lambda: w.OrderEnforcing(w.PassiveEnvChecker(Track())),
    "RecordEpisodeStatistics": lambda: w.RecordEpisodeStatistics(Track()),
    "RepeatAction": lambda: w.RepeatAction(Track(), 3),
    "RescaleObservation": lambda: w.RescaleObservation(Track(), -ONE, ONE),
    "ReshapeObservation": lambda: w.ReshapeObservation(Track(), (2, 1)),
    "StickyAction": lambda: w.StickyAction(Track(), 0.4),
    "TimeAwareObservation": lambda: w.TimeAwareObservation(w.TimeLimit(Track(), 9)),
    "TimeAwareObservation in a Dict": lambda: w.TimeAwareObservation(
        w.TimeLimit(Track(), 9), flatten=False
    ),
    "TimeLimit": lambda: w.TimeLimit(Track(), 5),
    "TransformAction": lambda: w.TransformAction(Track(), lambda action: 1 - action, None),
    "TransformObservation": lambda: centimetres(Track()),
    "TransformReward": lambda: w.TransformReward(Track(), lambda reward: -reward),
    "CleanRL's stack": lambda: clipped_and_normalised(Track()),
    "Monitor": lambda: Monitor(Track(), allow_early_resets=False),
    "ClipRewardEnv": lambda: atari.ClipRewardEnv(Track()),
    "MaxAndSkipEnv": lambda: atari.MaxAndSkipEnv(Track(), 2),
    "StickyActionEnv": lambda: atari.StickyActionEnv(Track(), 0.4),
}
CONTINUOUS = {
    "ClipAction": lambda: w.ClipAction(SmoothTrack()),
    "RescaleAction": lambda: w.RescaleAction(SmoothTrack(), 0 * ONE, ONE),
    "TransformAction": lambda: w.TransformAction(SmoothTrack(), np.negative, None),
    "NormalizeObservation": lambda: w.ClipAction(w.NormalizeObservation(SmoothTrack())),
}


def gymnasium_pair(kind=Track):
    return SyncVectorEnv([kind] * 2)


def sb3_pair(kind=Track):
    return sb3.DummyVecEnv([kind] * 2)


# With each, whether a bare sub-env behaves as the whole does, so that `compact` may play on it.
VECTOR = {
    "ClipReward": (lambda: w.vector.ClipReward(gymnasium_pair(), -2, 0), False),
    "DictInfoToList": (lambda: w.vector.DictInfoToList(gymnasium_pair()), True),
    "DtypeObservation": (lambda: w.vector.DtypeObservation(gymnasium_pair(), np.int32), False),
    "FilterObservation": (
        lambda: w.vector.FilterObservation(gymnasium_pair(DictTrack), ["place"]),
        False,
    ),
    "FlattenObservation": (lambda: w.vector.FlattenObservation(gymnasium_pair(DictTrack)), False),
    "NormalizeObservation": (lambda: w.vector.NormalizeObservation(gymnasium_pair()), True),
    "NormalizeReward": (lambda: w.vector.NormalizeReward(gymnasium_pair()), True),
    "RecordEpisodeStatistics": (lambda: w.vector.RecordEpisodeStatistics(gymnasium_pair()), True),
    "RescaleObservation": (lambda: w.vector.RescaleObservation(gymnasium_pair(), -ONE, ONE), False),
    "ReshapeObservation": (lambda: w.vector.ReshapeObservation(gymnasium_pair(), (2, 1)), False),
    "TransformAction": (lambda: w.vector.TransformAction(gymnasium_pair(), lambda a: 1 - a), False),
    "TransformObservation": (
        lambda: w.vector.TransformObservation(gymnasium_pair(), np.negative),
        False,
    ),
    "TransformReward": (lambda: w.vector.TransformReward(gymnasium_pair(), np.negative), False),
    "VecCheckNan": (lambda: sb3.VecCheckNan(sb3_pair()), True),
    "VecExtractDictObs": (lambda: sb3.VecExtractDictObs(sb3_pair(DictTrack), "place"), False),
    "VecFrameStack": (lambda: sb3.VecFrameStack(sb3_pair(), 2), False),
    "VecFrameStack of a Dict": (lambda: sb3.VecFrameStack(sb3_pair(DictTrack), 2), False),
    "VecMonitor": (lambda: sb3.VecMonitor(sb3_pair()), True),
    "VecNormalize": (lambda: sb3.VecNormalize(sb3_pair()), True),
}
FIGURES = r"on ([\d.]+)% of .* returns (\S+) \(.* against its (\S+) \(.* same (\d+) episodes"


class Seeds:
    """Those that every `Track` was reset with. It lies outside the env, so it is not put back."""

    used: ClassVar = []


@pytest.fixture(autouse=True)
def short_and_watched(monkeypatch):
    monkeypatch.setattr(inputs, "PLAYED_STEPS", 120)
    monkeypatch.setattr(shortening, "STEPS", 10 * 120)
    reset = Track.reset

    def watched(self, *, seed=None, options=None):
        Seeds.used.append(seed)
        return reset(self, seed=seed)

    monkeypatch.setattr(Track, "reset", watched)
    Seeds.used.clear()


def freeze(env):
    """As one does to test, since the scale of rewards would drift."""
    while isinstance(env, gym.Wrapper):
        if hasattr(env, "update_running_mean"):
            env.update_running_mean = False
        env = env.env


def check_figures(agent, short, env):
    """The last episodes of `compact` are played again."""
    share, own, original, count = map(float, re.search(FIGURES, short.agreement).groups())
    played_twice = [seed for seed in dict.fromkeys(Seeds.used) if Seeds.used.count(seed) == 2]
    seeds = [seed for seed in played_twice if abs(seed - Seeds.used[-1]) <= count][: int(count)]
    returns, steps = played(acting(agent), env, seeds)
    assert original == pytest.approx(np.mean(returns), rel=1e-3)
    assert own == pytest.approx(np.mean(played(acting(short), env, seeds)[0]), rel=1e-3)
    alike = np.mean([short.predict(obs)[0] == action for obs, action in steps])
    assert share == pytest.approx(100 * alike, abs=0.1)


def check_everywhere(policy, env, folder):
    scores = evaluate(policy, env, 4)
    seeds = Seeds.used[-4:]
    returns, _ = played(acting(policy), env, seeds)
    assert scores.returns.tolist() == pytest.approx(returns)
    path, act = policy.save(folder / "policy"), exported(policy, folder)
    for same in (acting(load(path)), acting(load(path, env)), lambda obs: np.array(act(obs))[()]):
        assert played(same, env, seeds)[0] == pytest.approx(returns)
    for same in (load(path), act):
        assert evaluate(same, env, 4).returns.tolist() == pytest.approx(returns)


@pytest.mark.parametrize("name", SINGLE)
def test_a_single_env(name, tmp_path):
    env = SINGLE[name]()
    agent = PlanningLCS(env, seed=0).learn(360)
    freeze(env)
    short = agent.compact(max_rules=2)
    check_figures(agent, short, env)
    for policy in (agent, short):
        check_everywhere(policy, env, tmp_path)

    Seeds.used.clear()
    small = agent.compact()
    seeds = Seeds.used[:1] or range(4)  # the first episode that it kept, or else it kept all
    _, steps = played(acting(agent), env, seeds)
    assert all(small.predict(obs)[0] == action for obs, action in steps)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_actions(name, tmp_path):
    env = CONTINUOUS[name]()
    played(lambda obs: np.float32([0.5]), env, range(3))
    freeze(env)
    check_everywhere(ShortPolicy(env, "always: action = -0.4 place + 8"), env, tmp_path)


@pytest.mark.parametrize("name", VECTOR)
def test_a_vector_env(name, tmp_path):
    make, is_like_a_sub_env = VECTOR[name]
    env = make()
    agent = PlanningLCS(env, seed=0).learn(360)
    short = agent.compact(max_rules=2)
    if is_like_a_sub_env:
        check_figures(agent.reading(Track()), short.reading(Track()), Track())
    else:
        assert short.agreement.endswith("its return was not measured")

    batch = env.reset(seed=0)[0] if isinstance(env, VectorEnv) else env.reset()
    for _ in range(4):
        small = agent.compact(batch)
        for policy in (short, agent):
            actions = policy.predict(batch)[0].tolist()
            path, act = policy.save(tmp_path / "policy"), exported(policy, tmp_path)
            assert [act(row(batch, index)) for index in range(2)] == actions
            assert load(path).predict(batch)[0].tolist() == actions
        assert small.predict(batch)[0].tolist() == actions
        batch = env.step(np.array(actions))[0]
    assert load(path, env).predict(batch)[0].tolist() == agent.predict(batch)[0].tolist()


def test_clip_action_keeps_the_bounds_within():
    policy = ShortPolicy(w.ClipAction(gym.make("Pendulum-v1")), "always: action = 9 obs[0]")
    assert policy.predict([[1, 0, 0], [-1, 0, 0]])[0].tolist() == [[2], [-2]]
    pair = w.vector.ClipAction(gymnasium_pair(SmoothTrack))
    assert ShortPolicy(pair, "always: action = place").predict([20, 0])[0].tolist() == [2]


def test_a_wrapper_that_keeps_the_entries_keeps_their_names():
    def names(env):
        return PlanningLCS(env).entries.names

    assert names(SINGLE["FlattenObservation"]()) == ("place", "wind")
    assert names(SINGLE["TimeAwareObservation"]()) == ("place", "wind", "time")
    assert names(VECTOR["VecExtractDictObs"][0]()) == ("place",)
    assert names(VECTOR["VecFrameStack"][0]())[1:3] == ("wind (1 step ago)", "place")
    assert names(centimetres(Track())) == ("obs[0]", "obs[1]")
    env = w.TransformObservation(Track(), lambda obs: obs[:1], spaces.Box(10, 30, (1,)))
    env.observation_names = ["metres"]
    assert names(env) == ("metres",)
