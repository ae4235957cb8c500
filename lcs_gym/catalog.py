"""The list of tasks, and their registration with Gymnasium."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

MAZE_STEP_LIMIT = 50
HUNGER_STEP_LIMIT = 30


class Entry(NamedTuple):
    """How a task is made, and whom it is credited to."""

    entry_point: str
    step_limit: int | None
    source: str
    kwargs: dict[str, Any]

    @property
    def reconstruction(self) -> bool:
        """Whether the map was rebuilt from a description, and so is not the published one."""
        return self.source.startswith("reconstruction")


def _entries() -> Iterator[tuple[str, Entry]]:
    mazes = tomllib.loads(
        (Path(__file__).parent / "mazes" / "maps.toml").read_text(encoding="utf-8")
    )
    for name, maze in mazes.items():
        kwargs = {
            "layout": maze["map"].split(),
            "torus": maze.get("torus", False),
            "moves": maze.get("moves", 8),
        }
        yield name, Entry("lcs_gym.mazes.maze:MazeEnv", MAZE_STEP_LIMIT, maze["source"], kwargs)
    yield "CustomMaze", Entry("lcs_gym.mazes.maze:MazeEnv", MAZE_STEP_LIMIT, "your own map", {})
    for address_bits in range(2, 9):
        entry_point, kwargs = (
            "lcs_gym.questions.multiplexer:MultiplexerEnv",
            {"address_bits": address_bits},
        )
        name = f"Multiplexer{address_bits + 2**address_bits}"
        yield name, Entry(entry_point, None, "Wilson 1987; Goldberg 1989", kwargs)
    for address_bits in range(2, 5):
        entry_point = "lcs_gym.questions.multiplexer:RealMultiplexerEnv"
        name = f"RealMultiplexer{address_bits + 2**address_bits}"
        yield name, Entry(entry_point, None, "Wilson 2000", {"address_bits": address_bits})
    for name, bits in (("Parity", 6), ("Majority", 7), ("Carry", 6)):
        yield (
            name,
            Entry(f"lcs_gym.questions.functions:{name}Env", None, "traditional", {"bits": bits}),
        )
    yield "Hunger", Entry("lcs_gym.mazes.hunger:HungerEnv", HUNGER_STEP_LIMIT, "lcs-gym", {})
    yield (
        "Forage",
        Entry("lcs_gym.mazes.forage:ForageEnv", 500, "lcs-gym, on the map of Wilson 1994", {}),
    )
    source = "reconstruction: the {} maze, after Tolman and Honzik 1930"
    latent, detour = source.format("14-unit latent-learning"), source.format("three-path detour")
    yield "TolmanHonzik", Entry("lcs_gym.mazes.tolman:TolmanHonzikEnv", 1000, latent, {})
    yield "TolmanDetour", Entry("lcs_gym.mazes.tolman:TolmanDetourEnv", 500, detour, {})


TASKS: dict[str, Entry] = {f"{name}-v0": entry for name, entry in _entries()}


def register_tasks() -> None:
    for task_id, entry in TASKS.items():
        gym.register(
            task_id, entry.entry_point, max_episode_steps=entry.step_limit, kwargs=entry.kwargs
        )
