"""`DecayStore` against LangGraph's `InMemoryStore`, and inside a compiled graph."""

import asyncio
import itertools
import threading
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from dwindle import DrawerStore
from dwindle.integrations.langgraph import DecayStore
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from support.models import WordModel, minilm
from support.processes import PATIENCE

T = datetime(2026, 1, 1, tzinfo=UTC)
ALL_OF_THEM = 1000

labels = st.sampled_from(["u", "u", "1", "10", "*", "u-1", " %"])
prefixes = st.lists(labels, max_size=2).map(tuple)
namespaces = st.sampled_from([("u",), ("u", "1"), ("u", "10"), ("u-1", "1"), ("u", "1", " %")])
keys = st.sampled_from(["a", "1.a", "", " "])
names = st.sampled_from(["a", "b", "a.b", "$a", ""])
# Booleans are left out, since only Python takes True for 1.
scalars = st.sampled_from([None, 1, 1.0, 2, "1", "green tea"])


def nested(leaves, names):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
        max_leaves=3,
    )


values = st.dictionaries(names, nested(scalars, names), max_size=3)
puts = st.builds(
    PutOp, namespaces, keys, values | st.none(), st.sampled_from([None, False, ["a"]]), st.none()
)
conditions = st.builds(MatchCondition, st.sampled_from(["prefix", "suffix"]), prefixes)
reads = st.one_of(
    st.builds(GetOp, namespaces, keys),
    st.builds(
        SearchOp,
        prefixes,
        st.sampled_from([None, {}, {"a": None}, {"b": {"$ne": None}}]),
        limit=st.integers(0, 4),
        offset=st.integers(0, 2),
        query=st.sampled_from([None, "", "tea"]),
    ),
    st.builds(
        ListNamespacesOp,
        st.lists(conditions, max_size=2).map(tuple),
        max_depth=st.none() | st.integers(0, 2),
        limit=st.integers(0, 4),
        offset=st.integers(0, 1),
    ),
)


def plain(item):
    return item and (item.namespace, item.key, item.value)


def holding(latest):
    """InMemoryStore lists any namespace that it has heard of, so each read gets a new one."""
    fresh = InMemoryStore()
    fresh.batch(op for op in latest.values() if op.value is not None)
    return fresh


def check_search(ours, theirs, op, found, last_put):
    """Both must have the same items. Their order and their scores are dwindle's own."""
    whole = op._replace(limit=ALL_OF_THEM, offset=0)
    [mine], [expected] = ours.batch([whole]), theirs.batch([whole])
    assert sorted(map(plain, mine), key=repr) == sorted(map(plain, expected), key=repr)
    assert [item.dict() for item in found] == [i.dict() for i in mine[op.offset :][: op.limit]]
    scores = [item.score for item in mine if item.score is not None]
    assert scores == sorted(scores, reverse=True)
    assert op.query or not scores
    rest = [last_put[item.namespace, item.key] for item in mine[len(scores) :]]
    assert rest == sorted(rest, reverse=True)


@pytest.mark.parametrize("embed", [None, WordModel()], ids=["words", "meaning"])
@settings(max_examples=25)
@given(st.lists(st.lists(puts | reads, min_size=2, max_size=6), min_size=5, max_size=10))
def test_it_answers_as_in_memory_store_does(embed, batches):
    ticks = itertools.count()
    with DrawerStore(":memory:", embed=embed) as store:
        ours = DecayStore(store, now=lambda: T + timedelta(microseconds=next(ticks)))
        latest, last_put = {}, {}
        for number, batch in enumerate(batches):
            asked = [op for op in batch if not isinstance(op, PutOp)]
            answers = ours.batch(asked)
            for op, found in zip(asked, answers, strict=True):
                if isinstance(op, SearchOp):
                    check_search(ours, holding(latest), op, found, last_put)
                elif isinstance(op, GetOp):
                    assert plain(found) == plain(holding(latest).batch([op])[0])
                else:
                    assert [found] == holding(latest).batch([op])

            # The reads of a batch do not see its writes.
            unchanged = iter(answers)
            assert ours.batch(batch) == [
                None if op not in asked else next(unchanged) for op in batch
            ]
            for op in batch:
                if isinstance(op, PutOp):
                    latest[op.namespace, op.key] = op
                    last_put[op.namespace, op.key] = number
        assert len(store) == sum(op.value is not None for op in latest.values())


