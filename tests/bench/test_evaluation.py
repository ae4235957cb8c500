import random

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents.bench.run import train
from lcs_agents.bench.tabular import RandomPolicy
from lcs_agents.bench.tasks import Task
from lcs_agents.evaluation import evaluate


class Policy:
    def __init__(self, choose):
        self.choose, self.seen = choose, []

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        self.seen.append(obs)
        return self.choose(obs), None


EAST = 2
CORRIDOR = {"layout": ["...F"]}


def test_every_start_is_played_once():
    scores = evaluate(Policy(lambda obs: EAST), gym.make("CustomMaze-v0", **CORRIDOR))
    assert scores.exact
    assert scores.steps.tolist() == [3, 2, 1]
    assert (scores.mean_return, scores.success_rate) == (pytest.approx(1 - 2 * 0.02), 1)


@pytest.mark.parametrize("body", [{}, {"start": 10}], ids=["cut off", "starved"])
def test_never_finding_food_counts_the_step_limit(body):
    env = gym.make("CustomMaze-v0", layout=[".F."], body=body, max_episode_steps=30)
    scores = evaluate(Policy(lambda obs: EAST), env)
    assert (scores.steps.tolist(), scores.success_rate) == ([1, 30], 0.5)


def test_a_forager_that_starves_counts_its_life():
    env = gym.make("Forage-v0")
    scores = evaluate(RandomPolicy(env, 0), env, 10)
    assert scores.success_rate == 0
    assert scores.steps.max() < env.spec.max_episode_steps
    assert not Task("Forage-v0", episodes=1).goal.has_bar


def test_every_question_of_a_small_multiplexer_is_asked():
    policy = Policy(lambda obs: int(obs[3]))  # right for address 0, and otherwise by chance
    scores = evaluate(policy, "Multiplexer6-v0")
    assert len({obs.tobytes() for obs in policy.seen}) == len(policy.seen) == 64
    assert scores.exact
    assert scores.mean_return == scores.success_rate == 1 / 4 + 3 / 8


@pytest.mark.parametrize(
    ("env", "options", "episodes"),
    [("Multiplexer20-v0", {}, 1000), ("Wood1-v0", {"slip": 0.2}, 112), ("CartPole-v1", {}, 100)],
)
def test_a_sample_repeats_for_its_seed(env, options, episodes):
    first, again, other = (
        evaluate(Policy(lambda obs: 1), gym.make(env, **options), seed=seed) for seed in (0, 0, 1)
    )
    assert (len(first.returns), first.exact) == (episodes, False)
    assert first == again != other


def test_a_random_policy_scores_the_computed_random_return():
    scores = evaluate(RandomPolicy(gym.make("Wood1-v0"), 0), "Wood1-v0", 1600)
    error = scores.returns.std() / 40
    assert scores.mean_return == pytest.approx(Task("Wood1-v0").goal.random_return, abs=4 * error)


def test_memory_is_carried_through_an_episode_and_no_further():
    class Counter:
        def predict(self, obs, state, episode_start, deterministic):
            assert episode_start.tolist() == [state is None]
            return EAST if state else 0, (state or 0) + 1

    scores = evaluate(Counter(), gym.make("CustomMaze-v0", **CORRIDOR))
    assert scores.steps.tolist() == [4, 3, 2]


@pytest.mark.parametrize(
    ("agent", "env"), [("q-learning", "Blackjack-v1"), ("recurrent-ppo", "Multiplexer6-v0")]
)
def test_batches_score_as_single_observations_do(agent, env):
    learner = train(agent, Task(env, episodes=1), 0, [200]).agent

    class OneByOne:
        def predict(self, *args, **keywords):
            return learner.predict(*args, **keywords)

    assert evaluate(learner, env, 70) == evaluate(OneByOne(), env, 70)


def test_a_users_env_and_log_are_left_alone(tmp_path):
    from stable_baselines3.common.monitor import Monitor

    env = Monitor(gym.make("Wood1-v0", noise=0.1), str(tmp_path / "log"))
    twin = gym.make("Wood1-v0", noise=0.1)
    env.reset(seed=3), twin.reset(seed=3)
    evaluate(Policy(lambda obs: EAST), env, 5)
    assert np.array_equal(env.step(4)[0], twin.step(4)[0])
    env.close()
    assert len((tmp_path / "log.monitor.csv").read_text().splitlines()) == 2


def test_global_generators_are_left_alone():
    import torch

    def draws(between):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        between()
        return random.random(), np.random.rand(), torch.rand(1).item()

    noisy = Policy(lambda obs: int(random.random() + np.random.rand() + torch.rand(1)))
    assert draws(lambda: evaluate(noisy, "Wood1-v0")) == draws(lambda: None)


def test_a_task_without_a_limit_or_successes_still_ends():
    with pytest.warns(UserWarning, match="1 of 1 episodes were cut at 1,000 steps"):
        scores = evaluate(Policy(lambda obs: 0), "CliffWalking-v1", 1)
    assert (scores.mean_steps, scores.mean_return) == (1000, -1000)
    assert np.isnan(scores.success_rate)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="episodes is 0"):
        evaluate(Policy(int), "Wood1-v0", 0)
    with pytest.raises(ValueError, match="single Gymnasium Env"):
        evaluate(Policy(int), gym.make_vec("Wood1-v0", 2))
    with pytest.raises(ValueError, match="no predict method"):
        evaluate("xcs", "Wood1-v0")
