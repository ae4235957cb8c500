"""`lcs-gym distill`: turn a saved Stable-Baselines3 model into a short policy."""

import argparse
import json
import pickle
import sys
import zipfile
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.cli.shared import (
    add_env_option,
    add_names,
    given_names,
    make_env,
    refuse_to_replace,
    with_module,
)
from lcs_agents.methods.distill import distill
from lcs_agents.storage.archive import with_suffix
from lcs_agents.storage.atomic import write_text

_WARNING = "Loading a Stable-Baselines3 file runs the pickled code in it: use only files you trust."


def add_parser(subparsers: Any) -> None:
    summary = "turn a saved Stable-Baselines3 model into a few rules"
    parser = subparsers.add_parser("distill", help=summary, description=f"{summary}. {_WARNING}")
    add = parser.add_argument
    add("file", type=Path, help="the model's .zip")
    add("--env", required=True, metavar="ID", help="an id or module:id")
    add_env_option(parser)
    add(
        "--vec-normalize",
        type=Path,
        metavar="FILE",
        help="the statistics that it was trained under",
    )
    add("--steps", type=int, default=100_000, metavar="N", help="in the env (default: 100000)")
    add("--max-rules", type=int, default=8, metavar="N", help="(default: 8)")
    add("--max-terms", type=int, metavar="N", help="inputs in one condition (default: any number)")
    add("--guards", type=Path, metavar="FILE", help="rules that always come first")
    add("--inputs", type=Path, metavar="FILE", help="derived inputs")
    add_names(parser)
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--out", type=Path, metavar="FILE", help="write the rules: .txt, .py or .c")
    add("--save", type=Path, metavar="FILE", help="save the policy")
    add("--force", action="store_true", help="replace those files if they exist")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.out and args.out.suffix.lower() not in (".txt", ".py", ".c"):
        raise ValueError(f"--out is {args.out}; its name must end in .txt, .py or .c")
    file, saved = with_suffix(args.file), args.save and with_suffix(args.save)
    if saved and saved.resolve() == file.resolve():
        raise ValueError(f"--save would replace the model {file}; choose another name")
    refuse_to_replace(args, args.out, saved)
    env = make_env(args)
    teacher = load_model(file, env, args.vec_normalize)
    options = {name: getattr(args, name) for name in ("max_rules", "max_terms", "guards", "inputs")}
    policy = distill(
        teacher, env, args.steps, encoding=given_names(args), seed=args.seed, **options
    )
    print(policy.rules)
    print(f"It {policy.agreement}", file=sys.stderr)
    if args.out and args.out.suffix.lower() == ".txt":
        write_text(args.out, f"{policy.rules}\n")
    elif args.out:
        policy.export(args.out)
    if saved:
        with_module(policy, args).save(saved)
    for path in filter(None, (args.out, saved)):
        print(f"Wrote {path}", file=sys.stderr)
    return 0


def load_model(file: Path, env: gym.Env, statistics: Path | None = None) -> Any:
    """On the env, behind the VecNormalize that it was trained under."""
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    try:
        with zipfile.ZipFile(file) as archive:
            data = json.loads(archive.read("data"))
        module = data["policy_class"]["__module__"]
    except (zipfile.BadZipFile, KeyError):
        raise ValueError(
            f"{file} is no model of Stable-Baselines3 or sb3-contrib. For an lcs-gym agent, use "
            "lcs-gym rules --max-rules N"
        ) from None
    if (kind := _algorithms().get(module)) is None:
        raise ValueError(f"{file} has a policy from {module}; load it in Python, and call distill")
    print(_WARNING, file=sys.stderr)
    vector: Any = DummyVecEnv([lambda: env])
    if statistics:
        try:
            vector = VecNormalize.load(str(statistics), vector)
        except (pickle.UnpicklingError, EOFError, AttributeError, AssertionError) as error:
            raise ValueError(f"{statistics} is no VecNormalize of this env: {error}") from None
    # Only acting is needed, and pickled schedules often fail to load in another Python.
    unused = {"learning_rate": 0.0, "lr_schedule": None, "clip_range": 0.0, "buffer_size": 1}
    return kind.load(file, vector, device="cpu", custom_objects=unused)


def _algorithms() -> dict[str, Any]:
    """By the module of their policies, which is all that a file names. Any with one acts alike."""
    import sb3_contrib
    import stable_baselines3
    from stable_baselines3.common.base_class import BaseAlgorithm

    packages = sb3_contrib, stable_baselines3
    classes = (getattr(package, name) for package in packages for name in package.__all__)
    return {
        policy.__module__: kind
        for kind in classes
        if isinstance(kind, type) and issubclass(kind, BaseAlgorithm)
        for policy in kind.policy_aliases.values()
    }
