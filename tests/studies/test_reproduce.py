"""`lcs-gym reproduce`: its verdicts, its files and each study's code."""

import math
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

from lcs_agents.cli import main
from lcs_agents.studies import STUDIES, brigade, study, tolman
from lcs_agents.studies.claims import Claim, Outcome, beats, near
from lcs_agents.studies.lab import Lab, maze
from lcs_agents.studies.path_length import corridor, right_rules

#: The verdicts that fail, as the docs say.
FAILING = {
    "brigade-discovery": ["more exceptions than", "specificity bidding beats"],
}
#: Too near their bar for a few seeds to settle, so only the full study's stored verdict counts.
CLOSE = ("anticipating: path 3", "planning: path 3")
#: Where a verdict needs more than two seeds.
SEEDS = {"proportional-depth": 16, "zcs": 6, "unbounded-fitness": 40}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", STUDIES)
def test_a_study_draws_and_comes_to_its_verdicts(name):
    outcome = study(name)(Lab(jobs=1, most_seeds=SEEDS.get(name, 2)))
    assert len(outcome.claims) >= 2
    for claim in outcome.claims:
        assert math.isfinite(claim.ours), claim.text
        assert math.isfinite(claim.low) or math.isfinite(claim.high), f"{claim.text} cannot fail"
    assert all(ax.has_data() for ax in outcome.figure.axes)
    assert outcome.tasks and "observe_body=False" in outcome.notes
    assert all(task.id in outcome.notes for task in outcome.tasks)
    failed, expected = (
        [c.text for c in outcome.failed if not c.text.startswith(CLOSE)],
        FAILING.get(name, []),
    )
    assert len(failed) == len(expected) and all(map(str.startswith, failed, expected)), failed


@pytest.mark.parametrize(("rules", "share"), [(brigade.HIERARCHY, 0.5), (brigade.ONES, 0)])
def test_a_default_is_corrected_wherever_its_exceptions_match(rules, share):
    agent = brigade.fixed(rules, specificity_bidding=True).build(brigade.AUCTIONS.make, 0, 0)
    assert brigade.corrected_share(agent) == share


def test_the_planner_takes_the_detour_more_often_than_by_chance():
    blocks = tolman.TRAINING + tolman.TEST
    run = partial(tolman.trials, tolman.PLANNERS[1], maze("TolmanDetour", 500), len(blocks), blocks)
    paths = [next(filter(None, run("detour", seed)[len(tolman.TRAINING) :])) for seed in range(12)]
    assert paths.count(3) >= 8


def test_a_claim_holds_only_inside_its_range():
    verdicts = [near("", ours, "derived", 10, 0.1).holds for ours in (8.9, 9, 11, 11.1, math.nan)]
    assert verdicts == [False, True, True, False, False]
    assert not Claim("", math.nan, "derived", "", high=1).holds


def test_a_lead_must_be_beyond_chance():
    scores = np.arange(20.0)
    assert beats("", scores + 15, scores, "claimed").holds
    assert not any(beats("", scores + lead, scores, "claimed").holds for lead in (-15, 0, 1))


def reproduce(folder, *arguments):
    return main(["reproduce", *arguments, "--jobs", "1", "--out", str(folder)])


def test_a_second_run_keeps_the_first_ones_files(tmp_path, capsys):
    for name in ("brigade-steady-state", "Brigade_Steady"):
        assert reproduce(tmp_path, name) == 0
    assert "3 of 3 verdicts hold" in capsys.readouterr().out
    stems = ("brigade-steady-state", "brigade-steady-state-2")
    assert {file.name for file in tmp_path.iterdir()} == {
        stem + suffix for stem in stems for suffix in (".md", ".png")
    }
    page = (tmp_path / "brigade-steady-state.md").read_text("utf-8")
    assert "9.091" in page and "CustomMaze-v0 with reward='food'" in page


def test_a_wrong_method_fails_the_command(tmp_path, capsys, monkeypatch):
    published = brigade.goldberg
    monkeypatch.setattr(brigade, "goldberg", lambda **settings: published(tax=0.02, **settings))
    assert reproduce(tmp_path, "brigade-steady-state") == 1
    printed = capsys.readouterr()
    assert "FAILS" in printed.out
    assert "failed: brigade-steady-state: paid: strength" in printed.err


def test_a_prefix_runs_its_family(tmp_path, monkeypatch):
    blank = Outcome("", [near("one", 1, "derived", 1)], Figure())
    monkeypatch.setattr("lcs_agents.cli.reproduce.study", lambda name: lambda lab: blank)
    assert reproduce(tmp_path, "xcs") == 0
    assert {file.stem for file in tmp_path.iterdir()} == {"xcs-mazes", "xcs-multiplexers"}


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["detuor"], "detour"), (["zcs", "--seeds", "1"], "--seeds")]
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, capsys, arguments, cause):
    assert reproduce(tmp_path / "out", *arguments) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_results_come_in_the_order_of_their_seeds():
    assert Lab(jobs=2, first_seed=7).repeat(abs, 5) == [7, 8, 9, 10, 11]


@pytest.mark.parametrize("length", [2, 18])
def test_a_corridor_is_as_long_as_asked(length):
    task = corridor(length)
    assert task.facts.shortest_steps == len(right_rules(task)) == length
