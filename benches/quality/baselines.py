"""What `recall` is compared with. Each gives the positions of a tenant's drawers, best first."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

# How many hits each search hands to the fusion.
DEPTH = 100
# The constant of Cormack, Clarke and Büttcher (2009), which most libraries keep.
FUSION_CONSTANT = 60
# About the mean of the shares that `recall` takes from a drawer's four neighbours.
NEIGHBOUR_WEIGHT = 0.25

_WORDS_FOLDER = Path(__file__).parents[2] / "rust" / "core" / "src" / "recall" / "words"
FUNCTION_WORDS = set((_WORDS_FOLDER / "function_words.txt").read_text().split())


def by_vector(drawer_vectors, question_vectors):
    cosines = question_vectors @ drawer_vectors.T
    return np.argsort(-cosines, axis=1, kind="stable")[:, :DEPTH].tolist()


def _match_expression(question):
    """Any of the question's words, but for the function words that `recall` drops too."""
    words = re.findall(r"\w+(?:'\w+)*", question.lower().replace("\u2019", "'"))
    telling = [word for word in words if word not in FUNCTION_WORDS] or words
    parts = dict.fromkeys(part for word in telling for part in word.split("'"))
    return " OR ".join(f'"{part}"' for part in parts) or '""'


def _neighbours(drawers):
    """For each drawer, the text of the two before it and the two after it in its episode."""
    episodes = defaultdict(list)
    for position, drawer in enumerate(drawers):
        if drawer.get("episode") is not None:
            episodes[drawer["episode"]].append(position)
    texts = [""] * len(drawers)
    for positions in episodes.values():
        for place, position in enumerate(positions):
            near = positions[max(0, place - 2) : place] + positions[place + 1 : place + 3]
            texts[position] = "\n".join(drawers[other]["content"] for other in near)
    return texts


def by_fts5(drawers, questions, *, with_neighbours=False):
    contents = [drawer["content"] for drawer in drawers]
    neighbours = _neighbours(drawers) if with_neighbours else [""] * len(drawers)
    create = "CREATE VIRTUAL TABLE texts USING fts5(own, near, tokenize='porter unicode61')"
    insert = "INSERT INTO texts (rowid, own, near) VALUES (?, ?, ?)"
    search = f"""
        SELECT rowid FROM texts WHERE texts MATCH ?
        ORDER BY bm25(texts, 1, {NEIGHBOUR_WEIGHT}), rowid LIMIT {DEPTH}
    """
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(create)
        database.executemany(insert, zip(range(len(drawers)), contents, neighbours, strict=True))
        return [
            [position for (position,) in database.execute(search, [_match_expression(question)])]
            for question in questions
        ]


def fused(*rankings):
    """Reciprocal rank fusion, of one question's rankings."""
    scores = Counter()
    for ranking in rankings:
        for rank, position in enumerate(ranking, 1):
            scores[position] += 1 / (FUSION_CONSTANT + rank)
    return [position for position, _ in scores.most_common()]
