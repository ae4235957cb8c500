"""What to compare: tasks, agents, seeds and budgets, from Python or from a TOML file."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lcs_agents.bench import defaults
from lcs_agents.bench.agents import Agent
from lcs_agents.bench.tasks import Task
from lcs_gym.checks import advice

MAX_SEEDS = 1000  # so that counted seeds stay below those that tuned the agents
MAX_SEED = 2**24  # times the envs of a run, it must fit NumPy's global generator

NUMBER = (int, float)
KEYS: dict[str, Any] = {
    "title": str,
    "seeds": (int, list),
    "steps": NUMBER,
    "tasks": list,
    "agents": list,
    "keep_agents": bool,
}
TASK_KEYS: dict[str, Any] = {
    "id": str,
    "label": str,
    "options": dict,
    "steps": NUMBER,
    "episodes": int,
    "optimal_return": NUMBER,
    "solved_return": NUMBER,
    "wrappers": list,
}
AGENT_KEYS: dict[str, Any] = {"name": str, "label": str, "settings": dict, "sweep": dict}
WRAPPER_KEYS: dict[str, Any] = {"name": str, "options": dict}
TYPE_NAMES = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a table",
    NUMBER: "a number",
    (int, list): "a whole number or a list of them",
}


@dataclass(init=False)
class Experiment:
    """Every agent on every task with every seed. A number of seeds counts them from 0."""

    tasks: list[Task]
    agents: list[Agent]
    seeds: list[int]
    steps: int
    title: str
    keep_agents: bool

    def __init__(
        self,
        tasks: Sequence[str | Task] = defaults.TASKS,
        agents: Sequence[str | Agent] = defaults.COMPARED,
        seeds: int | Sequence[int] = defaults.SEEDS,
        steps: int = defaults.STEPS,
        title: str = "Comparison of agents",
        keep_agents: bool = False,
    ) -> None:
        self.tasks = [Task(task) if isinstance(task, str) else task for task in tasks]
        self.agents = [Agent(agent) if isinstance(agent, str) else agent for agent in agents]
        if isinstance(seeds, int):
            seeds = range(_whole("seeds", seeds, 1, MAX_SEEDS))
        self.seeds = [_whole("a seed", seed, 0, MAX_SEED) for seed in seeds]
        self.steps = _whole("steps", steps, 1)
        self.title, self.keep_agents = title, keep_agents
        for task in self.tasks:
            for name in ("steps", "episodes"):
                if (value := getattr(task, name)) is not None:
                    _whole(f"{name} of task {task.label!r}", value, 1)
        _check_distinct("task", [task.label for task in self.tasks], "or give each its own label")
        _check_distinct("agent", [each.label for each in self.agents], "or give each its own label")
        _check_distinct("seed", self.seeds, "since a seed always gives the same run")

    def budget(self, task: Task) -> int:
        return int(task.steps or self.steps)


def _whole(name: str, value: Any, least: int, most: int = 10**12) -> int:
    if isinstance(value, bool | str | list | dict) or not least <= value <= most or value % 1:
        raise ValueError(f"{name} is {value!r}; give a whole number from {least} to {most:,}")
    return int(value)


def _check_distinct(kind: str, names: Sequence[object], hint: str) -> None:
    if not names:
        raise ValueError(f"there are no {kind}s; give at least one")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{kind} {name!r} is given {times} times; give it once, {hint}")


def read_experiment(path: str | Path) -> Experiment:
    """Read a TOML file, in which other files are named relative to it."""
    path = Path(path)
    try:
        fields = _checked(_parse(path.read_text(encoding="utf-8-sig")), KEYS, "the file")
        for key, read in (("tasks", _task), ("agents", _agent)):
            if key in fields:
                entries = enumerate(fields[key], start=1)
                fields[key] = [x for n, entry in entries for x in read(entry, n, path.parent)]
        return Experiment(**fields)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _parse(text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f" in {text.splitlines()[int(place[1]) - 1]!r:.100}" if place else ""
        raise ValueError(f"not valid TOML: {error}{line}") from error
    if not table:
        raise ValueError(f"the file is empty; give any of {', '.join(KEYS)}")
    return table


def _task(entry: Any, number: int, folder: Path) -> list[Task]:
    fields = _entry(entry, TASK_KEYS, "id", f"task {number}")
    layout = fields.get("options", {}).get("layout")
    if isinstance(layout, str) and (
        layout.lower().endswith((".txt", ".csv", ".tsv", ".map", ".maze"))
        or os.path.isfile(folder / layout)
    ):
        fields["options"]["layout"] = folder / layout
    for count, wrapper in enumerate(fields.get("wrappers", ()), 1):
        _entry(wrapper, WRAPPER_KEYS, "name", f"wrapper {count} of task {number}")
    return [Task(**fields)]


def _agent(entry: Any, number: int, folder: Path) -> list[Agent]:
    fields = _entry(entry, AGENT_KEYS, "name", f"agent {number}")
    settings = fields.get("settings", {})
    for name, value in settings.items():
        if value == "None":  # TOML has no null
            settings[name] = None
    if isinstance(settings.get("rules"), str):
        settings["rules"] = folder / settings["rules"]
    sweep = {
        name: [None if value == "None" else value for value in values]
        if isinstance(values, list)
        else values
        for name, values in fields.pop("sweep", {}).items()
    }
    return Agent(**fields).over(**sweep) if sweep else [Agent(**fields)]


def _entry(entry: Any, keys: dict[str, Any], required: str, where: str) -> dict[str, Any]:
    if isinstance(entry, str):
        return {required: entry}
    if not isinstance(entry, dict):
        raise ValueError(f"{where} is {entry!r}; give its {required} in quotes, or a table")
    if required not in _checked(entry, keys, where):
        raise ValueError(f"{where} has no {required}; add one")
    return entry


def _checked(table: dict[str, Any], keys: dict[str, Any], where: str) -> dict[str, Any]:
    for key, value in table.items():
        if key not in keys:
            raise ValueError(f"unknown key {key!r} in {where}; {advice(key, keys)}")
        if isinstance(value, bool) != (keys[key] is bool) or not isinstance(value, keys[key]):
            hint = f", so write [[{key}]] above each entry" if key in ("tasks", "agents") else ""
            raise ValueError(
                f"{key} in {where} is {value!r}; it must be {TYPE_NAMES[keys[key]]}{hint}"
            )
    return table
