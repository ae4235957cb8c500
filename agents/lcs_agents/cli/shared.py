"""What `train`, `evaluate`, `rules` and `watch` share."""

import argparse
import importlib
import json
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.base.agent import Agent
from lcs_agents.base.policy import Policy
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.base.short_policy import ShortPolicy
from lcs_agents.bench import agents
from lcs_agents.envs import from_recipe
from lcs_agents.evaluation.scores import Evaluation
from lcs_agents.methods.control import ControlLCS
from lcs_agents.storage.archive import with_suffix
from lcs_agents.storage.atomic import replacing


def add_saved_agent(parser: argparse.ArgumentParser) -> None:
    """The arguments of `load_agent` and `make_env`."""
    add = parser.add_argument
    add("file", type=Path, help="a saved agent, or a text file of rules")
    add("--agent", metavar="module:Class", help="its class, if that is your own")
    add("--env", metavar="ID", help="an id or module:id (default: the one trained on)")
    add_env_option(parser)
    add_names(parser)


def load_agent(args: argparse.Namespace) -> Any:
    """The saved agent, which has no env yet, or the policy that a text file describes."""
    if not _is_text(args.file):
        if given_names(args):
            raise ValueError(f"{args.file} has its names; --names and --action-names are for text")
        return (agent_class(args.agent) if args.agent else Policy).load(args.file)
    if not args.env:
        raise ValueError(
            f"{args.file} is not a saved lcs-gym agent; to read it as typed rules, give --env ID"
        )
    return with_module(ShortPolicy(make_env(args), args.file, given_names(args)), args)


def _is_text(path: Path) -> bool:
    saved = with_suffix(path)
    if not path.is_file() or (saved.suffix.lower() == ".zip" and saved.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(4) != b"PK\x03\x04"


def agent_class(name: str) -> type[Agent]:
    found = agents.Agent(name).load_class()
    if not issubclass(found, Agent):
        raise ValueError(f"{name} is no classifier system: it must derive from lcs_agents.Agent")
    return found


def add_names(parser: argparse.ArgumentParser) -> None:
    for option, what in ("--names", "the observation's entries"), ("--action-names", "the actions"):
        parser.add_argument(option, nargs="+", metavar="NAME", help=f"names for {what}, in order")


def given_names(args: argparse.Namespace) -> dict[str, list[str]]:
    """As `encoding` takes them. A single argument may list them with commas."""
    given = {"names": args.names, "action_names": args.action_names}
    return {
        option: names if len(names) > 1 else [name.strip() for name in names[0].split(",")]
        for option, names in given.items()
        if names
    }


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


def means(scores: Evaluation) -> str:
    success = "" if math.isnan(scores.success_rate) else f", success {scores.success_rate:.1%}"
    return f"Mean return {scores.mean_return:.4g}, mean steps {scores.mean_steps:.5g}{success}"


def add_env_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env-option",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="an argument of gym.make, such as layout=maze.txt; may be repeated",
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    """The arguments of a new agent, which `train` and `watch --learn` share."""
    add = parser.add_argument
    add("--preset", metavar="NAME", help="published settings: literal, goldberg or classic")
    add("--rules", type=Path, metavar="FILE", help="rules to start from, typed or ternary")
    add(
        "--set",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="a setting of the agent, such as gamma=0.9; may be repeated",
    )


def new_agent(name: str, env: gym.Env, args: argparse.Namespace) -> Agent:
    kind, arguments = agent_class(name), {"seed": args.seed, "preset": args.preset}
    for option in filter(vars(args).get, ("rules", "guards", "inputs")):
        if not issubclass(kind, (ControlLCS, RuleAgent) if option == "rules" else ControlLCS):
            raise ValueError(f"{name} takes no --{option}; leave it out, or use --agent control")
        arguments[option] = vars(args)[option]
    arguments |= dict(args.set)
    if (names := given_names(args)) and isinstance(arguments.setdefault("encoding", {}), dict):
        arguments["encoding"] |= names
    return with_module(kind(env, **arguments), args)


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


def make_env(args: argparse.Namespace, agent: Policy | None = None, **more: Any) -> gym.Env:
    """The env that the arguments name, or else the one that the agent was trained on."""
    options, recipe = dict(args.env_option) | more, agent.env_recipe if agent else None
    if not (name := args.env or (recipe or {}).get("id")):
        raise ValueError("the agent's file does not say how to make its env; give --env ID")
    try:
        if args.env or not recipe:
            return gym.make(name, **options)
        _register(recipe)
        return from_recipe(recipe, **options)
    except (gym.error.Error, TypeError, ImportError) as error:
        raise ValueError(f"cannot make the env {name}: {error}") from None


def with_module(agent: Any, args: argparse.Namespace) -> Any:
    """The agent, whose file will name the module of an env that was given as module:id."""
    if agent.env_recipe and ":" in (args.env or ""):
        agent.env_recipe["module"] = args.env.partition(":")[0]
    return agent


def _register(recipe: Mapping[str, Any]) -> None:
    """Importing runs code, so a file may not name a program or a part of Python itself."""
    if recipe["id"] in gym.registry or "module" not in recipe:
        return
    parts = recipe["module"].split(".")
    is_plain = all(part.isidentifier() and part != "__main__" for part in parts)
    if not is_plain or parts[0] in sys.stdlib_module_names:
        raise ValueError(
            f"the file names the module {recipe['module']!r} for its env, which is not one that a "
            "file may have imported; give --env module:id"
        )
    print(f"Importing {recipe['module']}, which the file names for its env", file=sys.stderr)
    importlib.import_module(recipe["module"])
