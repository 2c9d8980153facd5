"""A damaged or foreign file is a FormatError, and never a wrong answer."""

import random
import shutil
from pathlib import Path

import pytest
from dwindle import ConfidenceStore, DrawerStore, FormatError
from support import FORMATS, each
from support.index_model import filled, plain_table
from support.samples import DIMENSIONS
from support.store_queries import answers, may_hide_a_key
from support.stores import NEWEST, both_stores, files_of, run_sql


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FORMATS / NEWEST[DrawerStore], tmp_path / "store.db"))


def changed_by(sql):
    return lambda path: run_sql(path, sql)


def replaced_by(write):
    return lambda path: (path.unlink(), write(path))


UNUSABLE = {
    "text": lambda path: path.write_text("id,created_at\n" * 100),
    "one byte": lambda path: path.write_text("\n"),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "an index file": replaced_by(lambda path: filled(plain_table(9)).save(path)),
    "a confidence store": replaced_by(lambda path: ConfidenceStore(path).close()),
    "another database": replaced_by(changed_by("CREATE TABLE drawers (a)")),
    "newer": changed_by("PRAGMA user_version = 4"),
    "no table": changed_by("DROP TABLE state"),
    "no state": changed_by("DELETE FROM state"),
    "another count": changed_by("UPDATE state SET drawers = 1"),
}


@each("spoil", UNUSABLE)
def test_a_file_that_cannot_be_opened_is_left_alone(path, spoil):
    spoil(path)
    before = files_of(path)
    with pytest.raises(FormatError, match=path.name):
        DrawerStore(path)
    assert files_of(path) == before


def test_a_confidence_store_refuses_a_drawer_store(path):
    with pytest.raises(FormatError, match="not a confidence store"):
        ConfidenceStore(path)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE drawers SET importance = 0.5",
        "UPDATE drawers SET group_id = group_id + 9",
        "UPDATE drawers SET expires_at = 1",
        "UPDATE drawers SET fact_key = 'town'",
        "UPDATE drawers SET episode = 'chat'",
        "UPDATE drawers SET parts = 0",
        "UPDATE drawers SET place = place + 1",
        "UPDATE texts SET content = 'Rome'",
        "UPDATE texts SET metadata = '{}'",
        "UPDATE vector_pieces SET piece = zeroblob(length(piece))",
        "DELETE FROM texts",
        "DELETE FROM vector_pieces",
    ],
)
def test_a_changed_row_is_refused_when_it_is_read(path, damage):
    last_piece = "key = (SELECT 128 * place + 1 FROM drawers WHERE number = 2)"
    run_sql(path, f"{damage} WHERE {last_piece if 'vector_pieces' in damage else 'number = 2'}")
    with DrawerStore(path) as store:
        for read in (
            lambda: store["lima"],
            lambda: store.to_columns(group="ann"),
            lambda: store.recall("Lima", vector=[1] * DIMENSIONS, group="ann"),
        ):
            with pytest.raises(FormatError, match="damaged"):
                read()
        assert store.top(group="bob", now="2026-06-01").ids == ["law"]


@both_stores
def test_a_flipped_bit_changes_no_answer_in_silence(kind, path):
    whole, rng = (FORMATS / NEWEST[kind]).read_bytes(), random.Random(5)
    path.write_bytes(whole)
    right, refusals = answers(kind, path), 0
    # The first page is the header and the text of the tables.
    places = [place for place in range(4096, len(whole)) if whole[place]]
    for place in rng.choices(places, k=300):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.randrange(8)
        for file in path.parent.iterdir():
            file.unlink()
        path.write_bytes(damaged)
        found = answers(kind, path)
        refusals += len(found) < len(right)
        assert found.items() <= right.items() or may_hide_a_key(whole, place), place
    assert refusals > 150
