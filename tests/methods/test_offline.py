"""Learning from a log keeps to what the log supports."""

import subprocess
import sys
from types import SimpleNamespace

import gymnasium as gym
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

from control_envs import HASTY, NOT_YET
from lcs_agents import XCS, ControlLCS, PlanningLCS, ShortPolicy, evaluate, load
from pipeline_envs import DictTrack, SmoothTrack, Track


class Oven(gym.Env):
    """The room around is not measured. So in a controller's log, more power goes with more cold."""

    observation_names, action_names = ("temp", "wanted"), ("power",)
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(0, 1, (1,))
    rules = "always: power = 0.2 wanted - 0.2 temp + 0.4"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.temp, self.wanted, self.room = self.np_random.uniform([25, 35, 10], [45, 55, 30])
        self.age = 0
        return np.float32([self.temp, self.wanted]), {}

    def step(self, action):
        self.temp += (self.room + 60 * float(action[0]) - self.temp) / 15
        self.age += 1
        obs = np.float32([self.np_random.normal(self.temp, 0.05), self.wanted])
        return obs, -abs(self.wanted - self.temp), False, self.age == 60, {}


def rows_of(env, text, steps, noise=0.0):
    """`noise` is added to an amount, or is the share of random choices. No text means all."""
    policy, rng = text and ShortPolicy(env, text), np.random.default_rng(0)
    env.action_space.seed(0)
    rows, obs = [], env.reset(seed=0)[0]
    for _ in range(steps):
        action = policy.predict(obs)[0][()] if policy else env.action_space.sample()
        if env.action_space.shape:
            action = np.float32(rng.normal(action, noise)).clip(
                env.action_space.low, env.action_space.high
            )
        elif rng.random() < noise:
            action = env.action_space.sample()
        following, reward, terminated, truncated, _ = env.step(action)
        rows.append((obs, action, reward, following, terminated, truncated))
        obs = env.reset()[0] if terminated or truncated else following
    return rows


def learned(kind, env, rows, **arguments):
    options = HASTY | {"effort": 0.1} if kind is ControlLCS else {"seed": 0}
    return kind(env, **options | arguments).learn_from(*zip(*rows, strict=True))


def mean_return(policy, env):
    return evaluate(policy, env, 30).mean_return


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_controllers_log_gives_the_controller(noise):
    agent = learned(ControlLCS, Oven(), rows_of(Oven(), Oven.rules, 1200, noise))
    assert mean_return(agent, Oven()) > 1.1 * mean_return(ShortPolicy(Oven(), Oven.rules), Oven())
    assert np.isnan(agent.real_return) and "an estimate" in repr(agent)
    assert "an estimate" not in repr(agent.learn(600))


def test_a_controller_is_imitated_though_its_last_episodes_were_unusual():
    rows = rows_of(Oven(), Oven.rules, 1200, 0.03)
    episodes = sorted(np.split(np.arange(1200), 20), key=lambda steps: rows[steps[-1]][1][0])
    settled = [rows[step] for steps in episodes[-6:] for step in steps[30:]] * 2
    agent = learned(ControlLCS, Oven(), [rows[s] for e in episodes[:-6] for s in e] + settled)
    assert mean_return(agent, Oven()) > 1.2 * mean_return(ShortPolicy(Oven(), Oven.rules), Oven())


def test_a_log_of_a_short_list_gives_that_list():
    env = gym.make("Pendulum-v1")
    text = "if obs[0] > 0.8: action = -10 obs[1] - 2 obs[2]\notherwise: action = obs[2]"
    rows = rows_of(env, text, 3000)
    agent, (seen, taken, *_) = learned(ControlLCS, env, rows, effort=0.001), zip(*rows, strict=True)
    assert agent.rule_count == 2
    assert np.isclose(agent.predict(np.array(seen))[0], taken, atol=0.1).mean() > 0.97


def test_a_log_that_has_explored_gives_better_rules_than_its_own():
    poor = "always: power = 0.5"
    agent = learned(ControlLCS, Oven(), rows_of(Oven(), poor, 1800, noise=0.5))
    assert mean_return(agent, Oven()) > mean_return(ShortPolicy(Oven(), poor), Oven()) / 3


