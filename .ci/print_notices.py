"""Print the licences and notices of the crates in Cargo.lock, which the wheel must carry.

Usage: python print_notices.py PATH_OF_CARGO_BUNDLE_LICENSES

That tool lists the crates and finds the text of each licence that they declare. This adds what it
leaves out: NOTICE files, the licences of bundled data, and SQLite's dedication.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LEGAL_FILE = re.compile(r"licen[cs]e|notice|copyright|copying", re.IGNORECASE)
NOT_FOUND = "NOT FOUND"
# This crate ships no licence file. It is compiled only for UEFI firmware, so no wheel has it.
NEVER_LINKED = {"r-efi"}
RULE = "=" * 79
INTRODUCTION = """\
Third-party notices

dwindle's extension module is built from the Rust crates below, some of them only
on certain platforms, and from Rust's standard library (MIT OR Apache-2.0). Their
licences and notices follow the list. `make notices` writes this file.
"""


def json_from(*command: str) -> Any:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def legal_texts_in(folder: Path) -> list[str]:
    """The licence and notice files of a crate and of its direct subfolders, but for its tests'."""
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return [
        path.read_text("utf-8")
        for path in paths
        if path.is_file()
        and LEGAL_FILE.match(path.name)
        and path.suffix != ".rs"
        and not path.relative_to(folder).parts[0].startswith("test")
    ]


def sqlite_dedication(folder: Path) -> str:
    """SQLite has no licence file. Its header opens with a dedication to the public domain."""
    header = (folder / "sqlite3" / "sqlite3.h").read_text("utf-8")
    opening = header[header.index("** The author disclaims") : header.index("*****")]
    return "SQLite\n\n" + re.sub(r"(?m)^\*\* ?", "", opening)


def texts_of(crate: dict[str, Any], folder: Path) -> list[str]:
    texts = [licence["text"] for licence in crate["licenses"] if licence["text"] != NOT_FOUND]
    texts += legal_texts_in(folder)
    if crate["package_name"] == "libsqlite3-sys":
        texts.append(sqlite_dedication(folder))
    return texts


def main(tool: str) -> None:
    packages = json_from("cargo", "metadata", "--locked", "--format-version=1")["packages"]
    folders = {(p["name"], p["version"]): Path(p["manifest_path"]).parent for p in packages}
    crates = json_from(tool, "--format", "json")["third_party_libraries"]

    listing = []
    # Texts that differ only in their spacing are printed once, so both are keyed by their words.
    text_of: dict[str, str] = {}
    users_of: dict[str, set[str]] = defaultdict(set)
    for crate in sorted(crates, key=lambda c: (c["package_name"], c["package_version"])):
        name = crate["package_name"]
        version = crate["package_version"]
        if name in NEVER_LINKED:
            continue
        texts = texts_of(crate, folders[name, version])
        if not texts:
            sys.exit(f"{name} {version} ships no licence file; add its text to this script")
        listing.append(f"{name} {version}: {crate['license']}")
        for text in texts:
            words = " ".join(text.split())
            text_of.setdefault(words, "\n".join(map(str.rstrip, text.splitlines())).strip("\n"))
            users_of[words].add(name)

    sections = [INTRODUCTION, "\n".join(listing) + "\n"]
    for words, text in text_of.items():
        users = textwrap.fill(", ".join(sorted(users_of[words])), len(RULE), break_on_hyphens=False)
        sections.append(f"{RULE}\n{users}\n{RULE}\n\n{text}\n")
    sys.stdout.buffer.write("\n".join(sections).encode())


if __name__ == "__main__":
    main(sys.argv[1])
