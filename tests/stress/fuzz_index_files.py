"""Fuzzes saved indexes past their checksum. Each must be a FormatError or load as a sound index."""

import functools
import math
import pickle
import tempfile
from pathlib import Path

import numpy as np
from dwindle import DrawerIndex, FormatError
from support import FORMATS
from support.index_format import SAMPLES, dtype_of, header_for, pack, sealed, unpack
from support.index_model import (
    FIRST_INSTANT,
    LAST_INSTANT,
    NOW,
    as_table,
    assert_equals_scan,
    at,
    filled,
    random_config,
    random_rows,
    state_of,
)

from .harness import fuzz, read_options

INTEGERS = [0, 1, 2, -1, -8, 32, 255, 1025, 2**31, 2**32 - 1, 2**40, 2**63 - 1, -(2**63)]
INTEGERS += [FIRST_INSTANT, FIRST_INSTANT - 1, LAST_INSTANT, LAST_INSTANT + 1]
REALS = [0.0, -0.0, 1.0, 0.5, -1.0, 1.4e-45, 3e38, math.inf, math.nan]
JSON = [*INTEGERS, *REALS, 10**400, None, True, "", "power", "\ud800", [], [1], {}, {"law": 1}]
NAMES = [
    "id",
    "id.uuid",
    "id.text",
    "id.ends",
    "domain",
    "domains",
    "groups",
    "groups.ends",
    "pinned",
    "x",
]


def sound_files(path):
    rng, files = np.random.default_rng(0), [sample.read_bytes() for sample in SAMPLES]
    files.append((FORMATS / "index_v2_uuids.dwindle").read_bytes())
    for ids, groups in [([], [1]), ([1], ["u"]), (range(90), [1, 2]), (list("abcdé"), ["u", "v"])]:
        index = filled(as_table(random_rows(rng, ids, groups)), random_config(rng))
        for _ in ("full", "emptied"):
            index.save(path)
            files.append(path.read_bytes())
            index.remove(list(index))
    return files


def change_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start, size = rng.randrange(12, len(data)), rng.choice([1, 1, 4, 8])
        number = (rng.choice(INTEGERS) % 2**64).to_bytes(8, "little")[:size]
        new = rng.choice([number, number, rng.randbytes(size), b"", b"9" * 2 * size])
        data[start : start + size] = new
    return sealed(bytes(data))


def change_header(rng, data):
    header, arrays = unpack(data)
    part = rng.choice([header, *[header["decay"], header["arrays"]] * 4])
    key = rng.choice([*part, "x"])
    part[key] = rng.choice(JSON)
    if rng.random() < 0.2:
        del part[key]
    return pack(header, arrays)


def change_arrays(rng, data):
    header, arrays = unpack(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        name = rng.choice([*arrays, rng.choice(NAMES)])
        values = arrays.setdefault(name, np.zeros(rng.randrange(5), dtype_of(name)))
        action = rng.random()
        if action < 0.15:
            del arrays[name]
        elif action < 0.3 or not len(values):
            arrays[name] = np.resize(values, rng.choice([0, 1, len(values) + 1, 2000]))
        else:
            new = rng.choice([*(REALS if name == "importance" else INTEGERS), *values[:4]])
            values[rng.randrange(len(values))] = np.array(new).astype(values.dtype)
    arrays = dict(rng.sample(list(arrays.items()), len(arrays)))
    return pack(header_for(header["decay"], arrays), arrays)


def check_sound(index):
    state, ids = state_of(index), list(index)
    assert len(set(ids)) == len(index)
    assert all(id in index for id in ids)
    assert [index[id].id for id in ids[:3]] == ids[:3]
    assert_equals_scan(index, (NOW, FIRST_INSTANT), ks=(5,))
    for group in set(state[2]["group"]) - {None}:
        assert len(index.to_columns(group=group)["id"]) == state[2]["group"].count(group)
    assert state_of(pickle.loads(pickle.dumps(index))) == state
    # A file may have a group with white space around it, which 0.2 took and `add` now refuses.
    if all(group == group.strip() for group in index.groups() if isinstance(group, str)):
        copy = filled(index.to_columns(), index.decay)
        assert state_of(copy) == state, "add would not store this"
    index.record_access(ids[:2], now=at(NOW))
    assert index.remove(ids) == len(ids)


def check(files, path, rng):
    change = rng.choice([change_bytes, change_header, change_arrays, change_arrays])
    path.unlink()
    path.write_bytes(change(rng, rng.choice(files)))
    try:
        index = DrawerIndex.load(path)
    except FormatError:
        return "refused"
    check_sound(index)
    return "loaded and sound"


if __name__ == "__main__":
    options = read_options(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "index")
        fuzz(options, functools.partial(check, sound_files(path), path))
