"""A results folder: `manifest.json`, and a JSON file in `runs/` for each finished run."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lcs_agents.storage.atomic import replacing, write_text

VERSION = 2
OUTPUTS = ("runs", "agents", "results.csv", "report.html", "curves.png", "figures", "tables")
Record = dict[str, Any]


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest_path = self.folder / "manifest.json"

    @contextmanager
    def claimed(self, keys: Collection[str]) -> Iterator[None]:
        """Hold the folder for the sweep with these runs, unless it has other results."""
        self.check_room_for(keys)
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"another comparison is running in {self.folder}; wait, or choose another --out"
            ) from None
        try:
            self.check_room_for(keys)
            yield
        finally:
            lock.release()

    def check_room_for(self, keys: Collection[str]) -> None:
        """A sweep may resume or extend what is here, but must keep all of it in its outputs."""
        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file; give a folder as --out")
        if not self.manifest_path.exists():
            for name in OUTPUTS:
                if (self.folder / name).exists():
                    raise ValueError(
                        f"{self.folder / name} exists and would be overwritten; "
                        "choose another folder with --out"
                    )
            return
        self.manifest()
        if others := {path.stem for path in self.folder.glob("runs/*.json")} - set(keys):
            raise ValueError(
                f"{self.folder} holds {len(others)} runs with other tasks, agents, settings, "
                "seeds, steps or software; choose another folder with --out, and add "
                f"--reuse {self.folder} to take over the runs that still apply"
            )

    def manifest(self) -> Record:
        if not self.manifest_path.exists():
            raise ValueError(
                f"{self.folder} has no manifest.json; give a folder that lcs-gym compare wrote"
            )
        return _read(self.manifest_path, "lcs-gym manifest")

    def save_manifest(self, manifest: Record) -> None:
        _write(self.manifest_path, "lcs-gym manifest", manifest)

    def run(self, key: str) -> Record | None:
        path = self._run_path(key)
        return _read(path, "lcs-gym run") if path.exists() else None

    def intact_run(self, key: str) -> Record | None:
        """A damaged run counts as missing, since training makes it again."""
        try:
            return self.run(key)
        except ValueError:
            return None

    def save_run(self, key: str, record: Record) -> None:
        _write(self._run_path(key), "lcs-gym run", record)

    def has_agent(self, key: str, stem: str) -> bool:
        """Whether the run's agent is here, or has been found to have no `save`."""
        unsaved = (self.intact_run(key) or {}).get("has_no_save", False)
        return unsaved or any(self.folder.glob(f"agents/{stem}.*"))

    def save_agent(self, stem: str, files: dict[str, bytes]) -> None:
        for ending, content in files.items():
            with replacing(self.folder / "agents" / f"{stem}{ending}") as file:
                file.write(content)

    def _run_path(self, key: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]+", key):
            raise ValueError(f"{self.manifest_path} is damaged: {key!r} is not the key of a run")
        return self.folder / "runs" / f"{key}.json"


def default_folder(keys: Collection[str]) -> Path:
    """The first of `results`, `results-2`, ... that is new or holds only runs of this sweep."""
    for number in count(1):
        folder = Path("results" if number == 1 else f"results-{number}")
        try:
            Store(folder).check_room_for(keys)
        except ValueError:
            continue
        break
    return folder


def _read(path: Path, kind: str) -> Record:
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged ({error}); it must be JSON as it was written"
        ) from None
    if not isinstance(record, dict) or record.get("format") != kind:
        raise ValueError(f"{path} is not an {kind}; choose another folder")
    if record.get("version") == 1:
        return _from_version_1(record)
    if record.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {record.get('version')}, and this lcs-gym reads up "
            f"to version {VERSION}; upgrade lcs-gym"
        )
    return record


def _from_version_1(record: Record) -> Record:
    """Agents were judged by their best actions, and `xcs` and `acs2` ran the planner."""
    if points := len(record.get("timesteps", ())):
        return record | {
            "sampled": [False] * points,
            "rule_counts": [None] * points,
            "cut": [0] * points,
        }
    try:
        planners = {e["agent"] for e in record["resolved_settings"] if e["settings"].get("replay")}
        for task in record["tasks"]:
            task |= {"wrappers": [], "seeks_food": task["goal"]["optimal_steps"] is not None}
        for agent in record["agents"]:
            was_planner = agent["label"] in planners and agent["name"] in ("xcs", "acs2")
            agent |= {"family": "", "swept": {}, "was_planner": was_planner}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a manifest of version 1 is damaged ({error!r})") from error
    return record


def _write(path: Path, kind: str, record: Record) -> None:
    indent = 1 if kind == "lcs-gym manifest" else None
    write_text(path, json.dumps({"format": kind, "version": VERSION} | record, indent=indent))
