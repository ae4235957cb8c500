"""An agent's fields as a checkpoint's header and arrays, and back, with every one checked."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lcs_agents import checkpoint
from lcs_agents.actions import Actions
from lcs_agents.encoding import Encoding
from lcs_agents.pipeline import Model
from lcs_gym import checks

if TYPE_CHECKING:
    from lcs_agents.agent import Agent

AnyAgent = TypeVar("AnyAgent", bound="Agent")


def save(agent: "Agent", path: str | os.PathLike[str]) -> Path:
    header = {
        "classes": [kind.__name__ for kind in type(agent).__mro__ if hasattr(kind, "Settings")],
        "seed": agent.seed,
        "preset": agent.preset,
        "settings": asdict(agent.settings),
        "encoding": agent.encoding.to_json(),
        "actions": agent.actions.to_json(),
        "num_timesteps": agent.num_timesteps,
        "generator": agent._generator.bit_generator.state,
        "verbose": agent.verbose,
        "tensorboard_log": agent.tensorboard_log,
        "agreement": agent.agreement,
        "env": agent.env_recipe,
    }
    arrays = agent._engine.arrays() | {"predict_rng": agent._predict_rng}
    return checkpoint.write(path, header, arrays)


def load(base: type[AnyAgent], path: str | os.PathLike[str]) -> AnyAgent:
    header, arrays = checkpoint.read(path)
    kind = _class_for(base, header.get("classes"), path)
    try:
        return _rebuild(kind, header, arrays)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {reason}") from error


def _class_for(base: type[AnyAgent], names: Any, path: object) -> type[AnyAgent]:
    """Only classes that the program has defined already are candidates: nothing is imported."""
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise ValueError(f"{path} is damaged: it names no class")
    known = {kind.__name__: kind for kind in _descendants(base) if hasattr(kind, "Settings")}
    for name in names:
        if name in known:
            return known[name]
    if any(kind.__name__ == names[0] for kind in base.__mro__):
        return base  # a user's subclass loads its parent's files
    raise ValueError(
        f"{path} holds an agent of class {names[0]}, not {' or '.join(known)}; use its own class, "
        "or lcs_agents.load"
    )


def _descendants(kind: type[AnyAgent]) -> list[type[AnyAgent]]:
    return [kind, *(other for child in kind.__subclasses__() for other in _descendants(child))]


def _rebuild(
    kind: type[AnyAgent], header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> AnyAgent:
    agent = kind.__new__(kind)
    Model.__init__(agent, header["verbose"], header["tensorboard_log"])
    agent.seed = None if header["seed"] is None else checks.whole_number("seed", header["seed"], 0)
    agent.preset = checks.one_of("preset", header["preset"], [None, *kind.Settings.PRESETS])
    agent._describe(
        kind.Settings.of(None, header["settings"]),
        Encoding.from_json(header["encoding"]),
        Actions.from_json(header["actions"]),
    )
    # The engine is sized from the settings, so they must not claim more than the file holds.
    if agent.settings.population_size * len(agent.bit_names) > 4 * arrays["patterns"].nbytes:
        raise ValueError("its settings do not fit the size of its arrays")
    agent._build_engine()
    agent._engine.restore(arrays)
    np.copyto(agent._predict_rng, arrays["predict_rng"], casting="no")
    agent._generator.bit_generator.state = header["generator"]
    agent.num_timesteps = checks.whole_number("num_timesteps", header["num_timesteps"], 0)
    agent.agreement = str(header["agreement"])
    if recipe := header["env"]:
        agent.env_recipe = {"id": str(recipe["id"]), "options": dict(recipe["options"])}
    return agent
