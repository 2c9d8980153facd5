"""Check that each Rust module uses only those that its crate's lib.rs lists before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def faults(source: Path) -> Iterator[str]:
    layers = re.findall(
        r"^(?:pub )?mod (\w+);", (source / "lib.rs").read_text("utf-8"), re.MULTILINE
    )
    for place, layer in enumerate(layers):
        for file in [*source.glob(f"{layer}.rs"), *source.glob(f"{layer}/**/*.rs")]:
            for path in re.findall(r"\bcrate::(\w+|\{[^;]*\})", file.read_text("utf-8")):
                for used in set(re.findall(r"\w+", path)) & set(layers[place + 1 :]):
                    yield f"{file.relative_to(ROOT)} uses {used}, which is a later layer"


if __name__ == "__main__":
    found = [fault for source in ROOT.glob("rust/*/src") for fault in faults(source)]
    sys.exit("\n".join(found) or None)
