"""`lcs-gym list`: each task with its size, its aliasing and its optimum."""

import argparse
from typing import Any

import gymnasium as gym
from rich.console import Console
from rich.table import Column, Table

from lcs_gym import TASKS
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.questions.question import QuestionEnv

_LEGEND = """\
optimum: mean steps to a meal for an agent that has memory but is not told its start,
  or the best mean return. needs memory: no fixed action for each view attains it.
* a reconstructed map. The gallery in the docs has each map's picture and credit."""


def add_parser(subparsers: Any) -> None:
    summary = "show the tasks, with their sizes and optima"
    subparsers.add_parser("list", help=summary, description=summary).set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    headers = ("task", "size", "cells", "look alike", "needs memory", "optimum")
    table = Table(
        *(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False
    )
    for task_id, entry in TASKS.items():
        table.add_row(task_id + " *" * entry.reconstruction, *_describe(task_id))
    console = Console(highlight=False)
    console.print(table)
    console.print(f"\n{_LEGEND}", soft_wrap=True)
    return 0


def _describe(task_id: str) -> tuple[str, ...]:
    if task_id == "CustomMaze-v0":
        return ("your map", "-", "-", "-", "-")
    task = gym.make(task_id).unwrapped
    if isinstance(task, QuestionEnv):
        return (
            f"{task.n_bits} {'reals' if task.is_real else 'bits'}",
            "-",
            "-",
            "no",
            f"return {task.optimal_return:g}",
        )
    assert isinstance(task, MazeEnv)
    if task.optimal_steps is None:
        optimum = f"return {task.optimal_return:.5g}"
    else:
        optimum = f"{task.optimal_steps:.5g} steps"
    return (
        f"{task.grid.height} x {task.grid.width}",
        str(task.facts.cells),
        "yes" if task.facts.perceptions < task.facts.cells else "no",
        "yes" if task.needs_memory else "no",
        optimum,
    )
