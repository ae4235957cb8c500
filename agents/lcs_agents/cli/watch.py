"""`lcs-gym watch`: play a saved agent in the terminal, or to a GIF."""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym

from lcs_agents.agent import Agent, load
from lcs_agents.checkpoint import replacing
from lcs_agents.cli._agents import add_env_option, make_env
from lcs_gym import checks

LONGEST_EPISODE = 1000
MOST_FRAMES = 1000
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def add_parser(subparsers: Any) -> None:
    summary = "watch a saved agent act, in the terminal or as a GIF"
    parser = subparsers.add_parser("watch", help=summary, description=summary)
    add = parser.add_argument
    add("file", type=Path, help="a saved agent")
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
    agent = load(args.file)
    env, mode = make_env(args, agent), "rgb_array" if args.gif else "ansi"
    if mode in env.metadata.get("render_modes", ()):
        env = make_env(args, agent, render_mode=mode)
    elif args.gif:
        raise ValueError("this env draws no pictures; leave out --gif")
    agent.set_env(env)
    fps = env.metadata.get("render_fps") or 4 if args.fps is None else args.fps
    checks.number("--fps", fps, 0.1, 1000)
    moments = _play(agent, env, args.episodes, args.seed, narrate=not args.gif)
    if args.gif:
        _write_gif(args.gif, (env.render() for _ in moments), fps)
        return 0
    live = sys.stdout.isatty()
    for caption in moments:
        picture = env.render() if env.render_mode else ""
        print(f"{_CLEAR_SCREEN * live}{picture}{caption}\n", flush=True)
        time.sleep(live / fps)
    return 0


def _play(agent: Agent, env: gym.Env, episodes: int, seed: int, narrate: bool) -> Iterator[str]:
    """A caption for each state that the env passes through, while it is in that state."""
    for episode in range(1, episodes + 1):
        obs, _ = env.reset(seed=seed if episode == 1 else None)
        state, total, steps, ended = None, 0.0, 0, False
        while not ended and steps < LONGEST_EPISODE:
            steps += 1
            yield f"episode {episode}, step {steps}. {_why(agent, obs, state) if narrate else ''}"
            action, state = agent.predict(obs, state)
            obs, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + float(reward), terminated or truncated
        yield f"episode {episode} is over. Steps {steps}, return {total:.4g}"


def _why(agent: Agent, obs: Any, state: Any) -> str:
    explanation = agent.explain(obs, state)
    rules = explanation.rules
    return rules.describe(rules[0]) if explanation.votes else explanation.reason


def _write_gif(path: Path, frames: Iterator[Any], fps: float) -> None:
    from PIL import Image

    try:
        first, *others = (Image.fromarray(f).quantize() for f in islice(frames, MOST_FRAMES))
    except gym.error.DependencyNotInstalled as error:
        raise ValueError(f"this env cannot draw: {error}") from None
    with replacing(path) as file:
        duration = max(20, round(1000 / fps))  # viewers slow down anything faster
        first.save(file, "GIF", save_all=True, append_images=others, duration=duration, loop=0)
    print(f"Wrote {len(others) + 1} frames to {path}")
