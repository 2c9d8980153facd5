"""The arguments of the calls that only a store has, as `drawer_store/queries.rs` reads them."""

from typing import Literal, NamedTuple

from .._inputs.times import Moment
from .._kernels.blends import Blend


class AddArguments(NamedTuple):
    replace: bool
    skip: Literal["id", "content"] | None
    now: int
    inherited_key: str | None
    """A key of the metadata whose value a row takes over from the drawer that it replaces."""


class RecallArguments(NamedTuple):
    text: str | None
    k: int
    min_score: float
    moment: Moment
    blend: Blend
    keyword_weight: float
    diversity: float
    explain: bool


class ListArguments(NamedTuple):
    limit: int
    now: int
    history: bool
    oldest_first: bool
    after: str | None
