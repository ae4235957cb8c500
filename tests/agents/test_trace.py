from collections import Counter
from itertools import pairwise

import gymnasium as gym
import pytest
from matplotlib.figure import Figure
from PIL import Image

from lcs_agents import (
    ACS2,
    XCS,
    BucketBrigadeLCS,
    PlanningLCS,
    ProportionalLCS,
    plot_xcs_curves,
    xcs_curves,
)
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


@pytest.mark.parametrize("method", [ProportionalLCS, BucketBrigadeLCS, ACS2, PlanningLCS])
@pytest.mark.parametrize("exploration", [0, 0.4, 1])
def test_random_tries_are_marked_as_often_as_they_are_set(method, exploration):
    agent = method("Wood1-v0", exploration=exploration, seed=0).learn(1500)
    trace = agent.trace(150)
    tries = [step.explored for step in trace if step.winner]
    assert sum(tries) / len(tries) == pytest.approx(exploration, abs=0.12 * (0 < exploration < 1))
    assert all(("random try" in str(step)) == step.explored for step in trace)


def test_xcs_explores_in_every_second_problem():
    trace = XCS("Multiplexer6-v0", preset="classic", seed=0).learn(100).trace(6)
    assert [step.explored for step in trace] == [True, False] * 3


@pytest.mark.parametrize("method", [ProportionalLCS, BucketBrigadeLCS])
def test_only_the_highest_offer_is_called_a_win(method):
    for step in method("Maze4-v0", seed=0).learn(500).trace(100):
        best = max(bid.amount or 0 for bid in step.bids)
        own = next(bid.amount for bid in step.bids if bid.rule is step.winner)
        assert step.explored or own == best
        assert ("wins" in str(step)) == (method is BucketBrigadeLCS and not step.explored)
        assert ("bid" in str(step)) == (method is BucketBrigadeLCS)


def test_the_board_shows_the_message_of_the_step_before():
    trace = BucketBrigadeLCS("Woods100-v0", memory=True, seed=0).trace(60)
    for step, following in pairwise(trace):
        assert following.board == ("00" if step.ended else step.message)
        assert step.message == step.winner.message
        assert f"and post {step.message}" in str(step) and f"board: {step.board}" in str(step)
    assert len({step.message for step in trace}) == 4


def test_an_explanation_is_short_and_accounts_for_each_vote():
    agent, env = ProportionalLCS("Wood1-v0", seed=0).learn(5000), gym.make("Wood1-v0")
    why = agent.explain(env.reset(seed=0)[0])
    assert len(str(why).splitlines()) <= 16
    above = [r for r in why.rules if r.vote > why.votes[agent.actions.names[r.action]]]
    assert above and all("overruled" in why.rules.describe(rule) for rule in above)


def test_watch_takes_settings_and_rules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.txt").write_text("################:0 strength=5\n")
    line = "watch Tolman1-v0 --learn --preset literal --steps 1 --rules rules.txt --set tax=0.1"
    assert main(line.split()) == 0
    assert "-0.5  tax" in capsys.readouterr().out
    assert main(["watch", "saved.zip", "--learn", "--set", "tax=0.1"]) == 1
    assert "for a new agent" in capsys.readouterr().err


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
    lines = plot_xcs_curves(curves, Figure().subplots()).lines
    assert lines[0].get_xydata().tolist() == curves[["problems", "performance"]].values.tolist()
    agent.verbose = 1
    agent.learn(4096)
    assert "exploit/" in capsys.readouterr().out
    assert agent.learn(0).own_log().keys() >= {"exploit/ep_rew_mean", "exploit/system_error"}
