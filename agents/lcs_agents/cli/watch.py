"""`lcs-gym watch`: play a saved agent or typed rules in the terminal, or to a GIF."""

import argparse
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from lcs_agents.cli.shared import (
    add_saved_agent,
    add_settings,
    load_agent,
    make_env,
    new_agent,
    refuse_to_replace,
    save_plot,
)
from lcs_agents.envs import step_limit
from lcs_agents.evaluation import Evaluator
from lcs_agents.evaluation.episodes import play
from lcs_agents.evaluation.recording import RewardLog
from lcs_agents.rules.explanation import Explanation
from lcs_agents.rules.trace import MOST_STEPS, Trace
from lcs_agents.short.plot import shown_inputs
from lcs_agents.short.seen import shown
from lcs_agents.storage.atomic import replacing
from lcs_gym import checks

MOST_FRAMES = 1000
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def add_parser(subparsers: Any) -> None:
    summary = "watch an agent act or learn, in the terminal or as a GIF"
    parser = subparsers.add_parser("watch", help=summary, description=summary)
    add = parser.add_argument
    add_saved_agent(parser)
    add("--episodes", type=int, default=3, metavar="N", help="(default: 3)")
    add("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    add("--fps", type=float, metavar="N", help="steps a second (default: the env's)")
    add("--gif", type=Path, metavar="FILE", help=f"write up to {MOST_FRAMES} frames to a GIF")
    add("--force", action="store_true", help="replace that file if it exists")
    add("--learn", action="store_true", help="show each step of learning; no file is changed")
    add("--steps", type=int, default=30, metavar="N", help="with --learn (default: 30)")
    add_settings(parser)
    add("--plot", type=Path, metavar="FILE", help="with --learn: draw the strengths over time")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    checks.whole_number("--episodes", args.episodes, 1)
    checks.whole_number("--seed", args.seed, 0)
    refuse_to_replace(args, args.gif, args.plot)
    is_new = args.learn and str(args.file) in gym.registry
    if args.plot and not args.learn:
        raise ValueError("--plot needs --learn")
    if (args.preset or args.rules or args.set) and not is_new:
        raise ValueError(
            "--preset, --rules and --set are for a new agent: give --learn, and an env's id in "
            "place of the file"
        )
    if is_new:
        args.env = str(args.file)
    agent = None if is_new else load_agent(args)
    env, mode = make_env(args, agent), "rgb_array" if args.gif else "ansi"
    if mode in env.metadata.get("render_modes", ()):
        env = make_env(args, agent, render_mode=mode)
    elif args.gif:
        raise ValueError("this env draws no pictures; leave out --gif")
    if agent is None:
        agent = new_agent(args.agent or "proportional", env, args)
    else:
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
            frames.append(_picture(env, caption if args.learn else ""))

    if args.learn:
        _learn(agent, checks.whole_number("--steps", args.steps, 1, MOST_STEPS), args.plot, show)
    else:
        _narrate(agent, env, args.episodes, args.seed, show)
    if args.gif:
        _write_gif(args.gif, frames, fps)
    return 0


def _learn(agent: Any, count: int, plot: Path | None, show: Callable[[str], None]) -> None:
    if not hasattr(agent, "trace"):
        raise ValueError(f"{type(agent).__name__} makes no payments to watch; leave out --learn")
    steps = []
    for _ in range(count):
        steps += agent.trace(1)
        show(str(steps[-1]))
    if plot:
        save_plot(plot, (8, 4), lambda ax: Trace(steps).plot(ax=ax))


def _narrate(
    agent: Any, env: gym.Env, episodes: int, seed: int, show: Callable[[str], None]
) -> None:
    """Show a caption for each state that the env passes through, while it is in that state."""
    evaluator = Evaluator(env, episodes, seed)
    if step_limit(env) is None:
        evaluator(agent)  # this finds the limit of an env that keeps its own time

    def paid() -> str:
        return f"\nlast reward {log.rewards[-1]:.4g}" if log.rewards else ""

    def predict(obs: Any, **arguments: Any) -> Any:
        action, state = agent.predict(obs, **arguments)
        why = _why(agent, obs, arguments)
        if not agent.actions.count:
            why += f", which gives {', '.join(map(shown, np.ravel(action)))}"
        inputs = ", ".join(_inputs(agent, obs, arguments))
        sees = textwrap.fill(f"sees {inputs}", 100, break_on_hyphens=False)
        show(f"episode {number}, step {len(log.rewards) + 1}. {why}\n{sees}{paid()}")
        return action, state

    for number in range(1, episodes + 1):
        log = RewardLog(env)
        (episode,) = play(predict, log, [{"seed": seed if number == 1 else None}], evaluator.limit)
        ending = "was cut, as the env has no time limit" if episode.was_cut else "is over"
        totals = f"Steps {episode.steps}, return {episode.total_reward:.4g}"
        show(f"episode {number} {ending}. {totals}{paid()}")


def _inputs(agent: Any, obs: Any, arguments: dict[str, Any]) -> list[str]:
    """Bits that have a meaning are put in words, and the other inputs follow by name."""
    entries, phrases = agent.entries, []
    values, slots = entries.one(obs), {name: slot for slot, name in enumerate(entries.names)}
    if hasattr(agent, "decide"):
        values, slots = agent.decide(obs, **arguments).slots[0], shown_inputs(agent.rules)
    for words in entries.words:
        digits = "".join("1" if values[entry] else "0" for entry in words.entries)
        phrases.append(words.symbols.words(digits))
        for entry in words.entries:
            del slots[entries.names[entry]]
    return phrases + [f"{name} = {shown(values[slot])}" for name, slot in slots.items()]


def _why(agent: Any, obs: Any, arguments: dict[str, Any]) -> str:
    explanation = agent.explain(obs, **arguments)
    if not isinstance(explanation, Explanation):
        return explanation.reason
    rules = explanation.rules
    return rules.describe(rules[0]) if explanation.votes else explanation.reason


def _picture(env: gym.Env, caption: str) -> Any:
    from matplotlib.font_manager import findfont
    from PIL import Image, ImageDraw, ImageFont

    try:
        frame: Any = env.render()
    except gym.error.DependencyNotInstalled as error:
        raise ValueError(f"this env cannot draw: {error}") from None
    picture = Image.fromarray(frame)
    if caption:
        page = Image.new("RGB", (picture.width + 700, max(picture.height, 560)), "white")
        page.paste(picture)
        font = ImageFont.truetype(findfont("DejaVu Sans Mono"), 13)
        ImageDraw.Draw(page).multiline_text((picture.width, 16), caption, "black", font)
        picture = page
    return picture.quantize()


def _write_gif(path: Path, frames: list[Any], fps: float) -> None:
    first, *others = frames
    with replacing(path) as file:
        duration = max(20, round(1000 / fps))  # viewers slow down anything faster
        first.save(file, "GIF", save_all=True, append_images=others, duration=duration, loop=0)
    print(f"Wrote {len(others) + 1} frames to {path}")
