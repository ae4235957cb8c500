"""The file that an agent is saved in: a zip of one JSON header and raw arrays, with no pickle.

`header.json` holds the format's name and version, the agent's own header, and the dtype and shape
of each array. `arrays/NAME` holds that array's bytes without the zeros at its end.
"""

import io
import json
import math
import operator
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

FORMAT = "lcs-gym agent"
VERSION = 1
MAX_BYTES = 2 * 2**30
MAX_HEADER_BYTES = 16 * 2**20
_HEADER = "header.json"
_CHUNK = 2**20


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def with_suffix(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    return path if path.suffix else path.with_name(f"{path.name}.zip")


def write(
    path: str | os.PathLike[str], header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Path:
    """Save atomically, and return the path, which gets `.zip` if it has no suffix."""
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        raise ValueError(
            f"the agent takes {size:,} bytes, and a file holds {MAX_BYTES:,}; save agent.compact()"
        )
    layout = {name: [_describe(array.dtype), array.shape] for name, array in arrays.items()}
    text = json.dumps({"format": FORMAT, "version": VERSION, "agent": header, "arrays": layout})
    path = with_suffix(path)
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, text)
        for name, array in arrays.items():
            archive.writestr(f"arrays/{name}", _trimmed(_bytes(np.ascontiguousarray(array))).data)
    return path


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays that `write` saved. Any other file raises a ValueError."""
    if with_suffix(path).exists() or not Path(path).is_file():
        path = with_suffix(path)
    with open(path, "rb") as file:
        try:
            with _opened(file) as archive:
                return _unpack(archive)
        except _Refused as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
        ) as error:
            raise ValueError(f"{path} is damaged: {error}") from error


class _Refused(Exception):
    """A reason that reads well after the file's name."""


def _opened(file: IO[bytes]) -> zipfile.ZipFile:
    start = file.read(4)
    if zipfile.is_zipfile(file):
        return zipfile.ZipFile(file)
    if b"PK\x03\x04".startswith(start):
        size = file.seek(0, io.SEEK_END)
        raise _Refused(f"is cut short (truncated): it ends after {size:,} bytes; copy it again")
    raise _Refused("is not a saved lcs-gym agent: it is a foreign file, and no zip archive")


def _unpack(archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    members = {member.filename: member for member in archive.infolist()}
    _check_size(sum(member.file_size for member in members.values()), MAX_BYTES + MAX_HEADER_BYTES)
    if _HEADER not in members:
        if any(name.startswith("arrays/") for name in members):
            raise ValueError("its header is missing")
        hint = "; it looks like a Stable-Baselines3 model" if "policy.pth" in members else ""
        raise _Refused(f"is not a saved lcs-gym agent: it is a foreign zip archive{hint}")
    # Only deflate can be unpacked a bounded piece at a time.
    if {m.compress_type for m in members.values()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it uses an unknown compression")
    _check_size(members[_HEADER].file_size, MAX_HEADER_BYTES)
    with archive.open(_HEADER) as stream:
        top = json.loads(stream.read(MAX_HEADER_BYTES))
    if not isinstance(top, dict) or top.get("format") != FORMAT:
        raise _Refused("is not a saved lcs-gym agent: it is a foreign zip archive")
    if top["version"] > VERSION:
        raise _Refused(
            f"was saved by a newer lcs-gym: its format is version {top['version']}, and this "
            f"release reads version {VERSION}; upgrade lcs-gym"
        )
    if top["version"] != VERSION:
        raise ValueError(f"there is no format version {top['version']}")
    layout = {
        name: (_dtype(dtype), [operator.index(n) for n in shape])
        for name, (dtype, shape) in top["arrays"].items()
    }
    sizes = {
        name: abs(math.prod(shape)) * dtype.itemsize for name, (dtype, shape) in layout.items()
    }
    _check_size(sum(sizes.values()), MAX_BYTES)
    arrays = {}
    for name, (dtype, shape) in layout.items():
        member = members[f"arrays/{name}"]
        _check_size(member.file_size, sizes[name])
        arrays[name] = np.zeros(shape, dtype)
        target = _bytes(arrays[name])[: member.file_size]
        with archive.open(member) as stream:
            for start in range(0, len(target), _CHUNK):
                target[start : start + _CHUNK] = np.frombuffer(stream.read(_CHUNK), np.uint8)
            stream.read(1)  # reaching the end checks the CRC, of an empty member too
    return dict(top["agent"]), arrays


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise _Refused(
            f"is too large or damaged: it claims a size of {size:,} bytes where the limit is "
            f"{limit:,}, so it was not unpacked"
        )


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _trimmed(data: np.ndarray) -> np.ndarray:
    for end in range(len(data), 0, -_CHUNK):
        chunk = data[max(0, end - _CHUNK) : end]
        if chunk.any():
            return data[: end - int((chunk[::-1] != 0).argmax())]
    return data[:0]


def _describe(dtype: np.dtype) -> Any:
    if dtype.subdtype:
        return [_describe(dtype.base), dtype.shape]
    if dtype.fields is None:
        return _dtype(dtype.str).str
    return {
        "names": dtype.names,
        "formats": [_describe(field[0]) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _dtype(description: Any) -> np.dtype:
    if isinstance(description, list):
        return np.dtype((_dtype(description[0]), tuple(description[1])))
    if isinstance(description, dict):
        fields: Any = description | {"formats": [_dtype(f) for f in description["formats"]]}
        return np.dtype(fields)
    if np.dtype(description).kind not in "biuf":
        raise ValueError(f"an array holds {description!r}; only numbers can be stored")
    return np.dtype(description)
