"""The column behind each field, judged by names alone. `doubts` settles what only cells can."""

import functools
from collections.abc import Iterator

from .._native import Field
from . import hints
from .fields import CONTENT, CREATED_AT, GROUP, ID, PER, VECTOR
from .layout import Doubt, Layout, Unread
from .names import folded, is_typo, looks_like, settles_spellings, spellings
from .request import Reading
from .schema import Naming


@functools.lru_cache(maxsize=256)
def resolve(
    reading: Reading,
    naming: Naming | None,
    named: tuple[tuple[Field, str], ...],
    names: tuple[object, ...],
    sparse: tuple[str, ...],
) -> Layout:
    """`names` are a table's own, and the dotted paths under the prefixes that the call uses.
    `sparse` are those prefixes, folded, that hold rows; "" is a table that is rows itself."""
    header = _Header(names, sparse, reading, naming)
    given = dict(naming.names) if naming else {}
    columns: list[tuple[Field, str]] = []
    doubts = header.doubts_of_root()
    for field in reading.fields:
        name = given.get(field)
        if name is None:
            found = header.find_field(field)
            doubts += header.look_alikes(field, found, given.get(CREATED_AT) or "")
        elif name is False:
            found = None
        else:
            found = header.find_given(field, name)
            doubts += header.doubts_of_given(field, name, found)
        if found is not None:
            columns.append((field, found))
        elif field in reading.required:
            raise hints.required(field, names, naming, reading.is_add)
        elif field in reading.expected and name is None and not header.root_is_sparse():
            raise hints.expected(field, names)
    for field, name in named:
        found = header.find_given(field, name)
        columns.append((field, found))
        doubts += header.doubts_of_given(field, name, found)

    in_use = {folded(name) for _, name in columns} | {folded(n) for n in given.values() if n}
    doubts = [
        doubt
        for doubt in doubts
        if folded(doubt.other) not in in_use or folded(doubt.other) == folded(doubt.name)
    ]
    carried = dict(columns).get(ID) if reading.carries_ids else None
    read = [(field, name) for field, name in columns if field is not ID or carried is None]
    return Layout(
        tuple((field, name) for field, name in read if field.holds != "objects"),
        tuple((field, name) for field, name in read if field.holds == "objects"),
        carried,
        tuple(doubts),
        tuple(header.unread({name for _, name in columns})) if reading.is_store else (),
    )


class _Header:
    def __init__(
        self,
        names: tuple[object, ...],
        sparse: tuple[str, ...],
        reading: Reading,
        naming: Naming | None,
    ) -> None:
        self._names = [name for name in names if isinstance(name, str)]
        self._all_names = names
        self._sparse = sparse
        self._in_add = reading.is_add
        self._naming = naming
        self._root = naming.root or "" if naming else ""

    def root_is_sparse(self) -> bool:
        return self._is_sparse(self._root)

    def find_field(self, field: Field) -> str | None:
        """The column of a field's own name, under the root if it is there."""
        under_root = self._find(field, f"{self._root}.{field.name}") if self._root else None
        return under_root or self._find(field, field.name)

    def find_given(self, field: Field, name: str) -> str:
        """The column of a name that the caller gave. In rows it may be null throughout."""
        found = self._find(field, name)
        if found is None and not self._is_sparse(name.rpartition(".")[0]):
            raise hints.not_a_column(field, name, self._all_names)
        return name if found is None else found

    def doubts_of_root(self) -> list[Doubt]:
        near = self._near_prefixes(self._root)
        return [Doubt("near miss of root", CREATED_AT, self._root, other) for other in near]

    def look_alikes(self, field: Field, found: str | None, created_at: str) -> Iterator[Doubt]:
        """The doubts about a field that the schema does not name."""
        if field is ID:
            return
        for prefix in dict.fromkeys(["", self._root, created_at.rpartition(".")[0]]):
            for last, other in self._under(prefix):
                if other != found and looks_like(last, field, self._in_add):
                    yield Doubt("second name" if found else "look-alike", field, found or "", other)

    def doubts_of_given(self, field: Field, name: str, found: str) -> Iterator[Doubt]:
        # Tenants must never be pooled, whatever the caller spelt out.
        # Nor may a drawer be stored without the text or the vector that it was meant to have.
        must_be_there = field is PER or (self._in_add and field in (GROUP, CONTENT, VECTOR))
        if found not in self._names:
            for other in self._near(name):
                yield Doubt("near miss", field, name, other)
            if must_be_there:
                yield Doubt("absent", field, name)
        elif not settles_spellings(field, name):
            for other in spellings(name, self._names):
                if other != found:
                    yield Doubt("second name", field, found, other)

    def unread(self, read: set[str]) -> Iterator[Unread]:
        """The names that are not `read`, and lie in no column that is."""
        naming = self._naming or Naming()
        turned_off = [field for field, name in naming.names if name is False]
        steps = (folded(prefix).split(".") for prefix in naming.prefixes)
        holders = {".".join(path[:end]) for path in steps for end in range(1, len(path) + 1)}
        for name in self._all_names:
            if not isinstance(name, str):
                yield Unread(name, "", False, False)
                continue
            prefix, _, last = name.rpartition(".")
            is_nested = folded(prefix) in holders
            is_in_read_column = is_nested and any(name.startswith(f"{other}.") for other in read)
            if name not in read and not is_in_read_column:
                key = last if is_nested else name
                is_off = any(looks_like(key, field, True) for field in turned_off)
                yield Unread(name, key, is_nested, is_off, folded(name) in holders)

    def _find(self, field: Field, name: str) -> str | None:
        """The column with exactly this name, or else the one that spells it another way."""
        found = [name] * self._names.count(name) or spellings(name, self._names)
        if len(found) > 1:
            raise hints.ambiguous(field, found, self._naming)
        return found[0] if found else None

    def _is_sparse(self, prefix: str) -> bool:
        return "" in self._sparse or folded(prefix) in self._sparse

    def _under(self, prefix: str) -> list[tuple[str, str]]:
        """The names directly under a prefix, each with its whole path."""
        paths = [(path, *path.rpartition(".")) for path in self._names]
        return [(last, path) for path, before, _, last in paths if folded(before) == folded(prefix)]

    def _near(self, name: str) -> list[str]:
        """The columns that the caller may have meant by a name that no column has."""
        prefix, _, last = name.rpartition(".")
        return [
            *(path for sibling, path in self._under(prefix) if is_typo(sibling, last)),
            *(f"{other}.{last}" for other in self._near_prefixes(prefix)),
            *(spellings(f"{self._root}.{name}", self._names) if self._root else ()),
        ]

    def _near_prefixes(self, prefix: str) -> list[str]:
        if not prefix or self._under(prefix) or spellings(prefix, self._names):
            return []
        return [name for name in self._names if is_typo(name, prefix)]
