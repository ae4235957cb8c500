"""Choosing a policy from a log, where no real episode can decide.

A controller's log shows little of what other actions would do, so a model that is fitted to it
misleads. The model's word counts only for rules whose actions the log has examples of.
"""

import numpy as np

from lcs_agents.encoding.amounts import Amounts
from lcs_agents.fitting.demonstrations import Demonstrations
from lcs_agents.fitting.frame import Frame
from lcs_agents.fitting.pupils import Fitter
from lcs_agents.methods.control.dataset import without_glitches
from lcs_agents.methods.control.model import Model
from lcs_agents.methods.control.network import MEMBERS
from lcs_agents.methods.control.race import Contestant, Race
from lcs_agents.methods.control.settings import ControlSettings
from lcs_agents.short.rules import Rules

_NEIGHBOURS = 64  # logged steps that speak for a state, and more where there are many choices
_SUPPORTED = 0.97  # of the logged states
_MARGIN = 0.1  # beyond the neighbours' amounts, as a share of their range
_EPISODES = 64


def demonstrations(steps: np.ndarray, frame: Frame) -> Demonstrations:
    actions = frame.guards.actions
    steps = without_glitches(steps, len(frame.guards.entries))
    if isinstance(actions, Amounts):
        taken = actions.centre + actions.scale * steps["action"]
    else:
        taken = steps["action"].argmax(axis=1)
    masks = np.ones((len(steps), actions.count), bool)
    return Demonstrations(np.ascontiguousarray(steps["state"]), masks, taken)


def closest_imitation(
    shown: Demonstrations, frame: Frame, settings: ControlSettings, generator: np.random.Generator
) -> Rules:
    return Fitter(frame, None, settings.max_rules, settings.max_terms, generator).closest(shown)


def best_supported(
    safe: Contestant,
    race: Race,
    shown: Demonstrations,
    model: Model,
    generator: np.random.Generator,
) -> Contestant:
    """`safe`, unless each member of the ensemble says that rules which the log supports beat it."""
    from scipy.spatial import KDTree

    frame, units, sample = model.frame, model.units, shown.sample(generator)
    count = min(max(_NEIGHBOURS, 8 * frame.guards.actions.count), len(sample.states))
    points = units.standard(sample.states)
    neighbours = KDTree(points).query(points, range(1, count + 1))[1]

    def actions_of(each: Contestant) -> np.ndarray:
        return sample.by(frame.over_states(each.rules)).actions

    def is_supported(each: Contestant) -> bool:
        own = actions_of(each)
        if own.ndim == 1:
            return (sample.actions[neighbours] == own[:, None]).any(axis=1).mean() >= _SUPPORTED
        # Amounts vary with the state, so it is their departures from the safe rules that compare.
        usual = actions_of(safe)
        seen, own = (sample.actions - usual)[neighbours], own - usual
        margin = _MARGIN * np.ptp(seen, axis=1)
        is_within = (seen.min(axis=1) - margin <= own) & (own <= seen.max(axis=1) + margin)
        return is_within.all(axis=1).mean() >= _SUPPORTED

    starts = np.repeat(generator.choice(model.starts, _EPISODES), MEMBERS, axis=0)
    trial = model.trial_from(starts, np.tile(range(MEMBERS), _EPISODES), generator)

    def scores(each: Contestant) -> np.ndarray:
        returns = model.returns(units.to_standard(each.policy), trial).reshape(-1, MEMBERS)
        each.imagined = float(returns.mean())
        return returns.mean(axis=0) - race.price * each.policy.size

    to_beat = scores(safe)
    if safe.rules == frame.start and not is_supported(safe):  # the model cannot tell their worth
        return safe
    gains = {
        each: (scores(each) - to_beat).min() for each in filter(is_supported, race.contestants)
    }
    return max((each for each in gains if gains[each] > 0), key=gains.__getitem__, default=safe)
