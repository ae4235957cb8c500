"""Stored runs, read back as learning curves: the only link between running and reporting."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lcs_agents.bench.defaults import FITTED_SOURCE, GENERAL
from lcs_agents.bench.goals import Goal
from lcs_agents.bench.statistics import Estimate, interquartile_mean, mean_height
from lcs_agents.bench.store import Record, Store
from lcs_agents.bench.unbounded import fitness_curves

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
DECLINE = 0.05  # of the scale from random to optimal
MEASURES = ("timesteps", "seconds", "mean_return", "mean_steps", "success_rate")


@dataclass(frozen=True)
class Curves:
    """One agent's runs on one task. Arrays are `[seed, checkpoint]`, or `[seed]`."""

    runs: dict[int, Record]
    goal: Goal
    random_returns: Floats
    knows_optimum: bool
    trains: bool
    seeks_food: bool

    def __getitem__(self, measure: str) -> Floats:
        return np.array([run[measure] for run in self.runs.values()], dtype=np.float64)

    @property
    def timesteps(self) -> Floats:
        return self["timesteps"][0]

    @property
    def untrained(self) -> int:
        """The runs that ended without an update. Older results do not say, and count as trained."""
        return sum(run.get("untrained", False) for run in self.runs.values())

    @cached_property
    def mean_return(self) -> Estimate:
        """The interquartile mean of the seeds at each checkpoint."""
        return interquartile_mean(self["mean_return"].T)

    @cached_property
    def shown(self) -> Estimate:
        """As `mean_return`, of what the task is plotted in: in a maze, the steps to food."""
        return interquartile_mean(self["mean_steps"].T) if self.seeks_food else self.mean_return

    @cached_property
    def decline(self) -> int | None:
        """The checkpoint of its best score, if the last is clearly worse than that."""
        # In a maze, a tenth more steps matters, though it hardly changes the return.
        scores = -np.log(self["mean_steps"]) / 2 if self.seeks_food else self.scaled
        peak = int(np.argmax(scores.mean(axis=0)))
        fall = scores[:, peak] - scores[:, -1]
        chance = 2 * fall.std(ddof=1) / np.sqrt(len(fall)) if len(fall) > 1 else 0
        if not self.seeks_food:  # all seeds play the same episodes, whose luck they share
            changes = np.mean(self._returns[:, peak] - self._returns[:, -1], axis=0)
            luck = changes.std() / np.sqrt(len(changes))
            chance = max(chance, 2 * (self.goal.scaled(luck) - self.goal.scaled(0.0)))
        return peak if self.trains and peak and fall.mean() > max(DECLINE, chance) else None

    @property
    def scaled(self) -> Floats:
        return self.goal.scaled(self["mean_return"])

    @property
    def solved(self) -> NDArray[np.bool_]:
        return self.goal.solved(self["mean_return"], self["mean_steps"], self["success_rate"])

    def to_solve(self, cost: str = "timesteps") -> Floats:
        """Each run's steps or seconds at its first solved checkpoint; infinite without one."""
        return np.where(self.solved, self[cost], np.inf).min(axis=1)

    @property
    def area(self) -> Floats:
        return mean_height(self.timesteps, self.scaled)

    @cached_property
    def fitness(self) -> tuple[Floats, Floats]:
        """The unbounded and the bounded fitness at each checkpoint."""
        return fitness_curves(self._returns.swapaxes(0, 1), self.random_returns)

    @cached_property
    def _returns(self) -> Floats:
        """`[seed, checkpoint, episode]`. An exact score's few episodes repeat, as a sample's do."""
        size = max(len(each) for run in self.runs.values() for each in run["returns"])
        return np.array(
            [[np.resize(each, size) for each in run["returns"]] for run in self.runs.values()]
        )

    @property
    def median_seed(self) -> int:
        """The seed whose final return is the middle one, or the lower of the two."""
        order = np.argsort(self["mean_return"][:, -1], kind="stable")
        return list(self.runs)[order[(len(order) - 1) // 2]]


class Results:
    """What a results folder holds; `curves[task label][agent label]` has the finished runs."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        store = Store(folder)
        self.manifest = store.manifest()
        try:
            self._load(store)
        except (KeyError, TypeError) as error:
            raise ValueError(f"the results in {folder} are damaged ({error!r})") from error

    def _load(self, store: Store) -> None:
        self.tasks: dict[str, Record] = {task["label"]: task for task in self.manifest["tasks"]}
        self.agents: dict[str, Record] = {each["label"]: each for each in self.manifest["agents"]}
        self.failures: list[Record] = []
        self.unfinished = 0
        found: dict[str, dict[str, dict[int, Record]]] = {
            task: {agent: {} for agent in self.agents} for task in self.tasks
        }
        for run in self.manifest["runs"]:
            if record := store.run(run["key"]):
                found[run["env"]][run["agent"]][run["seed"]] = record
            elif failure := self.manifest["failures"].get(run["key"]):
                self.failures.append(run | failure)
            else:
                self.unfinished += 1
        self.curves: dict[str, dict[str, Curves]] = {}
        for label, by_agent in found.items():
            finished = [run for runs in by_agent.values() for run in runs.values()]
            if not finished:
                continue
            trained = [run for run in finished if not run.get("untrained")]
            returns = [max(run["mean_return"]) for run in trained or finished]
            goal = Goal(**self.tasks[label]["goal"])
            if not (known := goal.optimal_return is not None):
                goal = dataclasses.replace(goal, optimal_return=max(returns))
            rivals = np.array(self.tasks[label]["random_returns"])
            self.curves[label] = {
                agent: Curves(
                    runs,
                    goal,
                    rivals,
                    known,
                    self.agents[agent]["name"] != "random",
                    self.tasks[label]["seeks_food"],
                )
                for agent, runs in by_agent.items()
                if runs
            }

    @property
    def swept(self) -> list[str]:
        """The settings that some agent is swept over."""
        return list(
            dict.fromkeys(name for agent in self.agents.values() for name in agent["swept"])
        )

    @property
    def chosen_settings(self) -> list[Record]:
        """The `settings` and their `source`, wherever the comparison chose some for an agent."""
        return [
            entry
            for entry in self.manifest["resolved_settings"]
            if "source" in entry
            and (self.agents[entry["agent"]]["name"] in GENERAL or FITTED_SOURCE in entry["source"])
        ]

    def ranked(self, task: str) -> dict[str, Curves]:
        """The agents that may be compared on a task: those that trained in every run."""
        return {agent: each for agent, each in self.curves[task].items() if not each.untrained}

    def across_tasks(self) -> dict[str, list[Curves]]:
        """The curves on every task, of each agent that is ranked on all of them."""
        return {
            agent: [by_agent[agent] for by_agent in self.curves.values()]
            for agent in self.agents
            if self.curves and all(agent in self.ranked(task) for task in self.curves)
        }

    def to_frame(self) -> "pd.DataFrame":
        """A row for each evaluation, as in results.csv."""
        import pandas as pd

        rows: list[Any] = []
        for task, by_agent in self.curves.items():
            for agent, curves in by_agent.items():
                scaled, swept = curves.scaled, [*map(self.agents[agent]["swept"].get, self.swept)]
                solved = curves.solved if curves.goal.has_bar else np.full(scaled.shape, None)
                for i, (seed, run) in enumerate(curves.runs.items()):
                    acting = ["sampled" if way else "best" for way in run["sampled"]]
                    more = scaled[i], solved[i], run["rule_counts"], acting
                    points = zip(*(run[m] for m in MEASURES), *more, strict=True)
                    trained = not run.get("untrained")
                    rows += [(task, agent, seed, *point, trained, *swept) for point in points]
        columns = ["env", "agent", "seed", *MEASURES, "scaled", "solved", "rules", "acting"]
        columns.append("trained")
        columns += [f"setting {name}" if name in columns else name for name in self.swept]
        return pd.DataFrame(rows, columns=columns).astype({"rules": "Int64"})
