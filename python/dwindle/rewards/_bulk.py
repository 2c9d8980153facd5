"""Many rewards at once, in and out."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.from_numpy import objects
from .._native import Column
from .._table.records import Records, read_records
from . import _labels
from ._rates import DomainRates
from ._results import Reward

DEFAULT_DOMAIN = "general"


def new_ids(count: int) -> list[str]:
    return os.urandom(16 * count).hex(" ", 16).split()


def read_rewards(rewards: object, rates: DomainRates) -> tuple[dict[str, Any], NDArray[np.int64]]:
    """Complete columns, and the caller's number for each row."""

    def read(records: Records) -> dict[str, Any]:
        labels, amounts, delays = (
            records.texts("label", keep_blank=True),
            records.numbers("amount"),
            records.numbers("delay"),
        )
        domains = [domain or DEFAULT_DOMAIN for domain in records.texts("domain")]
        given, ids = records.numbers("discount_rate"), records.texts("id")
        if (absent := ids.count(None)) == len(ids):
            ids = new_ids(absent)
        elif absent:
            fresh = iter(new_ids(absent))
            ids = [id or next(fresh) for id in ids]
        if (unrated := given != given).any():
            given = np.where(unrated, rates._of_column(Column(domains)), given)
        return {
            "ids": ids,
            "labels": labels,
            "domains": domains,
            "amounts": amounts,
            "delays": delays,
            "rates": given,
        }

    return read_records(
        rewards, "rewards", ("label", "amount", "delay"), ("domain", "discount_rate", "id"), read
    )


def to_columns(found: dict[str, Any], threshold: float) -> dict[str, NDArray[Any]]:
    """Every field of `Reward`, from those that the book gives."""
    found |= {name: objects(found[name]) for name in ("id", "label", "domain")}
    found["value_label"] = _labels.value_labels(found["value_ratio"])
    found["impulsivity_label"] = _labels.impulsivity_labels(found["discount_rate"])
    found["worth_waiting"] = found["value_ratio"] >= threshold
    return {field: found[field] for field in Reward.__dataclass_fields__}
