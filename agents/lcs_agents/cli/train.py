"""`lcs-gym train`: train one agent, score it and save it."""

import argparse
import math
import os
import sys
from pathlib import Path
from typing import Any

from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.bench.defaults import CLASSIFIER_SYSTEMS
from lcs_agents.bench.suiting import suited_agent
from lcs_agents.cli.shared import add_env_option, agent_class, assignment, make_env
from lcs_agents.evaluation import evaluate
from lcs_agents.storage.archive import with_suffix


def add_parser(subparsers: Any) -> None:
    summary = "train a classifier system and save it"
    parser = subparsers.add_parser("train", help=summary, description=summary)
    add = parser.add_argument
    add("env", metavar="ENV", help="a Gymnasium id, such as Wood1-v0 or CartPole-v1")
    add(
        "--agent",
        metavar="NAME",
        help=f"one of {', '.join(CLASSIFIER_SYSTEMS)}, or module:Class "
        "(default: control for real numbers or continuous actions, and otherwise planning)",
    )
    add("--steps", type=int, default=50_000, metavar="N", help="(default: 50000)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--preset", metavar="NAME", help="published settings: literal, goldberg or classic")
    add("--rules", type=Path, metavar="FILE", help="rules to start from")
    add(
        "--set",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="a setting of the agent, such as gamma=0.9; may be repeated",
    )
    add_env_option(parser)
    add("--out", type=Path, metavar="FILE", help="(default: AGENT-ENV.zip)")
    add("--force", action="store_true", help="replace that file if it exists")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    env = make_env(args)
    if args.agent is None:
        args.agent, reason = ("planning", "--rules is given") if args.rules else suited_agent(env)
        print(f"Training {args.agent}, as {reason}; --agent chooses another")
    kind = agent_class(args.agent)
    if args.rules and not issubclass(kind, RuleAgent):
        raise ValueError(f"{args.agent} cannot start from given rules; leave out --rules")
    named = {"seed": args.seed, "preset": args.preset} | (
        {"rules": args.rules} if args.rules else {}
    )
    agent = kind(env, **named | dict(args.set))
    name = env.spec.id.replace("/", "-") if env.spec else "env"
    out = with_suffix(args.out or f"{args.agent.rpartition(':')[2]}-{name}.zip")
    if out.is_dir() or (out.exists() and not args.force):
        raise ValueError(f"{out} exists; choose another --out, or add --force to replace it")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write into {folder}; choose another --out")
    try:
        agent.compile().learn(args.steps, progress_bar=sys.stderr.isatty())
    except KeyboardInterrupt:
        if agent.num_timesteps:
            print(f"Stopped after {agent.num_timesteps:,} steps, and saved {agent.save(out)}")
        raise
    print(f"Saved {agent.save(out)}: {agent.rule_count} rules after {agent.num_timesteps:,} steps")
    score = evaluate(agent, make_env(args))
    success = "" if math.isnan(score.success_rate) else f", success {score.success_rate:.1%}"
    print(f"Mean return {score.mean_return:.4g}, mean steps {score.mean_steps:.5g}{success}")
    return 0
