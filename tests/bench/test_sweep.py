import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from bench.fakes import scores, stalled_process, started
from lcs_agents.bench import defaults, provenance
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.experiment import Experiment, read_experiment
from lcs_agents.bench.results import Results
from lcs_agents.bench.store import Store
from lcs_agents.bench.sweep import plan, sweep
from lcs_agents.bench.tasks import Task
from lcs_agents.cli import main

WALKER = "bench.fakes:Walker"
QUIZ = Task("Multiplexer6-v0", episodes=8)
# Added to the path, so that other processes import the same checkout as the tests.
PATHS = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(PATHS)}


def walkers(seeds=3, **settings):
    return Experiment([QUIZ], [Agent(WALKER, settings)], seeds, 200)


def stalling_experiment(folder):
    """A file whose walker hangs the first time that it trains with seed 2, and its diary."""
    (folder / "map.txt").write_text("...\n..F")
    (folder / "e.toml").write_text(f"""
        seeds = 4
        steps = 100
        tasks = [{{ id = "CustomMaze-v0", options = {{ layout = "map.txt" }} }}]
        [[agents]]
        name = "{WALKER}"
        settings = {{ diary = '{folder / "diary"}', stall_on = 2 }}
    """)
    return folder / "e.toml", folder / "diary"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_after_a_kill_only_what_is_missing_is_done(tmp_path, stop):
    file, diary = stalling_experiment(tmp_path)
    command = [sys.executable, "-m", "lcs_agents.cli", "compare", file, "--jobs", "1"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            stalled_process(diary, 2)
            with pytest.raises(ValueError, match="another comparison is running"):
                sweep(read_experiment(file), tmp_path / "results", jobs=1)
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert Results(tmp_path / "results").unfinished == 2
    resumed = sweep(read_experiment(file), tmp_path / "results", jobs=1)
    assert started(diary) == [0, 1, 2, 2, 3]
    assert_frame_equal(
        scores(resumed), scores(sweep(read_experiment(file), tmp_path / "b", jobs=1))
    )


def test_scores_do_not_depend_on_the_jobs(tmp_path):
    experiment = Experiment([QUIZ], ["dqn", "q-learning", "random", WALKER], 2, 300)
    one, two = (scores(sweep(experiment, tmp_path / str(jobs), jobs=jobs)) for jobs in (1, 2))
    assert_frame_equal(one, two)
    assert one.agent.nunique() == 4


def test_a_dask_cluster_finishes_the_sweep_though_a_worker_is_killed(tmp_path):
    from distributed import Client, LocalCluster

    from lcs_agents.cli.compare import _cluster

    file, diary = stalling_experiment(tmp_path)
    experiment = read_experiment(file)
    (tmp_path / "map.txt").unlink()  # so that the map can only come over the wire
    workers = []
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=0, **options) as cluster, ThreadPoolExecutor() as pool:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        try:
            for name in "ab":
                (tmp_path / name).mkdir()
                workers.append(subprocess.Popen(command, cwd=tmp_path / name, env=ENVIRONMENT))
            with Client(cluster) as client:
                client.wait_for_workers(2, timeout=60)
            by_pid = {worker.pid: worker for worker in workers}
            killing = pool.submit(lambda: by_pid[stalled_process(diary, 2)].kill())
            with _cluster(cluster.scheduler_address):
                remote = sweep(experiment, tmp_path / "remote")
            assert not remote.failures
            killing.result()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert started(diary).count(2) == 2
    assert {int(line.split()[1]) for line in diary.read_text().splitlines()} == set(by_pid)
    assert not any((tmp_path / "a").iterdir()) and not any((tmp_path / "b").iterdir())
    assert_frame_equal(scores(remote), scores(sweep(experiment, tmp_path / "local", jobs=1)))


def test_a_worker_with_other_software_fails_its_runs(tmp_path, monkeypatch):
    def upgrade(progress):
        monkeypatch.setitem(provenance.versions(), "numpy", "99")

    (failure,) = sweep(walkers(1), tmp_path, jobs=1, watch=upgrade).failures
    assert "another version of: numpy" in failure["error"]


def test_a_run_that_crashes_its_process_does_not_stop_the_others(tmp_path):
    results = sweep(walkers(4, crash_on=1), tmp_path, jobs=2)
    assert [failure["seed"] for failure in results.failures] == [1]
    assert sorted(set(results.to_frame().seed)) == [0, 2, 3]


