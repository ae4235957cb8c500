"""Saying how closely a short list follows its teacher, by episodes that it was not made from."""

from itertools import islice

import numpy as np

from lcs_agents.distillation.playing import Played, Player
from lcs_agents.evaluation.scores import Evaluation
from lcs_agents.fitting.demonstrations import NEAR, Demonstrations
from lcs_agents.short.rule_list import RuleList


def agreement(player: Player, rules: RuleList, teacher: str, episodes: int = 1000) -> str:
    """Over at most that many `episodes`, as the player's steps allow.

    `teacher` is the word for the player's teacher.
    """
    evaluator, own = player.evaluator, rules.rules[len(player.frame.guards) :]
    lap, pairs = len(evaluator.starts), list[tuple[Played, Played]]()
    is_exact = evaluator.is_deterministic and lap <= episodes
    for reset in islice(player.resets(player.new_seed()), lap if is_exact else episodes):
        pair = player.play(None, [reset]), player.play(own, [reset])
        if not pair[1].episodes:
            break
        pairs.append(pair)
    if not pairs:
        return "no steps were left to measure its return"
    is_exact &= len(pairs) == lap
    theirs, ours = (_mean_return(plays, is_exact) for plays in zip(*pairs, strict=True))
    taken = Demonstrations.joined(first.shown._replace(actions=first.taken) for first, _ in pairs)
    is_alike = taken.alike(player.frame.over_states(own))
    how = "" if player.actions.count else f", to within {NEAR:.0%} of each amount's range,"
    text = (
        f"acts as its {teacher} does{how} on {percent(is_alike)} of that one's steps, and returns "
        f"{ours} against its {theirs} over the same {len(pairs):,} episodes"
    )
    text += ", both under the guards" * bool(player.frame.guards.rules or player.frame.guards.bans)
    if any(played.episodes[0].was_cut for pair in pairs for played in pair):
        text += f", cut at {evaluator.limit:,} steps"
    return text


def percent(is_alike: np.ndarray) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * np.count_nonzero(is_alike) // len(is_alike) / 10:g}%"


def _mean_return(plays: tuple[Played, ...], is_exact: bool) -> str:
    returns, steps, successes, *_ = np.array([played.episodes[0] for played in plays], float).T
    scores = Evaluation(returns, steps, successes, is_exact)
    bounds = "exact" if is_exact else "95% interval {:.4g} to {:.4g}".format(*scores.interval)
    return f"{scores.mean_return:.4g} ({bounds if is_exact or len(plays) > 1 else 'no interval'})"
