"""`lcs-gym watch`: play a saved agent in the terminal, or to a GIF."""

import argparse
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.cli.shared import add_env_option, add_saved_agent, load_agent, make_env
from lcs_agents.evaluation.episodes import play
from lcs_agents.storage.atomic import replacing
from lcs_gym import checks

LONGEST_EPISODE = 1000
MOST_FRAMES = 1000
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def add_parser(subparsers: Any) -> None:
    summary = "watch a saved agent act, in the terminal or as a GIF"
    parser = subparsers.add_parser("watch", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--episodes", type=int, default=3, metavar="N", help="(default: 3)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--fps", type=float, metavar="N", help="steps a second (default: the env's)")
    add("--gif", type=Path, metavar="FILE", help=f"write up to {MOST_FRAMES} frames to a GIF")
    add("--force", action="store_true", help="replace that file if it exists")
    add("--env", metavar="ID", help="(default: the one trained on)")
    add_env_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    checks.whole_number("--episodes", args.episodes, 1)
    checks.whole_number("--seed", args.seed, 0)
    if args.gif and args.gif.exists() and not args.force:
        raise ValueError(f"{args.gif} exists; choose another name, or add --force to replace it")
    agent = load_agent(args)
    env, mode = make_env(args, agent), "rgb_array" if args.gif else "ansi"
    if mode in env.metadata.get("render_modes", ()):
        env = make_env(args, agent, render_mode=mode)
    elif args.gif:
        raise ValueError("this env draws no pictures; leave out --gif")
    agent.set_env(env)
    fps = env.metadata.get("render_fps") or 4 if args.fps is None else args.fps
    checks.number("--fps", fps, 0.1, 1000)
    frames: list[Any] = []
    live = sys.stdout.isatty()

    def show(caption: str) -> None:
        if not args.gif:
            picture = env.render() if env.render_mode else ""
            print(f"{_CLEAR_SCREEN * live}{picture}{caption}\n", flush=True)
            time.sleep(live / fps)
        elif len(frames) < MOST_FRAMES:
            frames.append(_picture(env))

    _narrate(agent, env, args.episodes, args.seed, show)
    if args.gif:
        _write_gif(args.gif, frames, fps)
    return 0


def _narrate(
    agent: Any, env: gym.Env, episodes: int, seed: int, show: Callable[[str], None]
) -> None:
    """Show a caption for each state that the env passes through, while it is in that state."""

    def predict(obs: Any, state: Any, **_: Any) -> Any:
        show(f"episode {number}, step {next(steps)}. {_why(agent, obs, state)}")
        return agent.predict(obs, state)

    for number in range(1, episodes + 1):
        steps = count(1)
        (episode,) = play(predict, env, [{"seed": seed if number == 1 else None}], LONGEST_EPISODE)
        show(f"episode {number} is over. Steps {episode.steps}, return {episode.total_reward:.4g}")


def _why(agent: Any, obs: Any, state: Any) -> str:
    explanation = agent.explain(obs, state)
    rules = explanation.rules
    return rules.describe(rules[0]) if explanation.votes else explanation.reason


def _picture(env: gym.Env) -> Any:
    from PIL import Image

    try:
        frame: Any = env.render()
    except gym.error.DependencyNotInstalled as error:
        raise ValueError(f"this env cannot draw: {error}") from None
    return Image.fromarray(frame).quantize()


def _write_gif(path: Path, frames: list[Any], fps: float) -> None:
    first, *others = frames
    with replacing(path) as file:
        duration = max(20, round(1000 / fps))  # viewers slow down anything faster
        first.save(file, "GIF", save_all=True, append_images=others, duration=duration, loop=0)
    print(f"Wrote {len(others) + 1} frames to {path}")
