"""Studies that set our results beside published or derived ones, with verdicts that can fail.

A study is a function from a `Lab` to an `Outcome`. This module names them and imports none.
"""

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lcs_agents.studies.claims import Outcome
    from lcs_agents.studies.lab import Lab

#: name: (function, title)
STUDIES = {
    "proportional-depth": ("proportional:depth", "Depth below, at and above the shortest path"),
    "proportional-cap": ("proportional:cap", "Proportional credit with and without the cap"),
    "proportional-starts": ("proportional:starts", "Starts and goals: literal against default"),
    "brigade-steady-state": ("brigade:steady_state", "The brigade's steady state and decay"),
    "brigade-wrenches": ("brigade:wrenches", "Perfect rules against monkey wrenches"),
    "brigade-hierarchy": ("brigade:hierarchy", "The default hierarchy and specificity bidding"),
    "brigade-discovery": ("brigade:discovery", "A default hierarchy from random rules"),
    "brigade-ga": ("brigade:genetic_algorithm", "Learning with and without the GA"),
    "brigade-memory": ("brigade:memory", "A message board (Type II) against none (Type I)"),
    "path-length": ("path_length:path_length", "Both credit schemes as paths grow longer"),
    "zcs": ("classics:zcs", "ZCS on Wood1"),
    "xcs-multiplexers": ("classics:xcs_multiplexers", "XCS on 6, 11 and 20 bits"),
    "xcs-mazes": ("classics:xcs_mazes", "XCS in the mazes"),
    "acs2-mazes": ("classics:acs2_mazes", "ACS2 in the mazes"),
    "unbounded-fitness": ("unbounded:full_protocol", "Unbounded fitness by the full protocol"),
    "latent-learning": ("tolman:latent_learning", "Tolman's rats: latent learning"),
    "detour": ("tolman:detour", "Tolman's rats: the detour"),
}


def study(name: str) -> "Callable[[Lab], Outcome]":
    return pkgutil.resolve_name(f"{__name__}.{STUDIES[name][0]}")