@pytest.mark.filterwarnings(NOT_YET)
def test_given_rules_do_not_give_way_to_a_log_that_says_nothing_of_them():
    rows = rows_of(Oven(), "always: power = 0.01 wanted", 600)
    agent = learned(ControlLCS, Oven(), rows, rules=Oven.rules, effort=0.01)
    assert str(agent.rules) == Oven.rules


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize(
    ("task", "text"),
    [
        (
            "CliffWalking-v1",
            "if obs = 36: 0\nelse if obs = 35: 2\nelse if obs < 24: 2\notherwise: 1",
        ),
        ("CartPole-v1", "if obs[2] + 0.3 obs[3] > 0: 1\notherwise: 0"),
    ],
)
def test_the_planner_does_as_well_as_the_logged_policy(task, text, noise):
    env = gym.make(task, max_episode_steps=100)
    agent = learned(PlanningLCS, env, rows_of(env, text, 2000, noise))
    logged = mean_return(ShortPolicy(env, text), env)
    assert mean_return(agent, env) >= logged - 0.1 * abs(logged)


def test_the_planner_prefers_only_logged_actions_and_may_learn_others_later():
    env = gym.make("Maze4-v0", observe_body=False)
    rows = rows_of(env, "always: go north", 300) + rows_of(env, "always: go west", 300)
    agent, taken = learned(PlanningLCS, env, rows), {}
    for obs, action, *_ in rows:
        taken.setdefault(obs.tobytes(), set()).add(int(action))
    assert all(int(agent.predict(obs)[0]) in taken[obs.tobytes()] for obs, *_ in rows)
    assert mean_return(agent, env) < 0.5
    best = env.unwrapped.optimal_return
    assert evaluate(agent.learn(2000), env).mean_return == pytest.approx(best)


def test_a_log_of_right_answers_alone_teaches_them():
    env = gym.make("Multiplexer11-v0")
    rules = (
        PlanningLCS(env, seed=0)
        .learn(2000)
        .compact([env.reset()[0] for _ in range(999)], max_rules=12)
    )
    agent = learned(PlanningLCS, env, rows_of(env, rules.rules, 1500))
    assert evaluate(agent, env).mean_return > 0.95


@pytest.mark.filterwarnings(NOT_YET, "ignore::UserWarning:minari")
@pytest.mark.parametrize(
    ("kind", "make"), [(PlanningLCS, Track), (PlanningLCS, DictTrack), (ControlLCS, SmoothTrack)]
)
def test_a_minari_dataset_is_its_steps_and_has_the_spaces(kind, make, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, episodes, run = make(), [], []
    for row in (rows := rows_of(env, None, 120)):
        run.append(row)
        if row[4] or row[5]:
            first, actions, rewards, later, ended, cut = map(list, zip(*run, strict=True))
            seen = [first[0], *later]
            seen = (
                {key: [obs[key] for obs in seen] for key in seen[0]} if make is DictTrack else seen
            )
            episodes.append(EpisodeBuffer(None, None, None, seen, actions, rewards, ended, cut))
            run = []
    two = {"observation_space": env.observation_space, "action_space": env.action_space}
    dataset = minari.create_dataset_from_buffers("track-v0", episodes, **two)
    options = HASTY if kind is ControlLCS else {"seed": 0}
    agent = kind(dataset, **options).learn_from(dataset)
    expected = learned(kind, SimpleNamespace(**two), rows[: len(rows) - len(run)], **options)
    assert str(agent.rules) == str(expected.rules)
    assert agent.arrays().keys() == expected.arrays().keys()
    for name, array in agent.arrays().items():
        assert array.tobytes() == expected.arrays()[name].tobytes(), name


def test_minari_is_not_imported():
    code = "import sys, lcs_agents; sys.exit('minari' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.filterwarnings(NOT_YET)
@pytest.mark.parametrize("kind", [PlanningLCS, ControlLCS])
def test_an_agent_of_two_spaces_saves_shortens_and_later_takes_an_env(kind, tmp_path):
    env = Track()
    two = SimpleNamespace(observation_space=env.observation_space, action_space=env.action_space)
    agent = learned(kind, two, rows_of(env, None, 200), **HASTY if kind is ControlLCS else {})
    assert agent.get_env() is None and agent.compact(max_rules=2).rule_count <= 2
    with pytest.raises(ValueError, match="no env to play"):
        agent.learn(10)
    assert load(agent.save(tmp_path / "agent"), env).learn(10).num_timesteps == 10
    with pytest.raises(ValueError, match="rewards is missing"):
        agent.learn_from([[0, 0]], [0])
    with pytest.raises(ValueError, match="SimpleNamespace"):
        XCS(env.observation_space, env.action_space)
