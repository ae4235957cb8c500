"""`lcs-gym rules`: print, export or plot what a saved agent has learned."""

import argparse
import sys
from pathlib import Path
from typing import Any

from lcs_agents.base.short_policy import ShortPolicy
from lcs_agents.cli import control_rules
from lcs_agents.cli.shared import (
    add_env_option,
    add_saved_agent,
    load_agent,
    make_env,
    refuse_to_replace,
    save_plot,
)
from lcs_agents.methods.control import ControlLCS
from lcs_agents.policy_plot import plot_policy
from lcs_agents.rules.rule import RuleSet
from lcs_agents.storage.archive import with_suffix
from lcs_agents.storage.atomic import write_text

_FORMATS: dict[str, Any] = {".txt": str, ".csv": RuleSet.to_csv, ".json": RuleSet.to_json}
_SUFFIXES = (*_FORMATS, ".py")


def add_parser(subparsers: Any) -> None:
    summary = "show or export a saved agent's rules"
    parser = subparsers.add_parser("rules", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--compact", action="store_true", help="the few rules that act the same")
    add("--max-rules", type=int, metavar="N", help="an ordered list of at most N rules")
    add("--top", type=int, metavar="N", help="only the N rules that decide most")
    add("--out", type=Path, metavar="FILE", help=f"export to a file: {', '.join(_SUFFIXES)}")
    add("--save", type=Path, metavar="FILE", help="save the smaller agent")
    add("--plot", type=Path, metavar="FILE", help="draw the action in each cell: .png, .pdf, .svg")
    add("--force", action="store_true", help="replace those files if they exist")
    add(
        "--env",
        metavar="ID",
        help="for --compact, --max-rules and --plot (default: the one trained on)",
    )
    add_env_option(parser)
    control_rules.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    suffix = args.out.suffix.lower() if args.out else ".txt"
    if suffix not in _SUFFIXES:
        raise ValueError(
            f"--out is {args.out}; expected a name that ends in {', '.join(_SUFFIXES)}"
        )
    if args.top is not None and (suffix == ".py" or args.save):
        raise ValueError("--top picks rules to read, which make no policy; use --max-rules")
    refuse_to_replace(args, args.out, args.plot, args.save and with_suffix(args.save))
    agent, shrinks = load_agent(args), args.compact or args.max_rules is not None
    if isinstance(agent, ControlLCS):
        return control_rules.run(agent, args)
    if args.inputs or args.effects:
        raise ValueError("--inputs and --effects are for a ControlLCS; leave them out")
    if isinstance(agent, ShortPolicy) and shrinks:
        raise ValueError(f"{args.file} holds a short policy already; compact its original")
    is_list = isinstance(agent, ShortPolicy) or args.max_rules is not None
    if is_list and (args.top is not None or suffix not in (".txt", ".py")):
        raise ValueError("an ordered list is shown whole, and written as .txt or .py")
    if args.env or args.env_option or args.plot:
        agent.set_env(make_env(args, agent))
    if shrinks:
        count, limit = agent.rule_count, args.max_rules
        agent = agent.compact() if limit is None else agent.compact(max_rules=limit)
        print(f"{agent.rule_count} rules in place of {count}: {agent.agreement}", file=sys.stderr)
    rules = agent.rules if args.top is None else agent.rules.top(args.top)
    if args.plot:
        save_plot(args.plot, (6, 6), lambda ax: plot_policy(agent, agent.env, ax))
    if args.save:
        print(f"Wrote {agent.save(args.save)}")
    if args.out:
        if suffix == ".py":
            agent.export(args.out)
        else:
            write_text(args.out, _FORMATS[suffix](rules))
        print(f"Wrote {len(rules)} rules to {args.out}")
    if not (args.out or args.plot or args.save):
        print(rules)
    return 0
