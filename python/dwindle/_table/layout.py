"""The column behind each field of one table, and those that look as if they were meant to be."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from .names import find_field, is_typo, resembles, spellings, unmarked
from .schema import FIELDS, Naming

Nested: TypeAlias = tuple[tuple[str, tuple[object, ...]], ...]
"""The names under each of a schema's prefixes."""


class Suspect(NamedTuple):
    """A column that is not read, and the warning about it."""

    name: str
    message: str
    rival: str | None = None
    """The column that is read instead. Only a row that has `name` without it is worth a warning."""


class Layout(NamedTuple):
    columns: dict[str, str]
    """The name behind each wanted field that has one."""
    suspects: tuple[Suspect, ...]


@functools.lru_cache(maxsize=256)
def find_layout(
    naming: Naming,
    wanted: tuple[str, ...],
    named: tuple[tuple[str, str], ...],
    names: tuple[object, ...],
    nested: Nested,
) -> Layout:
    """`named` has the call's own arguments that name a column, such as `relevance`."""
    given, under = dict(zip(FIELDS, naming.names, strict=True)), dict(nested)
    columns = {}
    for field in wanted:
        name, advice = given[field], f"name one with Schema({field}=...)"
        if (
            name is None
            and naming.root
            and (inner := find_field(field, under[naming.root], advice))
        ):
            name = f"{naming.root}.{inner}"
        name = find_field(field, names, advice) if name is None else name
        if isinstance(name, str):
            columns[field] = name

    paths = {"": _paths("", names)} | {prefix: _paths(prefix, inner) for prefix, inner in nested}
    in_use = {*columns.values(), *filter(None, naming.names), *(name for _, name in named)}
    beside = (given["created_at"] or "").rpartition(".")[0]
    suspects: list[Suspect] = []
    for field in wanted:
        if isinstance(name := given[field], str):
            suspects += _near_misses(name, paths, f"Schema({field}=")
        elif name is None and field != "id":
            for prefix in dict.fromkeys(["", naming.root or "", beside]):
                suspects += _lookalikes(field, columns.get(field), prefix, paths[prefix], naming)
    if naming.root and not under[naming.root]:
        suspects += _near_misses(naming.root, paths, "Schema(root=")
    for argument, name in named:
        suspects += _near_misses(name, paths, f"{argument}=")
    return Layout(columns, tuple(s for s in suspects if not {s.name, unmarked(s.name)} & in_use))


def _paths(prefix: str, names: Sequence[object]) -> dict[str, str]:
    """Each name, with its path from the top."""
    return {name: f"{prefix}.{name}" if prefix else name for name in names if isinstance(name, str)}


def _near_misses(name: str, paths: dict[str, dict[str, str]], setting: str) -> Iterator[Suspect]:
    prefix, _, last = name.rpartition(".")
    siblings = paths.get(prefix, {})
    if name in paths[""] or last in siblings:
        return
    closing = ")" if "(" in setting else ""
    if prefix and not siblings and prefix not in paths[""]:  # the slip may be before the dot
        meant = next((top for top in paths[""] if is_typo(top, prefix)), None)
        siblings = {} if meant is None else {last: f"{meant}.{last}"}
    for sibling, path in siblings.items():
        if is_typo(sibling, last):
            fix = f"{setting}{path!r}{closing}"
            yield Suspect(
                path, f"no row has {name!r}, and {path!r} is not read; to read it, pass {fix}"
            )


def _lookalikes(
    field: str, found: str | None, prefix: str, paths: dict[str, str], naming: Naming
) -> Iterator[Suspect]:
    for name, path in paths.items():
        if not resembles(name, field) or path == found:
            continue
        ignore = f"or Schema({field}=False) to ignore it"
        if found is not None:
            problem = f"{field} is read from {found!r}, but some rows have {path!r} instead"
            advice = f"give every row one spelling, or pass Schema({field}={found!r}) to ignore it"
            yield Suspect(path, f"{problem}, which is not read; {advice}", found)
        elif prefix and not naming.root and spellings(field, [name]):
            fix = f"Schema(root={prefix!r}) or Schema({field}={path!r})"
            yield Suspect(path, f"{path!r} is not read; pass {fix} to read it, {ignore}")
        elif field != "created_at":
            fix = f"pass Schema({field}={path!r}) to read it, {ignore}"
            yield Suspect(path, f"{path!r} looks like {field}, but is not read; {fix}")
