"""One user's memory as an MCP server over stdio. It needs `pip install mcp`.

The user is fixed when the server starts, so no tool call can reach anyone else's memories. The
servers of many users may share one file.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import dwindle
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

Count = Annotated[int, Field(ge=1, le=100)]
READS = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(destructive_hint=False, idempotent_hint=True)
REMOVES = ToolAnnotations(destructive_hint=True, idempotent_hint=True)


@contextmanager
def refusals_shown() -> Iterator[None]:
    """The SDK hides the text of any other exception, and the model needs it to mend its call."""
    try:
        yield
    except dwindle.InputError as error:
        raise ToolError(str(error)) from None


def shown(drawer: dwindle.Drawer) -> dict[str, Any]:
    fields = drawer.to_dict()
    return {name: fields[name] for name in ("id", "content", "created_at", "fact_key")}


def make_server(store: dwindle.DrawerStore, user: str) -> MCPServer:
    server = MCPServer("memory", instructions="What the user has said in earlier conversations.")
    memory = store.group(user)

    @server.tool(annotations=ADDS)
    def remember(
        content: Annotated[str, Field(min_length=1)],
        fact_key: str | None = None,
        importance: Annotated[float, Field(ge=0, le=1)] = 0.5,
    ) -> dict[str, Any]:
        """Remember one thing, unless it is known already.

        For a fact that may change, give a short `fact_key` such as "city". A new memory with the
        same key supersedes the old one.
        """
        with refusals_shown():
            drawer = dwindle.Drawer(content, importance, fact_key=fact_key)
            is_new = memory.add(drawer, skip="content") == 1
        return {"is_new": is_new, "id": drawer.id if is_new else None}

    @server.tool(annotations=READS)
    def recall(query: str, limit: Count = 5) -> dict[str, Any]:
        """Find the memories that best match a query, with a preference for recent ones."""
        with refusals_shown():
            found = memory.recall(query, limit)
        return {"memories": [shown(drawer) for drawer in found.drawers]}

    @server.tool(annotations=READS)
    def list_memories(limit: Count = 20, after: str | None = None) -> dict[str, Any]:
        """List the memories, newest first. For the next page, pass a page's `next` as `after`."""
        with refusals_shown():
            page = memory.list(limit, after=after)
        return {"memories": [shown(drawer) for drawer in page.drawers], "next": page.next}

    @server.tool(annotations=REMOVES)
    def forget(ids: list[str]) -> dict[str, Any]:
        """Erase memories for good, each with the earlier versions that it superseded."""
        with refusals_shown():
            count = memory.remove(ids, earlier="remove")
        store.flush()  # which also overwrites their bytes in the files
        return {"forgotten": count}

    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the store's file, which is made if it is not there")
    parser.add_argument("--user", required=True, help="whose memory this server holds")
    parser.add_argument("--model", help="a sentence-transformers model; without one, words alone")
    options = parser.parse_args()
    embed = None
    if options.model:
        from sentence_transformers import SentenceTransformer

        embed = SentenceTransformer(options.model).encode
    with dwindle.DrawerStore(options.path, embed=embed) as store:
        make_server(store, options.user).run()


if __name__ == "__main__":
    main()
