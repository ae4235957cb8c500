import io
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from control_envs import NOT_YET
from lcs_agents import load
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.report import plots, tables, write_report
from lcs_agents.bench.report.findings import findings
from lcs_agents.bench.report.formats import Table
from lcs_agents.bench.report.latex import escape, latex
from lcs_agents.bench.results import Results
from lcs_agents.bench.sweep import sweep
from lcs_agents.bench.tasks import Task
from lcs_agents.cli import main

STORED = Path(__file__).with_name("stored_results")
LABEL = r"=1+1 <b>|$\x_{$ & [red]50% [a](b)"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_compare_writes_everything_and_report_rebuilds_it(tmp_path, capsys):
    (tmp_path / "e.toml").write_text(f"""
        title = '{LABEL}'
        tasks = [{{ id = "Tolman1-v0", label = '{LABEL}' }}]
        agents = ["proportional", {{ name = "q-learning", label = '{LABEL}' }}]
    """)
    out = tmp_path / "out"
    arguments = f"compare {tmp_path / 'e.toml'} --seeds 2 --steps 2000 --jobs 1 --out {out}"
    assert main(arguments.split()) == 0
    printed = capsys.readouterr().out
    assert LABEL in printed
    assert re.search(r"optimum +0\.940 +3\.00", printed)

    rows = pd.read_csv(out / "results.csv")
    required = "env agent seed timesteps seconds mean_return mean_steps success_rate"
    assert list(rows.columns[:8]) == required.split()
    assert set(rows.agent) == {"proportional", "'" + LABEL}
    assert rows[rows.timesteps == 2000].mean_steps.tolist() == [3] * 4

    page = Page(out / "report.html")
    assert LABEL in page.text
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections == ["findings", "curves", "tables", "unbounded", "policies", "rules", "setup"]
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 5 + 2
    assert all(source.startswith("data:") for source in images)
    assert [pdf.read_bytes()[:4] for pdf in out.glob("figures/*.pdf")] == [b"%PDF"] * 5

    outputs = [out / "report.html", out / "results.csv", *out.glob("tables/*")]
    before = [path.read_bytes() for path in outputs]
    for path in outputs:
        path.unlink()
    assert main(["report", str(out)]) == 0
    assert [path.read_bytes() for path in outputs] == before


def test_labels_stay_text_in_markdown_and_latex():
    table = Table("t", ["agent"], [[LABEL + "\n# x"]])
    assert (
        r"| =1+1 &lt;b&gt;\|\$\\x\_{\$ &amp; [red]50% [a\](b) \# x |"
        in table.markdown().splitlines()
    )
    assert escape(LABEL + " ε=0.1 é 好") == (
        r"=1+1 \textless{}b\textgreater{}\textbar{}\$\textbackslash{}x\_\{\$ \& {[}red{]}50\% "
        r"{[}a{]}(b) $\varepsilon$=0.1 \'{e} U+597D"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_wide_and_long_tables_compile_and_fit_a_plain_article(tmp_path):
    names = [LABEL, "ε=0.1, Ω and é", "W" * 60, *(f"agent number {n}" for n in range(50))]
    rows = [[name, *["-1,000 [-10.25, 100]"] * 9] for name in names]
    table = Table("x" * 90, ["agent", *names[:9]], rows, LABEL)
    (tmp_path / "t.tex").write_text(latex([table], "t"), encoding="ascii")
    page = r"\documentclass{article}\begin{document}\input{t}\end{document}"
    command = ["pdflatex", "-halt-on-error", page]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-500:]
    assert not re.search(rb"Overfull|too large|multiply", done.stdout)


def test_a_sweep_with_wrappers_keeps_its_agents(tmp_path, monkeypatch):
    (tmp_path / "e.toml").write_text(
        """
        seeds = 2
        steps = 300
        keep_agents = true
        agents = [{ name = "planning", label = "\u03b3", sweep = { gamma = [0, 0.9] } }]
        [[tasks]]
        id = "Tolman1-v0"
        wrappers = [{ name = "FrameStackObservation", options = { stack_size = 2 } }]
    """,
        encoding="utf-8",
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["compare", "e.toml", "--jobs", "1"]) == 0
    last = pd.read_csv("results/results.csv").query("timesteps == 300")
    assert last.gamma.tolist() == [0, 0, 0.9, 0.9]
    assert last.mean_steps.tolist()[2:] == [3, 3]
    kept = [load(path) for path in Path("results/agents").iterdir()]
    assert sorted((a.gamma, a.rule_count) for a in kept) == sorted(
        zip(last.gamma, last.rules, strict=True)
    )
    assert {len(agent.bit_names) for agent in kept} == {34}
    assert Path("results/figures/sweep-gamma.pdf").exists()
    rows = Path("results/tables/sweep.md").read_text("utf-8").splitlines()
    assert "| agent | gamma |" in rows[2] and "| 0.9 | 3.00" in rows[5]


@pytest.mark.parametrize("label", ["proportional, preset=literal, action_depth=20", "w" * 90])
def test_a_legend_stays_inside_its_picture(label):
    results = Results(Path(__file__).parent / "stored_results_2")
    lines = {f"{label}{number}": {"color": "k"} for number in range(12)}
    figure = plots.all_tasks(results, lambda *_: None, lines=lines)
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.width


