"""An assistant's memory of two users, from an empty file to erasure.

It recalls by keywords. With `pip install sentence-transformers`, it also recalls by meaning, and
downloads the model all-MiniLM-L6-v2 on its first run.
"""

import argparse
import tempfile
from importlib.util import find_spec
from pathlib import Path

import dwindle

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TODAY = "2026-06-01"
LAST_MARCH = "2026-03-31"
BUDGET = 12  # words, which stand in for tokens

# Whose, when, what, and which fact it is a version of.
SAID = [
    ("ann", "2025-02-10", "I was at the dentist this morning", None),
    ("ann", "2025-09-01", "I live in Oslo", "city"),
    ("ann", "2025-11-20", "Peanuts give me a rash", None),
    ("bob", "2026-02-01", "I live in Pune", "city"),
    ("ann", "2026-04-12", "My cat is called Miso", None),
    ("ann", "2026-04-12", "My cat is called Miso", None),  # a write that was retried
    ("ann", "2026-05-01", "I live in Lima", "city"),
]


def ask(memory: dwindle.GroupView, question: str, as_of: str = TODAY) -> list[dwindle.Drawer]:
    """Print and return the best memories that fit the budget."""
    print(f"\n{memory.name}, as of {as_of}: {question}")
    found = memory.recall(question, as_of=as_of)
    chosen = []
    room = BUDGET
    for drawer, score in zip(found.drawers, found.scores, strict=True):
        if (size := len(drawer.content.split())) <= room:
            print(f"  {score:.2f}  {drawer.content}")
            chosen.append(drawer)
            room -= size
    if not chosen:
        print("  No memory has any of those words.")
    return chosen


def live(store: dwindle.DrawerStore, folder: Path) -> None:
    for user, day, text, fact in SAID:
        store.group(user).add(dwindle.Drawer(text, created_at=day, fact_key=fact), skip="content")

    ann = store.group("ann")
    ask(store.group("bob"), "Where do I live?")
    ask(ann, "Where do I live?", as_of=LAST_MARCH)
    for question in ("Where do I live?", "What is my cat called?", "Any food allergies?"):
        # Only what the answer drew on is counted. Here, that is the best memory.
        used = ask(ann, question)[:1]
        ann.record_access([drawer.id for drawer in used], now=TODAY)

    print("\nAll that is remembered about Ann today:")
    for drawer in ann.list(now=TODAY).drawers:
        print(f"  {drawer.created_at.date()}  {drawer.content}")

    store.backup(folder / "backup.db")
    pruned = store.prune(keep=3, now=TODAY)
    print(f"\nA cap of 3 for each user removes {len(pruned)} memories: {store.groups()}")

    store.remove_group("ann")
    traces = sum(file.read_bytes().count(b"Miso") for file in folder.glob("memory.db*"))
    print(f"Ann is erased, and her cat is named {traces} times in the files: {store.groups()}")

    store.restore(folder / "backup.db")
    print(f"A backup from before that still has her: {store.groups()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keywords", action="store_true", help="use no model, even if installed")
    embed = None
    if not parser.parse_args().keywords and find_spec("sentence_transformers"):
        from sentence_transformers import SentenceTransformer

        embed = SentenceTransformer(MODEL).encode
    print(f"Recalling by keywords and {MODEL}" if embed else "Recalling by keywords alone")
    with (
        tempfile.TemporaryDirectory() as folder,
        dwindle.DrawerStore(Path(folder, "memory.db"), embed=embed) as store,
    ):
        live(store, Path(folder))


if __name__ == "__main__":
    main()
