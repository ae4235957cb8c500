"""Pictures and text of the tasks, drawn with NumPy alone."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lcs_gym.body import Body
from lcs_gym.mazes.grid import DIRECTIONS, Grid

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]

# The hues are Okabe and Ito's, which stay apart for colour-blind readers.
PAPER: Colour = (255, 255, 255)
FLOOR: Colour = (247, 245, 240)
LINE: Colour = (218, 215, 208)
INK: Colour = (40, 44, 52)
ANIMAL: Colour = (0, 114, 178)
SIGHT: Colour = (86, 180, 233)
SATED: Colour = (0, 158, 115)
HUNGRY: Colour = (213, 94, 0)
_SOLID: dict[str, Colour] = {"O": (108, 115, 126), "Q": (156, 132, 108), "B": (58, 63, 74)}
_FOOD: dict[str, tuple[Colour, float]] = {"F": (SATED, 0.27), "G": ((230, 159, 0), 0.38)}
_MARGIN = 16
_PANEL_CELL = 28
_BITS_PER_LINE = 37


def cell_size(grid: Grid) -> int:
    """The side of a cell in pixels: 48, or less where the map would pass about 1,000."""
    return max(1, min(48, 1040 // max(grid.height, grid.width)))


def draw_map(grid: Grid, size: int | None = None) -> Picture:
    """The map alone. Cell (row, column) has its top left corner at pixel (row, column) * size."""
    size = size or cell_size(grid)
    symbols, index = np.unique(grid.symbols, return_inverse=True)
    tiles = np.stack([_tile(chr(symbol), size) for symbol in symbols])
    picture = tiles[index.reshape(grid.height, grid.width)].swapaxes(1, 2)
    return picture.reshape(grid.height * size, grid.width * size, 3)


def grid_text(grid: Grid, position: tuple[int, int]) -> str:
    """The map with the animal as @."""
    row, column = position
    rows = list(grid.rows)
    rows[row] = f"{rows[row][:column]}@{rows[row][column + 1 :]}"
    return "\n".join(rows)


def grid_frame(
    grid: Grid, position: tuple[int, int], perception: NDArray[np.uint8], energy: float, body: Body
) -> Picture:
    """The map with the animal and its field of view; below, what it perceives and its energy."""
    size = cell_size(grid)
    scene = draw_map(grid, size)
    view = np.empty((3 * _PANEL_CELL, 3 * _PANEL_CELL, 3), np.uint8)
    _square(view, 1, 1, _PANEL_CELL)[:] = _tile(".", _PANEL_CELL)
    _draw_animal(_square(view, 1, 1, _PANEL_CELL))
    symbol_of = {code: symbol for symbol, (code, _) in grid.codes.items()}
    for (down, right), bits in zip(DIRECTIONS.values(), perception.reshape(8, -1), strict=True):
        symbol = symbol_of.get("".join(map(str, bits)), "?")  # noise can give an unused code
        _square(view, 1 + down, 1 + right, _PANEL_CELL)[:] = _tile(symbol, _PANEL_CELL)
        row, column = position[0] + down, position[1] + right
        if grid.torus or (0 <= row < grid.height and 0 <= column < grid.width):
            _paint(_square(scene, row % grid.height, column % grid.width, size), SIGHT, 0.22)
    # On a large map the animal covers more than its cell, or it could not be found.
    spill = max(0, (13 - size) // 2)
    scene = _on_paper(scene, scene.shape[0] + 2 * spill, scene.shape[1] + 2 * spill)
    top, left, side = position[0] * size, position[1] * size, size + 2 * spill
    _draw_animal(scene[top : top + side, left : left + side])
    view = np.pad(view, ((3, 3), (3, 3), (0, 0)))
    view[:3] = view[-3:] = view[:, :3] = view[:, -3:] = SIGHT
    width = min(max(scene.shape[1], 240), 480) - view.shape[1] - _MARGIN
    gauge = _on_paper(_gauge(energy, body, width), len(view), width + _MARGIN, left=_MARGIN)
    return _page(scene, np.hstack([view, gauge]))


def question_frame(
    question: NDArray[np.uint8], address: Sequence[int], selected: int, energy: float, body: Body
) -> Picture:
    """The bits, with the address in blue and the bit that it selects in green, and the energy."""
    size, columns = 48 if len(question) <= 20 else 28, min(len(question), _BITS_PER_LINE)
    scene = np.full((-(-len(question) // columns) * size, columns * size, 3), 255, np.uint8)
    for position, bit in enumerate(question):
        square = _square(scene, position // columns, position % columns, size)
        square[:] = _tile(".", size)
        if position == selected or position in address:
            _paint(square, SATED if position == selected else SIGHT, 0.45)
        _draw_digit(square, bit)
    return _page(scene, _gauge(energy, body, min(scene.shape[1], 480)))


@cache
def _tile(symbol: str, size: int) -> Picture:
    tile = np.full((size, size, 3), _SOLID.get(symbol, FLOOR), np.uint8)
    if size < 6:
        tile[:] = _FOOD[symbol][0] if symbol in _FOOD else tile
        return tile
    for edge in (tile[0], tile[-1], tile[:, 0], tile[:, -1]):
        _paint(edge, LINE, 0.15 if symbol in _SOLID else 0.6)
    y, x = _coordinates(tile)
    if symbol in _FOOD:
        colour, radius = _FOOD[symbol]
        _fill(tile, colour, (abs(x) + abs(y) - radius * 1.2) / 2**0.5)
    elif symbol == "S":
        _fill(tile, ANIMAL, abs(np.hypot(x, y) - 0.22) - 0.03)
    elif symbol == "?":
        _fill(tile, HUNGRY, np.maximum(abs(abs(x) - abs(y)) - 0.06, np.hypot(x, y) - 0.3))
    return tile


def _draw_animal(square: Picture) -> None:
    y, x = _coordinates(square)
    head, ears = np.hypot(x, y - 0.06) - 0.3, np.hypot(abs(x) - 0.23, y + 0.22) - 0.15
    _fill(square, ANIMAL, np.minimum(head, ears))
    _fill(square, PAPER, np.hypot(abs(x) - 0.11, y - 0.02) - 0.05)
    _fill(square, PAPER, np.hypot(x, y - 0.2) - 0.035)


def _draw_digit(square: Picture, bit: int) -> None:
    y, x = _coordinates(square)
    from_stroke = np.hypot(x, np.maximum(abs(y) - (0.22 if bit else 0.1), 0))
    _fill(square, INK, (from_stroke if bit else abs(from_stroke - 0.13)) - 0.04)


def _gauge(energy: float, body: Body, width: int) -> Picture:
    """A bar from 0 to the capacity, with a mark at the threshold."""
    gauge = np.full((34, width, 3), 255, np.uint8)
    gauge[7:-7] = LINE
    filled = int(np.ceil(width * energy / body.capacity))
    gauge[7:-7, :filled] = SATED if energy > body.threshold else HUNGRY
    mark = min(max(round(width * body.threshold / body.capacity), 1), width - 1)
    gauge[:, mark - 1 : mark + 1] = INK
    return gauge


def _page(scene: Picture, panel: Picture) -> Picture:
    """The scene above the panel, in sides that are multiples of 16, as video codecs prefer."""
    width = -(-(max(scene.shape[1], panel.shape[1]) + 2 * _MARGIN) // 16) * 16
    height = -(-(len(scene) + len(panel) + 3 * _MARGIN) // 16) * 16
    upper = _on_paper(scene, len(scene) + 2 * _MARGIN, width)
    return np.vstack([upper, _on_paper(panel, height - len(upper), width, top=0)])


def _on_paper(
    picture: Picture, height: int, width: int, top: int | None = None, left: int | None = None
) -> Picture:
    """The picture on a white sheet, centred unless placed."""
    top = (height - picture.shape[0]) // 2 if top is None else top
    left = (width - picture.shape[1]) // 2 if left is None else left
    sheet = np.full((height, width, 3), 255, np.uint8)
    sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet


def _square(picture: Picture, row: int, column: int, size: int) -> Picture:
    return picture[row * size : (row + 1) * size, column * size : (column + 1) * size]


def _coordinates(square: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's y and x, from -0.5 to 0.5."""
    y, x = ((np.arange(side) + 0.5) / side - 0.5 for side in square.shape[:2])
    return y[:, None], x[None, :]


def _fill(square: Picture, colour: Colour, distance: np.ndarray) -> None:
    """Paint where the signed distance to a shape is negative, with a smooth edge."""
    _paint(square, colour, np.clip(0.5 - distance * len(square), 0, 1)[..., None])


def _paint(area: Picture, colour: Colour, opacity: float | np.ndarray) -> None:
    area[:] = np.rint(area + (np.array(colour) - area) * opacity)
