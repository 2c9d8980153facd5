"""The rules that every kernel method shares: shapes, containers, `out=` and bad values."""

import array
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, InputError
from support import FORWARD, METHODS, THREADED_ROWS, assert_same_bits, each, oracle, refused

DECAY = DecayConfig(10)
methods = each("kernel", METHODS)
# Whole blocks are converted and checked by another loop than a short one.
OVER_TWO_BLOCKS = 2100


def misaligned(values, dtype):
    values = np.asarray(values, dtype)
    return np.frombuffer(bytearray(b"\0" + values.tobytes()), dtype, offset=1)


def read_only(values):
    values = np.array(values)
    values.flags.writeable = False
    return values


def in_chunks(values):
    return np.split(values, [len(values) // 2, len(values) // 2])


@each("kernel", FORWARD)
def test_numbers_give_a_float_computed_in_float64(rng, kernel):
    for _ in range(20):
        row = {name: column.item() for name, column in kernel.draw(rng, 1).items()}
        row = {name: v if v.is_integer() else v * (1 - 1e-9) for name, v in row.items()}
        found = kernel(**row)
        assert type(found) is float
        assert found == pytest.approx(kernel.expected(**row, narrow=oracle.exact), 1e-12, 1e-15)


@pytest.mark.parametrize(
    "scalar",
    [int, float, np.int8, np.uint64, np.float16, np.float32, np.longdouble, np.array, Fraction],
)
def test_every_kind_of_scalar_is_a_number(scalar):
    found = DECAY.factor(scalar(3))
    assert type(found) is float
    assert found == DECAY.factor(3.0)


@pytest.mark.parametrize(
    "shapes",
    [
        [(1,), (), ()],
        [(), (1,), (1,)],
        [(5,), (1,), ()],
        [(3, 1), (4,), ()],
        [(2, 1, 3), (4, 1), (1,)],
        [(1, 1), (5,), ()],
        [(1, 1, 1), (), (1,)],
        [(0,), (), (1,)],
        [(3, 0), (3, 1), ()],
        [(1,) * 20 + (2,), (2,), ()],
    ],
    ids=str,
)
def test_arguments_broadcast_as_in_numpy(rng, shapes):
    arguments = [rng.uniform(0, 0.5, shape) for shape in shapes]
    stretched = np.broadcast_arrays(*arguments)
    expected = DECAY.effective_importance(*(np.float32(a).flatten() for a in stretched))
    assert_same_bits(DECAY.effective_importance(*arguments), expected.reshape(stretched[0].shape))


@methods
def test_a_number_stands_for_a_column_of_it(rng, kernel):
    columns = kernel.draw(rng, 40)
    for name in list(columns) if len(columns) > 1 else []:
        value = columns[name].item(0)
        full = kernel(**columns | {name: np.full(40, value, np.float32)})
        assert_same_bits(kernel(**columns | {name: value}), full)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "g"]
)
def test_every_real_dtype_in_either_byte_order(rng, dtype, order):
    ages = rng.uniform(0, 127, OVER_TWO_BLOCKS).astype(order + dtype)
    assert_same_bits(DECAY.factor(ages), DECAY.factor(ages.astype(np.float32)))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_the_extremes_of_each_integer_type(dtype):
    ages = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max] * (OVER_TWO_BLOCKS // 2), dtype)
    config = DecayConfig(curve="hyperbolic")
    assert_same_bits(config.factor(ages), config.factor(ages.astype(np.float32)))


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
def test_the_greatest_byte_and_negative_integers_keep_their_values(dtype):
    counts = np.full(OVER_TWO_BLOCKS, 255, dtype)
    config = DecayConfig(access_boost=1 / 1024)
    assert (config.accumulated_boost(counts) == 255 / 1024).all()
    if counts.dtype.kind == "i":
        counts[1500] = -1
        with refused("access_count", 1500):
            config.accumulated_boost(counts)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple of NumPy scalars": tuple,
    "decimals": lambda v: [Decimal(x) for x in v.tolist()],
    "objects": lambda v: v.astype(object),
    "array.array": lambda v: array.array("d", v),
    "memoryview": memoryview,
    "strided": lambda v: np.repeat(v, 3)[::3],
    "reversed": lambda v: v[::-1].copy()[::-1],
    "misaligned float32": lambda v: misaligned(v, np.float32),
    "misaligned float64": lambda v: misaligned(v, np.float64),
    "record field": lambda v: np.rec.fromarrays([v.astype("u1"), v])["f1"],
    "read-only": read_only,
    "masked": lambda v: np.ma.masked_array(v, False),
    "pandas": lambda v: pd.Series(v, index=np.arange(len(v))[::-1]),
    "pandas index": pd.Index,
    "pandas nullable": lambda v: pd.Series(v, dtype="Float64"),
    "pandas arrow": lambda v: pd.Series(v, dtype="float64[pyarrow]"),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas sparse": pd.arrays.SparseArray,
    "polars": pl.Series,
    "polars chunked": lambda v: pl.concat(map(pl.Series, in_chunks(v)), rechunk=False),
    "arrow": pa.array,
    "arrow sliced": lambda v: pa.array([None, *v.tolist(), None])[1:-1],
    "arrow chunked": lambda v: pa.chunked_array(in_chunks(v)),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
}


