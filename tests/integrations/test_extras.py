"""The integrations cost nothing, and fail clearly, for those who have not installed them."""

import doctest
import importlib
import re
import tomllib

import pytest
from support import TESTS

# Each extra's framework, by the name that it is imported under and the one that it is installed by.
EXTRAS = {
    "dask": ("dask", "dask"),
    "haystack": ("haystack", "haystack-ai"),
    "lancedb": ("lancedb", "lancedb"),
    "langchain": ("langchain_core", "langchain-core"),
    "langgraph": ("langgraph", "langgraph"),
    "llama-index": ("llama_index", "llama-index-core"),
}
OPTIONAL = [*(module for module, _ in EXTRAS.values()), "pandas", "pyarrow", "pydantic"]


def test_the_library_imports_nothing_but_numpy(run_python):
    done = run_python("""
        import sys

        before = set(sys.modules)
        import dwindle.integrations
        from dwindle import *

        rows = [{"id": 1, "created_at": "2026-01-01", "score": 0.5, "content": "tea"}]
        search(lambda n: rows, relevance="score")
        with DrawerStore(":memory:") as store:
            store.add(rows, schema=Schema(rest="metadata"))
            store.recall("tea")
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in loaded - sys.stdlib_module_names if name[0] != "_"))
    """)
    assert set(done.stdout.split()) - {"cython_runtime"} == {"dwindle", "numpy"}


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_framework_names_an_extra_that_installs_it(run_python, extra):
    module, package = EXTRAS[extra]
    code = f"""
        import sys
        sys.modules.update(dict.fromkeys({OPTIONAL}))
        import dwindle.integrations.{extra.replace("-", "_")}
    """
    message = run_python(code, check=False).stderr.splitlines()[-1]
    assert re.fullmatch(rf"ImportError: .*\b({module}|pyarrow)\b.*dwindle\[{extra}\]", message)
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    [requirement] = project["optional-dependencies"][extra]
    assert re.match(r"[\w-]+", requirement)[0] == package


@pytest.mark.parametrize(
    "name", ["dask", "haystack", "langchain", "langgraph", "llama_index", "_vector_store"]
)
def test_an_adapters_example_holds(name):
    outcome = doctest.testmod(
        importlib.import_module(f"dwindle.integrations.{name}"), verbose=False
    )
    assert outcome.attempted > outcome.failed == 0
