"""A throwaway PostgreSQL server with pgvector, which listens only on a socket in its own folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

MISSING = "needs PostgreSQL with pgvector on the PATH, or in .venv/postgres (`make postgres`)"


@contextmanager
def running_postgres():
    """Gives its URL."""
    initdb = shutil.which(
        "initdb", path=f"{sys.prefix}/postgres/bin{os.pathsep}{os.environ['PATH']}"
    )
    programs = initdb and Path(initdb).resolve().parent
    if not programs or not (programs / "pg_config").exists():
        pytest.skip(MISSING)
    shared = subprocess.check_output([programs / "pg_config", "--sharedir"], text=True).strip()
    if not Path(shared, "extension", "vector.control").exists():
        pytest.skip(MISSING)
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        shutil.chown(folder, user or os.geteuid())
        run("initdb", "--username=postgres", "--auth=trust", "--no-sync")
        run("pg_ctl", "start", "--options", f"-k {folder} -c listen_addresses=''", "--log=log")
        try:
            yield f"postgresql://postgres@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