def test_an_agent_that_made_no_update_is_not_ranked(tmp_path):
    agents = [
        Agent("bench.fakes:Idler", {"starts_on": 0}, "idler"),
        Agent("dqn", {"learning_starts": 500}),
        Agent("stable_baselines3:PPO", {"n_epochs": 1}, "plain"),
        Agent("random"),
    ]
    task = Task("bench.fakes:Counted-v0", label="T", episodes=8)
    results = sweep(Experiment([task], agents, 2, 24), tmp_path, jobs=1)
    first, *others = findings(results)
    assert first.startswith(
        "Not trained on T, and so not ranked: idler (1 of 2 seeds) and dqn (2 of 2 seeds) made no "
        "update in 24 steps."
    )
    assert not any(re.search("idler|dqn", line) for line in others if "Settings of" not in line)
    fitted = "fitted to the budget (n_steps from 2,048 to 2, batch_size from 64 to 2)"
    assert f"Settings of plain on T: its defaults, {fitted}, changed as given." in others
    for table in (tables.scores(results, "T"), tables.overall(results)):
        assert [row[0] for row in table.rows if row[1] == "not trained"] == ["idler", "dqn"]
    assert tables.wins(results, tables.areas, "area").header == ["agent", "plain", "random"]
    assert set(results.to_frame().query("not trained").agent) == {"idler", "dqn"}


def test_a_report_is_written_though_nothing_trained(tmp_path):
    task = Task("bench.fakes:Counted-v0", label="T", episodes=2)
    agents = Agent("bench.fakes:Idler").over(starts_on=[5])
    page = Page(write_report(sweep(Experiment([task], agents, 1, 8), tmp_path, jobs=1)))
    assert "Not trained on T" in "".join(page.text)
    assert "highest" not in "".join(page.text)


@pytest.mark.filterwarnings(NOT_YET)
def test_the_report_shows_an_ordered_policy_whole_and_as_text(tmp_path):
    names = {"names": ["<b>x", "<b>v", "<b>a", "<b>w"], "action_names": ["<i>l", "<i>r"]}
    rules = 'if "<b>w" > 0: "<i>r"\notherwise: "<i>l"'
    agent = Agent("control", {"encoding": names, "rules": rules, "effort": 0.01})
    experiment = Experiment([Task("CartPole-v1", episodes=1)], [agent], 1, 264, keep_agents=True)
    page = Page(write_report(sweep(experiment, tmp_path, jobs=1)))
    lines = str(load(next(tmp_path.glob("agents/*"))).rules).splitlines()
    assert len(lines) > 1 and "<b>" in lines[0]
    assert "\n".join(lines) in "".join(page.text)
    assert ("section", {"id": "rules"}) in page.tags
    assert "b" not in {tag for tag, _ in page.tags}


@pytest.fixture
def stored(tmp_path):
    """Three seeds of Q-learning and of a random policy on the 6-bit multiplexer, in version 1."""
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("finals", "solved", "median"), [((1, 1, 0.5), "2/3", "96"), ((1, 0.5, 0.5), "1/3", ">100")]
)
def test_runs_that_never_solve_are_counted(stored, finals, solved, median):
    runs = [run for run in Results(stored).manifest["runs"] if run["agent"] == "q-learning"]
    for run, final in zip(runs, finals, strict=True):
        edit(stored / "runs" / f"{run['key']}.json", mean_return=[0.5, final, final])
    results = Results(stored)
    table = tables.scores(results, "Multiplexer6-v0")
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["solved"], row["steps to solve"]) == (solved, median)
    scaled = results.curves["Multiplexer6-v0"]["q-learning"].scaled[:, -1]
    assert np.array_equal(scaled, 2 * np.array(finals) - 1)
    claim = "fewest steps by q-learning (96)" if median == "96" else "no agent solved it"
    shortfall = f"Solved at the end on only some seeds: q-learning ({solved[0]} of 3)."
    assert any(claim in line and line.endswith(shortfall) for line in findings(results))


@pytest.mark.parametrize("version", ["", "_2"])
def test_results_of_each_version_open_whole(version, tmp_path):
    results = Results(shutil.copytree(f"{STORED}{version}", tmp_path / "stored"))
    assert list(results.across_tasks()) == ["q-learning", "random"]
    assert write_report(results).exists()
    frame = results.to_frame()
    assert (len(frame), set(frame.agent)) == (18, {"q-learning", "random"})


def test_a_decline_is_named(stored):
    for run in Results(stored).manifest["runs"]:
        edit(stored / "runs" / f"{run['key']}.json", mean_return=[0.5, 1, 0.75])
    decline = "q-learning declines with more training: from a mean of 1.00 in return after 96 steps"
    assert any(decline in line for line in findings(Results(stored)))


def test_a_full_disk_leaves_the_outputs_whole(stored, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (stored / "results.csv").write_text("before")
    monkeypatch.setattr("os.fsync", full)
    assert main(["report", str(stored)]) == 1
    assert (stored / "results.csv").read_text() == "before"


def test_missing_runs_are_the_first_finding(stored):
    next(stored.glob("runs/*")).unlink()
    assert "unfinished: 1 of its runs" in findings(Results(stored))[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "format version 3"),
        ({"format": "x"}, "is not an"),
        ({"runs": 1}, "damaged"),
    ],
)
def test_unreadable_results_say_why(stored, capsys, changes, message):
    edit(stored / "manifest.json", **changes)
    assert main(["report", str(stored)]) == 1
    assert message in capsys.readouterr().err


def test_help_loads_nothing_heavy():
    code = (
        "import sys, contextlib; from lcs_agents.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['compare', '--help'])\n"
        "sys.exit(sorted({'torch', 'pandas', 'matplotlib', 'scipy.stats'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "recurrent-ppo" in done.stdout
