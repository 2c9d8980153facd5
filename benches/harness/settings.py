"""What run.py tells the processes that it starts."""

import os

THREADS = int(os.environ.get("BENCH_THREADS", 2))
SHRINK = int(os.environ.get("BENCH_SHRINK", 1))
SECONDS_PER_RACE = float(os.environ.get("BENCH_SECONDS", 2))
# Whether the run only checks that every benchmark works, and so calls each contender just twice.
IS_CHECK = "BENCH_CHECK" in os.environ
