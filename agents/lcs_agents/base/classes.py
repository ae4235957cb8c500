"""Finding an agent's class among those that the program has defined. Nothing is imported."""

from typing import Any

_OURS = "lcs_agents."


def is_complete(kind: type) -> bool:
    """Whether it is a method or a kind of policy, rather than a base for those."""
    return hasattr(kind, "Settings") or hasattr(kind, "IS_COMPLETE")


def descendants(kind: type) -> list[Any]:
    """The subclasses that are complete, and `kind` if it is, oldest first."""
    children: list[type] = kind.__subclasses__()
    found = [kind, *(other for child in children for other in descendants(child))]
    return [each for each in found if is_complete(each)]


def lineage(kind: type) -> list[str]:
    """`module:Class` for the class and the methods that it builds on; ours need no module."""
    return [_name(each) for each in kind.__mro__ if is_complete(each)]


def class_for(saved: list[str], root: type, asked: type) -> Any:
    """The class that opens a file of that lineage, when `asked.load` is called."""
    name = saved[0]
    if is_complete(asked) and name in lineage(asked):
        return asked  # as in Stable-Baselines3, a subclass loads its parent's files
    newest_first = descendants(root)[::-1]  # a notebook may have defined the class again
    found = [kind for kind in newest_first if _name(kind) == name]
    # A script's class is `__main__:Mine` when it runs, and `script:Mine` when it is imported.
    short = name[name.find(":") :] if ":" in name else None
    found += [kind for kind in newest_first if short and _name(kind).endswith(short)]
    for kind in found:
        if issubclass(kind, asked):
            return kind
    if found:
        raise ValueError(
            f"holds an agent of class {found[0].__name__}, not {asked.__name__}; use its own "
            "class, or lcs_agents.load"
        )
    raise ValueError(
        f"holds an agent of class {name.lstrip(':')}, which this program has not defined; import "
        "that class first, or name it to the lcs-gym command with --agent module:Class"
    )


def _name(kind: type) -> str:
    ours = kind.__module__.startswith(_OURS)
    return kind.__name__ if ours else f"{kind.__module__}:{kind.__name__}"
