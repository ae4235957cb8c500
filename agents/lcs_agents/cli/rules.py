"""`lcs-gym rules`: print, export or plot what a saved agent has learned."""

import argparse
import sys
from pathlib import Path
from typing import Any

from lcs_agents.cli.shared import (
    add_env_option,
    add_saved_agent,
    load_agent,
    make_env,
    refuse_to_replace,
    save_plot,
)
from lcs_agents.policy_plot import plot_policy
from lcs_agents.rules.rule import RuleSet
from lcs_agents.storage.atomic import write_text

_FORMATS: dict[str, Any] = {".txt": str, ".csv": RuleSet.to_csv, ".json": RuleSet.to_json}


def add_parser(subparsers: Any) -> None:
    summary = "show or export a saved agent's rules"
    parser = subparsers.add_parser("rules", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--compact", action="store_true", help="the few rules that act the same")
    add("--top", type=int, metavar="N", help="only the N rules that count most")
    add("--out", type=Path, metavar="FILE", help=f"export to a file: {', '.join(_FORMATS)}")
    add("--plot", type=Path, metavar="FILE", help="draw the action in each cell: .png, .pdf, .svg")
    add("--force", action="store_true", help="replace those files if they exist")
    add("--env", metavar="ID", help="for --compact and --plot (default: the one trained on)")
    add_env_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.out and args.out.suffix.lower() not in _FORMATS:
        raise ValueError(f"--out is {args.out}; expected a name that ends in {', '.join(_FORMATS)}")
    refuse_to_replace(args, args.out, args.plot)
    agent = load_agent(args)
    if args.env or args.env_option or args.plot:
        agent.set_env(make_env(args, agent))
    if args.compact:
        count, agent = agent.rule_count, agent.compact()
        print(f"{agent.rule_count} rules in place of {count}: {agent.agreement}", file=sys.stderr)
    rules = agent.rules if args.top is None else agent.rules.top(args.top)
    if args.plot:
        save_plot(args.plot, (6, 6), lambda ax: plot_policy(agent, agent.env, ax))
    if args.out:
        write_text(args.out, _FORMATS[args.out.suffix.lower()](rules))
        print(f"Wrote {len(rules)} rules to {args.out}")
    if not (args.out or args.plot):
        print(rules)
    return 0
