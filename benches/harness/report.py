"""Writes the results between the markers of docs/performance.md, and draws its chart."""

import re
from importlib.metadata import version
from pathlib import Path

import psutil

import chart
import dwindle
from labels import LIMIT, OURS, duration, figure, is_ours

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
PACKAGES = """dwindle numpy numexpr numba jax polars duckdb pandas dask langchain-classic
    llama-index-core"""


def write(results, page):
    sections, picture = results["sections"], page.with_suffix(".svg")
    drawn = chart.draw(sections, picture)
    parts = {
        "chart": f"![Time per call of dwindle and its peers]({picture.name})" if drawn else "",
        "targets": _targets(sections.values()),
        "results": "\n\n".join(map(_section, sections.values())),
        "machine": results["machine"],
    }
    text = PAGE.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, _, after = re.split(f"(?s)(?<=<!-- {name} -->)(.*)(?=<!-- /{name} -->)", text)
        text = f"{before}\n{part}\n{after}"
    page.write_text(text, encoding="utf-8")


def machine(info):
    cpu, memory = info["cpu"], psutil.virtual_memory().total / 2**30
    return (
        f"{cpu.get('brand_raw', info['machine'])}, {cpu['count']} cores, {memory:.0f} GiB, "
        f"{info['system']}, SIMD level `{dwindle.simd_level()}`. Python {info['python_version']}, "
        + ", ".join(f"{package} {version(package)}" for package in PACKAGES.split())
        + "."
    )


def _targets(sections):
    rows = [
        [name if place == 0 else "", *target]
        for section in sections
        for name, case in section["cases"].items()
        for place, target in enumerate(case["targets"])
    ]
    met = sum(row[-1] == "met" for row in rows)
    table = _table(["job", "measure", "target", "measured", "verdict"], rows)
    return f"{met} of {len(rows)} targets are met.\n\n{table}"


def _section(section):
    cases = section["cases"]
    times = {name: _times(case["seconds"]) for name, case in cases.items()}
    peaks = {
        name: {who: f"{size / 1e6:,.1f}" for who, size in case["bytes"].items() if size >= 0}
        for name, case in cases.items()
    }
    parts = [f"### {section['about']}", _grid("time", times)]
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
