"""ControlLCS on envs that fool its model, or that are not of the usual kind."""

import runpy
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation

from control_envs import HASTY, NOT_YET, Dial, Ferry, learned, log_of
from lcs_agents import ControlLCS, ShortPolicy, evaluate

pytestmark = pytest.mark.filterwarnings(NOT_YET, "error::RuntimeWarning")
MODEST = HASTY | {"effort": 0.1}


def uniform(rng, _):
    return rng.uniform(-1, 1, 1)


def sign(obs, action):
    return action == (obs[0] > 0)


class Loan(gym.Env):
    """Taking pays at once. The debt is unseen, and is called in threefold on the last step."""

    observation_space = spaces.Box(-1, 1, (1,), np.float64)

    def __init__(self, choices):
        self.action_space = spaces.Discrete(2) if choices else spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.debt, self.obs = 0, 0.0, uniform(self.np_random, 0)
        return self.obs, {}

    def step(self, action):
        taken = float(np.ravel(action)[0]) * (1 + self.obs[0])
        self.steps, self.debt = self.steps + 1, self.debt + taken
        self.obs, is_over = uniform(self.np_random, 0), self.steps == 30
        return self.obs, float(taken - is_over * 3 * self.debt), False, is_over, {}


@pytest.mark.parametrize("choices", [False, True])
def test_it_never_stands_by_less_than_doing_nothing(choices):
    """Nothing returns 0, and taking all -60."""
    agent = ControlLCS(Loan(choices), **HASTY)
    for _ in range(6):
        agent.learn(210, reset_num_timesteps=False)
        assert evaluate(agent, Loan(choices), 5).mean_return > -6


