"""What people type, their mistakes, and the limits."""

import re
from contextlib import suppress

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from lcs_agents import ShortPolicy
from short.cases import env_of, examples, heater, reread

PLAIN = "error = setpoint - temp\nif temp > 58: power = 0\notherwise: power = 0.5 error - 0.25"
TWO_AMOUNTS = env_of(actions=["power", "fan"], space=spaces.Box(0, 1, (2,)))


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        *((f"{form} >= 3", "0.5 temp >= 3") for form in ("0.5*temp", ".5temp", "temp / 2")),
        *((f"{form} >= 3", "0.5 temp >= 3") for form in ("temp \u00d7 5e\u22121", "(1/2) temp")),
        ("3 \u2264 TEMP", "temp >= 3"),
        ("temp + 2 > setpoint - 1", "temp - setpoint > -3"),
        ("setpoint-temp<\u22122", "setpoint - temp < -2"),
        ("2 (temp - 1) - -temp > 0", "3 temp > 2"),
        ("(temp + setpoint) / 2 == 1", "0.5 temp + 0.5 setpoint is 1"),
        ("temp != 1 && obs[1] <> 2", "temp is not 1 and setpoint is not 2"),
        ("5 > temp >= 1", "1 <= temp < 5"),
        ("temp IS 1, 2, or 4 TO 6", "temp is 1, 2 or 4 to 6"),
        ("NOT (temp > 1) AND ((setpoint) < 2)", "temp <= 1 and setpoint < 2"),
        ("temp is 1 or 2 < setpoint", "temp is 1: low\nelse if setpoint > 2"),
        (
            "(temp < 1 or temp > 2) and setpoint > 0",
            "temp < 1 and setpoint > 0: low\nelse if temp > 2 and setpoint > 0",
        ),
        ("Total (temp,5) > Previous(high, 1)", "total(temp, 5) - previous(high) > 0"),
    ],
)
def test_a_condition_may_be_typed_in_many_ways(typed, printed):
    policy = ShortPolicy(env_of(), f"if {typed}: low\nelse: off")
    assert str(policy.rules) == f"if {printed}: low\notherwise: off"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "  // why: a > b\n\n\t# and so\n") + ".",
        "Heater rules, version 2:\n=====\n" + PLAIN,
        PLAIN.replace("\nif", "\n1. ").replace("\no", "\n2) O"),
        PLAIN.replace(": ", ":  # next\n    "),
        PLAIN.replace("58:", "58 THEN").replace("otherwise:", "ELSE"),
        PLAIN.replace("if", "when").replace("58:", "58 ->").replace("otherwise: ", ""),
        PLAIN.replace("-", "\u2013").replace(" ", "\u00a0"),
    ],
)
def test_a_text_or_a_file_may_be_laid_out_in_many_ways(text, tmp_path):
    (path := tmp_path / "rules.txt").write_bytes(text.encode())
    for source in text, path:
        assert str(ShortPolicy(heater(), source).rules) == PLAIN


def test_an_action_goes_by_its_name_or_its_number():
    for action in "high", "HIGH", '"high"', "2", "action 2", "action = 2":
        assert ShortPolicy(env_of(), f"always: {action}").predict([0, 0])[0] == 2
    orders = env_of(actions=["0", "10", "1"])
    assert ShortPolicy(orders, "always: 1").predict([0, 0])[0] == 2
    with pytest.raises(ValueError, match="there is no action 2"):
        ShortPolicy(orders, "always: 2")


def test_a_float32_entry_equals_the_threshold_that_it_was_rounded_from():
    text = "if temp > 1.2: high\nif temp is 1.2: low\nelse: off"
    temps = np.nextafter(np.float32(1.2), np.float32([[0], [1.2], [2]]))
    policy = ShortPolicy(env_of(["temp"], dtype=np.float32), text)
    assert policy.predict(temps)[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("if tmep > 1: low", "there is no input 'tmep'; did you mean 'temp'?"),
        ("if temperature > 1: low", "no input 'temperature'"),
        ("if temp > 1: hihg", "there is no action 'hihg'; did you mean 'high'?"),
        ("if temp > 1: 3", "they run from 0 to 2"),
        ("if temp > 1: low high", "expected the line's end, not 'high'"),
        ("if temp > 1 low", "put a colon before it"),
        ("if temp > 1", "expected a colon"),
        ("if temp: low", "expected a comparison"),
        ("if temp > : low", "expected an input or a number"),
        ("if temp > 0,1", "a number has a comma"),
        ("if temp is 20,5: low", "a number has a comma"),
        ("if temp > 1 000: low", "not '000: low'"),
        ("if temp > 50%: low", "not '%: low'"),
        ("if temp * setpoint > 1: low", "two inputs are multiplied"),
        ("if 1 / temp > 1: low", "divided only by a number"),
        ("if abs(temp) > 1: low", "the only functions are total and previous"),
        ("if (temp > 1: low", "expected a closing bracket"),
        ("if temp is 5 to 1: low", "put the lower first"),
        ("if not (temp > 1 and temp < 2): low", "only before a single condition"),
        ("if total(temp, 0) > 1: low", "must be above 0"),
        ("if previous(temp, 1.5) > 1: low", "expected 1 to 1,000"),
        ("if temp > 1e999: low", "beyond 1e+100"),
        ("temp = setpoint", "there is an input 'temp' already"),
        ("error = error + 1", "there is no input 'error'"),
        ("action = temp", "cannot name an input"),
        ("- temp > 1: low", "may be a bullet or a minus"),
        # None of these passes for a title.
        ("iff temp > 1: low", "no input 'iff temp'"),
        ("temp above 58 go hihg", "Put // before a title"),
        ("nevr high", "Put // before a title"),
        ("hot: hihg", "no input 'hot'"),
    ],
)
def test_a_mistake_names_its_line_and_its_cause(line, cause):
    with pytest.raises(ValueError, match=re.escape(cause)) as refusal:
        ShortPolicy(env_of(), f"// first\n\n{line}\notherwise: off")
    assert str(refusal.value).startswith(f"rules, line 3, {line!r}: ")


