"""`lcs-gym rules`: print, shorten, export or plot the rules of a saved agent or a text file."""

import argparse
import sys
from pathlib import Path
from typing import Any

from lcs_agents.base.short_policy import ShortPolicy
from lcs_agents.cli.shared import (
    add_saved_agent,
    load_agent,
    make_env,
    refuse_to_replace,
    save_plot,
    with_module,
)
from lcs_agents.methods.control import ControlLCS
from lcs_agents.policy_plot import plot_policy
from lcs_agents.rules.rule import RuleSet
from lcs_agents.storage.archive import with_suffix
from lcs_agents.storage.atomic import write_text
from lcs_gym.mazes.maze import MazeEnv

_TEXTS: dict[str, Any] = {".txt": "{}\n".format, ".csv": RuleSet.to_csv, ".json": RuleSet.to_json}
_CODE = (".py", ".c")


def add_parser(subparsers: Any) -> None:
    summary = "show or export the rules of a saved agent or a text file"
    parser = subparsers.add_parser("rules", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--compact", action="store_true", help="the few rules that act the same")
    add("--max-rules", type=int, metavar="N", help="an ordered list of at most N rules")
    add("--max-terms", type=int, metavar="N", help="of control: at most N inputs in a condition")
    add("--top", type=int, metavar="N", help="only the N rules that decide most")
    add("--effects", action="store_true", help="of control: what it expects of each action")
    add("--out", type=Path, metavar="FILE", help=f"export to {', '.join([*_TEXTS, *_CODE])}")
    add("--save", type=Path, metavar="FILE", help="save the smaller agent")
    add("--plot", type=Path, metavar="FILE", help="draw the actions: .png, .pdf, .svg")
    add("--inputs", nargs=2, metavar="NAME", help="the axes of --plot, by name or number")
    add("--force", action="store_true", help="replace those files if they exist")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    refuse_to_replace(args, args.out, args.plot, args.save and with_suffix(args.save))
    agent, suffix = load_agent(args), args.out.suffix.lower() if args.out else ".txt"
    limits = {"max_rules": args.max_rules, "max_terms": args.max_terms}
    limits = {name: limit for name, limit in limits.items() if limit is not None}
    shrinks = args.compact or bool(limits)
    is_list = isinstance(agent, ShortPolicy | ControlLCS) or bool(limits)
    _check_options(args, agent, suffix, shrinks, is_list)
    if args.env or args.env_option or (args.plot and not is_list):
        agent.set_env(make_env(args, agent))
    elif agent.env_recipe and (shrinks or args.plot):
        try:
            agent.set_env(make_env(args, agent))
        except ValueError as error:
            print(f"Going on without the env: {error}", file=sys.stderr)
    with_module(agent, args)
    if shrinks:
        count, agent = agent.rule_count, agent.compact(**limits)
        summary = f"{agent.rule_count} rules in place of {count}"
        print(f"{summary}: {agent.agreement}" if agent.agreement else summary, file=sys.stderr)
    rules = agent.effects if args.effects else agent.rules
    rules = rules if args.top is None else rules.top(args.top)
    if args.plot:
        _plot(args, agent, is_list)
    if args.save:
        print(f"Wrote {agent.save(args.save)}")
    if args.out:
        if suffix in _CODE:
            agent.export(args.out)
        else:
            write_text(args.out, _TEXTS[suffix](rules))
        print(f"Wrote {len(rules)} rules to {args.out}")
    if not (args.out or args.plot or args.save):
        print(rules)
    return 0


def _check_options(
    args: argparse.Namespace, agent: Any, suffix: str, shrinks: bool, is_list: bool
) -> None:
    if (args.effects or args.max_terms is not None) and not isinstance(agent, ControlLCS):
        raise ValueError(f"--effects and --max-terms are for a ControlLCS; {args.file} holds none")
    if shrinks and isinstance(agent, ShortPolicy):
        raise ValueError(f"{args.file} holds a short policy already; compact its original")
    if shrinks and args.effects:
        raise ValueError("a shortened policy has no effects; leave out --effects")
    if args.top is not None and is_list:
        raise ValueError("an ordered list is shown whole; leave out --top")
    if args.top is not None and (suffix in _CODE or args.save):
        raise ValueError("--top picks rules to read, which make no policy; use --max-rules")
    if args.inputs and not args.plot:
        raise ValueError("--inputs names the axes of a plot; add --plot FILE")
    if (args.inputs or suffix == ".c") and not is_list:
        raise ValueError("--inputs and C are for an ordered list; add --max-rules N")
    suffixes = [".txt"] if args.effects else [".txt", *_CODE] if is_list else [*_TEXTS, ".py"]
    if suffix not in suffixes:
        raise ValueError(f"--out is {args.out}; these rules are written as {' or '.join(suffixes)}")


def _plot(args: argparse.Namespace, agent: Any, is_list: bool) -> None:
    is_maze = agent.env is not None and isinstance(agent.env.unwrapped, MazeEnv)
    if not is_list or (is_maze and not args.inputs):
        save_plot(args.plot, (6, 6), lambda ax: plot_policy(agent, agent.env, ax))
    else:
        axes = [int(name) if name.isdecimal() else name for name in args.inputs or ()]
        save_plot(args.plot, (7, 4.5), lambda ax: agent.plot(*axes, ax=ax))
