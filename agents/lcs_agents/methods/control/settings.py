"""What a user can change about ControlLCS."""

from dataclasses import dataclass
from typing import ClassVar

from lcs_agents.base import settings as base


@dataclass(frozen=True, kw_only=True)
class ControlSettings(base.Settings):
    """
    Attributes:
        max_rules: the most rules in the policy, the last one counted and guards not.
        term_price: the return that a term must earn to stay, as a share of the policy's lead
            over random policies. More gives shorter rules.
        effort: scales the number of steps that are imagined, and so the time that is taken.
        horizon: the most steps of an imagined episode. None follows the env's own episodes.
        buffer_size: the most steps that are remembered.
    """

    FIXED: ClassVar[tuple[str, ...]] = ("max_rules", "buffer_size")

    max_rules: int = base.whole(8, 1, 32)
    term_price: float = base.share(0.001)
    effort: float = base.number(1.0, 0.001, 1000)
    horizon: int | None = base.whole(None, 1, 100_000)
    buffer_size: int = base.whole(50_000, 100, 1_000_000)
