"""Small stores for the tests that go through `recall` case by case."""

from dwindle import DrawerStore

from support.tables import NOW


def store_of(*drawers):
    """A store of new drawers of importance 1, from their other fields or their contents."""
    store = DrawerStore(":memory:")
    rows = [{"content": row} if isinstance(row, str) else row for row in drawers]
    store.add([{"id": id, "importance": 1, "created_at": NOW} | row for id, row in enumerate(rows)])
    return store


def found_ids(store, *arguments, **keywords):
    return store.recall(*arguments, now=NOW, **keywords).ids