tests = st.builds(lambda name, operand: {name: operand}, st.sampled_from(["$eq", "$ne"]), scalars)
patterns = nested(scalars | tests, st.sampled_from(["a", "b", "a.b", ""]))
SHAPES = [
    {},
    {"a": None, "$a": 1, "": 2},
    {"a": {}, "b": []},
    {"a": {"b": 1}},
    {"a.b": 1},
    {"a.b": 2, "a": {"b": 1, "a.b": "1"}},
    {"a": {"a": {"b": 1.0}, "": None}, "b": 1},
    {"a": [1, 2], "b": [{"a": 1, "b": 2}]},
    {"a": [[1], None], "b": "1"},
]
TELLING = [
    {"a": {"b": 1}},
    {"a.b": 1},
    {"a": {"a.b": 1}},
    {"a": {"b": None}},
    {"a": {}},
    {"$a": 1},
    {"": 2},
    {"a": [1, {"$ne": 1}]},
    {"a": (1, 2)},
    {"b": [{"a": 1}]},
    {"a": {"$eq": {"b": 1}}},
]


@settings(max_examples=20)
@given(st.lists(values, max_size=5), st.lists(st.dictionaries(names, patterns, max_size=2)))
def test_filters_nest_as_langgraphs_do(more_values, more_filters):
    with DrawerStore(":memory:") as store:
        both = [DecayStore(store), InMemoryStore()]
        for items in both:
            items.batch(PutOp(("u",), str(n), v) for n, v in enumerate(SHAPES + more_values))
        for filter in TELLING + more_filters:
            ours, theirs = (
                {item.key for item in items.search(("u",), filter=filter, limit=ALL_OF_THEM)}
                for items in both
            )
            assert ours == theirs, filter


@pytest.mark.parametrize("operator", ["$gt", "$gte", "$lt", "$lte"])
def test_numbers_are_ordered_as_langgraph_orders_them(operator):
    with DrawerStore(":memory:") as store:
        found = []
        for items in [DecayStore(store), InMemoryStore()]:
            for number in [1, 2, 2.5]:
                items.put(("u",), str(number), {"at": {"page": number}})
            hits = items.search(("u",), filter={"at": {"page": {operator: 2.0, "$ne": 9}}})
            found.append({item.key for item in hits})
    assert found[0] == found[1] != set()


class Chat(TypedDict):
    user: str
    said: str
    recalled: list[str]


def chat(state, runtime: Runtime):
    namespace = ("memories", state["user"])
    found = runtime.store.search(namespace, query=state["said"], limit=1)
    runtime.store.put(namespace, state["said"], {"text": state["said"]})
    return {"recalled": [item.value["text"] for item in found]}


async def achat(state, runtime: Runtime):
    namespace = ("memories", state["user"])
    found = await runtime.store.asearch(namespace, query=state["said"], limit=1)
    await runtime.store.aput(namespace, state["said"], {"text": state["said"]})
    return {"recalled": [item.value["text"] for item in found]}


@pytest.mark.parametrize("node", [chat, achat])
def test_a_compiled_graph_remembers_from_run_to_run(node, tmp_path):
    def say(user, said):
        with DrawerStore(tmp_path / "memory.db", embed=minilm()) as store:
            builder = StateGraph(Chat).add_node("chat", node).add_edge(START, "chat")
            graph = builder.compile(store=DecayStore(store))
            state = {"user": user, "said": said}
            done = graph.invoke(state) if node is chat else asyncio.run(graph.ainvoke(state))
        return done["recalled"]

    say("ann", "Peanuts give me a rash")
    say("ann", "My cat is called Miso")
    assert say("bob", "I have a shellfish allergy") == []
    assert say("ann", "Any food allergies?") == ["Peanuts give me a rash"]


def test_async_calls_leave_the_event_loop_free():
    """The model answers only once the loop has run something else."""

    async def run():
        loop = asyncio.get_running_loop()

        def embed(texts):
            has_run = threading.Event()
            loop.call_soon_threadsafe(has_run.set)
            assert has_run.wait(PATIENCE)
            return WordModel()(texts)

        with DrawerStore(":memory:", embed=embed) as store:
            items = DecayStore(store)
            await asyncio.gather(*(items.aput(("u",), key, {"text": key}) for key in "abc"))
            await items.adelete(("u",), "c")
            assert [item.key for item in await items.asearch(("u",), query="b")] == ["b", "a"]
            assert (await items.aget(("u",), "a")).value == {"text": "a"}
            assert await items.alist_namespaces() == [("u",)]

    asyncio.run(run())
