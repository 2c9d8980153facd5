"""The exceptions, and how values are quoted in them."""

import sys
from typing import Any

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


def describe(value: object) -> str:
    """A short account of any value, for an error message."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray) and value.ndim:
        return shortened(f"{value.dtype} array of shape {value.shape}", 100)
    try:
        text = repr(value)
    except Exception:
        text = f"<{type(value).__name__}>"
    return shortened(text, 60)


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters, none of which a terminal would act on."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: limit + 1])
    return shown if len(shown) <= limit else f"{shown[: limit - 3]}..."


def invalid_value(argument: str, value: object, problem: str, row: int | None = None) -> InputError:
    """An InputError that quotes the value before `problem`."""
    return InputError(argument, f"({describe(value)}) {problem}", row)


def moved(error: InputError, rows: int) -> InputError:
    """A copy of `error` for a table that had `rows` more before it. It has no traceback, which
    would keep the table alive."""
    row = None if error.row is None else error.row + rows
    return InputError(error.argument, error._problem, row)


def missing_extra(extra: str, error: ImportError) -> ImportError:
    advice = f'install dwindle with its "{extra}" extra, dwindle[{extra}]'
    return ImportError(f"{error}; {advice}", name=error.name)
