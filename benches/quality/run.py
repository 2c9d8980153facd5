"""Measures how well `recall` answers labelled questions. docs/quality.md has the method."""

import argparse
import gzip
import json
import math
import os
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from baselines import by_fts5, by_vector, fused
from embeddings import PREFIXES, Model

import dwindle

K = 10
# Every drawer is of this date, so that age plays no part.
NOW = "2026-01-01"
MIN_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5)
OFF_TOPIC_PER_TENANT = 100


def read_sets(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        sets = json.load(file)
    for name, tenants in sets.items():
        for number, tenant in enumerate(tenants):
            positions = set(range(len(tenant["drawers"])))
            for question in tenant["questions"]:
                if not question["evidence"] or not positions.issuperset(question["evidence"]):
                    place = f"{name}, tenant {number}, {question['text']!r}"
                    raise SystemExit(f"{place}: evidence must list positions in its drawers")
    return sets


def ndcg(ranking, evidence):
    discounts = [1 / math.log2(rank + 1) for rank in range(1, K + 1)]
    ranked = zip(ranking, discounts, strict=False)
    gain = sum(discount for position, discount in ranked if position in evidence)
    return gain / sum(discounts[: len(set(evidence))])


def recalls(drawers, questions, model, *, with_episodes=False):
    """Each question's result under the default settings. With no model, it is by text alone."""
    contents = [drawer["content"] for drawer in drawers]
    table = {"id": range(len(drawers)), "content": contents, "created_at": [NOW] * len(drawers)}
    if with_episodes:
        table["episode"] = [drawer.get("episode") for drawer in drawers]
    vectors = [None] * len(questions)
    if model:
        table["vector"] = model.of_documents(contents)
        vectors = model.of_questions(questions)
    with dwindle.DrawerStore(":memory:") as store:
        store.add(table)
        return [
            store.recall(question, K, vector=vector, now=NOW)
            for question, vector in zip(questions, vectors, strict=True)
        ]


def rankings_by_method(drawers, questions, model):
    def by_recall(**options):
        return [found.ids for found in recalls(drawers, questions, model, **options)]

    words = by_fts5(drawers, questions)
    near_words = by_fts5(drawers, questions, with_neighbours=True)
    if model is None:
        return {
            "FTS5": words,
            "`recall`": by_recall(),
            "FTS5, with episodes": near_words,
            "`recall`, with episodes": by_recall(with_episodes=True),
        }
    contents = [drawer["content"] for drawer in drawers]
    meaning = by_vector(model.of_documents(contents), model.of_questions(questions))
    return {
        "the vector alone": meaning,
        "fused with FTS5": map(fused, meaning, words),
        "`recall`": by_recall(),
        "fused with FTS5, with episodes": map(fused, meaning, near_words),
        "`recall`, with episodes": by_recall(with_episodes=True),
    }


def texts_of(tenants):
    return [question["text"] for tenant in tenants for question in tenant["questions"]]


def measure_ranking(tenants, model):
    """Each method's mean nDCG over the questions of one set."""
    measures = defaultdict(list)
    for tenant in tenants:
        evidence = [question["evidence"] for question in tenant["questions"]]
        methods = rankings_by_method(tenant["drawers"], texts_of([tenant]), model)
        for method, rankings in methods.items():
            measures[method] += map(ndcg, rankings, evidence)
    return {method: f"{fmean(values):.3f}" for method, values in measures.items()}


def measure_thresholds(tenants, off_topic, model):
    """The share of answers that each `min_score` keeps, and of off-topic questions that it stops.

    An answer is the best evidence in a question's result, where that has any.
    """
    rng = random.Random(0)
    answer_scores = []
    off_topic_scores = []
    for tenant in tenants:
        own = tenant["questions"]
        others = rng.sample(off_topic, min(len(off_topic), OFF_TOPIC_PER_TENANT))
        results = recalls(tenant["drawers"], texts_of([tenant]) + others, model)
        for question, found in zip(own, results, strict=False):
            answer_scores += [hit.score for hit in found if hit.id in question["evidence"]][:1]
        off_topic_scores += [max(found.scores, default=0) for found in results[len(own) :]]
    cells = {}
    for least in MIN_SCORES:
        kept = [score >= least for score in answer_scores]
        stopped = [score < least for score in off_topic_scores]
        cells[least] = f"{percentage(kept)} / {percentage(stopped)}"
    return cells


def percentage(flags):
    return f"{fmean(flags):.0%}" if flags else "none"


def print_table(heading, sets, models, measure):
    """`measure` gives the cells of one set and one model, by the name of their row."""
    print(f"| model | {heading} | {' | '.join(sets)} |")
    print("|---|---|" + "--:|" * len(sets))
    for model in models:
        columns = [measure(name, model) for name in sets]
        for row in columns[0]:
            cells = " | ".join(column[row] for column in columns)
            print(f"| {model.short_name if model else 'none'} | {row} | {cells} |", flush=True)


def main():
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="labelled sets, as .json or .json.gz")
    parser.add_argument(
        "--cache", type=Path, default=caches / "dwindle-quality", help="a folder for embeddings"
    )
    options = parser.parse_args()
    sets = read_sets(options.file)
    models = [Model(name, options.cache) for name in PREFIXES]

    # Embedding comes first, so that its progress does not break up a table.
    tenants = [tenant for tenants in sets.values() for tenant in tenants]
    for model in models:
        model.of_documents([drawer["content"] for each in tenants for drawer in each["drawers"]])
        model.of_questions(texts_of(tenants))

    def ranking(name, model):
        return measure_ranking(sets[name], model)

    def thresholds(name, model):
        off_topic = [text for other in sets if other != name for text in texts_of(sets[other])]
        return measure_thresholds(sets[name], off_topic, model)

    print(f"nDCG@{K}\n")
    print_table("method", sets, [None, *models], ranking)
    if len(sets) > 1:
        print("\nAnswers kept / questions of the other sets that get nothing\n")
        print_table("`min_score`", sets, [None, *models], thresholds)


if __name__ == "__main__":
    main()
