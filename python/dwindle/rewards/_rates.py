"""The registry of discount rates."""

from collections.abc import Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .._config import instance
from .._errors import refuse
from .._inputs.cells import plain
from .._inputs.checks import quantity, text
from .._inputs.columns import unwrap
from .._public import public


@public
class DomainRates(MutableMapping[str, float]):
    """Discount rates by domain: a mapping that checks what is put in it.

    >>> rates = DomainRates({"health": 0.25})
    >>> rates.rate_for("career")
    0.1
    >>> rates.rate_for(["health", "career"])
    array([0.25, 0.1 ], dtype=float32)
    """

    def __init__(self, rates: Mapping[str, float] | None = None, *, default: float = 0.1) -> None:
        self.default = default
        self._rates: dict[str, float] = {}
        if rates is not None:
            for domain, rate in instance("rates", rates, Mapping).items():
                self._rates[text("rates", domain)] = quantity("rates", rate)

    @property
    def default(self) -> float:
        """The rate of every domain that has none of its own."""
        return self._default

    @default.setter
    def default(self, rate: float) -> None:
        self._default = quantity("default", rate)

    @overload
    def rate_for(self, domain: str | None) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def rate_for(self, domain: object) -> NDArray[np.float32]: ...

    def rate_for(self, domain: object) -> float | NDArray[np.float32]:
        """One domain's rate, or a float32 array for a column. A null takes the default too."""
        if isinstance(domain, str):
            return self._rates.get(domain, self._default)
        column = unwrap(domain, "domain")
        whole, cells = column.joined(), column.cells()
        if not whole.ndim:
            return self._rate_of_cell(cells[0], None)
        known, default = self._rates.get, self._default
        rates = [
            known(cell, default) if type(cell) is str else self._rate_of_cell(cell, row)
            for row, cell in enumerate(cells)
        ]
        return np.array(rates, np.float32).reshape(whole.shape)

    def _rate_of_cell(self, cell: object, row: int | None) -> float:
        domain = plain(cell)
        if not isinstance(domain, str | None):
            raise refuse("domain", cell, "is not text; give domains as str", row)
        return self._default if domain is None else self.rate_for(domain)

    def update(self, other: Any = (), /, **rates: float) -> None:
        """As `dict.update`, except that one bad entry leaves every rate as it was."""
        try:
            given = dict(other, **rates)
        except (TypeError, ValueError) as error:
            raise refuse("rates", other, "is not a mapping; give domains and rates") from error
        self._rates.update(DomainRates(given)._rates)

    def __getitem__(self, domain: str) -> float:
        if not isinstance(domain, str):
            raise KeyError(domain)
        return self._rates[domain]

    def __setitem__(self, domain: str, rate: float) -> None:
        self._rates[text("domain", domain)] = quantity("rate", rate)

    def __delitem__(self, domain: str) -> None:
        if domain not in self:
            raise KeyError(domain)
        del self._rates[domain]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rates)

    def __len__(self) -> int:
        return len(self._rates)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DomainRates) and other.default != self.default:
            return False
        return super().__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), default=self._default), (self._rates,)

    def __repr__(self) -> str:
        return f"DomainRates({self._rates!r}, default={self._default!r})"
