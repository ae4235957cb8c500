"""Measure every table that the docs show, store it in figures.json, and write it into the docs.

A table that today's code has made already is left as it is, so the command can be stopped and
started again. Run it on an idle machine.
"""

import argparse
import hashlib
import importlib
import os
import subprocess
import time
from datetime import date

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy and torch read it: all are timed on one core

import tables

from lcs_agents.bench import provenance

#: Each module's tables, which are its functions of these names.
BENCHMARKS = {
    "engine_speed": "against_xcsf solving against_dqn scaling compiling",
    "env_speed": "tasks",
    "predict_speed": "predicting",
    "suite": "scores steps seconds headline",
    "reproductions": "verdicts",
    "founders": "additions",
    "planner": "other_envs stochastic_mazes long_multiplexers memory ablation step_cost",
    "distilling": "trained_here logs zoo",
    "control": "tuned_on held_out ablation against_peers",
}
NAMES = [f"{module}.{name}" for module, names in BENCHMARKS.items() for name in names.split()]


def code_digest(module: str) -> str:
    own = [(tables.FIGURES.parent / f"{name}.py").read_text("utf-8") for name in (module, "plants")]
    return hashlib.sha256(repr([provenance.code_digests(), own]).encode()).hexdigest()[:16]


def commit() -> str:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=tables.ROOT, text=True).strip()

    is_changed = git("status", "--porcelain", "--", "agents", "lcs_gym", "benchmarks/*.py")
    return git("rev-parse", "--short", "HEAD") + " with changes" * bool(is_changed)


def measure(name: str) -> None:
    module, function = name.split(".")
    table = {"commit": commit(), "code": code_digest(module), "date": str(date.today())}
    began, rows = time.monotonic(), []
    for row in getattr(importlib.import_module(module), function)():
        rows.append([tables.shown(cell) for cell in row])
        print(tables.line(rows[-1]), end="", flush=True)
    seconds, hardware = round(time.monotonic() - began), provenance.hardware()
    tables.store(name, table | {"hardware": hardware, "seconds": seconds, "rows": rows})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"tables: {', '.join(NAMES)}")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a table or a module (default: all)"
    )
    parser.add_argument("--again", action="store_true", help="measure even what is up to date")
    args = parser.parse_args()
    chosen = []
    for given in args.names or BENCHMARKS:
        if not (found := [name for name in NAMES if given in (name, name.partition(".")[0])]):
            parser.error(f"there is no table {given!r}; choose from {', '.join(NAMES)}")
        chosen += found
    for name in chosen:
        made_by = tables.stored().get(name, {}).get("code")
        if made_by == code_digest(name.partition(".")[0]) and not args.again:
            print(f"{name} is up to date")
        elif name == "distilling.zoo" and "TEACHERS" not in os.environ:
            print(f"{name} is left out: it needs TEACHERS, as distilling.py explains")
        else:
            print(f"\n{name}", flush=True)
            measure(name)
        tables.write_docs()


if __name__ == "__main__":
    main()
