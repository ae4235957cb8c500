"""What `train`, `rules` and `watch` share."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.base.agent import Agent
from lcs_agents.bench import agents
from lcs_agents.envs import from_recipe
from lcs_agents.storage.atomic import replacing


def add_saved_agent(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a saved agent")
    parser.add_argument("--agent", metavar="module:Class", help="its class, if that is your own")


def load_agent(args: argparse.Namespace) -> Any:
    return (agent_class(args.agent) if args.agent else Agent).load(args.file)


def agent_class(name: str) -> type[Agent]:
    found = agents.Agent(name).load_class()
    if not issubclass(found, Agent):
        raise ValueError(f"{name} is no classifier system: it must derive from lcs_agents.Agent")
    return found


def refuse_to_replace(args: argparse.Namespace, *paths: Path | None) -> None:
    for path in filter(None, paths):
        if path.exists() and not args.force:
            raise ValueError(f"{path} exists; choose another name, or add --force to replace it")


def save_plot(path: Path, inches: tuple[float, float], draw: Callable[[Any], Any]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(inches)
    draw(figure.subplots())
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:] or "png", bbox_inches="tight", dpi=150)
    print(f"Wrote {path}")


def add_env_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env-option",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="an argument of gym.make, such as layout=maze.txt; may be repeated",
    )


def assignment(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON or else plain text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, as in gamma=0.9")
    try:
        words = {"true": "true", "false": "false", "none": "null"}
        return name, json.loads(words.get(value.lower(), value))
    except ValueError:
        return name, value


def make_env(args: argparse.Namespace, agent: Agent | None = None, **more: Any) -> gym.Env:
    """The env that the arguments name, or else the one that the agent was trained on."""
    options = dict(args.env_option) | more
    try:
        if args.env:
            return gym.make(args.env, **options)
        if agent is not None and agent.env_recipe:
            return from_recipe(agent.env_recipe, **options)
    except (gym.error.Error, TypeError, ImportError) as error:
        raise ValueError(f"cannot make the env {args.env or ''}: {error}") from None
    raise ValueError("the agent's file does not say how to make its env; give --env ID")
