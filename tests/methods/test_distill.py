"""`distill`: teachers of every kind, what comes back, and what `agreement` says of it."""

import re
import runpy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from scipy.optimize import approx_fprime
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from control_envs import Pump, Quadrants
from lcs_agents import ControlLCS, PlanningLCS, ShortPolicy, distill, evaluate, load
from lcs_agents.cli import main
from lcs_agents.cli.distill import load_model
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.imitation import Imitation
from lcs_agents.fitting.table import Table, Units, numbers_in

pytestmark = pytest.mark.filterwarnings("ignore:the teacher returned less")


class Tank(gym.Env):
    """Hold a level of some hundreds with a valve. It keeps every step that it is asked for."""

    observation_names, action_names = ("level", "wanted"), ("valve",)
    observation_space, action_space = spaces.Box(0, 1000, (2,)), spaces.Box(0, 10, (1,))
    steps, seeds = [], []  # on the class, where putting the env back leaves them

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        self.state, self.age = self.np_random.uniform(300, 700, 2), 0
        return np.float32(self.state), {}

    def step(self, action):
        self.steps.append((self.state[0], float(action[0])))
        self.state[0] += 8 * float(action[0]) - 40 + self.np_random.normal(0, 5)
        self.state, self.age = self.state.clip(0, 1000), self.age + 1
        return np.float32(self.state), -abs(np.diff(self.state)[0]), False, self.age == 20, {}


def distilled(teacher, env, steps=8000, **options):
    return distill(teacher, env, steps, **{"seed": 0, "progress_bar": False} | options)


def smooth(obs):
    return np.clip([5 + 5 * np.tanh((obs[1] - obs[0]) / 50)], 0, 10)


def alike(first, second, env, count=300):
    batch = np.array([env.reset(seed=seed)[0] for seed in range(count)])
    return np.isclose(first.predict(batch)[0], second.predict(batch)[0], atol=0.2).mean()


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (Tank, "always: valve = 0.02 wanted - 0.02 level + 5"),
        (Tank, "if level > 600: valve = 0\notherwise: valve = 0.01 wanted - 0.01 level + 6"),
        (Quadrants, "if obs[0] > 0.1 and obs[1] > -0.15: 1\notherwise: 0"),
        (lambda: gym.make("CartPole-v1"), "if obs[2] + 0.3 obs[3] > 0: 1\notherwise: 0"),
    ],
)
def test_a_short_list_comes_back(make, text):
    teacher = ShortPolicy(make(), text)
    policy = distilled(teacher, make(), 20_000)
    assert len(policy.rules) <= len(teacher.rules)
    assert numbers_in(policy.rules.rules) <= numbers_in(teacher.rules.rules)
    assert alike(policy, teacher, make()) > 0.95
    assert evaluate(policy, make()).mean_return >= evaluate(teacher, make()).interval[0]


@pytest.mark.parametrize(("task", "most"), [("Multiplexer6-v0", 5), ("Wood1-v0", 10)])
def test_bits_and_mazes_get_plain_rules(task, most):
    policy = distilled(PlanningLCS(task, seed=0).learn(4000), task, 10_000, max_rules=10)
    best = gym.make(task).unwrapped.optimal_return
    assert len(policy.rules) <= most and "+" not in str(policy.rules)
    assert evaluate(policy, task).mean_return >= 0.98 * best and "(exact)" in policy.agreement


@pytest.mark.parametrize("steps", [500, 1234, 6000])
def test_it_keeps_to_its_steps_and_reports_fresh_episodes(steps):
    Tank.steps.clear(), Tank.seeds.clear()
    policy = distilled(smooth, Tank(), steps)
    assert steps / 2 < len(Tank.steps) <= steps
    pattern = r"returns (\S+) \(95% interval (\S+) to (\S+)\) against its (\S+) .* same (\d+) "
    own, low, high, teachers, count = map(float, re.search(pattern, policy.agreement).groups())
    seeds = [seed for seed in dict.fromkeys(Tank.seeds) if Tank.seeds.count(seed) == 2]
    seeds = [seed for seed in seeds if abs(seed - Tank.seeds[-1]) <= count][: int(count)]
    assert len(seeds) == count  # each was played by those two, and by nothing else

    def returns(act):
        env, totals = Tank(), []
        for seed in seeds:
            obs, total = env.reset(seed=seed)[0], 0
            for _ in range(20):
                obs, reward, *_ = env.step(np.float32(act(obs)))
                total += reward
            totals.append(total)
        return np.mean(totals)

    assert low < own == pytest.approx(returns(lambda obs: policy.predict(obs)[0]), rel=1e-3)
    assert high > own and teachers == pytest.approx(returns(smooth), rel=1e-3)


