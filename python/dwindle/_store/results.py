"""What `recall` and `list` give."""

from dataclasses import dataclass
from typing import Any

from .._drawers import Drawer
from .._public import public
from .._ranking import Ranking


@public
class RecallResult(Ranking):
    """A `Ranking` with `drawers`: the whole `Drawer`s, in the same order."""

    __slots__ = ("drawers",)
    drawers: list[Drawer]

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns of a `Ranking` as plain lists, and each drawer's content and metadata."""
        return super().to_dict() | {
            "content": [drawer.content for drawer in self.drawers],
            "metadata": [drawer.metadata for drawer in self.drawers],
        }


@public
@dataclass(frozen=True)
class Page:
    """One page of a listing. `next` is None on the last page, and otherwise the next `after=`."""

    drawers: list[Drawer]
    next: str | None
