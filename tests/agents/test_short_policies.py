"""The rules that decide, compaction into ranges, ordered lists, and Python exports."""

import ast
import copy
import itertools
import pickle
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from lcs_agents import (
    ACS2,
    XCS,
    ZCS,
    BucketBrigadeLCS,
    PlanningLCS,
    ProportionalLCS,
    ShortPolicy,
    evaluate,
    load,
)
from lcs_agents.cli import main
from lcs_agents.encoding.features import Category
from lcs_agents.fitting import list_search
from lcs_agents.fitting.best_condition import best_condition
from lcs_agents.rules import inputs, shortening
from lcs_agents.storage import archive

METHODS = [PlanningLCS, XCS, ZCS, ACS2, ProportionalLCS, BucketBrigadeLCS]
SPACES = {
    "Discrete": (spaces.Discrete(11, start=-2), spaces.Discrete(3, start=10)),
    "MultiBinary": (spaces.MultiBinary([2, 2]), spaces.MultiDiscrete([2, 3], start=[1, -1])),
    "Box": (spaces.Box(-1, 1, (2, 2)), spaces.MultiBinary(2)),
    "scalar": (spaces.Box(0, 9, (), int), spaces.Discrete(4)),
    "Dict": (
        spaces.Dict(
            {
                "it's\n": spaces.Box(0, 5, (2,), int),
                "b": spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([3, 5])]),
            }
        ),
        spaces.Discrete(3),
    ),
}


class Shop(gym.Env):
    """Order stock against Poisson demand. Each order has a fixed cost, so few are best."""

    observation_space = spaces.Box(0, 20, (1,), np.int64)
    action_space = spaces.Discrete(11)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day = int(self.np_random.integers(11)), 0
        return np.array([self.stock]), {}

    def step(self, action):
        shelf = min(self.stock + int(action), 20)
        self.stock, self.day = max(shelf - int(self.np_random.poisson(4)), 0), self.day + 1
        profit = 4 * (shelf - self.stock) - 2 * action - 4 * (action > 0) - 0.3 * self.stock
        return np.array([self.stock]), float(profit), False, self.day == 50, {}


class Quiz(gym.Env):
    """Random observations and masks. The reward depends on the observation and the action."""

    def __init__(self, observations, actions, masked=True):
        self.observation_space, self.action_space = copy.deepcopy((observations, actions))
        self.width = 4 if isinstance(actions, spaces.MultiBinary) else spaces.flatdim(actions)
        self.masked = masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.obs, mask = self.observation_space.sample(), np.ones(self.width, bool)
        mask[self.np_random.integers(self.width)] = False
        return self.obs, {"action_mask": mask} if self.masked else {}

    def step(self, action):
        flat = spaces.flatten(self.observation_space, self.obs)
        reward = 1 + np.sin(flat @ np.arange(1, len(flat) + 1) / 3 + 2 * np.sum(action))
        return self.observation_space.sample(), float(reward), True, False, {}


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(inputs, "PLAYED_STEPS", 200)
    monkeypatch.setattr(shortening, "STEPS", 6000)
    monkeypatch.setattr(list_search, "STEPS_A_RULE", 30)


@pytest.fixture(scope="module")
def shopkeeper():
    return PlanningLCS(Shop(), seed=0).learn(20_000)


def questions(env, count=150):
    """Observations, every other one with its mask."""
    for seed in range(count):
        obs, info = env.reset(seed=seed)
        yield obs, info.get("action_mask") if seed % 2 else None


def assert_export_acts_alike(agent, env, path):
    act = runpy.run_path(agent.export(path))["act"]
    for obs, mask in questions(env):
        assert act(obs, mask) == agent.predict(obs, action_masks=mask)[0].tolist()


def holds(phrase, values):
    """Read one printed condition, as a person would."""
    if found := re.fullmatch(r"(\S+) is (.*)", phrase):
        runs = [run.split(" to ") for run in re.split(", | or ", found[2])]
        return any(int(run[0]) <= values[found[1]] <= int(run[-1]) for run in runs)
    return phrase == "otherwise" or eval(phrase, {}, values)


def test_top_shows_what_the_agent_does_and_marks_the_rest(shopkeeper):
    acts = shopkeeper.predict(np.arange(21)[:, None])[0]
    ranked = shopkeeper.rules.top(10**6)
    marks = [re.search(r"\((.*)\)$|$", ranked.describe(rule))[1] for rule in ranked]
    for rule, mark in zip(ranked, marks, strict=True):
        when = ranked.describe(rule).split(":")[0].replace("always", "otherwise")
        wins = [acts[stock] == rule.action for stock in range(21) if holds(when, {"obs": stock})]
        if mark != "unused":
            assert (np.mean(wins) < 0.5) == (mark in ("outvoted", "mostly outvoted"))
    assert "outvoted" in marks and not any(marks[:3])
    assert marks == sorted(marks, key=bool)
    assert len({rule.action for rule in ranked[:2]}) == 2


