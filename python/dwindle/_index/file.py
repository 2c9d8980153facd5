"""The saved form of an index. docs/index.md describes the format."""

import contextlib
import dataclasses
import errno
import io
import json
import os
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import FormatError, refuse
from .._inputs.arguments import borrowable
from .._inputs.checks import file_name, require_version
from .._inputs.columns import Unwrapped
from .._kernels.decay import DecayConfig
from .._table.fields import TIMES

MAGIC = b"\x89dwindle"
VERSION = 1

_PREFIX = struct.Struct("<8sIIQ")  # magic, version, size of the header, size of the file
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8
_NO_LABEL = np.uint32(2**32 - 1)

_KEY_LISTS = ("id", "domains", "groups")
_DTYPES = {
    **dict.fromkeys(_KEY_LISTS, "<i8"),
    **{f"{keys}.text": "u1" for keys in _KEY_LISTS},
    **{f"{keys}.ends": "<u8" for keys in _KEY_LISTS},
    **dict.fromkeys(TIMES, "<i8"),
    **dict.fromkeys(("access_count", "domain", "group"), "<u4"),
    "importance": "<f4",
    "pinned": "u1",
}


def save(index: _native.SharedIndex, path: str | os.PathLike[str]) -> None:
    """Write beside the target, sync, and rename, so that the old file stays whole until then."""
    name = file_name(path)
    target = os.path.realpath(name)
    if not os.path.basename(name) or os.path.isdir(target):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if os.path.exists(target) and not os.path.isfile(target):
        raise refuse("path", name, "is not a regular file, and would be replaced; give another")
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".dwindle-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(target).st_mode & 0o777)
            file.writelines(_pieces(index))
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            error.filename = name
        raise
    # Makes the rename durable where a folder can be synced.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def load(path: str | os.PathLike[str]) -> _native.SharedIndex:
    with open(file_name(path), "rb") as file:
        return _read(file, repr(file.name))


def dumps(index: _native.SharedIndex) -> bytes:
    return b"".join(_pieces(index))


def loads(data: bytes) -> _native.SharedIndex:
    return _read(io.BytesIO(data), "this pickle")


def _pieces(index: _native.SharedIndex) -> Iterator[bytes | memoryview]:
    decay, found = index.snapshot(None, True)
    for keys in _KEY_LISTS:
        if isinstance(found[keys], tuple):
            found[f"{keys}.text"], found[f"{keys}.ends"] = found.pop(keys)
        elif isinstance(found[keys], list):  # no key has fixed their kind yet
            del found[keys]
    fields = {field.name: getattr(decay, field.name) for field in dataclasses.fields(DecayConfig)}
    lengths = {name: len(array) for name, array in found.items()}
    header = json.dumps({"decay": fields, "arrays": lengths}).encode()
    header += b" " * (-len(header) % _ALIGNMENT)

    padded = sum(array.nbytes + -array.nbytes % _ALIGNMENT for array in found.values())
    size = _PREFIX.size + len(header) + padded + _CHECKSUM.size
    checksum = 0
    for piece in chain([_PREFIX.pack(MAGIC, VERSION, len(header), size), header], _drain(found)):
        checksum = _native.crc32(np.frombuffer(piece, np.uint8), checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def _drain(arrays: dict[str, NDArray[Any]]) -> Iterator[bytes | memoryview]:
    """Each array and its padding. One that has been written is freed."""
    for name in list(arrays):
        array = arrays.pop(name)
        yield array.astype(_DTYPES[name], copy=False).view("u1").data
        yield bytes(-array.nbytes % _ALIGNMENT)


def _read(file: BinaryIO, name: str) -> _native.SharedIndex:
    prefix = file.read(_PREFIX.size)
    if len(prefix) < _PREFIX.size or not prefix.startswith(MAGIC):
        raise FormatError(f"{name} is not a saved DrawerIndex; check the path")
    _, version, header_size, size = _PREFIX.unpack(prefix)
    require_version(name, version, VERSION)
    try:
        decay, fields, rows = _unpack(_checked_body(file, size), header_size)
        # The saved drawers are checked as any others are.
        index = _native.SharedIndex(decay)
        index.put(fields, rows, [], False)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise FormatError(f"{name} is damaged ({e}); restore it from a backup") from e
    return index


def _checked_body(file: BinaryIO, size: int) -> NDArray[np.uint8]:
    # Nothing is allocated that the file does not really hold.
    if size != file.seek(0, os.SEEK_END) or size < _PREFIX.size + _CHECKSUM.size:
        raise ValueError("it is not the size that it was saved at")
    data = np.empty(size, np.uint8)
    file.seek(0)
    file.readinto(data.data)  # type: ignore[attr-defined]
    data, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if _CHECKSUM.pack(_native.crc32(data, 0)) != checksum.tobytes():
        raise ValueError("its checksum does not match")
    return data[_PREFIX.size :]


def _unpack(data: NDArray[np.uint8], header_size: int) -> tuple[DecayConfig, dict[str, Any], int]:
    """The config, the drawers' fields as views of `data`, and their length."""
    header = json.loads(data[:header_size].tobytes())
    found: dict[str, Any] = {}
    offset = header_size
    for name, length in header["arrays"].items():
        array = np.frombuffer(data.data, _DTYPES[name], length, offset)
        found[name] = borrowable(Unwrapped([array]))
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    if offset != len(data):
        raise ValueError("its arrays do not fill it")

    rows = len(found.get("id.ends", found.get("id", ())))
    if rows and "created_at" not in found:
        raise ValueError("its drawers have no creation times")
    for keys in _KEY_LISTS:
        if f"{keys}.text" in found:
            found[keys] = found.pop(f"{keys}.text"), found.pop(f"{keys}.ends")
        found.setdefault(keys, [])
    for field in ("domain", "group"):
        names = found[f"{field}s"]
        # Even with no codes, the names carry the kind of key that the index takes.
        if field in found or not isinstance(names, list):
            found[field] = found[field] if field in found else np.full(rows, _NO_LABEL), names
    for field in TIMES & found.keys():
        found[field] = _native.TimeReader(None, None).integers(found[field], field, "us", False)
    return DecayConfig(**header["decay"]), found, rows
