"""The example server, driven over stdio by the SDK's own client."""

import asyncio
import os
import sys
from pathlib import Path

import dwindle
from dwindle import Drawer, DrawerStore
from mcp import Client, StdioServerParameters
from support import TESTS
from support.models import STAND_INS, minilm
from support.stores import is_in_files

SERVER = TESTS.parent / "examples" / "mcp_server.py"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def talk(conversation, path, *options):
    """Runs `conversation(client)` against a server for Ann."""
    folders = [STAND_INS, TESTS, Path(dwindle.__file__).parents[1]]
    server = StdioServerParameters(
        command=sys.executable,
        args=[str(SERVER), str(path), "--user", "ann", *options],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
    )

    async def run():
        async with Client(server) as client:
            await conversation(client)

    asyncio.run(run())


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


def contents(answer):
    return [memory["content"] for memory in answer["memories"]]


def test_the_tools_keep_one_users_memory_and_reach_no_other(tmp_path):
    path = tmp_path / "memory.db"
    bobs = Drawer("I live in Pune", id="bobs", group="bob")
    with DrawerStore(path) as store:
        store.add(bobs)

    async def conversation(client):
        tools = (await client.list_tools()).tools
        assert {tool.name: set(tool.input_schema["properties"]) for tool in tools} == {
            "remember": {"content", "fact_key", "importance"},
            "recall": {"query", "limit"},
            "list_memories": {"limit", "after"},
            "forget": {"ids"},
        }
        await call(client, "remember", content="I live in Oslo", fact_key="city")
        lima = await call(client, "remember", content="I live in Lima", fact_key="city")
        assert (await call(client, "remember", content="My cat is Miso"))["is_new"]
        assert not (await call(client, "remember", content="My cat is Miso"))["is_new"]
        for others in [{}, {"user": "bob", "group": "bob"}]:
            found = await call(client, "recall", query="Where do I live?", **others)
            assert contents(found) == ["I live in Lima"]

        first = await call(client, "list_memories", limit=1)
        second = await call(client, "list_memories", after=first["next"])
        assert (contents(first), contents(second)) == (["My cat is Miso"], ["I live in Lima"])
        assert second["next"] is None
        refusal = await client.call_tool("list_memories", {"after": "page 2"})
        assert refusal.is_error
        assert "is not a cursor" in refusal.content[0].text

        assert await call(client, "forget", ids=[lima["id"], "bobs"]) == {"forgotten": 2}
        assert contents(await call(client, "list_memories")) == ["My cat is Miso"]
        assert not is_in_files(path, b"Oslo")

    talk(conversation, path)
    with DrawerStore(path) as store:
        assert (store["bobs"], store.groups()) == (bobs, {"bob": 1, "ann": 1})


def test_with_a_model_it_recalls_by_meaning(tmp_path):
    minilm()

    async def conversation(client):
        for content in ["Peanuts give me a rash", "My cat is called Miso"]:
            await call(client, "remember", content=content)
        found = await call(client, "recall", query="Any food allergies?", limit=1)
        assert contents(found) == ["Peanuts give me a rash"]

    talk(conversation, tmp_path / "memory.db", "--model", MODEL)
