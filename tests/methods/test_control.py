"""ControlLCS as its users meet it. The shared verbs are in the agents' contract."""

import re
import runpy
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward
from matplotlib.figure import Figure
from stable_baselines3.common.env_util import make_vec_env

from control_envs import HASTY, NOT_YET, Puck, Pump, Quadrants, learned, log_of
from lcs_agents import ControlLCS, ShortPolicy, evaluate, load
from lcs_agents.bench.run import train
from lcs_agents.bench.suiting import suited_agent, suited_rivals
from lcs_agents.bench.tasks import Task
from lcs_agents.cli import main

pytestmark = pytest.mark.filterwarnings(NOT_YET)


@cache
def trained(kind):
    names = {Pump: Pump.names, Puck: ["x", "y", "vx", "vy"], Quadrants: ["a", "b"]}[kind]
    agent = ControlLCS(kind(), seed=0, threads=1, effort=0.2, encoding={"names": names})
    agent.learn(2000 if kind is Pump else 0)  # it takes that long to tell noise from a gauge
    goal = {Pump: 0.9 * evaluate(Pump(), Pump()).mean_return, Puck: -8, Quadrants: 0.9}[kind]
    return learned(agent, kind(), goal, 20_000, {Pump: 100, Puck: 30, Quadrants: 500}[kind])


def test_cartpole_in_any_units_beside_a_drifting_sensor():
    def make():
        drift, rng = [0.0], np.random.default_rng(0)

        def read(obs):
            drift[0] = 0.99 * drift[0] + rng.normal()
            return np.append(obs * [1e-4, 1e3, 57, 1] + [0, 0, 1e4, -273], drift)

        space = spaces.Box(-np.inf, np.inf, (5,), np.float64)
        env = TransformObservation(gym.make("CartPole-v1"), read, space)
        return TransformReward(env, lambda reward: 1e-6 * reward)

    agent = ControlLCS(make(), seed=0, threads=1, effort=0.3, horizon=500)
    learned(agent, make(), 475e-6, 20_000, 10)
    while "obs[4]" in str(agent.rules):  # the first rules that balance may have a small idle term
        assert agent.learn(2000, reset_num_timesteps=False).num_timesteps < 20_000
    assert agent.rule_count <= 3 and evaluate(agent, make(), 10).mean_return > 475e-6


def test_a_goal_that_random_actions_do_not_reach_is_found():
    agent = ControlLCS("MountainCar-v0", seed=0, threads=1, effort=0.3)
    assert learned(agent, "MountainCar-v0", -125, 20_000, 10).real_return > -200


def test_noisy_gauges_and_masks():
    agent = trained(Pump)
    assert evaluate(agent, Pump()).mean_return > 0.9 * evaluate(Pump(), Pump()).mean_return
    states = agent.arrays()["steps"]["state"]
    mixed = states.copy()
    mixed[:, 2:4] = np.random.default_rng(0).permutation(mixed[:, 2:4])  # weather and mains
    assert (agent.predict(mixed)[0] == agent.predict(states)[0]).mean() > 0.85
    assert str(agent.rules).endswith("otherwise: pump")  # the one action that is always allowed


def test_a_task_that_no_line_divides():
    assert evaluate(trained(Quadrants), Quadrants(), 500).mean_return > 0.9


def test_two_computed_amounts():
    assert evaluate(trained(Puck), Puck(), 30).mean_return > -8


def test_the_real_and_the_imagined_return_are_those_of_the_policy():
    agent, fresh = trained(Puck), ControlLCS(Puck())
    truth = evaluate(agent, Puck(), 100).mean_return
    assert [agent.real_return, agent.imagined_return] == pytest.approx([truth] * 2, abs=6)
    assert f"real return {agent.real_return:.4g}; imagined return " in repr(agent)
    assert np.isnan([fresh.real_return, fresh.imagined_return]).all()
    assert "return" not in repr(fresh)


