"""The `lcs-gym` command. Each module of this package with an `add_parser` is a subcommand.

All of them are imported for `--help`, so they import anything heavy only when they run.
"""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lcs-gym", description="Learning classifier systems for Gymnasium."
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            if hasattr(module, "add_parser"):
                module.add_parser(subparsers)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may have letters that its encoding lacks
        sys.stdout.reconfigure(errors="replace")
    sys.path.append(os.getcwd())  # users' own agents and envs may lie in the current folder
    try:
        return int(args.run(args))
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print(f"lcs-gym: error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lcs-gym: interrupted", file=sys.stderr)
        return 130