def test_a_failing_run_is_reported_and_sets_the_status(tmp_path, capsys):
    file = tmp_path / "e.toml"
    file.write_text(f"agents = [{{ name = '{WALKER}', settings = {{ fail_on = 1 }} }}]")
    arguments = f"--envs Multiplexer6-v0 --seeds 3 --steps 50 --jobs 1 --out {tmp_path}"
    assert main(["compare", str(file), *arguments.split()]) == 1
    assert "seed 1: RuntimeError: the walker fell" in capsys.readouterr().err
    assert sorted(set(Results(tmp_path).to_frame().seed)) == [0, 2]
    assert "the walker fell" in (tmp_path / "report.html").read_text()


def key(task="Wood1-v0", agent="dqn", seed=0, steps=100):
    return plan(Experiment([task], [agent], [seed], steps))[0].key


def test_all_that_changes_a_result_changes_its_key(tmp_path, monkeypatch):
    layout = tmp_path / "map.txt"
    keys = [key(), key(seed=1), key(steps=101), key("Maze4-v0"), key(agent="ppo"), key(agent="xcs")]
    keys += [key(Task("Wood1-v0", {"slip": 0.1})), key(Task("Wood1-v0", episodes=5))]
    keys.append(key(agent=Agent("dqn", {"gamma": 0.123})))
    for text in ("..F", ".F."):
        layout.write_text(text)
        keys.append(key(Task("CustomMaze-v0", {"layout": str(layout)})))
    monkeypatch.syspath_prepend(tmp_path)
    for text in ("learn = predict = 1", "learn = predict = 2"):
        (tmp_path / "edited_agent.py").write_text(f"class Mine: {text}")
        keys.append(key(agent="edited_agent:Mine"))
    assert key(Task("Wood1-v0", label="a"), Agent("dqn", label="b")) == keys[0]
    monkeypatch.setitem(provenance.code_digests(), "classifier systems", "edited")
    assert key() == keys[0]
    keys.append(key(agent="xcs"))
    monkeypatch.setitem(defaults.TUNED["dqn"], "gamma", 0.321)
    keys.append(key())
    monkeypatch.setitem(provenance.versions(), "torch", "99")
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_a_sweep_can_grow_and_mend_but_never_displaces_results(tmp_path):
    diary, out = tmp_path / "diary", tmp_path / "out"
    first = sweep(walkers(1, diary=str(diary)), out, jobs=1).manifest
    assert (first["seeds"], first["agents"][0]["settings"]) == ([0], {"diary": str(diary)})
    assert first["versions"]["torch"] and first["hardware"]["cores"] >= 1
    (damaged,) = out.glob("runs/*")
    sweep(walkers(2, diary=str(diary)), out, jobs=1)
    damaged.write_text('{"format": "lcs-')
    sweep(walkers(2, diary=str(diary)), out, jobs=1)
    sweep(walkers([1, 2], diary=str(diary)), tmp_path / "next", jobs=1, reuse=[out])
    assert started(diary) == [0, 1, 0, 2]
    before = Store(out).manifest()
    for other in (walkers(1, diary=str(diary)), walkers(2)):
        with pytest.raises(ValueError, match="choose another folder"):
            sweep(other, out, jobs=1)
    assert Store(out).manifest() == before


@pytest.mark.parametrize("name", ["results.csv", "manifest.json", "report.html"])
def test_other_peoples_files_are_kept(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        sweep(walkers(), tmp_path, jobs=1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_without_a_folder_each_experiment_finds_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiments = [walkers(1), walkers(1), walkers(1, fail_on=9), walkers(1, fail_on=9), walkers(1)]
    folders = [sweep(experiment, jobs=1).folder.name for experiment in experiments]
    assert folders == ["results", "results", "results-2", "results-2", "results"]


def test_a_run_that_keeps_killing_its_dask_worker_fails_alone(tmp_path, monkeypatch):
    import dask
    from distributed import LocalCluster

    from lcs_agents.cli.compare import _cluster

    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        _cluster(cluster.scheduler_address),
    ):
        results = sweep(walkers(3, crash_on=1), tmp_path)
    assert [failure["seed"] for failure in results.failures] == [1]
    assert sorted(set(results.to_frame().seed)) == [0, 2]
