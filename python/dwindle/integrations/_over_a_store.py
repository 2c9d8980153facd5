"""What the adapters that keep a framework's data in a `DrawerStore` share."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .._errors import InputError


def hashed_id(*names: object) -> uuid.UUID:
    """One drawer's id for a name within a group, since ids are unique over the whole store."""
    return uuid.UUID(bytes=hashlib.sha256(json.dumps(names).encode()).digest()[:16])


@contextmanager
def at_row(row: int | None) -> Iterator[None]:
    """Says which of the caller's rows a refusal of one value is about."""
    try:
        yield
    except InputError as error:
        raise InputError(error.argument, error._problem, row) from None


@contextmanager
def in_callers_terms(
    arguments: Mapping[str, str], rows: Sequence[int | None] | None = None
) -> Iterator[None]:
    """Gives the store's refusals the adapter's names for their arguments, and the caller's rows."""
    try:
        yield
    except InputError as error:
        argument = arguments.get(error.argument, error.argument)
        row = error.row if rows is None or error.row is None else rows[error.row]
        if (argument, row) == (error.argument, error.row):
            raise
        raise InputError(argument, error._problem, row) from None
