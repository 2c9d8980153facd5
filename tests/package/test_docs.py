"""Everything that the docs, the docstrings and the examples show must run."""

import doctest
import inspect
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import dwindle
import pytest
from dwindle._native import fields
from support import each
from support.docs import BLOCK, PAGES, ROOT

EXAMPLES = {script.name: script for script in sorted(ROOT.glob("examples/*.py"))}
PUBLIC = {name: getattr(dwindle, name) for name in dwindle.__all__}


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each("page", {name: page for name, page in PAGES.items() if BLOCK.search(page.read_text("utf-8"))})
def test_the_code_on_a_page_runs(page, request, monkeypatch, tmp_path):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    monkeypatch.setenv("MEM0_DIR", str(tmp_path))
    if "import SentenceTransformer" in text:
        request.getfixturevalue("sentence_transformers")
    if "DATABASE_URL" in text:
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres"))
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, page, "exec"), namespace)


@each("page", PAGES)
def test_a_page_links_only_to_what_exists(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_readme_shows_what_the_kernels_give():
    shown = re.findall(r"^(dwindle\..*)  # (\[.*\])$", PAGES["README.md"].read_text("utf-8"), re.M)
    assert len(shown) == 3
    for call, result in shown:
        assert eval(call).tolist() == pytest.approx(eval(result))


def first_table(page, heading):
    """The cells of each row of the first table under a heading."""
    section = PAGES[page].read_text("utf-8").split(f"# {heading}\n")[1]
    rows = re.search(r"^\|---.*\n((?:\|.*\n)+)", section, re.MULTILINE)[1]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows.splitlines()]


def names_in(cell):
    return re.findall(r"`(\w+)`", cell)


LOOK_ALIKES = [
    (owner, field.strip("`"), name)
    for field, owners, names in first_table("inputs.md", "Look-alikes")
    for owner in owners.split(", ")
    for name in names_in(names)
]


def test_the_listed_look_alikes_are_all_that_there_are():
    owners = {
        "drawer": "drawers",
        "stored": "drawers in a store",
        "reward": "rewards",
        "record": "records",
    }
    known = {
        (
            owners[field.role] if name in field.look_alikes(False) else "drawers in `add`",
            field.name,
            name,
        )
        for field in fields()
        for name in field.look_alikes(True)
    }
    assert {(owner, field, name.replace("_", "")) for owner, field, name in LOOK_ALIKES} == known


def test_each_listed_look_alike_is_refused():
    decay = dwindle.DecayConfig(domain_half_lives={"chat": 2})
    drawer = {"id": 1, "created_at": "2026-01-01"}
    with dwindle.DrawerStore(":memory:") as drawers, dwindle.ConfidenceStore() as records:
        calls = {
            "drawers": (dwindle.DrawerIndex(decay).add, drawer),
            "drawers in `add`": (dwindle.DrawerIndex().add, drawer),
            "drawers in a store": (drawers.add, drawer),
            "rewards": (
                dwindle.RewardTracker().create_rewards,
                {"label": "a", "amount": 1, "delay": 1},
            ),
            "records": (records.add_many, {"key": "a", "source": "import"}),
        }
        for owner, field, name in LOOK_ALIKES:
            call, row = calls[owner]
            with pytest.raises(dwindle.InputError, match=repr(name)) as refusal:
                call([{key: row[key] for key in row if key != field} | {name: "1"}])
            assert refusal.value.argument == field


@pytest.mark.parametrize(
    ("kind", "heading"),
    [(dwindle.DrawerStore, "Drawer store"), (dwindle.ConfidenceStore, "Confidence store")],
)
def test_the_listed_columns_are_those_of_a_store(kind, heading):
    rows = first_table("formats.md", heading) + first_table("formats.md", "In both stores")
    listed = {}
    for table, columns, _ in rows:
        if table:
            of_table = listed[names_in(table)[0]] = []
        of_table += names_in(columns)
    kind("store.db").close()
    found = {}
    with closing(sqlite3.connect("store.db")) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            found[table] = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
    assert found == {table: [*columns, "checksum"] for table, columns in listed.items()}


def documented(name):
    """A public object, and those of its methods that this library defines or inherits natively."""
    public = PUBLIC[name]
    yield name, public
    for kind in getattr(public, "__mro__", ()):
        if kind.__module__.startswith("dwindle") or kind.__name__.endswith("Kernels"):
            for member in vars(kind):
                if not member.startswith("_") and inspect.isroutine(getattr(kind, member)):
                    yield f"{name}.{member}", getattr(kind, member)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_docstrings_whose_examples_hold(name):
    parser, runner = doctest.DocTestParser(), doctest.DocTestRunner(verbose=False)
    for title, thing in documented(name):
        assert thing.__doc__, f"{title} has no docstring"
        assert not thing.__doc__.startswith(f"{name}("), f"{title} has only a generated docstring"
        test = parser.get_doctest(thing.__doc__, {"dwindle": dwindle, **PUBLIC}, title, None, 0)
        report = []
        assert not runner.run(test, out=report.append).failed, "".join(report)


def run_example(script, *arguments):
    done = subprocess.run(
        [sys.executable, script, *arguments], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@each("script", EXAMPLES)
def test_an_example_runs(script):
    # Few rows, and no model to download.
    arguments = {"rank_drawers.py": ["--rows", "20000"], "agent_memory.py": ["--keywords"]}
    arguments["mcp_server.py"] = ["--help"]
    assert run_example(script, *arguments.get(script.name, [])).strip()


def test_the_demo_ranks_a_csv_file():
    rows = ["id,importance,created_at", "lesser,0.2,2100-01-01", "greater,0.9,2100-01-01"]
    Path("drawers.csv").write_text("\n".join(rows))
    printed = run_example(ROOT / "examples" / "rank_drawers.py", "drawers.csv")
    assert printed.index("greater") < printed.index("lesser")


def test_the_demo_ranks_real_histories(outside_data):
    script = ROOT / "examples" / "rank_drawers.py"
    printed = run_example(script, outside_data / "git_drawers.csv.gz")
    assert len(set(re.findall(r"\b[a-z]\w+-\d+\b", printed))) >= 10
