"""The bucket brigade: Goldberg's experiments on the 6-bit multiplexer, and the message board."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.statistics import Floats
from lcs_agents.bench.tasks import Task
from lcs_agents.encoding.features import matches
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome, beats, near
from lcs_agents.studies.lab import Lab, Trials, maze, multiplexer, trained, typical

BID, TAX, FIRST_STRENGTH = 0.1, 0.01, 10.0  # Cb, Ct and S0, as published
STEADY = 1 / (BID + TAX)
ZEROS = ["###000:0", "##0#01:0", "#0##10:0", "0###11:0"]
ONES = ["###100:1", "##1#01:1", "#1##10:1", "1###11:1"]
WRENCHES = ["######:0", "######:1"]
HIERARCHY, BAD_RULES = [*ZEROS, "######:1"], ["0###11:1", "######:0"]
AUCTIONS = multiplexer(6, episodes=256, own_choice=True)
RIGHT = {"xlabel": "questions", "ylabel": "share of right answers"}
# In Woods100 the best that can be done without memory is to toss a coin in the look-alike cells:
# t = 1 + 1/2 + (1 + t)/2 = 4 from there, 5 from the ends and 1 beside the food.
BEST_WITHOUT_MEMORY = (5 + 4 + 1) / 3


def goldberg(**settings: Any) -> Agent:
    return Agent("bucket-brigade", {"preset": "goldberg"} | settings)


def fixed(rules: list[str], **settings: Any) -> Agent:
    return goldberg(rules=rules, discovery=False, **settings)


def _strengths(agent: Agent, task: Task, checkpoints: range, seed: int) -> Floats:
    """`[checkpoint, rule]`"""
    learner, rows = agent.build(task.make, seed, 0), []
    for steps in checkpoints:
        learner.learn(steps - learner.num_timesteps, reset_num_timesteps=False)
        rows.append([rule.strength for rule in learner.rules])
    return np.array(rows)


def steady_state(lab: Lab) -> Outcome:
    # Either move ends the episode: east is a meal, and north a bump that starves.
    task = maze("CustomMaze", layout=["SF"], moves=4, torus=False, body={"start": 1, "move": 0})
    wins, blind = range(101), "#" * 16
    paid, unpaid = (
        _strengths(fixed([f"{blind}:{move}"]), task, wins, lab.first_seed)[:, 0] for move in (1, 0)
    )
    learner = trained(fixed([f"{blind}:1"]), task, wins[-1], lab.first_seed)
    decay = (1 - BID - TAX) ** np.array(wins)
    claims = [
        near("paid: strength", paid[-1], "derived", STEADY, 0.001),
        near("paid: bid", learner.vote_of(learner.rules[0]), "derived", BID * STEADY, 0.001),
        near(
            "unpaid: strength after 20 wins",
            unpaid[20],
            "derived",
            FIRST_STRENGTH * decay[20],
            0.001,
        ),
    ]
    figure, (ax,) = drawing.panels(1)
    drawing.curves(
        ax, wins, {"paid 1": [paid], "unpaid": [unpaid]}, xlabel="wins", ylabel="strength"
    )
    for limit in (STEADY, 0):
        derived = limit + (FIRST_STRENGTH - limit) * decay
        ax.plot(wins[::5], derived[::5], "k.", markersize=4, label="derived")
    protocol = (
        f"One rule that wins {wins[-1]} auctions, with K = Cb + Ct = {BID + TAX:g}. Paid R, it "
        "settles at R / K; unpaid, it decays as (1 - K)^n."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])


def wrenches(lab: Lab) -> Outcome:
    seeds, agent, questions = lab.seeds(30), fixed(ZEROS + ONES + WRENCHES), range(0, 2001, 20)
    strengths = np.array(lab.repeat(partial(_strengths, agent, AUCTIONS, questions), seeds))
    perfect, bad = strengths[..., :8].mean(axis=2), strengths[..., 8:].max(axis=2)
    checkpoints = (0, 20, 50, 100, 200, 500, questions[-1])
    right = lab.curves(agent, AUCTIONS, seeds, checkpoints, "mean_return")
    # Even if it were paid as often as a guess is, a wrench could not stay above half of R / K.
    claims = [
        Claim("right answers", right[:, -1].mean(), "published", "all", low=0.99),
        near("mean strength of a perfect rule", perfect[:, -1].mean(), "derived", STEADY, 0.01),
        Claim("strongest wrench", bad[:, -1].max(), "derived", "under R / 2K", high=STEADY / 2),
    ]
    figure, (left, ax) = drawing.panels(2)
    lines = {"perfect rules": perfect, "stronger wrench": bad}
    drawing.curves(left, questions, lines, xlabel="questions", ylabel="strength")
    drawing.curves(ax, checkpoints, {"_all rules": right}, **RIGHT)
    protocol = f"The goldberg preset's noisy auction; {seeds} seeds, {questions[-1]:,} questions."
    return Outcome(protocol, claims, drawing.with_legend(figure), [AUCTIONS])


def hierarchy(lab: Lab) -> Outcome:
    seeds, checkpoints = lab.seeds(30), (0, 100, 200, 500, 1000, 1500, 2000)
    right = {
        label: lab.curves(
            fixed(HIERARCHY + BAD_RULES, specificity_bidding=flag),
            *(AUCTIONS, seeds, checkpoints, "mean_return"),
        )
        for label, flag in (("specificity bidding", True), ("plain bidding", False))
    }
    specific, plain = (scores[:, -1] for scores in right.values())
    claims = [
        Claim("specificity bidding: right answers", specific.mean(), "published", "all", low=0.99),
        Claim("plain bidding: right answers", plain.mean(), "published", "not all", high=0.99),
        beats("specificity bidding beats plain", specific, plain, "published"),
    ]
    figure, (ax,) = drawing.panels(1)
    drawing.curves(ax, checkpoints, right, **RIGHT)
    protocol = (
        "Four exceptions, one default and two bad rules in the goldberg preset's noisy auction; "
        f"{seeds} seeds, {checkpoints[-1]:,} questions."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [AUCTIONS])


def discovery(lab: Lab) -> Outcome:
    seeds, checkpoints = lab.seeds(40), (0, 2500, 9900, 19_900, 34_900, 49_900)
    right, corrected = {}, {}
    for label, flag in (("specificity bidding", True), ("plain bidding", False)):
        run = partial(_discover, goldberg(specificity_bidding=flag), checkpoints)
        right[label], corrected[label] = np.transpose(lab.repeat(run, seeds), (2, 0, 1))
    specific, plain = (scores[:, -1] for scores in right.values())
    layered, flat = (shares[:, -1] for shares in corrected.values())
    claims = [
        Claim("seeds with a hierarchy", np.mean(layered > 0), "published", "most", low=0.5),
        beats("more exceptions than with plain bidding", layered, flat, "derived"),
        beats("specificity bidding beats plain", specific, plain, "published"),
    ]
    figure, (left, ax) = drawing.panels(2)
    drawing.curves(left, checkpoints, right, **RIGHT)
    drawing.curves(ax, checkpoints, corrected, xlabel="questions", ylabel="share with an exception")
    protocol = (
        f"100 random rules in the goldberg preset, with the GA; {seeds} seeds, {checkpoints[-1]:,} "
        "questions. A default is a rule that gives the highest bid, rightly, on some question. On "
        "another, an exception corrects it: the default matches and is wrong, and a more specific "
        "rule outbids it and is right. A hierarchy is a default with an exception. "
        f"{specific.mean():.1%} of answers are right, and with plain bidding {plain.mean():.1%}."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [AUCTIONS])


def _discover(agent: Agent, checkpoints: tuple[int, ...], seed: int) -> list[tuple[float, float]]:
    learner, rows = agent.build(AUCTIONS.make, seed, 0), []
    for steps in checkpoints:
        learner.learn(steps - learner.num_timesteps, reset_num_timesteps=False)
        rows.append((AUCTIONS.score(learner).mean_return, corrected_share(learner)))
    return rows


def corrected_share(learner: Any) -> float:
    """Of the multiplexer's questions, the share on which an exception corrects a default."""
    ranked, cases = sorted(learner.rules, key=learner.vote_of, reverse=True), []
    for question in map("".join, product("01", repeat=6)):
        answer = int(any(matches(rule.partition(":")[0], question) for rule in ONES))
        matching = [rule for rule in ranked if matches(rule.condition, question)]
        if matching and matching[0].action == answer:
            cases.append((matching[0], [rule for rule in matching if rule.action != answer]))
    defaults = {winner.text for winner, _ in cases}
    corrected = [
        any(
            r.text in defaults and r.condition.count("#") > winner.condition.count("#")
            for r in wrong
        )
        for winner, wrong in cases
    ]
    return sum(corrected) / 2**6


