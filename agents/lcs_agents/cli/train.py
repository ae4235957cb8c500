"""`lcs-gym train`: train one agent, score it and save it."""

import argparse
import math
import os
import re
import warnings
from pathlib import Path
from statistics import fmean
from textwrap import indent
from typing import Any

import gymnasium as gym

from lcs_agents.base.agent import Agent
from lcs_agents.bench.defaults import CLASSIFIER_SYSTEMS
from lcs_agents.bench.suiting import suited_agent
from lcs_agents.cli.shared import (
    add_env_option,
    add_names,
    add_settings,
    make_env,
    means,
    new_agent,
)
from lcs_agents.evaluation import evaluate
from lcs_agents.methods.control import ControlLCS
from lcs_agents.methods.planning import PlanningLCS
from lcs_agents.short.vocabulary import KEYWORDS
from lcs_agents.storage.archive import with_suffix
from lcs_gym import checks

_REPORTS = 10
_STEPS_BETWEEN_LOOKS = 250  # at a ControlLCS, to see if it has had a round


def add_parser(subparsers: Any) -> None:
    summary = "train a classifier system and save it"
    parser = subparsers.add_parser("train", help=summary, description=summary)
    add = parser.add_argument
    add("env", metavar="ENV", help="a Gymnasium id, such as Wood1-v0, or module:id")
    add(
        "--agent",
        metavar="NAME",
        help=f"one of {', '.join(CLASSIFIER_SYSTEMS)}, or module:Class "
        "(default: control for real numbers or continuous actions, and otherwise planning)",
    )
    add("--steps", type=int, default=50_000, metavar="N", help="(default: 50000)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add_settings(parser)
    for option, what in (
        ("--guards", "rules that always come first"),
        ("--inputs", "derived inputs"),
    ):
        add(option, type=_file_or_text, metavar="FILE", help=f"{what}, or their text in quotes")
    add_names(parser)
    add_env_option(parser)
    add("--out", type=Path, metavar="FILE", help="(default: AGENT-ENV.zip)")
    add("--force", action="store_true", help="replace that file if it exists")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    checks.whole_number("--steps", args.steps, 0)
    env = make_env(args)
    if args.agent is None:
        args.agent, reason = _fitting_agent(args, env)
        print(f"Training {args.agent}, as {reason}; --agent chooses another")
    agent = new_agent(args.agent, env, args)
    name = env.spec.id.replace("/", "-") if env.spec else "env"
    out = with_suffix(args.out or f"{args.agent.rpartition(':')[2]}-{name}.zip")
    if out.is_dir() or (out.exists() and not args.force):
        raise ValueError(f"{out} exists; choose another --out, or add --force to replace it")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write into {folder}; choose another --out")
    try:
        _learn(agent.compile(), args.steps)
    except KeyboardInterrupt:
        if agent.num_timesteps:
            print(f"Stopped after {agent.num_timesteps:,} steps, and saved {agent.save(out)}")
        raise
    print(f"Saved {agent.save(out)}: {agent.rule_count} rules after {agent.num_timesteps:,} steps")
    print(means(evaluate(agent, make_env(args))))
    return 0


def _file_or_text(argument: str) -> Path | str:
    is_text = not os.path.isfile(argument) and re.search(r"[=<>]|: |^never ", argument)
    return argument if is_text else Path(argument)


def _fitting_agent(args: argparse.Namespace, env: gym.Env) -> tuple[str, str]:
    if args.guards or args.inputs:
        return "control", "it takes guards and derived inputs"
    if not args.rules or isinstance(env.action_space, gym.spaces.Box):
        return suited_agent(env)
    text = args.rules.read_text("utf-8-sig", "replace")
    if re.search(rf"^[\d.): \t]*{KEYWORDS}", text, re.MULTILINE):
        try:
            PlanningLCS(env, rules=args.rules)  # the title of ternary rules may begin with "If" too
        except ValueError:
            return "control", "the rules are typed in words"
    return "planning", "--rules is given"


def _learn(agent: Any, steps: int) -> None:
    """In stretches, with reports between them: a callback would take it off the compiled loop."""
    if agent.verbose or agent.tensorboard_log:  # that log counts its own rollouts
        agent.learn(steps)
        return
    is_control, interval = isinstance(agent, ControlLCS), math.ceil(steps / _REPORTS)
    reported, rounds, rules = 0, 0, ""
    while (left := steps - agent.num_timesteps) > 0:
        stretch = _STEPS_BETWEEN_LOOKS if is_control else interval
        with warnings.catch_warnings():
            if left > stretch:  # there is still time
                warnings.filterwarnings("ignore", ".*(it cannot learn|has not yet found rules)")
            agent.learn(min(left, stretch), reset_num_timesteps=False)
        has_had_round = is_control and agent.n_updates > rounds
        if has_had_round or agent.num_timesteps >= min(reported + interval, steps):
            reported = agent.num_timesteps
            print(f"{reported:,} of {steps:,} steps: {_figures(agent)}", flush=True)
        if has_had_round:
            rounds, before, rules = agent.n_updates, rules, str(agent.rules)
            if rules != before:
                print(indent(rules, "    "), flush=True)


def _figures(agent: Agent) -> str:
    figures, log = [f"{agent.rule_count} rules"], agent.own_log()
    if episodes := agent.ep_info_buffer:
        figures.append(f"training return {fmean(episode['r'] for episode in episodes):.4g}")
        episodes.clear()  # so that the next report is of later episodes alone
    for kind in ("real", "imagined"):
        if (value := log.get(f"train/{kind}_return")) is not None:
            figures.append(f"policy's {kind} return {value:.4g}")
    return ", ".join(figures)
