"""A method written outside the package, used as its author would: from other processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lcs_agents import ProportionalLCS, load

MINE = """
import rates
from lcs_agents import ProportionalLCS
from lcs_agents.engine.jit import kernel
from lcs_agents.engine.strength import pay
from lcs_agents.methods import proportional

@kernel
def mine(state, stream, reward, terminated, truncated):
    pay(state.population, 0, {factor} * rates.PAY, 0)

@kernel
def first(state, stream):
    return 0

class Mine(ProportionalLCS):
    METHOD = proportional.METHOD._replace(act=first, learn=mine)
"""
REPORT = """
from mine import Mine
from lcs_agents.bench.experiment import Experiment
from lcs_agents.bench.sweep import plan
agent = Mine("Multiplexer6-v0", rules=["######:0"], discovery=False).learn(1)
agent.save("mine")
print(agent.rules[0].strength, plan(Experiment(["Wood1-v0"], ["mine:Mine"], 1))[0].key)
"""


def python(folder, *arguments, **variables):
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_an_edit_to_a_kernel_or_its_constants_never_runs_stale_code(tmp_path):
    keys = set()
    for factor, pay in ((1, 2.0), (3, 2.0), (3, 5.0)):
        (tmp_path / "mine.py").write_text(MINE.format(factor=factor))
        (tmp_path / "rates.py").write_text(f"PAY = {pay}")
        # The last round also shows that numba's debugging switch does no harm.
        report = python(tmp_path, "-c", REPORT, NUMBA_DISABLE_JIT=str(int(pay == 5)))
        strength, key = report.split()
        assert float(strength) == factor * pay
        keys.add(key)
    assert len(keys) == 3
    for opener in (load, ProportionalLCS.load):
        with pytest.raises(ValueError, match="class mine:Mine, which this program has not defined"):
            opener(tmp_path / "mine")


def test_every_command_takes_the_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "own_method.py"
    (tmp_path / "payoff.py").write_bytes(example.read_bytes())

    def command(line):
        code = "import sys; from lcs_agents.cli import main; sys.exit(main())"
        return python(tmp_path, "-P", "-c", code, *line.split(), "payoff:PayoffLCS")

    assert "mean steps 3," in command("train Tolman1-v0 --steps 3000 --out a --agent")
    assert "go west" in command("rules a --compact --agent")
    assert "Steps 3," in command("watch a --agent")
    assert "1/1" in command("compare --envs Tolman1-v0 --seeds 1 --steps 3000 --jobs 1 --agents")
