"""ControlLCS's networks and imagined episodes, against plain NumPy."""

from functools import cache

import numpy as np
import pytest

from control_envs import HASTY, NOT_YET, Ferry
from lcs_agents import ControlLCS, ShortPolicy
from lcs_agents.engine.jit import entry_point
from lcs_agents.engine.products import blocked, multiply
from lcs_agents.methods.control import imagination, network
from lcs_agents.methods.control.network import HIDDEN, MEMBERS, Examples, Network

pytestmark = pytest.mark.filterwarnings(NOT_YET)


def _product(vector, blocks, out):
    multiply(vector, blocks, out)


product = entry_point(_product, "test_products")


@pytest.mark.parametrize("shape", [(1, 1), (4, 32), (5, 33), (64, 64), (131, 97), (3, 0)])
def test_multiply_is_a_matrix_product(shape):
    rng = np.random.default_rng(0)
    matrix, blocks = (matrix := rng.normal(size=shape)), blocked(matrix)
    vector = rng.normal(size=blocks.shape[1]).astype(np.float32)
    out = np.full(len(blocks) * blocks.shape[2] + 5, 7, np.float32)
    product(vector, blocks, out)
    assert out[: shape[1]] == pytest.approx(vector[: shape[0]] @ matrix, abs=1e-4)
    assert not out[shape[1] : -5].any() and out[-5:].tolist() == [7] * 5


def plain_outputs(layers, inputs):
    hidden = inputs
    for layer in layers[:2]:
        hidden = hidden @ layer
        hidden = hidden * np.clip((hidden + 1) / 2, 0, 1)
        hidden[..., -1] = 1
    inputs = np.broadcast_to(inputs, (*hidden.shape[:-1], inputs.shape[-1]))
    return np.concatenate([hidden, inputs], axis=-1) @ layers[2]


def test_the_gradients_are_those_of_finite_differences():
    """With two amounts and one event."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(MEMBERS, 20, 4))
    targets, weights = rng.random((MEMBERS, 20, 3)), rng.integers(2, size=(MEMBERS, 20, 5))
    shapes = Network.shapes(Examples(inputs[0], targets[0], weights[0]))
    layers = [rng.normal(size=shape) / shape[1] ** 0.5 for shape in shapes]
    layers[2] /= 4  # so that no error is clipped
    fixed = plain_outputs(layers, inputs)

    def loss(layers):
        """Means and spreads each learn as if the other were fixed."""
        means, logs, odds = np.split(plain_outputs(layers, inputs), [2, 4], axis=-1)
        of_means = (means - targets[..., :2]) ** 2 / 2 / np.exp(fixed[..., 2:4])
        of_spreads = logs + ((fixed[..., :2] - targets[..., :2]) / np.exp(logs)) ** 2 / 2
        of_events = np.logaddexp(0, odds) - targets[..., 2:] * odds
        parts = of_means, network._SPREAD_WEIGHT * of_spreads, of_events
        return (np.concatenate(parts, axis=-1) * weights).sum()

    ensemble = Network(*map(np.float32, layers))
    assert ensemble(np.float32(inputs)) == pytest.approx(fixed, abs=1e-5)
    gradients = ensemble.gradients(*map(np.float32, (inputs, targets, weights)))
    for place in [0, 1, 2] * 4:
        move = 1e-7 * rng.normal(size=shapes[place])
        up, down = (
            loss([layer + sign * move if i == place else layer for i, layer in enumerate(layers)])
            for sign in (1, -1)
        )
        assert (gradients[place] * move).sum() == pytest.approx((up - down) / 2, rel=1e-3)


def test_training_finds_a_product_its_noise_and_an_event():
    rng = np.random.default_rng(0)
    inputs = np.float32(np.column_stack([rng.uniform(-1, 1, (2000, 2)), np.ones(2000)]))
    truth, event = 3 * inputs[:, 0] * inputs[:, 1], inputs[:, 0] > 0.5
    targets = np.float32(np.column_stack([rng.normal(truth, 0.2), event]))
    examples = Examples(inputs, targets, np.ones_like(inputs))
    untrained = Network.random(examples, rng)
    means, logs, odds = untrained.trained(examples, 300, rng)(inputs).T
    assert np.abs(means.T - truth).mean() < 0.1 and 0.15 < np.exp(logs).mean() < 0.3
    assert ((odds.T > 0) == event).mean() > 0.95
    assert not untrained.last.any() and untrained.second.shape == (MEMBERS, HIDDEN, HIDDEN)


def split_mix(word):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        word = (word ^ word >> shift) * factor % 2**64
    return word ^ word >> 31


def plainly_imagined(agent, policy, start, seed, member):
    """One episode on the trained network, in which a `ShortPolicy` acts in the env's units."""
    model, layers = agent.learner.model(), [layer[member] for layer in agent.learner.network]
    data, errors, bounds = model.data, model.members[member].errors, model.setting.bounds
    (centres, scales, lowest, highest), count = data.amounts.T, len(data.amounts)
    least, most, gap = bounds["least"], bounds["most"], bounds["gap"]
    state, allowed = np.split(start.astype(float), [2])
    taken = np.tile([0] * len(allowed) or [-1 / 3], (data.delay + 1, 1))  # a rudder of 0
    total, alive, memory = -data.potential(state), 1.0, None
    for _ in range(model.setting.horizon):
        place, cars = state * data.units.scale[:2] + data.units.centre[:2]
        mask = allowed > 0 if len(allowed) else None
        action, memory = policy.predict([place, round(cars)], memory, action_masks=mask)
        action = (action - 1) / 3 if mask is None else np.eye(3)[action]
        taken = np.vstack([action, taken[:-1]])
        causes = np.concatenate([state, (taken / data.action_spreads).ravel(), [1]])
        means, logs, odds = np.split(plain_outputs(layers, causes), [count, 2 * count])
        ending = odds[0] if data.steps["ended"].any() else -99
        chance = (ending > imagination.NEVER) / (1 + np.exp(-ending))
        allowed = odds[1:] + 1e9 * data.allowed.all(axis=0)
        seed = split_mix(seed + 1)
        noise = network.spreads(logs[:2]) * errors[seed % 2**32 % len(errors)]
        free = state + (means[:2] + noise) * scales[:2] + centres[:2]
        paid, prize = (means * scales + centres).clip(lowest, highest)[2:]
        total += alive * (chance * (prize + data.potential(state)) + (1 - chance) * paid)
        state = free.clip(least, most)
        state[1] = least[1] + round((state[1] - least[1]) / gap[1]) * gap[1]
        if (alive := alive * (1 - chance)) < imagination.FADED:
            break
    return total + alive * data.potential(state)


