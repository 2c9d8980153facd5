"""The quality benchmark, on a tiny file and with a stand-in for sentence-transformers."""

import gzip
import json
import math

import pytest
from support import TESTS

BENCHMARK = TESTS.parent / "benches" / "quality"

STAND_IN = """
import numpy as np

TOPICS = [("cat", "pet"), ("peanut", "allerg"), ("train", "platform"), ("",)]


class SentenceTransformer:
    def __init__(self, name):
        self.prefixes = ("query: ", "passage: ") if "e5" in name else ""

    def encode(self, texts, normalize_embeddings):
        assert all(text.startswith(self.prefixes) for text in texts)
        rows = [[any(map(text.lower().count, topic)) for topic in TOPICS] for text in texts]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
"""

NOTES = {
    "drawers": [{"content": "Peanuts give me a rash"}, {"content": "My cat is called Miso"}],
    "questions": [
        {"text": "Do I have any allergies?", "evidence": [0]},
        {"text": 'Who is "Miso", the pet?', "evidence": [1]},
    ],
}
CHAT = {
    "drawers": [
        {"content": "Good morning", "episode": "a"},
        {"content": "When does the train leave?", "episode": "b"},
        {"content": "At noon", "episode": "b"},
    ],
    "questions": [{"text": "What time is the train?", "evidence": [2]}],
}


@pytest.fixture
def run_benchmark(run_python, tmp_path):
    def run(sets, stand_in=STAND_IN):
        file = tmp_path / "sets.json.gz"
        file.write_bytes(gzip.compress(json.dumps(sets).encode()))
        (tmp_path / "sentence_transformers.py").write_text(stand_in)
        code = f"""
            import sys
            sys.path[:0] = [{str(tmp_path)!r}, {str(BENCHMARK)!r}]
            sys.argv[1:] = [{str(file)!r}]
            import run
            run.main()
        """
        return run_python(code, check=False, XDG_CACHE_HOME=str(tmp_path))

    return run


def test_it_prints_each_methods_measure_and_embeds_only_once(run_benchmark):
    sets = {"notes": [NOTES], "chat": [CHAT]}
    done = run_benchmark(sets)
    assert done.returncode == 0, done.stderr
    lines = [line.strip("| ").split(" | ") for line in done.stdout.splitlines()]
    table = {tuple(cells[:2]): cells[2:] for cells in lines}
    second = f"{1 / math.log2(3):.3f}"
    for method in ("FTS5", "`recall`"):
        assert table["none", method] == ["0.500", "0.000"]
        assert table["none", f"{method}, with episodes"] == ["0.500", second]
    for model in ("all-MiniLM-L6-v2", "e5-small-v2"):
        for method in ("the vector alone", "fused with FTS5", "`recall`"):
            assert table[model, method] == ["1.000", "0.500"]
        for method in ("fused with FTS5", "`recall`"):
            assert table[model, f"{method}, with episodes"] == ["1.000", second]
    assert table["none", "0.1"] == ["100% / 100%", "none / 100%"]

    again = run_benchmark(sets, "raise ImportError('the cache has every vector')")
    assert again.stdout == done.stdout


def test_it_refuses_evidence_that_names_no_drawer(run_benchmark):
    done = run_benchmark({"notes": [NOTES | {"questions": [{"text": "Why?", "evidence": [2]}]}]})
    assert done.returncode == 1
    assert "notes, tenant 0, 'Why?': evidence" in done.stderr
