"""What a user can change about ControlLCS."""

from dataclasses import dataclass
from typing import ClassVar

from lcs_agents.base import settings as base

LEAST_EFFORT = 0.001


@dataclass(frozen=True, kw_only=True)
class ControlSettings(base.Settings):
    """
    Attributes:
        max_rules: the most rules in the policy, the last one counted and guards not.
        max_terms: the most inputs in one condition; 1 gives plain thresholds.
        term_price: the return that a term must earn to stay, as a share of the policy's lead
            over the best constant action. More gives shorter rules.
        effort: scales the steps that are imagined, and so the time. Below 1 it also shortens the
            training of the model.
        horizon: the most steps of an imagined episode. None follows the env's own episodes.
        buffer_size: the most steps that are remembered.
    """

    FIXED: ClassVar[tuple[str, ...]] = ("max_rules", "max_terms", "buffer_size")

    max_rules: int = base.whole(8, 1, 32)
    max_terms: int | None = base.whole(None, 1)
    term_price: float = base.share(0.002)
    effort: float = base.number(1.0, LEAST_EFFORT, 1 / LEAST_EFFORT)
    horizon: int | None = base.whole(None, 1, 100_000)
    buffer_size: int = base.whole(20_000, 100, 1_000_000)
