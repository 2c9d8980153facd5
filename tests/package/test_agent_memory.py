import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/agent_memory.py"


@pytest.fixture
def tell(monkeypatch, capsys, request):
    def tell(*arguments):
        if "--keywords" not in arguments:
            request.getfixturevalue("sentence_transformers")
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    return tell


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
    listed = story.split("about Ann today:\n")[1].split("\n\n")[0].splitlines()
    assert [line.split()[-1] for line in listed] == ["Lima", "Miso", "rash", "morning"]
    assert story.splitlines()[-3:] == [
        "A cap of 3 for each user removes 2 memories: {'ann': 3, 'bob': 1}",
        "Ann is erased, and her cat is named 0 times in the files: {'bob': 1}",
        "A backup from before that still has her: {'ann': 5, 'bob': 1}",
    ]
