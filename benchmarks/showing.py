"""What the benchmarks share: their command line, and Markdown tables printed as rows come in."""

import argparse
import math
from collections.abc import Callable, Mapping

from lcs_agents.bench.provenance import hardware


def run_parts(description: str | None, parts: Mapping[str, Callable[[], None]]) -> None:
    """Run the parts named on the command line, or all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(parts)}")
    print(", ".join(f"{name}: {value}" for name, value in hardware().items()))
    for name in chosen:
        print(f"\n{parts[name].__doc__}\n")
        parts[name]()


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: str | float) -> None:
    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def shown(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if not math.isfinite(value):
        return "never" if value > 0 else "-"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"
