"""report.html: one page with no scripts and nothing to fetch."""

import base64
from collections import defaultdict

import jinja2
from matplotlib.figure import Figure

from lcs_agents.bench.report import plots, tables
from lcs_agents.bench.report.findings import findings
from lcs_agents.bench.report.formats import Table
from lcs_agents.bench.results import Results


def page(results: Results, scores: list[Table], fitness: Table, sweep: Table | None) -> str:
    policies, rules, lists = defaultdict(list), [], []
    for task, by_agent in results.curves.items():
        for agent, curves in by_agent.items():
            run = curves.runs[curves.median_seed]
            if text := run.get("rule_text"):
                lists.append((task, agent, curves.median_seed, text))
            if actions := run["policy"]:
                picture = _source(plots.policy(results.tasks[task]["maze"], actions))
                policies[task].append((agent, curves.median_seed, picture))
            if table := tables.top_rules(task, agent, curves):
                rules.append(table)
    loader = jinja2.PackageLoader(__package__, "")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return templates.get_template("page.html").render(
        results=results,
        findings=findings(results),
        lines=plots.line_styles(results),
        panel=lambda task, name: _source(plots.one_task(results, task, plots.PANELS[name])),
        sweeps={name: _source(plots.by_setting(results, name)) for name in results.swept},
        sweep=sweep,
        scores=scores,
        fitness=fitness,
        policies=policies,
        rules=rules,
        lists=lists,
        setup=tables.setup(results),
    )


def _source(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(plots.svg(figure)).decode()}"