def as_printed(agent, values, mask):
    """Reads the text alone."""
    known = dict(zip(agent.encoding.names, values, strict=True))
    for line in str(agent.rules).splitlines():
        if line.startswith("never"):  # a given mask overrules these
            continue
        when, then = re.sub(r"(\d) (?!and )([a-z])", r"\1 * \2", line).split(": ")
        if when not in ("always", "otherwise") and not eval(when.split("if ")[1], known):
            continue
        if "=" in then:
            amounts = [eval(part.split(" = ")[1], known) for part in then.split(", ")]
            return np.float32(amounts).clip(agent.action_space.low, agent.action_space.high)
        if mask[agent.actions.names.index(then)]:
            return agent.actions.names.index(then)
    return mask.argmax()


@pytest.mark.parametrize("kind", [Pump, Puck, Quadrants])
def test_the_text_the_export_and_the_explanation_act_as_predict_does(kind, tmp_path):
    agent, rng = trained(kind), np.random.default_rng(0)
    path = agent.export(tmp_path / "policy.py")
    act, loaded = runpy.run_path(path)["act"], load(agent.save(tmp_path / "agent"))
    assert "import" not in path.read_text()
    for values in agent.arrays()["steps"]["state"][:400]:
        obs, mask = {"place": values[:2], "speed": values[2:]}, None
        if kind is not Puck:
            obs, mask = values, rng.permutation(agent.actions.count) <= rng.integers(3)
        action, why = (
            agent.predict(obs, action_masks=mask)[0],
            agent.explain(obs, action_masks=mask),
        )
        assert action in agent.action_space
        others = as_printed(agent, values.tolist(), mask), act(obs, mask), why.action
        for other in (*others, loaded.predict(obs, action_masks=mask)[0]):
            assert np.array_equal(np.asarray(other, action.dtype), action)
        assert why.reason in str(why)
        assert why.rule is None or why.reason in str(agent.rules).splitlines()


def test_names_stay_text(tmp_path):
    names = ['a"""\nraise SystemExit', "<b>$\\frac$"]
    encoding = {"names": names, "action_names": ["\nraise SystemExit", "é\\"]}
    agent = ControlLCS(Quadrants(), **HASTY, encoding=encoding).learn(250)
    act = runpy.run_path(agent.export(tmp_path / "policy.py"))["act"]
    assert act([0.5, 0.5]) == agent.predict([0.5, 0.5])[0]
    assert "<b>" not in agent.rules._repr_html_() + agent.explain([0, 0])._repr_html_()
    agent.plot(ax=Figure().subplots()).figure.savefig(tmp_path / "plot.png")


def test_the_plot_shows_the_actions_over_the_chosen_inputs():
    ax = trained(Quadrants).plot("b", "a", Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    assert ax.images[0].get_array()[30::140, 30::140].tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="did you mean 'heat'"):
        trained(Pump).plot("haet")


def test_the_effects_read_as_the_envs_own_equations():
    first = trained(Puck).effects[0].prediction
    found = re.search(r"change of vx = (\S+) vx \+ (\S+) action\[0\]", first)
    assert list(map(float, found.groups())) == pytest.approx([-0.1, 0.05], rel=0.03)


def random_log(steps):
    return log_of(gym.make("CartPole-v1"), steps)


def test_learning_from_a_log_of_random_actions():
    agent = ControlLCS("CartPole-v1", seed=0, threads=1, effort=0.2).learn_from(*random_log(1500))
    assert agent.num_timesteps == agent.runner.steps == 0
    assert evaluate(agent, "CartPole-v1", 10).mean_return > 200  # the log's own is 22


