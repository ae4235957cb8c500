"""Run a whole experiment in parallel, storing each run as it ends."""

import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lcs_agents.bench import provenance, records
from lcs_agents.bench.agents import Agent, is_sb3
from lcs_agents.bench.defaults import AGENTS, CLASSIFIER_SYSTEMS
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.inputs import digest, plain
from lcs_agents.bench.results import Results
from lcs_agents.bench.run import checkpoints_up_to, train
from lcs_agents.bench.store import Record, Store, default_folder
from lcs_agents.bench.tasks import Task
from lcs_agents.bench.workers import outcomes

# Stable-Baselines3 trains from global random generators, which a Dask worker's threads share.
_ONE_RUN_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Run:
    agent: Agent
    task: Task
    seed: int
    checkpoints: tuple[int, ...]
    software: dict[str, str]
    key: str
    keep: bool

    @property
    def stem(self) -> str:
        return records.agent_stem(self.task.label, self.agent.label, self.seed, self.key)

    def build(self) -> Any:
        return self.agent.build(self.task.make, self.seed, self.checkpoints[-1])


@dataclass(frozen=True)
class Progress:
    """How far a sweep is: `done` of `total` runs are stored, or have failed."""

    done: int
    total: int
    note: str = ""


def sweep(
    experiment: Experiment,
    out: str | Path | None = None,
    *,
    jobs: int = -1,
    reuse: Sequence[str | Path] = (),
    watch: Callable[[Progress], None] = lambda progress: None,
) -> Results:
    """Do the runs that `out` lacks, on joblib's current back end, and return all results.

    Matching runs in the `reuse` folders are copied. A run that fails is listed in the results'
    `failures`, and tried again next time. Without `out`, see `store.default_folder`.
    """
    runs = plan(experiment)
    distinct = {run.key: run for run in runs}
    store = Store(default_folder(distinct) if out is None else out)
    store.check_room_for(distinct)
    sources = [Store(folder) for folder in reuse]
    for source in sources:
        source.manifest()
    manifest = _manifest(experiment, runs)
    with store.claimed(distinct):
        store.save_manifest(manifest)
        for source in sources:
            for key in distinct:
                if not store.intact_run(key) and (record := source.intact_run(key)):
                    store.save_run(key, record)
        missing = [
            run
            for key, run in distinct.items()
            if not store.intact_run(key) or (run.keep and not store.has_agent(key, run.stem))
        ]
        # Neural networks first: they take longest, and would otherwise leave cores idle at the end.
        missing.sort(key=lambda run: not is_sb3(run.agent.load_class()))
        done, total = len(distinct) - len(missing), len(distinct)
        watch(Progress(done, total, f"{total} runs go to {store.folder}; {done} are there already"))
        _compile(missing)
        for key, outcome in outcomes(_do, {run.key: run for run in missing}, jobs):
            note = ""
            if "error" in outcome:
                manifest["failures"][key] = outcome
                store.save_manifest(manifest)
                run = distinct[key]
                note = f"{run.agent.label} on {run.task.label}, seed {run.seed}, failed"
            else:
                store.save_agent(distinct[key].stem, outcome.pop("files", {}))
                store.save_run(key, outcome)
            done += 1
            watch(Progress(done, total, note))
    return Results(store.folder)


def plan(experiment: Experiment) -> list[Run]:
    """Every run, under a key made of all that can change its result, which labels cannot."""
    tasks = [provenance.task_facts(task) for task in experiment.tasks]
    envs = [task.make() for task in experiment.tasks]
    software = [_software(agent) for agent in experiment.agents]
    runs = []
    for seed in experiment.seeds:
        for task, facts, env in zip(experiment.tasks, tasks, envs, strict=True):
            checkpoints = checkpoints_up_to(experiment.budget(task))
            for agent, versions in zip(experiment.agents, software, strict=True):
                settings = agent.settings_on(env, checkpoints[-1])[0]
                key = digest([facts, agent.name, settings, versions, seed, checkpoints])
                keep = experiment.keep_agents
                runs.append(Run(agent, task, seed, checkpoints, versions, key, keep))
    return runs


def _software(agent: Agent) -> dict[str, str]:
    """The versions of all that an agent's runs depend on."""
    software = provenance.versions() | provenance.code_digests()
    if agent.name not in AGENTS:
        software[agent.name] = provenance.source_digest(agent.load_class())
    elif agent.name not in CLASSIFIER_SYSTEMS:
        del software["classifier systems"]
    return software


def _checked_settings(run: Run) -> Record:
    """Build the agent on its task, so that bad settings show before any training."""
    given, source = run.agent.settings_on(run.task.make(), run.checkpoints[-1])
    try:
        built = run.build()
    except (ValueError, TypeError, AssertionError) as error:
        raise ValueError(f"agent {run.agent.label!r} on {run.task.label}: {error}") from error
    except Exception:
        built = None  # no fault of the arguments: it will be reported as that run's failure
    if is_sb3(method := run.agent.load_class()) and built and type(built.model) is not method:
        source += f", as {type(built.model).__name__}"
    return {"settings": records.resolved_settings(built) or plain(given), "source": source}


def _compile(runs: list[Run]) -> None:
    """Once here, or each worker would compile the same kernels."""
    for run in {(run.agent.label, run.task.label): run for run in runs}.values():
        if hasattr(run.agent.load_class(), "compile"):
            with suppress(Exception):  # it shows again in the run
                run.build().compile()


def _manifest(experiment: Experiment, runs: list[Run]) -> Record:
    resolved = [
        {"env": run.task.label, "agent": run.agent.label} | _checked_settings(run)
        for run in runs
        if run.seed == experiment.seeds[0]
    ]
    return {
        "title": experiment.title,
        "versions": provenance.versions(),
        "code": provenance.code_digests(),
        "hardware": provenance.hardware(),
        "seeds": experiment.seeds,
        "tasks": [
            records.task_record(replace(task), experiment.budget(task)) for task in experiment.tasks
        ],
        "agents": plain(experiment.agents),
        "resolved_settings": resolved,
        "runs": [
            {"env": run.task.label, "agent": run.agent.label, "seed": run.seed, "key": run.key}
            for run in runs
        ],
        "failures": {},
    }


def _do(run: Run) -> tuple[str, Record]:
    try:
        here = _software(run.agent)
        here.pop(
            run.agent.name if run.agent.name.startswith("__main__") else "", None
        )  # sent whole
        if differing := [name for name in here if here[name] != run.software.get(name)]:
            raise ValueError(
                f"the worker has another version of: {', '.join(differing)}; "
                "install the same software everywhere"
            )
        with _ONE_RUN_AT_A_TIME:
            trained = train(run.agent, run.task, run.seed, run.checkpoints)
            record = records.run_record(trained)
        if run.keep:
            files = records.agent_files(trained.agent)
            record |= {"files": files, "has_no_save": not files}
        return run.key, record
    except (Exception, SystemExit) as error:
        return run.key, {
            "error": f"{type(error).__name__}: {error}",
            "trace": traceback.format_exc(),
        }
