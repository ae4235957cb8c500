"""Under a normaliser, agents learn, print and score in the env's own units."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
)

from control_envs import NOT_YET
from lcs_agents import ZCS, ControlLCS, PlanningLCS, ShortPolicy, evaluate, load
from lcs_agents.bench.tabular import QLearning
from lcs_agents.training.bit_learner import BitLearner
from pipeline_envs import DictTrack, Track, acting, clipped_and_normalised, played

TO_THE_MIDDLE = "if place > 20: action 0\notherwise: action 1"


def normalised():
    return w.NormalizeReward(w.NormalizeObservation(Track()))


def uneven(offset):
    """Its statistics differ from those of its neighbour."""
    env = normalised()
    env.env.obs_rms.update(np.float32([[20 + offset, 1], [10, -1]] * 200))
    return env


UNEVEN = [lambda: uneven(0), lambda: uneven(40)]
ENVS = {
    "single": normalised,
    "twice": lambda: w.NormalizeObservation(normalised()),
    "CleanRL": lambda: clipped_and_normalised(Track()),
    "stack inside": lambda: w.NormalizeObservation(w.FrameStackObservation(Track(), 2)),
    "stack outside": lambda: w.FrameStackObservation(normalised(), 2),
    "vector": lambda: w.vector.NormalizeReward(
        w.vector.NormalizeObservation(SyncVectorEnv([Track] * 2))
    ),
    "CleanRL's sub-envs": lambda: SyncVectorEnv([lambda: clipped_and_normalised(Track())] * 2),
    "one each": lambda: SyncVectorEnv(UNEVEN),
    "one logged": lambda: SyncVectorEnv(
        [lambda: w.NormalizeObservation(Monitor(Track())), lambda: w.NormalizeObservation(Track())]
    ),
    "one each in SB3": lambda: DummyVecEnv(UNEVEN),
    "other processes": lambda: AsyncVectorEnv(UNEVEN, context="fork"),
    "SB3's other processes": lambda: SubprocVecEnv(UNEVEN, "fork"),
    "VecNormalize": lambda: VecNormalize(DummyVecEnv([Track] * 2)),
    "VecNormalize of processes": lambda: VecNormalize(SubprocVecEnv([Track] * 2, "fork")),
    "VecNormalize of a Dict": lambda: VecNormalize(DummyVecEnv([DictTrack] * 2)),
    "VecNormalize of a key": lambda: VecNormalize(
        DummyVecEnv([DictTrack] * 2), norm_obs_keys=["wind"]
    ),
    "VecFrameStack inside": lambda: VecNormalize(VecFrameStack(DummyVecEnv([Track] * 2), 2)),
    "VecFrameStack outside": lambda: VecFrameStack(VecNormalize(DummyVecEnv([Track] * 2)), 2),
}


@pytest.mark.parametrize("name", ENVS)
def test_the_learner_gets_the_envs_own_values_and_rewards(name, monkeypatch):
    steps, observe = [], BitLearner.observe

    def watched(self, stream, row, mask, reward, terminated, truncated):
        steps.append((row[-2], reward, truncated))
        observe(self, stream, row, mask, reward, terminated, truncated)

    monkeypatch.setattr(BitLearner, "observe", watched)
    env = ENVS[name]()
    agent = PlanningLCS(env, seed=0).learn(200)
    env.close()
    assert agent.entries.names[-2:] == ("place", "wind")
    places, rewards, is_last = np.array(steps[4:]).T  # the first rewards may have been clipped
    errors = abs(rewards + abs(places - 20))  # the env's reward is the distance from 20
    assert errors[is_last == 0].max() < 1e-3
    assert errors.max() < 1  # a sub-env's reset moves the statistics before its last step is read
    cuts = agent.encoding.learned_thresholds["place"]
    assert 10 <= min(cuts) < 20 < max(cuts) <= 30


@pytest.mark.parametrize("name", ["other processes", "SB3's other processes"])
def test_an_agent_outlives_the_processes_that_held_its_statistics(name, tmp_path):
    env = ENVS[name]()
    agent = PlanningLCS(env, seed=0).learn(100)
    values, action = agent.entries.one([0.5, 0.5]).tolist(), agent.predict([0.5, 0.5])[0]
    env.close()
    for policy in (agent, load(agent.save(tmp_path / "agent"))):
        assert policy.entries.one([0.5, 0.5]).tolist() == values
        assert policy.predict([0.5, 0.5])[0] == action
    assert "place" in str(agent.rules)


def test_a_normaliser_that_is_hidden_in_another_process_is_named():
    env = SubprocVecEnv([lambda: clipped_and_normalised(Track())], "fork")
    with pytest.warns(UserWarning, match="cannot be in the env's own units"):
        assert PlanningLCS(env).entries.names == ("obs[0]", "obs[1]")
    env.close()


def test_values_that_are_changed_after_normalising_are_read_as_they_come():
    env = w.TransformObservation(normalised(), np.tanh, None)
    with pytest.warns(UserWarning, match="cannot be in the env's own units"):
        agent = PlanningLCS(env, seed=0).learn(300)
    assert max(agent.encoding.learned_thresholds["obs[0]"]) < 1


@pytest.mark.parametrize("kind", [ZCS, PlanningLCS, QLearning])
def test_a_maze_is_learned_exactly_as_without_the_normaliser(kind):
    def maze():
        return gym.make("Wood1-v0", observe_body=False)

    env = w.NormalizeReward(w.NormalizeObservation(maze()))
    plain, agent = (kind(each, seed=0).learn(600) for each in (w.TimeLimit(maze(), 999), env))
    assert agent.table == plain.table if kind is QLearning else agent.rules == plain.rules
    assert evaluate(agent, maze()) == evaluate(plain, maze())


@pytest.mark.parametrize("kind", [PlanningLCS, ControlLCS])
@pytest.mark.parametrize("name", ["single", "CleanRL", "VecNormalize", "one each"])
@pytest.mark.filterwarnings(NOT_YET)
def test_the_score_is_the_same_by_id_and_after_loading(kind, name, tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "Track-v0", gym.envs.registration.EnvSpec("Track-v0", Track))
    agent = kind(ENVS[name](), seed=0, **{"effort": 0.001} if kind is ControlLCS else {}).learn(200)
    path = agent.save(tmp_path / "agent")
    bare = load(path, Track())
    expected = evaluate(lambda obs: bare.predict(obs)[0], Track(), 5)
    for policy in (agent, load(path)):
        assert evaluate(policy, "Track-v0", 5) == expected
        assert evaluate(policy, w.NormalizeObservation(Track()), 5) == expected


@pytest.mark.parametrize("name", ["single", "VecNormalize"])
def test_thresholds_are_as_round_as_without_the_normaliser(name):
    cuts = PlanningLCS(ENVS[name](), seed=0).learn(600).encoding.learned_thresholds
    assert all(cut == round(cut, 2) for cut in cuts["place"] + cuts["wind"])


def test_another_librarys_agent_is_given_its_statistics_or_a_warning():
    class Theirs:
        env = w.NormalizeObservation(Track())

        def predict(self, obs, **_):
            return int(obs[0] <= 0), None

    Theirs.env.obs_rms.mean[:] = 20, 0
    expected = evaluate(lambda obs: int(obs[0] <= 20), Track(), 3)
    assert evaluate(Theirs(), w.NormalizeObservation(Track()), 3) == expected
    with pytest.warns(UserWarning, match="trained under NormalizeObservation"):
        evaluate(Theirs(), Track(), 3)


def test_typed_rules_are_in_the_envs_own_units():
    env = w.NormalizeObservation(Track())
    expected, _ = played(lambda obs: int(obs[0] <= 20), Track(), range(5))
    assert played(acting(ShortPolicy(env, TO_THE_MIDDLE)), env, range(5))[0] == expected


@pytest.mark.filterwarnings("error:these rules")
def test_exported_rules_keep_their_units_under_given_names():
    env, words = normalised(), {"names": ["x", "gust"]}
    rules = PlanningLCS(env, seed=0, encoding=words).learn(200).rules
    for source in rules, str(rules), rules.to_csv(), rules.to_json(), rules.to_dataframe():
        again = PlanningLCS(env, rules=source, encoding=words)
        assert again.entries.own_units and again.rules.thresholds == rules.thresholds


def test_evaluating_leaves_the_statistics_as_they_were():
    env = normalised()
    agent = PlanningLCS(env, seed=0).learn(100)
    before = copy.deepcopy([vars(env.return_rms), vars(env.env.obs_rms)])
    evaluate(agent, env, 3)
    np.testing.assert_equal([vars(env.return_rms), vars(env.env.obs_rms)], before)
    assert env.update_running_mean and env.env.update_running_mean


def test_sb3s_own_ways_to_evaluate_and_resume(tmp_path):
    def pair(**options):
        return VecNormalize(DummyVecEnv([lambda: Monitor(Track())]), **options)

    def score(policy, env):
        env.seed(1)
        return evaluate_policy(policy, env, 5)[0]

    env, test_env = pair(), pair(training=False)
    test_env.seed(1)
    callback = EvalCallback(test_env, eval_freq=600, best_model_save_path=tmp_path, verbose=0)
    agent = PlanningLCS(env, seed=0).learn(600, callback)
    best = tmp_path / "best_model"
    expected = score(load(best, Track()), DummyVecEnv([lambda: Monitor(Track())]))
    assert callback.last_mean_reward == pytest.approx(expected)

    agent.get_vec_normalize_env().save(tmp_path / "statistics.pkl")
    again = VecNormalize.load(tmp_path / "statistics.pkl", pair().venv)
    again.training = False
    assert score(load(best), again) == score(load(best, again), again) == pytest.approx(expected)


def test_a_copy_of_an_agent_reads_through_its_own_env():
    agent = PlanningLCS(normalised(), seed=0).learn(100)
    twin = copy.deepcopy(agent)
    assert twin.learn(200).rules == agent.learn(200).rules
