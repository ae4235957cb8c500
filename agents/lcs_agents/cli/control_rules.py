"""`lcs-gym rules` for a saved ControlLCS."""

import argparse

from lcs_agents.cli.shared import save_plot
from lcs_agents.methods.control import ControlLCS
from lcs_agents.storage.atomic import write_text

_OWN_OPTIONS = {"file", "agent", "out", "plot", "force", "inputs", "effects", "run", "command"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a control agent, whose --out is .txt or .py").add_argument
    add("--effects", action="store_true", help="what it expects of actions, in place of the policy")
    add("--inputs", nargs=2, metavar="NAME", help="the axes of --plot, by name or number")


def run(agent: ControlLCS, args: argparse.Namespace) -> int:
    for name in sorted(vars(args).keys() - _OWN_OPTIONS):
        if vars(args)[name]:
            raise ValueError(f"--{name.replace('_', '-')} is not for a ControlLCS; leave it out")
    endings = (".txt",) if args.effects else (".txt", ".py")
    if args.out and args.out.suffix.lower() not in endings:
        raise ValueError(f"--out is {args.out}; expected a name that ends in {', '.join(endings)}")
    if args.inputs and not args.plot:
        raise ValueError("--inputs names the axes of a plot; add --plot FILE")
    if args.plot:
        x, y = [int(n) if n.isdecimal() else n for n in args.inputs or ()] or (None, None)
        save_plot(args.plot, (7, 4.5), lambda ax: agent.plot(x, y, ax))
    rules = agent.effects if args.effects else agent.rules
    if args.out:
        if args.out.suffix.lower() == ".py":
            agent.export(args.out)
        else:
            write_text(args.out, f"{rules}\n")
        print(f"Wrote {len(rules)} rules to {args.out}")
    elif not args.plot:
        print(rules)
    return 0
