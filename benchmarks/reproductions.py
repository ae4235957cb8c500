"""The verdicts and pictures of `lcs-gym reproduce`."""

from tables import IMAGES, Rows

from lcs_agents.bench.report.plots import styled
from lcs_agents.studies import STUDIES, study
from lcs_agents.studies.lab import Lab

PICTURED = ("path-length", "latent-learning", "detour")


def verdicts() -> Rows:
    yield "study", "verdicts that hold", "measure", "ours", "expected", "verdict"
    for name in STUDIES:
        with styled():
            outcome = study(name)(Lab())
            if name in PICTURED:
                outcome.figure.savefig(IMAGES / f"{name}.png", dpi=100)
        held = f"{len(outcome.claims) - len(outcome.failed)} of {len(outcome.claims)}"
        for number, (measure, ours, expected, _, verdict) in enumerate(outcome.table("").rows):
            if not number:
                yield f"`{name}`", held, measure, ours, expected, verdict
            elif not outcome.claims[number].holds:
                yield "", "", measure, ours, expected, verdict
