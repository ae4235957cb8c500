"""What options and settings may hold, so that a run can be keyed, stored and sent to a worker."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Attachment:
    """A file, read once: a later edit cannot change a sweep, and a worker needs no shared disk."""

    name: str
    content: bytes = dataclasses.field(repr=False)


def attach_files(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: Attachment(value.name, value.read_bytes()) if isinstance(value, Path) else value
        for key, value in values.items()
    }


@contextmanager
def files_restored(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The values with each attachment as the path of a temporary file."""
    restored = dict(values)
    attached = {key: value for key, value in values.items() if isinstance(value, Attachment)}
    if not attached:
        yield restored
        return
    with TemporaryDirectory() as folder:
        for key, file in attached.items():
            restored[key] = Path(folder, key, file.name)
            restored[key].parent.mkdir()
            restored[key].write_bytes(file.content)
        yield restored


def plain(value: Any) -> Any:
    """`value` as JSON would give it back."""
    return json.loads(json.dumps(value, default=_describe))


def digest(value: Any) -> str:
    text = json.dumps(value, default=_describe, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _describe(value: Any) -> Any:
    if isinstance(value, Attachment):
        return {"file": value.name, "sha256": hashlib.sha256(value.content).hexdigest()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise ValueError(
        f"{value!r} cannot be recorded as an option or setting; "
        "use numbers, text, lists, tables, classes or a Path"
    )
