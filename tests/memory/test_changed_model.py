"""A store notices when it is opened with another model than the one that made its vectors."""

import numpy as np
import pytest
from dwindle import Drawer, DrawerStore, Schema
from dwindle._native import Model
from support import each, refused
from support.models import WordModel, minilm

TEXTS = [f"note {number} about tea" for number in range(8)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


def write(path, model, has_record):
    """With no record, the vectors are given by hand, as they were before `embed`."""
    vectors = [None] * len(TEXTS) if has_record else model(TEXTS)
    with DrawerStore(path, embed=model if has_record else None) as store:
        store.add([Drawer(text, id=text, vector=v) for text, v in zip(TEXTS, vectors, strict=True)])


def turned(model, cosine):
    """A model each of whose vectors has this cosine with that of `model`."""

    def embed(texts):
        ours = model(texts).astype(float)
        # Swapping each pair of numbers and negating one gives a vector at a right angle.
        across = (ours.reshape(len(texts), -1, 2)[:, :, ::-1] * [1, -1]).reshape(ours.shape)
        return cosine * ours + np.sqrt(1 - cosine**2) * across

    return embed


def assert_refuses_to_embed(store):
    before = store.list().drawers
    for call in [
        lambda: store.recall("tea"),
        lambda: store.add(Drawer("new")),
        lambda: store.add(Drawer("new", id=TEXTS[0]), replace=True),
        lambda: store.update([{"id": TEXTS[0], "content": "new"}]),
    ]:
        with refused("embed", match="is not the model.*to move to this one"):
            call()
    assert store.list().drawers == before


either_store = pytest.mark.parametrize("has_record", [True, False], ids=["record", "no record"])


@either_store
@each("other", {"the same length": WordModel(1), "another length": WordModel(0, 32)})
def test_another_model_is_refused_by_every_call_that_would_embed(path, has_record, other):
    write(path, WordModel(), has_record)
    with DrawerStore(path, embed=other) as store:
        assert_refuses_to_embed(store)
        assert len(store.recall("tea", keyword_weight=1)) == len(TEXTS)
        assert store.update([{"id": TEXTS[0], "importance": 1}]) == 1


@either_store
def test_a_real_model_is_told_from_another_of_its_length(path, has_record):
    write(path, minilm(), has_record)
    with DrawerStore(path, embed=lambda texts: minilm()(texts).astype(np.float16)) as store:
        assert store.recall("note 3").ids[0] == TEXTS[3]
    with DrawerStore(path, embed=lambda texts: minilm()(texts)[:, ::-1]) as store:
        assert_refuses_to_embed(store)


@pytest.mark.parametrize(("has_record", "least"), [(True, 0.98), (False, 0.5)])
def test_how_near_a_model_must_be(path, has_record, least):
    write(path, WordModel(), has_record)
    with DrawerStore(path, embed=turned(WordModel(), least - 0.002)) as store:
        assert_refuses_to_embed(store)
    with DrawerStore(path, embed=turned(WordModel(), least + 0.002)) as store:
        assert store.add(Drawer("new")) == 1


@pytest.mark.parametrize(("has_record", "samples"), [(True, 0), (False, 5)])
def test_a_handle_checks_its_model_once(path, has_record, samples):
    write(path, WordModel(), has_record)
    model = WordModel()
    with DrawerStore(path, embed=model) as store:
        store.recall("one")
        store.recall("two")
        store.add(Drawer("three"))
        store.recall("four")
    sentence, *rest = model.texts_since()
    assert (sentence, rest[samples:]) == (Model.SENTENCE, ["one", "two", "three", "four"])
    assert set(rest[:samples]) <= set(TEXTS)


def test_the_first_write_that_embeds_keeps_the_record(path):
    write(path, WordModel(), has_record=False)
    with (
        DrawerStore(path, embed=WordModel()) as store,
        DrawerStore(path, embed=turned(WordModel(), 0.9)) as near,
    ):
        store.recall("tea")
        assert len(near.recall("tea")) == len(TEXTS)
        store.add(Drawer("new"))
        assert_refuses_to_embed(near)


def test_of_two_models_that_start_on_an_empty_store_only_the_first_to_write_is_kept(path):
    def overtaken(texts):
        if "late" in texts:
            write(path, WordModel(), has_record=True)
        return WordModel(1)(texts)

    with DrawerStore(path, embed=overtaken) as store:
        with refused("embed"):
            store.add(Drawer("late"))
        assert list(store) == TEXTS


@either_store
def test_the_way_out_that_the_refusal_gives(path, has_record):
    write(path, WordModel(), has_record)
    new = WordModel(1, 32)
    with DrawerStore(path, embed=new) as store, DrawerStore(":memory:", embed=new) as moved:
        store.add(Drawer(group="ann", metadata={"has": "no content"}))
        with refused("embed", match=r'open a new store.*to_columns\(\) without their "vector"'):
            store.group("ann").recall("tea")
        columns = store.to_columns()
        del columns["vector"]
        moved.add(columns)
        assert list(moved) == list(store)
        for id in store:
            drawer = store[id]
            drawer.vector = new.vector(drawer.content) if drawer.content else None
            assert moved[id] == drawer


@either_store
@pytest.mark.parametrize("how", ["remove", "update"])
def test_the_model_is_free_again_once_there_are_no_vectors(path, has_record, how):
    write(path, WordModel(), has_record)
    with DrawerStore(path, embed=WordModel()) as old, DrawerStore(path, embed=WordModel(1)) as new:
        old.recall("tea")
        assert_refuses_to_embed(new)
        if how == "remove":
            new.remove(TEXTS)
        else:
            new.update({"id": TEXTS, "vector": [None] * len(TEXTS)})
        new.add([Drawer(text, id=text) for text in TEXTS], replace=True)
        assert new.recall("note 3", keyword_weight=0).ids[0] == TEXTS[3]
        assert_refuses_to_embed(old)


@either_store
def test_a_restore_brings_the_backups_model(path, tmp_path, has_record):
    write(path, WordModel(), has_record)
    write(tmp_path / "other.db", WordModel(1), has_record)
    with DrawerStore(tmp_path / "other.db") as other:
        other.backup(tmp_path / "backup.db")
    with DrawerStore(path, embed=WordModel()) as old, DrawerStore(path, embed=WordModel(1)) as new:
        old.recall("tea")
        assert_refuses_to_embed(new)
        old.restore(tmp_path / "backup.db")
        assert_refuses_to_embed(old)
        assert new.recall("note 3", keyword_weight=0).ids[0] == TEXTS[3]


def test_a_handle_with_no_model_cannot_add_what_recall_would_miss(path):
    write(path, WordModel(), has_record=True)
    with DrawerStore(path) as store:
        for options in [{}, {"replace": True}, {"skip": "content"}]:
            with refused("vector", 1, match=r"embed=.*Schema\(vector=False\)"):
                store.add([Drawer(), Drawer("new")], **options)
        assert store.add(Drawer("new"), schema=Schema(vector=False)) == 1
        assert store.add([Drawer(), Drawer("new", vector=WordModel().vector("new"))]) == 2


def test_with_no_record_it_still_can(path):
    write(path, WordModel(), has_record=False)
    with DrawerStore(path) as store:
        assert store.add(Drawer("new")) == 1