def test_real_episodes_improve_on_a_poor_teacher():
    def sluggish(obs):
        return [5 + 2 * np.tanh((obs[1] - obs[0]) / 50)]

    policy = distilled(sluggish, Tank(), 30_000, max_rules=1)
    assert evaluate(policy, Tank()).mean_return > 0.9 * evaluate(sluggish, Tank()).mean_return


def test_a_seed_fixes_the_result_which_saves_and_goes_on_learning(tmp_path):
    env = Tank()
    before = env.reset(seed=3)[0]
    policy = distilled(smooth, env)
    assert np.array_equal(np.float32(env.state), before)
    assert policy.rules == distilled(smooth, Tank()).rules
    loaded = load(policy.save(tmp_path / "policy"))
    assert (loaded.rules, loaded.agreement) == (policy.rules, policy.agreement)
    assert "lies outside" in str(loaded.explain([5000, 500]))
    assert ControlLCS(Tank(), rules=policy).rules == policy.rules


def test_guards_bind_every_step_and_derived_inputs_are_used():
    inputs, guards = (
        "error = wanted - level\ndrift = total(error, 500)",
        "if level > 650: valve = 0",
    )
    teacher = ShortPolicy(Tank(), inputs + "\nalways: valve = 0.01 error + 0.005 drift + 5")
    Tank.steps.clear()
    policy = distilled(teacher, Tank(), inputs=inputs, guards=guards)
    levels, valves = np.array(Tank.steps).T
    assert (levels > 651).any() and not valves[levels > 651].any()
    *_, guard, rule = str(policy.rules).splitlines()
    assert guard == guards and "0.005 drift" in rule and "under the guards" in policy.agreement


def test_masks_are_obeyed_and_learned():
    policy = distilled(Pump(), Pump(), 15_000, max_terms=1)  # it asserts that an action is allowed
    assert str(policy.rules).endswith("otherwise: pump") and "+" not in str(policy.rules)
    assert evaluate(policy, Pump()).mean_return > 0.95 * evaluate(Pump(), Pump()).mean_return
    assert [policy.predict([1200, 0.03, 12, 230, stock])[0] for stock in (0, 1)] == [2, 1]


def test_an_action_without_bounds():
    env = Tank()
    env.action_space = spaces.Box(-np.inf, np.inf, (1,))
    policy = distilled(lambda obs: [5 + (obs[1] - obs[0]) / 10], env)
    assert str(policy.rules) == "always: valve = -0.1 level + 0.1 wanted + 5"


def normalised_teacher(folder):
    """A linear PPO, which opens the valve by the gap in standard units."""
    env = VecNormalize(DummyVecEnv([Tank]), training=False)
    env.obs_rms.mean[:], env.obs_rms.var[:] = [400, 500], 100**2
    model = sb3.PPO("MlpPolicy", env, policy_kwargs={"net_arch": []})
    weights = {"weight": torch.tensor([[-2.0, 2.0]]), "bias": torch.tensor([7.0])}
    model.policy.action_net.load_state_dict(weights)
    model.save(folder / "model")
    env.save(folder / "statistics.pkl")
    return model, env


IN_ITS_OWN_UNITS = "always: valve = -0.02 level + 0.02 wanted + 5"


def test_a_teacher_under_vecnormalize_gives_rules_in_the_envs_units(tmp_path):
    model, env = normalised_teacher(tmp_path)
    for teacher, given in (model, Tank()), (model, env), (sb3.PPO.load(tmp_path / "model"), env):
        assert str(distilled(teacher, given, 3000).rules) == IN_ITS_OWN_UNITS


def test_a_teacher_that_does_worse_than_nothing_is_warned_of():
    with pytest.warns(UserWarning, match="VecNormalize"):
        distilled(lambda obs: [-1.0], TimeLimit(gym.make("MountainCarContinuous-v0"), 20), 1000)


