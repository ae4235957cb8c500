"""`lcs-gym reproduce`: run studies, and set their results beside the published or derived ones."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

from lcs_agents.studies import STUDIES, study


def add_parser(subparsers: Any) -> None:
    summary = "repeat published experiments, and judge our results against theirs"
    parser = subparsers.add_parser(
        "reproduce",
        help=summary,
        description=f"{summary}.\nThe exit status is 1 if a verdict fails.",
        epilog=f"studies:\n{_listing('  ')}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a study, or a prefix such as xcs (default: all)")
    add("--list", action="store_true", help="name the studies, and run none")
    add("--out", type=Path, default="reproductions", metavar="DIR", help="(default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="the first seed (default: 0)")
    add("--seeds", type=int, metavar="N", help="at most so many: quicker, but verdicts are noisy")
    add("--jobs", type=int, metavar="N", help="processes (default: one for each core)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(_listing())
        return 0
    from rich.console import Console

    from lcs_agents.bench.report.plots import styled
    from lcs_agents.studies.lab import Lab
    from lcs_gym.checks import whole_number

    names = _chosen(args.names)
    lab = Lab(
        -1 if args.jobs is None else whole_number("--jobs", args.jobs, 1),
        whole_number("--seed", args.seed, 0, 2**32),
        None if args.seeds is None else whole_number("--seeds", args.seeds, 2),
    )
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=args.out).close()
    except OSError as error:
        raise ValueError(
            f"cannot write in {args.out} ({error.strerror}); give another --out"
        ) from None

    console = Console(markup=False, highlight=False, emoji=False)
    verdicts, failures = 0, []
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}", file=sys.stderr, flush=True)
        title = STUDIES[name][1]
        with styled():
            outcome = study(name)(lab)
            files = outcome.write(args.out, name, title)
        console.print(outcome.table(title), outcome.notes, sep="\n")
        print("Wrote {} and {}\n".format(*files), flush=True)
        verdicts += len(outcome.claims)
        failures += [f"{name}: {claim.text}" for claim in outcome.failed]
    print(f"{verdicts - len(failures)} of {verdicts} verdicts hold")
    for failure in failures:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


def _listing(indent: str = "") -> str:
    return "\n".join(f"{indent}{name:22}{title}" for name, (_, title) in STUDIES.items())


def _chosen(wanted: list[str]) -> list[str]:
    from lcs_gym.checks import advice

    names = []
    for given in wanted:
        prefix = given.lower().replace("_", "-") + "-"
        if not (found := [name for name in STUDIES if f"{name}-".startswith(prefix)]):
            raise ValueError(f"unknown study {given!r}; {advice(given, STUDIES)}")
        names += found
    return list(dict.fromkeys(names or STUDIES))
