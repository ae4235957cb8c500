"""What an evaluation found."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each episode's return, length and success, which is NaN if the task reports none.

    Attributes:
        exact: whether nothing was sampled: every start was played, and nothing was random.
        cut: how many episodes were stopped because the task has no limit of its own.
        rule_shares: of a short policy, the share of the steps on which each rule acted.
        worst_reset: the arguments of `env.reset` that began the episode with the lowest return.
    """

    returns: NDArray[np.float64]
    steps: NDArray[np.float64]
    successes: NDArray[np.float64]
    exact: bool
    cut: int = 0
    rule_shares: NDArray[np.float64] | None = None
    worst_reset: dict[str, Any] = field(default_factory=dict)

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """Student's 95% interval for the mean return. One sampled episode gives no bounds."""
        count, margin = len(self.returns), 0.0 if self.exact else math.inf
        if count > 1 and not self.exact:
            from scipy.special import stdtrit

            margin = float(stdtrit(count - 1, 0.975) * self.returns.std(ddof=1) / math.sqrt(count))
        return self.mean_return - margin, self.mean_return + margin

    @property
    def worst_return(self) -> float:
        return float(self.returns.min())

    @property
    def mean_steps(self) -> float:
        return float(self.steps.mean())

    @property
    def success_rate(self) -> float:
        if np.isnan(self.successes).all():
            return np.nan
        return float(np.mean(self.successes == 1))

    def __eq__(self, other: object) -> bool:
        """Whether the episodes went alike."""
        return isinstance(other, Evaluation) and all(
            np.array_equal(getattr(self, name), getattr(other, name), equal_nan=True)
            for name in ("returns", "steps", "successes", "exact", "cut")
        )

    def __repr__(self) -> str:
        parts = [f"mean_return={self.mean_return:.4g}"]
        parts += [] if self.exact else ["interval=({:.4g}, {:.4g})".format(*self.interval)]
        parts += [f"worst_return={self.worst_return:.4g}", f"mean_steps={self.mean_steps:.4g}"]
        parts += [f"success_rate={self.success_rate:.4g}"] * (not math.isnan(self.success_rate))
        parts += [f"episodes={len(self.returns)}", f"exact={self.exact}"]
        parts += [f"cut={self.cut}"] * bool(self.cut)
        if self.rule_shares is not None:
            parts.append(f"rule_shares=[{', '.join(f'{share:.3g}' for share in self.rule_shares)}]")
        return f"Evaluation({', '.join(parts)})"