def test_a_shuffled_log_shows_where_episodes_start():
    log, order = random_log(300), np.random.default_rng(0).permutation(300)
    agent = ControlLCS("CartPole-v1", **HASTY, horizon=5)
    arrays = agent.learn_from(*(column[order] for column in log)).arrays()
    firsts = log[0][np.append(True, log[4][:-1])]
    assert sorted(arrays["starts"].tolist()) == sorted(firsts.tolist())
    assert len(arrays["steps"]) == 300


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        (0, lambda old: old[0], "observations must hold a row"),
        (1, lambda old: old + 2, r"actions\[0\].*none of"),
        (2, lambda old: old * np.nan, r"rewards\[0\].*finite"),
        (2, lambda old: old[1:], "rewards has 19 entries"),
        (3, lambda old: old[:, :3], "next_observations.*shape"),
        (4, lambda old: old + 0.5, r"terminated\[0\]"),
    ],
)
def test_a_bad_log_is_refused_whole(column, change, message):
    agent, log = ControlLCS("CartPole-v1"), random_log(20)
    log[column] = change(log[column])
    with pytest.raises(ValueError, match=message):
        agent.learn_from(*log)
    assert not len(agent.arrays()["steps"])


@pytest.mark.parametrize(
    "make", [lambda: make_vec_env("Pendulum-v1", 2), lambda: gym.make_vec("Pendulum-v1", 2)]
)
def test_continuous_actions_on_vector_envs(make):
    agent = ControlLCS(make(), **HASTY).learn(500, lambda *_: True)
    assert agent.predict(np.zeros((3, 3)))[0].shape == (3, 1)
    steps = agent.arrays()["steps"]
    assert np.abs(steps["next"] - steps["state"])[:, :2].max() < 0.41  # none spans a reset


@pytest.mark.parametrize(
    ("spaces_", "arguments", "message"),
    [
        ({"observation_space": spaces.Box(0, 1, (65,))}, {}, "1 to 64.*ObservationWrapper"),
        ({"action_space": spaces.Box(0, np.inf, (1,))}, {}, "finite bounds"),
        ({"action_space": spaces.Box(0, 1, (9,))}, {}, "1 to 8"),
        ({"action_space": spaces.Discrete(33)}, {}, "offer a Box"),
        ({}, {"encoding": {"names": ["a", "a"]}}, "2 different names"),
        ({}, {"encoding": {"bins": 4}}, "reads numbers as they are"),
        ({}, {"gamma": 0.9}, "no setting 'gamma'"),
    ],
)
def test_what_does_not_fit_is_refused(spaces_, arguments, message):
    vars(env := Quadrants()).update(spaces_)
    with pytest.raises(ValueError, match=message):
        ControlLCS(env, **arguments)


def test_the_commands(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    said = run("train Pendulum-v1 --steps 250 --set effort=0.05 --out a")
    assert "Training control, as the actions are continuous" in said
    assert "Training control" in run("train CartPole-v1 --steps 0")
    assert run("rules a").strip() == str(load("a").rules)
    assert "change of obs[2] =" in run("rules a --effects")
    run("rules a --out a.py --plot a.png --inputs 1 obs[2]")
    assert (tmp_path / "a.png").exists() and "act" in runpy.run_path("a.py")
    assert "action =" in run("rules a --compact")
    assert ": action = " in run("watch a --episodes 1")
    assert "ControlLCS" in run("train Pendulum-v1 --agent xcs", status=1)


def test_agents_are_chosen_by_the_spaces():
    for task_id in ("RealMultiplexer6-v0", "Wood1-v0", "FrozenLake-v1"):
        assert suited_agent(gym.make(task_id))[0] == "planning"
    rivals = suited_rivals([gym.make("Pendulum-v1")])
    assert rivals == ("control", "sac", "ppo", "random")
    for name in rivals:
        run = train(name, Task("Pendulum-v1", episodes=1), 0, [8], deterministic=True)
        assert run.curve[-1].evaluation.mean_steps == 200


def test_a_short_horizon_imagines_returns_of_whole_episodes():
    agent = ControlLCS("Pendulum-v1", seed=0, effort=0.1, horizon=20).learn(1200)
    idle = agent.learner.race.contestants[0]
    real = evaluate(ShortPolicy("Pendulum-v1", "always: action = 0"), "Pendulum-v1").mean_return
    assert idle.imagined == pytest.approx(real, rel=0.3)
