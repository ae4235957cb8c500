"""`lcs-gym evaluate`: score a saved agent or typed rules, and say which rules acted."""

import argparse
from pathlib import Path
from typing import Any

from lcs_agents.cli.shared import (
    add_saved_agent,
    load_agent,
    make_env,
    means,
    refuse_to_replace,
    save_plot,
)
from lcs_agents.evaluation import evaluate
from lcs_agents.evaluation.scores import Evaluation
from lcs_agents.policy_plot import plot_episode
from lcs_agents.short.rule_list import RuleList
from lcs_gym import checks


def add_parser(subparsers: Any) -> None:
    summary = "score a saved agent or a text file of rules"
    parser = subparsers.add_parser("evaluate", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--episodes", type=int, metavar="N", help="(default: 100, or every start of a small task)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--plot", type=Path, metavar="FILE", help="draw the worst episode: .png, .pdf, .svg")
    add("--force", action="store_true", help="replace that file if it exists")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    checks.whole_number("--seed", args.seed, 0)
    refuse_to_replace(args, args.plot)
    agent = load_agent(args)
    agent.set_env(env := make_env(args, agent))
    scores = evaluate(agent, env, args.episodes, seed=args.seed)
    print(means(scores), _certainty(scores), _worst(scores), sep="\n")
    if scores.rule_shares is not None:
        print("", *_shares(agent.rules, scores.rule_shares.tolist()), sep="\n")
    if args.plot:
        worst = scores.worst_reset
        save_plot(args.plot, (1, 1), lambda ax: plot_episode(agent, env, **worst, figure=ax.figure))
    return 0


def _certainty(scores: Evaluation) -> str:
    if scores.exact:
        return "The mean is exact: every start was played, and nothing is random"
    if (count := len(scores.returns)) == 1:
        return "One episode gives no interval"
    return "95% interval of the mean, from {} episodes: {:.4g} to {:.4g}".format(
        count, *scores.interval
    )


def _worst(scores: Evaluation) -> str:
    reset = [f"{name} {value}" for name, value in scores.worst_reset.items() if value is not None]
    return f"Worst episode: return {scores.worst_return:.4g}, with {' and '.join(reset)}"


def _shares(rules: RuleList, shares: list[float]) -> list[str]:
    rows = [("steps", "rule"), *(("", line) for line in rules.input_lines() + rules.ban_lines())]
    rows += [(_percent(share), rules.line(place)) for place, share in enumerate(shares)]
    if (rest := 1 - sum(shares)) > 1e-9:
        rows.append((_percent(rest), "(no rule was left, so the first allowed action)"))
    return [f"{share:>6}  {line}" for share, line in rows]


def _percent(share: float) -> str:
    """A guard that acted once must not look like one that never did."""
    return "never" if not share else "<0.1%" if share < 0.001 else f"{share:.1%}"
