"""Writes RESULTS.md, and the chart and the headline tables of the docs."""

import re
from importlib.metadata import version
from pathlib import Path

import psutil

import dwindle
from harness import chart
from harness.labels import LIMIT, OURS, duration, figure, is_ours

ROOT = Path(__file__).parents[2]
PACKAGES = """dwindle numpy numexpr numba jax polars pyarrow duckdb pandas dask scipy
    langchain-classic langgraph-checkpoint langgraph-checkpoint-sqlite llama-index-core faiss-cpu
    usearch sqlite-vec"""
INTRODUCTION = """# Benchmark results

Written by `make bench`. [docs/performance.md](../docs/performance.md) has the method.
In brackets is a contender's time over dwindle's. **Bold** marks a peer that beats dwindle."""

# The sections that score every row of an array. Their worst case is always a headline.
KERNEL_SECTIONS = ["bench_kernel", "bench_kernel_sizes", "bench_curves"]
WORST_KERNEL = "the worst case among the kernels"

# A section, part of a case's name, and whether the README shows it too.
HEADLINES = [
    ("bench_every_field", "Polars", True),
    ("bench_every_field", "pandas", False),
    ("bench_iso_text", "", False),
    ("bench_per_tenant", "", True),
    ("bench_by_vector", "", True),
    ("bench_one_tenant", "", False),
    ("bench_top_k", "importance", True),
    ("bench_kernel", "importance", True),
    ("bench_kernel", "confidence", False),
    ("bench_kernel", "subjective value", False),
    ("bench_kernel_sizes", "importance, 10k", True),
    ("bench_kernel_sizes", "importance, 100 rows", False),
    (WORST_KERNEL, "", True),
    ("bench_scalar", "effective_importance", False),
    ("bench_dict_hits", "", True),
    ("bench_rerankers", "10 LangChain", False),
    ("bench_index_top", "top 100", True),
    ("bench_tune", "", False),
    ("bench_store_writes", "record_access", True),
    ("bench_store_bulk", "", False),
    ("bench_add_many", "", False),
    ("bench_fit_rate", "27", False),
]


def write_tables(results, page):
    sections = map(_section, results["sections"].values())
    text = "\n\n".join([INTRODUCTION, results["machine"], *sections])
    page.write_text(text + "\n", encoding="utf-8")


def write_docs(results, root=ROOT):
    sections = results["sections"]
    chart.draw(sections, root / "docs" / "performance.svg")
    sections = sections | {WORST_KERNEL: {"cases": _worst_kernel(sections)}}
    for page, short in [(root / "README.md", True), (root / "docs" / "performance.md", False)]:
        rows = [
            _headline(sections[section]["cases"], part)
            for section, part, in_readme in HEADLINES
            if in_readme or not short
        ]
        table = _table(["job", OURS, "fastest peer", "its time over ours", "peers raced"], rows)
        before, _, after = re.split("<!-- /?headline -->", page.read_text(encoding="utf-8"))
        text = f"{before}<!-- headline -->\n{table}\n<!-- /headline -->{after}"
        page.write_text(text, encoding="utf-8")


def machine(info):
    cpu, memory = info["cpu"], psutil.virtual_memory().total / 2**30
    return (
        f"{cpu.get('brand_raw', info['machine'])}, {cpu['count']} cores, {memory:.0f} GiB, "
        f"{info['system']}, SIMD level `{dwindle.simd_level()}`. Python {info['python_version']}, "
        + ", ".join(f"{package} {version(package)}" for package in PACKAGES.split())
        + "."
    )


def _peers(seconds):
    """The peers of a case, fastest first."""
    return sorted((who for who in seconds if not is_ours(who) and who != LIMIT), key=seconds.get)


def _lead(seconds):
    """The fastest peer's time over ours."""
    return seconds[_peers(seconds)[0]] / seconds[OURS]


def _worst_kernel(sections):
    cases = [case for section in KERNEL_SECTIONS for case in sections[section]["cases"].items()]
    name, case = min(cases, key=lambda named: _lead(named[1]["seconds"]))
    return {f"the kernels' worst case: {name}": case}


def _headline(cases, part):
    name, seconds = next((name, case["seconds"]) for name, case in cases.items() if part in name)
    peers, ratio = _peers(seconds), _lead(seconds)
    shown = f"{figure(ratio)}x" if ratio >= 1 else f"**{ratio:.2f}x, a loss**"
    return [name, duration(seconds[OURS]), peers[0], shown, str(len(peers))]


def _section(section):
    cases = section["cases"]
    times = {name: _times(case["seconds"]) for name, case in cases.items()}
    peaks = {
        name: {who: f"{size / 1e6:,.1f}" for who, size in case["bytes"].items() if size >= 0}
        for name, case in cases.items()
    }
    parts = [f"## {section['about']}", _grid("time", times)]
    if any(peaks.values()):
        parts.append(_grid("extra memory, MB", peaks))
    return "\n\n".join(parts)


def _times(seconds):
    def cell(who):
        if is_ours(who) or OURS not in seconds:
            return duration(seconds[who])
        text = f"{duration(seconds[who])} ({figure(seconds[who] / seconds[OURS])}x)"
        return f"**{text}**" if seconds[who] < seconds[OURS] and who != LIMIT else text

    return {who: cell(who) for who in seconds}


def _grid(corner, cells):
    columns = list(dict.fromkeys(who for row in cells.values() for who in row))
    columns.sort(key=lambda who: (not is_ours(who), who == LIMIT))
    rows = [[name, *(row.get(who, "") for who in columns)] for name, row in cells.items() if row]
    return _table([corner, *columns], rows)


def _table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
