import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/agent_memory.py"

# It knows one thing that keywords do not: that peanuts have to do with allergies.
STAND_IN_MODEL = """
class SentenceTransformer:
    def __init__(self, name):
        pass

    def encode(self, text):
        is_allergy = "Peanuts" in text or "allergies" in text
        return [float(is_allergy), float(not is_allergy)]
"""


@pytest.fixture
def tell(tmp_path, monkeypatch, capsys):
    """Runs the example where a stand-in hides any real model, so that nothing is downloaded."""
    (tmp_path / "sentence_transformers.py").write_text(STAND_IN_MODEL)
    monkeypatch.syspath_prepend(tmp_path)

    def tell(*arguments):
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    yield tell
    sys.modules.pop("sentence_transformers", None)


def first_answer(story, question):
    return story.split(f"{question}\n")[1].splitlines()[0]


@pytest.mark.parametrize(
    ("arguments", "about_allergies"), [(["--keywords"], "No memory"), ([], "Peanuts")]
)
def test_the_example_tells_its_whole_story(tell, arguments, about_allergies):
    story = tell(*arguments)
    assert "Pune" in first_answer(story, "bob, as of 2026-06-01: Where do I live?")
    assert "Oslo" in first_answer(story, "ann, as of 2026-03-31: Where do I live?")
    assert "Lima" in first_answer(story, "ann, as of 2026-06-01: Where do I live?")
    assert about_allergies in first_answer(story, "Any food allergies?")
    assert story.count("Pune") == story.count("Oslo") == 1
    assert story.splitlines()[-3:] == [
        "A cap of 3 for each user removes 2 memories: {'ann': 3, 'bob': 1}",
        "Ann is erased, and her cat is named 0 times in the files: {'bob': 1}",
        "A backup from before that still has her: {'ann': 5, 'bob': 1}",
    ]
