"""Each sub-env's stream must be told just what that sub-env did, whatever the autoreset."""

from collections import defaultdict

import gymnasium as gym
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from lcs_agents import PlanningLCS, ProportionalLCS, evaluate
from lcs_agents.engine.core import Engine


class Diary(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("lcs_gym:Wood1-v0", reward="food", max_episode_steps=4))
        self.entries = []

    def reset(self, **kwargs):
        obs, info = self.env.reset(**kwargs)
        self.first = obs[:17].tolist()
        return obs, info

    def step(self, action):
        obs, reward, terminated, truncated, _ = result = self.env.step(action)
        cut = truncated and not terminated
        self.entries += [(self.first, action), (obs[:17].tolist(), reward, terminated, cut)]
        self.first = None
        return result


@pytest.fixture
def told(monkeypatch):
    """What the kernels hear and answer, by stream, in the form of a diary."""
    entries, real = defaultdict(list), Engine.prepare_steps

    def prepare_steps(engine):
        real_choose, real_observe = real(engine)

        def choose(state, stream, bits, mask, starts):
            action = real_choose(state, stream, bits, mask, starts)
            entries[stream].append((bits.tolist() if starts else None, action))
            return action

        def observe(state, stream, bits, mask, reward, terminated, truncated):
            real_observe(state, stream, bits, mask, reward, terminated, truncated)
            entries[stream].append((bits.tolist(), reward, terminated, truncated > terminated))

        return choose, observe

    monkeypatch.setattr(Engine, "prepare_steps", prepare_steps)
    return entries


ENVS = {
    "DummyVecEnv": lambda: DummyVecEnv([Diary] * 3),
    "SubprocVecEnv": lambda: SubprocVecEnv([Diary] * 3, "fork"),
    "VecNormalize": lambda: VecNormalize(DummyVecEnv([Diary] * 3), norm_reward=False),
    "async": lambda: AsyncVectorEnv([Diary] * 3, context="fork"),
    "shared buffer": lambda: SyncVectorEnv([Diary] * 3, copy=False),
    "wrapped": lambda: VectorWrapper(SyncVectorEnv([Diary] * 3)),
} | {
    mode.name: lambda mode=mode: SyncVectorEnv([Diary] * 3, autoreset_mode=mode)
    for mode in AutoresetMode
}


@pytest.mark.parametrize("name", ENVS)
def test_streams_hear_what_their_sub_envs_did(name, told):
    env = ENVS[name]()
    agent = ProportionalLCS(env, seed=0).learn(200).learn(100, reset_num_timesteps=False)
    diaries = list(env.unwrapped.get_attr("entries"))
    env.close()
    assert [told[stream] for stream in range(3)] == diaries
    assert {entry[2:] for entry in diaries[0][1::2]} == {(0, 0), (1, 0), (0, 1)}
    assert agent.num_timesteps == 303
    # Only under a vector wrapper must a sub-env spend steps on its resets.
    assert (sum(map(len, diaries)) == 2 * 303) == (name != "wrapped")


@pytest.mark.parametrize("name", ["NEXT_STEP", "SAME_STEP", "wrapped"])
def test_callbacks_see_the_episodes_of_a_gymnasium_vector_env(name):
    env = ENVS[name]()
    agent = ProportionalLCS(env, seed=0).learn(10_000, StopTrainingOnMaxEpisodes(5))
    steps = [entry for diary in agent.get_env().get_attr("entries") for entry in diary[1::2]]
    assert 15 <= len(agent.ep_info_buffer) == sum(entry[2] or entry[3] for entry in steps) < 18
    assert sum(episode["r"] for episode in agent.ep_info_buffer) == sum(agent.ep_success_buffer)
    assert max(episode["l"] for episode in agent.ep_info_buffer) == 4


def test_asking_for_an_attribute_does_not_call_it():
    env = gym.make_vec("CartPole-v1", 2, vectorization_mode="sync")
    adapter = PlanningLCS(env, seed=0).learn(10).get_env()
    before = env.envs[0].unwrapped.state.tolist()
    assert adapter.has_attr("reset") and not adapter.has_attr("no_such_thing")
    assert env.envs[0].unwrapped.state.tolist() == before


def test_sub_envs_earn_separate_credit():
    class Corridor(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(1)

        def __init__(self, first, prize):
            self.first, self.prize = first, prize

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return self.first, {}

        def step(self, action):
            self.steps += 1
            return self.first + 1, self.prize * (self.steps == 2), self.steps == 2, False, {}

    env = DummyVecEnv([lambda: Corridor(0, 3.0), lambda: Corridor(2, 0.0)])
    rules = ProportionalLCS(env, preset="literal").learn(4).rules
    assert {rule.condition: rule.strength for rule in rules} == {"00": 1, "01": 2, "10": 0, "11": 0}


def test_a_natively_vectorised_env():
    agent = PlanningLCS(gym.make_vec("CartPole-v1", 4), seed=0).learn(3000, lambda *_: True)
    assert evaluate(agent, "CartPole-v1", 10).mean_return > 50  # a random policy earns 22


def test_a_stacked_and_normalised_task_is_learned():
    env = VecNormalize(VecFrameStack(DummyVecEnv([lambda: gym.make("Wood1-v0")] * 2), 2))
    agent = PlanningLCS(env, seed=0).learn(6000)
    stacked = gym.wrappers.FrameStackObservation(gym.make("Wood1-v0"), 2, padding_type="zero")
    agent.set_env(stacked)
    score = evaluate(agent, stacked)
    assert score.success_rate == 1
    assert score.mean_steps < 2  # the optimum is 1.6875
