"""The file that an agent is saved in: a zip of `header.json` and `.npy` arrays, with no pickle."""

import io
import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from lcs_agents.storage import migrations, sparse
from lcs_agents.storage.atomic import replacing

FORMAT = "lcs-gym agent"
VERSION = 3
MAX_BYTES = 2 * 2**30
MAX_HEADER_BYTES = 16 * 2**20
_HEADER = "header.json"
Target = str | os.PathLike[str] | IO[bytes]


def with_suffix(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    return path if path.suffix else path.with_name(f"{path.name}.zip")


def write(path: Target, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """Save atomically, and return the path, which gets `.zip` if it has no suffix."""
    if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
        raise ValueError(
            f"the agent takes {size:,} bytes, and a file holds {MAX_BYTES:,}; save agent.compact()"
        )
    text = json.dumps({"format": FORMAT, "version": VERSION, "agent": header, "arrays": [*arrays]})
    if isinstance(path, str | os.PathLike):
        path = with_suffix(path)
    with (
        replacing(path) if isinstance(path, Path) else nullcontext(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, text)
        for name, array in arrays.items():
            if sparse.suits(array):
                with archive.open(zipfile.ZipInfo(f"arrays/{name}.sparse"), "w") as member:
                    sparse.write(member, array)
            else:
                with archive.open(f"arrays/{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
    return path


def read(path: Target) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays, as this version saves them. Any other file raises a ValueError."""
    if isinstance(path, str | os.PathLike):
        names = with_suffix(path), Path(path), Path(f"{path}.zip")
        path = next(filter(Path.is_file, names), names[0])
    with (
        path.open("rb") if isinstance(path, Path) else nullcontext(path) as file,
        blamed(path),
        _opened(file) as archive,
    ):
        return _unpack(archive)


class _Refused(Exception):
    """A reason that reads well after the file's name."""


@contextmanager
def blamed(path: object) -> Iterator[None]:
    """Take whatever goes wrong while a file's content is used for damage to the file."""
    try:
        yield
    except _Refused as refusal:
        raise ValueError(f"{path} {refusal}") from None
    except (
        *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError),
        *(LookupError, TypeError, ValueError, AttributeError, OverflowError, MemoryError),
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {reason}") from error


def _opened(file: IO[bytes]) -> zipfile.ZipFile:
    file.seek(0)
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

    def content(name: str) -> bytes:
        with archive.open(name) as stream:
            return stream.read(members[name].file_size + 1)  # reaching the end checks the CRC

    top = json.loads(content(_HEADER))
    if not isinstance(top, dict) or top.get("format") != FORMAT:
        raise _Refused("is not a saved lcs-gym agent: it is a foreign zip archive")
    if top["version"] > VERSION:
        raise _Refused(
            f"was saved by a newer lcs-gym: its format is version {top['version']}, and this "
            f"release reads up to version {VERSION}; upgrade lcs-gym"
        )
    if top["version"] == 1:
        _check_size(migrations.size_of_version_1(top), MAX_BYTES)
        return migrations.from_version_2(*migrations.from_version_1(top, content))
    if top["version"] not in (2, VERSION):
        raise ValueError(f"there is no format version {top['version']}")
    arrays, room = {}, MAX_BYTES
    for name in top["arrays"]:
        if f"arrays/{name}.sparse" in members:
            arrays[name] = sparse.read(io.BytesIO(content(f"arrays/{name}.sparse")), room)
        else:
            arrays[name] = np.lib.format.read_array(
                io.BytesIO(content(f"arrays/{name}.npy")), False
            )
        room -= arrays[name].nbytes
    header = dict(top["agent"])
    return migrations.from_version_2(header, arrays) if top["version"] == 2 else (header, arrays)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise _Refused(
            f"is too large or damaged: it claims a size of {size:,} bytes where the limit is "
            f"{limit:,}, so it was not unpacked"
        )