@pytest.mark.parametrize(
    ("env", "text", "cause"),
    [
        (env_of(), "always: off\nif temp > 1: low", "line 2.*would never act"),
        (env_of(), "if temp > 1: low", "end it with a line 'otherwise"),
        (env_of(), "if temp > 1:\n\n  hihg", "line 3.*no action 'hihg'"),
        (env_of(), "otherwise:", "expected an action"),
        (env_of(), "rules.txt", "give a pathlib.Path"),
        (env_of(), None, "expected text"),
        (TWO_AMOUNTS, "always: power = 1", "does not set fan"),
        (TWO_AMOUNTS, "always: fan = 1, fan = 0", "fan is set twice"),
        (TWO_AMOUNTS, "always: fan = 0,5, power = 1", "a number has a comma"),
        (TWO_AMOUNTS, "always: powr = 1", "did you mean 'power'"),
        (TWO_AMOUNTS, "never power = 1", "is for discrete actions"),
        ("Wood1-v0", "if fod to the north: 0", "did you mean 'food to the north'"),
        ("Wood1-v0", "always: go north-est", "did you mean 'go north-(ea|we)st'"),
        ("Wood1-v0", "iff hungry go nrth\nalways: 0", "line 1"),
    ],
)
def test_a_text_that_is_no_policy_is_refused(env, text, cause):
    with pytest.raises(ValueError, match=cause):
        ShortPolicy(env, text)


def test_a_mistake_in_a_file_names_the_file(tmp_path):
    path = tmp_path / "heat.txt"
    for encoding, cause in ("utf-8", "heat.txt, line 1"), ("utf-16", "heat.txt is not UTF-8"):
        path.write_text("always: hot", encoding)
        with pytest.raises(ValueError, match=cause):
            ShortPolicy(env_of(), path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" " * 1_000_001, "has over 1,000,000 characters"),
        ("if " + "(" * 5000 + "temp > 1" + ")" * 5000, "nested over 20 deep"),
        ("if " + "total(" * 5000, "nested over 20 deep"),
        ("if " + " and ".join(["(temp > 1 or temp < 0)"] * 100), "over 50,000 conditions"),
        ("\n".join(f"x{i} = temp" for i in range(1001)), "over 1,000 derived inputs"),
        ("x = " + "+".join(f"previous({i} temp, 1000)" for i in range(101)), "over 100,000 values"),
        (
            "if " + "(temp > 1 or temp < 0) and " * 10 + "temp is 1" + ", 1e15" * 100 + ": low",
            "prints as over 1,000,000 characters",
        ),
    ],
    ids=lambda value: value[:25],
)
def test_text_beyond_a_limit_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        ShortPolicy(env_of(), text + "\notherwise: off")


def test_text_at_the_limit_of_nesting_reads_back():
    deep = "total(0 - " * 20 + "temp" + ")" * 20
    rules = ShortPolicy(env_of(), f"if {deep} is not 1 to 2: low\notherwise: off").rules
    assert reread(env_of(), rules).rules == rules


PIECES = ["temp", "setpoint", "low", "1", "0.5", "(", ")", "total(", "previous(", "action", ","]
PIECES += ["+", "-", "*", "/", ">", "<=", "=", "is", "not", "and", "or", "to", ":", '"', "\n", "#"]


@examples(400)
@given(st.lists(st.tuples(st.integers(0, 16), st.sampled_from(["", *PIECES])), max_size=3))
def test_a_garbled_rule_is_refused_or_reads_back(edits):
    words = re.split(" ", "if ( temp - 1 ) > 0.5 setpoint or total( temp ) is 1 : low")
    for place, piece in edits:
        words[place] = piece
    rules = None
    with suppress(ValueError):
        rules = ShortPolicy(env_of(), " ".join(words) + "\notherwise: off").rules
    assert rules is None or reread(env_of(), rules).rules == rules
