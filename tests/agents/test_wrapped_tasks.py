"""Our tasks keep their bits under stock wrappers, and are still learned under any other."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from lcs_agents import PlanningLCS, evaluate
from lcs_agents.encoding import encoding_for
from lcs_agents.encoding.actions import actions_for


def wood1():
    return gym.make("lcs_gym:Wood1-v0")


def transformed(function):
    return lambda env: w.TransformObservation(env, function, env.observation_space)


def noisy(env):
    rng = np.random.default_rng(0)
    return transformed(lambda obs: obs + rng.normal(0, 0.05, obs.shape))(env)


STOCK = {
    "flatten": w.FlattenObservation,
    "reshape": lambda env: w.ReshapeObservation(env, (3, 6)),
    "normalise": w.NormalizeObservation,
    "reward": lambda env: w.TransformReward(env, lambda reward: -reward),
    "stack": lambda env: w.FrameStackObservation(env, 3),
    "stack, flatten": lambda env: w.FlattenObservation(w.FrameStackObservation(env, 3)),
    "stack, normalise": lambda env: w.NormalizeObservation(w.FrameStackObservation(env, 3)),
    "normalise, stack": lambda env: w.FrameStackObservation(w.NormalizeObservation(env), 3),
}
OTHER = {
    "rescale": lambda env: w.RescaleObservation(env, np.float32(-1), np.float32(1)),
    "shrink": transformed(lambda obs: obs * 0.1),
    "invert": transformed(lambda obs: 1 - obs),
    "reverse": transformed(lambda obs: obs[::-1]),
    "noise": noisy,
    "invert, normalise": lambda env: w.NormalizeObservation(transformed(lambda o: 1 - o)(env)),
}
VECTOR = {
    "normalise": lambda: VecNormalize(DummyVecEnv([wood1])),
    "stack": lambda: VecMonitor(VecFrameStack(DummyVecEnv([wood1]), 3)),
    "stack, normalise": lambda: VecNormalize(VecFrameStack(DummyVecEnv([wood1]), 3)),
    "normalise, stack": lambda: VecFrameStack(VecNormalize(DummyVecEnv([wood1])), 3),
}


@pytest.mark.parametrize("name", STOCK)
def test_wrappers(name):
    env, bare = STOCK[name](wood1()), wood1()
    encoding = encoding_for(env)
    assert len(encoding.bit_names) == (51 if "stack" in name else 17)
    assert encoding.bit_names[-17:] == bare.observation_space.bit_names
    assert encoding.reads_task_bits == (name == "reward")
    ended = True
    for step, action in enumerate(np.random.default_rng(0).integers(8, size=1500)):
        if ended:
            obs, frames = env.reset(seed=step)[0], [bare.reset(seed=step)[0][:17]] * 3
        else:
            obs = env.step(action)[0]
            plain, _, terminated, truncated, _ = bare.step(action)
            frames = [*frames[1:], plain[:17]]
        ended = not ended and (terminated or truncated)
        bits = encoding.encode(obs)
        assert np.array_equal(bits, np.concatenate(frames)[-len(bits) :])


@pytest.mark.parametrize("name", VECTOR)
def test_sb3_wrappers(name):
    env, bare = VECTOR[name](), DummyVecEnv([wood1])
    encoding = encoding_for(env)
    assert len(encoding.bit_names) == (51 if "stack" in name else 17)
    assert actions_for(env).names[1] == "go north-east"
    for each in (env, bare):
        each.seed(0)
        each.reset()
    for action in np.random.default_rng(0).integers(8, size=(500, 1)):
        bits = encoding.encode(env.step(action)[0][0])
        assert np.array_equal(bits[-17:], bare.step(action)[0][0, :17])
    env.close()


@pytest.mark.parametrize(
    "wrap",
    [
        w.vector.NormalizeObservation,
        w.vector.FlattenObservation,
    ],
)
def test_gymnasium_vector_wrappers(wrap):
    env, bare = wrap(gym.make_vec("lcs_gym:Wood1-v0", 2)), gym.make_vec("Wood1-v0", 2)
    encoding = encoding_for(env)
    for each in (env, bare):
        each.reset(seed=0)
    for action in np.random.default_rng(0).integers(8, size=(300, 2)):
        bits, _ = encoding.encode_batch(env.step(action)[0])
        assert np.array_equal(bits, bare.step(action)[0][:, :17])


@pytest.mark.parametrize("name", OTHER)
def test_other_wrappers_are_learned_through(name):
    env = OTHER[name](wood1())
    assert evaluate(PlanningLCS(env, seed=0).learn(2000), env).mean_steps < 2


@pytest.mark.parametrize("wrap", [OTHER["shrink"], STOCK["normalise"], STOCK["stack"]])
def test_wrappers_in_other_processes_are_learned_through(wrap):
    env = SubprocVecEnv([lambda: wrap(wood1())], "fork")
    agent = PlanningLCS(env, seed=0).learn(2000)
    assert np.mean(evaluate_policy(agent, env, 50, return_episode_rewards=True, warn=False)[1]) < 3
    env.close()


def test_a_wrapper_that_changes_values_unannounced_is_refused():
    class Halve(gym.Wrapper):
        def reset(self, **kwargs):
            obs, info = self.env.reset(**kwargs)
            return obs / 2, info

    env = Halve(wood1())
    with pytest.raises(ValueError, match="wrapper changes the values"):
        encoding_for(env).encode(env.reset(seed=0)[0])


def test_remapped_actions_lose_their_names():
    env = w.TransformAction(wood1(), lambda action: 7 - action, None)
    assert actions_for(env).names[0] == "action 0"
