"""What the stress scripts share. Run them from tests/, as `python -m stress.NAME SECONDS`."""

import argparse
import collections
import faulthandler
import itertools
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

STATM = Path("/proc/self/statm")
SECONDS_FOR_A_CASE = 60


def read_options(description, **sizes):
    """`sizes` are a script's own options, with their defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("seconds", type=float, help="how long to run")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--cases", type=int, help="stop sooner, after this many cases")
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    print("seed", options.seed, flush=True)
    return options


def cases(options):
    """Numbers the cases until time is up. One that hangs ends the process with a traceback."""
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    end = time.monotonic() + options.seconds
    for case in itertools.islice(itertools.count(), options.cases):
        if time.monotonic() > end:
            break
        signal.alarm(SECONDS_FOR_A_CASE)
        yield case
    signal.alarm(0)


def memory():
    """The bytes that this process has mapped, and those that are resident. Linux only."""
    return [int(pages) * os.sysconf("SC_PAGE_SIZE") for pages in STATM.read_text().split()[:2]]


def fuzz(options, check, spare_bytes=512 * 2**20):
    """Calls `check(rng)`, counts what it returns, and lists what it raises.

    Memory is capped, unless `spare_bytes` is None.
    """
    if spare_bytes is not None:
        cap = memory()[0] + spare_bytes
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    outcomes = collections.Counter()
    for case in cases(options):
        try:
            outcomes[check(random.Random(f"{options.seed} {case}"))] += 1
        except KeyboardInterrupt:
            break
        except BaseException as error:  # A Rust panic is no Exception.
            outcomes["FAULT"] += 1
            if outcomes["FAULT"] <= 30:
                print(f"case {case}: {error!r}", *getattr(error, "__notes__", ()), flush=True)
    print(outcomes.total(), "cases:", dict(sorted(outcomes.items())))
    sys.exit("FAULT" in outcomes)
