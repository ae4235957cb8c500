"""What is stored of a task and of a run: enough to rebuild the report without any env or agent."""

import dataclasses
import json
import re
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from lcs_agents.bench import provenance
from lcs_agents.bench.inputs import plain
from lcs_agents.bench.run import Trained
from lcs_agents.bench.store import Record
from lcs_agents.bench.tasks import Task
from lcs_agents.envs.wrappers import is_bare
from lcs_agents.evaluation import ends_at_food
from lcs_agents.policy_plot import policy_actions
from lcs_gym.mazes.hunger import HungerEnv
from lcs_gym.mazes.maze import MazeEnv

KEPT_EPISODES = 256
TOP_RULES = 8
MAX_DRAWN_CELLS = 2500
SCORES = ("mean_return", "mean_steps", "success_rate")


def task_record(task: Task, budget: int) -> Record:
    return plain(task) | {
        "steps": budget,
        "goal": plain(task.goal),
        "random_returns": [_kept(returns) for returns in task.random_returns],
        "maze": _maze(task.make()),
        # Where the nearest food may be the wrong one, fewer steps are not better.
        "seeks_food": ends_at_food(env := task.make().unwrapped) and not isinstance(env, HungerEnv),
    }


def run_record(trained: Trained) -> Record:
    agent, curve = trained.agent, trained.curve
    if not all(np.isfinite(point.evaluation.mean_return) for point in curve):
        raise ValueError("an evaluation's return is NaN or infinite; check the task's rewards")
    return {
        "timesteps": [point.timesteps for point in curve],
        "seconds": [point.seconds for point in curve],
        **{name: [getattr(point.evaluation, name) for point in curve] for name in SCORES},
        "returns": [_kept(point.evaluation.returns) for point in curve],
        "sampled": [point.sampled for point in curve],
        "rule_counts": [point.rules for point in curve],
        "cut": [point.evaluation.cut for point in curve],
        "hardware": provenance.hardware(),
        "untrained": _is_untrained(agent),
        "rules": _top_rules(agent),
        "rule_text": _rule_text(agent),
        "policy": _policy(trained),
    }


def agent_stem(task: str, agent: str, seed: int, key: str) -> str:
    """The key's start keeps labels apart that differ only in what a file name cannot hold."""
    words = (re.sub(r"[^A-Za-z0-9=-]+", "_", label)[:60] for label in (task, agent))
    return "_".join([*words, f"seed{seed}", key[:6]])


def agent_files(agent: Any) -> dict[str, bytes]:
    """What the agent's `save` writes, by each file's ending."""
    if not hasattr(agent, "save"):
        return {}
    with TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.zip"))
        return {"".join(f.suffixes): f.read_bytes() for f in Path(folder).iterdir() if f.is_file()}


def _is_untrained(agent: Any) -> bool:
    """Whether it counts its updates, as ControlLCS and Stable-Baselines3 do, and has made none."""
    counts = (getattr(agent, name, None) for name in ("n_updates", "_n_updates"))
    return any(isinstance(count, Integral) and count == 0 for count in counts)


def _maze(env: gym.Env) -> Record | None:
    task = env.unwrapped
    if not isinstance(task, MazeEnv) or task.grid.height * task.grid.width > MAX_DRAWN_CELLS:
        return None
    return {"rows": list(task.grid.rows), "torus": task.grid.torus, "moves": len(task.action_names)}


def _policy(trained: Trained) -> list[list[int]] | None:
    """The row, column and action of each cell."""
    env = trained.task.make()
    if not _maze(env) or not is_bare(env) or getattr(trained.agent, "always_random", False):
        return None
    return [
        [*cell, int(action)]
        for cell, action in policy_actions(trained.agent, env, trained.env).items()
    ]


def _kept(returns: NDArray[np.float64]) -> list[float]:
    """The returns for contests; of many, a sample that is the same for every policy."""
    if len(returns) > KEPT_EPISODES:
        returns = np.random.default_rng(0).permutation(returns)[:KEPT_EPISODES]
    return returns.round(9).tolist()


def resolved_settings(agent: Any) -> Record | None:
    """All settings of an agent that keeps them in a dataclass, as it sized them for its task."""
    settings = getattr(agent, "settings", None)
    if not dataclasses.is_dataclass(settings):
        return None
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return json.loads(json.dumps(values, default=str))


def _top_rules(agent: Any) -> Record | None:
    rules: Any = getattr(agent, "rules", None)
    if not hasattr(rules, "top"):
        return None
    top = [[rule.text, float(rule.strength), rules.describe(rule)] for rule in rules.top(TOP_RULES)]
    return {"count": len(rules), "top": top}


def _rule_text(agent: Any) -> str | None:
    """An ordered list is the policy only if it is shown whole."""
    rules = getattr(agent, "rules", None)
    is_ours = any(kind.__module__.startswith("lcs_agents.") for kind in type(rules).__mro__)
    return str(rules) if is_ours and not hasattr(rules, "top") else None