@each("container", CONTAINERS)
@pytest.mark.parametrize("rows", [1, 37, 13_001])
def test_every_container_equals_a_clean_float32_array(rng, container, rows):
    base, ages = rng.random(rows), rng.uniform(0, 50, rows)
    expected = DECAY.effective_importance(np.float32(base), np.float32(ages))
    given = container(ages)
    assert_same_bits(DECAY.effective_importance(base, given), expected)
    assert_same_bits(DECAY.top_k(base, given, k=1).scores, expected.max(keepdims=True))


def test_columns_chunked_differently_line_up(rng):
    base, ages = rng.random(30_000), rng.uniform(0, 50, 30_000)
    chunked = [
        pa.chunked_array(np.split(base, [5000, 5001, 20_000])),
        pa.chunked_array(np.split(ages, [0, 16_385])),
    ]
    assert_same_bits(DECAY.effective_importance(*chunked), DECAY.effective_importance(base, ages))
    assert list(DECAY.top_k(*chunked, k=50)) == list(DECAY.top_k(base, ages, k=50))


def test_results_and_rows_are_in_c_order(rng):
    ages = np.asfortranarray(rng.uniform(0, 50, (3, 4)))
    assert_same_bits(DECAY.factor(ages), DECAY.factor(ages.flatten()).reshape(3, 4))
    ages[2, 0] = ages[1, 3] = np.nan
    with refused("age_days", 7):
        DECAY.factor(ages)


@each(
    "empty",
    {
        "list": [],
        "pandas": pd.Series([], dtype=object),
        "polars": pl.Series([]),
        "arrow": pa.chunked_array([], pa.float64()),
    },
)
def test_an_empty_column_gives_an_empty_result(empty):
    assert_same_bits(DECAY.factor(empty), np.float32([]))


@methods
def test_out_is_filled_and_returned_and_inputs_are_unchanged(rng, kernel):
    columns = {name: column.reshape(3, 11) for name, column in kernel.draw(rng, 33).items()}
    before = {name: column.copy() for name, column in columns.items()}
    padded = np.full((5, 11), -1, np.float32)
    out = padded[1:4]
    assert kernel(**columns, out=out) is out
    assert_same_bits(out, kernel(**before))
    assert (padded[[0, 4]] == -1).all()
    for name, column in columns.items():
        assert_same_bits(column, before[name])


BAD_OUTS = {
    "float64": lambda: np.zeros(6),
    "int32": lambda: np.zeros(6, np.int32),
    "short": lambda: np.zeros(5, np.float32),
    "long": lambda: np.zeros(7, np.float32),
    "other shape": lambda: np.zeros((1, 6), np.float32),
    "strided": lambda: np.zeros(12, np.float32)[::2],
    "reversed": lambda: np.zeros(6, np.float32)[::-1],
    "byte-swapped": lambda: np.zeros(6, np.dtype(np.float32).newbyteorder()),
    "misaligned": lambda: misaligned([0] * 6, np.float32),
    "read-only": lambda: read_only(np.zeros(6, np.float32)),
    "list": lambda: [0.0] * 6,
    "pandas": lambda: pd.Series(np.zeros(6, np.float32)),
}


@each("make", BAD_OUTS)
def test_a_bad_out_is_refused_before_any_write(make):
    out = make()
    with refused("out"):
        DECAY.factor(np.ones(6), out=out)
    assert not np.any(out)


def test_out_must_be_in_c_order_and_of_the_result_shape():
    with refused("out"):
        DECAY.factor(np.ones((2, 3)), out=np.zeros((2, 3), np.float32, order="F"))
    with refused("out"):
        DECAY.factor(1.0, out=np.zeros(3, np.float32))


@each(
    "view",
    {
        "itself": lambda memory: memory[:6],
        "shifted": lambda memory: memory[5:11],
        "strided": lambda memory: memory[::2],
        "reversed": lambda memory: memory[5::-1],
        "other dtype": lambda memory: memory.view(np.float64),
        "one element": lambda memory: memory[2:3],
        "0-d": lambda memory: memory[2:3].reshape(()),
        "memoryview": lambda memory: memoryview(memory[:6]),
        "masked": lambda memory: np.ma.masked_array(memory[:6]),
        "pandas": lambda memory: pd.Series(memory[:6], copy=False),
        "arrow": lambda memory: pa.array(memory[:6]),
    },
)
def test_an_out_that_overlaps_an_input_is_refused(view):
    memory = np.ones(12, np.float32)
    with refused("out"):
        DECAY.effective_importance(np.ones(6), view(memory), out=memory[:6])
    assert (memory == 1).all()


