"""Build the wheel and the sdist, look inside them, and install each way into a new environment.

Usage: python check_packages.py [further interpreters to try the wheel on]

It needs Linux, maturin and Rust. The git install takes the last commit, not the working tree.
"""

import email
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LARGEST_EXTENSION = 12 * 2**20
LARGEST_WHEEL = 5_000_000
OLDEST_NUMPY = "numpy==1.26.*"
LAST_PYTHON_OF_OLDEST_NUMPY = 12

# Nothing may lead an installed copy back to the checkout or to its compiled code.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "VIRTUAL_ENV", "CARGO_TARGET_DIR")
}


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    require(not done.returncode, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"failed: {fault}")


def tracked(*paths: str) -> set[str]:
    return set(run("git", "ls-files", *paths).splitlines())


def check_wheel(wheel: Path, folder: Path) -> None:
    require("-cp311-abi3-manylinux" in wheel.name, f"{wheel.name} is not tagged abi3 and manylinux")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
        package = {name for name in archive.namelist() if ".dist-info/" not in name}
    extension = "dwindle/_native.abi3.so"
    wanted = {name.removeprefix("python/") for name in tracked("python")}
    wanted |= {extension, "dwindle/py.typed", "dwindle/_native.pyi"}
    require(package == wanted, f"the wheel lacks {wanted - package} and adds {package - wanted}")

    size = (folder / extension).stat().st_size
    sections = run("readelf", "--sections", "--wide", folder / extension)
    require(not re.search(r"\.debug_|\.symtab", sections), "the extension is not stripped")
    require(size <= LARGEST_EXTENSION, f"the extension has grown to {size} bytes")
    require(wheel.stat().st_size < LARGEST_WHEEL, "the wheel has grown too large")

    [info] = folder.glob("*.dist-info")
    metadata = email.message_from_string((info / "METADATA").read_text("utf-8"))
    for field in ("Version", "Summary", "Author", "License-Expression", "Requires-Python"):
        require(metadata[field], f"the metadata has no {field}")
    require(str(metadata.get_payload()).strip(), "the metadata has no description")
    for name in PROJECT["license-files"]:
        require((info / "licenses" / name).is_file(), f"the wheel has no {name}")
    extras = set(metadata.get_all("Provides-Extra", []))
    require(extras == set(PROJECT["optional-dependencies"]), f"the extras are {extras}")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, extension {size / 1e6:.1f} MB")


def check_sdist(sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = tracked(
        "python",
        "rust",
        ".cargo",
        "Cargo.*",
        "pyproject.toml",
        "README.md",
        *PROJECT["license-files"],
    )
    require(needed <= names, f"the sdist lacks {needed - names}")
    stray = names - tracked() - {"PKG-INFO"}
    require(not stray, f"the sdist holds untracked files: {stray}")
    print(f"{sdist.name}: {sdist.stat().st_size / 1e6:.1f} MB")


def install_and_run(title: str, python: str, *requirements: str | Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inside = folder / "venv" / "bin" / "python"
        run(python, "-m", "venv", folder / "venv")
        run(inside, "-m", "pip", "install", "--no-compile", *requirements, cwd=folder)
        print(
            f"{title}: {run(inside, '-I', '-Werror', ROOT / '.ci' / 'smoke_test.py', cwd=folder)}"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, maturin = Path(name), Path(sys.executable).with_name("maturin")
        run(maturin, "build", "--release", "--locked", "-i", sys.executable, "--out", folder)
        run(maturin, "sdist", "--out", folder)
        [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
        check_wheel(wheel, folder / "unpacked")
        check_sdist(sdist)
        for python in [sys.executable, *sys.argv[1:]]:
            minor = int(run(python, "-c", "import sys; print(sys.version_info.minor)"))
            if minor <= LAST_PYTHON_OF_OLDEST_NUMPY:
                install_and_run("wheel", python, wheel, OLDEST_NUMPY)
            install_and_run("wheel", python, wheel, "numpy>=2")
        install_and_run("sdist", sys.executable, sdist)
    install_and_run("git", sys.executable, f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD')}")


if __name__ == "__main__":
    main()
