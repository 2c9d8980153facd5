"""The exceptions and the warnings."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._public import public


@public
class InputError(ValueError):
    """A bad argument or config field. The call that raised it has changed nothing.

    `argument` names the parameter or field. `row` is the first bad position in it, in C order,
    or None for a single value or a fault of the whole.
    """

    def __init__(self, argument: str, problem: str, row: int | None = None) -> None:
        place = argument if row is None else f"{argument} at row {row}"
        super().__init__(f"{place} {problem}")
        self.argument = argument
        self.row = row
        self._problem = problem

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.argument, self._problem, self.row), self.__dict__


@public
class FormatError(ValueError):
    """A saved file or dict that is damaged, is something else, or is from a newer release."""


@public
class NaiveTimeWarning(UserWarning):
    """A time of day with no zone was read as UTC. `Schema(tz=)` says which zone it is in."""


@public
class SchemaWarning(UserWarning):
    """Something that a call did not read looks like a field that it would read.

    It never changes a result. The message gives the `Schema` that reads the column or ignores it.
    """


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "dwindle":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, level)


def describe(value: object) -> str:
    """A short account of any value, for an error message."""
    if isinstance(value, np.ndarray) and value.ndim:
        return f"{value.dtype} array of shape {value.shape}"
    try:
        text = repr(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= 60 else f"{text[:57]}..."


def invalid_value(argument: str, value: object, problem: str, row: int | None = None) -> InputError:
    """An InputError that quotes the value before `problem`."""
    return InputError(argument, f"({describe(value)}) {problem}", row)


def moved(error: InputError, rows: int) -> InputError:
    """A copy of `error` for a table that had `rows` more before it. It has no traceback, which
    would keep the table alive."""
    return InputError(
        error.argument, error._problem, None if error.row is None else error.row + rows
    )


def missing_extra(extra: str, error: ImportError) -> ImportError:
    advice = f'install dwindle with its "{extra}" extra, dwindle[{extra}]'
    return ImportError(f"{error}; {advice}", name=error.name)


def at_callers_row(error: InputError, rows: NDArray[np.int64]) -> InputError:
    """The same error, for a call that was given only these of its caller's rows."""
    return error if error.row is None else moved(error, int(rows[error.row]) - error.row)
