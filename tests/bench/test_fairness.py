"""Cases in which a comparison could favour one agent, or report a false number."""

import subprocess
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import WrapperSpec
from gymnasium.utils import EzPickle

from lcs_agents import PlanningLCS, evaluate
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.defaults import CLASSIFIER_SYSTEMS, TUNED
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.run import train
from lcs_agents.bench.sweep import plan
from lcs_agents.bench.tasks import Task
from lcs_gym import TASKS
from lcs_gym.mazes.maze import MazeEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*(positive rewards|Overriding|starves)")


class Policy:
    def __init__(self, choose):
        self.predict = lambda obs, state, episode_start, deterministic: (choose(obs), None)


class Naming(gym.Env):
    """Pays for naming the number shown. With `masked`, a forbidden action raises."""

    def __init__(self, observation_space, action_space, masked=False):
        self.observation_space, self.action_space = observation_space, action_space
        self.questions, self.lock, self.masked = "none of ours", threading.Lock(), masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = int(self.np_random.integers(3)) - 1
        self.mask = np.arange(-1, 2) != (self.number + 2) % 3 - 1
        self.obs = (
            (self.number, 0) if isinstance(self.observation_space, spaces.Tuple) else self.number
        )
        return self.obs, {"action_mask": self.mask} if self.masked else {}

    def step(self, action):
        assert action in self.action_space
        named = int(np.ravel(action)[0])
        assert not self.masked or self.mask[named + 1]
        return self.obs, float(named == self.number), True, False, {}


gym.register("Naming-v0", Naming, disable_env_checker=True)
THREE = spaces.Discrete(3, start=-1)


def test_each_task_gets_the_settings_that_suit_it():
    def settings(name, task_id, **own):
        return Agent(name, own).settings_on(gym.make(task_id))

    assert settings("dqn", "Maze5-v0")[0] == TUNED["dqn"]
    published, source = settings("ppo", "CartPole-v1", n_epochs=3)
    assert (published["gamma"], published["n_epochs"]) == (0.98, 3)
    assert source == "rl_zoo3's for CartPole-v1, changed as given"
    for name in ("dqn", "ppo", "q-learning"):
        assert settings(name, "Blackjack-v1")[0]["gamma"] == PlanningLCS.Settings().gamma
    for name, task_id in (("dqn", "MountainCar-v0"), ("ppo", "Acrobot-v1"), ("sac", "Pendulum-v1")):
        assert train(Agent(name), Task(task_id, episodes=1), 0, [8], deterministic=True).curve


def test_ppo_balances_the_pole():
    run = train("ppo", Task("CartPole-v1", episodes=10), 0, [20_000], deterministic=True)
    assert run.curve[-1].evaluation.mean_return > 350


@pytest.mark.parametrize(
    ("name", "observations", "actions", "masked"),
    [
        ("ppo", THREE, THREE, False),
        (
            "ppo",
            spaces.Tuple([THREE, spaces.Discrete(1)]),
            spaces.MultiDiscrete([3], start=[-1]),
            False,
        ),
        (
            "dqn",
            spaces.Tuple([THREE, spaces.Discrete(1)]),
            spaces.MultiDiscrete([3], start=[-1]),
            False,
        ),
        *(
            (name, THREE, THREE, True)
            for name in ("dqn", "ppo", "q-learning", "sb3_contrib:MaskablePPO")
        ),
    ],
)
def test_the_baselines_take_any_ordinary_spaces_and_masks(name, observations, actions, masked):
    options = {"observation_space": observations, "action_space": actions, "masked": masked}
    settings = {"n_steps": 256, "learning_rate": 0.0005} if ":" in name else {}
    run = train(
        Agent(name, settings), Task("Naming-v0", options), 0, [512 if name == "dqn" else 1024]
    )
    assert run.curve[-1].evaluation.mean_return == 1
    assert run.task.goal.random_return == pytest.approx(1 / (3 - masked), abs=0.05)


