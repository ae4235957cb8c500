"""What each addition to the published methods is worth to proportional credit and the brigade."""

from typing import Any

from runs import curves, to_solve
from tables import Rows

from lcs_agents.bench.agents import Agent
from lcs_agents.bench.run import checkpoints_up_to
from lcs_agents.bench.tasks import Task

FOUNDERS = ("proportional", "bucket-brigade")
BUDGETS = {"Wood1": 4000, "Maze5": 20_000, "Woods14": 100_000}
BUDGETS |= {"Multiplexer11": 20_000, "Multiplexer20": 100_000, "Multiplexer37": 200_000}


def additions() -> Rows:
    """Median steps to solve over 6 seeds, or 2 on 37 bits, without one addition at a time."""
    yield "agent", "with", *BUDGETS
    shared: list[dict[str, Any]] = [{}, {"exceptions": False}, {"ga_period": 0}]
    shared += [{"exception_bonus": 0}, {"exception_fine": 0}, {"exploration": 0}]
    own: dict[str, list[dict[str, Any]]] = {
        "proportional": [{"falloff": 1}, {"drop_loops": False}, {"niches": False}],
        "bucket-brigade": [{"winner_tax": 0}],
    }
    for name in FOUNDERS:
        for settings in (*shared, *own[name]):
            cells = []
            for task_id, budget in BUDGETS.items():
                task, seeds = Task(f"{task_id}-v0"), 2 if budget > 100_000 else 6
                steps = [each for each in checkpoints_up_to(budget) if each >= budget / 40]
                runs = curves(Agent(name, settings), task, steps, seeds, stop=True)
                cells.append(to_solve(task, runs)[0])
            label = ", ".join(f"`{key}={value}`" for key, value in settings.items())
            yield name, label or "the defaults", *cells
