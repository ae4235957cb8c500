import csv
import io
import math
from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcs_agents import XCS
from lcs_agents.encoding import encoding_for
from lcs_agents.encoding.actions import actions_for
from lcs_agents.encoding.features import Symbols, in_words
from lcs_agents.engine.streams import Layout
from lcs_agents.rules.files import parse_rules
from lcs_agents.rules.rule import Rule, RuleSet

MUX = gym.make("lcs_gym:Multiplexer6-v0")
BITS, ACTIONS = encoding_for(MUX), actions_for(MUX)
RULES = RuleSet(
    [Rule("0001101", 0, 1 / 3, {"fitness": 1e-9}), Rule("##1#01#", 1, -2.5, {"fitness": 0.5})],
    BITS.features,
    ACTIONS,
)
STORED = Path(__file__).parent / "stored"


def parse(source):
    return parse_rules(source, Layout(7, 2, vital=6), ACTIONS)


def parse_file(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rules.txt").write_bytes(text.encode(encoding))
    return parse(tmp_path / "rules.txt")


def test_rules_read_as_words():
    env = gym.make("Wood1-v0")
    rule = Rule("##11############0", 1, 2.0, {"fitness": 0.25})
    rules = RuleSet([rule], encoding_for(env).features, actions_for(env))
    words = "food to the north-east and hungry: go north-east"
    assert rules.describe(rule) == words
    assert str(rule) == "##11############0:1 strength=2 fitness=0.25"
    assert rule.fitness == 0.25
    assert all(words in form for form in (str(rules), repr(rules), rules._repr_html_()))
    assert rules.to_dataframe().meaning[0] == words


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("10100010001011101", "food W, empty E S, obstacle elsewhere and sated"),
        ("1010####11#######", "food S, obstacle N NE"),
    ],
)
def test_a_view_is_grouped_by_what_is_seen(condition, words):
    assert " and ".join(in_words(condition, encoding_for(gym.make("Wood1-v0")).features)) == words


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.lists(
        st.builds(
            Rule,
            st.text("01#", min_size=7, max_size=7),
            st.integers(0, 1),
            st.floats(allow_nan=False, allow_infinity=False),
            st.fixed_dictionaries({"error": st.floats(0, 1)}),
            st.sampled_from(["", "00", "01"]),
            st.sampled_from(["", "0000001", "#######"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_exports_come_back_exactly_and_print_outs_closely(listed):
    rules = RULES.like(listed)
    for export in (rules, rules.to_csv(), rules.to_json(), rules.to_dataframe()):
        assert parse(export) == listed
    for printed in (str(rules), [str(rule) for rule in rules]):
        assert list(map(str, parse(printed))) == list(map(str, rules))


@pytest.mark.parametrize("name", ["rules-1.csv", "rules-1.json"])
def test_stored_exports_load(name):
    assert parse(STORED / name) == RULES


def test_a_csv_survives_other_programs(tmp_path):
    table = pd.read_csv(io.StringIO(RULES.to_csv()))
    for options in ({}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": csv.QUOTE_ALL}):
        assert parse_file(tmp_path, table.to_csv(**options), "utf-8-sig") == RULES
    assert parse(RULES.to_dataframe().to_csv()) == RULES


@pytest.mark.parametrize(
    "text",
    [
        "###000:0\n1###11:1",
        "\ufeff###000:0\r\n\r\n  1###11#:1  \r\n",
        "###000:0\r1###11:1\r",
        "My rules, 2024\n========\n###000 : 0 // first\n1***11 -> 1\n",
        "###000 0\n1###11\t1\n",
        '"###000","0"\n1###11;1\n',
        "###000:0 1###11:1",
        "###000: Answer 0\n1###11: answer 1",
        "Rules;;\n;;\nAction;Condition;Why\n0;###000;a, b\n1;1###11;\n",
        "| condition | action |\n|---|---|\n| ###000 | 0 |\n| 1###11 | 1 |\n",
        '["###000:0", "1###11:1"]',
    ],
)
def test_typed_files(tmp_path, text):
    rules = parse_file(tmp_path, text)
    assert [rule.text for rule in rules] == ["###000#:0", "1###11#:1"]
    assert all(math.isnan(rule.strength) for rule in rules)


@pytest.mark.parametrize("rest", [" 2.5", ",2.5", ";2,5", " Strength = 2.5", "\t25e-1", ":2.5"])
def test_typed_strengths(rest):
    assert parse([f"###000:0{rest}"])[0].strength == 2.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("###000:0\n##0#1:0", r"rule 2, '##0#1:0' \(line 2 .* 5 positions; expected 7, or 6"),
        ("##x000:0\n###000:0", "line 1"),
        ("abcdef:0\n###000:0", "line 1"),
        ("###000\n###000:0", "line 1"),
        ("###000:0\nthe end", "line 2"),
        ("# my rules\n###000:0", "comment with //"),
        ("###000:2", "from 0 to 1"),
        ("###000:0.5", "from 0 to 1"),
        ("###000:0 strength=inf", "finite"),
        ("###000:0 strength=nan", "finite"),
        ("###000:0 strength=1,200", "'1,200'"),
        ("", "no rules"),
        ("condition,action\n101101,0\n1101101,1", "leading zeros"),
        ('{"version": 2, "rules": []}', "newer"),
        ("condition,action,format\n###000,0,lcs-gym rules 2", "newer"),
        ('{"rules": [', "damaged"),
        (repr(RULES.like(list(RULES) * 20)), "cut short"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_file(tmp_path, text)


def test_other_text_encodings_are_named(tmp_path):
    with pytest.raises(ValueError, match="UTF-8"):
        parse_file(tmp_path, "###000:0", "utf-16")


def test_users_names_stay_text():
    rules = RuleSet([Rule("1", 0, 1.0)], [Symbols("=<b>{0}")], ACTIONS)
    assert "<b>" not in rules._repr_html_()
    assert next(csv.DictReader(io.StringIO(rules.to_csv())))["meaning"].startswith("if =<b>")


def test_a_prediction_is_a_strength_and_no_column_is_dropped_unsaid():
    table = "condition,action,prediction,niche size\n0110101,1,7,30\n"
    with pytest.warns(match="'niche size' of the given rules is left out"):
        (rule,) = XCS("Multiplexer6-v0", rules=table).rules
    assert (rule.condition, rule.strength) == ("0110101", 7)


def test_conditions_that_pandas_read_as_numbers_are_refused():
    frame = pd.DataFrame({"condition": [110101], "action": [1]})
    with pytest.raises(ValueError, match="dtype=str"):
        XCS("Multiplexer6-v0", rules=frame)


@pytest.mark.parametrize("line", ["xxx0x0:0 strength=5", "xxxxxx -> 1", "ooo1o1:0"])
def test_a_mistyped_first_rule_is_no_title(line):
    with pytest.raises(ValueError, match=line[:6]):
        XCS("Multiplexer6-v0", rules=f"{line}\n000###:0")
