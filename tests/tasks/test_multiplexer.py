import gymnasium as gym
import numpy as np
import pytest

import lcs_gym  # noqa: F401 - registers the tasks

PERFECT_RULES = "###000:0 ##0#01:0 #0##10:0 0###11:0 ###100:1 ##1#01:1 #1##10:1 1###11:1"


def right_answer(observation, k, order="goldberg"):
    text = "".join(str(int(bit)) for bit in observation[: k + 2**k])
    if order == "wilson":
        return int(text[k + int(text[:k], 2)])
    return int(text[2**k - 1 - int(text[-k:], 2)])


def test_the_perfect_rules_answer_every_question():
    env = gym.make("Multiplexer6-v0")
    starts = env.unwrapped.evaluation_starts()
    assert len({options["bits"] for options in starts}) == 64
    for options in starts:
        (action,) = (
            int(rule[-1])
            for rule in PERFECT_RULES.split()
            if all(want in ("#", bit) for want, bit in zip(rule, options["bits"], strict=False))
        )
        for answer, reward, energy in ((action, 1, 210), (1 - action, 0, 170)):
            question, _ = env.reset(options=options)
            last, *outcome, info = env.step(answer)
            assert outcome == [reward, True, False]
            assert (info["energy"], info["is_success"]) == (energy, reward)
            assert np.array_equal(last[:6], question[:6])


@pytest.mark.parametrize("order", ["goldberg", "wilson"])
@pytest.mark.parametrize("k", range(2, 9))
def test_a_life_of_right_answers_to_fair_questions(k, order):
    env = gym.make(f"Multiplexer{k + 2**k}-v0", order=order, questions=400)
    observation, _ = env.reset(seed=0)
    questions = []
    for asked in range(1, 401):
        questions.append(observation[:-2])
        observation, reward, terminated, _, info = env.step(right_answer(observation, k, order))
        assert (reward, terminated) == (1, asked == 400)
    assert (info["energy"], info["is_success"], env.unwrapped.optimal_return) == (400, True, 400)
    assert np.mean(questions, axis=0) == pytest.approx(0.5, abs=0.11)


def test_a_guesser_starves():
    env = gym.make("Multiplexer11-v0", questions=500)
    for seed in range(20):
        env.reset(seed=seed)
        while not (step := env.step(0))[2]:
            pass
        assert (step[4]["energy"], step[4]["is_success"]) == (0, False)
        assert env.unwrapped.asked < 500


def test_bits_are_named_for_their_role():
    names = [
        gym.make("Multiplexer6-v0", order=order).observation_space.bit_names[:6]
        for order in ("goldberg", "wilson")
    ]
    assert list(map(" ".join, names)) == ["d3 d2 d1 d0 a1 a0", "a1 a0 d0 d1 d2 d3"]


@pytest.mark.parametrize("bits", ["0101", "01012x", 10110, [0, 1, 2, 0, 1, 0]])
def test_a_bad_question_is_named(bits):
    with pytest.raises(ValueError, match="expected 6 digits, each 0 or 1"):
        gym.make("Multiplexer6-v0").reset(options={"bits": bits})


@pytest.mark.parametrize("name, value", [("questions", 0), ("questions", 2.5), ("order", "left")])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} is {value!r}"):
        gym.make("Multiplexer6-v0", **{name: value})
