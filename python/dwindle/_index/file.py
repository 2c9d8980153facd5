"""The saved form of an index. docs/formats.md describes it."""

import dataclasses
import io
import json
import os
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._config import require_version
from .._errors import FormatError, invalid_value
from .._inputs.checks import file_name
from .._kernels.decay import DecayConfig
from .._native import Batch, SharedIndex, crc32
from .._open_stores import is_open_store
from .replace import replace_file

MAGIC = b"\x89dwindle"
# A file has the lowest version that describes its arrays, so older releases read what they can.
VERSION = 2
_NEW_IN_2 = "id.uuid"

_PREFIX = struct.Struct("<8sIIQ")  # magic, version, size of the header, size of the file
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8

_KEY_LISTS = ("id", "domains", "groups")
_DTYPES = {
    **dict.fromkeys(_KEY_LISTS, "<i8"),
    **{f"{keys}.text": "u1" for keys in _KEY_LISTS},
    **{f"{keys}.ends": "<u8" for keys in _KEY_LISTS},
    **dict.fromkeys(("created_at", "last_accessed_at", "expires_at"), "<i8"),
    **dict.fromkeys(("access_count", "domain", "group"), "<u4"),
    "importance": "<f4",
    "pinned": "u1",
    _NEW_IN_2: "u1",
}


def save(index: SharedIndex, path: str | os.PathLike[str]) -> None:
    if is_open_store(file_name(path)):
        raise invalid_value("path", path, "is an open store's own file; give another")
    replace_file(path, _pieces(index))


def load(path: str | os.PathLike[str]) -> SharedIndex:
    if is_open_store(name := file_name(path)):
        raise FormatError(f"{name!r} is an open store's file, not a saved index; use that store")
    with open(name, "rb") as file:
        return _read(file, repr(file.name))


def dumps(index: SharedIndex) -> bytes:
    return b"".join(_pieces(index))


def loads(data: bytes) -> SharedIndex:
    return _read(io.BytesIO(data), "this pickle")


def _pieces(index: SharedIndex) -> Iterator[bytes | memoryview]:
    snapshot = index.snapshot(None)
    decay, found = snapshot.decay, snapshot.arrays(True)
    fields = {field.name: getattr(decay, field.name) for field in dataclasses.fields(DecayConfig)}
    lengths = {name: len(array) for name, array in found.items()}
    header = json.dumps({"decay": fields, "arrays": lengths}).encode()
    header += b" " * (-len(header) % _ALIGNMENT)

    padded = sum(array.nbytes + -array.nbytes % _ALIGNMENT for array in found.values())
    size = _PREFIX.size + len(header) + padded + _CHECKSUM.size
    checksum = 0
    version = _version_of(found)
    for piece in chain([_PREFIX.pack(MAGIC, version, len(header), size), header], _drain(found)):
        checksum = crc32(np.frombuffer(piece, np.uint8), checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def _drain(arrays: dict[str, NDArray[Any]]) -> Iterator[bytes | memoryview]:
    """Each array and its padding. One that has been written is freed."""
    for name in list(arrays):
        array = arrays.pop(name)
        yield array.astype(_DTYPES[name], copy=False).view("u1").data
        yield bytes(-array.nbytes % _ALIGNMENT)


def _read(file: BinaryIO, name: str) -> SharedIndex:
    prefix = file.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size or not prefix.startswith(MAGIC):
        raise FormatError(f"{name} is not a saved DrawerIndex; check the path")
    _, version, header_size, size = _PREFIX.unpack(prefix)
    if version != 1:
        require_version(name, version, VERSION)
    try:
        decay, batch = _unpack(_checked_body(file, size), header_size, version)
        # The saved drawers are checked as any others are.
        index = SharedIndex(decay)
        index.apply(batch.take_as_add())
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise FormatError(f"{name} is damaged ({e}); restore it from a backup") from e
    return index


def _version_of(arrays: dict[str, Any]) -> int:
    return 2 if _NEW_IN_2 in arrays else 1


def _checked_body(file: BinaryIO, size: int) -> NDArray[np.uint8]:
    # Nothing is allocated that the file does not really hold.
    if size != file.seek(0, os.SEEK_END) or size < _PREFIX.size + _CHECKSUM.size:
        raise ValueError("it is not the size that it was saved at")
    data = np.empty(size, np.uint8)
    file.seek(0)
    file.readinto(data.data)  # type: ignore[attr-defined]
    data, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if _CHECKSUM.pack(crc32(data, 0)) != checksum.tobytes():
        raise ValueError("its checksum does not match")
    return data[_PREFIX.size :]


def _unpack(data: NDArray[np.uint8], header_size: int, version: int) -> tuple[DecayConfig, Batch]:
    header = json.loads(data[:header_size].tobytes())
    if version != _version_of(header["arrays"]):
        advice = "if a newer release wrote it, upgrade dwindle"
        raise ValueError(f"its arrays are not those of format version {version}; {advice}")
    arrays, offset = [], header_size
    for name, length in header["arrays"].items():
        array = np.frombuffer(data.data, _DTYPES[name], length, offset)
        arrays.append((name, array.view(np.uint8)))
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    if offset != len(data):
        raise ValueError("its arrays do not fill it")
    return DecayConfig(**header["decay"]), Batch.from_arrays(arrays)
