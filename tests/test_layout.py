"""The packages' floors: no module imports one above it, or another's private names."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FLOORS = "engine envs storage encoding short evaluation policy_plot fitting distillation training"
FLOORS = [*FLOORS.split(), "rules", "base", "methods", "bench", "studies", "cli"]
MODULES = {
    ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in (ROOT / "lcs_gym", ROOT / "agents" / "lcs_agents")
    for path in folder.rglob("*.py")
}


def imports(module):
    """Each (module, name) of ours that it imports, inside functions and for type hints too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            whole = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
            if found := next((m for m in (whole, whole.rpartition(".")[0]) if m in MODULES), None):
                yield found, alias.name


def test_there_is_no_circle_of_imports():
    graph = {module: {other for other, _ in imports(module)} for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES) > 100


@pytest.mark.parametrize("floor", FLOORS)
def test_a_floor_imports_only_public_names_from_below(floor):
    own = [module for module in MODULES if f"{module}.".startswith(f"lcs_agents.{floor}.")]
    assert own
    for other, name in (pair for module in own for pair in imports(module)):
        assert not name.startswith("_")
        if other.startswith("lcs_agents"):
            assert FLOORS.index(other.split(".")[1]) <= FLOORS.index(floor), other


def test_the_tasks_never_import_the_agents():
    tasks = [module for module in MODULES if module.startswith("lcs_gym")]
    assert {other.split(".")[0] for module in tasks for other, _ in imports(module)} == {"lcs_gym"}
