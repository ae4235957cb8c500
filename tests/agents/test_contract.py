"""What every agent must do. A new method, preset or memory is tested by being exported."""

import _thread
import copy
import pickle
import signal
import threading
from collections import Counter
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import lcs_agents
from control_envs import NOT_YET
from lcs_agents import Agent, ControlLCS, RuleAgent, evaluate, load
from lcs_agents.encoding.features import matches
from lcs_agents.methods.control.rounds import FIRST_ROUND
from lcs_agents.training.compiled import TaskRunner

METHODS = [
    kind
    for kind in map(vars(lcs_agents).get, lcs_agents.__all__)
    if isinstance(kind, type) and issubclass(kind, Agent) and hasattr(kind, "Settings")
]
VARIANTS = {}
for method in METHODS:
    VARIANTS[method.__name__] = partial(method)
    for preset in method.Settings.PRESETS:
        VARIANTS[f"{method.__name__}-{preset}"] = partial(method, preset=preset)
    for switch in sorted({"memory", "anticipate"}.intersection(method.Settings.names())):
        VARIANTS[f"{method.__name__}-{switch}"] = partial(method, **{switch: True})
VARIANTS["ControlLCS"] = partial(ControlLCS, effort=0.01, horizon=20, threads=1)  # for speed

pytestmark = pytest.mark.filterwarnings("ignore:.*learns only from positive rewards", NOT_YET)


@pytest.fixture(params=VARIANTS, scope="module")
def make(request):
    return VARIANTS[request.param]


@pytest.fixture(scope="module")
def original(make):
    return make("Wood1-v0", seed=1).learn(1500)


def on_the_engine(test):
    """For what only agents with conditions over bits do."""
    names = [name for name, make in VARIANTS.items() if issubclass(make.func, RuleAgent)]
    return pytest.mark.parametrize("make", names, indirect=True, scope="module")(test)


@pytest.fixture(autouse=True)
def short_plays(monkeypatch):
    monkeypatch.setattr("lcs_agents.rules.inputs.PLAYED_STEPS", 2000)


@pytest.fixture
def trained(original):
    return copy.deepcopy(original)


def enough(agent, steps):
    """A ControlLCS learns nothing before its first round."""
    return steps + FIRST_ROUND * isinstance(agent, ControlLCS)


def has_learned(agent):
    return agent.n_updates > 0 if isinstance(agent, ControlLCS) else agent.rule_count > 0


def start_observations(task_id="Wood1-v0"):
    env = gym.make(task_id)
    return np.array([env.reset(options=o)[0] for o in env.unwrapped.evaluation_starts()])


