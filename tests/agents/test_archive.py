import json
import pickle
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from lcs_agents.storage import archive

RECORD = np.dtype([("strength", "f8"), ("flags", "i1", (3,))], align=True)
ARRAYS = {
    "records": np.array([(1.5, [1, 2, 3]), (0, [0, 0, 0])], RECORD),
    "columns": np.asfortranarray(np.arange(6).reshape(2, 3)),
    "empty": np.zeros((0, 4), np.uint8),
}


@pytest.fixture
def saved(tmp_path):
    return archive.write(tmp_path / "new folder" / "agent", {"seed": 2**100}, ARRAYS)


def is_intact(path):
    header, arrays = archive.read(path)
    return header == {"seed": 2**100} and all(
        arrays[name].dtype == array.dtype and np.array_equal(arrays[name], array)
        for name, array in ARRAYS.items()
    )


def edit_header(path, **changes):
    with zipfile.ZipFile(path) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()}
    members["header.json"] = json.dumps(json.loads(members["header.json"]) | changes)
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in members.items():
            zipped.writestr(name, data)


def test_everything_comes_back(saved):
    assert saved.name == "agent.zip"
    assert is_intact(saved.with_suffix(""))
    assert archive.write(saved.with_name("agent.lcs"), {}, {}).name == "agent.lcs"


def test_large_arrays_come_back_without_their_zeros_being_stored(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    records = np.zeros((3, 5000), RECORD)
    records["strength"][:, ::50] = rng.normal(size=100)
    arrays = {"records": records, "signs": np.full((100, 101), -0.0).T}
    path = archive.write(tmp_path / "agent", {}, arrays)
    for array, loaded in zip(arrays.values(), archive.read(path)[1].values(), strict=True):
        assert loaded.dtype == array.dtype and np.array_equal(loaded, array)
    assert path.stat().st_size < 60_000
    monkeypatch.setattr(archive, "MAX_BYTES", 300_000)
    with pytest.raises(ValueError, match="not unpacked"):
        archive.read(path)


def test_a_pickled_array_is_never_unpickled(saved):
    edit_header(saved, arrays=["objects"])
    with zipfile.ZipFile(saved, "a") as zipped, zipped.open("arrays/objects.npy", "w") as member:
        np.save(member, np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        archive.read(saved)


def test_every_cut_is_called_a_cut(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), 7):
        saved.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut short"):
            archive.read(saved)


def test_no_damaged_byte_changes_what_is_loaded(saved):
    whole, refused = saved.read_bytes(), 0
    for place in range(len(whole)):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            assert is_intact(saved)
        except ValueError:
            refused += 1
    assert refused > len(whole) / 2


def test_foreign_files(tmp_path):
    path = tmp_path / "other.zip"
    path.write_bytes(pickle.dumps({}))
    with pytest.raises(ValueError, match="not a saved lcs-gym agent"):
        archive.read(path)
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("policy.pth", "")
    with pytest.raises(ValueError, match="Stable-Baselines3 model"):
        archive.read(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": archive.VERSION + 1}, "newer"),
        ({"version": 1, "arrays": {"columns": ["<i8", [10**12]]}}, "not unpacked"),
        ({"version": 1, "arrays": {"columns": ["O", [6]]}}, "only numbers"),
        ({"arrays": ["lost"]}, "damaged"),
    ],
)
def test_headers_are_checked(saved, changes, cause):
    edit_header(saved, **changes)
    with pytest.raises(ValueError, match=cause):
        archive.read(saved)


def test_a_member_that_claims_a_huge_size_is_not_unpacked(saved):
    data = bytearray(saved.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 4 * 10**9)
    saved.write_bytes(data)
    with pytest.raises(ValueError, match=r"claims a size of 4,000,000,\d+ bytes"):
        archive.read(saved)


def test_a_kill_while_saving_leaves_the_old_file(saved):
    script = (
        "import os, sys; from lcs_agents.storage import archive; "
        "os.fsync = lambda _: os._exit(9); archive.write(sys.argv[1], {}, {})"
    )
    assert subprocess.run([sys.executable, "-c", script, saved]).returncode == 9
    assert is_intact(saved)
