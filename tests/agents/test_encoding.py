import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from lcs_agents.encoding import Encoding, as_encoding, encoding_for
from lcs_agents.encoding.actions import Actions, actions_for
from lcs_agents.encoding.features import Category, Ranges, in_words

EXACT = [
    spaces.Discrete(1),
    spaces.Discrete(2, start=5),
    spaces.Discrete(500, start=-7),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, -1], [1, 2]]),
    spaces.MultiBinary(5),
    spaces.MultiBinary([2, 3]),
    spaces.Box(-3, 40, (2,), np.int16),
    spaces.Box(0, 1, (3,), np.bool_),
    spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]),
    spaces.Dict(a=spaces.Discrete(4), b=spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)])),
]
COARSE = [
    spaces.Box(-1, 1, (2, 2)),
    spaces.Box(0, 1, ()),
    spaces.Box(-np.inf, np.inf, (2,), np.float64),
    spaces.Box(5, np.inf, (1,)),
    spaces.Box(0, 1e-6, (1,)),
    spaces.Box(0, 255, (3,), np.uint8),
    spaces.Box(0, np.inf, (1,), np.int64),
]


def samples(space, count=60):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def seasoned(space):
    """The encoding once it has seen some observations."""
    encoding = encoding_for(space)
    for obs in samples(space, 300):
        encoding.learn(encoding.entries.one(obs))
    return encoding


def text(bits):
    return "".join(map(str, bits))


@pytest.mark.parametrize("space", EXACT, ids=str)
def test_discrete_observations_keep_their_identity(space):
    encoding = seasoned(space)
    pairs = {(str(obs), text(encoding.encode(obs))) for obs in samples(space)}
    assert len({obs for obs, _ in pairs}) == len({bits for _, bits in pairs}) == len(pairs)


@pytest.mark.parametrize("space", EXACT + COARSE, ids=str)
def test_batches_and_stored_copies_give_the_same_bits(space):
    encoding = seasoned(space)
    twin = Encoding.from_json(json.loads(json.dumps(encoding.to_json())))
    observations = samples(space, 5)
    empty = gym.vector.utils.create_empty_array(space, 5)
    rows, batched = twin.encode_batch(gym.vector.utils.concatenate(space, observations, empty))
    assert twin == encoding
    assert batched and not twin.encode_batch(observations[0])[1]
    assert rows.tolist() == [encoding.encode(obs).tolist() for obs in observations]
    assert sum(f.width for f in encoding.features) == len(set(encoding.bit_names)) == rows.shape[1]


@pytest.mark.parametrize("space", COARSE, ids=str)
def test_real_observations_fall_into_several_ranges(space):
    encoding = seasoned(space)
    assert len({text(encoding.encode(obs)) for obs in samples(space)}) >= 4


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-2000, 2000), st.text("01#", min_size=4, max_size=4))
def test_the_words_of_a_range_are_true_of_just_what_it_matches(x, pattern):
    box = spaces.Box(-np.inf, np.inf, (1,))
    encoding = encoding_for(box, names=["x"], thresholds={"x": [-1, 0, 0.5, 100]})
    matched = all(p in ("#", b) for p, b in zip(pattern, text(encoding.encode([x])), strict=True))
    assert all(eval(phrase, {"x": x}) for phrase in in_words(pattern, encoding.features)) == matched


def test_words_for_whole_numbers():
    assert Category("state", 16, start=1).words("01##") == "5 <= state <= 8"
    assert Category("state", 6).words("##1") == "state is 1, 3 or 5"
    assert Ranges("n", (0, 1, 2), whole=True).words("#10") == "n is 2"
    assert Ranges("n", (0, 1, 2), whole=True).words("1##") == "n >= 1"


def test_type_and_memory_order_do_not_matter():
    encoding = encoding_for(spaces.Box(0, 8, (2, 3)), bins=16)
    obs = np.arange(6.0).reshape(2, 3)
    frozen = obs.copy()
    frozen.flags.writeable = False
    forms = [np.asfortranarray(obs), obs.astype(">f4"), obs.astype("f2"), obs.astype(int), frozen]
    for form in [*forms, obs.tolist(), np.repeat(obs, 2, axis=1)[:, ::2]]:
        assert encoding.encode(form).reshape(6, 15).sum(axis=1).tolist() == [0, 1, 3, 5, 7, 9]


