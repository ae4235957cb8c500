"""A learner as the arrays of a file. Its policies are kept as the text that they print."""

import math
from collections.abc import Mapping

import numpy as np

from lcs_agents.engine.snapshot import within
from lcs_agents.fitting.table import Table, as_rules
from lcs_agents.methods.control.learner import ControlLearner
from lcs_agents.methods.control.network import Network
from lcs_agents.methods.control.race import Contestant, Race
from lcs_agents.short.parsing import parse_policy
from lcs_agents.short.rules import COMPUTED, Rules

_COUNTS = "rounds", "due", "reviewed"


def learner_arrays(learner: ControlLearner) -> dict[str, np.ndarray]:
    race, frame = learner.race, learner.frame

    def texts(policies: list[Rules]) -> np.ndarray:
        return np.array([str(frame.rules(rules)) for rules in policies if rules], str)

    arrays = learner.experience.arrays() | (learner.network._asdict() if learner.network else {})
    for place, each in enumerate(race.contestants):
        arrays[f"returns_{place}"] = np.array(each.returns, float)
        arrays[f"expected_{place}"] = np.array(each.expected, float)
        arrays[f"starts_{place}"] = np.reshape(each.starts, (-1, len(frame.columns)))
    return arrays | {
        "contestants": texts([each.rules for each in race.contestants]),
        "standing": np.array([(c.is_baseline, c.has_begun, c.imagined) for c in race.contestants]),
        "race": np.array([race.leader, race.turn, race.price]),
        "curious": texts([learner.curious]),
        "spent": learner.spent,
        "fitted_to": np.array(learner.fitted_to),
        "progress": np.array([getattr(learner, name) for name in _COUNTS]),
    }


def restore_learner(learner: ControlLearner, arrays: Mapping[str, np.ndarray]) -> None:
    learner.experience.restore(arrays)
    frame = learner.frame
    if "contestants" not in arrays:
        _restore_version_2(learner, arrays)
        return

    def policies(name: str) -> list[Rules]:
        lists = [parse_policy(str(text), frame.guards) for text in arrays[name]]
        read = {source for each in lists for rule in each for source in rule.sources()}
        if not read <= set(frame.columns):
            raise ValueError("its rules do not fit its inputs")
        return [each.rules[len(frame.guards) :] for each in lists]

    for name in arrays.keys() - {"standing", "ranges"}:  # those have NaN or inf for "none yet"
        if arrays[name].dtype.kind == "f" and not np.isfinite(arrays[name]).all():
            raise ValueError(f"the array {name!r} is not finite")

    contestants = [Contestant.of(rules, frame) for rules in policies("contestants")]
    for place, (each, standing) in enumerate(zip(contestants, arrays["standing"], strict=True)):
        each.is_baseline, each.has_begun = map(bool, standing[:2])
        each.imagined = float(standing[2])
        each.starts = list(arrays[f"starts_{place}"].reshape(-1, len(frame.columns)).astype(float))
        each.returns = arrays[f"returns_{place}"].reshape(len(each.starts)).tolist()
        each.expected = arrays[f"expected_{place}"][: len(each.starts)].tolist()
    baselines = [each.rules for each in contestants if each.is_baseline]
    if baselines != [each.rules for each in learner.race.contestants]:
        raise ValueError("its race lacks the policies that it started from")
    leader, turn, price = arrays["race"].tolist()
    within("the places in its race", [leader, turn, leader - 1], -1, len(contestants) - 1)
    learner.race = Race(contestants, int(leader), int(turn), price)
    learner.curious = (*policies("curious"), ())[0]
    np.copyto(learner.spent, arrays["spent"], casting="no")
    steps, starts, horizon = map(int, arrays["fitted_to"])
    learner.fitted_to = steps, starts, horizon
    vars(learner).update(zip(_COUNTS, map(int, arrays["progress"]), strict=True))
    if "first" in arrays:
        experience = learner.experience
        most = len(experience.steps), experience.episodes, math.inf
        for count, limit in zip(learner.fitted_to, most, strict=True):
            within("a count of what its model learned from", count, 1, limit)
        learner.network = Network(*(arrays[name].astype(np.float32) for name in Network._fields))


def _restore_version_2(learner: ControlLearner, arrays: Mapping[str, np.ndarray]) -> None:
    """Its policy was a table, and its steps had the mask from before them rather than after."""
    tests, choices = map(tuple, arrays["rules_0"].astype(int, casting="same_kind").tolist())
    actions, columns = learner.actions, learner.frame.columns
    policy = Table(arrays["weights_0"], tests, choices, 0 if actions.count else len(actions.names))
    if not (
        min(tests) == tests[-1] == 0
        and set(choices) <= set(range(actions.count) or [COMPUTED])
        and policy.weights.shape == (sum(tests) + len(tests) * policy.outputs, len(columns) + 1)
        and np.isfinite(policy.weights).all()
    ):
        raise ValueError("its rules do not fit its inputs and actions")
    race = learner.race
    race.contestants.insert(0, Contestant.of(as_rules(policy, columns, actions), learner.frame))
    learner.experience.steps["allowed"] = False
    learner.rounds = int(arrays["figures"][0] > 0)
