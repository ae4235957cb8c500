"""The C and Python files act as `predict` does."""

import ast
import shutil
import subprocess
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given

from lcs_agents import ShortPolicy
from short.cases import (
    ODD_NAMES,
    InC,
    InPython,
    env_of,
    episode,
    examples,
    heater,
    policies,
    predicted,
)

PID = """\
error = setpoint - temp
drift = total(error, 100)
before = previous(power, 30)
if temp > 58: power = 0
else if error > 5 and before < 0.5: power = 1
otherwise: power = 0.045 error + 0.002 drift + 0.017 previous(setpoint, 40) - 0.33"""
MASKED = "never high if temp > 1\nif temp > 0: high\nelse if previous(action) is 0: low\nelse: high"
LANGUAGES = pytest.mark.parametrize("language", [InPython, InC])


def assert_acts_alike(exported, policy):
    for seed in range(3):
        steps = list(episode(policy, seed))
        exported.reset()
        assert [exported.act(*step) for step in steps] == list(predicted(policy, steps))


@pytest.mark.parametrize(("language", "count"), [(InPython, 50), (InC, 30)])
def test_any_policy_acts_alike(language, count, tmp_path):
    @examples(count)
    @given(policies())
    def check(case):
        policy = ShortPolicy.of(case[1])
        assert_acts_alike(language(policy, tmp_path), policy)

    check()


@LANGUAGES
def test_odd_names_stay_text(language, tmp_path):
    env = env_of(ODD_NAMES, ODD_NAMES)
    text = ShortPolicy(env, 'always: "if"').rules.language.inputs.text
    lines = [f"if total({text(name)}) > 1.9: {text(name)}" for name in ODD_NAMES]
    policy = ShortPolicy(env, [*lines, 'otherwise: "if"'])
    assert_acts_alike(language(policy, tmp_path), policy)


@LANGUAGES
@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("CartPole-v1", "if obs[2] + 0.3 total(obs[3], 1) > 0: 1\notherwise: 0"),
        ("CartPole-v1", "always: 1"),
        ("Wood1-v0", "if obstacle or food to the south: go east\notherwise: go south"),
    ],
)
def test_a_normaliser_is_undone(language, task, text, tmp_path):
    env, bare = gym.wrappers.NormalizeObservation(gym.make(task)), gym.make(task)
    for seed in range(30):
        env.reset(seed=seed)
    env.update_running_mean = False
    policy = ShortPolicy(env, text)
    steps, own = ([(e.reset(seed=seed)[0], None) for seed in range(40)] for e in (env, bare))
    exported, expected = language(policy, tmp_path), list(predicted(ShortPolicy(bare, text), own))
    assert [exported.act(*step) for step in steps] == list(predicted(policy, steps)) == expected


@pytest.mark.parametrize(("env", "text"), [(heater(), PID), (env_of(), MASKED)])
def test_c_calls_no_library_and_keeps_nothing_outside_its_state(env, text, tmp_path):
    policy = ShortPolicy(env, text)
    exported = InC(policy, tmp_path)
    assert_acts_alike(exported, policy)
    if shutil.which("nm"):
        assert subprocess.check_output(["nm", "-u", exported.path]) == b""
    statics = [line for line in (tmp_path / "policy.c").read_text().split("\n") if "static" in line]
    assert all("(" in line or "const" in line for line in statics)


def test_c_reports_its_rule_and_leaves_the_action_alone_on_bad_input(tmp_path):
    exported = InC(ShortPolicy(env_of(), MASKED), tmp_path)
    for obs, mask, action, rule in [
        ([0.5, 0], None, 2, 1),
        ([2, 0], None, 0, 0),
        ([np.nan, 0], None, 777, -1),
        ([0, np.inf], None, 777, -1),
        ([0, 0], [0, 0, 0], 777, -1),
        ([0, 0], None, 1, 2),
    ]:
        assert (exported.act(obs, mask), exported.state.rule) == ([action], rule)


@pytest.mark.parametrize(
    ("stem", "prefix"),
    [("my rules.v2", "my_rules_v2"), ("2nd", "policy_2nd"), ("温度", "policy"), ("temp", "temp")],
)
def test_the_stem_of_a_c_file_begins_its_names(stem, prefix, tmp_path):
    policy = ShortPolicy(env_of(["temp act", "temp"]), "if temp act > temp: low\nelse: off")
    assert InC(policy, tmp_path, stem, prefix).act([2, 1]) == [1]


def test_the_files_read_like_the_rules(tmp_path):
    policy = ShortPolicy(heater(), PID)
    c, python = (policy.export(tmp_path / name).read_text() for name in ("pid.c", "pid.py"))
    assert all(f"/* {line} */" in c and f"# {line}\n" in python for line in PID.splitlines())
    assert "if (error_ > 5.0 && before_ < 0.5) {" in c
    assert "if error_ > 5.0 and before_ < 0.5:" in python
    assert not any(isinstance(n, ast.Import | ast.ImportFrom) for n in ast.walk(ast.parse(python)))


def test_python_reads_a_nested_observation_and_refuses_a_bad_one(tmp_path):
    env = SimpleNamespace(action_space=spaces.Box(-9, 9, (2, 1)))
    env.observation_space = spaces.Dict(p=spaces.Discrete(4), q=spaces.Box(-1, 1, (2,)))
    policy = ShortPolicy(env, "always: action[0] = p + q[1], action[1] = 100 q[0]")
    act = InPython(policy, tmp_path).function
    assert act({"q": [-0.5, 0.25], "p": 3}) == [[3.25], [-9]]
    with pytest.raises(ValueError, match="3 finite numbers"):
        act({"q": [np.nan, 0], "p": 3})


@pytest.mark.parametrize("name", ["policy.h", "policy.txt", "policy"])
def test_an_unknown_suffix_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.py or \.c"):
        ShortPolicy(heater(), PID).export(tmp_path / name)
    assert not list(tmp_path.iterdir())
