"""Frames, the window, videos, the task list and the gallery."""

import argparse
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from lcs_agents.cli import listing
from lcs_gym import TASKS, rendering

DOCS = Path(__file__).parents[2] / "docs"


def count(frame, colour):
    return (frame == colour).all(axis=-1).sum()


def test_text_shows_the_animal_and_its_energy():
    env = gym.make("Tolman1-v0", render_mode="ansi")
    env.reset()
    env.step(0)
    assert env.render() == "OOOOO\nOF..O\nOO@OO\nOOSOO\nOOOOO\nenergy 198/400 (sated)\n"


def test_the_map_has_each_cell_where_the_cell_size_says():
    grid = gym.make("Hunger-v0").unwrapped.grid
    picture, size = rendering.draw_map(grid), rendering.cell_size(grid)
    assert picture.shape == (4 * size, 7 * size, 3)
    colours = {}
    for symbol, colour in zip(
        "".join(grid.rows),
        picture[size // 2 :: size, size // 2 :: size].reshape(-1, 3),
        strict=True,
    ):
        assert colours.setdefault(symbol, tuple(colour)) == tuple(colour)
    assert len({colours[symbol] for symbol in ".OFG"}) == 4


def test_the_gauge_follows_the_energy_and_turns_at_the_threshold():
    env, hungry = gym.make("Tolman1-v0", render_mode="rgb_array"), []
    for energy in (50, 150, 151):
        env.reset(options={"energy": energy})
        hungry.append(count(env.render(), rendering.HUNGRY))
    assert hungry[1] == pytest.approx(3 * hungry[0], rel=0.1) and hungry[0] > hungry[2] == 0


def test_a_frame_shows_the_noisy_perception_and_draws_no_random_number():
    seen, unseen = (gym.make("Hunger-v0", noise=0.4, render_mode="rgb_array") for _ in range(2))
    frames = []
    for env in (seen, unseen):
        env.reset(seed=0)
    for _ in range(2):
        observation, _ = seen.reset(options={"energy": 50})
        frames.append(seen.render())
        assert np.array_equal(observation, unseen.reset(options={"energy": 50})[0])
    assert not np.array_equal(*frames)


def test_the_animal_can_be_found_on_a_large_map():
    env = gym.make("CustomMaze-v0", layout=["SF" + "." * 2000], render_mode="rgb_array")
    env.reset()
    assert count(env.render()[:30], rendering.ANIMAL) > 10


def test_the_window_shows_each_step(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown, drawn = (gym.make("Wood1-v0", render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (shown, drawn):
        env.reset(seed=0)
        env.step(0)
    pygame = sys.modules["pygame"]
    screen = pygame.surfarray.array3d(pygame.display.get_surface())
    assert np.array_equal(screen.swapaxes(0, 1), drawn.render())
    shown.close()
    assert not pygame.display.get_init()


def test_record_video(tmp_path):
    from moviepy import VideoFileClip

    env = gym.wrappers.RecordVideo(gym.make("Tolman1-v0", render_mode="rgb_array"), tmp_path / "v")
    env.reset()
    for action in (0, 0, 3):
        env.step(action)
    last = env.render()
    env.close()
    with VideoFileClip(next((tmp_path / "v").glob("*.mp4"))) as clip:
        assert np.abs(clip.get_frame(0.8) - last.astype(float)).mean() < 3


def test_list_shows_every_task_with_its_facts(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    parser = argparse.ArgumentParser()
    listing.add_parser(parser.add_subparsers())
    args = parser.parse_args(["list"])
    assert args.run(args) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert [line.split()[0] for line in lines[1 : len(TASKS) + 1]] == list(TASKS)
    assert "Woods2-v0 15 x 30 288 yes no 1.6875 steps" in lines
    assert "Woods101-v0 5 x 7 10 yes yes 2.9 steps" in lines
    assert "Tolman1-v0 * 5 x 5 4 no no 3 steps" in lines


def test_the_gallery_is_up_to_date():
    script = runpy.run_path(str(DOCS / "make_gallery.py"))
    assert (DOCS / "gallery.md").read_text(encoding="utf-8") == script["page"]()
    assert all((DOCS / "images" / "gallery" / f"{name}.png").exists() for name in script["grids"]())
