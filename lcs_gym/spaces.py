"""The observation space that all tasks share."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from gymnasium.spaces import Box


class Feature(TypedDict):
    """A group of observation bits, and what each of its codes means. One without codes is real."""

    name: str
    bits: list[int]
    codes: dict[str, str]


class BitBox(Box):
    """A flat float32 `Box(0, 1)` whose leading entries are named bits.

    The entries are the perception and then, if the body is observed, the vital bit and
    energy / capacity. `bit_names` names every entry but the energy; `features` groups those bits.
    `vital` is the vital bit's position, or None.
    """

    def __init__(self, perception: Sequence[Feature], observe_body: bool = True) -> None:
        self.features = list(perception)
        self.vital = sum(len(f["bits"]) for f in perception) if observe_body else None
        if self.vital is not None:
            codes = {"0": "hungry", "1": "sated"}
            self.features.append(Feature(name="vital", bits=[self.vital], codes=codes))
        self.bit_names = tuple(
            feature["name"] if len(feature["bits"]) == 1 else f"{feature['name']}.{index}"
            for feature in self.features
            for index in range(len(feature["bits"]))
        )
        super().__init__(0.0, 1.0, (len(self.bit_names) + observe_body,), np.float32)
