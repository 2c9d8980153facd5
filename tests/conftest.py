import os
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import dwindle
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import OUTSIDE_DATA, TESTS
from support.models import STAND_INS, minilm
from support.postgres import running_postgres

for _setting in [
    "HAYSTACK_TELEMETRY_ENABLED",
    "ANONYMIZED_TELEMETRY",
    "MEM0_TELEMETRY",
    "LANGSMITH_TRACING",
]:
    os.environ[_setting] = "False"

# `--hypothesis-profile=thorough` searches longer, with new examples on each run.
_relaxed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_relaxed)
settings.register_profile("thorough", max_examples=1000, derandomize=False, **_relaxed)
settings.load_profile("quick")


# A new interpreter finds `support`, and the same dwindle as this one.
_PYTHONPATH = os.pathsep.join([str(TESTS), str(Path(dwindle.__file__).parent.parent)])


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(params=["index", "store"])
def fill(request):
    """Makes an index of some drawers, and in a second run of the test a store."""

    def fill(drawers, **options):
        is_store = request.param == "store"
        index = dwindle.DrawerStore(":memory:") if is_store else dwindle.DrawerIndex()
        index.add(drawers, **options)
        return index

    return fill


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real data that sits beside the repository."""
    if not OUTSIDE_DATA.is_dir():
        pytest.skip("needs the outside data in ../shared/data, which is not part of the project")
    return OUTSIDE_DATA


@pytest.fixture
def set_threads():
    """`set_num_threads`, undone after the test."""
    before = dwindle.get_num_threads()
    yield dwindle.set_num_threads
    dwindle.set_num_threads(before)


@pytest.fixture(scope="session")
def run_python():
    """Runs code in a new interpreter, with extra environment variables given as keywords."""

    def run(code, *, check=True, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("DWINDLE_")}
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=inherited | {"PYTHONPATH": _PYTHONPATH} | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def start():
    """Starts a script that has `path` and dwindle's names, and ends it with the test."""
    with ExitStack() as stack:

        def start(script, path, under=()):
            preamble = "import os, sys\nfrom dwindle import *\npath = sys.argv[1]\n"
            command = [*under, sys.executable, "-u", "-c", preamble + textwrap.dedent(script), path]
            pipe, variables = subprocess.PIPE, os.environ | {"PYTHONPATH": _PYTHONPATH}
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def sentence_transformers(monkeypatch):
    """Lets that package be imported, with the real all-MiniLM-L6-v2 behind it."""
    minilm()
    monkeypatch.syspath_prepend(STAND_INS)
    yield
    sys.modules.pop("sentence_transformers", None)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as url:
        yield url
