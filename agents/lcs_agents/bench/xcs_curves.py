"""The curves by which XCS is usually reported."""

from typing import TYPE_CHECKING

import numpy as np

from lcs_agents.envs import layers
from lcs_agents.methods.xcs import XCS
from lcs_gym import checks
from lcs_gym.questions.question import QuestionEnv

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def xcs_curves(agent: XCS, total_timesteps: int, points: int = 100) -> "pd.DataFrame":
    """Learn on, and return a row for each of that many stretches of the steps.

    `performance` and `steps` are the mean return and length of the stretch's exploit problems, and
    `system_error` the mean absolute error of their predictions. `problems` counts the exploring
    ones so far. `optimal_share` is that of the task's optimal rules which the population holds.
    """
    import pandas as pd

    if not isinstance(agent, XCS):
        raise ValueError(f"agent is a {type(agent).__name__}; only XCS has exploit problems")
    steps = checks.whole_number("total_timesteps", total_timesteps, 1)
    points = min(checks.whole_number("points", points, 1), steps)
    start, rows, wanted = agent.num_timesteps, [], _optimal_rules(agent)
    for stop in np.linspace(0, steps, points + 1, dtype=int)[1:].tolist():
        before = agent.engine.state.population.totals[0].copy()
        agent.learn(max(start + stop - agent.num_timesteps, 0), reset_num_timesteps=False)
        row = {"timesteps": agent.num_timesteps, **agent.exploit_figures(before)}
        row |= {"macro_classifiers": agent.rule_count, "optimal_share": np.nan}
        if wanted is not None:
            records, patterns = agent.engine.read_packed()
            row["optimal_share"] = np.isin(wanted, _keys(patterns, records["action"])).mean()
        rows.append(row)
    return pd.DataFrame(rows)


def plot_xcs_curves(curves: "pd.DataFrame", ax: "Axes | None" = None) -> "Axes":
    """What `xcs_curves` returned, in one picture. The number of rules has its own axis."""
    import matplotlib.pyplot as plt

    ax = ax or plt.subplots(figsize=(7, 4), layout="constrained")[1]
    is_multi_step = curves["steps"].max() > 1
    names = {"performance": "performance", "system_error": "system error"}
    names |= {"optimal_share": "share of the optimal rules found"}
    for column, name in ({"steps": "steps an episode"} if is_multi_step else names).items():
        if curves[column].notna().any():
            ax.plot(curves["problems"], curves[column], label=name)
    ax.set(xlabel="exploring problems", ylabel="mean over exploit problems")
    right = ax.twinx()
    right.plot(curves["problems"], curves["macro_classifiers"], "--", color="grey", label="rules")
    right.set(ylabel="rules (macro-classifiers)", ylim=(0, None))
    lines = [*ax.lines, *right.lines]
    ax.legend(handles=lines, ncols=2, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _optimal_rules(agent: XCS) -> np.ndarray | None:
    task = layers(agent.env)[0]
    known = (
        isinstance(task, QuestionEnv) and agent.encoding.reads_task_bits and not agent.has_memory
    )
    if not (known and (rules := task.optimal_rules())):
        return None
    holder = XCS(agent.env, rules=[f"{condition}:{action}" for condition, action in rules])
    records, patterns = holder.engine.read_packed()
    return _keys(patterns, records["action"])


def _keys(patterns: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """A hash of each rule. Its 64 bits make a false match too rare to matter."""
    words = np.c_[patterns.reshape(len(actions), np.prod(patterns.shape[1:])), actions]
    return words @ np.random.default_rng(0).integers(2**62, size=words.shape[1])