def test_rules_are_judged_as_they_were_when_copied():
    agent = PlanningLCS("CartPole-v1", seed=0).learn(100)
    early, expected = agent.rules, str(agent.rules.top(50))
    agent.learn(1000)
    assert len(agent.bit_names) > len(early[0].condition)
    assert str(pickle.loads(pickle.dumps(early)).top(50)) == str(early.top(50)) == expected


def test_compact_merges_neighbouring_values(shopkeeper):
    stocks = np.arange(21)[:, None]
    acts, small = shopkeeper.predict(stocks)[0], shopkeeper.compact()
    assert small.predict(stocks)[0].tolist() == acts.tolist()
    assert small.rule_count <= len(list(itertools.groupby(acts)))


def test_a_category_is_written_as_the_values_that_match():
    feature = Category("x", 21, start=3)
    for symbols in itertools.product("01#", repeat=5):
        pattern, words = "".join(symbols).replace("#", "."), feature.words("".join(symbols))
        expected = [3 + code for code in range(21) if re.match(pattern, f"{code:05b}")]
        if words != "x is out of range" or expected:
            assert [x for x in range(3, 24) if not words or holds(words, {"x": x})] == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", SPACES)
def test_exports_and_compaction_act_as_predict_does(method, kind, brief, tmp_path):
    env = Quiz(*SPACES[kind])
    agent = method(env, seed=0).learn(3 if kind == "scalar" else 300)
    assert_export_acts_alike(agent, env, tmp_path / "full.py")
    if kind in ("Discrete", "MultiBinary"):
        small = agent.compact()
        assert "in binary" not in str(small.rules) and "under the masks" in small.agreement
        met = [env.reset(seed=seed) for seed in range(100)]
        for (obs, info), is_masked in itertools.product(met, (False, True)):
            mask = info["action_mask"] if is_masked else None
            assert np.array_equal(*(a.predict(obs, action_masks=mask)[0] for a in (agent, small)))


@pytest.mark.parametrize(("kind", "method"), list(zip(SPACES, METHODS, strict=False)))
def test_a_list_obeys_masks_and_survives_saving_and_export(kind, method, brief, tmp_path):
    env = Quiz(*SPACES[kind])
    agent = method(env, seed=0).learn(500)
    short = agent.compact(max_rules=4)
    loaded = method.load(short.save(tmp_path / "short"), env)
    assert 1 < len(short.rules) <= 4 and "otherwise" in str(short.rules).splitlines()[-1]
    assert ShortPolicy(env, str(short.rules)).rules == short.rules
    assert (str(loaded.rules), loaded.agreement) == (str(short.rules), short.agreement)
    assert_export_acts_alike(loaded, env, tmp_path / "short.py")
    for obs, mask in questions(env, 40):
        action = short.predict(obs, action_masks=mask)[0]
        assert np.array_equal(action, loaded.explain(obs, action_masks=mask).action)
        assert mask is None or agent.actions.allowed(mask)[agent.actions.from_env(action)]


def test_what_is_printed_is_what_acts(brief):
    space = spaces.Dict(
        a=spaces.Discrete(9, start=2), b=spaces.Box(0, 6, (), int), c=spaces.Box(-1, 1, ())
    )
    env = Quiz(space, spaces.Discrete(3), masked=False)
    short = PlanningLCS(env, seed=0).learn(1000).compact(max_rules=8)
    printed = re.findall(r"(?m)^(?:else )?(?:if )?(.*): action (\d)", str(short.rules))
    assert len(printed) == short.rule_count > 4
    for obs, _ in questions(env):
        values = {name: float(value) for name, value in obs.items()}
        applying = (a for when, a in printed if all(holds(p, values) for p in when.split(" and ")))
        assert short.predict(obs)[0] == int(next(applying))


def test_a_shop_is_run_by_three_rules(shopkeeper):
    short = shopkeeper.compact(max_rules=3)
    full, brief = (
        evaluate(agent, Shop(), episodes=200).mean_return for agent in (shopkeeper, short)
    )
    assert len(short.rules) <= 3 and brief > 0.99 * full


@pytest.mark.parametrize(("task", "size"), [("Multiplexer6-v0", 5), ("Wood1-v0", 10)])
def test_a_default_hierarchy_solves_the_task(task, size, tmp_path):
    short = PlanningLCS(task, seed=0).learn(5000).compact(max_rules=size)
    env = gym.make(task)
    assert len(short.rules) <= size
    assert evaluate(short, task).mean_return == pytest.approx(env.unwrapped.optimal_return)
    assert_export_acts_alike(short, env, tmp_path / "policy.py")


