"""Learning classifier systems with the verbs of Stable-Baselines3."""

from lcs_agents.agent import Agent, load
from lcs_agents.bench.evaluation import evaluate
from lcs_agents.bench.unbounded import unbounded_fitness
from lcs_agents.methods.acs2 import ACS2
from lcs_agents.methods.bucket_brigade import BucketBrigadeLCS
from lcs_agents.methods.proportional import ProportionalLCS, proportional_shares
from lcs_agents.methods.xcs import XCS
from lcs_agents.methods.zcs import ZCS

__all__ = [
    "ACS2",
    "XCS",
    "ZCS",
    "Agent",
    "BucketBrigadeLCS",
    "ProportionalLCS",
    "evaluate",
    "load",
    "proportional_shares",
    "unbounded_fitness",
]
