"""Columns are read where they lie, and running out of memory is an error like any other."""

import sys

import pytest
from support.memory import FRESH_PAGES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's counts and limits")


@pytest.mark.parametrize(
    "held", ["table, frame, zoned, pl.DataFrame(table), pa.table(table)", "ids_as_a_range"]
)
def test_typed_columns_are_not_copied(run_python, held):
    script = f"""
        import dwindle, numpy as np, pandas as pd, polars as pl, pyarrow as pa
        from support.memory import peak_growth

        def forms(rows):
            numbers = np.arange(rows)
            table = dict(id=numbers, created_at=numbers.view("M8[us]"), access_count=numbers)
            table["importance"] = numbers / rows
            frame = pd.DataFrame(table)
            zoned = frame.assign(created_at=frame.created_at.dt.tz_localize("UTC"))
            ids_as_a_range = frame.drop(columns="id").rename_axis("id")
            return [{held}]

        for form in forms(500_000):  # loads the code and starts the threads
            dwindle.rank(form, 1)
        rows = 2_000_000
        for place, form in enumerate(forms(rows)):
            assert peak_growth(lambda: dwindle.rank(form, 1)) < rows, place
            assert dwindle.rank(form, 1).ids == [rows - 1]
        as_lists = dict(created_at=[1.7e9] * rows)
        assert peak_growth(lambda: dwindle.rank(as_lists, 1)) > rows, "Rust's copy goes unseen"
    """
    run_python(script, **FRESH_PAGES)


def test_broadcasting_copies_no_input(run_python):
    script = """
        import dwindle, numpy as np
        from support.memory import peak_growth

        config, bases, ages = dwindle.DecayConfig(), np.full((2000, 1), 0.8), np.full(2000, 90.0)
        out = np.ones((2000, 2000), np.float32)
        config.effective_importance(bases[:300], ages, out=out[:300])
        assert peak_growth(lambda: config.effective_importance(bases, ages, out=out)) < out.size / 2
        assert (out == np.float32(0.4)).all()
        assert peak_growth(lambda: config.effective_importance(bases, ages)) > out.size
    """
    run_python(script, **FRESH_PAGES)


@pytest.mark.parametrize("rows", ["[row]", "[dict(payload=row)]"])
def test_a_table_of_many_chunks_under_a_memory_cap(run_python, rows):
    script = f"""
        import resource, dwindle, pyarrow as pa
        from stress.harness import memory

        row, schema = dict(id="a", created_at=1.7e9), dwindle.Schema(root="payload")
        batch = pa.RecordBatch.from_pylist({rows})
        table, refusals = pa.Table.from_batches([batch] * 20_000), 0
        dwindle.rank(table[:2], schema=schema)
        for spare in range(2**18, 2**29, 5 * 2**20):
            resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + spare, -1))
            try:
                best = dwindle.rank(table, schema=schema)
                break
            except MemoryError:
                refusals += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(len(best), refusals > 0)
    """
    assert run_python(script, MALLOC_ARENA_MAX="1", **FRESH_PAGES).stdout == "10 True\n"
