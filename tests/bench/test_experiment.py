from pathlib import Path

import pytest

from lcs_agents.bench.experiment import read_experiment
from lcs_agents.bench.sweep import plan
from lcs_agents.cli import main

FILE = """
seeds = [3, 5]
steps = 1e3
agents = ["random", { name = "q-learning", label = "greedy", settings = { epsilon = 0 } }]

[[tasks]]
id = "CustomMaze-v0"
steps = 200
options = { layout = "map.txt" }
"""


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_a_file_is_read_with_the_files_that_it_names(tmp_path, text):
    (tmp_path / "e.toml").write_bytes(text.encode())
    (tmp_path / "map.txt").write_text("..F")
    experiment = read_experiment(tmp_path / "e.toml")
    (tmp_path / "map.txt").unlink()
    (task,) = experiment.tasks
    assert (experiment.seeds, experiment.steps, experiment.budget(task)) == ([3, 5], 1000, 200)
    assert task.make().unwrapped.optimal_steps == 1.5
    assert [agent.label for agent in experiment.agents] == ["random", "greedy"]
    assert experiment.agents[1].settings["epsilon"] == 0


def test_the_example_is_a_valid_experiment():
    experiment = read_experiment(Path(__file__).parents[2] / "examples" / "experiment.toml")
    for run in plan(experiment)[: len(experiment.tasks) * len(experiment.agents)]:
        assert run.build().num_timesteps == 0


TITLE, TASK, AGENT = "title = 't'", 'tasks = ["Wood1-v0"]\n', 'agents = ["random"]\n'


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("seed = 3", "", "unknown key 'seed' in the file; did you mean 'seeds'"),
        (
            '[[tasks]]\nid = "Wood1-v0"\noption = {}',
            "",
            "'option' in task 1; did you mean 'options'",
        ),
        ("[[agents]]\nlabel = 'a'", "", "agent 1 has no name"),
        ("[tasks]\nid = 'Wood1-v0'", "", "write [[tasks]]"),
        ("steps = 20,000", "", "in 'steps = 20,000'"),
        ("# nothing", "", "the file is empty"),
        ("steps = '500'", "", "must be a number"),
        ("steps = 2.5", "", "steps is 2.5"),
        ("seeds = [1, 1]", "", "seed 1 is given 2 times"),
        ("agents = []", "", "there are no agents"),
        (AGENT + "tasks = [{id = 'Wood1-v0', options = {slipp = 1}}]", "", "'slipp'"),
        (AGENT + "tasks = [{id = 'CustomMaze-v0', options = {layout = 'a.txt'}}]", "", "a.txt"),
        (TASK + "agents = [{name = 'dqn', settings = {gama = 1}}]", "", "did you mean 'gamma'"),
        (TASK + "agents = [{name = 'xcs', settings = {gama = 1}}]", "", "gama"),
        (TASK + "agents = [{name = 'q-learning', settings = {gamma = 2}}]", "", "gamma is 2"),
        (TASK + "agents = [{name = 'ppo', settings = {gamma = '0.9'}}]", "", "gamma is '0.9'"),
        (TASK + "agents = [{name = 'dqn', settings = {gamma = 9}}]", "", "gamma is 9"),
        (TASK + "agents = [{name = 'ppo', settings = {seed = 2}}]", "", "each run sets the seed"),
        (TITLE, "--agents XCS", "did you mean 'xcs'"),
        (TITLE, "--agents no_such_module:Agent", "cannot be imported"),
        (TITLE, "--agents json:JSONDecoder", "learn and predict"),
        (TITLE, "--agents random random", "agent 'random' is given 2 times"),
        (AGENT, "--envs Wood-v0", "Wood1"),
        (TITLE, "--envs Pendulum-v1 --agents random dqn", "agent 'dqn' on Pendulum-v1"),
        (TITLE, "--seeds 0", "seeds is 0"),
        (TITLE, "--steps -5", "steps is -5"),
        (TITLE, "--jobs 0", "--jobs is 0"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(tmp_path, capsys, text, arguments, message):
    file, out = tmp_path / "e.toml", tmp_path / "out"
    file.write_text(text)
    assert main(["compare", str(file), "--out", str(out), *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not out.exists()
