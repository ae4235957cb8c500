"""PlanningLCS against value iteration and the true dynamics."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents import PlanningLCS, evaluate
from lcs_agents.engine.bits import unpack
from methods.worlds import Corridor, Tangle, as_bits, matches

anticipating = partial(PlanningLCS, anticipate=True)


def value_iteration(env, gamma):
    payoffs = np.zeros(env.pays.shape)
    for _ in range(500):
        payoffs = env.pays + gamma * ~env.ends * payoffs.max(axis=1)[env.leads_to]
    return payoffs


def stored_payoffs(agent):
    store = agent.buffer
    situations = unpack(store.situations[: store.counters["states"][0]], store.length)
    return {
        "".join(map(str, s)): store.transitions["payoff"][:, p] for p, s in enumerate(situations)
    }


def false_effects(agent, log):
    """The logged steps of which some rule expected something else."""
    rules, wrong = agent.rules, set()
    for step in set(log):
        own = [r for r in rules if r.action == step.action and matches(r.condition, step.before)]
        for rule in own:
            expected = [b if e == "#" else e for b, e in zip(step.before, rule.effect, strict=True)]
            if "".join(expected) != step.after:
                wrong.add(step)
    return wrong


@pytest.mark.parametrize("method", [PlanningLCS, anticipating])
@pytest.mark.parametrize(("seed", "bits", "gamma"), [(0, 5, 0.9), (1, 70, 0.5), (2, 130, 0.95)])
def test_payoffs_and_choices_are_those_of_value_iteration(method, seed, bits, gamma):
    env = Tangle(seed, bits, actions=3, situations=20)
    agent = method(env, gamma=gamma, seed=seed).learn(1500)
    best, stored = value_iteration(env, gamma), stored_payoffs(agent)
    assert np.array([stored[name] for name in env.names]) == pytest.approx(best, abs=0.01)
    choices = agent.predict(np.array(env.views))[0]
    assert best[range(len(best)), choices] == pytest.approx(best.max(axis=1), abs=0.02)


def test_payoffs_of_chance_steps_approach_their_expectation():
    env = Tangle(0, situations=6, slip=0.3)
    agent, payoffs = PlanningLCS(env, gamma=0.5, seed=0).learn(6000), np.zeros(env.pays.shape)
    for _ in range(50):
        sure = env.pays + 0.5 * ~env.ends * payoffs.max(axis=1)[env.leads_to]
        payoffs = 0.7 * sure + 0.3 * sure.mean(axis=0)
    stored = stored_payoffs(agent)
    values = [stored[name].max() for name in env.names]
    assert values == pytest.approx(payoffs.max(axis=1), abs=0.08)


@pytest.mark.parametrize(("cut", "expected"), [(False, [0.5, 1]), (True, [2 / 3, 4 / 3])])
def test_truncation_bootstraps_and_termination_does_not(cut, expected):
    agent = PlanningLCS(Corridor(["0", "1", "0"], [0, 1], cut), gamma=0.5, seed=0).learn(50)
    stored = stored_payoffs(agent)
    assert [stored["0"][0], stored["1"][0]] == pytest.approx(expected, abs=1e-3)


def test_a_changed_world_is_relearned():
    env = Tangle(0, actions=3)
    agent = PlanningLCS(env, gamma=0.5, exploration=0.3, seed=0).learn(1000)
    for _change in range(2):
        env.pays = -env.pays
        best, choices = value_iteration(env, 0.5), agent.learn(4000).predict(np.array(env.views))[0]
        assert best[range(len(best)), choices] == pytest.approx(best.max(axis=1), abs=0.1)


@pytest.mark.parametrize("bits", [6, 70])
def test_anticipation_foresees_every_step_that_it_has_taken(bits):
    env = Tangle(0, bits, actions=3, situations=25)
    agent = anticipating(env, seed=0).learn(1500)
    assert not false_effects(agent, env.log)
    assert {rule.strength for rule in agent.rules} == {1}
    for situation in env.names:
        assert {rule.action for rule in agent.explain(as_bits(situation)).rules} == {0, 1, 2}


def test_anticipation_invents_no_effect_when_situations_are_evicted():
    env = Tangle(0, bits=40, situations=150)
    agent = anticipating(env, replay_size=64, seed=0).learn(3000)
    flips = {tuple(as_bits(step.before) != as_bits(step.after)) for step in env.log}
    assert {tuple(symbol != "#" for symbol in rule.effect) for rule in agent.rules} <= flips
    assert {rule.strength for rule in agent.rules} == {1}


@pytest.mark.parametrize("method", [PlanningLCS, anticipating])
def test_the_rules_alone_hold_the_policy(method):
    agent = method("Maze5-v0", seed=0).learn(2000)
    heir = method("Maze5-v0", rules=agent.rules)
    assert heir.buffer.counters["states"] == 0
    score = evaluate(heir, "Maze5-v0")
    assert score == evaluate(agent, "Maze5-v0")
    assert score.mean_steps <= 1.05 * gym.make("Maze5-v0").unwrapped.optimal_steps
    anything = np.random.default_rng(0).integers(2, size=(500, 18))
    assert heir.predict(anything)[0].tolist() == agent.predict(anything)[0].tolist()


def test_a_multiplexer_is_answered_well_while_it_is_learned_exactly():
    agent = PlanningLCS("Multiplexer11-v0", seed=0).learn(700)
    assert np.mean([episode["r"] for episode in agent.ep_info_buffer]) > 0.7
    rules = agent.learn(5000).rules
    for action in (0, 1):  # each has its 16 exact rules, of 4 positions
        own = [rule for rule in rules if rule.action == action]
        assert len(own) >= 16 and all(len(r.condition.replace("#", "")) == 4 for r in own)


def test_more_questions_do_not_undo_what_was_learned():
    agent = PlanningLCS("Multiplexer20-v0", seed=2).learn(1500)
    for _ in range(8):
        agent.learn(500, reset_num_timesteps=False)
        assert evaluate(agent, "Multiplexer20-v0").success_rate >= 0.97


@pytest.mark.parametrize(
    ("declared", "settings", "shares"),
    [(True, {}, True), (True, {"share_across_vital": False}, False), (False, {}, False)],
)
def test_experience_is_shared_only_across_a_declared_vital_bit(declared, settings, shares):
    env = gym.make("Wood1-v0", body={"start": 154})
    if not declared:
        space = gym.spaces.Dict(view=gym.spaces.MultiBinary(16), vital=gym.spaces.Discrete(2))
        env = gym.wrappers.TransformObservation(
            env, lambda obs: {"view": obs[:16].astype(np.int8), "vital": int(obs[16])}, space
        )
    agent = PlanningLCS(env, seed=0, **settings).learn(300)
    twins = agent.buffer.states["twin"][: agent.buffer.counters["states"][0]]
    assert "vital" in agent.bit_names
    assert (twins != np.arange(len(twins))).any() == shares
