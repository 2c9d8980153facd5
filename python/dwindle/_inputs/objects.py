"""Cells that hold more than a number or text. Rust calls these for each that is not a null."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import invalid_value
from .._native import is_null
from .cells import to_builtin
from .sources import read_source


def read_source_cell(cell: Any) -> int:
    # A file holds a code as text.
    is_code = isinstance(cell, str) and cell.strip() in ("0", "1", "2", "3", "4")
    return int(read_source(int(cell) if is_code else cell))


def read_names(cell: Any) -> list[str]:
    """A record's contributors. Text is one name, unless it looks like several."""
    if isinstance(cell, str) and not re.search(r"[,;|\[]", cell):
        return [cell]
    if isinstance(cell, str | bytes | Mapping) or not isinstance(cell, Iterable):
        raise invalid_value("contributors", cell, "is not a list of names; split it into one")
    names = [to_builtin(name) for name in cell if type(name) is str or not is_null(name)]
    for name in names:
        if not isinstance(name, str):
            raise invalid_value("contributors", name, "has the wrong type; give a str")
    return [name for name in dict.fromkeys(names) if name]
