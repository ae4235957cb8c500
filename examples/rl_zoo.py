"""Train, resume and watch an agent through rl_zoo3's own scripts."""

import sys
import tempfile
from pathlib import Path

import rl_zoo3
from rl_zoo3.enjoy import enjoy
from rl_zoo3.train import train

from lcs_agents import PlanningLCS

rl_zoo3.ALGOS["planning"] = PlanningLCS  # type: ignore[assignment]

with tempfile.TemporaryDirectory() as folder:
    settings = Path(folder, "planning.yml")
    settings.write_text("Wood1-v0: {policy: MlpPolicy, n_timesteps: 1000, gamma: 0.9}")
    task = ["--algo", "planning", "--env", "Wood1-v0", "--seed", "1", "-f", folder]

    sys.argv[1:] = [*task, "--conf-file", str(settings)]
    train()
    sys.argv += ["--trained-agent", f"{folder}/planning/Wood1-v0_1/Wood1-v0.zip"]
    train()
    sys.argv[1:] = [*task, "--no-render", "-n", "10"]
    enjoy()
