"""The pages of the docs, and the code on them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def recipe(name):
    """The function that the docs define under this name. Its block must run by itself."""
    blocks = [block for page in PAGES.values() for block in BLOCK.findall(page.read_text("utf-8"))]
    [code] = [block for block in blocks if f"def {name}(" in block]
    namespace = {}
    exec(code, namespace)
    return namespace[name]
