"""Every agent, with default settings, on envs as other people write them."""

import io
import threading
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium import wrappers as w
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_with_masks
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import lcs_agents
from control_envs import NOT_YET
from lcs_agents import ACS2, Agent, PlanningLCS, evaluate, load
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.encoding.features import Ranges

METHODS = [
    kind
    for kind in map(vars(lcs_agents).get, lcs_agents.__all__)
    if isinstance(kind, type) and issubclass(kind, Agent) and hasattr(kind, "Settings")
]
each_method = pytest.mark.parametrize("method", METHODS)
on_the_engine = pytest.mark.parametrize("method", [m for m in METHODS if issubclass(m, RuleAgent)])
pytestmark = pytest.mark.filterwarnings("ignore:.*learns only from positive rewards", NOT_YET)


class Sensor(gym.Env):
    """Say whether the last entry is above `cut`. The first one never varies."""

    action_space = spaces.Discrete(2)

    def __init__(self, bounds=(0, 1), draw=lambda rng: rng.random(), cut=0.37):
        self.observation_space = spaces.Box(*bounds, (2,), np.float64)
        self.draw, self.cut, self.steps = draw, cut, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = self.draw(self.np_random)
        return np.array([0.0, self.reading]), {}

    def step(self, action):
        self.steps += 1
        reward = float(action == (self.reading > self.cut))
        return np.array([0.0, self.reading]), reward, True, False, {}


SENSORS = {
    "kelvin": ((-np.inf, np.inf), lambda rng: rng.uniform(290, 300), 293.7),
    "tiny": ((-np.inf, np.inf), lambda rng: rng.uniform(1e-4, 3e-4), 2.2e-4),
    "huge": ((0, 1e6), lambda rng: rng.uniform(2e5, 8e5), 6.1e5),
    "out of bounds": ((0, 1), lambda rng: rng.choice([20, 50]), 30),
    "codes": ((0, 255), lambda rng: rng.integers(11), 3),
    "skewed": ((0, np.inf), lambda rng: rng.lognormal(0, 4), 0.3),
}


@on_the_engine
@pytest.mark.parametrize("name", SENSORS)
def test_thresholds_follow_the_readings(method, name):
    agent = method(env := Sensor(*SENSORS[name]), seed=0)
    with pytest.warns(match="no action has changed") if method is ACS2 else nullcontext():
        agent.learn(4000)
    assert env.steps == 4000
    assert all(bit.startswith("obs[1] > ") for bit in agent.bit_names)
    least = {PlanningLCS: 0.95, ACS2: 0.0}.get(method, 0.75)
    assert evaluate(agent, Sensor(*SENSORS[name]), episodes=300).mean_return >= least


def test_a_value_that_first_appears_late_is_told_apart():
    env = Sensor((0, 255), lambda rng: rng.choice([1, 9]), 5)
    agent = PlanningLCS(env, seed=0).learn(3000)
    env.draw = lambda rng: rng.choice([1, 5, 6, 9])
    agent.learn(200, reset_num_timesteps=False)
    assert agent.predict([[0, x] for x in (1, 5, 6, 9)])[0].tolist() == [0, 0, 1, 1]


@on_the_engine
def test_thresholds_are_kept_and_repeat_with_the_seed(method, tmp_path):
    given = {"thresholds": {"obs[0]": [0.25]}}
    agent, twin = (method("CartPole-v1", encoding=given, seed=3).learn(600) for _ in range(2))
    assert agent.rules == twin.rules and agent.bit_names == twin.bit_names
    assert [name for name in agent.bit_names if "obs[0]" in name] == ["obs[0] > 0.25"]
    loaded = load(agent.save(tmp_path / "agent"), "CartPole-v1")
    assert loaded.bit_names == agent.bit_names and loaded.rules == agent.rules
    assert set(loaded.learn(600).bit_names) >= set(agent.bit_names)
    for path in (agent.rules.to_csv(tmp_path / "r.csv"), agent.rules.to_json(tmp_path / "r.json")):
        typed = method("CartPole-v1", encoding=given, rules=path)
        assert sorted(map(str, typed.rules)) == sorted(map(str, agent.rules))


@on_the_engine
def test_no_condition_is_impossible(method):
    agent = method("CartPole-v1", seed=0).learn(4000)
    for rule in agent.rules:
        start = 0
        for feature in agent.encoding.features:
            assert isinstance(feature, Ranges)
            assert "01" not in rule.condition[start : start + feature.width].replace("#", "")
            start += feature.width