def test_out_may_sit_beside_an_input_and_inputs_may_be_one_array():
    memory = np.full(12, 10, np.float32)
    ages = memory[6:]
    assert DECAY.factor(ages, half_life_days=ages, out=memory[:6]).tolist() == [0.5] * 6


NEVER_VALID = [math.nan, math.inf, -math.inf, 1e39, -1e39]
OUT_OF_RANGE = {
    "accumulated_boost": [-0.1],
    "half_life_days": [0, -1],
    "access_count": [-1, 0.5],
    "confirmation_count": [-1, 2.5],
    "contributor_count": [-1, 1.5],
    "source": [-1, 5, 0.5],
    "amount": [-1],
    "delay": [-1],
    "rate": [-1],
    "min_value": [-1],
}


@methods
@pytest.mark.parametrize("rows", [300, OVER_TWO_BLOCKS])
def test_a_bad_value_is_refused_in_every_argument(rng, kernel, rows):
    columns = kernel.draw(rng, rows)
    numbers = {name: column.item(0) for name, column in columns.items()}
    for name in columns:
        for value in NEVER_VALID + OUT_OF_RANGE.get(name, []):
            if (name, value) == ("half_life_days", math.inf):
                continue
            for others in (numbers, columns):
                with refused(name):
                    kernel(**others | {name: value})
            for row in (0, 17, rows // 2, rows - 1):
                for end in (row + 2, rows):
                    column = columns[name].astype(np.float64)
                    column[row:end] = value
                    with refused(name, row):
                        kernel(**columns | {name: column})


@each(
    "column",
    {
        "None": [1, 2, None, None],
        "NA": [1, 2, pd.NA, 4],
        "masked constant": [1, 2, np.ma.masked, 4],
        "masked floats": np.ma.masked_array([1.0, 2, 3, 4], [0, 0, 1, 1]),
        "masked integers": np.ma.masked_array([1, 2, 3, 4], [0, 0, 1, 0]),
        "masked objects": np.ma.masked_array([1, 2, 3, 4], [0, 0, 1, 0], object),
        "list of masked arrays": [np.ma.ones(2), np.ma.masked_array([3.0, 4], [1, 0])],
        "pandas Int64": pd.Series([1, 2, None, 4], dtype="Int64"),
        "pandas boolean": pd.Series([True, False, None], dtype="boolean"),
        "pandas arrow": pd.Series([1, 2, None, 4], dtype="int64[pyarrow]"),
        "pandas categorical": pd.Categorical([1, 2, None, 4]),
        "polars integers": pl.Series([1, 2, None, 4]),
        "polars floats": pl.Series([1.0, 2, None, 4]),
        "arrow": pa.chunked_array([[1], [2, None]]),
        "arrow dictionary": pa.array([1, 2, None]).dictionary_encode(),
        "huge integer": [1, 2, 10**400],
        "text": [1, 2, "three"],
        "complex": [1, 2, 3j],
    },
)
@pytest.mark.filterwarnings("ignore:Warning. converting a masked element")
def test_a_null_or_a_non_number_is_refused_at_its_row(column):
    with refused("age_days", 2):
        DECAY.factor(column)


@pytest.mark.parametrize("value", [None, pd.NA, np.ma.masked, "3", 1j, 10**400, {1: 2}, object])
def test_a_single_non_number_is_refused(value):
    with refused("age_days"):
        DECAY.factor(value)


@pytest.mark.parametrize("value", [[[1, 2], [3]], np.array([1j]), np.array(["2026"], "M8[D]")])
def test_an_array_of_non_numbers_is_refused(value):
    with pytest.raises(InputError, match="age_days"):
        DECAY.factor(value)


def test_the_row_is_a_position_in_the_argument_and_not_in_the_result():
    with refused("base", 1):
        DECAY.effective_importance([[0.5], [np.nan]], [1, 2, 3])
    with refused("base", 0):
        DECAY.effective_importance([np.nan], [1, 2, 3])
    with refused("age_days", 9001):
        DECAY.factor(pa.chunked_array([np.ones(9000), [1, None] * 4000]))


def test_a_bad_value_is_refused_even_if_the_result_is_empty():
    with refused("base"):
        DECAY.effective_importance(np.nan, [])
    with refused("base", 0):
        DECAY.effective_importance([np.nan], [])


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_bad_row_is_reported_whichever_thread_finds_it(set_threads, threads):
    set_threads(threads)
    ages = np.ones(THREADED_ROWS, np.float32)
    for row in (THREADED_ROWS - 1, 300_000, 16_384, 255):
        ages[row] = np.nan
        with refused("age_days", row):
            DECAY.factor(ages)
        with refused("age_days", row):
            DECAY.top_k(0.5, ages, k=1)


def test_lengths_must_match():
    with refused("age_days", match=r"3.*2|2.*3"):
        DECAY.effective_importance([1, 1], [1, 2, 3])
    with refused("half_life_days"):
        DECAY.factor([1, 2], half_life_days=[])
