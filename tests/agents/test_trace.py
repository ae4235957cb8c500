from collections import Counter

import gymnasium as gym
import pytest
from PIL import Image

from lcs_agents import XCS, BucketBrigadeLCS, ProportionalLCS, xcs_curves
from lcs_agents.cli import main


def test_each_bid_shows_its_noise_and_the_highest_offer_wins():
    for step in BucketBrigadeLCS("Multiplexer6-v0", preset="goldberg", seed=0).trace(50):
        assert step.winner is max(step.bids, key=lambda bid: bid.amount + bid.noise).rule
        assert all(bid.amount == pytest.approx(0.1 * bid.rule.strength) for bid in step.bids)


@pytest.mark.parametrize("method", [ProportionalLCS, BucketBrigadeLCS])
def test_the_kernels_give_a_reason_for_every_payment(method):
    trace = method("Maze4-v0", seed=0).learn(500).trace(300)
    reasons = Counter(trace.to_dataframe().reason)
    assert reasons["birth"] and reasons["death"] and reasons["fine"] and not reasons["update"]


def test_watching_an_agent_learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    line = "watch Tolman1-v0 --learn --preset literal --steps 5"
    assert main([*line.split(), "--plot", "s.png"]) == main([*line.split(), "--gif", "a.gif"]) == 0
    assert "step 5: go " in capsys.readouterr().out
    assert Image.open("a.gif").n_frames == 5 and Image.open("s.png").width > 500


def test_xcs_is_reported_by_its_exploit_problems(capsys):
    agent = XCS(gym.make("Multiplexer6-v0", observe_body=False), preset="classic", seed=0)
    curves = xcs_curves(agent, 20_000, 100)
    first, last = curves.iloc[0], curves.iloc[-1]
    assert first.performance < 0.8 and first.system_error > 0.3 and first.optimal_share < 0.5
    assert (last.performance, last.optimal_share, last.problems) == (1, 1, 10_000)
    assert last.system_error < 0.02 and last.macro_classifiers == len(agent.rules)
    agent.verbose = 1
    agent.learn(4096)
    assert "exploit/" in capsys.readouterr().out
    assert agent.learn(0).own_log().keys() >= {"exploit/ep_rew_mean", "exploit/system_error"}