def test_an_agent_is_judged_by_its_better_way():
    task = Task("Woods101-v0", {"observe_body": False})
    (point,) = (run := train("ppo", task, 0, [6000])).curve
    assert point.sampled
    assert point.evaluation.mean_steps < 0.6 * evaluate(run.agent, task.make()).mean_steps
    assert not train("planning", "Wood1-v0", 0, [1000]).curve[0].sampled


def test_observations_are_normalised_as_in_training():
    normalised = WrapperSpec("NormalizeObservation", "gymnasium.wrappers:NormalizeObservation", {})
    entry = TASKS["Wood1-v0"]
    gym.register(
        "Scaled-v0",
        entry.entry_point,
        max_episode_steps=50,
        kwargs=entry.kwargs,
        additional_wrappers=(normalised,),
    )
    run = train("dqn", "Scaled-v0", 0, [1500])
    assert run.curve[-1].evaluation.mean_steps < 2
    assert evaluate(run.agent.model, "Scaled-v0") == run.curve[-1].evaluation


@pytest.mark.parametrize("name", [*CLASSIFIER_SYSTEMS, "q-learning"])
def test_no_action_is_favoured_for_its_number(name):
    """Nothing ever pays, so every choice is a tie."""
    env = gym.make(
        "CustomMaze-v0", layout=["S.......F"], moves=4, reward="food", max_episode_steps=3
    )
    obs = env.reset(seed=0)[0]
    agents = [
        Agent(name, {"initial_value": 0} if name == "q-learning" else {})
        .build(lambda: env, seed, 0)
        .learn(30)
        for seed in range(80)
    ]
    chosen = [int(agent.predict(obs)[0]) for agent in agents]
    assert chosen == [int(agent.predict(obs)[0]) for agent in agents]
    if name == "control":  # the first action is often "do nothing", so it starts from that
        assert set(chosen) == {0}
    elif name != "acs2":  # which prefers the one move that changes what it sees
        assert np.bincount(chosen, minlength=4).min() >= 8


def test_a_wrapper_that_reads_its_env_is_played_on_that_env():
    base = gym.make("CustomMaze-v0", layout=["..F.."], moves=4)
    space = spaces.MultiDiscrete([1, 5])
    env = wrappers.TransformObservation(base, lambda _: np.array(base.unwrapped.position), space)
    scores = evaluate(Policy(lambda obs: 1 if obs[1] < 2 else 3), env)
    assert (scores.success_rate, scores.mean_steps, scores.exact) == (1, 1.5, False)


def test_a_changed_attribute_counts_and_the_env_is_put_back():
    class Prize(Naming, EzPickle):
        def __init__(self):
            Naming.__init__(self, THREE, THREE)
            EzPickle.__init__(self)
            self.prize, self.log = 1.0, []

        def step(self, action):
            self.log.append(action)
            return self.obs, self.prize, True, False, {}

    env = Prize()
    env.prize, log = 7.0, env.log
    env.reset(seed=1)
    before = env.np_random.bit_generator.state
    assert evaluate(Policy(lambda obs: 0), env).mean_return == 7
    assert env.log is log and not log and env.np_random.bit_generator.state == before


def test_an_env_with_a_physics_engine_can_be_trained_on_after_an_evaluation():
    agent = PlanningLCS("LunarLander-v3", seed=0).learn(50)
    assert evaluate(agent, agent.env, 2) == evaluate(agent, "LunarLander-v3", 2)
    assert not agent.runner.in_episode
    agent.learn(50, reset_num_timesteps=False)


def test_only_a_task_without_chance_is_exact():
    slipping = gym.make("Wood1-v0")
    slipping.set_wrapper_attr("slip", 0.5)
    for env in (wrappers.StickyAction(gym.make("Wood1-v0"), 0.5), slipping):
        assert not evaluate(Policy(lambda obs: 0), env).exact