def test_a_list_for_given_observations_says_how_closely_it_follows(shopkeeper):
    stocks = np.arange(10)[:, None]
    short = shopkeeper.compact(stocks, max_rules=1)
    same = np.mean(short.predict(stocks)[0] == shopkeeper.predict(stocks)[0])
    assert len(short.rules) == 1 and f" {same:.0%} of the 10 different" in short.agreement


@pytest.mark.parametrize("is_range", [True, False])
def test_the_best_condition_on_one_feature_is_the_best_of_all(is_range):
    rng, price = np.random.default_rng(0), 0.3
    sets = np.array(list(itertools.product([False, True], repeat=6)))
    if is_range:
        sets = sets[np.diff(sets, prepend=False, append=False).sum(axis=1) == 2]
    for gains in rng.normal(size=(50, 6)):
        accepted, scratch = np.ones((1, 6), bool), (np.zeros(6, np.int64), np.zeros((3, 6)))
        shape = np.arange(6)[None], np.array([6]), np.array([is_range])
        bounds = best_condition(*shape, gains, price, np.array([0]), accepted, *scratch)
        best = max(sets @ gains - price * np.diff(sets).sum(axis=1))
        assert accepted[0] @ gains - price * bounds == pytest.approx(best)


def test_names_stay_text_and_the_file_needs_nothing(tmp_path):
    names = ['"""\'\nraise SystemExit(3) #{x}\\', "größe\r\0\u2028"]
    env = Quiz(spaces.Box(-1, 1, (2,)), spaces.Discrete(2), masked=False)
    env.action_names = names
    encoding = {"names": names, "thresholds": [[0.1], [0.1]]}
    agent = ZCS(env, encoding=encoding, rules=["11:1 9", "##:0 1"])
    edge = np.float32([0.1, 0.1])  # rounding puts it above the threshold, but it counts as equal
    for policy in agent, agent.compact([[0, 0], [0, 1], [1, 0], [1, 1]], max_rules=2):
        path = policy.export(tmp_path / "policy.py")
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)
        for obs, action in (edge, 0), (np.nextafter(edge, 1), 1):
            assert runpy.run_path(path)["act"](obs) == policy.predict(obs)[0] == action
        script = "from policy import act; print(act([1, 1]), act([1, 0]), act([1, 1], [1, 0]))"
        output = subprocess.check_output([sys.executable, "-S", "-B", "-c", script], cwd=tmp_path)
        assert output.split() == [b"1", b"0", b"0"]


def test_what_cannot_be_served_is_refused(shopkeeper, tmp_path):
    class Misdeclared(ZCS):
        VOTING = "max"

    recalling, path = XCS("Woods101-v0", memory=True), tmp_path / "policy.py"
    short = shopkeeper.compact([[0], [9]], max_rules=2)
    odd = Misdeclared("Multiplexer6-v0", rules=["######:0 1", "######:0 2"])
    for call, cause in [
        (partial(recalling.compact, max_rules=3), "has memory"),
        (partial(recalling.export, path), "has memory"),
        (partial(odd.export, path), "VOTING"),
        (partial(shopkeeper.compact, max_rules=0), "max_rules"),
        (partial(shopkeeper.compact, 3), "max_rules=3"),
        (partial(short.predict, [[1]] * 3, action_masks=np.ones((2, 11))), "2 action masks"),
        (partial(shopkeeper.export, tmp_path / "policy.c"), "max_rules"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert not hasattr(short, "learn")
    header, arrays = archive.read(Path(__file__).parent / "stored/version-2/short-blackjack.zip")
    assert load(archive.write(tmp_path / "short", header, arrays)).rule_count == 5
    for edit in {"actions": arrays["actions"] + 11}, {"runs": arrays["runs"] + [0, 0, 0, 21]}:
        with pytest.raises(ValueError, match="is damaged"):
            load(archive.write(tmp_path / "short", header, arrays | edit))


def test_the_command_writes_a_short_policy(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    PlanningLCS(gym.make("CustomMaze-v0", layout=["S..F"], torus=False), seed=0).learn(1000).save(
        "a"
    )
    assert "100% of" in run("rules a --max-rules 1 --out policy.py --save short")
    assert runpy.run_path("policy.py")["act"](np.zeros(18)) == 2
    assert run("rules short") == "always: go east\n"
    assert "step 1. always: go east" in run("watch short --episodes 1")
    assert ".txt or .py" in run("rules short --out rules.csv", status=1)
    assert "--max-rules" in run("rules a --top 3 --out top.py", status=1)
