"""Maps as people type and save them."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lcs_gym.mazes.layout import MAX_CELLS, read_layout

CLEAN = ("OOOOO", "O..FO", "O.OOO", "OOOOO")
TEXT = "\n".join(CLEAN)
NUMBERS = [[1, 1, 1, 1, 1], [1, 0, 0, 9, 1], [1, 0, 1, 1, 1], [1, 1, 1, 1, 1]]


@pytest.mark.parametrize(
    "layout",
    [
        list(CLEAN),
        [list(row) for row in CLEAN],
        NUMBERS,
        np.array(NUMBERS),
        np.array(NUMBERS, float),
        ",\n".join(map(str, NUMBERS)),
        ",\n".join(map(repr, CLEAN)),
        f"My maze, 4 x 5\n\n# Exported in 2026\n{TEXT}",
        "Maze5,,,,\n" + "\n".join(",".join(row) for row in CLEAN),
        TEXT.replace("O", "T").replace(".", "*"),
        TEXT.replace("O", "#").replace(".", " "),
        "#####\n#  F#\n# ###\n#####\n,,,,\n",
        "\n".join(f",,{','.join(row)},," for row in CLEAN),
        "\n".join(",".join(f'"{cell}"' for cell in row) for row in CLEAN),
    ],
)
def test_other_tools_forms_give_the_same_map(layout):
    assert read_layout(layout) == CLEAN


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]),
    separator=st.sampled_from(["", " ", "  ", ",", ", ", ";", "\t", "\u00a0"]),
    indent=st.sampled_from(["", "    ", "\t"]),
    mark=st.sampled_from(["", "\ufeff"]),
    case=st.sampled_from([str.upper, str.lower]),
)
def test_habits_of_typing_and_saving(tmp_path_factory, line_end, separator, indent, mark, case):
    text = mark + case(line_end + "".join(indent + separator.join(r) + line_end for r in CLEAN))
    path = tmp_path_factory.getbasetemp() / "typed map.txt"
    path.write_bytes(text.encode())
    assert read_layout(text) == read_layout(path) == read_layout(str(path)) == CLEAN


def test_blank_corridors_are_not_taken_for_separators():
    assert read_layout("#####\n# F #\n#####") == ("OOOOO", "O.F.O", "OOOOO")


def test_uneven_indentation_is_ignored():
    assert read_layout("O\tO\tO\n\t\tO\t.\tF") == read_layout("OOO\n   O.F") == ("OOO", "O.F")


@pytest.mark.parametrize(
    "layout, message",
    [
        (["OOOO", "O.F", "OOOO"], "row 2, column 4: the row has 3 cells where row 1 has 4"),
        (["OOO", "O.FO", "OOOO"], "row 1, column 4: the row has 3 cells"),
        (["OOOO", "O?FO"], r"row 2, column 2: '\?' is not a map symbol"),
        ("OIPO\nO.FO", "row 1, column 2: 'I' is not a map symbol"),
        ("O.FO\nMy maze", "row 2, column 1: 'M' is not a map symbol"),
        ("O,O,O\n.,,F", "row 2, column 2: a blank cell"),
        (["OO0O", "O.FO"], "row 1, column 3: '0' could be empty or the letter O"),
        (["OOO", "O.O"], "no food"),
        (["OFO"], "no cell to start on"),
        (["OOOOO", ".F.O."], "row 2, column 5: this start cannot reach food"),
        ("\n  \n", "empty"),
        (5, "layout is 5"),
        (None, "needs a map"),
        (["F" + "." * MAX_CELLS], "4,000,001 cells; the limit is 4,000,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_map_is_refused_with_the_place(layout, message):
    with pytest.raises(ValueError, match=message):
        gym.make("CustomMaze-v0", layout=layout)


def test_only_starts_have_to_reach_food():
    assert gym.make("CustomMaze-v0", layout=["SFO."]).unwrapped.starts == ((0, 0),)
    with pytest.raises(ValueError, match="cannot reach food with 4 moves"):
        gym.make("CustomMaze-v0", layout=["SO", "OF"], moves=4)


def test_a_missing_or_undecodable_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.txt"):
        read_layout("nowhere.txt")
    (path := tmp_path / "wide.txt").write_text(TEXT, encoding="utf-16")
    with pytest.raises(ValueError, match=r"wide\.txt is not UTF-8"):
        read_layout(path)


def test_food_beyond_the_default_body_gives_a_warning():
    with pytest.warns(UserWarning, match="101 steps from food"):
        gym.make("CustomMaze-v0", layout=["S" + "." * 100 + "F"])


def test_memory_grows_in_line_with_the_cells():
    def peak(side):
        tracemalloc.start()
        gym.make("CustomMaze-v0", layout=["F" + "." * (side - 1)] + ["." * side] * (side - 1))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(3)  # imports
    assert peak(90) < 10 * peak(30)


@pytest.mark.parametrize("title", ["Woods 1", "Maze", "my first map", "Level 2: the food"])
def test_a_title_is_skipped(title):
    assert read_layout(f"{title}\nOOOOO\nO..FO\nOOOOO") == ("OOOOO", "O..FO", "OOOOO")


def test_a_mistyped_first_row_is_no_title():
    with pytest.raises(ValueError, match="row 1"):
        read_layout("OCDEO\nO..FO\nOOOOO")


def test_a_blank_row_of_a_drawing_is_kept_or_named():
    assert read_layout("## ##\n     \n##F##") == ("OO.OO", ".....", "OOFOO")
    with pytest.raises(ValueError, match="row 2 is blank"):
        read_layout("## ##\n\n##F##\n## ##")


def test_what_savetxt_writes_by_default(tmp_path):
    np.savetxt(tmp_path / "map.txt", grid := np.array([[1, 1, 1], [0, 0, 9]]))
    assert read_layout(tmp_path / "map.txt") == read_layout(grid)


def test_an_open_edge_is_not_walled_in_silently():
    rows = [".....", ".OOF.", ".OOO.", ".OOO.", "....."]
    with pytest.warns(match="torus=True"):
        gym.make("CustomMaze-v0", layout=rows)
    assert gym.make("CustomMaze-v0", layout=rows, torus=True).unwrapped.optimal_steps == 1.6875
