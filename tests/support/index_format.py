"""A second reader and writer of saved indexes, made from docs/formats.md alone."""

import json
import struct
import zlib

import numpy as np

from support import FORMATS

SAMPLES = [FORMATS / "index_v1_integers.dwindle", FORMATS / "index_v1_text.dwindle"]
MAGIC = bytes.fromhex("89 64 77 69 6e 64 6c 65")


def dtype_of(name):
    special = {"importance": "<f4", "pinned": "u1", "text": "u1", "ends": "<u8", "uuid": "u1"}
    special |= dict.fromkeys(["access_count", "domain", "group"], "<u4")
    return special.get(name.split(".")[-1], "<i8")


def sealed(data):
    """`data` with its size and checksum put right."""
    body = data[:16] + struct.pack("<Q", len(data)) + data[24:-4]
    return body + struct.pack("<I", zlib.crc32(body))


def pack(header, arrays, version=None):
    """A file with any header, as a dict or as bytes, and any arrays."""
    version = (2 if "id.uuid" in arrays else 1) if version is None else version
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    parts = [np.asarray(values, dtype_of(name)).tobytes() for name, values in arrays.items()]
    body = b"".join(part + bytes(-len(part) % 8) for part in parts)
    return sealed(MAGIC + struct.pack("<IIQ", version, len(text), 0) + text + body + bytes(4))


def header_for(decay, arrays):
    return {"decay": decay, "arrays": {name: len(values) for name, values in arrays.items()}}


def unpack(data):
    """The header and the arrays of a sound file."""
    offset = 24 + struct.unpack_from("<I", data, 12)[0]
    header, arrays = json.loads(data[24:offset]), {}
    for name, length in header["arrays"].items():
        arrays[name] = np.frombuffer(data, dtype_of(name), length, offset).copy()
        offset += (arrays[name].nbytes + 7) // 8 * 8
    return header, arrays
