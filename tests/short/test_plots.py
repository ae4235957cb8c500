"""A short policy over two inputs, and an episode against time."""

import io
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from matplotlib.figure import Figure

from lcs_agents import ZCS, ControlLCS, ShortPolicy, evaluate
from lcs_agents.policy_plot import plot_episode
from lcs_agents.short.seen import Seen

PI = """error = goal - level
drift = total(error, 20)
if level > 6: flow = -1
otherwise: flow = 0.2 error + 0.05 drift"""


class Tank(gym.Env):
    """It keeps its own time."""

    observation_names, action_names = ("level", "goal", "hour"), ("flow",)
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (1,))

    def __init__(self, length=48):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.goal = self.np_random.uniform([0, 4], [2, 7])
        self.level, self.time = (options or {}).get("level", self.level), 0
        return np.float32([self.level, self.goal, 0]), {}

    def step(self, action):
        self.level, self.time = self.level + float(action[0]), self.time + 1
        obs = np.float32([self.level, self.goal, self.time % 24])
        return obs, -abs(self.goal - self.level), False, self.time == self.length, {}


def on_spaces(rules, space=None, names=("a", "b", "c"), action_names=("no", "yes")):
    space = space or spaces.Box(0, 10, (3,))
    env = SimpleNamespace(observation_space=space, action_space=spaces.Discrete(2))
    return ShortPolicy(env, rules, {"names": names, "action_names": action_names})


def drawn(policy, *axes):
    """The axes, and each cell's x, y and shade."""
    ax = policy.plot(*axes, ax=Figure().subplots())
    (left, right, low, high), shades = ax.images[0].get_extent(), ax.images[0].get_array()
    centres = (np.arange(len(shades)) + 0.5) / len(shades)
    return ax, *np.meshgrid(left + (right - left) * centres, low + (high - low) * centres), shades


def held(ax):
    pairs = (pair.split(" = ") for pair in ax.get_title().removeprefix("held at ").split(", "))
    return {name: float(value) for name, value in pairs}


def episode(*arguments, **reset):
    """Each panel by its name: a curve's values, or the steps of each lane by its text."""
    figure, panels = plot_episode(*arguments, **reset, figure=Figure()), {}
    for ax in figure.axes:
        panels[ax.get_ylabel()] = {
            text.get_text(): [
                step
                for path in bars.get_paths()
                for step in range(*map(int, path.get_extents().intervalx))
            ]
            for text, bars in zip(ax.texts, ax.collections, strict=True)
        } or ax.patches[0].get_data().values
    return panels


def test_derived_inputs_follow_the_axes_and_memory_is_held_where_the_title_says():
    ax, level, goal, flow = drawn(ShortPolicy(Tank(), PI), "level", "obs[1]")
    assert (ax.get_xlabel(), ax.get_ylabel(), [*held(ax)]) == ("level", "goal", ["drift"])
    amount = np.clip(0.2 * (goal - level) + 0.05 * held(ax)["drift"], -1, 1)
    np.testing.assert_allclose(flow, np.where(level > 6, -1, amount), atol=1e-9)


def test_derived_inputs_can_be_the_axes():
    ax, error, drift, flow = drawn(ShortPolicy(Tank(), PI), 3, "drift")
    assert (ax.get_xlabel(), ax.get_ylabel(), [*held(ax)]) == ("error", "drift", ["level"])
    np.testing.assert_allclose(flow, np.clip(0.2 * error + 0.05 * drift, -1, 1), atol=1e-9)


