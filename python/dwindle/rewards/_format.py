"""A tracker as plain JSON values. docs/formats.md describes the format."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from .._config import reading_saved, require_version, saved_values
from .._errors import InputError, invalid_value
from .._inputs.checks import instance, quantity, text
from .._kernels.discount import DiscountConfig
from ._rates import DomainRates

Row: TypeAlias = tuple[str, str, float, float, str, float]
"""A reward's stored fields, in the order of `_REWARD_KEYS`."""

_VERSION = 1
_KEYS = ("format_version", "config", "default_rate", "domain_rates", "rewards")
_CONFIG_KEYS = ("time_unit", "worth_waiting_threshold", "prune_below")
_REWARD_KEYS = ("id", "label", "amount", "delay", "domain", "discount_rate")


def checked_row(
    id: object, label: object, amount: object, delay: object, domain: object, rate: object
) -> Row:
    return (
        text("id", id),
        text("label", label),
        quantity("amount", amount),
        quantity("delay", delay),
        text("domain", domain),
        quantity("discount_rate", rate),
    )


def write(config: DiscountConfig, rates: DomainRates, rows: Iterable[Row]) -> dict[str, Any]:
    return {
        "format_version": _VERSION,
        "config": {key: getattr(config, key) for key in _CONFIG_KEYS},
        "default_rate": rates.default,
        "domain_rates": dict(rates),
        "rewards": [dict(zip(_REWARD_KEYS, row, strict=True)) for row in rows],
    }


def read(saved: object) -> tuple[DiscountConfig, DomainRates, Iterable[Row]]:
    what = "the saved tracker"
    if isinstance(saved, Mapping) and "format_version" in saved:
        require_version(what, saved["format_version"], _VERSION)
    with reading_saved(what):
        _, settings, default, domains, rewards = saved_values("it", saved, _KEYS)
        config = DiscountConfig(*saved_values("config", settings, _CONFIG_KEYS))
        rates = DomainRates(instance("domain_rates", domains, Mapping), default=default)
        rows: dict[str, Row] = {}
        for position, reward in enumerate(instance("rewards", rewards, list, tuple)):
            try:
                row = checked_row(*saved_values("it", reward, _REWARD_KEYS))
            except InputError as error:
                raise InputError("rewards", f"is no reward: {error}", position) from error
            id = row[0]
            if id in rows:
                raise invalid_value("rewards", id, "repeats an id", position)
            rows[id] = row
    return config, rates, rows.values()