class Strict(gym.Env):
    """A ring of five cells. The best-paid action is allowed only in cell 0, and 0 never there."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(3)

    def mask(self):
        return np.array([self.cell != 0, True, self.cell == 0])

    def info(self):
        return {"action_mask": self.mask().astype(np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = int(self.np_random.integers(5)), 0
        return self.cell, self.info()

    def step(self, action):
        assert self.mask()[action], "a forbidden action"
        self.cell, self.steps = (self.cell + 1 + int(action == 1)) % 5, self.steps + 1
        return self.cell, float(action == 2), self.steps == 9, False, self.info()


class StrictMethod(Strict):
    action_masks = Strict.mask

    def info(self):
        return {}


POOLS = {
    "single": lambda kind: kind(),
    "sb3": lambda kind: DummyVecEnv([kind] * 2),
    "sb3 processes": lambda kind: SubprocVecEnv([kind] * 2, "fork"),
    "sync": lambda kind: gym.vector.SyncVectorEnv([kind] * 2),
    "async": lambda kind: gym.vector.AsyncVectorEnv([kind] * 2, context="fork"),
    "same step": lambda kind: gym.vector.SyncVectorEnv([kind] * 2, autoreset_mode="SameStep"),
}


@each_method
@pytest.mark.parametrize("kind", [Strict, StrictMethod])
def test_masks_are_obeyed(method, kind):
    for pool in POOLS.values():
        agent = method(env := pool(kind), seed=0).learn(300)
        env.close()
    assert evaluate(agent, kind(), episodes=5).mean_steps == 9
    masks = np.eye(3, dtype=bool)
    for deterministic in (True, False):
        chosen, _ = agent.predict([0, 0, 0], deterministic=deterministic, action_masks=masks)
        assert chosen.tolist() == [0, 1, 2]
    if kind is StrictMethod:
        assert evaluate_with_masks(agent, DummyVecEnv([kind]), 3, warn=False)[0] >= 0
    with pytest.raises(ValueError, match="mask"):
        agent.predict(0, action_masks=[False] * 3)


def test_planning_counts_on_allowed_actions_alone():
    agent = PlanningLCS(Strict(), seed=0).learn(1500)
    # From cell 0 the paid action leads to cell 1, and two double steps lead back.
    assert evaluate(agent, Strict(), episodes=20).mean_return >= 2.9


@each_method
def test_sb3_habits(method, tmp_path):
    agent = method("MlpPolicy", "CartPole-v1", seed=0).learn(300)
    assert agent.ep_info_buffer and all(e["r"] == e["l"] for e in agent.ep_info_buffer)
    agent.save(file := io.BytesIO())
    file.seek(0)
    custom = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": lambda _: 0.0}
    assert method.load(file, custom_objects=custom, device="cpu", seed=4).rules == agent.rules
    agent.save(tmp_path / "gamma_0.95.zip")
    assert method.load(str(tmp_path / "gamma_0.95")).rules == agent.rules
    with pytest.raises(ValueError, match="colour"):
        method.load(tmp_path / "gamma_0.95", colour="red")


def test_load_takes_new_settings(tmp_path):
    path = PlanningLCS("Wood1-v0").save(tmp_path / "agent")
    assert PlanningLCS.load(path, gamma=0.5).gamma == 0.5
    assert PlanningLCS.load(path, custom_objects={"gamma": 0.6}).gamma == 0.6
    with pytest.raises(ValueError, match="anticipate is fixed"):
        PlanningLCS.load(path, anticipate=True)


class OldReset(Sensor):
    def reset(self):
        return np.zeros(2)


class OldStep(Sensor):
    def step(self, action):
        return np.zeros(2), 0.0, True, {}


@each_method
@pytest.mark.parametrize("kind", [OldReset, OldStep])
def test_the_old_api_is_named(method, kind):
    with pytest.raises(ValueError, match="old Gym API"):
        method(kind()).learn(5)


@each_method
def test_a_reward_in_an_array_counts_as_its_number(method):
    def boxed():
        return w.TransformReward(Sensor(), lambda reward: np.array([reward]))

    plain = method(Sensor(), seed=0).learn(200)
    assert method(boxed(), seed=0).learn(200, lambda *_: True).rules == plain.rules
    assert evaluate(plain, boxed()) == evaluate(plain, Sensor())


@each_method
@pytest.mark.parametrize(
    "wrap",
    [
        w.vector.RecordEpisodeStatistics,
        w.vector.DictInfoToList,
        lambda envs: w.vector.DictInfoToList(w.vector.RecordEpisodeStatistics(envs)),
    ],
)
def test_vector_infos_reach_logs_and_callbacks(method, wrap, capsys):
    agent = method(wrap(gym.make_vec("CartPole-v1", 2, "sync")), seed=0, verbose=1)
    agent.learn(300, lambda names, _: len(names["infos"]) == 2)
    assert agent.num_timesteps == 300 and "ep_rew_mean" in capsys.readouterr().out


@pytest.mark.parametrize("shared", [True, False])
def test_other_processes_teach_only_steps_that_happened(shared):
    env = gym.vector.AsyncVectorEnv([Sensor], shared_memory=shared, context="fork")
    agent = PlanningLCS(env, seed=0).learn(100)
    env.close()
    assert agent.buffer.log["ends"][: agent.buffer.counters["logged"][0]].all()
    assert {episode["l"] for episode in agent.ep_info_buffer} == {1}


@on_the_engine
def test_the_compiled_loop_follows_a_change_to_the_env(method):
    agents = [method(wrap(gym.make("Maze4-v0")), seed=0) for wrap in (lambda e: e, gym.Wrapper)]
    for agent in agents:
        agent.learn(300).env.set_wrapper_attr("slip", 0.5)
        agent.learn(300, reset_num_timesteps=False)
    assert agents[0].rules == agents[1].rules


@each_method
def test_saving_while_another_thread_learns(method, tmp_path):
    agent, done = method("CartPole-v1", seed=0).learn(50), threading.Event()
    thread = threading.Thread(target=agent.learn, args=(10**9, lambda *_: not done.is_set()))
    thread.start()
    try:
        for _ in range(8):
            assert load(agent.save(tmp_path / "agent")).predict(np.zeros(4))[0] in (0, 1)
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("wrapper", ["ImgObsWrapper", "FlatObsWrapper"])
def test_minigrid(wrapper):
    wrap = getattr(pytest.importorskip("minigrid.wrappers"), wrapper)
    agent = PlanningLCS(wrap(gym.make("MiniGrid-DoorKey-5x5-v0")), seed=0).learn(20_000)
    assert evaluate(agent, wrap(gym.make("MiniGrid-DoorKey-5x5-v0")), 30).mean_return >= 0.95
