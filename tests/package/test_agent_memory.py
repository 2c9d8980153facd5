import runpy
from pathlib import Path


def test_the_example_tells_its_whole_story(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/agent_memory.py"), run_name="__main__")
    story = capsys.readouterr().out
    # 0.9 / 2 + 3 * 0.05; 0.6 / 3 * 2^(-1/3); 0.6 * log2(3) * 2/3; 63.4 / (1 + 0.2 * 15)
    for line in ("0.60  billing.py", "0.16  ALLOW", "0.63  DENY", "15.8  make", "commits to"):
        assert line in story
