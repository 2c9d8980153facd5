"""SIMD levels, threads, forks, the GIL and what importing does."""

import os
import re
import sys
import threading

import dwindle
import numpy as np
import pytest
from dwindle import DecayConfig, InputError
from support import KERNELS, THREADED_ROWS, refused

LEVELS = ["baseline", "sse4.2", "avx2", "avx512", "neon"]


@pytest.mark.parametrize("level", LEVELS)
def test_every_level_agrees_with_the_oracle_at_every_length(run_python, level):
    code = "from support.every_level import *; everything(); print(dwindle.simd_level())"
    done = run_python(code, check=False, DWINDLE_SIMD=level)
    if re.search(r"InputError: DWINDLE_SIMD", done.stderr):
        assert level not in ("baseline", dwindle.simd_level())
        pytest.skip(f"this CPU lacks {level}")
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == level


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DWINDLE_SIMD", "mmx"),
        ("DWINDLE_SIMD", "avx2" if dwindle.simd_level() == "neon" else "neon"),
        ("DWINDLE_NUM_THREADS", "0"),
        ("DWINDLE_NUM_THREADS", "many"),
    ],
)
def test_a_bad_variable_is_a_clear_error_at_import(run_python, variable, value):
    last_line = run_python("import dwindle", check=False, **{variable: value}).stderr.split("\n")[
        -2
    ]
    assert "InputError" in last_line
    assert variable in last_line
    assert value in last_line


def test_level_and_version_are_text():
    assert dwindle.simd_level() in LEVELS
    assert re.fullmatch(r"\d+\.\d+\.\d+.*", dwindle.__version__)


def test_threads_are_set_by_variable_and_by_call(run_python, set_threads):
    code = "import dwindle; print(dwindle.get_num_threads())"
    assert run_python(code, DWINDLE_NUM_THREADS="5").stdout.strip() == "5"
    set_threads(np.int64(3))
    assert dwindle.get_num_threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_default_to_the_cpus_that_the_process_may_use(run_python):
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import dwindle
print(dwindle.get_num_threads())
"""
    assert run_python(code).stdout.strip() == "1"


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", None])
def test_a_bad_thread_count_changes_nothing(set_threads, count):
    set_threads(2)
    with refused("n"):
        set_threads(count)
    assert dwindle.get_num_threads() == 2


def test_far_more_threads_than_cpus_still_work(set_threads):
    set_threads(10**6)
    assert (DecayConfig().factor(np.full(THREADED_ROWS, 90.0)) == 0.5).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_threads(run_python):
    assert run_python("from support.every_level import *; in_forked_child()").returncode == 0


@pytest.mark.parametrize("method", ["factor", "top_k"])
def test_large_calls_release_the_gil(method):
    """With forced switches off, another thread runs only if the call lets go of the GIL."""
    ages = np.ones(2_000_000, np.float32)
    out = np.empty_like(ages)
    config, ran, start = DecayConfig(), [], threading.Event()
    calls = {
        "factor": lambda: config.factor(ages, out=out),
        "top_k": lambda: config.top_k(ages, ages, k=1),
    }
    calls[method]()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    try:
        other.start()
        start.set()
        for _ in range(500):
            if not ran:
                calls[method]()
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_can_share_a_config_and_its_inputs(rng):
    kernel = KERNELS["importance"]
    columns = kernel.draw(rng, THREADED_ROWS)
    expected, agreed = kernel(**columns), []

    def work():
        agreed.extend(np.array_equal(kernel(**columns), expected) for _ in range(5))

    workers = [threading.Thread(target=work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert agreed == [True] * 20


@pytest.mark.parametrize("rows", [100, THREADED_ROWS])
def test_the_float_control_mode_is_the_same_on_return(rows):
    def subnormals_survive():
        return (np.float32([2.0**-126]) / np.float32(4) * np.float32(4))[0] == 2.0**-126

    ages = np.linspace(100, 200, rows)
    DecayConfig(1).factor(ages)
    assert subnormals_survive()
    DecayConfig(1).top_k(1.0, ages, k=3)
    assert subnormals_survive()
    ages[-1] = np.nan
    with pytest.raises(InputError):
        DecayConfig(1).factor(ages)
    assert subnormals_survive()


def test_import_loads_no_table_library(run_python):
    code = """
import sys, dwindle
dwindle.DecayConfig().factor([1, 2])
dwindle.rank([{"created_at": "2026-01-01"}])
print(*{"pandas", "polars", "pyarrow"} & set(sys.modules))
"""
    assert run_python(code).stdout.strip() == ""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "call",
    [
        "config.factor(ages)",
        "config.factor([0.0, 90.0])",
        "config.factor(ages, out=out)",
        "config.top_k(1, ages, k=1)",
        "config.age_days(['2026-01-01'])",
        "rank([{'created_at': 1.7e9}])",
        "score({'created_at': ages + 1.7e9})",
        "tracker.to_columns()",
    ],
)
def test_ctrl_c_in_the_first_array_call_of_a_process(run_python, call):
    """Each child is interrupted at another of the Python functions that the call runs."""
    script = f"""
        import itertools, os, sys, numpy as np
        from dwindle import DecayConfig, RewardTracker, rank, score
        config, tracker = DecayConfig(), RewardTracker()
        ages, out = np.ones(2), np.ones(2, np.float32)

        def interrupted_at(place):
            calls = itertools.count()
            def interrupt(frame, event, _):
                if event == "call" and next(calls) == place:
                    raise KeyboardInterrupt
            sys.setprofile(interrupt)
            try:
                {call}
                return False
            except KeyboardInterrupt:
                {call}
                return True
            finally:
                sys.setprofile(None)

        for place in range(60):
            if not os.fork():
                os._exit(0 if interrupted_at(place) else 7)
            if status := os.waitstatus_to_exitcode(os.wait()[1]):
                assert status == 7 and place > 0
                break
    """
    assert run_python(script, OPENBLAS_NUM_THREADS="1").stderr == ""
