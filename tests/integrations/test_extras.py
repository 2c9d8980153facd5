"""The integrations cost nothing, and fail clearly, for those who have not installed them."""

import subprocess
import sys

import pytest

FRAMEWORKS = ["dask", "haystack", "lancedb", "langchain_core", "llama_index", "pandas", "pydantic"]


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_no_framework_is_imported_unasked():
    done = run("import sys, dwindle.integrations; print(*sys.modules)")
    assert "dwindle.integrations" in done.stdout.split()
    assert not set(FRAMEWORKS) & set(done.stdout.split())


@pytest.mark.parametrize("extra", ["dask", "haystack", "lancedb", "langchain", "llama-index"])
def test_a_missing_framework_names_the_extra(extra):
    hide = f"import sys; sys.modules.update(dict.fromkeys({FRAMEWORKS}))"
    done = run(f"{hide}; import dwindle.integrations.{extra.replace('-', '_')}")
    message = done.stderr.splitlines()[-1]
    assert message.startswith("ImportError")
    assert f"dwindle[{extra}]" in message
