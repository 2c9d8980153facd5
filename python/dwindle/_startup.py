"""What happens once, at import."""

import os
from collections.abc import Iterable
from datetime import datetime

import numpy as np

from . import _arrays, _cells, _native
from ._confidence import HookAction
from ._errors import InputError, describe
from ._ranking import Ranking


def start(exports: Iterable[object]) -> None:
    """Lend the native module the Python it calls back into, and apply the environment."""
    _native.install(
        {
            "input_error": InputError,
            "ranking": Ranking,
            "hook_actions": tuple(HookAction),
            "read_argument": _arrays.read_argument,
            "broadcast": _arrays.broadcast,
            "plain_cell": _cells.plain,
            "describe": describe,
            "empty": np.empty,
            "datetime": datetime,
            "datetime_micros": _cells.datetime_micros,
        }
    )
    for export in exports:
        # Pickles then hold public names, which outlive any moving of private modules.
        if isinstance(export, type) and export.__module__.startswith("dwindle._"):
            export.__module__ = "dwindle"
    _native.simd_level()
    threads = os.environ.get("DWINDLE_NUM_THREADS", "").strip()
    if threads:
        if not threads.isdecimal() or int(threads) < 1:
            raise InputError("DWINDLE_NUM_THREADS", f"is {threads!r}; unset it or give 1 or more")
        _native.set_num_threads(int(threads))
