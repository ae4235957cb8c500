"""A typed or loaded rule's figures are ones that its method's kernels can work with."""

import itertools

import numpy as np
import pytest

from lcs_agents import ACS2, XCS, ZCS, BucketBrigadeLCS, PlanningLCS, ProportionalLCS, load

TASK = "Multiplexer6-v0"


@pytest.mark.parametrize(
    ("method", "figure", "expected"),
    [
        (ProportionalLCS, "doubt=2", "a number from 0 to 1$"),
        (ProportionalLCS, "exception=0.5", "a whole number from 0 to 1$"),
        (BucketBrigadeLCS, "doubt=1.5", "a number from 0 to 1$"),
        (BucketBrigadeLCS, "exception=-1", "a whole number from 0 to 1$"),
        (ZCS, "strength=-1", "a number from 0 to"),
        (XCS, "fitness=0", "a number from 1e-60 to"),
        (XCS, "set_size=1e+140", "a number from 1e-09 to 1e.12"),
        (XCS, "experience=1e+30", "a whole number from 0 to"),
        (XCS, "numerosity=2.5", "a whole number from 1 to"),
        (ACS2, "strength=2", "a number from 0 to 1$"),
        (PlanningLCS, "strength=1e+200", "a number from -1e.150 to 1e.150"),
    ],
)
def test_a_figure_out_of_range_is_refused(method, figure, expected):
    with pytest.raises(ValueError, match=expected) as error:
        method(TASK, rules=["######:0", f"1#####:1 {figure}"])
    assert str(error.value).startswith(f"rule 2, '1######:1', has {figure.replace('=', ' ')};")


def test_a_saved_figure_out_of_range_is_refused(tmp_path):
    agent = ProportionalLCS(TASK, rules=["######:0", "1#####:1"])
    agent.engine.state.population.rules["doubt"][1] = 2
    with pytest.raises(ValueError, match=r"rule 2 has doubt 2; .* from 0 to 1"):
        load(agent.save(tmp_path / "agent"))


@pytest.mark.filterwarnings("ignore:.*it cannot learn")
@pytest.mark.parametrize("method", [ProportionalLCS, BucketBrigadeLCS, ZCS, XCS, ACS2, PlanningLCS])
def test_the_kernels_work_at_the_ends_of_each_range(method):
    ranges = {
        name: method.METHOD.range_of(field)
        for name, (field, _) in method(TASK).figures().items()
        if name != "numerosity"
    }
    for ends in itertools.product(*ranges.values()):
        figures = " ".join(f"{name}={end}" for name, end in zip(ranges, ends, strict=True))
        rules = [f"######:0 {figures}", f"1#####:1 {figures}", "######:1"]
        agent = method(TASK, rules=rules, population_size=20, seed=0).learn(300)
        assert np.isfinite([rule.strength for rule in agent.rules]).all(), figures