def test_an_evaluation_is_no_day_in_tolmans_maze():
    task = Task("TolmanHonzik-v0", {"food_from_episode": 3}, episodes=40)
    rat, evaluator = PlanningLCS("TolmanHonzik-v0", seed=0).learn(3000), task.evaluator()
    first, second = evaluator(rat), evaluator(rat)
    assert first == second and first.success_rate == 1 and np.ptp(first.returns) == 0


class Generous(MazeEnv):
    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, 10 * reward, *rest


class Mapped(MazeEnv):
    def __init__(self):
        super().__init__(["..F"])


gym.register("Generous-v0", Generous, max_episode_steps=50, kwargs={"layout": ["..F"]})
gym.register("Mapped-v0", Mapped, max_episode_steps=50)


@pytest.mark.parametrize(
    ("task", "optimum", "has_bar"),
    [
        (Task("CustomMaze-v0", {"layout": ["S" + "." * 59 + "F"]}), None, False),
        (Task("Woods14-v0", {"body": {"start": 10}}), None, False),
        (Task("Multiplexer6-v0", {"questions": 20, "max_episode_steps": 5}), 5, True),
        (Task("CartPole-v1", {"max_episode_steps": 200}, episodes=2), None, False),
        (Task("Hunger-v0", {"max_episode_steps": 3}), 0.6, True),
        (Task("Generous-v0"), None, False),
        (Task("Mapped-v0"), 0.97, True),
        (
            Task("Wood1-v0", wrappers=[{"name": "ClipReward", "options": {"max_reward": 0.1}}]),
            None,
            False,
        ),
        (Task("CliffWalking-v1", episodes=1), -13, True),
    ],
    ids=lambda value: getattr(value, "id", ""),
)
def test_the_optimum_is_that_of_the_task_as_it_is_set(task, optimum, has_bar):
    assert (task.goal.optimal_return, task.goal.has_bar) == (pytest.approx(optimum), has_bar)


@pytest.mark.parametrize(
    ("task", "steps"), [(Task("Taxi-v4"), 15_000), (Task("Woods14-v0", episodes=3), 3000)]
)
def test_an_optimal_policy_meets_the_bar(task, steps):
    run = train("planning", task, 0, [steps], deterministic=True)
    assert run.curve[0].evaluation.mean_return == pytest.approx(task.goal.optimal_return, abs=0.1)
    assert run.steps_to_solve == steps


def test_what_an_id_stands_for_is_in_the_key(tmp_path):
    def key(**registration):
        gym.register("Changing-v0", **{"entry_point": MazeEnv} | registration)
        return plan(Experiment(["Changing-v0"], ["random"], 1))[0].key

    keys = [key(kwargs={"layout": [row]}) for row in ("S.F", "S..F")]
    keys += [key(kwargs={"layout": ["S.F"]}, max_episode_steps=9)]
    for row in ("S.F", "S..F"):
        (tmp_path / "map.txt").write_text(row)
        keys.append(key(kwargs={"layout": str(tmp_path / "map.txt")}))
        keys.append(key(entry_point=lambda row=row: MazeEnv([row])))
    assert len(set(keys)) == len(keys)
    assert key(kwargs={"layout": ["S.F"]}) == keys[0]


SCRIPT = """
import gymnasium as gym
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.sweep import sweep
from lcs_agents.bench.tabular import QLearning
from lcs_gym.mazes.maze import MazeEnv

class Short(MazeEnv): pass
class Mine(QLearning): pass
gym.register("Short-v0", "__main__:Short", max_episode_steps=9, kwargs={"layout": ["S.F"]})
results = sweep(Experiment(["Short-v0"], ["__main__:Mine"], 2, 500), jobs=2)
print(results.failures or results.to_frame().mean_steps.iloc[-1])
"""


def test_workers_know_what_a_script_defined(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "2.0\n", done.stderr
