"""report.html: one page with no scripts and nothing to fetch."""

import base64
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from lcs_agents.bench import figures, tables
from lcs_agents.bench.findings import findings
from lcs_agents.bench.formats import Table
from lcs_agents.bench.results import Results

CONTENT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
BORDERS = {"-": "solid", "--": "dashed", ":": "dotted"}
WIDE_MAZE = 10


def page(results: Results, scores: list[Table], fitness: Table) -> str:
    sections = {
        "Findings": [f"<ul>{''.join(f'<li>{escape(line)}' for line in findings(results))}</ul>"],
        "Curves": [
            _note(
                "The interquartile mean of the seeds, with its 95% bootstrap interval. The dotted "
                "line is the optimum, where known. Seconds leave out evaluating and compiling."
            ),
            *_panels(results, "return-by-steps", "return-by-seconds"),
        ],
        "Tables": [table.html() for table in scores],
        "Unbounded fitness": [
            _note(
                "Policies meet in contests of one episode from the same start. The unbounded "
                "fitness adds up how clearly a checkpoint beats each earlier one, so it rises for "
                "as long as the agent stays ahead of most of its past. The bounded score, against "
                "random policies, has to level off."
            ),
            *_panels(results, "unbounded-fitness", "bounded-fitness"),
            fitness.html(),
        ],
        "Policies": _policies(results),
        "Rules": [
            table.html()
            for task, by_agent in results.curves.items()
            for agent, curves in by_agent.items()
            if (table := tables.top_rules(task, agent, curves))
        ],
        "Failures": [
            f"<h3>{escape('{agent} on {env}, seed {seed}'.format_map(run))}</h3>"
            f"<pre>{escape(run['error'])}</pre>"
            for run in results.failures
        ],
        "Setup": [tables.setup(results).html()],
    }
    anchors = {name: name.split()[0].lower() for name, parts in sections.items() if parts}
    title = escape(results.manifest["title"])
    return "\n".join(
        [
            "<!doctype html><html lang=en><meta charset=utf-8>",
            '<meta name=viewport content="width=device-width, initial-scale=1">',
            f'<meta http-equiv=Content-Security-Policy content="{CONTENT_POLICY}">',
            f"<title>{title}</title>",
            f"<style>{Path(__file__).with_name('report.css').read_text()}</style>",
            f"<h1>{title}</h1>",
            f"<nav>{' '.join(f'<a href=#{to}>{name}</a>' for name, to in anchors.items())}</nav>",
            *(
                f"<section id={anchor}><h2>{name}</h2>{''.join(sections[name])}</section>"
                for name, anchor in anchors.items()
            ),
            "</html>",
        ]
    )


def _panels(results: Results, *names: str) -> list[str]:
    lines = figures.line_styles(results)
    parts = []
    for task, by_agent in results.curves.items():
        legend = "".join(
            f"<span><i style='border-top: 3px {BORDERS[lines[agent]['linestyle']]} "
            f"{lines[agent]['color']}'></i>{escape(agent)}</span>"
            for agent in by_agent
        )
        images = "".join(
            _image(figures.one_task(results, task, figures.PANELS[name]), f"{task}: {name}")
            for name in names
        )
        parts.append(
            f"<h3>{escape(task)}</h3><p class=legend>{legend}</p><div class=panels>{images}</div>"
        )
    return parts


def _policies(results: Results) -> list[str]:
    parts = []
    for task, by_agent in results.curves.items():
        maze = results.tasks[task]["maze"]
        pictures = [
            f"<figure><figcaption>{escape(agent)}, seed {int(curves.median_seed)}</figcaption>"
            f"{_image(figures.policy(maze, actions), f'The policy of {agent} on {task}')}</figure>"
            for agent, curves in by_agent.items()
            if (actions := curves.runs[curves.median_seed]["policy"])
        ]
        if pictures:
            size = "large" if len(maze["rows"][0]) >= WIDE_MAZE else ""
            parts.append(
                f"<h3>{escape(task)}</h3><div class='mazes {size}'>{''.join(pictures)}</div>"
            )
    note = "The median seed's action in each cell. An orange arrow is a move that is blocked."
    return [_note(note), *parts] if parts else []


def _image(figure: Figure, description: str) -> str:
    data = base64.b64encode(figures.svg(figure)).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{data}">'


def _note(text: str) -> str:
    return f"<p class=note>{text}</p>"