def test_a_real_value_past_its_bounds_falls_in_the_last_range():
    assert encoding_for(spaces.Box(0, 1, (1,)), bins=3).encode([1.5]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("space", "obs", "cause"),
    [
        (spaces.Box(0, 1, (2,)), [0, np.nan], "entry 1 .* NaN"),
        (spaces.Box(0, 1, (2,)), [np.inf, 0], "entry 0 .* infinite"),
        (spaces.Box(0, 1, (2,)), np.zeros(3), r"shape \(3,\).*\(2,\)"),
        (spaces.Box(0, 1, (2,)), (np.zeros(2), {}), "reset"),
        (spaces.Box(0, 1, (2,)), np.zeros(2, complex), "must be numbers"),
        (spaces.Discrete(3, start=1), 0, "from 1 to 3"),
        (spaces.Discrete(3), 1.5, "1.5"),
        (spaces.MultiBinary(2), [0, 2], "from 0 to 1"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 1}, r"\['a'\] is missing"),
    ],
)
def test_bad_observations_are_refused(space, obs, cause):
    encoding = encoding_for(space)
    for encode in (encoding.encode, encoding.encode_batch):
        with pytest.raises(ValueError, match=cause):
            encode(obs)


@pytest.mark.parametrize(
    ("space", "advice"),
    [
        (spaces.Box(0, 255, (32, 32, 3), np.uint8), "image"),
        (spaces.Box(0, 1, (84, 84)), "image"),
        (spaces.Dict(words=spaces.Text(5)), "ObservationWrapper"),
    ],
)
def test_other_spaces_are_refused_with_advice(space, advice):
    with pytest.raises(ValueError, match=advice):
        encoding_for(space)


def test_users_choose_names_and_thresholds():
    options = {"names": ["x", "v", "angle", "spin"], "thresholds": {"x": [], 1: [0], "spin": [0]}}
    encoding = as_encoding(gym.make("CartPole-v1"), options | {"bins": 2})
    assert encoding.bit_names == ("v > 0", "angle > 0", "spin > 0")
    assert encoding.encode([9, 0.1, -0.1, 0.1]).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "options",
    [{"bins": 1}, {"bin": 4}, {"names": ["a"]}, {"thresholds": {"z": [0]}}, len]
    + [{"thresholds": {0: cuts}} for cuts in ([1, 0], [np.nan])],
)
def test_bad_encodings_are_refused(options):
    with pytest.raises(ValueError, match=r"expected|must be"):
        as_encoding(spaces.Box(0, 1, (2,)), options)


@pytest.mark.parametrize("bit", [["b", 2, ">", 0], ["b", -1, ">", 0], ["b", 0, "digit", 99], []])
def test_a_stored_encoding_cannot_point_outside_the_observation(bit):
    data = encoding_for(spaces.MultiBinary(2)).to_json()
    data["parts"][0]["channels"][0]["bits"] = [bit]
    with pytest.raises(ValueError, match="not a description of an encoding"):
        Encoding.from_json(data)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 3], start=[5, -1]),
        spaces.MultiBinary([2, 2]),
    ],
    ids=str,
)
def test_each_action_has_one_index(space):
    actions = actions_for(space)
    every = [actions.to_env(index) for index in range(actions.count)]
    assert {str(np.array(a)) for a in every} == {str(np.array(a)) for a in samples(space, 200)}
    assert all(action in space for action in every)
    assert [actions.from_env(action) for action in every] == list(range(actions.count))
    assert np.array_equal(actions.to_env_batch(range(actions.count)), every)
    assert Actions.from_json(json.loads(json.dumps(actions.to_json()))) == actions


@pytest.mark.parametrize("space", [spaces.Box(0, 1), spaces.MultiBinary(70), spaces.Discrete(257)])
def test_other_actions_are_refused_with_advice(space):
    with pytest.raises(ValueError, match=r"[wW]rapper"):
        actions_for(space)
