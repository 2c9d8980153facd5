"""A short, seeded run of each script in stress/."""

import subprocess
import sys

import pytest
from support import TESTS


@pytest.mark.skipif(sys.platform != "linux", reason="measures and caps memory as Linux does")
@pytest.mark.parametrize(
    ("script", "cases"),
    [
        ("fuzz_timestamps", 4000),
        ("fuzz_terms", 500),
        ("fuzz_filters", 60),
        ("fuzz_index_files", 800),
        ("fuzz_drawer_stores", 300),
        ("fuzz_tables", 5),
        ("kill_stores", 18),
        ("soak", 2),
    ],
)
def test_a_short_run_finds_no_fault(script, cases):
    command = [sys.executable, "-m", f"stress.{script}", "200", "--seed=1", f"--cases={cases}"]
    done = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"\n{cases} " in done.stdout