def genetic_algorithm(lab: Lab) -> Outcome:
    seeds, checkpoints = lab.seeds(40), (0, 2500, 9900, 19_900, 34_900, 49_900)
    agents = {"with the GA": goldberg(), "without": goldberg(ga_period=0)}
    right = {
        label: lab.curves(agent, AUCTIONS, seeds, checkpoints, "mean_return")
        for label, agent in agents.items()
    }
    bred, plain = (scores[:, -1] for scores in right.values())
    claims = [
        Claim("without the GA: right answers", plain.mean(), "published", "above chance", low=0.6),
        Claim("with the GA: right answers", bred.mean(), "published", "more", low=plain.mean()),
        beats("a run with the GA beats one without", bred, plain, "published"),
    ]
    figure, (ax,) = drawing.panels(1)
    drawing.curves(ax, checkpoints, right, **RIGHT)
    protocol = (
        f"100 random rules in the goldberg preset's noisy auction; {seeds} seeds, judged after "
        f"{checkpoints[-1]:,} questions, just before the GA's tenth turn."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [AUCTIONS])


def memory(lab: Lab) -> Outcome:
    seeds, budget, claims = lab.seeds(30), 100_000, []
    figure, axes = drawing.panels(2)
    tasks = [maze("Woods100"), maze("Woods101")]
    for task, ax in zip(tasks, axes, strict=True):
        name, ways = task.label, [task, replace(task, own_choice=True)]
        steps = {}
        for label, board in (("Type II", True), ("Type I", False)):
            run = partial(_steps_each_way, Agent("bucket-brigade", {"memory": board}), ways, budget)
            steps[label] = np.transpose(lab.repeat(run, seeds))
        # Chance helps an agent that cannot tell cells apart, so each is judged at its better way.
        second, first = (min(scores, key=typical) for scores in steps.values())
        claims.append(beats(f"{name}: Type II beats Type I", -second, -first, "claimed"))
        if name == "Woods100":
            text = f"{name}: Type II seeds under {BEST_WITHOUT_MEMORY:.3g} steps"
            under = np.mean(second < BEST_WITHOUT_MEMORY)
            claims.append(Claim(text, under, "derived", "none without memory", low=1 / seeds))
        heights = {label: list(map(typical, scores)) for label, scores in steps.items()}
        drawing.bars(ax, ["highest bid", "own choice"], heights, title=name, ylabel="steps to food")
        drawing.reference(ax, ways[0].facts.optimal_steps, "optimum")
    protocol = (
        f"Default settings; {seeds} seeds, {budget:,} steps, interquartile means. Each system is "
        "judged by its highest bid or its own noisy choice, whichever serves it better."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)


def _steps_each_way(agent: Agent, ways: list[Trials], budget: int, seed: int) -> list[float]:
    learner = trained(agent, ways[0], budget, seed)
    return [way.score(learner).mean_steps for way in ways]
