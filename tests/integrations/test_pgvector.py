"""The example of docs/pgvector.md, on a real server, as its table changes."""

import re
from types import SimpleNamespace

import dwindle
import pytest
from support import TESTS

PAGE = (TESTS.parent / "docs" / "pgvector.md").read_text("utf-8")
SETTINGS = {"distance": "d", "metric": "cosine"}


@pytest.fixture
def page(postgres, monkeypatch):
    """The names that the page has defined before its last block, which closes the connection."""
    monkeypatch.setenv("DATABASE_URL", postgres)
    names = {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)[:-1]), names)
    with names["database"]:
        yield SimpleNamespace(**names)


def assert_uses_the_index(page):
    for n in (100, 400, 1000):
        plan = page.database.execute(f"EXPLAIN {page.query}", ["[1, 0]", n]).fetchall()
        assert "Index Scan using notes_embedding_idx" in str(plan)


def best_of_all(page, k):
    rows = page.database.execute("SELECT id, created_at, embedding <=> '[1, 0]' AS d FROM notes")
    return dwindle.rank(rows.fetchall(), k, **SETTINGS).ids


CHANGES = [
    "DELETE FROM notes WHERE id = 2",
    "UPDATE notes SET created_at = now() - interval '1 day' WHERE id = 130",
    "UPDATE notes SET embedding = ARRAY[cos(0.001), sin(0.001)] WHERE id = 4000",
    "UPDATE notes SET embedding = '[0, -1]' WHERE id = 120",
    "DELETE FROM notes WHERE id BETWEEN 5 AND 90",
]


def test_the_index_gives_the_right_winners_after_each_change(page):
    for change in CHANGES:
        page.database.execute(change)
        assert_uses_the_index(page)
        found = dwindle.search(page.fetch, 3, **SETTINGS)
        assert (found.ids, found.exact) == (best_of_all(page, 3), True), change


def test_a_short_answer_never_makes_a_wrong_winner_exact(page):
    page.database.execute("SET hnsw.iterative_scan = off")
    page.database.execute(CHANGES[0])
    assert_uses_the_index(page)

    assert len(page.fetch(100)) == 39
    found = dwindle.search(page.fetch, 1, **SETTINGS)
    assert (found.ids, found.exact) == ([1], False)

    def fetch(n):
        page.database.execute("SELECT set_config('hnsw.ef_search', %s, false)", [str(n)])
        return page.fetch(n)

    assert len(fetch(100)) == 99
    found = dwindle.search(fetch, 1, **SETTINGS)
    assert (found.ids, found.exact) == (best_of_all(page, 1), True) == ([120], True)
