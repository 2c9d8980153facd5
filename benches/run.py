"""Runs the benchmarks. A run at full size also rewrites RESULTS.md and the docs' figures."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import report

HERE = Path(__file__).parent
FILES = {file.stem.removeprefix("bench_"): file for file in sorted(HERE.glob("*/bench_*.py"))}
# A file and a number of threads. Each has its own process: several peers fix threads at import.
STAGES = [*((name, 2) for name in FILES), ("arrays", 1)]
CHECK_SHRINK = 500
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
    parser.add_argument("--quick", action="store_true", help="the headline jobs, in a few minutes")
    parser.add_argument("-k", default="", metavar="EXPR", help="only these, as in pytest")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="N times fewer rows")
    parser.add_argument("--report", action="store_true", help="only redraw the kept results")
    parser.add_argument("--check", action="store_true", help="only see that every benchmark runs")
    options = parser.parse_args()
    if options.check:
        return check(options)

    trial = options.quick or options.shrink > 1
    kept = HERE / "results" / ("trial.json" if trial else "full.json")
    kept.parent.mkdir(exist_ok=True)
    results = {"sections": {}}
    if (options.k or options.files or options.report) and kept.exists():
        results = json.loads(kept.read_text())

    failed, start = [], time.monotonic()
    files = options.files or (HEADLINE_FILES if options.quick and not options.k else FILES)
    stages = [(name, n) for name, n in STAGES if name in files and (n > 1 or not options.quick)]
    for number, (name, threads) in enumerate([] if options.report else stages, 1):
        elapsed = time.monotonic() - start
        print(f"\n[{number}/{len(stages)}, {elapsed:.0f} s] {name}, {threads=}", flush=True)
        if not measure([name], threads, options, results):
            failed.append(name)
        kept.write_text(json.dumps(results, indent=1))

    if failed or not results["sections"]:
        sys.exit(f"No report. Failed: {', '.join(failed) or 'nothing was selected'}.")
    page = kept.with_suffix(".md") if trial else HERE / "RESULTS.md"
    report.write_tables(results, page)
    if not trial:
        report.write_docs(results)
    print(f"\nWrote {page} after {time.monotonic() - start:.0f} s.")


def check(options):
    """Run every benchmark once on tiny inputs, and write the reports to a folder that is dropped.

    Answers are compared as in any run. Times are taken, as the reports need some, but not judged.
    """
    # Most of the run goes to compiling the Numba peers, which is quicker with no optimising.
    os.environ.update(BENCH_CHECK="1", NUMBA_OPT="0")
    options.shrink = CHECK_SHRINK
    results = {"sections": {}}
    if not measure(options.files or FILES, 2, options, results) or not results["sections"]:
        sys.exit("A benchmark failed, or none was selected.")
    with tempfile.TemporaryDirectory() as folder:
        report.write_tables(results, Path(folder, "RESULTS.md"))
        if not (options.files or options.k):
            shutil.copy(report.ROOT / "README.md", folder)
            shutil.copytree(report.ROOT / "docs", Path(folder, "docs"))
            report.write_docs(results, Path(folder))


def measure(names, threads, options, results):
    """Run these files in one process, add their cases to `results`, and say whether all passed."""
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
        command = [sys.executable, "-m", "pytest", *(FILES[name] for name in names), "--tb=short"]
        command += ["-q", "--durations=5"] if options.check else ["-qs"]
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
