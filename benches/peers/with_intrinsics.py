"""The loops of intrinsics.rs, on one thread, at the SIMD level that dwindle is using."""

import ctypes
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

import dwindle

LEVELS = ("avx2", "avx512")


@cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "intrinsics.so"), Path(__file__).with_name("intrinsics.rs")
        options = ["--edition=2024", "--crate-type=cdylib", "-Copt-level=3"]
        subprocess.run(["rustc", *options, "-o", built, source], check=True)
        return ctypes.CDLL(str(built))


def fill(job, columns):
    name = "importance" if job == "exponential" else job
    loop = getattr(_library(), f"{name}_{dwindle.simd_level()}")
    loop.restype = ctypes.c_bool
    out = np.empty(len(next(iter(columns.values()))), np.float32)
    assert len(out) % 16 == 0
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (*columns.values(), out)]
    run = partial(loop, *pointers, ctypes.c_size_t(len(out)))
    return lambda: out if run() else None
