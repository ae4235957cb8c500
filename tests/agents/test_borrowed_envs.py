"""`evaluate` and `compact` play whole episodes on a user's env, and put it back as it was."""

import datetime
import re
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch

from lcs_agents import PlanningLCS, evaluate, load
from lcs_agents.envs import from_recipe
from lcs_agents.rules import inputs, shortening
from pipeline_envs import Lamp, Track

DAYS = {
    "TimeLimit": lambda: gym.wrappers.TimeLimit(Lamp(), 1440),
    "truncated": lambda: Lamp("truncated"),
    "terminated": lambda: Lamp("terminated"),
}


@pytest.fixture(autouse=True)
def short_plays(monkeypatch):
    monkeypatch.setattr(inputs, "PLAYED_STEPS", 100)
    monkeypatch.setattr(shortening, "STEPS", 10 * 100)


@pytest.mark.parametrize("name", DAYS)
def test_steps_after_the_thousandth_count(name):
    env = DAYS[name]()
    assert evaluate(lambda obs: 0, env, 3).returns.tolist() == [1080] * 3
    short = PlanningLCS(env, seed=0, gamma=0).learn(1440).compact(max_rules=4)
    assert re.search(r"returns 1440 \(.* against its 1440 \(", short.agreement)
    assert evaluate(short, env, 2).returns.tolist() == [1440] * 2


def test_episodes_that_never_end_are_said_to_be_cut():
    with pytest.warns(UserWarning, match="2 of 2 episodes were cut at 1,000 steps"):
        assert evaluate(lambda obs: 0, Lamp(), 2).mean_return == 1000
    short = PlanningLCS(Lamp(), seed=0, gamma=0).learn(1440).compact(max_rules=4)
    assert short.agreement.endswith("cut at 1,000 steps")


def test_a_remade_env_keeps_having_no_time_limit(tmp_path):
    agent = PlanningLCS(gym.make("MountainCar-v0", max_episode_steps=-1))
    env = from_recipe(load(agent.save(tmp_path / "agent")).env_recipe)
    env.reset(seed=0)
    assert not any(env.step(1)[3] for _ in range(250))


@dataclass(slots=True)
class Slotted:
    steps: int = 0


class Noise:
    steps = 0

    def __call__(self):
        self.steps += 1


def counted(holder):
    holder.steps += 1


def logged(table):
    table.loc[len(table)] = [1.0]


# How each is made, changed on a step, and read.
KEPT = {
    "date": (lambda: datetime.date(2020, 1, 1), lambda day: day + datetime.timedelta(1), str),
    "DataFrame": (lambda: pd.DataFrame({"price": [0.0]}), logged, len),
    "regex": (lambda: re.compile("a"), lambda _: None, str),
    "lock": (threading.Lock, lambda _: None, type),
    "generator": (
        np.random.default_rng,
        lambda rng: rng.shuffle([1, 2]),
        lambda rng: str(rng.bit_generator.state),
    ),
    "namespace": (lambda: SimpleNamespace(steps=0), counted, str),
    "network": (lambda: torch.nn.Linear(2, 1), lambda _: None, lambda net: net.weight.tolist()),
    "slots": (Slotted, counted, str),
    "callable": (Noise, lambda noise: noise(), lambda noise: noise.steps),
}


class Holding(Track):
    def __init__(self, make, change):
        self.held, self.change = make(), change

    def step(self, action):
        if (new := self.change(self.held)) is not None:
            self.held = new
        return super().step(action)


@pytest.mark.parametrize("name", KEPT)
def test_learning_goes_on_as_if_nothing_had_been_played(name):
    make, change, read = KEPT[name]
    agent, twin = (PlanningLCS(Holding(make, change), seed=0).learn(30) for _ in range(2))
    before = read(agent.env.held)
    evaluate(agent, agent.env, 2)
    agent.compact()
    assert read(agent.env.held) == before
    for each in (agent, twin):
        each.learn(30, reset_num_timesteps=False)
    assert (agent.env.place, agent.env.time) == (twin.env.place, twin.env.time)
    assert agent.rules == twin.rules


def test_what_cannot_be_put_back_ends_the_episode_and_nothing_else():
    env = Holding(lambda: (None for _ in iter(int, 1)), next)
    agent = PlanningLCS(env, seed=0).learn(30)
    before = env.place, env.time, env.np_random.bit_generator.state
    evaluate(agent, env, 2)
    assert (env.place, env.time, env.np_random.bit_generator.state) == before
    agent.learn(1, reset_num_timesteps=False)
    assert env.time == 1


@pytest.mark.parametrize(
    ("name", "package"), [("LunarLander-v3", "Box2D"), ("Hopper-v5", "mujoco")]
)
def test_training_episodes_start_differently_after_each_evaluation(name, package):
    pytest.importorskip(package)
    env = gym.make(name, max_episode_steps=30)
    env = gym.wrappers.DiscretizeAction(env, 2) if package == "mujoco" else env
    agent, starts = PlanningLCS(env, seed=0), set()
    for _ in range(4):
        evaluate(agent, env, 2)
        agent.learn(10, reset_num_timesteps=False)
        evaluate(agent, env, 2)
        starts.add(env.reset()[0].tobytes())
    assert len(starts) == 4
