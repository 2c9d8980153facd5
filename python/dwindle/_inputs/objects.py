"""Cells that hold more than a number or text. Rust calls these for each that is not a null."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import InputError, invalid_value, shortened
from .._native import holds_more_than, is_null
from .cells import to_builtin
from .sources import read_source

# Far past what a store takes. Lists that share lists may be small, and yet have endless JSON.
_MOST_ITEMS = 1 << 22

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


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


def metadata_to_json(cell: Any) -> bytes:
    """UTF-8 that reads back as an equal dict."""
    if not isinstance(cell, dict):
        parse = "parse it with json.loads, or with ast.literal_eval if Python printed it"
        advice = parse if isinstance(cell, str) else "give one, or None"
        raise invalid_value("metadata", cell, f"is not a dict; {advice}")
    if holds_more_than(cell, _MOST_ITEMS):
        raise InputError("metadata", "is far past the limit of 1 MiB, or holds itself; give less")
    advice = "give only text keys, and text, finite numbers, booleans, None, lists and dicts"
    try:
        text = _encode(cell)
        if json.loads(text) == cell:
            return text.encode()
        cause = "it has a tuple, or a key that is not text"
    except (TypeError, ValueError, RecursionError) as error:
        cause = shortened(str(error), 100)
    raise InputError("metadata", f"is not strict JSON ({cause}); {advice}")