def test_the_command(tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        assert main(f"distill {line} --env Tank-v0 --steps 3000".split()) == status
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(gym.registry, "Tank-v0", gym.envs.registration.EnvSpec("Tank-v0", Tank))
    normalised_teacher(tmp_path)
    out, err = run("model --vec-normalize statistics.pkl --out tank.py --save short")
    assert out == IN_ITS_OWN_UNITS + "\n" and "pickled code" in err and "3000/3000" in err
    assert runpy.run_path("tank.py")["act"]([500, 550]) == pytest.approx([6])
    assert load("short").env_recipe["id"] == "Tank-v0"
    for line, cause in [
        ("model --out tank.py", "--force"),
        ("model --save model --force", "would replace the model"),
        ("model --out rules.csv", ".txt, .py or .c"),
        ("model --vec-normalize tank.py", "no VecNormalize"),
        ("short", "no model of Stable-Baselines3"),
        ("missing", "missing.zip"),
    ]:
        assert cause in run(line, status=1).err


@pytest.mark.parametrize(
    "name",
    [
        "A2C",
        "PPO",
        "DQN",
        "SAC",
        "TD3",
        "DDPG",
        "TRPO",
        "TQC",
        "QRDQN",
        "ARS",
        "CrossQ",
        "MaskablePPO",
        "RecurrentPPO",
    ],
)
def test_the_command_loads_a_model_of_any_algorithm(name, tmp_path):
    env = gym.make("CartPole-v1" if "DQN" in name or "Mask" in name else "Pendulum-v1")
    kind = getattr(sb3, name, None) or getattr(sb3_contrib, name)
    model = kind("MlpLstmPolicy" if name == "RecurrentPPO" else "MlpPolicy", env)
    model.save(tmp_path / "model")
    obs = env.reset(seed=0)[0]
    loaded = load_model(tmp_path / "model.zip", env)
    assert loaded.predict(obs, deterministic=True)[0] == model.predict(obs, deterministic=True)[0]


def test_a_recurrent_teacher_is_asked_step_by_step():
    model = sb3_contrib.RecurrentPPO("MlpLstmPolicy", Tank(), policy_kwargs={"lstm_hidden_size": 4})
    shapes, predict = set(), model.policy.predict
    model.policy.predict = lambda obs, *others: shapes.add(obs.shape) or predict(obs, *others)
    distilled(model, Tank(), 600)
    assert shapes == {(2,)}


@pytest.mark.parametrize(
    ("teacher", "env", "options", "cause"),
    [
        (smooth, Tank(), {"steps": 100}, "steps is 100, and an episode takes"),
        (smooth, Tank(), {"max_rules": 0}, "max_rules"),
        (smooth, Tank(), {"guards": "if depth > 1: valve = 0"}, "depth"),
        (sb3.PPO, Tank(), {}, "no predict method"),
        (lambda obs: [1, 2], Tank(), {}, "the function gave"),
        (ShortPolicy(Quadrants(), "always: 1"), Pump(), {}, "shape"),
        (smooth, VecFrameStack(DummyVecEnv([Tank]), 2), {}, "one env at a time"),
        (smooth, gym.wrappers.FrameStackObservation(Tank(), 300), {}, "600 numbers"),
    ],
)
def test_what_cannot_be_served_is_refused(teacher, env, options, cause):
    with pytest.raises(ValueError, match=cause):
        distilled(teacher, env, **options)


@pytest.mark.parametrize("outputs", [0, 2])
def test_the_softened_lists_gradient(outputs):
    rng = np.random.default_rng(0)
    states, masks = rng.normal(size=(200, 3)), rng.random((200, 3 * (not outputs))) < 0.8
    actions = rng.uniform(-1, 1, (200, 2)) if outputs else rng.integers(3, size=200)
    units = Units(np.zeros(3), np.ones(3), np.zeros(outputs), np.ones(outputs), np.zeros(3, bool))
    judge = Imitation(Demonstrations(states, masks, actions), units, 8, None, rng)
    weights = rng.normal(0, 0.15 if outputs else 1, (3 + 3 * outputs, 4))
    table = Table(weights, (2, 1, 0), (-1,) * 3 if outputs else (1, 2, 0), outputs)

    def surprise(flat):
        return judge._surprise(table, flat.reshape(weights.shape), 0.5)[0]

    expected = approx_fprime(weights.ravel(), surprise, 1e-3)
    assert judge._surprise(table, weights, 0.5)[1].ravel() == pytest.approx(expected, abs=3e-3)
