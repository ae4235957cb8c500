"""Write gallery.md and its pictures from the registered tasks: python docs/make_gallery.py"""

from pathlib import Path
from typing import Any

import gymnasium as gym
from PIL import Image

from lcs_gym import TASKS
from lcs_gym.mazes.maze import MazeEnv
from lcs_gym.rendering import cell_size, draw_map

DOCS = Path(__file__).parent
FRAMES = ("Wood1-v0", "Multiplexer11-v0")  # shown whole, as `render` gives them

INTRODUCTION = """\
# Gallery

`python docs/make_gallery.py` writes this page, and computes every figure from the map.
[Tasks](tasks.md#facts) defines the figures. The published grids are as the public implementations
xcsf and openai-envs hold them; each credit is the customary one and was not checked against the
paper. A **reconstruction** was rebuilt from a description and is not the original map.

Grey is obstacle `O`, brown is obstacle `Q` and near-black is border `B`. A green diamond is food
`F`, an orange one is food `G`, and a blue ring is a fixed start.

## Frames

`render_mode="rgb_array"` adds the animal, what it perceives, and its energy, with a mark at the
threshold. In a multiplexer the address is blue and the bit that it selects is green.

![A frame of Wood1](images/gallery/Wood1-v0-frame.png)
![A frame of the 11-bit multiplexer](images/gallery/Multiplexer11-v0-frame.png)
"""


def grids() -> dict[str, MazeEnv]:
    tasks = {name: gym.make(name).unwrapped for name in TASKS if name != "CustomMaze-v0"}
    return {name: task for name, task in tasks.items() if isinstance(task, MazeEnv)}


def section(task_id: str, task: MazeEnv) -> str:
    entry, grid = TASKS[task_id], task.grid
    figures = {
        "size": f"{grid.height} x {grid.width}" + ", torus" * grid.torus,
        "moves": len(grid.directions),
        "cells": task.facts.cells,
        "views": task.facts.perceptions,
        "needs memory": "yes" if task.needs_memory else "no",
        "shortest steps": task.shortest_steps,
        "optimal steps": task.optimal_steps,
        "random steps": task.random_steps,
        "optimal return": task.optimal_return,
        "without vital": getattr(task, "optimal_return_without_vital", None),
    }
    shown = {
        name: f"{value:.5g}" if isinstance(value, float) else str(value)
        for name, value in figures.items()
        if value is not None
    }
    credit = entry.source.replace("reconstruction:", "**Reconstruction**:")
    return (
        f"## {task_id}\n\n{'' if entry.reconstruction else 'Credit: '}{credit}.\n\n"
        f"![The map of {task_id}](images/gallery/{task_id}.png)\n\n"
        f"| {' | '.join(shown)} |\n{'|---' * len(shown)}|\n| {' | '.join(shown.values())} |\n"
    )


def page() -> str:
    return "\n".join([INTRODUCTION, *(section(name, task) for name, task in grids().items())])


def save(name: str, picture: Any) -> None:
    image = Image.fromarray(picture).quantize(128, Image.Quantize.MAXCOVERAGE)
    image.save(DOCS / "images" / "gallery" / f"{name}.png", optimize=True)


def main() -> None:
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
    for task_id, task in grids().items():
        save(task_id, draw_map(task.grid, min(28, cell_size(task.grid))))
    for task_id in FRAMES:
        env = gym.make(task_id, render_mode="rgb_array")
        env.reset(seed=3)
        save(f"{task_id}-frame", env.render())


if __name__ == "__main__":
    main()
