"""Learning classifier systems with the verbs of Stable-Baselines3."""

from lcs_agents.base.agent import Agent
from lcs_agents.base.policy import Policy, load
from lcs_agents.base.rule_agent import RuleAgent
from lcs_agents.base.short_policy import ShortPolicy
from lcs_agents.bench.unbounded import unbounded_fitness
from lcs_agents.bench.xcs_curves import plot_xcs_curves, xcs_curves
from lcs_agents.evaluation import evaluate
from lcs_agents.methods.acs2 import ACS2
from lcs_agents.methods.bucket_brigade import BucketBrigadeLCS
from lcs_agents.methods.control import ControlLCS
from lcs_agents.methods.distill import distill
from lcs_agents.methods.planning import PlanningLCS
from lcs_agents.methods.proportional import ProportionalLCS, proportional_shares
from lcs_agents.methods.xcs import XCS
from lcs_agents.methods.zcs import ZCS

__all__ = [
    "ACS2",
    "XCS",
    "ZCS",
    "Agent",
    "BucketBrigadeLCS",
    "ControlLCS",
    "PlanningLCS",
    "Policy",
    "ProportionalLCS",
    "RuleAgent",
    "ShortPolicy",
    "distill",
    "evaluate",
    "load",
    "plot_xcs_curves",
    "proportional_shares",
    "unbounded_fitness",
    "xcs_curves",
]