class Echo(gym.Env):
    """Shows samples of a space, checks each action, and can go wrong at one step."""

    def __init__(self, observation_space, action_space, fault=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.observation_space.seed(0)
        self.fault, self.steps = fault, 0

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        obs, reward = self.observation_space.sample(), float(self.steps % 3)
        if self.fault and self.steps == 20:
            obs, reward = self.fault(obs, reward)
        return obs, reward, self.steps % 7 == 0, self.steps % 11 == 0, {}


@on_the_engine
@pytest.mark.parametrize(
    ("task_id", "options"),
    [
        ("Wood1-v0", {}),
        ("Maze4-v0", {"slip": 0.2, "noise": 0.01, "max_episode_steps": 9}),
        ("Hunger-v0", {}),
        ("Multiplexer6-v0", {"questions": 5}),
        ("Multiplexer70-v0", {}),
    ],
)
def test_the_compiled_loop_and_the_general_way_agree(make, task_id, options):
    compiled = make(gym.make(task_id, **options), seed=2)
    general = make(gym.Wrapper(gym.make(task_id, **options)), seed=2)
    assert isinstance(compiled.runner, TaskRunner)
    assert not isinstance(general.runner, TaskRunner)
    for agent in (compiled, general):
        agent.learn(151).learn(100, reset_num_timesteps=False).learn(99)
    assert compiled.rules == general.rules
    assert compiled.num_timesteps == general.num_timesteps == 99


def test_callbacks_bars_and_pauses_do_not_change_what_is_learned(make, original):
    agent = make("Wood1-v0", seed=1).learn(333, progress_bar=True)
    agent.learn(500, lambda *_: True, reset_num_timesteps=False)
    assert agent.learn(667, reset_num_timesteps=False).rules == original.rules
    assert agent.num_timesteps == 1500


@on_the_engine
def test_a_trace_learns_the_same_and_its_payments_add_up(trained):
    twin, before = copy.deepcopy(trained), trained.rules
    trace = trained.trace(60)
    assert trained.rules == twin.learn(60, reset_num_timesteps=False).rules
    assert trained.num_timesteps == trace[-1].number == 1560
    change = Counter()
    for sign, rules in ((-1, before), (1, trained.rules)):
        for rule in rules:
            change[rule.text] += sign * rule.strength
    for step in trace:
        assert all(matches(rule.condition, step.situation) for rule in step.matching)
        assert step.winner is None or step.winner.action == step.action
        for payment in step.payments:
            change[payment.rule.text] -= payment.amount
    assert max(map(abs, change.values())) < 1e-7
    assert "step 1501: go " in str(trace)
    assert trained.rules == before or any(step.payments for step in trace)


def test_agents_share_no_random_state(make, original):
    agent, other = make("Wood1-v0", seed=1), make("Wood1-v0", seed=2)
    global_state = np.random.get_state()[1].copy()
    for _ in range(3):
        other.learn(500, reset_num_timesteps=False)
        agent.learn(500, reset_num_timesteps=False)
    assert agent.rules == original.rules
    if isinstance(agent, ControlLCS):  # in a maze its rules may still be one constant action
        own, same, others = (each.arrays()["steps"].tobytes() for each in (agent, original, other))
        assert own == same != others
    else:
        assert agent.rules != other.rules
    assert np.array_equal(np.random.get_state()[1], global_state)


def test_predict_explain_and_compact_change_nothing(trained):
    twin, batch = copy.deepcopy(trained), start_observations()
    expected = [trained.predict(obs)[0] for obs in batch]
    frozen = batch.copy()
    frozen.flags.writeable = False
    for form in (frozen, np.asfortranarray(batch), batch.astype(np.float64), batch.tolist()):
        assert trained.predict(form)[0].tolist() == expected
        assert set(trained.predict(form, deterministic=False)[0]) <= set(range(8))
    trained.explain(batch[0])
    if isinstance(trained, RuleAgent) and not trained.has_memory:
        trained.compact()
    for agent in (trained, twin):
        agent.learn(500, reset_num_timesteps=False)
    assert trained.rules == twin.rules


def test_a_loaded_agent_goes_on_as_the_saved_one(trained, tmp_path):
    batch = np.tile(start_observations(), (4, 1))
    trained.predict(batch, deterministic=False)
    loaded = load(trained.save(tmp_path / "agent"), env="Maze4-v0")
    trained.set_env("Maze4-v0")
    assert type(loaded) is type(trained)
    for name in ("settings", "seed", "preset", "num_timesteps", "encoding", "actions", "rules"):
        assert getattr(loaded, name) == getattr(trained, name)
    draws = [agent.predict(batch, deterministic=False)[0].tolist() for agent in (loaded, trained)]
    assert draws[0] == draws[1]
    assert loaded.learn(1000).rules == trained.learn(1000).rules


def test_a_pickled_agent_goes_on_in_mid_episode(trained):
    twin = pickle.loads(pickle.dumps(trained))
    for agent in (trained, twin):
        agent.learn(200, reset_num_timesteps=False)
    assert twin.rules == trained.rules


@on_the_engine
@pytest.mark.parametrize("export", ["to_csv", "to_json"])
def test_an_agent_built_from_an_export_acts_the_same(make, original, export, tmp_path):
    getattr(original.rules, export)(tmp_path / "rules")
    rebuilt = make("Wood1-v0", rules=tmp_path / "rules")
    assert rebuilt.rules == original.rules
    assert evaluate(rebuilt, "Maze5-v0") == evaluate(original, "Maze5-v0")


@on_the_engine
def test_explain_lists_the_matching_rules_and_adds_up_their_votes(original):
    env, rules, state = gym.make("Wood1-v0"), original.rules, None
    obs, _ = env.reset(seed=0)
    for _ in range(8):
        explanation = original.explain(obs, state)
        action, state = original.predict(obs, state)
        matching = [rule for rule in rules if matches(rule.condition, explanation.situation)]
        assert explanation.action == action
        assert sorted(r.text for r in explanation.rules) == sorted(r.text for r in matching)
        assert f"'{original.actions.names[action]}" in explanation.reason
        assert explanation.reason in str(explanation)
        if explanation.votes:
            first = explanation.rules[0]
            own = [r for r in matching if (r.action, r.message) == (first.action, first.message)]
            votes = [original.vote_of(rule) for rule in own]
            if original.VOTING == "mean":
                expected = np.average(votes, weights=[rule.fitness for rule in own])
            elif first.figures.get("exception"):
                expected = original.vote_of(first)
            else:
                expected = {"max": max, "sum": sum}[original.VOTING](votes)
            assert first.action == action
            assert max(explanation.votes.values()) == pytest.approx(expected)
        obs, _, terminated, _, _ = env.step(action)
        if terminated:
            obs, state = env.reset()[0], None


@on_the_engine
def test_compact_keeps_the_behaviour_with_fewer_rules(original, tmp_path):
    small = load(original.compact().save(tmp_path / "small"))
    assert type(small) is type(original)
    assert 0 < len(small.rules) == small.rule_count < len(original.rules)
    assert evaluate(small, "Wood1-v0") == evaluate(original, "Wood1-v0")
    assert ("every start" if original.has_memory else "every cell") in small.agreement
    small.set_env("Wood1-v0")
    assert small.learn(300).agreement == ""


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Discrete(5, start=-2), spaces.Discrete(3, start=10)),
        (spaces.MultiBinary([2, 2]), spaces.MultiDiscrete([2, 3], start=[1, -1])),
        (spaces.Box(-np.inf, np.inf, (2,)), spaces.MultiBinary(2)),
        (
            spaces.Dict(a=spaces.Box(0, 5, (2,), int), b=spaces.Tuple([spaces.Discrete(2)])),
            spaces.Discrete(1),
        ),
    ],
    ids=["Discrete", "MultiBinary", "Box", "Dict"],
)
def test_any_ordinary_env(make, observations, actions, tmp_path):
    env = Echo(observations, actions)
    agent = make(env, seed=0)
    assert agent.predict(observations.sample())[0] in actions
    agent.learn(steps := enough(agent, 60))
    assert env.steps == agent.num_timesteps == steps and has_learned(agent)
    loaded, obs = load(agent.save(tmp_path / "agent")), observations.sample()
    assert np.array_equal(loaded.predict(obs)[0], agent.explain(obs).action)
    if isinstance(agent, RuleAgent):
        reread = make(env, rules=str(agent.rules)).rules
        assert [rule.text for rule in reread] == [rule.text for rule in agent.rules]


