"""Reads the table or rows that `add_many` is given."""

from .._inputs.times import NO_SETTINGS
from .._native import Gathered
from .._table.fields import RECORD
from .._table.reader import read
from .._table.request import Reading, Request

_RECORDS = Reading(tuple(RECORD.values()), (RECORD["key"], RECORD["source"]), "records")


def read_records(records: object) -> Gathered:
    gathered = Gathered(NO_SETTINGS, _RECORDS.required)
    read(records, Request(_RECORDS), gathered)
    return gathered
