"""A map as arrays: what is seen from each cell, and where each move leads."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lcs_gym.spaces import Feature

#: The (row, column) step to each neighbour, clockwise from north.
DIRECTIONS = {
    "north": (-1, 0),
    "north-east": (-1, 1),
    "east": (0, 1),
    "south-east": (1, 1),
    "south": (1, 0),
    "south-west": (1, -1),
    "west": (0, -1),
    "north-west": (-1, -1),
}
# Each symbol's code and its meaning.
_TWO_BITS = {
    ".": ("00", "empty"),
    "B": ("01", "border"),
    "O": ("10", "obstacle"),
    "F": ("11", "food"),
}
_THREE_BITS = {
    ".": ("000", "empty"),
    "B": ("001", "border"),
    "O": ("010", "obstacle O"),
    "Q": ("011", "obstacle Q"),
    "F": ("110", "food F"),
    "G": ("111", "food G"),
}


class Grid:
    """The geometry of a map. Cells are numbered row * width + column, obstacles included."""

    def __init__(self, rows: Sequence[str], torus: bool, moves: int) -> None:
        self.rows, self.torus = tuple(rows), torus
        self.height, self.width = len(rows), len(rows[0])
        self.directions = list(DIRECTIONS)[:: 8 // moves]
        text = "".join(rows)
        self.codes = _THREE_BITS if "Q" in text or "G" in text else _TWO_BITS
        self.symbols = np.frombuffer(text.encode(), np.uint8)
        self.is_food = self.marked("FG")
        self.is_empty = self.marked(".S")
        self.starts = np.flatnonzero(self.marked("S" if "S" in text else ".")).astype(np.int32)

        seen = self._neighbours(self.symbols, outside=ord("O"))
        bits = np.zeros((128, len(self.codes["."][0])), np.uint8)
        for symbol, (code, _) in self.codes.items():
            bits[ord(symbol)] = list(map(int, code))
        self.perception: NDArray[np.uint8] = bits.take(seen, axis=0).reshape(len(text), -1)

        cells = np.arange(len(text), dtype=np.int32)
        targets = self._neighbours(np.where(self.is_empty | self.is_food, cells, -1), outside=-1)
        targets = targets[:, :: 8 // moves]
        self.next_cell: NDArray[np.int32] = np.where(targets < 0, cells[:, None], targets)

    def marked(self, symbols: str) -> NDArray[np.bool_]:
        """For each cell, whether it holds one of the symbols."""
        return np.isin(self.symbols, list(symbols.encode()))

    def position(self, cell: int) -> tuple[int, int]:
        return divmod(int(cell), self.width)

    def close_door(self, behind: int, back_to: int) -> None:
        """Block one move, unseen. A task does so after it has used `distances`, which stay."""
        self.next_cell[behind, self.next_cell[behind] == back_to] = behind

    def features(self) -> list[Feature]:
        size = len(self.codes["."][0])
        return [
            Feature(
                name=name,
                bits=list(range(index * size, (index + 1) * size)),
                codes=dict(self.codes.values()),
            )
            for index, name in enumerate(DIRECTIONS)
        ]

    @cached_property
    def views(self) -> NDArray[np.uint32]:
        """Each cell's perception as one number."""
        packed = np.zeros((len(self.symbols), 4), np.uint8)
        packed[:, : self.perception.shape[1] // 8] = np.packbits(self.perception, axis=1)
        return packed.view(np.uint32).ravel()

    @cached_property
    def distances(self) -> NDArray[np.int32]:
        """The fewest steps from each cell to food, or -1. Relies on moves being reversible."""
        distances = np.where(self.is_food, 0, -1).astype(np.int32)
        # A plain loop: a vectorised one would pay NumPy's overhead at each cell of a long corridor.
        known, targets = distances.data, self.next_cell.ravel().data
        moves = len(self.directions)
        frontier, steps = np.flatnonzero(self.is_food).tolist(), 0
        while frontier:
            reached, frontier, steps = frontier, [], steps + 1
            for cell in reached:
                for target in targets[cell * moves : (cell + 1) * moves]:
                    if known[target] < 0:
                        known[target] = steps
                        frontier.append(target)
        return distances

    def _neighbours(self, values: np.ndarray, outside: int) -> np.ndarray:
        """For each cell, the values of its eight neighbours."""
        plane = values.reshape(self.height, self.width)
        plane = (
            np.pad(plane, 1, "wrap") if self.torus else np.pad(plane, 1, constant_values=outside)
        )
        shifted = [
            plane[1 + down : 1 + down + self.height, 1 + right : 1 + right + self.width]
            for down, right in DIRECTIONS.values()
        ]
        return np.stack(shifted, axis=-1).reshape(-1, 8)
