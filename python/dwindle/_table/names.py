"""Which names of columns stand for which fields, and which only come close."""

import functools
from collections.abc import Iterable, Sequence

from .._errors import InputError

_BYTE_ORDER_MARK = "\ufeff"

_OTHER_NAMES = {
    "importance": "importancescore importancevalue importancelevel importanceweight important",
    "last_accessed_at": """lastaccessed lastaccess lastaccesstime lastaccessedon lastaccessedtime
        lastaccessdate lastaccesseddate lastaccessat accessedat accessed lastused lastusedat
        lastrecalledat lastretrievedat""",
    "access_count": """accesses numaccesses timesaccessed accesscounter recallcount
        retrievalcount hitcount usecount""",
    "created_at": "created createdon creationdate creationtime",
    "confirmation_count": "confirmations",
    "discount_rate": "rate",
    "domain": "domainname",
    "group": "groupid groupname",
    "pinned": "ispinned pin",
    "expires_at": """expires expire expireson expiresdate expiry expiryat expirydate expirytime
        expiration expirationat expirationdate expirationtime expiredate expiretime validuntil""",
}
_FIELD_BY_OTHER_NAME = {
    name: field for field, names in _OTHER_NAMES.items() for name in names.split()
}


def unmarked(name: str) -> str:
    """A header's first name without its byte-order mark, which also hides quotes from `csv`."""
    return name[1:].strip('"') if name.startswith(_BYTE_ORDER_MARK) else name


@functools.lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return "".join(unmarked(name).split()).replace("_", "").replace("-", "").casefold()


def spellings(field: str, names: Iterable[object]) -> list[str]:
    """The names that differ from `field` only in case, spaces, `_`, `-` or a byte-order mark."""
    wanted = folded(field)
    return [name for name in names if isinstance(name, str) and folded(name) == wanted]


def find_field(field: str, names: Sequence[object], advice: str) -> str | None:
    """The column of the field's own name, or else the one other spelling of it."""
    alike = [field] if field in names else spellings(field, names)
    if len(alike) > 1:
        raise InputError(field, f"could be any of {', '.join(map(repr, alike))}; {advice}")
    return alike[0] if alike else None


@functools.lru_cache(maxsize=4096)
def _less_a_letter(name: str) -> frozenset[str]:
    return frozenset({name, *(name[:at] + name[at + 1 :] for at in range(len(name)))})


def is_typo(name: str, wanted: str) -> bool:
    """Whether the two differ by spelling, or by a letter that is added, changed or moved."""
    name, wanted = folded(name), folded(wanted)
    if len(wanted) < 3 or abs(len(name) - len(wanted)) > 1:
        return name == wanted
    return not _less_a_letter(name).isdisjoint(_less_a_letter(wanted))


def resembles(name: str, field: str) -> bool:
    """Whether a name is a typo of a field, or another usual name for it."""
    return is_typo(name, field) or _FIELD_BY_OTHER_NAME.get(folded(name)) == field


def list_names(names: Sequence[object], wanted: str = "") -> str:
    """The end of a message about a column that was not found."""
    import difflib

    texts = [name for name in names if isinstance(name, str)]
    shown = ", ".join(map(repr, names[:40])) + (", ..." if len(names) > 40 else "")
    found = f"the columns found are: {shown or 'none'}"
    for separator in ";\t|," if len(texts) == 1 else "":
        if separator in texts[0]:
            advice = f"read it with {separator!r} as the delimiter"
            return f"{found}, so the file was read with the wrong separator; {advice}"
    close = [name for name in texts if is_typo(name, wanted) or name.endswith(f".{wanted}")]
    close = close or difflib.get_close_matches(wanted, texts, 1, 0.7)
    return f"did you mean {close[0]!r}? {found}" if wanted and close else found
