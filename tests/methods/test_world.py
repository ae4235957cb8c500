"""The compiled tasks against the same tasks stepped through Gymnasium."""

import gymnasium as gym
import pytest

from lcs_agents import BucketBrigadeLCS, PlanningLCS
from lcs_agents.training.compiled import TaskRunner


@pytest.mark.parametrize(
    ("task_id", "options"),
    [
        ("Wood1-v0", {"reward": "food", "observe_body": False}),
        ("Woods2-v0", {"noise": 0.1, "slip": 0.5}),
        ("Tolman1-v0", {"slip": 1.0, "body": {"start": 21.5, "threshold": 10}}),
        ("Hunger-v0", {"reward": "food", "slip": 0.2}),
        ("Multiplexer11-v0", {"order": "wilson", "questions": 30}),
        ("Multiplexer6-v0", {"questions": 9, "max_episode_steps": 4}),
        ("Multiplexer11-v0", {"layered": True, "questions": 3}),
        ("Parity-v0", {"bits": 70, "relevant": 66}),
        ("Majority-v0", {"bits": 9, "relevant": 4}),
        ("Carry-v0", {"bits": 8, "questions": 4}),
        ("Wood1-v0", {"meals": 3, "noise": 0.05}),
        ("Forage-v0", {}),
        ("Multiplexer135-v0", {"questions": 3}),
        ("Multiplexer264-v0", {"order": "wilson", "observe_body": False}),
    ],
)
@pytest.mark.parametrize("method", [PlanningLCS, BucketBrigadeLCS])
def test_rules_and_task_end_up_the_same(method, task_id, options):
    envs = gym.make(task_id, **options), gym.Wrapper(gym.make(task_id, **options))
    compiled, general = (method(env, memory=True, seed=3).learn(300) for env in envs)
    assert isinstance(compiled.runner, TaskRunner)
    assert not isinstance(general.runner, TaskRunner)
    assert compiled.rules == general.rules
    one, other = (env.unwrapped for env in envs)
    getattr(other, "give_back_draws", list)()
    assert (one.energy, one.np_random.random()) == (other.energy, other.np_random.random())
