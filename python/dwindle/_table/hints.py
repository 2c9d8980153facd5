"""The wording of refusals about names. Nothing is decided here."""

from collections.abc import Sequence

from .._errors import InputError, describe, invalid_value, shortened
from .._native import Field
from .fields import CREATED_AT
from .layout import Doubt
from .names import folded, is_typo, looks_like, settles_spellings
from .schema import Naming

_NAMES_SHOWN = 40


def required(
    field: Field, names: Sequence[object], naming: Naming | None, is_add: bool
) -> InputError:
    name = field.name
    makes_one = ", or add Drawer objects, which make their own" if is_add else ""
    if naming is None:
        return InputError(name, f"is required; {list_names(names, field)}")
    if (field, False) in naming.names:
        return InputError(name, f"is required; leave Schema({name}=False) out{makes_one}")
    advice = f"name its column with Schema({name}=...), or where it is nested with Schema(root=...)"
    return InputError(name, f"is required; {advice}{makes_one}; {list_names(names, field)}")


def expected(field: Field, names: Sequence[object]) -> InputError:
    name = field.name
    advice = f"name it with Schema({name}=...), or count from created_at with Schema({name}=False)"
    problem = f"is what age_from counts from, but the table has no such column; {advice}"
    return InputError(name, f"{problem}; {list_names(names, field)}")


def not_a_column(field: Field, name: str, names: Sequence[object]) -> InputError:
    return invalid_value(field.name, name, f"is not a column; {list_names(names, name)}")


def ambiguous(field: Field, found: list[str], naming: Naming | None) -> InputError:
    if len(set(found)) == 1:
        return invalid_value(field.name, found[0], "is in more than one column; rename one")
    advice = "rename one" if naming is None else f"name one with {_setting(field, found[0])}"
    return InputError(field.name, f"could be any of {_listed(found)}; {advice}")


def unparsed(prefix: str, row: int | None = None) -> InputError:
    advice = "make its cells dicts (json.loads, or dict) or the column a struct"
    return invalid_value(
        "root", prefix, f"holds text or lists, which have no fields; {advice}", row
    )


def changed_in_stream(field: Field, name: str) -> InputError:
    advice = f"name it from the start with {_setting(field, name)}"
    return InputError(field.name, f"is in {_quoted(name)} only from this batch on; {advice}", 0)


def different_batch(argument: str, different: set[object]) -> InputError:
    problem = f"has a batch that differs from the first in {_listed(sorted(different, key=repr))}"
    return InputError(argument, f"{problem}; give every batch the same columns", 0)


def uneven_rows(first: int, row: int, different: set[object]) -> InputError:
    advice = "give every row the same keys, or update in several calls"
    keys = _listed(sorted(different, key=repr))
    return InputError("drawers", f"differs from row {first} in {keys}; {advice}", row)


def unread(names: list[object], offered: list[Field]) -> InputError:
    """The error for columns that a store would drop. One may hold a field in `offered`."""
    ways = [
        f"if one is the {field.name}, name it with Schema({field.name}=...)" for field in offered
    ]
    ways.append(
        'pass Schema(rest="metadata") to keep the others, or Schema(rest="ignore") to drop them'
    )
    if not offered:
        ways = ['pass Schema(rest="metadata") to keep them, or Schema(rest="ignore") to drop them']
    problem = f"has columns that are not read, and would be lost: {_listed(names)}"
    return InputError("drawers", f"{problem}; {'; '.join(ways)}")


def no_key_for_column(name: object) -> InputError:
    problem = "is a column whose name is not text, or is another unread column's too; rename it"
    return invalid_value("drawers", name, problem)


def refusal(doubt: Doubt, names: Sequence[object], naming: Naming | None) -> InputError:
    """The error for a doubt that the cells have confirmed."""
    kind, field, name, other = doubt
    if kind == "look-alike":
        advice = _read_or_ignore(field, other, naming)
        return InputError(
            field.name, f"is not read from {_quoted(other)}, which looks like it; {advice}"
        )
    if kind == "second name":
        problem = f"is read from {_quoted(name)}, but some rows have {_quoted(other)} instead"
        advice = "give every row one spelling"
        if naming is not None and (folded(name) != folded(other) or settles_spellings(field, name)):
            advice += f", or pass {_setting(field, name)} to ignore the other"
        return InputError(field.name, f"{problem}; {advice}")
    if kind == "near miss of root":
        problem = f"is in no row, but {_quoted(other)} is; pass Schema(root={_quoted(other)})"
        return invalid_value("root", name, problem)
    if kind == "near miss":
        problem = f"is in no row; did you mean {_quoted(other)}? Pass {_setting(field, other)}"
        return invalid_value(field.name, name, problem)
    loss = f"store every drawer with no {field.name}" if field.role == "stored" else None
    problem = f"is in no row, so it would {loss or 'tell no rows apart'}"
    return invalid_value(field.name, name, f"{problem}; {list_names(names, name)}")


def list_names(names: Sequence[object], wanted: str | Field = "") -> str:
    """The end of a message about a column that was not found."""
    found = f"the columns found are: {_listed(names) or 'none'}"
    texts = [name for name in names if isinstance(name, str)]
    if len(texts) == 1:
        for separator in ";\t|,":
            if separator in texts[0]:
                advice = f"read it with {separator!r} as the delimiter"
                return f"{found}, so the file was read with the wrong separator; {advice}"
    meant = _meant(texts, wanted) if wanted else None
    return found if meant is None else f"did you mean {_quoted(meant)}? {found}"


def _meant(names: list[str], wanted: str | Field) -> str | None:
    import difflib

    close = []
    if isinstance(wanted, Field):
        close = [name for name in names if looks_like(name, wanted, False)]
        wanted = wanted.name
    close += [name for name in names if is_typo(name, wanted) or name.endswith(f".{wanted}")]
    close = close or difflib.get_close_matches(wanted[:200], names[:1000], 1, 0.7)
    return close[0] if close else None


def _read_or_ignore(field: Field, other: str, naming: Naming | None) -> str:
    if naming is None:
        return "rename it, or drop it"
    read = _setting(field, other)
    prefix, _, last = other.rpartition(".")
    if prefix and not naming.root and folded(last) == folded(field.name):
        read = f"Schema(root={_quoted(prefix)}) or {read}"
    ignore = "drop it" if field is CREATED_AT else f"Schema({field.name}=False) to ignore it"
    return f"pass {read} to read it, or {ignore}"


def _setting(field: Field, name: str) -> str:
    setting = f"{field.name}={_quoted(name)}"
    return setting if field.role == "argument" else f"Schema({setting})"


def _quoted(name: object) -> str:
    return shortened(repr(name[:200]), 200) if isinstance(name, str) else describe(name)


def _listed(names: Sequence[object]) -> str:
    more = ", ..." if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(describe, names[:_NAMES_SHOWN])) + more
