"""What happens once, at import."""

import os
from datetime import datetime

import numpy as np

from . import _native
from ._errors import InputError, describe
from ._inputs import arguments as _arrays
from ._inputs import cells as _cells
from ._kernels.confidence import HookAction
from ._ranking import Ranking


def start() -> None:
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
            "epoch": _cells.EPOCH,
            "wall_epoch": _cells.WALL_EPOCH,
            "wall_micros": _cells.wall_micros,
        }
    )
    _native.simd_level()
    threads = os.environ.get("DWINDLE_NUM_THREADS", "").strip()
    if threads:
        if not threads.isdecimal() or int(threads) < 1:
            raise InputError("DWINDLE_NUM_THREADS", f"is {threads!r}; unset it or give 1 or more")
        _native.set_num_threads(int(threads))
