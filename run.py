"""Set up `.venv` with the tested versions, then run the tests or an `lcs-gym` command in it.

python run.py compare [options]    any lcs-gym command
python run.py test [options]       the tests; options go to pytest
python run.py benchmarks [names]   every table in the docs; takes up to two hours
python run.py lint                 ruff and mypy
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    """Install the project, unless these very requirements are there already."""
    constraints = ROOT / "constraints.txt"
    wanted = constraints.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    receipt = VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if receipt.exists():
        return
    print(f"Installing lcs-gym into {VENV}; this takes a few minutes, once.", flush=True)
    # Only a finished install leaves a receipt. Without one, the venv may be half made.
    if not any(VENV.glob("installed-*")):
        venv.create(VENV, clear=True, with_pip=True)
    pip = [str(TOOLS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    run([*pip, "--constraint", constraints.name, "--editable", f".{extras}"], ROOT)
    receipt.touch()


def run(command: list[str], folder: Path | None = None) -> None:
    if status := subprocess.call(command, cwd=folder):
        sys.exit(status)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - runs before pip can check
        sys.exit("lcs-gym needs Python 3.11 or newer")
    if not arguments:
        sys.exit(__doc__)
    install({"test": "[dev]", "lint": "[dev]", "benchmarks": "[dev,mujoco]"}.get(arguments[0], ""))
    if arguments[0] == "test":
        run(
            [str(TOOLS / "pytest"), "--numprocesses=auto", "--maxprocesses=4", *arguments[1:]], ROOT
        )
    elif arguments[0] == "benchmarks":
        run([str(TOOLS / "python"), "benchmarks/measure.py", *arguments[1:]], ROOT)
    elif arguments[0] == "lint":
        run([str(TOOLS / "ruff"), "check"], ROOT)
        run([str(TOOLS / "ruff"), "format", "--check"], ROOT)
        run([str(TOOLS / "mypy")], ROOT)
    else:
        run([str(TOOLS / "lcs-gym"), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
