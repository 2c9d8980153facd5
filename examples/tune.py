"""Learn decay settings from labelled queries: generated ones, or those of a CSV file."""

import argparse
import csv
import gzip
import json
import sys
from typing import Any

import dwindle
import numpy as np

DAY = 86_400


def generate(queries: int = 500, candidates: int = 40) -> dict[str, Any]:
    """A log of users who pick the hit that is best under a two-week half-life, with some noise."""
    rng, rows = np.random.default_rng(0), queries * candidates
    asked_at = np.repeat(1_780_000_000 + 600 * np.arange(queries), candidates)
    age, relevance = rng.exponential(60, rows), rng.uniform(0.5, 0.9, rows)
    appeal = relevance * (0.6 + 0.4 * 0.5 ** (age / 14)) + rng.normal(0, 0.05, rows)
    return {
        "query": np.arange(rows) // candidates,
        "asked_at": asked_at,
        "relevance": relevance,
        "created_at": asked_at - age * DAY,
        "label": appeal == appeal.reshape(queries, -1).max(axis=1).repeat(candidates),
    }


def read(path: str) -> list[dict[str, str]]:
    opener = gzip.open if path.endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="a row for each query and candidate; plain or .gz")
    for column in ("query", "label", "relevance", "asked_at"):
        option = f"--{column.replace('_', '-')}"
        parser.add_argument(option, default=column, metavar="NAME", help="that column's name")
    parser.add_argument("--plot", metavar="FILE", help="save the chart, such as tuning.png")
    names = vars(parser.parse_args())
    path, chart = names.pop("csv"), names.pop("plot")
    try:
        tuned = dwindle.tune(read(path) if path else generate(), **names)
        print(tuned)
        print(json.dumps({"decay": tuned.decay.to_dict(), "blend": tuned.blend.to_dict()}))
        if chart:
            tuned.plot().savefig(chart)
    except (OSError, EOFError, ValueError, ImportError, csv.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