FRAMES = {
    "amounts": {"rules": "if place > 0.5: rudder = -3 place\notherwise: rudder = 1 - 2 place"},
    "amounts, framed": {
        "inputs": "drift = total(place)\nspeed = place - previous(place, 2)",
        "guards": "if speed > 0.1: rudder = 0.5 previous(rudder) - 1",
        "rules": "always: rudder = 1 - 2 place - 0.3 drift - speed + 0.1 previous(rudder)",
    },
    "amounts, to the bank": {"rules": "always: rudder = 3 + place"},
    "choices": {"rules": "if place < 0.2: right\nelse if cars > 1.5: left\notherwise: wait"},
    "choices, at whole thresholds": {
        "rules": "if cars = 0: left\nelse if cars is 1, 3 and place < 1: right\notherwise: wait"
    },
    "choices, framed": {
        "inputs": "ahead = 2 place - previous(place)",
        "guards": "never left if place < -0.3\nif cars >= 3: wait",
        "rules": "if ahead < 0.3 and total(place) < 1: right\nelse if cars < 9: left\n"
        "otherwise: wait",
    },
}


@cache
def ferryman(name):
    return ControlLCS(Ferry("choices" in name), **HASTY | {"effort": 0.03}, **FRAMES[name]).learn(
        800
    )


@pytest.mark.parametrize("name", FRAMES)
def test_imagined_episodes_agree_with_plain_python(name):
    agent = ferryman(name)
    model, race = agent.learner.model(), agent.learner.race
    assert model.data.delay >= 2 and len(model.data.potential.weights)
    trial = model.trial(12, np.random.default_rng(0))
    trial.members[:] = np.arange(12) % MEMBERS
    for contestant in race.contestants[0], race.contestants[-1]:  # the given rules, and found ones
        printed = ShortPolicy(agent.env, str(agent.learner.frame.rules(contestant.rules)))
        expected = [
            plainly_imagined(agent, printed, start, int(seed), member)
            for start, seed, member in zip(*trial, strict=True)
        ]
        found = model.returns(model.units.to_standard(contestant.policy), trial)
        assert np.ptp(expected) > 0.05
        assert np.isclose(found, expected, atol=2e-3).sum() >= 11  # rounding may tip a test


def test_a_glitch_at_the_start_of_an_episode_is_not_imagined_as_progress():
    agent = ferryman("amounts")
    model, rng = agent.learner.model(), np.random.default_rng(0)
    trial = model.trial_from(np.array([[9999.0, 1]]), np.zeros(1, int), rng)
    policy = model.units.to_standard(agent.learner.race.champion.policy)
    assert abs(model.returns(policy, trial)[0]) < 10
