"""Runs the benchmarks. A run at full size also rewrites RESULTS.md and the docs' figures."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import report

HERE = Path(__file__).parent
# Each runs in a process of its own: several peers fix their threads at import.
STAGES = [
    ("arrays", 2),
    ("arrays", 1),
    ("tables", 2),
    ("tenants", 2),
    ("streams", 2),
    ("small", 2),
    ("index", 2),
    ("live", 2),
    ("store", 2),
    ("recall", 2),
    ("memory", 2),
    ("langgraph", 2),
    ("search", 2),
    ("rewards", 2),
    ("confidence", 2),
    ("dask", 2),
]
HEADLINE_FILES = ["arrays", "tables", "small", "index"]
THREAD_VARIABLES = [
    "BENCH",
    "DWINDLE_NUM",
    "NUMBA_NUM",
    "NUMEXPR_NUM",
    "POLARS_MAX",
    "OMP_NUM",
    "OPENBLAS_NUM",
]
NOTHING_SELECTED = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="only these, such as index for bench_index.py")
    parser.add_argument("--quick", action="store_true", help="the headline jobs, in about a minute")
    parser.add_argument("-k", default="", metavar="EXPR", help="only these, as in pytest")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="N times fewer rows")
    parser.add_argument("--report", action="store_true", help="only redraw the kept results")
    options = parser.parse_args()

    trial = options.quick or options.shrink > 1
    kept = HERE / "results" / ("trial.json" if trial else "full.json")
    kept.parent.mkdir(exist_ok=True)
    results = {"sections": {}}
    if (options.k or options.files or options.report) and kept.exists():
        results = json.loads(kept.read_text())

    failed, start = [], time.monotonic()
    files = options.files or (HEADLINE_FILES if options.quick and not options.k else dict(STAGES))
    stages = [(name, n) for name, n in STAGES if name in files and (n > 1 or not options.quick)]
    for number, (name, threads) in enumerate([] if options.report else stages, 1):
        elapsed = time.monotonic() - start
        print(f"\n[{number}/{len(stages)}, {elapsed:.0f} s] {name}, {threads=}", flush=True)
        if not measure(name, threads, options, results):
            failed.append(name)
        kept.write_text(json.dumps(results, indent=1))

    if failed or not results["sections"]:
        sys.exit(f"No report. Failed: {', '.join(failed) or 'nothing was selected'}.")
    page = kept.with_suffix(".md") if trial else HERE / "RESULTS.md"
    report.write_tables(results, page)
    if not trial:
        report.write_docs(results)
    print(f"\nWrote {page} after {time.monotonic() - start:.0f} s.")


def measure(name, threads, options, results):
    """Run one stage, add its cases to `results`, and say whether it passed."""
    environment = os.environ | {f"{prefix}_THREADS": str(threads) for prefix in THREAD_VARIABLES}
    environment["BENCH_SHRINK"] = str(options.shrink)
    environment.setdefault("BENCH_SECONDS", "0.5" if options.shrink > 1 else "2")
    marker = "also_on_one_thread" if threads == 1 else ""
    if options.quick and not (options.k or options.files):
        marker = "headline"

    def pin():  # also the only way to limit JAX
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "stage.json")
        [file] = HERE.glob(f"*/bench_{name}.py")
        command = [sys.executable, "-m", "pytest", file, "-qs", "--tb=short"]
        command += ["-k", options.k, "-m", marker, f"--basetemp={folder}/files"]
        command += ["--benchmark-quiet", f"--benchmark-json={output}"]
        status = subprocess.run(command, env=environment, preexec_fn=pin).returncode
        if output.exists() and output.stat().st_size:
            keep(json.loads(output.read_text()), results)
    return status in (0, NOTHING_SELECTED)


def keep(stage, results):
    results["machine"] = report.machine(stage["machine_info"])
    for test in stage["benchmarks"]:
        section = results["sections"].setdefault(test["name"].partition("[")[0], {"cases": {}})
        section["about"] = test["extra_info"]["about"]
        section["cases"] |= test["extra_info"]["cases"]


if __name__ == "__main__":
    main()
