"""Saved indexes: what is kept, what is refused, and what a failed save leaves behind."""

import dataclasses
import io
import math
import os
import pickle
import stat
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from dwindle import DecayConfig, DrawerIndex, FormatError, InputError
from support import TESTS
from support.index_format import SAMPLES, header_for, pack, sealed, unpack
from support.index_model import (
    ABSENT,
    DAY,
    FIRST_INSTANT,
    LAST_INSTANT,
    MAX_COUNT,
    NOW,
    as_table,
    at,
    filled,
    plain_table,
    state_of,
)

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

INTEGERS = (
    DecayConfig(),
    {
        "id": [7, -(2**63), 2**63 - 1],
        "importance": [0.5, 1.0, 0.125],
        "created_at": [NOW, NOW - 180 * DAY, NOW],
        "group": [40, None, -1],
    },
)
TEXT = (
    DecayConfig(
        30,
        0.125,
        0.0625,
        0.25,
        curve="power",
        exponent=0.5,
        grace_days=2,
        domain_half_lives={"law": math.inf, "météo": 0.5},
        age_from="last_accessed_at",
    ),
    {
        "id": ["tea", "café ☕", "00000000-0000-0000-0000-000000000005", "x"],
        "importance": [0.75, 0.25, 1.0, 0.0],
        "created_at": [NOW - 99 * DAY, FIRST_INSTANT, NOW + 1, -1],
        "last_accessed_at": [NOW - 32 * DAY, None, LAST_INSTANT, None],
        "access_count": [1, 0, MAX_COUNT, 0],
        "domain": [None, "law", "météo", "law"],
        "group": ["u", "ü", None, "u"],
        "pinned": [False, True, False, False],
        "expires_at": [None, LAST_INSTANT, NOW - 1, None],
    },
)