def test_sb3_vector_envs_and_evaluation(make):
    agent = make("MlpPolicy", make_vec_env("Tolman1-v0", 3), seed=0)
    steps = enough(agent, 200)
    assert agent.learn(steps).num_timesteps == steps + -steps % 3 and has_learned(agent)
    mean, _ = evaluate_policy(agent, make_vec_env("Tolman1-v0", 2), n_eval_episodes=4)
    assert mean == pytest.approx(evaluate(agent, "Tolman1-v0").mean_return, abs=1e-5)


@pytest.mark.parametrize(
    "fault",
    [
        lambda obs, reward: (obs, np.nan),
        lambda obs, reward: (obs, -np.inf),
        lambda obs, reward: (obs, 1e308),
        lambda obs, reward: (obs * np.nan, reward),
        lambda obs, reward: (obs[:0], reward),
    ],
    ids=["NaN reward", "infinite reward", "huge reward", "NaN observation", "shape"],
)
def test_bad_steps_are_refused_before_they_reach_a_rule(make, fault, tmp_path):
    agent = make(Echo(spaces.Box(0, 1, (1,)), spaces.Discrete(2), fault), seed=0)
    with pytest.raises(ValueError, match=r"reward|NaN|shape"):
        agent.learn(100)
    assert agent.num_timesteps == 20
    assert has_learned(agent.learn(enough(agent, 30)))
    rules = load(agent.save(tmp_path / "agent")).rules  # which checks stored steps
    if isinstance(agent, RuleAgent):
        assert np.isfinite([[rule.strength, *rule.figures.values()] for rule in rules]).all()


@pytest.fixture
def heeding_ctrl_c():
    """A shell starts background jobs with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("heeding_ctrl_c")
@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "general"])
def test_ctrl_c_leaves_an_agent_that_can_be_saved(make, wrap, tmp_path):
    agent = make(wrap(gym.make("Wood1-v0")), seed=0)
    assert has_learned(agent.learn(enough(agent, 10)))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        agent.learn(10**12, reset_num_timesteps=False)
    loaded = load(agent.save(tmp_path / "agent"), "Wood1-v0")
    assert loaded.rules == agent.rules
    assert loaded.learn(5, reset_num_timesteps=False).num_timesteps == agent.num_timesteps + 5


@on_the_engine
def test_continuous_actions_are_refused_with_advice(make):
    with pytest.raises(ValueError, match=r"continuous.*ControlLCS.*wrapper"):
        make("Pendulum-v1")


def test_unfit_envs_are_refused_with_advice(make):
    with pytest.raises(ValueError, match=r"image.*Wrapper"):
        make(Echo(spaces.Box(0, 255, (84, 84, 3), np.uint8), spaces.Discrete(2)))
    with pytest.raises(ValueError, match="observation space"):
        make("Wood1-v0").set_env("Woods2-v0")
    with pytest.raises(ValueError, match="action space"):
        make("Wood1-v0").set_env(gym.make("CustomMaze-v0", layout=[".F"], moves=4))