def test_it_never_stands_by_less_than_rules_that_know_more_than_its_model():
    """The reward is for a pattern over more steps than the networks read."""

    def make():
        seen = []

        def pay(obs, action):
            seen.append(obs[0])
            return action == (seen[max(len(seen) - 13, (len(seen) - 1) // 30 * 30)] > 0)

        return Dial(uniform, pay, length=30)

    rules = "if previous(obs, 12) > 0: 1\notherwise: 0"
    assert evaluate(ShortPolicy(make(), rules), make(), 5).mean_return == 30
    agent = ControlLCS(make(), **HASTY, rules=rules)
    for _ in range(6):
        agent.learn(210, reset_num_timesteps=False)
        assert evaluate(agent, make(), 5).mean_return > 27


def test_a_plant_where_most_actions_end_the_episode(monkeypatch):
    monkeypatch.setattr(gym, "register", lambda *_, **__: None)
    breaker = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "plants.py")["Breaker"]
    agent = ControlLCS(TimeLimit(breaker(), 100), **MODEST).learn(1600)
    found = evaluate(agent, TimeLimit(breaker(), 100), 20)
    assert found.mean_steps == 100 and found.mean_return > -6  # doing nothing returns -5


def test_a_sensor_that_reads_9999_in_one_step_of_a_hundred():
    rng, env = np.random.default_rng(0), Dial(uniform, sign, length=2, terminates=True)
    faulty = TransformObservation(env, lambda obs: obs if rng.random() > 0.01 else [9999.0], None)
    agent = learned(ControlLCS(faulty, **MODEST).learn(800), env, 1.7, 5000, 100)
    assert agent.arrays()["steps"]["next"].max() == 9999
    assert agent.learner.model().units.scale < 1


def test_a_task_of_one_step_with_an_amount():
    box = spaces.Box(-1, 1, (1,))
    env = Dial(uniform, lambda obs, action: -abs(action[0] - obs[0] / 2), box, 1, True)
    agent = learned(ControlLCS(env, **MODEST), env, -0.08, 5000, 100)
    assert agent.predict([[-0.6], [0.6]])[0].ravel() == pytest.approx([-0.3, 0.3], abs=0.2)


@pytest.mark.parametrize("actions", [spaces.Discrete(2), spaces.Box(0, 1, (1,))])
def test_constant_observations_or_rewards(actions):
    blind = Dial(lambda *_: [3.0], lambda _, action: np.ravel(action)[0], actions)
    assert learned(ControlLCS(blind, **MODEST), blind, 8, 5000, 1).predict([3.0])[0] > 0.8
    for read, reward in (uniform, 0), (lambda *_: [0.0], 5):
        agent = ControlLCS(Dial(read, lambda *_, paid=reward: paid, actions), **HASTY)
        with pytest.warns(UserWarning, match="than a constant action"):
            agent.learn(450)
        assert agent.rule_count == 1 and agent.imagined_return == pytest.approx(10 * reward)


def test_an_env_that_never_ends():
    agent = ControlLCS(Dial(uniform, sign, length=None), **HASTY | {"effort": 0.001})
    assert 600 < learned(agent, Dial(uniform, sign), 7, 30_000).real_return <= 1000


def test_a_lamp_that_should_go_on_late_in_the_day():
    def make():
        lamp = Dial(lambda _, step: [step], lambda obs, on: on == (obs[0] >= 1080), length=None)
        return TimeLimit(lamp, 1440)

    agent = ControlLCS(make(), **HASTY)
    learned(agent, make(), 1300, 30 * 1440, 1)  # never lighting it returns 1,080
    assert agent.learner.model().setting.horizon == 1440


@pytest.mark.parametrize("stray", [1, 3])
def test_one_stray_truncation_becomes_neither_the_horizon_nor_a_return(stray):
    class Interrupted(gym.Wrapper):
        episodes = 0

        def reset(self, **arguments):
            self.episodes += 1
            self.env.length = 20 if self.episodes == stray else 100
            return super().reset(**arguments)

    env = Interrupted(Dial(uniform, lambda *_: -1))
    agent = ControlLCS(env, **HASTY, rules="if obs > 0: 1\notherwise: 0").learn(800)
    assert (agent.real_return, agent.imagined_return) == pytest.approx((-100, -100))


def test_gaps_in_a_log_do_not_become_the_horizon():
    env = Dial(uniform, lambda *_: -1, length=None)
    kept = np.random.default_rng(0).random(400) > 0.05
    log = [column[kept] for column in log_of(env, 400)]
    agent = ControlLCS(TimeLimit(env, 150), **HASTY).learn_from(*log)
    assert agent.imagined_return == pytest.approx(-150)
    agent = ControlLCS(env, **HASTY | {"effort": 0.001}).learn_from(*log)
    assert agent.imagined_return < -400


def test_an_env_that_reuses_its_observation():
    shared = np.zeros(2)
    env = TransformObservation(Ferry(), lambda obs: np.copyto(shared, obs) or shared, None)
    steps = ControlLCS(env, **HASTY).learn(30).arrays()["steps"]
    assert ((steps["next"] - steps["state"])[:, 1] % 4 == 1).all()


@pytest.mark.parametrize("actions", [spaces.Discrete(32), spaces.Box(-1, 1, (8,))])
def test_the_largest_spaces(actions):
    env = Dial(lambda rng, _: rng.normal(size=64), lambda obs, a: obs[0] * np.sum(a), actions, 5)
    agent = ControlLCS(env, **HASTY | {"effort": 0.001}).learn(250)
    assert agent.n_updates == 1 and np.isfinite(agent.imagined_return)
    assert agent.predict(np.ones(64))[0] in actions


@pytest.mark.parametrize("steps", [1, 199, 249])
def test_a_short_run_learns_or_says_that_it_has_not(steps):
    env = Dial(uniform, sign, length=1, terminates=True)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        agent = ControlLCS(env, **MODEST).learn(steps)
    has_warned = any("has not yet found rules" in str(each.message) for each in said)
    assert has_warned or evaluate(agent, env, 100).mean_return > 0.75
    assert has_warned == (agent.rule_count == 1)


def test_a_log_that_teaches_nothing_is_said_to():
    env = Dial(uniform, lambda *_: 1)
    with pytest.warns(UserWarning, match="has not yet found rules"):
        ControlLCS(env, **HASTY).learn_from(*log_of(env, 50))
