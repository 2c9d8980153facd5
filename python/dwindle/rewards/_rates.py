"""The registry of discount rates."""

from collections.abc import Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value
from .._inputs.checks import instance, quantity, text
from .._inputs.columns import to_column
from .._native import DomainTable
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
        self._table = DomainTable()
        """A native copy of the rates, which looks up whole columns and ignores case and spaces."""
        if rates is not None:
            for domain, rate in instance("rates", rates, Mapping).items():
                self._set(text("rates", domain), quantity("rates", rate))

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
        """One domain's rate, or a float32 array for a column of domains.

        A domain that is not listed is tried again without regard to case or surrounding spaces.
        One that is still not found, or is null, takes the default.
        """
        if isinstance(domain, str):
            rate = self._rates.get(domain)
            return self._table.get(domain, self._default) if rate is None else rate
        column = to_column(domain, "domain", as_cells=True)
        try:
            rates = self._table.get_all(column, self._default)
        except InputError as error:
            raise error if column.shape else InputError("domain", error._problem) from None
        return rates.astype(np.float32) if column.shape else float(rates)

    def _set(self, domain: str, rate: float) -> None:
        self._rates[domain] = rate
        self._table.set(domain, rate)

    def update(self, other: Any = (), /, **rates: float) -> None:
        """As `dict.update`, except that one bad entry leaves every rate as it was."""
        try:
            given = dict(other, **rates)
        except (TypeError, ValueError) as error:
            raise invalid_value(
                "rates", other, "is not a mapping; give domains and rates"
            ) from error
        for domain, rate in DomainRates(given).items():
            self._set(domain, rate)

    def __getitem__(self, domain: str) -> float:
        if not isinstance(domain, str):
            raise KeyError(domain)
        return self._rates[domain]

    def __setitem__(self, domain: str, rate: float) -> None:
        self._set(text("domain", domain), quantity("rate", rate))

    def __delitem__(self, domain: str) -> None:
        if domain not in self:
            raise KeyError(domain)
        del self._rates[domain]
        self._table.set(domain, None)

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
