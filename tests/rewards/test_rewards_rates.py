import copy
import math
import pickle
from collections.abc import MutableMapping

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DomainRates, InputError


def test_it_is_a_mutable_mapping_with_a_default():
    given = {"health": 0.25}
    rates = DomainRates(given, default=0)
    rates["career"] = 2
    del rates["health"]
    assert isinstance(rates, MutableMapping)
    assert (dict(rates), given) == ({"career": 2.0}, {"health": 0.25})
    assert (rates.rate_for("career"), rates.rate_for("health")) == (2, 0)
    assert DomainRates().rate_for(np.array("any")) == 0.1
    for unknown in ("health", 1, []):
        with pytest.raises(KeyError):
            rates[unknown]
        with pytest.raises(KeyError):
            del rates[unknown]


def test_copies_are_equal_and_apart():
    rates = DomainRates({"a": 1}, default=0.5)
    assert rates != DomainRates({"a": 1})
    for other in (copy.copy(rates), pickle.loads(pickle.dumps(rates))):
        assert other == rates == {"a": 1}
        other["b"] = 1
        assert "b" not in rates


@pytest.mark.parametrize(
    "column",
    [
        list,
        tuple,
        pd.Series,
        pd.Categorical,
        pl.Series,
        lambda cells: pl.Series(cells, dtype=pl.Categorical),
        pa.array,
        lambda cells: pa.chunked_array([cells[:1], cells[1:]]),
        lambda cells: np.ma.masked_equal([cell or "-" for cell in cells], "-"),
    ],
)
def test_a_column_of_domains(column):
    found = DomainRates({"a": 0.5, "記": 0}).rate_for(column(["a", "b", None, "記"]))
    np.testing.assert_array_equal(found, np.float32([0.5, 0.1, 0.1, 0]), strict=True)


def test_columns_keep_their_shape():
    rates = DomainRates({"a": 0.5}, default=1)
    assert rates.rate_for(np.array([["a"], ["b"]])).tolist() == [[0.5], [1]]
    assert rates.rate_for([]).dtype == np.float32


@pytest.mark.parametrize(("domains", "row"), [(["a", 3], 1), ([b"a"], 0), (3, None), ({"a"}, None)])
def test_domains_must_be_text(domains, row):
    with pytest.raises(InputError) as refused:
        DomainRates().rate_for(domains)
    assert (refused.value.argument, refused.value.row) == ("domain", row)


@pytest.mark.parametrize("bad", [-0.1, math.nan, math.inf, 1e39, None, "0.1"])
def test_bad_rates_change_nothing(bad):
    rates = DomainRates({"a": 1})
    for call in (
        lambda: DomainRates({"a": bad}),
        lambda: DomainRates(default=bad),
        lambda: rates.__setitem__("a", bad),
        lambda: rates.__setitem__(1, 1),
        lambda: rates.update({"a": 2}, b=bad),
        lambda: rates.update(bad),
        lambda: rates.setdefault("b", bad),
        lambda: setattr(rates, "default", bad),
    ):
        with pytest.raises(InputError):
            call()
    assert rates == DomainRates({"a": 1})
