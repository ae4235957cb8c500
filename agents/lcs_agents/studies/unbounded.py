"""Turney's unbounded external fitness by his full protocol: ten by ten, twice, over 12 runs."""

import math

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.statistics import correlation
from lcs_agents.bench.unbounded import CONTESTS, GROUP, fitness_curves
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome
from lcs_agents.studies.lab import Lab, multiplexer

RUNS, GENERATIONS, QUESTIONS = 12, 10, 64
#: label: (agent, steps from one generation to the next). The planner improves almost evenly over
#: its first forty steps, so twice the steps make a learner that improves twice as fast.
LEARNERS = {
    "planning": (Agent("planning"), 2),
    "twice as fast": (Agent("planning"), 4),
    "bucket-brigade": (Agent("bucket-brigade"), 120),
    "random": (Agent("random"), 1),
}


def full_protocol(lab: Lab) -> Outcome:
    seeds, task = lab.seeds(RUNS * GROUP), multiplexer(6, QUESTIONS)
    figure, (left, right) = drawing.panels(2)
    unbounded, bounded = {}, {}
    for (label, (agent, pace)), colour in zip(LEARNERS.items(), drawing.PALETTE, strict=False):
        checkpoints = range(0, pace * GENERATIONS + 1, pace)
        returns = lab.curves(agent, task, seeds, checkpoints, "returns").swapaxes(0, 1)
        unbounded[label], bounded[label] = fitness_curves(
            returns, task.random_returns, lab.first_seed
        )
        left.plot(unbounded[label], color=colour, label=label)
        right.plot(bounded[label], color=colour, label=label)
    left.set(xlabel="generation", ylabel="unbounded fitness")
    right.set(xlabel="generation", ylabel="win rate against random")

    # Four standard errors of a guesser's last value: from its answers, and from the contests.
    answers = (GENERATIONS**2 + GENERATIONS) / (4 * QUESTIONS * seeds)
    noise = 4 * math.sqrt(answers + GENERATIONS / (2 * CONTESTS * max(1, seeds // GROUP)))
    claims = [Claim("random: last value", unbounded["random"][-1], "derived", "0", -noise, noise)]
    for label in ("planning", "bucket-brigade"):
        r = correlation(unbounded[label], bounded[label])
        claims += [
            Claim(f"{label}: last value", unbounded[label][-1], "derived", "rises", low=noise),
            Claim(f"{label}: correlation with the bounded score", r, "published", "positive", 0.7),
        ]
    lead = unbounded["twice as fast"][-1] - unbounded["planning"][-1]
    claims.append(
        Claim("twice as fast: lead over planning", lead, "published", "steeper", low=noise)
    )
    paces = ", ".join(f"{label} {pace}" for label, (_, pace) in LEARNERS.items())
    protocol = (
        f"The 6-bit multiplexer; {seeds} seeds in runs of {GROUP}. Each pair of members of two "
        f"generations meets twice, over one drawn question. Steps in a generation: {paces}."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])
