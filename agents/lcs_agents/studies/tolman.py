"""Tolman and Honzik's two experiments, with each agent as the rat. An episode is a day's trial."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.tasks import Task
from lcs_agents.studies import drawing
from lcs_agents.studies.claims import Claim, Outcome, beats
from lcs_agents.studies.lab import Lab, maze, typical

PLANNERS = [Agent("planning", {"anticipate": True}, "anticipating"), Agent("planning")]
STRENGTH_BASED = [Agent("proportional"), Agent("bucket-brigade"), Agent("zcs")]
# The preset's 80% of random moves would hide whatever the rat knows.
CLASSIC_ACS2 = Agent("acs2", {"preset": "classic", "exploration": 0.3}, "acs2")
RATS = [*PLANNERS, CLASSIC_ACS2, *STRENGTH_BASED]

DAYS, FIRST_MEAL = 17, 11
GROUPS = {"always fed": 1, "never fed": None, f"fed from day {FIRST_MEAL}": FIRST_MEAL}
#: Where the block is in each trial. As the rats did, the agents meet the short one in training.
TRAINING, TEST = [None, "short"] * 20, ["shared"] * 3
LAST_TRAINING = 10
MOST = 0.75  # nine in ten, less about three standard errors of a share of 30 rats
STEPS_AT_A_TIME = 50


class Diary(gym.Wrapper):
    """Keeps each episode's last info, and places each episode's block."""

    def __init__(self, env: gym.Env, blocks: Sequence[str | None]) -> None:
        super().__init__(env)
        self.blocks = blocks
        self.trials: list[dict[str, Any]] = []

    def reset(self, **arguments: Any) -> Any:
        if len(self.trials) < len(self.blocks):
            self.get_wrapper_attr("place_block")(self.blocks[len(self.trials)])
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        *_, terminated, truncated, info = step = self.env.step(action)
        if terminated or truncated:
            self.trials.append(info)
        return step


def trials(
    rat: Agent, task: Task, count: int, blocks: Sequence[str | None], measure: str, seed: int
) -> list[int]:
    """An entry of the info for the first `count` episodes of learning, exploration included."""
    diary = Diary(task.make(), blocks)
    learner = rat.build(lambda: diary, seed, 0)
    while len(diary.trials) < count:
        learner.learn(STEPS_AT_A_TIME, reset_num_timesteps=False)
    return [trial[measure] for trial in diary.trials[:count]]


def latent_learning(lab: Lab) -> Outcome:
    seeds, claims = lab.seeds(12), []
    figure, axes = drawing.panels(len(RATS), sharex=True)
    tasks = [maze("TolmanHonzik", 1000, food_from_episode=day) for day in GROUPS.values()]
    for rat, ax in zip(RATS, axes, strict=True):
        errors = {}
        for group, task in zip(GROUPS, tasks, strict=True):
            run = partial(trials, rat, task, DAYS, (), "errors")
            errors[group] = np.array(lab.repeat(run, seeds))
        drawing.curves(ax, range(1, DAYS + 1), errors, title=rat.label, xlabel="day")
        ax.set(ylabel="errors", ylim=(0, None))
        ax.axvline(FIRST_MEAL, color="#555", linestyle=":", linewidth=1)
        claims += _latent_claims(rat, *errors.values())
    protocol = (
        f"{seeds} rats a group on TolmanHonzik-v0, one trial a day. Errors are entries into blind "
        "alleys while learning: the interquartile mean over rats, for days 12 to 14 unless stated."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), tasks)


def _latent_claims(rat: Agent, always: Any, never: Any, late: Any) -> list[Claim]:
    fed, unfed, ours = (
        typical(group[:, FIRST_MEAL : FIRST_MEAL + 3].mean(axis=1))
        for group in (always, never, late)
    )
    left = f"{rat.label}: late-fed errors over never-fed"
    # A quick learner drops even if it has learned nothing while unfed, as it does from day 1.
    if rat in STRENGTH_BASED:
        after_a_meal = typical(late[:, FIRST_MEAL]) / typical(always[:, 1])
        text = f"{rat.label}: errors after the first meal, late-fed over always-fed"
        return [Claim(text, after_a_meal, "claimed", "no saving", low=0.5)]
    if rat not in PLANNERS:
        return []
    excess = f"{rat.label}: late-fed errors less always-fed"
    saving = f"{rat.label}: day 12 of a late-fed rat beats day 2 of an always-fed one"
    return [
        Claim(left, ours / unfed, "published", "a drop", high=0.5),
        Claim(excess, ours - fed, "published", "0", high=1),
        beats(saving, -late[:, FIRST_MEAL], -always[:, 1], "published"),
    ]


def detour(lab: Lab) -> Outcome:
    seeds, task, blocks = lab.seeds(30), maze("TolmanDetour", 500), TRAINING + TEST
    trained, tested = {}, {}
    for rat in RATS:
        paths = np.array(
            lab.repeat(partial(trials, rat, task, len(blocks), blocks, "detour"), seeds)
        )
        blocked = paths[:, [block == "short" for block in blocks]]
        trained[rat.label] = blocked[:, -LAST_TRAINING:]
        tested[rat.label] = np.array(
            [next(filter(None, row), 0) for row in paths[:, len(TRAINING) :]]
        )

    figure, axes = drawing.panels(2, columns=1)
    figure.set_size_inches(8, 5.5)
    titles = ("training: path 1 is blocked", "test: paths 1 and 2 are blocked")
    for ax, choices, title in zip(axes, (trained, tested), titles, strict=True):
        shares = {
            name: [np.mean(paths == path) for paths in choices.values()]
            for name, path in (("path 2", 2), ("path 3", 3), ("neither", 0))
        }
        drawing.bars(
            ax, list(choices), shares, title=title, ylabel="share of choices", ylim=(0, 1.1)
        )

    claims = []
    for rat in PLANNERS + STRENGTH_BASED:
        text, insight = f"{rat.label}: path 3 in the test", np.mean(tested[rat.label] == 3)
        if rat in PLANNERS:
            habit = np.mean(trained[rat.label] == 2)
            claims += [
                Claim(f"{rat.label}: path 2 in training", habit, "derived", "shorter", low=MOST),
                Claim(text, insight, "published", "0.9", low=MOST),
            ]
        else:
            claims.append(Claim(text, insight, "claimed", "no insight", high=MOST))
    protocol = (
        f"{seeds} rats on TolmanDetour-v0. Path 1 is blocked in every second of {len(TRAINING)} "
        f"training trials, of which the last {LAST_TRAINING} blocked ones count. The test is the "
        "first turn from the fork into path 2 or 3 after meeting the new block."
    )
    return Outcome(protocol, claims, drawing.with_legend(figure), [task])
