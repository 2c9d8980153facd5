"""Metadata and filters. Rust writes them as JSON, and asks here about each value that is not."""

import json
import math
from collections.abc import Mapping, Set
from datetime import date, time
from typing import Any, NamedTuple

from .._errors import InputError, invalid_value, shortened
from .._native import is_null
from .cells import from_arrow, is_from, is_map, to_builtin

scan_json = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
"""`json.loads` of text that is known to be JSON, without its slower wrapping."""


def to_dict(cell: Any) -> dict[Any, Any] | None:
    """One drawer's metadata, from a mapping, an Arrow map, the text of a JSON object, or a null."""
    if is_from(cell, "pyarrow", "Scalar"):
        cell = from_arrow(cell)
    if isinstance(cell, dict):
        return cell
    if isinstance(cell, Mapping) or is_map(cell):
        return dict(cell)
    if is_null(cell):
        return None
    if not isinstance(cell, str):
        raise invalid_value("metadata", cell, "is not a dict; give one, its JSON text, or None")
    try:
        parsed = json.loads(cell)
    except (ValueError, RecursionError) as error:
        advice = "mend it, or parse it with ast.literal_eval if Python printed it"
        problem = f"is text that is not JSON ({shortened(str(error), 100)}); {advice}"
        raise invalid_value("metadata", cell, problem) from None
    if not isinstance(parsed, dict | None):
        raise invalid_value("metadata", cell, 'is JSON, but no object; give one such as {"a": 1}')
    return parsed


class Patterns(NamedTuple):
    """An adapter's `where=`, which nests as LangGraph's filters do (`metadata/pattern.rs`)."""

    root: str
    """The key of the metadata that holds the object to be matched."""
    entries: dict[str, Any]


def to_filter(where: object) -> dict[str, Any] | Patterns:
    if isinstance(where, Patterns):
        return where
    if not isinstance(where, Mapping):
        raise invalid_value("where", where, 'is not a dict; give one such as {"agent": "planner"}')
    return dict(where)


def plain_metadata(value: object) -> object:
    """Metadata must come back as it was given, so nothing but a mapping is converted."""
    if isinstance(value, Mapping):
        return dict(value.items())
    raise _not_json("metadata", value)


def plain_document(value: object) -> object:
    """In the metadata of a framework's document, a time also becomes its ISO text."""
    is_time = isinstance(value, date | time) or is_from(value, "numpy", "datetime64")
    return plain_cell(value) if is_time else plain_metadata(value)


def plain_operand(value: object) -> object:
    """In a filter, a tuple or a set stands for a list, and NumPy's numbers for Python's."""
    if (container := _plain_container(value)) is not None:
        return container
    plain = to_builtin(value)
    if plain is None or not _is_plain(plain):
        raise _not_json("where", value)
    return plain


def plain_cell(value: Any) -> object:
    """A cell of a column that goes into the metadata. A time becomes its ISO text."""
    if (container := _plain_container(value)) is not None:
        return container
    plain = to_builtin(value)
    if _is_plain(plain):
        return plain
    if isinstance(plain, date | time):
        return plain.isoformat()
    if is_from(plain, "numpy", "datetime64"):
        # Python's datetime has no unit finer than microseconds, and NumPy would give an integer.
        is_date = plain.dtype in ("M8[Y]", "M8[M]", "M8[W]", "M8[D]")
        return plain_cell((plain if is_date else plain.astype("M8[us]")).item())
    advice = 'convert it, drop its column, or pass Schema(rest="ignore")'
    raise invalid_value("metadata", value, f"is not JSON; {advice}")


def _plain_container(value: Any) -> dict[Any, Any] | list[Any] | None:
    if isinstance(value, Mapping):
        return dict(value.items())
    is_array = is_from(value, "numpy", "ndarray") and value.ndim > 0
    return list(value) if is_array or isinstance(value, tuple | Set) else None


def _is_plain(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)


def _not_json(argument: str, value: object) -> InputError:
    advice = "give only text, finite numbers, booleans, None, lists, and dicts with text keys"
    return invalid_value(argument, value, f"is not strict JSON; {advice}")