def index_of(decay, columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return filled(as_table(rows), decay)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "drawers.dwindle"


@pytest.fixture
def load(path):
    def load(data):
        path.unlink(missing_ok=True)  # Rewriting a file in place makes some systems sync it.
        path.write_bytes(data)
        return DrawerIndex.load(path)

    return load


@pytest.mark.parametrize(
    ("sample", "content", "scores"),
    [(SAMPLES[0], INTEGERS, [0.5, 0.25, 0.125]), (SAMPLES[1], TEXT, [0.4375, 0.25, 0.125])],
)
def test_files_of_version_1_still_open(sample, content, scores):
    (decay, columns), index = content, DrawerIndex.load(sample)
    size = len(columns["id"])
    absent = {field: [value] * size for field, value in ABSENT.items()}
    assert state_of(index) == (decay, size, absent | columns)
    assert index.top(now=at(NOW)).scores == pytest.approx(scores, abs=1e-5)


def test_the_file_is_laid_out_as_documented(path):
    decay, columns = TEXT
    index_of(decay, columns).save(path)
    header, arrays = unpack(path.read_bytes())
    assert pack(header, arrays, version=2) == path.read_bytes()
    assert header["decay"] == dataclasses.asdict(decay)
    assert arrays["id.text"].tobytes().decode() == "".join(columns["id"])
    assert arrays["id.ends"].tolist() == [3, 12, 48, 49]
    assert arrays["groups.text"].tobytes().decode() == "uü"
    assert arrays["group"].tolist() == [0, 1, 2**32 - 1, 0]
    assert arrays["expires_at"].tolist() == [-(2**63), LAST_INSTANT, NOW - 1, -(2**63)]


@pytest.mark.parametrize("content", [INTEGERS, TEXT, (DecayConfig(math.inf), {})])
@pytest.mark.parametrize("spell", [str, Path, os.fsencode])
def test_a_saved_index_loads_as_it_was(path, content, spell):
    DrawerIndex().save(path)
    index = index_of(*content)
    index.save(spell(path))
    assert state_of(DrawerIndex.load(spell(path))) == state_of(index)
    assert list(path.parent.iterdir()) == [path]


def test_a_removed_drawer_leaves_no_trace_in_the_file(path):
    index = index_of(*TEXT)
    index.add([{"id": "secret", "created_at": at(NOW), "group": "secret", "domain": "secret"}])
    index.remove("secret")
    index.save(path)
    assert b"secret" not in path.read_bytes()


def test_every_truncation_and_extension_is_refused(load):
    data = SAMPLES[1].read_bytes()
    for damaged in [*(data[:size] for size in range(len(data))), data + b"\0", data + data]:
        with pytest.raises(FormatError):
            load(damaged)


def test_every_flipped_bit_is_refused(load):
    data = SAMPLES[0].read_bytes()
    number = int.from_bytes(data)
    for bit in range(8 * len(data)):
        with pytest.raises(FormatError):
            load((number ^ 1 << bit).to_bytes(len(data)))


def test_a_damaged_pickle_is_refused():
    with pytest.raises(FormatError):
        pickle.loads(pickle.dumps(index_of(*TEXT)).replace(b"tea", b"sea"))


def test_foreign_files_are_refused_by_name(load, path):
    archive = io.BytesIO()
    np.savez(archive, id=np.arange(9))
    foreign = [b"id,created_at\n" * 9, bytes(99), archive.getvalue(), pickle.dumps(DrawerIndex())]
    for data in foreign:
        with pytest.raises(FormatError, match=f"{path.name}.* not a saved"):
            load(data)


def test_a_newer_file_asks_for_an_upgrade(load):
    with pytest.raises(FormatError, match=r"version 3.*upgrade"):
        load(pack(*unpack(SAMPLES[0].read_bytes()), version=3))


def with_arrays(changes):
    """The text sample with some arrays replaced, or left out for None, under a true header."""
    header, arrays = unpack(SAMPLES[1].read_bytes())
    arrays = {name: values for name, values in (arrays | changes).items() if values is not None}
    return pack(header_for(header["decay"], arrays), arrays)


def with_header(part, **changes):
    header, arrays = unpack(SAMPLES[1].read_bytes())
    return pack(header | {part: header[part] | changes}, arrays)


def with_ids(text, ends):
    return with_arrays({"id.text": list(text), "id.ends": ends})


def with_header_size(size):
    data = SAMPLES[1].read_bytes()
    return sealed(data[:12] + struct.pack("<I", size) + data[16:])


CRAFTED = {
    "no header": lambda: pack(b"", {}),
    "a list as header": lambda: pack(b"[]", {}),
    "a deep header": lambda: pack(b"[" * 50_000, {}),
    "a header past the end": lambda: with_header_size(2**32 - 1),
    "a huge array": lambda: with_header("arrays", importance=2**33),
    "a length past int64": lambda: with_header("arrays", importance=2**70),
    "a negative length": lambda: with_header("arrays", importance=-1),
    "a length in text": lambda: with_header("arrays", importance="4"),
    "a bad config": lambda: with_header("decay", floor=2),
    "an unknown curve": lambda: with_header("decay", curve="cubic"),
    "an unknown setting": lambda: with_header("decay", colour=1),
    "an unknown array": lambda: with_arrays({"colour": [1, 2, 3, 4]}),
    "a short column": lambda: with_arrays({"pinned": [0]}),
    "a short column of codes": lambda: with_arrays({"group": [0]}),
    "no ids": lambda: with_arrays({"id.text": None, "id.ends": None}),
    "no ends": lambda: with_arrays({"id.ends": None}),
    "no times": lambda: with_arrays({"created_at": None}),
    "no names": lambda: with_arrays({"groups.text": None, "groups.ends": None}),
    "an id twice": lambda: with_ids(b"abca", [1, 2, 3, 4]),
    "an empty id": lambda: with_ids(b"abc", [1, 1, 2, 3]),
    "a blank id": lambda: with_ids(b"a cd", [1, 2, 3, 4]),
    "a long id": lambda: with_ids(b"abc" + b"d" * 1025, [1, 2, 3, 1028]),
    "ends out of order": lambda: with_ids(b"abcd", [2, 1, 3, 4]),
    "an end past the text": lambda: with_ids(b"abcd", [1, 2, 3, 2**63]),
    "an end within a character": lambda: with_ids("abé".encode(), [1, 2, 3, 4]),
    "bad UTF-8": lambda: with_ids(b"abc\xff", [1, 2, 3, 4]),
    "a code with no name": lambda: with_arrays({"domain": [0, 0, 0, 2]}),
    "integer domains": lambda: with_arrays(
        {"domains.text": None, "domains.ends": None, "domains": [1, 2]}
    ),
    "NaN importance": lambda: with_arrays({"importance": [0, 0, 0, math.nan]}),
    "importance above 1": lambda: with_arrays({"importance": [0, 0, 0, 2]}),
    "a flag of 2": lambda: with_arrays({"pinned": [0, 0, 0, 2]}),
    "a null creation time": lambda: with_arrays({"created_at": [0, 0, 0, -(2**63)]}),
    "the year 10000": lambda: with_arrays({"expires_at": [0, 0, 0, LAST_INSTANT + 1]}),
}


def test_crafting_alone_does_no_damage(load):
    assert list(load(with_ids(b"abcd", [1, 2, 3, 4]))) == ["a", "b", "c", "d"]
    assert load(with_header("decay", floor=1)).decay.floor == 1


@pytest.mark.parametrize("craft", CRAFTED.values(), ids=CRAFTED)
def test_nonsense_under_a_valid_checksum_is_refused(load, craft):
    with pytest.raises(FormatError):
        load(craft())


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_nonsense_is_refused_with_little_memory(run_python, tmp_path):
    for name, craft in CRAFTED.items():
        (tmp_path / name).write_bytes(craft())
    script = f"""
        import pathlib, resource
        from dwindle import DrawerIndex, FormatError
        from stress.harness import memory
        resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + 2**25, -1))
        for path in pathlib.Path({str(tmp_path)!r}).iterdir():
            try:
                DrawerIndex.load(path)
            except FormatError:
                print("refused")
    """
    assert run_python(script).stdout.split() == ["refused"] * len(CRAFTED)


def test_a_missing_file_or_folder_is_named(path):
    for call in (DrawerIndex.load, DrawerIndex().save):
        with pytest.raises(FileNotFoundError, match=path.name):
            call(path.parent / "absent" / path.name)


@pytest.mark.parametrize("bad", [None, 1, io.BytesIO(), "a\0b"])
def test_a_path_must_be_one(bad):
    for call in (DrawerIndex.load, DrawerIndex().save):
        with pytest.raises(InputError, match="path"):
            call(bad)


@posix
@pytest.mark.parametrize(("make", "is_kept"), [(os.mkdir, Path.is_dir), (os.mkfifo, Path.is_fifo)])
def test_saving_replaces_nothing_but_a_regular_file(path, make, is_kept):
    make(path)
    with pytest.raises((OSError, InputError)):
        DrawerIndex().save(path)
    assert is_kept(path)
    assert list(path.parent.iterdir()) == [path]


@posix
def test_saving_keeps_permissions_and_links(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    index_of(*TEXT).save(link)
    assert link.is_symlink()
    assert (len(DrawerIndex.load(path)), stat.S_IMODE(path.stat().st_mode)) == (4, 0o600)


SAVER = """
import os, resource, signal, sys
from support.index_model import filled, plain_table
index, path = filled(plain_table(50_000)), sys.argv[1]
"""


def start_saver(code, path):
    command = [sys.executable, "-c", SAVER + code, path]
    return subprocess.Popen(command, cwd=TESTS, stdout=subprocess.PIPE, text=True)


@posix
def test_a_full_disk_leaves_the_old_file_whole(path):
    filled(plain_table(50_000)).save(path)
    size = path.stat().st_size
    path.write_bytes(old := SAMPLES[1].read_bytes())
    code = f"""
for room in (0, 100, {size // 2}, {size - 1}):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, {size}))
    try:
        index.save(path)
    except OSError:
        print(len(index))
"""
    assert start_saver(code, path).communicate(timeout=120)[0].split() == ["50000"] * 4
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@posix
def test_a_process_killed_at_any_point_of_a_save_leaves_the_old_file_or_the_new(path):
    path.write_bytes(old := SAMPLES[1].read_bytes())
    # SIGXFSZ kills each child once it has written so many bytes. The last has room to finish.
    code = """
index.save(path + ".whole")
size = os.path.getsize(path + ".whole")
os.unlink(path + ".whole")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for room in (0, 9, 100, size // 2, size - 1, size):
    if not os.fork():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        index.save(path)
        os._exit(0)
    print(os.WIFSIGNALED(os.wait()[1]), len(type(index).load(path)), flush=True)
"""
    lines = start_saver(code, path).communicate(timeout=120)[0].splitlines()
    assert lines == ["True 4"] * 5 + ["False 50000"]
    assert path.read_bytes() != old
    assert state_of(DrawerIndex.load(path)) == state_of(filled(plain_table(50_000)))
    assert list(path.parent.iterdir()) == [path]
