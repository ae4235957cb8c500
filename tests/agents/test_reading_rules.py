"""`compact`, the policy plot, and the commands that show rules without Python."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from lcs_agents import XCS, ZCS, BucketBrigadeLCS, PlanningLCS, ProportionalLCS, evaluate, load
from lcs_agents.cli import main
from lcs_agents.policy_plot import policy_actions


@pytest.mark.parametrize("method", [PlanningLCS, partial(XCS, preset="classic")])
@pytest.mark.parametrize(("bits", "steps", "size"), [(6, 10_000, 8), (11, 40_000, 16)])
def test_the_multiplexers_compact_to_their_perfect_rules(method, bits, steps, size, tmp_path):
    task_id = f"Multiplexer{bits}-v0"
    for seed in range(2):
        agent = method(task_id, seed=seed).learn(steps)
        small = load(agent.save(tmp_path / "agent")).compact() if seed else agent.compact()
        assert len(small.rules) == size
        assert evaluate(small, task_id).mean_return == 1
        assert f"every question of the task ({2**bits:,} situations)" in small.agreement


def test_a_default_hierarchy_stays_one():
    rules = ["###000:0", "##0#01:0", "#0##10:0", "0###11:0", "######:1", "111111:1"]
    small = BucketBrigadeLCS("Multiplexer6-v0", rules=rules).compact()
    assert [rule.text.replace("#:", ":") for rule in small.rules] == rules[:5]


@pytest.mark.parametrize("method", [PlanningLCS, ZCS])
def test_compact_on_given_observations(method):
    env = VecNormalize(DummyVecEnv([lambda: gym.make("CartPole-v1")]))
    agent = method(env, seed=0).learn(1000)
    batch = np.random.default_rng(0).normal(size=(200, 4))
    small = agent.compact(batch)
    assert np.array_equal(small.predict(batch)[0], agent.predict(batch)[0])
    assert len(small.rules) < len(agent.rules)
    assert 0 < len(agent.compact().rules) < len(agent.rules)


def test_memory_is_checked():
    agent = XCS("Woods101-v0", memory=True)
    batch = np.zeros((2, 18))
    _, (memory,) = agent.predict(batch)
    for state in [(memory[:1],), (memory + 1000,), (memory * 0.5,), "state"]:
        with pytest.raises(ValueError, match="state does not fit"):
            agent.predict(batch, state)


def test_a_misspelt_figure_is_refused():
    with pytest.raises(ValueError, match="did you mean 'strength'"):
        ZCS("Multiplexer6-v0", rules=["###000:0 strenght=5"])


def test_the_policy_is_read_in_each_cell():
    env = gym.make("CustomMaze-v0", layout=["S.F.."], moves=4)
    rules = ["################:3 1", "############10##:1 2", "####11##########:1 2"]
    actions = policy_actions(ProportionalLCS(env, rules=rules), env)
    assert actions == {(0, 0): 1, (0, 1): 1, (0, 3): 3, (0, 4): 3}


def test_train_rules_and_watch(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    (tmp_path / "maze.txt").write_text("S..F")
    train = "train CustomMaze-v0 --env-option layout=maze.txt --steps 1000 --out a --set gamma=0.5"
    assert "mean steps 3," in run(train)
    assert "--force" in run(train, status=1)
    (tmp_path / "maze.txt").unlink()
    agent = load("a")
    assert agent.settings.gamma == 0.5
    assert run("rules a.zip") == f"{agent.rules}\n"
    assert "every cell" in run("rules a --compact --out few.txt --plot policy.png")
    assert Image.open("policy.png").width > 300
    assert "mean steps 3," in run(
        "train CustomMaze-v0 --env-option layout=S..F --rules few.txt --steps 0"
    )
    watched = run("watch a --episodes 1")
    assert "S.@F" in watched and "go east" in watched and "Steps 3, return 0.94" in watched
    run("watch a --episodes 1 --gif walk.gif")
    assert Image.open("walk.gif").n_frames == 4
    assert "not a saved lcs-gym agent" in run("rules few.txt", status=1)
    assert "did you mean 'gamma'" in run("train Wood1-v0 --set gama=1", status=1)
    assert "Nowhere" in run("train Nowhere-v0", status=1)