def test_the_usual_axes_weigh_most_and_are_not_made_of_each_other():
    ax = drawn(ShortPolicy(Tank(), PI))[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("level", "drift")


def test_a_sum_is_held_if_its_memory_was_not_seen_apart():
    policy = on_spaces("s = 2 total(c)\nif a + s > 12: yes\notherwise: no")
    policy.seen = Seen.of("abcs", np.array([[0.5, 0, 1, 8], [9.5, 1, 1, 8]]))
    ax, a, _, shades = drawn(policy, "a", "b")
    assert held(ax) == {"s": 8} and (shades == (a > 4)).all()


def test_the_dots_are_a_fair_sample_and_the_env_is_put_back():
    (env := Tank()).reset(seed=1, options={"level": 3})
    hours = drawn(ShortPolicy(env, PI), "hour", "level")[0].lines[0].get_xdata()
    counts = np.bincount(hours.astype(int))
    assert len(counts) == 24 and counts.min() > 8 and counts.max() < 36
    assert (env.level, env.time) == (3, 0)


def test_without_an_env_the_declared_bounds_serve():
    ax, a, b, shades = drawn(on_spaces("if a - b + c > 7.01: yes\notherwise: no"), 0, 1)
    assert held(ax) == {"c": 5} and not ax.lines and (shades == (a - b > 2.01)).all()
    assert [text.get_text() for text in ax.get_legend().texts] == ["no", "yes"]
    ax, a, _, shades = drawn(on_spaces("if a is 3: yes\notherwise: no", spaces.Discrete(6), ["a"]))
    assert (shades == (abs(a - 3) < 0.5)).all() and not len(ax.get_yticks())


def test_bad_axes_and_missing_ranges_are_named():
    rules = "if a > 1: yes\notherwise: no"
    for policy, axes, cause in [
        (ShortPolicy(Tank(), PI), ["drfit"], "did you mean 'drift'"),
        (on_spaces(rules), [3], "no input 3"),
        (on_spaces(rules), ["a", "obs[0]"], "both axes are 'a'"),
        (on_spaces(rules, Tank.observation_space), [], "needs a range for a,"),
    ]:
        with pytest.raises(ValueError, match=cause):
            drawn(policy, *axes)


def test_names_are_never_read_as_formulas():
    names = {"names": [f"${name}^^$" for name in "abcd"], "action_names": ["$x^^$", "$y^^$"]}
    rules = "if obs[0] + obs[1] + obs[2] + obs[3] > 0: 1\notherwise: 0"
    policy = ShortPolicy(gym.make("CartPole-v1", max_episode_steps=3), rules, names)
    for figure in drawn(policy)[0].figure, plot_episode(policy, policy.env, figure=Figure()):
        figure.savefig(io.BytesIO(), dpi=20)


def test_the_worst_episode_is_shown_step_by_step():
    policy = ShortPolicy(env := Tank(), PI)
    scores = evaluate(policy, env, 10)
    panels = episode(policy, env, **scores.worst_reset)
    assert [*panels] == ["level", "goal", "hour", "error", "drift", "flow", "reward", "rule"]
    assert panels["reward"].sum() == pytest.approx(scores.worst_return)
    np.testing.assert_allclose(panels["error"], panels["goal"] - panels["level"])
    np.testing.assert_allclose(np.diff(panels["level"]), panels["flow"][:-1], atol=1e-5)
    guard, other = PI.splitlines()[2:]
    assert panels["rule"][guard] == np.flatnonzero(panels["level"] > 6).tolist() != []
    assert panels["rule"][other] == np.flatnonzero(panels["level"] <= 6).tolist()


def test_an_episode_keeps_the_wrappers_the_time_limit_and_the_units_of_the_env():
    env = gym.wrappers.TransformReward(Tank(1200), lambda reward: 7.0)
    panels = episode(lambda obs: 0.5, env, options={"level": 3})
    assert set(panels["reward"]) == {7}
    assert [*panels] == ["level", "goal", "hour", "flow", "reward"]
    np.testing.assert_allclose(panels["level"], 3 + 0.5 * np.arange(1200))
    env = gym.wrappers.NormalizeObservation(Tank())
    panels = episode(ShortPolicy(env, "always: flow = 0"), env, options={"level": 3})
    np.testing.assert_allclose(panels["level"], 3, atol=1e-3)


def test_agents_are_shown_with_a_rule_only_if_they_are_lists():
    panels = episode(ZCS("Multiplexer6-v0", seed=0), "Multiplexer6-v0")
    assert "rule" not in panels and sorted(panels["action"].values()) == [[], [0]]
    agent = ControlLCS(Tank(), rules="always: flow = 0.5", guards="if level > 2.9: flow = 0")
    lanes = episode(agent, Tank(5), options={"level": 2})["rule"]
    assert lanes == {"if level > 2.9: flow = 0": [2, 3, 4], "otherwise: flow = 0.5": [0, 1]}


def test_of_many_inputs_those_that_the_rules_read_are_kept():
    wide = spaces.Box(-np.inf, np.inf, (30,))
    env = gym.wrappers.TransformObservation(Tank(3), lambda obs: np.tile(obs, 10), wide)
    figure = plot_episode(ShortPolicy(env, "always: flow = obs[28]"), env, figure=Figure())
    assert [ax.get_ylabel() for ax in figure.axes[21:25]] == [
        "obs[27]",
        "obs[28]",
        "obs[29]",
        "flow",
    ]
    assert "6 more inputs" in figure.axes[0].get_title("left")
