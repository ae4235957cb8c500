"""`train`, `evaluate`, `rules` and `watch`, on typed rules and on an env of a user's own."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from PIL import Image

from control_envs import NOT_YET
from lcs_agents import XCS, ControlLCS, PlanningLCS, ShortPolicy, evaluate, load
from lcs_agents.cli import main
from lcs_agents.storage import archive

MODULE = '''
import gymnasium as gym
import numpy as np


class Lift(gym.Env):
    """It starts at a random floor, is paid its height, and keeps its own time."""

    observation_names, action_names = ("floor", "load"), ("down", "up")
    observation_space, action_space = gym.spaces.Box(0, 9, (2,)), gym.spaces.Discrete(2)

    def __init__(self, length=10, start=None):
        self.length, self.start = length, start

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.floor = self.np_random.integers(10) if self.start is None else self.start
        self.time = 0
        return np.float32([self.floor, 2.5]), {}

    def step(self, action):
        self.floor, self.time = min(max(self.floor + 2 * int(action) - 1, 0), 9), self.time + 1
        return np.float32([self.floor, 2.5]), float(self.floor), False, self.time == self.length, {}


gym.register("Lift-v0", Lift)
'''
RULES = "room = 9 - floor\nif load > 5: down\nelse if room > 1: up\notherwise: down\n"
TYPED = "lift.txt --env lifts:Lift-v0"


def forget_the_env():
    sys.modules.pop("lifts", None)
    gym.registry.pop("Lift-v0", None)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(shlex.split(line)) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("lifts.py").write_text(MODULE)
    Path("lift.txt").write_text(RULES)
    yield run
    forget_the_env()


def test_evaluate_gives_the_scores_and_each_rules_share(run):
    said = run(f"evaluate {TYPED} --episodes 20 --seed 3 --plot worst.png")
    scores = evaluate(ShortPolicy("Lift-v0", RULES), "Lift-v0", 20, seed=3)
    assert f"Mean return {scores.mean_return:.4g}, mean steps 10\n" in said
    assert "from 20 episodes: {:.4g} to {:.4g}\n".format(*scores.interval) in said
    worst, seed = re.search(r"Worst episode: return (\d+), with seed (\d+)", said).groups()
    assert int(worst) == scores.worst_return and Image.open("worst.png").width > 1000
    assert f"Steps 10, return {worst}\n" in run(f"watch {TYPED} --episodes 1 --seed {seed}")
    assert run(f"evaluate {TYPED} --env-option start=0").endswith(
        "\n never  if load > 5: down\n 90.0%  else if room > 1: up\n 10.0%  otherwise: down\n"
    )


def test_typed_rules_are_exported_saved_and_plotted_under_the_given_names(run):
    Path("own.txt").write_text("if h < 4: rise\notherwise: sink\n")
    own = "rules own.txt --env lifts:Lift-v0 --names h kg --action-names sink,rise"
    run(f"{own} --out policy.c --save own --plot own.png --inputs kg 0")
    assert "policy_act(" in Path("policy.c").read_text() and Image.open("own.png").width > 500
    run("rules own --out policy.py")
    assert [runpy.run_path("policy.py")["act"]([h, 0]) for h in (3, 4)] == [1, 0]
    forget_the_env()
    assert run("rules own") == Path("own.txt").read_text()
    assert "sees h = " in run("watch own")


def test_watch_shows_inputs_and_rewards_until_the_env_ends_the_episode(run):
    said = run(f"watch {TYPED} --episodes 1 --env-option start=3 --env-option length=1100")
    assert (
        "step 2. else if room > 1: up\nsees floor = 4, load = 2.5, room = 5\nlast reward 4" in said
    )
    assert "is over. Steps 1100," in said


def test_the_commands_import_the_module_of_a_files_env_and_load_does_not(run):
    assert "Importing" not in run("train lifts:Lift-v0 --agent planning --steps 20 --out a")
    assert "Importing" not in run("evaluate a --episodes 2")
    for line in ("evaluate a --episodes 2", "watch a", "rules a --compact"):
        forget_the_env()
        assert load("a").env_recipe["module"] == "lifts" and "lifts" not in sys.modules
        assert run(line).count("Importing lifts") == 1


@pytest.mark.parametrize("module", ["this", "json.tool", "lifts.__main__", ".lifts", "a b", ""])
def test_a_file_names_only_a_plain_module_of_a_users_own(run, module):
    run(f"rules {TYPED} --save a")
    header, arrays = archive.read("a")
    archive.write("a", header | {"env": header["env"] | {"module": module}}, arrays)
    forget_the_env()
    assert f"names the module {module!r}" in run("evaluate a", status=1)
    assert not {"this", "lifts"} & sys.modules.keys()


@pytest.mark.parametrize(("name", "kind"), [("xcs", XCS), ("planning", PlanningLCS)])
def test_reports_change_nothing_that_is_learned(run, name, kind):
    said = run(f"train Maze4-v0 --agent {name} --steps 1005 --out a")
    agent = kind("Maze4-v0", seed=0).learn(1005)
    assert load("a").rules.to_json() == agent.rules.to_json()
    assert said.count(" of 1,005 steps: ") == 10
    assert f"1,005 of 1,005 steps: {agent.rule_count} rules, training return " in said


@pytest.mark.filterwarnings(NOT_YET)
def test_control_takes_typed_rules_guards_and_inputs_and_has_every_command(run):
    guard, inputs = "if floor > 7.5: down", "twice = 2 floor"
    Path("guards.txt").write_text(guard)
    options = f"--rules lift.txt --guards guards.txt --inputs '{inputs}' --set effort=0.02"
    said = run(f"train lifts:Lift-v0 --steps 300 --out a {options}")
    agent = ControlLCS("Lift-v0", seed=0, rules=RULES, guards=guard, inputs=inputs, effort=0.02)
    assert run("rules a") == f"{agent.learn(300).rules}\n"
    assert "300 of 300 steps: " in said and f"\n    {guard}\n" in said and inputs in said
    assert "floor" in run("rules a --effects") and guard in run("evaluate a --episodes 2")
    run("rules a --compact --save short --out a.c --plot a.png --inputs twice load")
    assert type(load("short")) is ShortPolicy and Path("a.c").exists() and Path("a.png").exists()


def test_the_limits_are_passed_to_compact(run, monkeypatch):
    def compact(agent, **limits):
        calls.append(limits)
        return ShortPolicy.of(agent.rules)

    calls = []
    run("train lifts:Lift-v0 --steps 0 --rules lift.txt --out a")
    monkeypatch.setattr(ControlLCS, "compact", compact)
    for options in ("--compact", "--max-rules 2", "--max-terms 1"):
        run(f"rules a {options}")
    assert calls == [{}, {"max_rules": 2}, {"max_terms": 1}]


def test_the_kind_of_rules_chooses_the_agent(run):
    Path("bits.txt").write_text("If the address is 00\n###000:0\n###100:1\n")
    assert "Training planning" in run("train Multiplexer6-v0 --steps 0 --rules bits.txt")
    Path("own.txt").write_text("1. if h < 4: rise\n2. otherwise: sink\n")
    names = "--names h kg --action-names sink rise"
    assert "Training control" in run(f"train lifts:Lift-v0 --steps 0 --rules own.txt {names}")
    assert str(load("control-Lift-v0").rules) == "if h < 4: rise\notherwise: sink"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate lift.txt", "give --env ID"),
        ("evaluate none.txt --env CartPole-v1", "No such file"),
        ("evaluate lift.txt --env CartPole-v1", "lift.txt, line 1"),
        ("train CartPole-v1 --rules lift.txt", "lift.txt, line 1"),
        ("evaluate lift.txt --env nowhere:Lift-v0", "No module named 'nowhere'"),
        (f"evaluate {TYPED} --names a b c", "2 different names"),
        (f"evaluate {TYPED} --episodes 0", "above 0"),
        (f"evaluate {TYPED} --plot lift.txt", "--force"),
        (f"rules {TYPED} --out lift.txt", "--force"),
        (f"rules {TYPED} --out a.csv", ".txt or .py or .c"),
        (f"rules {TYPED} --compact", "short policy already"),
        (f"rules {TYPED} --effects", "for a ControlLCS"),
        (f"rules {TYPED} --inputs floor load", "add --plot"),
        ("rules bits --out a.c", "add --max-rules"),
        ("rules bits --max-terms 1", "for a ControlLCS"),
        ("watch bits --names a", "has its names"),
        ("train CartPole-v1 --agent xcs --guards lift.txt", "takes no --guards"),
        ("train CartPole-v1 --guards none.txt", "No such file"),
    ],
)
def test_an_error_names_its_cause(run, line, cause):
    XCS("Multiplexer6-v0", seed=0).save("bits")
    assert cause in run(line, status=1)
    assert Path("lift.txt").read_text() == RULES
